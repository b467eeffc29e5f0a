"""One HTTP client's connection to the hub: opened on demand, and reopened after a hub crash."""

import asyncio
import socket
from collections.abc import Callable, Iterator
from typing import cast

from relay.hub_client.launcher import HubNotRunningError
from relay.hub_client.proxy_state import ProxyState
from relay.protocol.hub.handshake import HandshakeRequest
from relay.proxies.http.hub_connector import RETRY_SECONDS, HubConnector
from relay.util.errors import UserError

# Smaller than the stdio proxy's, because a gateway has a buffer for each active client.
RECEIVE_BUFFER_BYTES = 64 << 10


class AsyncProxyClient:
    """Runs a `ProxyState` on the event loop.

    `on_line` receives each MCP line from the hub, as a view that is valid only during the call.
    `on_unreachable` is called after the queued lines were discarded unsent. The client reconnects
    only if it has queued lines or `is_idle` returns False.
    """

    def __init__(
        self,
        connector: HubConnector,
        handshake: HandshakeRequest,
        *,
        on_line: Callable[[memoryview], None],
        on_unreachable: Callable[[UserError], None],
        is_idle: Callable[[], bool],
    ) -> None:
        self._connector = connector
        self._on_line = on_line
        self._on_unreachable = on_unreachable
        self._is_idle = is_idle
        self._state = ProxyState(handshake, RECEIVE_BUFFER_BYTES)
        self._abort_cause = ""
        self._transport: asyncio.Transport | None = None
        self._task: asyncio.Task[None] | None = None

    @property
    def is_active(self) -> bool:
        """Whether the client is connected or connecting."""
        return self._task is not None

    def ensure_connected(self) -> None:
        self._task = self._task or asyncio.create_task(self._maintain_connection())

    def disconnect(self) -> None:
        """Close the connection and discard all lines. The next line resumes the session."""
        if self._task:
            self._task.cancel()
        if self._transport:
            self._transport.abort()
        self._task = self._transport = None
        # A new object, because a connection that is still opening refers to the old one.
        self._state = ProxyState(self._state.handshake, RECEIVE_BUFFER_BYTES)

    def abort_connection(self, error: UserError) -> None:
        """Drop the connection to an unresponsive hub, so that pending requests get responses."""
        if self._transport:
            self._abort_cause = str(error)
            self._transport.abort()

    def release_large_buffer(self) -> None:
        self._state.release_large_buffer()

    def send_line(self, line: bytes) -> None:
        if self._transport is None or self._transport.is_closing():
            self._state.queue_line(line)
            self.ensure_connected()
        else:
            self._state.track_lines([line])
            self._transport.writelines((line, b"\n"))

    async def _maintain_connection(self) -> None:
        was_hub_stopped = False
        while self._state.has_queued_lines or not self._is_idle():
            start = self._state.has_queued_lines or not was_hub_stopped
            try:
                sock = await self._connector.open_socket(self._state.handshake, start=start)
            except UserError as error:
                if not isinstance(error, HubNotRunningError):
                    self._state.discard_queued_lines()
                    self._on_unreachable(error)
                await asyncio.sleep(RETRY_SECONDS)
                continue
            await self._run_connection(sock)
            was_hub_stopped = self._state.is_hub_stopped
            cause, self._abort_cause = self._abort_cause, ""
            for line in split_lines(memoryview(self._state.recover_requests(cause))):
                self._on_line(line)
        self._task = None

    async def _run_connection(self, sock: socket.socket) -> None:
        protocol = _HubOutputProtocol(self._state, self._on_line)
        loop = asyncio.get_running_loop()
        self._transport, _ = await loop.create_connection(lambda: protocol, sock=sock)
        if not self._transport.is_closing():
            self._transport.write(self._state.start_connection())
        await protocol.closed.wait()
        self._transport = None


class _HubOutputProtocol(asyncio.BufferedProtocol):
    def __init__(self, state: ProxyState, on_line: Callable[[memoryview], None]) -> None:
        self.closed = asyncio.Event()
        self._state = state
        self._on_line = on_line

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._state.get_receive_buffer()

    def buffer_updated(self, nbytes: int) -> None:
        output = self._state.process_output(nbytes)
        if self._state.is_hub_stopped:
            self._transport.abort()
        for lines in output:
            for line in split_lines(lines):
                self._on_line(line)

    def eof_received(self) -> None:
        # The default, `close`, would wait for the write buffer to drain.
        self._transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


def split_lines(data: memoryview, window_bytes: int = 64 << 10) -> Iterator[memoryview]:
    """Yield a view of each line in `data`, without its line feed."""
    line_start = 0
    # A memoryview has no `find`. Copying it in small windows avoids allocating a large result.
    for offset in range(0, len(data), window_bytes):
        window = bytes(data[offset : offset + window_bytes])
        index = -1
        while (index := window.find(b"\n", index + 1)) >= 0:
            yield data[line_start : offset + index]
            line_start = offset + index + 1
