"""Finds the parts of `structuredContent` that repeat a result's `content`."""

from typing import Any

import msgspec

from relay.protocol.jsonrpc import Json, decode
from relay.util.text import format_note

# A shorter duplicate is cheaper than a reference to it.
_MIN_REFERENCE_LENGTH = 200
# SDKs wrap a return value as {"result": [block, ...]}, and no deeper.
_MAX_CONTAINER_DEPTH = 2
_MAX_SUBSTRING_SEARCHES = 100


def parse_text_block(block: Json) -> Any:
    """Return the JSON value in a text block, or None."""
    try:
        return decode(block["text"]) if block["type"] == "text" else None
    except (ValueError, RecursionError):
        return None


def remove_duplicates(value: Any, content: list[Json]) -> Any:
    """`value` with a reference in place of each long duplicate, or None if it adds nothing."""
    replaced, is_duplicate = _DuplicateFinder(content).replace_duplicates(value, 0)
    return None if is_duplicate else replaced


class _DuplicateFinder:
    def __init__(self, content: list[Json]) -> None:
        self._payloads: set[str] = set()
        self._encodings: set[bytes] = set()
        self._remaining_searches = _MAX_SUBSTRING_SEARCHES
        for block in content:
            fields = block["resource"] if block["type"] == "resource" else block
            payloads = map(fields.get, ("text", "data", "blob"))
            self._payloads |= {payload for payload in payloads if isinstance(payload, str)}
            self._encodings.add(_encode_sorted(block))
            if (parsed := parse_text_block(block)) is not None:
                self._encodings.add(_encode_sorted(parsed))

    def replace_duplicates(self, value: Any, depth: int) -> tuple[Any, bool]:
        """Return the replacement for `value`, and whether `content` contains all of `value`."""
        encoding = _encode_sorted(value) if depth <= _MAX_CONTAINER_DEPTH else b""
        if encoding in self._encodings or (isinstance(value, str) and self._contains_text(value)):
            length = len(value) if isinstance(value, str) else len(encoding)
            is_long = length >= _MIN_REFERENCE_LENGTH
            return format_note("the same as the content above") if is_long else value, True
        if not isinstance(value, dict | list) or not value:
            return value, False
        children = value.values() if isinstance(value, dict) else value
        replaced, duplicate_flags = zip(
            *(self.replace_duplicates(child, depth + 1) for child in children), strict=True
        )
        if isinstance(value, list):
            return list(replaced), all(duplicate_flags)
        # The keys of an object are information, unless its one key is only a wrapper.
        return dict(zip(value, replaced, strict=True)), duplicate_flags == (True,)

    def _contains_text(self, text: str) -> bool:
        if text in self._payloads:
            return True
        if len(text) < _MIN_REFERENCE_LENGTH or self._remaining_searches <= 0:
            return False
        self._remaining_searches -= 1
        if text.startswith("data:"):
            text = text.partition(";base64,")[2] or text
        return any(text in payload for payload in self._payloads)


def _encode_sorted(value: Any) -> bytes:
    return msgspec.json.encode(value, order="sorted")
