"""The key names of `--json` output and of state files are a public interface.

Each expected structure maps the path of an object to its keys. In a path, `[]` is a list item and
`*` is a value in a map. These tests use only the command line, MCP, the tab protocol and files.
"""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from websockets.exceptions import InvalidStatus

from tests.support.peers import create_text_result, create_tool, get_result_text
from tests.support.user_home import user_home  # noqa: F401
from tests.support.waiting import find_free_port, wait_until

FIXTURE = Path(__file__).parents[1] / "fixtures/release-0.1.0"
ORIGIN = "https://notes.example"
# An object whose keys are data, such as origins.
MAP = "<map>"
# A value that a source or a client defines, such as a schema.
OPAQUE = "<opaque>"

CALL_KEYS = """
    format time id started client room method tool source app effect state code seconds preview
    message progress total size arguments result error
"""
BUNDLE_KEYS = """
    format name location origin server token_variable title index indexed verified skills documents
    symbols warnings
"""


def assert_structure(value, expected):
    actual = {}

    def collect_keys(node, path):
        if isinstance(node, list):
            for item in node:
                collect_keys(item, f"{path}[]")
        elif isinstance(node, dict) and expected.get(path) == OPAQUE:
            actual[path] = {OPAQUE}
        elif isinstance(node, dict):
            is_map = expected.get(path) == MAP
            actual.setdefault(path, set()).update([MAP] if is_map else node)
            for key, child in node.items():
                collect_keys(child, f"{path}.{'*' if is_map else key}")

    collect_keys(value, "$")
    assert actual == {path: set(keys.split()) for path, keys in expected.items()}


def read_json(path):
    return json.loads(path.read_text("utf-8"))


def read_columns(path, tables):
    with closing(sqlite3.connect(path)) as database:
        return {
            table: " ".join(row[1] for row in database.execute(f"PRAGMA table_info({table})"))
            for table in tables
        }


def add_stdio_server(hub):
    command = [sys.executable, str(FIXTURE / "server.py")]
    hub.run_command("server", "add", "local", "--room", "studio", "--", *command)


@pytest.fixture
def port_directory(hub, home):
    return home / "ports" / str(hub.port)


@pytest.fixture
def client(hub):
    hub.run_command("allow", ORIGIN)
    return hub.connect_client()


@pytest.fixture
def tab(hub, client):
    """A paired tab that offers a read, a write and a reference bundle."""
    handlers = {"listNotes": lambda request: create_text_result("note\n" * 1000)}
    tools = [create_tool("listNotes", "read"), "addNote"]
    tab = hub.connect_tab(tools, origin=ORIGIN, id="notes", handlers=handlers)
    state = {"title": "Notes", "reference": {"name": "notes", "url": f"{ORIGIN}/notes.tgz"}}
    tab.send({"method": "tabrelay/state", "params": state})
    wait_until(lambda: hub.run_json_command("status")["sources"][0]["reference"])
    return tab


@pytest.fixture
def held_calls(hub, client, tab):
    hub.run_command("ask", "on")
    client.start_call("addNote", {"text": "milk"})
    return wait_until(lambda: hub.run_json_command("held"))


@pytest.fixture
def bundle_directory(hub, home):
    hub.run_command("reference", "add", "notes", str(FIXTURE / "package"))
    return home / "reference/notes"


def test_status_json_without_hub_has_stable_keys(hub):
    assert json.loads(hub.run_cli("status", "--json").stdout) == {
        "running": False,
        "port": hub.port,
    }


def test_status_json_has_stable_keys(hub, tab):
    hub.configure('[[rules]]\ntool = "missingTool"\ndecision = "deny"')
    with pytest.raises(InvalidStatus):
        hub.connect_tab(origin="https://untrusted.example", wait=False)
    expected = {
        "$": """
            running version pid port listening read_only ask_mode history link next_step tools
            catalog_hash clients sources asking trusted held problems rule_warnings
        """,
        "$.clients[]": "id name kind room read_only protocol profile tabs blocked",
        "$.sources[]": """
            id kind app title room state detail claimed_origin visible ping_ms tools consent groups
            problems reference
        """,
        "$.sources[].groups": MAP,
        "$.sources[].reference": "name url",
        "$.asking[]": "origin reason allowable attempts last",
        "$.rule_warnings[]": "message is_unsafe",
    }
    assert_structure(hub.run_json_command("status"), expected)


