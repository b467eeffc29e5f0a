"""Adds, refreshes and removes bundles. An old index stays in use until the new one is complete.

Each operation raises `UserError` on failure.
"""

import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from msgspec.structs import replace

from relay.reference.bundles import store
from relay.reference.bundles.download import download_archive, is_url
from relay.reference.bundles.indexer import build_index
from relay.reference.bundles.limits import DEFAULT_LIMITS, BundleLimits
from relay.reference.bundles.progress import ProgressCallback, ignore_progress
from relay.reference.bundles.store import Bundle
from relay.reference.bundles.unpack import BundleContents, unpack_bundle
from relay.util.errors import UserError
from relay.util.paths import (
    create_private_directory,
    get_home_directory,
    get_home_path,
    write_atomically,
)


def add_bundle(
    name: str,
    location: str,
    *,
    token_variable: str | None = None,
    on_progress: ProgressCallback = ignore_progress,
    limits: BundleLimits = DEFAULT_LIMITS,
) -> Bundle:
    """Index the path or URL `location` under `name`, replacing any bundle of that name."""
    if not is_url(location):
        # `Path.expanduser` raises for an unknown user, and `Path.resolve` would store the target
        # of a symlink, which a refresh must look up again.
        location = os.path.abspath(os.path.expanduser(location))  # noqa: PTH100, PTH111
    requested = Bundle(name=name, location=location, token_variable=token_variable)
    return build_bundle(requested, on_progress, limits)


def build_bundle(
    requested: Bundle, on_progress: ProgressCallback, limits: BundleLimits = DEFAULT_LIMITS
) -> Bundle:
    """Read and index `requested.location`, and return the stored record."""
    name, directory = requested.name, store.get_bundle_directory(requested.name)
    bundle = replace(requested, format_version=store.FORMAT_VERSION, title="")
    with _lock_library():
        if os.path.lexists(directory) and name not in store.list_bundle_names():
            raise UserError(f"{directory} exists and is not a bundle. Choose another name.")
        contents = _read_contents(bundle, on_progress, limits)
        bundle.is_verified, bundle.warnings = contents.is_verified, contents.warnings
        # Each index gets a new filename, because Windows cannot replace a file that a hub has open.
        bundle.index_filename, bundle.indexed_at = f"{os.urandom(6).hex()}.sqlite", time.time()
        index_data = build_index(bundle, contents.files, on_progress)
        if not (bundle.document_count or bundle.symbol_count):
            raise UserError(
                f"{bundle.location} has no SKILL.md, Markdown or declarations in .d.ts files. "
                "If its types are in a separate package, add that package."
            )
        if name not in store.list_bundle_names():
            store.save_bundle(requested)
        write_atomically(bundle.index_path, index_data)
        store.save_bundle(bundle)
        for stale_path in {*_list_index_paths(directory)} - {bundle.index_path}:
            with suppress(OSError):
                stale_path.unlink()
        os.utime(store.get_library_directory())  # Running hubs watch this timestamp.
    return bundle


def refresh_bundle(name: str, on_progress: ProgressCallback = ignore_progress) -> Bundle:
    _require_bundle(name)
    return build_bundle(store.load_bundle(name), on_progress)


def remove_bundle(name: str) -> None:
    with _lock_library():
        _require_bundle(name)
        directory = store.get_bundle_directory(name)
        # The record is deleted last, so that a partly deleted directory is still a bundle.
        for index_path in _list_index_paths(directory):
            index_path.unlink()
        shutil.rmtree(directory)
        with suppress(OSError):
            store.get_library_directory().rmdir()


def _list_index_paths(directory: Path) -> list[Path]:
    return [path for path in directory.iterdir() if path.name.endswith(".sqlite")]


def _require_bundle(name: str) -> None:
    if name not in (names := store.list_bundle_names()):
        hint = f"Available bundles: {', '.join(names)}." if names else "The library is empty."
        raise UserError(f"No bundle is named {name}. {hint}")


def _read_contents(
    bundle: Bundle, on_progress: ProgressCallback, limits: BundleLimits
) -> BundleContents:
    if not is_url(bundle.location):
        return unpack_bundle(Path(bundle.location), on_progress, limits)
    with tempfile.TemporaryDirectory(prefix="tabrelay-") as temporary_directory:
        archive_path = Path(temporary_directory) / "archive"
        with archive_path.open("wb") as output:
            download_archive(bundle, output, on_progress, limits.max_archive_bytes)
        return unpack_bundle(archive_path, on_progress, limits)


@contextmanager
def _lock_library() -> Iterator[None]:
    """Hold the library's file lock, and convert storage errors to `UserError`."""
    try:
        create_private_directory(get_home_directory())
        with FileLock(get_home_path("reference.lock")):
            yield
    except (OSError, sqlite3.Error) as error:
        raise UserError(
            f"Cannot modify the library in {get_home_directory()}: {error}. "
            "Check the free disk space and the directory's permissions."
        ) from None
