"""The differences between legacy and modern MCP in request metadata and in responses."""

from typing import Any

from relay import VERSION
from relay.protocol import constants
from relay.protocol.constants import LIST_KINDS, MODERN_VERSION
from relay.protocol.jsonrpc import INTERNAL_ERROR, INVALID_PARAMS, Json, RpcError

SERVER_IMPLEMENTATION = {"name": "tabrelay", "version": VERSION}
# Declared in the handshake, before any source has listed what it provides.
SERVER_CAPABILITIES = {
    "tools": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "prompts": {"listChanged": True},
    "completions": {},
    "logging": {},
}
LEGACY_ONLY_METHODS = (
    "initialize",
    "ping",
    "logging/setLevel",
    "resources/subscribe",
    "resources/unsubscribe",
)
MODERN_ONLY_METHODS = ("server/discover", "subscriptions/listen")
BATCH_VERSION = "2025-03-26"

_CACHEABLE_METHODS = {
    "server/discover",
    "resources/read",
    *(method for method, _ in LIST_KINDS.values()),
}
_ENVELOPE_KEYS = (constants.PROTOCOL_VERSION, constants.CLIENT_INFO, constants.CLIENT_CAPABILITIES)
_MODERN_ERROR_CODES = {
    constants.RESOURCE_NOT_FOUND: INVALID_PARAMS,
    constants.URL_ELICITATION_REQUIRED: INTERNAL_ERROR,
}


def is_modern_request(method: str | None, meta: Json) -> bool:
    """Whether the request identifies itself as modern, by its `_meta` or by its method."""
    return constants.PROTOCOL_VERSION in meta or method in MODERN_ONLY_METHODS


def parse_request_meta(meta: Json) -> tuple[Json, Any, Json]:
    """A modern request's capabilities, client info, and the rest of its `_meta`."""
    version, info, capabilities = map(meta.get, _ENVELOPE_KEYS)
    if not isinstance(version, str):
        raise create_missing_meta_error(constants.PROTOCOL_VERSION)
    if version != MODERN_VERSION:
        data = {"supported": [MODERN_VERSION], "requested": version}
        raise RpcError(constants.UNSUPPORTED_VERSION, "Unsupported protocol version", data)
    if not isinstance(capabilities, dict):
        raise create_missing_meta_error(constants.CLIENT_CAPABILITIES)
    return (
        capabilities,
        info,
        {key: value for key, value in meta.items() if key not in _ENVELOPE_KEYS},
    )


def get_client_name(info: Any) -> str:
    name = info.get("name") if isinstance(info, dict) else None
    return name[:200] if isinstance(name, str) else ""


def create_missing_meta_error(key: str) -> RpcError:
    return RpcError(INVALID_PARAMS, f"The request's `_meta` needs `{key}`")


def create_modern_result(result: Json, method: str) -> Json:
    meta = result.get("_meta")
    meta = {
        **(meta if isinstance(meta, dict) else {}),
        constants.SERVER_INFO: SERVER_IMPLEMENTATION,
    }
    result = {"resultType": "complete", **result, "_meta": meta}
    if method in _CACHEABLE_METHODS and result["resultType"] == "complete":
        # A tab's state can change at any time, and is private to this user.
        return {"ttlMs": 0, **result, "cacheScope": "private"}
    return result


def create_modern_error(error: Json) -> Json:
    return {**error, "code": _MODERN_ERROR_CODES.get(error["code"], error["code"])}
