"""Counts the hub's connections against their limit."""

import asyncio
from typing import Any

from relay.net.buffered_protocol import BufferedProtocol
from relay.protocol import limits


class ConnectionLimiter:
    def __init__(self) -> None:
        self.connections: set[BufferedProtocol[Any]] = set()  # that completed their handshake
        self._handshaking: dict[asyncio.Transport, None] = {}  # oldest first

    def start_handshake(self, transport: asyncio.Transport) -> None:
        """A socket that has yet to identify itself is aborted to make room for newer ones."""
        self._handshaking[transport] = None
        if len(self._handshaking) > 2 * limits.MAX_CONNECTIONS:
            oldest = next(iter(self._handshaking))
            del self._handshaking[oldest]
            oldest.abort()

    def end_handshake(self, transport: asyncio.Transport) -> None:
        self._handshaking.pop(transport, None)

    def find_limit_error(self) -> str | None:
        if len(self.connections) < limits.MAX_CONNECTIONS:
            return None
        return (
            f"The hub has its limit of {limits.MAX_CONNECTIONS} connections."
            " Close a tab or a client."
        )
