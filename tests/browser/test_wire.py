"""The page script against a scripted hub: duplicate requests, reconnection and link validation."""

from unittest.mock import ANY

import pytest

from relay.sources.tabs.page_script import build_page_script
from tests.browser.scripted_hub import run_scripted_hub
from tests.support.browser import serve_app_page, wait_for_state

TOOLS_SCRIPT = """
window.runCount = 0;
tabrelay.registerTool({name: "count", execute: () => ++runCount});
tabrelay.registerTool({name: "wait", execute: (_, {signal}) => new Promise((resolve) => {
  Object.assign(window, {finishCall: resolve, signal, runCount: runCount + 1});
})});
"""


@pytest.fixture
def scripted_hub():
    with run_scripted_hub() as hub:
        yield hub


@pytest.fixture
def page_url(site, scripted_hub):
    return serve_app_page(site, scripted_hub.port, TOOLS_SCRIPT)


def start_pending_call(connection):
    """Call `wait` with id 1. The response to a later ping shows that the call has started."""
    connection.call_tool(1, "wait")
    connection.send_message("ping", id=2)
    assert connection.receive_response()["id"] == 2


def test_duplicate_request_after_reconnect_does_not_run_again(page, scripted_hub, page_url):
    page.goto(page_url)
    first_connection = scripted_hub.accept_connection().send_paired()
    first_connection.call_tool(7, "count")
    assert first_connection.receive_response()["result"]["content"][0]["text"] == "1"
    first_connection.websocket.close()
    second_connection = scripted_hub.accept_connection().send_paired()
    second_connection.call_tool(7, "count")
    assert "already run" in second_connection.receive_response()["error"]["message"]
    assert page.evaluate("runCount") == 1
    assert second_connection.query["tab"] == first_connection.query["tab"]


def test_response_while_disconnected_is_sent_after_reconnect(page, scripted_hub, page_url):
    page.goto(page_url)
    start_pending_call(first_connection := scripted_hub.accept_connection().send_paired())
    first_connection.websocket.close()
    second_connection = scripted_hub.accept_connection()
    page.evaluate("finishCall('late')")
    response = second_connection.send_paired().receive_response()
    assert (response["id"], response["result"]["content"][0]["text"]) == (1, "late")


def test_cancelled_call_is_aborted_without_response(page, scripted_hub, page_url):
    page.goto(page_url)
    start_pending_call(connection := scripted_hub.accept_connection().send_paired())
    connection.send_message("notifications/cancelled", {"requestId": 1})
    page.wait_for_function("signal.aborted")
    page.evaluate("finishCall('too late')")
    connection.send_message("no/such-method", id=3)
    response = connection.receive_response()
    assert (response["id"], response["error"]["code"]) == (3, -32601)


def test_revocation_aborts_calls_and_discards_key(page, scripted_hub, page_url):
    page.goto(page_url)
    start_pending_call(connection := scripted_hub.accept_connection().send_paired(key="secret"))
    connection.websocket.close(4003)
    assert "key" not in scripted_hub.accept_connection().query
    assert page.evaluate("signal.aborted")


def test_replaced_tab_reconnects_with_new_id(page, scripted_hub, page_url):
    page.goto(page_url)
    first_connection = scripted_hub.accept_connection().send_paired()
    first_connection.websocket.close(4002)
    assert scripted_hub.accept_connection().query["tab"] != first_connection.query["tab"]


def test_key_is_sent_only_to_issuing_hub(page, scripted_hub, page_url):
    page.goto(f"{page_url}#/route&tabrelay-code=once")
    first_connection = scripted_hub.accept_connection().send_paired(key="secret")
    wait_for_state(page, "paired")
    assert (first_connection.query["code"], page.url) == ("once", f"{page_url}#/route")
    page.reload()
    query = scripted_hub.accept_connection().query
    assert query == {"tab": first_connection.query["tab"], "load": ANY, "key": "secret"}
    assert query["load"] != first_connection.query["load"]
    with run_scripted_hub() as other_hub:
        page.goto(f"{page_url}?relay=ws://127.0.0.1:{other_hub.port}&room=a%20b")
        assert other_hub.accept_connection().query == {
            "tab": first_connection.query["tab"],
            "load": ANY,
            "room": "a b",
        }


def test_3dstreet_link_persists_across_navigation(page, site, scripted_hub):
    page_url = serve_app_page(
        site, scripted_hub.port, TOOLS_SCRIPT, attributes='data-auto-connect="false"'
    )
    page.goto(f"{page_url}?room=app-room")
    assert wait_for_state(page, "off")
    assert scripted_hub.pending_connections.empty()
    with run_scripted_hub() as other_hub:
        page.goto(f"{page_url}?mcp={other_hub.port}&room=blue#mcp={other_hub.port}")
        assert other_hub.accept_connection().query["room"] == "blue"
        page.goto(page_url)
        assert other_hub.accept_connection().query["room"] == "blue"


