"""Roots for a server that requests them outside any call."""

import pytest

from relay.core.calls.roots import APPLY_SECONDS, CLIENT_TIMEOUT_SECONDS
from tests.support.core_harness import get_error_code

FIRST_ROOT, SECOND_ROOT = {"uri": "file:///first"}, {"uri": "file:///second"}


@pytest.fixture
def server(core):
    server = core.connect_tab(["read"], app="files", kind="server", room=None)
    server.roots_results = []
    server.notify_roots_changed = lambda: request_roots(core, server)
    return server


def request_roots(core, server):
    core.relay.roots.request_roots(server, lambda result, _: server.roots_results.append(result))


def connect_roots_client(core, **options):
    client = core.connect_client(capabilities={"roots": {}}, **options)
    client.send_notification("notifications/initialized")
    return client


def send_roots(client, roots):
    client.respond(client.list_received("roots/list")[-1], result={"roots": roots})


def test_client_roots_are_requested_only_after_server_requests_them(core, server):
    client = connect_roots_client(core)
    core.advance_time(1)
    assert client.list_received("roots/list") == []
    request_roots(core, server)
    assert len(client.list_received("roots/list")) == 1


def test_roots_of_all_clients_are_merged_without_invalid_entries(core, server):
    clients = [connect_roots_client(core) for _ in range(2)]
    request_roots(core, server)
    send_roots(clients[0], [FIRST_ROOT, {"uri": 5}, "text"])
    assert server.roots_results == []
    send_roots(clients[1], [FIRST_ROOT, SECOND_ROOT])
    assert server.roots_results == [{"roots": [FIRST_ROOT, SECOND_ROOT]}]


def test_client_that_does_not_respond_has_no_roots_after_timeout(core, server):
    connect_roots_client(core)
    request_roots(core, server)
    core.advance_time(CLIENT_TIMEOUT_SECONDS)
    assert server.roots_results == [{"roots": []}]


def test_http_client_roots_are_not_requested(core, server):
    client = connect_roots_client(core, token_id="guest:1")
    request_roots(core, server)
    assert (client.list_received("roots/list"), server.roots_results) == ([], [{"roots": []}])


def test_call_waits_until_server_has_applied_roots(core, server):
    client = connect_roots_client(core)
    request_roots(core, server)
    request_id = client.start_call("read")
    send_roots(client, [FIRST_ROOT])
    assert server.calls == []
    core.advance_time(APPLY_SECONDS * 2)
    assert get_error_code(client.find_response(request_id)) is None


def test_changed_client_roots_reach_server(core, server):
    client = connect_roots_client(core)
    request_roots(core, server)
    send_roots(client, [FIRST_ROOT])
    client.send_notification("notifications/roots/list_changed")
    send_roots(client, [SECOND_ROOT])
    assert server.roots_results == [{"roots": [FIRST_ROOT]}, {"roots": [SECOND_ROOT]}]
