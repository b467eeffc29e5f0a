"""Calls that return `still-running`, and their retained results."""

from tests.support.core_harness import CoreHarness, get_error_code
from tests.support.peers import create_text_result, get_relay_error, get_result_text


def start_detached_call(config=""):
    core = CoreHarness(config)
    tab, client = core.connect_tab(["slow"], is_deferring=True), core.connect_client()
    request_id = client.start_call("slow")
    core.advance_time(49)
    assert client.find_response(request_id) is None
    core.advance_time(1)
    return core, tab, client, get_relay_error(client.find_response(request_id))["call"]


def test_relay_result_waits_for_detached_call():
    core, tab, client, call_id = start_detached_call("[history]\nenabled = false")
    short_wait_id = client.start_call("relay_result", call=call_id, wait=5)
    long_wait_id = client.start_call("relay_result", call=call_id, wait=1000)
    core.advance_time(5)
    assert (
        get_error_code(client.find_response(short_wait_id)),
        client.find_response(long_wait_id),
    ) == ("still-running", None)
    core.advance_time(41)
    assert get_relay_error(client.find_response(long_wait_id))["call"] == call_id
    default_wait_id = client.start_call("relay_result", call=call_id)
    tab.send_result(tab.calls[0], create_text_result("done"))
    assert get_result_text(client.find_response(default_wait_id)) == "done"
    assert len(tab.calls) == 1


def finish_call_after_client_detaches():
    core, tab, client, call_id = start_detached_call()
    core.relay.detach_client(client.client)
    tab.send_result(tab.calls[0], create_text_result("done"))
    return core, call_id


def test_retained_result_is_available_to_new_client_in_same_room_only():
    core, call_id = finish_call_after_client_detaches()
    other_client = core.connect_client(room="other")
    assert get_error_code(other_client.call("relay_result", call=call_id)) == "not-found"
    assert get_result_text(core.connect_client().call("relay_result", call=str(call_id))) == "done"


def test_retained_result_expires():
    core, call_id = finish_call_after_client_detaches()
    core.advance_time(1801)
    assert get_error_code(core.connect_client().call("relay_result", call=call_id)) == "not-found"
    assert core.relay.results.tracked_ids == set()


def test_detached_write_is_hidden_from_read_only_client():
    core, _, _, call_id = start_detached_call()
    read_only_client = core.connect_client(read_only=True)
    assert get_error_code(read_only_client.call("relay_result", call=call_id)) == "not-found"


def test_detached_call_can_be_cancelled():
    _, tab, client, call_id = start_detached_call()
    assert get_error_code(client.call("relay_result", call=call_id, cancel=True)) == "cancelled"
    assert tab.requests[-1]["method"] == "notifications/cancelled"


def test_call_approved_after_detaching_expires_without_response():
    core = CoreHarness('[policy]\nmode = "ask"')
    core.connect_tab(["slow"], is_deferring=True)
    client = core.connect_client()
    request_id = client.start_call("slow")
    core.advance_time(51)
    core.relay.approvals.approve_call(
        get_relay_error(client.find_response(request_id))["call"], None
    )
    core.advance_time(1)
    core.advance_time(1801)
    assert core.relay.calls.open == {}


def test_result_store_evicts_oldest_calls():
    core = CoreHarness(max_retained_calls=3)
    tab, client = core.connect_tab(["slow"], is_deferring=True), core.connect_client()
    request_ids = [client.start_call("slow") for _ in range(5)]
    tab.close_connection()
    responses = [
        client.call("relay_result", call=get_relay_error(client.find_response(request_id))["call"])
        for request_id in request_ids
    ]
    assert [get_error_code(response) for response in responses] == ["not-found"] * 2 + [
        "outcome-unknown"
    ] * 3
