"""Pairing of a real tab, and its recovery from reloads, disconnections and freezing."""

from relay.protocol.hub.commands import AllowOrigin, CreateLink, RevokeOrigin, UnpairTab
from tests.support.browser import (
    launch_chromium,
    open_unmanaged_tab,
    serve_app_page,
    wait_for_state,
)
from tests.support.peers import get_notes, get_relay_error, get_result_text
from tests.support.waiting import wait_until

# The run count is in sessionStorage, so that a duplicate run after a reload is detected.
TOOLS_SCRIPT = """
const countRun = () => (sessionStorage.runCount = Number(sessionStorage.runCount ?? 0) + 1);
tabrelay.registerTool({name: "count", execute: countRun});
tabrelay.registerTool({name: "wait", execute: () => new Promise((resolve) => {
  countRun();
  window.finishCall = resolve;
})});
"""


def test_origin_pairs_only_while_allowed(page, site, hub):
    client = hub.connect_client()
    script_tag = f'<script src="http://127.0.0.1:{hub.port}/tabrelay.js"></script>'
    page.goto(site.add_file("/", f"{script_tag}<script>{TOOLS_SCRIPT}</script>"))
    assert f"tabrelay allow {site.origin}" in wait_for_state(page, "asking")
    wait_until(lambda: hub.get_status().rejected_origins[0].attempts > 1)
    assert [rejected.origin for rejected in hub.get_status().rejected_origins] == [site.origin]
    assert get_relay_error(client.call("count"))["error"] == "no-tab"

    hub.send_command(AllowOrigin(site.origin))
    wait_for_state(page, "paired")
    assert get_result_text(client.call("count")) == "1"
    page.evaluate("document.title = 'Renamed'")
    wait_until(
        lambda: (
            [(tab.title, tab.visible) for tab in hub.list_sources("ready")] == [("Renamed", True)]
        )
    )

    hub.send_command(RevokeOrigin(site.origin))
    wait_for_state(page, "asking")
    assert "count" not in client.list_tools()


def test_pairing_code_pairs_one_tab_until_unpaired(page, context, site, hub):
    link = hub.send_command(CreateLink(serve_app_page(site, hub.port, TOOLS_SCRIPT), room="blue"))
    page.goto(link)
    wait_for_state(page, "paired")
    assert "tabrelay-code" in link and "tabrelay-code" not in page.url
    page.reload()
    wait_for_state(page, "paired")
    assert get_result_text(hub.connect_client("--room", "blue").call("count")) == "1"
    assert get_relay_error(hub.connect_client().call("count"))["error"] == "no-tab"

    second_page = context.new_page()
    second_page.goto(link)
    wait_for_state(second_page, "asking")

    hub.send_command(UnpairTab(hub.list_sources("ready")[0].id))
    wait_for_state(page, "unpaired")
    page.reload()
    wait_for_state(page, "unpaired")


def test_reload_during_call_loses_response_but_keeps_tab_identity(page, context, site, hub):
    hub.send_command(AllowOrigin(site.origin))
    page.goto(url := serve_app_page(site, hub.port, TOOLS_SCRIPT))
    wait_for_state(page, "paired")
    client = hub.connect_client()
    request_id = client.start_call("wait")
    page.wait_for_function("Boolean(window.finishCall)")
    other_page = context.new_page()
    other_page.goto(url)
    wait_for_state(other_page, "paired")

    page.reload()
    assert get_relay_error(client.wait_for_response(request_id))["error"] == "outcome-unknown"
    assert get_result_text(client.call("count")) == "2"
    assert other_page.evaluate("sessionStorage.runCount") is None
    assert get_relay_error(hub.connect_client().call("count"))["error"] == "ambiguous-tab"


def test_result_after_socket_loss_is_available_from_relay_result(page, site, hub):
    hub.send_command(AllowOrigin(site.origin))
    socket_spy = "WebSocket = class extends WebSocket { instance = (window.socket = this); };"
    page.goto(serve_app_page(site, hub.port, socket_spy + TOOLS_SCRIPT))
    wait_for_state(page, "paired")
    client = hub.connect_client()
    request_id = client.start_call("wait")
    page.wait_for_function("Boolean(window.finishCall)")
    page.evaluate("socket.close()")
    relay_error = get_relay_error(client.wait_for_response(request_id))
    page.evaluate("finishCall('late')")
    wait_until(
        lambda: (
            get_result_text(client.call("relay_result", {"call": relay_error["call"]})) == "late"
        )
    )
    assert get_result_text(client.call("count")) == "2"


def test_hub_restart_during_call_reconnects_without_running_call_again(page, site, hub):
    hub.send_command(AllowOrigin(site.origin))
    page.goto(serve_app_page(site, hub.port, TOOLS_SCRIPT))
    wait_for_state(page, "paired")
    client = hub.connect_client()
    request_id = client.start_call("wait")
    page.wait_for_function("Boolean(window.finishCall)")
    hub.kill_hub()
    assert get_relay_error(client.wait_for_response(request_id))["error"] == "outcome-unknown"
    page.evaluate("finishCall('result for the previous hub')")
    assert get_result_text(client.call("count")) == "2"


def test_frozen_tab_fails_calls_until_reactivated(browser, site, hub):
    hub.configure("[calls]\nunresponsive_after = 1")
    hub.send_command(AllowOrigin(site.origin))
    client = hub.connect_client()
    with open_unmanaged_tab(
        browser, serve_app_page(site, hub.port, TOOLS_SCRIPT)
    ) as send_devtools_command:
        [tab] = wait_until(lambda: hub.list_sources("ready"))
        send_devtools_command("Page.setWebLifecycleState", state="frozen")
        assert wait_until(lambda: hub.list_sources("unresponsive"))[0].visible is False
        assert "bring the tab to the front" in get_relay_error(client.call("count"))["message"]
        send_devtools_command("Page.setWebLifecycleState", state="active")
        wait_until(lambda: [source.id for source in hub.list_sources("ready")] == [tab.id])
        assert get_result_text(client.call("count")) == "1"


def test_denied_loopback_permission_shows_diagnosis_in_badge(browser, site, hub):
    hub.send_command(AllowOrigin(site.origin))
    url = serve_app_page(site, hub.port, TOOLS_SCRIPT)
    public_address_flag = f"--ip-address-space-overrides=127.0.0.1:{site.port}=public"
    with launch_chromium(public_address_flag, running_browser=browser) as other_browser:
        page = other_browser.new_page()
        page.goto(url.replace("127.0.0.1", "insecure.test"))
        assert "over https" in wait_for_state(page, "blocked")
        page.goto(url)
        wait_for_state(page, "blocked")
        assert "site settings" in page.get_by_role("status").inner_text()
        assert (hub.get_status().sources, hub.get_status().rejected_origins) == ([], [])

        page.context.grant_permissions(["local-network-access"])
        wait_for_state(page, "paired")
        assert page.locator("tabrelay-badge").count() == 0


def test_reload_note_follows_page_reload_but_not_hub_restart(page, site, hub):
    client = hub.connect_client()
    hub.send_command(AllowOrigin(site.origin))
    page.goto(serve_app_page(site, hub.port, TOOLS_SCRIPT))
    wait_until(lambda: "count" in client.list_tools())
    client.call("count")
    hub.kill_hub()
    wait_until(lambda: hub.list_sources("ready"))
    assert get_notes(client.call("count")) == []
    page.reload()
    wait_for_state(page, "paired")
    assert "the page has reloaded since" in get_notes(client.call("count"))[0]
