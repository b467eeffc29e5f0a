"""Zero-copy handling of large JSON values, which stay undecoded in their receive buffer."""

from collections.abc import Iterator
from typing import Any

from msgspec import Raw, json

# At this size and above, copying a value costs more than avoiding the copy.
LARGE_MESSAGE_BYTES = 256 << 10
Chunk = bytes | memoryview
_CHUNK_CHARACTERS = 64 << 10
_CHUNK_ITEMS = 1000
_MAX_SMALL_CONTAINER_LENGTH = 16


def encode_chunks(value: Any, depth: int = 5) -> Iterator[Chunk]:
    """Encode `value` as JSON in chunks, without large copies or holding the GIL for long.

    Small containers are split into their children down to `depth` levels.
    """
    if isinstance(value, Raw):
        yield memoryview(value)
    elif isinstance(value, str) and len(value) > _CHUNK_CHARACTERS:
        yield b'"'
        for start in range(0, len(value), _CHUNK_CHARACTERS):
            yield memoryview(json.encode(value[start : start + _CHUNK_CHARACTERS]))[1:-1]
        yield b'"'
    elif isinstance(value, list) and len(value) > _MAX_SMALL_CONTAINER_LENGTH:
        for start in range(0, len(value), _CHUNK_ITEMS):
            yield b"," if start else b"["
            yield memoryview(json.encode(value[start : start + _CHUNK_ITEMS]))[1:-1]
        yield b"]"
    elif not (
        depth and isinstance(value, dict | list) and 0 < len(value) <= _MAX_SMALL_CONTAINER_LENGTH
    ):
        yield json.encode(value)
    elif isinstance(value, dict):
        for index, (key, child) in enumerate(value.items()):
            yield (b"," if index else b"{") + json.encode(str(key)) + b":"
            yield from encode_chunks(child, depth - 1)
        yield b"}"
    else:
        for index, child in enumerate(value):
            yield b"," if index else b"["
            yield from encode_chunks(child, depth - 1)
        yield b"]"


def encode_message(message: dict[str, Any], estimated_size: int) -> list[Chunk]:
    """`message` as JSON text. A large one refers to its `Raw` parts instead of copying them."""
    if estimated_size > LARGE_MESSAGE_BYTES:
        return list(encode_chunks(message))
    return [json.encode(message)]


def decode_params(params: dict[str, Any]) -> dict[str, Any]:
    """Decode shallowly parsed `params`. Long strings in `arguments` stay `Raw`."""
    decoded = {
        key: _decode_raw_values(child) for key, child in params.items() if key != "arguments"
    }
    if isinstance(arguments := params.get("arguments"), dict):
        decoded["arguments"] = {
            key: raw
            if len(raw) > LARGE_MESSAGE_BYTES and memoryview(raw)[0] == ord('"')
            else json.decode(raw)
            for key, raw in arguments.items()
        }
    elif arguments is not None:
        decoded["arguments"] = _decode_raw_values(arguments)
    return decoded


def decode_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return `arguments` with the `Raw` strings that `decode_params` left decoded."""
    if Raw not in map(type, arguments.values()):
        return arguments
    return {
        key: json.decode(value) if isinstance(value, Raw) else value
        for key, value in arguments.items()
    }


def _decode_raw_values(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _decode_raw_values(child) for key, child in value.items()}
    if isinstance(value, list):
        return [_decode_raw_values(child) for child in value]
    return json.decode(value) if isinstance(value, Raw) else value
