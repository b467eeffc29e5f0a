"""Starting, crashing, flooding and stopping servers does not affect other sources."""

import os
import subprocess
import sys
from itertools import pairwise

import psutil
import pytest

from relay.hub_client.control_client import ControlClient
from relay.protocol.hub.commands import ReloadConfiguration, SubscribeToEvents
from relay.protocol.hub.records import LogEvent
from relay.storage.servers import get_log_path, get_servers_path
from tests.support.hub_fixture import has_exited, stop_hubs
from tests.support.peers import get_relay_error, get_result_text
from tests.support.servers import PLAIN_SERVER_COMMAND, add_server, call_json_tool, wait_for_server
from tests.support.waiting import wait_until


def list_server_processes(client):
    details = call_json_tool(client, "about")
    return [psutil.Process(pid) for pid in (details["pid"], *details["children"])]


def test_crash_gives_outcome_unknown_and_next_call_waits(hub):
    add_server(hub, "plain")
    client = hub.connect_client()
    previous_pid, pending_id = call_json_tool(client, "about")["pid"], client.start_call("hang")
    assert get_relay_error(client.call("crash"))["error"] == "outcome-unknown"
    assert get_relay_error(client.wait_for_response(pending_id))["error"] == "outcome-unknown"
    restarted = call_json_tool(client, "about")
    assert restarted["pid"] != previous_pid
    assert restarted["seen"].count("tools/call") == 1
    wait_until(
        lambda: (
            "status 3: RuntimeError: out of splats" in hub.run_cli("server", "log", "plain").stdout
        )
    )


def test_exit_during_response_gives_outcome_unknown(hub):
    add_server(hub, "plain")
    response = hub.connect_client().call("crash", {"stdout": '{"id":%(id)d,"result":{"conte'})
    assert get_relay_error(response)["error"] == "outcome-unknown"


def test_last_response_without_line_feed_is_forwarded(hub):
    add_server(hub, "plain")
    stdout = '{"id":%(id)d,"result":{"content":[]}}'
    assert hub.connect_client().call("crash", {"stdout": stdout})["result"] == {"content": []}


def test_start_failure_is_reported_and_retried_with_backoff(hub, tmp_path):
    starts_path = tmp_path / "starts"
    failed = add_server(hub, "plain", "broken", f"starts={starts_path}", state="failed")
    assert "exited with status 1: Error: Cannot find module 'splat'" in failed.detail
    wait_until(lambda: starts_path.read_text().count("\n") >= 4)
    times = [float(line.split()[1]) for line in starts_path.read_text().splitlines()[:4]]
    gaps = [later - earlier for earlier, later in pairwise(times)]
    assert all(gap >= min_gap for gap, min_gap in zip(gaps, [0.24, 0.49, 0.99], strict=True))


def test_start_error_names_missing_program_or_directory(hub, tmp_path):
    missing_path = str(tmp_path / "gone")
    assert (
        f"({missing_path}: " in add_server(hub, "a", command=[missing_path], state="failed").detail
    )
    assert (
        f"its directory {missing_path}"
        in add_server(hub, "b", cwd=missing_path, state="failed").detail
    )


def test_silent_or_flooding_server_blocks_no_other_source(hub):
    add_server(hub, "mute", "mute", state="starting")
    client, tab = hub.connect_client(), hub.connect_tab(["getScene"])
    add_server(hub, "flooding")
    for stream in ["stderr", "stdout", "logs", "changes"]:
        flood_id = client.start_call("flood", {"stream": stream})
    for _ in range(200):
        assert get_result_text(client.call("getScene")) == "getScene"
    assert len(tab.calls) == 200
    assert "result" in client.wait_for_response(flood_id)
    assert psutil.Process(hub.get_status().pid).memory_info().rss < 120 << 20
    wait_until(lambda: get_log_path(hub.port, "flooding").exists())
    assert get_log_path(hub.port, "flooding").stat().st_size < 100 << 10


def test_stderr_is_logged_with_secrets_masked(hub):
    add_server(hub, "plain", env={"API_TOKEN": "opensesame"})
    with ControlClient.open(hub.port) as control:
        control.send_command(SubscribeToEvents())
        hub.connect_client().call(
            "say", {"text": "\x1b[31mUsing {API_TOKEN}\x1b[0m \x1b]52;c;x\x07"}
        )
        lines = (
            line
            for event in control.read_events()
            if isinstance(event, LogEvent)
            for line in event.lines
        )
        line = next(line for line in lines if "Using" in line.text)
    assert (line.peer, line.text) == ("server-plain", "Using [masked] \x1b]52;c;x\x07")
    log_text = wait_until(lambda: hub.run_cli("server", "log", "plain").stdout)
    assert log_text == "Using [masked] \\x1b]52;c;x\\x07\n"


