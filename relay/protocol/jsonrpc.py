"""JSON-RPC envelopes: parsing and encoding of the messages exchanged with every peer."""

from codecs import BOM_UTF8
from typing import Any

import msgspec
from msgspec import UNSET, Raw, UnsetType

from relay.protocol import limits, raw_json
from relay.protocol.json_repair import (
    quote_non_finite_numbers,
    recover_id_and_method,
    replace_invalid_unicode,
)
from relay.protocol.lines import INCOMPLETE_MARKER, OVERSIZE_MARKER
from relay.protocol.nesting import exceeds_nesting_limit

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603

RequestId = int | str
Json = dict[str, Any]

_Scalar = str | int | float | bool | None
_ShallowItem = dict[str, Raw] | list[Raw] | _Scalar
_ShallowField = dict[str, Raw] | list[_ShallowItem] | _Scalar


class Message(msgspec.Struct, gc=False):
    """A request, a notification or a response.

    `result` is decoded only down to its content blocks, whose values stay `Raw`, so that large
    texts and images are forwarded without re-encoding. `decode_raw` decodes the rest.
    """

    id: RequestId | UnsetType | None = UNSET
    method: str | None = None
    params: Json | None = None
    result: dict[str, _ShallowField] | list[Raw] | _Scalar | UnsetType = UNSET
    error: Any = None


class RepairedMessage(Message, gc=False):
    """A message in which invalid text was replaced with U+FFFD."""


class _LargeMessage(Message, gc=False):
    params: dict[str, _ShallowField] | None = None


class RpcError(Exception):
    """Raised to respond to a request with a JSON-RPC error."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.error: Json = {"code": code, "message": message}
        if data is not None:
            self.error["data"] = data


class InvalidMessageError(RpcError):
    """`data` is not a valid message. `id` and `method` are set if they could be recovered."""

    def __init__(self, code: int, message: str, data: bytes, cause: str = "") -> None:
        super().__init__(code, message, {"error": cause} if cause else None)
        self.cause = cause
        self.id, self.method = recover_id_and_method(data)
        self.is_request = self.method is not None


encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder().decode
# Floats stay `Raw`, so that they are re-encoded without loss of precision.
decode_losslessly = msgspec.json.Decoder(float_hook=Raw).decode
_decode_message = msgspec.json.Decoder(Message).decode
_decode_large_message = msgspec.json.Decoder(_LargeMessage).decode


def parse_message(data: bytes, *, is_lazy: bool = False) -> Message:
    """Parse one message, or raise `InvalidMessageError`.

    Unpaired surrogates, which JavaScript produces when it slices a string, and invalid UTF-8 become
    U+FFFD, because the receiving peer could not parse them. With `is_lazy`, the long string
    arguments of a tool call stay `Raw`.
    """
    decode_message = _decode_message_lazily if is_lazy else _decode_message
    try:
        try:
            if not data.isascii():
                data.decode()
            message = decode_message(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            original, data = data, replace_invalid_unicode(data)
            message = decode_message(data)
            if data != original.removeprefix(BOM_UTF8):
                message = RepairedMessage(*msgspec.structs.astuple(message))
    except msgspec.ValidationError as error:
        raise InvalidMessageError(
            INVALID_REQUEST, f"Not a JSON-RPC message: {error}", data
        ) from None
    except msgspec.DecodeError as error:
        if data.startswith(OVERSIZE_MARKER):
            raise _create_size_error(data.removeprefix(OVERSIZE_MARKER)) from None
        if data.startswith(INCOMPLETE_MARKER):
            reason = "Not sent: tabrelay's hub exited while receiving this message. Send it again"
            raise InvalidMessageError(
                INTERNAL_ERROR, reason, data.removeprefix(INCOMPLETE_MARKER)
            ) from None
        raise InvalidMessageError(PARSE_ERROR, f"Not JSON: {error}", data) from None
    except RecursionError:
        raise _create_depth_error(data) from None
    if len(data) > 2 * limits.MAX_NESTING_DEPTH and exceeds_nesting_limit(data, message.result):
        raise _create_depth_error(data)
    return message


def split_batch(data: bytes) -> list[bytes] | None:
    """Return the messages of a batch, or None if `data` is not a JSON array."""
    try:
        return [
            bytes(raw) for raw in msgspec.json.decode(replace_invalid_unicode(data), type=list[Raw])
        ]
    except (msgspec.DecodeError, RecursionError):
        return None


def decode_raw(value: Any) -> Any:
    """A copy of `value` with every `Raw` part decoded."""
    data = encode(value)
    try:
        return decode(data)
    except msgspec.ValidationError:
        # `Raw` holds a number that no float can represent.
        return decode(quote_non_finite_numbers(data))


def normalize_error(message: Message) -> Json:
    """Return the error of a response, with an integer `code` and a string `message`."""
    error = message.error
    if not isinstance(error, dict):
        text = "The response has neither a result nor an error" if error is None else str(error)
        return {"code": INTERNAL_ERROR, "message": text}
    if type(error.get("code")) is not int:
        error = {"data": {"code": error.get("code")}, **error, "code": INTERNAL_ERROR}
    if not isinstance(error.get("message"), str):
        error = {**error, "message": encode(message.error).decode()}
    return error


def encode_request(id: RequestId, method: str, params: Json | None = None) -> bytes:
    return encode(create_request(id, method, params))


def create_request(id: RequestId, method: str, params: Json | None) -> Json:
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params or {}}


def encode_notification(method: str, params: Json | None = None) -> bytes:
    message: Json = {"jsonrpc": "2.0", "method": method}
    return encode({**message, "params": params} if params else message)


def encode_response(id: RequestId, result: Any) -> bytes:
    return encode({"jsonrpc": "2.0", "id": id, "result": result})


def encode_error_response(id: RequestId | None, error: Json) -> bytes:
    return encode({"jsonrpc": "2.0", "id": id, "error": error})


def _decode_message_lazily(data: bytes) -> Message:
    message = _decode_large_message(data)
    if message.method != "tools/call" or not message.params:
        return _decode_message(data)
    return Message(message.id, message.method, raw_json.decode_params(message.params))


def _create_size_error(excerpt: bytes) -> InvalidMessageError:
    reason = f"The message is larger than the limit of {limits.MAX_MESSAGE_BYTES >> 20} MiB"
    return InvalidMessageError(INVALID_REQUEST, reason, excerpt, "too-large")


def _create_depth_error(data: bytes) -> InvalidMessageError:
    reason = f"The message is nested deeper than the limit of {limits.MAX_NESTING_DEPTH} levels"
    return InvalidMessageError(INVALID_REQUEST, reason, data, "too-large")
