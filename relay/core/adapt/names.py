"""Tool names that every client accepts."""

import re
from binascii import crc32
from collections.abc import Container

_UNSAFE_CHARACTERS = re.compile(r"[^A-Za-z0-9_-]+")


def sanitize_name(name: str, max_length: int, used_names: Container[str]) -> str:
    """Return `name` if it is safe, within `max_length` and unused, otherwise a similar name.

    The result is deterministic.
    """
    safe_name = _UNSAFE_CHARACTERS.sub("_", name)
    if safe_name != name:
        safe_name = safe_name.strip("_")
    if 0 < len(safe_name) <= max_length and safe_name not in used_names:
        return safe_name
    # Long names often differ only at the end, so both ends are kept.
    max_stem_length = max_length - 7
    if len(safe_name) > max_stem_length:
        safe_name = (
            safe_name[: max_stem_length - max_stem_length // 2]
            + safe_name[len(safe_name) - max_stem_length // 2 :]
        )
    checksum = crc32(name.encode(errors="replace")) % (1 << 24)
    while (unique_name := f"{safe_name or 'tool'}_{checksum:06x}") in used_names:
        checksum = (checksum + 1) % (1 << 24)
    return unique_name
