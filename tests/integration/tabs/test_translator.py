"""The adapters for other relays' protocols, with frames that their page scripts rarely send."""

import json
from contextlib import ExitStack

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from relay.protocol.hub.commands import AllowOrigin, ApproveTab, UnpairTab
from tests.support.images import create_image_block, create_noise_image
from tests.support.peers import create_text_result, create_tool, get_relay_error, get_result_text
from tests.support.waiting import TIMEOUT_SECONDS, find_free_port, wait_until

ORIGIN = "https://app.test"


class RawPage:
    def __init__(self, socket):
        self.socket = socket

    def send(self, frame_type, **fields):
        self.socket.send(json.dumps({"type": frame_type, **fields}))

    def wait_for_message(self, frame_type):
        while (frame := json.loads(self.socket.recv(TIMEOUT_SECONDS)))["type"] != frame_type:
            pass
        return frame


@pytest.fixture
def connect_page(hub):
    ports = {"webmcp_local_relay": find_free_port(), "xrblocks": find_free_port()}
    hub.configure("[listen]\n" + "\n".join(f"{key} = {port}" for key, port in ports.items()))
    hub.send_command(AllowOrigin(ORIGIN))
    with ExitStack() as sockets:

        def connect_page(key, *subprotocols):
            url = f"ws://127.0.0.1:{ports[key]}"
            connection = connect(url, origin=ORIGIN, subprotocols=subprotocols or None, proxy=None)
            return RawPage(sockets.enter_context(connection))

        yield connect_page


def open_embed(connect_page):
    page = connect_page("webmcp_local_relay", "webmcp-discovery.v1", "webmcp.v1")
    assert page.wait_for_message("server-hello")["service"] == "webmcp-local-relay"
    page.send("hello", tabId="same", origin=ORIGIN, title="App", url=f"{ORIGIN}/")
    page.wait_for_message("hello/accepted")
    page.send("tools/list", tools=[create_tool("add")])
    return page


def test_embed_tool_change_replaces_list(hub, connect_page):
    page, client = open_embed(connect_page), hub.connect_client()
    page.send("tools/changed", tools=[create_tool("draw"), {"name": 7}])
    wait_until(lambda: {"add", "draw"} & client.list_tools().keys() == {"draw"})


def test_invalid_embed_frame_fails_only_its_call(hub, connect_page):
    page, client = open_embed(connect_page), hub.connect_client()
    wait_until(lambda: hub.list_sources("ready"))

    def call_with_raw_result(result):
        request_id = client.start_call("add")
        call_id = page.wait_for_message("invoke")["callId"]
        page.socket.send(f'{{"type":"result","callId":"{call_id}","result":{result}}}')
        return client.wait_for_response(request_id)

    for invalid_frame in (
        "null",
        "[",
        '{"type":"result","callId":"x"}',
        '{"type":"hello"}',
        b"\xff",
    ):
        page.socket.send(invalid_frame)
    assert "200 levels" in str(call_with_raw_result("[" * 100_000 + "]" * 100_000))
    assert "Not JSON" in str(call_with_raw_result("{oops"))
    assert "64 MiB" in str(call_with_raw_result(f'"{"x" * (64 << 20)}"'))
    assert (
        get_result_text(call_with_raw_result(json.dumps(create_text_result("\ud83d")))) == "\ufffd"
    )


def test_duplicated_embed_tab_becomes_separate_source(hub, connect_page):
    first_page, client = open_embed(connect_page), hub.connect_client()
    wait_until(lambda: hub.list_sources("ready"))
    request_id = client.start_call("add")
    call = first_page.wait_for_message("invoke")
    open_embed(connect_page)
    wait_until(lambda: len(hub.list_sources("ready")) == 2)
    first_page.send("result", callId=call["callId"], result=create_text_result("first"))
    assert get_result_text(client.wait_for_response(request_id)) == "first"


def test_relay_subprotocol_is_rejected(connect_page):
    with pytest.raises(InvalidStatus, match="403"):
        connect_page("webmcp_local_relay", "webmcp-relay.v1", "webmcp.v1")


