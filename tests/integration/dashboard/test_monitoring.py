"""Monitoring an agent's calls, against a real hub."""

import contextvars
import json

from relay.protocol.hub.commands import GetOpenCalls
from relay.storage.history.reader import HistoryReader
from tests.support.dashboard import run_dashboard
from tests.support.history import BlockingWriter, create_history_entry
from tests.support.peers import create_text_result, create_tool, get_relay_error, skip_response


async def test_call_row_updates_until_cancelled(hub):
    tab = hub.connect_tab(["render"], handlers={"render": skip_response})
    client = hub.connect_client(name="Agent")
    async with run_dashboard(hub.port) as app:
        call_id = client.start_call("render", {"frames": 4}, _meta={"progressToken": 1})
        token = tab.wait_for_message("tools/call")["params"]["_meta"]["progressToken"]
        progress = {"progressToken": token, "progress": 1, "total": 2, "message": "Halfway"}
        tab.send({"method": "notifications/progress", "params": progress})
        first_line = await app.wait_for_text("Agent", "render", "running", "━━━━──── Halfway")
        await app.wait_until(lambda: app.find_line("━") != first_line, "running timer")
        await app.press_keys("x")
        await app.wait_for_text("Agent", "render", "cancelled")
        await app.wait_for_absence("running")
        assert "Calls 1 " in app.text
    assert get_relay_error(client.wait_for_response(call_id))["error"] == "cancelled"
    assert client.call("relay_status")["result"], "quitting disturbed the client"


async def test_read_only_mode_shows_badge_with_refusal_code(hub):
    tab, client = hub.connect_tab([create_tool("look", "read"), "edit"]), hub.connect_client()
    async with run_dashboard(hub.port, (80, 24)) as app:
        await app.wait_for_text("WRITES ON")
        await app.press_keys("r")
        await app.wait_for_text("READ-ONLY")
        assert get_relay_error(client.call("edit"))["error"] == "read-only"
        await app.wait_for_text("edit", "refused read-only")
        await app.wait_for_text("edit", "hidden")
        await app.press_keys("/")
        await app.pilot.click(offset=(app.lines[0].index("READ-ONLY"), 0))
        await app.wait_for_text("WRITES ON")
    assert tab.calls == []


async def test_history_is_paged_filtered_cleared(hub):
    with BlockingWriter(hub.port) as writer:
        writer.write_entries(
            create_history_entry(
                1, {}, create_text_result("the very first"), tool="rare", state="failed"
            ),
            *(
                create_history_entry(call_id, {}, create_text_result("usual"))
                for call_id in range(2, 2501)
            ),
        )
    hub.connect_tab(["getScene"])
    async with run_dashboard(hub.port) as app:
        await app.wait_for_text("Calls 2,000+")
        await app.press_keys("/", ["status:error r"], "enter")
        await app.wait_for_text("Calls 1 matching")
        await app.wait_for_text("the very first")
        assert not hub.get_status().read_only, "typing ran a command"
        await app.press_keys("escape")
        await app.wait_for_text("Calls 500+")
        await app.press_keys("G")
        await app.wait_for_text("Calls 2,500 ")
        await app.press_keys(":")
        await app.wait_for_text("Palette")
        await app.press_keys(["clear hist"], "enter")
        await app.wait_for_text("Clear history?")
        await app.press_keys("y")
        await app.wait_for_text("Getting started")
    assert HistoryReader(hub.port).count_calls() == 0


async def test_comparison_uses_selection_while_list_is_paused(hub):
    scenes = iter(range(9))
    hub.connect_tab(
        ["getScene"],
        handlers={"getScene": lambda _: create_text_result(json.dumps({"n": next(scenes)}))},
    )
    client = hub.connect_client()
    async with run_dashboard(hub.port) as app:
        for _ in range(3):
            client.call("getScene")
        await app.wait_for_text("Calls 3 ")
        await app.press_keys("j")
        client.call("getScene")
        await app.wait_for_text("↑ 1 new")
        await app.wait_for_text('"n": 1')
        await app.press_keys("=")
        await app.wait_for_text("│ - 0")
        await app.wait_for_text("│ + 1")
        await app.press_keys("escape", "space", "f", "=")
        await app.wait_for_text("│ - 1")
        await app.wait_for_text("│ + 3")


async def test_hub_restart_is_reported(hub):
    tab, client = (
        hub.connect_tab(["render"], handlers={"render": skip_response}),
        hub.connect_client(),
    )
    async with run_dashboard(hub.port) as app:
        client.start_call("render")
        tab.wait_for_message("tools/call")
        await app.wait_for_text("render", "running")
        hub.kill_hub()
        await app.wait_for_text("lost, reconnecting")
        await app.wait_for_text("hub ●", "no tab")
        await app.wait_for_text("render", "unknown")
        hub.connect_tab(["render"])
        await app.wait_for_text("hub ●", "3DStreet")


async def test_log_view_shows_frames(hub):
    hub.connect_tab(["look"])
    async with run_dashboard(hub.port) as app:
        await app.press_keys("3")
        await app.wait_for_text("Events and frames")
        await app.hub.send_command(GetOpenCalls())  # the hub has now enabled frame capture
        hub.connect_client().call("look", {"at": "needle"})
        await app.press_keys("/", ["needle"], "enter")
        await app.wait_for_text("tab-", "out", "tools/call")
        await app.wait_for_text("Frame to")
        await app.press_keys("F")
        await app.wait_for_text("No matches.")


async def test_theme_choice_persists(hub):
    async with run_dashboard(hub.port) as app:
        await app.press_keys("T")
        await app.wait_for_text("Theme")
        await app.press_keys(["nord"], "enter")
        config = hub.home / "config.toml"
        await app.wait_until(lambda: config.exists() and "nord" in config.read_text())
    async with run_dashboard(hub.port) as app:
        assert app.theme == "nord"


async def test_invalid_config_shows_error_notice(hub):
    async with run_dashboard(hub.port) as app:
        hub.configure("[policy]\nmood = 1\n")
        await app.wait_for_text("Error")
        await app.wait_for_text("mood")


async def test_narration_from_outside_task_is_drawn(hub):
    async with run_dashboard(hub.port) as app:
        for text in ("First words", "Second words"):
            contextvars.Context().run(app.show_narration, text)
            await app.wait_for_text("Demo", text)
