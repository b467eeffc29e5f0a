"""A process that presents a server at a URL as one on stdio, so the hub never imports `mcp`.

Its first line of input is the `ServerConfig`. It exits when the server is unreachable, with the
reason as the last line of its stderr. For a request that will get no response, it sends a
`REQUEST_LOST_METHOD` notification.
"""

import asyncio
import logging
import os
import sys
import threading
from contextvars import ContextVar
from typing import Any

import msgspec
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import (
    JSONRPCError,
    JSONRPCResponse,
    jsonrpc_message_adapter,
)

from relay.protocol import jsonrpc
from relay.protocol.constants import INPUT_REQUEST_CAPABILITIES, PROTOCOL_VERSION
from relay.protocol.jsonrpc import Json, RequestId
from relay.sources.servers import REQUEST_LOST_METHOD
from relay.sources.servers.http_client import (
    BridgeHttpClient,
    ServerUnreachableError,
    SessionEndedError,
)
from relay.storage.servers import ServerConfig
from relay.util.system import new_event_loop

# Lets the requests that met the same error be reported as never sent.
_LINGER_SECONDS = 0.2
# The transport propagates this from a request to the messages on that request's stream.
_current_request_id: ContextVar[RequestId | None] = ContextVar("request", default=None)


class Bridge:
    def __init__(self, server: ServerConfig) -> None:
        self._server = server
        self._loop = asyncio.get_running_loop()
        self._lines: asyncio.Queue[bytes] = asyncio.Queue()
        self._exit_reason: str | None = None
        self._version: str | None = None
        # The requests whose responses determine the headers of later requests.
        self._observed_methods: dict[RequestId, str] = {}
        self._header_maps: dict[str, dict[tuple[str, ...], str]] = {}

    async def run(self) -> str | None:
        """Forward messages until the hub closes stdin, or return why the server is unreachable."""
        assert self._server.url
        # A thread, since asyncio cannot read an inherited pipe on Windows.
        threading.Thread(target=self._read_input, daemon=True).start()
        async with (
            BridgeHttpClient(self._server.headers, self._schedule_exit) as client,
            streamable_http_client(
                self._server.url,
                http_client=client,
                max_sse_event_size=None,
                keep_open_on_network_error=True,
            ) as (from_server, to_server),
        ):

            async def forward_server_messages() -> None:
                async for received in from_server:
                    if isinstance(received, SessionMessage):
                        context = getattr(from_server, "last_context", None) or {}
                        sys.stdout.buffer.write(
                            self._encode_incoming(received, context.get(_current_request_id))
                        )
                        sys.stdout.buffer.write(b"\n")
                        sys.stdout.buffer.flush()

            forwarding_task = asyncio.create_task(forward_server_messages())
            forwarding_task.add_done_callback(lambda _: self._lines.put_nowait(b""))
            while line := await self._lines.get():
                await to_server.send(self._encode_outgoing(jsonrpc.decode(line)))
            reason = self._exit_reason
            forwarding_task.cancel()
        return reason

    def _read_input(self) -> None:
        for line in sys.stdin.buffer:
            self._loop.call_soon_threadsafe(self._lines.put_nowait, line)
        self._loop.call_soon_threadsafe(self._lines.put_nowait, b"")

    def _schedule_exit(self, reason: str) -> None:
        self._exit_reason = self._exit_reason or reason
        self._loop.call_later(_LINGER_SECONDS, self._lines.put_nowait, b"")

    def _encode_outgoing(self, message: Json) -> SessionMessage:
        if not isinstance(message.get("result", {}), dict):
            # A client's response to an input request, on which the transport would raise.
            error = {"code": jsonrpc.INTERNAL_ERROR, "message": "The result is not an object"}
            message = {"jsonrpc": "2.0", "id": message["id"], "error": error}
        _current_request_id.set(message.get("id") if "method" in message else None)
        if message.get("method") in ("initialize", "tools/list"):
            self._observed_methods[message["id"]] = message["method"]
        metadata = ClientMessageMetadata(headers=self._create_headers(message))
        return SessionMessage(jsonrpc_message_adapter.validate_python(message), metadata)

    def _create_headers(self, message: Json) -> dict[str, str]:
        method, params = message.get("method", ""), message.get("params") or {}
        modern_version = params.get("_meta", {}).get(PROTOCOL_VERSION)
        if not modern_version:
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: self._version} if self._version else {}
        headers = {
            inbound.MCP_PROTOCOL_VERSION_HEADER: modern_version,
            inbound.MCP_METHOD_HEADER: method,
        }
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method, "")), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            if method == "tools/call" and name in self._header_maps:
                arguments = params.get("arguments") or {}
                headers |= inbound.mcp_param_headers(self._header_maps[name], arguments)
        return headers

    def _encode_incoming(self, received: SessionMessage, request_id: RequestId | None) -> bytes:
        message = received.message
        if isinstance(message, JSONRPCResponse):
            self._update_headers(self._observed_methods.pop(message.id, None), message.result)
            return jsonrpc.encode_response(message.id, message.result)
        # The transport creates such an error when the connection fails. A server cannot.
        is_connection_error = (
            getattr(received.metadata, "error_type", None) is ConnectionClosedError
        )
        if isinstance(message, JSONRPCError) and is_connection_error:
            cause = getattr(received.metadata, "cause", None)
            reason = str(cause or "") or "The connection closed"
            was_sent = not isinstance(cause, ServerUnreachableError)
            can_retry = isinstance(cause, SessionEndedError)
            fields = {"id": message.id, "sent": was_sent, "retry": can_retry, "reason": reason}
            return jsonrpc.encode_notification(REQUEST_LOST_METHOD, fields)
        fields_by_alias = message.model_dump(by_alias=True, exclude_unset=True)
        if request_id is not None and fields_by_alias.get("method") in (
            *INPUT_REQUEST_CAPABILITIES,
            "notifications/message",
        ):
            # This tells the hub whose call it belongs to, however many clients are calling.
            params = fields_by_alias["params"] = fields_by_alias.get("params") or {}
            if isinstance(params.setdefault("_meta", {}), dict):
                params["_meta"]["tabrelay/call"] = request_id
        return jsonrpc.encode(fields_by_alias)

    def _update_headers(self, method: str | None, result: dict[str, Any]) -> None:
        if method == "initialize":
            self._version = inbound.encode_header_value(str(result.get("protocolVersion")))
        elif method == "tools/list" and isinstance(result.get("tools"), list):
            for tool in result["tools"]:
                if isinstance(tool, dict) and isinstance(name := tool.get("name"), str):
                    schema = tool.get("inputSchema")
                    is_valid = inbound.find_invalid_x_mcp_header(schema) is None
                    self._header_maps[name] = inbound.x_mcp_header_map(schema) if is_valid else {}


async def main() -> None:
    # The transport's tracebacks could contain a token. The hub still gets each error.
    logging.disable()
    server = msgspec.json.decode(sys.stdin.buffer.readline(), type=ServerConfig)
    if reason := await Bridge(server).run():
        print(reason, file=sys.stderr, flush=True)
    # The thread that reads stdin would block a normal exit.
    os._exit(1 if reason else 0)


if __name__ == "__main__":
    new_event_loop().run_until_complete(main())
