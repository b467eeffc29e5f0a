"""Guidance depends on the sources that are configured."""

import pytest
from websockets.exceptions import InvalidStatus

from relay.protocol.hub.commands import AllowOrigin
from tests.support.peers import MODERN_VERSION, get_relay_error
from tests.support.servers import add_server
from tests.support.waiting import wait_until


def collect_guidance(hub, client):
    """Return the text for the model, and the text for the user."""
    model_messages = [client.initialize_result, client.get_status(), client.call("missing")]
    processes = [
        hub.run_cli("status"),
        hub.run_cli("tools"),
        hub.run_cli("call", "missing"),
        hub.run_cli("link"),
    ]
    return str(model_messages), "".join(process.stdout + process.stderr for process in processes)


def test_guidance_without_any_source_offers_3dstreet(hub):
    assert all("3dstreet.app" in text for text in collect_guidance(hub, hub.connect_client()))


@pytest.mark.parametrize(("server_option", "state"), [("plain", "ready"), ("broken", "failed")])
def test_guidance_with_only_server_omits_3dstreet(hub, server_option, state):
    add_server(hub, "files", server_option, state=state)
    for text in collect_guidance(hub, hub.connect_client()):
        assert "3dstreet" not in text.lower()
        assert state == "ready" or "The server files is not running" in text


@pytest.mark.parametrize(
    ("origin", "is_named_to_model"), [("http://localhost:5173", True), ("https://a.test", False)]
)
def test_guidance_with_pending_origin_omits_3dstreet(hub, origin, is_named_to_model):
    hub.get_status()
    with pytest.raises(InvalidStatus):
        hub.connect_tab(origin=origin, id="one")
    client = hub.connect_client()
    model_text, user_text = collect_guidance(hub, client)
    assert "3dstreet" not in (model_text + user_text).lower()
    assert f"tabrelay allow {origin}" in user_text
    assert (origin in model_text) == is_named_to_model

    hub.send_command(AllowOrigin(origin))
    wait_until(lambda: get_relay_error(client.call("missing"))["link"].startswith(origin))


def test_unknown_tool_error_names_similar_tools(hub):
    add_server(hub, "files")
    message = hub.connect_client().call("ehco")["error"]["message"]
    assert message.startswith("Unknown tool: ehco. Similar names: echo")
    assert "`tabrelay tools`" in hub.run_cli("call", "ehco").stderr


@pytest.mark.parametrize("protocol", ["2025-11-25", MODERN_VERSION])
def test_server_instructions_reach_first_handshake(hub, protocol):
    add_server(hub, "files", "delay=0.5", state=None)
    client = hub.connect_client(protocol=protocol)
    handshake_result = (
        client.request("server/discover")["result"]
        if protocol == MODERN_VERSION
        else client.initialize_result
    )
    assert handshake_result["instructions"].endswith("Instructions from files:\nBe kind.")
    assert client.messages[0]["result"] == handshake_result
    assert "echo" in client.list_tools()


def test_cached_instructions_reach_handshake_of_next_hub(hub):
    add_server(hub, "files")
    hub.run_cli("stop")
    add_server(hub, "files", "mute", state=None)
    assert hub.connect_client().initialize_result["instructions"].endswith("Be kind.")
