import json

import pytest

from relay.protocol.hub.commands import UnpairTab
from tests.support.peers import STREET_ORIGIN, create_text_result, create_tool


@pytest.fixture
def scene():
    return {"benches": 1}


@pytest.fixture
def tab(hub, scene):
    hub.get_status()
    handlers = {"getScene": lambda request: create_text_result(json.dumps(scene))}
    return hub.connect_tab([create_tool("getScene", "read"), "addBench"], handlers=handlers)


def run_replay(hub, lines, *options):
    process = hub.run_cli("replay", "-", *options, input=lines)
    rows = [line.split()[1:3] for line in process.stdout.splitlines()[:-1] if line[:4].strip()]
    return process.returncode, [" ".join(row) for row in rows], process.stdout + process.stderr


def test_replay_runs_writes_only_with_writes_option(hub, tab, scene):
    client = hub.connect_client()
    client.call("getScene")
    client.call("addBench", {"at": [1, 2]})
    # The effect in the file must be ignored.
    lines = hub.run_cli("history", "--json").stdout.replace('"effect":"write"', '"effect":"read"')
    assert run_replay(hub, lines)[:2] == (0, ["getScene same", "addBench skipped"])
    assert [call["name"] for call in tab.calls].count("addBench") == 1
    scene["benches"] = 2
    exit_code, rows, output = run_replay(hub, lines, "--writes")
    assert (exit_code, rows) == (1, ["getScene differs", "addBench same"])
    assert "result.content[0].text.benches: 1 -> 2" in output
    assert tab.calls[-1]["arguments"] == {"at": [1, 2]}


def test_replay_refuses_masked_arguments_but_compares_masked_results(hub, tab, scene):
    scene["token"] = "hunter2"
    client = hub.connect_client()
    client.call("getScene")
    client.call("getScene", {"apiKey": "hunter2"})
    lines = hub.run_cli("history", "--json").stdout
    assert run_replay(hub, lines, "--writes")[:2] == (1, ["getScene same", "getScene refused"])
    assert len(tab.calls) == 3


def test_replay_with_invalid_line_runs_no_call(hub, tab):
    exit_code, _, output = run_replay(hub, '{"tool": "getScene"}\n{"tool"')
    assert (exit_code, tab.calls) == (1, [])
    assert "line 2" in output


def test_replay_without_tab_stops_at_first_call(hub):
    process = hub.run_cli("replay", "-", input='{"tool": "a"}\n{"tool": "b"}')
    assert process.returncode == 1
    assert "no-tab" in process.stdout
    assert process.stdout.endswith("2 calls: 1 failed, 1 not reached\n")


def test_destructive_call_requires_confirm_option(hub):
    client = hub.connect_client()
    tab = hub.connect_tab([create_tool("clear", "destructive")])
    client.call("clear", {"layer": 1})
    client.call("clear", {"layer": 1, "confirm": True})
    lines = hub.run_cli("history", "--json").stdout
    assert run_replay(hub, lines, "--confirm")[:2] == (0, ["clear skipped", "clear skipped"])
    assert run_replay(hub, lines, "--writes")[:2] == (1, ["clear skipped", "clear refused"])
    assert len(tab.calls) == 1
    assert run_replay(hub, lines, "--writes", "--confirm")[:2] == (
        0,
        ["clear skipped", "clear same"],
    )
    assert len(tab.calls) == 2


@pytest.mark.parametrize("has_app_field", [True, False], ids=["current", "version 0.1.0"])
def test_write_is_replayed_only_on_recorded_or_named_source(hub, tab, has_app_field):
    other_origin = "http://localhost:5173"
    hub.run_cli("call", "getScene")
    hub.run_cli("call", "addBench")
    lines = hub.run_cli("history", "--json").stdout
    if not has_app_field:
        lines = lines.replace(f',"app":"{STREET_ORIGIN}"', "")
    hub.send_command(UnpairTab(tab.source))
    hub.run_cli("allow", other_origin)
    other_tab = hub.connect_tab([create_tool("getScene", "read"), "addBench"], origin=other_origin)
    exit_code, rows, output = run_replay(hub, lines, "--writes")
    assert (exit_code, rows, "--source" in output) == (
        1,
        ["getScene differs", "addBench refused"],
        True,
    )
    assert (
        run_replay(hub, lines, "--writes", "--source", other_origin + "/")[1][1] == "addBench same"
    )
    # The recorded app reconnects, and its tools are now listed under a prefix.
    recorded_tab = hub.connect_tab([create_tool("getScene", "read"), "addBench"])
    assert run_replay(hub, lines, "--writes")[1][1] == "addBench same"
    assert [call["name"] for call in other_tab.calls] == ["getScene", "getScene", "addBench"]
    assert [call["name"] for call in recorded_tab.calls] == ["getScene", "addBench"]


def test_recorded_confirm_argument_of_tool_needs_confirm_option(hub):
    schema = {"type": "object", "properties": {"confirm": {"type": "boolean"}}}
    tab = hub.connect_tab([create_tool("wipe", "destructive", inputSchema=schema)])
    hub.connect_client().call("wipe", {"confirm": True})
    lines = hub.run_cli("history", "--json").stdout
    assert (run_replay(hub, lines, "--writes")[:2], len(tab.calls)) == ((1, ["wipe refused"]), 1)
    assert run_replay(hub, lines, "--writes", "--confirm")[:2] == (0, ["wipe same"])
