"""Suggestions for a misspelled name."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_MAX_NAME_LENGTH = 128


def find_similar_names(
    name: str, candidates: Iterable[str], count: int, cutoff: float
) -> list[str]:
    """Up to `count` of `candidates`, most similar first. Case and separators are ignored."""
    originals = {_normalize_name(candidate): candidate for candidate in candidates}
    matches = get_close_matches(_normalize_name(name), originals, count, cutoff)
    return [originals[match] for match in matches]


def _normalize_name(name: str) -> str:
    return re.sub(r"[-_. ]", "", name[:_MAX_NAME_LENGTH]).casefold()
