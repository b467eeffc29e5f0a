"""Selectors return the current target of an action, or None if the action does not apply."""

from typing import Any, TypeVar

from app.dashboard.context import DashboardContext
from app.dashboard.views.connections import ConnectionsView
from app.dashboard.views.log import LogView
from app.dashboard.views.monitor import MonitorView
from app.dashboard.views.view import DashboardView
from relay.protocol.hub.records import (
    OPEN_STATES,
    CallRecord,
    ClientRecord,
    ItemRecord,
    RejectedOriginRecord,
    SourceRecord,
    Status,
    ToolRecord,
)
from widgets.common.row_list import FollowingList
from widgets.details import CallDetails
from widgets.lists.connection_list import ConnectionRow, ToolGroupRow, TrustedOrigin

T = TypeVar("T")


def _narrow_type(expected_type: type[T], value: object) -> T | None:
    return value if isinstance(value, expected_type) else None


def get_view(context: DashboardContext) -> DashboardView:
    return context.main_screen.view


def get_status(context: DashboardContext) -> Status | None:
    return context.state.live_status


def get_log_view(context: DashboardContext) -> LogView | None:
    return _narrow_type(LogView, get_view(context))


def get_focused_list_view(context: DashboardContext) -> DashboardView | None:
    """Return the current view if its list has the focus."""
    return get_view(context) if get_view(context).pane.rows.has_focus else None


def get_searchable_view(context: DashboardContext) -> DashboardView | None:
    return (
        get_focused_list_view(context)
        if not context.main_screen.maximized or get_view(context).pane.is_maximized
        else None
    )


def get_view_with_selection(context: DashboardContext) -> DashboardView | None:
    return (
        get_focused_list_view(context) if get_view(context).pane.rows.selected is not None else None
    )


def get_paused_list(context: DashboardContext) -> FollowingList[Any] | None:
    rows = get_view(context).pane.rows
    return rows if isinstance(rows, FollowingList) and not rows.is_following else None


def get_details_pane(context: DashboardContext) -> CallDetails | None:
    """Return the details pane unless it has the focus, in which case its own bindings apply."""
    pane = context.main_screen.monitor.details
    return (
        pane
        if context.main_screen.selected_call and pane.display and not pane.has_focus_within
        else None
    )


def get_open_call(context: DashboardContext) -> CallRecord | None:
    call = context.main_screen.selected_call
    return call if call and call.state in OPEN_STATES else None


def get_finished_call(context: DashboardContext) -> CallRecord | None:
    call = context.main_screen.selected_call
    return call if call and call.state not in OPEN_STATES else None


def get_tool_call(context: DashboardContext) -> CallRecord | None:
    call = context.main_screen.selected_call
    return call if call and call.method == "tools/call" else None


def get_held_call(context: DashboardContext) -> CallRecord | None:
    return context.main_screen.held_call


def get_resendable_call(context: DashboardContext) -> CallRecord | None:
    """Return None while a call is held, because the edit key then applies to the held call."""
    return None if get_held_call(context) else get_finished_call(context)


def get_catalog_record(context: DashboardContext) -> ToolRecord | ItemRecord | None:
    monitor = _narrow_type(MonitorView, get_view(context))
    row = monitor.tools.rows.selected if monitor and monitor.pane is monitor.tools else None
    return row.record if row and row.change_marker != "removed" else None


def get_tool(context: DashboardContext) -> ToolRecord | None:
    return _narrow_type(ToolRecord, get_catalog_record(context))


def get_item(context: DashboardContext) -> ItemRecord | None:
    return _narrow_type(ItemRecord, get_catalog_record(context))


def get_changed_tool(context: DashboardContext) -> ToolRecord | None:
    if (selected := get_tool(context)) and selected.previous_definition is not None:
        return selected
    return next(iter(context.state.catalog.changed_tools), None)


def get_connection(context: DashboardContext) -> ConnectionRow | None:
    connections = _narrow_type(ConnectionsView, get_view(context))
    return connections.rows.selected if connections else None


def get_pending_peer(context: DashboardContext) -> RejectedOriginRecord | SourceRecord | None:
    """Return the selected row if it awaits approval, or else the peer in the notice."""
    match get_connection(context):
        case (RejectedOriginRecord(allowable=True) | SourceRecord(state="unapproved")) as selected:
            return selected
    return context.main_screen.pending_peer


def get_consent_target(context: DashboardContext) -> SourceRecord | ToolGroupRow | None:
    return _narrow_type(SourceRecord, get_connection(context)) or _narrow_type(
        ToolGroupRow, get_connection(context)
    )


def get_tab(context: DashboardContext) -> SourceRecord | None:
    source = _narrow_type(SourceRecord, get_connection(context))
    return source if source and source.kind == "tab" else None


def get_bundle_source(context: DashboardContext) -> SourceRecord | None:
    source = _narrow_type(SourceRecord, get_connection(context))
    return source if source and source.reference else None


def get_client(context: DashboardContext) -> ClientRecord | None:
    return _narrow_type(ClientRecord, get_connection(context))


def get_trusted_origin(context: DashboardContext) -> TrustedOrigin | None:
    return _narrow_type(TrustedOrigin, get_connection(context))
