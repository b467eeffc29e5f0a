"""Repairs a tool result so that it is valid for a client's SDK and protocol version."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from relay.core.adapt.duplicates import remove_duplicates
from relay.core.adapt.image_types import detect_image_type
from relay.core.adapt.keywords import matches_type
from relay.protocol.constants import MODERN_VERSION
from relay.protocol.jsonrpc import Json, encode
from relay.util.text import format_note

# The image types that models accept.
_IMAGE_URL_PREFIX = r"data:(image/(?:png|jpeg|gif|webp))(?:;[\w=.-]{1,40}){0,3}?;base64,"
_STANDALONE_IMAGE_URL = re.compile(rf'"?{_IMAGE_URL_PREFIX}([A-Za-z0-9+/]++=*)"?\s*')
_EMBEDDED_IMAGE_URL = re.compile(rf"{_IMAGE_URL_PREFIX}([A-Za-z0-9+/]++=*)")
_DATA_URL = re.compile(r"data:([^;,]*)[^,]{0,200};base64,")
_BASE64_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_URLSAFE_TO_STANDARD = bytes.maketrans(b"-_", b"+/")
_MIN_VERSION_BY_BLOCK_TYPE = {"audio": "2025-03-26", "resource_link": "2025-06-18"}


class _BlockAnnotations(Struct, rename="camel"):
    audience: list[Literal["user", "assistant"]] = []
    priority: Annotated[float, Meta(ge=0, le=1)] = 0
    last_modified: Annotated[str, Meta(pattern=r"^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]+)$")] = ""


_OPTIONAL_FIELD_TYPES: dict[str, Any] = {
    "annotations": _BlockAnnotations,
    "_meta": dict,
    "mimeType": str,
    "title": str,
    "description": str,
    "size": int,
}


class NoteBlock(dict[str, Any]):
    """A text block written by the relay. It is ordered after the source's content."""


def create_text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def create_note_block(note: str) -> Json:
    """Create a block that tells the model how the relay changed a result."""
    return NoteBlock(create_text_block(format_note(note)))


def get_binary_data(block: Json) -> str | None:
    """The base64 of a well-formed image, audio or binary resource block."""
    if block["type"] == "resource" and not isinstance(block["resource"].get("text"), str):
        return str(block["resource"]["blob"])
    return block["data"] if block["type"] in ("image", "audio") else None


def create_json_block(value: Any) -> Json:
    return create_text_block(value if isinstance(value, str) else encode(value).decode())


def repair_result(result: Any, protocol: str, notes: list[str]) -> Json:
    """Return a well-formed copy of a decoded `result`. Appends each change to `notes`."""
    if not isinstance(result, dict):
        notes.append("wrapped a bare value as text")
        return {"content": [create_json_block(result)]}
    repaired = dict(result)
    if not isinstance(content := result.get("content"), list):
        notes.append("added a `content` list to the result")
        other_fields = {key: result[key] for key in result.keys() - {"content", "isError", "_meta"}}
        value = (
            content
            if content is not None
            else result.get("structuredContent", other_fields or None)
        )
        content = [] if value is None else [value if _is_block(value) else create_json_block(value)]
    repaired["content"] = [
        repaired_block
        for block in content
        for repaired_block in _repair_block(block, protocol, notes)
    ]
    if not isinstance(result.get("isError", False), bool):
        repaired["isError"] = bool(result["isError"])
        notes.append("converted `isError` to a boolean")
    if not isinstance(result.get("_meta", {}), dict):
        del repaired["_meta"]
        notes.append("removed a malformed `_meta`")
    if protocol < MODERN_VERSION and not isinstance(result.get("structuredContent", {}), dict):
        move_structured_content_to_text(repaired, repaired["content"])
        notes.append("moved `structuredContent` that is not an object into the text")
    return repaired


def move_structured_content_to_text(result: Json, original_content: list[Json]) -> None:
    """Remove `structuredContent`, and append as text the data that `original_content` lacks."""
    value = result.pop("structuredContent", None)
    if value is not None and (remainder := remove_duplicates(value, original_content)) is not None:
        result["content"] = [*result["content"], create_text_block(encode(remainder).decode())]


