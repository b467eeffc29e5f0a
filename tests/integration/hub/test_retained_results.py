"""Retained results survive the hub, and history holds each result once and in order."""

import json

import psutil
import pytest

from relay.protocol.hub.commands import ClearHistory, FlushHistory, GetCall
from relay.storage.history.reader import HistoryReader
from tests.support.history import BlockingWriter, create_history_entry
from tests.support.hub_fixture import has_exited
from tests.support.peers import (
    create_text_result,
    create_tool,
    get_notes,
    get_relay_error,
    get_result_text,
    parse_follow_up,
    read_all_text,
    skip_response,
)
from tests.support.waiting import wait_until

LONG_TEXT = "".join(f"row {index}\n" for index in range(100_000))


def call_long_tool(hub):
    """Return the client, and the response with the first page of a truncated result."""
    hub.connect_tab(["dump"], handlers={"dump": lambda request: create_text_result(LONG_TEXT)})
    client = hub.connect_client(name="claude-code")
    return client, client.call("dump")


def list_result_files(hub):
    return list(hub.home.glob("ports/*/results/*.json"))


def test_paged_result_is_stored_once(hub):
    client, response = call_long_tool(hub)
    assert read_all_text(client, response) == LONG_TEXT
    hub.send_command(FlushHistory())
    file_stats = [path.stat() for path in hub.home.rglob("*.json")]
    assert (
        len(LONG_TEXT)
        < sum({file_stat.st_ino: file_stat.st_size for file_stat in file_stats}.values())
        < len(LONG_TEXT) * 1.2
    )


@pytest.mark.parametrize("has_history", ["true", "false"])
def test_truncated_result_survives_killed_hub(hub, has_history):
    hub.configure(f"[history]\nenabled = {has_history}")
    client, response = call_long_tool(hub)
    wait_until(lambda: len(list_result_files(hub)) == 2)
    hub.kill_hub()
    wait_until(client.list_tools)
    assert read_all_text(client, response) == LONG_TEXT
    arguments = parse_follow_up(get_notes(response)[-1])
    assert hub.send_command(GetCall(arguments["call"])) is None, "the dashboard should read history"
    for other_client in (hub.connect_client("--room", "other"), hub.connect_client("--read-only")):
        assert get_relay_error(other_client.call("relay_result", arguments))["error"] == "not-found"


def test_running_call_keeps_hub_alive_and_its_result_outlives_hub(hub):
    hub.configure("[calls]\ndetach_after = 0.1\n[hub]\nexit_after = 0.5")
    client, tab = (
        hub.connect_client(),
        hub.connect_tab(["render"], handlers={"render": skip_response}),
    )
    hub_process = psutil.Process(hub.get_status().pid)
    call_id = get_relay_error(client.call("render"))["call"]
    client.close()
    with pytest.raises(psutil.TimeoutExpired):
        hub_process.wait(1.5)
    tab.send_result(tab.wait_for_message("tools/call"), create_text_result("rendered"))
    wait_until(lambda: has_exited(hub_process))
    assert (
        get_result_text(hub.connect_client().call("relay_result", {"call": call_id})) == "rendered"
    )


@pytest.mark.parametrize("detach_after", [0.1, 50])
def test_late_response_reaches_next_hub(hub, detach_after):
    hub.configure(f"[calls]\ndetach_after = {detach_after}")
    client, tab = (
        hub.connect_client(),
        hub.connect_tab(["render"], id="one", handlers={"render": skip_response}),
    )
    request_id = client.start_call("render", {"size": 3})
    request = tab.wait_for_message("tools/call")
    wait_until(lambda: list_result_files(hub))
    hub.send_command(FlushHistory())
    hub.kill_hub()
    call_id = get_relay_error(client.wait_for_response(request_id))["call"]
    wait_until(client.list_tools)
    assert (
        get_relay_error(client.call("relay_result", {"call": call_id}))["error"]
        == "outcome-unknown"
    )

    hub.connect_tab(["render"], id="other").send_result(
        request, create_text_result("from another tab")
    )
    hub.connect_tab(["render"], id="one").send_result(request, create_text_result("rendered"))
    assert get_result_text(client.call("relay_result", {"call": call_id, "wait": 10})) == "rendered"
    row = json.loads(hub.run_cli("history", "--json", "tool:render").stdout)
    assert (row["state"], row["preview"], row["result"]) == (
        "ok",
        '{"size":3}',
        create_text_result("rendered"),
    )


def test_slow_call_that_ends_normally_leaves_no_file(hub):
    client, tab = (
        hub.connect_client(),
        hub.connect_tab(["render"], handlers={"render": skip_response}),
    )
    client.start_call("render")
    wait_until(lambda: list_result_files(hub))
    tab.send_result(tab.wait_for_message("tools/call"), create_text_result("rendered"))
    wait_until(lambda: not list_result_files(hub))


def test_expired_result_is_removed_by_next_hub(hub):
    client, response = call_long_tool(hub)
    hub.run_cli("stop")
    assert list_result_files(hub)
    hub.configure("[calls]\nkeep_results = 0.001")
    arguments = parse_follow_up(get_notes(response)[-1])
    assert get_relay_error(client.call("relay_result", arguments))["error"] == "not-found"
    wait_until(lambda: not list_result_files(hub))


def test_clearing_history_removes_retained_results(hub):
    call_long_tool(hub)
    wait_until(lambda: len(list_result_files(hub)) == 2)
    hub.send_command(ClearHistory())
    assert list_result_files(hub) == []


def test_history_stays_in_call_order_after_clock_is_set_back(hub):
    with BlockingWriter(hub.port) as writer:
        writer.write_entries(create_history_entry(8 * 10**15, tool="earlier"))
    hub.connect_client().get_status()
    hub.send_command(FlushHistory())
    assert [call.tool for call in HistoryReader(hub.port).read_since()] == [
        "earlier",
        "relay_status",
    ]


def test_export_with_malformed_calls_replays(hub):
    client, tab = (
        hub.connect_client(),
        hub.connect_tab([create_tool("mean", "read")], handlers={"mean": skip_response}),
    )

    def send_overflowing_result():
        result = '{"content":[],"structuredContent":{"mean":1e999}}'
        tab.socket.send(f'{{"id":{tab.wait_for_message("tools/call")["id"]},"result":{result}}}')

    for arguments in ("x", [1]):
        client.call("mean", arguments)
    request_id = client.start_call("mean")
    send_overflowing_result()
    client.wait_for_response(request_id)
    export = hub.run_cli("history", "--json").stdout
    tab.handlers["mean"] = lambda request: {"content": [], "structuredContent": {"mean": "1e999"}}
    assert hub.run_cli("replay", "-", input=export).stdout.endswith("3 calls: 2 skipped, 1 same\n")
