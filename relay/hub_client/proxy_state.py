"""The proxy's side of the protocol in `relay.protocol.hub.proxy_frames`, without I/O.

It guarantees that a call is sent at most once: a line is pending from when it is sent until the
hub acknowledges it, and a pending call is never sent to another hub.

`relay.hub_client.recovery` needs msgspec, so it is imported only after a hub has failed.
"""

from relay.hub_client.frame_reader import ProxyFrameReader
from relay.protocol.hub.handshake import HandshakeRequest
from relay.protocol.hub.proxy_frames import STOPPED_MARKER
from relay.protocol.limits import MAX_BATCH_BYTES
from relay.protocol.lines import LineBuffer, mark_incomplete


class ProxyState:
    """One client's requests and session state, across any number of hub connections.

    For each connection, call `start_connection`, exchange data, then call `recover_requests`.
    `handshake.state` always holds the latest session state. If an input line spans chunks and
    exceeds `max_stored_line_bytes`, only its ends are stored.

    While connected, one thread may handle the client's input and another the hub's output.
    """

    def __init__(
        self,
        handshake: HandshakeRequest,
        receive_buffer_bytes: int,
        max_stored_line_bytes: int = MAX_BATCH_BYTES,
    ) -> None:
        self.handshake = handshake
        # Whether the hub has announced a requested stop on this connection.
        self.is_hub_stopped = False
        self._frame_reader = ProxyFrameReader(receive_buffer_bytes)
        self._input_buffer = LineBuffer(max_stored_line_bytes)
        self._queued_lines: list[bytes] = []
        self._pending_lines: dict[int, bytes] = {}
        self._next_line_number = 0
        self._is_first_input = True
        self._is_line_start_unsent = False

    @property
    def has_queued_lines(self) -> bool:
        return bool(self._queued_lines)

    @property
    def has_pending_lines(self) -> bool:
        return bool(self._pending_lines)

    @property
    def has_partial_input(self) -> bool:
        return self._input_buffer.size > 0

    # While there is no connection

    def queue_line(self, line: bytes) -> None:
        """Store `line` for the next connection."""
        self._queued_lines.append(line)

    def discard_queued_lines(self) -> None:
        self._queued_lines = []

    def reject_queued_lines(self, cause: str) -> bytes:
        """Discard the queued lines, and return a `busy` response for each request among them."""
        lines, self._queued_lines = self._queued_lines, []
        return _reject_lines(lines, cause)

    def reject_input(self, chunk: bytes, cause: str) -> bytes:
        """Return a `busy` response for each request that `chunk` completes."""
        return _reject_lines(self._input_buffer.feed(chunk), cause)

    def start_connection(self) -> bytes:
        """Return the first data for a new hub: an empty line, then the queued lines."""
        lines, self._queued_lines = [b"", *self._queued_lines], []
        self._is_first_input = True
        self.track_lines(lines)
        return b"\n".join([*lines, b""])

    # From the client to the hub

    def track_lines(self, lines: list[bytes]) -> None:
        """Mark `lines` as pending. The caller then sends each with a line feed."""
        self._pending_lines.update(enumerate(lines, self._next_line_number))
        self._next_line_number += len(lines)

    def process_input(self, chunk: bytes) -> bytes:
        """Track the lines in `chunk`, a part of the client's stream, and return the data to send.

        That is `chunk` itself, except for a line that began before this connection did. Such a
        line is withheld until it is complete.
        """
        if self._is_first_input:
            # Not in `start_connection`, which may run concurrently with `reject_input`.
            self._is_first_input = False
            self._is_line_start_unsent = self.has_partial_input
        lines = self._input_buffer.feed(chunk)
        if self._is_line_start_unsent:
            if not lines:
                return b""
            self._is_line_start_unsent = False
            lines[0] = mark_incomplete(lines[0])
            chunk = lines[0] + chunk[chunk.index(b"\n") :]
        self.track_lines(lines)
        return chunk

    # From the hub to the client

    def get_receive_buffer(self) -> memoryview:
        return self._frame_reader.get_buffer()

    def release_large_buffer(self) -> None:
        self._frame_reader.release_large_buffer()

    def process_output(self, received_bytes: int) -> list[memoryview]:
        """Apply the frames completed by `received_bytes` more bytes in the receive buffer.

        Returns the MCP lines of each frame, valid until the next `get_receive_buffer`. The caller
        must close the connection once `is_hub_stopped` is set.
        """
        output = []
        for lines, line_numbers, state in self._frame_reader.read_frames(received_bytes):
            if lines:
                output.append(lines)
            for line_number in line_numbers:
                self._pending_lines.pop(line_number, None)
            if state:
                if state == STOPPED_MARKER:
                    self.is_hub_stopped = True
                    break
                self.handshake.state = str(state, "utf-8")
        return output

    def recover_requests(self, cause: str = "") -> bytes:
        """End the connection, and return an `outcome-unknown` response for each pending call.

        The other pending lines are queued again. An empty `cause` means that the hub exited.
        """
        from relay.hub_client.recovery import recover_pending_requests

        pending_lines = list(self._pending_lines.values())
        recovery = recover_pending_requests(pending_lines, self.handshake.state, cause)
        self._queued_lines[:0] = recovery.retry_lines
        self._pending_lines.clear()
        self._next_line_number = 0
        self._frame_reader.reset()
        self.is_hub_stopped = False
        return recovery.error_responses


def _reject_lines(lines: list[bytes], cause: str) -> bytes:
    from relay.hub_client.recovery import reject_lines

    return reject_lines(lines, cause)
