"""The state that lasts as long as the connection of one dashboard or CLI command."""

from collections.abc import Callable

from relay.core.relay import Relay
from relay.hub.event_sink import EventSink
from relay.hub.interactive_client import InteractiveClient
from relay.protocol.hub.handshake import HandshakeRequest


class ControlSession:
    def __init__(self, relay: Relay, request: HandshakeRequest, sink: EventSink) -> None:
        self._relay, self._request = relay, request
        self.sink = sink
        self.clients: dict[str, InteractiveClient] = {}  # for each room in which it has called
        self.close_callbacks: list[Callable[[], object]] = []
        self.public_url: str | None = None  # at which tabs on other machines reach the hub

    def get_client(self, room: str) -> InteractiveClient:
        if room not in self.clients:
            self.clients[room] = InteractiveClient(self._relay, self._request, room, self.sink)
            self._relay.clients.add_client(self.clients[room])
        return self.clients[room]

    def close(self) -> None:
        for client in self.clients.values():
            self._relay.detach_client(client)
        for callback in self.close_callbacks:
            callback()
