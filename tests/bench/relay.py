"""Compares tabrelay, with default settings, to a minimal Node relay."""

import json
import random
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

from tests.bench.harness import (
    connect_client,
    create_temporary_hub,
    measure_median_ms,
    measure_memory_mb,
    print_comparison,
)
from tests.support import requirements

ROUND_COUNT = 7


@contextmanager
def run_minimal_tab(port, tool_count, tab_count=0):
    command = [sys.executable, "-m", "tests.bench.minimal_tab", str(port), str(tool_count)]
    with subprocess.Popen(
        command + [str(tab_count)] * bool(tab_count), stdout=subprocess.PIPE
    ) as process:
        try:
            # The threads' output can interleave, so this counts words instead of lines.
            output = b""
            while output.count(b"paired") < max(tab_count, 1):
                output += process.stdout.readline()
            yield
        finally:
            process.kill()


def measure_round(hub, command, get_hub_pids):
    start_time = time.perf_counter()
    with connect_client(command) as client:
        measurements = {"cold start, ms": (time.perf_counter() - start_time) * 1000}
        with run_minimal_tab(hub.port, 40):
            pids = [client.process.pid, *get_hub_pids()]
            client.time_call("text")
            measurements["memory when paired, MB"] = measure_memory_mb(*pids)
            measure_median_ms(300, lambda: client.time_call("text"))
            measurements["small call, ms"] = measure_median_ms(
                1000, lambda: client.time_call("text", a="one")
            )
            measurements["burst of 1,000, ms"] = measure_median_ms(
                5, lambda: client.time_call("text", 1000, a="one")
            )
            measurements["list of 40 tools, ms"] = measure_median_ms(
                50, lambda: client.time_request("tools/list")
            )
            for tool, size, label in (
                ("text", 60_000, "60 KB of JSON"),
                ("text", 1_500_000, "1.5 MB of JSON"),
                ("image", 500_000, "500 KB image"),
                ("image", 6_000_000, "6 MB image"),
            ):
                measurements[f"{label}, ms"] = measure_median_ms(
                    11, partial(client.time_call, tool, size=size)
                )
                assert len(json.loads(client.last_response)["result"]["content"]) == 1
                assert len(client.last_response) > size * 0.7
            large_argument = random.Random(1).randbytes(1_500_000).hex()
            measurements["3 MB argument, ms"] = measure_median_ms(
                7, lambda: client.time_call("text", a=large_argument)
            )
            measurements["memory after, MB"] = measure_memory_mb(*pids)
            start_time = time.perf_counter()
            with connect_client(command):
                measurements["warm start, ms"] = (time.perf_counter() - start_time) * 1000
    return measurements


def main():
    baseline_command = [
        requirements.require_node(),
        str(requirements.require_node_modules().with_name("bare_relay.mjs")),
    ]
    tabrelay_rounds, baseline_rounds = [], []
    for _ in range(ROUND_COUNT):
        with create_temporary_hub() as hub:
            tabrelay_rounds.append(
                measure_round(
                    hub, hub.create_command("stdio"), lambda hub=hub: [hub.get_status().pid]
                )
            )
        with create_temporary_hub() as hub:
            baseline_rounds.append(measure_round(hub, [*baseline_command, str(hub.port)], list))
    print_comparison(tabrelay_rounds, baseline_rounds, "minimal Node")


if __name__ == "__main__":
    main()
