"""The sources and results that a token can access, and the effects of its revocation."""

import pytest

from relay.storage import tokens
from tests.support.peers import (
    MODERN_VERSION,
    create_text_result,
    get_relay_error,
    get_result_text,
    skip_response,
)
from tests.support.servers import PLAIN_SERVER_COMMAND, add_server, wait_for_server
from tests.support.waiting import wait_until

SHORT_DETACH_CONFIG = "[calls]\ndetach_after = 0.1\n"


def list_reachable_servers(client):
    return [source["name"] for source in client.get_status().get("other_sources", [])]


def test_room_token_reaches_only_servers_added_to_its_room(hub, start_gateway):
    gateway = start_gateway()
    hub.connect_tab(["getScene"])
    add_server(hub, "shared")
    assert (
        hub.run_cli(
            "server", "add", "scoped", "--room", "studio", "--", *PLAIN_SERVER_COMMAND
        ).returncode
        == 0
    )
    assert (
        hub.run_cli("server", "add", "scoped", "--replace", "--", *PLAIN_SERVER_COMMAND).returncode
        == 0
    )
    wait_for_server(hub, "scoped", "ready")
    studio, lab = (
        gateway.connect_client(token=tokens.create_token(room, room)) for room in ("studio", "lab")
    )
    assert (list_reachable_servers(studio), list_reachable_servers(lab)) == (["scoped"], [])
    assert list_reachable_servers(gateway.connect_client()) == ["shared"]
    assert list_reachable_servers(hub.connect_client("--room", "studio")) == ["shared", "scoped"]
    assert "result" in studio.request("resources/read", {"uri": "plain://note"})
    for uri in ("plain://note", "tabrelay://shared/plain://note"):
        assert "error" in lab.request("resources/read", {"uri": uri})
    assert get_relay_error(lab.call("relay_call", {"tool": "echo"}))["error"] == "no-tab"
    assert "3dstreet" not in str(lab.get_status())


@pytest.mark.parametrize("protocol", ["2025-11-25", MODERN_VERSION])
def test_result_is_visible_only_to_calling_token_across_hub_restart(hub, start_gateway, protocol):
    hub.configure(SHORT_DETACH_CONFIG)
    gateway, tab = (
        start_gateway(),
        hub.connect_tab(["work"], id="one", handlers={"work": skip_response}),
    )
    owner = gateway.connect_client(token=tokens.create_token("ada"), protocol=protocol)
    other_clients = [
        gateway.connect_client(token=secret, protocol=protocol)
        for secret in (tokens.create_token("bo"), None)
    ]
    arguments = {"call": get_relay_error(owner.call("work"))["call"]}
    for client in other_clients:
        response = client.call("relay_result", arguments | {"cancel": True})
        assert get_relay_error(response)["error"] == "not-found"
    tab.send_result(tab.wait_for_message("tools/call"), create_text_result("private"))
    wait_until(lambda: list(hub.home.glob("ports/*/results/*.result.json")))
    hub.run_cli("stop")
    assert get_result_text(owner.call("relay_result", arguments)) == "private"
    tokens.revoke_token("ada")
    for client in [
        *other_clients,
        gateway.connect_client(token=tokens.create_token("ada"), protocol=protocol),
    ]:
        assert get_relay_error(client.call("relay_result", arguments))["error"] == "not-found"


@pytest.mark.parametrize("is_gateway_running", [True, False])
def test_revocation_cancels_detached_calls(hub, start_gateway, is_gateway_running):
    hub.configure(SHORT_DETACH_CONFIG + '[[rules]]\ntool = "edit"\ndecision = "ask"')
    gateway, tab = (
        start_gateway(),
        hub.connect_tab(["edit", "work"], id="one", handlers={"work": skip_response}),
    )
    client = gateway.connect_client(token=tokens.create_token("ada"))
    revoked_call, _ = (get_relay_error(client.call(name))["call"] for name in ("edit", "work"))
    unaffected_call = get_relay_error(gateway.connect_client().call("edit"))["call"]
    if not is_gateway_running:
        gateway.close()
    tokens.revoke_token("ada")
    assert "not waiting" in hub.run_cli("approve", str(revoked_call)).stderr
    tab.wait_for_message("notifications/cancelled")
    assert [call["name"] for call in tab.calls] == ["work"]
    assert hub.run_cli("approve", str(unaffected_call)).returncode == 0


def test_stored_token_in_environment_is_rejected_after_revocation(start_gateway):
    gateway = start_gateway(token=tokens.create_token("ada", read_only=True))
    assert gateway.connect_client().get_status()["read_only"] is True
    tokens.revoke_token("ada")
    assert gateway.send_request({"id": 1, "method": "initialize"}).status == 401
