"""Splits a byte stream into lines, and enforces the message size limit."""

from io import BytesIO

from relay.protocol.limits import MAX_MESSAGE_BYTES

# A line over the limit becomes this marker and the line's two ends, which may contain its id.
OVERSIZE_MARKER = b"\0oversize\0"
# Replaces that marker for a line whose middle was sent to a hub that has exited.
INCOMPLETE_MARKER = b"\0torn\0"
RETAINED_END_BYTES = 512


class LineBuffer:
    """Buffers the incomplete line, or the fragments of a WebSocket message."""

    def __init__(self, max_bytes: int = MAX_MESSAGE_BYTES) -> None:
        self._max_bytes = max_bytes
        # `BytesIO.getvalue` does not copy, so a long line is in memory only once.
        self._line = BytesIO()
        self.size = 0

    def feed(self, chunk: bytes) -> list[bytes]:
        """Return the lines that `chunk` completes, without their line feeds."""
        # `find` is many times faster than `split` on a long line.
        end = chunk.find(b"\n")
        if end < 0:
            self.append_data(chunk)
            return []
        lines = [chunk[:end], b""] if end == len(chunk) - 1 else chunk.split(b"\n")
        if self.size:
            lines[0] = self.finish_line(lines[0])
        if remainder := lines.pop():
            self.append_data(remainder)
        return lines

    def append_data(self, part: bytes) -> None:
        self.size += len(part)
        if self.size <= self._max_bytes:
            self._line.write(part)
            return
        buffered = self._line.getvalue()
        self._line = BytesIO()
        self._line.write(
            (buffered[:RETAINED_END_BYTES] + part[:RETAINED_END_BYTES])[:RETAINED_END_BYTES]
        )
        self._line.write(
            (buffered[-RETAINED_END_BYTES:] + part[-RETAINED_END_BYTES:])[-RETAINED_END_BYTES:]
        )

    def finish_line(self, last_part: bytes = b"") -> bytes:
        self.append_data(last_part)
        line, size = self._line.getvalue(), self.size
        self._line, self.size = BytesIO(), 0
        return OVERSIZE_MARKER + line if size > self._max_bytes else line


def mark_incomplete(line: bytes) -> bytes:
    """Prepare `line` for a new hub: if only its ends were stored, mark it as incomplete."""
    return (
        INCOMPLETE_MARKER + line.removeprefix(OVERSIZE_MARKER)
        if line.startswith(OVERSIZE_MARKER)
        else line
    )
