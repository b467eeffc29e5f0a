"""Benchmarks an MCP server as a source: `python -m tests.bench.servers`.

One client calls the same server through tabrelay, with policy and history enabled, and through a
baseline proxy without either: the MCP SDK's server in front of its client.
"""

import os
import sys
import tempfile
import time

import psutil

from relay.storage.servers import edit_servers
from tests.bench.harness import connect_client, measure_median_ms
from tests.support.hub_fixture import HubFixture, stop_hubs
from tests.support.servers import PLAIN_SERVER_COMMAND, SDK_TOKEN, add_server, run_sdk_server
from tests.support.waiting import find_free_port, wait_until

SDK_PROXY_SCRIPT = """
import os, sys, anyio, httpx2, mcp
from mcp.client.streamable_http import streamable_http_client
from mcp.server import Server
from mcp.server.stdio import stdio_server

async def main(url_or_command, *arguments):
    if url_or_command.startswith("http"):
        headers = {"Authorization": arguments[0]}
        http = httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60)
        target = streamable_http_client(url_or_command, http_client=http, max_sse_event_size=None)
    else:
        target = mcp.StdioServerParameters(command=url_or_command, args=list(arguments))
    async with mcp.Client(target, cache=None, validate_tool_results=False) as client:
        server = Server(
            "proxy",
            on_list_tools=lambda ctx, params: client.list_tools(),
            on_call_tool=lambda ctx, params: client.call_tool(params.name, params.arguments),
        )
        async with stdio_server() as streams:
            await server.run(*streams, server.create_initialization_options())

anyio.run(main, *sys.argv[1:])
"""


def measure_relay(command, small_tool, burst_size, get_other_processes):
    start_time = time.perf_counter()
    with connect_client(command) as client:
        client.time_call(small_tool)
        measurements = {
            "launch to first response, ms": (time.perf_counter() - start_time) * 1000,
            "small call, ms": measure_median_ms(300, lambda: client.time_call(small_tool)),
            f"burst of {burst_size:,}, ms": measure_median_ms(
                5, lambda: client.time_call(small_tool, burst_size)
            ),
            "1 MB result, ms": measure_median_ms(15, lambda: client.time_call("big", size=1 << 20)),
            "8 MB result, ms": measure_median_ms(5, lambda: client.time_call("big", size=8 << 20)),
        }
        assert len(client.last_response) > 8 << 20
        processes = [psutil.Process(client.process.pid), *get_other_processes()]
        relay_processes = [
            process for process in processes if process.cmdline() != PLAIN_SERVER_COMMAND
        ]
        rss_bytes = sum(process.memory_info().rss for process in relay_processes)
        return measurements | {"memory after, MB": rss_bytes / 2**20}


def compare_with_sdk_proxy(title, proxy_arguments, small_tool, burst_size, **server_options):
    hub = HubFixture()

    def get_hub_processes():
        hub_process = psutil.Process(hub.get_status().pid)
        return [hub_process, *hub_process.children()]

    add_server(hub, "bench", state=None, **server_options)
    tabrelay_measurements = measure_relay(
        hub.create_command("stdio"), small_tool, burst_size, get_hub_processes
    )
    stop_hubs(hub.home)
    baseline_measurements = measure_relay(
        [sys.executable, "-c", SDK_PROXY_SCRIPT, *proxy_arguments], small_tool, burst_size, list
    )
    print(f"\n{title:32}{'tabrelay':>10}{'SDK proxy':>11}{'ratio':>8}")
    for label, value in tabrelay_measurements.items():
        baseline_value = baseline_measurements[label]
        print(f"{label:32}{value:10.2f}{baseline_value:11.2f}{baseline_value / value:7.1f}x")


def report_latency_during_flood():
    print(f"\n{'small call, while another floods':32}{'median ms':>10}{'p99 ms':>11}")
    for flood_kind in ["none", "stderr", "stdout", "logs", "changes"]:
        hub = HubFixture()
        with edit_servers() as servers:
            servers.clear()
        add_server(hub, "idle")
        add_server(hub, "noisy")
        with connect_client(hub.create_command("stdio")) as client:
            if flood_kind != "none":
                flood_tool = next(
                    name
                    for name in hub.connect_client().list_tools()
                    if "noisy" in name and "flood" in name
                )
                client.time_call(flood_tool, stream=flood_kind)
            durations_ms = sorted(client.time_call("echo") * 1000 for _ in range(3000))
        hub.close()
        stop_hubs(hub.home)
        print(f"{flood_kind:32}{durations_ms[1500]:10.2f}{durations_ms[2970]:11.2f}")


def is_listening(process):
    return any(
        connection.status == "LISTEN"
        for connection in psutil.Process(process.pid).net_connections()
    )


def main():
    compare_with_sdk_proxy("by command", PLAIN_SERVER_COMMAND, "echo", 1000)
    port, token = find_free_port(), f"Bearer {SDK_TOKEN}"
    url = f"http://127.0.0.1:{port}/mcp"
    with run_sdk_server(port, "modern") as server_process:
        wait_until(lambda: is_listening(server_process))
        compare_with_sdk_proxy(
            "by URL", [url, token], "about", 200, url=url, headers={"Authorization": token}
        )
    report_latency_during_flood()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TABRELAY_HOME"] = home
        try:
            main()
        finally:
            stop_hubs(home)
