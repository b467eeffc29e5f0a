"""Renders page.png: the demo's page in Chromium beside the dashboard, at the end of the tour."""

import asyncio
import shutil
from io import BytesIO

from make import OUTPUT_DIRECTORY, ScreenshotRecorder
from PIL import Image
from playwright.async_api import Page, async_playwright
from terminal import render_image

from app.dashboard.app import Dashboard
from app.demo.main import use_temporary_hub
from app.demo.tour import Tour

GAP_PIXELS = 16


async def capture_page_and_dashboard(port: int, page: Page) -> tuple[Image.Image, Image.Image]:
    async def open_page(url: str) -> bool:
        await page.goto(url)
        return True

    app = Dashboard(port)
    async with app.run_test(size=(100, 34)) as pilot:
        tour = Tour(port, app.show_narration, open_page=open_page, time_scale=0.5)
        tour_task = asyncio.create_task(tour.run(make_idle_calls=False))
        await asyncio.wait_for(tour.finished.wait(), 120)
        await tour.agent.call_tool("setTime", {"time": "day"})
        await tour.agent.call_tool("takeSnapshot")
        await ScreenshotRecorder(app, pilot).wait_for_text("▀")
        await pilot.pause(2.5)  # for the page's daylight transition
        images = Image.open(BytesIO(await page.screenshot())), render_image(app)
        tour_task.cancel()
        await asyncio.wait([tour_task])
    return images


async def main(port: int) -> None:
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        raise SystemExit("Install Chromium to capture the page.")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=executable)
        tab = await browser.new_page(
            viewport={"width": 1000, "height": 684}, device_scale_factor=1.5
        )
        page, dashboard = await capture_page_and_dashboard(port, tab)
    combined = Image.new(
        "RGBA", (page.width + GAP_PIXELS + dashboard.width, max(page.height, dashboard.height))
    )
    combined.paste(page)
    combined.paste(dashboard, (page.width + GAP_PIXELS, 0))
    combined.save(OUTPUT_DIRECTORY / "page.png", optimize=True)
    print(OUTPUT_DIRECTORY / "page.png")


if __name__ == "__main__":
    with use_temporary_hub() as port:
        asyncio.run(main(port))
