"""The check that lets a typical result be forwarded without being decoded."""

import re
from typing import Any

from msgspec import Raw

from relay.config.client_profile import ClientProfile
from relay.core.adapt.image_types import HEADER_LENGTH, detect_image_type
from relay.protocol.constants import MODERN_VERSION
from relay.protocol.jsonrpc import Json, encode

# Reserved for the JSON-RPC envelope around a result.
ENVELOPE_BYTES = 1024
_RAW_TEXT_TYPE, _RAW_IMAGE_TYPE = Raw(b'"text"'), Raw(b'"image"')
_match_text_prefix = re.compile(rb'"(?!(?:\\")?data:image)').match
_match_base64_prefix = re.compile(rb'"(?:[A-Za-z0-9+/]{200}|[A-Za-z0-9+/]{0,199}=*")').match


def is_compatible(
    result: Any, size: int, profile: ClientProfile, protocol: str, has_output_schema: bool
) -> bool:
    """Whether a shallowly decoded `result`, from a message of `size` bytes, can be sent unchanged.

    Only the prefix of each value is read, so False means that `adapt_result` must inspect the
    result, not that it will change it.
    """
    if type(result) is not dict or size + ENVELOPE_BYTES > profile.message_bytes:
        return False
    if type(content := result.get("content")) is not list:
        return is_interim_result(result)
    image_bytes = 0
    for block in content:
        if type(block) is not dict:
            return False
        block_type = block.get("type")
        if len(block) == 2 and (block_type == _RAW_TEXT_TYPE or block_type == "text"):
            if not _match_text_prefix(_get_json_prefix(block.get("text"))):
                return False
        elif len(block) == 3 and (block_type == _RAW_IMAGE_TYPE or block_type == "image"):
            if not (length := _get_image_length(block, profile)):
                return False
            image_bytes += length
        else:
            return False
    if profile.text_bytes is not None and size - image_bytes > profile.text_bytes:
        return False
    if len(result) == 1:
        return not has_output_schema
    if image_bytes and profile.has_content_limits and "structuredContent" in result:
        return False
    return _are_other_fields_compatible(result, protocol, has_output_schema)


def _are_other_fields_compatible(result: Json, protocol: str, has_output_schema: bool) -> bool:
    """Check the fields of `result` other than `content`."""
    if type(result.get("isError", False)) is not bool or type(result.get("_meta", {})) is not dict:
        return False
    if "structuredContent" not in result:
        return not has_output_schema or result.get("isError") is True
    return type(result["structuredContent"]) is dict or protocol >= MODERN_VERSION


def is_compatible_resource(result: Any, size: int, profile: ClientProfile) -> bool:
    """Like `is_compatible`, for the result of `resources/read`."""
    contents = result.get("contents") if type(result) is dict else None
    return (
        type(contents) is list
        and size + ENVELOPE_BYTES <= profile.message_bytes
        and all(type(entry) is dict and "blob" not in entry for entry in contents)
    )


def is_interim_result(result: Json) -> bool:
    return result.get("resultType") in ("input_required", "task")


def _get_image_length(block: Json, profile: ClientProfile) -> int:
    """Return the length of an image block's base64, or 0 if the block may need adaptation."""
    data: Any = block.get("data")
    if profile.max_image_pixels or not _match_base64_prefix(prefix := _get_json_prefix(data)):
        return 0
    declared_type = bytes(_get_json_prefix(block.get("mimeType")))[1:-1].decode()
    detected_type = detect_image_type(bytes(memoryview(prefix)[1 : HEADER_LENGTH + 1]).decode())
    is_declared_type_wrong = detected_type != declared_type and (
        detected_type or profile.strict_images
    )
    if is_declared_type_wrong or declared_type not in profile.image_types:
        return 0
    length = len(data) - (2 if type(data) is Raw else 0)
    return 0 if length % 4 or length > (profile.max_image_bytes or length) else length


def _get_json_prefix(value: Any) -> Any:
    """Return the JSON encoding of `value`, or of its prefix if it is a string."""
    return value if type(value) is Raw else encode(value[:256] if type(value) is str else value)
