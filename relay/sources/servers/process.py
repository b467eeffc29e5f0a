"""A server's process and its pipes, throttled so that it cannot monopolize the hub's loop."""

import asyncio
import signal
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter
from typing import Any

import msgspec

from relay.protocol import limits
from relay.protocol.lines import LineBuffer
from relay.protocol.raw_json import Chunk
from relay.sources.servers.process_group import SPAWN_OPTIONS, ProcessGroupGuard

_STDIN, _STDOUT, _STDERR = range(3)
# Unsolicited output (logs, progress) may take 20 ms, and then a tenth of the loop's time.
_UNSOLICITED_COST_FACTOR = 10
_BURST_SECONDS = 0.2
_MIN_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.002, 0.05
_STDERR_BYTES_PER_PAUSE = 128 << 10
# For the last output of a process whose children keep its pipes open.
_DRAIN_TIMEOUT_SECONDS = 0.5


class ServerProcess(asyncio.SubprocessProtocol):
    """`on_line` gets each line of stdout, and returns whether it was a response."""

    def __init__(
        self, on_line: Callable[[bytes], bool], on_stderr: Callable[[bytes], None]
    ) -> None:
        self._on_line = on_line
        self._on_stderr = on_stderr
        self._loop = asyncio.get_running_loop()
        self._transport: Any = None
        self._stdin: Any = None
        self._guard: ProcessGroupGuard | None = None
        self._lines = LineBuffer()
        self._backlog: deque[bytes] = deque()
        self._is_throttled = False
        self._throttled_until = 0.0
        self._stderr_bytes = 0
        self._open_pipes = {_STDOUT, _STDERR}
        self._failure_cause = ""
        self._failed = asyncio.Event()
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()

    async def start(self, command: list[str], env: dict[str, str], cwd: str) -> None:
        """Call `close` afterwards, even if this raises."""
        self._guard = await ProcessGroupGuard.open()
        await self._loop.subprocess_exec(lambda: self, *command, env=env, cwd=cwd, **SPAWN_OPTIONS)

    def write(self, chunks: list[Chunk]) -> None:
        if self._stdin.is_closing():
            return
        if self._stdin.get_write_buffer_size() > limits.MAX_UNSENT_BYTES:
            self._failure_cause = "stopped reading its input"
            self._failed.set()
        else:
            self._stdin.writelines((*chunks, b"\n"))

    async def wait_for_exit(self) -> str:
        """Wait until the process has exited or is unusable. The result completes "It …"."""
        await self._failed.wait()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._drained.wait(), _DRAIN_TIMEOUT_SECONDS)
        status = self._transport.get_returncode()
        if status is None:
            return self._failure_cause or "closed its input or output"
        if status < 0:
            return f"was terminated by signal {-status} ({signal.strsignal(-status)})"
        return f"exited with status {status}"

    async def close(self) -> None:
        """Terminate the process and its children. Safe to repeat if it was cancelled."""
        self._on_line = lambda line: False
        self._backlog.clear()
        if self._stdin and not self._stdin.is_closing():
            # Requests that are still buffered were reported as lost, and must not run.
            self._stdin.abort()
        if self._guard:
            await self._guard.terminate_group(self._exited)
            self._guard = None
        if self._transport:
            self._transport.close()

    def connection_made(self, transport: Any) -> None:
        assert self._guard
        self._transport, self._stdin = transport, transport.get_pipe_transport(_STDIN)
        self._guard.attach_process(transport.get_pid())

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == _STDOUT:
            self._backlog += self._lines.feed(data)
            if not self._is_throttled:
                self._process_backlog()
            return
        self._on_stderr(data)
        # A small read costs about as much as a few kilobytes do.
        self._stderr_bytes += max(len(data), 4096)
        if self._stderr_bytes > _STDERR_BYTES_PER_PAUSE:
            self._stderr_bytes = 0
            self._set_reading(_STDERR, False)
            self._loop.call_later(5 * _MIN_PAUSE_SECONDS, self._set_reading, _STDERR, True)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._open_pipes.discard(fd)
        last_line = self._lines.finish_line() if fd == _STDOUT else b""
        # Without the part of a response that did arrive, its call gets `outcome-unknown`.
        if last_line and not _is_truncated_message(last_line):
            self.pipe_data_received(fd, last_line + b"\n")
        if fd != _STDERR:
            self._failed.set()
        self._update_drained()

    def process_exited(self) -> None:
        self._exited.set()
        self._failed.set()
        self._update_drained()

    def _process_backlog(self) -> None:
        backlog = self._backlog
        while backlog:
            start = perf_counter()
            if self._on_line(backlog.popleft()):
                continue
            now = perf_counter()
            cost = (now - start) * _UNSOLICITED_COST_FACTOR
            throttled_until = max(self._throttled_until, now - _BURST_SECONDS) + cost
            self._throttled_until = min(throttled_until, now + _MAX_PAUSE_SECONDS)
            if (pause_seconds := self._throttled_until - now) > _MIN_PAUSE_SECONDS:
                self._is_throttled = True
                self._set_reading(_STDOUT, False)
                self._loop.call_later(pause_seconds, self._resume_backlog)
                return

    def _resume_backlog(self) -> None:
        self._is_throttled = False
        self._process_backlog()
        if not self._is_throttled:
            self._set_reading(_STDOUT, True)
            self._update_drained()

    def _set_reading(self, fd: int, is_reading: bool) -> None:
        pipe = self._transport.get_pipe_transport(fd)
        if pipe and not pipe.is_closing():
            (pipe.resume_reading if is_reading else pipe.pause_reading)()

    def _update_drained(self) -> None:
        if self._exited.is_set() and not self._open_pipes and not self._backlog:
            self._drained.set()


def _is_truncated_message(line: bytes) -> bool:
    if not line.startswith(b"{"):
        return False
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return True
    return False
