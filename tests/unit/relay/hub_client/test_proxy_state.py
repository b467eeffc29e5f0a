import json
from array import array

import pytest

from relay.hub_client.proxy_state import ProxyState
from relay.protocol.hub.handshake import HandshakeRequest
from relay.protocol.hub.proxy_frames import FRAME_HEADER, LINE_NUMBER_FORMAT, STOPPED_MARKER
from relay.protocol.lines import INCOMPLETE_MARKER, RETAINED_END_BYTES
from tests.support.peers import META_PREFIX, MODERN_VERSION, get_relay_error

BUFFER_BYTES = 64
MAX_STORED_LINE_BYTES = 2000


@pytest.fixture
def state():
    return create_connected_state()


def create_connected_state():
    state = ProxyState(HandshakeRequest("stdio"), BUFFER_BYTES, MAX_STORED_LINE_BYTES)
    assert state.start_connection() == b"\n"
    return state


def encode_request(request_id, method="tools/call", **params):
    return json.dumps({"id": request_id, "method": method, "params": params}).encode() + b"\n"


def encode_frame(lines=b"", line_numbers=(), session_state=b""):
    numbers = array(LINE_NUMBER_FORMAT, line_numbers).tobytes()
    header = FRAME_HEADER.pack(len(lines), len(numbers), len(session_state))
    return header + lines + numbers + session_state


def receive_data(state, data):
    """Pass `data` to `state` as a socket would, and return the output for the client."""
    output = b""
    while data:
        buffer = state.get_receive_buffer()
        size = min(len(buffer), len(data))
        assert size > 0
        buffer[:size], data = data[:size], data[size:]
        output += b"".join(state.process_output(size))
    return output


def decode_lines(data):
    return [json.loads(line) for line in data.splitlines()]


def get_error_codes(data):
    return {response["id"]: get_relay_error(response)["error"] for response in decode_lines(data)}


def test_input_is_forwarded_without_copy(state):
    chunk = encode_request(1) + b'{"id": 2'
    assert state.process_input(chunk) is chunk


def test_frames_split_at_any_byte_give_same_result():
    large_line = b"x" * 3 * BUFFER_BYTES + b"\n"
    data = (
        encode_frame(b"first\n", [0, 1])
        + encode_frame(session_state=b'{"name": "ada"}')
        + encode_frame(large_line, [3])
        + encode_frame(b"a\nb\n")
    )
    splits = [[data[:index], data[index:]] for index in range(len(data))]
    single_bytes = [bytes([byte]) for byte in data]
    for chunks in [*splits, single_bytes]:
        state = create_connected_state()
        state.process_input(encode_request(1) + encode_request(2) + encode_request(3))
        output = b"".join(receive_data(state, chunk) for chunk in chunks)
        assert output == b"first\n" + large_line + b"a\nb\n"
        assert state.handshake.state == '{"name": "ada"}'
        assert get_error_codes(state.recover_requests()) == {2: "outcome-unknown"}


def test_crash_with_partial_frame_ignores_frame():
    frame = encode_frame(b"response\n", [0, 1], b'{"name": "ada"}')
    for size in range(len(frame)):
        state = create_connected_state()
        state.process_input(encode_request(1))
        assert receive_data(state, frame[:size]) == b""
        assert get_error_codes(state.recover_requests()) == {1: "outcome-unknown"}
        assert state.handshake.state == ""
        assert state.start_connection() == b"\n"
        assert receive_data(state, encode_frame(b"next\n")) == b"next\n"


def test_crash_resends_only_requests_that_are_not_calls(state):
    list_request = encode_request(2, "tools/list")
    state.process_input(encode_request(1) + list_request)
    assert get_error_codes(state.recover_requests()) == {1: "outcome-unknown"}
    assert state.start_connection() == b"\n" + list_request
    receive_data(state, encode_frame(line_numbers=[0, 1]))
    assert not state.has_pending_lines


def test_retried_lines_precede_queued_lines(state):
    state.track_lines([encode_request(1, "ping").rstrip()])
    state.queue_line(encode_request(2).rstrip())
    assert state.recover_requests() == b""
    assert state.start_connection() == b"\n" + encode_request(1, "ping") + encode_request(2)


