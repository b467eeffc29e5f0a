"""A new connection to the control socket, until its handshake has been authenticated."""

import asyncio
from collections.abc import Callable
from hmac import compare_digest
from typing import cast

from relay.net.connection_limiter import ConnectionLimiter
from relay.protocol.hub.handshake import HandshakeRequest

MAX_HANDSHAKE_BYTES = 8 << 20


class HandshakeConnection(asyncio.Protocol):
    def __init__(
        self,
        secret: str,
        limiter: ConnectionLimiter,
        on_handshake: Callable[[asyncio.Transport, HandshakeRequest], None],
    ) -> None:
        self._secret, self._limiter, self._on_handshake = secret, limiter, on_handshake
        self._line = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._limiter.start_handshake(self._transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._limiter.end_handshake(self._transport)

    def data_received(self, data: bytes) -> None:
        self._line += data
        secret = self._secret.encode()
        # Where this socket is a loopback port, any process can reach it, and so can a web page.
        prefix = self._line[: len(secret)]
        is_wrong_secret = len(prefix) == len(secret) and not compare_digest(prefix, secret)
        if is_wrong_secret or len(self._line) > MAX_HANDSHAKE_BYTES:
            self._transport.abort()
        elif self._line.endswith(b"\n"):
            line, self._line = self._line, b""
            try:
                request = HandshakeRequest.decode(line)
            except ValueError:
                request = None
            if request and request.secret == self._secret:
                self._on_handshake(self._transport, request)
            else:
                self._transport.abort()
