"""Adds servers to a test's hub, and waits for their state."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from relay.hub_client.control_client import send_if_running
from relay.protocol.hub.commands import ReloadConfiguration
from relay.storage.servers import ServerConfig, edit_servers
from tests.support.peers import get_result_text
from tests.support.waiting import wait_until

PLAIN_SERVER_COMMAND = [sys.executable, "-IS", str(Path(__file__).with_name("plain_server.py"))]
SDK_SERVER_COMMAND = [sys.executable, "-P", str(Path(__file__).with_name("sdk_server.py"))]
SDK_TOKEN = "wave-3f9a1c77"


def add_server(hub, name, *options, state="ready", **fields):
    """Add plain_server.py with `options`, unless `fields` has a `command` or a `url`."""
    if not fields.keys() & {"command", "url"}:
        fields["command"] = [*PLAIN_SERVER_COMMAND, *options]
    with edit_servers() as servers:
        servers[name] = ServerConfig(**fields)
    send_if_running(hub.port, ReloadConfiguration())
    return state and wait_for_server(hub, name, state)


def wait_for_server(hub, name, state):
    sources = wait_until(
        lambda: [s for s in hub.list_sources(state) if s.app == name], f"{name} {state}"
    )
    return sources[0]


def call_json_tool(client, tool, **arguments):
    return json.loads(get_result_text(client.call(tool, arguments)))


@contextmanager
def run_sdk_server(port, era):
    with subprocess.Popen(
        [*SDK_SERVER_COMMAND, str(port), era], env={**os.environ, "SDK_TOKEN": SDK_TOKEN}
    ) as process:
        try:
            yield process
        finally:
            process.kill()
