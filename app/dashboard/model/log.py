"""The hub's most recent events and frames."""

from collections import deque

from relay.protocol.hub.records import LogEvent, LogLine
from widgets.lists.log_list import LogEntry

MAX_EVENTS = 2_000
MAX_FRAMES = 3_000


class LogModel:
    """Events and frames have separate limits, so that frames never evict an event."""

    def __init__(self) -> None:
        self.shows_frames = False
        self.query = ""
        self.dropped_count = 0
        self._events: deque[LogEntry] = deque(maxlen=MAX_EVENTS)
        self._frames: deque[LogEntry] = deque(maxlen=MAX_FRAMES)
        self._line_count = 0
        self._skip_until = 0.0
        self._visible_cache: tuple[object, list[LogEntry]] = None, []

    def skip_replayed_events(self) -> None:
        """Skip the known events that the hub sends again after a reconnection."""
        self._skip_until = self._events[-1].line.time if self._events else 0

    def apply_event(self, log: LogEvent) -> None:
        self.dropped_count += log.dropped
        for line in log.lines:
            if line.time > self._skip_until:
                self._line_count += 1
                buffer = self._events if line.kind == "event" else self._frames
                buffer.append(LogEntry(self._line_count, line))

    def list_peer_events(self, peer: str, max_count: int) -> list[LogLine]:
        return [row.line for row in self._events if row.line.peer == peer][-max_count:]

    @property
    def visible(self) -> list[LogEntry]:
        """The entries that match `query`, newest first."""
        cache_key = self._line_count, self.query, self.shows_frames
        if self._visible_cache[0] != cache_key:
            rows = [*self._events, *(self._frames if self.shows_frames else ())]
            for word in self.query.casefold().split():
                rows = [
                    row for row in rows if word in f"{row.line.peer} {row.line.text}".casefold()
                ]
            self._visible_cache = cache_key, sorted(rows, key=lambda row: -row.sequence_number)
        return self._visible_cache[1]
