"""Measures each command's wall time, with a running hub and a paired tab."""

import subprocess
import sys
import time
from functools import partial

from app.cli.parser import COMMANDS
from tests.bench.harness import connect_client, create_temporary_hub, measure_median_ms
from tests.bench.relay import run_minimal_tab

COMMAND_LINES = [
    "status",
    "tools",
    "call text",
    "history",
    "held",
    "read-only off",
    "ask off",
    "allow http://localhost:1",
    "link",
    "script",
    "server list",
    "reference status",
    "token list",
    "install cursor --print",
]


def measure_seconds(command):
    start_time = time.perf_counter()
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, capture_output=True)
    return time.perf_counter() - start_time


def main():
    with (
        create_temporary_hub() as hub,
        connect_client(hub.create_command("stdio")),
        run_minimal_tab(hub.port, 40),
    ):
        commands = {"python -c pass": [sys.executable, "-c", "pass"]}
        commands |= {
            command_line: hub.create_command(*command_line.split())
            for command_line in COMMAND_LINES
        }
        measured_names = {command_line.split()[0] for command_line in COMMAND_LINES}
        commands |= {
            f"{name} -h": hub.create_command(name, "-h")
            for name in COMMANDS
            if name not in measured_names
        }
        for label, command in commands.items():
            print(f"{label:34}{measure_median_ms(7, partial(measure_seconds, command)):7.0f} ms")


if __name__ == "__main__":
    main()
