"""Renders the images in this directory from the running dashboard: `make screenshots`."""

import asyncio
from pathlib import Path

from terminal import render_image, render_strips
from textual.pilot import Pilot

from app.dashboard.app import Dashboard
from app.demo.agent import Agent, start_agent
from app.demo.main import use_temporary_hub
from app.demo.simulated_tab import SimulatedTab
from app.demo.street import Street
from app.demo.tour import REDESIGN_CALLS

OUTPUT_DIRECTORY = Path(__file__).parent
TERMINAL_SIZE = 120, 32
ORIGIN = "http://localhost:3000"


class ScreenshotRecorder:
    def __init__(self, app: Dashboard, pilot: Pilot[None]) -> None:
        self.app, self.pilot = app, pilot

    async def wait_for_text(self, text: str) -> None:
        async with asyncio.timeout(30):
            while not any(text in row.text for row in render_strips(self.app)):
                await self.pilot.pause(0.05)

    async def capture_screen(self, name: str, *keys: str, expected_text: str) -> None:
        await self.pilot.press(*keys)
        await self.wait_for_text(expected_text)
        self.app.clear_notifications()
        await self.pilot.pause(0.5)
        render_image(self.app).save(OUTPUT_DIRECTORY / f"{name}.png", optimize=True)
        print(OUTPUT_DIRECTORY / f"{name}.png")


async def capture_agent_session(recorder: ScreenshotRecorder, agent: Agent) -> None:
    for tool, arguments in [("getStreet", {}), *REDESIGN_CALLS, ("getStreet", {})]:
        await agent.call_tool(tool, arguments)
        await asyncio.sleep(2.5)  # spreads the calls over the sparklines
    await recorder.capture_screen("diff", "=", expected_text="Result comparison")
    await recorder.pilot.press("escape", "r")
    await recorder.wait_for_text("READ-ONLY")
    await agent.call_tool("removeLane", {"position": 0})
    slow_call = asyncio.create_task(agent.call_tool("simulateTraffic", {"seconds": 6}))
    await recorder.wait_for_text("Minute 25")
    await agent.call_tool("takeSnapshot")
    await recorder.capture_screen("dashboard", expected_text="▀")
    await slow_call
    await recorder.pilot.press("r")
    await recorder.wait_for_text("WRITES ON")
    held_call = asyncio.create_task(agent.call_tool("clearStreet"))
    await recorder.capture_screen("held", expected_text="Held")
    await recorder.pilot.press("a")
    await held_call
    await recorder.capture_screen(
        "form", "tab", "tab", "j", "j", "j", "enter", expected_text="Call addLane"
    )


async def main(port: int) -> None:
    app = Dashboard(port)
    async with app.run_test(size=TERMINAL_SIZE) as pilot, start_agent(port) as agent:
        recorder = ScreenshotRecorder(app, pilot)
        tab = asyncio.create_task(SimulatedTab(Street(), ORIGIN, port).run())
        await recorder.capture_screen("pairing", expected_text="asks to pair")
        await pilot.press("t")
        await recorder.wait_for_text("✓ 2")
        await capture_agent_session(recorder, agent)
        tab.cancel()


if __name__ == "__main__":
    with use_temporary_hub() as port:
        asyncio.run(main(port))
