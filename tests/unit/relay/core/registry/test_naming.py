"""The names under which the tools of several apps are published."""

import pytest

from tests.support.core_harness import CoreHarness
from tests.support.peers import get_result_text

ORIGIN, OTHER_ORIGIN = "https://a.test", "http://localhost:5173"


def test_published_names_are_unique_and_stable_across_reloads():
    core = CoreHarness()
    first_tab = core.connect_tab(["undo", "draw.line", "draw_line"], app=ORIGIN)
    core.connect_tab(["undo", "paint", "relay_status"], app=OTHER_ORIGIN)
    client = core.connect_client()
    names = set(client.list_tools())
    assert {"undo", "draw_line", "paint", "localhost_5173_undo"} < names
    assert len(names) == 6
    first_tab.close_connection()
    first_tab.open_connection([])
    assert "undo" not in client.list_tools()
    first_tab.open_connection(["draw.line", "draw_line", "undo"])
    assert set(client.list_tools()) == names
    assert (
        get_result_text(client.call("undo")),
        get_result_text(client.call("localhost_5173_undo")),
    ) == (ORIGIN, OTHER_ORIGIN)
    client.call("draw_line")
    client.call("draw.line")
    assert [call["params"]["name"] for call in first_tab.calls] == [
        "undo",
        "draw_line",
        "draw.line",
    ]


@pytest.mark.parametrize(
    ("has_bound_client", "expected"), [(False, ["undo"]), (True, ["undo", "localhost_5173_undo"])]
)
def test_closed_app_releases_names_unless_client_is_bound(has_bound_client, expected):
    core = CoreHarness()
    old_tab, client = core.connect_tab(["undo"], app=ORIGIN), core.connect_client()
    if has_bound_client:
        client.call("undo")
    old_tab.close_connection()
    core.advance_time(60)
    core.connect_tab(["undo"], app=OTHER_ORIGIN)
    assert list(client.list_tools()) == expected
