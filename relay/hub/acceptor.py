"""Responds to each handshake on the control socket, and starts the connection for its role."""

import asyncio
import re
from typing import Any

from relay import VERSION
from relay.hub.command_handlers import HubServices
from relay.hub.control_connection import ControlConnection
from relay.hub.handshake_connection import HandshakeConnection
from relay.hub.proxy_connection import ProxyConnection
from relay.net.buffered_protocol import BufferedProtocol
from relay.net.connection_limiter import ConnectionLimiter
from relay.net.write_batcher import WriteBatcher
from relay.protocol.hub import handshake
from relay.protocol.hub.handshake import HandshakeRequest, HubAddress

_PROXY_ROLES = ("stdio", "http")


class ConnectionAcceptor:
    def __init__(
        self,
        address: HubAddress,
        services: HubServices,
        limiter: ConnectionLimiter,
        batcher: WriteBatcher,
    ) -> None:
        self._address, self._services = address, services
        self._relay, self._lifetime = services.relay, services.lifetime
        self._limiter, self._batcher = limiter, batcher

    def create_connection(self) -> asyncio.Protocol:
        return HandshakeConnection(self._address.secret, self._limiter, self._handle_handshake)

    def _handle_handshake(self, transport: asyncio.Transport, request: HandshakeRequest) -> None:
        if request.role == "stop":
            self._lifetime.request_stop()
            # The socket stays open, and closes when the hub has exited.
            self._respond(
                transport, handshake.VERDICT_ACCEPTED, str(self._lifetime.connection_count)
            )
        elif request.can_replace_hub and _parse_version(request.version) > _parse_version(VERSION):
            self._lifetime.request_stop(drain_calls=True)
            self._respond(transport, handshake.VERDICT_UPGRADING, "")
            transport.close()
        elif error := self._find_version_error(request) or self._limiter.find_limit_error():
            self._respond(transport, handshake.VERDICT_REJECTED, error)
            transport.close()
        elif self._lifetime.is_stopping:
            transport.close()
        elif request.role in _PROXY_ROLES:
            proxy = ProxyConnection(self._relay, request, self._batcher, self._remove_connection)
            self._add_connection(transport, proxy)
            link = self._relay.links.create_link(proxy.client)
            notes = [link and f"To pair a tab, open {link}", *self._relay.health.errors.values()]
            self._respond(transport, handshake.VERDICT_ACCEPTED, " ".join(filter(None, notes)))
        else:
            self._add_connection(
                transport,
                ControlConnection(self._services, request, self._batcher, self._remove_connection),
            )
            self._respond(transport, handshake.VERDICT_ACCEPTED, "")

    def _find_version_error(self, request: HandshakeRequest) -> str | None:
        is_compatible_proxy = (
            request.role in _PROXY_ROLES
            and request.proxy_protocol_version == handshake.PROXY_PROTOCOL_VERSION
        )
        if request.version == VERSION or is_compatible_proxy:
            return None
        return (
            f"The hub on port {self._relay.config.port} is tabrelay {VERSION}, and this is"
            f" {request.version}. Use one version for both; `tabrelay stop` stops the hub."
        )

    def _add_connection(
        self, transport: asyncio.Transport, connection: BufferedProtocol[Any]
    ) -> None:
        self._limiter.end_handshake(transport)
        self._limiter.connections.add(connection)
        self._lifetime.add_connection()
        transport.set_protocol(connection)
        connection.connection_made(transport)

    def _remove_connection(self, connection: BufferedProtocol[Any]) -> None:
        self._limiter.connections.discard(connection)
        self._lifetime.remove_connection()

    def _respond(self, transport: asyncio.Transport, verdict: str, note: str) -> None:
        transport.write(handshake.encode_fields(self._address.hub_secret, verdict, note))


def _parse_version(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)]
