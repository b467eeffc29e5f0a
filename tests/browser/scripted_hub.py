"""A fake hub that a test controls, to send messages that the real hub never sends."""

import json
import queue
import threading
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

from websockets.sync.server import serve

from tests.support.waiting import TIMEOUT_SECONDS


class PageConnection:
    """The hub's end of one WebSocket connection from a page."""

    def __init__(self, websocket):
        self.websocket = websocket
        self.query = dict(parse_qsl(urlsplit(websocket.request.path).query))

    def send_message(self, method, params=None, **fields):
        self.websocket.send(json.dumps({"method": method, "params": params or {}, **fields}))

    def send_paired(self, **params):
        self.send_message("tabrelay/paired", params)
        return self

    def call_tool(self, request_id, tool, **arguments):
        self.send_message("tools/call", {"name": tool, "arguments": arguments}, id=request_id)

    def receive_response(self):
        """Return the next message that is not a notification."""
        while "id" not in (message := json.loads(self.websocket.recv(TIMEOUT_SECONDS))):
            pass
        return message


class ScriptedHub:
    def __init__(self):
        self.port = None
        self.pending_connections = queue.Queue()
        self.stopped = threading.Event()

    def accept_connection(self):
        return self.pending_connections.get(timeout=TIMEOUT_SECONDS)

    def handle_connection(self, websocket):
        self.pending_connections.put(PageConnection(websocket))
        # The server closes the connection when this handler returns.
        self.stopped.wait()


@contextmanager
def run_scripted_hub():
    hub = ScriptedHub()
    with serve(
        hub.handle_connection, "127.0.0.1", 0, subprotocols=["tabrelay.v1"], max_size=None
    ) as server:
        hub.port = server.socket.getsockname()[1]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield hub
        finally:
            hub.stopped.set()
