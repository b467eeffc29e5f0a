"""Shared benchmark code: a low-overhead client, a temporary hub, and result tables."""

import json
import os
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager

import psutil

from tests.support.hub_fixture import HubFixture, stop_hubs


class BenchmarkClient:
    """A stdio client that does not parse responses, so that the measured time is the relay's."""

    def __init__(self, process):
        self.process, self._next_id = process, 0
        client_info = {"name": "bench", "version": "1"}
        self.time_request(
            "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client_info
        )
        self._write_bytes(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')

    def time_request(self, method, count=1, **params):
        """Send `count` requests at once, and return the seconds until the last response."""
        request_suffix = json.dumps({"method": method, "params": params}).encode()[1:]
        request_ids = range(self._next_id, self._next_id + count)
        data = b"".join(
            b'{"jsonrpc":"2.0","id":%d,%b\n' % (request_id, request_suffix)
            for request_id in request_ids
        )
        self._next_id += count
        start_time = time.perf_counter()
        if count == 1:
            self._write_bytes(data)
        else:
            threading.Thread(target=self._write_bytes, args=[data]).start()
        for _ in request_ids:
            while b'"method"' in (line := self.process.stdout.readline())[:40]:
                pass
            assert line and b'"error' not in line[:200], line[:300]
        self.last_response = line
        return time.perf_counter() - start_time

    def time_call(self, name, count=1, **arguments):
        return self.time_request("tools/call", count, name=name, arguments=arguments)

    def _write_bytes(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()


@contextmanager
def connect_client(command, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, bufsize=1 << 20, **pipes, **options) as process:
        try:
            yield BenchmarkClient(process)
        finally:
            process.kill()


@contextmanager
def create_temporary_hub():
    with tempfile.TemporaryDirectory(prefix="tabrelay-") as home:
        os.environ["TABRELAY_HOME"] = home
        hub = HubFixture()
        try:
            yield hub
        finally:
            hub.close()
            stop_hubs(home)


def measure_median_ms(repeat_count, get_seconds):
    return statistics.median(get_seconds() for _ in range(repeat_count)) * 1000


def measure_memory_mb(*pids):
    """Return the total PSS of `pids`, or their USS on a platform that does not report PSS."""
    memory_infos = [psutil.Process(pid).memory_full_info() for pid in pids]
    return sum(getattr(memory_info, "pss", memory_info.uss) for memory_info in memory_infos) / 2**20


def print_comparison(tabrelay_rounds, baseline_rounds, baseline_name):
    """Print each row's median over the rounds. A round maps a row label to its value."""
    print(f"{'':34}{'tabrelay':>10}{baseline_name:>14}{'ratio':>8}")
    for label in tabrelay_rounds[0]:
        tabrelay_value, baseline_value = (
            statistics.median(measurements[label] for measurements in rounds)
            for rounds in (tabrelay_rounds, baseline_rounds)
        )
        ratio = baseline_value / tabrelay_value
        print(f"{label:34}{tabrelay_value:10.3f}{baseline_value:14.3f}{ratio:7.2f}x")
