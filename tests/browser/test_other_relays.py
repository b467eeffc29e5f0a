"""Pages written for other relays, with those projects' real scripts."""

import json

import pytest

from relay.protocol.hub.commands import AllowOrigin, ApproveTab, SetReadOnly
from tests.support import requirements
from tests.support.browser import SHARED_SCRIPT_HOST, StaticSite, serve_embed_page
from tests.support.peers import get_relay_error, get_result_text
from tests.support.waiting import find_free_port, wait_until

WEBMCP_TOOLS_SCRIPT = """
window.registerTool = (name, execute) =>
  document.modelContext.registerTool({name, description: name, execute});
registerTool("add", ({n}) => ({content: [{type: "text", text: String(n + 1)}]}));
registerTool("fail", () => { throw new Error("Tool failed"); });
"""
SIMULATOR_HTML = """<script type="module">
import {WebSocketRemoteControlTransport} from "./WebSocketRemoteControlTransport.js";
const canvas = Object.assign(document.createElement("canvas"), {width: 3, height: 2});
const tools = {
  getScreenshot: () => canvas.toDataURL(),
  getCamera: (args) => ({position: [0, 1.5, 0], args}),
  click: () => { throw new Error("Click failed"); },
};
window.transport = new WebSocketRemoteControlTransport(
  {url: "ws://127.0.0.1:PORT"},
  ({id, type, name, args}) =>
    ({type: "response", id, ok: true, result: type === "ping" ? {pong: true} : tools[name](args)}),
);
transport.connect();
</script>"""


def configure_listener(hub, listener_name):
    hub.configure(f"[listen]\n{listener_name} = {(port := find_free_port())}")
    hub.get_status()
    return port


def test_webmcp_embed_from_own_origin_serves_calls_across_reload(page, site, hub):
    port = configure_listener(hub, "webmcp_local_relay")
    hub.send_command(AllowOrigin(site.origin))
    page.goto(serve_embed_page(site, site, port, WEBMCP_TOOLS_SCRIPT))
    [tab] = wait_until(
        lambda: [tab for tab in hub.list_sources("ready") if tab.ping_ms is not None]
    )
    assert (tab.app, tab.title, tab.claimed_origin) == (site.origin, "App", None)
    client = hub.connect_client()
    assert get_result_text(client.call("add", {"n": 1})) == "2"
    error_response = client.call("fail")
    assert error_response["result"]["isError"] and "Tool failed" in get_result_text(error_response)

    page.reload()
    assert get_result_text(client.call("add", {"n": 2})) == "3"
    assert [source.id for source in hub.get_status().sources] == [tab.id]


def test_webmcp_embed_from_shared_host_requires_approval_per_tab(browser, site, hub):
    port = configure_listener(hub, "webmcp_local_relay")
    client = hub.connect_client()
    with StaticSite() as host, browser.new_context() as context:
        # This Chromium denies storage to cross-site frames, which makes the embed script fail.
        context.add_init_script("if (top !== self) delete window.sessionStorage")
        host.origin = f"http://{SHARED_SCRIPT_HOST}:{host.port}"
        url = serve_embed_page(site, host, port, WEBMCP_TOOLS_SCRIPT)
        context.new_page().goto(url)
        [tab] = wait_until(lambda: hub.list_sources("unapproved"))
        assert tab.claimed_origin == site.origin
        assert get_relay_error(client.call("add", {"n": 1}))["error"] == "no-tab"
        hub.send_command(ApproveTab(tab.id))
        assert get_result_text(client.call("add", {"n": 1})) == "2"

        context.new_page().goto(url)
        assert wait_until(lambda: hub.list_sources("unapproved"))[0].id != tab.id


@pytest.fixture
def simulator_page(page, site, hub):
    directory = requirements.require_node_modules() / "xrblocks/build/addons/remote-control"
    for name in ("WebSocketRemoteControlTransport.js", "RemoteControlProtocol.js"):
        site.add_file(f"/{name}", directory / name)
    port = configure_listener(hub, "xrblocks")
    hub.send_command(AllowOrigin(site.origin))
    page.goto(site.add_file("/", SIMULATOR_HTML.replace("PORT", str(port))))
    return page


def test_xr_blocks_transport_serves_calls(simulator_page, hub):
    wait_until(lambda: hub.list_sources("starting"))
    simulator_page.evaluate("transport.announceSimulatorReady()")
    [tab] = wait_until(
        lambda: [tab for tab in hub.list_sources("ready") if tab.ping_ms is not None]
    )
    assert (tab.title, tab.tools, tab.errors) == ("XR Blocks", 11, [])

    client = hub.connect_client()
    camera = json.loads(get_result_text(client.call("getCamera", {"screenshot": False})))
    assert camera == {"position": [0, 1.5, 0], "args": {"screenshot": False}}
    error_response = client.call("click")
    assert (
        error_response["result"]["isError"]
        and get_result_text(error_response) == "execution_error: Click failed"
    )
    hub.send_command(SetReadOnly(True))
    assert get_relay_error(client.call("click"))["error"] == "read-only"
    blocks = client.call("getScreenshot")["result"]["content"]
    assert [block["mimeType"] for block in blocks if block["type"] == "image"] == ["image/png"]
