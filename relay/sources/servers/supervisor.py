"""Starts one server, waits for it to exit, and restarts it."""

import asyncio
from functools import partial
from pathlib import Path

from relay.core.relay import Relay
from relay.protocol import jsonrpc
from relay.protocol.constants import MODERN_VERSION
from relay.protocol.lines import OVERSIZE_MARKER
from relay.sources.servers.backoff import Backoff
from relay.sources.servers.output import ServerOutput
from relay.sources.servers.process import ServerProcess
from relay.sources.servers.source import ServerSource
from relay.storage.servers import ServerConfig, create_environment, get_log_path
from relay.util.errors import UserError
from relay.util.paths import get_home_directory, is_accessible
from relay.util.system import create_python_command
from relay.util.url_address import UrlAddress

# npx and uvx may have to download the server first.
HANDSHAKE_TIMEOUT_SECONDS = 120
# Calls wait for a restart that is due within this time, and are rejected otherwise.
_MAX_AWAY_SECONDS = 2
_PORT_POLL_SECONDS = 0.5
_MESSAGE_PREFIXES = (b"{", b"\xef\xbb\xbf{", OVERSIZE_MARKER)


class Supervisor:
    """`previous_task` is that of the server that had this name, which exits first."""

    def __init__(
        self,
        relay: Relay,
        name: str,
        server: ServerConfig,
        previous_task: asyncio.Task[None] | None,
    ) -> None:
        self.server = server
        self.source = ServerSource(relay, name)
        self.source.room = server.room
        self._sources = relay.sources
        self._output = ServerOutput(
            server,
            get_log_path(relay.config.port, name),
            partial(relay.host.log_event, self.source.id),
        )
        self._process: ServerProcess | None = None
        self._probe_first = True
        self._sources.add_source(self.source)
        self._supervision_task = asyncio.create_task(self._supervise(previous_task))
        self.task = asyncio.create_task(self._clean_up(previous_task))

    def stop(self, cause: str) -> None:
        """`task` is done once the process has exited."""
        self._supervision_task.cancel()
        self.source.disconnect(cause)

    async def _clean_up(self, previous_task: asyncio.Task[None] | None) -> None:
        await asyncio.wait([self._supervision_task, previous_task or self._supervision_task])
        if self._process:
            await self._process.close()
        await self._output.close()

    async def _supervise(self, previous_task: asyncio.Task[None] | None) -> None:
        if previous_task:
            await asyncio.wait([previous_task])
        backoff = Backoff()
        while True:
            process = self._process = ServerProcess(self._handle_line, self._output.feed)
            try:
                cause = await self._run_process(process)
            except UserError as error:
                cause = str(error)
            was_connected, delay = bool(self.source.protocol), backoff.record_failure()
            self.source.disconnect(f"the server {self.source.title} exited")
            detail = f"{cause.rstrip('.')}. Next attempt in {delay:g} s."
            is_short_outage = was_connected and delay <= _MAX_AWAY_SECONDS
            self._sources.set_state(self.source, "away" if is_short_outage else "failed", detail)
            self._output.add_note(detail)
            await asyncio.gather(process.close(), asyncio.sleep(delay))

    async def _run_process(self, process: ServerProcess) -> str:
        """Serve until the process exits, and return the cause."""
        await self._start_process(process)
        exit_task = asyncio.create_task(process.wait_for_exit())
        probe_first = self._probe_first or bool(self.server.url)
        handshake_task = asyncio.create_task(self.source.run_handshake(probe_first=probe_first))
        # Some legacy servers exit on an unknown first request, so each failure swaps the order.
        self._probe_first = not self._probe_first
        try:
            done, _ = await asyncio.wait(
                [exit_task, handshake_task],
                timeout=HANDSHAKE_TIMEOUT_SECONDS,
                return_when=asyncio.FIRST_COMPLETED,
            )
            if not done:
                timeout = HANDSHAKE_TIMEOUT_SECONDS
                return f"It did not respond in {timeout} s. Is it an MCP server on stdio?"
            if handshake_task in done:
                await handshake_task
                self._probe_first = self.source.protocol == MODERN_VERSION
            exit_cause, error_line = await exit_task, self._output.pop_error_line()
        finally:
            exit_task.cancel()
            handshake_task.cancel()
        if self.server.url and error_line:
            return error_line
        return f"It {exit_cause}: {error_line}" if error_line else f"It {exit_cause}"

    async def _start_process(self, process: ServerProcess) -> None:
        server = self.server
        if server.url:
            await self._wait_for_port(UrlAddress.parse(server.url))
        command = server.command or create_python_command("relay.sources.servers.bridge")
        cwd = server.cwd or str(get_home_directory())
        try:
            await process.start(command, create_environment(server), cwd)
        except (OSError, ValueError) as error:
            subject = command[0] if is_accessible(Path(cwd)) else f"its directory {cwd}"
            raise UserError(
                f"It cannot start ({subject}: {getattr(error, 'strerror', None) or error})."
                " If that has moved, add the server again with --replace"
            ) from None
        if server.url:
            process.write([jsonrpc.encode(server)])
        self.source.connect(process.write)

    async def _wait_for_port(self, address: UrlAddress) -> None:
        """A local app is often closed. Polling its port costs far less than starting a bridge."""
        while address.is_loopback:
            try:
                _, writer = await asyncio.open_connection(address.host, address.port)
            except OSError:
                detail = f"Nothing listens on port {address.port}. It connects when the app opens."
                self._sources.set_state(self.source, "failed", detail)
                await asyncio.sleep(_PORT_POLL_SECONDS)
            else:
                writer.close()
                return

    def _handle_line(self, line: bytes) -> bool:
        if not line[:64].lstrip().startswith(_MESSAGE_PREFIXES):
            # Servers print banners and logs here by mistake.
            self._output.feed(line + b"\n")
            return False
        pending_count = len(self.source.pending_requests)
        self.source.handle_message(line.rstrip(b"\r"))
        return len(self.source.pending_requests) < pending_count
