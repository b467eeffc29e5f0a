"""Adapts and pages resources, prompts and errors by converting them to tool results."""

from typing import Any

from msgspec.structs import replace

from relay.core.adapt import blocks
from relay.core.adapt.results import RESOURCE_KEY, AdaptedResult, ResultTarget, adapt_result
from relay.protocol import jsonrpc
from relay.protocol.jsonrpc import Json
from relay.util.text import format_note, truncate_text

_ROLE_KEY = "tabrelay/role"
_LIST_KEYS = {"resources/read": "contents", "prompts/get": "messages"}
_NOTE_URI = "tabrelay:note"


def convert_to_tool_result(method: str, result: Any, error: Json | None) -> Any:
    """Convert the response to any call into a tool result, as `relay_result` returns it."""
    if error:
        return {"content": [blocks.create_json_block(error)], "isError": True}
    if method not in _LIST_KEYS:
        return result
    result = jsonrpc.decode_raw(result)
    if (entries := _get_entries(method, result)) is None:
        return {"content": [blocks.create_json_block(result)]}
    if method == "resources/read":
        return {"content": [{"type": "resource", "resource": entry} for entry in entries]}
    return {"content": [_convert_message_to_block(entry) for entry in entries]}


def adapt_resource_or_prompt(method: str, result: Json, target: ResultTarget) -> AdaptedResult:
    """Like `adapt_result`, but `text_bytes` applies only if the result exceeds one message."""
    if _get_entries(method, result) is None:
        return AdaptedResult(result, False, [])
    tool_result = convert_to_tool_result(method, result, None)
    profile = replace(target.profile, text_bytes=None)
    if method == "resources/read":
        profile = replace(profile, max_image_pixels=None, max_image_bytes=None)
    adapted = adapt_result(tool_result, target._replace(profile=profile))
    if adapted.result is tool_result:
        return AdaptedResult(result, False, [])
    if adapted.is_truncated:
        adapted = adapt_result(tool_result, target)
    convert = (
        _convert_block_to_resource if method == "resources/read" else _convert_block_to_message
    )
    entries = list(map(convert, adapted.result["content"]))
    return adapted._replace(result={**result, _LIST_KEYS[method]: entries})


def adapt_error(error: Json, size: int, target: ResultTarget) -> AdaptedResult:
    """Adapt a JSON-RPC `error` of `size` bytes, and append the call's notes to its message."""
    max_bytes = target.profile.text_bytes or target.profile.message_bytes // 2
    notes, is_truncated = list(target.notes), size > max_bytes
    if is_truncated:
        error = {"code": error["code"], "message": truncate_text(error["message"], max_bytes // 8)}
        notes.append(
            "the error was truncated. For the complete error call relay_result"
            f' {{"call":{target.call_id}}}'
        )
    message = "\n".join([error["message"], *map(format_note, notes)])
    return AdaptedResult({**error, "message": message}, is_truncated, [])


def _get_entries(method: str, result: Json) -> list[Json] | None:
    entries = result.get(_LIST_KEYS[method])
    is_valid = isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)
    return entries if is_valid else None


def _convert_message_to_block(message: Json) -> Any:
    block = message.get("content")
    if message.get("role") != "assistant" or not isinstance(block, dict):
        return block
    meta = block.get("_meta")
    return {**block, "_meta": {**(meta if isinstance(meta, dict) else {}), _ROLE_KEY: "assistant"}}


def _convert_block_to_message(block: Json) -> Json:
    meta = dict(block.get("_meta", {}))
    role = meta.pop(_ROLE_KEY, "user")
    content = {key: value for key, value in block.items() if key != "_meta"}
    return {"role": role, "content": {**content, "_meta": meta} if meta else content}


def _convert_block_to_resource(block: Json) -> Any:
    if block["type"] == "resource":
        return block["resource"]
    fields = block.get("_meta", {}).get(RESOURCE_KEY, {"uri": _NOTE_URI, "mimeType": "text/plain"})
    return {**fields, "text": block["text"]}
