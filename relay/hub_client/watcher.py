"""The dashboard's subscription to the hub. It starts a hub, and another whenever one exits."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from relay.hub_client.async_control_client import AsyncControlClient
from relay.hub_client.heartbeat import check_heartbeat
from relay.hub_client.launcher import connect_to_hub
from relay.protocol.hub.commands import Command, SubscribeToEvents
from relay.protocol.hub.control_messages import CommandResponse
from relay.protocol.hub.handshake import HandshakeRequest
from relay.protocol.hub.records import Event
from relay.util.errors import UserError

T = TypeVar("T")
# Long enough for the user to read the error, and for a newer version's hub to start first.
RETRY_SECONDS = 0.7


class HubWatcher:
    """`on_connection_change` gets None once subscribed, and a message after each disconnect."""

    def __init__(
        self,
        port: int,
        on_event: Callable[[Event], None],
        on_connection_change: Callable[[str | None], None],
    ) -> None:
        self._port = port
        self._on_event = on_event
        self._on_connection_change = on_connection_change
        self._client: AsyncControlClient | None = None
        self._is_watching_frames = False

    async def run(self) -> None:
        while True:
            try:
                await self._run_connection()
                message = "The hub has exited. Starting another."
            except UserError as error:
                message = str(error)
            except OSError as error:
                message = f"The connection to the hub was lost ({error.strerror})."
            self._on_connection_change(message)
            await asyncio.sleep(RETRY_SECONDS)

    async def send_command(self, command: Command[T]) -> T:
        if client := self._get_open_client():
            return await client.send_command(command)
        raise UserError("The hub is not running yet. Try again in a moment.")

    def watch_frames(self, is_enabled: bool) -> None:
        self._is_watching_frames = is_enabled
        if client := self._get_open_client():
            client.submit_command(SubscribeToEvents(is_enabled))

    async def _run_connection(self) -> None:
        sock, _ = await asyncio.to_thread(
            connect_to_hub, self._port, HandshakeRequest("dashboard"), start=True
        )
        self._client = client = await AsyncControlClient.open(
            sock, on_event=self._on_event, on_read_timeout=self._check_heartbeat
        )
        try:
            client.submit_command(
                SubscribeToEvents(self._is_watching_frames), self._report_subscription
            )
            await client.wait_closed()
        finally:
            client.close()

    async def _check_heartbeat(self) -> None:
        await asyncio.to_thread(check_heartbeat, self._port)

    def _report_subscription(self, response: CommandResponse) -> None:
        if self._get_open_client():
            self._on_connection_change(None)

    def _get_open_client(self) -> AsyncControlClient | None:
        return self._client if self._client and not self._client.is_closed else None
