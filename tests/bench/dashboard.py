"""Dashboard latency on a pseudo-terminal with a real hub: `python -m tests.bench.dashboard`.

Each time runs from the process start or the key press to the output that shows its effect.
"""

import json
import multiprocessing
import os
import random
import re
import statistics
import tempfile
import time

import psutil

from tests.support.history import BlockingWriter, create_history_entry
from tests.support.hub_fixture import HubFixture, stop_hubs
from tests.support.peers import create_text_result, create_tool
from tests.support.terminal import Terminal

HISTORY_CALL_COUNT = 100_000
CALLS_PER_SECOND = 1000
TERMINAL_SIZE = 160, 50
CURSOR_ON_SECOND_ROW = r"\x1b\[5;\d+H[^H]*?▌"


def print_row(name, value, target=""):
    print(f"{name:46}{value:>14}   {target}", flush=True)


def measure_until_output(terminal, pattern, keys=""):
    terminal.written, output = b"", b""
    start = time.perf_counter() if keys else terminal.started
    terminal.send_input(keys)
    while not re.search(pattern.encode(), output):
        output = output[-2000:] + terminal.read(0.1)
        assert time.perf_counter() < start + 30, f"{pattern} was not displayed:\n{terminal.text}"
    return time.perf_counter() - start


def drain_output(terminal, seconds):
    end = time.perf_counter() + seconds
    while (remaining := end - time.perf_counter()) > 0:
        terminal.read(remaining)
        terminal.written = b""


def fill_history(port):
    started = time.time() - 600
    with BlockingWriter(port) as writer:
        for index in range(0, HISTORY_CALL_COUNT, 1000):
            writer.write_entries(
                *(
                    create_history_entry(
                        id, {}, create_text_result("Done"), tool=f"old{id}", started=started
                    )
                    for id in range(index, index + 1000)
                )
            )


def generate_traffic(port, stop_event, call_count):
    """Runs in a separate process, so that it does not delay the one that measures."""
    hub = HubFixture(port)
    tab, client = (
        hub.connect_tab([create_tool("move", "read")], origin=None, id="load"),
        hub.connect_client(),
    )
    start = time.perf_counter()
    while not stop_event.wait(0.01):
        while call_count.value < (time.perf_counter() - start) * CALLS_PER_SECOND:
            call_count.value += 1
            client.start_call("move", {"entity": f"building-{call_count.value}", "to": [1.5, 0, 2]})
        tab.messages.clear()
        client.messages.clear()
    hub.close()


def print_key_latency(name, times):
    p95 = statistics.quantiles(times, n=20)[-1]
    print_row(
        name, f"{statistics.median(times) * 1000:.0f} / {p95 * 1000:.0f} ms", "p95 under 50 ms"
    )


def measure_startup(hub):
    first_frame_times, first_rows_times = [], []
    for _ in range(7):
        with Terminal(hub.create_command("dashboard"), TERMINAL_SIZE) as terminal:
            first_frame_times.append(measure_until_output(terminal, "quit"))
            first_rows_times.append(measure_until_output(terminal, f"old{HISTORY_CALL_COUNT - 1}"))
    print_row(
        "first frame", f"{statistics.median(first_frame_times) * 1000:.0f} ms", "under 500 ms"
    )
    print_row(
        f"first rows of {HISTORY_CALL_COUNT:,} calls of history",
        f"{statistics.median(first_rows_times) * 1000:.0f} ms",
    )


def measure_idle_cpu(terminal, process):
    drain_output(terminal, 2)
    before = sum(process.cpu_times()[:2])
    drain_output(terminal, 15)
    cpu_fraction = (sum(process.cpu_times()[:2]) - before) / 15
    print_row("idle, with a tab paired", f"{cpu_fraction:.2%}", "under 1% of a core")


def measure_key_latency(hub, terminal, process):
    context, rng = multiprocessing.get_context("spawn"), random.Random(1)
    stop_event, call_count = context.Event(), context.Value("i", 0)
    traffic = context.Process(target=generate_traffic, args=(hub.port, stop_event, call_count))
    measure_until_output(terminal, "follow", "j")
    traffic.start()

    def measure_key(pattern, key):
        drain_output(terminal, rng.uniform(0.05, 0.15))
        return measure_until_output(terminal, pattern, key)

    try:
        while call_count.value < CALLS_PER_SECOND:
            drain_output(terminal, 0.1)
        start, before = time.perf_counter(), (call_count.value, sum(process.cpu_times()[:2]))
        print(f"With {CALLS_PER_SECOND:,} calls arriving a second (median / p95):")
        move_times = [
            measure_key(f"▌[^▌\n]{{0,300}}old{HISTORY_CALL_COUNT - n} ", "j") for n in range(3, 103)
        ]
        print_key_latency("  next row", move_times)
        pause_times = []
        for _ in range(50):
            terminal.send_input("f")
            drain_output(terminal, rng.uniform(0.1, 0.6))  # desynchronize from the redraw timer
            pause_times.append(measure_key(CURSOR_ON_SECOND_ROW, "j"))
        print_key_latency("  first key while following", pause_times)
        measure_until_output(terminal, "any text", "/")
        filter_text = "tool:move -client:nobody -status:failed building-"
        ends = [index for index, letter in enumerate(filter_text, 1) if letter != " "]
        typing_times = [
            measure_key(re.escape(filter_text[:end]), filter_text[last:end])
            for last, end in zip([0, *ends], ends, strict=False)
        ]
        print_key_latency("  typing a filter", typing_times)
        elapsed = time.perf_counter() - start
        print_row("  calls made", f"{(call_count.value - before[0]) / elapsed:,.0f} a second")
        print_row("  CPU", f"{(sum(process.cpu_times()[:2]) - before[1]) / elapsed:.0%} of a core")
        print_row("  memory", f"{process.memory_info().rss / 1e6:.0f} MB", "under 150 MB")
    finally:
        stop_event.set()
        traffic.join()


def measure_large_result(hub):
    client = hub.connect_client()
    client.call("getScene")
    client.call("undo")
    with Terminal(hub.create_command("dashboard"), TERMINAL_SIZE) as terminal:
        measure_until_output(terminal, "Undone")
        times = []
        for _ in range(5):
            drain_output(terminal, 0.5)
            times.append(measure_until_output(terminal, "entity-0", "j"))
            measure_until_output(terminal, "Undone", "k")
    print_row("opening a 5 MB result", f"{statistics.median(times) * 1000:.0f} ms", "under 500 ms")


def main():
    entities = [
        {"id": f"entity-{n}", "position": [n, 0.5, -n], "shown": True} for n in range(66_000)
    ]
    scene = create_text_result(json.dumps(entities))
    hub = HubFixture()
    fill_history(hub.port)
    try:
        handlers = {"getScene": lambda _: scene, "undo": lambda _: create_text_result("Undone")}
        hub.connect_tab(["getScene", "undo"], handlers=handlers)
        measure_startup(hub)
        with Terminal(hub.create_command("dashboard"), TERMINAL_SIZE) as terminal:
            process = psutil.Process(terminal.process.pid)
            measure_until_output(terminal, f"old{HISTORY_CALL_COUNT - 1}")
            measure_idle_cpu(terminal, process)
            measure_key_latency(hub, terminal, process)
        measure_large_result(hub)
    finally:
        hub.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        # Cache bytecode, as an installed program does.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ |= {"TABRELAY_HOME": directory, "PYTHONPYCACHEPREFIX": f"{directory}/bytecode"}
        try:
            main()
        finally:
            stop_hubs(directory)
