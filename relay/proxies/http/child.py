"""Runs a loopback gateway as a child process, so that a busy dashboard cannot stall it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from subprocess import PIPE, STDOUT

from relay.util import system
from relay.util.errors import UserError

READY_MARKER = "ready"
_EXIT_TIMEOUT_SECONDS = 5
_EXIT_MESSAGE = "The HTTP gateway has exited."


class GatewayProcess:
    def __init__(self, output: asyncio.StreamReader) -> None:
        self.url = self.token = ""
        self._output = output

    async def wait_until_ready(self) -> None:
        """Set `url` and `token`. Raises `UserError` if the process exits first."""
        last_line = ""
        async for line in self._output:
            last_line = line.decode(errors="replace").strip()
            if last_line.startswith(f"{READY_MARKER} "):
                _, self.url, self.token = last_line.split()
                return
        raise UserError(last_line or _EXIT_MESSAGE)

    async def wait_for_exit(self) -> None:
        """Wait for the process to exit, then raise `UserError` with its last line of output."""
        last_line = ""
        async for line in self._output:
            last_line = line.decode(errors="replace").strip()
        raise UserError(f"{_EXIT_MESSAGE} {last_line}".strip())


@asynccontextmanager
async def run_gateway_process(port: int) -> AsyncIterator[GatewayProcess]:
    """Serve the hub on `port` with a new token. Raises `UserError` if the gateway cannot start."""
    command = [*system.create_python_command("relay.proxies.http"), str(port)]
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=STDOUT)
    assert process.stdin and process.stdout
    try:
        gateway = GatewayProcess(process.stdout)
        await gateway.wait_until_ready()
        yield gateway
    finally:
        # The gateway stops at EOF on stdin, so it also stops if this process is killed.
        process.stdin.close()
        try:
            await asyncio.wait_for(process.wait(), _EXIT_TIMEOUT_SECONDS)
        except TimeoutError:
            with suppress(ProcessLookupError):
                process.kill()
