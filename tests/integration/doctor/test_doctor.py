import json
import socket
import sys
from contextlib import suppress

import pytest
from websockets.exceptions import InvalidStatus

from app.cli.parser import run_command_line
from app.doctor import port_forwarding
from app.install.targets import TARGETS
from relay.protocol.hub.commands import SetConsent
from tests.support.peers import create_text_result, create_tool
from tests.support.user_home import user_home  # noqa: F401
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("user_home")


class DoctorReport:
    def __init__(self, exit_code, findings):
        self.exit_code = exit_code
        self.findings = [finding for finding in findings if finding["hop"] != "browser"]
        self.broken_components = [
            finding["hop"] for finding in findings if finding["state"] == "broken"
        ]
        assert exit_code == bool(self.broken_components)
        assert all(finding["next_step"] for finding in findings if finding["state"] == "broken")

    def __getitem__(self, component):
        return " ".join(
            " ".join(finding.values()) for finding in self.findings if finding["hop"] == component
        )


@pytest.fixture
def run_doctor(hub, capsys):
    def run_and_parse(*args):
        capsys.readouterr()
        exit_code = run_command_line(
            ["doctor", *args, "-p", str(hub.port), "--wait", "0", "--json"]
        )
        return DoctorReport(exit_code, json.loads(capsys.readouterr().out))

    return run_and_parse


def install_entry(hub, client="cursor", *args, **changes):
    assert run_command_line(["install", client, "-p", str(hub.port), *args]) == 0
    if changes:
        path = TARGETS[client].get_path()
        config = json.loads(path.read_text())
        config["mcpServers"]["tabrelay"] |= changes
        path.write_text(json.dumps(config))


def test_doctor_with_working_setup_calls_only_argumentless_read(hub, run_doctor):
    install_entry(hub)
    tool_with_required_argument = create_tool(
        "find", "read", inputSchema={"type": "object", "required": ["id"]}
    )
    failing_handlers = {
        "look": lambda request: {**create_text_result("Nothing is selected"), "isError": True}
    }
    tab = hub.connect_tab(
        ["edit", tool_with_required_argument, create_tool("look", "read")],
        handlers=failing_handlers,
    )
    report = run_doctor()
    components = ["config", "settings", "launch", "hub", "port", "tab", "round trip"]
    assert [(finding["hop"], finding["state"]) for finding in report.findings] == [
        (name, "ok") for name in components
    ]
    assert [call["name"] for call in tab.calls] == ["look"]


def test_doctor_without_setup_prints_install_command_and_link(hub):
    process = hub.run_cli("doctor", "--wait", "0")
    assert process.returncode == 1
    assert "tabrelay install CLIENT" in process.stdout
    assert f"Open {hub.get_status().link}\n" in process.stdout
    assert process.stdout.endswith("Broken: config, tab.\n")


def test_doctor_uses_port_room_and_origin_of_entry(hub, capsys):
    install_entry(hub, "codex", "--room", "blue", "-o", "http://localhost:3333")
    tab = hub.connect_tab()
    assert run_command_line(["doctor", "codex", "--wait", "0"]) == 1
    stdout = capsys.readouterr().out
    assert "No tab is paired in the room blue" in stdout
    assert f"Open http://localhost:3333/?mcp={hub.port}" in stdout
    assert f"another room in the dashboard: {tab.source}" in stdout


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"command": "/nowhere/tabrelay"}, "/nowhere/tabrelay cannot be run"),
        ({"command": "tabrelay", "env": {"PATH": "/nowhere"}}, "is not on the client's PATH"),
        (
            {"code": "import sys; sys.exit('No module named app')"},
            "Last stderr line: No module named app",
        ),
        ({"code": "print('Welcome!')"}, "invalid MCP message to stdout: Welcome!"),
    ],
)
def test_launch_failure_does_not_skip_other_checks(hub, run_doctor, changes, cause):
    if code := changes.get("code"):
        changes = {"command": sys.executable, "args": ["-c", code, "-p", str(hub.port)]}
    if env := changes.get("env"):
        changes = {**changes, "env": {**env, "TABRELAY_HOME": str(hub.home)}}
    install_entry(hub, **changes)
    hub.connect_tab()
    report = run_doctor()
    assert report.broken_components == ["launch"]
    assert cause in report["launch"]
    assert "tabrelay install cursor" in report["launch"]
    assert "unchecked" in report["round trip"]


def test_launch_does_not_inherit_shell_variables(hub, run_doctor, monkeypatch):
    monkeypatch.setenv("ONLY_IN_THE_SHELL", "1")
    code = "import os, sys; sys.exit(str('ONLY_IN_THE_SHELL' in os.environ))"
    install_entry(hub, command=sys.executable, args=["-c", code, "-p", str(hub.port)])
    assert "Last stderr line: False" in run_doctor()["launch"]


def test_doctor_reports_every_config_and_settings_error(hub, run_doctor):
    install_entry(hub, env={"TABRELAY_HOME": str(hub.home / "other")})
    install_entry(hub, "gemini")
    TARGETS["gemini"].get_path().write_text("{\n,")
    hub.configure("[clients.codex]\ntext_byts = 1\n")
    report = run_doctor()
    assert report.broken_components[:3] == ["config", "config", "settings"]
    assert "TABRELAY_HOME" in report["config"]
    assert "line 2" in report["config"]
    assert "line 2, `clients.codex.text_byts`" in report["settings"]
    assert "text_byts" not in report["hub"]


def test_port_in_use_fails_port_check(hub, run_doctor):
    install_entry(hub)
    with socket.create_server(("127.0.0.1", hub.port)):
        report = run_doctor()
    assert report.broken_components == ["port"]
    assert "unchecked" in report["tab"]


def test_hub_start_failure_leaves_later_checks_unchecked(hub, run_doctor):
    install_entry(hub)
    (hub.home / "ports").write_text("a file where a directory should be")
    report = run_doctor()
    assert report.broken_components == ["launch", "hub"]
    assert [finding["state"] for finding in report.findings[-3:]] == ["unchecked"] * 3


def test_tab_check_reports_rejected_origin(hub, run_doctor):
    install_entry(hub)
    with suppress(InvalidStatus):
        hub.connect_tab(origin="https://example.test", wait=False)
    wait_until(lambda: hub.get_status().rejected_origins)
    assert "tabrelay allow https://example.test" in run_doctor()["tab"]


def test_tab_check_reports_disabled_control(hub, run_doctor):
    install_entry(hub)
    hub.get_status()
    hub.send_command(SetConsent(hub.connect_tab().source, False))
    assert "control disabled" in run_doctor()["tab"]


@pytest.mark.parametrize(
    ("name", "value", "command"),
    [
        (
            "SSH_CONNECTION",
            "192.0.2.1 50000 192.0.2.2 2222",
            "ssh -N -L 5000:127.0.0.1:5000 -p 2222",
        ),
        ("WSL_DISTRO_NAME", "Ubuntu", "wsl --shutdown"),
        ("container", "podman", "socat TCP-LISTEN:5000,bind=127.0.0.1"),
    ],
)
def test_remote_environment_gets_port_forwarding_command(monkeypatch, name, value, command):
    monkeypatch.setenv(name, value)
    assert any(
        f"\n{command}" in finding.next_step
        for finding in port_forwarding.check_port_forwarding(5000)
    )
