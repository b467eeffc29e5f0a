"""The tabs, servers and clients of all rooms, and the pending and trusted origins."""

from textual.app import ComposeResult
from textual.widget import Widget

from app.dashboard.hub_connection import DashboardConnection
from app.dashboard.model.state import DashboardState
from app.dashboard.views.view import DashboardView
from relay.protocol.hub.records import SourceRecord
from widgets.common import units
from widgets.common.panes import DetailPanel, ListPane
from widgets.common.spans import BOLD, DEFAULT_STYLE, HEADING, MUTED, Line, truncate_to_width
from widgets.lists.connection_list import (
    ConnectionList,
    describe_connection,
    get_connection_title,
    list_connections,
)

MAX_EVENTS = 100


class ConnectionsView(DashboardView):
    TITLE = "Connections"
    DEFAULT_CSS = """
    ConnectionsView > ListPane { height: 2fr; }
    ConnectionsView > DetailPanel { height: 3fr; }
    """

    def __init__(self, state: DashboardState, hub: DashboardConnection) -> None:
        super().__init__(state, hub)
        self.rows = ConnectionList()
        self.pane = ListPane(self.rows, "Search by name, room or state")
        self.panel = DetailPanel()

    def compose(self) -> ComposeResult:
        yield self.pane
        yield self.panel

    @property
    def detail_pane(self) -> Widget:
        return self.panel

    def redraw(self) -> None:
        status, query = self.state.live_status, self.pane.search_box.value
        self.rows.empty_message = (
            "No matches." if query else "Nothing is connected. Press p for instructions."
        )
        self.rows.set_rows(list_connections(status, query) if status else [])
        self.pane.set_titles([("Connections", BOLD), (f" {len(self.rows.rows)}", MUTED)])
        row = self.rows.selected
        if status is None or row is None:
            self.panel.set_titles([])
            self.panel.show_lines([])
            return
        lines = describe_connection(row, status)
        if isinstance(row, SourceRecord):
            lines += self._format_events(row)
        self.panel.set_titles([(truncate_to_width(get_connection_title(row), 80), BOLD)])
        self.panel.show_lines(lines, self.rows.get_row_key(row))

    def _format_events(self, source: SourceRecord) -> list[Line]:
        events, now = self.state.log.list_peer_events(source.id, MAX_EVENTS), self.state.clock()
        # Newest first, but lines of the same second keep their order, so tracebacks are readable.
        lines: list[Line] = [
            [(f"{units.format_timestamp(event.time, now)}  ", MUTED), (event.text, DEFAULT_STYLE)]
            for event in sorted(events, key=lambda event: -int(event.time))
        ]
        heading = "Events and stderr" if source.kind == "server" else "Events"
        return [[], [(heading, HEADING)], *lines] if lines else []