def test_xrblocks_rejects_non_simulator_role(hub, connect_page):
    controller = connect_page("xrblocks")
    controller.send("hello", role="client")
    with pytest.raises(ConnectionClosed, match="Only simulators"):
        controller.wait_for_message("ping")
    assert hub.get_status().sources == []


def test_xrblocks_disconnect_during_call_is_outcome_unknown(hub, connect_page):
    page, client = connect_page("xrblocks"), hub.connect_client()
    page.send("hello", role="simulator")
    wait_until(lambda: hub.list_sources("ready"))
    request_id = client.start_call("step")
    page.send("response", id=page.wait_for_message("callTool")["id"], ok=True)
    assert get_result_text(client.wait_for_response(request_id)) == "Done."
    request_id = client.start_call("step")
    page.wait_for_message("callTool")
    page.socket.close()
    assert get_relay_error(client.wait_for_response(request_id))["error"] == "outcome-unknown"


def call_simulator(page, client, name, arguments, result):
    """Return the frame that the page received, and the response to the client."""
    request_id = client.start_call(name, arguments)
    frame = page.wait_for_message("callTool")
    page.send("response", id=frame["id"], ok=True, result=result)
    return frame, client.wait_for_response(request_id)


@pytest.fixture
def simulator(hub, connect_page):
    page = connect_page("xrblocks")
    page.send("hello", role="simulator")
    wait_until(lambda: hub.list_sources("ready"))
    return page


def test_xrblocks_unlisted_tool_is_callable_as_write(hub, simulator):
    client = hub.connect_client()
    request = {"tool": "spawnCube", "arguments": {"size": 2}}
    frame, response = call_simulator(simulator, client, "relay_call", request, {"id": 7})
    assert (frame["name"], frame["args"], get_result_text(response)) == (
        "spawnCube",
        {"size": 2},
        '{"id": 7}',
    )
    assert "relay_call" in client.get_status()["tabs"][0]["instructions"]
    assert (
        get_relay_error(hub.connect_client("--read-only").call("relay_call", request))["error"]
        == "read-only"
    )


def test_xrblocks_screenshot_in_object_becomes_image_block(hub, simulator):
    block = create_image_block(create_noise_image(4, 4))
    result = {"position": [0, 1, 0], "screenshot": f"data:image/png;base64,{block['data']}"}
    _, response = call_simulator(
        simulator, hub.connect_client(), "getCamera", {"screenshot": True}, result
    )
    assert response["result"]["content"][1] == block
    assert json.loads(get_result_text(response)) == {
        **result,
        "screenshot": "[tabrelay: image 1 of this result]",
    }


def open_simulator(connect_page):
    page = connect_page("xrblocks")
    page.send("hello", role="simulator")
    return page


@pytest.mark.parametrize("open_page", [open_embed, open_simulator])
def test_unpaired_page_needs_approval_across_hub_restarts(hub, connect_page, open_page):
    open_page(connect_page)
    [source] = wait_until(lambda: hub.list_sources("ready"))
    hub.send_command(UnpairTab(source.id))
    for _ in range(2):
        open_page(connect_page)
        wait_until(lambda: hub.list_sources("unapproved"))
        assert len(hub.connect_client().list_tools()) == 4
        hub.kill_hub()
        hub.get_status()
    open_page(connect_page)
    hub.send_command(ApproveTab(wait_until(lambda: hub.list_sources("unapproved"))[0].id))
    assert [ready_source.id for ready_source in wait_until(lambda: hub.list_sources("ready"))] == [
        source.id
    ]


def test_embed_timeout_is_outcome_unknown(hub, connect_page):
    page, client = open_embed(connect_page), hub.connect_client()
    wait_until(lambda: hub.list_sources("ready"))
    request_id = client.start_call("add")
    timeout = {"isError": True, **create_text_result("Host response timeout: webmcp.tools.invoke")}
    page.send("result", callId=page.wait_for_message("invoke")["callId"], result=timeout)
    assert get_relay_error(client.wait_for_response(request_id))["error"] == "outcome-unknown"
