"""Tools that a page registers on document.modelContext, native and polyfilled."""

import pytest

from relay.protocol.hub.commands import AllowOrigin, GetCatalog
from tests.support import requirements
from tests.support.browser import (
    NATIVE_WEBMCP_FLAG,
    launch_chromium,
    serve_app_page,
    wait_for_state,
)
from tests.support.peers import get_relay_error, get_result_text
from tests.support.waiting import wait_until

TOOLS_HTML = """<script>
window.registration = new AbortController();
window.runCount = 0;
window.registerTool = (name, execute, fields, options) =>
  document.modelContext.registerTool({name, description: name, execute, ...fields}, options);
registerTool("add", ({n}) => ({sum: n + 1, runCount: ++runCount}), {
  inputSchema: {type: "object", properties: {n: {type: "number"}}, required: ["n"]},
  annotations: {readOnlyHint: true},
}, {signal: registration.signal});
registerTool("mcp", () => ({content: [{type: "text", text: "unchanged"}]}));
registerTool("clear", () => "Cleared", {annotations: {destructiveHint: true}});
registerTool("fail", () => { throw new Error("Tool failed"); });
</script>"""
POLYFILL_TAG = '<script src="/polyfill.js"></script>'
PAGE_SCRIPT_TAG = '<script src="/tabrelay.js"></script>'


@pytest.fixture(scope="module")
def native_context(browser):
    with launch_chromium(NATIVE_WEBMCP_FLAG, running_browser=browser) as native_browser:
        yield native_browser.new_context()


@pytest.fixture
def open_tab(context, native_context, site, hub):
    site.add_file(
        "/polyfill.js", requirements.require_node_modules() / "@mcp-b/global/dist/index.iife.js"
    )
    hub.send_command(AllowOrigin(site.origin))
    yield lambda is_native: (native_context if is_native else context).new_page()
    for page in native_context.pages + context.pages[1:]:
        page.close()


def assert_webmcp_tools_work(page, client):
    wait_for_state(page, "paired")
    tools = wait_until(lambda: "add" in (tools := client.list_tools()) and tools)
    assert tools["add"]["annotations"]["readOnlyHint"] is True
    assert tools["add"]["inputSchema"]["required"] == ["n"]
    assert get_result_text(client.call("add", {"n": 1})) == '{"sum":2,"runCount":1}'
    assert get_result_text(client.call("mcp")) == "unchanged"
    assert client.call("fail")["result"]["isError"]
    page.evaluate("registration.abort(); registerTool('late', () => 'Late result')")
    wait_until(lambda: {"add", "late"} & client.list_tools().keys() == {"late"})
    assert get_result_text(client.call("late")) == "Late result"


@pytest.mark.parametrize(
    ("is_native", "script_tags"),
    [
        (True, PAGE_SCRIPT_TAG),
        (False, PAGE_SCRIPT_TAG + POLYFILL_TAG),
        (True, PAGE_SCRIPT_TAG + POLYFILL_TAG),
    ],
    ids=["native", "polyfill", "polyfill on native"],
)
def test_tools_registered_after_page_script_keep_hints_and_error_messages(
    open_tab, site, hub, is_native, script_tags
):
    page, client = open_tab(is_native), hub.connect_client()
    page.goto(serve_app_page(site, hub.port, preceding_html=script_tags + TOOLS_HTML))
    assert_webmcp_tools_work(page, client)
    assert get_result_text(client.call("fail")) == "Tool failed"
    assert get_relay_error(client.call("clear"))["error"] == "confirm-required"


@pytest.mark.parametrize("is_native", [True, False], ids=["native", "polyfill"])
def test_bookmarklet_pairs_page_with_restrictive_csp(open_tab, site, hub, is_native):
    page = open_tab(is_native)
    headers = {"Content-Security-Policy": "script-src 'self' 'unsafe-inline'"}
    page.goto(site.add_file("/", ("" if is_native else POLYFILL_TAG) + TOOLS_HTML, headers))
    bookmarklet = hub.run_cli("script", "--bookmarklet").stdout.strip()
    for _ in range(2):
        page.context.new_cdp_session(page).send("Page.navigate", {"url": bookmarklet})
    page.get_by_text("Paired with tabrelay").wait_for()
    assert_webmcp_tools_work(page, hub.connect_client())
    assert len(hub.get_status().sources) == 1
    [destructive_tool] = [
        tool for tool in hub.send_command(GetCatalog()).tools if tool.name == "clear"
    ]
    assert (
        not destructive_tool.is_effect_known
        and "may be destructive" in destructive_tool.effect_reason
    )
    client = hub.connect_client(capabilities={"elicitation": {}})
    request_id, elicitation = (
        client.start_call("clear"),
        client.wait_for_message("elicitation/create"),
    )
    assert "may be destructive" in elicitation["params"]["message"]
    client.send({"id": elicitation["id"], "result": {"action": "decline"}})
    assert get_relay_error(client.wait_for_response(request_id))["error"] == "denied"
