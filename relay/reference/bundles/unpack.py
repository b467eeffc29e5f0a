"""Reads a directory, tarball or zip into memory. No file is extracted to disk or executed."""

import gzip
import os
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

import msgspec

from relay.reference.bundles import file_listing, manifest
from relay.reference.bundles.file_listing import BundleFile
from relay.reference.bundles.limits import BundleLimits, create_size_error
from relay.reference.bundles.manifest import MANIFEST_FILENAME
from relay.reference.bundles.progress import ProgressCallback
from relay.reference.index.database import SKILL_FILENAME
from relay.reference.index.markdown import MARKDOWN_EXTENSIONS
from relay.reference.typescript.packages import DECLARATION_EXTENSIONS
from relay.util.errors import UserError

_INDEXED_EXTENSIONS = MARKDOWN_EXTENSIONS + DECLARATION_EXTENSIONS
# zipfile raises RuntimeError for an encrypted file and for an unsupported compression method.
_READ_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zlib.error,
    tarfile.TarError,
    zipfile.BadZipFile,
)
_UNSUPPORTED_FORMAT = (
    "The bundle is not a directory, a tarball or a zip. Specify one, or a .md or .d.ts file."
)


class BundleContents(msgspec.Struct):
    files: dict[str, str]  # relative path -> text
    is_verified: bool  # against a manifest
    warnings: list[str]


class _BoundedGzipFile(gzip.GzipFile):
    """Bounds extended headers: tarfile reads any size into memory, in chunks on newer Pythons."""

    def __init__(self, stream: BufferedReader, max_header_bytes: int) -> None:
        super().__init__(fileobj=stream)
        self._max_header_bytes = max_header_bytes
        self._contiguous_bytes = 0  # read since the last seek or regular header block

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._contiguous_bytes = 0
        return super().seek(offset, whence)

    def read(self, size: int | None = -1) -> bytes:
        self._contiguous_bytes += size or 0
        if self._contiguous_bytes > self._max_header_bytes:
            raise create_size_error("A header in the archive", self._max_header_bytes)
        if size == tarfile.BLOCKSIZE:
            self._contiguous_bytes = 0
        return super().read(size)


def unpack_bundle(
    path: Path, on_progress: ProgressCallback, limits: BundleLimits
) -> BundleContents:
    """Return the text files at `path`. Raises `UserError` if they are unreadable or invalid."""
    try:
        with _open_bundle(path, limits) as files:
            return _read_contents(files, on_progress, limits)
    except FileNotFoundError as error:
        raise UserError(f"{error.filename} does not exist. Check the path.") from None
    except _READ_ERRORS as error:
        raise UserError(f"Cannot read the bundle: {error}. Check it, or get a new copy.") from None


def is_skill_file(path: str) -> bool:
    """Return whether `path` is the main file of a skill."""
    return posixpath.basename(path).lower() == SKILL_FILENAME.lower()


@contextmanager
def _open_bundle(path: Path, limits: BundleLimits) -> Iterator[dict[str, BundleFile]]:
    """Yield the files at `path`, which are readable until the context exits."""
    if path.is_dir():
        yield file_listing.list_directory(path, limits)
    elif path.stat().st_size > limits.max_archive_bytes:
        raise create_size_error("The archive", limits.max_archive_bytes)
    elif not path.is_file():
        raise UserError(_UNSUPPORTED_FORMAT)
    elif path.name.lower().endswith(_INDEXED_EXTENSIONS):
        yield {path.name: file_listing.describe_local_file(path)}
    else:
        with path.open("rb") as stream:
            header = stream.peek(512)
            if (is_gzip := header.startswith(b"\x1f\x8b")) or header[257:262] == b"ustar":
                tar_stream = _BoundedGzipFile(stream, limits.max_file_bytes) if is_gzip else stream
                with tarfile.open(fileobj=tar_stream, mode="r:") as tar_archive:
                    yield file_listing.list_tarball(tar_archive, limits)
            elif zipfile.is_zipfile(stream):
                with zipfile.ZipFile(stream) as zip_archive:
                    yield file_listing.list_zip(zip_archive, limits)
            else:
                raise UserError(_UNSUPPORTED_FORMAT)


def _read_contents(
    files: dict[str, BundleFile], on_progress: ProgressCallback, limits: BundleLimits
) -> BundleContents:
    digests = None
    if MANIFEST_FILENAME in files:
        manifest_data = _read_file(MANIFEST_FILENAME, files[MANIFEST_FILENAME], limits)
        digests = manifest.verify_listing(_decode_text(MANIFEST_FILENAME, manifest_data, []), files)
    skill_prefixes = tuple(path[: -len(SKILL_FILENAME)] for path in files if is_skill_file(path))
    contents, text_bytes = BundleContents({}, digests is not None, []), 0
    # Files are read in archive order, because a backward seek decompresses a tarball again.
    for file_index, (path, file) in enumerate(files.items()):
        on_progress("Reading", file_index, len(files))
        is_indexed = path.lower().endswith(_INDEXED_EXTENSIONS)
        is_indexed |= posixpath.basename(path) == "package.json"
        is_in_skill = path.startswith(skill_prefixes) and file.size <= limits.max_skill_file_bytes
        data = None
        if is_indexed or is_in_skill:
            if (text_bytes := text_bytes + file.size) > limits.max_text_bytes:
                raise create_size_error("The text in the bundle", limits.max_text_bytes)
            data = _read_file(path, file, limits)
        if digests and path != MANIFEST_FILENAME:
            chunks = file.iter_chunks() if data is None else [data]
            manifest.verify_digest(path, chunks, digests[path])
        if data is not None and (is_indexed or b"\0" not in data):
            contents.files[path] = _decode_text(path, data, contents.warnings)
    contents.files = dict(sorted(contents.files.items()))
    return contents


def _read_file(path: str, file: BundleFile, limits: BundleLimits) -> bytes:
    if file.size > limits.max_file_bytes:
        raise create_size_error(path, limits.max_file_bytes)
    return b"".join(file.iter_chunks())


def _decode_text(path: str, data: bytes, warnings: list[str]) -> str:
    """Decode UTF-8 and normalize line endings. Invalid bytes add a message to `warnings`."""
    text = data.decode("utf-8-sig", "replace")
    if "\0" in text:
        raise UserError(f"{path} is not UTF-8 text: it has NUL bytes. Save it as UTF-8.")
    if "\ufffd" in text and "\ufffd".encode() not in data:
        warnings.append(f"{path} is not UTF-8, so invalid bytes were replaced. Save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")
