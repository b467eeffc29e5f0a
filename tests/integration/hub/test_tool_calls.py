"""A client launches `tabrelay stdio`, a tab pairs, and the client lists and calls its tools."""

import json

import pytest
from websockets.exceptions import InvalidStatus

from relay import VERSION
from relay.protocol.hub.commands import GetOpenCalls
from tests.support.peers import (
    META_PREFIX,
    MODERN_VERSION,
    STREET_ORIGIN,
    create_text_result,
    create_tool,
    get_relay_error,
    get_result_text,
    skip_response,
)
from tests.support.waiting import wait_until

BUILTIN_TOOLS = ["relay_status", "relay_list_tools", "relay_call", "relay_result"]
PROTOCOL_VERSIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", MODERN_VERSION]


@pytest.mark.parametrize("protocol", PROTOCOL_VERSIONS)
def test_result_is_forwarded_with_unknown_fields(hub, protocol):
    result = {
        "content": [{"type": "text", "text": "Straße", "extra": [1]}],
        "extension": {"a": None},
    }
    client = hub.connect_client(protocol=protocol)
    tab = hub.connect_tab(
        [create_tool("getScene", extension=1)], handlers={"getScene": lambda request: result}
    )
    assert client.list_tools()["getScene"]["extension"] == 1
    received_result = client.call("getScene", {"a": 1}, _meta={"custom": "kept"})["result"]
    if protocol == MODERN_VERSION:
        assert received_result.pop("resultType") == "complete"
        assert received_result.pop("_meta") == {
            META_PREFIX + "serverInfo": {"name": "tabrelay", "version": VERSION}
        }
    else:
        assert client.initialize_result["protocolVersion"] == protocol
    assert received_result == result
    assert tab.calls[0]["arguments"] == {"a": 1}
    assert tab.calls[0]["_meta"]["custom"] == "kept"


def test_pairing_link_appears_in_stderr_instructions_and_error(hub):
    link = f"{STREET_ORIGIN}/?mcp={hub.port}#mcp={hub.port}"
    client = hub.connect_client()
    assert link in client.process.stderr.readline().decode()
    assert link in client.initialize_result["instructions"]
    assert list(client.list_tools()) == BUILTIN_TOOLS
    error = get_relay_error(client.call("getScene"))
    assert (error["error"], error["link"]) == ("no-tab", link)
    assert link in error["message"]


def test_pairing_sends_list_changed_notification(hub):
    client = hub.connect_client()
    hub.connect_tab(["getScene"])
    client.wait_for_message("notifications/tools/list_changed")

    assert "getScene" in client.list_tools()


def test_tool_list_survives_tab_close_and_hub_restart(hub):
    client, tab = hub.connect_client(), hub.connect_tab(["getScene"])
    tab.close()
    wait_until(lambda: hub.list_sources("away"))
    assert "getScene" in client.list_tools()
    client.close()
    assert hub.run_cli("stop").returncode == 0
    new_client = hub.connect_client()
    assert "getScene" in new_client.list_tools()
    assert get_relay_error(new_client.call("getScene"))["error"] == "no-tab"


def test_notification_is_not_sent_before_handshake(hub):
    client = hub.connect_client(protocol=None)
    wait_until(lambda: hub.get_status().clients)
    hub.connect_tab(["getScene"])
    client.initialize("2025-06-18")
    assert "result" in client.messages[0]


def test_queued_call_runs_after_reconnect_unless_cancelled(hub):
    client = hub.connect_client()
    hub.connect_tab(["undo", "redo"]).close()
    wait_until(lambda: hub.list_sources("away"))
    cancelled_id, queued_id = client.start_call("undo"), client.start_call("redo")
    client.send({"method": "notifications/cancelled", "params": {"requestId": cancelled_id}})
    wait_until(lambda: [call.tool for call in hub.send_command(GetOpenCalls())] == ["redo"])
    tab = hub.connect_tab(["undo", "redo"])
    assert get_result_text(client.wait_for_response(queued_id)) == "redo"
    assert [call["name"] for call in tab.calls] == ["redo"]
    assert not [message for message in client.messages if message.get("id") == cancelled_id]


def test_queued_call_is_not_sent_after_timeout(hub):
    hub.configure("[calls]\nwait_for_tab = 0.2")
    client = hub.connect_client()
    hub.connect_tab(["undo"]).close()
    wait_until(lambda: hub.list_sources("away"))
    assert get_relay_error(client.call("undo"))["message"].startswith("Not sent")
    assert hub.connect_tab(["undo"]).calls == []


def test_late_response_after_reload_is_retrievable(hub):
    client = hub.connect_client()
    tab = hub.connect_tab(["undo"], handlers={"undo": skip_response})
    request_id = client.start_call("undo")
    request = tab.wait_for_message("tools/call")
    tab.close()
    error = get_relay_error(client.wait_for_response(request_id))
    assert error["error"] == "outcome-unknown"
    reloaded_tab = hub.connect_tab(["undo"])
    reloaded_tab.send_result(request, create_text_result("late"))
    assert (
        get_result_text(client.call("relay_result", {"call": error["call"], "wait": 20})) == "late"
    )
    assert reloaded_tab.calls == []


def test_second_tab_without_id_is_rejected(hub):
    client = hub.connect_client()
    first_tab = hub.connect_tab(["undo"])
    second_tab = hub.connect_tab(["undo"], wait=False)
    assert (second_tab.wait_for_close_code(), second_tab.socket.close_reason) == (
        4001,
        "paired-elsewhere",
    )
    client.call("undo")
    assert len(first_tab.calls) == 1


