"""A request to a source, and the interface through which the source reports its outcome."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from relay.protocol.jsonrpc import INTERNAL_ERROR, METHOD_NOT_FOUND, InvalidMessageError, Json

# Takes a result and an error, one of which is None.
ResponseCallback = Callable[[Any, Json | None], None]


class SourceRequest(Struct, eq=False):
    """The fields after `handler` are set only for a client's call."""

    id: int  # never reused, even by a later hub
    method: str
    params: Json
    handler: "ResponseHandler"
    call_id: int = 0
    client_id: str = ""
    client_capabilities: Json = {}
    size: int = 0  # of the client's request, in bytes


class ResponseHandler:
    """A source ends each request with exactly one of the first five methods.

    The exception is `on_connection_lost`, after which a late response may still arrive.
    """

    def on_result(self, request: SourceRequest, result: Any, size: int) -> None:
        """`size` is the approximate size of the result's JSON, in bytes."""
        raise NotImplementedError

    def on_error(self, request: SourceRequest, error: Json) -> None:
        raise NotImplementedError

    def on_connection_lost(self, request: SourceRequest, cause: str) -> None:
        """The request was sent, and no response is expected."""
        self.on_error(request, {"code": INTERNAL_ERROR, "message": cause})

    def on_not_sent(self, request: SourceRequest, cause: str, *, can_retry: bool) -> None:
        """The request did not run. With `can_retry`, the source is about to reconnect."""
        self.on_error(request, {"code": INTERNAL_ERROR, "message": cause})

    def on_invalid_response(self, request: SourceRequest, error: InvalidMessageError) -> None:
        self.on_error(request, error.error)

    def on_response_repaired(self, request: SourceRequest, note: str) -> None:
        """`note` describes how the response that follows was changed to make it valid."""

    def on_progress(self, request: SourceRequest, params: Json) -> None:
        pass

    def on_log_message(self, request: SourceRequest, params: Json) -> None:
        pass

    def on_input_request(
        self, request: SourceRequest, method: str, params: Json, respond: ResponseCallback
    ) -> None:
        """The source requests elicitation, sampling or roots while it handles `request`."""
        message = "Input can be requested only during a client's call"
        respond(None, {"code": METHOD_NOT_FOUND, "message": message})


class CallbackHandler(ResponseHandler):
    """Handles a request of the hub's own, such as a list, a ping or a preview."""

    def __init__(self, on_response: ResponseCallback) -> None:
        self._on_response = on_response

    def on_result(self, request: SourceRequest, result: Any, size: int) -> None:
        self._on_response(result, None)

    def on_error(self, request: SourceRequest, error: Json) -> None:
        self._on_response(None, error)
