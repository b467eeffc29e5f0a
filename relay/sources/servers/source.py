"""An MCP server as a source, in legacy or modern MCP."""

import asyncio
from contextlib import suppress
from typing import Any

from relay import VERSION
from relay.core.model.request import ResponseCallback, SourceRequest
from relay.core.relay import Relay
from relay.protocol import constants, jsonrpc
from relay.protocol.jsonrpc import Json
from relay.sources.rpc.source import RpcSource
from relay.sources.servers import REQUEST_LOST_METHOD, handshake
from relay.sources.servers.backoff import Backoff
from relay.util.errors import UserError
from relay.util.text import truncate_text

_MODERN_META_KEYS = (
    constants.PROTOCOL_VERSION,
    constants.CLIENT_INFO,
    constants.CLIENT_CAPABILITIES,
    constants.LOG_LEVEL,
)
# How long a client's handshake waits for a new server's instructions, and then for its lists.
_STARTUP_TIMEOUT_SECONDS = 5.0
_LIST_TIMEOUT_SECONDS = 0.5
_ALL_LIST_CHANGES = {f"{family}ListChanged": True for family in constants.LIST_FAMILIES}


class ServerSource(RpcSource):
    def __init__(self, relay: Relay, name: str) -> None:
        super().__init__(relay, f"server-{name}", "server", name)
        self.liveness.fallback_method = "tools/list"
        self.default_validation = "lenient"
        self.startup_deadline = relay.host.now() + _STARTUP_TIMEOUT_SECONDS
        self.protocol = ""
        self._client_info = {"name": f"tabrelay hub {relay.config.port}", "version": VERSION}
        self._modern_meta = handshake.create_modern_meta(self._client_info)
        self._list_kinds: tuple[str, ...] = ()
        self._listen_request_id: int | None = None
        self._listen_uris: set[str] = set()
        self._listen_acknowledged = asyncio.Event()
        self._listen_backoff = Backoff()

    async def run_handshake(self, *, probe_first: bool) -> None:
        """Negotiate the protocol on a new connection, and request the lists.

        Raises `UserError` if the server rejects the handshake.
        """
        relay = self.relay
        server = await handshake.negotiate_protocol(
            self.send_internal_request, self._client_info, probe_first=probe_first
        )
        if any(client.name == self._client_info["name"] for client in relay.clients.by_id.values()):
            raise UserError("It leads back to this same hub. Give it another port.")
        profiles = relay.config.app_profiles.values()
        profile = next((profile for profile in profiles if server.name in profile.servers), None)
        relay.sources.set_profile(self, profile)
        self.protocol, self._list_kinds = server.protocol, server.list_kinds
        self.instructions = server.instructions
        self.startup_deadline = min(self.startup_deadline, relay.host.now() + _LIST_TIMEOUT_SECONDS)
        relay.host.mark_changed("catalog_cache")
        self.set_offered_bundle(server.offered_bundle)
        if self.protocol != constants.MODERN_VERSION:
            self.send_notification("notifications/initialized")
            self.start(self._list_kinds)
            return
        # Listen first, so that no change between the two is missed.
        self._listen_acknowledged.clear()
        self._open_listen_stream()
        with suppress(TimeoutError):
            await asyncio.wait_for(
                self._listen_acknowledged.wait(), handshake.PROBE_TIMEOUT_SECONDS
            )
        self.start(self._list_kinds, probe_method="server/discover")

    def disconnect(self, cause: str) -> None:
        self.protocol, self._listen_request_id, self._listen_uris = "", None, set()
        super().disconnect(cause)

    def should_probe(self) -> bool:
        """An idle server is not probed: many log each request, and some charge for each."""
        is_busy = any(request.call_id for request in self.pending_requests.values())
        return is_busy or self.state == "unresponsive"

    def prepare_params(self, request: SourceRequest) -> Json:
        params = request.params
        meta = meta if isinstance(meta := params.get("_meta"), dict) else {}
        if self.protocol == constants.MODERN_VERSION:
            meta = {**self._modern_meta, **meta, constants.PROTOCOL_VERSION: self.protocol}
            if request.call_id:
                meta.setdefault(constants.LOG_LEVEL, "info")
        elif "_meta" in params and self.protocol:
            meta = {key: value for key, value in meta.items() if key not in _MODERN_META_KEYS}
        else:
            return params
        return {**params, "_meta": meta}

    def set_subscriptions(self, uris: set[str]) -> None:
        if self.protocol != constants.MODERN_VERSION:
            super().set_subscriptions(uris)
        elif uris != self._listen_uris:
            self._listen_uris = uris
            self._open_listen_stream()

    def notify_roots_changed(self) -> None:
        self.send_notification("notifications/roots/list_changed")

    def handle_notification(self, method: str, params: Json) -> None:
        if method == "notifications/subscriptions/acknowledged":
            self._listen_acknowledged.set()
            # Changes may have been missed while no stream was open. Before `start` it is a no-op.
            self._lister.refresh_lists(self._list_kinds)
        elif method == REQUEST_LOST_METHOD:
            self._handle_lost_request(params)
        else:
            super().handle_notification(method, params)

    def handle_input_request(self, method: str, params: Json, respond: ResponseCallback) -> None:
        # Many servers request roots once, as they start, and use them for every call.
        if method == "roots/list" and not self._is_roots_request_for_call(params):
            self.relay.roots.request_roots(self, respond)
        else:
            super().handle_input_request(method, params, respond)

    def _handle_lost_request(self, params: Json) -> None:
        """The bridge to a server at a URL reports that one request has failed."""
        if (request := self.find_pending_request(params.get("id"))) is None:
            return
        del self.pending_requests[request.id]
        reason = truncate_text(str(params.get("reason")), 300)
        if params.get("sent"):
            cause = f"the connection to {self.title} failed ({reason})"
            request.handler.on_connection_lost(request, cause)
            return
        if can_retry := params.get("retry") is True:
            self.relay.sources.set_state(self, "away", f"{reason}.")
        cause = f"{self.title} did not accept the call. {reason}."
        request.handler.on_not_sent(request, cause, can_retry=can_retry)

    def _is_roots_request_for_call(self, params: Json) -> bool:
        request = self.find_related_request(jsonrpc.decode_raw(params))
        is_supported = request is not None and "roots" in request.client_capabilities
        return is_supported and not self.relay.roots.is_refreshing(self)

    def _open_listen_stream(self) -> None:
        """Open modern MCP's stream of changes, in place of any that is open."""

        def on_closed(result: Any, error: Json | None) -> None:
            self._listen_acknowledged.set()
            if not (error and error["code"] == jsonrpc.METHOD_NOT_FOUND):
                asyncio.get_running_loop().call_later(
                    self._listen_backoff.record_failure(), reopen_stream
                )

        def reopen_stream() -> None:
            if self._listen_request_id == request_id:
                self._open_listen_stream()

        if self._listen_request_id:
            self.cancel_request(self._listen_request_id)
        notifications = {**_ALL_LIST_CHANGES, "resourceSubscriptions": sorted(self._listen_uris)}
        request_id = self._listen_request_id = self.send_internal_request(
            "subscriptions/listen", {"notifications": notifications}, on_closed
        )
