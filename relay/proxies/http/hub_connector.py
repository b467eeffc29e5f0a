"""Opens the gateway's connections to the hub."""

import asyncio
import socket
from collections.abc import Callable

from relay.hub_client.heartbeat import POLL_SECONDS, HubUnresponsiveError, is_hub_unresponsive
from relay.hub_client.launcher import connect_to_hub
from relay.protocol.hub.handshake import HandshakeRequest
from relay.util.errors import UserError

RETRY_SECONDS = 0.25


class HubConnector:
    """Opens one connection at a time, so that concurrent clients start only one hub."""

    def __init__(self, port: int) -> None:
        self.port = port
        self._lock = asyncio.Lock()
        self._is_hub_unresponsive = False

    async def monitor_heartbeat(self, on_unresponsive: Callable[[UserError], None]) -> None:
        while True:
            self._is_hub_unresponsive = await asyncio.to_thread(is_hub_unresponsive, self.port)
            if self._is_hub_unresponsive:
                on_unresponsive(HubUnresponsiveError(self.port))
            else:
                await asyncio.sleep(POLL_SECONDS)

    async def open_socket(self, handshake: HandshakeRequest, *, start: bool) -> socket.socket:
        """Like `connect_to_hub`, but fails quickly while the hub is known to be unresponsive."""
        if self._is_hub_unresponsive:
            # The hub may just have been resumed or killed.
            await asyncio.sleep(RETRY_SECONDS)
        async with self._lock:
            if self._is_hub_unresponsive:
                raise HubUnresponsiveError(self.port)
            sock, _ = await asyncio.to_thread(connect_to_hub, self.port, handshake, start=start)
        return sock
