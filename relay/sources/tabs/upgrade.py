"""Responds to the HTTP request on a tab port: serves the page script, or accepts a WebSocket."""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl

from websockets.http11 import Request, Response
from websockets.server import ServerProtocol
from websockets.typing import Subprotocol

from relay.core.pairing.authorization import PairingGrant, PairingRejectedError
from relay.net.connection_limiter import ConnectionLimiter
from relay.sources.tabs.adapters.base import TabAdapter
from relay.sources.tabs.listener_config import ListenerConfig
from relay.sources.tabs.manager import TabManager
from relay.sources.tabs.page_script import build_page_script

# Any port, since one that is forwarded over SSH may have another number.
_LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_SCRIPT_HEADERS = {
    "Content-Type": "text/javascript; charset=utf-8",
    "Cache-Control": "no-cache",
    "Access-Control-Allow-Origin": "*",
    "Cross-Origin-Resource-Policy": "cross-origin",
}


class AcceptedUpgrade(NamedTuple):
    adapter_type: type[TabAdapter]
    origin: str | None
    query: dict[str, str]
    grant: PairingGrant


class UpgradeHandler:
    def __init__(
        self, config: ListenerConfig, tabs: TabManager, limiter: ConnectionLimiter, hub_port: int
    ) -> None:
        self._config, self._tabs, self._limiter, self._hub_port = config, tabs, limiter, hub_port
        self._subprotocol: Subprotocol | None = None

    def handle_request(self, request_head: bytes) -> tuple[bytes, AcceptedUpgrade | None]:
        """The HTTP response, and the upgrade if a WebSocket was accepted."""
        protocol = ServerProtocol(select_subprotocol=lambda *_: self._subprotocol)
        protocol.receive_data(request_head)
        upgrade = None
        for request in protocol.events_received():
            assert isinstance(request, Request)
            response, upgrade = self._create_response(protocol, request)
            protocol.send_response(response)
        return b"".join(protocol.data_to_send()), upgrade

    def _create_response(
        self, protocol: ServerProtocol, request: Request
    ) -> tuple[Response, AcceptedUpgrade | None]:
        headers, (path, _, query_string) = request.headers, request.path.partition("?")
        is_local = self._config.is_local
        # Prevents DNS rebinding, by which a site would reach the hub under its own name.
        if is_local and not _LOOPBACK_HOST.fullmatch(",".join(headers.get_all("Host"))):
            return protocol.reject(403, "Reach tabrelay as 127.0.0.1 or localhost.\n"), None
        if "Upgrade" not in headers:
            return self._serve_script(protocol, path), None
        offered = ",".join(headers.get_all("Sec-WebSocket-Protocol")).replace(" ", "").split(",")
        try:
            adapter_type, subprotocol = self._config.select_adapter([*filter(None, offered)])
            self._subprotocol = Subprotocol(subprotocol) if subprotocol else None
            response = protocol.accept(request)
            if response.status_code != 101:
                return response, None
            if limit_error := self._limiter.find_limit_error():
                return protocol.reject(503, f"{limit_error}\n"), None
            origin = ",".join(headers.get_all("Origin")) if "Origin" in headers else None
            query = dict(parse_qsl(query_string))
            grant = self._tabs.authorize_socket(adapter_type, origin, query, is_local=is_local)
        except PairingRejectedError as error:
            return protocol.reject(403, f"{error}\n"), None
        return response, AcceptedUpgrade(adapter_type, origin, query, grant)

    def _serve_script(self, protocol: ServerProtocol, path: str) -> Response:
        if path != "/tabrelay.js":
            status = 426 if path == "/" else 404
            return protocol.reject(status, "This is tabrelay's port for tabs.\n")
        response = protocol.reject(200, build_page_script(self._hub_port))
        del response.headers["Content-Type"]
        response.headers.update(_SCRIPT_HEADERS)
        return response
