"""Retains the calls that outlive their request: slow, disconnected or truncated ones."""

from collections.abc import Callable
from typing import NamedTuple

from relay.core.calls.call_table import CallTable
from relay.core.model.call import Call
from relay.core.model.host import Host
from relay.core.model.hub_state import HubConfig
from relay.core.model.signal import Signal
from relay.core.model.source import Source
from relay.protocol.hub.records import CallState

MAX_RETAINED_CALLS = 2_000
MAX_RETAINED_BYTES = 160 << 20
# A tab's call that runs this long is archived, so that the next hub can accept its response.
SLOW_CALL_SECONDS = 0.2
MAX_SLOW_CALLS = 64


class ResultArchive:
    """Saves calls for the next hub. This base class saves nothing."""

    def save_call(self, call: Call, on_saved: Callable[[], None] | None = None) -> None:
        """`on_saved` runs when the call is saved, or after a short timeout."""
        if on_saved:
            on_saved()

    def remove_call(self, call_id: int) -> None:
        pass

    def load_result(self, call: Call, on_loaded: Callable[[], None]) -> None:
        """Set `outcome.result` of a restored call. It stays None if it cannot be read."""
        on_loaded()


class _RetainedCall(NamedTuple):
    call: Call
    expires_at: float
    size: int
    archived_state: CallState


class ResultStore:
    def __init__(
        self, host: Host, config: HubConfig, calls: CallTable, max_calls: int = MAX_RETAINED_CALLS
    ) -> None:
        self._host, self._config, self._calls = host, config, calls
        self._max_calls = max_calls
        self.archive = ResultArchive()
        self.tracked_ids: set[int] = set()  # of the calls that are retained when they finish
        self.tracked_call_finished: Signal[Call] = Signal()
        self._slow_ids: set[int] = set()
        self._retained: dict[int, _RetainedCall] = {}  # in order of expiry
        self._retained_by_request_id: dict[object, Call] = {}
        self._retained_bytes = 0

    def find_call(self, call_id: int) -> Call | None:
        """An open or retained call."""
        if call := self._calls.open.get(call_id):
            return call
        retained = self._retained.get(call_id)
        return retained.call if retained else None

    def find_disconnected_call(self, source: Source, request_id: object) -> Call | None:
        """The call to which `source` responds late, on a new connection or to a new hub."""
        call = self._retained_by_request_id.get(request_id)
        is_match = call and call.state == "unknown" and call.source and call.source.id == source.id
        return call if is_match else None

    def track_call(self, call: Call) -> None:
        """Retain the call's outcome, since no request may be there to receive it."""
        self.tracked_ids.add(call.id)

    def track_detached_call(self, call: Call) -> None:
        self.track_call(call)
        self.archive.save_call(call)

    def archive_slow_call(self, call: Call) -> None:
        is_new = call.id not in self._slow_ids and len(self._slow_ids) < MAX_SLOW_CALLS
        if is_new and call.client_request and call.source and call.source.is_tab:
            self._slow_ids.add(call.id)
            self.archive.save_call(call)
            call.client.save_call_id(call.client_request, call.id)

    def retain_call(self, call: Call, on_saved: Callable[[], None] | None = None) -> None:
        """Retain a finished call for `keep_results` seconds from now, and archive it."""
        retained = self._retained.get(call.id)
        is_archived = retained and retained.archived_state == call.state
        self.restore_call(call, self._config.settings.calls.keep_results)
        if not is_archived and call.id in self._retained:
            self.archive.save_call(call, on_saved)
        elif on_saved:
            on_saved()

    def restore_call(self, call: Call, lifetime: float) -> None:
        """Retain a call that is archived already. No earlier call may expire after it."""
        self._release_call(call.id)
        size, expires_at = call.size + call.result_size, self._host.now() + lifetime
        self._retained[call.id] = _RetainedCall(call, expires_at, size, call.state)
        self._retained_by_request_id[call.request_id] = call
        self._retained_bytes += size
        if call.state == "unknown":
            self.track_call(call)
        while len(self._retained) > self._max_calls or self._retained_bytes > MAX_RETAINED_BYTES:
            self._evict_call(next(iter(self._retained)))

    def on_call_finished(self, call: Call) -> None:
        if call.id in self._slow_ids:
            self._slow_ids.remove(call.id)
            self.archive.remove_call(call.id)
        if call.id in self.tracked_ids:
            self.tracked_ids.remove(call.id)
            self.retain_call(call)
            self.tracked_call_finished.emit(call)

    def tick(self, now: float) -> None:
        while self._retained and (oldest := next(iter(self._retained.values()))).expires_at <= now:
            self._evict_call(oldest.call.id)

    def _evict_call(self, call_id: int) -> None:
        self._release_call(call_id)
        self.tracked_ids.discard(call_id)
        self.archive.remove_call(call_id)

    def _release_call(self, call_id: int) -> None:
        if retained := self._retained.pop(call_id, None):
            self._retained_bytes -= retained.size
            self._retained_by_request_id.pop(retained.call.request_id, None)
