"""The gateway's clients as the hub sees them, and the limits on their hub connections."""

import os
import re
import time
from collections.abc import Iterable
from itertools import count
from typing import Any

import msgspec

from relay.core.policy.grants import GRANT_LIFETIME_SECONDS
from relay.hub_client.recovery import create_not_sent_error
from relay.protocol import jsonrpc, limits, versions
from relay.protocol.constants import SUBSCRIPTION_ID
from relay.protocol.hub.handshake import HandshakeRequest
from relay.protocol.hub.proxy_frames import RELATED_REQUEST_KEY
from relay.protocol.hub.session_state import SessionState
from relay.protocol.jsonrpc import Json, RequestId
from relay.protocol.relay_errors import RelayError
from relay.proxies.http.header_validation import HeaderValidator
from relay.proxies.http.hub_connector import HubConnector
from relay.proxies.http.proxy_client import AsyncProxyClient
from relay.proxies.http.responses import HttpError, ResponseQueue
from relay.storage.tokens import Token
from relay.util.errors import UserError

MAX_ACTIVE_CHANNELS = limits.MAX_CONNECTIONS // 2
# Lower, so that one token cannot use every connection.
MAX_ACTIVE_CHANNELS_PER_TOKEN = MAX_ACTIVE_CHANNELS * 3 // 4
MAX_CHANNELS_PER_TOKEN = 1000
MAX_UNDELIVERED_NOTIFICATIONS = 64
# A confirmation is bound to one hub connection, so the connection must last until it expires.
IDLE_TIMEOUT_SECONDS = GRANT_LIFETIME_SECONDS
# How long a channel retains the receive buffer of a large result for the next one.
LARGE_BUFFER_TIMEOUT_SECONDS = 1.0

# The start of an encoded response. The rest, which may be megabytes, is forwarded unparsed.
_RESPONSE_PREFIX = re.compile(rb'(\{"jsonrpc":"2\.0","id":)(\d+),"(?:result|(error))"')

# A legacy session id, or a modern client's name in a tuple.
_ChannelKey = str | tuple[str]


class _ForwardedRequest(msgspec.Struct):
    client_id: RequestId
    method: str
    queue: ResponseQueue
    is_subscription: bool = False  # an acknowledged subscriptions/listen


