"""The operations of `Relay` that span several components."""

from tests.support.core_harness import CoreHarness, get_error_code
from tests.support.peers import get_result_text

ORIGIN = "https://a.test"


def test_finish_open_calls_distinguishes_sent_from_unsent_calls():
    core = CoreHarness('[[rules]]\ntool = "erase"\ndecision = "ask"')
    core.connect_tab(["draw", "erase"], app=ORIGIN, is_deferring=True)
    client = core.connect_client()
    request_ids = [client.start_call("draw"), client.start_call("erase")]
    core.relay.finish_open_calls()
    codes = [get_error_code(client.find_response(request_id)) for request_id in request_ids]
    assert (codes, core.relay.calls.open) == (["outcome-unknown", "cancelled"], {})


def test_cancel_calls_of_tokens_keeps_calls_of_other_tokens():
    core = CoreHarness()
    core.connect_tab(["draw"], app=ORIGIN, is_deferring=True)
    revoked_client, other_client = (core.connect_client(token_id=name) for name in ("a:1", "b:1"))
    revoked_id, other_id = revoked_client.start_call("draw"), other_client.start_call("draw")
    core.relay.cancel_calls_of_tokens({"a:1"})
    assert get_error_code(revoked_client.find_response(revoked_id)) == "cancelled"
    assert other_client.find_response(other_id) is None


def test_remove_revoked_tabs_keeps_tabs_of_other_origins():
    core = CoreHarness()
    core.connect_tab(["draw"], app=ORIGIN)
    core.connect_tab(["erase"], app="https://other.test")
    core.relay.pairing.trust.revoked[ORIGIN] = core.time + 1
    core.relay.remove_revoked_tabs()
    assert list(core.connect_client().list_tools()) == ["erase"]
    assert ORIGIN not in core.relay.baselines.by_app


def test_move_tab_makes_tools_visible_only_in_new_room():
    core = CoreHarness()
    core.relay.move_tab(core.connect_tab(["draw"], app=ORIGIN), "red")
    assert core.connect_client().list_tools() == {}
    assert list(core.connect_client(room="red").list_tools()) == ["draw"]


def test_assign_tab_routes_calls_of_client():
    core = CoreHarness()
    tabs = [core.connect_tab(["draw"], app=ORIGIN, id=tab_id) for tab_id in ("one", "two")]
    client = core.connect_client()
    core.relay.assign_tab(client.client, tabs[1])
    assert get_result_text(client.call("draw")) == "two"
