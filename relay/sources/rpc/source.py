"""A source at the other end of a JSON-RPC connection: a tab or an MCP server."""

from collections.abc import Callable
from typing import Any

from msgspec import UNSET

from relay.core.model.request import CallbackHandler, ResponseCallback, SourceRequest
from relay.core.model.source import Source, SourceKind
from relay.core.relay import Relay
from relay.protocol import jsonrpc, limits
from relay.protocol.constants import INPUT_REQUEST_CAPABILITIES, LIST_FAMILIES, LIST_KINDS
from relay.protocol.json_repair import quote_non_finite_numbers, truncate_nesting
from relay.protocol.jsonrpc import InvalidMessageError, Json, RequestId
from relay.protocol.lines import OVERSIZE_MARKER
from relay.protocol.raw_json import Chunk, encode_message
from relay.sources.rpc.lister import Lister
from relay.sources.rpc.liveness import LivenessProbe
from relay.util.text import truncate_text

# The status shows a source as unresponsive after this long, or after `unresponsive_after`.
_UNRESPONSIVE_SECONDS = 5.0
# A repair runs on the event loop.
_MAX_REPAIRED_BYTES = 8 << 20
_LIST_METHODS = {method for method, _ in LIST_KINDS.values()}
_KINDS_BY_NOTIFICATION = {
    f"notifications/{family}/list_changed": kinds for family, kinds in LIST_FAMILIES.items()
}

# Takes one message, as chunks that are to be concatenated.
MessageWriter = Callable[[list[Chunk]], None]


