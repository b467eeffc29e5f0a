"""Streamable HTTP at /mcp: with sessions for legacy MCP, and stateless for modern MCP."""

from collections.abc import Mapping
from contextlib import ExitStack

from msgspec import UNSET
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from relay.protocol import constants, jsonrpc, limits, versions
from relay.protocol.constants import LEGACY_VERSIONS, MODERN_VERSION, PROTOCOL_VERSION
from relay.protocol.jsonrpc import InvalidMessageError, Json, Message, RequestId, RpcError
from relay.protocol.raw_json import LARGE_MESSAGE_BYTES
from relay.protocol.validation import IncompleteMessageError, validate_message
from relay.proxies.http.access import HostValidator, TokenAuthenticator
from relay.proxies.http.channels import Channel, ChannelPool
from relay.proxies.http.header_validation import HEADER_MISMATCH, validate_standard_headers
from relay.proxies.http.request import (
    JSON_MEDIA_TYPE,
    SSE_KEEPALIVE_SECONDS,
    SSE_MEDIA_TYPE,
    HttpRequest,
    create_json_response,
    create_sse_response,
)
from relay.proxies.http.responses import HttpError, ResponseQueue
from relay.storage.tokens import Token

MCP_PATH = "/mcp"
# Modern MCP assigns an HTTP status to these error codes. All other responses have status 200.
_MODERN_ERROR_STATUSES: dict[int | None, int] = {
    jsonrpc.METHOD_NOT_FOUND: 404,
    HEADER_MISMATCH: 400,
    constants.MISSING_CAPABILITY: 400,
    constants.UNSUPPORTED_VERSION: 400,
}


class McpEndpoint:
    """The gateway's ASGI application."""

    def __init__(
        self,
        host_validator: HostValidator,
        authenticator: TokenAuthenticator,
        channels: ChannelPool,
    ) -> None:
        self.is_closed = False
        self._host_validator = host_validator
        self._authenticator = authenticator
        self._channels = channels
        self._open_request_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with ExitStack() as cleanup:
            request = HttpRequest(Request(scope, receive), cleanup)
            try:
                response = await self._handle_request(request)
            except HttpError as error:
                body = jsonrpc.encode_error_response(error.request_id, error.error)
                response = create_json_response(error.status, body, error.headers)
            except ClientDisconnect:
                return
            finally:
                cleanup.callback(self._release_bytes, request.received_bytes)
            await response(scope, receive, send)

    async def _handle_request(self, request: HttpRequest) -> Response:
        self._host_validator.validate_headers(request.headers)
        if request.path.rstrip("/") != MCP_PATH:
            raise HttpError(404, f"MCP is served at {MCP_PATH}")
        token = self._authorize_request(request)
        if request.method == "POST":
            return await self._handle_post(request)
        if request.method not in ("GET", "DELETE") or "mcp-session-id" not in request.headers:
            raise HttpError(405, "Use POST. GET and DELETE are for a session, with Mcp-Session-Id")
        if request.method == "DELETE":
            self._channels.close_session(token, _get_session_id(request))
            return Response()
        channel = self._channels.get_session(token, _get_session_id(request))
        queue = _open_queue(request, channel, requires_stream=True)
        channel.open_stream(queue)
        return create_sse_response(queue, [], {})

    def _authorize_request(self, request: HttpRequest) -> Token:
        token = self._authenticator.authenticate_request(request.headers)
        if self.is_closed:
            raise HttpError(503, "Not sent: the gateway is stopping")
        return token

    def _reserve_bytes(self, size: int) -> None:
        self._open_request_bytes += size
        if self._open_request_bytes > limits.MAX_OPEN_CALL_BYTES:
            limit = f"{limits.MAX_OPEN_CALL_BYTES >> 20} MiB"
            raise HttpError(503, f"Not sent: {limit} of requests are open already. Try again later")

    def _release_bytes(self, size: int) -> None:
        self._open_request_bytes -= size

    async def _handle_post(self, request: HttpRequest) -> Response:
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type != JSON_MEDIA_TYPE:
            raise HttpError(415, f"The request needs `Content-Type: {JSON_MEDIA_TYPE}`")
        body = await request.read_body(self._reserve_bytes)
        # Repeated, because the token may have been revoked while the body was being received.
        token = self._authorize_request(request)
        if body[:256].lstrip().startswith(b"[") and (members := jsonrpc.split_batch(body)):
            return await self._handle_batch(request, token, members)
        message = _parse_message(body)
        request_id = None if message.id is UNSET else message.id
        meta = _get_meta(message)
        has_modern_header = request.headers.get("mcp-protocol-version") == MODERN_VERSION
        try:
            if has_modern_header or versions.is_modern_request(message.method, meta):
                return await self._handle_modern_message(request, token, request_id, message)
            if message.method == "initialize" and request_id is not None:
                return await self._initialize_session(request, token, request_id, message.params)
            channel = self._channels.get_session(token, _get_session_id(request))
            return await _handle_legacy_messages(request, channel, [message], is_batch=False)
        except RpcError as error:
            raise HttpError(400, error, request_id) from None
        except HttpError as error:
            error.request_id = request_id
            raise

    async def _handle_batch(
        self, request: HttpRequest, token: Token, members: list[bytes]
    ) -> Response:
        channel = self._channels.get_session(token, _get_session_id(request))
        if channel.protocol_version != versions.BATCH_VERSION:
            raise HttpError(400, "Batches are not part of this MCP version. Send one message")
        if len(members) > limits.MAX_OPEN_CALLS:
            raise HttpError(413, f"A batch may have at most {limits.MAX_OPEN_CALLS:,} messages")
        messages = [_parse_message(member) for member in members]
        return await _handle_legacy_messages(request, channel, messages, is_batch=True)

    async def _initialize_session(
        self, request: HttpRequest, token: Token, request_id: RequestId, params: Json | None
    ) -> Response:
        session_id, channel = self._channels.create_session(token)
        queue = _open_queue(request, channel)
        channel.send_request(request_id, "initialize", params, queue)
        return await _wait_for_response(request, queue, headers={"mcp-session-id": session_id})

    async def _handle_modern_message(
        self, request: HttpRequest, token: Token, request_id: RequestId | None, message: Message
    ) -> Response:
        method, params, meta = message.method, message.params or {}, _get_meta(message)
        if method is None:
            raise HttpError(400, "In this MCP version a client sends no responses")
        if request_id is None:
            # Even a cancellation is ignored, because its id could belong to another client.
            return Response(status_code=202)
        if isinstance(version := meta.get(PROTOCOL_VERSION), str):
            validate_standard_headers(request.headers, version, method, params)
        _, client_info, _ = versions.parse_request_meta(meta)
        channel = self._channels.get_stateless_channel(token, versions.get_client_name(client_info))
        if method == "tools/call":
            channel.header_validator.validate_param_headers(request.headers, params)
        queue = _open_queue(request, channel, requires_stream=method == "subscriptions/listen")
        channel.send_request(request_id, method, params, queue)
        return await _wait_for_response(request, queue, is_modern=True)