def test_tools_json_has_stable_keys(hub, tab):
    expected = {
        "$[]": """
            name own_name room app sources definition effect by_arguments is_effect_known why
            decision confirm hidden live repairs validation was
        """,
        "$[].definition": OPAQUE,
    }
    assert_structure(hub.run_json_command("tools"), expected)


def test_call_json_has_stable_keys(hub, tab):
    expected = {"$": "content", "$.content[]": "type text"}
    assert_structure(hub.run_json_command("call", "addNote"), expected)


def test_call_json_for_unknown_tool_has_stable_keys(hub, tab):
    output = json.loads(hub.run_cli("call", "missingTool", "--json").stdout)
    assert_structure(output, {"$": "error", "$.error": "code message"})


def test_call_json_for_rejected_call_has_stable_keys(hub, tab):
    hub.run_command("read-only", "on")
    output = json.loads(hub.run_cli("call", "addNote", "--json").stdout)
    assert_structure(output, {"$": "content isError", "$.content[]": "type text"})
    assert_structure(json.loads(output["content"][0]["text"]), {"$": "error message"})


def test_held_json_has_stable_keys(held_calls):
    expected = {"$[]": "call client tool arguments app effect preview", "$[].arguments": OPAQUE}
    assert_structure(held_calls, expected)


def test_history_json_has_stable_keys(hub, client, tab):
    client.call("listNotes")
    expected = {"$": CALL_KEYS, "$.arguments": OPAQUE, "$.result": OPAQUE}
    assert_structure(hub.run_json_command("history"), expected)


def test_history_json_for_edited_call_has_original_arguments(hub, held_calls):
    hub.run_command("approve", str(held_calls[0]["call"]), '{"text": "tea"}')
    call = json.loads(wait_until(lambda: hub.run_command("history", "status:ok", "--json")))
    assert set(call) == {*CALL_KEYS.split(), "original_arguments"}


@pytest.mark.usefixtures("user_home")
def test_doctor_json_has_stable_keys(hub):
    findings = json.loads(hub.run_cli("doctor", "--json").stdout)
    assert_structure(findings, {"$[]": "hop state detail next_step"})


def test_token_list_json_has_stable_keys(hub):
    hub.run_command("token", "create", "reader")
    assert_structure(hub.run_json_command("token", "list"), {"$[]": "name room read_only created"})


def test_server_list_json_has_stable_keys(hub):
    add_stdio_server(hub)
    expected = {"$[]": "name state detail problems tools target cwd room"}
    assert_structure(hub.run_json_command("server", "list"), expected)


def test_reference_status_json_has_stable_keys(hub, tab, bundle_directory):
    expected = {
        "$": "bundles offers problems",
        "$.bundles[]": BUNDLE_KEYS,
        "$.offers[]": "name url from",
    }
    assert_structure(hub.run_json_command("reference", "status"), expected)


def test_reference_search_json_has_stable_keys(hub, bundle_directory):
    expected = {
        "$": "api docs",
        "$.api": "exists verdict matches total truncated members more_members nearest",
        "$.api.matches[]": "name kind signature doc module bundle file line exact",
        "$.docs": "passages total",
        "$.docs.passages[]": "bundle file line heading text",
    }
    assert_structure(hub.run_json_command("reference", "search", "note"), expected)


def test_relay_status_tool_has_stable_keys(hub, client, tab, bundle_directory):
    expected = {
        "$": """
            version room paired tabs read_only ask_mode tools catalog_hash link next_step
            other_sources
        """,
        "$.tabs[]": "tab origin title state",
        "$.other_sources[]": "name state",
    }
    assert_structure(json.loads(get_result_text(client.call("relay_status"))), expected)


