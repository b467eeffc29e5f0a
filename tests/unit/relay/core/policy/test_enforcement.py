"""Read-only mode, ask mode, two-step confirmation and baselines, as a client sees them."""

import pytest

from relay.util.errors import UserError
from tests.support.core_harness import STRICT_VALIDATION_CONFIG, CoreHarness, get_error_code
from tests.support.peers import create_tool, get_relay_error

ORIGIN = "https://app.test"
CONDITIONAL_READ_RULE = """
[[rules]]
tool = "jobs"
when = { action = ["get", "list"] }
effect = "read"
"""


def test_read_only_hides_and_rejects_writes():
    core = CoreHarness()
    tab = core.connect_tab(["getScene", "focusCamera", "undo", "takeSnapshot", "unheardOf"])
    client = core.connect_client()
    core.relay.set_read_only(True)
    assert client.messages[-1]["method"] == "notifications/tools/list_changed"
    assert list(client.list_tools()) == ["getScene", "focusCamera", "takeSnapshot"]
    for name in ("undo", "unheardOf"):
        assert (
            get_error_code(client.call(name))
            == get_error_code(client.call("relay_call", tool=name))
            == "read-only"
        )
    assert "tabrelay" not in get_relay_error(client.call("undo"))["message"]
    assert tab.calls == []
    assert (
        get_error_code(client.call("takeSnapshot"))
        is get_error_code(client.call("takeSnapshot", type="birdseye"))
        is None
    )


def test_read_only_rejects_write_that_was_already_queued():
    core = CoreHarness()
    tab, client = core.connect_tab(["undo", "getScene"]), core.connect_client()
    tab.close_connection()
    write_id, read_id = client.start_call("undo"), client.start_call("getScene")
    core.relay.set_read_only(True)
    assert get_error_code(client.find_response(write_id)) == "read-only"
    tab.open_connection()
    assert get_error_code(client.find_response(read_id)) is None
    assert len(tab.calls) == 1


def test_read_only_off_keeps_read_only_client_restricted():
    core = CoreHarness()
    core.connect_tab(["undo"])
    read_only_client, unrestricted_client = (
        core.connect_client(read_only=True),
        core.connect_client(),
    )
    core.relay.set_read_only(False)
    assert (read_only_client.list_tools(), list(unrestricted_client.list_tools())) == ({}, ["undo"])
    assert (
        get_error_code(read_only_client.call("undo")),
        get_error_code(unrestricted_client.call("undo")),
    ) == (
        "read-only",
        None,
    )


def test_effect_precedence_is_rule_then_profile_then_annotation():
    core = CoreHarness('[[rules]]\nsource = "3dstreet"\ntool = "get*y"\neffect = "write"')
    core.connect_tab(
        ["getEntity", create_tool("undo", "read"), create_tool("peek", "read"), "other"]
    )
    hints = {
        name: tool.get("annotations") for name, tool in core.connect_client().list_tools().items()
    }
    write_hints = {"readOnlyHint": False}
    assert hints == {
        "getEntity": write_hints,
        "undo": write_hints,
        "peek": {"readOnlyHint": True},
        "other": None,
    }


def test_read_only_lists_mixed_tool_and_allows_only_its_reads():
    core = CoreHarness(CONDITIONAL_READ_RULE)
    core.connect_tab(["jobs"], app=ORIGIN)
    client = core.connect_client(read_only=True)
    assert list(client.list_tools()) == ["jobs"]
    assert get_error_code(client.call("jobs", action="list")) is None
    for arguments in ({}, {"action": "cancel"}, {"action": ["list"]}, {"action": None}):
        assert get_error_code(client.call("jobs", **arguments)) == "read-only"


def test_ask_mode_holds_writes_until_user_decides():
    core = CoreHarness(STRICT_VALIDATION_CONFIG + '[policy]\nmode = "ask"')
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    tab, client = (
        core.connect_tab([create_tool("undo", inputSchema=schema), "getScene"]),
        core.connect_client(),
    )
    assert get_error_code(client.call("getScene")) is None
    first_id, second_id = client.start_call("undo", n=1), client.start_call("undo", n=2)
    edited_id, denied_id = [call.id for call in core.list_held_calls()]
    with pytest.raises(UserError, match="still held"):
        core.relay.approvals.approve_call(edited_id, {"n": "many"})
    core.relay.approvals.approve_call(edited_id, {"n": 5})
    core.relay.approvals.deny_call(denied_id, "Not that one")
    assert get_error_code(client.find_response(first_id)) is None
    assert "Not that one" in get_relay_error(client.find_response(second_id))["message"]
    assert [call["params"]["arguments"] for call in tab.calls[1:]] == [{"n": 5}]


def test_approval_timeout_denies_call():
    core = CoreHarness('[policy]\nmode = "ask"')
    tab, client = core.connect_tab(["undo"]), core.connect_client()
    request_id = client.start_call("undo")
    core.advance_time(51)
    error = get_relay_error(client.find_response(request_id))
    assert (error["error"], error["state"]) == ("still-running", "held")
    core.configure("")
    core.advance_time(600)
    assert get_error_code(client.call("relay_result", call=error["call"])) == "denied"
    assert tab.calls == []


