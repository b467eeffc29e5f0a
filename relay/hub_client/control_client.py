"""A blocking control connection to the hub, for the CLI."""

import socket
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Self, TypeVar, cast

from relay.hub_client.heartbeat import POLL_SECONDS, check_heartbeat
from relay.hub_client.launcher import HubNotRunningError, connect_to_hub
from relay.protocol.hub import control_messages
from relay.protocol.hub.commands import Command
from relay.protocol.hub.handshake import HandshakeRequest
from relay.protocol.hub.records import Event
from relay.protocol.lines import LineBuffer
from relay.util.errors import UserError

__all__ = ["ControlClient", "HubDisconnectedError", "HubNotRunningError", "send_if_running"]

T = TypeVar("T")


class HubDisconnectedError(UserError):
    def __init__(self) -> None:
        super().__init__("The hub exited before it responded. A call may or may not have run.")


class ControlClient:
    def __init__(self, sock: socket.socket, port: int) -> None:
        self._socket, self._port = sock, port
        sock.settimeout(POLL_SECONDS)
        self._line_buffer = LineBuffer(control_messages.MAX_LINE_BYTES)
        self._unread_lines: deque[bytes] = deque()
        self._events: deque[Event] = deque()
        self._last_request_id = 0

    @classmethod
    def open(cls, port: int, *, start: bool = False, read_only: bool = False) -> Self:
        """Raises `HubNotRunningError` if no hub is running and `start` is false."""
        sock, _ = connect_to_hub(port, HandshakeRequest("cli", read_only=read_only), start=start)
        return cls(sock, port)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def send_command(self, command: Command[T]) -> T:
        self._last_request_id += 1
        with suppress(OSError):
            self._send_data(
                memoryview(control_messages.encode_command(self._last_request_id, command))
            )
        while (response := self._read_response()).id != self._last_request_id:
            if response.event:
                self._events.append(response.event)
        return cast(T, control_messages.decode_result(command, response))

    def read_events(self) -> Iterator[Event]:
        """Yield the events after `SubscribeToEvents`, until `HubDisconnectedError` is raised."""
        while True:
            if event := self._events.popleft() if self._events else self._read_response().event:
                yield event

    def _send_data(self, data: memoryview) -> None:
        while data:
            try:
                data = data[self._socket.send(data) :]
            except TimeoutError:
                check_heartbeat(self._port)

    def _read_response(self) -> control_messages.CommandResponse:
        while not self._unread_lines:
            try:
                chunk = self._socket.recv(1 << 18)
            except TimeoutError:
                check_heartbeat(self._port)
                continue
            except OSError:
                chunk = b""
            if not chunk:
                raise HubDisconnectedError
            self._unread_lines.extend(self._line_buffer.feed(chunk))
        return control_messages.decode_response(self._unread_lines.popleft())


def send_if_running(port: int, command: Command[T]) -> T | None:
    """Return the result of `command`, or None if no hub is running."""
    with suppress(HubNotRunningError), ControlClient.open(port) as hub:
        return hub.send_command(command)
    return None
