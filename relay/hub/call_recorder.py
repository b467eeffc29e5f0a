"""Converts calls into records for history and dashboards, in batches and after their responses."""

import asyncio
from collections.abc import Callable
from itertools import islice
from typing import Any

from msgspec import Raw

from relay.core.model.call import Call
from relay.core.relay import Relay
from relay.protocol import jsonrpc
from relay.protocol.hub.records import CallBody, CallRecord, CallState
from relay.storage.history.entry import PREVIEW_CHARACTERS, HistoryEntry
from relay.storage.history.writer import HistoryWriter

# Recent calls stay in memory for dashboards, which cannot read them if history is off.
MAX_RECENT_CALLS = 1000
MAX_RECENT_BYTES = 32 << 20
_MAX_NAME_LENGTH = 2048
# Larger arguments are abbreviated before they are encoded for a preview.
_MAX_ENCODED_BYTES = 20_000
_PREVIEW_DEPTH, _PREVIEW_ITEMS = 4, 8

RecordListener = Callable[[list[CallRecord]], None]


class CallRecorder:
    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._loop = asyncio.get_running_loop()
        config = relay.config
        self.history = HistoryWriter(config.port, config.settings.history, self._report_error)
        self._listener: RecordListener | None = None
        self._recent: dict[int, tuple[Call, int]] = {}  # each with its size
        self._recent_bytes = 0
        self._recorded_states: dict[int, CallState] = {}  # of the open calls

    def set_listener(self, listener: RecordListener | None) -> None:
        """Recent calls are kept only while there is a listener."""
        self._listener = listener
        if listener is None:
            self._clear_recent_calls()

    def record_changed_calls(self) -> None:
        if not (calls := self._relay.calls.pop_changed_calls()):
            return
        records, entries = self.create_records(calls), []
        for call, record in zip(calls, records, strict=True):
            if call.outcome:
                self._recorded_states.pop(call.id, None)
            elif self._recorded_states.get(call.id) == call.state:
                continue  # Progress alone is not written.
            else:
                self._recorded_states[call.id] = call.state
            entries.append(self.create_entry(call, record))
        self.history.add_entries(entries)
        if self._listener:
            self._listener(records)
            self._add_recent_calls(calls)

    def create_records(self, calls: list[Call]) -> list[CallRecord]:
        host = self._relay.host
        epoch_offset = host.wall_time() - host.now()
        return [
            CallRecord(
                call.id,
                epoch_offset + call.started_at,
                call.client.name,
                call.client.room,
                call.method,
                call.name[:_MAX_NAME_LENGTH],
                call.source.id if call.source else "",
                call.effect,
                call.state,
                call.outcome.error_code if call.outcome else "",
                call.outcome.finished_at - call.started_at if call.outcome else None,
                _create_preview(call) if call.arguments else "",
                call.message,
                call.progress,
                call.total,
                call.result_size,
                call.source.app if call.source else "",
            )
            for call in calls
        ]

    def create_entry(self, call: Call, record: CallRecord) -> HistoryEntry:
        outcome = call.outcome
        return HistoryEntry(
            record,
            call.arguments,
            outcome.result if outcome else None,
            outcome.error if outcome else None,
            call.size,
            call.original_arguments,
            self._get_secret_names(call),
        )

    def find_body(self, call_id: int) -> CallBody | None:
        """None if the call's body is no longer in memory."""
        recent = self._recent.get(call_id)
        call = recent[0] if recent else self._relay.results.find_call(call_id)
        if call is None or call.is_restored:
            return None
        result, error = (call.outcome.result, call.outcome.error) if call.outcome else (None, None)
        secret_names = sorted(self._get_secret_names(call)) or None
        parts = call.arguments, result, error, call.original_arguments, secret_names
        return CallBody(*(Raw(jsonrpc.encode(part)) for part in parts))

    async def flush_history(self) -> None:
        self.record_changed_calls()
        await self._wait_for_writer(self.history.flush)

    async def clear_history(self) -> None:
        self.record_changed_calls()
        self._clear_recent_calls()
        await self._wait_for_writer(self.history.clear)

    def _report_error(self, message: str | None) -> None:
        """Called on the history thread."""
        self._loop.call_soon_threadsafe(self._relay.health.set_error, "history", message)

    def _get_secret_names(self, call: Call) -> frozenset[str]:
        if call.tool:
            return call.tool.secret_names
        # It was rejected before it had a tool, and may have been meant for any.
        return self._relay.sources.get_catalog(call.client.scope).secret_names

    async def _wait_for_writer(self, operation: Callable[[Callable[[], None]], None]) -> None:
        done = asyncio.Event()

        def on_done() -> None:
            self._loop.call_soon_threadsafe(done.set)

        operation(on_done)
        await done.wait()

    def _add_recent_calls(self, calls: list[Call]) -> None:
        recent = self._recent
        for call in calls[-MAX_RECENT_CALLS:]:
            if call.outcome and call.id not in recent:
                recent[call.id] = call, (size := call.size + call.outcome.size)
                self._recent_bytes += size
        while len(recent) > MAX_RECENT_CALLS or (
            len(recent) > 1 and self._recent_bytes > MAX_RECENT_BYTES
        ):
            self._recent_bytes -= recent.pop(next(iter(recent)))[1]

    def _clear_recent_calls(self) -> None:
        self._recent, self._recent_bytes = {}, 0


def _create_preview(call: Call) -> str:
    arguments = call.arguments
    if call.size >= _MAX_ENCODED_BYTES:
        arguments = _abbreviate_value(arguments, _PREVIEW_DEPTH)
    return jsonrpc.encode(arguments)[:PREVIEW_CHARACTERS].decode(errors="ignore")


def _abbreviate_value(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return value[:PREVIEW_CHARACTERS]
    if isinstance(value, Raw):
        return bytes(memoryview(value)[1:PREVIEW_CHARACTERS]).decode(errors="ignore")
    if not isinstance(value, dict | list):
        return value
    if not depth:
        return "…"
    if isinstance(value, list):
        return [_abbreviate_value(item, depth - 1) for item in value[:_PREVIEW_ITEMS]]
    members = islice(value.items(), _PREVIEW_ITEMS)
    return {key: _abbreviate_value(item, depth - 1) for key, item in members}
