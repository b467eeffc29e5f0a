"""The hub's end of the connection to a dashboard or a CLI command."""

import asyncio
from collections.abc import Callable
from typing import Any

import msgspec

from relay.hub.command_handlers import HubServices, decode_command, execute_command
from relay.hub.control_session import ControlSession
from relay.net.buffered_protocol import BufferedProtocol
from relay.net.write_batcher import WriteBatcher
from relay.protocol import jsonrpc
from relay.protocol.hub.control_messages import CommandRequest
from relay.protocol.hub.handshake import HandshakeRequest
from relay.protocol.lines import LineBuffer
from relay.util.errors import UserError


class ControlConnection(BufferedProtocol[bytes]):
    def __init__(
        self,
        services: HubServices,
        request: HandshakeRequest,
        batcher: WriteBatcher,
        on_close: Callable[[BufferedProtocol[bytes]], None],
    ) -> None:
        super().__init__(batcher)
        self._services, self._on_close = services, on_close
        self._session = ControlSession(services.relay, request, self)
        self._lines = LineBuffer()
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def unsent_bytes(self) -> int:
        return self.transport.get_write_buffer_size()

    def connection_lost(self, error: Exception | None) -> None:
        for task in self._tasks:
            task.cancel()
        self._session.close()
        self._on_close(self)

    def parse_messages(self, data: bytes) -> list[bytes]:
        return self._lines.feed(data)

    def handle_messages(self, messages: list[bytes]) -> None:
        for line in messages:
            try:
                request = msgspec.json.decode(line, type=CommandRequest)
            except (ValueError, RecursionError) as error:
                self._send_response({"problem": f"The line is not a command: {error}"})
            else:
                task = asyncio.create_task(self._handle_command(request))
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)

    def send_line(self, line: bytes) -> None:
        self._write_buffer += line, b"\n"
        self._batcher.schedule_flush(self)

    async def _handle_command(self, request: CommandRequest) -> None:
        try:
            command = decode_command(request.command)
            result = await execute_command(self._services, self._session, command)
            self._send_response({"id": request.id, "answer": result})
        except UserError as error:
            self._send_response({"id": request.id, "problem": str(error)})
        except Exception as error:
            self._services.relay.host.log_exception(error)
            message = f"Internal error in tabrelay: {error!r}"
            self._send_response({"id": request.id, "problem": message})

    def _send_response(self, fields: dict[str, Any]) -> None:
        """`fields` are those of `CommandResponse`, under their names on the wire."""
        self.send_line(jsonrpc.encode(fields))
