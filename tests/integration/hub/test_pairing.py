"""Authorization of tabs, and their assignment to rooms and clients."""

import json
import re
import socket
from urllib.request import ProxyHandler, Request, build_opener

import psutil
import pytest
from websockets.exceptions import InvalidStatus

from relay.protocol.hub.commands import AssignTab, CreateLink, MoveTab, UnpairTab
from tests.support.peers import STREET_ORIGIN, get_relay_error, get_result_text
from tests.support.waiting import wait_until

ORIGIN = "https://app.test"
open_url = build_opener(ProxyHandler({})).open


def assert_rejected(hub, **options):
    with pytest.raises(InvalidStatus, match="403"):
        hub.connect_tab(**options)


def test_untrusted_origin_is_listed_once_with_attempt_count(hub):
    hub.connect_client()
    for _ in range(3):
        assert_rejected(hub, origin=ORIGIN, id="a")
    assert [(entry.origin, entry.attempts) for entry in hub.get_status().rejected_origins] == [
        (ORIGIN, 3)
    ]
    assert f"tabrelay allow {ORIGIN}" in hub.run_cli("status").stdout


def test_allowed_origin_survives_hub_restart(hub):
    client = hub.connect_client()
    assert_rejected(hub, origin=ORIGIN, id="a")
    assert hub.run_cli("allow", "HTTPS://App.test:443/page").returncode == 0
    hub.kill_hub()
    hub.connect_tab(["draw"], origin=ORIGIN, id="a")
    assert (hub.get_status().rejected_origins, get_result_text(client.call("draw"))) == ([], "draw")
    assert client.get_status()["link"] == f"{ORIGIN}/?relay=ws://127.0.0.1:{hub.port}"


def test_revocation_disconnects_tab_and_removes_its_tools(hub):
    client = hub.connect_client()
    hub.run_command("allow", ORIGIN)
    tab = hub.connect_tab(["draw"], origin=ORIGIN, id="a")
    assert hub.run_cli("revoke", ORIGIN).returncode == 0
    assert tab.wait_for_close_code() == 4003
    assert "draw" not in client.list_tools()
    assert_rejected(hub, origin=ORIGIN, id="a")


def test_revocation_without_hub_removes_tools_and_overrides_profile(hub):
    hub.connect_tab(["undo"])
    hub.run_cli("stop")
    hub.run_cli("revoke", STREET_ORIGIN)
    assert "undo" not in hub.connect_client().list_tools()
    assert_rejected(hub, origin=STREET_ORIGIN)


def test_similar_origins_are_rejected(hub):
    hub.get_status()
    similar_origins = [
        "null",
        "",
        "http://3dstreet.app",
        f"{STREET_ORIGIN}.evil.test",
        f"{STREET_ORIGIN}:8443",
        f"{STREET_ORIGIN}/",
    ]
    for origin in similar_origins:
        assert_rejected(hub, origin=origin)


def test_allow_rejects_null_wildcard_and_shared_origins(hub):
    hub.get_status()
    for origin in ("null", "*", "https://*.test", "https://cdn.jsdelivr.net"):
        assert hub.run_cli("allow", origin).returncode != 0


def test_hub_listens_only_on_loopback(hub):
    connections = psutil.Process(hub.get_status().pid).net_connections()
    assert {entry.laddr.ip for entry in connections} <= {"127.0.0.1", "::1"}


def test_page_script_is_served_only_for_loopback_host_header(hub):
    hub.get_status()
    url = f"http://127.0.0.1:{hub.port}/tabrelay.js"
    with open_url(url) as response:
        assert response.headers["Content-Type"].startswith("text/javascript")
        assert b"registerTool" in response.read()
    with pytest.raises(OSError, match="403"):
        open_url(Request(url, headers={"Host": f"rebound.test:{hub.port}"}))


def test_non_http_request_is_not_upgraded(hub):
    hub.get_status()
    with socket.create_connection(("127.0.0.1", hub.port)) as connection:
        connection.sendall(b"\x16\x03\x01 nonsense\r\n\r\n")
        assert b"101" not in connection.recv(100)