async def _handle_legacy_messages(
    request: HttpRequest, channel: Channel, messages: list[Message], *, is_batch: bool
) -> Response:
    queue = _open_queue(request, channel)
    has_request = False
    for message in messages:
        message_id, method, params = message.id, message.method, message.params
        if message_id is UNSET or message_id is None:
            if method == "notifications/cancelled":
                channel.cancel_request((params or {}).get("requestId"))
            elif method:
                channel.send_message(jsonrpc.encode_notification(method, params))
        elif method is not None:
            has_request = True
            channel.send_request(message_id, method, params, queue)
        elif message.error is not None:
            channel.send_message(jsonrpc.encode_error_response(message_id, message.error))
        else:
            channel.send_message(jsonrpc.encode_response(message_id, message.result))
    if has_request:
        return await _wait_for_response(request, queue, is_batch=is_batch)
    return Response(status_code=202)


def _open_queue(
    request: HttpRequest, channel: Channel, *, requires_stream: bool = False
) -> ResponseQueue:
    """Return a queue that closes when the client disconnects or the response has been sent."""
    can_stream = request.accepts_media_type(SSE_MEDIA_TYPE)
    if not can_stream and (requires_stream or not request.accepts_media_type(JSON_MEDIA_TYPE)):
        raise HttpError(406, f"The request needs `Accept: {JSON_MEDIA_TYPE}, {SSE_MEDIA_TYPE}`")
    queue = ResponseQueue(can_stream=can_stream)
    request.cleanup.callback(channel.release_queue, queue)
    request.watch_disconnect(queue.close)
    return queue


async def _wait_for_response(
    request: HttpRequest,
    queue: ResponseQueue,
    *,
    is_batch: bool = False,
    is_modern: bool = False,
    headers: Mapping[str, str] | None = None,
) -> Response:
    """Respond with JSON if only responses arrive within `SSE_KEEPALIVE_SECONDS`.

    Otherwise respond with a stream, or wait longer if the client does not accept one.
    """
    messages = await queue.pop_messages(SSE_KEEPALIVE_SECONDS)
    while not queue.can_stream and not queue.is_closed:
        messages += await queue.pop_messages(SSE_KEEPALIVE_SECONDS)
    has_only_responses = queue.is_closed and messages and not queue.has_server_messages
    if has_only_responses and request.accepts_media_type(JSON_MEDIA_TYPE):
        body = b"[%b]" % b",".join(messages) if is_batch else messages[0]
        status = _MODERN_ERROR_STATUSES.get(queue.error_code, 200) if is_modern else 200
        return create_json_response(status, body, headers or {})
    if queue.can_stream:
        return create_sse_response(queue, messages, headers or {})
    return Response(status_code=202)


def _parse_message(data: bytes) -> Message:
    try:
        message = jsonrpc.parse_message(data, is_lazy=len(data) > LARGE_MESSAGE_BYTES)
        validate_message(message)
    except InvalidMessageError as error:
        raise HttpError(400, error, error.id if error.is_request else None) from None
    except IncompleteMessageError as error:
        raise HttpError(400, error, error.request_id) from None
    return message


def _get_meta(message: Message) -> Json:
    meta = (message.params or {}).get("_meta")
    return meta if isinstance(meta, dict) else {}


def _get_session_id(request: HttpRequest) -> str:
    if request.headers.get("mcp-protocol-version", LEGACY_VERSIONS[-1]) not in LEGACY_VERSIONS:
        raise HttpError(
            400, f"A session's MCP-Protocol-Version is one of {', '.join(LEGACY_VERSIONS)}"
        )
    if "mcp-session-id" not in request.headers:
        raise HttpError(400, "Send `initialize` first, and then the Mcp-Session-Id that it returns")
    return request.headers["mcp-session-id"]
