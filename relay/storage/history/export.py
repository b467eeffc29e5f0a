"""The export format of `tabrelay history --json`: JSON Lines, with one call per line."""

import json
import math
import re
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import UNSET, Struct
from msgspec.structs import asdict

from relay.protocol.hub.records import RAW_NULL, CallBody, CallRecord, CallState
from relay.protocol.json_repair import replace_invalid_unicode
from relay.protocol.jsonrpc import decode_losslessly, encode
from relay.storage.history.entry import HistoryEntry, redact_entry
from relay.storage.history.redaction import Redactor
from relay.util.errors import UserError
from relay.util.secrets import mask_secrets, mask_text, may_contain_secret
from relay.util.text import truncate_text

FORMAT_VERSION = 1

# Characters that JSON allows unescaped, but that are terminal controls or line separators.
_UNSAFE_CHARACTERS = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
_WHITESPACE = re.compile(r"\s*")


class ExportedCall(Struct):
    """The fields that a replay uses. Only `tool` is required, so that a user can write a line."""

    tool: str
    format: int = FORMAT_VERSION
    method: str = "tools/call"
    room: str = ""
    source: str = ""
    app: str = ""
    state: CallState | None = None
    arguments: Any = None
    result: Any = UNSET
    error: Any = UNSET
    body_missing: bool = False


def mask_call(
    record: CallRecord, body: CallBody | None, redactor: Redactor
) -> tuple[CallRecord, dict[str, Any] | None]:
    """Return `record` and the parts of `body`, with every suspected secret masked."""
    texts = {name: getattr(record, name) for name in ("tool", "message", "preview")}
    parts = _get_body_parts(body)
    secret_names = frozenset((body and decode_losslessly(body.secret_names)) or ())
    contents = [*texts.values(), *(parts or {}).values()]
    if not (
        secret_names or may_contain_secret(contents) or redactor.may_contain_recent_secret(contents)
    ):
        return record, parts
    try:
        values = {name: decode_losslessly(raw) for name, raw in (parts or {}).items()}
        entry = redact_entry(HistoryEntry(record, **values, secret_names=secret_names), redactor)
        record = entry.record
        parts = (
            mask_secrets({name: getattr(entry, name) for name in values})
            if entry.has_body
            else None
        )
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        parts = None  # An undecodable body cannot be masked, so it is omitted.
    masked_texts = {name: mask_text(getattr(record, name)) for name in texts}
    return msgspec.structs.replace(record, **masked_texts), parts


def _get_body_parts(body: CallBody | None) -> dict[str, Any] | None:
    if body is None:
        return None
    parts = {"arguments": body.arguments, "result": body.result, "error": body.error}
    is_edited = body.original_arguments != RAW_NULL
    return parts | {"original_arguments": body.original_arguments} if is_edited else parts


def encode_export_line(
    record: CallRecord, body: CallBody | None, redactor: Redactor | None
) -> bytes:
    """Without a `redactor` nothing is masked."""
    record, parts = (
        mask_call(record, body, redactor) if redactor else (record, _get_body_parts(body))
    )
    parts = parts or {"body_missing": True}
    time = datetime.fromtimestamp(record.started, UTC).isoformat(timespec="milliseconds")
    line = encode({"format": FORMAT_VERSION, "time": time, **asdict(record), **parts})
    # `Raw` preserves the source's formatting, in which a line break can only be whitespace.
    line = line.replace(b"\n", b"").replace(b"\r", b"")
    if not line.isascii() or b"\x7f" in line:
        text = line.decode(errors="replace")
        line = _UNSAFE_CHARACTERS.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode()
    return line + b"\n"


def read_export(data: bytes, filename: str) -> list[tuple[int, ExportedCall]]:
    """Return each call with its line number. `data` may be reformatted by `jq` or an editor.

    Raises `UserError`, naming `filename` and the line, for invalid content.
    """
    try:
        # PowerShell's `>` writes UTF-16.
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise UserError(f"{filename} is not UTF-8 text ({error}). Save it as UTF-8.") from None
    text = replace_invalid_unicode(text.encode()).decode()
    decoder = json.JSONDecoder(parse_constant=_parse_float, parse_float=_parse_float)
    calls, line_number, position, counted_end = [], 1, 0, 0
    while (whitespace := _WHITESPACE.match(text, position)) and (
        position := whitespace.end()
    ) < len(text):
        line_number, counted_end = line_number + text.count("\n", counted_end, position), position
        try:
            value, position = decoder.raw_decode(text, position)
            for item in value if isinstance(value, list) else [value]:
                calls.append((line_number, _convert_call(item)))
        except json.JSONDecodeError as error:
            raise _create_line_error(filename, error.lineno, f"not JSON: {error.msg}") from None
        except (ValueError, msgspec.ValidationError, RecursionError) as error:
            raise _create_line_error(filename, line_number, f"not a call: {error}") from None
    return calls


def _convert_call(item: Any) -> ExportedCall:
    if isinstance(item, dict):
        if isinstance(version := item.get("format"), int) and version > FORMAT_VERSION:
            raise UserError("A newer tabrelay wrote this export. Upgrade tabrelay to replay it.")
        # A misspelled `arguments` key would otherwise run the tool without arguments.
        valid_keys = {"time", *ExportedCall.__struct_fields__, *CallRecord.__struct_fields__}
        if "arguments" not in item and (unknown_keys := sorted(item.keys() - valid_keys)):
            raise ValueError(f"it has `{truncate_text(unknown_keys[0], 40)}` but no `arguments`")
    call = msgspec.convert(item, ExportedCall)
    # History also records calls that were refused for such arguments.
    if not isinstance(call.arguments, dict | None) and call.state is None:
        raise ValueError("its `arguments` are not an object")
    _reject_non_finite_numbers(call.arguments)
    call.result, call.error = (
        _stringify_non_finite_numbers(call.result),
        _stringify_non_finite_numbers(call.error),
    )
    return call


class _NonFiniteNumber(str):
    """The text of NaN or 1e999. A source may have returned one, but none can be sent."""


def _parse_float(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else _NonFiniteNumber(text)


def _stringify_non_finite_numbers(value: Any) -> Any:
    """Convert each non-finite number to a `str`, as in a live result."""
    return value if value is UNSET else json.loads(json.dumps(value))


def _reject_non_finite_numbers(value: Any) -> None:
    if isinstance(value, _NonFiniteNumber):
        raise ValueError(f"JSON has no {truncate_text(value, 20)}")
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            _reject_non_finite_numbers(child)


def _create_line_error(filename: str, line_number: int, reason: str) -> UserError:
    return UserError(
        f"{filename}, line {line_number}, is {reason}. Nothing was run. "
        "Fix the line, or export the file again with `tabrelay history --json`."
    )
