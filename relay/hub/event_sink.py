"""The receiver of events: the connection of a dashboard or a CLI command."""

from typing import Protocol

from relay.protocol import jsonrpc
from relay.protocol.hub.records import Event


class EventSink(Protocol):
    @property
    def unsent_bytes(self) -> int: ...

    def send_line(self, line: bytes) -> None: ...


def encode_event(event: Event) -> bytes:
    return jsonrpc.encode({"event": event})
