"""Both ends of a call, over real sockets and processes: an MCP client and a scripted tab."""

import json
import re
import subprocess
import threading
from contextlib import suppress
from itertools import count

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.waiting import TIMEOUT_SECONDS

MODERN_VERSION = "2026-07-28"
META_PREFIX = "io.modelcontextprotocol/"
STREET_ORIGIN = "https://3dstreet.app"
# A tab's handler returns this to send no response.
NO_RESPONSE = object()


def create_text_result(value):
    return {"content": [{"type": "text", "text": value}]}


def create_tool(name, effect=None, **fields):
    hints = {"read": {"readOnlyHint": True}, "destructive": {"destructiveHint": True}}
    annotations = {"annotations": hints[effect]} if effect else {}
    return {"name": name, "inputSchema": {"type": "object"}, **annotations, **fields}


def get_result_text(response):
    """Return the text of the first content block."""
    return response["result"]["content"][0]["text"]


def get_notes(response):
    """Return the notes that the relay appended to a call's result."""
    texts = [block.get("text", "") for block in response["result"]["content"]]
    return [text for text in texts if text.startswith("[tabrelay:")]


def parse_follow_up(note):
    """Return the relay_result arguments in `note`, or None."""
    match = re.search(r"relay_result (\{.*\})", note)
    return match and json.loads(match[1])


def read_parts(client, response):
    """Fetch all pages of a result, and return the text of each."""
    parts = [get_result_text(response)]
    while (notes := get_notes(response)) and (arguments := parse_follow_up(notes[-1])):
        parts.append(get_result_text(response := client.call("relay_result", arguments)))
    return parts


def read_all_text(client, response):
    return "".join(read_parts(client, response))


def get_relay_error(response):
    """Return the body of an error result that the relay created."""
    assert response["result"]["isError"] is True, response
    return json.loads(get_result_text(response))


class Inbox:
    """The messages that a peer has received, in order."""

    def __init__(self):
        self.messages = []
        self._consumed_indexes = set()
        self._condition = threading.Condition()

    def _add_message(self, message):
        with self._condition:
            self.messages.append(message)
            self._condition.notify_all()

    def wait_for_message(self, matches):
        """Consume and return the first message that `matches` a predicate or a method name."""

        def is_match(message):
            if isinstance(matches, str):
                return isinstance(message, dict) and message.get("method") == matches
            return matches(message)

        def find_index():
            for index, message in enumerate(self.messages):
                if index not in self._consumed_indexes and is_match(message):
                    return index
            return None

        with self._condition:
            has_match = self._condition.wait_for(lambda: find_index() is not None, TIMEOUT_SECONDS)
            assert has_match, f"no {matches} among {str(self.messages[-8:])[-3000:]}"
            self._consumed_indexes.add(index := find_index())
            return self.messages[index]

    def wait_for_response(self, request_id):
        return self.wait_for_message(
            lambda message: (
                isinstance(message, dict)
                and "method" not in message
                and message["id"] == request_id
            )
        )

    def list_received(self, method):
        return [
            message
            for message in self.messages
            if isinstance(message, dict) and message.get("method") == method
        ]


