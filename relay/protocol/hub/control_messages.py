"""The messages of a control connection after its handshake: one JSON object per line."""

from functools import cache
from typing import Any, get_args

import msgspec
from msgspec import Raw, Struct, field

from relay.protocol import jsonrpc, limits
from relay.protocol.hub.commands import Command
from relay.protocol.hub.records import RAW_NULL, Event
from relay.protocol.lines import OVERSIZE_MARKER
from relay.util.errors import UserError

# A `CallBody` contains both the arguments and the result of a call.
MAX_LINE_BYTES = 4 * limits.MAX_MESSAGE_BYTES


class CommandRequest(Struct):
    id: int
    command: Raw


class CommandResponse(Struct, omit_defaults=True):
    """An event, or the response to the command with this `id`."""

    id: int | None = None
    result: Raw = field(default=RAW_NULL, name="answer")
    error: str | None = field(default=None, name="problem")
    event: Event | None = None


_decode_response = msgspec.json.Decoder(CommandResponse).decode


def encode_command(request_id: int, command: Command[Any]) -> bytes:
    """Return the request line. Raises `UserError` if `command` is too large or is not JSON."""
    try:
        line = jsonrpc.encode({"id": request_id, "command": command})
    except (UnicodeEncodeError, RecursionError) as error:
        raise UserError(f"Cannot encode the command as JSON: {error}") from None
    if len(line) > limits.MAX_MESSAGE_BYTES:
        limit_mib = limits.MAX_MESSAGE_BYTES >> 20
        raise UserError(f"The command is larger than the limit of {limit_mib} MiB.")
    return line + b"\n"


def decode_response(line: bytes) -> CommandResponse:
    """An oversized line gives a response with neither `id` nor `event`."""
    if line.startswith(OVERSIZE_MARKER):
        return CommandResponse()
    return _decode_response(line)


def decode_result(command: Command[Any], response: CommandResponse) -> Any:
    """Return the result as the type that `command` declares, or raise the hub's `UserError`."""
    if response.error is not None:
        raise UserError(response.error)
    return msgspec.json.decode(response.result, type=_get_result_type(type(command)))


@cache
def _get_result_type(command_type: Any) -> Any:
    return get_args(command_type.__orig_bases__[0])[0]
