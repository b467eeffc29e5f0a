"""The guide, trust, links and rooms, against a real hub."""

import json

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from tests.support.dashboard import run_dashboard
from tests.support.peers import create_text_result, create_tool, get_relay_error, get_result_text
from tests.support.waiting import find_free_port

ORIGIN = "http://localhost:3000"


async def test_guide_tracks_steps_to_first_call(hub, opened_links):
    async with run_dashboard(hub.port, (80, 24)) as app:
        await app.wait_for_text("○ 1")
        await app.press_keys("c")
        config = json.loads(await app.wait_until(lambda: app.clipboard))
        assert str(hub.port) in config["mcpServers"]["tabrelay"]["args"]
        await app.press_keys("o")
        assert await app.wait_until(lambda: opened_links) == [hub.get_status().link]
        client = hub.connect_client(name="Agent")
        await app.wait_for_text("✓ 1")
        with pytest.raises(InvalidStatus):
            hub.connect_tab(origin=ORIGIN, id="page")
        await app.wait_for_text("Rejected", ORIGIN)
        app.clear_notifications()
        await app.wait_for_text(f"{ORIGIN} asks to pair")
        await app.press_keys("t")
        await app.wait_for_absence("asks to pair")
        hub.connect_tab(["look"], origin=ORIGIN, id="page")
        await app.wait_for_text("✓ 2")
        await app.press_keys("C")
        await app.wait_until(lambda: "relay_status" in app.clipboard)
        status = hub.get_status()
        assert status.catalog_hash in app.clipboard and status.version in app.clipboard
        client.call("look")
        await app.wait_for_text("Agent", "look", "ok")
        assert "Getting started" not in app.text


async def test_link_with_code_pairs_untrusted_origin_into_room(hub):
    async with run_dashboard(hub.port) as app:
        await app.press_keys("L")
        await app.wait_for_text("Link for another app")
        await app.press_keys(["nonsense"], "enter")
        await app.wait_for_text("is not an origin")
        await app.press_keys("L")
        await app.wait_for_text("Link for another app")
        await app.press_keys([f"{ORIGIN}/ studio"], "enter")
        link = await app.wait_until(lambda: app.clipboard)
        code = link.rpartition("code=")[2]
        hub.connect_tab(["look"], origin=ORIGIN, id="page", code=code, room="studio")
        await app.press_keys("escape")
        await app.wait_for_text("studio/look")


def connect_two_tabs(hub):
    hub.run_cli("allow", ORIGIN)
    return [
        hub.connect_tab(
            ["who"], origin=ORIGIN, id=id, handlers={"who": lambda _, id=id: create_text_result(id)}
        )
        for id in ("one", "two")
    ]


async def test_assign_key_binds_client_to_tab(hub):
    _, second_tab = connect_two_tabs(hub)
    client = hub.connect_client(name="Agent")
    assert get_relay_error(client.call("who"))["error"] == "ambiguous-tab"
    async with run_dashboard(hub.port) as app:
        await app.press_keys("2")
        await app.select_row("client", "Agent")
        await app.press_keys("s")
        await app.wait_for_text("Assign a tab to Agent")
        await app.press_keys("down", "enter")
        await app.wait_for_text("Bound to", second_tab.source)
        assert get_result_text(client.call("who")) == "two"


async def test_moved_tab_is_unpaired_separately_from_revoked_origin(hub):
    first_tab, second_tab = connect_two_tabs(hub)
    async with run_dashboard(hub.port) as app:
        await app.press_keys("2")
        await app.select_row("tab ", first_tab.source)
        await app.press_keys("M")
        await app.wait_for_text("Only clients in the same room")
        await app.press_keys(["annex"], "enter")
        await app.select_row("tab ", "room annex")
        await app.press_keys("u")
        await app.wait_until(first_tab.closed_event.is_set)
        await app.select_row(ORIGIN, "trusted")
        await app.press_keys("u")
        await app.wait_until(second_tab.closed_event.is_set)
    assert hub.get_status().trusted == []


async def test_embed_with_claimed_origin_pairs_without_trusting_origin(hub):
    port = find_free_port()
    hub.configure(f"[listen]\nwebmcp_local_relay = {port}\n")
    async with run_dashboard(hub.port) as app:
        options = {"origin": "https://unpkg.com", "subprotocols": ["webmcp.v1"], "proxy": None}
        async with connect(f"ws://127.0.0.1:{port}", **options) as embed:
            await embed.send(json.dumps({"type": "hello", "tabId": "a", "origin": ORIGIN}))
            await embed.send(json.dumps({"type": "tools/list", "tools": [create_tool("add")]}))
            await app.wait_for_text(f"claims to be {ORIGIN}")
            await app.press_keys("t")
            await app.wait_for_text("│ add ", "write")
    assert hub.get_status().trusted == []
