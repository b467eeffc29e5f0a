import base64
import json

from relay.protocol.limits import MAX_MESSAGE_BYTES
from tests.conformance.fixtures import NAME_ELICITATION
from tests.support.peers import (
    META_PREFIX,
    MODERN_VERSION,
    create_text_result,
    create_tool,
    get_relay_error,
    get_result_text,
    skip_response,
)
from tests.support.waiting import wait_until

MODERN_META = {
    META_PREFIX + "protocolVersion": MODERN_VERSION,
    META_PREFIX + "clientCapabilities": {},
}


def echo_text(request):
    return {**create_text_result(request["params"]["arguments"]["text"]), "x-more": [1]}


def test_invalid_request_gets_status_and_reason(start_gateway):
    gateway = start_gateway()
    session_headers = gateway.connect_client().headers
    ping = {"jsonrpc": "2.0", "id": 7, "method": "ping"}
    nested_body = b'{"id":7,"method":"ping","params":{"a":' + b"[" * 300 + b"]" * 300 + b"}}"
    for body, headers, status, request_id, reason in (
        (b"", {}, 400, None, "Not JSON"),
        (b'{"id":7,"method":"ping",', {}, 400, 7, "Not JSON"),
        (b"5", {}, 400, None, "Not a JSON-RPC message"),
        (b"[]", {}, 400, None, "Not a JSON-RPC message"),
        ({"id": 7}, {}, 400, 7, "needs a `method`"),
        ({**ping, "id": None}, {}, 400, None, "an `id`"),
        (nested_body, {}, 400, 7, "200 levels"),
        ([ping], {}, 400, None, "Batches"),
        (ping, {"Mcp-Session-Id": None}, 400, 7, "initialize"),
        (ping, {"Mcp-Session-Id": "other"}, 404, 7, "initialize"),
        (ping, {"MCP-Protocol-Version": "1999-01-01"}, 400, 7, "2025-11-25"),
        (ping, {"Content-Type": "text/plain"}, 415, None, "application/json"),
        (ping, {"Accept": "text/html"}, 406, 7, "Accept"),
        (b"", {"Content-Length": str(MAX_MESSAGE_BYTES + 1)}, 413, None, "64 MiB"),
    ):
        response = gateway.send_request(body, session_headers | headers)
        assert (response.status, response.body["id"]) == (status, request_id), reason
        assert reason in response.body["error"]["message"]
    assert gateway.send_request(ping, session_headers).body == {
        "jsonrpc": "2.0",
        "id": 7,
        "result": {},
    }


def test_unsupported_path_or_method_is_rejected(start_gateway):
    gateway = start_gateway()
    assert gateway.send_request(path="/sse", method="GET").status == 404
    for method in ("GET", "PUT", "DELETE"):
        assert gateway.send_request(method=method).status == 405


def test_unusual_and_large_messages_are_forwarded_intact(hub, start_gateway):
    gateway = start_gateway()
    hub.connect_tab(["echo"], handlers={"echo": echo_text})
    client = gateway.connect_client()
    for request_id, text, repaired_text in (
        ('a"\n', "half \ud83d", "half \ufffd"),
        (0, "é\n\u2028" * 500_000, None),
        (2**63 + 5, "x", None),
    ):
        params = {"name": "echo", "arguments": {"text": text}}
        body = json.dumps({"id": request_id, "method": "tools/call", "params": params}, indent=1)
        response = gateway.send_request(b"\xef\xbb\xbf" + body.encode(), client.headers).body
        assert (response["id"], get_result_text(response), response["result"]["x-more"]) == (
            request_id,
            repaired_text or text,
            [1],
        )


def test_batch_in_supporting_version_gets_responses(start_gateway):
    gateway = start_gateway()
    headers = gateway.connect_client(protocol="2025-03-26").headers | {"Accept": "application/json"}
    notification = {"method": "notifications/initialized"}
    batch = [{"id": "a", "method": "ping"}, notification, {"id": "b", "method": "other"}]
    responses = gateway.send_request(batch, headers).body
    assert {response["id"]: "error" in response for response in responses} == {
        "a": False,
        "b": True,
    }
    assert gateway.send_request([notification], headers).status == 202


def test_non_ascii_name_header_is_validated_as_base64(start_gateway):
    gateway = start_gateway()
    read_request = {
        "id": 1,
        "method": "resources/read",
        "params": {"uri": "app://é", "_meta": MODERN_META},
    }
    headers = {"MCP-Protocol-Version": MODERN_VERSION, "Mcp-Method": "resources/read"}
    for uri, status, code in (("app://é", 200, -32602), ("app://e", 400, -32020)):
        name = f"=?base64?{base64.b64encode(uri.encode()).decode()}?="
        response = gateway.send_request(read_request, headers | {"Mcp-Name": name})
        assert (response.status, response.body["error"]["code"]) == (status, code)


