"""The content of an HTTP response: the gateway's error, or a queue of the hub's messages."""

import asyncio

from relay.protocol.jsonrpc import INVALID_REQUEST, RequestId, RpcError

# With this much unread, a client gets no more notifications. Responses are never dropped.
MAX_BACKLOG_BYTES = 8 << 20

_ERROR_HEADERS = {
    401: {"www-authenticate": 'Bearer realm="tabrelay"'},
    405: {"allow": "GET, POST, DELETE"},
    503: {"retry-after": "1"},
}


class HttpError(Exception):
    """The gateway rejects a request. No part of the request reaches the hub."""

    def __init__(
        self, status: int, reason: str | RpcError, request_id: RequestId | None = None
    ) -> None:
        super().__init__(reason)
        self.status = status
        self.request_id = request_id
        self.headers = _ERROR_HEADERS.get(status, {})
        if isinstance(reason, str):
            reason = RpcError(INVALID_REQUEST, reason)
        self.error = reason.error


class ResponseQueue:
    """The messages that one HTTP response has yet to send."""

    def __init__(self, *, can_stream: bool) -> None:
        self.can_stream = can_stream
        self.pending_ids: set[int] = set()  # the internal ids of requests without a response
        self.has_server_messages = False
        self.error_code: int | None = None  # of the latest error response
        self.is_closed = False
        self._messages: list[bytes] = []
        self._backlog_bytes = 0
        self._changed = asyncio.Event()

    def put_server_message(self, message: bytes) -> bool:
        """Queue a notification or a request. Returns False if this response cannot carry it."""
        if self.is_closed or not self.can_stream or self._backlog_bytes > MAX_BACKLOG_BYTES:
            return False
        self.has_server_messages = True
        self._append_message(message)
        return True

    def finish_request(self, internal_id: int, response: bytes | None) -> None:
        """`response` is None for a cancelled request. The last request closes the queue."""
        if response and not self.is_closed:
            self._append_message(response)
        self.pending_ids.discard(internal_id)
        if not self.pending_ids:
            self.close()

    def close(self) -> None:
        self.is_closed = True
        self._changed.set()

    async def pop_messages(self, timeout: float) -> list[bytes]:
        """Wait for a message, for `close` or for `timeout` seconds. Returns all queued messages."""
        if not self._messages and not self.is_closed:
            self._changed.clear()
            timer = asyncio.get_running_loop().call_later(timeout, self._changed.set)
            await self._changed.wait()
            timer.cancel()
        messages, self._messages, self._backlog_bytes = self._messages, [], 0
        return messages

    def _append_message(self, message: bytes) -> None:
        self._messages.append(message)
        self._backlog_bytes += len(message)
        self._changed.set()
