"""Parses the hub's frames (see `relay.protocol.hub.proxy_frames`) without copying them."""

import mmap
from collections.abc import Iterable

from relay.protocol.hub.proxy_frames import FRAME_HEADER, LINE_NUMBER_FORMAT

_NO_BUFFER = memoryview(b"")

# The MCP lines, the numbers of the acknowledged lines, and the session state.
ProxyFrame = tuple[memoryview, Iterable[int], memoryview]


class ProxyFrameReader:
    """Receives into an internal buffer, in the manner of `asyncio.BufferedProtocol`.

    A frame larger than `buffer_bytes` gets a larger buffer. Fresh memory pages are slow, so that
    buffer stays allocated until a small frame arrives or `release_large_buffer` is called.
    """

    def __init__(self, buffer_bytes: int) -> None:
        self._buffer_bytes = buffer_bytes
        self.reset()

    def reset(self) -> None:
        """Discard any incomplete frame, and release the buffer."""
        self._buffer = _NO_BUFFER
        # The received bytes that are not parsed yet are `_buffer[_start:_end]`.
        self._start = self._end = 0
        # The size of the next frame, or of its header until that is complete.
        self._required_bytes = FRAME_HEADER.size

    def get_buffer(self) -> memoryview:
        """Return the non-empty buffer to receive into. This invalidates all earlier frames."""
        if self._start + self._required_bytes > len(self._buffer):
            unparsed = self._buffer[self._start : self._end]
            if self._required_bytes > len(self._buffer):
                self._buffer = self._allocate_buffer()
            self._start, self._end = 0, len(unparsed)
            self._buffer[: self._end] = unparsed
        return self._buffer[self._end :]

    def read_frames(self, received_bytes: int) -> list[ProxyFrame]:
        """Return the frames completed by `received_bytes` more bytes in the buffer."""
        buffer, start = self._buffer, self._start
        self._end += received_bytes
        frames: list[ProxyFrame] = []
        frame_bytes = 0
        self._required_bytes = FRAME_HEADER.size
        while (lines_start := start + FRAME_HEADER.size) <= self._end:
            lines_bytes, numbers_bytes, state_bytes = FRAME_HEADER.unpack_from(buffer, start)
            numbers_start = lines_start + lines_bytes
            state_start = numbers_start + numbers_bytes
            frame_end = state_start + state_bytes
            frame_bytes = frame_end - start
            if frame_end > self._end:
                self._required_bytes = frame_bytes
                break
            numbers = buffer[numbers_start:state_start].cast(LINE_NUMBER_FORMAT)
            frames.append(
                (buffer[lines_start:numbers_start], numbers, buffer[state_start:frame_end])
            )
            start = frame_end
        self._start = start
        if start == self._end:
            self._start = self._end = 0
            if frame_bytes <= self._buffer_bytes:
                self.release_large_buffer()
        return frames

    def release_large_buffer(self) -> None:
        """Release an enlarged buffer, unless it contains an incomplete frame.

        Must not be called between `get_buffer` and the `read_frames` for its data.
        """
        if not self._end and len(self._buffer) > self._buffer_bytes:
            self._buffer = _NO_BUFFER

    def _allocate_buffer(self) -> memoryview:
        size = self._buffer_bytes
        if self._required_bytes > size:
            size += self._required_bytes
        # Unlike heap memory, a mapping returns to the operating system when it is released.
        return memoryview(mmap.mmap(-1, size, access=mmap.ACCESS_COPY))
