"""Writes history in a background thread, so that disk stalls and errors do not affect calls."""

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from relay.config.settings import HistorySettings
from relay.storage.history import files
from relay.storage.history.entry import HistoryEntry, redact_entries
from relay.storage.history.redaction import Redactor
from relay.util import tuning
from relay.util.errors import UserError

# `store` and `schema` import sqlite3, which is slow, so they are loaded on the first write.
if TYPE_CHECKING:
    from relay.storage.history.store import HistoryStore

DoneCallback = Callable[[], None]

# Limits on the entries queued behind the batch that is being written. Above the byte limit calls
# are stored without their bodies, and above the call limit they are dropped.
MAX_BACKLOG_BYTES = 128 << 20
MAX_BACKLOG_CALLS = 50_000
# A busy hub would starve the writer thread of the GIL. So each time the backlog grows by this many
# calls, the hub blocks until the thread dequeues them or the timeout expires.
YIELD_INTERVAL_CALLS = 2000
YIELD_TIMEOUT_SECONDS = 0.05
RETRY_DELAY_SECONDS = 1.0
WARNING_DURATION_SECONDS = 300.0
CLOSE_TIMEOUT_SECONDS = 5.0


class HistoryWriter:
    """Call its methods from one thread. Callbacks may be invoked from the writer thread.

    `report_error` receives an error message, and None when the error is resolved.
    """

    def __init__(
        self,
        port: int,
        settings: HistorySettings,
        report_error: Callable[[str | None], None],
        *,
        max_backlog_bytes: int = MAX_BACKLOG_BYTES,
        max_backlog_calls: int = MAX_BACKLOG_CALLS,
        yield_interval_calls: int = YIELD_INTERVAL_CALLS,
    ) -> None:
        self._settings = settings
        self._max_backlog_bytes = max_backlog_bytes
        self._max_backlog_calls = max_backlog_calls
        self._yield_interval_calls = yield_interval_calls
        self.redactor = Redactor()
        self._executor = _BatchExecutor(port, report_error, self.redactor)
        self._thread: threading.Thread | None = None
        self._condition = threading.Condition()
        self._batch = _WriteBatch()
        self._is_busy = False
        self._is_closed = False

    @property
    def backlog_call_count(self) -> int:
        """The number of queued calls that the writer thread has not yet dequeued."""
        return len(self._batch.entries)

    def add_entries(self, entries: list[HistoryEntry]) -> None:
        """Queue `entries` for writing. An entry with an existing call id updates that call."""
        if not entries or not self._settings.enabled or self._is_closed:
            return
        with self._condition:
            batch = self._batch
            previous_count = len(batch.entries)
            if self._is_busy or batch.entries:
                batch.add_within_limits(entries, self._max_backlog_calls, self._max_backlog_bytes)
            else:
                # There is no backlog, so the limits do not apply.
                batch.entries = {entry.record.id: entry for entry in entries}
            self._wake_thread()
            interval = self._yield_interval_calls
            if len(batch.entries) // interval > previous_count // interval:
                self._condition.wait_for(lambda: self._batch is not batch, YIELD_TIMEOUT_SECONDS)

    def apply_settings(self, settings: HistorySettings) -> None:
        with self._condition:
            has_changed, self._settings = settings != self._settings, settings
            if has_changed and self._thread:
                self._wake_thread()

    def flush(self, on_done: DoneCallback) -> None:
        """Call `on_done` when every queued entry has been written, or has failed."""
        if self._thread is None or self._is_closed:
            on_done()
            return
        with self._condition:
            self._batch.callbacks.append(on_done)
            self._wake_thread()

    def clear(self, on_done: DoneCallback) -> None:
        """Delete all history, including queued entries, and then call `on_done`."""
        if self._is_closed:
            on_done()
            return
        with self._condition:
            self._batch = _WriteBatch([*self._batch.callbacks, on_done], should_erase=True)
            self._wake_thread()

    def close(self) -> None:
        """Write the queued entries, waiting at most `CLOSE_TIMEOUT_SECONDS`."""
        with self._condition:
            self._is_closed = True
            self._condition.notify()
        if self._thread:
            self._thread.join(CLOSE_TIMEOUT_SECONDS)

    def _wake_thread(self) -> None:
        self._batch.is_ready = True
        self._condition.notify()
        if self._thread is None:
            self._thread = threading.Thread(target=self._run_thread, name="history", daemon=True)
            self._thread.start()

    def _run_thread(self) -> None:
        tuning.lower_thread_priority()
        is_closed = False
        while not is_closed:
            with self._condition:
                if self._executor.error_message:
                    self._condition.wait_for(
                        lambda: self._batch.callbacks or self._is_closed, RETRY_DELAY_SECONDS
                    )
                self._is_busy = False
                # Wake periodically, to prune old calls and expire warnings in an idle hub.
                self._condition.wait_for(
                    lambda: self._batch.is_ready or self._is_closed, WARNING_DURATION_SECONDS
                )
                batch, self._batch = self._batch, _WriteBatch()
                self._is_busy, is_closed = True, self._is_closed
                self._condition.notify()
            self._executor.execute_batch(batch, self._settings)
            batch.entries.clear()
            for on_done in batch.callbacks:
                on_done()
        self._executor.close()


