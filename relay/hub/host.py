"""The core's `Host` in a real hub: the clock, threads, and the log that dashboards show."""

import asyncio
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Literal

from relay.core.model.host import ChangeTopic, Direction
from relay.protocol.hub.records import LogLine
from relay.util.text import truncate_text

MAX_RECENT_EVENTS = 500
# Bounds the cost of a source that floods the log.
MAX_LINES_PER_TICK = 500
MAX_LINE_LENGTH = 2000


class HubHost:
    def __init__(self) -> None:
        self.now: Callable[[], float] = time.monotonic
        self.wall_time: Callable[[], float] = time.time
        self.trace_frame: Callable[[Direction, str, bytes], None] | None = None
        # For the topics that cannot wait for the next tick.
        self.change_callbacks: dict[ChangeTopic, Callable[[], None]] = {}
        self.recent_events: deque[LogLine] = deque(maxlen=MAX_RECENT_EVENTS)
        self._changed_topics: set[ChangeTopic] = set()
        self._log_lines: list[LogLine] = []
        self._dropped_line_count = 0
        self._loop = asyncio.get_running_loop()
        self._file_editor = ThreadPoolExecutor(1, "file-editor")

    def mark_changed(self, topic: ChangeTopic) -> None:
        if topic not in self._changed_topics:
            self._changed_topics.add(topic)
            if callback := self.change_callbacks.get(topic):
                self._loop.call_soon(callback)

    def consume_change(self, topic: ChangeTopic) -> bool:
        """Return whether `topic` has changed since the last call."""
        has_changed = topic in self._changed_topics
        self._changed_topics.discard(topic)
        return has_changed

    def log_event(self, peer: str, text: str) -> None:
        self._add_log_line("event", peer, truncate_text(text, MAX_LINE_LENGTH))

    def log_exception(self, error: Exception) -> None:
        self.log_event("", f"Internal error in tabrelay: {error!r}. hub.log has the traceback.")
        with suppress(OSError):  # the disk may be full
            traceback.print_exception(error, file=sys.stderr)

    def set_frame_tracing(self, is_on: bool) -> None:
        self.trace_frame = self._log_frame if is_on else None

    def pop_log_lines(self) -> tuple[list[LogLine], int]:
        """The lines since the last call, and the number of lines that were dropped."""
        lines, dropped_count = self._log_lines, self._dropped_line_count
        self._log_lines, self._dropped_line_count = [], 0
        self.recent_events.extend(line for line in lines if line.kind == "event")
        return lines, dropped_count

    def run_in_thread(self, function: Callable[[], Any], on_done: Callable[[Any], None]) -> None:
        self._run_in_executor(None, function, on_done)

    def edit_file(self, edit: Callable[[], object], on_done: Callable[[Any], None]) -> None:
        self._run_in_executor(self._file_editor, edit, on_done)

    def _run_in_executor(
        self, executor: Executor | None, function: Callable[[], Any], on_done: Callable[[Any], None]
    ) -> None:
        future = self._loop.run_in_executor(executor, function)
        future.add_done_callback(lambda _: on_done(future.exception() or future.result()))

    def _log_frame(self, direction: Direction, peer: str, data: bytes) -> None:
        suffix = f"… ({len(data):,} bytes)" if len(data) > MAX_LINE_LENGTH else ""
        text = data[:MAX_LINE_LENGTH].decode(errors="replace")
        self._add_log_line(direction, peer, text + suffix)

    def _add_log_line(self, kind: Literal["event"] | Direction, peer: str, text: str) -> None:
        if len(self._log_lines) < MAX_LINES_PER_TICK:
            self._log_lines.append(LogLine(time.time(), kind, peer, text))
        else:
            self._dropped_line_count += 1
