"""Servers, the reference library and the gateway, against a real hub."""

import json
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.support import plain_server
from tests.support.dashboard import run_dashboard
from tests.support.reference import ArchiveServer, create_tarball, read_puppets_files


async def test_server_panel_shows_stderr_with_group_toggles(hub):
    hub.run_cli(
        "server", "add", "plain", "--", sys.executable, plain_server.__file__, "name=splat-studio"
    )
    client = hub.connect_client()
    async with run_dashboard(hub.port) as app:
        await app.press_keys("2")
        await app.select_row("server", "ready")
        client.call("say", {"text": "low on splats"})
        await app.wait_for_text("low on splats")
        await app.select_row("└ editor", "off")
        await app.press_keys("space")
        await app.wait_for_text("└ editor", " on ")
    assert hub.get_status().sources[0].groups["editor"]


async def test_offered_bundle_is_searchable_after_fetch(hub):
    with ArchiveServer(bundle=create_tarball(read_puppets_files())) as web:
        hub.run_cli("allow", web.origin)
        tab = hub.connect_tab(["look"], origin=web.origin, id="page")
        offer = {"reference": {"name": "puppets", "url": "/bundle"}}
        tab.send({"method": "tabrelay/state", "params": offer})
        async with run_dashboard(hub.port) as app:
            await app.press_keys("4")
            await app.wait_for_text("tabrelay reference add")
            await app.press_keys("2")
            await app.wait_for_text("Offers")
            await app.press_keys("b")
            await app.wait_for_text("y fetch")
            assert web.requests == []
            await app.press_keys("y")
            await app.wait_for_text("reference", "ready")
            await app.press_keys("4")
            await app.wait_for_text("▌skill")
            await app.wait_for_text("description:")
            await app.press_keys("/", ["noSuchThing"], "enter")
            await app.wait_for_text("api", "noSuchThing", "does not exist")


async def test_gateway_serves_until_stopped(hub):
    async with run_dashboard(hub.port) as app:
        await app.press_keys("H")
        await app.wait_for_text("Serving MCP over HTTP")
        await app.press_keys("c")
        entry = json.loads(await app.wait_until(lambda: app.clipboard))["mcpServers"]["tabrelay"]
        await app.wait_for_text("hub", "HTTP")
        assert entry["headers"]["Authorization"].split()[1] not in app.text
        client_info = {"name": "Remote", "version": "1"}
        params = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client_info}
        request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}
        content_headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        url = urlsplit(entry["url"])
        with closing(HTTPConnection(url.netloc)) as connection:
            connection.request(
                "POST", url.path, json.dumps(request), entry["headers"] | content_headers
            )
            assert connection.getresponse().status == 200
        await app.wait_for_text("Remote ●")
        await app.press_keys("H")
        await app.wait_for_text("Serving MCP over HTTP")
        await app.press_keys("s")
        await app.wait_for_absence("Remote")
        await app.wait_until(lambda: "HTTP" not in app.lines[0])