class _WriteBatch:
    """The work queued for the writer thread's next iteration."""

    def __init__(
        self, callbacks: list[DoneCallback] | None = None, *, should_erase: bool = False
    ) -> None:
        self.callbacks = callbacks or []
        self.should_erase = should_erase
        self.is_ready = False
        self.entries: dict[int, HistoryEntry] = {}
        self.dropped_body_count = self.dropped_call_count = 0
        self._entry_sizes: dict[int, int] = {}
        self._total_bytes = 0

    def add_within_limits(
        self, entries: list[HistoryEntry], max_calls: int, max_bytes: int
    ) -> None:
        for entry in entries:
            record = entry.record
            if len(self.entries) >= max_calls and record.id not in self.entries:
                self.dropped_call_count += 1
                continue
            self._total_bytes -= self._entry_sizes.pop(record.id, 0)
            size = record.size + entry.request_bytes
            if self._total_bytes + size > max_bytes:
                self.entries[record.id] = HistoryEntry(record, has_body=False)
                self.dropped_body_count += 1
            else:
                self.entries[record.id] = entry
                self._entry_sizes[record.id] = size
                self._total_bytes += size


class _BatchExecutor:
    """Runs in the writer thread: opens the store on demand, and reports its errors."""

    def __init__(
        self, port: int, report_error: Callable[[str | None], None], redactor: Redactor
    ) -> None:
        self._port, self._redactor = port, redactor
        self._report_error = report_error
        self._store: HistoryStore | None = None
        self._reported_message: str | None = None
        # An error persists until a write succeeds. A warning describes a past event.
        self.error_message: str | None = None
        self._warning: str | None = None
        self._warning_expiry = 0.0
        self._lost_call_count = self._dropped_body_count = self._dropped_call_count = 0

    def execute_batch(self, batch: _WriteBatch, settings: HistorySettings) -> None:
        if batch.should_erase or time.monotonic() > self._warning_expiry:
            self._warning, self._dropped_body_count, self._dropped_call_count = None, 0, 0
        if batch.dropped_body_count or batch.dropped_call_count:
            self._dropped_body_count += batch.dropped_body_count
            self._dropped_call_count += batch.dropped_call_count
            self._set_warning(
                f"The disk is too slow for history: dropped {self._dropped_call_count:,} calls"
                f" and the arguments and results of {self._dropped_body_count:,} more."
            )
        try:
            if batch.should_erase:
                self.close()
                files.erase_history(self._port)
            if batch.entries or self._store:
                self._write_with_recovery(list(batch.entries.values()), settings)
            if batch.entries or batch.should_erase or not settings.enabled:
                self.error_message, self._lost_call_count = None, 0
            if not settings.enabled:
                self.close()
        except UserError as error:
            self.close()
            self.error_message = f"History is not being recorded: {error}"
        except Exception as error:
            self.close()
            self._lost_call_count += len(batch.entries)
            self.error_message = (
                f"Cannot {'clear' if batch.should_erase else 'write'} history in"
                f" {files.get_history_directory(self._port)}: {error}. Calls still run, but"
                f" {self._lost_call_count:,} were not recorded."
                " Check the disk's free space and the directory's permissions."
            )
        if (message := self.error_message or self._warning) != self._reported_message:
            self._reported_message = message
            self._report_error(message)

    def close(self) -> None:
        store, self._store = self._store, None
        if store:
            store.close()

    def _write_with_recovery(self, entries: list[HistoryEntry], settings: HistorySettings) -> None:
        from relay.storage.history import schema

        if not settings.store_secrets:
            entries = redact_entries(entries, self._redactor)
        try:
            self._write_and_prune(entries, settings)
        except Exception as error:
            if not schema.is_corruption_error(error):
                raise
            self.close()
            directory = files.quarantine_history(self._port)
            self._set_warning(
                f"History was damaged ({error}), so a new one was started."
                f" The damaged history is in {directory}."
            )
            self._write_and_prune(entries, settings)

    def _write_and_prune(self, entries: list[HistoryEntry], settings: HistorySettings) -> None:
        from relay.storage.history.store import HistoryStore

        if self._store and self._store.is_database_deleted():
            self.close()
        self._store = self._store or HistoryStore(self._port)
        if entries:
            self._store.write_entries(entries)
        self._store.prune_calls(settings, time.time())

    def _set_warning(self, warning: str) -> None:
        self._warning, self._warning_expiry = warning, time.monotonic() + WARNING_DURATION_SECONDS
