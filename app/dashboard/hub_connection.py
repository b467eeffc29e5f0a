"""The dashboard's connection to the hub, and its history queries."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from app.dashboard.model.calls import MAX_VISIBLE_CALLS
from app.dashboard.model.state import DashboardState
from relay.hub_client.watcher import HubWatcher
from relay.protocol.hub import commands
from relay.protocol.hub.records import CallBody, CallRecord, CallsEvent, Event, InputRequestEvent
from relay.storage.history.reader import HistoryReader
from relay.util.errors import UserError

T = TypeVar("T")

HISTORY_PAGE_SIZE = 2_000


class DashboardConnection:
    """Applies hub events and history pages to `state`.

    `on_change` is called after each update, and `on_input_request` with each input request.
    """

    def __init__(
        self,
        state: DashboardState,
        on_change: Callable[[], None],
        on_input_request: Callable[[InputRequestEvent], None],
    ) -> None:
        self._state, self._on_change, self._on_input_request = state, on_change, on_input_request
        self._watcher = HubWatcher(state.port, self._on_event, self._on_connection_change)
        self._history = HistoryReader(state.port)
        self._needs_resync = False
        self._history_requested = asyncio.Event()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watcher.run())
            tasks.create_task(self._serve_history_requests())

    async def send_command(self, command: commands.Command[T]) -> T:
        return await self._watcher.send_command(command)

    def watch_frames(self, is_enabled: bool) -> None:
        self._state.log.shows_frames = is_enabled
        self._watcher.watch_frames(is_enabled)

    async def fetch_body(self, call: CallRecord) -> CallBody | None:
        """Return the body of `call`, or None if neither the hub nor history stores it."""
        body = (
            await self.send_command(commands.GetCall(call.id)) if self._state.live_status else None
        )
        return body or await asyncio.to_thread(self._history.read_body, call.id)

    def request_older_calls(self) -> None:
        calls = self._state.calls
        if (
            calls.has_older
            and len(calls.visible) < MAX_VISIBLE_CALLS
            and not self._state.history_error
        ):
            self._history_requested.set()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, InputRequestEvent):
            self._on_input_request(event)
            return
        self._state.apply_event(event)
        if isinstance(event, CallsEvent) and event.dropped:
            self._request_resync()
        self._on_change()

    def _on_connection_change(self, error: str | None) -> None:
        self._state.set_connection_error(error)
        if error is None:
            self._request_resync()
        self._on_change()

    def _request_resync(self) -> None:
        self._needs_resync = True
        self._history_requested.set()

    async def _serve_history_requests(self) -> None:
        """Run one query at a time, so that typing a filter does not queue one for each key."""
        while await self._history_requested.wait():
            self._history_requested.clear()
            try:
                await (self._resync_calls() if self._needs_resync else self._load_older_calls())
                self._state.history_error = None
            except UserError as error:
                self._state.history_error = str(error) if self._state.live_status else None
                self._state.calls.has_older = False
            self._on_change()

    async def _resync_calls(self) -> None:
        self._needs_resync = False
        calls = self._state.calls
        previously_open_ids = set(calls.open_calls)
        still_open = await self.send_command(commands.GetOpenCalls())
        calls.update_calls(call for call in still_open if call.id not in calls.open_calls)
        await self.send_command(commands.FlushHistory())
        calls.merge_latest_page(
            await asyncio.to_thread(self._history.read_page, limit=HISTORY_PAGE_SIZE)
        )
        calls.discard_open_calls(previously_open_ids - {call.id for call in still_open})

    async def _load_older_calls(self) -> None:
        calls = self._state.calls
        while calls.filter_next_batch():
            await asyncio.sleep(0.01)
        generation, call_filter, last_id = calls.generation, calls.filter, calls.last_visible_id
        page = await asyncio.to_thread(
            self._history.read_page, call_filter, last_id, HISTORY_PAGE_SIZE
        )
        if (generation, last_id) == (calls.generation, calls.last_visible_id):
            calls.append_page(page, has_more=len(page) == HISTORY_PAGE_SIZE)
