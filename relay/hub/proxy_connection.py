"""The hub's end of the connection to a proxy: reads numbered lines, and writes frames."""

import asyncio
import socket
from array import array
from collections.abc import Callable
from contextlib import suppress

from relay.core.model.client import ClientKind
from relay.core.relay import Relay
from relay.net.buffered_protocol import BufferedProtocol
from relay.net.write_batcher import WriteBatcher
from relay.protocol.hub.handshake import HandshakeRequest
from relay.protocol.hub.proxy_frames import FRAME_HEADER, LINE_NUMBER_FORMAT, STOPPED_MARKER
from relay.protocol.lines import LineBuffer
from relay.protocol.raw_json import Chunk
from relay.sessions.mcp_client import McpClient
from relay.sessions.mcp_session import McpSession

# Large enough for most results to be written in one system call.
_SEND_BUFFER_BYTES = 4 << 20
# How long the calls of a client that has closed its input may still respond.
_EOF_TIMEOUT_SECONDS = 1


class ProxyConnection(BufferedProtocol[bytes]):
    def __init__(
        self,
        relay: Relay,
        request: HandshakeRequest,
        batcher: WriteBatcher,
        on_close: Callable[[BufferedProtocol[bytes]], None],
    ) -> None:
        super().__init__(batcher)
        self._relay, self._host, self._on_close = relay, relay.host, on_close
        kind: ClientKind = "http" if request.role == "http" else "stdio"
        self.client = McpClient(
            relay, self, kind, request.name, request.room, request.read_only, request.token_id
        )
        self.client.origin = request.origin or None
        self._session = McpSession(relay, self.client)
        self._state_to_restore = request.state
        self._lines = LineBuffer()
        self._line_count = 0
        self._has_input_ended = False
        # These follow `_write_buffer` in the next frame.
        self._acknowledged_lines = array(LINE_NUMBER_FORMAT)
        self._state = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        with suppress(OSError):
            sock = transport.get_extra_info("socket")
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
        self._relay.clients.add_client(self.client)

    def connection_lost(self, error: Exception | None) -> None:
        self._relay.detach_client(self.client)
        self._host.log_event(self.client.name, "The client has disconnected.")
        self._on_close(self)

    def eof_received(self) -> bool:
        """The client has closed its input, so its calls that were not sent yet never will be."""
        self._has_input_ended = True
        self._relay.finisher.cancel_calls_of_client(self.client, only_waiting=True)
        self.flush()
        asyncio.get_running_loop().call_later(_EOF_TIMEOUT_SECONDS, self.close)
        return bool(self.client.open_requests)

    def pause_writing(self) -> None:
        super().pause_writing()
        self.set_read_paused(True)

    def resume_writing(self) -> None:
        super().resume_writing()
        self.set_read_paused(False)
        # Notifications were dropped while writing was paused.
        self.client.notify_list_changed("tools")

    def parse_messages(self, data: bytes) -> list[bytes]:
        return self._lines.feed(data)

    def handle_messages(self, messages: list[bytes]) -> None:
        if state := self._state_to_restore:
            # Not earlier: no frame may follow the handshake's response until the proxy has read it.
            self._state_to_restore = ""
            self.client.restore_state(state)
        for line_number, line in enumerate(messages, self._line_count):
            if trace_frame := self._host.trace_frame:
                trace_frame("in", self.client.name, line)
            self._session.handle_message(line, line_number)
        self._line_count += len(messages)

    def send_message(self, chunks: list[Chunk], acknowledged_line: int | None) -> None:
        if chunks:
            if trace_frame := self._host.trace_frame:
                trace_frame("out", self.client.name, b"".join(chunks))
            self._write_buffer += chunks
            self._write_buffer.append(b"\n")
        if acknowledged_line is not None:
            self._acknowledged_lines.append(acknowledged_line)
        self._batcher.schedule_flush(self)

    def save_state(self, state: bytes) -> None:
        self._state = state
        self._batcher.schedule_flush(self)

    def flush(self) -> None:
        chunks, numbers, state = self._write_buffer, self._acknowledged_lines.tobytes(), self._state
        if chunks or numbers or state:
            self._write_buffer, self._state = [], b""
            del self._acknowledged_lines[:]
            size = sum(map(len, chunks))
            header = FRAME_HEADER.pack(size, len(numbers), len(state))
            self.write_chunks([header, *chunks, numbers, state])
        if self._has_input_ended and not self.client.open_requests:
            self.transport.close()

    def close_for_shutdown(self) -> None:
        self.flush()
        self.save_state(STOPPED_MARKER)
        self.close()
