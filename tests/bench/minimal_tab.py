"""A low-overhead tab: `python -m tests.bench.minimal_tab PORT TOOL_COUNT [TAB_COUNT]`.

It parses only the start and the end of a request, and caches the masked frames of large responses.
"""

import base64
import functools
import json
import random
import re
import socket
import sys
import threading
import time

from websockets.frames import Frame, Opcode

# Chromium splits a large message into frames of about this size.
FRAGMENT_BYTES = 128 << 10
REQUEST_FIELD_PATTERN = re.compile(
    rb'"id": ?(\d+)|"method": ?"([\w/]+)"|"name": ?"(text|image)"|"size": ?(\d+)'
)


def create_tools(count):
    fields = {name: {"type": "string", "description": f"The {name}."} for name in "abcdef"}
    schema = {"type": "object", "properties": fields | {"size": {"type": "integer"}}}
    names = ["text", "image", *(f"edit{number}" for number in range(count - 2))]
    description = "Edits a node. " * 25
    return [{"name": name, "description": description, "inputSchema": schema} for name in names]


@functools.cache
def encode_response_suffix(kind, size):
    """Return the part of a response after its id, as (inline bytes, continuation frames).

    A small result is inline and a large one is in frames. The other value is empty.
    """
    rng = random.Random(size)
    if kind == b"image":
        data = base64.b64encode(rng.randbytes(size * 3 // 4)).decode()
        result = {"content": [{"type": "image", "mimeType": "image/png", "data": data}]}
    elif kind == b"text":
        nodes = [
            {"name": f"Café {number}", "at": [rng.random(), number]} for number in range(size // 85)
        ]
        text = json.dumps(nodes, indent=1, ensure_ascii=False)
        result = {"content": [{"type": "text", "text": text}]}
    else:
        list_results = {b"tools/list": {"tools": create_tools(int(sys.argv[2]))}}
        result = list_results.get(kind, {"resources": [], "resourceTemplates": [], "prompts": []})
    body = json.dumps(result, ensure_ascii=False).encode() + b"}"
    if len(body) < 1000:
        return body, b""
    frames = (
        Frame(
            Opcode.CONT,
            body[offset : offset + FRAGMENT_BYTES],
            offset + FRAGMENT_BYTES >= len(body),
        )
        for offset in range(0, len(body), FRAGMENT_BYTES)
    )
    return b"", b"".join(frame.serialize(mask=True) for frame in frames)


def run_tab(port, room):
    while (sock := socket.socket()).connect_ex(("127.0.0.1", port)):
        sock.close()
        time.sleep(0.01)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    subprotocol_header = "Sec-WebSocket-Protocol: tabrelay.v1\r\n" if room else ""
    sock.sendall(
        f"GET /?tab={room}&room={room} HTTP/1.1\r\nHost: localhost\r\nOrigin: https://3dstreet.app"
        f"\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
        f"{subprotocol_header}Sec-WebSocket-Key: {'A' * 22}==\r\n\r\n".encode()
    )
    stream = sock.makefile("rb", 1 << 20)
    while stream.readline().strip():
        pass
    print("paired", flush=True)
    while (frame_header := stream.read(2))[:1] == b"\x81":
        length = frame_header[1]
        if length >= 126:
            length = int.from_bytes(stream.read(2 if length == 126 else 8))
        data = stream.read(length)
        matches = REQUEST_FIELD_PATTERN.findall(data if length < 800 else data[:400] + data[-400:])
        request_id, method, name, size = map(b"".join, zip(*matches, strict=True))
        if request_id:
            inline_result, continuation_frames = encode_response_suffix(
                name or method, int(size or 0)
            )
            first_payload = b'{"jsonrpc":"2.0","id":%b,"result":%b' % (request_id, inline_result)
            sock.sendall(
                Frame(Opcode.TEXT, first_payload, not continuation_frames).serialize(mask=True)
            )
            if continuation_frames:
                sock.sendall(continuation_frames)


if __name__ == "__main__":
    for room in [f"room{number}" for number in range(int(sys.argv[3]))] if sys.argv[3:] else [""]:
        threading.Thread(target=run_tab, args=[int(sys.argv[1]), room]).start()
