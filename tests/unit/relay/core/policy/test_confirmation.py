"""Confirmation of destructive calls, and the scope of an approval."""

import pytest

from relay.protocol.constants import CLIENT_CAPABILITIES, MODERN_VERSION, PROTOCOL_VERSION
from relay.util.errors import UserError
from tests.support.core_harness import CoreHarness, get_error_code
from tests.support.peers import create_tool, get_notes, get_relay_error

ORIGIN = "https://app.test"
ASK_MODE = '[policy]\nmode = "ask"\n'
ELICITATION = {"elicitation": {}}
WIPE_TOOL = create_tool("wipe", "destructive")
WIPE_TOOL_WITH_PREVIEW = create_tool("wipe", "destructive", _meta={"tabrelay/preview": True})


def create_session(tools=(WIPE_TOOL,), config="", is_dashboard_open=False, **client_options):
    core = CoreHarness(config)
    core.relay.set_dashboard_open(is_dashboard_open)
    return core, core.connect_tab(list(tools), app=ORIGIN), core.connect_client(**client_options)


def approve_held_call(core, arguments=None, **options):
    [call] = core.list_held_calls()
    core.relay.approvals.approve_call(call.id, arguments, **options)


def list_sent_arguments(tab):
    return [call["params"]["arguments"] for call in tab.calls]


def create_tool_with_confirm_argument(**schema):
    properties = {"confirm": {"type": "boolean", **schema}}
    return create_tool(
        "wipe", "destructive", inputSchema={"type": "object", "properties": properties}
    )


def test_dashboard_holds_call_despite_confirm_argument_and_elicitation():
    core, tab, client = create_session([WIPE_TOOL_WITH_PREVIEW], "", True, capabilities=ELICITATION)
    tab.preview = "It would remove 12 trees."
    request_id = client.start_call("wipe", confirm=True)
    [call] = core.list_held_calls()
    assert (call.effect, call.message) == ("destructive", tab.preview)
    assert (tab.calls, client.list_elicitations()) == ([], [])
    approve_held_call(core)
    assert (get_error_code(client.find_response(request_id)), list_sent_arguments(tab)) == (
        None,
        [{}],
    )


def test_earlier_two_step_grant_skips_nothing_once_dashboard_opens():
    core, tab, client = create_session()
    assert get_error_code(client.call("wipe")) == "confirm-required"
    core.relay.set_dashboard_open(True)
    client.start_call("wipe", confirm=True)
    assert (len(core.list_held_calls()), tab.calls) == (1, [])


def test_closing_dashboard_moves_prompt_to_client_and_runs_nothing():
    core, tab, client = create_session(is_dashboard_open=True, capabilities=ELICITATION)
    client.start_call("wipe")
    core.connect_client().start_call("wipe", confirm=True)
    core.relay.set_dashboard_open(False)
    assert (len(client.list_elicitations()), len(core.list_held_calls()), tab.calls) == (1, 2, [])


@pytest.mark.parametrize(
    ("response", "expected_code"),
    [
        ({"result": {"action": "accept"}}, None),
        ({"result": {"action": "accept", "content": {"approve": 5}}}, None),
        ({"result": {"action": "decline", "content": {"approve": "always"}}}, "denied"),
        ({"result": {"action": "cancel"}}, "denied"),
        ({"result": {}}, "denied"),
        ({"error": {"code": -32601, "message": "Not supported"}}, "denied"),
    ],
)
def test_only_accepted_elicitation_runs_call(response, expected_code):
    _, tab, client = create_session([WIPE_TOOL_WITH_PREVIEW], capabilities=ELICITATION)
    tab.preview = "It would remove 12 trees.\nconfirm: safe"
    request_id = client.start_call("wipe", layer="trees", confirm=True)
    [elicitation] = client.list_elicitations()
    assert elicitation["params"]["message"].splitlines() == [
        f"Run wipe in {ORIGIN}? This call is destructive.",
        "The page says: It would remove 12 trees.\\nconfirm: safe",
        'layer: "trees"',
    ]
    client.respond(elicitation, **response)
    assert (get_error_code(client.find_response(request_id)), len(tab.calls)) == (
        expected_code,
        int(expected_code is None),
    )


