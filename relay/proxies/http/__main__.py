"""The process that `run_gateway_process` starts. Its argument is the hub's port."""

import asyncio
import os
import sys

from relay.proxies.http.child import READY_MARKER
from relay.proxies.http.gateway import run_gateway
from relay.proxies.http.options import GatewayOptions
from relay.storage.tokens import generate_secret
from relay.util import system
from relay.util.errors import UserError


async def serve_until_eof(port: int) -> None:
    secret = generate_secret()
    async with run_gateway(GatewayOptions(hub_port=port), secret, print) as gateway:
        print(READY_MARKER, gateway.url, secret, flush=True)
        await asyncio.to_thread(os.read, 0, 1)


try:
    with asyncio.Runner(loop_factory=system.new_event_loop) as runner:
        runner.run(serve_until_eof(int(sys.argv[1])))
except UserError as error:
    sys.exit(str(error))
