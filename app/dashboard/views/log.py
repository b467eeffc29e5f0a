"""The hub's events, and the raw frames while this view is open."""

from typing import Any

from textual.app import ComposeResult
from textual.widget import Widget

from app.dashboard.hub_connection import DashboardConnection
from app.dashboard.model.state import DashboardState
from app.dashboard.views.view import DashboardView, format_follow_status
from widgets.common.panes import ListPane
from widgets.common.spans import BOLD, MUTED, WARNING, truncate_to_width
from widgets.details.text_pane import TextPane
from widgets.lists.log_list import LogEntry, LogList

KIND_TITLES = {"event": "Event of", "in": "Frame from", "out": "Frame to"}


class LogView(DashboardView):
    TITLE = "Log"
    DEFAULT_CSS = """
    LogView > ListPane { height: 3fr; }
    LogView > TextPane { height: 2fr; }
    """

    def __init__(self, state: DashboardState, hub: DashboardConnection) -> None:
        super().__init__(state, hub)
        self.rows = LogList()
        self.pane = ListPane(self.rows, "Search the log")
        self.text_pane = TextPane()
        self._shows_frames = True
        self._displayed_entry: LogEntry | None = None

    def compose(self) -> ComposeResult:
        yield self.pane
        yield self.text_pane

    @property
    def detail_pane(self) -> Widget:
        return self.text_pane

    def activate(self) -> None:
        self.hub.watch_frames(self._shows_frames)
        super().activate()

    def deactivate(self) -> None:
        """Stop frame capture, which costs the hub CPU time."""
        self.hub.watch_frames(False)

    def toggle_frames(self) -> None:
        self._shows_frames = not self._shows_frames
        self.hub.watch_frames(self._shows_frames)

    def go_back(self) -> bool:
        if not super().go_back():
            self.rows.resume_following()
        return True

    def apply_search(self, pane: ListPane[Any], text: str) -> None:
        self.state.log.query = text
        self.rows.resume_following()

    def redraw(self) -> None:
        log = self.state.log
        self.rows.empty_message = "No matches." if log.query else "No events yet."
        self.rows.set_rows(log.visible)
        title = "Events and frames" if log.shows_frames else "Events"
        dropped_label = f" · {log.dropped_count:,} dropped" if log.dropped_count else ""
        self.pane.set_titles(
            [(title, BOLD), (f" {len(log.visible):,}", MUTED), (dropped_label, WARNING)],
            format_follow_status(self.rows),
        )
        if (row := self.rows.selected) is not self._displayed_entry:
            self._displayed_entry = row
            entry_title = (
                f"{KIND_TITLES[row.line.kind]} {row.line.peer or 'the hub'}" if row else ""
            )
            self.text_pane.set_titles([(truncate_to_width(entry_title, 80), BOLD)] if row else [])
            self.text_pane.show_text(row.line.text if row else "")
