"""Invalid input from a client or a tab affects only that message or tool."""

import json

from tests.support.peers import (
    create_text_result,
    create_tool,
    get_relay_error,
    get_result_text,
    skip_response,
)

ERRORS_BY_INVALID_LINE = {
    b"{not json": (None, -32700),
    b'{"id": 70, "method": "tools/call", "params": {': (70, -32700),
    b"null": (None, -32600),
    b"[]": (None, -32600),
    b'[{"jsonrpc": "2.0", "id": 71, "method": "ping"}]': (None, -32600),
    b"{}": (None, -32600),
    b'{"id": 72}': (72, -32600),
    b'{"id": null, "method": "ping"}': (None, -32600),
    b'{"id": 1.5, "method": "ping"}': (None, -32600),
    b'{"id": 73, "method": 5}': (73, -32600),
    b'{"id": 74, "method": "tools/call", "params": []}': (74, -32600),
    b'{"id": 75, "method": "tools/call", "params": {"name": 5}}': (75, -32602),
    b'{"id": 76, "method": "tools/list", "params": {"cursor": [7]}}': (76, -32602),
    b'{"id": 77, "method": "ping", "params": {"_meta": 7}}': (77, -32602),
    b'{"id": "78", "method": "no/such"}': ("78", -32601),
}


def test_invalid_line_gets_one_error(hub):
    client = hub.connect_client()
    client.write(b"\n".join(ERRORS_BY_INVALID_LINE) + b"\n\n\r\n")
    assert client.request("ping")["result"] == {}
    errors = [
        (message["id"], message["error"]["code"])
        for message in client.messages
        if "error" in message
    ]
    assert errors == list(ERRORS_BY_INVALID_LINE.values())


def test_call_without_id_is_not_run(hub):
    client, tab = hub.connect_client(), hub.connect_tab(["undo", "redo"])
    client.send({"method": "tools/call", "params": {"name": "undo"}})
    client.call("redo")
    assert [call["name"] for call in tab.calls] == ["redo"]


def test_batch_gets_one_response_in_protocol_2025_03_26(hub):
    client = hub.connect_client(protocol="2025-03-26")
    hub.connect_tab(["undo"])
    call = {"id": "a", "method": "tools/call", "params": {"name": "undo"}}
    client.write(
        json.dumps([call, {"method": "x"}, {"id": "b", "method": "ping"}, 5]).encode() + b"\n"
    )
    responses = {
        response["id"]: response
        for response in client.wait_for_message(lambda message: isinstance(message, list))
    }
    assert (get_result_text(responses["a"]), responses["b"]["result"], len(responses)) == (
        "undo",
        {},
        3,
    )


def test_unpaired_surrogates_and_line_breaks_are_sanitized(hub):
    client, tab = (
        hub.connect_client(),
        hub.connect_tab(
            [create_tool("echo", description="\ud83d")], handlers={"echo": skip_response}
        ),
    )
    assert client.list_tools()["echo"]["description"] == "\ufffd"
    request_id = client.start_call("echo", {"text": "a\ude00"})
    request = tab.wait_for_message("tools/call")
    assert request["params"]["arguments"] == {"text": "a\ufffd"}
    result = {
        **create_text_result("\ud83d \U0001f600 \\ud83d"),
        "structuredContent": {"a": {"b": [1]}},
    }
    tab.socket.send(json.dumps({"id": request["id"], "result": result}, indent="\r\t"))
    received_result = client.wait_for_response(request_id)["result"]
    assert "sent as U+FFFD" in received_result["content"].pop()["text"]
    assert received_result == {**result, **create_text_result("\ufffd \U0001f600 \\ud83d")}


def test_invalid_tab_response_fails_only_its_call(hub):
    client, tab = (
        hub.connect_client(),
        hub.connect_tab(["broken", "undo"], handlers={"broken": skip_response}),
    )
    for invalid_frame in (
        "",
        "null",
        "[1]",
        "{",
        '{"id": [1]}',
        '{"id": 1, "result": 1}',
        b"\xff\xfe",
    ):
        tab.socket.send(invalid_frame)
    for invalid_suffix in (
        '"result": {"a": undefined}}',
        '"error": "text"}',
        '"error": {"code": "E"}}',
        '"a": 1}',
    ):
        request_id = client.start_call("broken")
        tab.socket.send(f'{{"id": {tab.wait_for_message("tools/call")["id"]}, {invalid_suffix}')
        assert client.wait_for_response(request_id)["error"]["code"] == -32603

    assert get_result_text(client.call("undo")) == "undo"


def test_bare_value_result_becomes_text(hub):
    client, tab = (
        hub.connect_client(),
        hub.connect_tab(["broken"], handlers={"broken": skip_response}),
    )
    request_id = client.start_call("broken")
    tab.send_result(tab.wait_for_message("tools/call"), [1, 2])
    assert get_result_text(client.wait_for_response(request_id)) == "[1,2]"


def test_deeply_nested_result_fails_only_its_call(hub):
    client = hub.connect_client()
    tab = hub.connect_tab(["broken", "undo"], handlers={"broken": skip_response})
    request_id = client.start_call("broken")
    tab.socket.send(
        f'{{"id": {tab.wait_for_message("tools/call")["id"]}, "result": {"[" * 5000}{"]" * 5000}}}'
    )
    assert get_relay_error(client.wait_for_response(request_id))["error"] == "too-large"
    assert get_result_text(client.call("undo")) == "undo"


def test_malformed_tool_does_not_affect_other_tools(hub):
    invalid_tools = [
        None,
        {"name": 5},
        create_tool("list", inputSchema={"type": "array"}),
        create_tool("valid"),
    ]
    repairable_tools = [
        {"name": "bare", "description": None},
        create_tool("hints", annotations={"title": 1}),
    ]
    hub.connect_tab(["valid", *invalid_tools, *repairable_tools])
    tools = hub.connect_client().list_tools()
    assert list(tools)[4:] == ["valid", "bare", "hints"]
    assert tools["bare"] == {"name": "bare", "inputSchema": {"type": "object"}}
    assert len(hub.get_status().sources[0].errors) == len(invalid_tools)
