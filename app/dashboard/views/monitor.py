"""The catalog and call lists, with the details of the selected row."""

import asyncio
from functools import cached_property
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widget import Widget

from app.dashboard.hub_connection import DashboardConnection
from app.dashboard.model.calls import MAX_RECENT_CALLS, MAX_VISIBLE_CALLS
from app.dashboard.model.state import DashboardState
from app.dashboard.views.view import DashboardView, format_follow_status
from app.install import format_config_snippet
from relay.protocol.hub.records import OPEN_STATES, CallBody, CallRecord, ToolRecord
from relay.util.errors import UserError
from widgets.common import units
from widgets.common.panes import DetailPanel, ListPane
from widgets.common.spans import ACCENT, BOLD, MUTED, WARNING, Line, truncate_to_width
from widgets.details import CallDetails
from widgets.details.tool_details import describe_item, describe_tool, estimate_tokens
from widgets.lists.call_list import CallList
from widgets.lists.catalog_list import CatalogList
from widgets.status.setup_guide import format_setup_guide, is_paired

# From this width, the selected tool has a separate pane.
MIN_WIDTH_FOR_SIDE_PANEL = 160
# Minimum interval between calls in the details pane while the list follows new calls.
FOLLOW_INTERVAL_SECONDS = 0.3
BODY_WAIT_SECONDS = 0.15
# Draw the cursor one frame before the details, which take much longer to render.
DETAILS_DELAY_SECONDS = 0.025


