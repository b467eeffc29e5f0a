"""Each limit at and above its value, and isolation from misbehaving peers."""

import json
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from websockets.exceptions import InvalidStatus

from relay.hub_client.control_client import ControlClient
from relay.protocol import limits
from relay.protocol.hub.commands import GetStatus, SubscribeToEvents
from relay.util.errors import UserError
from tests.support.core_harness import CoreHarness, get_error_code
from tests.support.peers import (
    FakeTab,
    create_text_result,
    get_relay_error,
    get_result_text,
    skip_response,
)
from tests.support.waiting import wait_until

MIB = 1 << 20


def get_peak_memory(pid):
    if sys.platform != "linux":
        return psutil.Process(pid).memory_info().rss
    with Path(f"/proc/{pid}/status").open() as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) << 10


def pad_message(prefix, suffix, size):
    return prefix + b"x" * (size - len(prefix) - len(suffix)) + suffix


def test_client_message_over_size_limit_is_rejected(hub):
    hub.configure("[history]\nenabled = false")
    client, tab = hub.connect_client(), hub.connect_tab(["put"])
    prefix = b'{"method":"tools/call","params":{"name":"put","arguments":{"a":"'
    for request_id, size in (
        ("over", limits.MAX_MESSAGE_BYTES + 1),
        ("far_over", 5 * limits.MAX_MESSAGE_BYTES),
    ):
        client.write(pad_message(prefix, b'"}},"id":"%b"}' % request_id.encode(), size) + b"\n")
        assert "limit of 64 MiB" in client.wait_for_response(request_id)["error"]["message"]
    assert get_peak_memory(client.process.pid) < 160 * MIB
    client.write(pad_message(prefix, b'"}},"id":"at"}', limits.MAX_MESSAGE_BYTES) + b"\n")
    assert get_result_text(client.wait_for_response("at")) == "put"
    assert len(tab.calls) == 1
    assert get_peak_memory(hub.get_status().pid) < 400 * MIB


def test_tab_message_over_size_limit_is_rejected(hub):
    client, tab = (
        hub.connect_client(),
        hub.connect_tab(["get", "small"], handlers={"get": skip_response}),
    )

    def call_with_response_size(size):
        request_id = client.start_call("get")
        prefix = (
            b'{"id":%d,"result":{"content":[{"type":"text","text":"'
            % tab.wait_for_message("tools/call")["id"]
        )
        tab.socket.send(pad_message(prefix, b'"}]}}', size), text=True)
        return client.wait_for_response(request_id)

    for size in (limits.MAX_MESSAGE_BYTES + 1, 3 * limits.MAX_MESSAGE_BYTES):
        assert get_relay_error(call_with_response_size(size))["error"] == "too-large"
    assert get_peak_memory(hub.get_status().pid) < 200 * MIB
    assert (
        "relay_result"
        in call_with_response_size(limits.MAX_MESSAGE_BYTES)["result"]["content"][-1]["text"]
    )
    assert get_result_text(client.call("small")) == "small"


@pytest.mark.parametrize("excess", [0, 1])
def test_nesting_over_depth_limit_is_rejected(excess):
    core = CoreHarness()
    tab, client = core.connect_tab(["put"], is_deferring=True), core.connect_client()

    def create_nested_list(envelope_depth):
        return json.loads(
            "[" * (depth := limits.MAX_NESTING_DEPTH - envelope_depth + excess) + "]" * depth
        )

    first_id = client.start_call("put", a=create_nested_list(3))
    assert len(tab.calls) == 1 - excess
    assert not excess or "limit of 200 levels" in client.find_response(first_id)["error"]["message"]
    request_id = client.start_call("put")
    tab.send_result(
        tab.calls[-1],
        {**create_text_result('[" ' * 500), "structuredContent": {"a": create_nested_list(3)}},
    )
    assert get_error_code(client.find_response(request_id)) == ("too-large" if excess else None)


@pytest.mark.parametrize("excess", [0, 1])
def test_tools_over_source_limit_are_dropped(excess):
    core = CoreHarness()
    tab = core.connect_tab(
        [f"tool{index}" for index in range(limits.MAX_TOOLS_PER_SOURCE + excess)]
    )
    assert len(core.connect_client().list_tools()) == limits.MAX_TOOLS_PER_SOURCE
    assert ["5,000" in error for error in tab.errors_by_list.get("tools", [])] == [True] * excess


def test_call_over_open_call_limit_is_rejected():
    core = CoreHarness()
    tab, client = core.connect_tab(["slow"], is_deferring=True), core.connect_client()
    for _ in range(limits.MAX_OPEN_CALLS):
        client.start_call("slow")
    assert get_error_code(client.call("slow")) == "busy"
    assert len(tab.calls) == limits.MAX_OPEN_CALLS
    tab.send_result(tab.calls[0])
    assert get_error_code(client.call("relay_status")) is None


def test_connection_over_limit_is_rejected(hub):
    client = hub.connect_client()
    idle_sockets = [socket.create_connection(("127.0.0.1", hub.port)) for _ in range(20)]
    hub.connect_tab(["undo"])
    with ControlClient.open(hub.port) as control:
        control.send_command(GetStatus())
        other_controls = [ControlClient.open(hub.port) for _ in range(limits.MAX_CONNECTIONS - 3)]
        with pytest.raises(UserError, match="limit of 256 connections"):
            ControlClient.open(hub.port)
        with pytest.raises(InvalidStatus, match="503"):
            FakeTab(hub.port, id="late")
        assert get_result_text(client.call("undo")) == "undo"
    for connection in other_controls:
        connection.__exit__()
    for sock in idle_sockets:
        sock.close()
    assert wait_until(lambda: hub.run_cli("status").returncode == 0)


def test_stalled_client_does_not_block_other_clients(hub):
    large_result = create_text_result("x" * MIB)
    client, _ = (
        hub.connect_client(),
        hub.connect_tab(["large", "small"], handlers={"large": lambda request: large_result}),
    )
    request = b'{"id":%d,"method":"tools/call","params":{"name":"large"}}\n'
    with subprocess.Popen(
        hub.create_command("stdio"), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as stalled_proxy:
        for request_id in range(100):
            stalled_proxy.stdin.write(request % request_id)
            stalled_proxy.stdin.flush()
            assert get_result_text(client.call("small")) == "small"
        assert get_peak_memory(hub.get_status().pid) < 200 * MIB
        assert sorted(json.loads(stalled_proxy.stdout.readline())["id"] for _ in range(100)) == [
            *range(100)
        ]


def test_flooding_tab_and_stalled_dashboard_do_not_block_calls(hub):
    client, _ = hub.connect_client(), hub.connect_tab(["small"])
    flooding_tab, stop_event = hub.connect_tab(["noise"], origin=None), threading.Event()

    def send_flood():
        while not stop_event.is_set():
            with suppress(Exception):
                flooding_tab.send({"method": "notifications/tools/list_changed"})
                flooding_tab.send(
                    {"method": "notifications/message", "params": {"data": "x" * 2000}}
                )
                flooding_tab.socket.send("not JSON" * 200)

    flood_thread = threading.Thread(target=send_flood)
    with ControlClient.open(hub.port) as dashboard:
        dashboard.send_command(SubscribeToEvents(frames=True))
        flood_thread.start()
        try:
            for _ in range(300):
                assert get_result_text(client.call("small", {"a": "x" * 5000})) == "small"
        finally:
            stop_event.set()
            flood_thread.join()
        assert get_peak_memory(hub.get_status().pid) < 100 * MIB
