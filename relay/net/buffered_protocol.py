"""The base class of the hub's connections: fair reading, batched writing and backpressure."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar, cast

from relay.net.write_batcher import WriteBatcher
from relay.protocol import limits
from relay.protocol.raw_json import LARGE_MESSAGE_BYTES, Chunk

MessageT = TypeVar("MessageT")

# Past this, a peer is sent no notifications, and a client's requests are not read.
WRITE_BUFFER_HIGH_WATER_BYTES = 32 << 20
# How many messages of one peer are handled before the event loop serves the others.
MESSAGES_PER_BATCH = 64
# A read with more messages than this pauses reading until they have been handled.
_BACKLOG_THRESHOLD = 8


class BufferedProtocol(asyncio.Protocol, Generic[MessageT]):
    transport: asyncio.Transport

    def __init__(self, batcher: WriteBatcher) -> None:
        self._batcher = batcher
        self._write_buffer: list[Chunk] = []
        self.is_write_paused = False
        self._is_read_paused = self._has_backlog = False

    def parse_messages(self, data: bytes) -> list[MessageT]:
        """The messages that `data` completes."""
        raise NotImplementedError

    def handle_messages(self, messages: list[MessageT]) -> None:
        raise NotImplementedError

    def flush(self) -> None:
        """Write everything that is buffered."""
        if chunks := self._write_buffer:
            self._write_buffer = []
            self.write_chunks(chunks)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.set_write_buffer_limits(WRITE_BUFFER_HIGH_WATER_BYTES)

    def data_received(self, data: bytes) -> None:
        messages = self.parse_messages(data)
        if len(messages) > _BACKLOG_THRESHOLD:
            self._has_backlog = True
            self.transport.pause_reading()
            self._process_backlog(messages, 0)
        elif messages:
            with self._batcher:
                self.handle_messages(messages)

    def pause_writing(self) -> None:
        self.is_write_paused = True

    def resume_writing(self) -> None:
        self.is_write_paused = False

    def write_chunks(self, chunks: Sequence[Chunk]) -> None:
        """Write `chunks` with few system calls, and without copying a large chunk."""
        transport = self.transport
        is_large = sum(map(len, chunks)) > LARGE_MESSAGE_BYTES
        for chunk in _coalesce_small_chunks(chunks) if is_large else (b"".join(chunks),):
            if self.is_write_paused and transport.get_write_buffer_size() > limits.MAX_UNSENT_BYTES:
                transport.abort()  # The peer has stopped reading.
            elif not transport.is_closing():
                transport.write(chunk)

    def set_read_paused(self, is_paused: bool) -> None:
        self._is_read_paused = is_paused
        if self.transport.is_closing():
            return
        if is_paused:
            self.transport.pause_reading()
        elif not self._has_backlog:
            self.transport.resume_reading()

    def close(self) -> None:
        self.flush()
        self.transport.close()

    def close_for_shutdown(self) -> None:
        """Close in the way that tells the peer that the hub is stopping."""
        self.close()

    def _process_backlog(self, messages: list[MessageT], start: int) -> None:
        if start < len(messages) and not self.transport.is_closing():
            end = start + MESSAGES_PER_BATCH
            asyncio.get_running_loop().call_soon(self._process_backlog, messages, end)
            with self._batcher:
                self.handle_messages(messages[start:end])
        else:
            self._has_backlog = False
            self.set_read_paused(self._is_read_paused)


def _coalesce_small_chunks(chunks: Sequence[Chunk]) -> Iterator[Chunk]:
    start = 0
    for index, chunk in enumerate(chunks):
        if len(chunk) > LARGE_MESSAGE_BYTES:
            yield b"".join(chunks[start:index])
            yield chunk
            start = index + 1
    yield b"".join(chunks[start:])
