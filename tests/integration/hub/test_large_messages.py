"""Large messages through a real hub, including a hub that is killed during one."""

import json

import pytest

from relay.protocol.raw_json import LARGE_MESSAGE_BYTES
from tests.support.peers import (
    create_text_result,
    create_tool,
    get_relay_error,
    get_result_text,
    skip_response,
)
from tests.support.waiting import wait_until

LARGE_TEXT = 'Straße "\U0001f600"\n' * (LARGE_MESSAGE_BYTES // 8)
STRING_SCHEMA = {"type": "string"}


def test_large_argument_round_trips_and_is_stored_in_history(hub):
    schema = {"type": "object", "properties": {"data": STRING_SCHEMA}}
    handlers = {"put": lambda request: create_text_result(request["params"]["arguments"]["data"])}
    client, _ = (
        hub.connect_client(),
        hub.connect_tab([create_tool("put", inputSchema=schema)], handlers=handlers),
    )
    assert get_result_text(client.call("put", {"data": LARGE_TEXT})) == LARGE_TEXT
    assert json.loads(hub.run_cli("history", "--json").stdout)["arguments"] == {"data": LARGE_TEXT}


@pytest.mark.parametrize("size", [10, 2_000_000])
def test_request_split_by_hub_crash_gets_response(hub, size):
    client = hub.connect_client()
    request = {
        "params": {"name": "relay_status", "padding": "x" * size},
        "id": "split",
        "method": "tools/call",
    }
    line = json.dumps(request).encode() + b"\n"
    client.write(b'{"id": "before", "method": "ping"}\n' + line[:-20])
    client.wait_for_response("before")
    hub.kill_hub()
    wait_until(lambda: hub.get_status().clients)
    client.write(line[-20:])
    response = client.wait_for_response("split")
    assert (
        "paired" in get_result_text(response)
        if size == 10
        else "Send it again" in response["error"]["message"]
    )
    assert client.get_status()["paired"] is False


def test_large_call_open_at_hub_crash_gets_outcome_unknown(hub):
    client, tab = hub.connect_client(), hub.connect_tab(["put"], handlers={"put": skip_response})
    client.send(
        {
            "params": {"name": "put", "arguments": {"a": LARGE_TEXT * 4}},
            "id": 9,
            "method": "tools/call",
        }
    )
    tab.wait_for_message("tools/call")
    hub.kill_hub()
    assert get_relay_error(client.wait_for_response(9))["error"] == "outcome-unknown"
