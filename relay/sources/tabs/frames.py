"""WebSocket frames (RFC 6455, section 5), after websockets has completed the handshake.

The reader of websockets closes the connection on a message past the size limit, which fails every
call to that tab. This reader discards the middle of the message, so that only its own call fails.
"""

import struct

from websockets.frames import apply_mask  # type: ignore[attr-defined]

from relay.protocol.lines import LineBuffer

CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0x0, 0x1, 0x2, 0x8, 0x9, 0xA
_FINAL_BIT = _MASK_BIT = 0x80
_CONTROL_OPCODES = (CLOSE, PING, PONG)
_FINAL_TEXT = _FINAL_BIT | TEXT

# The opcode and payload of a complete message or of a control frame.
Frame = tuple[int, bytes]


class FrameError(Exception):
    pass


def encode_text_header(size: int) -> bytes:
    if size < 126:
        return struct.pack("!BB", _FINAL_TEXT, size)
    if size < 65536:
        return struct.pack("!BBH", _FINAL_TEXT, 126, size)
    return struct.pack("!BBQ", _FINAL_TEXT, 127, size)


def encode_control_frame(opcode: int, payload: bytes) -> bytes:
    return bytes([_FINAL_BIT | opcode, len(payload)]) + payload


class FrameReader:
    def __init__(self) -> None:
        self._incomplete_data = b""  # the start of a header, or of a control frame
        self._message = LineBuffer()
        self._message_opcode = 0  # of the incomplete message
        # Of the incomplete data frame:
        self._remaining_bytes, self._mask, self._is_final = 0, b"", False

    def feed(self, data: bytes) -> list[Frame]:
        """The messages and control frames that `data` completes."""
        frames: list[Frame] = []
        if self._incomplete_data:
            data = self._incomplete_data + data
        offset = self._read_payload(data, 0, frames) if self._remaining_bytes else 0
        data_size = len(data)
        while data_size - offset >= 2:
            first_byte, size = data[offset], data[offset + 1] - _MASK_BIT
            if size < 0:
                raise FrameError("a frame is not masked")
            start = offset + (6 if size < 126 else 8 if size == 126 else 14)
            if start > data_size:
                break
            if size >= 126:
                size = int.from_bytes(data[offset + 2 : start - 4])
            opcode, is_final = first_byte & 0x7F, first_byte >= _FINAL_BIT
            mask, end = data[start - 4 : start], start + size
            is_complete_text = first_byte == _FINAL_TEXT and end <= data_size
            if (is_complete_text and not self._message_opcode) or (
                opcode in _CONTROL_OPCODES and is_final and size < 126
            ):
                if end > data_size:
                    break
                frames.append((opcode, apply_mask(data[start:end], mask)))
                offset = end
            elif opcode in ((CONTINUATION,) if self._message_opcode else (TEXT, BINARY)):
                self._message_opcode = self._message_opcode or opcode
                self._remaining_bytes, self._mask, self._is_final = size, mask, is_final
                offset = self._read_payload(data, start, frames)
            else:
                raise FrameError("a frame has an unexpected opcode")
        self._incomplete_data = data[offset:]
        return frames

    def _read_payload(self, data: bytes, start: int, frames: list[Frame]) -> int:
        """Return the offset after the part of the frame's payload that `data` contains."""
        size = min(self._remaining_bytes, len(data) - start)
        self._message.append_data(apply_mask(memoryview(data)[start : start + size], self._mask))
        self._remaining_bytes -= size
        self._mask = self._mask[size % 4 :] + self._mask[: size % 4]
        if self._is_final and not self._remaining_bytes:
            frames.append((self._message_opcode, self._message.finish_line()))
            self._message_opcode = 0
        return start + size