class MonitorView(DashboardView):
    TITLE = "Monitor"
    DEFAULT_CSS = """
    MonitorView {
        layout: horizontal;
        #left { width: 29%; min-width: 26; max-width: 64; }
        #right { width: 1fr; }
        #tools, #calls { height: 2fr; }
        #side-panel, #bottom-panel, #guide, CallDetails { height: 3fr; }
    }
    """

    def __init__(self, state: DashboardState, hub: DashboardConnection) -> None:
        super().__init__(state, hub)
        tools = CatalogList(lambda room, name: state.calls.stats.count_calls(room, name))
        self.tools = ListPane(tools, "Search the catalog", id="tools")
        self.calls = ListPane(CallList(), "tool:  status:  client:  or any text", id="calls")
        self.pane = self.calls
        self.details = CallDetails()
        self.guide = DetailPanel(id="guide")
        self.is_guide_pinned = False
        self._side_panel, self._bottom_panel = (
            DetailPanel(id="side-panel"),
            DetailPanel(id="bottom-panel"),
        )
        self._left_column = Vertical(self.tools, self._side_panel, id="left")
        self._right_column = Vertical(self.calls, self.guide, id="right")
        for hidden_widget in (self._left_column, self.calls, self.details, self._bottom_panel):
            hidden_widget.display = False
        self._lower_pane: Widget = self.guide
        self._displayed_call: CallRecord | None = None
        self._selection_changed = asyncio.Event()
        self._tool_panel_key: object = None

    def compose(self) -> ComposeResult:
        yield self._left_column
        yield self._right_column

    async def mount_deferred_panes(self) -> None:
        """Mount the panes that the first frame does not need."""
        await self._right_column.mount(self._bottom_panel, self.details)
        self.run_worker(self._update_details_loop())

    @property
    def selected_call(self) -> CallRecord | None:
        rows = self.calls.rows
        return (rows.first_held_call if rows.is_following else None) or rows.selected

    @property
    def tool_panel(self) -> DetailPanel:
        return (
            self._side_panel
            if self.app.size.width >= MIN_WIDTH_FOR_SIDE_PANEL
            else self._bottom_panel
        )

    @property
    def detail_pane(self) -> Widget:
        uses_side_panel = self.pane is self.tools and self.tool_panel is self._side_panel
        return self._side_panel if uses_side_panel else self._lower_pane

    @property
    def is_guide_visible(self) -> bool:
        return self._lower_pane is self.guide

    @cached_property
    def client_config(self) -> str:

        return format_config_snippet(self.state.port)

    def activate(self) -> None:
        self.focus_list(self.pane)

    def focus_list(self, pane: ListPane[Any]) -> None:
        self.pane = pane
        self._arrange_panes()
        self.screen.set_focus(pane.rows if self._has_content(pane) else self.guide)

    def follow_newest_call(self) -> None:
        self.is_guide_pinned = False
        self.calls.clear_search()
        self.calls.rows.resume_following()
        self.focus_list(self.calls)

    def focus_next_pane(self) -> None:
        """Cycle the focus through each list and its detail pane."""
        if self.detail_pane.has_focus_within or (self.is_guide_visible and self.pane is self.calls):
            self.focus_list(self.tools if self.pane is self.calls else self.calls)
        else:
            self.detail_pane.focus()

    def go_back(self) -> bool:
        if self.is_guide_pinned:
            self.is_guide_pinned = False
        elif self.guide.has_focus or not super().go_back():
            self.calls.rows.resume_following()
            self.focus_list(self.calls)
        return True

    def apply_search(self, pane: ListPane[Any], text: str) -> None:
        if pane is self.calls:
            self.state.calls.set_filter(text)
            self.calls.rows.resume_following()
        else:
            self.state.catalog.set_query(text)
            self.tools.rows.set_rows(self.state.catalog.visible)
            self.tools.rows.select_row(0)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if self.tools.has_focus_within or self._side_panel.has_focus:
            self.pane = self.tools
        elif self.calls.has_focus_within or self.details.has_focus_within:
            self.pane = self.calls

    def redraw(self) -> None:
        self._draw_tools()
        self._draw_calls()
        self._arrange_panes()
        if self.is_guide_visible:
            self._draw_guide()
        if self._bottom_panel.display or self._side_panel.display:
            self._draw_tool_panel()
        if self.details.display and self.selected_call != self._displayed_call:
            self._selection_changed.set()

    def _has_content(self, pane: ListPane[Any]) -> bool:
        if pane is self.tools:
            return bool(self.state.catalog or self.state.catalog.visible)
        return bool(self.state.calls) or pane.search_box.display

    def _choose_lower_pane(self) -> Widget:
        status, calls = self.state.status, self.state.calls
        if self.is_guide_pinned:
            return self.guide
        if self.pane is self.tools and self.tool_panel is self._bottom_panel:
            return self._bottom_panel
        if not self._has_content(self.calls):
            return self.guide
        is_following_idle = (
            self.calls.rows.is_following and not calls.filter and not calls.open_calls
        )
        is_unpaired = status is not None and not is_paired(status)
        has_details_focus = self.details.has_focus_within
        return (
            self.guide
            if is_unpaired and is_following_idle and not has_details_focus
            else self.details
        )

    def _arrange_panes(self) -> None:
        if not self._has_content(self.tools):
            self.pane = self.calls
        self._lower_pane, focused = self._choose_lower_pane(), self.screen.focused
        self._left_column.display = self._has_content(self.tools)
        self._side_panel.display = self.tool_panel is self._side_panel
        self.calls.display = self._has_content(self.calls)
        for widget in (self.guide, self._bottom_panel, self.details):
            widget.display = widget is self._lower_pane
        is_compact = self.is_guide_visible and not self.calls.is_maximized
        # Setting a style lays out the entire screen, even if the value is unchanged.
        if is_compact != self.calls.styles.has_rule("max_height"):
            self.calls.styles.max_height = 5 if is_compact else None
        if focused is None or not all(node.display for node in focused.ancestors_with_self):
            self.screen.set_focus(self.pane.rows if self._has_content(self.pane) else self.guide)

    def _draw_tools(self) -> None:
        catalog, rows = self.state.catalog, self.tools.rows
        rows.empty_message = "No matches."
        rows.set_rows(catalog.visible)
        count_label = f"{len(catalog.visible)} of " * bool(catalog.query) + str(len(catalog))
        name = "Tools" if len(catalog) == len(catalog.tools) else "Catalog"
        hidden_label = f" · {catalog.hidden_count} hidden" if catalog.hidden_count else ""
        token_label = f"≈{units.abbreviate_count(catalog.token_count)} tokens"
        self.tools.set_titles(
            [(name, BOLD), (f" {count_label}", MUTED), (hidden_label, WARNING)],
            [(token_label, MUTED)],
        )

    def _draw_calls(self) -> None:
        calls, rows = self.state.calls, self.calls.rows
        calls.trim_visible(MAX_RECENT_CALLS if rows.is_following else MAX_VISIBLE_CALLS)
        rows.now = self.state.clock()
        rows.first_held_call = next(filter(calls.filter.matches, calls.held_calls.values()), None)
        rows.empty_message = "Searching…" if calls.has_older else "No call matches."
        # Copy the list: calls arrive between frames, and a key must act on the rows as drawn.
        rows.set_rows(calls.visible[:])
        if max(rows.cursor, rows.scroll_offset.y) + 200 > len(calls.visible):
            self.hub.request_older_calls()
        count_label = f" {len(calls.visible):,}" + "+" * calls.has_older
        title: Line = [("Calls", BOLD), (count_label + " matching" * bool(calls.filter), MUTED)]
        if running_count := len(calls.open_calls) - len(calls.held_calls):
            title.append((f" · {running_count:,} running", ACCENT))
        if calls.held_calls:
            title.append((f" · {len(calls.held_calls):,} held", WARNING))
        self.calls.set_titles(title, format_follow_status(rows))

    def _draw_guide(self) -> None:
        self.guide.set_titles([("Getting started", BOLD)])
        if status := self.state.live_status:
            config = " ".join(line.strip() for line in self.client_config.splitlines())
            self.guide.show_lines(
                format_setup_guide(status, config, bool(self.state.calls), self.is_guide_pinned)
            )
        else:
            self.guide.show_lines([[("Waiting for the hub…", MUTED)]])

    def _draw_tool_panel(self) -> None:
        panel, entry = self.tool_panel, self.tools.rows.selected
        if entry is None:
            self._tool_panel_key = None
            panel.set_titles([])
            panel.show_lines([])
            return
        record = entry.record
        usage = self.state.calls.stats.get_usage(record.room, record.name)
        if self._tool_panel_key != (panel, record, usage):
            self._tool_panel_key = panel, record, usage
            token_label = f"≈{units.abbreviate_count(estimate_tokens(record.definition))} tokens"
            panel.set_titles([(truncate_to_width(record.name, 80), BOLD)], [(token_label, MUTED)])
            if isinstance(record, ToolRecord):
                panel.show_lines(describe_tool(record, usage), record.name)
            else:
                panel.show_lines(describe_item(record, usage), record.name)

    async def _update_details_loop(self) -> None:
        """Fetch one body at a time, so that key repeat skips the calls in between."""
        while await self._selection_changed.wait():
            await asyncio.sleep(DETAILS_DELAY_SECONDS)
            self._selection_changed.clear()
            previous_call, call = self._displayed_call, self.selected_call
            self._displayed_call = call
            is_progress_update = (
                previous_call
                and call
                and (previous_call.id, previous_call.state) == (call.id, call.state)
            )
            if call is None or is_progress_update:
                self.details.show_call(call, None)
                continue
            body_task = asyncio.ensure_future(self._fetch_body(call))
            # Wait briefly for the body, to avoid drawing the pane twice.
            if not (await asyncio.wait([body_task], timeout=BODY_WAIT_SECONDS))[0]:
                self.details.show_call(call, None)
            self.details.show_call(call, await body_task)
            if self.calls.rows.is_following and call.state not in OPEN_STATES:
                await asyncio.sleep(FOLLOW_INTERVAL_SECONDS)

    async def _fetch_body(self, call: CallRecord) -> CallBody:
        try:
            return await self.hub.fetch_body(call) or CallBody()
        except UserError:  # the notices report a lost connection or damaged history
            return CallBody()