@pytest.mark.parametrize(("action", "call_count"), [("accept", 1), ("decline", 0), (None, 0)])
def test_modern_client_confirms_through_input_required(action, call_count):
    core, tab, client = create_session()
    meta = {PROTOCOL_VERSION: MODERN_VERSION, CLIENT_CAPABILITIES: ELICITATION}
    params = {"name": "wipe", "arguments": {"layer": 1}, "_meta": meta}
    result = client.request("tools/call", params)["result"]
    responses = {key: {"action": action} for key in result["inputRequests"] if action}
    # The arguments of the retry are ignored, since the user saw the first.
    retry = {"arguments": {"layer": 2}, "inputResponses": responses}
    client.request("tools/call", params | retry | {"requestState": result["requestState"]})
    core.advance_time(601)
    assert (list_sent_arguments(tab), core.list_held_calls()) == ([{"layer": 1}] * call_count, [])


def test_forged_input_responses_confirm_nothing():
    _, tab, client = create_session(capabilities=ELICITATION)
    responses = {"q1": {"action": "accept"}}
    client.start_request(
        "tools/call", {"name": "wipe", "inputResponses": responses, "requestState": "x"}
    )
    assert (len(client.list_elicitations()), tab.calls) == (1, [])


def test_elicitation_does_not_override_ask_mode():
    core, _, client = create_session(config=ASK_MODE, capabilities=ELICITATION)
    request_id = client.start_call("wipe")
    assert client.list_elicitations() == []
    approve_held_call(core)
    assert get_error_code(client.find_response(request_id)) is None


def test_token_holder_cannot_add_rule_by_elicitation():
    core, tab, client = create_session(capabilities=ELICITATION, token_id="guest:1")
    requests = []
    core.relay.approvals.save_rules = lambda request, on_done: requests.append(request)
    client.start_call("wipe")
    [elicitation] = client.list_elicitations()
    assert "always" not in str(elicitation)
    client.respond(elicitation, result={"action": "accept", "content": {"approve": "always"}})
    assert (len(tab.calls), requests) == (1, [])


def test_confirm_by_client_always_uses_two_steps():
    config = '[policy]\nconfirm_by = "client"'
    _, _, client = create_session([WIPE_TOOL], config, True, capabilities=ELICITATION)
    assert get_error_code(client.call("wipe")) == "confirm-required"
    assert get_error_code(client.call("wipe", confirm=True)) is None


def test_tool_confirm_argument_holds_only_call_that_takes_effect():
    core, tab, client = create_session(
        [create_tool_with_confirm_argument()], is_dashboard_open=True
    )
    assert (
        get_error_code(client.call("wipe"))
        is get_error_code(client.call("wipe", confirm=False))
        is None
    )
    client.start_call("wipe", confirm=True)
    assert len(tab.calls) == 2
    approve_held_call(core)
    assert list_sent_arguments(tab) == [{}, {"confirm": False}, {"confirm": True}]


@pytest.mark.parametrize(
    ("schema", "arguments"), [({"default": True}, {}), ({"type": "string"}, {"confirm": "DELETE"})]
)
def test_tool_confirm_argument_with_default_or_string_type_is_held(schema, arguments):
    core, tab, client = create_session(
        [create_tool_with_confirm_argument(**schema)], is_dashboard_open=True
    )
    client.start_call("wipe", **arguments)
    assert (len(core.list_held_calls()), tab.calls) == (1, [])


def test_session_approval_covers_one_client_and_one_definition():
    core, tab, client = create_session(
        [WIPE_TOOL, create_tool("drop", "destructive")], is_dashboard_open=True
    )
    client.start_call("wipe")
    approve_held_call(core, for_session=True)
    assert get_error_code(client.call("wipe", layer=2)) is None
    client.start_call("drop")
    core.connect_client().start_call("wipe")
    tab.close_connection()
    tab.open_connection(
        [WIPE_TOOL | {"description": "Now also the backups"}, create_tool("drop", "destructive")]
    )
    client.start_call("wipe")
    assert (len(tab.calls), len(core.list_held_calls())) == (2, 3)


def test_confirm_rule_overrides_setting_in_both_directions():
    _, _, client = create_session(config='[[rules]]\ntool = "wipe"\nconfirm = false')
    assert "confirm" not in client.list_tools()["wipe"]["inputSchema"].get("properties", {})
    assert get_error_code(client.call("wipe")) is None
    config = '[policy]\nconfirm = false\n[[rules]]\ntool = "wipe"\nconfirm = true'
    _, _, client = create_session(config=config)
    assert get_error_code(client.call("wipe")) == "confirm-required"
    assert get_error_code(client.call("wipe", confirm=True)) is None


