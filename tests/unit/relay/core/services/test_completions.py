import pytest

from relay.core.services.completions import COMPLETION_TIMEOUT_SECONDS
from relay.protocol.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND
from tests.support.core_harness import CoreHarness

PARAMS = {"ref": {"type": "ref/prompt", "name": "plan_trip"}}


def connect_prompt_tab(core, completion_response):
    handlers = {
        "prompts/list": lambda params: {"result": {"prompts": [{"name": "plan.trip"}]}},
        "completion/complete": lambda params: completion_response,
    }
    return core.connect_tab([], handlers, ("prompts",))


def test_completion_uses_original_prompt_name():
    core, result = CoreHarness(), {"completion": {"values": ["Rome"]}}
    tab = connect_prompt_tab(core, {"result": result})
    assert core.connect_client().request("completion/complete", PARAMS)["result"] == result
    assert tab.requests[-1]["params"]["ref"]["name"] == "plan.trip"


def test_completion_unsupported_by_source_is_empty():
    core = CoreHarness()
    connect_prompt_tab(core, {"error": {"code": METHOD_NOT_FOUND, "message": "Unknown method"}})
    response = core.connect_client().request("completion/complete", PARAMS)
    assert response["result"]["completion"]["values"] == []


def test_completion_timeout_returns_empty_result_and_cancels_request():
    core = CoreHarness()
    tab, client = connect_prompt_tab(core, None), core.connect_client()
    request_id = client.start_request("completion/complete", PARAMS)
    assert client.find_response(request_id) is None
    core.advance_time(COMPLETION_TIMEOUT_SECONDS)
    assert client.find_response(request_id)["result"]["completion"]["values"] == []
    assert tab.requests[-1]["method"] == "notifications/cancelled"


@pytest.mark.parametrize("reference", [None, {"type": "ref/prompt", "name": "missing"}])
def test_completion_with_invalid_reference_is_rejected(reference):
    core = CoreHarness()
    connect_prompt_tab(core, None)
    response = core.connect_client().request("completion/complete", {"ref": reference})
    assert response["error"]["code"] == INVALID_PARAMS
