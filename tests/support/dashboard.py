"""A headless dashboard that tests drive with key events."""

import asyncio
from contextlib import asynccontextmanager

from app.dashboard.app import Dashboard
from tests.support.waiting import TIMEOUT_SECONDS
from tests.support.widget_app import WidgetTestApp


class DashboardDriver(Dashboard):
    lines, text, find_line = WidgetTestApp.lines, WidgetTestApp.text, WidgetTestApp.find_line
    bell_count = 0

    def bell(self):
        self.bell_count += 1

    async def press_keys(self, *keys):
        """Press `keys` one at a time, and let the screen update after each."""
        for key in keys:
            await WidgetTestApp.press_keys(self, key)

    async def wait_until(self, condition, description="condition"):
        """Return the first truthy value of `condition()`."""
        deadline = asyncio.get_running_loop().time() + TIMEOUT_SECONDS
        while not (value := condition()):
            assert asyncio.get_running_loop().time() < deadline, (
                f"Timeout waiting for {description}:\n{self.text}"
            )
            await asyncio.sleep(0.04)
        return value

    async def wait_for_text(self, *texts):
        """Wait for a line that contains all `texts`, and return it."""

        def find_matching_line():
            return next((line for line in self.lines if all(text in line for text in texts)), None)

        return await self.wait_until(find_matching_line, texts)

    async def wait_for_absence(self, text):
        await self.wait_until(lambda: text not in self.text, f"absence of {text!r}")

    async def select_row(self, *texts):
        """Move the cursor to the row that contains all `texts`."""
        await self.wait_for_text(*texts)
        await self.press_keys("g")
        for _ in range(30):
            if all(text in self.find_line("▌") for text in texts):
                return
            await self.press_keys("j")
        raise AssertionError(f"No row contains {texts}:\n{self.text}")


@asynccontextmanager
async def run_dashboard(port, size=(110, 30)):
    app = DashboardDriver(port)
    async with app.run_test(size=size, notifications=True) as app.pilot:
        await app.wait_for_text("hub ●")
        yield app
