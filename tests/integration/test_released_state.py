"""The state that version 0.1.0 wrote stays readable and effective.

These tests use only the command line, MCP and the tab protocol.
"""

import json
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from websockets.exceptions import InvalidStatus

from tests.support.gateway import GatewayFixture
from tests.support.peers import create_text_result, create_tool, get_relay_error, get_result_text
from tests.support.waiting import find_free_port, wait_until

FIXTURE = Path(__file__).parents[1] / "fixtures/release-0.1.0"
EXPORT = FIXTURE / "export.jsonl"
CREDENTIALS = json.loads((FIXTURE / "credentials.json").read_text("utf-8"))
NOTES_ORIGIN = "https://notes.example"
NOTES_TOOLS = [
    *(create_tool(name, "read") for name in ("listNotes", "exportNotes", "eraseNotes")),
    *("addNote", "manageTags", "shareNote", "scrollTo", "pinNote"),
]
LARGE_TEXT = "note\n" * 6000


@pytest.fixture
def remote_port():
    return find_free_port()


@pytest.fixture(autouse=True)
def released_home(hub, home, remote_port):
    """Copy the fixture to TABRELAY_HOME and replace its placeholder paths and ports."""
    shutil.copytree(FIXTURE / "home", home, dirs_exist_ok=True)
    home.chmod(0o700)
    (home / "ports/51735").rename(home / "ports" / str(hub.port)).chmod(0o700)
    replacements = {
        "/fixture/python": sys.executable,
        "/fixture/home": home,
        "/fixture/server.py": FIXTURE / "server.py",
        "/fixture/package": FIXTURE / "package",
        "http://127.0.0.1:47231/mcp": f"http://127.0.0.1:{remote_port}/mcp",
    }
    for path in (home / "servers.json", home / "reference/notes/tabrelay-bundle.json"):
        content = path.read_text("utf-8")
        for placeholder, value in replacements.items():
            content = content.replace(json.dumps(placeholder), json.dumps(str(value)))
        path.write_text(content, "utf-8")


@pytest.fixture
def client(hub):
    return hub.connect_client()


@pytest.fixture
def notes_tab(hub, client):
    handlers = {
        "listNotes": lambda request: create_text_result("milk, tea"),
        "exportNotes": lambda request: create_text_result(LARGE_TEXT),
        "resources/list": lambda request: {"resources": [{"uri": "notes://all", "name": "all"}]},
        "resources/read": lambda request: {"contents": [{"uri": "notes://all", "text": "milk"}]},
    }
    return connect_tab(hub, NOTES_TOOLS, NOTES_ORIGIN, id="notes", handlers=handlers)


@pytest.fixture
def gateway(hub):
    gateway = GatewayFixture(hub)
    yield gateway
    gateway.close()


def parse_json_lines(content):
    return [json.loads(line) for line in content.splitlines()]


def wait_for_source(hub, app):
    def find_ready_source():
        sources = hub.run_json_command("status")["sources"]
        return next(
            (source for source in sources if (source["app"], source["state"]) == (app, "ready")),
            None,
        )

    return wait_until(find_ready_source, f"{app} to be ready")


def connect_tab(hub, tools, origin, **options):
    tab = hub.connect_tab(tools, origin=origin, wait=False, **options)
    wait_for_source(hub, origin)
    return tab


def fetch_tools(hub):
    return {entry["name"]: entry for entry in hub.run_json_command("tools")}


def test_hub_with_released_state_reports_no_errors(hub, client, home):
    status = hub.run_json_command("status")
    assert status["problems"] == []
    assert (status["read_only"], status["ask_mode"], status["history"]) == (True, True, True)
    assert list(home.rglob("*damaged*")) == []


def test_config_rules_set_effects_and_decisions(hub):
    tools = fetch_tools(hub)
    assert tools["scrollTo"]["effect"] == "view"
    assert tools["addNote"]["decision"] == "allow"
    assert tools["shareNote"]["decision"] == "deny"


