"""One row for each call, newest first."""

from bisect import bisect_left

from relay.protocol.hub.records import OPEN_STATES, CallRecord
from widgets.common import units
from widgets.common.row_list import FollowingList
from widgets.common.spans import (
    ACCENT,
    DEFAULT_STYLE,
    MUTED,
    STATE_STYLES,
    WARNING,
    Line,
    justify_line,
    pad_to_width,
)

# A narrower row omits the note.
MIN_WIDTH_FOR_NOTE = 64


def format_progress_bar(call: CallRecord, width: int) -> Line:
    if call.state != "running" or call.progress is None:
        return []
    if not call.total or call.total < 0:
        return [(f"{call.progress:g}", ACCENT)]
    filled_width = round(width * min(max(call.progress / call.total, 0), 1))
    return [("━" * filled_width, ACCENT), ("─" * (width - filled_width), MUTED)]


def format_call_note(call: CallRecord) -> Line:
    """Return the text after the state: the progress, error or argument preview."""
    style = STATE_STYLES[call.state]
    if call.state == "held":
        return [(call.preview, MUTED)]
    if call.state in OPEN_STATES:
        bar = format_progress_bar(call, 8)
        return [*bar, (" " * bool(bar) + (call.message or call.preview), MUTED)]
    if call.state == "ok":
        return [("" if call.preview == "{}" else call.preview, MUTED)]
    if call.code and call.code != call.state:
        return [(call.code, style), (f"  {call.message}", MUTED)]
    return [(call.message, style)]


class CallList(FollowingList[CallRecord]):
    now = 0.0
    first_held_call: CallRecord | None = None
    marked_call: CallRecord | None = None

    def get_row_key(self, row: CallRecord) -> int:
        return row.id

    def find_row_index(self, row: CallRecord) -> int | None:
        index = bisect_left(self.rows, -row.id, key=lambda call: -call.id)
        return index if index < len(self.rows) and self.rows[index].id == row.id else None

    def get_follow_index(self) -> int:
        # The details pane must show the call that the approval keys act on.
        return (self.find_row_index(self.first_held_call) or 0) if self.first_held_call else 0

    def format_row(self, row: CallRecord, width: int) -> Line:
        is_wide = width >= MIN_WIDTH_FOR_NOTE
        tool = ("◆ " if self.marked_call and row.id == self.marked_call.id else "") + row.tool
        client = f"{row.room}/{row.client}" if row.room else row.client
        client_width = min(width // 10 + 4, 22) if is_wide else max(width - 42, 6)
        line: Line = [
            (units.format_timestamp(row.started, self.now) + " ", MUTED),
            (pad_to_width(client, client_width) + " ", MUTED),
            (pad_to_width(tool, min(width // 6 + 4, 32) if is_wide else 13) + " ", DEFAULT_STYLE),
            (f"{row.state:<8}", STATE_STYLES[row.state]),
        ]
        seconds = self.now - row.started if row.seconds is None else row.seconds
        duration = "" if row.state in ("refused", "cancelled") else units.format_duration(seconds)
        if not is_wide:
            code = row.code if row.state == "refused" else ""
            suffix = (
                [(f"{duration:>6} ", MUTED), *format_progress_bar(row, 3)]
                if duration
                else [(code, WARNING)]
            )
            return justify_line([*line, *suffix], [], width)
        line += [(duration.rjust(16 - len(line[-1][0])) + "  ", MUTED), *format_call_note(row)]
        size_text = f"{units.format_size(row.size):>8}" if width >= 100 and row.size else ""
        return justify_line(line, [(size_text, MUTED)], width)
