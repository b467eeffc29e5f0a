import json
import socket
import stat

import psutil
import pytest

from relay.protocol.hub.commands import FlushHistory
from relay.storage import tokens
from relay.util.errors import UserError
from tests.support.peers import (
    MODERN_VERSION,
    create_tool,
    get_relay_error,
    get_result_text,
    skip_response,
)
from tests.support.waiting import TIMEOUT_SECONDS, wait_until

INITIALIZE_REQUEST = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}


def get_initialize_status(gateway, secret):
    return gateway.send_request(INITIALIZE_REQUEST, {"Authorization": f"Bearer {secret}"}).status


def test_request_without_valid_token_gets_401(hub, start_gateway):
    gateway = start_gateway(token=None)
    secret = gateway.token
    for authorization in (
        None,
        "",
        "Bearer",
        "Bearer ",
        f"Basic {secret}",
        secret,
        f"Bearer {secret}é",
    ):
        for method in ("POST", "GET", "DELETE"):
            response = gateway.send_request(
                INITIALIZE_REQUEST, {"Authorization": authorization}, method
            )
            assert response.status == 401
            assert response.getheader("WWW-Authenticate").startswith("Bearer")
            assert secret not in json.dumps(response.body)
    assert get_initialize_status(gateway, secret[:-1]) == 401
    path_with_token = f"/mcp?access_token={secret}"
    assert (
        gateway.send_request(
            INITIALIZE_REQUEST, {"Authorization": None}, path=path_with_token
        ).status
        == 401
    )
    assert hub.get_status().clients == []
    assert (
        gateway.send_request(INITIALIZE_REQUEST, {"Authorization": f"bearer {secret}"}).status
        == 200
    )


def test_request_with_foreign_host_or_origin_is_rejected(start_gateway):
    gateway = start_gateway("--public-host", "desk.test")
    for header, value, status in (
        ("Host", "localhost:9", 200),  # forwarded from another port
        ("Host", "[::1]:9", 200),
        ("Host", "DESK.test", 200),
        ("Host", "other.test", 421),
        ("Host", "localhost.other.test", 421),
        ("Host", "other.test@localhost", 421),
        ("Host", "192.0.2.1", 421),
        ("Origin", "http://localhost:6274", 200),
        ("Origin", "https://other.test", 403),
        ("Origin", "http://127.0.0.1.other.test", 403),
        ("Origin", "null", 403),
        ("Origin", "", 403),
    ):
        assert gateway.send_request(INITIALIZE_REQUEST, {header: value}).status == status, value


def test_token_secret_is_absent_from_files_output_and_hub_environment(hub, start_gateway, home):
    stored_secret = hub.run_cli("token", "create", "ada").stdout.strip()
    gateway = start_gateway()
    hub.connect_tab(["read"])
    for secret in (gateway.token, stored_secret):
        assert get_result_text(gateway.connect_client(token=secret).call("read")) == "read"
    hub.send_command(FlushHistory())
    hub_process = psutil.Process(hub.get_status().pid)
    assert {client.name for client in hub.get_status().clients} == {"test", "test (ada)"}
    gateway.close()

    files = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    visible_text = (
        gateway.output + str(hub_process.environ()) + hub.run_cli("token", "list", "--json").stdout
    )
    for secret in (gateway.token, stored_secret):
        assert secret not in visible_text and not any(secret.encode() in data for data in files)
    assert stat.S_IMODE((home / "tokens.json").stat().st_mode) == 0o600


def test_restricted_token_reaches_only_permitted_tools(hub, start_gateway):
    gateway = start_gateway()
    tab = hub.connect_tab([create_tool("read", "read"), "paint"], id="one")
    hub.connect_tab(["other"], id="two", room="studio", origin=None)
    reader_secret = hub.run_cli("token", "create", "reader", "--read-only").stdout.strip()
    guest_secret = hub.run_cli("token", "create", "guest", "--room", "studio").stdout.strip()
    for protocol in ("2025-11-25", MODERN_VERSION):
        client = gateway.connect_client(token=reader_secret, protocol=protocol)
        assert "paint" not in client.list_tools() and get_result_text(client.call("read")) == "read"
        assert get_relay_error(client.call("paint"))["error"] == "read-only"
        assert get_relay_error(client.call("relay_call", {"tool": "paint"}))["error"] == "read-only"
        client = gateway.connect_client(token=guest_secret, protocol=protocol)
        assert get_result_text(client.call("other")) == "other" and "error" in client.call("read")
    assert {call["name"] for call in tab.calls} == {"read"}