class Channel:
    """One client of the hub. Routes each of the hub's messages to an HTTP response.

    Stateless clients that share a channel may use the same request ids, so each request gets an
    internal id, and the hub sees only that.
    """

    def __init__(self, connector: HubConnector, token: Token, *, is_modern: bool) -> None:
        self.token = token
        self.header_validator = HeaderValidator()
        self.last_used_at = time.monotonic()
        self._is_modern = is_modern
        self._handshake = HandshakeRequest(
            "http", room=token.room, read_only=token.read_only, name=token.name, token_id=token.id
        )
        self.proxy_client = AsyncProxyClient(
            connector,
            self._handshake,
            on_line=self._handle_line,
            on_unreachable=self._reject_requests,
            is_idle=lambda: self.is_idle,
        )
        self._internal_ids = count(1)
        self._requests: dict[int, _ForwardedRequest] = {}
        # A legacy session's GET stream, and the notifications that arrived while it had none.
        self._stream: ResponseQueue | None = None
        self._undelivered_notifications: dict[bytes, None] = {}

    @property
    def is_idle(self) -> bool:
        return not self._requests and self._stream is None

    @property
    def protocol_version(self) -> str:
        """The version that the hub negotiated in a legacy handshake."""
        return msgspec.json.decode(self._handshake.state or "{}", type=SessionState).protocol

    # From the client

    def send_request(
        self, client_id: RequestId, method: str, params: Json | None, queue: ResponseQueue
    ) -> None:
        internal_id = next(self._internal_ids)
        self._requests[internal_id] = _ForwardedRequest(client_id, method, queue)
        queue.pending_ids.add(internal_id)
        self.send_message(jsonrpc.encode_request(internal_id, method, params))

    def send_message(self, message: bytes) -> None:
        self.proxy_client.send_line(message)

    def cancel_request(self, client_id: Any) -> None:
        for internal_id, request in list(self._requests.items()):
            if request.client_id == client_id:
                self._send_cancellation(internal_id)

    def open_stream(self, queue: ResponseQueue) -> None:
        """Replace any earlier GET stream, which a reconnecting client may have left half open."""
        if self._stream:
            self._stream.close()
        self._stream = queue
        for notification in self._undelivered_notifications:
            queue.put_server_message(notification)
        self._undelivered_notifications.clear()
        self.proxy_client.ensure_connected()

    def release_queue(self, queue: ResponseQueue) -> None:
        """Handle the end of an HTTP response. Only in modern MCP does that cancel its request."""
        queue.close()
        self.last_used_at = time.monotonic()
        if queue is self._stream:
            self._stream = None
        if self._is_modern:
            for internal_id in list(queue.pending_ids):
                self._send_cancellation(internal_id)

    def close(self, cause: str) -> None:
        """Disconnect permanently, and respond to every open request. `cause` is a clause."""
        self.proxy_client.disconnect()
        error = RelayError(
            "outcome-unknown",
            f"This request was open when {cause}, so it may or may not have run. Do not repeat it"
            " before you have checked the app's state.",
        )
        for internal_id, request in list(self._requests.items()):
            if request.is_subscription:
                result = {"_meta": {SUBSCRIPTION_ID: request.client_id}}
                self._respond_locally(internal_id, result, None)
            else:
                self._respond_locally(internal_id, *error.create_response(request.method))
        if self._stream:
            self._stream.close()

    def _send_cancellation(self, internal_id: int) -> None:
        if request := self._requests.pop(internal_id, None):
            request.queue.finish_request(internal_id, None)
        params = {"requestId": internal_id}
        self.send_message(jsonrpc.encode_notification("notifications/cancelled", params))

    # From the hub

    def _handle_line(self, line: bytes | memoryview) -> None:
        match = _RESPONSE_PREFIX.match(line)
        if match is None:
            self._route_server_message(jsonrpc.decode(line))
        elif request := self._requests.pop(internal_id := int(match[2]), None):
            self.last_used_at = time.monotonic()
            if match[3]:
                request.queue.error_code = jsonrpc.decode(line)["error"]["code"]
            elif self._is_modern and request.method == "tools/list":
                self.header_validator.record_tool_list(bytes(line))
            remainder = line[match.end(2) :]
            response = b"".join((match[1], jsonrpc.encode(request.client_id), remainder))
            request.queue.finish_request(internal_id, response)

    def _reject_requests(self, cause: UserError) -> None:
        error = create_not_sent_error(str(cause))
        for internal_id, request in list(self._requests.items()):
            if not request.is_subscription:
                self._respond_locally(internal_id, *error.create_response(request.method))

    def _respond_locally(self, internal_id: int, result: Json | None, error: Json | None) -> None:
        if result and self._is_modern:
            result = versions.create_modern_result(result, self._requests[internal_id].method)
        self._handle_line(
            jsonrpc.encode_error_response(internal_id, error)
            if error
            else jsonrpc.encode_response(internal_id, result)
        )

    def _route_server_message(self, message: Json) -> None:
        """Queue a notification or a request, preferably on the response of its related request."""
        params = message.get("params", {})
        related_id = params.pop(RELATED_REQUEST_KEY, None)
        if related_id is None and self._is_modern:
            related_id = self._translate_subscription_id(params)
        request, data = self._requests.get(related_id), jsonrpc.encode(message)
        if request and request.queue.put_server_message(data):
            return
        if "id" in message and "method" in message:
            # A session is one client, so any of its responses can be used, such as relay_result's.
            queues = self._stream, *(other.queue for other in self._requests.values())
            if not any(queue and queue.put_server_message(data) for queue in queues):
                reason = "The client has no open stream that can carry this request"
                error = {"code": jsonrpc.INTERNAL_ERROR, "message": reason}
                self.send_message(jsonrpc.encode_error_response(message["id"], error))
        elif related_id is None and "method" in message and not self._is_modern:
            if self._stream:
                self._stream.put_server_message(data)
            elif len(self._undelivered_notifications) < MAX_UNDELIVERED_NOTIFICATIONS:
                self._undelivered_notifications[data] = None

    def _translate_subscription_id(self, params: Json) -> Any:
        """Replace the internal subscription id in `params` with the client's, and return it."""
        internal_id = params.get("_meta", {}).get(SUBSCRIPTION_ID)
        if request := self._requests.get(internal_id):
            params["_meta"][SUBSCRIPTION_ID] = request.client_id
            request.is_subscription = True
        elif internal_id is not None:
            # The client closed the subscription while no hub was connected.
            self._send_cancellation(internal_id)
        return internal_id


