"""Approvals through a real hub: the rules that they write, history, and restarts."""

import json

import pytest

from relay.protocol.hub.commands import SetRule
from relay.storage.config_file import load_settings
from tests.support.peers import STREET_ORIGIN, create_tool, get_relay_error, get_result_text
from tests.support.waiting import wait_until

ASK_MODE = '[policy]\nmode = "ask"\n'
DENY_DELETE = '[[rules]]\ntool = "files"\nwhen = { action = "delete" }\ndecision = "deny"\n'


def wait_for_held_call(hub):
    [call] = wait_until(lambda: json.loads(hub.run_cli("held", "--json").stdout))
    return str(call["call"])


@pytest.mark.parametrize(
    "config",
    [
        ASK_MODE + '[[rules]]\ntool = "getScene"\ndecision = "allow"\n' + DENY_DELETE,
        DENY_DELETE + '[[rules]]\ntool = "*"\ndecision = "ask"\n',
        '[[rules]]\ntool = "files"\ndecision = "ask"\n' + DENY_DELETE,
        '[[rules]]\ntool = "files"\nwhen = { action = "rename" }\ndecision = "ask"\n'
        '[[rules]]\ntool = "*"\ndecision = "deny"\n',
    ],
)
def test_approve_always_never_weakens_deny_rule(hub, config):
    hub.configure(config)
    client, _ = hub.connect_client(), hub.connect_tab(["files", "getScene"])
    request_id = client.start_call("files", {"action": "rename"})
    assert hub.run_cli("approve", wait_for_held_call(hub), "--always").returncode == 0
    assert (
        get_result_text(client.wait_for_response(request_id))
        == get_result_text(client.call("files", {"action": "rename"}))
        == "files"
    )
    assert get_relay_error(client.call("files", {"action": "delete"}))["error"] == "denied"


def test_rule_set_in_dashboard_keeps_conditional_deny_and_overrides_allow(hub):
    hub.configure('[[rules]]\ntool = "getScene"\ndecision = "allow"\n' + DENY_DELETE)
    client, _ = hub.connect_client(), hub.connect_tab(["files", "getScene"])
    hub.send_command(SetRule(STREET_ORIGIN, "files", decision="allow"))
    assert get_relay_error(client.call("files", {"action": "delete"}))["error"] == "denied"
    hub.configure(DENY_DELETE.replace("deny", "allow"))
    hub.send_command(SetRule(STREET_ORIGIN, "files", decision="deny"))
    assert get_relay_error(client.call("files", {"action": "delete"}))["error"] == "denied"


def test_edited_call_keeps_both_argument_sets_in_history(hub):
    hub.configure(ASK_MODE)
    client, _ = hub.connect_client(), hub.connect_tab(["plant"])
    request_id = client.start_call("plant", {"count": 100})
    hub.run_cli("approve", wait_for_held_call(hub), '{"count": 3}')
    assert "`count` is 3 instead of 100" in str(client.wait_for_response(request_id))
    record = json.loads(hub.run_cli("history", "--json").stdout)
    assert (record["arguments"], record["original_arguments"]) == ({"count": 3}, {"count": 100})


@pytest.mark.parametrize(("duration", "rule_count"), [("session", 0), ("always", 1)])
def test_elicited_approval_survives_hub_restart(hub, duration, rule_count):
    client, tools = (
        hub.connect_client(capabilities={"elicitation": {}}),
        [create_tool("wipe", "destructive")],
    )
    hub.connect_tab(tools)
    request_id, elicitation = (
        client.start_call("wipe"),
        client.wait_for_message("elicitation/create"),
    )
    response = {"action": "accept", "content": {"approve": duration}}
    client.send({"id": elicitation["id"], "result": response})
    assert get_result_text(client.wait_for_response(request_id)) == "wipe"
    hub.kill_hub()
    hub.connect_tab(tools)
    assert get_result_text(client.call("wipe")) == "wipe"
    assert [rule.confirm for rule in load_settings().rules] == [False] * rule_count


def test_approve_always_changes_only_held_calls_and_causes_no_warning(hub):
    hub.configure(
        '[[rules]]\ntool = "files"\nwhen = { action = "rename" }\ndecision = "ask"\n'
        '[[rules]]\ntool = "files"\nwhen = { action = "delete", in = "tmp" }\ndecision = "allow"\n'
        + DENY_DELETE
    )
    client, _ = hub.connect_client(), hub.connect_tab(["files"])
    client.start_call("files", {"action": "rename"})
    hub.run_cli("approve", wait_for_held_call(hub), "--always")
    assert get_result_text(client.call("files", {"action": "delete", "in": "tmp"})) == "files"
    assert hub.get_status().rule_warnings == []
