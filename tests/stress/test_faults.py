"""Calls from several clients while processes are killed, suspended and disconnected.

The order of faults is seeded; `make faults` runs 100,000 calls. The tabs and the server log each
write before they respond, so their logs show which calls ran.
"""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil
import pytest

from relay.protocol.hub.commands import SetReadOnly
from relay.util.errors import UserError
from tests.support.waiting import TIMEOUT_SECONDS, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="requires POSIX signals")

CALL_COUNT = int(os.environ.get("TABRELAY_FAULT_CALLS", 2500))
SEED = int(os.environ.get("TABRELAY_FAULT_SEED", 1))
TARGET_SCRIPT = str(Path(__file__).with_name("fault_target.py"))
SOURCES = ("street", "page", "server")
NOT_SENT_CODES = {"no-tab", "read-only", "ambiguous-tab", "busy"}
CONFIG = "[calls]\nwait_for_tab = 1\ndetach_after = 1.5\nunresponsive_after = 1"


class LoadClient:
    """A client that keeps six calls open, and restarts when it is killed."""

    def __init__(self, injector, index):
        self.injector, self.is_read_only = injector, index == 0
        self.random = random.Random(SEED * 100 + index)
        self.process = None
        self.thread = threading.Thread(target=self.run, daemon=True)

    def run(self):
        command = self.injector.hub.create_command("stdio", *["--read-only"] * self.is_read_only)
        while not self.injector.is_finished:
            self.process = process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
            with suppress(BrokenPipeError), process:
                self.send_calls(process)
            if process.returncode not in (0, -signal.SIGKILL):
                self.injector.errors.append(f"stdio exited with {process.returncode}")

    def send_calls(self, process):
        injector, choose, pending_ids = self.injector, self.random.choice, set()
        while pending_ids or not injector.is_finished:
            while len(pending_ids) < 6 and not injector.is_finished:
                pending_ids.add(sequence_number := next(injector.sequence_numbers))
                name = f"{choose(SOURCES)}_{choose(['read', 'write', 'write'])}"
                injector.requests[sequence_number] = (
                    name,
                    self.is_read_only,
                    injector.read_only_period,
                )
                arguments = {
                    "sequence_number": sequence_number,
                    "padding": "x" * choose([0] * 30 + [300_000]),
                }
                params = {"name": name, "arguments": arguments}
                request = {
                    "jsonrpc": "2.0",
                    "id": sequence_number,
                    "method": "tools/call",
                    "params": params,
                }
                process.stdin.write(json.dumps(request).encode() + b"\n")
                process.stdin.flush()
            line = process.stdout.readline()
            if not line.endswith(b"\n"):
                if process.wait() != -signal.SIGKILL:
                    injector.errors.append(f"no response to {pending_ids}")
                return
            response = json.loads(line)
            if response["id"] not in pending_ids:
                injector.errors.append(f"unexpected response: {response}")
            pending_ids.discard(response["id"])
            injector.outcomes[response["id"]] = get_outcome(response), injector.read_only_period


def get_outcome(response):
    if "error" in response:
        return f"error {response['error']}"
    body = json.loads(response["result"]["content"][0]["text"])
    if response["result"].get("isError"):
        return body["error"]
    return "ok" if body["sequence_number"] == response["id"] else "mismatched response"


