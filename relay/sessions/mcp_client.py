"""An MCP client as the core sees it: its session state, open requests and outgoing messages."""

from typing import Any, NamedTuple

import msgspec

from relay.config.clients import find_client_profile
from relay.core.model.client import Client, ClientKind, ClientRequest, ClientResponse
from relay.core.model.request import ResponseCallback
from relay.core.relay import Relay
from relay.protocol import jsonrpc, versions
from relay.protocol.constants import LOG_LEVEL, LOG_LEVELS, MODERN_VERSION
from relay.protocol.hub.proxy_frames import RELATED_REQUEST_KEY
from relay.protocol.hub.session_state import SessionState
from relay.protocol.jsonrpc import INTERNAL_ERROR, Json, RequestId
from relay.protocol.raw_json import Chunk, encode_message
from relay.sessions.outbox import Outbox, SessionTransport
from relay.util.text import truncate_text

_MAX_SAVED_ID_LENGTH = 200


class _OutgoingRequest(NamedTuple):
    call_id: int | None
    on_response: ResponseCallback


class McpClient(Client):
    def __init__(
        self,
        relay: Relay,
        transport: SessionTransport,
        kind: ClientKind,
        label: str,
        room: str,
        is_read_only: bool,
        token_id: str = "",
    ) -> None:
        """`label` distinguishes HTTP clients, which name themselves, by their token's name."""
        client_id = f"client-{relay.ids.generate()}"
        super().__init__(client_id, kind, label or "MCP client", room, is_read_only, token_id)
        self._relay, self._transport, self._label = relay, transport, label
        self.outbox = Outbox(transport)
        self.open_requests: dict[RequestId, ClientRequest] = {}
        self.is_handshake_pending = False
        self._outgoing_requests: dict[Any, _OutgoingRequest] = {}
        self._may_request_roots = False
        self._set_state(SessionState())
        self.update_profile()
        if kind == "stdio":
            self.roots = None

    # Session state

    def restore_state(self, encoded_state: str) -> None:
        """Continue the session that the client had with a previous hub."""
        self._set_state(msgspec.json.decode(encoded_state, type=SessionState))
        self.protocol, self.state.open_calls = self.state.protocol, {}
        self.attached_at = self.state.attached or self.attached_at
        timeout = self._relay.config.settings.calls.wait_for_tab
        self.tab_reconnect_deadline = self._relay.host.now() + timeout
        self.update_profile()
        self.save_state()
        if self.protocol:
            self.invalidate_roots()

    def save_state(self) -> None:
        """Call after any change to `state`."""
        self.state.attached = self.attached_at
        self._transport.save_state(jsonrpc.encode(self.state))
        if (uris := self.state.get_subscribed_uris()) != self.subscribed_uris:
            self.subscribed_uris = uris
            self._relay.subscriptions.update_sources()

    def save_call_id(self, request: ClientRequest, call_id: int) -> None:
        if len(key := repr(request.id)) <= _MAX_SAVED_ID_LENGTH:
            self.state.open_calls[key] = call_id
            self.save_state()

    def set_client_info(self, client_info: Any) -> None:
        if (name := versions.get_client_name(client_info)) and name != self.state.name:
            self.state.name = name
            self.update_profile()
            self.save_state()

    def update_profile(self) -> None:
        self.profile = find_client_profile(self.state.name, self._relay.config.settings.clients)
        if name := self.profile.title or truncate_text(self.state.name, 60):
            self.set_name(f"{name} ({self._label})" if self._label else name)
        self._relay.host.mark_changed("status")

    def invalidate_roots(self) -> None:
        if self.kind == "stdio":
            self._may_request_roots = "roots" in self.state.capabilities
            self.roots = None if self._may_request_roots or self.protocol == MODERN_VERSION else []
        self._relay.roots.update()

    # Responses

    def send_response(self, request: ClientRequest, response: ClientResponse) -> None:
        if request.is_closed:
            return
        is_modern = request.protocol == MODERN_VERSION
        if error := response.error:
            error = versions.create_modern_error(error) if is_modern else error
            chunks: list[Chunk] = [jsonrpc.encode_error_response(request.id, error)]
        else:
            result = response.result
            result = versions.create_modern_result(result, request.method) if is_modern else result
            message = {"jsonrpc": "2.0", "id": request.id, "result": result}
            chunks = encode_message(message, response.size)
        if (size := sum(map(len, chunks))) > self.profile.message_bytes:
            reason = f"The response has {size:,} bytes, more than this client accepts"
            error = {"code": INTERNAL_ERROR, "message": reason, "data": {"error": "too-large"}}
            chunks = [jsonrpc.encode_error_response(request.id, error)]
        self.close_request(request, chunks)

    def close_request(self, request: ClientRequest, response: list[Chunk]) -> None:
        """`response` is empty for a request that gets none, such as a cancelled one."""
        request.is_closed = True
        if self.open_requests.get(request.id) is request:
            del self.open_requests[request.id]
        if self.state.open_calls and self.state.open_calls.pop(repr(request.id), 0):
            self.save_state()
        self.outbox.finish_line(request.line_number, response, request)

    # Requests to the client

    def send_input_request(
        self,
        call_id: int,
        request: ClientRequest | None,
        method: str,
        params: Json,
        on_response: ResponseCallback,
    ) -> None:
        # A client need not respond once a call has finished.
        self._outgoing_requests = {
            request_id: outgoing
            for request_id, outgoing in self._outgoing_requests.items()
            if outgoing.call_id is None or outgoing.call_id in self._relay.calls.open
        }
        params = self._add_related_request(params, request)
        self._send_request(method, params, _OutgoingRequest(call_id, on_response))

    def cancel_input_requests(self, call_id: int, request: ClientRequest | None) -> None:
        for request_id, outgoing in list(self._outgoing_requests.items()):
            if outgoing.call_id == call_id:
                del self._outgoing_requests[request_id]
                params = self._add_related_request({"requestId": request_id}, request)
                self.send_notification("notifications/cancelled", params)

    def request_roots(self, on_response: ResponseCallback) -> None:
        if self._may_request_roots and not self.is_handshake_pending:
            self._may_request_roots = False
            self._send_request("roots/list", None, _OutgoingRequest(None, on_response))

    def pop_response_callback(self, request_id: object) -> ResponseCallback | None:
        outgoing = self._outgoing_requests.pop(request_id, None)
        return outgoing.on_response if outgoing else None

    # Notifications

    def send_notification(self, method: str, params: Json | None = None) -> None:
        """It is dropped if the client is not reading, or if it exceeds the message size."""
        data = jsonrpc.encode_notification(method, params)
        if not self._transport.is_write_paused and len(data) <= self.profile.message_bytes:
            self._transport.send_message([data], None)

    def send_progress(self, request: ClientRequest, params: Json) -> None:
        if (token := request.meta.get("progressToken")) is not None:
            params = self._add_related_request({**params, "progressToken": token}, request)
            self.send_notification("notifications/progress", params)

    def send_log_message(self, request: ClientRequest, params: Json) -> None:
        default_level = None if request.protocol == MODERN_VERSION else "debug"
        min_level = request.meta.get(LOG_LEVEL, default_level)
        levels = LOG_LEVELS[LOG_LEVELS.index(min_level) :] if min_level in LOG_LEVELS else ()
        if params.get("level") in levels:
            params = self._add_related_request({"data": None, **params}, request)
            self.send_notification("notifications/message", params)

    def notify_list_changed(self, family: str) -> None:
        if not self.is_handshake_pending:
            for params in self.state.get_list_change_params(family):
                self.send_notification(f"notifications/{family}/list_changed", params)

    def notify_resource_updated(self, uri: str) -> None:
        for params in self.state.get_resource_update_params(uri):
            self.send_notification("notifications/resources/updated", {"uri": uri} | params)

    def _set_state(self, state: SessionState) -> None:
        """The core changes these containers in place."""
        self.state = state
        self.tab_ids, self.load_ids = state.tabs, state.load_ids
        self.session_grants = state.session_grants

    def _send_request(self, method: str, params: Json | None, outgoing: _OutgoingRequest) -> None:
        request_id = self._relay.ids.generate()
        self._outgoing_requests[request_id] = outgoing
        self._transport.send_message([jsonrpc.encode_request(request_id, method, params)], None)

    def _add_related_request(self, params: Json, request: ClientRequest | None) -> Json:
        """Tells the HTTP gateway which response stream is to carry the message."""
        if self.kind != "http":
            return params
        return {**params, RELATED_REQUEST_KEY: request and request.id}
