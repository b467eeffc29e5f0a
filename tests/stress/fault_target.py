"""A tab, server or dashboard for test_faults.py: `fault_target.py NAME PORT WRITE_LOG`.

On SIGUSR1 a tab closes its socket in the middle of its next frame. On SIGUSR2 it leaves the socket
half open and reconnects. In both cases it sends the lost response on the new connection, as
3DStreet does.
"""

import json
import os
import signal
import socket
import sys
import time
from contextlib import suppress

name, port, write_log_path = sys.argv[1], int(sys.argv[2]), sys.argv[3]
write_log = os.open(write_log_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
pending_signals = []
for signal_number in (signal.SIGUSR1, signal.SIGUSR2):
    signal.signal(signal_number, lambda signal_number, _: pending_signals.append(signal_number))

TOOLS = [
    {"name": f"{name}_write", "inputSchema": {"type": "object"}},
    {
        "name": f"{name}_read",
        "inputSchema": {"type": "object"},
        "annotations": {"readOnlyHint": True},
    },
]
RESULTS = {
    "ping": {},
    "tools/list": {"tools": TOOLS},
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": name, "version": "1"},
    },
}


def create_response(data):
    request = json.loads(data)
    if "id" not in request:
        return None
    if request["method"] == "tools/call":
        arguments = request["params"]["arguments"]
        if request["params"]["name"].endswith("write"):
            os.write(write_log, b"%d\n" % arguments["sequence_number"])
        body = {"result": {"content": [{"type": "text", "text": json.dumps(arguments)}]}}
    elif request["method"] in RESULTS:
        body = {"result": RESULTS[request["method"]]}
    else:
        body = {"error": {"code": -32601, "message": "Unknown method"}}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], **body})


def run_tab():
    from websockets.exceptions import WebSocketException
    from websockets.frames import Frame, Opcode
    from websockets.sync.client import connect

    is_page, unsent_responses, half_open_connections = name == "page", [], []
    while True:
        with suppress(OSError, WebSocketException):
            connection = connect(
                f"ws://127.0.0.1:{port}/{'?tab=one' * is_page}",
                origin="http://localhost:3333" if is_page else "https://3dstreet.app",
                subprotocols=["tabrelay.v1"] if is_page else None,
                max_size=None,
                proxy=None,
                legacy=True,
            )
            while unsent_responses:
                connection.send(unsent_responses.pop())
            for data in connection:
                if (response := create_response(data)) is None:
                    continue
                unsent_responses.append(response)
                if not pending_signals:
                    connection.send(response)
                    unsent_responses.pop()
                    continue
                if pending_signals.pop() == signal.SIGUSR1:
                    frame = Frame(Opcode.TEXT, response.encode()).serialize(mask=True)
                    connection.socket.sendall(frame[: len(frame) // 2])
                    connection.socket.shutdown(socket.SHUT_RDWR)
                else:
                    half_open_connections.append(connection)
                break
        time.sleep(0.05)


def run_server():
    for line in sys.stdin:
        if response := create_response(line):
            print(response, flush=True)


def run_dashboard():
    import asyncio

    from relay.hub_client.watcher import HubWatcher

    watcher = HubWatcher(port, lambda event: None, lambda error: None)
    watcher.watch_frames(True)
    asyncio.run(watcher.run())


{"server": run_server, "dashboard": run_dashboard}.get(name, run_tab)()
