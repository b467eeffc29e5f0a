"""The `Action` type, and the interface through which selectors and handlers use the app."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from textual.message import Message
from textual.screen import Screen
from textual.theme import Theme
from textual.widget import Widget

from app.dashboard.hub_connection import DashboardConnection
from app.dashboard.model.state import DashboardState
from app.dashboard.views.monitor import MonitorView
from app.dashboard.views.view import DashboardView
from relay.protocol.hub.records import CallRecord, RejectedOriginRecord, SourceRecord

T = TypeVar("T")

ActionHandler = Callable[["DashboardContext", T], Awaitable[object] | None]


@dataclass(frozen=True)
class Action(Generic[T]):
    """A user command. It is enabled while `select_target` returns a target for `handler`."""

    keys: str  # comma-separated Textual key names; empty if only the palette has the action
    title: str
    select_target: Callable[["DashboardContext"], T | None]
    handler: ActionHandler[T]
    label: str = ""  # shown on the key bar unless empty

    @property
    def primary_key(self) -> str:
        return self.keys.partition(",")[0]


ActionGroups = Mapping[str, Sequence[Action[Any]]]


def list_actions(groups: ActionGroups) -> list[Action[Any]]:
    return [action for group in groups.values() for action in group]


class ViewHost(Protocol):
    """The part of the main screen that actions use."""

    view: DashboardView
    monitor: MonitorView
    held_call: CallRecord | None
    pending_peer: RejectedOriginRecord | SourceRecord | None

    @property
    def selected_call(self) -> CallRecord | None: ...

    @property
    def maximized(self) -> Widget | None: ...

    async def open_view(self, view_class: type[DashboardView]) -> None: ...

    def minimize(self) -> None: ...

    def toggle_zoom(self) -> None: ...

    def go_back(self) -> None: ...


class DashboardContext(Protocol):
    """The part of the app that actions use."""

    state: DashboardState
    hub: DashboardConnection
    action_groups: ActionGroups
    gateway_task: asyncio.Task[None] | None

    @property
    def main_screen(self) -> ViewHost: ...

    @property
    def current_theme(self) -> Theme: ...

    @property
    def available_themes(self) -> dict[str, Theme]: ...

    def set_theme(self, name: str) -> None: ...

    def show_info(self, text: str) -> None: ...

    def show_error(self, text: str) -> None: ...

    def clear_notifications(self) -> None: ...

    def post_message(self, message: Message) -> bool: ...

    def push_screen(self, screen: Screen[Any]) -> object: ...

    async def push_screen_wait(self, screen: Screen[T]) -> T: ...

    def run_handler(self, handler: ActionHandler[T], target: T) -> None: ...

    def exit(self) -> None: ...