class StdioClient(Inbox):
    def __init__(self, command, name="test", protocol="2025-11-25", capabilities=None, **options):
        """With `protocol` None there is no handshake."""
        super().__init__()
        self.name, self.protocol, self.capabilities = name, protocol, capabilities or {}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(command, **pipes, **options)
        self._ids = count()
        threading.Thread(target=self._read_messages, daemon=True).start()
        if protocol not in (None, MODERN_VERSION):
            self.initialize_result = self.initialize(protocol)

    def initialize(self, protocol):
        info = {"name": self.name, "version": "1"}
        params = {
            "protocolVersion": protocol,
            "capabilities": self.capabilities,
            "clientInfo": info,
        }
        result = self.request("initialize", params)["result"]
        self.send({"method": "notifications/initialized"})
        return result

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def start_request(self, method, params=None):
        """Send a request, and return its id for `wait_for_response`."""
        request_id, params = next(self._ids), params or {}
        if self.protocol == MODERN_VERSION:
            envelope = {
                META_PREFIX + "protocolVersion": MODERN_VERSION,
                META_PREFIX + "clientInfo": {"name": self.name, "version": "1"},
                META_PREFIX + "clientCapabilities": self.capabilities,
            }
            params = {**params, "_meta": envelope | params.get("_meta", {})}
        self.send({"id": request_id, "method": method, "params": params})
        return request_id

    def request(self, method, params=None):
        return self.wait_for_response(self.start_request(method, params))

    def start_call(self, name, arguments=None, **params):
        return self.start_request(
            "tools/call", {"name": name, "arguments": arguments or {}, **params}
        )

    def call(self, name, arguments=None, **params):
        return self.wait_for_response(self.start_call(name, arguments, **params))

    def list_tools(self):
        return {tool["name"]: tool for tool in self.request("tools/list")["result"]["tools"]}

    def get_status(self):
        return json.loads(get_result_text(self.call("relay_status")))

    def close(self):
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()
        self.process.stderr.close()

    def _read_messages(self):
        with self.process.stdout as lines:
            for line in lines:
                if line.endswith(b"\n"):
                    self._add_message(json.loads(line))


class FakeTab(Inbox):
    """Uses 3DStreet's protocol, or the page script's if it has an `id`.

    A call goes to `handlers[tool](request)`, and any other request to `handlers[method](request)`.
    Without a handler, a call's result is the tool's name.
    """

    def __init__(self, port, tools=(), *, origin=STREET_ORIGIN, id=None, handlers=None, **query):
        super().__init__()
        self.tools = [create_tool(tool) if isinstance(tool, str) else tool for tool in tools]
        self.handlers = handlers or {}
        self.is_frozen = False
        self.closed_event = threading.Event()
        query_string = "&".join(
            f"{key}={value}" for key, value in {"tab": id, **query}.items() if value
        )
        self.socket = connect(
            f"ws://127.0.0.1:{port}/?{query_string}",
            origin=origin,
            subprotocols=["tabrelay.v1"] if id else None,
            max_size=None,
            proxy=None,
            legacy=True,
            ping_interval=None,
            open_timeout=TIMEOUT_SECONDS,
        )
        threading.Thread(target=self._serve_requests, daemon=True).start()

    @property
    def calls(self):
        return [request["params"] for request in self.list_received("tools/call")]

    def send(self, message):
        self.socket.send(json.dumps({"jsonrpc": "2.0", **message}))

    def send_result(self, request, result):
        self.send({"id": request["id"], "result": result})

    def set_tools(self, tools):
        self.tools = [create_tool(tool) if isinstance(tool, str) else tool for tool in tools]
        self.send({"method": "notifications/tools/list_changed"})

    def wait_for_close_code(self):
        assert self.closed_event.wait(TIMEOUT_SECONDS)
        return self.socket.close_code

    def close(self):
        self.socket.close(1001)

    def _serve_requests(self):
        with suppress(ConnectionClosed):
            for frame in self.socket:
                self._add_message(message := json.loads(frame))
                if "id" in message and "method" in message and not self.is_frozen:
                    self._handle_request(message)
        self.closed_event.set()

    def _handle_request(self, request):
        method = request["method"]
        key = request["params"]["name"] if method == "tools/call" else method
        default_results = {
            "ping": {},
            "tools/list": {"tools": self.tools},
            "tools/call": create_text_result(key),
        }
        if key in self.handlers:
            if (result := self.handlers[key](request)) is not NO_RESPONSE:
                self.send_result(request, result)
        elif method in default_results:
            self.send_result(request, default_results[method])
        else:
            self.send({"id": request["id"], "error": {"code": -32601, "message": "Unknown method"}})


def skip_response(request):
    return NO_RESPONSE
