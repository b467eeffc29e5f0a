"""The Textual app, which creates and connects the dashboard's parts."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, ClassVar, TypeVar

from textual.binding import BindingType
from textual.screen import Screen

from app.dashboard.actions import ACTION_GROUPS
from app.dashboard.context import Action, ActionHandler, list_actions
from app.dashboard.handlers.manual_calls import respond_to_input_request
from app.dashboard.hub_connection import DashboardConnection
from app.dashboard.main_screen import MainScreen, create_bindings
from app.dashboard.model.state import DashboardState
from app.dashboard.theme import CSS, THEME
from app.desktop import DesktopApp
from relay.protocol.hub.records import InputRequestEvent
from relay.storage.config_file import load_settings
from relay.util.errors import UserError
from relay.util.text import escape_control_characters, truncate_text

T = TypeVar("T")


ACTIONS = list_actions(ACTION_GROUPS)


class _BoundMainScreen(MainScreen):
    BINDINGS: ClassVar[list[BindingType]] = [*create_bindings(ACTIONS)]


class Dashboard(DesktopApp):
    """Monitors the hub on `port`, and starts one if necessary. `clock` returns the Unix time."""

    TITLE = "tabrelay"
    CSS = CSS
    ALLOW_SELECT = False
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, port: int, clock: Callable[[], float] = time.time) -> None:
        super().__init__()
        self.animation_level = "none"
        self.state = DashboardState(port, clock)
        self.hub = DashboardConnection(self.state, self._request_redraw, self._handle_input_request)
        self.main_screen = _BoundMainScreen(
            self.state, self.hub, ACTIONS, self._is_action_enabled, self._run_table_action
        )
        self.action_groups = ACTION_GROUPS
        self.gateway_task: asyncio.Task[None] | None = None  # keeps the HTTP gateway running
        self.register_theme(THEME)
        saved_theme = None
        with suppress(UserError):  # the hub reports an invalid config file
            saved_theme = load_settings().dashboard.theme
        self.theme = saved_theme if saved_theme in self.available_themes else THEME.name

    def get_default_screen(self) -> Screen[None]:
        return self.main_screen

    async def on_ready(self) -> None:
        await self.main_screen.monitor.mount_deferred_panes()
        self.run_worker(self.hub.run())

    async def on_unmount(self) -> None:
        if self.gateway_task:
            if not self.gateway_task.cancelling():
                self.gateway_task.cancel()
            await asyncio.wait([self.gateway_task])

    def show_narration(self, text: str) -> None:
        """Show one line of demo narration until the next call. An empty `text` removes it."""
        self.state.narration = text
        self._request_redraw()

    def show_info(self, text: str) -> None:
        self.notify(escape_control_characters(truncate_text(text, 600)), markup=False, timeout=4)

    def show_error(self, text: str) -> None:
        self.notify(
            escape_control_characters(truncate_text(text, 600)),
            markup=False,
            severity="error",
            timeout=8,
        )

    def set_theme(self, name: str) -> None:
        self.theme = name

    def run_handler(self, handler: ActionHandler[T], target: T) -> None:
        """Call `handler`, and await its result in a worker.

        The caller fixes `target` beforehand, because the selection can change behind a dialog.
        """

        async def await_handler(awaitable: Awaitable[object]) -> None:
            try:
                await awaitable
            except UserError as error:
                self.show_error(str(error))
            finally:
                self._request_redraw()

        if (awaitable := handler(self, target)) is not None:
            self.run_worker(await_handler(awaitable))
        self.main_screen.redraw()

    async def action_simulate_key(self, key: str) -> None:
        """Run the action of a clicked key hint, even if a search box would consume the key."""
        if len(key) == 1 and self.screen is self.main_screen and self.main_screen.is_typing:
            self.main_screen.set_focus(self.main_screen.view.pane.rows)
        self.simulate_key(key)

    def _is_action_enabled(self, action: Action[Any]) -> bool:
        return action.select_target(self) is not None

    def _run_table_action(self, action: Action[Any]) -> None:
        if (target := action.select_target(self)) is not None:
            self.run_handler(action.handler, target)

    def _request_redraw(self) -> None:
        if self.main_screen.is_running:
            self.main_screen.request_redraw()

    def _handle_input_request(self, request: InputRequestEvent) -> None:
        self.bell()
        self.run_handler(respond_to_input_request, request)
