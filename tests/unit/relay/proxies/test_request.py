import asyncio
from contextlib import ExitStack

import pytest
from starlette.requests import ClientDisconnect, Request

from relay.protocol.limits import MAX_MESSAGE_BYTES
from relay.proxies.http.request import HttpRequest
from relay.proxies.http.responses import HttpError
from tests.support.waiting import TIMEOUT_SECONDS

DISCONNECT_EVENT = {"type": "http.disconnect"}


def create_body_event(body, *, is_last=False):
    return {"type": "http.request", "body": body, "more_body": not is_last}


def create_request(events=(), headers=()):
    remaining_events = list(events)

    async def receive_event():
        return remaining_events.pop(0)

    scope = {"type": "http", "method": "POST", "path": "/mcp", "headers": headers}
    return HttpRequest(Request(scope, receive_event), ExitStack())


def test_repeated_header_values_are_joined():
    request = create_request(headers=[(b"host", b"localhost"), (b"host", b"other.test")])
    assert request.headers == {"host": "localhost, other.test"}


async def test_read_body_reserves_each_chunk():
    request = create_request([create_body_event(b"ab"), create_body_event(b"c", is_last=True)])
    reserved_sizes = []
    assert await request.read_body(reserved_sizes.append) == b"abc"
    assert (reserved_sizes, request.received_bytes) == ([2, 1], 3)


async def test_read_body_without_content_length_stops_at_size_limit():
    request = create_request([create_body_event(bytes(MAX_MESSAGE_BYTES // 4))] * 8)
    with pytest.raises(HttpError) as raised:
        await request.read_body(lambda size: None)
    assert (raised.value.status, request.received_bytes) == (413, MAX_MESSAGE_BYTES * 5 // 4)


async def test_read_body_after_disconnect_raises():
    request = create_request([create_body_event(b"ab"), DISCONNECT_EVENT])
    with pytest.raises(ClientDisconnect):
        await request.read_body(lambda size: None)
    assert request.received_bytes == 2


async def test_watch_disconnect_skips_unread_body():
    request = create_request([create_body_event(b"", is_last=True), DISCONNECT_EVENT])
    disconnected = asyncio.Event()
    request.watch_disconnect(disconnected.set)
    assert await asyncio.wait_for(disconnected.wait(), TIMEOUT_SECONDS)
