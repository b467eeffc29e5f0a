"""The demo without a browser: the complete tour, and the command in a terminal."""

import asyncio
import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from app.demo.browser import open_page
from app.demo.tour import Tour
from relay.protocol.hub.commands import SetReadOnly
from tests.support.background import run_in_background
from tests.support.hub_fixture import TABRELAY, has_exited
from tests.support.terminal import Terminal
from tests.support.waiting import TIMEOUT_SECONDS, wait_until

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs a terminal or a shell")


def test_tour_waits_while_user_has_read_only_enabled(hub):
    hub.send_command(SetReadOnly(True))
    narration = []
    tour = Tour(hub.port, narration.append, time_scale=0.02)
    with run_in_background(tour.run(make_idle_calls=False)):
        wait_until(lambda: any("Press r to allow edits" in line for line in narration))
        assert tour.street.get_state()["edits"] == []
        hub.send_command(SetReadOnly(False))
        wait_until(tour.finished.is_set)
    assert (len(tour.street.layout.lanes), tour.street.layout.time) == (9, "night")
    assert not hub.get_status().read_only
    calls = [json.loads(line) for line in hub.run_cli("history", "--json").stdout.splitlines()]
    assert {(call["tool"], call["code"]) for call in calls if call["state"] != "ok"} == {
        ("changeLane", "read-only"),
        ("removeLane", "read-only"),
        ("clearStreet", "confirm-required"),
    }


@posix_only
def test_demo_in_terminal_shows_refusal_and_cleans_up_on_quit(home):
    with Terminal([TABRELAY, "demo", "--no-browser"], size=(80, 24)) as terminal:
        terminal.wait_for_text("asks to pair")
        terminal.wait_for_text("changeLane", "READ-ONLY", "refused")
        child_processes = psutil.Process(terminal.process.pid).children(recursive=True)
        demo_home = Path(child_processes[0].environ()["TABRELAY_HOME"])
        terminal.send_input("q")
        terminal.wait_until(lambda: terminal.process.poll() is not None)
    assert terminal.process.returncode == 0
    wait_until(lambda: all(map(has_exited, child_processes)), "the hub and the stdio proxy to exit")
    assert not demo_home.exists()
    assert list(home.iterdir()) == []


@posix_only
def test_demo_without_terminal_prints_narration_and_cleans_up_on_sigterm():
    command = [TABRELAY, "demo", "--no-browser"]
    with psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as demo:
        assert any("asks to pair" in line for line in demo.stdout)
        child_processes = demo.children(recursive=True)
        demo.send_signal(signal.SIGTERM)
        assert demo.wait(TIMEOUT_SECONDS) == 0
    wait_until(lambda: all(map(has_exited, child_processes)))


def test_demo_reports_port_in_use(hub):
    with socket.create_server(("127.0.0.1", hub.port)):
        process = hub.run_cli("demo", "--no-browser")
    assert process.returncode == 1 and f"Port {hub.port} is in use" in process.stderr


@posix_only
def test_open_page_uses_browser_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER", f"touch {tmp_path}/%s")
    assert asyncio.run(open_page("opened"))
    wait_until((tmp_path / "opened").exists)
