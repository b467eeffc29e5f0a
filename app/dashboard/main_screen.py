"""The main screen: the connection bar, the view names, one view, the notices and the key bar."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, cast

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input

from app.dashboard.context import Action
from app.dashboard.hub_connection import DashboardConnection
from app.dashboard.model.state import DashboardState
from app.dashboard.model.stats import BUCKET_SECONDS
from app.dashboard.notices import format_notices
from app.dashboard.views.connections import ConnectionsView
from app.dashboard.views.library import LibraryView
from app.dashboard.views.log import LogView
from app.dashboard.views.monitor import MonitorView
from app.dashboard.views.view import DashboardView
from relay.protocol.hub.records import CallRecord, RejectedOriginRecord, SourceRecord
from widgets.common.panes import BorderedPane, StatusLine
from widgets.common.row_list import RowList
from widgets.common.spans import (
    DEFAULT_STYLE,
    HEADING,
    MUTED,
    Line,
    format_key_bar,
    justify_line,
    measure_width,
)
from widgets.details import CallDetails
from widgets.status.connection_bar import format_connection_bar
from widgets.status.sparklines import format_call_sparklines

VIEWS: list[type[DashboardView]] = [MonitorView, ConnectionsView, LogView, LibraryView]
# Redraw interval for hub events and the timers of open calls. A key press redraws immediately.
REDRAW_SECONDS = 0.1
# Above this many call updates per redraw the rows are unreadable, and a longer interval leaves CPU
# time for key presses.
BUSY_UPDATE_COUNT = 25
BUSY_REDRAW_SECONDS = 0.33


def create_bindings(actions: Sequence[Action[Any]]) -> list[Binding]:
    # With priority, the search box gets the focus before the next key is read as a command.
    return [
        Binding(action.keys, f"run_entry({index})", priority=action.primary_key == "slash")
        for index, action in enumerate(actions)
        if action.keys
    ]


class MainScreen(Screen[None]):
    """Textual reads bindings from the class: a subclass sets them to `create_bindings(actions)`.

    `is_action_enabled` and `on_action` are called with an element of `actions`.
    """

    AUTO_FOCUS = ""
    ALLOW_IN_MAXIMIZED_VIEW = "StatusLine, #bottom"
    ESCAPE_TO_MINIMIZE = False

    def __init__(
        self,
        state: DashboardState,
        hub: DashboardConnection,
        actions: Sequence[Action[Any]],
        is_action_enabled: Callable[[Action[Any]], bool],
        on_action: Callable[[Action[Any]], None],
    ) -> None:
        super().__init__()
        self.state, self.hub = state, hub
        self._actions = actions
        self._is_action_enabled = is_action_enabled
        self._action_callback = on_action
        self.monitor = MonitorView(state, hub)
        self.view: DashboardView = self.monitor
        # The call and the peer in the notices. Keys act on these, never on a later arrival.
        self.held_call: CallRecord | None = None
        self.pending_peer: RejectedOriginRecord | SourceRecord | None = None
        self._views: dict[type[DashboardView], DashboardView] = {MonitorView: self.monitor}
        self._status_lines = [
            StatusLine(self._format_header, id="top"),
            StatusLine(self._format_footer, id="bottom"),
        ]
        self._redraw_timer: asyncio.TimerHandle | None = None
        self._is_redraw_pending = self._is_busy = False
        self._last_update_count = 0
        self._announced_call_ids: set[int] = set()

    @property
    def selected_call(self) -> CallRecord | None:
        """The selected call, if the call list is the active pane."""
        monitor = self.monitor
        is_active = self.view is monitor and monitor.pane is monitor.calls
        return monitor.selected_call if is_active else None

    @property
    def is_typing(self) -> bool:
        return self.focused is not None and self.focused.check_consume_key("a", "a")

    def compose(self) -> ComposeResult:
        yield from self._status_lines
        yield self.monitor

    async def open_view(self, view_class: type[DashboardView]) -> None:
        """Switch to a view, which is created on first use."""
        if view_class not in self._views:
            self._views[view_class] = view_class(self.state, self.hub)
            await self.mount(self._views[view_class])
        self.minimize()
        self.view.deactivate()
        self.view = self._views[view_class]
        for view in self._views.values():
            view.display = view is self.view
        self.view.activate()
        self.redraw()

    def toggle_zoom(self) -> None:
        ancestors = self.focused.ancestors if self.focused else []
        panes = (
            node
            for node in [self.focused, *ancestors]
            if isinstance(node, BorderedPane | CallDetails)
        )
        pane: Widget | None = next(panes, None)
        if self.maximized or pane is None:
            self.minimize()
        else:
            self.maximized = pane

    def go_back(self) -> None:
        if self.maximized:
            self.minimize()
        elif not self.view.go_back():
            self.call_next(self.open_view, MonitorView)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action != "run_entry":
            return True
        return self._is_action_enabled(self._actions[cast(int, parameters[0])])

    def action_run_entry(self, index: int) -> None:
        self._action_callback(self._actions[index])

    def request_redraw(self) -> None:
        """Schedule one redraw within the redraw interval, however often this is called."""
        if not self._is_redraw_pending:
            self._is_redraw_pending = True
            self._schedule_redraw(BUSY_REDRAW_SECONDS if self._is_busy else REDRAW_SECONDS)

    @on(events.Mount)
    @on(events.ScreenResume)
    @on(events.Resize)
    @on(events.DescendantFocus)
    @on(Input.Changed)
    @on(RowList.CursorMoved)
    def redraw(self) -> None:
        if not self.view.is_mounted:
            self.request_redraw()
            return
        state = self.state
        state.catalog.expire_changes(state.clock())
        self.view.redraw()
        selected_call = self.selected_call
        self.held_call = (
            selected_call and state.calls.held_calls.get(selected_call.id)
        ) or state.calls.first_held_call
        self.pending_peer = state.pending_peer
        for status_line in self._status_lines:
            status_line.redraw()
        if state.calls.held_calls.keys() - self._announced_call_ids:
            self.app.bell()
        self._announced_call_ids = set(state.calls.held_calls)
        has_expiring_content = state.catalog.has_recent_changes or any(
            state.calls.stats.get_last_minute(state.clock())[0]
        )
        if state.calls.open_calls:
            self.request_redraw()
        elif has_expiring_content and not self._is_redraw_pending:
            self._schedule_redraw(BUCKET_SECONDS)

    def _schedule_redraw(self, delay: float) -> None:
        """Replace the redraw timer. An idle dashboard has no timer, so it uses no CPU."""
        if self._redraw_timer:
            self._redraw_timer.cancel()
        # A Textual timer never fires if a task outside the app, such as the demo's tour, sets it.
        self._redraw_timer = asyncio.get_running_loop().call_later(
            delay, self.call_later, self._handle_redraw_timer
        )

    def _handle_redraw_timer(self) -> None:
        self._is_redraw_pending = False
        update_count = self.state.calls.update_count
        self._is_busy = update_count - self._last_update_count > BUSY_UPDATE_COUNT
        self._last_update_count = update_count
        self.redraw()

    def _format_header(self, width: int) -> list[Line]:
        state = self.state
        view_labels: Line = []
        for number, view_class in enumerate(VIEWS, 1):
            click = f"@click=app.simulate_key('{number}')"
            style = f"underline {HEADING}" if isinstance(self.view, view_class) else MUTED
            view_labels += [
                (f"{number} ", MUTED),
                (view_class.TITLE, f"{style} {click}"),
                ("  ", DEFAULT_STYLE),
            ]
        counts, durations = state.calls.stats.get_last_minute(state.clock())
        sparklines = format_call_sparklines(
            counts, durations, width - measure_width(view_labels) - 4
        )
        return [
            format_connection_bar(
                state.status, bool(state.connection_error), state.port, bool(state.gateway), width
            ),
            justify_line(view_labels, sparklines, width),
        ]

    def _format_footer(self, width: int) -> list[Line]:
        if self.is_typing:
            keys = format_key_bar([("enter", "done"), ("escape", "clear")], [], width)
        else:
            required_hints = [("question_mark", "help"), ("q", "quit")]
            keys = format_key_bar(self._list_key_hints(), required_hints, width)
        return [*format_notices(self.state, self.held_call, width), keys]

    def _list_key_hints(self) -> list[tuple[str, str]]:
        """Return the enabled keys and their labels: the focused widget's, then the table's."""
        widget_keys: dict[str, str] = {}
        action_indexes = set()
        for key, (node, binding, is_enabled, _) in self.active_bindings.items():
            if node is not self and node is not self.app and binding.show and is_enabled:
                widget_keys.setdefault(binding.description.lower(), key)
            elif binding.action.startswith("run_entry("):
                action_indexes.add(int(binding.action.removeprefix("run_entry(")[:-1]))
        actions = [self._actions[index] for index in sorted(action_indexes)]
        return [
            *((key, label) for label, key in widget_keys.items()),
            *((action.primary_key, action.label) for action in actions if action.label),
        ]
