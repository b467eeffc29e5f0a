"""Measures whether time and memory grow at most linearly when the load grows tenfold."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.bench.harness import (
    connect_client,
    create_temporary_hub,
    measure_median_ms,
    measure_memory_mb,
)
from tests.bench.relay import run_minimal_tab
from tests.support.waiting import wait_until


def measure_tool_list(hub, client, tool_count):
    with run_minimal_tab(hub.port, tool_count):
        start_time = time.perf_counter()
        client.time_call("text")
        client.time_request("tools/list")
        seconds = time.perf_counter() - start_time
        assert client.last_response.count(b"inputSchema") == tool_count + 4
        return seconds * 1000, measure_memory_mb(hub.get_status().pid)


def measure_large_result(hub, client, size_mb):
    hub.configure("[clients.default]\nmessage_bytes = 60_000_000")
    with run_minimal_tab(hub.port, 2):
        duration_ms = measure_median_ms(
            5, lambda: client.time_call("image", size=size_mb * 1_000_000)
        )
        return duration_ms, measure_memory_mb(hub.get_status().pid)


def measure_concurrent_clients(hub, client, client_count):
    """Each client has its own room and tab, and all clients make 200 calls concurrently."""
    with ExitStack() as stack, ThreadPoolExecutor(client_count) as pool:
        stack.enter_context(run_minimal_tab(hub.port, 40, client_count))
        commands = [
            hub.create_command("stdio", "--room", f"room{index}") for index in range(client_count)
        ]
        clients = [stack.enter_context(connect_client(command)) for command in commands]
        wait_until(lambda: len(hub.list_sources("ready")) == client_count)
        start_time = time.perf_counter()
        list(
            pool.map(
                lambda room_client: [room_client.time_call("text") for _ in range(200)], clients
            )
        )
        return (time.perf_counter() - start_time) * 1000, measure_memory_mb(hub.get_status().pid)


def report_million_calls():
    with (
        create_temporary_hub() as hub,
        connect_client(hub.create_command("stdio")) as client,
        run_minimal_tab(hub.port, 40),
    ):
        pids, memory_samples, start_time = (
            (client.process.pid, hub.get_status().pid),
            [],
            time.perf_counter(),
        )
        for _ in range(10):
            for _ in range(200):
                client.time_call("text", 500, a="one")
            memory_samples.append(f"{measure_memory_mb(*pids):.1f}")
        print(
            f"\nA million calls in {time.perf_counter() - start_time:.0f} s; MB after each 100,000:"
        )
        print(" ".join(memory_samples), *hub.get_status().errors)


def main():
    print(f"{'':34}{'ms':>9}{'hub, MB':>9}")
    for label, measure_load, base_load in (
        ("pair and list {:,} tools", measure_tool_list, 500),
        ("a result of {} MB", measure_large_result, 4),
        ("{0} clients and {0} tabs", measure_concurrent_clients, 5),
    ):
        for load in (base_load, base_load * 10):
            with (
                create_temporary_hub() as hub,
                connect_client(hub.create_command("stdio")) as client,
            ):
                duration_ms, memory_mb = measure_load(hub, client, load)
            print(f"{label.format(load):34}{duration_ms:9.1f}{memory_mb:9.1f}")
    report_million_calls()


if __name__ == "__main__":
    main()
