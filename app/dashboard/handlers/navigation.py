"""Navigation: views, panes, the palette, help and themes."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from app.dashboard.context import DashboardContext, list_actions
from app.dashboard.dialogs.choice import Choice, ChoiceDialog
from app.dashboard.handlers.manual_calls import call_tool
from app.dashboard.views.connections import ConnectionsView
from app.dashboard.views.library import LibraryView
from app.dashboard.views.log import LogView
from app.dashboard.views.monitor import MonitorView
from app.dashboard.views.view import DashboardView
from widgets.common.row_list import FollowingList
from widgets.common.spans import format_key


async def show_monitor(context: DashboardContext, view: DashboardView) -> None:
    await context.main_screen.open_view(MonitorView)


async def show_connections(context: DashboardContext, view: DashboardView) -> None:
    await context.main_screen.open_view(ConnectionsView)


async def show_log(context: DashboardContext, view: DashboardView) -> None:
    await context.main_screen.open_view(LogView)


async def show_library(context: DashboardContext, view: DashboardView) -> None:
    await context.main_screen.open_view(LibraryView)


def focus_next_pane(context: DashboardContext, view: DashboardView) -> None:
    context.main_screen.minimize()
    view.focus_next_pane()


def open_selected_row(context: DashboardContext, view: DashboardView) -> None:
    if isinstance(view.pane.rows, FollowingList):
        view.pane.rows.pause_following()
    context.main_screen.minimize()
    view.redraw()
    view.detail_pane.focus()


def follow_rows(context: DashboardContext, rows: FollowingList[Any]) -> None:
    rows.resume_following()


def start_search(context: DashboardContext, view: DashboardView) -> None:
    view.pane.start_search()


def toggle_frames(context: DashboardContext, log_view: LogView) -> None:
    log_view.toggle_frames()


def go_back(context: DashboardContext, view: DashboardView) -> None:
    context.main_screen.go_back()


def toggle_zoom(context: DashboardContext, view: DashboardView) -> None:
    context.main_screen.toggle_zoom()


def quit_dashboard(context: DashboardContext, view: DashboardView) -> None:
    context.exit()


def show_help(context: DashboardContext, view: DashboardView) -> None:
    from app.dashboard.dialogs.help import HelpDialog  # imports tree-sitter, through TextArea

    context.push_screen(HelpDialog(context.action_groups))


async def show_palette(context: DashboardContext, view: DashboardView) -> None:

    choices: list[Choice[Callable[[], None]]] = [
        Choice(
            partial(context.run_handler, action.handler, target),
            action.title,
            format_key(action.primary_key),
        )
        for action in list_actions(context.action_groups)
        if action.handler is not show_palette
        and (target := action.select_target(context)) is not None
    ]
    choices += [
        Choice(partial(context.run_handler, call_tool, tool), f"Call {tool.name}", tool.room)
        for tool in context.state.catalog.tools
    ]
    if run_selection := await context.push_screen_wait(ChoiceDialog("Palette", choices)):
        run_selection()


async def choose_theme(context: DashboardContext, view: DashboardView) -> None:
    from relay.storage.config_edit import set_config_value  # imports tomlkit

    previous_theme = context.current_theme.name
    choices = [
        Choice(name, name, "dark" if definition.dark else "light")
        for name, definition in sorted(context.available_themes.items())
    ]
    selected_theme = await context.push_screen_wait(
        ChoiceDialog("Theme", choices, current=previous_theme, preview=context.set_theme)
    )
    context.set_theme(selected_theme or previous_theme)
    if selected_theme:
        await asyncio.to_thread(set_config_value, "dashboard", "theme", selected_theme)
