"""Servers at a URL, through the bridge."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tests.support.peers import MODERN_VERSION, get_notes, get_relay_error, get_result_text
from tests.support.servers import (
    SDK_TOKEN,
    add_server,
    call_json_tool,
    run_sdk_server,
    wait_for_server,
)
from tests.support.waiting import find_free_port, wait_until

PROTOCOLS = {"legacy": "2025-11-25", "modern": MODERN_VERSION}
ELICITATION = {"elicitation": {}}


@pytest.fixture(params=PROTOCOLS)
def sdk_server(hub, request):
    """A server on the SDK, which was added to the hub before it started to listen."""
    port, era = find_free_port(), request.param
    hub.get_status()
    arguments = ["add", "wave", f"http://127.0.0.1:{port}/mcp", "--token-env", "WAVE"]
    added = hub.run_cli("server", *arguments, env={**os.environ, "WAVE": SDK_TOKEN})
    assert f"Nothing listens on port {port}" in added.stdout
    with run_sdk_server(port, era) as process:
        wait_for_server(hub, "wave", "ready")
        yield SimpleNamespace(process=process, protocol=PROTOCOLS[era])
    state_files = [path for path in (hub.home / "ports").rglob("*") if path.is_file()]
    assert not any(SDK_TOKEN.encode() in path.read_bytes() for path in state_files)


def start_hanging_call(client, token):
    request_id = client.start_call("hang", _meta={"progressToken": token})
    assert client.wait_for_message("notifications/progress")["params"]["progressToken"] == token
    return request_id


def test_sdk_server_results_errors_and_changes_are_forwarded(hub, sdk_server):
    client = hub.connect_client()
    details = call_json_tool(client, "about", route="é 1")
    assert (details["protocol"], details["route"]) == (sdk_server.protocol, "é 1")
    error = {"code": 4001, "message": "Start a task first", "data": {"needs": "taskRouteId"}}
    assert client.call("fail")["error"] == error
    assert len(get_result_text(client.call("big", {"size": 2_000_000}))) > 20_000
    client.call("grow", {"name": "fresh"})
    wait_until(lambda: "fresh" in client.list_tools())


def test_sdk_server_elicitation_reaches_only_its_own_client(hub, sdk_server):
    client, other = (hub.connect_client(capabilities=ELICITATION) for _ in range(2))
    start_hanging_call(other, "p")
    call_id, request = client.start_call("ask"), client.wait_for_message("elicitation/create")
    assert "_meta" not in request["params"]
    client.send({"id": request["id"], "result": {"action": "accept", "content": {"name": "A"}}})
    assert json.loads(get_result_text(client.wait_for_response(call_id))) == {"name": "A"}

    call_id = client.start_call("ask")
    client.send({"id": client.wait_for_message("elicitation/create")["id"], "result": 5})
    assert "error" in client.wait_for_response(call_id)


def test_sdk_server_call_is_cancelled_or_lost(hub, sdk_server):
    client = hub.connect_client()
    request_id = start_hanging_call(client, "p")
    client.send({"method": "notifications/cancelled", "params": {"requestId": request_id}})
    wait_until(lambda: call_json_tool(client, "about")["hanging"] == 0)

    request_id = start_hanging_call(client, "q")
    sdk_server.process.kill()
    assert get_relay_error(client.wait_for_response(request_id))["error"] == "outcome-unknown"
    wait_until(lambda: "Nothing listens" in wait_for_server(hub, "wave", "failed").detail)
    assert get_relay_error(client.call("about"))["error"] == "no-tab"


class SessionServerHandler(BaseHTTPRequestHandler):
    """A legacy server with sessions and no stream. A call's `status` selects the response."""

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        method, app = message["method"], self.server
        if self.headers["authorization"] != app.token:
            self.send_body(401, "")
        elif method == "initialize":
            app.sessions += 1
            self.send_result(
                message, {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            )
        elif self.headers["mcp-session-id"] != str(app.sessions):
            self.send_body(app.stale_session_status, "No valid session")
        elif method == "tools/list":
            self.send_result(
                message, {"tools": [{"name": "do", "inputSchema": {"type": "object"}}]}
            )
        elif method == "tools/call":
            app.versions.append(self.headers["mcp-protocol-version"])
            if status := message["params"]["arguments"].get("status"):
                self.send_body(status, "Not\nnow")
            else:
                self.send_result(
                    message, {"content": [{"type": "text", "text": "half \ud83d"}], "x": 1}
                )
        else:
            self.send_body(202, "") if "id" not in message else self.send_result(message, {})

    def do_GET(self):
        self.send_body(405, "")

    def do_DELETE(self):
        self.send_body(405, "")

    def send_result(self, message, result):
        self.send_body(200, json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}))

    def send_body(self, status, body):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("mcp-session-id", str(self.server.sessions))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def app():
    with ThreadingHTTPServer(("127.0.0.1", 0), SessionServerHandler) as server:
        server.token, server.sessions, server.versions = "Bearer t-1234", 0, []
        server.stale_session_status = 404
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def test_http_error_reports_whether_call_was_sent(hub, app):
    url = f"http://127.0.0.1:{app.server_port}/mcp"
    add_server(hub, "app", url=url, headers={"Authorization": app.token})
    client = hub.connect_client()
    expected = {"content": [{"type": "text", "text": "half \ufffd"}], "x": 1}
    assert client.call("do")["result"] == expected
    assert client.call("do", {"status": 403})["error"]["message"] == "HTTP 403 Forbidden: Not now"
    assert get_relay_error(client.call("do", {"status": 504}))["error"] == "outcome-unknown"
    assert app.versions == ["2025-06-18"] * 3

    app.token = "Bearer another"
    assert get_relay_error(client.call("do"))["error"] == "no-tab"
    assert "HTTP 401" in wait_for_server(hub, "app", "failed").detail
    assert len(app.versions) == 3


@pytest.mark.parametrize("status", [400, 404, 410])
def test_stale_session_call_runs_once_in_new_session(hub, app, status):
    app.stale_session_status = status
    url = f"http://127.0.0.1:{app.server_port}/mcp"
    add_server(hub, "app", url=url, headers={"Authorization": app.token})
    client = hub.connect_client()
    assert client.call("do", {"status": 400})["error"]["message"].startswith("HTTP 400")
    assert app.sessions == 1, "an error about one request ended the session"

    app.sessions += 1
    response = client.call("do")
    assert get_result_text(response) == "half \ufffd"
    assert "begun a new session" in get_notes(response)[0]
    assert len(app.versions) == 2
