"""A client gets a note about a reload, and follows its tab to a single successor."""

from tests.support.core_harness import CoreHarness, get_error_code
from tests.support.peers import get_notes, get_result_text

ORIGIN = "https://a.test"


def start_session():
    core = CoreHarness()
    tab, client = core.connect_tab(["draw"], app=ORIGIN, id="original"), core.connect_client()
    assert get_notes(client.call("draw")) == []
    return core, tab, client


def test_reload_note_reaches_each_client_once():
    core, tab, client = start_session()
    other_client = core.connect_client()
    other_client.call("draw")
    tab.close_connection()
    tab.open_connection(load_id="second")
    assert get_notes(core.connect_client().call("draw")) == []
    for notified_client in (client, other_client):
        assert "reloaded" in get_notes(notified_client.call("draw"))[0]
        assert get_notes(notified_client.call("draw")) == []


def test_reconnect_with_same_load_id_adds_no_note():
    core = CoreHarness()
    tab, client = core.connect_tab(["draw"], app=ORIGIN), core.connect_client()
    for _ in range(2):
        tab.close_connection()
        tab.open_connection(load_id="same")
        assert get_notes(client.call("draw")) == []


def test_reload_note_survives_cancelled_call():
    _, tab, client = start_session()
    tab.close_connection()
    tab.open_connection()
    tab.is_deferring = True
    client.cancel(client.start_call("draw"))
    tab.is_deferring = False
    assert "reloaded" in get_notes(client.call("draw"))[0]


def test_single_new_tab_receives_queued_call_with_note():
    core, tab, client = start_session()
    tab.close_connection()
    request_id = client.start_call("draw")
    core.connect_tab(["draw"], app=ORIGIN, id="new")
    assert get_result_text(client.find_response(request_id)) == "new"
    assert "reloaded in a new tab" in get_notes(client.find_response(request_id))[0]
    assert get_notes(client.call("draw")) == []


def test_successor_is_found_after_old_tabs_are_removed():
    core, tab, client = start_session()
    for tab_id in ("second", "third"):
        tab.close_connection()
        core.advance_time(60)
        tab = core.connect_tab(["draw"], app=ORIGIN, id=tab_id)
        core.advance_time(60)
    assert get_result_text(client.call("draw")) == "third"


def test_new_tab_inherits_consent_off():
    core, tab, client = start_session()
    core.relay.set_consent(tab.id, "", False)
    tab.close_connection()
    new_tab = core.connect_tab(["draw"], app=ORIGIN, id="new")
    assert (get_error_code(client.call("draw")), new_tab.calls) == ("control-disabled", [])
    assert get_error_code(core.connect_client().call("draw")) == "control-disabled"


def test_approved_call_does_not_move_to_new_tab():
    core, tab, client = start_session()
    core.configure('[policy]\nmode = "ask"')
    request_id = client.start_call("draw")
    tab.close_connection()
    core.relay.approvals.approve_call(next(iter(core.relay.calls.waiting)), None)
    new_tab = core.connect_tab(["draw"], app=ORIGIN, id="new")
    core.advance_time(31)
    assert (get_error_code(client.find_response(request_id)), new_tab.calls) == (
        "ambiguous-tab",
        [],
    )
