"""Held calls, rules and consent, against a real hub."""

import json

import pytest

from relay.storage.config_file import load_settings
from tests.support.dashboard import run_dashboard
from tests.support.peers import create_tool, get_relay_error, get_result_text
from tests.support.user_home import user_home  # noqa: F401  (a fixture)

NAME_SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}}


async def test_held_call_keys_apply_each_decision(hub):
    tab, client = (
        hub.connect_tab([create_tool("rename", inputSchema=NAME_SCHEMA)]),
        hub.connect_client(name="Agent"),
    )
    async with run_dashboard(hub.port, (80, 24)) as app:
        await app.press_keys("m")
        await app.wait_for_text("ASK")
        ids = [client.start_call("rename", {"name": name}) for name in "abcd"]
        await app.wait_for_text("+3 more")
        await app.wait_for_text("Held", 'Agent calls rename {"name":"a"}')
        await app.wait_for_text('"name": "a"')
        assert app.bell_count and tab.calls == []
        await app.press_keys("a")
        await app.wait_for_text("Held", '"b"')
        await app.press_keys("e")
        await app.wait_for_text("^s approve")
        await app.press_keys("2", "ctrl+s")
        await app.wait_for_text("Held", '"c"')
        await app.press_keys("2", "d")
        await app.wait_for_text("Deny rename")
        await app.press_keys(["Not that one"], "enter")
        await app.wait_for_text("Held", '"d"')
        await app.press_keys("A")
        await app.wait_for_absence("Held")
        assert "Not that one" in get_relay_error(client.wait_for_response(ids[2]))["message"]
        assert get_result_text(client.call("rename", {"name": "e"})) == "rename"
    assert [call["arguments"]["name"] for call in tab.calls] == ["a", "b2", "d", "e"]


async def test_effect_dialog_sets_rule(hub):
    hub.connect_tab(["peek"])
    async with run_dashboard(hub.port) as app:
        await app.wait_for_text("peek")
        await app.press_keys("tab", "E")
        await app.wait_for_text("Effect of peek")
        await app.press_keys(["read"], "enter")
        await app.wait_for_text("Effect", "read ·", "rule")


async def test_permission_dialog_denies_tool(hub):
    hub.connect_tab(["peek"])
    client = hub.connect_client()
    async with run_dashboard(hub.port) as app:
        await app.wait_for_text("peek")
        await app.press_keys("tab", "P")
        await app.wait_for_text("Calls to peek")
        await app.press_keys(["deny"], "enter")
        await app.wait_for_text("always denied")
        await app.wait_for_absence("Calls to peek")
        await app.wait_for_text("peek", "deny")
    assert get_relay_error(client.call("peek"))["error"] == "denied"


async def test_changed_tool_keeps_effect_until_accepted(hub):
    tab = hub.connect_tab([create_tool("save", description="Saves it")])
    async with run_dashboard(hub.port) as app:
        await app.wait_for_text("save")
        tab.set_tools([create_tool("save", "read", description="Only looks"), "fresh"])
        await app.wait_for_text("changed save", "v review")
        await app.wait_for_text("fresh", "new")
        await app.press_keys("v")
        await app.wait_for_text("Its effect is write")
        await app.wait_for_text('+ "Only looks"')
        await app.press_keys("a")
        await app.wait_for_absence("v review")
        await app.wait_for_text("save", " read")


async def test_consent_key_toggles_source_control(hub):
    hub.connect_tab(["edit"])
    client = hub.connect_client()
    async with run_dashboard(hub.port) as app:
        await app.press_keys("2")
        await app.select_row("tab ", "ready")
        await app.press_keys("space")
        await app.wait_for_text("hub", "control off")
        assert get_relay_error(client.call("edit"))["error"] == "control-disabled"
        await app.press_keys("space")
        await app.wait_for_absence("control off")
    assert get_result_text(client.call("edit")) == "edit"


async def test_destructive_call_approval_covers_session_or_tool(hub):
    wipe = create_tool("wipe", "destructive", _meta={"tabrelay/preview": True})
    tab = hub.connect_tab(
        [wipe], id="one", handlers={"tabrelay/preview": lambda _: {"text": "9 lanes go"}}
    )
    client, other_client = hub.connect_client(name="Agent"), hub.connect_client(name="Other")
    async with run_dashboard(hub.port, (80, 24)) as app:
        request_id = client.start_call("wipe", {"confirm": True})
        await app.wait_for_text("Held", "destructive · Agent calls wipe")
        await app.wait_for_text("9 lanes go")
        assert tab.calls == []
        await app.press_keys("S")
        assert (
            get_result_text(client.wait_for_response(request_id))
            == get_result_text(client.call("wipe"))
            == "wipe"
        )
        request_id = other_client.start_call("wipe")
        await app.wait_for_text("Held", "Other calls wipe")
        await app.press_keys("A")
        assert get_result_text(other_client.wait_for_response(request_id)) == "wipe"
    assert [(rule.tool, rule.confirm, rule.decision) for rule in load_settings().rules] == [
        ("wipe", False, None)
    ]


async def test_site_consent_key_covers_later_tab(hub):
    hub.connect_tab(["edit"], id="one")
    async with run_dashboard(hub.port) as app:
        await app.press_keys("2")
        await app.select_row("tab ", "ready")
        await app.press_keys("O")
        await app.wait_for_text("hub", "control off")
    later_tab = hub.connect_tab(["edit"], id="two")
    response = hub.connect_client().call("relay_call", {"tool": "edit", "tab": later_tab.source})
    assert get_relay_error(response)["error"] == "control-disabled"


@pytest.mark.usefixtures("user_home")
async def test_unmatched_rule_is_shown_in_dashboard_status_and_doctor(hub):
    hub.configure('[[rules]]\ntool = "udno"\ndecision = "deny"')
    hub.connect_tab(["undo"])
    async with run_dashboard(hub.port) as app:
        await app.wait_for_text("Rule 1 in config.toml matches nothing")
    assert "The nearest is `undo`" in hub.run_cli("status").stdout
    findings = json.loads(hub.run_cli("doctor", "--json").stdout)
    assert [finding["state"] for finding in findings if finding["hop"] == "rules"] == ["broken"]
