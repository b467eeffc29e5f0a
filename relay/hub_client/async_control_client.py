"""An asyncio control connection to the hub, for the dashboard and the HTTP gateway."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from itertools import count
from typing import Any, Self, TypeVar, cast

from relay.hub_client.control_client import HubDisconnectedError
from relay.hub_client.heartbeat import POLL_SECONDS
from relay.protocol.hub import control_messages
from relay.protocol.hub.commands import Command
from relay.protocol.hub.control_messages import CommandResponse
from relay.protocol.hub.records import Event
from relay.protocol.lines import LineBuffer
from relay.util.errors import UserError

T = TypeVar("T")


class AsyncControlClient:
    """Sends concurrent commands on one connection. It does not reconnect."""

    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        on_event: Callable[[Event], None] | None,
        on_read_timeout: Callable[[], Awaitable[None]] | None,
    ) -> None:
        self.is_closed = False
        self._reader, self._writer = reader, writer
        self._on_event, self._on_read_timeout = on_event, on_read_timeout
        self._request_ids = count(1)
        self._response_handlers: dict[int | None, Callable[[CommandResponse], None]] = {}
        self._read_task = asyncio.create_task(self._read_messages())

    @classmethod
    async def open(
        cls,
        sock: socket.socket,
        *,
        on_event: Callable[[Event], None] | None = None,
        on_read_timeout: Callable[[], Awaitable[None]] | None = None,
    ) -> Self:
        """Take ownership of `sock`, a result of `connect_to_hub`.

        `on_read_timeout` is awaited after each `POLL_SECONDS` without data. It may raise
        `UserError` to close the connection.
        """
        reader, writer = await asyncio.open_connection(sock=sock)
        return cls(reader, writer, on_event, on_read_timeout)

    async def send_command(self, command: Command[T]) -> T:
        """Return the result. Raises `UserError` if the command fails or the connection closes."""
        future: asyncio.Future[CommandResponse] = asyncio.get_running_loop().create_future()

        def set_response(response: CommandResponse) -> None:
            if not future.cancelled():
                future.set_result(response)

        self.submit_command(command, set_response)
        return cast(T, control_messages.decode_result(command, await future))

    def submit_command(
        self, command: Command[Any], on_response: Callable[[CommandResponse], None] | None = None
    ) -> None:
        """Send `command` without waiting. Raises `HubDisconnectedError` if `is_closed`.

        `on_response` is called once, in order with the events, or with an error on `close`.
        """
        if self.is_closed:
            raise HubDisconnectedError
        request_id = next(self._request_ids)
        line = control_messages.encode_command(request_id, command)
        if on_response:
            self._response_handlers[request_id] = on_response
        if not self._writer.is_closing():
            self._writer.write(line)

    async def wait_closed(self) -> None:
        """Raises the `OSError` or `UserError` that closed the connection, if there is one."""
        if error := await self._read_task:
            raise error

    def close(self) -> None:
        self.is_closed = True
        self._writer.transport.abort()
        handlers, self._response_handlers = self._response_handlers, {}
        for on_response in handlers.values():
            on_response(CommandResponse(error=str(HubDisconnectedError())))

    async def _read_messages(self) -> OSError | UserError | None:
        line_buffer = LineBuffer(control_messages.MAX_LINE_BYTES)
        try:
            while chunk := await self._read_chunk():
                for line in line_buffer.feed(chunk):
                    self._dispatch_message(control_messages.decode_response(line))
        except (OSError, UserError) as error:
            # asyncio would log a raised error if the owner never calls `wait_closed`.
            return error
        finally:
            self.close()
        return None

    async def _read_chunk(self) -> bytes:
        while True:
            try:
                async with asyncio.timeout(POLL_SECONDS):
                    return await self._reader.read(1 << 20)
            except TimeoutError:
                if self._on_read_timeout:
                    await self._on_read_timeout()

    def _dispatch_message(self, message: CommandResponse) -> None:
        if message.event and self._on_event:
            self._on_event(message.event)
        elif on_response := self._response_handlers.pop(message.id, None):
            on_response(message)