def extract_images(content: list[Json], min_length: int, notes: list[str]) -> list[Json]:
    """Move data URLs with `min_length` characters of base64 or more from texts to image blocks."""
    images = {block["data"]: block for block in content if block["type"] == "image"}
    original_count = len(images)

    def replace_url(match: re.Match[str]) -> str:
        if len(match[2]) < min_length or (data := _normalize_base64(match[2])) is None:
            return match[0]
        images.setdefault(data, {"type": "image", "mimeType": match[1], "data": data})
        notes.append("converted a data URL to an image block")
        return format_note(f"image {list(images).index(data) + 1} of this result")

    rewritten = [
        {**block, "text": _EMBEDDED_IMAGE_URL.sub(replace_url, block["text"])}
        if block["type"] == "text"
        else block
        for block in content
    ]
    return [*rewritten, *list(images.values())[original_count:]]


def _is_block(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("type"), str)


def _repair_block(block: Any, protocol: str, notes: list[str]) -> list[Json]:
    block_type = block["type"] if _is_block(block) else None
    repaired: Json | None = None
    if block_type in ("text", "image", "audio", "resource", "resource_link"):
        repaired = _remove_malformed_fields(block, notes)
        if block_type == "text":
            repaired = _repair_text(repaired, notes)
        elif block_type in ("image", "audio"):
            repaired = _repair_media(repaired, notes)
        elif block_type == "resource":
            repaired = _repair_resource(repaired, notes)
        elif not (isinstance(block.get("uri"), str) and isinstance(block.get("name"), str)):
            repaired = None
    if repaired is None:
        notes.append("converted a malformed or unknown block to text")
        return [create_json_block(block)]
    if protocol >= _MIN_VERSION_BY_BLOCK_TYPE.get(repaired["type"], ""):
        return [repaired]
    notes.append(f"rewrote a block of type {block_type}, which MCP {protocol} lacks")
    if block_type == "resource_link":
        return [create_json_block(repaired)]
    resource = {"uri": "tabrelay:audio", "mimeType": repaired["mimeType"], "blob": repaired["data"]}
    return [{"type": "resource", "resource": resource}]


def _remove_malformed_fields(block: Json, notes: list[str]) -> Json:
    malformed_keys = [
        key
        for key in _OPTIONAL_FIELD_TYPES
        if key in block and not matches_type(block[key], _OPTIONAL_FIELD_TYPES[key])
    ]
    notes += (f"removed a block's malformed `{key}`" for key in malformed_keys)
    return {key: value for key, value in block.items() if key not in malformed_keys}


def _repair_text(block: Json, notes: list[str]) -> Json:
    if not isinstance(text := block.get("text"), str):
        notes.append("converted a block's `text` to a string")
        return {**block, "text": encode(text).decode() if "text" in block else ""}
    if (url_match := _STANDALONE_IMAGE_URL.fullmatch(text)) and (
        data := _normalize_base64(url_match[2])
    ):
        notes.append("converted a data URL to an image block")
        del block["text"]
        return {**block, "type": "image", "mimeType": url_match[1], "data": data}
    return block


def _repair_media(block: Json, notes: list[str]) -> Json | None:
    if not isinstance(data := block.get("data"), str):
        return None
    mime_type = block.get("mimeType")
    if url_match := _DATA_URL.match(data):
        data, mime_type = data[url_match.end() :], url_match[1] or mime_type
    if not mime_type and block["type"] == "image":
        mime_type = detect_image_type(data)
    if not mime_type or (data := _normalize_base64(data)) is None:
        return None
    repaired = {**block, "data": data, "mimeType": mime_type}
    if repaired != block:
        notes.append(f"normalized the base64 and `mimeType` of a block of type {block['type']}")
    return repaired


def _repair_resource(block: Json, notes: list[str]) -> Json | None:
    resource = block.get("resource")
    if not isinstance(resource, dict) or not isinstance(resource.get("uri"), str):
        return None
    resource = _remove_malformed_fields(resource, notes)
    if not isinstance(resource.get("text"), str):
        if (
            not isinstance(blob := resource.get("blob"), str)
            or (data := _normalize_base64(blob)) is None
        ):
            return None
        if data != blob:
            notes.append("normalized the base64 of a resource")
            resource["blob"] = data
    return {**block, "resource": resource}


def _normalize_base64(text: str) -> str | None:
    """Return `text` as standard padded base64 without whitespace, or None if it is invalid."""
    encoded = text.encode()
    padding = encoded.translate(None, _BASE64_ALPHABET)
    if len(encoded) % 4 == 0 and padding in (b"", b"=", b"==") and encoded.endswith(padding):
        return text
    encoded = encoded.translate(_URLSAFE_TO_STANDARD, b" \r\n\t").rstrip(b"=")
    if len(encoded) % 4 == 1 or encoded.translate(None, _BASE64_ALPHABET):
        return None
    return encoded.decode() + "=" * (-len(encoded) % 4)
