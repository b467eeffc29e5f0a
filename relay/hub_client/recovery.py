"""The error responses that a proxy creates when its hub has exited or is not responding."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
from msgspec import UNSET

from relay.protocol import jsonrpc
from relay.protocol.constants import CALL_METHODS, MODERN_VERSION, PROTOCOL_VERSION
from relay.protocol.hub.session_state import SessionState
from relay.protocol.jsonrpc import RequestId
from relay.protocol.lines import OVERSIZE_MARKER, mark_incomplete
from relay.protocol.relay_errors import RelayError

_HUB_EXITED_CAUSE = "tabrelay's hub exited while this call was open, and restarts automatically."


class Recovery(NamedTuple):
    error_responses: bytes
    retry_lines: list[bytes]


def recover_pending_requests(
    pending_lines: list[bytes], session_state: str, cause: str
) -> Recovery:
    """Classify the lines that were not acknowledged when the hub connection closed.

    Calls may have run, so they get `outcome-unknown` in `Recovery.error_responses`. Other lines are
    idempotent and are returned in `Recovery.retry_lines`. `session_state` is the last
    `SessionState` as JSON. An empty `cause` means that the hub exited.
    """
    call_numbers = msgspec.json.decode(session_state or "{}", type=SessionState).open_calls
    message = (
        f"{cause or _HUB_EXITED_CAUSE} The call may or may not have run. Do not repeat it before"
        " you have checked the app's state."
    )

    def create_error(request_id: RequestId) -> RelayError:
        if (call_number := call_numbers.get(repr(request_id))) is None:
            return RelayError("outcome-unknown", message)
        return RelayError(
            "outcome-unknown",
            f"{message} relay_result returns any late response.",
            call=call_number,
        )

    responses, retry_lines = [], []
    for line in pending_lines:
        if any(member.method in CALL_METHODS for member in _parse_messages(line)):
            responses.append(_respond_to_line(line, create_error))
        elif line.strip():
            retry_lines.append(mark_incomplete(line))
    return Recovery(b"".join(responses), retry_lines)


def reject_lines(lines: list[bytes], cause: str) -> bytes:
    """Return a `busy` response for each request among `lines`, which were not sent to a hub."""
    error = create_not_sent_error(cause)
    return b"".join(_respond_to_line(line, lambda _: error) for line in lines)


def create_not_sent_error(cause: str) -> RelayError:
    return RelayError("busy", f"Not sent: {cause} Tell the user.")


def _respond_to_line(line: bytes, create_error: Callable[[RequestId], RelayError]) -> bytes:
    responses = [
        response
        for member in _parse_messages(line)
        if (response := _create_error_response(member, create_error))
    ]
    if responses and line.lstrip().startswith(b"["):
        return b"[%b]\n" % b",".join(responses)
    return responses[0] + b"\n" if responses else b""


def _parse_messages(line: bytes) -> list[jsonrpc.Message]:
    messages = []
    for part in jsonrpc.split_batch(line) or [line]:
        try:
            messages.append(jsonrpc.parse_message(part))
        except jsonrpc.InvalidMessageError as error:
            # Only the ends of a long line are stored, so its version is unknown. A modern response
            # is valid for a legacy client too.
            if error.method and error.id is not None and part.startswith(OVERSIZE_MARKER):
                params = {"_meta": {PROTOCOL_VERSION: MODERN_VERSION}}
                messages.append(jsonrpc.Message(error.id, error.method, params))
    return messages


def _create_error_response(
    message: jsonrpc.Message, create_error: Callable[[RequestId], RelayError]
) -> bytes | None:
    if message.id is UNSET or message.id is None or message.method is None:
        return None
    result, error = create_error(message.id).create_response(message.method)
    if result is None:
        return jsonrpc.encode_error_response(message.id, error or {})
    meta = (message.params or {}).get("_meta")
    if isinstance(meta, dict) and meta.get(PROTOCOL_VERSION) == MODERN_VERSION:
        result["resultType"] = "complete"
    return jsonrpc.encode_response(message.id, result)
