"""Lists the files of a directory, tarball or zip, and validates their paths, types and sizes."""

import posixpath
import re
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from msgspec import Struct

from relay.reference.bundles.limits import BundleLimits, create_size_error
from relay.util.errors import UserError

_IGNORED_DIRECTORIES = {"node_modules", ".git", ".venv", "__pycache__", "__MACOSX"}
_MACOS_METADATA_PREFIXES = ("._", ".DS_Store")
_PATH_TRAVERSAL = re.compile(r"^/|^[A-Za-z]:|(?:^|/)\.\.(?:/|$)")


class BundleFile(Struct):
    size: int
    open_stream: Callable[[], IO[bytes] | None]

    def iter_chunks(self) -> Iterator[bytes]:
        if stream := self.open_stream():
            with stream:
                yield from iter(partial(stream.read, 1 << 20), b"")


# A name as the directory or archive has it, and the file; None for a directory.
_ListingEntry = tuple[str, BundleFile | None]


def describe_local_file(path: Path) -> BundleFile:
    return BundleFile(path.stat().st_size, lambda: path.open("rb"))


def list_directory(directory: Path, limits: BundleLimits) -> dict[str, BundleFile]:
    return _collect_files(_iter_directory_entries(directory), limits.max_file_count)


def list_tarball(archive: tarfile.TarFile, limits: BundleLimits) -> dict[str, BundleFile]:
    return _list_archive(_iter_tar_entries(archive), limits)


def list_zip(archive: zipfile.ZipFile, limits: BundleLimits) -> dict[str, BundleFile]:
    return _list_archive(_iter_zip_entries(archive), limits)


def normalize_path(name: str) -> str:
    """Return `name` as a relative POSIX path. Raises `UserError` if it is outside the bundle."""
    path = name.replace("\\", "/").encode(errors="replace").decode()
    if _PATH_TRAVERSAL.search(path):
        raise UserError(f"The path {path} is outside the bundle, so the bundle is rejected.")
    return posixpath.normpath(path)


def _list_archive(entries: Iterable[_ListingEntry], limits: BundleLimits) -> dict[str, BundleFile]:
    """Collect the files, and strip the top-level directory if it contains all of them."""
    files = _collect_files(entries, limits.max_file_count, limits.max_unpacked_bytes)
    top_level_names = {path.partition("/")[0] for path in files}
    if len(top_level_names) == 1 and not top_level_names & files.keys():
        return {path.partition("/")[2]: file for path, file in files.items()}
    return files


def _collect_files(
    entries: Iterable[_ListingEntry], max_count: int, max_bytes: int | None = None
) -> dict[str, BundleFile]:
    files, total_bytes = {}, 0
    for entry_count, (name, file) in enumerate(entries, 1):
        path = normalize_path(name)
        total_bytes += file.size if file else 0
        if entry_count > max_count:
            raise UserError(
                f"The bundle has more than {max_count:,} files. Add a subset of the bundle."
            )
        if max_bytes is not None and total_bytes > max_bytes:
            raise create_size_error("The unpacked archive", max_bytes)
        if path in files:
            raise UserError(f"The archive contains {path} twice. Recreate the archive.")
        if file and not _is_ignored(path):
            files[path] = file
    return files


def _is_ignored(path: str) -> bool:
    segments = path.split("/")
    is_metadata = segments[-1].startswith(_MACOS_METADATA_PREFIXES)
    return is_metadata or not _IGNORED_DIRECTORIES.isdisjoint(segments)


def _iter_directory_entries(directory: Path, prefix: str = "") -> Iterator[_ListingEntry]:
    for path in sorted(directory.iterdir(), key=lambda path: path.name):
        if path.name in _IGNORED_DIRECTORIES:
            continue
        mode = path.lstat().st_mode
        if stat.S_ISDIR(mode):
            yield from _iter_directory_entries(path, f"{prefix}{path.name}/")
        elif stat.S_ISREG(mode):
            yield prefix + path.name, describe_local_file(path)
        else:
            raise _create_file_type_error(prefix + path.name)


def _iter_tar_entries(archive: tarfile.TarFile) -> Iterator[_ListingEntry]:
    for member in archive:
        if not member.isfile() and not member.isdir():
            raise _create_file_type_error(member.name)
        file = BundleFile(member.size, partial(archive.extractfile, member))
        yield member.name, file if member.isfile() else None


def _iter_zip_entries(archive: zipfile.ZipFile) -> Iterator[_ListingEntry]:
    for member in archive.infolist():
        if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
            raise _create_file_type_error(member.filename)
        file = BundleFile(member.file_size, partial(archive.open, member))
        yield member.filename, None if member.filename.endswith(("/", "\\")) else file


def _create_file_type_error(name: str) -> UserError:
    return UserError(f"{name} is a link or a special file. Remove it from the bundle.")
