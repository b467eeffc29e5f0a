"""The calls in memory: the recent ones, and those that match the filter."""

from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Iterable

from msgspec.structs import replace

from app.dashboard.model.stats import CallStats
from relay.protocol.hub.records import OPEN_STATES, CallRecord
from relay.storage.history.filter import CallFilter

MAX_RECENT_CALLS = 10_000
FILTER_BATCH_SIZE = 500
MAX_VISIBLE_CALLS = 50_000
DISCONNECTED_MESSAGE = "The hub disconnected before it responded."


class CallLog:
    """`visible` is sorted newest first and has no gaps: history continues where it ends."""

    def __init__(self) -> None:
        self.filter = CallFilter.parse("")
        self.visible: list[CallRecord] = []
        self.open_calls: dict[int, CallRecord] = {}
        self.held_calls: dict[int, CallRecord] = {}
        self.stats = CallStats()
        self.update_count = 0
        self.has_older = False  # whether history may have matches after `visible`
        # Incremented when `visible` is reset, so that a page requested earlier is discarded.
        self.generation = 0
        # Not a BoundedDict: an update must not delay eviction, or a gap would form.
        self._recent: OrderedDict[int, CallRecord] = OrderedDict()
        self._unfiltered_ids: list[int] = []

    def __bool__(self) -> bool:
        return bool(self._recent or self.visible)

    @property
    def first_held_call(self) -> CallRecord | None:
        return next(iter(self.held_calls.values()), None)

    @property
    def last_visible_id(self) -> int | None:
        return self.visible[-1].id if self.visible else None

    def get_call(self, call_id: int) -> CallRecord | None:
        return self.open_calls.get(call_id) or self._recent.get(call_id)

    def find_previous_call(self, call: CallRecord) -> CallRecord | None:
        """Return the latest earlier successful call to the same tool."""
        earlier_calls = (
            other
            for other in (*self._recent.values(), *self.visible)
            if other.id < call.id
            and (other.tool, other.room, other.state) == (call.tool, call.room, "ok")
        )
        return max(earlier_calls, key=lambda other: other.id, default=None)

    def update_calls(self, calls: Iterable[CallRecord]) -> None:
        """Add new calls and replace changed ones."""
        for call in calls:
            self.update_count += 1
            previous = self.get_call(call.id)
            had_ended = previous is not None and previous.state not in OPEN_STATES
            if had_ended and call.state in OPEN_STATES:
                continue
            self._recent[call.id] = call
            if len(self._recent) > MAX_RECENT_CALLS:
                self._recent.popitem(last=False)
            if call.state == "held":
                self.held_calls[call.id] = call
            else:
                self.held_calls.pop(call.id, None)
            if call.state in OPEN_STATES:
                self.open_calls[call.id] = call
            else:
                self.open_calls.pop(call.id, None)
                if not had_ended:
                    self.stats.add_call(call)
            self._update_visible_call(call)

    def merge_latest_page(self, newest_first: list[CallRecord]) -> None:
        """Merge the latest history page after connecting. Open calls come from the hub instead."""
        self.update_calls(call for call in reversed(newest_first) if call.state not in OPEN_STATES)
        if newest_first:
            # There may be a gap between this page and the calls received before a disconnection.
            del self.visible[self._find_index(newest_first[-1].id - 1) :]
            self._recent = OrderedDict(
                sorted(item for item in self._recent.items() if item[0] >= newest_first[-1].id)
            )
        self._start_generation()

    def append_page(self, page: list[CallRecord], has_more: bool) -> None:
        """Append the history page that follows `visible`."""
        self.visible += filter(
            self.filter.matches, (self.get_call(call.id) or call for call in page)
        )
        self.has_older = has_more

    def discard_open_calls(self, ended_ids: set[int]) -> None:
        """Remove open calls whose final update was missed. History has their outcome."""
        for call_id in ended_ids & self.open_calls.keys():
            call = self.open_calls.pop(call_id)
            self.held_calls.pop(call_id, None)
            self._recent.pop(call_id, None)
            self.visible[:] = (other for other in self.visible if other is not call)

    def set_filter(self, text: str) -> None:
        self.filter = CallFilter.parse(text)
        self.visible = []
        self._start_generation()
        self._unfiltered_ids = sorted(self._recent.keys() | self.open_calls.keys())
        self.filter_next_batch()

    def filter_next_batch(self) -> bool:
        """Apply the filter to one batch of calls, small enough not to delay a key press.

        Returns False if no calls in memory remain, so that history is queried next.
        """
        batch = self._unfiltered_ids[-FILTER_BATCH_SIZE:]
        del self._unfiltered_ids[-FILTER_BATCH_SIZE:]
        for call in map(self.get_call, reversed(batch)):
            if call and self.filter.matches(call):
                self._update_visible_call(call)
        return bool(batch)

    def trim_visible(self, max_count: int) -> None:
        if len(self.visible) > max_count:
            self.has_older, self._unfiltered_ids = True, []
            del self.visible[max_count:]

    def mark_open_calls_unknown(self, now: float) -> None:
        """Mark all open calls as `unknown` after the hub connection is lost."""
        open_calls = list(self.open_calls.values())
        self.update_calls(
            replace(call, state="unknown", message=DISCONNECTED_MESSAGE, seconds=now - call.started)
            for call in open_calls
        )

    def clear(self) -> None:
        self._recent.clear()
        self.stats = CallStats()
        self.set_filter(self.filter.text)

    def _start_generation(self) -> None:
        self.has_older, self._unfiltered_ids = True, []
        self.generation += 1

    def _find_index(self, call_id: int) -> int:
        return bisect_left(self.visible, -call_id, key=lambda call: -call.id)

    def _update_visible_call(self, call: CallRecord) -> None:
        index = self._find_index(call.id)
        is_listed = index < len(self.visible) and self.visible[index].id == call.id
        self.visible[index : index + is_listed] = [call] if self.filter.matches(call) else []
