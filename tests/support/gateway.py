"""A `tabrelay http` process, and a minimal MCP client for it."""

import http.client
import json
import os
import socket
import subprocess
import threading
from contextlib import suppress
from itertools import count
from urllib.parse import urlsplit

from tests.support.peers import META_PREFIX, MODERN_VERSION, Inbox, StdioClient
from tests.support.waiting import TIMEOUT_SECONDS

TOKEN = "a-token-for-the-tests"


class GatewayFixture:
    def __init__(self, hub, *args, token=TOKEN, ssl_context=None):
        """With `token` None, the gateway generates one. `ssl_context` is for the clients."""
        self.ssl_context = ssl_context
        self.process = subprocess.Popen(
            hub.create_command("http", "--listen", "127.0.0.1:0", *args),
            env=os.environ | {"TABRELAY_TOKEN": token or ""},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.output = ""
        self.url = self.read_output_line("Serving MCP at").split()[-1]
        printed_token = self.read_output_line("Token:").split()[-1]
        self.token = token or printed_token
        self.address = "127.0.0.1", urlsplit(self.url).port

    def read_output_line(self, prefix):
        """Return the next output line that starts with `prefix`."""
        for line in self.process.stdout:
            self.output += line
            if line.startswith(prefix):
                return line.strip()
        raise AssertionError(f"the gateway exited without printing {prefix}: {self.output}")

    def connect_client(self, **options):
        return HttpClient(self, **options)

    def create_connection(self):
        if self.ssl_context:
            return http.client.HTTPSConnection(
                *self.address, timeout=TIMEOUT_SECONDS, context=self.ssl_context
            )
        return http.client.HTTPConnection(*self.address, timeout=TIMEOUT_SECONDS)

    def create_headers(self, overrides=None):
        """Return the default headers with `overrides` applied. A value of None removes a header."""
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            **(overrides or {}),
        }
        return {name: value for name, value in headers.items() if value is not None}

    def send_request(self, body=None, headers=None, method="POST", path="/mcp"):
        """Return the complete response, with its decoded JSON in `body`."""
        connection = self.create_connection()
        try:
            data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
            connection.request(method, path, data, self.create_headers(headers))
            response = connection.getresponse()
            response.body = json.loads(response.read() or "null")
            return response
        finally:
            connection.close()

    def close(self):
        """Send SIGTERM, and assert that the gateway exits without an error."""
        if self.process.returncode is None:
            self.process.terminate()
            try:
                self.process.wait(TIMEOUT_SECONDS)
            finally:
                self.process.kill()
                self.process.stdin.close()
                with self.process.stdout as stdout:
                    self.output += stdout.read()
            assert self.process.returncode == 0 and "Traceback" not in self.output, self.output


class HttpClient(StdioClient):
    """A `StdioClient` over HTTP. Each message is a POST, whose response goes to the inbox.

    `statuses`, `messages_by_stream` and `closed_streams` identify a response by its request id.
    """

    def __init__(self, gateway, name="test", protocol="2025-11-25", capabilities=None, token=None):
        Inbox.__init__(self)
        self.name, self.protocol, self.capabilities = name, protocol, capabilities or {}
        self.gateway, self._ids = gateway, count()
        self.headers = {"Authorization": f"Bearer {token or gateway.token}"}
        self.statuses = {}
        self.messages_by_stream = {}
        self.closed_streams = set()
        self._sockets = {}
        if protocol != MODERN_VERSION:
            self.initialize_result = self.initialize(protocol)
            self.headers["MCP-Protocol-Version"] = protocol

    def send(self, message):
        message, params = {"jsonrpc": "2.0", **message}, message.get("params", {})
        extra_headers = {}
        if version := params.get("_meta", {}).get(META_PREFIX + "protocolVersion"):
            extra_headers = {
                "MCP-Protocol-Version": version,
                "Mcp-Method": message["method"],
                "Mcp-Name": params.get("name") or params.get("uri"),
            }
        if "id" in message and "method" in message:
            self._start_request(message["id"], "POST", json.dumps(message), extra_headers)
        else:
            assert self.gateway.send_request(message, self.headers).status == 202

    def open_stream(self):
        """Open the session's GET stream, which has the stream id "GET"."""
        self._start_request("GET", "GET", None, {})

    def close_stream(self, stream_id):
        with suppress(OSError):
            self._sockets[stream_id].shutdown(socket.SHUT_RDWR)

    def close(self):
        for stream_id in self._sockets:
            self.close_stream(stream_id)

    def _start_request(self, stream_id, method, body, extra_headers):
        connection = self.gateway.create_connection()
        connection.request(
            method, "/mcp", body, self.gateway.create_headers(self.headers | extra_headers)
        )
        self._sockets[stream_id], self.messages_by_stream[stream_id] = connection.sock, []
        self.closed_streams.discard(stream_id)
        threading.Thread(
            target=self._read_response, args=(stream_id, connection), daemon=True
        ).start()

    def _read_response(self, stream_id, connection):
        with suppress(OSError, http.client.HTTPException):
            response = connection.getresponse()
            self.statuses[stream_id] = response.status
            if session_id := response.getheader("Mcp-Session-Id"):
                self.headers["Mcp-Session-Id"] = session_id
            for line in response:
                if line.startswith((b"{", b"data: ")):
                    self.messages_by_stream[stream_id].append(
                        message := json.loads(line.removeprefix(b"data: "))
                    )
                    self._add_message(message)
        connection.close()
        self.closed_streams.add(stream_id)
