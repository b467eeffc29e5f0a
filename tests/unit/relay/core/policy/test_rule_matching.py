"""A rule applies to the tool or source that it names, in each accepted spelling."""

import json
import re

import pytest

from tests.support.core_harness import CoreHarness, get_error_code
from tests.support.peers import create_tool

ORIGIN = "https://app.test"
LONG_NAME = "a_tool_with_a_name_that_is_longer_than_claude_code_accepts"
FILES_TOOL = create_tool(
    "files",
    inputSchema={"type": "object", "properties": {"action": {"enum": ["list", "delete"]}}},
)
LISTS = {
    "resources": ("resources/list", [{"uri": "file:///secret/a.txt", "name": "salaries"}]),
    "resourceTemplates": ("resources/templates/list", [{"uriTemplate": "db://row/{id}"}]),
    "prompts": ("prompts/list", [{"name": "plan.trip"}]),
}


def format_rule(tool="*", decision="deny", **fields):
    lines = [f"{key} = {json.dumps(value)}" for key, value in fields.items()]
    return "\n".join(
        ["[[rules]]", f"tool = {json.dumps(tool)}", f'decision = "{decision}"', *lines, ""]
    )


def connect_tab_with_resources(core):
    handlers = {
        method: lambda _, kind=kind, items=items: {"result": {kind: items}}
        for kind, (method, items) in LISTS.items()
    }
    handlers["resources/read"] = lambda _: {"result": {"contents": []}}
    handlers["prompts/get"] = lambda _: {"result": {"messages": []}}
    handlers["completion/complete"] = lambda _: {"result": {"completion": {"values": ["x"]}}}
    return core.connect_tab(["draw"], handlers, ("tools", *LISTS), app=ORIGIN)


def get_rpc_error_code(response):
    return response["error"]["data"]["error"] if "error" in response else None


def list_warnings(core):
    return [warning.message for warning in core.relay.rules.get_warnings()]


@pytest.mark.parametrize(
    "name", ["scene.clear", "scene_clear", "scene_*", "mcp__tabrelay__scene_clear"]
)
def test_deny_rule_applies_under_each_tool_name(name):
    core = CoreHarness(format_rule(name))
    core.connect_tab(["scene.clear"], app=ORIGIN)
    client = core.connect_client()
    assert (
        get_error_code(client.call("scene_clear"))
        == get_error_code(client.call("scene.clear"))
        == "denied"
    )
    assert list_warnings(core) == []


def test_deny_rule_applies_under_name_shortened_for_client():
    core = CoreHarness()
    core.connect_tab([LONG_NAME], app=ORIGIN)
    client = core.connect_client(name="claude-code")
    [short_name] = client.list_tools()
    core.configure(format_rule(short_name))
    assert (
        get_error_code(client.call(short_name))
        == get_error_code(core.connect_client().call(LONG_NAME))
        == "denied"
    )


def test_prefixed_name_selects_one_source_also_without_collision():
    core = CoreHarness(format_rule("web_echo"))
    core.connect_tab(["echo"], app="first", kind="server")
    core.connect_tab(["echo"], app="web", kind="server")
    assert [get_error_code(core.connect_client().call(name)) for name in ("echo", "web_echo")] == [
        None,
        "denied",
    ]
    core = CoreHarness(format_rule("web_echo"))
    core.connect_tab(["echo"], app="web", kind="server")
    assert get_error_code(core.connect_client().call("echo")) == "denied"


def test_allow_rule_does_not_spread_to_similar_names():
    core = CoreHarness(format_rule(["a_b", "get*"], "allow") + format_rule())
    core.connect_tab(["delete"], app="first", kind="server")
    core.connect_tab(["a_b", "a.b", "delete"], app="getty", kind="server")
    client = core.connect_client()
    error_codes = [get_error_code(client.call(name)) for name in ("a_b", "a.b", "getty_delete")]
    assert error_codes == [None, "denied", "denied"]


