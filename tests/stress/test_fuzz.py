"""Random and corrupt input for the project's parsers."""

import json
import random
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.frames import Frame, Opcode

from relay.hub_client.control_client import ControlClient
from relay.hub_client.launcher import connect_to_hub
from relay.protocol import jsonrpc
from relay.protocol.hub import commands
from relay.protocol.hub.handshake import HandshakeRequest
from relay.protocol.lines import OVERSIZE_MARKER, LineBuffer
from relay.sources.tabs.frames import FrameError, FrameReader
from tests.support.core_harness import CoreHarness, get_error_code
from tests.support.peers import META_PREFIX, MODERN_VERSION

PROTOCOL_TOKENS = """
    id method params result error code message name arguments _meta uri cursor level content type
    text isError structuredContent resultType input_required inputRequests requestState undo
    inputResponses requestId progressToken progress total tool tab call tools inputSchema object
    annotations properties required nextCursor notifications ref protocolVersion capabilities data
    clientInfo confirm offset wait tabrelay/call relay_call relay_result tabrelay: image
""".split()  # noqa: SIM905
PROTOCOL_TOKENS += [
    MODERN_VERSION,
    META_PREFIX + "protocolVersion",
    META_PREFIX + "clientCapabilities",
    META_PREFIX + "logLevel",
]
METHODS = """
    initialize ping tools/list tools/call tools/call tools/call resources/read prompts/get
    resources/subscribe logging/setLevel completion/complete server/discover subscriptions/listen
    notifications/cancelled notifications/progress notifications/message roots/list
    notifications/resources/updated notifications/tools/list_changed elicitation/create
""".split()  # noqa: SIM905


