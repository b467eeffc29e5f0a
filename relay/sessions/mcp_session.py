"""Reads the messages of one MCP client, and passes each to the dispatcher or to a handler."""

from typing import Any

from msgspec import UNSET

from relay.core.model.client import ClientRequest, ClientResponse
from relay.core.relay import Relay
from relay.protocol import constants, jsonrpc, versions
from relay.protocol.constants import CALL_METHODS, MODERN_VERSION
from relay.protocol.jsonrpc import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    InvalidMessageError,
    Json,
    Message,
    RequestId,
    RpcError,
)
from relay.protocol.limits import MAX_BATCH_BYTES
from relay.protocol.raw_json import LARGE_MESSAGE_BYTES
from relay.protocol.validation import IncompleteMessageError, validate_message
from relay.sessions.handlers import RequestHandlers
from relay.sessions.mcp_client import McpClient

_NO_META: Json = {}
_REPAIRED_TEXT_NOTE = (
    "the arguments had a lone surrogate or bytes that are not UTF-8, which were sent as U+FFFD"
)


class McpSession:
    def __init__(self, relay: Relay, client: McpClient) -> None:
        self._relay, self._client, self._outbox = relay, client, client.outbox
        self._handlers = RequestHandlers(relay, client)

    def handle_message(self, data: bytes, line_number: int) -> None:
        """Each line is acknowledged exactly once: at once, or with its response."""
        try:
            message = jsonrpc.parse_message(data, is_lazy=len(data) > LARGE_MESSAGE_BYTES)
            validate_message(message)
        except InvalidMessageError as error:
            self._handle_invalid_message(error, data, line_number)
            return
        except IncompleteMessageError as error:
            self._reject_line(line_number, error.request_id, error)
            return
        if message.method is None:
            self._handle_response(message)
        elif message.id is UNSET or message.id is None:
            self._handle_notification(message.method, message.params or {})
        else:
            state = self._client.state
            request = ClientRequest(
                message.id,
                message.method,
                state.protocol,
                state.capabilities,
                _NO_META,
                line_number,
            )
            if type(message) is jsonrpc.RepairedMessage:
                request.notes = (_REPAIRED_TEXT_NOTE,)
            self._handle_request(request, message.params or {}, len(data))
            return
        self._outbox.finish_line(line_number, [])

    def _handle_request(self, request: ClientRequest, params: Json, size: int) -> None:
        client = self._client
        client.open_requests[request.id] = request
        self._outbox.add_batch_member(request.line_number, request)
        try:
            if "_meta" in params or not client.state.protocol:
                self._read_meta(request, params.get("_meta") or _NO_META)
            if request.method in CALL_METHODS:
                if client.state.level and request.protocol != MODERN_VERSION:
                    request.meta = {**request.meta, constants.LOG_LEVEL: client.state.level}
                self._relay.dispatcher.submit_call(client, request, params, size)
            else:
                self._handlers.handle_request(request, params)
        except RpcError as error:
            client.send_response(request, ClientResponse(None, error.error))
        except Exception as error:
            # An internal error fails only this request.
            self._relay.host.log_exception(error)
            self._relay.finisher.cancel_request(request, "tabrelay failed.")
            reason = f"tabrelay failed on this request, which may have run: {error!r}"
            internal_error = {"code": INTERNAL_ERROR, "message": reason}
            client.send_response(request, ClientResponse(None, internal_error))

    def _read_meta(self, request: ClientRequest, meta: Any) -> None:
        """Set the request's protocol version, capabilities and `meta`."""
        if not isinstance(meta, dict):
            raise RpcError(INVALID_PARAMS, "`_meta` should be an object")
        client = self._client
        is_modern = versions.is_modern_request(request.method, meta)
        if not is_modern and not client.state.protocol and request.method != "initialize":
            is_modern = client.protocol == MODERN_VERSION or constants.CLIENT_CAPABILITIES in meta
        if is_modern:
            request.protocol = MODERN_VERSION
            request.capabilities, client_info, request.meta = versions.parse_request_meta(meta)
            client.protocol = MODERN_VERSION
            client.set_client_info(client_info)
            if client.roots is None and "roots" not in request.capabilities:
                client.roots = []
        else:
            # A client that skips the handshake is still served.
            request.protocol = request.protocol or constants.LEGACY_VERSIONS[-1]
            request.meta = meta

    def _handle_response(self, message: Message) -> None:
        if on_response := self._client.pop_response_callback(message.id):
            error = message.error and jsonrpc.normalize_error(message)
            on_response(None if error else jsonrpc.decode_raw(message.result or {}), error)

    def _handle_notification(self, method: str, params: Json) -> None:
        if method == "notifications/cancelled":
            self._cancel_request(params.get("requestId"))
        elif method in ("notifications/initialized", "notifications/roots/list_changed"):
            self._client.invalidate_roots()

    def _cancel_request(self, request_id: Any) -> None:
        if not isinstance(request_id, int | str):
            return
        client, state = self._client, self._client.state
        if request := client.open_requests.get(request_id):
            self._relay.finisher.cancel_request(request, f"{client.name} cancelled it.")
            client.close_request(request, [])
        elif any(listen.id == request_id for listen in state.listens):
            state.listens = [listen for listen in state.listens if listen.id != request_id]
            client.save_state()

    def _handle_invalid_message(
        self, error: InvalidMessageError, data: bytes, line_number: int
    ) -> None:
        if not data.strip():
            self._outbox.finish_line(line_number, [])
            return
        is_array = data.lstrip().startswith(b"[") and not self._outbox.is_batch(line_number)
        if is_array and (members := jsonrpc.split_batch(data)):
            if (reason := self._find_batch_error(len(data))) is None:
                self._handle_batch(members, line_number)
                return
            error = InvalidMessageError(INVALID_REQUEST, f"{reason}. Send one message a line", b"")
        self._relay.host.log_event(self._client.name, f"Refused a message. {error}")
        if not error.is_request and (on_response := self._client.pop_response_callback(error.id)):
            on_response(None, error.error)
            self._outbox.finish_line(line_number, [])
        else:
            self._reject_line(line_number, error.id, error)

    def _find_batch_error(self, size: int) -> str | None:
        if self._client.state.protocol != versions.BATCH_VERSION:
            return "Batches are not part of this MCP version"
        if size > MAX_BATCH_BYTES:
            return f"The batch is larger than the limit of {MAX_BATCH_BYTES >> 10} KiB"
        return None

    def _handle_batch(self, members: list[bytes], line_number: int) -> None:
        unread_members = object()  # keeps the batch open while its members are handled
        self._outbox.start_batch(line_number, unread_members)
        for member in members:
            self.handle_message(member, line_number)
        self._outbox.finish_line(line_number, [], unread_members)

    def _reject_line(self, line_number: int, request_id: RequestId | None, error: RpcError) -> None:
        response = jsonrpc.encode_error_response(request_id, error.error)
        self._outbox.finish_line(line_number, [response])
