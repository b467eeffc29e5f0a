"""One call as the hub passes it to history, and the masking of its secret arguments."""

from contextlib import suppress
from typing import Any

from msgspec import Raw, Struct
from msgspec.structs import replace

from relay.protocol.hub.records import CallRecord
from relay.protocol.jsonrpc import encode
from relay.protocol.raw_json import LARGE_MESSAGE_BYTES
from relay.storage.history.redaction import Redactor
from relay.util.secrets import mask_text, may_contain_secret
from relay.util.text import truncate_text

PREVIEW_CHARACTERS = 200


class HistoryEntry(Struct, gc=False):
    record: CallRecord
    arguments: Any = None
    result: Any = None
    error: Any = None
    request_bytes: int = 0
    original_arguments: Any = None
    secret_names: frozenset[str] = frozenset()
    has_body: bool = True  # False if the body exceeded the backlog limit


def redact_entries(entries: list[HistoryEntry], redactor: Redactor) -> list[HistoryEntry]:
    """Redact entry entry. One search of the batch shows that most batches need no redaction."""
    with suppress(ValueError, RecursionError):
        if not _may_contain_secrets(entries, redactor):
            return entries
    return [redact_entry(entry, redactor) for entry in entries]


def redact_entry(entry: HistoryEntry, redactor: Redactor) -> HistoryEntry:
    """Return `entry` with its secret arguments masked, also in its response and message."""
    if entry.has_body:
        # A body that cannot be decoded cannot be searched, so it is omitted.
        with suppress(ValueError, RecursionError):
            return (
                _redact_body(entry, redactor) if _may_contain_secrets([entry], redactor) else entry
            )
    # The field that marks a value as secret may lie beyond the end of the preview.
    record = replace(entry.record, tool=mask_text(entry.record.tool), preview="", message="")
    return HistoryEntry(record, has_body=False)


def _redact_body(entry: HistoryEntry, redactor: Redactor) -> HistoryEntry:
    record = entry.record
    tool, secrets = redactor.mask_arguments("", record.tool)
    arguments, argument_secrets = redactor.mask_arguments(tool, entry.arguments, entry.secret_names)
    original_arguments, original_secrets = redactor.mask_arguments(
        tool, entry.original_arguments, entry.secret_names
    )
    secrets |= argument_secrets | original_secrets
    preview = record.preview
    if arguments is not entry.arguments:
        preview = truncate_text(encode(arguments).decode(), PREVIEW_CHARACTERS)
    message = redactor.remove_secrets(record.message, secrets)
    return replace(
        entry,
        record=replace(record, tool=tool, preview=preview, message=message),
        arguments=arguments,
        original_arguments=original_arguments,
        result=redactor.remove_secrets(entry.result, secrets),
        error=redactor.remove_secrets(entry.error, secrets),
    )


def _may_contain_secrets(entries: list[HistoryEntry], redactor: Redactor) -> bool:
    if any(entry.secret_names or not entry.has_body for entry in entries):
        return True
    # A long string is usually base64, which masking skips in less time than this search takes.
    if any(
        entry.request_bytes > LARGE_MESSAGE_BYTES and _has_long_string(entry.arguments)
        for entry in entries
    ):
        return True
    requests = [(entry.record.tool, entry.arguments, entry.original_arguments) for entry in entries]
    return may_contain_secret(requests) or redactor.may_contain_recent_secret(entries)


def _has_long_string(arguments: Any) -> bool:
    values = arguments.values() if isinstance(arguments, dict) else ()
    return any(
        isinstance(value, Raw | str) and len(value) > LARGE_MESSAGE_BYTES for value in values
    )
