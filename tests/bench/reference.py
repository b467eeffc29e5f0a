"""Compares the reference library with xrblocks-mcp: `python -m tests.bench.reference`.

With `DIRECTORY ENTRY.d.ts`, it only compares the verdicts on that package with the compiler's.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from subprocess import DEVNULL, PIPE

from relay.reference.bundles import operations
from relay.reference.library import Library
from tests.support import requirements
from tests.support.compiler_view import classify_queries, generate_queries, load_compiler_view
from tests.support.hub_fixture import TABRELAY
from tests.support.waiting import find_free_port

RUN_COUNT = 7
MAX_QUERIES = 20_000
BASE_PACKAGES = ("@types/three", "@types/webxr", "@pmndrs/uikit", "typescript/lib")
FIRST_QUERY = "Script.onObjectGrabStart"
# Each query is sent once per process, so no result is cached.
LATER_QUERIES = """
    SOUND_PRESETS.BEEP Reticle.enableDepth xb.init enableDepth() createXRScene useGesture Options
    xb.core.user.hands Script update Depth.getDepth ModelViewer onSelectStart UICard raycast
""".split()  # noqa: SIM905 (a list would take one line per query)


class BenchmarkClient:
    def __init__(self, *command):
        self.process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        client_info = {"name": "bench", "version": "1"}
        self.send_request(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client_info
        )
        self.send_message(method="notifications/initialized")

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.process.communicate()

    def send_message(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def send_request(self, method, **params):
        self.send_message(id=1, method=method, params=params)
        while "id" not in (response := json.loads(self.process.stdout.readline())):
            pass
        assert not response["result"].get("isError"), response
        return response["result"]

    def search_api(self, query):
        return self.send_request("tools/call", name="search_api", arguments={"query": query})


def measure_milliseconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - start) * 1000


def measure_queries(*command):
    launch_time = time.perf_counter()
    with BenchmarkClient(*command) as client:
        first_ms = measure_milliseconds(client.search_api, FIRST_QUERY)
        total_ms = (time.perf_counter() - launch_time) * 1000
        later_ms = [measure_milliseconds(client.search_api, query) for query in LATER_QUERIES]
    return first_ms, median(later_ms), max(later_ms), total_ms


def run_cli(*arguments):
    subprocess.run([TABRELAY, *arguments], check=True, capture_output=True)


def compare_speed(package, peer_command):
    port_arguments = ("-p", str(find_free_port()))
    indexing_ms = [
        measure_milliseconds(run_cli, *port_arguments, "reference", "add", "xrblocks", package)
        for _ in range(3)
    ]
    tabrelay_runs, peer_runs = [], []
    for _ in range(RUN_COUNT):
        try:
            tabrelay_runs.append(measure_queries(TABRELAY, "stdio", *port_arguments))
        finally:
            run_cli("stop", *port_arguments)
        peer_runs.append(measure_queries(*peer_command))
    print(
        f"{f'ms, median of {RUN_COUNT} starts':40}{'tabrelay':>10}{'xrblocks-mcp':>14}{'ratio':>8}"
    )
    labels = ["first query", "later queries", "slowest later query", "launch to first response"]
    for index, label in enumerate(labels):
        tabrelay_ms, peer_ms = (
            median(durations[index] for durations in runs) for runs in (tabrelay_runs, peer_runs)
        )
        print(f"{label:40}{tabrelay_ms:10.2f}{peer_ms:14.2f}{peer_ms / tabrelay_ms:8.1f}")
    print(f"{'`reference add`, the full command':40}{median(indexing_ms):10.0f}\n")


def print_verdict_counts(title, verdicts):
    outcomes = [
        (is_declared, exists)
        for is_declared in (True, False)
        for exists in (is_declared, None, not is_declared)
    ]
    print(f"{title:40}" + "".join(f"{len(verdicts.get(key, ())):10,}" for key in outcomes))


def measure_accuracy(name, directory, entry, *base_directories):
    queries = list(
        generate_queries(load_compiler_view(directory / entry), name, max_nested_members=1)
    )
    queries = random.Random(7).sample(queries, min(len(queries), MAX_QUERIES))
    bundles = {name: directory}
    configurations = {name: ()}
    if base_directories:
        configurations[f"{name}, with its base packages"] = base_directories
    for title, extra_directories in configurations.items():
        bundles |= {f"base{index}": path for index, path in enumerate(extra_directories)}
        for bundle, path in bundles.items():
            operations.add_bundle(bundle, str(path))
        with Library() as library:
            print_verdict_counts(title, classify_queries(library, queries))
    for bundle in bundles:
        operations.remove_bundle(bundle)
    return queries


def measure_peer_accuracy(peer_command, queries):
    verdicts = {}
    with BenchmarkClient(*peer_command) as client:
        for is_declared, query in queries:
            exists = not client.search_api(query)["content"][0]["text"].startswith("No ")
            verdicts.setdefault((is_declared, exists), []).append(query)
    print_verdict_counts("xrblocks, by xrblocks-mcp", verdicts)


def main():
    modules = requirements.require_node_modules()
    xrblocks = modules / "xrblocks"
    peer_command = (requirements.require_node(), xrblocks / "src/addons/mcp/server/bin.js")
    if not sys.argv[1:]:
        compare_speed(xrblocks, peer_command)
    print(f"{'':40}{'declared names':>30}{'undeclared names':>30}")
    columns = ("confirmed", "unknown", "DENIED", "denied", "unknown", "CONFIRMED")
    print(" " * 40 + "".join(f"{column:>10}" for column in columns))
    if sys.argv[1:]:
        measure_accuracy("package", Path(sys.argv[1]).resolve(), sys.argv[2])
        return
    bases = [modules / path for path in BASE_PACKAGES]
    measure_peer_accuracy(
        peer_command, measure_accuracy("xrblocks", xrblocks, "build/xrblocks.d.ts", *bases)
    )
    measure_accuracy("undici", modules / "undici", "index.d.ts")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TABRELAY_HOME"] = home
        # An installed tabrelay has cached bytecode.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        main()
