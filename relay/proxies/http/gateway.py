"""Composes the gateway's components, and starts and stops them."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple

from relay.proxies.http.access import HostValidator, TokenAuthenticator, is_loopback
from relay.proxies.http.channels import ChannelPool
from relay.proxies.http.hub_connector import HubConnector
from relay.proxies.http.keepalive import HubKeepalive
from relay.proxies.http.options import GatewayOptions, format_authority
from relay.storage.tokens import Token, hash_secret

MAINTENANCE_INTERVAL_SECONDS = 0.1


class Gateway(NamedTuple):
    url: str
    keepalive: HubKeepalive


@asynccontextmanager
async def run_gateway(
    options: GatewayOptions, secret: str, warn: Callable[[str], None]
) -> AsyncIterator[Gateway]:
    """Serve until the context exits. Raises `UserError` if the gateway cannot start."""
    connector = HubConnector(options.hub_port)
    channels = ChannelPool(connector)
    keepalive = HubKeepalive(connector, options, warn)
    authenticator = TokenAuthenticator(
        Token("", hash_secret(secret.encode()), options.room, options.read_only),
        partial(channels.retain_tokens, cause="the client's token was revoked"),
        warn,
    )
    host_validator = HostValidator(
        [options.host, options.advertised_host], allows_any_ip_address=options.allow_network
    )
    ssl_context = options.create_ssl_context()

    with options.create_listener() as listener:
        # The hub starts while Starlette and uvicorn are imported.
        connect_task = asyncio.create_task(keepalive.connect())
        await asyncio.sleep(0)
        from relay.proxies.http.endpoint import MCP_PATH, McpEndpoint
        from relay.proxies.http.server import GatewayServer

        endpoint = McpEndpoint(host_validator, authenticator, channels)
        server = GatewayServer(endpoint, ssl_context)
        await connect_task
        # On loopback, a public host names a reverse proxy, whose port is unknown here.
        host = options.host if is_loopback(options.host) else options.advertised_host
        scheme = "https" if ssl_context else "http"
        authority = format_authority(host, listener.getsockname()[1])
        server_task = asyncio.create_task(server.serve([listener]))
        background_tasks = [
            asyncio.create_task(_run_maintenance(authenticator, channels)),
            asyncio.create_task(keepalive.run()),
            asyncio.create_task(connector.monitor_heartbeat(channels.abort_connections)),
        ]
        try:
            yield Gateway(f"{scheme}://{authority}{MCP_PATH}", keepalive)
        finally:
            for task in background_tasks:
                task.cancel()
            endpoint.is_closed = server.should_exit = True
            channels.retain_tokens((), "the HTTP gateway was stopped")
            keepalive.close()
            await server_task


async def _run_maintenance(authenticator: TokenAuthenticator, channels: ChannelPool) -> None:
    while True:
        # Closes a revoked token's streams and calls even if no further request arrives.
        authenticator.reload_tokens()
        channels.release_idle_resources()
        await asyncio.sleep(MAINTENANCE_INTERVAL_SECONDS)
