"""Hub start-up, crash recovery, upgrade and shutdown."""

import os
import shutil
import socket
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import relay
from relay.protocol.hub.commands import SetReadOnly
from relay.protocol.hub.handshake import HubAddress, decode_fields, get_address_path
from tests.support.hub_fixture import HubFixture, has_exited, stop_hubs
from tests.support.peers import (
    MODERN_VERSION,
    StdioClient,
    create_text_result,
    get_relay_error,
    get_result_text,
    skip_response,
)
from tests.support.waiting import wait_until


def list_hub_processes(port):
    expected_arguments = ["relay.hub", str(port)]
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if (process.info["cmdline"] or [])[-2:] == expected_arguments
    ]


def test_concurrent_clients_share_one_hub_until_last_disconnects(hub):
    hub.configure("[hub]\nexit_after = 1")
    clients = [hub.connect_client(protocol=None) for _ in range(20)]
    for client in clients:
        client.initialize("2025-06-18")
    assert len(hub.get_status().clients) == 20
    wait_until(lambda: len(list_hub_processes(hub.port)) == 1)
    hub.close()
    wait_until(lambda: not list_hub_processes(hub.port))


@pytest.mark.parametrize("protocol", ["2025-06-18", MODERN_VERSION])
def test_hub_crash_open_call_gets_response_and_session_resumes(hub, protocol):
    client = hub.connect_client(protocol=protocol, name="survivor")
    if protocol == MODERN_VERSION:
        client.start_request("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
        client.wait_for_message("notifications/subscriptions/acknowledged")
    tab = hub.connect_tab(["undo"], handlers={"undo": skip_response})
    request_id = client.start_call("undo")
    old_request = tab.wait_for_message("tools/call")
    hub.kill_hub()
    assert get_relay_error(client.wait_for_response(request_id))["error"] == "outcome-unknown"
    wait_until(lambda: [record.name for record in hub.get_status().clients] == ["survivor"])
    notification_count = len(client.list_received("notifications/tools/list_changed"))
    new_tab = hub.connect_tab(["undo"], handlers={"undo": skip_response})
    wait_until(
        lambda: len(client.list_received("notifications/tools/list_changed")) > notification_count
    )
    request_id = client.start_call("undo")
    new_request = new_tab.wait_for_message("tools/call")
    new_tab.send_result(old_request, create_text_result("stale"))
    new_tab.send_result(new_request, create_text_result("current"))
    assert get_result_text(client.wait_for_response(request_id)) == "current"
    assert len(new_tab.calls) == 1


def test_read_only_mode_survives_hub_crash(hub):
    hub.send_command(SetReadOnly(True))
    hub.kill_hub()
    assert hub.get_status().read_only


def test_read_only_mode_can_be_set_without_hub(hub):
    hub.send_command(SetReadOnly(True))
    hub.run_cli("stop")
    assert hub.run_cli("read-only", "off").returncode == 0
    assert not list_hub_processes(hub.port)
    assert not hub.get_status().read_only


def test_damaged_state_files_are_renamed_and_enable_read_only_mode(hub):
    directory = hub.home / "ports" / str(hub.port)
    directory.mkdir(parents=True)
    for name in ("switches.json", "catalog.json"):
        (directory / name).write_text('{"version": 1, "read')
    status = hub.get_status()
    assert status.read_only
    assert len(status.errors) == len(list(directory.glob("*.damaged-*"))) == 2


def test_stopped_hub_restarts_only_for_request(hub):
    client = hub.connect_client()
    hub_process = psutil.Process(hub.get_status().pid)
    assert "has stopped" in hub.run_cli("stop").stdout
    wait_until(lambda: has_exited(hub_process))
    assert hub.run_cli("status").returncode == 1
    assert client.get_status()["paired"] is False


def test_port_in_use_is_reported_then_bound_once_free(hub):
    with socket.create_server(("127.0.0.1", hub.port)):
        client = hub.connect_client()
        assert "3dstreet.app" not in client.initialize_result["instructions"]
        assert f"has port {hub.port}" in get_relay_error(client.call("getScene"))["message"]
    wait_until(lambda: hub.get_status().listening)
    hub.connect_tab(["getScene"])
    assert get_result_text(client.call("getScene")) == "getScene"


def create_versioned_copy(directory, version):
    """Copy tabrelay into `directory` as `version`, and return its command and environment."""
    for package in ("app", "relay"):
        shutil.copytree(Path(relay.__file__).parents[1] / package, directory / package)
    version_file = directory / "relay/__init__.py"
    version_file.write_text(version_file.read_text().replace(relay.VERSION, version))
    return [sys.executable, "-P", "-m", "app"], {**os.environ, "PYTHONPATH": str(directory)}


def test_older_hub_finishes_calls_before_upgrade(hub, tmp_path):
    command, env = create_versioned_copy(tmp_path, "0.0.9")
    port_option = ["--port", str(hub.port)]
    old_client = StdioClient([*command, "stdio", *port_option], env=env)
    try:
        assert old_client.initialize_result["serverInfo"]["version"] == "0.0.9"
        assert "0.0.9" in hub.run_cli("status").stderr
        tab = hub.connect_tab(["undo"], handlers={"undo": skip_response}, wait=False)
        request_id = old_client.start_call("undo")
        request = tab.wait_for_message("tools/call")
        new_client = hub.connect_client(protocol=None)
        tab.send_result(request, create_text_result("finished"))
        assert get_result_text(old_client.wait_for_response(request_id)) == "finished"
        assert new_client.initialize("2025-06-18")["serverInfo"]["version"] == relay.VERSION
        assert old_client.get_status()["version"] == relay.VERSION
        assert "undo" in old_client.list_tools()
        process = subprocess.run(
            [*command, "tools", *port_option], env=env, capture_output=True, text=True
        )
        assert f"is tabrelay {relay.VERSION}, and this is 0.0.9" in process.stderr
    finally:
        old_client.close()


def test_working_directory_does_not_shadow_modules(hub, tmp_path):
    for name in ("relay", "app", "asyncio"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    assert hub.connect_client(cwd=tmp_path).get_status()["version"] == relay.VERSION


def test_hub_files_are_private(hub):
    hub.connect_client().call("relay_status")
    hub.connect_tab(["undo"])
    wait_until(lambda: list(hub.home.rglob("catalog.json")))
    assert not [path for path in hub.home.rglob("*") if stat.S_IMODE(path.lstat().st_mode) & 0o077]


def test_tcp_control_socket_requires_secret(home, monkeypatch):
    long_home = home / ("d" * 100)
    monkeypatch.setenv("TABRELAY_HOME", str(long_home))
    hub = HubFixture()
    try:
        assert hub.connect_client().get_status()["paired"] is False
        address = HubAddress(*decode_fields(get_address_path(hub.port).read_bytes())).address
        with socket.create_connection(("127.0.0.1", int(address.removeprefix("tcp:")))) as sock:
            sock.sendall(b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
            assert sock.recv(100) == b""
    finally:
        hub.close()
        stop_hubs(long_home)


def test_uncreatable_home_directory_is_reported(hub, tmp_path):
    (tmp_path / "file").touch()
    process = hub.run_cli("stdio", env={**os.environ, "TABRELAY_HOME": str(tmp_path / "file/home")})
    assert (process.returncode, process.stdout) == (1, "")
    assert "TABRELAY_HOME" in process.stderr


def test_first_call_after_hub_crash_waits_for_tab_to_reconnect(hub):
    client, _ = hub.connect_client(), hub.connect_tab(["undo"])
    wait_until(lambda: any(b"undo" in path.read_bytes() for path in hub.home.rglob("catalog.json")))
    hub.kill_hub()
    wait_until(lambda: hub.get_status().clients)
    request_id = client.start_call("undo")
    client.request("ping")
    hub.connect_tab(["undo"])
    assert get_result_text(client.wait_for_response(request_id)) == "undo"