def test_clients_with_equal_ids_get_separate_responses_and_progress(hub):
    clients = [hub.connect_client(name=name) for name in ("one", "two")]
    tab = hub.connect_tab(["slow"], handlers={"slow": skip_response})
    request_ids = [client.start_call("slow", _meta={"progressToken": 7}) for client in clients]
    assert request_ids[0] == request_ids[1]
    for request in [tab.wait_for_message("tools/call"), tab.wait_for_message("tools/call")][::-1]:
        meta = request["params"]["_meta"]
        client_name = meta["tabrelay/actor"]["name"]
        for completed_count in (1, 1, "x", 2):
            progress = {
                "progressToken": meta["progressToken"],
                "progress": completed_count,
                "message": client_name,
            }
            tab.send({"method": "notifications/progress", "params": progress})
        tab.send_result(request, create_text_result(client_name))
    for client, request_id in zip(clients, request_ids, strict=True):
        assert get_result_text(client.wait_for_response(request_id)) == client.name
        assert [
            notification["params"]
            for notification in client.list_received("notifications/progress")
        ] == [
            {"progressToken": 7, "progress": completed_count, "message": client.name}
            for completed_count in (1, 2)
        ]


def test_cancelled_call_is_cancelled_in_tab_and_gets_no_response(hub):
    client = hub.connect_client()
    tab = hub.connect_tab(["slow", "quick"], handlers={"slow": skip_response})
    request_id = client.start_call("slow")
    request = tab.wait_for_message("tools/call")
    client.send({"method": "notifications/cancelled", "params": {"requestId": request_id}})
    assert tab.wait_for_message("notifications/cancelled")["params"]["requestId"] == request["id"]
    tab.send_result(request, create_text_result("too late"))
    client.call("quick")
    assert not [message for message in client.messages if message.get("id") == request_id]


def test_tab_error_is_forwarded_unchanged(hub):
    client = hub.connect_client()
    tab = hub.connect_tab(["undo"], handlers={"undo": skip_response})
    request_id = client.start_call("undo")
    error = {"code": -32000, "message": "Nothing to undo", "data": [1]}
    tab.send({"id": tab.wait_for_message("tools/call")["id"], "error": error})
    assert client.wait_for_response(request_id)["error"] == error


def test_relay_status_reports_version_and_catalog(hub):
    client = hub.connect_client()
    hub.connect_tab([create_tool("getScene", description="The entire scene"), "undo"])
    status = client.get_status()
    assert (status["version"], status["tools"], status["read_only"]) == (VERSION, 2, False)
    assert status["catalog_hash"] == hub.get_status().catalog_hash


def test_relay_list_tools_searches_descriptions(hub):
    client = hub.connect_client()
    hub.connect_tab([create_tool("getScene", description="The entire scene"), "undo"])
    listed_tools = json.loads(
        get_result_text(client.call("relay_list_tools", {"query": "ENTIRE"}))
    )["tools"]
    assert [(tool["name"], tool["effect"]) for tool in listed_tools] == [("getScene", "read")]


def test_relay_call_forwards_valid_calls_only(hub):
    client, _ = hub.connect_client(), hub.connect_tab(["undo"])
    assert get_result_text(client.call("relay_call", {"tool": "undo", "arguments": "{}"})) == "undo"
    assert get_relay_error(client.call("relay_call", {"tool": "missing"}))["error"] == "not-found"
    assert get_relay_error(client.call("relay_call", {}))["error"] == "bad-input"


def test_unknown_tool_gets_invalid_params_error(hub):
    client, _ = hub.connect_client(), hub.connect_tab(["undo"])
    assert client.call("missing")["error"]["code"] == -32602


def test_origin_is_trusted_while_its_client_is_attached(hub):
    origin = "http://localhost:5173"
    hub.connect_client()
    with pytest.raises(InvalidStatus, match="403"):
        hub.connect_tab(origin=origin)
    client = hub.connect_client("-o", f"{origin}/editor")
    assert f"{origin}/?mcp={hub.port}" in client.initialize_result["instructions"]
    tab = hub.connect_tab(["draw"], origin=origin)
    client.close()
    assert tab.wait_for_close_code() == 4003
    with pytest.raises(InvalidStatus, match="403"):
        hub.connect_tab(origin=origin)


def test_unresponsive_tab_rejects_calls_until_replaced(hub):
    hub.configure("[calls]\nunresponsive_after = 0.5\ndetach_after = 1")
    client = hub.connect_client()
    frozen_tab = hub.connect_tab(["undo"])
    frozen_tab.is_frozen = True
    assert get_relay_error(client.call("undo"))["error"] == "still-running"
    wait_until(lambda: hub.list_sources("unresponsive"))
    assert "bring the tab to the front" in get_relay_error(client.call("undo"))["message"]
    assert "undo" in client.list_tools()
    hub.connect_tab(["undo"], wait=False)
    assert frozen_tab.wait_for_close_code() == 4001
    assert get_result_text(client.call("undo")) == "undo"


def test_tab_that_ignores_pings_stays_ready(hub):
    hub.configure("[calls]\nunresponsive_after = 0.5")
    tab = hub.connect_tab(["undo"], handlers={"ping": skip_response})
    tab.wait_for_message("tools/list")
    wait_until(lambda: hub.get_status().sources[0].ping_ms is not None)
    assert get_result_text(hub.connect_client().call("undo")) == "undo"


def test_stdin_close_exits_proxy_and_cancels_queued_call(hub):
    client = hub.connect_client()
    hub.connect_tab(["undo"]).close()
    wait_until(lambda: hub.list_sources("away"))
    client.start_call("undo")
    client.process.stdin.close()
    assert client.process.wait(5) == 0
    assert hub.connect_tab(["undo"]).calls == []
