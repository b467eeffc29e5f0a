"""The command line parser, and the commands that connect to a hub."""

import json
import subprocess
import sys

import pytest

from app.cli.parser import COMMANDS, run_command_line
from relay import VERSION
from tests.support.hub_fixture import TABRELAY
from tests.support.peers import (
    STREET_ORIGIN,
    StdioClient,
    create_text_result,
    create_tool,
    get_relay_error,
    get_result_text,
)
from tests.support.servers import add_server
from tests.support.waiting import wait_until

UNSAFE_TEXT = "[/bold]\x1b]52;c;AAAA\x07\x9b2J\u202e"


def echo_arguments(request):
    return create_text_result(json.dumps(request["params"]["arguments"]))


@pytest.mark.parametrize("command", COMMANDS)
def test_command_help_lists_port_option(command, capsys):
    with pytest.raises(SystemExit) as exit_info:
        run_command_line([command, "-h"])
    assert exit_info.value.code == 0
    assert "--port" in capsys.readouterr().out


@pytest.mark.parametrize(
    "args",
    [
        "stdio -p 0",
        "stdio -p x",
        "-p 70000",
        "-o ftp://a",
        "stdio -o a.test",
        "nope",
        "call a {",
        "call a []",
    ],
)
def test_usage_error_exits_2(args):
    process = subprocess.run([TABRELAY, *args.split()], input="", capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (2, "")
    assert "error:" in process.stderr


def test_version_option_prints_version():
    assert subprocess.check_output([TABRELAY, "-v"], text=True) == f"tabrelay {VERSION}\n"


def test_default_command_without_terminal_serves_stdio(hub):
    client = StdioClient([TABRELAY, "-p", str(hub.port), "-o", "http://localhost:3333/x"])
    try:
        assert "http://localhost:3333/?mcp=" in client.initialize_result["instructions"]
    finally:
        client.close()


def test_stdio_imports_next_to_nothing():
    imports = "import app.main, app.cli.stdio"
    script = f"import sys; s = {{*sys.modules}}; {imports}; print(*{{*sys.modules}} - s)"
    module_names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    packages = {name.partition(".")[0] for name in module_names}
    assert packages - sys.stdlib_module_names == {"app", "relay"}
    assert not packages & {"asyncio", "subprocess"}


def test_status_names_every_source_of_a_shared_error(hub):
    for name in ("first", "second"):
        add_server(hub, name)
    lines = hub.run_cli("status").stdout.splitlines()
    (collision,) = (line for line in lines if "Name collision" in line)
    assert collision.strip().startswith("first, second: Name collision")


def test_status_and_tools_json_describe_paired_tab(hub):
    hub.connect_tab(["getScene", "undo"])
    status = json.loads(hub.run_cli("status", "--json").stdout)
    assert (status["tools"], status["sources"][0]["app"]) == (2, STREET_ORIGIN)
    tools = json.loads(hub.run_cli("tools", "--json").stdout)
    assert [(tool["name"], tool["effect"]) for tool in tools] == [
        ("getScene", "read"),
        ("undo", "write"),
    ]


def test_call_prints_result_or_error(hub):
    failing_handlers = {
        "undo": lambda request: {**create_text_result("Nothing to undo"), "isError": True}
    }
    hub.connect_tab(["getScene", "undo"], handlers={"getScene": echo_arguments, **failing_handlers})
    process = hub.run_cli("call", "getScene", "-", input='\ufeff{"a": 1}\r\n')
    assert (process.returncode, process.stdout) == (0, '{"a": 1}\n')
    failed_process = hub.run_cli("call", "undo")
    assert (failed_process.returncode, failed_process.stdout) == (1, "Nothing to undo\n")
    assert "Unknown tool" in hub.run_cli("call", "nope").stderr


def test_read_only_on_refuses_write_call(hub):
    hub.connect_tab(["undo"])
    hub.run_cli("read-only", "on")
    assert json.loads(hub.run_cli("call", "undo").stdout)["error"] == "read-only"


def test_commands_escape_control_characters(hub):
    hub.connect_client(name=UNSAFE_TEXT)
    tab = hub.connect_tab(
        [create_tool("a", description=UNSAFE_TEXT)],
        id="a",
        handlers={"a": lambda _: create_text_result(UNSAFE_TEXT)},
    )
    tab.send({"method": "tabrelay/state", "params": {"title": UNSAFE_TEXT}})
    for command in ("tools", "call a", "status", "tools --json", "call a --json", "status --json"):
        stdout = hub.run_cli(*command.split()).stdout
        assert "[/bold]" in stdout
        assert stdout.replace("\n", "").isprintable()


def test_destructive_call_is_confirmed_by_second_command(hub):
    tab = hub.connect_tab([create_tool("wipe", "destructive")])
    assert hub.run_cli("call", "wipe").returncode == 1
    assert hub.run_cli("call", "wipe", '{"confirm": true}').returncode == 0
    assert len(tab.calls) == 1


def test_approve_and_deny_resolve_held_calls(hub):
    client, _ = hub.connect_client(), hub.connect_tab(["undo"], handlers={"undo": echo_arguments})
    hub.run_cli("ask", "on")
    request_ids = [client.start_call("undo", {"n": n}) for n in (1, 2)]
    wait_until(lambda: hub.get_status().held_count == 2)
    held_calls = json.loads(hub.run_cli("held", "--json").stdout)
    assert [call["arguments"] for call in held_calls] == [{"n": 1}, {"n": 2}]
    hub.run_cli("deny", str(held_calls[0]["call"]), "too", "early")
    hub.run_cli("approve", str(held_calls[1]["call"]), '{"n": 3}', "--always")
    assert "too early" in get_relay_error(client.wait_for_response(request_ids[0]))["message"]
    assert get_result_text(client.wait_for_response(request_ids[1])) == '{"n": 3}'
    assert get_result_text(client.call("undo")) == "{}"
    assert "not waiting" in hub.run_cli("approve", str(held_calls[0]["call"])).stderr


def test_consent_off_persists_after_hub_restart(hub):
    client, _ = hub.connect_client(), hub.connect_tab(["undo"])
    assert hub.run_cli("consent", STREET_ORIGIN, "off").returncode == 0
    hub.kill_hub()
    hub.connect_tab(["undo"])
    assert get_relay_error(client.call("undo"))["error"] == "control-disabled"


def test_call_with_non_utf8_input_names_encoding_and_sends_nothing(hub):
    tab = hub.connect_tab(["rename"])
    process = hub.run_cli("call", "rename", "-", input='{"name": "café"}', encoding="cp1252")
    assert (process.returncode, tab.calls) == (2, [])
    assert "not UTF-8 (byte 0xe9 at offset 13)" in process.stderr


def test_call_prints_notes_on_stderr_or_within_json(hub):
    schema = {"type": "object", "properties": {"width": {"type": "number"}}}
    hub.connect_tab([create_tool("resize", inputSchema=schema)])
    process = hub.run_cli("call", "resize", '{"widht": 2}')
    assert process.stdout == "resize\n"
    assert process.stderr.startswith("[tabrelay: `widht`")
    result = json.loads(hub.run_cli("call", "resize", '{"widht": 2}', "--json").stdout)
    assert result["content"][1]["text"] == process.stderr.strip()
