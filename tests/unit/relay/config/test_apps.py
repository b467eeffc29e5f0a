"""A profile applies only to its app, and the hints that it publishes are accurate."""

import pytest

from relay.core.model.source import LOCAL_PROGRAM
from tests.support.core_harness import APP_PROFILES, CoreHarness, get_error_code
from tests.support.peers import STREET_ORIGIN, create_tool, get_result_text

DEV_ORIGIN = "http://localhost:3333"
SIGNATURE_TOOLS = ["getScene", "getManagedStreet", "listMixins"]


def connect_server(core, profile_name, tools):
    server = core.connect_tab(tools, app="server", kind="server")
    core.relay.sources.set_profile(server, APP_PROFILES[profile_name])
    return server


def get_effect(core, source, name, **arguments):
    return core.relay.rules.get_tool_policy(source, source.tools[name]).get_effect(arguments)


def test_profile_applies_on_loopback_only_while_signature_tools_are_listed():
    core = CoreHarness()
    tab, client = (
        core.connect_tab(["selectEntity"], app=DEV_ORIGIN),
        core.connect_client(read_only=True),
    )
    assert (get_error_code(client.call("selectEntity")), tab.title) == ("read-only", DEV_ORIGIN)
    tab.close_connection()
    tab.open_connection(["selectEntity", *SIGNATURE_TOOLS])
    assert (get_error_code(client.call("selectEntity")), tab.title) == (None, "3DStreet")
    tab.close_connection()
    tab.open_connection(["selectEntity"])
    assert (get_error_code(client.call("selectEntity")), tab.title) == ("read-only", DEV_ORIGIN)


@pytest.mark.parametrize("name", ["selectEntity", "entityRemove"])
def test_profile_does_not_weaken_destructive_hint(name):
    core = CoreHarness()
    core.connect_tab([create_tool(name, "destructive"), *SIGNATURE_TOOLS])
    assert get_error_code(core.connect_client().call(name)) == "confirm-required"


def test_profile_rules_for_server_do_not_apply_to_tab():
    core = CoreHarness()
    server = connect_server(core, "xrblocks", ["search_api", "getCamera"])
    tab = core.connect_tab(["search_api", "getCamera"], app="https://xr.test")
    core.relay.sources.set_profile(tab, APP_PROFILES["xrblocks"])
    effects = [get_effect(core, source, name) for source in (server, tab) for name in tab.tools]
    assert effects == ["read", "write", "write", "read"]


def test_3dstreet_hints_claim_additive_only_for_additions():
    core = CoreHarness()
    core.connect_tab(["entityCreate", "entityUpdate", "entityRemove", "loadScene", "getGeoContext"])
    assert [tool["annotations"] for tool in core.connect_client().list_tools().values()] == [
        {"readOnlyHint": False, "destructiveHint": False},
        {"readOnlyHint": False},
        {"readOnlyHint": False},
        {"readOnlyHint": False, "destructiveHint": True},
        {"readOnlyHint": True},
    ]


def test_read_only_hint_is_published_only_to_read_only_client():
    core = CoreHarness('[[rules]]\ntool = "files"\nwhen = { action = "list" }\neffect = "read"')
    core.connect_tab([create_tool("files", "destructive")], app="https://app.test")
    core.relay.set_read_only(True)
    assert core.connect_client().list_tools()["files"]["annotations"]["readOnlyHint"] is False
    annotations = core.connect_client(read_only=True).list_tools()["files"]["annotations"]
    assert annotations == {"readOnlyHint": True, "destructiveHint": False}


@pytest.mark.parametrize(
    ("name", "hint", "arguments", "expected"),
    [
        ("browser_navigate", "destructive", {}, "write"),
        ("browser_hover", "destructive", {}, "view"),
        ("browser_tabs", "destructive", {"action": "list"}, "read"),
        ("browser_tabs", "destructive", {"action": "close"}, "destructive"),
        ("browser_run_code_unsafe", "destructive", {}, "destructive"),
        ("browser_snapshot", "read", {}, "read"),
        ("browser_snapshot", "read", {"filename": "README.md"}, "write"),
    ],
)
def test_playwright_profile_sets_effect(name, hint, arguments, expected):
    core = CoreHarness()
    server = connect_server(core, "playwright", [create_tool(name, hint)])
    assert get_effect(core, server, name, **arguments) == expected


@pytest.mark.parametrize("name", ["getScene", "getScene."])
def test_browser_tab_has_name_priority_over_local_program(name):
    core = CoreHarness()
    core.connect_tab([name], app=LOCAL_PROGRAM)
    client = core.connect_client()
    assert list(client.list_tools()) == ["getScene"]
    core.connect_tab(["getScene"])
    assert (get_result_text(client.call("getScene")), len(client.list_tools())) == (
        STREET_ORIGIN,
        2,
    )


def test_local_program_does_not_evict_closed_tab():
    core = CoreHarness()
    core.connect_tab(["getScene"]).close_connection()
    core.advance_time(31)
    core.connect_tab(["getScene"], app=LOCAL_PROGRAM)
    assert list(core.connect_client().list_tools()) == ["getScene", "local_program_getScene"]