class FaultInjector:
    def __init__(self, hub, log_directory):
        self.hub, self.log_directory = hub, log_directory
        self.random = random.Random(SEED)
        self.sequence_numbers, self.period_numbers = count(), count(1)
        self.requests, self.outcomes, self.errors, self.fault_counts = {}, {}, [], Counter()
        self.is_finished = False
        # A unique number for each period in which read-only is known to be on, and otherwise None.
        self.read_only_period = None
        self.targets = {}
        self.clients = [LoadClient(self, index) for index in range(4)]

    def create_target_command(self, name):
        return [
            sys.executable,
            TARGET_SCRIPT,
            name,
            str(self.hub.port),
            str(self.log_directory / name),
        ]

    def restart_target(self, name):
        self.kill_target(name)
        self.targets[name] = subprocess.Popen(self.create_target_command(name))

    def kill_target(self, name):
        if process := self.targets.pop(name, None):
            process.kill()
            process.wait()

    def suspend_process(self, pid):
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            process.suspend()
            time.sleep(self.random.choice([0.05, 0.2, 0.2, 1.8]))
            process.resume()

    def inject_fault(self, fault):
        action, _, target = fault.partition(" ")
        hub_process = psutil.Process(self.hub.get_status().pid)
        pids = {name: process.pid for name, process in self.targets.items()}
        pids |= {"hub": hub_process.pid, "client": self.random.choice(self.clients).process.pid}
        pids.update(
            ("server", child.pid)
            for child in hub_process.children(True)
            if TARGET_SCRIPT in child.cmdline()
        )
        if action == "read-only":
            self.hub.send_command(SetReadOnly(True))
            self.read_only_period = next(self.period_numbers)
            time.sleep(0.1)
            if target:
                hub_process.kill()
                time.sleep(0.4)
            self.read_only_period = None
            wait_until(lambda: self.try_command(SetReadOnly(False)))
        elif target not in pids:
            return
        elif action == "suspend":
            self.suspend_process(pids[target])
        elif action == "kill" and target in self.targets:
            self.restart_target(target)
        else:
            signals = {
                "kill": signal.SIGKILL,
                "truncate": signal.SIGUSR1,
                "half-open": signal.SIGUSR2,
            }
            os.kill(pids[target], signals[action])
        self.fault_counts[fault] += 1

    def try_command(self, command):
        with suppress(UserError):
            return self.hub.send_command(command) is None

    def run(self):
        targets = ("hub", "client", "dashboard", *SOURCES)
        faults = [f"{action} {target}" for action in ("kill", "suspend") for target in targets]
        faults += [
            f"{action} {target}"
            for action in ("truncate", "half-open")
            for target in ("street", "page")
        ]
        faults += ["read-only", "read-only across-kill"]
        for client in self.clients:
            client.thread.start()
        wait_until(lambda: all(client.process for client in self.clients))
        remaining_faults = []
        while len(self.outcomes) < CALL_COUNT or sum(self.fault_counts.values()) < len(faults):
            remaining_faults = remaining_faults or self.random.sample(faults, len(faults))
            response_count = len(self.outcomes) + max(100, CALL_COUNT // 400)
            wait_until(
                lambda response_count=response_count: len(self.outcomes) >= response_count,
                "responses",
            )
            with suppress(UserError, ProcessLookupError, psutil.NoSuchProcess):
                self.inject_fault(remaining_faults.pop())
        self.is_finished = True
        for client in self.clients:
            client.thread.join(TIMEOUT_SECONDS)
            assert not client.thread.is_alive(), "a request has no response"


def test_faults_cause_no_lost_duplicated_or_forbidden_call(hub, tmp_path):
    hub.configure(CONFIG)
    injector = FaultInjector(hub, tmp_path)
    assert (
        hub.run_cli(
            "server", "add", "server", "--", *injector.create_target_command("server")
        ).returncode
        == 0
    )
    try:
        for name in ("street", "page", "dashboard"):
            injector.restart_target(name)
        wait_until(lambda: len(hub.list_sources("ready")) == len(SOURCES))
        injector.run()
    finally:
        injector.is_finished = True
        for client in injector.clients:
            if client.process:
                client.process.kill()
        for name in list(injector.targets):
            injector.kill_target(name)
    run_counts = Counter(
        int(sequence_number)
        for name in SOURCES
        for sequence_number in (tmp_path / name).read_text().split()
    )
    outcomes = Counter(outcome for outcome, _ in injector.outcomes.values())
    print(f"\n{len(injector.outcomes):,} responses: {dict(outcomes)}")
    print(f"{injector.fault_counts.total()} faults")
    assert injector.errors == []
    assert {*outcomes} <= {"ok", "outcome-unknown", "still-running", *NOT_SENT_CODES}
    assert {"ok", "outcome-unknown", "read-only"} <= {*outcomes}
    assert [
        sequence_number for sequence_number, run_count in run_counts.items() if run_count > 1
    ] == []
    for sequence_number, (name, is_read_only, read_only_period) in injector.requests.items():
        outcome, period_at_response = injector.outcomes.get(sequence_number, (None, None))
        if (
            is_read_only
            or outcome in NOT_SENT_CODES
            or (read_only_period and read_only_period == period_at_response)
        ):
            assert sequence_number not in run_counts, (name, outcome)
        elif outcome == "ok":
            assert (sequence_number in run_counts) == name.endswith("write")