def test_trust_file_has_stable_keys(hub, home, client):
    hub.run_command("revoke", "https://revoked.example")
    code = hub.run_command("link", "https://sketch.example/").strip().rpartition("=")[2]
    hub.connect_tab(origin="https://sketch.example", id="sketch", code=code)
    wait_until(lambda: read_json(home / "trust.json")["passes"])
    expected = {
        "$": "version origins passes revoked",
        "$.passes": MAP,
        "$.passes.*": "origin room issued",
        "$.revoked": MAP,
    }
    assert_structure(read_json(home / "trust.json"), expected)


def test_tokens_file_has_stable_keys(hub, home):
    hub.run_command("token", "create", "reader")
    expected = {"$": "version tokens", "$.tokens[]": "name sha256 room read_only created"}
    assert_structure(read_json(home / "tokens.json"), expected)


def test_servers_file_has_stable_keys(hub, home, monkeypatch):
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setenv("REMOTE_TOKEN", "test-token")
    add_stdio_server(hub)
    hub.run_command("server", "restart", "local")
    url = f"http://127.0.0.1:{find_free_port()}/mcp"
    hub.run_command("server", "add", "remote", url, "--token-env", "REMOTE_TOKEN")
    expected = {
        "$": MAP,
        "$.*": "command cwd url headers env session_env room restarts",
        "$.*.headers": MAP,
        "$.*.env": MAP,
        "$.*.session_env": MAP,
    }
    assert_structure(read_json(home / "servers.json"), expected)


def test_switches_file_has_stable_keys(hub, port_directory):
    hub.run_command("read-only", "on")
    expected = {
        "$": "version read_only off unpaired_tab_ids moved_tabs loss_cause",
        "$.off": MAP,
        "$.moved_tabs": MAP,
    }
    assert_structure(read_json(port_directory / "switches.json"), expected)


def test_catalog_file_has_stable_keys(hub, tab, port_directory):
    hub.run_command("stop")
    list_names = "tools resources resourceTemplates prompts"
    expected = {
        "$": "version sources names accepted loss_cause",
        "$.sources[]": """
            id kind app title profile room claimed_room url dialect seen lists instructions
        """,
        "$.sources[].lists": list_names,
        "$.sources[].lists.tools[]": OPAQUE,
        "$.names": MAP,
        "$.names.*": list_names,
        **{f"$.names.*.{name}": MAP for name in list_names.split()},
        "$.names.*.tools.*": MAP,
        "$.accepted": MAP,
        "$.accepted.*": MAP,
        "$.accepted.*.*": "definition floor",
        "$.accepted.*.*.definition": OPAQUE,
    }
    assert_structure(read_json(port_directory / "catalog.json"), expected)


def test_retained_result_file_has_stable_keys(hub, tab, port_directory):
    hub.configure("[clients.small-client]\ntext_bytes = 1000")
    hub.connect_client(name="small-client").call("listNotes")
    hub.run_command("stop")
    (path,) = port_directory.glob("results/*.call.json")
    expected = {
        "$": """
            version number request_id started_at saved_at client_name room is_read_only token_id
            source_id app method name effect state code message was_sent notes error result_size
        """
    }
    assert_structure(read_json(path), expected)


def test_history_database_has_stable_columns(hub, client, tab, port_directory):
    client.call("listNotes")
    hub.run_command("stop")
    expected = {
        "calls": (
            "id started client room method tool source effect state code seconds preview message"
            " progress total size app"
        ),
        "bodies": "id arguments result error original_arguments secret_names",
        "files": "id part bytes",
    }
    assert read_columns(port_directory / "history/calls.sqlite", expected) == expected


def test_bundle_record_has_stable_keys(bundle_directory):
    assert_structure(read_json(bundle_directory / "tabrelay-bundle.json"), {"$": BUNDLE_KEYS})


def read_index_records(directory):
    """The decoded MessagePack records of the reference index in `directory`."""
    (path,) = directory.glob("*.sqlite")
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        return {
            (table, row[0]): msgspec.msgpack.decode(row[-1])
            for table in ("facts", "blocks", "symbols")
            for row in database.execute(f"SELECT * FROM {table}")
        }


def test_reference_index_has_released_records(bundle_directory):
    expected = read_index_records(FIXTURE / "home/reference/notes")
    assert read_index_records(bundle_directory) == expected
