"""Input requests between legacy and modern sources and clients."""

import pytest

from relay.core.calls.input_requests import MAX_INPUT_REQUESTS, MAX_INPUT_ROUNDS
from relay.protocol.constants import (
    CLIENT_CAPABILITIES,
    MISSING_CAPABILITY,
    MODERN_VERSION,
    PROTOCOL_VERSION,
)
from relay.protocol.jsonrpc import INTERNAL_ERROR, INVALID_PARAMS
from tests.support.core_harness import get_error_code

CAPABILITIES = {"elicitation": {}}
ELICITATION = {"method": "elicitation/create", "params": {"message": "Name?"}}
ACCEPT_RESULT = {"action": "accept", "content": {"name": "Ada"}}
MODERN_PARAMS = {
    "name": "edit",
    "_meta": {PROTOCOL_VERSION: MODERN_VERSION, CLIENT_CAPABILITIES: CAPABILITIES},
}


@pytest.fixture
def tab(core):
    return core.connect_tab(["edit"], is_deferring=True)


@pytest.fixture
def client(core, tab):
    return core.connect_client(capabilities=CAPABILITIES)


def send_input_required(tab, input_requests, state="source-state"):
    result = {"resultType": "input_required", "inputRequests": input_requests}
    tab.send_result(tab.calls[-1], result | {"requestState": state})


def send_legacy_elicitation(tab):
    """Return the list that receives the tab's `(result, error)`."""
    responses = []
    tab.handle_input_request(
        ELICITATION["method"], ELICITATION["params"], lambda *response: responses.append(response)
    )
    return responses


def test_legacy_client_input_is_collected_for_modern_source(tab, client):
    request_id = client.start_call("edit")
    send_input_required(tab, {"first": ELICITATION, "second": ELICITATION})
    for elicitation in client.list_elicitations():
        assert len(tab.calls) == 1
        client.respond(elicitation, result=ACCEPT_RESULT)
    retry_params = tab.calls[1]["params"]
    assert retry_params["inputResponses"] == {"first": ACCEPT_RESULT, "second": ACCEPT_RESULT}
    assert retry_params["requestState"] == "source-state"
    tab.send_result(tab.calls[1])
    assert get_error_code(client.find_response(request_id)) is None


def test_legacy_client_error_fails_call_of_modern_source(tab, client):
    request_id, error = client.start_call("edit"), {"code": -1, "message": "Dismissed"}
    send_input_required(tab, {"name": ELICITATION})
    client.respond(client.list_elicitations()[0], error=error)
    assert (client.find_response(request_id)["error"], len(tab.calls)) == (error, 1)


@pytest.mark.parametrize(
    ("input_requests", "expected_code"),
    [
        ([ELICITATION], INTERNAL_ERROR),
        ({"name": {"method": "tools/call"}}, INTERNAL_ERROR),
        ({"name": {"method": "roots/list"}}, MISSING_CAPABILITY),
    ],
)
def test_invalid_or_unsupported_input_request_fails_call(
    tab, client, input_requests, expected_code
):
    request_id = client.start_call("edit")
    send_input_required(tab, input_requests)
    assert client.find_response(request_id)["error"]["code"] == expected_code


def test_input_rounds_over_limit_fail_call(tab, client):
    request_id = client.start_call("edit")
    for _ in range(MAX_INPUT_ROUNDS):
        send_input_required(tab, {})
    assert "too many times" in client.find_response(request_id)["error"]["message"]
    assert len(tab.calls) == MAX_INPUT_ROUNDS


@pytest.mark.parametrize("state", ["source-state", "tabrelay:state-of-another-hub"])
def test_source_request_state_round_trips_through_modern_client(tab, client, state):
    request_id = client.start_request("tools/call", MODERN_PARAMS)
    send_input_required(tab, {"name": ELICITATION}, state)
    result = client.find_response(request_id)["result"]
    client.start_request("tools/call", MODERN_PARAMS | {"requestState": result["requestState"]})
    assert tab.calls[1]["params"]["requestState"] == state


def test_modern_client_resumes_call_of_legacy_source_once(tab, client):
    request_id = client.start_request("tools/call", MODERN_PARAMS)
    responses = send_legacy_elicitation(tab)
    result = client.find_response(request_id)["result"]
    [(key, input_request)] = result["inputRequests"].items()
    retry_params = MODERN_PARAMS | {
        "requestState": result["requestState"],
        "inputResponses": {key: ACCEPT_RESULT},
    }
    retry_id = client.start_request("tools/call", retry_params)
    assert (input_request, responses) == (ELICITATION, [(ACCEPT_RESULT, None)])
    tab.send_result(tab.calls[0])
    assert get_error_code(client.find_response(retry_id)) is None
    assert client.request("tools/call", retry_params)["error"]["code"] == INVALID_PARAMS
    assert len(tab.calls) == 1


def test_suspended_call_that_finished_returns_result_on_retry(tab, client):
    request_id = client.start_request("tools/call", MODERN_PARAMS)
    send_legacy_elicitation(tab)
    state = client.find_response(request_id)["result"]["requestState"]
    tab.send_result(tab.calls[0])
    response = client.request("tools/call", MODERN_PARAMS | {"requestState": state})
    assert (response["result"]["content"][0]["text"], len(tab.calls)) == (tab.id, 1)


def test_pending_input_requests_over_limit_are_rejected(tab, client):
    client.start_request("tools/call", MODERN_PARAMS)
    for _ in range(MAX_INPUT_REQUESTS):
        assert send_legacy_elicitation(tab) == []
    [(_, error)] = send_legacy_elicitation(tab)
    assert "Too many input requests" in error["message"]