def test_approval_does_not_override_read_only():
    core = CoreHarness('[policy]\nmode = "ask"')
    tab, client = core.connect_tab(["undo"]), core.connect_client()
    request_id = client.start_call("undo")
    tab.close_connection()
    [call] = core.list_held_calls()
    core.relay.approvals.approve_call(call.id, None)
    core.relay.set_read_only(True)
    tab.open_connection()
    assert (get_error_code(client.find_response(request_id)), tab.calls) == ("read-only", [])


@pytest.mark.parametrize(("decision", "expected_code"), [("allow", None), ("deny", "denied")])
def test_rule_decision_overrides_ask_mode(decision, expected_code):
    core = CoreHarness(f'[policy]\nmode = "ask"\n[[rules]]\ntool = "*"\ndecision = "{decision}"')
    core.connect_tab(["undo"])
    client = core.connect_client()
    assert get_error_code(client.call("undo")) == expected_code
    assert get_error_code(client.call("relay_status")) is None


def test_two_step_confirmation_allows_one_identical_repeat():
    core = CoreHarness()
    closed_schema = {"type": "object", "properties": {"id": {}}, "additionalProperties": False}
    tab = core.connect_tab(
        [create_tool("wipe", "destructive", inputSchema=closed_schema)], app=ORIGIN
    )
    client, other_client = core.connect_client(), core.connect_client()
    assert client.list_tools()["wipe"]["inputSchema"]["properties"]["confirm"]["type"] == "boolean"
    assert get_error_code(client.call("wipe", id=1, confirm=True)) == "confirm-required"
    assert get_error_code(other_client.call("wipe", id=1, confirm=True)) == "confirm-required"
    assert get_error_code(client.call("wipe", id=2, confirm=True)) == "confirm-required"
    assert get_error_code(client.call("wipe", id=1)) == "confirm-required"
    assert tab.calls == []
    assert get_error_code(client.call("wipe", confirm=True, id=1)) is None
    assert get_error_code(client.call("wipe", id=1, confirm=True)) == "confirm-required"
    core.advance_time(301)
    assert get_error_code(client.call("wipe", id=1, confirm=True)) == "confirm-required"
    assert [call["params"]["arguments"] for call in tab.calls] == [{"id": 1}]


def test_confirmation_includes_preview_unless_it_times_out():
    core = CoreHarness()
    tab = core.connect_tab(
        [create_tool("wipe", "destructive", _meta={"tabrelay/preview": True})], app=ORIGIN
    )
    client = core.connect_client()
    request_id = client.start_call("wipe")
    core.advance_time(2)
    assert get_error_code(client.find_response(request_id)) == "confirm-required"
    tab.preview = "It would remove 12 trees."
    assert "12 trees" in get_relay_error(client.call("wipe"))["message"]
    assert (tab.calls, core.relay.calls.waiting) == ([], {})


def test_tool_with_confirm_argument_skips_two_step_confirmation():
    core = CoreHarness()
    schema = {"type": "object", "properties": {"confirm": {"type": "boolean"}}}
    tab = core.connect_tab([create_tool("wipe", "destructive", inputSchema=schema)], app=ORIGIN)
    assert get_error_code(core.connect_client().call("wipe", confirm=True)) is None
    assert tab.calls[0]["params"]["arguments"] == {"confirm": True}


@pytest.mark.parametrize("name", [ORIGIN, "https://App.test/editor?x", "https://*.test"])
def test_source_setting_accepts_origin_url_or_wildcard(name):
    core = CoreHarness(f'[sources."{name}"]\nstart_off = true')
    core.connect_tab(["draw"], app=ORIGIN)
    assert get_error_code(core.connect_client().call("draw")) == "control-disabled"
    core.configure(f'[[rules]]\nsource = "{name}"\ntool = "draw"\ndecision = "deny"')
    assert get_error_code(core.connect_client().call("draw")) == "denied"


@pytest.mark.parametrize("intermediate_tools", [[create_tool("edit")], []])
def test_weakened_effect_claim_is_ignored_until_accepted(intermediate_tools):
    core = CoreHarness()
    tab, client = core.connect_tab(["edit"], app=ORIGIN), core.connect_client(read_only=True)
    for tools in (intermediate_tools, [create_tool("edit", "read")]):
        tab.close_connection()
        tab.open_connection(tools)
    baselines = core.relay.baselines
    assert get_error_code(client.call("edit")) == "read-only"
    assert baselines.get_previous_definition(tab, tab.tools["edit"]) == create_tool("edit")
    core.relay.accept_tools(ORIGIN, "edit")
    assert (
        get_error_code(client.call("edit")),
        baselines.get_previous_definition(tab, tab.tools["edit"]),
    ) == (
        None,
        None,
    )


def test_stronger_claim_in_one_tab_applies_to_other_tab_of_app():
    core = CoreHarness()
    core.connect_tab([create_tool("edit", "read")], app=ORIGIN, id="one")
    client = core.connect_client(read_only=True)
    assert get_error_code(client.call("edit")) is None
    core.connect_tab(["edit"], app=ORIGIN, id="two")
    assert get_error_code(client.call("edit")) == "read-only"
