"""Verifies a bundle's files against its `manifest.json`."""

import hashlib
from collections.abc import Iterable

import msgspec

from relay.reference.bundles.file_listing import BundleFile, normalize_path
from relay.util.errors import UserError

MANIFEST_FILENAME = "manifest.json"


class _ManifestEntry(msgspec.Struct):
    path: str
    size: int
    sha256: str


class _Manifest(msgspec.Struct):
    files: list[_ManifestEntry]


def verify_listing(manifest_text: str, files: dict[str, BundleFile]) -> dict[str, str] | None:
    """Compare the paths and sizes of `files` with the manifest.

    Returns the expected SHA-256 of each file, or None if the manifest has no `files` key.
    Raises `UserError` if the manifest is invalid or does not match.
    """
    try:
        # Web apps and browser extensions have an unrelated file of the same name.
        if "files" not in msgspec.json.decode(manifest_text, type=dict[str, msgspec.Raw]):
            return None
        manifest = msgspec.json.decode(manifest_text, type=_Manifest)
    except msgspec.DecodeError as error:
        raise UserError(
            f"Cannot parse {MANIFEST_FILENAME}: {error}. "
            'The expected format is {"files": [{"path": …, "size": …, "sha256": …}]}.'
        ) from None
    entries = {normalize_path(entry.path): entry for entry in manifest.files}
    for path in sorted({*entries, *files} - {MANIFEST_FILENAME}):
        if path not in entries:
            raise _create_mismatch_error(f"{path} is not listed")
        if path not in files:
            raise _create_mismatch_error(f"{path} is missing")
        actual_size, expected_size = files[path].size, entries[path].size
        if actual_size != expected_size:
            raise _create_mismatch_error(f"{path} has {actual_size} bytes, not {expected_size}")
    return {path: entry.sha256.lower() for path, entry in entries.items()}


def verify_digest(path: str, chunks: Iterable[bytes], expected_sha256: str) -> None:
    """Raises `UserError` if `chunks` have a different digest."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    if digest.hexdigest() != expected_sha256:
        raise _create_mismatch_error(f"{path} has a different SHA-256")


def _create_mismatch_error(detail: str) -> UserError:
    return UserError(
        f"The bundle does not match its {MANIFEST_FILENAME}: {detail}. Get a new copy."
    )