@pytest.mark.parametrize(
    "changed_tool", [create_tool("edit", "destructive"), create_tool("edit", title="New")]
)
def test_approved_call_is_held_again_when_tool_changes_before_dispatch(changed_tool):
    core, tab, client = create_session(["edit"], ASK_MODE)
    request_id = client.start_call("edit")
    tab.close_connection()
    approve_held_call(core)
    tab.open_connection([changed_tool])
    assert tab.calls == []
    approve_held_call(core)
    assert get_error_code(client.find_response(request_id)) is None


def test_call_that_changed_while_held_needs_review_before_approval():
    core, tab, client = create_session(["edit"], ASK_MODE)
    request_id = client.start_call("edit")
    tab.close_connection()
    tab.open_connection([create_tool("edit", "destructive")])
    approvals, [call] = core.relay.approvals, core.list_held_calls()
    for shown in (None, ("write", "")):
        with pytest.raises(UserError, match=r"changed while it waited.*destructive"):
            approvals.verify_approval(call.id, None, shown)
    approvals.mark_held_calls_seen()
    approve_held_call(core)
    assert get_error_code(client.find_response(request_id)) is None


def test_two_step_grant_ends_when_tool_changes():
    _, tab, client = create_session()
    client.call("wipe")
    tab.close_connection()
    tab.open_connection([WIPE_TOOL | {"description": "Now also the backups"}])
    assert get_error_code(client.call("wipe", confirm=True)) == "confirm-required"


def test_preview_is_shown_again_after_reload():
    core, tab, client = create_session([WIPE_TOOL_WITH_PREVIEW], is_dashboard_open=True)
    tab.preview = "It would remove 1 tree."
    client.start_call("wipe")
    tab.close_connection()
    approve_held_call(core)
    tab.preview = "It would remove 500 trees."
    tab.open_connection()
    assert ([call.message for call in core.list_held_calls()], tab.calls) == ([tab.preview], [])


def test_edit_is_reported_to_model_without_secrets():
    core, tab, client = create_session(["plant"], ASK_MODE)
    request_id = client.start_call("plant", count=100, kind="oak", dry=True)
    edited_arguments = {"count": 3, "kind": "oak", "password": "hunter2"}
    approve_held_call(core, edited_arguments)
    assert list_sent_arguments(tab) == [edited_arguments]
    assert get_notes(client.find_response(request_id)) == [
        "[tabrelay: the user edited the arguments before approving: `count` is 3 instead of 100;"
        ' `dry` is absent instead of true; `password` is "[masked]" instead of absent]'
    ]


def test_edited_call_is_evaluated_again():
    rules = '[[rules]]\ntool = "files"\nwhen = { action = "delete" }\ndecision = "deny"'
    core, tab, client = create_session(["files"], ASK_MODE + rules)
    request_id = client.start_call("files", action="rename")
    approve_held_call(core, {"action": "delete"})
    assert (get_relay_error(client.find_response(request_id))["error"], tab.calls) == ("denied", [])


def test_approval_accepts_call_with_downgraded_effect():
    core, _, client = create_session(is_dashboard_open=True)
    client.start_call("wipe")
    core.configure('[[rules]]\ntool = "wipe"\neffect = "write"')
    [call] = core.list_held_calls()
    assert core.relay.approvals.verify_approval(call.id, None, ("destructive", "")) is call


def test_session_approval_is_rejected_when_effect_increased_while_disconnected():
    core, tab, client = create_session(["edit"], ASK_MODE)
    client.start_call("edit")
    tab.close_connection()
    core.configure(ASK_MODE + '[[rules]]\ntool = "edit"\neffect = "destructive"')
    with pytest.raises(UserError, match="changed while it waited"):
        approve_held_call(core, for_session=True)


def test_elicitation_is_cancelled_when_user_decides_in_shell():
    core, _, client = create_session(capabilities=ELICITATION)
    client.start_call("wipe")
    approve_held_call(core)
    [cancellation] = [
        message for message in client.messages if "cancelled" in message.get("method", "")
    ]
    assert cancellation["params"]["requestId"] == client.list_elicitations()[0]["id"]