def test_config_rule_conditions_select_calls(client, notes_tab):
    assert get_result_text(client.call("manageTags", {"action": "list"})) == "manageTags"
    for arguments in ({"action": "delete"}, {"action": "list", "force": True}):
        assert get_relay_error(client.call("manageTags", arguments))["error"] == "read-only"


def test_config_ask_mode_holds_writes_without_rule(hub, client, notes_tab):
    hub.run_command("read-only", "off")
    assert get_result_text(client.call("addNote")) == "addNote"
    assert get_relay_error(client.call("shareNote"))["error"] == "denied"
    client.start_call("pinNote")
    assert [call["tool"] for call in wait_until(lambda: hub.run_json_command("held"))] == [
        "pinNote"
    ]


def test_config_client_profile_limits_result_text(hub, client, notes_tab):
    assert get_result_text(client.call("exportNotes")) == LARGE_TEXT
    assert (
        0
        < len(get_result_text(hub.connect_client(name="small-client").call("exportNotes")))
        <= 2000
    )


def test_config_start_off_disables_source(hub, client):
    connect_tab(hub, [create_tool("getLock", "read")], "https://locked.example", id="locked")
    assert get_relay_error(client.call("getLock"))["error"] == "control-disabled"


def test_config_edit_preserves_other_lines(hub, home):
    released = (FIXTURE / "home/config.toml").read_text("utf-8")
    hub.run_command("ask", "off")
    expected = released.replace('mode = "ask"', 'mode = "allow"')
    assert (home / "config.toml").read_text("utf-8") == expected


def test_trust_lists_allowed_origins(hub, client):
    expected = ["https://board.example", "https://locked.example", NOTES_ORIGIN]
    assert hub.run_json_command("status")["trusted"] == expected


def test_trust_revocation_overrides_profile_origin(hub, client):
    with pytest.raises(InvalidStatus, match="403"):
        hub.connect_tab(origin="https://dev-3dstreet.web.app", wait=False)


def test_trust_tab_key_pairs_tab_in_its_room(hub, client):
    origin = "https://sketch.example"
    with pytest.raises(InvalidStatus, match="403"):
        hub.connect_tab(origin=origin, id="new-tab", wait=False)
    connect_tab(hub, ["getSketch"], origin, id="new-tab", key=CREDENTIALS["tab_key"])
    assert wait_for_source(hub, origin)["room"] == "studio"


def test_catalog_is_listed_before_tabs_connect(hub, client):
    tools = fetch_tools(hub)
    assert (tools["listNotes"]["app"], tools["listNotes"]["live"]) == (NOTES_ORIGIN, False)
    assert tools["board_example_listNotes"]["app"] == "https://board.example"
    assert "getSketch" not in tools
    assert "getSketch" in hub.connect_client("--room", "studio").list_tools()
    assert client.request("resources/list")["result"]["resources"][0]["uri"] == "notes://all"
    assert client.request("prompts/list")["result"]["prompts"][0]["name"] == "summarize"


def test_catalog_baseline_keeps_stronger_effect_until_accepted(hub, notes_tab):
    entry = fetch_tools(hub)["eraseNotes"]
    assert entry["effect"] == "destructive"
    assert entry["was"]["annotations"] == {"destructiveHint": True}
    hub.run_command("accept", NOTES_ORIGIN)
    assert fetch_tools(hub)["eraseNotes"]["effect"] == "read"


def test_switches_read_only_rejects_write(client, notes_tab):
    assert get_relay_error(client.call("addNote"))["error"] == "read-only"
    assert notes_tab.calls == []


def test_switches_consent_off_rejects_read(hub, client):
    connect_tab(hub, [create_tool("listNotes", "read")], "https://board.example", id="board")
    assert get_relay_error(client.call("board_example_listNotes"))["error"] == "control-disabled"


