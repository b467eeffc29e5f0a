"""The status reports blocked clients and name collisions."""

import json

from relay.hub import status_report
from tests.support.core_harness import CoreHarness, get_error_code
from tests.support.peers import get_result_text

ORIGIN = "https://a.test"


def create_core_with_closed_tab():
    """Return the core, and a client whose tab has closed."""
    core = CoreHarness()
    tab, client = core.connect_tab(["draw"], app=ORIGIN, id="original"), core.connect_client()
    client.call("draw")
    tab.close_connection()
    return core, client


def get_blocked_reason(core):
    return status_report.create_status(core.relay).clients[0].blocked


def test_several_new_tabs_block_client_at_once():
    core, client = create_core_with_closed_tab()
    for tab_id in ("one", "two"):
        core.connect_tab(["draw"], app=ORIGIN, id=tab_id)
    assert "2 others are open" in get_blocked_reason(core)
    assert get_error_code(client.call("draw")) == "ambiguous-tab"
    client.call("relay_call", tool="draw", tab="two")
    assert get_blocked_reason(core) == ""


def test_client_without_tab_is_blocked_after_ambiguous_call():
    core = CoreHarness()
    tabs = [core.connect_tab(["draw"], app=ORIGIN, id=tab_id) for tab_id in ("one", "two")]
    client = core.connect_client()
    assert get_blocked_reason(core) == ""
    client.call("draw")
    assert "2 tabs" in get_blocked_reason(core)
    tabs[0].close_connection()
    assert get_blocked_reason(core) == ""


def test_single_new_tab_does_not_block_client():
    core, client = create_core_with_closed_tab()
    client.start_call("draw")
    core.connect_tab(["draw"], app=ORIGIN, id="new")
    assert get_blocked_reason(core) == ""


def test_tool_name_collision_is_reported_for_both_sources():
    core = CoreHarness()
    for name in "ab":
        core.connect_tab(["search_api"], app=name, kind="server")
    status = json.loads(get_result_text(core.connect_client().call("relay_status")))
    [collision] = status["collisions"]
    sources = status_report.create_status(core.relay).sources
    assert [source.errors for source in sources] == [[collision], [collision]]


def test_resource_uri_collision_is_reported_with_alias():
    core = CoreHarness()
    handlers = {"resources/list": lambda params: {"result": {"resources": [{"uri": "doc:1"}]}}}
    for name in "ab":
        core.connect_tab([name], handlers, ("tools", "resources"), app=name, kind="server")
    sources = status_report.create_status(core.relay).sources
    assert "doc:1 as tabrelay://b/doc:1" in sources[1].errors[0]
