"""The gateway's uvicorn configuration."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from relay.proxies.http.endpoint import McpEndpoint

MAX_HTTP_CONNECTIONS = 4096
MAX_HEADER_BYTES = 64 << 10
HEADER_TIMEOUT_SECONDS = 20.0
# Longer than clients keep an idle connection, so that no call is sent on a closing one.
KEEP_ALIVE_TIMEOUT_SECONDS = 120


class GatewayServer(uvicorn.Server):
    def __init__(self, endpoint: McpEndpoint, ssl_context: ssl.SSLContext | None) -> None:
        config = uvicorn.Config(
            endpoint,
            http=_HeaderLimitProtocol,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MAX_HTTP_CONNECTIONS,
            timeout_keep_alive=KEEP_ALIVE_TIMEOUT_SECONDS,
            timeout_graceful_shutdown=2,
            ssl_context_factory=(lambda *_: ssl_context) if ssl_context else None,
        )
        super().__init__(config)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the caller, which must first respond to the open requests."""
        yield


class _HeaderLimitProtocol(HttpToolsProtocol):
    """Limits the size and read time of headers, which precede authentication. uvicorn does not."""

    _header_bytes = 0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._header_timer = self.loop.call_later(HEADER_TIMEOUT_SECONDS, transport.abort)

    def connection_lost(self, exc: Exception | None) -> None:
        self._header_timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are larger than {MAX_HEADER_BYTES >> 10} KiB.")

    def on_headers_complete(self) -> None:
        self._header_timer.cancel()
        self._header_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)
