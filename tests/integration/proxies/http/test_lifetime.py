import asyncio
import os

import psutil
import pytest

from relay.protocol.hub.handshake import get_address_path
from relay.proxies.http import channels
from relay.proxies.http.child import run_gateway_process
from relay.storage import tokens
from relay.util.errors import UserError
from tests.support.peers import (
    META_PREFIX,
    MODERN_VERSION,
    get_relay_error,
    get_result_text,
    skip_response,
)
from tests.support.waiting import find_free_port, wait_until


def test_hub_crash_open_call_gets_one_response_and_is_not_resent(hub, start_gateway):
    gateway = start_gateway()
    tab = hub.connect_tab(["work"], id="one", handlers={"work": skip_response})
    clients = (
        gateway.connect_client(name="old"),
        gateway.connect_client(name="new", protocol=MODERN_VERSION),
    )
    request_ids = {client: client.start_call("work") for client in clients}
    wait_until(lambda: len(tab.calls) == 2)
    hub.kill_hub()
    for client, request_id in request_ids.items():
        assert (
            get_relay_error(response := client.wait_for_response(request_id))["error"]
            == "outcome-unknown"
        )
        assert ("resultType" in response["result"]) == (client.protocol == MODERN_VERSION)
        wait_until(lambda client=client, request_id=request_id: request_id in client.closed_streams)
        assert client.messages_by_stream[request_id] == [response]

    hub.get_status()
    tab = hub.connect_tab(["work"], id="one")
    assert [get_result_text(client.call("work")) for client in clients] == ["work", "work"]
    assert len(tab.calls) == 2
    client_identities = {
        (client.name, client.protocol, client.kind) for client in hub.get_status().clients
    }
    assert client_identities == {("old", "2025-11-25", "http"), ("new", MODERN_VERSION, "http")}


def test_gateway_restarts_crashed_hub(hub, start_gateway):
    start_gateway()
    address_path = get_address_path(hub.port)
    old_address = address_path.read_bytes()
    hub.kill_hub()
    wait_until(lambda: address_path.read_bytes() != old_address, "another hub")


def test_gateway_restarts_stopped_hub_only_for_request(hub, start_gateway):
    gateway, address_path = start_gateway(), get_address_path(hub.port)
    client = gateway.connect_client()
    client.open_stream()
    wait_until(lambda: "GET" in client.statuses)

    assert hub.run_cli("stop").returncode == 0
    hub.run_cli("status")  # takes longer than the gateway's reconnect interval
    assert not address_path.exists()
    assert client.request("ping")["result"] == {}
    hub.connect_tab(["read"])
    client.wait_for_message("notifications/tools/list_changed")


def test_call_with_unreachable_hub_reports_not_sent(hub, start_gateway):
    client = start_gateway().connect_client()
    assert hub.run_cli("stop").returncode == 0
    # A hub cannot start while its log cannot be opened.
    log_path = hub.home / f"ports/{hub.port}/hub.log"
    log_path.unlink()
    log_path.mkdir()
    try:
        assert get_relay_error(client.call("paint"))["message"].startswith(
            "Not sent: The hub for port"
        )
    finally:
        log_path.rmdir()
    assert client.request("ping")["result"] == {}
    assert hub.run_cli("history", "--json").stdout.count("paint") == 0


def test_gateway_shutdown_responds_to_open_requests(hub, start_gateway):
    gateway = start_gateway()
    tab = hub.connect_tab(["work"], id="one", handlers={"work": skip_response})
    client = gateway.connect_client(protocol=MODERN_VERSION)
    listen_id = client.start_request(
        "subscriptions/listen", {"notifications": {"toolsListChanged": True}}
    )
    client.wait_for_message("notifications/subscriptions/acknowledged")
    request_id, _ = client.start_call("work"), tab.wait_for_message("tools/call")
    gateway.close()
    assert get_relay_error(client.wait_for_response(request_id))["error"] == "outcome-unknown"
    assert (
        client.wait_for_response(listen_id)["result"]["_meta"][META_PREFIX + "subscriptionId"]
        == listen_id
    )
    tab.wait_for_message("notifications/cancelled")


def test_idle_session_releases_connection_and_retains_state(hub, start_gateway):
    gateway = start_gateway()
    _, selected_tab = (hub.connect_tab(["paint"], id=tab_id) for tab_id in ("one", "two"))
    first_client = gateway.connect_client(name="first")
    first_client.call("relay_call", {"tool": "paint", "tab": selected_tab.source})
    for _ in range(260):
        assert gateway.send_request({"id": 1, "method": "initialize"}).status == 200
    wait_until(lambda: len(hub.get_status().clients) == channels.MAX_ACTIVE_CHANNELS_PER_TOKEN)
    assert "first" not in {client.name for client in hub.get_status().clients}
    assert get_result_text(first_client.call("paint")) == "paint" and len(selected_tab.calls) == 2


def test_token_at_connection_limit_does_not_block_other_tokens(start_gateway):
    gateway = start_gateway()
    for _ in range(channels.MAX_ACTIVE_CHANNELS_PER_TOKEN):
        (client := gateway.connect_client()).open_stream()
    wait_until(lambda: "GET" in client.statuses)
    response = gateway.send_request({"id": 1, "method": "initialize"})
    assert response.status == 503 and "Not sent" in response.body["error"]["message"]
    assert (
        gateway.connect_client(token=tokens.create_token("other")).request("ping")["result"] == {}
    )


@pytest.fixture
def free_gateway_port(hub):
    while not is_port_free(hub.port + 1):
        hub.port = find_free_port()


@pytest.mark.usefixtures("free_gateway_port")
async def test_gateway_process_serves_until_context_exits(hub):
    async with run_gateway_process(hub.port) as gateway:
        assert gateway.url == f"http://127.0.0.1:{hub.port + 1}/mcp"
        reader, writer = await asyncio.open_connection("127.0.0.1", hub.port + 1)
        request_head = (
            f"PUT /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {gateway.token}"
        )
        writer.write(f"{request_head}\r\n\r\n".encode())
        assert b" 405 " in await reader.readline()
        writer.close()
        with pytest.raises(UserError, match="another gateway or program uses that port"):
            async with run_gateway_process(hub.port):
                pass
    assert is_port_free(hub.port + 1)


@pytest.mark.usefixtures("free_gateway_port")
async def test_gateway_process_crash_raises_user_error(hub):
    async with run_gateway_process(hub.port) as gateway:
        children = psutil.Process(os.getpid()).children()
        [process] = [
            child_process
            for child_process in children
            if "relay.proxies.http" in child_process.cmdline()
        ]
        assert gateway.token not in str(process.cmdline())
        process.kill()
        with pytest.raises(UserError, match="has exited"):
            await gateway.wait_for_exit()


def is_port_free(port):
    return not any(
        connection.laddr.port == port and connection.status == "LISTEN"
        for connection in psutil.net_connections()
    )
