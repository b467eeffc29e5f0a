"""Stores retained results: one file for each call's record, and one for its result, if any."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from relay.config.settings import Effect
from relay.protocol import jsonrpc
from relay.protocol.hub.records import CallState
from relay.protocol.jsonrpc import Json
from relay.protocol.raw_json import encode_chunks
from relay.storage.history import files
from relay.storage.json_files import FORMAT_VERSION
from relay.util.paths import create_private_directory, write_atomically

_RECORD_PART, _RESULT_PART = "call", "result"


class StoredCall(Struct, kw_only=True):
    version: int = FORMAT_VERSION
    call_id: int = msgspec.field(name="number")
    request_id: int
    started_at: float  # in seconds since the epoch
    saved_at: float
    client_name: str
    room: str
    is_read_only: bool
    token_id: str = ""
    source_id: str
    app: str = ""
    method: str
    name: str
    effect: Effect
    state: CallState
    code: str
    message: str
    was_sent: bool
    notes: tuple[str, ...]
    error: Json | None
    result_size: int


def save_call(port: int, call: StoredCall, result: Any) -> None:
    create_private_directory(files.get_results_directory(port))
    if result is not None:
        result_path = _get_path(port, call.call_id, _RESULT_PART)
        files.remove_file(result_path)
        try:
            # History already has a file for a large result, and a hard link survives its pruning.
            result_path.hardlink_to(files.get_body_path(port, call.call_id, _RESULT_PART))
        except OSError:
            write_atomically(result_path, encode_chunks(result), sync=False)
    write_atomically(_get_path(port, call.call_id, _RECORD_PART), jsonrpc.encode(call), sync=False)


def remove_call(port: int, call_id: int) -> None:
    for part in (_RECORD_PART, _RESULT_PART):
        files.remove_file(_get_path(port, call_id, part))


def read_result(port: int, call_id: int) -> Any:
    data = _get_path(port, call_id, _RESULT_PART).read_bytes()
    return jsonrpc.parse_message(b'{"result":%b}' % data).result


def read_calls(port: int) -> list[StoredCall]:
    """Return the saved calls, oldest first, and remove files that belong to no readable record."""
    paths = list(files.get_results_directory(port).iterdir())
    calls = []
    for path in paths:
        if path.name.endswith(f".{_RECORD_PART}.json"):
            with suppress(OSError, ValueError):
                calls.append(msgspec.json.decode(path.read_bytes(), type=StoredCall))
    referenced_names = {
        files.format_body_filename(call.call_id, part)
        for call in calls
        for part in (_RECORD_PART, _RESULT_PART)
    }
    for path in paths:
        if path.name not in referenced_names:
            files.remove_file(path)
    return sorted(calls, key=lambda call: call.saved_at)


def _get_path(port: int, call_id: int, part: str) -> Path:
    return files.get_results_directory(port) / files.format_body_filename(call_id, part)
