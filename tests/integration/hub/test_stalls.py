"""Every client gets a response while the hub is suspended or a file lock is held."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from filelock import FileLock

from relay.hub_client.control_client import ControlClient
from relay.hub_client.heartbeat import HubUnresponsiveError
from relay.protocol.hub.commands import SetAskMode, SubmitCall
from tests.support.gateway import GatewayFixture
from tests.support.hub_fixture import has_exited
from tests.support.peers import get_relay_error, get_result_text, skip_response
from tests.support.waiting import wait_until


@pytest.fixture
def hub_process(hub):
    hub.configure("[calls]\nunresponsive_after = 1")
    process = psutil.Process(hub.get_status().pid)
    yield process
    if not has_exited(process):
        process.resume()


def test_suspended_hub_open_call_gets_response_and_runs_once(hub, hub_process):
    tab = hub.connect_tab(["write", "read"], handlers={"write": skip_response})
    client = hub.connect_client()
    request_id = client.start_call("write")
    tab.wait_for_message("tools/call")
    hub_process.suspend()
    error = get_relay_error(client.wait_for_response(request_id))
    assert error["error"] == "outcome-unknown"
    assert f"tabrelay stop --port {hub.port}" in error["message"]
    assert get_relay_error(client.call("write"))["error"] == "busy"
    assert "not responding" in client.request("tools/list")["error"]["message"]

    hub_process.resume()
    wait_until(lambda: get_result_text(client.call("read")) == "read")
    assert [call["name"] for call in tab.calls].count("write") == 1


def test_suspended_hub_large_request_gets_response(hub, hub_process):
    hub.connect_tab(["write"])
    client = hub.connect_client()
    hub_process.suspend()
    error = get_relay_error(client.call("write", {"data": "x" * 20_000_000}))
    assert error["error"] in ("outcome-unknown", "busy")
    hub_process.resume()
    wait_until(lambda: get_result_text(client.call("write")) == "write")


def test_suspended_hub_new_client_gets_error_then_recovers(hub, hub_process):
    hub_process.suspend()
    client = hub.connect_client(protocol=None)
    assert "not responding" in client.request("initialize")["error"]["message"]
    hub_process.resume()
    wait_until(lambda: "result" in client.request("tools/list"))


def test_suspended_hub_http_client_gets_response(hub, hub_process):
    hub.connect_tab(["write"])
    gateway = GatewayFixture(hub)
    try:
        client = gateway.connect_client()
        hub_process.suspend()
        assert get_relay_error(client.call("write"))["error"] == "outcome-unknown"
        hub_process.resume()
        wait_until(lambda: "result" in client.request("tools/list"))
    finally:
        gateway.close()


def test_suspended_hub_command_raises_even_while_sending(hub, hub_process):
    with ControlClient.open(hub.port) as connection:
        hub_process.suspend()
        with pytest.raises(HubUnresponsiveError):
            connection.send_command(
                SubmitCall({"name": "write", "arguments": {"data": "x" * 20_000_000}})
            )


def test_stop_kills_suspended_hub(hub, hub_process):
    client = hub.connect_client()
    hub_process.suspend()
    assert "not responding" in hub.run_cli("status").stderr
    assert "has been killed" in hub.run_cli("stop").stdout
    assert has_exited(hub_process)
    wait_until(lambda: "result" in client.request("tools/list"))


def test_held_config_lock_does_not_block_other_clients(hub):
    hub.connect_tab(["read"])
    client = hub.connect_client()
    with ThreadPoolExecutor() as executor:
        with FileLock(hub.home / "config.toml.lock"):
            edit_future = executor.submit(hub.send_command, SetAskMode(False))
            for _ in range(200):
                assert get_result_text(client.call("read")) == "read"
            assert not edit_future.done()
        edit_future.result()
    assert 'mode = "allow"' in (hub.home / "config.toml").read_text()
