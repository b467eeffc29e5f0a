"""Fuzzy search by a subsequence of a name."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")

DESCRIPTION_MATCH_SCORE = 1000


def rank_matches(
    query: str, items: Iterable[T], get_texts: Callable[[T], tuple[str, str]]
) -> list[T]:
    """Return the items that match every word of `query`, best first.

    `get_texts` returns an item's name and description.
    """
    scored = [(0, item) for item in items]
    for word in query.casefold().split():
        # Each gap is possessive and excludes the next character, which prevents backtracking.
        first_character, *other_characters = map(re.escape, word)
        subsequence_pattern = re.compile(
            first_character
            + "".join(f"[^{character}]*+{character}" for character in other_characters)
        )
        candidates = (
            (score, _score_word(word, subsequence_pattern, *get_texts(item)), item)
            for score, item in scored
        )
        scored = [
            (score + word_score, item)
            for score, word_score, item in candidates
            if word_score is not None
        ]
    return [item for _, item in sorted(scored, key=lambda pair: pair[0])]


def _score_word(
    word: str, subsequence_pattern: re.Pattern[str], name: str, description: str
) -> int | None:
    """Lower is better: a substring of `name`, a subsequence of it, or a match in `description`."""
    name = name[:200].casefold()
    if word in name:
        return 0 if name == word else 1 if name.startswith(word) else 2
    if match := subsequence_pattern.search(name):
        return 3 + len(match[0]) - len(word)
    return DESCRIPTION_MATCH_SCORE if word in description.casefold() else None
