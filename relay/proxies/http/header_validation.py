"""Validates the headers that repeat parts of a modern request's body, for HTTP routing."""

import base64
from typing import Any

from relay.protocol import jsonrpc, limits
from relay.protocol.constants import CALL_METHODS
from relay.protocol.jsonrpc import Json, RpcError

HEADER_MISMATCH = -32020
_HEADER_ANNOTATION = b'"x-mcp-header"'


def validate_standard_headers(
    headers: dict[str, str], version: str, method: str, params: Json
) -> None:
    expected_headers = {"MCP-Protocol-Version": version, "Mcp-Method": method}
    name = params.get("uri" if method == "resources/read" else "name")
    if method in CALL_METHODS and isinstance(name, str):
        expected_headers["Mcp-Name"] = name
    for header, expected in expected_headers.items():
        actual = headers.get(header.lower())
        if actual != expected and (
            header != "Mcp-Name" or actual != _encode_header_value(expected)
        ):
            reason = "is missing" if actual is None else "differs from the request's body"
            raise RpcError(HEADER_MISMATCH, f"The {header} header {reason}")


def _encode_header_value(value: str) -> str:
    return f"=?base64?{base64.b64encode(value.encode()).decode()}?="


class HeaderValidator:
    """Validates `Mcp-Param-*` headers against the tool schemas that one client last listed."""

    def __init__(self) -> None:
        self._schemas: dict[str, Any] = {}

    def record_tool_list(self, response: bytes) -> None:
        if self._schemas or _HEADER_ANNOTATION in response:
            for tool in jsonrpc.decode(response)["result"]["tools"]:
                self._schemas.pop(tool["name"], None)
                if (
                    _HEADER_ANNOTATION in jsonrpc.encode(tool)
                    and len(self._schemas) < limits.MAX_TOOLS_PER_SOURCE
                ):
                    self._schemas[tool["name"]] = tool["inputSchema"]

    def validate_param_headers(self, headers: dict[str, str], params: Json) -> None:
        name, arguments = params.get("name"), params.get("arguments") or {}
        if isinstance(name, str) and name in self._schemas and isinstance(arguments, dict):
            # Few tools need this, and the import takes longer than all the gateway's others.
            from mcp.shared.inbound import validate_mcp_param_headers

            if rejection := validate_mcp_param_headers(self._schemas[name], arguments, headers):
                raise RpcError(rejection.code, rejection.message)
