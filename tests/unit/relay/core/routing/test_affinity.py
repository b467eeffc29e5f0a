"""A client stays bound to its tab, and reaches only the tabs in its room."""

from tests.support.core_harness import CoreHarness, get_error_code
from tests.support.peers import get_relay_error, get_result_text

ORIGIN = "https://a.test"


def test_client_with_several_tabs_must_select_one_and_stays_bound():
    core = CoreHarness()
    for tab_id in ("one", "two"):
        core.connect_tab(["draw"], app=ORIGIN, id=tab_id)
    client = core.connect_client()
    assert list(client.list_tools()) == ["draw"]
    error = get_relay_error(client.call("draw"))
    assert (error["error"], [tab["tab"] for tab in error["tabs"]]) == (
        "ambiguous-tab",
        ["one", "two"],
    )
    assert get_error_code(client.call("relay_call", tool="draw", tab="three")) == "not-found"
    assert get_result_text(client.call("relay_call", tool="draw", tab="two")) == "two"
    assert get_result_text(client.call("draw")) == "two"


def test_call_is_not_rerouted_to_concurrently_open_tab():
    core = CoreHarness()
    original_tab, client = (
        core.connect_tab(["draw"], app=ORIGIN, id="original"),
        core.connect_client(),
    )
    client.call("draw")
    other_tab = core.connect_tab(["draw", "erase"], app=ORIGIN, id="other")
    assert get_result_text(client.call("draw")) == "original"
    assert get_error_code(client.call("erase")) == "not-found"
    original_tab.close_connection()
    request_id = client.start_call("draw")
    assert client.find_response(request_id) is None
    core.advance_time(31)
    assert (
        get_error_code(client.find_response(request_id))
        == get_error_code(client.call("draw"))
        == "ambiguous-tab"
    )
    assert other_tab.calls == []
    core.relay.affinity.bind_tab(client.client, other_tab)
    assert get_result_text(client.call("draw")) == "other"


def simulate_hub_restart():
    """Return a new core without tabs, and a resumed client that is bound to the tab `original`."""
    old_core = CoreHarness()
    old_core.connect_tab(["draw"], app=ORIGIN, id="original")
    client = old_core.connect_client()
    client.call("draw")
    new_core = CoreHarness()
    resumed_client = new_core.connect_client()
    resumed_client.client.restore_state(client.state)
    return new_core, resumed_client


def test_tab_binding_survives_hub_restart():
    new_core, resumed_client = simulate_hub_restart()
    other_tab = new_core.connect_tab(["draw"], app=ORIGIN, id="other")
    request_id = resumed_client.start_call("draw")
    new_core.connect_tab(["draw"], app=ORIGIN, id="original")
    assert (get_result_text(resumed_client.find_response(request_id)), other_tab.calls) == (
        "original",
        [],
    )


def test_resumed_client_waits_for_uncached_tab():
    new_core, resumed_client = simulate_hub_restart()
    valid_id, misspelled_id = resumed_client.start_call("draw"), resumed_client.start_call("drew")
    new_core.connect_tab(["draw"], app=ORIGIN, id="original")
    assert get_result_text(resumed_client.find_response(valid_id)) == "original"
    assert resumed_client.find_response(misspelled_id)["error"]["code"] == -32602


def test_rooms_isolate_clients_and_tabs():
    core = CoreHarness()
    red_client, default_client = core.connect_client(room="red"), core.connect_client()
    tab = core.connect_tab(["draw"], app=ORIGIN, id="red-tab", room="red")
    assert (
        list(red_client.list_tools()),
        default_client.list_tools(),
        len(default_client.messages),
    ) == (["draw"], {}, 2)
    assert get_error_code(default_client.call("draw")) == "no-tab"
    core.connect_tab(["draw"], app=ORIGIN, id="default-tab")
    assert (
        get_error_code(default_client.call("relay_call", tool="draw", tab="red-tab")) == "not-found"
    )
    assert "red-tab" not in get_result_text(default_client.call("relay_status"))
    tab.close_connection()
    request_id = red_client.start_call("relay_call", tool="draw", tab="red-tab")
    core.relay.sources.set_room(tab, "blue")
    tab.open_connection()
    assert (get_error_code(red_client.find_response(request_id)), tab.calls) == ("no-tab", [])
