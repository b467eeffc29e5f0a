"""Serves the MCP requests that are not calls."""

from collections.abc import Callable
from functools import partial
from typing import Any

from relay.core.model.client import ClientRequest, ClientResponse
from relay.core.relay import Relay
from relay.core.routing.tool_lists import split_into_pages
from relay.protocol import versions
from relay.protocol.constants import (
    LEGACY_VERSIONS,
    LIST_FAMILIES,
    LIST_KINDS,
    LOG_LEVELS,
    MODERN_VERSION,
    PROTOCOL_VERSION,
)
from relay.protocol.hub.session_state import ListenRequest
from relay.protocol.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND, Json, RpcError, encode
from relay.sessions.mcp_client import McpClient
from relay.util.text import truncate_text

MAX_SUBSCRIPTIONS = 1000
MAX_LISTEN_REQUESTS = 256
# The session state is sent at each change, and must be within the handshake's size limit.
MAX_STATE_BYTES = 1 << 20
_MAX_URI_LENGTH = 4096


class RequestHandlers:
    def __init__(self, relay: Relay, client: McpClient) -> None:
        self._relay, self._client = relay, client
        # Each returns its result, or None if it responds later.
        self._handlers: dict[str, Callable[[ClientRequest, Json], Json | None]] = {
            "initialize": self._initialize_session,
            "server/discover": self._discover_server,
            "ping": lambda request, params: {},
            "logging/setLevel": self._set_log_level,
            "resources/subscribe": self._update_subscription,
            "resources/unsubscribe": self._update_subscription,
            "subscriptions/listen": self._open_listen_stream,
            "completion/complete": self._request_completion,
            **{method: partial(self._list_page, kind) for kind, (method, _) in LIST_KINDS.items()},
        }

    def handle_request(self, request: ClientRequest, params: Json) -> None:
        """Raises `RpcError` for an invalid request."""
        handler = self._handlers.get(request.method)
        is_modern = request.protocol == MODERN_VERSION
        if handler is None or (is_modern and request.method in versions.LEGACY_ONLY_METHODS):
            method = truncate_text(request.method, 100)
            raise RpcError(METHOD_NOT_FOUND, f"Unknown method: {method}")
        if not is_modern and request.method in versions.MODERN_ONLY_METHODS:
            raise versions.create_missing_meta_error(PROTOCOL_VERSION)
        if (result := handler(request, params)) is not None:
            self._client.send_response(request, ClientResponse(result))

    def _initialize_session(self, request: ClientRequest, params: Json) -> None:
        client, state = self._client, self._client.state
        version, capabilities = params.get("protocolVersion"), params.get("capabilities")
        self._enforce_state_size(capabilities)
        state.protocol = version if version in LEGACY_VERSIONS else LEGACY_VERSIONS[-1]
        state.capabilities = capabilities if isinstance(capabilities, dict) else {}
        client.protocol = state.protocol
        client.set_client_info(params.get("clientInfo"))
        client.save_state()
        if "roots" not in state.capabilities:
            client.roots = []
        result = {"protocolVersion": state.protocol, "serverInfo": versions.SERVER_IMPLEMENTATION}
        self._finish_handshake(request, result)

    def _discover_server(self, request: ClientRequest, params: Json) -> None:
        self._finish_handshake(request, {"supportedVersions": [MODERN_VERSION]})

    def _finish_handshake(self, request: ClientRequest, result: Json) -> None:
        """A client reads instructions only here, so the response waits for new servers to start."""

        def send_result() -> None:
            self._client.is_handshake_pending = False
            instructions = self._relay.guidance.create_instructions(self._client)
            fields = {"capabilities": versions.SERVER_CAPABILITIES, "instructions": instructions}
            self._send_response(request, result | fields, None)

        self._client.is_handshake_pending = True
        self._relay.sources.call_after_startup(send_result)

    def _list_page(self, kind: str, request: ClientRequest, params: Json) -> Json:
        client = self._client
        if kind == "tools":
            pages = self._relay.tool_lists.get_tool_list(client, request.protocol).pages
        else:
            definitions = self._relay.sources.get_catalog(client.scope).list_definitions(kind)
            pages, _ = split_into_pages(definitions, client.profile.message_bytes)
        cursor = params.get("cursor") or "0"
        if cursor not in map(str, range(len(pages))):
            raise RpcError(INVALID_PARAMS, "The cursor is not valid. List again from the start")
        index = int(cursor)
        next_page = {"nextCursor": str(index + 1)} if index + 1 < len(pages) else {}
        return {kind: pages[index], **next_page}

    def _set_log_level(self, request: ClientRequest, params: Json) -> Json:
        if params.get("level") not in LOG_LEVELS:
            raise RpcError(INVALID_PARAMS, f"`level` should be one of {', '.join(LOG_LEVELS)}")
        self._client.state.level = params["level"]
        self._client.save_state()
        return {}

    def _update_subscription(self, request: ClientRequest, params: Json) -> Json:
        uris = set(self._validate_uris([params.get("uri")]))
        if request.method == "resources/subscribe":
            self._enforce_state_size(uris)
            self._client.state.subscribed |= uris
        else:
            self._client.state.subscribed -= uris
        self._client.save_state()
        return {}

    def _open_listen_stream(self, request: ClientRequest, params: Json) -> None:
        client, requested = self._client, params.get("notifications")
        if not isinstance(requested, dict):
            raise RpcError(INVALID_PARAMS, "subscriptions/listen needs `notifications`")
        if len(client.state.listens) >= MAX_LISTEN_REQUESTS:
            message = f"At most {MAX_LISTEN_REQUESTS} subscriptions may be open"
            raise RpcError(INVALID_PARAMS, message)
        families = [name for name in LIST_FAMILIES if requested.get(f"{name}ListChanged") is True]
        uris = self._validate_uris(requested.get("resourceSubscriptions") or [])
        listen = ListenRequest(request.id, families, uris)
        self._enforce_state_size(listen)
        accepted: Json = {f"{family}ListChanged": True for family in families}
        if uris:
            accepted["resourceSubscriptions"] = uris
        client.send_notification(
            "notifications/subscriptions/acknowledged",
            {"notifications": accepted, **listen.create_meta()},
        )
        client.state.listens.append(listen)
        client.save_state()
        # The request now lives in the session state, and gets no response.
        client.close_request(request, [])

    def _request_completion(self, request: ClientRequest, params: Json) -> None:
        respond = partial(self._send_response, request)
        self._relay.completions.request_completion(self._client, params, respond)

    def _send_response(self, request: ClientRequest, result: Any, error: Json | None) -> None:
        self._client.send_response(request, ClientResponse(result, error))

    def _validate_uris(self, uris: Any) -> list[str]:
        if not isinstance(uris, list) or not all(
            isinstance(uri, str) and len(uri) < _MAX_URI_LENGTH for uri in uris
        ):
            raise RpcError(INVALID_PARAMS, "A resource is named by a `uri` that is a string")
        if len(self._client.subscribed_uris.union(uris)) > MAX_SUBSCRIPTIONS:
            message = f"A client may subscribe to at most {MAX_SUBSCRIPTIONS:,} resources"
            raise RpcError(INVALID_PARAMS, message)
        return uris

    def _enforce_state_size(self, addition: Any) -> None:
        if len(encode([self._client.state, addition])) > MAX_STATE_BYTES:
            message = f"Capabilities and subscriptions may take {MAX_STATE_BYTES >> 20} MiB at most"
            raise RpcError(INVALID_PARAMS, message)
