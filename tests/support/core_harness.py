"""The core without I/O: a manual clock, and scripted clients and tabs."""

import json
import tomllib
from itertools import count

import msgspec

from relay.config.apps import load_app_profiles
from relay.config.settings import Settings
from relay.core.model.call import Call
from relay.core.relay import Relay
from relay.protocol.relay_errors import RelayError
from relay.sessions.mcp_client import McpClient
from relay.sessions.mcp_session import McpSession
from relay.sources.rpc.source import RpcSource
from tests.support.peers import STREET_ORIGIN, create_text_result, create_tool

APP_PROFILES = load_app_profiles()
# Scripted tabs have 3DStreet's origin, and so its lenient validation.
STRICT_VALIDATION_CONFIG = '[sources."*"]\nvalidation = "strict"\n'


class CoreHarness:
    """Implements the core's `Host`."""

    trace_frame = None

    def __init__(self, config="", **limits):
        self.time = 1000.0
        self.relay = Relay(self, 51735, APP_PROFILES, **limits)
        self.relay.health.is_listening = True
        self.configure(config)

    def configure(self, config):
        self.relay.apply_settings(msgspec.convert(tomllib.loads(config), Settings))

    def now(self):
        return self.time

    wall_time = now

    def mark_changed(self, topic):
        pass

    def log_event(self, peer, text):
        pass

    def log_exception(self, error):
        raise error

    def run_in_thread(self, function, on_done):
        try:
            outcome = function()
        except RelayError as error:
            outcome = error
        on_done(outcome)

    edit_file = run_in_thread

    def advance_time(self, seconds):
        self.time += seconds
        self.relay.tick()

    def list_held_calls(self):
        return self.relay.calls.list_held_calls()

    def connect_client(self, **options):
        return ScriptedClient(self, **options)

    def connect_tab(self, tools, handlers=None, kinds=("tools",), **options):
        tab = ScriptedTab(self, **options)
        tab.handlers = handlers or {}
        tab.open_connection(tools, kinds=kinds)
        return tab


class ScriptedClient:
    """Implements the session's `SessionTransport`."""

    is_write_paused = False

    def __init__(
        self,
        core,
        room="",
        read_only=False,
        protocol="2025-11-25",
        name="",
        capabilities=None,
        token_id="",
    ):
        kind = "http" if token_id else "stdio"
        self.client = McpClient(core.relay, self, kind, "", room, read_only, token_id)
        self._session = McpSession(core.relay, self.client)
        self.messages, self.acknowledged_lines = [], []
        self._line_numbers = count()
        core.relay.clients.add_client(self.client)
        params = {"protocolVersion": protocol, "clientInfo": {"name": name}}
        self.request("initialize", params | {"capabilities": capabilities or {}})

    def send_message(self, chunks, acknowledged_line):
        self.messages += [json.loads(b"".join(chunks))] if chunks else []
        self.acknowledged_lines += [] if acknowledged_line is None else [acknowledged_line]

    def save_state(self, state):
        self.state = state

    def write(self, data):
        self._session.handle_message(data, line := next(self._line_numbers))
        return line

    def start_request(self, method, params):
        line = next(self._line_numbers)
        request = {"jsonrpc": "2.0", "id": line, "method": method, "params": params}
        self._session.handle_message(json.dumps(request).encode(), line)
        return line

    def cancel(self, request_id):
        self.send_notification("notifications/cancelled", requestId=request_id)

    def send_notification(self, method, **params):
        self.write(json.dumps({"method": method, "params": params}).encode())

    def create_call(self, name, method="tools/call", **fields):
        """Return a parsed `Call` that is not submitted, for direct tests of core components."""
        return Call(
            id=1,
            method=method,
            params={},
            size=0,
            client=self.client,
            client_request=None,
            protocol=self.client.protocol,
            capabilities={},
            meta={},
            started_at=0.0,
            request_received_at=0.0,
            name=name,
            arguments={},
            **fields,
        )

    def list_received(self, method):
        return [message for message in self.messages if message.get("method") == method]

    def list_elicitations(self):
        return self.list_received("elicitation/create")

    def respond(self, request, **fields):
        self.write(json.dumps({"id": request["id"], **fields}).encode())

    def list_responses(self, request_id):
        return [
            message
            for message in self.messages
            if "method" not in message and message["id"] == request_id
        ]

    def find_response(self, request_id):
        """Return None while the request has no response."""
        return next(iter(self.list_responses(request_id)), None)

    def request(self, method, params=None):
        return self.find_response(self.start_request(method, params or {}))

    def start_call(self, name, **arguments):
        return self.start_request("tools/call", {"name": name, "arguments": arguments})

    def call(self, name, arguments=None, /, **keywords):
        return self.request("tools/call", {"name": name, "arguments": arguments or keywords})

    def list_tools(self):
        return {tool["name"]: tool for tool in self.request("tools/list")["result"]["tools"][4:]}


class ScriptedTab(RpcSource):
    """Responds to each call at once with its source id, unless `is_deferring` is set."""

    def __init__(self, core, app=STREET_ORIGIN, id=None, room="", is_deferring=False, kind="tab"):
        super().__init__(core.relay, id or app, kind, app)
        self.room, self.is_deferring = room, is_deferring
        self.handlers = {}  # by method; each returns a response's fields, or None to send none
        self.candidate_profile = core.relay.config.find_app_profile(app)
        self.requests = []
        self.preview = None
        self.is_muted = False  # if set, it responds to no request

    @property
    def calls(self):
        return [request for request in self.requests if request["method"] == "tools/call"]

    def open_connection(self, tools=None, load_id=None, kinds=("tools",)):
        if tools is not None:
            self.tool_definitions = [
                create_tool(tool) if isinstance(tool, str) else tool for tool in tools
            ]
        if self.relay.sources.by_id.get(self.id) is not self:
            self.relay.sources.add_source(self)
        self.connect(self._handle_chunks, load_id)
        self.start(kinds, probe_method=None)

    def close_connection(self):
        self.disconnect("the tab closed")

    def send_result(self, request, result=None):
        response = {"id": request["id"], "result": result or create_text_result(self.id)}
        self.handle_message(json.dumps(response).encode())

    def _handle_chunks(self, chunks):
        self.requests.append(request := json.loads(b"".join(chunks)))
        if self.is_muted:
            return
        if handler := self.handlers.get(request["method"]):
            if fields := handler(request["params"]):
                self.handle_message(json.dumps({"id": request["id"], **fields}).encode())
        elif request["method"] == "tools/list":
            self.send_result(request, {"tools": self.tool_definitions})
        elif request["method"] == "tabrelay/preview" and self.preview:
            self.send_result(request, {"text": self.preview})
        elif request["method"] == "tools/call" and not self.is_deferring:
            self.send_result(request)


def get_error_code(response):
    """Return the relay's error code, or None for a result from the source."""
    result = response["result"]
    return json.loads(result["content"][0]["text"])["error"] if result.get("isError") else None