def generate_value(rng, depth=3):
    kind = rng.randrange(5 if depth else 2)
    if kind == 0:
        return rng.choice([None, True, False, 0, -1, 2**70, 1.5, 1e308, "", "\ud83d", "x" * 300])
    if kind == 1:
        return rng.choice(PROTOCOL_TOKENS)
    if kind == 2:
        return [generate_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return {
        rng.choice(PROTOCOL_TOKENS): generate_value(rng, depth - 1) for _ in range(rng.randrange(8))
    }


def encode_with_corruption(rng, message):
    data = bytearray(json.dumps(message).encode())
    if rng.random() < 0.1:
        index = rng.randrange(len(data))
        data[index : index + rng.randrange(3)] = rng.randbytes(rng.randrange(3))
    return bytes(data).replace(b"\n", b" ")


@pytest.mark.parametrize("seed", range(3))
def test_session_and_tab_survive_random_messages(seed):
    rng, core = random.Random(seed), CoreHarness()
    tab, client = core.connect_tab(["undo"], is_deferring=True), core.connect_client()
    tab.is_muted = True
    for request_id in range(1000, 5000):
        params = generate_value(rng)
        if isinstance(params, dict) and rng.random() < 0.7:
            params["name"] = rng.choice(["undo", "relay_call", "relay_result", "relay_list_tools"])
        request = {"id": request_id, "method": rng.choice(METHODS), "params": params}
        client.write(
            encode_with_corruption(rng, request if rng.random() < 0.9 else generate_value(rng))
        )
        target_id = rng.choice([0, *list(tab.pending_requests)[-3:]])
        if isinstance(params, dict):
            params |= {"progressToken": target_id, "_meta": {"tabrelay/call": target_id}}
        list_result = {
            "tools": [
                {"name": "undo"},
                generate_value(rng),
                {"name": "other", rng.choice(PROTOCOL_TOKENS): generate_value(rng)},
            ]
        }
        responses = [
            {"result": generate_value(rng)},
            {"error": generate_value(rng)},
            {"result": list_result},
        ]
        notification = {"method": request["method"], "params": params}
        tab.handle_message(
            encode_with_corruption(
                rng, rng.choice([request, notification, {"id": target_id, **rng.choice(responses)}])
            )
        )
        core.advance_time(0.1)
    core.advance_time(100)
    assert sorted(client.acknowledged_lines) == list(range(4001))
    assert get_error_code(core.connect_client().call("relay_status")) is None


@given(st.binary(max_size=200))
def test_parse_message_returns_valid_json_or_raises(data):
    with suppress(jsonrpc.InvalidMessageError):
        message = jsonrpc.parse_message(b'{"id":1,"result":{"a":"%b"}}' % data)
        assert isinstance(
            json.loads(jsonrpc.encode_response(1, message.result).decode())["result"], dict
        )


def split_into_chunks(data, offsets):
    boundaries = [0, *sorted(offset % (len(data) + 1) for offset in offsets), len(data)]
    return [data[start:end] for start, end in pairwise(boundaries) if start < end]


@given(st.lists(st.integers(0, 3000)), st.lists(st.integers(0)))
def test_line_buffer_output_is_independent_of_chunking(sizes, offsets):
    written_lines = [(b"%d," % index * size)[:size] for index, size in enumerate(sizes)]
    line_buffer, data = LineBuffer(2000), b"".join(line + b"\n" for line in written_lines)
    # No single chunk exceeds the limit.
    offsets = [*offsets, *range(0, len(data), 1500)]
    expected = [
        line if len(line) <= 2000 else OVERSIZE_MARKER + line[:512] + line[-512:]
        for line in written_lines
    ]
    assert [
        line for chunk in split_into_chunks(data, offsets) for line in line_buffer.feed(chunk)
    ] == expected


@settings(max_examples=60)
@given(
    st.lists(
        st.lists(st.sampled_from([0, 1, 125, 126, 65535, 65536]), min_size=1, max_size=3),
        max_size=4,
    ),
    st.lists(st.integers(0)),
)
def test_frame_reader_output_is_independent_of_chunking(messages, offsets):
    frames, expected = [], []
    for sizes in messages:
        parts = [random.Random(size).randbytes(size) for size in sizes]
        for index, part in enumerate(parts):
            frames += (
                Frame(Opcode.PING, b"?"),
                Frame(Opcode(not index), part, index == len(parts) - 1),
            )
            expected.append((Opcode.PING, b"?"))
        expected.append((Opcode.TEXT, b"".join(parts)))
    reader, data = FrameReader(), b"".join(frame.serialize(mask=True) for frame in frames)
    assert [
        frame for chunk in split_into_chunks(data, offsets) for frame in reader.feed(chunk)
    ] == expected


@given(st.binary(max_size=300))
def test_frame_reader_returns_frames_or_raises(data):
    with suppress(FrameError):
        assert all(len(payload) < len(data) for _, payload in FrameReader().feed(data))


def test_control_socket_responds_to_each_random_command(hub):
    rng, _ = random.Random(1), hub.connect_tab(["undo"])
    command_types = [
        command_type
        for command_type in commands.Command.__subclasses__()
        if command_type not in (commands.Stop, commands.OpenToNetwork)
    ]
    sock, _ = connect_to_hub(hub.port, HandshakeRequest("cli"), start=False)
    lines, responses = LineBuffer(), []
    for request_id in range(1500):
        command_type = rng.choice(command_types)
        fields = {
            field: generate_value(rng, rng.choice([0, 0, 2]))
            for field in command_type.__struct_fields__
        }
        sock.sendall(
            encode_with_corruption(
                rng, {"id": request_id, "command": {"type": command_type.__name__, **fields}}
            )
            + b"\n"
        )
        while len(responses) <= request_id:
            messages = [json.loads(line) for line in lines.feed(sock.recv(1 << 20))]
            responses += [message for message in messages if "event" not in message]
    sock.close()
    assert not [
        message
        for message in responses
        if "Internal error in tabrelay" in message.get("problem", "")
    ]
    with ControlClient.open(hub.port) as control:
        assert control.send_command(commands.GetStatus()).listening
