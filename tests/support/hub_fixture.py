"""A real hub on a free port, and the clients and tabs that a test connects to it."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from relay.hub_client.control_client import ControlClient, send_if_running
from relay.hub_client.launcher import connect_to_hub
from relay.protocol.hub.commands import GetStatus, ReloadConfiguration
from relay.protocol.hub.handshake import HandshakeRequest
from relay.util.errors import UserError
from tests.support.peers import FakeTab, StdioClient
from tests.support.waiting import TIMEOUT_SECONDS, find_free_port, wait_until

TABRELAY = str(Path(sys.executable).with_name("tabrelay"))


class HubFixture:
    def __init__(self, port=None):
        self.port = port or find_free_port()
        self.home = Path(os.environ["TABRELAY_HOME"])
        self._peers = []

    def create_command(self, name, *args):
        return [TABRELAY, name, "--port", str(self.port), *args]

    def configure(self, toml):
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / "config.toml").write_text(toml)
        send_if_running(self.port, ReloadConfiguration())

    def connect_client(self, *args, **options):
        """Start `tabrelay stdio ARGS`, and return its client after the handshake."""
        self._peers.append(client := StdioClient(self.create_command("stdio", *args), **options))
        return client

    def connect_tab(self, tools=(), *, wait=True, **options):
        """With `wait`, return once the tab is ready, and set `tab.source` to its source id."""
        previous_ids = {source.id for source in self.list_sources("ready", "unresponsive")}
        self._peers.append(tab := FakeTab(self.port, tools, **options))
        if wait:
            tab.wait_for_message("tools/list")
            new_ids = wait_until(
                lambda: {source.id for source in self.list_sources("ready")} - previous_ids,
                "the tab",
            )
            tab.source = new_ids.pop()
        return tab

    def send_command(self, command):
        """Starts the hub if it is not running."""
        with ControlClient.open(self.port, start=True) as control:
            return control.send_command(command)

    def get_status(self):
        return self.send_command(GetStatus())

    def list_sources(self, *states):
        return [source for source in self.get_status().sources if source.state in states]

    def run_cli(self, name, *args, **options):
        command = self.create_command(name, *args)
        options.setdefault("input", "")
        return subprocess.run(
            command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, **options
        )

    def run_command(self, *arguments):
        """Run a CLI command that must succeed, and return its stdout."""
        process = self.run_cli(*arguments)
        assert process.returncode == 0, process
        return process.stdout

    def run_json_command(self, *arguments):
        return json.loads(self.run_command(*arguments, "--json"))

    def kill_hub(self):
        process = psutil.Process(self.get_status().pid)
        process.kill()
        wait_until(lambda: has_exited(process), "the hub to exit")

    def close(self):
        for peer in self._peers:
            peer.close()


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def stop_hubs(home):
    """Stop every hub of `home`, and return their concatenated logs."""
    for port_directory in Path(home).glob("ports/*"):
        with suppress(UserError, OSError):
            sock, _ = connect_to_hub(
                int(port_directory.name), HandshakeRequest("stop"), start=False
            )
            sock.settimeout(TIMEOUT_SECONDS)
            sock.recv(1)
            sock.close()
    return "".join(log.read_text(errors="replace") for log in Path(home).glob("ports/*/hub.log"))


def write_sitecustomize(directory, code):
    """Return an environment in which every Python process runs `code` at startup."""
    (directory / "sitecustomize.py").write_text(code)
    return {**os.environ, "PYTHONPATH": str(directory)}