def test_crash_with_call_in_batch_responds_to_every_member(state):
    state.process_input(b"[%b,%b]\n" % (encode_request(1)[:-1], encode_request(2, "ping")[:-1]))
    [responses] = decode_lines(state.recover_requests())
    assert [response["id"] for response in responses] == [1, 2]
    assert not state.has_queued_lines


def test_crash_response_includes_cause_and_call_number(state):
    state.process_input(
        encode_request("a", _meta={META_PREFIX + "protocolVersion": MODERN_VERSION})
    )
    receive_data(state, encode_frame(session_state=b"""{"open_calls": {"'a'": 41}}"""))
    [response] = decode_lines(state.recover_requests("The hub is suspended."))
    assert get_relay_error(response)["call"] == 41
    assert get_relay_error(response)["message"].startswith("The hub is suspended.")
    assert response["result"]["resultType"] == "complete"


def test_crash_with_partial_line_sends_complete_line_to_next_hub():
    line, next_line = encode_request(1), encode_request(2)
    for index in range(1, len(line) - 1):
        state = create_connected_state()
        state.process_input(line[:index])
        assert state.recover_requests() == b""
        assert state.start_connection() == b"\n"
        assert state.process_input(line[index:-1]) == b""
        assert state.process_input(b"\n" + next_line) == line + next_line
        receive_data(state, encode_frame(line_numbers=[0, 2]))
        assert get_error_codes(state.recover_requests()) == {1: "outcome-unknown"}


def test_crash_with_partial_oversize_line_sends_marked_ends(state):
    line = encode_request(1, data="x" * 2 * MAX_STORED_LINE_BYTES)
    state.process_input(line[:-10])
    assert state.recover_requests() == b""
    state.start_connection()
    assert (
        state.process_input(line[-10:])
        == INCOMPLETE_MARKER + line[:RETAINED_END_BYTES] + line[-RETAINED_END_BYTES - 1 :]
    )


def test_crash_with_pending_oversize_call_responds_once(state):
    line = encode_request(1, data="x" * 2 * MAX_STORED_LINE_BYTES)
    assert state.process_input(line[:10]) + state.process_input(line[10:]) == line
    assert get_error_codes(state.recover_requests()) == {1: "outcome-unknown"}
    assert state.start_connection() == b"\n"


def test_crash_with_pending_oversize_non_call_sends_marked_ends(state):
    line = encode_request(1, "ping", data="x" * 2 * MAX_STORED_LINE_BYTES)
    state.process_input(line[:10])
    state.process_input(line[10:])
    assert state.recover_requests() == b""
    assert (
        state.start_connection()
        == b"\n" + INCOMPLETE_MARKER + line[:RETAINED_END_BYTES] + line[-RETAINED_END_BYTES - 1 :]
    )


def test_stopped_marker_preserves_output_and_session_state(state):
    receive_data(state, encode_frame(session_state=b'{"name": "ada"}'))
    assert not state.is_hub_stopped
    assert receive_data(state, encode_frame(b"last\n", [0], STOPPED_MARKER)) == b"last\n"
    assert state.is_hub_stopped
    assert state.handshake.state == '{"name": "ada"}'
    assert state.recover_requests() == b""
    assert not state.is_hub_stopped


def test_rejected_requests_get_busy_and_are_not_resent(state):
    state.recover_requests()
    state.queue_line(encode_request(1).rstrip())
    assert get_error_codes(state.reject_queued_lines("Suspended.")) == {1: "busy"}
    line = encode_request(3)
    responses = state.reject_input(encode_request(2) + line[:5], "Suspended.")
    assert get_error_codes(responses) == {2: "busy"}
    assert state.start_connection() == b"\n"
    assert state.process_input(line[5:]) == line


def test_large_buffer_is_reused_until_small_frame(state):
    receive_data(state, encode_frame(b"x" * 2 * BUFFER_BYTES))
    assert len(state.get_receive_buffer()) > 2 * BUFFER_BYTES
    receive_data(state, encode_frame(b"x"))
    assert len(state.get_receive_buffer()) == BUFFER_BYTES


def test_release_large_buffer_preserves_incomplete_frame(state):
    lines = b"x" * 2 * BUFFER_BYTES
    frame = encode_frame(lines)
    receive_data(state, frame[:-1])
    state.release_large_buffer()
    assert receive_data(state, frame[-1:]) == lines
    state.release_large_buffer()
    assert len(state.get_receive_buffer()) == BUFFER_BYTES
