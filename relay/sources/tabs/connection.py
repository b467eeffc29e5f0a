"""One connection to a tab port: its HTTP request, and then its WebSocket frames."""

import asyncio

from relay.core.relay import Relay
from relay.net.buffered_protocol import BufferedProtocol
from relay.net.connection_limiter import ConnectionLimiter
from relay.net.write_batcher import WriteBatcher
from relay.protocol.raw_json import Chunk
from relay.sources.tabs import close_codes, frames
from relay.sources.tabs.adapters.base import TabAdapter, TabHandshake
from relay.sources.tabs.listener_config import ListenerConfig
from relay.sources.tabs.manager import TabManager
from relay.sources.tabs.upgrade import UpgradeHandler

# For the HTTP request, and for the page to identify itself.
HANDSHAKE_TIMEOUT_SECONDS = 10
MAX_REQUEST_HEAD_BYTES = 64 << 10
_CLOSE_TIMEOUT_SECONDS = 1
_MAX_CLOSE_REASON_BYTES = 120
_LINE_FEED, _CARRIAGE_RETURN = b"\n\r"


class TabConnection(BufferedProtocol[frames.Frame]):
    def __init__(
        self,
        relay: Relay,
        config: ListenerConfig,
        tabs: TabManager,
        limiter: ConnectionLimiter,
        batcher: WriteBatcher,
    ) -> None:
        super().__init__(batcher)
        self._relay, self._config, self._tabs, self._limiter = relay, config, tabs, limiter
        self.is_open = True
        self._request_data = b""
        self._reader = frames.FrameReader()
        self._adapter: TabAdapter | None = None
        self._peer_close_code = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(HANDSHAKE_TIMEOUT_SECONDS, self._abort_if_unidentified)
        self._limiter.start_handshake(self.transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()
        self._limiter.end_handshake(self.transport)
        self._limiter.connections.discard(self)
        self._detach_adapter("the tab closed, reloaded or lost its connection")

    def parse_messages(self, data: bytes) -> list[frames.Frame]:
        if self._adapter is None and not (self.is_open and (data := self._read_request(data))):
            return []
        try:
            return self._reader.feed(data)
        except frames.FrameError as error:
            self.close_with_code(close_codes.PROTOCOL_ERROR, str(error))
            return []

    def handle_messages(self, messages: list[frames.Frame]) -> None:
        for opcode, payload in messages:
            if (adapter := self._adapter) is None:
                return
            if opcode <= frames.BINARY:
                # Parts of it are forwarded unchanged on a stream that has one message a line.
                if _LINE_FEED in payload or _CARRIAGE_RETURN in payload:
                    payload = payload.replace(b"\n", b" ").replace(b"\r", b" ")
                try:
                    adapter.handle_message(payload)
                except Exception as error:
                    self._relay.host.log_exception(error)
            elif opcode == frames.PING:
                self._write_buffer.append(frames.encode_control_frame(frames.PONG, payload))
                self._batcher.schedule_flush(self)
            elif opcode == frames.CLOSE:
                self._peer_close_code = int.from_bytes(payload[:2])
                self.close_with_code(close_codes.NORMAL_CLOSURE, "", "the tab closed or reloaded")

    def send_message(self, chunks: list[Chunk]) -> None:
        self._write_buffer.append(frames.encode_text_header(sum(map(len, chunks))))
        self._write_buffer += chunks
        self._batcher.schedule_flush(self)

    def close_with_code(self, code: int, reason: str, cause: str = "") -> None:
        if not self.is_open:
            return
        if self._adapter:
            payload = code.to_bytes(2) + reason.encode()[:_MAX_CLOSE_REASON_BYTES]
            self._write_buffer.append(frames.encode_control_frame(frames.CLOSE, payload))
        self._shut_down_writing()
        self._detach_adapter(cause or f"the tab was disconnected ({reason})")

    def close_for_shutdown(self) -> None:
        cause = "tabrelay's hub stopped"
        self.close_with_code(close_codes.GOING_AWAY, "tabrelay is stopping", cause)

    def _read_request(self, data: bytes) -> bytes:
        """Return the data that follows an accepted WebSocket request."""
        self._request_data += data
        head, separator, remainder = self._request_data.partition(b"\r\n\r\n")
        if not separator:
            if len(head) > MAX_REQUEST_HEAD_BYTES:
                self.transport.abort()
            return b""
        handler = UpgradeHandler(self._config, self._tabs, self._limiter, self._relay.config.port)
        response, upgrade = handler.handle_request(head + separator)
        self.write_chunks([response])
        if upgrade is None:
            self._shut_down_writing()
            return b""
        self._request_data = b""
        self._limiter.end_handshake(self.transport)
        self._limiter.connections.add(self)
        local_address = self.transport.get_extra_info("sockname")[:2]
        handshake = TabHandshake(upgrade.origin, upgrade.query, upgrade.grant, local_address)
        self._adapter = upgrade.adapter_type(self._relay, self, handshake, self._tabs.attach_tab)
        self._adapter.on_open()
        return remainder

    def _shut_down_writing(self) -> None:
        # Closing with unread input would reset the connection, and the tab would miss the reason.
        self.flush()
        self.is_open = False
        if self.transport.can_write_eof() and not self.transport.is_closing():
            self.transport.write_eof()
        self._timer.cancel()
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(_CLOSE_TIMEOUT_SECONDS, self.transport.abort)

    def _detach_adapter(self, cause: str) -> None:
        adapter, self._adapter, self.is_open = self._adapter, None, False
        if adapter:
            has_page_unloaded = self._peer_close_code == close_codes.GOING_AWAY
            self._tabs.detach_tab(adapter, cause, has_page_unloaded=has_page_unloaded)

    def _abort_if_unidentified(self) -> None:
        if self._adapter is None or self._adapter.tab is None:
            self.transport.abort()
