"""One HTTP request to the MCP endpoint, and the forms of its response."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import ExitStack, aclosing

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from relay.protocol import limits
from relay.proxies.http.responses import HttpError, ResponseQueue

JSON_MEDIA_TYPE = "application/json"
SSE_MEDIA_TYPE = "text/event-stream"
# HTTP proxies and clients close a response that sends nothing for much longer than this.
SSE_KEEPALIVE_SECONDS = 15.0

_JSON_HEADERS = {"content-type": JSON_MEDIA_TYPE, "cache-control": "no-store"}
_SSE_HEADERS = {
    "content-type": SSE_MEDIA_TYPE,
    "cache-control": "no-store, no-transform",
    "x-accel-buffering": "no",
}


class HttpRequest:
    """`cleanup` is unwound after the response has been sent, which may be a long stream."""

    def __init__(self, request: Request, cleanup: ExitStack) -> None:
        self.method = request.method
        # Not `request.url`, which depends on the Host header.
        self.path: str = request.scope["path"]
        self.cleanup = cleanup
        self.received_bytes = 0
        # Starlette returns the first value of a repeated header. Joined values fail validation.
        self.headers: dict[str, str] = {}
        for name, value in request.headers.items():
            self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value
        self._request = request

    def accepts_media_type(self, media_type: str) -> bool:
        accept = self.headers.get("accept", "*/*").lower()
        return (
            media_type in accept or "*/*" in accept or f"{media_type.partition('/')[0]}/*" in accept
        )

    async def read_body(self, reserve_bytes: Callable[[int], None]) -> bytes:
        """Raises `HttpError` 413 or Starlette's `ClientDisconnect`.

        `reserve_bytes` is called with the size of each chunk, and may raise.
        """
        _check_body_size(int(self.headers.get("content-length", 0)))
        chunks = []
        async with aclosing(self._request.stream()) as stream:
            async for chunk in stream:
                # The last chunk is empty. Without it, `join` does not copy a single chunk.
                if chunk:
                    chunks.append(chunk)
                    self.received_bytes += len(chunk)
                    reserve_bytes(len(chunk))
                    _check_body_size(self.received_bytes)
        return b"".join(chunks)

    def watch_disconnect(self, on_disconnect: Callable[[], None]) -> None:
        """Call `on_disconnect` if the client disconnects. Any unread body is discarded."""

        async def wait_for_disconnect() -> None:
            while (await self._request.receive())["type"] != "http.disconnect":
                pass
            on_disconnect()

        self.cleanup.callback(asyncio.create_task(wait_for_disconnect()).cancel)


def create_json_response(status: int, body: bytes, headers: Mapping[str, str]) -> Response:
    return Response(body, status, {**headers, **_JSON_HEADERS})


def create_sse_response(
    queue: ResponseQueue, first_messages: list[bytes], headers: Mapping[str, str]
) -> Response:
    """Stream `first_messages` and then the rest of `queue` as server-sent events."""
    events = _generate_events(queue, first_messages)
    return StreamingResponse(events, headers={**headers, **_SSE_HEADERS})


async def _generate_events(queue: ResponseQueue, messages: list[bytes]) -> AsyncIterator[bytes]:
    while True:
        parts = [part for data in messages for part in (b"event: message\ndata: ", data, b"\n\n")]
        yield b"".join(parts) or b": open\n\n"
        messages = await queue.pop_messages(SSE_KEEPALIVE_SECONDS)
        if queue.is_closed and not messages:
            return


def _check_body_size(size: int) -> None:
    if size > limits.MAX_MESSAGE_BYTES:
        limit_mib = limits.MAX_MESSAGE_BYTES >> 20
        raise HttpError(413, f"The message is larger than the limit of {limit_mib} MiB")