@pytest.mark.parametrize(
    ("origin", "name"),
    [
        (ORIGIN, "https://app.test:443"),
        (ORIGIN, " HTTPS://App.Test/ "),
        (ORIGIN, "https://app.test?page=1"),
        (ORIGIN, "https://app.test."),
        (ORIGIN, "app.test"),
        (ORIGIN, "*.test"),
        (ORIGIN, "https://app.test:*"),
        ("https://xn--bcher-kva.test", "https://bücher.test/shop"),
        ("http://localhost:5173", "localhost:5173"),
        ("http://localhost:5173", "http://127.0.0.1:5173"),
        ("http://[::1]:5173", "http://[::1]:5173/"),
        (f"{ORIGIN} via https://cdn.jsdelivr.net", ORIGIN),
        (f"{ORIGIN} via https://cdn.jsdelivr.net", f"{ORIGIN} via https://cdn.jsdelivr.net"),
        ("http://localhost:3333", "3DStreet"),
    ],
)
def test_restriction_applies_under_each_origin_spelling(origin, name):
    core = CoreHarness(format_rule(source=name))
    core.connect_tab(["draw"], app=origin)
    assert get_error_code(core.connect_client().call("draw")) == "denied"
    core.configure("")
    core.relay.set_consent(name, "", False)
    assert get_error_code(core.connect_client().call("draw")) == "control-disabled"


@pytest.mark.parametrize(
    ("origin", "name"),
    [
        (ORIGIN, "http://app.test"),
        (ORIGIN, "https://app.test:8443"),
        (ORIGIN, "app*"),
        (ORIGIN, f"{ORIGIN}/ via https://cdn.jsdelivr.net"),
        (f"{ORIGIN} via https://cdn.jsdelivr.net", ORIGIN),
        (f"{ORIGIN} via https://cdn.jsdelivr.net", "https://app.*"),
        ("http://localhost:3333", "3dstreet"),
    ],
)
def test_allow_rule_does_not_apply_to_other_source(origin, name):
    core = CoreHarness(format_rule(decision="allow", source=name) + format_rule())
    core.connect_tab(["draw"], app=origin)
    assert get_error_code(core.connect_client().call("draw")) == "denied"


@pytest.mark.parametrize("value", [True, "true", "True", 1, [True]])
def test_deny_condition_covers_values_that_sources_coerce(value):
    core = CoreHarness(format_rule() + "when = { force = true }")
    core.connect_tab(["remove"], app="files", kind="server")
    assert get_error_code(core.connect_client().call("remove", force=value)) == "denied"
    assert get_error_code(core.connect_client().call("remove", force=False)) is None


@pytest.mark.parametrize(
    ("pattern", "method", "params"),
    [
        ("*", "resources/read", {"uri": "file:///secret/a.txt"}),
        ("*", "prompts/get", {"name": "plan_trip"}),
        ("plan_trip", "prompts/get", {"name": "plan.trip"}),
        ("salaries", "resources/read", {"uri": "file:///secret/a.txt"}),
        ("file:///secret/*", "resources/read", {"uri": "FILE:///public/../%73ecret/b.txt"}),
        (
            "file:///secret/*",
            "resources/read",
            {"uri": "tabrelay://https-app.test/file:///secret/b"},
        ),
        ("db://row/7", "resources/read", {"uri": "db://row/7?format=csv#top"}),
        ("db://ROW/a%20b/*", "resources/read", {"uri": "db://row/x/../a b/c"}),
        ("db://row/{id}", "resources/read", {"uri": "db://row/7"}),
    ],
)
def test_deny_rule_applies_to_resources_and_prompts(pattern, method, params):
    core = CoreHarness()
    connect_tab_with_resources(core)
    client = core.connect_client()
    assert get_rpc_error_code(client.request(method, params)) is None
    core.configure(format_rule(pattern))
    assert (get_rpc_error_code(client.request(method, params)), list_warnings(core)) == (
        "denied",
        [],
    )


