"""The messages between a client and a server that the hub runs."""

import json
import os
from pathlib import Path

import pytest

from tests.support import requirements
from tests.support.peers import META_PREFIX, MODERN_VERSION, get_relay_error, get_result_text
from tests.support.servers import SDK_SERVER_COMMAND, add_server, call_json_tool
from tests.support.waiting import wait_until

FOR_EACH_ERA = pytest.mark.parametrize("era", ["legacy", "modern"])


@FOR_EACH_ERA
def test_results_and_errors_are_forwarded_unchanged(hub, era):
    assert add_server(hub, "plain", era, "banner").tools == 10
    client = hub.connect_client()
    result = {"content": [{"type": "text", "text": "é", "x": 1}], "isError": True, "route": "r-1"}
    forwarded = client.call("respond", {"result": result})["result"]
    assert {key: value for key, value in forwarded.items() if key != "resultType"} == result
    error = {"code": 4001, "message": "Start a task first", "data": {"needs": ["taskRouteId"]}}
    assert client.call("respond", {"error": error})["error"] == error
    read = client.request("resources/read", {"uri": "plain://note"})
    assert read["result"]["contents"] == [{"uri": "plain://note", "text": "a note"}]
    meta = json.loads(get_result_text(client.call("about", _meta={"custom": 1})))["meta"]
    assert meta["custom"] == 1
    assert any(key.startswith(META_PREFIX) for key in meta) == (era == "modern")
    (source,) = client.get_status()["other_sources"]
    assert era == "modern" or source["instructions"] == "Be kind."


@FOR_EACH_ERA
def test_list_and_resource_changes_reach_client(hub, era):
    add_server(hub, "plain", era)
    client = hub.connect_client()
    client.call("grow", {"name": "fresh"})
    client.wait_for_message("notifications/tools/list_changed")
    wait_until(lambda: "fresh" in client.list_tools())
    client.request("resources/subscribe", {"uri": "plain://note"})
    assert call_json_tool(client, "touch") == ["plain://note"]
    assert client.wait_for_message("notifications/resources/updated")["params"] == {
        "uri": "plain://note"
    }
    # The subscription belongs to the client, so it survives a restart of the server.
    client.call("crash")
    wait_until(lambda: call_json_tool(client, "touch") == ["plain://note"])


@FOR_EACH_ERA
def test_handshake_offers_reference_bundle(hub, era):
    url = "http://127.0.0.1:9/docs.zip"
    assert add_server(hub, "plain", era, f"bundle={url}").reference == {"name": "plain", "url": url}


@pytest.mark.parametrize("option", ["ignore-unknown", "strict"])
def test_legacy_server_failing_probe_still_starts(hub, option):
    add_server(hub, "plain", option)
    assert call_json_tool(hub.connect_client(), "echo", a=1) == {"a": 1}


def test_unsupported_version_is_named_in_error(hub):
    assert (
        "uses MCP 2031-01-01" in add_server(hub, "new", "version=2031-01-01", state="failed").detail
    )


def test_sdk_server_elicits_from_legacy_and_modern_clients(hub):
    add_server(hub, "sdk", command=SDK_SERVER_COMMAND)
    acceptance = {"action": "accept", "content": {"name": "Ann"}}
    legacy = hub.connect_client(capabilities={"elicitation": {}})
    call = legacy.start_call("ask")
    legacy.send({"id": legacy.wait_for_message("elicitation/create")["id"], "result": acceptance})
    assert json.loads(get_result_text(legacy.wait_for_response(call))) == {"name": "Ann"}
    modern = hub.connect_client(protocol=MODERN_VERSION, capabilities={"elicitation": {}})
    (key,) = modern.call("ask")["result"]["inputRequests"]
    assert json.loads(get_result_text(modern.call("ask", inputResponses={key: acceptance}))) == {
        "name": "Ann"
    }


def test_server_calls_are_subject_to_policy_and_history(hub):
    add_server(hub, "plain")
    assert get_relay_error(hub.connect_client("--read-only").call("echo"))["error"] == "read-only"
    assert "tools/call" not in call_json_tool(hub.connect_client(), "about")["seen"][:-1]
    assert "about" in hub.run_cli("history", "source:server-plain", "status:ok").stdout


def test_xrblocks_server_runs_under_read_only(hub):
    path = os.pathsep.join([str(Path(requirements.require_node()).parent), os.defpath])
    program = str(requirements.require_node_modules() / ".bin/xrblocks-mcp")
    assert add_server(hub, "xr", command=[program], env={"PATH": path}).tools == 3
    client = hub.connect_client("--read-only")
    assert "Options.enableDepth" in get_result_text(
        client.call("search_api", {"query": "enableDepth"})
    )
