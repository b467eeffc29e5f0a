"""A server's output that is not JSON-RPC. It is processed in batches, ten times a second."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from relay.storage.servers import ServerConfig
from relay.util.paths import write_atomically
from relay.util.secrets import MASK, is_secret_name, mask_text
from relay.util.text import truncate_text

MAX_LOG_BYTES = 64 << 10
_MAX_EVENTS_PER_BATCH = 20
_BATCH_INTERVAL_SECONDS = 0.1
_COLOR_CODE = re.compile(r"\x1b\[[\d;]*m")
_ERROR_LINE = re.compile(r"(Error|Exception)\b.*:|^\W*(?i:error|fatal|panic)\b")


class ServerOutput:
    def __init__(self, server: ServerConfig, path: Path, log_event: Callable[[str], None]) -> None:
        self._path = path
        self._log_event = log_event
        values = [value.removeprefix("Bearer ") for value in server.headers.values()]
        values += [value for name, value in server.env.items() if is_secret_name(name)]
        self._secrets = [value for value in values if len(value) > 3]
        self._buffer = bytearray()
        self._is_truncated = False
        self._log_text = ""
        self._recent_lines: list[str] = []
        self._is_saved = True
        self._save_task: asyncio.Task[None] | None = None
        self._schedule_save()  # replaces the log of an earlier server with this name

    def feed(self, data: bytes) -> None:
        self._buffer += data
        if len(self._buffer) > MAX_LOG_BYTES:
            del self._buffer[:-MAX_LOG_BYTES]
            self._is_truncated = True
        self._schedule_save()

    def add_note(self, text: str) -> None:
        """Add a line of the relay's own to the file."""
        self._consume_buffer(len(self._buffer))
        self._append_to_log(f"[tabrelay] {text}\n")
        self._schedule_save()

    def pop_error_line(self) -> str:
        """The line most likely to say why the server has just exited."""
        self._consume_buffer(len(self._buffer))
        lines, self._recent_lines = self._recent_lines, []
        # Node prints a stack and its own version after the error.
        error_lines = [line for line in lines if _ERROR_LINE.search(line)]
        return (error_lines or lines or [""])[-1].strip()

    async def close(self) -> None:
        if self._save_task:
            await self._save_task

    def _schedule_save(self) -> None:
        self._is_saved = False
        self._save_task = self._save_task or asyncio.create_task(self._save_log())

    async def _save_log(self) -> None:
        while not self._is_saved:
            await asyncio.sleep(_BATCH_INTERVAL_SECONDS)
            self._is_saved = True
            # An incomplete line waits, since it could contain part of a secret.
            self._consume_buffer(max(self._buffer.rfind(b"\n"), self._buffer.rfind(b"\r")) + 1)
            # A failed write is ignored, since the hub's log has the same lines.
            with suppress(OSError):
                await asyncio.to_thread(
                    write_atomically, self._path, self._log_text.encode(), sync=False
                )
        self._save_task = None

    def _consume_buffer(self, byte_count: int) -> None:
        if not byte_count:
            return
        text = _COLOR_CODE.sub("", self._buffer[:byte_count].decode(errors="replace"))
        del self._buffer[:byte_count]
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n")
        text = "…" * self._is_truncated + mask_text(text)
        self._append_to_log(text + "\n")
        omitted_text, *lines = ["", *text.rsplit("\n", _MAX_EVENTS_PER_BATCH)][
            -_MAX_EVENTS_PER_BATCH - 1 :
        ]
        if omitted_text or self._is_truncated:
            self._log_event("Some of its output is omitted here. `tabrelay server log` has more.")
        self._is_truncated = False
        logged_lines = [truncate_text(line, 300) for line in lines if line.strip()]
        self._recent_lines = (self._recent_lines + logged_lines)[-_MAX_EVENTS_PER_BATCH:]
        for line in logged_lines:
            self._log_event(line)

    def _append_to_log(self, text: str) -> None:
        self._log_text = (self._log_text + text)[-MAX_LOG_BYTES:]