def test_pairing_code_is_single_use_and_its_key_survives_restart(hub):
    client = hub.connect_client("--room", "red")
    link = hub.send_command(CreateLink(f"{ORIGIN}/app?x=1", "red"))
    code = re.fullmatch(rf"{ORIGIN}/app\?x=1&relay=.*&room=red#tabrelay-code=(\w+)", link)[1]
    tab = hub.connect_tab(["draw"], origin=ORIGIN, id="a", code=code)
    key = tab.wait_for_message("tabrelay/paired")["params"]["key"]
    assert_rejected(hub, origin=ORIGIN, id="b", code=code)
    assert_rejected(hub, origin="https://other.test", id="a", key=key)
    hub.kill_hub()
    reconnected_tab = hub.connect_tab(["draw"], origin=ORIGIN, id="a", key=key)
    assert get_result_text(client.call("draw")) == "draw"
    client.get_status()
    stored_bytes = b"".join(path.read_bytes() for path in hub.home.rglob("*") if path.is_file())
    for secret in (code, key):
        assert secret not in json.dumps(client.messages)
        assert secret.encode() not in stored_bytes
    hub.send_command(UnpairTab(reconnected_tab.source))
    assert reconnected_tab.wait_for_close_code() == 4001
    assert_rejected(hub, origin=ORIGIN, id="a", key=key)


def test_local_program_tools_are_not_cached(hub):
    hub.connect_tab(["draw"], origin=None)
    assert hub.get_status().sources[0].app == "local program"
    hub.run_cli("stop")
    assert "draw" not in hub.connect_client().list_tools()


def test_moved_tab_keeps_room_after_restart(hub):
    client = hub.connect_client(env={"TABRELAY_HOME": str(hub.home), "TABRELAY_ROOM": "red"})
    tab = hub.connect_tab(["undo"])
    assert "room red" in get_relay_error(client.call("undo"))["message"]
    hub.send_command(MoveTab(tab.source, "red"))
    assert get_result_text(client.call("undo")) == "undo"
    hub.run_cli("stop")
    hub.connect_tab(["undo"])
    assert get_result_text(client.call("undo")) == "undo"


def test_assigned_tab_receives_calls(hub):
    client = hub.connect_client()
    first_tab, second_tab = hub.connect_tab(["draw"], id="a"), hub.connect_tab(["draw"], id="b")
    assert get_relay_error(client.call("draw"))["error"] == "ambiguous-tab"
    hub.send_command(AssignTab(hub.get_status().clients[0].id, second_tab.source))
    client.call("draw")
    assert (len(first_tab.calls), len(second_tab.calls)) == (0, 1)


def test_reconnecting_tab_replaces_half_open_connection(hub):
    client, old_tab = hub.connect_client(), hub.connect_tab(["draw"], id="a")
    new_tab = hub.connect_tab(["draw"], id="a", wait=False)
    assert old_tab.wait_for_close_code() == 4002
    client.call("draw")
    assert len(new_tab.calls) == 1


def test_reported_url_of_other_origin_is_not_used_in_link(hub):
    client, new_tab = hub.connect_client(), hub.connect_tab(["draw"], id="a")
    state = {"title": "Editor", "url": f"{STREET_ORIGIN}.evil.test/", "visible": False}
    new_tab.send({"method": "tabrelay/state", "params": state})
    wait_until(lambda: client.get_status()["tabs"][0]["title"] == "Editor")
    assert "evil" not in client.get_status()["link"]


def test_corrupt_trust_file_keeps_origin_revoked(hub):
    hub.run_cli("revoke", STREET_ORIGIN)
    path = hub.home / "trust.json"
    path.write_bytes(corrupt_bytes := path.read_bytes()[:-5])
    assert "trust.json is damaged" in hub.get_status().errors[0]
    assert_rejected(hub, origin=STREET_ORIGIN)
    assert hub.run_cli("allow", ORIGIN).returncode == 1
    assert path.read_bytes() == corrupt_bytes