def test_link_to_remote_host_requires_allow_hosts(page, site, scripted_hub):
    page_url = serve_app_page(
        site, scripted_hub.port, TOOLS_SCRIPT, attributes='data-allow-hosts="allowed.test"'
    )
    for host in ("other.test", "localhost.other.test", "127.0.0.1@other.test", "a.allowed.test"):
        page.goto(f"{page_url}?relay=ws://{host}:{scripted_hub.port}")
        assert "data-allow-hosts" in wait_for_state(page, "blocked")
    page.goto(f"{page_url}?relay=javascript:1")
    assert "Invalid relay URL" in wait_for_state(page, "blocked")
    assert scripted_hub.pending_connections.empty()
    page.goto(f"{page_url}?relay=ws://allowed.test:{scripted_hub.port}")
    assert (
        scripted_hub.accept_connection().websocket.request.headers["Host"]
        == f"allowed.test:{scripted_hub.port}"
    )


def test_link_to_script_host_is_allowed_only_on_same_port(page, site, scripted_hub):
    serve_app_page(site, scripted_hub.port)
    host = f"scripts.test:{site.port}"
    page_url = site.add_file(
        "/remote",
        f'<script src="http://{host}/tabrelay.js"></script><script>{TOOLS_SCRIPT}</script>',
    )
    page.goto(f"{page_url}?relay=ws://scripts.test:{scripted_hub.port}")
    assert "data-allow-hosts" in wait_for_state(page, "blocked")
    page.goto(f"{page_url}?relay=ws://{host}")
    assert "open a new link" in wait_for_state(page, "asking")


def test_file_url_page_is_blocked_with_hint(page, hub, tmp_path):
    hub.get_status()
    file = tmp_path / "index.html"
    file.write_text(f"<script>{build_page_script(hub.port)}{TOOLS_SCRIPT}</script>")
    page.goto(file.as_uri())
    assert "Serve this page" in wait_for_state(page, "blocked")


def test_duplicated_tab_gets_new_identity(page, scripted_hub, page_url):
    page.goto(page_url)
    first_connection = scripted_hub.accept_connection().send_paired(key="secret")
    wait_for_state(page, "paired")
    page.evaluate("void open(location.href)")
    duplicate_connection = scripted_hub.accept_connection()
    assert duplicate_connection.query["tab"] != first_connection.query["tab"]
    assert "key" not in duplicate_connection.query


def test_csp_blocking_socket_is_diagnosed(page, site, scripted_hub):
    headers = {"Content-Security-Policy": "connect-src 'self'; style-src 'none'"}
    page.goto(serve_app_page(site, scripted_hub.port, TOOLS_SCRIPT, headers=headers))
    assert f"Add ws://127.0.0.1:{scripted_hub.port} to connect-src" in wait_for_state(
        page, "blocked"
    )
    assert "connect-src" in page.get_by_role("status").inner_text()
    page.get_by_role("button", name="Hide").click()
    assert page.locator("tabrelay-badge").count() == 0


def test_invalid_registration_is_rejected_without_changing_tool_list(page, scripted_hub, page_url):
    page.goto(page_url)
    error_names = page.evaluate("""() => {
      const circular = {}; circular.self = circular;
      const execute = () => 1;
      const tools = [
        null, {name: "a"}, {name: "count", execute}, {name: "b", execute, circular},
      ];
      const getErrorName = (tool) => tabrelay.registerTool(tool).catch((error) => error.name);
      return Promise.all(tools.map(getErrorName));
    }""")
    assert error_names == ["TypeError", "TypeError", "InvalidStateError", "TypeError"]
    connection = scripted_hub.accept_connection().send_paired()
    connection.send_message("tools/list", id=1)
    assert [tool["name"] for tool in connection.receive_response()["result"]["tools"]] == [
        "count",
        "wait",
    ]


def test_session_in_released_storage_format_restores_id_and_key(page, site, scripted_hub, page_url):
    relay = f"ws://127.0.0.1:{scripted_hub.port}/"
    session = {
        "id": "stored-id",
        "inUse": False,
        "link": {"relay": relay, "room": "blue"},
        "pass": {"relay": relay, "key": "secret"},
        "paused": True,
    }
    page.goto(site.add_file("/blank", ""))
    page.evaluate("session => { sessionStorage['tabrelay.v1'] = JSON.stringify(session) }", session)
    page.goto(page_url)
    expected_query = {"tab": "stored-id", "load": ANY, "room": "blue", "key": "secret"}
    assert scripted_hub.accept_connection().query == expected_query
    assert page.evaluate("tabrelay.status.paused") is True
