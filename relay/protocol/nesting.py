"""Checks the nesting depth of a message without decoding its `Raw` values."""

from array import array
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from msgspec import Raw

from relay.protocol.limits import MAX_NESTING_DEPTH

_NON_STRUCTURAL_BYTES = bytes(set(range(256)) - set(b'"[]{}'))
# Maps each bracket to its change in depth, as a signed byte.
_DEPTH_DELTAS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def exceeds_nesting_limit(data: bytes, result: Any) -> bool:
    """Whether the message `data` is too deep. `result` is its shallowly decoded result, if any."""
    if not isinstance(result, dict):
        return _exceeds_depth(data, MAX_NESTING_DEPTH)
    # Long strings make up most of a result, and are skipped here without being read.
    return any(
        _exceeds_depth(bytes(raw), MAX_NESTING_DEPTH - depth)
        for raw, depth in _find_raw_values(result, 1)
        if len(raw) > MAX_NESTING_DEPTH and memoryview(raw)[0] in b"[{"
    )


def _find_raw_values(value: Any, depth: int) -> Iterator[tuple[Raw, int]]:
    if isinstance(value, Raw):
        yield value, depth
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _find_raw_values(child, depth + 1)


def _exceeds_depth(data: bytes, max_depth: int) -> bool:
    if not _has_more_brackets(data, max_depth):
        return False
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    tokens = unescaped.translate(_DEPTH_DELTAS, _NON_STRUCTURAL_BYTES)
    outside_strings = b"".join(tokens.replace(b'""', b"").split(b'"')[::2])
    return max(accumulate(array("b", outside_strings)), default=0) > max_depth


def _has_more_brackets(data: bytes, max_count: int) -> bool:
    # `find` skips a long string many times faster than `count` does.
    count = 0
    for bracket in b"[{":
        position = -1
        while (position := data.find(bracket, position + 1)) >= 0:
            if (count := count + 1) > max_count:
                return True
    return False
