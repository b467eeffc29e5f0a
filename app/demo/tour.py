"""The demo's sequence of calls and its narration."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import cycle
from typing import TypeVar

from app.demo.agent import AGENT_NAME, Agent, start_agent
from app.demo.server import serve_editor
from app.demo.simulated_tab import SIMULATED_TAB_TITLE, SimulatedTab
from app.demo.street import Json, Street
from relay.hub_client.control_client import ControlClient, HubDisconnectedError
from relay.protocol.hub import commands
from relay.protocol.hub.records import SourceRecord, Status
from relay.util.errors import UserError

T = TypeVar("T")

# After this timeout, the simulated tab is used until a browser tab connects.
BROWSER_TIMEOUT_SECONDS = 3
APPROVAL_TIMEOUT_SECONDS = 12
REDESIGN_CALLS: list[tuple[str, Json]] = [
    ("changeLane", {"position": 5, "kind": "bike"}),
    ("addLane", {"kind": "planting", "position": 2}),
    ("addLane", {"kind": "planting", "position": 6}),
    ("plantTrees", {"count": 12}),
]
IDLE_CALLS: list[tuple[str, Json]] = [
    ("setTime", {"time": "day"}),
    ("getStreet", {}),
    ("plantTrees", {"count": 16}),
    ("simulateTraffic", {"seconds": 5}),
    ("setTime", {"time": "night"}),
    ("takeSnapshot", {}),
    ("plantTrees", {"count": 10}),
]
NARRATION_BY_ERROR_CODE = {
    "read-only": "Read-only is on, so the agent can read but not edit. Press r to allow edits.",
    "control-disabled": "Control is disabled. Enable it with the page's badge, or here.",
    "no-tab": "The agent has no tab. Open {origin} in a browser to pair one.",
}


class Tour:
    """`open_page` opens a URL in a browser and returns whether it succeeded.

    `time_scale` multiplies every delay.
    """

    agent: Agent

    def __init__(
        self,
        port: int,
        narrate: Callable[[str], None],
        *,
        open_page: Callable[[str], Awaitable[bool]] | None = None,
        time_scale: float = 1,
    ) -> None:
        self.street = Street()
        self.origin = ""
        self.finished = asyncio.Event()
        self._port, self._narrate, self._open_page, self._time_scale = (
            port,
            narrate,
            open_page,
            time_scale,
        )
        self._simulated_tab_task: asyncio.Task[None] | None = None
        self._narration = ""

    async def run(self, *, make_idle_calls: bool = True) -> None:
        """Run the tour, then keep the page, the tab and the agent running until cancelled.

        With `make_idle_calls`, the agent repeats `IDLE_CALLS` after the tour.
        """
        self._set_narration(
            "A street editor is about to pair with tabrelay, and an agent will redesign it."
        )
        await self._get_status()
        with serve_editor(self.street, self._port) as self.origin:
            async with asyncio.TaskGroup() as self._tasks:
                pairing_task = self._tasks.create_task(self._pair_tab())
                async with start_agent(self._port) as self.agent:
                    await pairing_task
                    await self._show_first_calls()
                    await self._show_read_only_mode()
                    await self._show_remaining_features()
                    self.finished.set()
                    for tool, arguments in cycle(IDLE_CALLS if make_idle_calls else ()):
                        await self._call_tool(tool, arguments, delay=6)
                    await asyncio.Event().wait()

    async def _pair_tab(self) -> None:
        def has_tab_connected(status: Status) -> bool:
            return bool(self._list_ready_tabs(status)) or any(
                rejection.origin == self.origin for rejection in status.rejected_origins
            )

        is_page_open = self._open_page is not None and await self._open_page(self.origin)
        if not (
            is_page_open and await self._wait_until(has_tab_connected, BROWSER_TIMEOUT_SECONDS)
        ):
            tab = SimulatedTab(self.street, self.origin, self._port)
            self._simulated_tab_task = self._tasks.create_task(tab.run())
            await self._wait_until(has_tab_connected)
        tab_label = "A simulated tab" if self._simulated_tab_task else "The page in your browser"
        self._set_narration(
            f"{tab_label} asks to pair. No site can pair until you trust it: press t, or wait."
        )
        if not await self._wait_until(self._list_ready_tabs, 3 * self._time_scale):
            await self._send_command(commands.AllowOrigin(self.origin))
        await self._wait_until(self._list_ready_tabs)

    async def _show_first_calls(self) -> None:
        self._set_narration(
            "Paired. The agent can now call the tab's tools, and each call appears here."
        )
        await self._call_tool("getStreet", delay=0.6)
        await self._call_tool("changeLane", {"position": 1, "kind": "bike"}, delay=0.9)
        await self._call_tool("plantTrees", {"count": 6}, delay=0.9)

    async def _show_read_only_mode(self) -> None:
        """Enable read-only mode, and restore it afterwards unless the user has changed it."""
        is_enabled_by_tour = not (await self._get_status()).read_only
        await self._send_command(commands.SetReadOnly(True))
        self._set_narration(
            "The demo turns read-only on, as r does. The agent's next edit is refused."
        )
        is_changed_by_user = await self._wait_until(
            lambda status: not status.read_only, 0.6 * self._time_scale
        )
        if not is_changed_by_user:
            await self.agent.call_tool("removeLane", {"position": 0})
            await self.agent.call_tool("takeSnapshot")
            is_changed_by_user = await self._wait_until(
                lambda status: not status.read_only, 4 * self._time_scale
            )
        if is_enabled_by_tour and not is_changed_by_user:
            await self._send_command(commands.SetReadOnly(False))

    async def _show_remaining_features(self) -> None:
        self._set_narration("You now control read-only mode: press r at any time to block edits.")
        await self._call_tool("changeLane", {"position": 4, "kind": "bus"})
        for tool, arguments in REDESIGN_CALLS:
            await self._call_tool(tool, arguments)
        self._set_narration("A slow tool reports its progress while it runs.")
        await self._call_tool("simulateTraffic", {"seconds": 4 * self._time_scale})
        await self._call_tool("setTime", {"time": "night"})
        self._set_narration(
            "A snapshot is returned as an image. Select a call and press enter to see it."
        )
        await self._call_tool("takeSnapshot", delay=5)
        await self._call_destructive_tool()
        suggestion = (
            f"See the street at {self.origin}"
            if self._simulated_tab_task
            else "Edit the street yourself"
        )
        self._set_narration(
            f"The tour is complete. {suggestion}, call a tool with enter, or quit with q."
        )

    async def _call_destructive_tool(self) -> None:
        """With a dashboard open the call is held, and the tour denies it if the user does not."""
        self._set_narration(
            "clearStreet is destructive, so the agent cannot run it without a confirmation."
        )
        call_task = self._tasks.create_task(self._call_tool("clearStreet", delay=0))
        await self._wait_until(lambda status: status.held_count or call_task.done())
        if not call_task.done():
            self._set_narration(
                "clearStreet is destructive, so you decide: a approves it, d denies it."
            )
            await asyncio.wait([call_task], timeout=APPROVAL_TIMEOUT_SECONDS * self._time_scale)
            for call in await self._send_command(commands.GetOpenCalls()):
                if (call.client, call.state) == (AGENT_NAME, "held"):
                    with suppress(UserError):  # the user has just decided
                        await self._send_command(commands.DenyCall(call.id, "Keep the street."))
        await call_task
        await asyncio.sleep(2 * self._time_scale)

    async def _call_tool(self, tool: str, arguments: Json | None = None, delay: float = 2) -> None:
        """Call `tool`. While the user's settings block the call, narrate the reason and retry."""
        while True:
            await self._assign_browser_tab()
            error = (await self.agent.call_tool(tool, arguments)).error
            if error not in NARRATION_BY_ERROR_CODE:
                break
            self._narrate(NARRATION_BY_ERROR_CODE[error].format(origin=self.origin))
            await self._wait_until(self._can_edit, 6)
            await asyncio.sleep(self._time_scale)
            self._narrate(self._narration)
        await asyncio.sleep(delay * self._time_scale)

    async def _assign_browser_tab(self) -> None:
        """Assign the agent to a browser tab that connected late, or that was reopened."""
        status = await self._get_status()
        browser_tab_ids = [
            tab.id
            for tab in self._list_ready_tabs(status)
            if tab.title not in (SIMULATED_TAB_TITLE, "")
        ]
        for client in status.clients:
            if (
                client.name == AGENT_NAME
                and browser_tab_ids
                and not set(browser_tab_ids) & set(client.tabs)
            ):
                with suppress(UserError):  # the tab has just disconnected
                    await self._send_command(commands.AssignTab(client.id, browser_tab_ids[0]))
        if browser_tab_ids and self._simulated_tab_task:
            self._simulated_tab_task.cancel()
            self._simulated_tab_task = None

    def _list_ready_tabs(self, status: Status) -> list[SourceRecord]:
        demo_tabs = (tab for tab in status.sources if tab.app == self.origin and not tab.room)
        return [tab for tab in demo_tabs if tab.tools and tab.state == "ready"]

    def _can_edit(self, status: Status) -> bool:
        # A ready tab has a `detail` only while the user has paused the agent in the page.
        return not status.read_only and any(
            tab.consent and not tab.detail for tab in self._list_ready_tabs(status)
        )

    def _set_narration(self, text: str) -> None:
        self._narration = text
        self._narrate(text)

    async def _wait_until(
        self, predicate: Callable[[Status], object], timeout: float = 1e9
    ) -> bool:
        clock = asyncio.get_running_loop().time
        deadline = clock() + timeout
        while not predicate(await self._get_status()):
            if clock() >= deadline:
                return False
            await asyncio.sleep(0.1)
        return True

    async def _get_status(self) -> Status:
        return await self._send_command(commands.GetStatus())

    async def _send_command(self, command: commands.Command[T]) -> T:
        def send_blocking() -> T:
            with ControlClient.open(self._port, start=True) as hub:
                return hub.send_command(command)

        # The hub can exit at any time, and every command here is idempotent.
        while True:
            with suppress(HubDisconnectedError):
                return await asyncio.to_thread(send_blocking)