@pytest.mark.parametrize("stop_method", ["stop", "kill", "remove"])
def test_server_ignoring_sigterm_is_killed_with_its_child(hub, stop_method):
    add_server(hub, "plain", "ignore-sigterm")
    client = hub.connect_client()
    processes = list_server_processes(client) + psutil.Process(hub.get_status().pid).children()
    client.close()
    if stop_method == "stop":
        stop_hubs(hub.home)
    elif stop_method == "kill":
        hub.kill_hub()
    else:
        assert hub.run_cli("server", "remove", "plain").returncode == 0
        assert hub.get_status().sources == []
    wait_until(lambda: all(map(has_exited, processes)))


def test_restart_stops_only_changed_server_before_starting_it(hub):
    add_server(hub, "plain", "ignore-sigterm")
    client = hub.connect_client()
    (old_process, _), pending_id = list_server_processes(client), client.start_call("hang")
    client.call("echo")
    add_server(hub, "other", "mute", state="starting")
    assert not has_exited(old_process)
    add_server(hub, "plain", state=None)
    assert "was restarted" in get_relay_error(client.wait_for_response(pending_id))["message"]
    assert list_server_processes(client) != [old_process]
    assert has_exited(old_process)


def test_server_gets_environment_of_add_command(hub, tmp_path):
    program = tmp_path / "bin/splat-mcp"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec my-python {" ".join(PLAIN_SERVER_COMMAND[1:])} "$@"\n')
    program.chmod(0o755)
    (tmp_path / "bin/my-python").symlink_to(sys.executable)
    shell_env = {**os.environ, "PATH": str(program.parent), "KEY": "k-1", "PRIVATE": "no"}
    arguments = [
        "add",
        "splat",
        "--env",
        "A=b=c",
        "-e",
        "KEY",
        "--",
        "splat-mcp",
        "--",
        "-p",
        "a b",
    ]
    assert hub.run_cli("server", *arguments, env=shell_env, cwd=tmp_path).returncode == 0
    assert get_servers_path().stat().st_mode & 0o077 == 0
    client = hub.connect_client(env={"TABRELAY_HOME": str(hub.home), "HUB_ONLY": "no"}, cwd="/")
    wait_for_server(hub, "splat", "ready")
    details = call_json_tool(client, "about")
    assert (details["cwd"], details["argv"]) == (str(tmp_path), ["--", "-p", "a b"])
    env = details["env"]
    assert (env["PATH"], env["A"], env["KEY"]) == (str(program.parent), "b=c", "k-1")
    assert not env.keys() & {"PRIVATE", "HUB_ONLY"}


def test_invalid_servers_file_is_reported_and_stops_no_server(hub):
    add_server(hub, "plain")
    get_servers_path().write_text("{")
    hub.send_command(ReloadConfiguration())
    assert any(
        "Cannot read" in error and "servers.json" in error for error in hub.get_status().errors
    )
    assert call_json_tool(hub.connect_client(), "echo", a=1) == {"a": 1}


def test_server_leading_to_same_hub_is_rejected(hub):
    assert (
        "same hub"
        in add_server(hub, "me", command=hub.create_command("stdio"), state="failed").detail
    )


def test_provider_does_not_import_sdk():
    script = "import sys, relay.sources.servers.provider; assert 'mcp' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_server_removed_while_hub_is_stopped_is_not_listed(hub):
    add_server(hub, "plain")
    stop_hubs(hub.home)
    assert hub.run_cli("server", "remove", "plain").returncode == 0
    assert "about" not in hub.connect_client().list_tools()


def test_call_to_busy_server_waits(hub):
    hub.configure("[calls]\nunresponsive_after = 0.1")
    add_server(hub, "slow")
    client = hub.connect_client()
    client.start_call("echo", {"seconds": 6})
    wait_for_server(hub, "slow", "unresponsive")
    assert call_json_tool(client, "echo", n=2) == {"n": 2}


def test_server_gets_display_variables_from_add_command(hub):
    hub.get_status()
    display = {"DISPLAY": ":7", "WAYLAND_DISPLAY": "wayland-3"}
    hub.run_cli("server", "add", "viewer", "--", *PLAIN_SERVER_COMMAND, env=os.environ | display)
    wait_for_server(hub, "viewer", "ready")
    expected = {name: os.environ.get(name, value) for name, value in display.items()}
    assert call_json_tool(hub.connect_client(), "about")["env"].items() >= expected.items()
