"""Reads and writes tabrelay's JSON files. Each has a `version`, and is replaced atomically."""

import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from relay.util.errors import UserError
from relay.util.paths import create_private_directory, write_atomically

T = TypeVar("T", bound=msgspec.Struct)
FORMAT_VERSION = 1
_EMPTY_OBJECT = re.compile(r"\s*{\s*}\s*")


class DamagedFileError(UserError):
    """The file was read, and its content is not valid."""

    def __init__(self, path: Path, cause: object) -> None:
        self.summary = f"{path} is damaged ({cause})."
        super().__init__(f"{self.summary} Repair it, or delete it.")


class _VersionHeader(msgspec.Struct):
    version: int = FORMAT_VERSION


def load_file(path: Path, struct_type: type[T]) -> T:
    """Decode `path` as `struct_type`. A missing file yields the type's defaults.

    Raises `DamagedFileError` for invalid content, and `UserError` if the file is unreadable or has
    a newer version. The file is not modified.
    """
    try:
        if (text := read_text(path)) is None:
            return struct_type()
        # The version is checked first, because a newer format may not match `struct_type`.
        if msgspec.json.decode(text, type=_VersionHeader).version > FORMAT_VERSION:
            raise UserError(f"{path} was written by a newer tabrelay. Upgrade tabrelay.")
        if _EMPTY_OBJECT.fullmatch(text):
            raise ValueError("the object is empty")
        return msgspec.json.decode(text, type=struct_type)
    except (ValueError, RecursionError) as error:
        raise DamagedFileError(path, error) from None


def read_text(path: Path) -> str | None:
    """Return None if `path` does not exist. A dangling symlink raises `UserError`."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read()
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not path.is_symlink():
            return None
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def back_up_damaged(path: Path) -> str:
    """Copy the file, and return a sentence with the path of the copy.

    The file is not renamed: if its replacement could not be written, it would be read as absent.
    """
    try:
        return f"A copy is at {shutil.copy(path, f'{path}.damaged-{time.time_ns()}')}."
    except OSError as error:
        return f"It could not be copied: {error.strerror}."


def save_file(path: Path, data: bytes, *, sync: bool = True) -> None:
    try:
        write_atomically(path, data, sync=sync)
    except OSError as error:
        raise _create_write_error(path, error) from None


@contextmanager
def lock_file(path: Path) -> Iterator[None]:
    """Hold an exclusive lock against other processes that modify `path`."""
    from filelock import FileLock, Timeout

    try:
        create_private_directory(path.parent)
        with FileLock(f"{path}.lock", timeout=5, mode=0o600):
            yield
    except Timeout:
        raise UserError(
            f"Another process holds the lock {path}.lock. Nothing changed; try again."
        ) from None
    except OSError as error:
        raise _create_write_error(path, error) from None


def _create_write_error(path: Path, error: OSError) -> UserError:
    return UserError(f"Cannot write {path}: {error.strerror}. The file is unchanged.")
