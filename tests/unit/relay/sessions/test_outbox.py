import pytest

from relay.sessions.outbox import Outbox


class RecordingTransport:
    def __init__(self):
        self.messages = []

    def send_message(self, chunks, acknowledged_line):
        self.messages.append((b"".join(chunks), acknowledged_line))


@pytest.fixture
def transport():
    return RecordingTransport()


@pytest.fixture
def outbox(transport):
    return Outbox(transport)


@pytest.mark.parametrize(("response", "expected"), [([b"{", b"}"], b"{}"), ([], b"")])
def test_finish_line_outside_batch_acknowledges_immediately(outbox, transport, response, expected):
    outbox.add_batch_member(3, "request")
    outbox.finish_line(3, response, "request")
    assert transport.messages == [(expected, 3)]


def test_batch_sends_one_array_after_last_member(outbox, transport):
    outbox.start_batch(3, "batch")
    for member in ("first", "second", "cancelled"):
        outbox.add_batch_member(3, member)
    outbox.finish_line(3, [b'{"id":', b"2}"], "second")
    outbox.finish_line(3, [], "batch")
    outbox.finish_line(3, [], "cancelled")
    assert (transport.messages, outbox.is_batch(3)) == ([], True)
    outbox.finish_line(3, [b'{"id":1}'], "first")
    assert (transport.messages, outbox.is_batch(3)) == ([(b'[{"id":2},{"id":1}]', 3)], False)


def test_batch_includes_response_without_member(outbox, transport):
    outbox.start_batch(3, "batch")
    outbox.finish_line(3, [b"{}"])
    assert transport.messages == []
    outbox.finish_line(3, [], "batch")
    assert transport.messages == [(b"[{}]", 3)]


def test_batch_without_responses_only_acknowledges_line(outbox, transport):
    outbox.start_batch(3, "batch")
    outbox.finish_line(3, [], "batch")
    assert transport.messages == [(b"", 3)]


def test_open_batch_does_not_delay_other_lines(outbox, transport):
    outbox.start_batch(3, "batch")
    outbox.finish_line(4, [b"{}"])
    assert transport.messages == [(b"{}", 4)]