def test_modern_disconnect_cancels_only_its_call(hub, start_gateway):
    gateway = start_gateway()
    tab = hub.connect_tab(["work"], id="one", handlers={"work": skip_response})
    first_client, second_client = (
        gateway.connect_client(protocol=MODERN_VERSION) for _ in range(2)
    )
    requests, request_ids = {}, {}
    for client in (first_client, second_client):
        request_ids[client] = client.start_call("work")
        requests[client] = tab.wait_for_message("tools/call")
    assert request_ids[first_client] == request_ids[second_client]

    first_client.headers["MCP-Protocol-Version"] = MODERN_VERSION
    first_client.send(
        {"method": "notifications/cancelled", "params": {"requestId": request_ids[first_client]}}
    )
    first_client.close_stream(request_ids[first_client])
    assert (
        tab.wait_for_message("notifications/cancelled")["params"]["requestId"]
        == requests[first_client]["id"]
    )
    tab.send_result(requests[second_client], create_text_result("done"))
    assert get_result_text(second_client.wait_for_response(request_ids[second_client])) == "done"
    assert len(tab.list_received("notifications/cancelled")) == 1


def test_legacy_call_is_cancelled_by_notification_or_delete_but_not_disconnect(hub, start_gateway):
    gateway = start_gateway()
    tab = hub.connect_tab(["work"], id="one", handlers={"work": skip_response})
    client = gateway.connect_client()
    disconnected_id = client.start_call("work")
    disconnected_request = tab.wait_for_message("tools/call")
    client.close_stream(disconnected_id)

    request_id, request = client.start_call("work"), tab.wait_for_message("tools/call")
    client.send({"method": "notifications/cancelled", "params": {"requestId": request_id}})
    assert tab.wait_for_message("notifications/cancelled")["params"]["requestId"] == request["id"]
    wait_until(lambda: request_id in client.closed_streams, "the response to close")
    assert client.messages_by_stream[request_id] == []
    assert len(tab.list_received("notifications/cancelled")) == 1

    assert gateway.send_request(None, client.headers, "DELETE").status == 200
    assert (
        tab.wait_for_message("notifications/cancelled")["params"]["requestId"]
        == disconnected_request["id"]
    )


def test_server_request_uses_stream_of_related_call(hub, start_gateway):
    gateway = start_gateway()
    client = gateway.connect_client(capabilities={"elicitation": {}})
    tab = hub.connect_tab(["work"], id="one", handlers={"work": skip_response})
    # The list changed before the stream opened, and the notification is still delivered.
    client.open_stream()
    client.wait_for_message("notifications/tools/list_changed")

    other_id, _ = client.start_call("work"), tab.wait_for_message("tools/call")
    request_id, request = client.start_call("work"), tab.wait_for_message("tools/call")
    params = NAME_ELICITATION["params"] | {"_meta": {"tabrelay/call": request["id"]}}
    tab.send({**NAME_ELICITATION, "id": "q", "params": params})
    input_request = client.wait_for_message("elicitation/create")
    client.send({"id": input_request["id"], "error": {"code": 5, "message": "No"}})
    assert tab.wait_for_response("q")["error"] == {"code": 5, "message": "No"}
    tab.send_result(request, create_text_result("done"))
    response = client.wait_for_response(request_id)
    assert (client.messages_by_stream[request_id], client.messages_by_stream[other_id]) == (
        [input_request, response],
        [],
    )


def test_json_only_client_gets_result_and_server_request_fails(hub, start_gateway):
    gateway = start_gateway()
    tab = hub.connect_tab(["work"], id="one", handlers={"work": skip_response})
    client = gateway.connect_client(capabilities={"elicitation": {}})
    client.headers["Accept"] = "application/json"
    request_id, request = (
        client.start_call("work", _meta={"progressToken": 1}),
        tab.wait_for_message("tools/call"),
    )
    progress = {"progressToken": request["id"], "progress": 1}
    tab.send({"method": "notifications/progress", "params": progress})
    tab.send({**NAME_ELICITATION, "id": "q"})
    assert "no open stream" in tab.wait_for_response("q")["error"]["message"]
    tab.send_result(request, create_text_result("done"))
    assert [client.wait_for_response(request_id)] == client.messages_by_stream[request_id]


def test_stateless_client_retains_confirmation_and_tab(hub, start_gateway):
    gateway = start_gateway()
    tools = [create_tool("clear", "destructive"), "paint"]
    _, selected_tab = (hub.connect_tab(tools, id=tab_id) for tab_id in ("one", "two"))
    client, other_client = (
        gateway.connect_client(protocol=MODERN_VERSION, name=name) for name in ("a", "b")
    )
    assert (
        get_result_text(client.call("relay_call", {"tool": "paint", "tab": selected_tab.source}))
        == "paint"
    )
    assert get_relay_error(other_client.call("paint"))["error"] == "ambiguous-tab"
    assert get_relay_error(client.call("clear"))["error"] == "confirm-required"
    assert get_result_text(client.call("clear", {"confirm": True})) == "clear"
    assert [call["name"] for call in selected_tab.calls] == ["paint", "clear"]
