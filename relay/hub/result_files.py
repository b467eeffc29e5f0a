"""Saves retained calls in the background, and restores them when a hub starts."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from relay.core.calls.result_store import ResultArchive
from relay.core.model.call import Call
from relay.core.relay import Relay
from relay.hub.call_recorder import CallRecorder
from relay.hub.stored_calls import create_stored_call, redact_stored_call, restore_call
from relay.storage import retained_results
from relay.storage.history import files

# How long a response waits for a slow disk.
SAVE_TIMEOUT_SECONDS = 0.25
HISTORY_TIMEOUT_SECONDS = 2.0
_TOPIC = "results"


class ResultFiles(ResultArchive):
    def __init__(self, relay: Relay, recorder: CallRecorder) -> None:
        self._host, self._config, self._health = relay.host, relay.config, relay.health
        self._recorder, self._port = recorder, relay.config.port
        # By call id, the latest operation: the call to save, or None to remove it.
        self._queue: dict[int, tuple[Call | None, asyncio.Event]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_writing = False

    def save_call(self, call: Call, on_saved: Callable[[], None] | None = None) -> None:
        written = self._enqueue_write(call.id, call)
        if on_saved:
            self._start_task(_call_when_set(written, on_saved))

    def remove_call(self, call_id: int) -> None:
        self._enqueue_write(call_id, None)

    def load_result(self, call: Call, on_loaded: Callable[[], None]) -> None:
        def set_result(result: Any) -> None:
            if call.outcome and not isinstance(result, Exception):
                call.outcome.result = result
            on_loaded()

        read_result = partial(retained_results.read_result, self._port, call.id)
        self._host.run_in_thread(read_result, set_result)

    def restore_calls(self, retain_call: Callable[[Call, float], None]) -> int:
        """Pass on each saved call with its remaining lifetime, and return the highest id."""
        try:
            stored_calls = retained_results.read_calls(self._port)
        except (FileNotFoundError, NotADirectoryError):
            return 0
        except OSError as error:
            self._report_error(error)
            return 0
        for stored in stored_calls:
            age = max(0, self._host.wall_time() - stored.saved_at)
            if (lifetime := self._config.settings.calls.keep_results - age) > 0:
                retain_call(restore_call(stored, self._host, self._port), lifetime)
            else:
                self.remove_call(stored.call_id)
        return max((stored.request_id for stored in stored_calls), default=0)

    async def close(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=2 * HISTORY_TIMEOUT_SECONDS)

    def _enqueue_write(self, call_id: int, call: Call | None) -> asyncio.Event:
        written = self._queue[call_id][1] if call_id in self._queue else asyncio.Event()
        self._queue[call_id] = call, written
        if not self._is_writing:
            self._is_writing = True
            self._start_task(self._process_queue())
        return written

    def _start_task(self, coroutine: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(coroutine))
        task.add_done_callback(self._tasks.discard)

    async def _process_queue(self) -> None:
        try:
            while self._queue:
                call, written = self._queue.pop(call_id := next(iter(self._queue)))
                try:
                    if call is None:
                        await asyncio.to_thread(retained_results.remove_call, self._port, call_id)
                    else:
                        await self._write_call(call)
                except OSError as error:
                    self._report_error(error)
                written.set()
        finally:
            self._is_writing = False

    async def _write_call(self, call: Call) -> None:
        recorder = self._recorder
        if call.result_size > files.INLINE_BYTES:
            # The result's file can then be a hard link to history's.
            with suppress(TimeoutError):
                await asyncio.wait_for(recorder.flush_history(), HISTORY_TIMEOUT_SECONDS)
        stored = create_stored_call(call, self._host)
        entry = recorder.create_entry(call, recorder.create_records([call])[0])
        stores_secrets = self._config.settings.history.store_secrets

        def write_files() -> None:
            result = entry.result
            if not stores_secrets:
                result = redact_stored_call(stored, entry, recorder.history.redactor)
            retained_results.save_call(self._port, stored, result)

        await asyncio.to_thread(write_files)
        self._health.set_error(_TOPIC, None)

    def _report_error(self, error: OSError) -> None:
        self._health.set_error(
            _TOPIC,
            f"Cannot use {files.get_results_directory(self._port)}: {error.strerror}. Retained"
            " results last only until the hub exits. Check the free disk space and the"
            " permissions.",
        )


async def _call_when_set(event: asyncio.Event, callback: Callable[[], None]) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), SAVE_TIMEOUT_SECONDS)
    callback()
