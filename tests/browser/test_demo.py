"""The demo's tour, with its page in Chromium."""

import json

import pytest

from app.demo.tour import Tour
from tests.support.background import run_in_background
from tests.support.browser import wait_for_state
from tests.support.peers import get_relay_error, get_result_text
from tests.support.waiting import wait_until


@pytest.fixture
def running_tour(hub):
    """A tour that opens no browser, so that the test can open the page."""

    async def open_page(url):
        return True

    narration = []
    tour = Tour(hub.port, narration.append, open_page=open_page, time_scale=0.02)
    with run_in_background(tour.run(make_idle_calls=False)):
        wait_until(lambda: tour.origin)
        yield tour, narration


def test_demo_page_applies_agent_and_user_edits(running_tour, page, hub):
    tour, narration = running_tour
    # Animation is disabled, because it is slow on a machine without a GPU.
    page.add_init_script("requestAnimationFrame = () => {}")
    page.goto(tour.origin)
    wait_for_state(page, "paired")
    wait_until(tour.finished.is_set)
    assert "Edit the street yourself" in narration[-1]
    assert page.inner_text("#summary") == "24.2 m wide · 9 lanes · 12 trees"
    assert page.locator("#edits .agent").last.inner_text() == "Demo agentSwitched to night"

    page.get_by_role("button", name="Undo").dispatch_event("click")
    page.get_by_role("button", name="Night").wait_for()
    client = hub.connect_client()
    assert json.loads(get_result_text(client.call("getStreet")))["time"] == "day"
    assert client.call("takeSnapshot")["result"]["content"][0]["mimeType"] == "image/png"
    assert "no lane 30" in get_result_text(client.call("removeLane", {"position": 30}))
    assert "9 lanes and 12 trees" in str(get_relay_error(client.call("clearStreet")))
