"""Secret arguments reach their source and no file."""

import json
import sqlite3
from contextlib import closing

import pytest

from relay.storage.history import files, schema
from relay.util.paths import create_private_directory
from tests.support.hub_fixture import stop_hubs
from tests.support.peers import (
    NO_RESPONSE,
    create_text_result,
    create_tool,
    get_relay_error,
    get_result_text,
)
from tests.support.waiting import wait_until

SECRET = 'hunter2"é!Hunter'
SECRET_PREFIX = b"hunter2"


def echo_arguments(request):
    return create_text_result(f"Ran with {json.dumps(request['params']['arguments'])}")


def find_files_with_secret(hub):
    stop_hubs(hub.home)
    return [
        path
        for path in hub.home.rglob("*")
        if path.is_file() and SECRET_PREFIX in path.read_bytes()
    ]


def test_secret_arguments_and_their_echoes_are_in_no_file(hub):
    password_schema = {"type": "object", "properties": {"phrase": {"format": "password"}}}
    tools = ["fill", "snapshot", create_tool("unlock", inputSchema=password_schema)]
    handlers = {
        "fill": echo_arguments,
        "snapshot": lambda _: create_text_result(f"textbox: {SECRET}"),
    }
    client, tab = hub.connect_client(), hub.connect_tab(tools, id="one", handlers=handlers)
    calls = [
        ("unlock", {"phrase": "hunter2hunter"}),
        ("fill", {"password": SECRET}),
        ("fill", {"value": "hunter2 a", "padding": "x" * 300, "selector": "#password"}),
        ("fill", {"url": "https://a.test/?key=hunter2b", "padding": "x " * 200_000}),
        ("fill", {"script": "x " * 200_000 + "STRIPE_KEY=hunter2c"}),
        ("snapshot", {}),
    ]
    responses = [client.call(name, arguments) for name, arguments in calls]
    assert [(call["name"], call["arguments"]) for call in tab.calls] == calls
    assert get_result_text(responses[-1]) == f"textbox: {SECRET}"
    client.request("tools/call", {"name": "missing", "arguments": '{"password": "hunter2d"}'})
    client.request("resources/read", {"uri": "app://data?token=hunter2e"})
    client.close()
    assert find_files_with_secret(hub) == []
    lines = [
        json.loads(line)
        for line in hub.run_cli("history", "--json", "--no-mask").stdout.splitlines()
    ]
    assert (len(lines), lines[1]["arguments"]) == (8, {"password": "[masked]"})
    assert lines[5]["result"] == create_text_result("textbox: [masked]")


@pytest.mark.parametrize("is_history_on", [True, False])
def test_retained_result_is_masked_on_disk_only(hub, is_history_on):
    hub.configure(f"[calls]\ndetach_after = 0.1\n[history]\nenabled = {json.dumps(is_history_on)}")
    client, tab = (
        hub.connect_client(),
        hub.connect_tab(["logIn"], handlers={"logIn": lambda _: NO_RESPONSE}),
    )
    arguments = {"call": get_relay_error(client.call("logIn", {"password": SECRET}))["call"]}
    result = f"Signed in with {SECRET}" + "." * 40_000
    tab.send_result(tab.wait_for_message("tools/call"), create_text_result(result))
    wait_until(lambda: list(hub.home.glob("ports/*/results/*.result.json")))
    assert get_result_text(client.call("relay_result", arguments)) == result
    assert find_files_with_secret(hub) == []
    response = client.call("relay_result", arguments)
    assert get_result_text(response) == result.replace(
        SECRET, "[masked]"
    ) and "restored from disk" in str(response)


def test_store_secrets_keeps_arguments_and_export_masks_them(hub):
    hub.configure("[history]\nstore_secrets = true")
    hub.connect_tab(["fill"], handlers={"fill": lambda _: create_text_result(f"Typed {SECRET}")})
    hub.connect_client().call("fill", {"value": SECRET, "padding": "x" * 300, "field": "password"})
    assert "hunter2" not in hub.run_cli("history", "--json").stdout + hub.run_cli("history").stdout
    assert (
        json.loads(hub.run_cli("history", "--json", "--no-mask").stdout)["arguments"]["value"]
        == SECRET
    )


def test_version_1_history_is_migrated_and_exported_masked(hub):
    create_private_directory(files.get_bodies_directory(hub.port))
    arguments, result = (
        b'{"password":"hunter2"}',
        json.dumps(create_text_result("Typed hunter2")).encode(),
    )
    row = 7, 2e9, "Agent", "", "tools/call", "logIn", "tab-1", "write", "ok", "", 0.1
    with closing(sqlite3.connect(files.get_database_path(hub.port))) as database:
        database.executescript(f"{schema.MIGRATIONS[0]}; PRAGMA user_version = 1")
        database.execute(
            f"INSERT INTO calls VALUES ({'?,' * 12} '', NULL, NULL, 9)", (*row, arguments.decode())
        )
        database.execute("INSERT INTO bodies VALUES (7, ?, ?, NULL)", (arguments, result))
        database.commit()
    hub.connect_tab(["getScene"])
    hub.connect_client().call("getScene")
    old_call, new_call = map(
        json.loads, hub.run_cli("history", "--json", "--no-mask").stdout.splitlines()
    )
    assert (old_call["arguments"], old_call["result"]) == (
        json.loads(arguments),
        json.loads(result),
    )
    assert (old_call["app"], new_call["app"]) == ("", "https://3dstreet.app")
    assert "hunter2" not in hub.run_cli("history", "--json").stdout


SECRET_SCHEMA = {
    "type": "object",
    "properties": {
        "optional": {"anyOf": [{"type": "string", "writeOnly": True}, {"type": "null"}]},
        "referenced": {"$ref": "#/$defs/Password"},
        "token": {"type": "integer"},
    },
    "$defs": {"Password": {"type": "string", "format": "password"}},
}


def test_rejected_and_truncated_secret_arguments_are_in_no_file(hub):
    tools = [create_tool("unlock", inputSchema=SECRET_SCHEMA), create_tool("wipe", "destructive")]
    hub.connect_tab(tools, id="one", origin=None)
    client = hub.connect_client()
    client.call("unlock", {"optional": "hunter2 a", "referenced": "hunter2 b"})
    calls = [
        ("unlock", {"token": "hunter2c" * 11}),
        ("wipe", {"padding": "x" * 250, "password": "hunter2d" * 11}),
        ("relay_call", {"name": "setPassword", "arguments": {"value": "hunter2e"}}),
        ("relay_call", {"tool": "unlock", "tab": "closed", "arguments": {"optional": "hunter2f"}}),
    ]
    codes = [get_relay_error(client.call(name, arguments))["error"] for name, arguments in calls]
    assert codes == ["bad-input", "confirm-required", "bad-input", "not-found"]
    client.close()
    assert find_files_with_secret(hub) == []


def test_export_masks_stored_secret_that_only_schema_declares(hub):
    hub.configure("[history]\nstore_secrets = true")
    hub.connect_tab([create_tool("unlock", inputSchema=SECRET_SCHEMA)])
    hub.connect_client().call("unlock", {"optional": "hunter2"})
    assert "hunter2" not in hub.run_cli("history", "--json").stdout + hub.run_cli("history").stdout
    assert "hunter2" in hub.run_cli("history", "--json", "--no-mask").stdout
