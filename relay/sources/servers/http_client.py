"""The HTTP client of the bridge's transport. It reports whether a failed request was sent."""

import os
from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx2
import msgspec

from relay import VERSION
from relay.protocol import jsonrpc, limits
from relay.protocol.json_repair import replace_invalid_unicode
from relay.protocol.lines import OVERSIZE_MARKER, LineBuffer
from relay.util.text import truncate_text

_GATEWAY_ERROR_STATUSES = (502, 504)
# The specification requires 404 for an unknown session, but real servers also send these.
_STALE_SESSION_STATUSES = (400, 410, 500)
_ACCEPTED_TYPES = "application/json, text/event-stream"
_PING = jsonrpc.encode_request("tabrelay-session-probe", "ping")


class ServerUnreachableError(httpx2.RequestError):
    """The server did not accept a request, and will accept none until it is reconnected."""


class SessionEndedError(ServerUnreachableError):
    """The request may be sent again in a new session."""


class BridgeHttpClient(httpx2.AsyncClient):
    def __init__(self, headers: dict[str, str], on_unreachable: Callable[[str], None]) -> None:
        super().__init__(
            headers={"user-agent": f"tabrelay/{VERSION}", **headers},
            # A call has no read timeout: its client decides how long to wait.
            timeout=httpx2.Timeout(None, connect=15),
            # Servers close idle connections at 5 s, and a call sent just then would be lost.
            limits=httpx2.Limits(max_connections=200, keepalive_expiry=2),
        )
        self._on_unreachable = on_unreachable
        self._has_stream = False

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            response = await super().send(request, **options)
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise self._report_unreachable(
                f"It cannot be reached: {_describe_root_cause(error)}"
            ) from None
        if response.is_success:
            self._has_stream |= request.method == "GET"
            # The body is decompressed on its way through `_RepairedStream`.
            headers = response.headers.copy()
            headers.pop("content-encoding", None)
            return httpx2.Response(
                response.status_code,
                headers=headers,
                stream=_RepairedStream(response),
                request=request,
            )
        if not response.is_error:
            return response
        try:
            body = await anext(response.aiter_bytes(1 << 20), b"")
        finally:
            await response.aclose()
        if await self._has_session_ended(response):
            self._on_unreachable(reason := "It has ended the session. A new one will begin")
            # After a server error the request may have run.
            if response.is_client_error:
                raise SessionEndedError(reason)
        return self._convert_error_response(response, replace_invalid_unicode(body))

    async def _has_session_ended(self, response: httpx2.Response) -> bool:
        request, status = response.request, response.status_code
        # A server that has no stream may also respond to a GET with an error.
        is_conclusive = request.method == "POST" or self._has_stream
        if not is_conclusive or "mcp-session-id" not in request.headers:
            return False
        if status not in _STALE_SESSION_STATUSES:
            return status == 404
        # The status may be about this request alone. A ping is valid in any live session.
        headers = {
            name: value for name, value in request.headers.items() if name.startswith("mcp-")
        }
        headers |= {"content-type": "application/json", "accept": _ACCEPTED_TYPES}
        ping = self.build_request("POST", request.url, content=_PING, headers=headers, timeout=5)
        try:
            ping_response = await super().send(ping, stream=True)
        except httpx2.RequestError:
            return False
        await ping_response.aclose()
        return ping_response.status_code == status

    def _convert_error_response(self, response: httpx2.Response, body: bytes) -> httpx2.Response:
        request, status = response.request, response.status_code
        status_line = f"HTTP {status} {response.reason_phrase}".strip()
        if status == 401:
            raise self._report_unreachable(
                f"It responded with {status_line}. Add it again with --replace and a valid"
                " --token-env"
            )
        if not _is_rpc_error(body):
            if status in _GATEWAY_ERROR_STATUSES:
                raise httpx2.ReadError(status_line)
            text = truncate_text(" ".join(body.decode().split()), 300)
            error = {
                "code": jsonrpc.INTERNAL_ERROR,
                "message": f"{status_line}: {text}".rstrip(": "),
            }
            body = jsonrpc.encode_error_response(None, error)
        headers = {"content-type": "application/json"}
        return httpx2.Response(status, headers=headers, content=body, request=request)

    def _report_unreachable(self, reason: str) -> ServerUnreachableError:
        self._on_unreachable(reason)
        return ServerUnreachableError(reason)


class _RepairedStream(httpx2.AsyncByteStream):
    """A body without the lone surrogates that JavaScript produces and the SDK rejects."""

    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        line = LineBuffer()
        async for chunk in self._response.aiter_bytes():
            if end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1:
                yield _repair_unicode(line.finish_line(chunk[:end]))
            line.append_data(chunk[end:])
        yield _repair_unicode(line.finish_line())

    async def aclose(self) -> None:
        await self._response.aclose()


def _repair_unicode(data: bytes) -> bytes:
    if data.startswith(OVERSIZE_MARKER):
        raise httpx2.ReadError(f"its response is over {limits.MAX_MESSAGE_BYTES >> 20} MiB")
    return data if data.isascii() and b"\\u" not in data else replace_invalid_unicode(data)


def _is_rpc_error(body: bytes) -> bool:
    try:
        message = jsonrpc.decode(body)
    except (msgspec.DecodeError, RecursionError):
        return False
    return isinstance(message, dict) and "jsonrpc" in message and "error" in message


def _describe_root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause.exceptions[0] if isinstance(cause, BaseExceptionGroup) else cause
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    return str(error) or "it did not respond in time"