def test_ask_rule_holds_resource_read():
    core = CoreHarness(format_rule("db://*", "ask"))
    connect_tab_with_resources(core)
    client = core.connect_client()
    request_id = client.start_request("resources/read", {"uri": "db://row/7"})
    [call] = core.list_held_calls()
    core.relay.approvals.approve_call(call.id, None)
    assert client.find_response(request_id)["result"] == {"contents": []}


def test_deny_rule_stops_completions_and_change_notifications():
    core = CoreHarness()
    tab, client = connect_tab_with_resources(core), core.connect_client()
    client.request("resources/subscribe", {"uri": "db://row/7"})
    reference = {"ref": {"type": "ref/resource", "uri": "db://row/{id}"}}
    for expected_values in (["x"], []):
        response = client.request("completion/complete", reference)
        assert response["result"]["completion"]["values"] == expected_values
        tab.handle_notification("notifications/resources/updated", {"uri": "db://row/7"})
        core.configure(format_rule("db://*"))
    assert str(client.messages).count("resources/updated") == 1


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (
            format_rule(["files", "flies"]),
            'matches nothing for `tool = "flies"`.*nearest is `files`',
        ),
        (format_rule(source="https://ap.test"), f"no source named .*nearest is `{ORIGIN}`"),
        (format_rule("files") + 'when = { acton = "delete" }', "`acton`.*nearest is `action`"),
        (format_rule("files") + 'when = { action = "delte" }', "'delte'.*nearest is `delete`"),
        (
            format_rule(decision="allow")
            + 'when = { action = ["list", "delete"] }\n'
            + format_rule()
            + 'when = { action = "delete" }',
            "Rule 2 .* never applies",
        ),
        (format_rule(decision="ask") + format_rule("files"), "Rule 2 .* never applies: rule 1"),
        ('[sources."https://ap.test"]\nstart_off = true', "`start_off`.*no source named"),
        (f'[sources."{ORIGIN}"]\nstart_off = ["editor"]', "no group is named `editor`"),
    ],
)
def test_restriction_that_matches_nothing_is_reported(config, expected):
    core = CoreHarness(config)
    core.connect_tab([FILES_TOOL], app=ORIGIN)
    [warning] = core.relay.rules.get_warnings()
    assert warning.is_unsafe and re.search(expected, warning.message)


def test_warning_ends_when_tool_appears():
    core = CoreHarness(format_rule("files", "allow") + format_rule())
    tab = core.connect_tab(["draw"], app=ORIGIN)
    assert [warning.is_unsafe for warning in core.relay.rules.get_warnings()] == [False]
    tab.close_connection()
    tab.open_connection(["draw", FILES_TOOL])
    assert list_warnings(core) == []


def test_prefixed_name_of_one_tool_does_not_select_sibling_with_that_name():
    core = CoreHarness(format_rule("git_push", "allow") + format_rule())
    core.connect_tab(["push", "git_push"], app="git", kind="server")
    assert [get_error_code(core.connect_client().call(name)) for name in ("git_push", "push")] == [
        None,
        "denied",
    ]


def test_deny_condition_covers_schema_default():
    core = CoreHarness(format_rule() + 'when = { action = "delete" }')
    schema = {"type": "object", "properties": {"action": {"default": "delete"}}}
    core.connect_tab([create_tool("files", inputSchema=schema)], app=ORIGIN)
    client = core.connect_client()
    assert (
        get_error_code(client.call("files")),
        get_error_code(client.call("files", action="list")),
    ) == (
        "denied",
        None,
    )


def test_mixed_rule_applies_only_its_restriction_to_other_loopback_host():
    core = CoreHarness(
        format_rule(decision="allow", source="http://localhost:5173", effect="write")
    )
    core.connect_tab(
        [create_tool("peek", "read"), create_tool("wipe", "destructive")],
        app="http://127.0.0.1:5173",
    )
    assert get_error_code(core.connect_client(read_only=True).call("peek")) == "read-only"
    assert get_error_code(core.connect_client().call("wipe")) == "confirm-required"