def test_tokens_are_listed_with_their_limits(hub):
    stored = json.loads((FIXTURE / "home/tokens.json").read_text("utf-8"))["tokens"]
    assert hub.run_json_command("token", "list") == [
        {"name": "reader", "room": "", "read_only": True, "created": stored[0]["created"]},
        {"name": "builder", "room": "studio", "read_only": False, "created": stored[1]["created"]},
    ]


@pytest.mark.parametrize(
    ("name", "room", "read_only"), [("reader", "", True), ("builder", "studio", False)]
)
def test_token_authenticates_with_its_limits(hub, gateway, name, room, read_only):
    hub.run_command("read-only", "off")
    gateway.token = CREDENTIALS[name]
    status = gateway.connect_client().get_status()
    assert (status["room"], status["read_only"]) == (room, read_only)


def test_stdio_server_starts_with_stored_arguments(hub, client):
    wait_for_source(hub, "local")
    assert json.loads(get_result_text(client.call("getProcessInfo"))) == {
        "argv": ["--verbose"],
        "cwd": str((FIXTURE / "package").resolve()),
        "mode": "fixture",
    }


def test_url_server_receives_stored_header(hub, remote_port):
    authorization_headers = []

    class RecordingHandler(BaseHTTPRequestHandler):
        def do_POST(self):
            authorization_headers.append(self.headers["Authorization"])
            self.send_error(503)

    with HTTPServer(("127.0.0.1", remote_port), RecordingHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            hub.connect_client()
            assert wait_until(lambda: authorization_headers)[0] == "Bearer fixture-token"
        finally:
            server.shutdown()


def test_history_without_hub_equals_released_export(hub):
    expected = [call | {"app": ""} for call in parse_json_lines(EXPORT.read_text("utf-8"))]
    assert parse_json_lines(hub.run_command("history", "--json")) == expected


def test_history_after_new_call_keeps_released_calls(hub, client, notes_tab):
    client.call("listNotes")
    *old_calls, new_call = parse_json_lines(hub.run_command("history", "--json"))
    assert old_calls == [call | {"app": ""} for call in parse_json_lines(EXPORT.read_text("utf-8"))]
    assert new_call["app"] == NOTES_ORIGIN


def test_replay_of_released_export_compares_reads(hub, notes_tab):
    *rows, _summary = hub.run_command("replay", str(EXPORT)).splitlines()
    assert [tuple(row.split()[1:3]) for row in rows] == [
        ("listNotes", "same"),
        ("addNote", "skipped"),
        ("exportNotes", "same"),
        ("pinNote", "skipped"),
        ("notes://all", "same"),
        ("shareNote", "skipped"),
        ("addNote", "skipped"),
    ]


def test_reference_status_equals_released_record(hub, home):
    record = json.loads((home / "reference/notes/tabrelay-bundle.json").read_text("utf-8"))
    status = hub.run_json_command("reference", "status")
    assert status == {"bundles": [record], "offers": [], "problems": []}


def test_reference_index_resolves_api_queries(client):
    expected = {
        "Notebook.addNote": True,
        "notes.defaultNotebook.first().text": True,
        "Color.Green": True,
        "Notebook.addNotes": False,
        "SyncClient.emit": None,
    }
    results = {
        query: client.call("search_api", {"query": query})["result"]["structuredContent"]
        for query in expected
    }
    assert {query: result["exists"] for query, result in results.items()} == expected
    assert results["Notebook.addNote"]["matches"][0]["doc"] == "Append a note."
    assert "Notebook.addNote" in results["Notebook.addNotes"]["nearest"]


def test_reference_index_serves_docs_and_skills(client):
    assert "hidden from search" in get_result_text(
        client.call("search_docs", {"query": "archiving"})
    )
    assert "Use when adding a note." in get_result_text(client.call("list_skills"))
    assert "one line" in get_result_text(client.call("get_skill", {"name": "write-notes"}))


def test_reference_refresh_reads_stored_location(hub):
    released_results = hub.run_json_command("reference", "search", "note")
    hub.run_command("reference", "refresh")
    assert hub.run_json_command("reference", "search", "note") == released_results