class ChannelPool:
    """Every token's channels, limited to the gateway's share of the hub's connections.

    Few clients end their sessions, so an idle channel is disconnected from the hub. It retains its
    session state, and reconnects for its next request.

    A method that returns a channel raises `HttpError` 503 if no connection is available for it.
    """

    def __init__(self, connector: HubConnector) -> None:
        self._connector = connector
        self._channels_by_token: dict[Token, dict[_ChannelKey, Channel]] = {}

    def create_session(self, token: Token) -> tuple[str, Channel]:
        session_id = os.urandom(16).hex()
        return session_id, self._acquire_channel(token, session_id)

    def get_session(self, token: Token, session_id: str) -> Channel:
        self._require_session(token, session_id)
        return self._acquire_channel(token, session_id)

    def close_session(self, token: Token, session_id: str) -> None:
        self._require_session(token, session_id)
        self._channels_by_token[token].pop(session_id).close("the client ended its session")

    def get_stateless_channel(self, token: Token, client_name: str) -> Channel:
        return self._acquire_channel(token, (client_name,))

    def retain_tokens(self, tokens: Iterable[Token], cause: str) -> None:
        """Close the channels of all other tokens."""
        for token in self._channels_by_token.keys() - tokens:
            for channel in self._channels_by_token.pop(token).values():
                channel.close(cause)

    def abort_connections(self, error: UserError) -> None:
        for channel in self._list_active_channels():
            channel.proxy_client.abort_connection(error)

    def release_idle_resources(self) -> None:
        now = time.monotonic()
        for channel in self._list_active_channels():
            unused_seconds = now - channel.last_used_at
            if channel.is_idle and unused_seconds > IDLE_TIMEOUT_SECONDS:
                channel.proxy_client.disconnect()
            elif unused_seconds > LARGE_BUFFER_TIMEOUT_SECONDS:
                channel.proxy_client.release_large_buffer()

    def _require_session(self, token: Token, session_id: str) -> None:
        if session_id not in self._channels_by_token.get(token, ()):
            raise HttpError(404, "There is no such session. Send `initialize` to start another")

    def _acquire_channel(self, token: Token, key: _ChannelKey) -> Channel:
        """Get or create a channel, and ensure that a connection is available for it."""
        channels = self._channels_by_token.setdefault(token, {})
        channel = channels.get(key)
        if channel is None or not channel.proxy_client.is_active:
            self._free_connection(token)
        if channel is None:
            if len(channels) >= MAX_CHANNELS_PER_TOKEN:
                evicted = _find_longest_idle(channels.values())
                evicted_key = next(key for key in channels if channels[key] is evicted)
                channels.pop(evicted_key).proxy_client.disconnect()
            is_modern = isinstance(key, tuple)
            channel = channels[key] = Channel(self._connector, token, is_modern=is_modern)
        return channel

    def _free_connection(self, token: Token) -> None:
        """Disconnect one idle channel if `token` or the gateway is at its limit."""
        active_channels = self._list_active_channels()
        token_channels = [channel for channel in active_channels if channel.token == token]
        if len(token_channels) >= MAX_ACTIVE_CHANNELS_PER_TOKEN:
            _find_longest_idle(token_channels).proxy_client.disconnect()
        elif len(active_channels) >= MAX_ACTIVE_CHANNELS:
            _find_longest_idle(active_channels).proxy_client.disconnect()

    def _list_active_channels(self) -> list[Channel]:
        return [
            channel
            for channels in self._channels_by_token.values()
            for channel in channels.values()
            if channel.proxy_client.is_active
        ]


def _find_longest_idle(channels: Iterable[Channel]) -> Channel:
    idle_channels = [channel for channel in channels if channel.is_idle]
    if not idle_channels:
        raise HttpError(
            503,
            f"Not sent: the gateway serves {MAX_ACTIVE_CHANNELS} clients at once, and"
            f" {MAX_ACTIVE_CHANNELS_PER_TOKEN} for one token. Close one, or try again later",
        )
    return min(idle_channels, key=lambda channel: channel.last_used_at)
