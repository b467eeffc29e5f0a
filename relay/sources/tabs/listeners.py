"""Opens and closes the ports on which tabs are accepted."""

import asyncio
import errno
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakSet

from relay.core.model.hub_state import PORT_TOPIC
from relay.core.relay import Relay
from relay.net.buffered_protocol import BufferedProtocol
from relay.net.connection_limiter import ConnectionLimiter
from relay.net.write_batcher import WriteBatcher
from relay.sources.tabs.listener_config import (
    MAIN_LISTENER,
    NETWORK_LISTENER,
    OPTIONAL_LISTENERS,
    ListenerConfig,
)
from relay.sources.tabs.manager import TabManager
from relay.util import system
from relay.util.errors import UserError


class _Listener:
    def __init__(self, config: ListenerConfig, ports: range) -> None:
        self.config = config
        self.ports = ports  # the candidates, of which the first free one is used
        self.servers: list[asyncio.Server] = []
        self.connections: WeakSet[BufferedProtocol[Any]] = WeakSet()

    def stop_accepting(self) -> None:
        for server in self.servers:
            server.close()


class TabListeners:
    def __init__(
        self, relay: Relay, tabs: TabManager, limiter: ConnectionLimiter, batcher: WriteBatcher
    ) -> None:
        self._relay, self._tabs, self._limiter, self._batcher = relay, tabs, limiter, batcher
        self._listeners: dict[str, _Listener] = {}  # by the topic of their errors

    async def update_listeners(self) -> None:
        """Open and close ports to match the settings. Repeat it to retry a port that is in use."""
        configured = self._read_settings()
        for name, listener in list(self._listeners.items()):
            if name not in configured or configured[name][1] != listener.ports:
                self._close_listener(self._listeners.pop(name))
        for name, (config, ports) in configured.items():
            if name not in self._listeners:
                await self._open_listener(name, _Listener(config, ports))
        self._relay.health.set_listening(PORT_TOPIC in self._listeners)

    async def open_network_listener(
        self, host: str, port: int, certificate: str | None, key: str | None
    ) -> tuple[int, Callable[[], None]]:
        """Return the port, and a function that closes it and the tabs that connected to it."""
        listener, context = _Listener(NETWORK_LISTENER, range(port, port + 1)), None
        try:
            if certificate:
                context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
                context.load_cert_chain(certificate, key, password=lambda: "")
            server = await asyncio.get_running_loop().create_server(
                partial(self._create_connection, listener), host, port, ssl=context
            )
        except OSError as error:
            raise UserError(f"Cannot accept tabs on {host}:{port}: {error}") from None
        listener.servers.append(server)
        return server.sockets[0].getsockname()[1], partial(self._close_listener, listener)

    def stop_accepting(self) -> None:
        for listener in self._listeners.values():
            listener.stop_accepting()

    def _read_settings(self) -> dict[str, tuple[ListenerConfig, range]]:
        config = self._relay.config
        configured = {PORT_TOPIC: (MAIN_LISTENER, range(config.port, config.port + 1))}
        for name, (listener_config, default_ports) in OPTIONAL_LISTENERS.items():
            if setting := getattr(config.settings.listen, name):
                ports = default_ports if setting is True else range(setting, setting + 1)
                configured[name] = listener_config, ports
            else:
                self._relay.health.set_error(name, None)
        return configured

    async def _open_listener(self, name: str, listener: _Listener) -> None:
        loop, factory = asyncio.get_running_loop(), partial(self._create_connection, listener)
        for port in listener.ports:
            try:
                sockets = _bind_loopback(port)
            except OSError as error:
                bind_error = error
                continue
            listener.servers = [await loop.create_server(factory, sock=sock) for sock in sockets]
            self._listeners[name] = listener
            self._relay.health.set_error(name, None)
            self._relay.host.log_event("", f"Listening for tabs on port {port}.")
            return
        self._relay.health.set_error(name, _format_bind_error(name, listener.ports[0], bind_error))

    def _close_listener(self, listener: _Listener) -> None:
        listener.stop_accepting()
        for connection in self._limiter.connections.intersection(listener.connections):
            connection.close_for_shutdown()

    def _create_connection(self, listener: _Listener) -> asyncio.Protocol:
        # It imports websockets, which is a third of the hub's start-up time.
        from relay.sources.tabs.connection import TabConnection

        connection = TabConnection(
            self._relay, listener.config, self._tabs, self._limiter, self._batcher
        )
        listener.connections.add(connection)
        return connection


def _format_bind_error(name: str, port: int, error: OSError) -> str:
    remedy = "another --port" if name == PORT_TOPIC else f"another port for listen.{name}"
    if error.errno == errno.EADDRINUSE:
        return (
            f"Another program (3dstreet-mcp, perhaps) has port {port}, so no tab can pair"
            f" there. Close it and tabrelay takes the port, or give tabrelay {remedy}."
        )
    return f"Cannot open port {port}: {error.strerror}. Give tabrelay {remedy}."


def _bind_loopback(port: int) -> list[socket.socket]:
    sockets = [_bind_socket(socket.AF_INET, "127.0.0.1", port)]
    # Not every machine has IPv6, and links name 127.0.0.1.
    with suppress(OSError):
        sockets.append(_bind_socket(socket.AF_INET6, "::1", port))
    return sockets


def _bind_socket(family: socket.AddressFamily, host: str, port: int) -> socket.socket:
    sock = socket.socket(family)
    try:
        system.configure_listener(sock)
        sock.bind((host, port))
        sock.listen(128)
    except OSError:
        sock.close()
        raise
    return sock
