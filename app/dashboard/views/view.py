"""The base class of the views."""

from typing import Any, ClassVar

from textual.widget import Widget
from textual.widgets import Input

from app.dashboard.hub_connection import DashboardConnection
from app.dashboard.model.state import DashboardState
from widgets.common.panes import ListPane
from widgets.common.row_list import FollowingList
from widgets.common.spans import MUTED, WARNING, Line, format_hint


class DashboardView(Widget):
    """A searchable list, and a pane with the details of its selected row."""

    TITLE: ClassVar[str]
    DEFAULT_CSS = "DashboardView { height: 1fr; }"

    pane: ListPane[Any]

    def __init__(self, state: DashboardState, hub: DashboardConnection) -> None:
        super().__init__()
        self.state, self.hub = state, hub

    @property
    def detail_pane(self) -> Widget:
        raise NotImplementedError

    def redraw(self) -> None:
        raise NotImplementedError

    def apply_search(self, pane: ListPane[Any], text: str) -> None:
        """Handle a change to the text in the search box of `pane`."""

    def activate(self) -> None:
        self.screen.set_focus(self.pane.rows)

    def focus_next_pane(self) -> None:
        if self.detail_pane.has_focus_within:
            self.screen.set_focus(self.pane.rows)
        else:
            self.detail_pane.focus()

    def deactivate(self) -> None:
        """Called before another view replaces this one."""

    def go_back(self) -> bool:
        """Undo one navigation step. Return False if there is none."""
        if self.detail_pane.has_focus_within:
            self.activate()
            return True
        return self.pane.clear_search()

    def on_input_changed(self, event: Input.Changed) -> None:
        if isinstance(event.input.parent, ListPane):
            self.apply_search(event.input.parent, event.value)


def format_follow_status(rows: FollowingList[Any]) -> Line:
    if rows.is_following:
        return []
    status = (
        (f"↑ {rows.new_row_count:,} new  ", WARNING) if rows.new_row_count else ("paused  ", MUTED)
    )
    return [status, *format_hint("f", "follow")[:-1]]