class RpcSource(Source):
    """Call `connect` once there is a connection, `start` once its lists may be requested,
    `handle_message` for each message, and `disconnect` when it closes. It can then connect again.
    """

    def __init__(self, relay: Relay, id: str, kind: SourceKind, app: str, title: str = "") -> None:
        super().__init__(id, kind, app, title)
        self.relay = relay
        self.pending_requests: dict[Any, SourceRequest] = {}
        now, send = relay.host.now, self.send_internal_request
        self.liveness = LivenessProbe(now, send, self._discard_request, self._record_round_trip)
        self._lister = Lister(now, send, self.cancel_request, self._on_listed, self._on_list_failed)
        self._write: MessageWriter | None = None
        self._subscribed_uris: set[str] = set()
        self._awaited_kinds: set[str] = set()
        self._has_been_ready = False

    # Connection

    def connect(self, write: MessageWriter, load_id: str | None = None) -> None:
        """Without a `load_id` from the source, each connection counts as a possible new load."""
        self._write = write
        self.load_id = load_id or f"connection-{self.relay.ids.generate()}"
        self._subscribed_uris = set()
        self.connected_at = self.relay.host.wall_time()
        self.relay.sources.set_state(self, "starting")

    def start(
        self, kinds: tuple[str, ...] = tuple(LIST_KINDS), *, probe_method: str | None = "ping"
    ) -> None:
        """Request the lists of `kinds`. The source is ready once they have arrived."""
        self._has_been_ready, self._awaited_kinds = False, set(kinds)
        self.liveness.start(probe_method)
        self.last_message_at = self.liveness.last_message_at
        for kind in LIST_KINDS.keys() - self._awaited_kinds:
            self.relay.sources.set_list(self, kind, [])
        self._lister.start(kinds)
        if not kinds:
            self.relay.sources.set_state(self, "ready")

    def disconnect(self, cause: str) -> None:
        """`cause` completes the sentence "The call was sent, but …"."""
        self._write = None
        self.liveness.stop()
        self._lister.stop()
        requests, self.pending_requests = self.pending_requests, {}
        self.relay.sources.set_state(self, "away", cause)
        for request in requests.values():
            request.handler.on_connection_lost(request, cause)

    def tick(self, now: float) -> None:
        if self.liveness.is_started and self.should_probe():
            self._update_liveness(now)
        self._lister.tick(now, is_unresponsive=self.state == "unresponsive")

    def should_probe(self) -> bool:
        return True

    def set_offered_bundle(self, offer: Any) -> None:
        """Record the bundle that it offers for the library. Only the user can have it fetched."""
        fields = offer if isinstance(offer, dict) else {}
        name, url = fields.get("name"), fields.get("url")
        self.offered_bundle = None
        if isinstance(name, str) and isinstance(url, str):
            self.offered_bundle = {"name": name[:200], "url": url[:2000]}
        self.relay.host.mark_changed("status")

    # Outgoing messages

    def send_request(self, request: SourceRequest) -> None:
        self.pending_requests[request.id] = request
        message = jsonrpc.create_request(request.id, request.method, self.prepare_params(request))
        self._send_message(encode_message(message, request.size))

    def prepare_params(self, request: SourceRequest) -> Json:
        return request.params

    def send_internal_request(
        self, method: str, params: Json, on_response: ResponseCallback
    ) -> int:
        """Send a request of the hub's own, and return its id."""
        request_id = self.relay.ids.generate()
        self.send_request(SourceRequest(request_id, method, params, CallbackHandler(on_response)))
        return request_id

    def cancel_request(self, request_id: int) -> None:
        if self._discard_request(request_id):
            self.send_notification("notifications/cancelled", {"requestId": request_id})

    def set_subscriptions(self, uris: set[str]) -> None:
        for uri in uris ^ self._subscribed_uris:
            method = "resources/subscribe" if uri in uris else "resources/unsubscribe"
            self.send_internal_request(method, {"uri": uri}, lambda result, error: None)
        self._subscribed_uris = uris

    def send_notification(self, method: str, params: Json | None = None) -> None:
        self._send_message([jsonrpc.encode_notification(method, params)])

    # Incoming messages

    def handle_message(self, data: bytes) -> None:
        """`data` is one message, and contains no line break."""
        self.liveness.has_new_message = True
        if trace_frame := self.relay.host.trace_frame:
            trace_frame("in", self.id, data)
        try:
            message = jsonrpc.parse_message(data)
        except InvalidMessageError as error:
            if (repaired := self._repair_response(data, error)) is None:
                self._reject_message(error)
                return
            message = repaired
        if message.method is None:
            self._handle_response(message, len(data))
        elif message.id is UNSET or message.id is None:
            self.handle_notification(message.method, message.params or {})
        else:
            self._handle_request(message.id, message.method, message.params or {})

    def handle_notification(self, method: str, params: Json) -> None:
        if method == "notifications/progress":
            if request := self.find_pending_request(params.get("progressToken")):
                request.handler.on_progress(request, params)
        elif method == "notifications/message":
            if request := self.find_related_request(params):
                request.handler.on_log_message(request, params)
            self.relay.host.log_event(self.id, truncate_text(jsonrpc.encode(params).decode(), 500))
        elif method == "notifications/resources/updated":
            self.relay.subscriptions.forward_update(self, params)
        elif kinds := _KINDS_BY_NOTIFICATION.get(method):
            self._lister.refresh_lists(kinds)

    def handle_input_request(self, method: str, params: Json, respond: ResponseCallback) -> None:
        if request := self.find_related_request(params):
            request.handler.on_input_request(request, method, params, respond)
        else:
            message = "tabrelay cannot tell which client's call this request belongs to"
            respond(None, {"code": jsonrpc.INVALID_REQUEST, "message": message})

    def find_related_request(self, params: Json) -> SourceRequest | None:
        """The call that a message names, or else the latest one if only one client is calling."""
        meta = params.get("_meta")
        if isinstance(meta, dict) and "tabrelay/call" in meta:
            request_id = meta.pop("tabrelay/call")
            if not meta:
                del params["_meta"]
            return self.find_pending_request(request_id)
        requests = self.pending_requests.values()
        latest_by_client = {request.client_id: request for request in requests if request.call_id}
        return latest_by_client.popitem()[1] if len(latest_by_client) == 1 else None

    def find_pending_request(self, request_id: Any) -> SourceRequest | None:
        return self.pending_requests.get(request_id) if isinstance(request_id, int | str) else None

    def _handle_response(self, message: jsonrpc.Message, size: int) -> None:
        request = self.pending_requests.pop(message.id, None)
        request = request or self.relay.dispatcher.find_disconnected_request(self, message.id)
        if request is None:
            return
        if message.error is None and message.result is not UNSET:
            request.handler.on_result(request, message.result, size)
        else:
            request.handler.on_error(request, jsonrpc.normalize_error(message))

    def _handle_request(self, request_id: RequestId, method: str, params: Json) -> None:
        write = self._write

        def respond(result: Any, error: Json | None) -> None:
            # The id has no meaning on a later connection.
            if self._write is not write:
                return
            if error:
                self._send_message([jsonrpc.encode_error_response(request_id, error)])
            else:
                self._send_message([jsonrpc.encode_response(request_id, result)])

        if method == "ping":
            respond({}, None)
        elif method in INPUT_REQUEST_CAPABILITIES:
            self.handle_input_request(method, params, respond)
        else:
            respond(None, {"code": jsonrpc.METHOD_NOT_FOUND, "message": "Unknown method"})

    def _repair_response(self, data: bytes, error: InvalidMessageError) -> jsonrpc.Message | None:
        """One invalid number or one deep schema must not discard an entire result or list."""
        request = None if error.is_request else self.find_pending_request(error.id)
        if request is None or len(data) > _MAX_REPAIRED_BYTES or data.startswith(OVERSIZE_MARKER):
            return None
        if error.cause and request.method in _LIST_METHODS:
            data = truncate_nesting(data, limits.MAX_NESTING_DEPTH // 2)
        try:
            message = jsonrpc.parse_message(quote_non_finite_numbers(data))
        except InvalidMessageError:
            return None
        note = "NaN and infinite numbers, which JSON lacks, are written as strings"
        request.handler.on_response_repaired(request, note)
        return message

    def _reject_message(self, error: InvalidMessageError) -> None:
        self.relay.host.log_event(self.id, f"Dropped a message. {error}")
        if error.is_request:
            if error.id is not None:
                self._send_message([jsonrpc.encode_error_response(error.id, error.error)])
        elif request := self.pending_requests.pop(error.id, None):
            request.handler.on_invalid_response(request, error)

    def _send_message(self, chunks: list[Chunk]) -> None:
        if self._write:
            if trace_frame := self.relay.host.trace_frame:
                trace_frame("out", self.id, b"".join(chunks))
            self._write(chunks)

    def _discard_request(self, request_id: int) -> bool:
        return self.pending_requests.pop(request_id, None) is not None

    # Lists and liveness

    def _on_listed(self, kind: str, entries: list[Any], error: str) -> None:
        self.relay.sources.set_list(self, kind, entries, error)
        self._update_readiness(kind)

    def _on_list_failed(self, kind: str, entries: list[Any], error: str) -> None:
        # The pages that did arrive are used, unless an earlier list was longer.
        if len(entries) > len(self.get_list(kind)):
            self.relay.sources.set_list(self, kind, entries, error)
        else:
            self.relay.sources.set_list_errors(self, kind, [error])
        self._update_readiness(kind)

    def _update_readiness(self, kind: str) -> None:
        was_awaited = kind in self._awaited_kinds
        # Calls wait for tools, and a source may never respond with its other lists.
        self._awaited_kinds = set() if kind == "tools" else self._awaited_kinds - {kind}
        if self._awaited_kinds or not (was_awaited or self.state == "failed"):
            return
        is_empty = not (self.tools or any(self.items.values()))
        if self.is_server and is_empty and self._lister.has_failed("tools"):
            self.relay.sources.set_state(self, "failed", self.errors_by_list["tools"][0])
        else:
            self.relay.sources.set_state(self, "ready")

    def _update_liveness(self, now: float) -> None:
        sources, liveness = self.relay.sources, self.liveness
        if liveness.poll_activity(now) and self.state == "unresponsive":
            sources.set_state(self, "ready" if self._has_been_ready else "starting")
        self._has_been_ready |= self.state == "ready"
        is_overdue = liveness.poll_probe(now, is_ready=self.state == "ready")
        self.last_message_at = liveness.last_message_at
        timeout = min(_UNRESPONSIVE_SECONDS, self.relay.config.settings.calls.unresponsive_after)
        if is_overdue and now - self.last_message_at >= timeout:
            sources.set_state(self, "unresponsive", "It has stopped responding.")

    def _record_round_trip(self, seconds: float) -> None:
        self.ping_ms = round(seconds * 1000, 1)
        self.relay.host.mark_changed("status")
