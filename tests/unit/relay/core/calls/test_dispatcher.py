"""The dispatcher's handling of progress, invalid responses and unsent requests."""

import pytest

from relay.protocol.jsonrpc import INTERNAL_ERROR
from tests.support.core_harness import get_error_code
from tests.support.peers import create_text_result, get_relay_error, get_result_text


@pytest.fixture
def tab(core):
    return core.connect_tab(["edit"], is_deferring=True)


@pytest.fixture
def client(core, tab):
    return core.connect_client()


@pytest.fixture
def request_id(client):
    return client.start_request("tools/call", {"name": "edit", "_meta": {"progressToken": "token"}})


def report_not_sent(tab, can_retry):
    request = tab.pending_requests.pop(tab.calls[-1]["id"])
    request.handler.on_not_sent(request, "the session expired", can_retry=can_retry)


def test_progress_is_forwarded_only_when_increasing_and_without_mistyped_fields(
    tab, client, request_id
):
    for params in (
        {"progress": 1, "total": 4, "message": "Started"},
        {"progress": 1},
        {"progress": "2"},
        {"progress": 1 << 63},
        {"progress": 2.5, "total": "4", "message": 5},
    ):
        token = tab.calls[0]["params"]["_meta"]["progressToken"]
        tab.handle_notification("notifications/progress", {"progressToken": token, **params})
    assert [message["params"] for message in client.list_received("notifications/progress")] == [
        {"progressToken": "token", "progress": 1, "total": 4, "message": "Started"},
        {"progressToken": "token", "progress": 2.5},
    ]


def test_log_message_is_forwarded_at_or_above_client_level(tab, client, request_id):
    client.request("logging/setLevel", {"level": "warning"})
    client.start_call("edit")
    for level in ("info", "warning", "error"):
        tab.handle_notification("notifications/message", {"level": level, "data": "text"})
    messages = client.list_received("notifications/message")
    assert [message["params"]["level"] for message in messages] == ["warning", "error"]


def test_unsent_request_is_retried_once(tab, client, request_id):
    report_not_sent(tab, can_retry=True)
    assert (client.find_response(request_id), len(tab.calls)) == (None, 2)
    report_not_sent(tab, can_retry=True)
    assert (get_error_code(client.find_response(request_id)), len(tab.calls)) == ("no-tab", 2)


def test_unsent_request_without_retry_is_rejected(tab, client, request_id):
    report_not_sent(tab, can_retry=False)
    error = get_relay_error(client.find_response(request_id))
    assert (error["message"], len(tab.calls)) == ("Not sent: the session expired", 1)


def test_response_with_invalid_json_reports_that_call_ran(tab, client, request_id):
    tab.handle_message(b'{"id":%d,"result":{"a":undefined}}' % tab.calls[0]["id"])
    error = client.find_response(request_id)["error"]
    assert error["code"] == INTERNAL_ERROR
    assert error["message"].startswith("The call ran")


def test_late_response_replaces_unknown_outcome(tab, client, request_id):
    tab.close_connection()
    error = get_relay_error(client.find_response(request_id))
    assert error["error"] == "outcome-unknown"
    tab.open_connection()
    tab.send_result(tab.calls[0], create_text_result("late"))
    assert get_result_text(client.call("relay_result", call=error["call"])) == "late"
    assert len(tab.calls) == 1
