"""The hub's events and raw frames, newest first."""

import time
from bisect import bisect_left

from msgspec import Struct

from relay.protocol.hub.records import LogLine
from widgets.common.row_list import FollowingList
from widgets.common.spans import (
    ACCENT,
    DEFAULT_STYLE,
    MUTED,
    SUCCESS,
    Line,
    justify_line,
    pad_to_width,
)

KIND_MARKERS = {"event": ("  · ", MUTED), "in": (" in ", SUCCESS), "out": ("out ", ACCENT)}


class LogEntry(Struct, gc=False):
    sequence_number: int
    line: LogLine


class LogList(FollowingList[LogEntry]):
    def get_row_key(self, row: LogEntry) -> int:
        return row.sequence_number

    def find_row_index(self, row: LogEntry) -> int | None:
        index = bisect_left(
            self.rows, -row.sequence_number, key=lambda other: -other.sequence_number
        )
        return index if index < len(self.rows) and self.rows[index] is row else None

    def format_row(self, row: LogEntry, width: int) -> Line:
        line = row.line
        timestamp = time.strftime("%H:%M:%S", time.localtime(line.time))
        left = [
            (f"{timestamp}.{int(line.time % 1 * 1000):03} ", MUTED),
            (pad_to_width(line.peer or "hub", 12 if width < 100 else 20) + " ", MUTED),
            KIND_MARKERS[line.kind],
            (line.text, DEFAULT_STYLE if line.kind == "event" else MUTED),
        ]
        return justify_line(left, [], width)
