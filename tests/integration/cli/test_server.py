import json
import sys

import pytest

from app.cli.parser import run_command_line
from relay.storage.servers import get_servers_path, load_servers
from relay.util.errors import UserError
from tests.support.servers import PLAIN_SERVER_COMMAND, call_json_tool

URL = "http://127.0.0.1:9/mcp"


@pytest.fixture
def run_server(hub, capsys):
    """A function that runs `tabrelay server` in-process, and returns its exit code and output."""

    def run_action(action, *arguments):
        try:
            exit_code = run_command_line(["server", action, "-p", str(hub.port), *arguments])
        except SystemExit as exit_error:
            exit_code = exit_error.code
        return exit_code, "".join(capsys.readouterr())

    return run_action


@pytest.fixture
def client(hub, run_server):
    """A client of a hub that runs the server named `plain`."""
    client = hub.connect_client()
    run_server("add", "plain", "--", *PLAIN_SERVER_COMMAND)
    return client


def test_server_add_with_hub_starts_and_lists_server(hub, run_server):
    hub.connect_client()
    assert (
        "It is running, with 10 tools."
        in run_server("add", "plain", "--", *PLAIN_SERVER_COMMAND)[1]
    )
    (row,) = json.loads(run_server("list", "--json")[1])
    assert (row["name"], row["state"], row["tools"]) == ("plain", "ready", 10)


def test_server_restart_starts_new_process(client, run_server):
    old_pid = call_json_tool(client, "about")["pid"]
    assert run_server("restart", "plain") == (0, "It is running, with 10 tools.\n")
    assert call_json_tool(client, "about")["pid"] != old_pid


def test_server_replace_reports_start_failure_and_remove_deletes_entry(hub, client, run_server):
    assert (
        "Cannot find module"
        in run_server("add", "plain", "--replace", "--", *PLAIN_SERVER_COMMAND, "broken")[1]
    )
    assert run_server("remove", "plain")[0] == 0
    assert "about" not in client.list_tools()
    assert [path.name for path in hub.home.rglob("servers.json")] == []


def test_server_add_stores_secrets_without_printing_them(run_server, monkeypatch):
    monkeypatch.setenv("WAVE", "opensesame\n")
    arguments = [f"{URL}?api_key=opensesame", "--token-env", "WAVE", "--header-env", "X-Key=WAVE"]
    output = run_server("add", "wave", *arguments)[1]
    output += run_server(
        "add", "cmd", "-e", "A=opensesame", "--", *PLAIN_SERVER_COMMAND, "--token", "opensesame"
    )[1]
    assert load_servers()["wave"].headers == {
        "Authorization": "Bearer opensesame",
        "X-Key": "opensesame",
    }
    output += run_server("list")[1] + run_server("list", "--json")[1]
    assert "stopped" in output
    assert "opensesame" not in output


@pytest.mark.parametrize(
    ("arguments", "expected_exit_code", "reason"),
    [
        (["../x", URL], 1, "cannot be named"),
        (["Taken", URL], 1, "--replace"),
        (["a", "--"], 2, "give a URL"),
        (["a", "--", "no-such-program"], 1, "Install it"),
        (["a", "--", "node server.js"], 1, "separate arguments"),
        (["a", "--", "KEY=opensesame", "node"], 1, "--env NAME=VALUE"),
        (["a", "localhost:8000/mcp"], 1, "starts with http://"),
        (["a", "ws://127.0.0.1:9"], 1, "does not start with http"),
        (["a", "http://127.0.0.1:99999"], 1, "URL cannot be used"),
        (["a", "http://ann:opensesame@127.0.0.1:9"], 1, "--header-env"),
        (["a", "--cwd", "/no/such", "--", sys.executable], 1, "not a directory"),
        (["a", "--env", "UNSET_ONE", "--", sys.executable], 1, "UNSET_ONE is empty or not set"),
        (["a", "--", sys.executable, "\udcff"], 1, "not UTF-8"),
        (["a", URL, "--token-env", "opensesame"], 1, "name of a variable"),
        (["a", URL, "--token-env", "TWO_LINES"], 1, "one line"),
        (["a", "http://app.invalid/mcp", "--token-env", "PATH"], 1, "--allow-http"),
        (["a", "--token-env", "PATH", "--", sys.executable], 2, "for a URL"),
    ],
)
def test_server_add_with_invalid_arguments_reports_cause_and_saves_nothing(
    run_server, monkeypatch, arguments, expected_exit_code, reason
):
    monkeypatch.setenv("TWO_LINES", "opensesame\r\nHost: x")
    run_server("add", "taken", URL)
    exit_code, output = run_server("add", *arguments)
    assert (exit_code, reason in output, "opensesame" in output) == (
        expected_exit_code,
        True,
        False,
    ), output
    assert list(load_servers()) == ["taken"]


def test_load_servers_accepts_bom_and_crlf():
    get_servers_path().write_bytes(b'\xef\xbb\xbf{"a": {\r\n"command": ["x"]}}\r\n')
    assert load_servers()["a"].command == ["x"]


def test_load_servers_rejects_invalid_entry():
    for text, reason in [('{"a": {"comand": ["x"]}}', "comand"), ('{"a": {}}', "either")]:
        get_servers_path().write_text(text)
        with pytest.raises(UserError, match=reason):
            load_servers()
