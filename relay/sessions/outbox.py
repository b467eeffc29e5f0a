"""Acknowledges a session's lines, and collects the responses to a JSON-RPC batch into one."""

from typing import NamedTuple, Protocol

from relay.protocol.raw_json import Chunk


class SessionTransport(Protocol):
    is_write_paused: bool

    def send_message(self, chunks: list[Chunk], acknowledged_line: int | None) -> None:
        """Send a message, or acknowledge that a line needs no further response, or both at once."""

    def save_state(self, state: bytes) -> None:
        """Give the proxy the state with which it resumes the session on another hub."""


class _Batch(NamedTuple):
    responses: list[bytes]
    pending: set[object]


class Outbox:
    def __init__(self, transport: SessionTransport) -> None:
        self._transport = transport
        self._batches: dict[int, _Batch] = {}  # by line number

    def is_batch(self, line_number: int) -> bool:
        return line_number in self._batches

    def start_batch(self, line_number: int, member: object) -> None:
        """The line is acknowledged when `member`, and each one added later, has finished."""
        self._batches[line_number] = _Batch([], {member})

    def add_batch_member(self, line_number: int, member: object) -> None:
        if batch := self._batches.get(line_number):
            batch.pending.add(member)

    def finish_line(self, line_number: int, response: list[Chunk], member: object = None) -> None:
        """Acknowledge a line, or finish `member` of its batch. `response` may be empty."""
        if batch := self._batches.get(line_number):
            if response:
                batch.responses.append(b"".join(response))
            batch.pending.discard(member)
            if batch.pending:
                return
            del self._batches[line_number]
            response = [b"[%b]" % b",".join(batch.responses)] if batch.responses else []
        self._transport.send_message(response, line_number)
