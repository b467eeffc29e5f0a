"""Bundle storage: one directory per bundle, with an index and a record that marks it as managed."""

import os
import re
from pathlib import Path

import msgspec
from msgspec import field
from msgspec.structs import replace

from relay.util.errors import UserError
from relay.util.paths import get_home_path, write_atomically

# Increment this when existing indexes can no longer be read.
FORMAT_VERSION = 1
RECORD_FILENAME = "tabrelay-bundle.json"
REFRESH_HINT = "Run `tabrelay reference refresh`."
BUNDLE_NAME_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


class Bundle(msgspec.Struct, kw_only=True):
    format_version: int = field(default=FORMAT_VERSION, name="format")
    name: str
    location: str  # an absolute path or a URL
    origin: str | None = None  # for an offered bundle, the only origin that may serve it
    server: str | None = None  # the server that offered it, whose headers the download sends
    token_variable: str | None = None
    title: str = ""  # the name and version of its package, if it has one
    index_filename: str = field(default="", name="index")  # "" until an index is written
    indexed_at: float = field(default=0.0, name="indexed")  # seconds since the epoch
    is_verified: bool = field(default=False, name="verified")  # against a manifest
    skill_count: int = field(default=0, name="skills")
    document_count: int = field(default=0, name="documents")
    symbol_count: int = field(default=0, name="symbols")
    warnings: list[str] = []

    @property
    def index_path(self) -> Path:
        return get_bundle_directory(self.name) / Path(self.index_filename).name

    def format_summary(self) -> str:
        counts = {
            "skill": self.skill_count,
            "document": self.document_count,
            "API symbol": self.symbol_count,
        }
        totals = ", ".join(
            f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items()
        )
        return f"{self.name}{f' ({self.title})' if self.title else ''}: {totals}"


def get_library_directory() -> Path:
    return get_home_path("reference")


def get_bundle_directory(name: str) -> Path:
    """Raises `UserError` if `name` is not a valid bundle name."""
    if not BUNDLE_NAME_PATTERN.fullmatch(name):
        raise UserError(
            f"Invalid bundle name {name[:80]!r}. Use up to 64 letters, digits, - and _, "
            "starting with a letter or a digit."
        )
    return get_library_directory() / name


def list_bundle_names() -> list[str]:
    """Return the names of the directories that tabrelay created, including damaged bundles."""
    directory = get_library_directory()
    # The `os.path` predicates return False where those of `Path` raise PermissionError.
    paths = directory.iterdir() if os.path.isdir(directory) else ()  # noqa: PTH112
    return sorted(
        path.name
        for path in paths
        if BUNDLE_NAME_PATTERN.fullmatch(path.name)
        and os.path.isfile(path / RECORD_FILENAME)  # noqa: PTH113
        and not path.is_symlink()
    )


def load_bundle(name: str) -> Bundle:
    """Raises `UserError` if the record is missing or damaged."""
    try:
        data = (get_bundle_directory(name) / RECORD_FILENAME).read_bytes()
        return replace(msgspec.json.decode(data, type=Bundle), name=name)
    except (OSError, msgspec.DecodeError) as error:
        raise UserError(
            f"Cannot read the record of {name}: {error}. Add the bundle again."
        ) from None


def load_bundles() -> tuple[list[Bundle], list[str]]:
    """Return the searchable bundles, and an error message for each damaged one."""
    bundles, errors = [], []
    for name in list_bundle_names():
        try:
            bundle = load_bundle(name)
        except UserError as error:
            errors.append(str(error))
            continue
        if bundle.format_version != FORMAT_VERSION:
            errors.append(f"{name} was indexed by another version of tabrelay. {REFRESH_HINT}")
        elif bundle.index_path.is_file():
            bundles.append(bundle)
        elif bundle.index_filename:
            errors.append(f"The index of {name} is missing. {REFRESH_HINT}")
    return bundles, errors


def save_bundle(bundle: Bundle) -> None:
    record_path = get_bundle_directory(bundle.name) / RECORD_FILENAME
    write_atomically(record_path, msgspec.json.encode(bundle))
