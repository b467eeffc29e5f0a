"""Checks of a client's message that the stdio and HTTP transports share."""

from msgspec import UNSET

from relay.protocol.jsonrpc import INVALID_REQUEST, Message, RequestId, RpcError


class IncompleteMessageError(RpcError):
    """The message is neither a request, a notification nor a response."""

    def __init__(self, request_id: RequestId | None) -> None:
        reason = "A request needs a `method`, and an `id` that is a string or an integer"
        super().__init__(INVALID_REQUEST, reason)
        self.request_id = request_id


def validate_message(message: Message) -> None:
    """Raise `IncompleteMessageError` if `message` lacks a field that JSON-RPC requires."""
    if message.method is None:
        is_complete = message.result is not UNSET or message.error is not None
    else:
        is_complete = message.id is not None
    if not is_complete:
        raise IncompleteMessageError(None if message.id is UNSET else message.id)