def test_session_of_other_token_gets_404(start_gateway):
    gateway, reader_secret = start_gateway(), tokens.create_token("reader", read_only=True)
    other_token_headers = gateway.connect_client().headers | {
        "Authorization": f"Bearer {reader_secret}"
    }
    for method in ("POST", "GET", "DELETE"):
        assert (
            gateway.send_request({"id": 1, "method": "ping"}, other_token_headers, method).status
            == 404
        )


def test_token_list_shows_restrictions(hub):
    hub.run_cli("token", "create", "reader", "--read-only")
    hub.run_cli("token", "create", "guest", "--room", "studio")
    rows = [line.split()[:3] for line in hub.run_cli("token", "list").stdout.splitlines()]
    assert rows[1:] == [["reader", "read", "-"], ["guest", "read,", "write"]]


def test_read_only_gateway_restricts_every_token(hub, start_gateway):
    gateway = start_gateway("--read-only")
    hub.connect_tab(["paint"])
    for secret in (gateway.token, tokens.create_token("writer")):
        assert (
            get_relay_error(gateway.connect_client(token=secret).call("paint"))["error"]
            == "read-only"
        )


def test_revocation_ends_open_calls_streams_and_partial_requests(hub, start_gateway):
    gateway, secret = start_gateway(), tokens.create_token("ada")
    tab = hub.connect_tab(["work"], id="one", handlers={"work": skip_response})
    client, other_client = gateway.connect_client(token=secret), gateway.connect_client()
    client.open_stream()
    request_id = client.start_call("work")
    request = tab.wait_for_message("tools/call")
    slow_connection, body = gateway.create_connection(), json.dumps(INITIALIZE_REQUEST).encode()
    headers = {"Authorization": f"Bearer {secret}", "Content-Length": str(len(body))}
    slow_connection.request("POST", "/mcp", body[:5], gateway.create_headers(headers))

    assert hub.run_cli("token", "revoke", "ada").returncode == 0
    assert "revoked" in get_relay_error(client.wait_for_response(request_id))["message"]
    assert tab.wait_for_message("notifications/cancelled")["params"]["requestId"] == request["id"]
    wait_until(lambda: "GET" in client.closed_streams, "the stream to close")
    slow_connection.send(body[5:])
    assert slow_connection.getresponse().status == 401
    slow_connection.close()
    assert other_client.request("ping")["result"] == {}


def test_token_change_applies_to_next_request(start_gateway):
    gateway = start_gateway()
    for _ in range(5):
        secret = tokens.create_token("ada")
        assert get_initialize_status(gateway, secret) == 200
        tokens.revoke_token("ada")
        assert get_initialize_status(gateway, secret) == 401


def test_damaged_token_file_rejects_stored_tokens(start_gateway, home):
    gateway, secret = start_gateway(), tokens.create_token("ada", read_only=True)
    path = home / "tokens.json"
    path.write_text(path.read_text().replace("read_only", "readonly"))
    assert get_initialize_status(gateway, secret) == 401
    assert "damaged" in gateway.read_output_line("tabrelay:")
    assert get_initialize_status(gateway, gateway.token) == 200


def test_token_create_rejects_duplicate_name():
    tokens.create_token("ada")
    with pytest.raises(UserError, match="There is a token named ada"):
        tokens.create_token("ada")


def test_token_revoke_given_secret_fails_without_printing_it(hub):
    secret = tokens.create_token("ada")
    process = hub.run_cli("token", "revoke", secret)
    assert (
        process.returncode == 1 and "token list" in process.stderr and secret not in process.stderr
    )


def test_token_create_rejects_control_characters(hub):
    assert hub.run_cli("token", "create", "a\x1b[31m").returncode == 2


def test_oversized_headers_get_400(start_gateway):
    with socket.create_connection(start_gateway().address, TIMEOUT_SECONDS) as sock:
        sock.sendall(b"POST /mcp HTTP/1.1\r\nX-Long: " + b"a" * (64 << 10))
        assert sock.recv(100).startswith(b"HTTP/1.1 400")
