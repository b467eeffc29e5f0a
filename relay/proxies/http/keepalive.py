"""The gateway's control connection, which keeps a hub running and its network listener open."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from relay.hub_client.async_control_client import AsyncControlClient
from relay.hub_client.launcher import HubNotRunningError
from relay.protocol.hub.commands import Command, OpenToNetwork
from relay.protocol.hub.handshake import HandshakeRequest, get_address_path
from relay.proxies.http.hub_connector import RETRY_SECONDS, HubConnector
from relay.proxies.http.options import GatewayOptions
from relay.util.errors import UserError
from relay.util.paths import is_accessible

T = TypeVar("T")


class HubKeepalive:
    def __init__(
        self, connector: HubConnector, options: GatewayOptions, warn: Callable[[str], None]
    ) -> None:
        self.tab_port = options.requested_tab_port
        self._connector, self._options, self._warn = connector, options, warn
        self._client: AsyncControlClient | None = None

    async def connect(self, *, start: bool = True) -> None:
        sock = await self._connector.open_socket(HandshakeRequest("cli"), start=start)
        # No heartbeat check: disconnecting from a suspended hub would disconnect its remote tabs.
        self._client = await AsyncControlClient.open(sock)
        if self._options.allow_network:
            await self._open_network_listener()

    async def send_command(self, command: Command[T]) -> T:
        if self._client is None or self._client.is_closed:
            raise UserError("The hub is not running. Try again in a moment.")
        return await self._client.send_command(command)

    async def run(self) -> None:
        """Reconnect after each disconnect, until cancelled."""
        last_warning = ""
        while True:
            await asyncio.sleep(RETRY_SECONDS)
            if self._client and not self._client.is_closed:
                continue
            # A crashed hub leaves its address file. A stopped one removes it, and is restarted
            # only for a request.
            address_path = get_address_path(self._connector.port)
            has_crashed = is_accessible(address_path)
            try:
                await self.connect(start=has_crashed)
                last_warning = ""
            except HubNotRunningError:
                pass
            except UserError as error:
                if str(error) != last_warning:
                    last_warning = str(error)
                    self._warn(last_warning)

    def close(self) -> None:
        if self._client:
            self._client.close()

    async def _open_network_listener(self) -> None:
        options = self._options
        # The hub has another working directory.
        tls_paths = [
            path and str(Path(path).absolute()) for path in (options.certificate, options.key)
        ]
        command = OpenToNetwork(options.host, self.tab_port, options.advertised_host, *tls_paths)
        try:
            # Later hubs must use the same port, because the tabs reconnect to it.
            self.tab_port = await self.send_command(command)
        except UserError as error:
            self.close()
            cause = str(error).removesuffix(".")
            raise UserError(f"{cause}. --tab-port chooses another port.") from None
