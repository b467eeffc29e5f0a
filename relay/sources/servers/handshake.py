"""Determines the MCP version that a server supports, and what it provides."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

from relay.core.model.request import ResponseCallback
from relay.protocol import jsonrpc
from relay.protocol.constants import (
    CLIENT_CAPABILITIES,
    CLIENT_INFO,
    LEGACY_VERSIONS,
    LIST_FAMILIES,
    MODERN_VERSION,
    PROTOCOL_VERSION,
    SERVER_INFO,
)
from relay.protocol.jsonrpc import Json
from relay.util.errors import UserError
from relay.util.text import truncate_text

# Some legacy servers never respond to an unknown method.
PROBE_TIMEOUT_SECONDS = 1.0
# Whether an input request can be forwarded depends on the client of its call.
_CAPABILITIES: Json = {
    "elicitation": {"form": {}, "url": {}},
    "sampling": {},
    "roots": {"listChanged": True},
}

_Response = tuple[Json, Json | None]


class ServerHandshake(NamedTuple):
    protocol: str
    name: str
    list_kinds: tuple[str, ...]
    instructions: str
    offered_bundle: Any  # for the reference library


def create_modern_meta(client_info: Json) -> Json:
    """The `_meta` that every modern request carries."""
    return {
        PROTOCOL_VERSION: MODERN_VERSION,
        CLIENT_INFO: client_info,
        CLIENT_CAPABILITIES: _CAPABILITIES,
    }


async def negotiate_protocol(
    send_request: Callable[[str, Json, ResponseCallback], object],
    client_info: Json,
    *,
    probe_first: bool,
) -> ServerHandshake:
    """Prefers modern MCP, in which an input request identifies its call.

    Raises `UserError` if the server rejects the handshake.
    """

    def start_request(method: str, params: Json) -> asyncio.Future[_Response]:
        future = asyncio.get_running_loop().create_future()

        def on_response(result: Any, error: Json | None) -> None:
            if not future.done():
                future.set_result((_as_object(jsonrpc.decode_raw(result)), error))

        send_request(method, params, on_response)
        return future

    def start_discovery() -> asyncio.Future[_Response]:
        return start_request("server/discover", {"_meta": create_modern_meta(client_info)})

    probe = start_discovery() if probe_first else None
    if (
        probe
        and (await asyncio.wait([probe], timeout=PROBE_TIMEOUT_SECONDS))[0]
        and _is_modern(probe)
    ):
        return _parse_handshake(MODERN_VERSION, probe.result()[0])
    initialize_params = {
        "protocolVersion": LEGACY_VERSIONS[-1],
        "capabilities": _CAPABILITIES,
        "clientInfo": client_info,
    }
    result, error = await start_request("initialize", initialize_params)
    # A slow server has now received both requests, and may have accepted either.
    if error or (probe and _is_modern(probe)):
        probe = start_discovery()
        await asyncio.wait([probe], timeout=5 * PROBE_TIMEOUT_SECONDS)
        if _is_modern(probe):
            return _parse_handshake(MODERN_VERSION, probe.result()[0])
    if error:
        raise UserError(f"It rejected the handshake: {truncate_text(error['message'], 300)}")
    if (version := result.get("protocolVersion")) not in LEGACY_VERSIONS:
        raise UserError(
            f"It uses MCP {truncate_text(str(version), 40)}, which this tabrelay does not support."
        )
    return _parse_handshake(version, result)


def _is_modern(probe: asyncio.Future[_Response]) -> bool:
    versions = probe.done() and probe.result()[0].get("supportedVersions")
    return isinstance(versions, list) and MODERN_VERSION in versions


def _parse_handshake(protocol: str, result: Json) -> ServerHandshake:
    meta = _as_object(result.get("_meta"))
    name = str(_as_object(result.get("serverInfo") or meta.get(SERVER_INFO)).get("name"))
    capabilities = _as_object(result.get("capabilities"))
    kinds = tuple(
        kind for family in LIST_FAMILIES if family in capabilities for kind in LIST_FAMILIES[family]
    )
    instructions = truncate_text(str(result.get("instructions") or ""), 50_000)
    return ServerHandshake(
        protocol, name, kinds or ("tools",), instructions, meta.get("tabrelay/reference")
    )


def _as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
