"""Splits names and queries into the tokens that a search compares."""

import heapq
import re
from collections.abc import Iterable

_WORD = re.compile(r"[^\W_]+")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
# Compiling this pattern takes milliseconds, so it is compiled only for non-ASCII text.
_CJK_SEQUENCE = "[\\u3041-\\u30ff\\u3400-\\u9fff\\uac00-\\ud7a3]+"
_STOP_WORD = re.compile(
    "a|an|and|are|be|can|do|does|for|from|how|i|in|is|it|my|of|on|or|the|this|to|what|with"
)
MAX_TERMS = 32
MAX_QUERY_CHARACTERS = 2000
MAX_SUGGESTIONS = 5


def normalize_name(name: str) -> str:
    """Map `enableDepth`, `ENABLE_DEPTH` and `enable depth` to the same string."""
    return "".join(_WORD.findall(name.lower()))


def split_camel_case(text: str) -> str:
    return _CAMEL_CASE_BOUNDARY.sub(" ", text)


def extract_subwords(text: str) -> str:
    """Return the tokens that FTS5 misses: camelCase components and CJK bigrams."""
    identifier_words = split_camel_case(
        " ".join(word for word in _WORD.findall(text) if not word[1:].islower())
    )
    sequences = () if text.isascii() else re.findall(_CJK_SEQUENCE, text)
    return " ".join(
        [
            identifier_words,
            *(
                sequence[start : start + 2]
                for sequence in sequences
                for start in range(len(sequence) - 1)
            ),
        ]
    )


def extract_trigrams(name: str) -> set[str]:
    name = f" {name} "
    return {name[start : start + 3] for start in range(len(name) - 2)}


def compute_similarity(shared_count: int, first_count: int, second_count: int) -> float:
    """Return the Dice coefficient of two trigram sets from their sizes, or 0 if it is low."""
    dice_coefficient = 2 * shared_count / (first_count + second_count)
    return dice_coefficient if dice_coefficient >= 0.25 else 0


def find_similar_names(name: str, candidates: Iterable[str]) -> list[str]:
    name_trigrams = extract_trigrams(normalize_name(name))
    matches = []
    for candidate in candidates:
        if candidate_trigrams := extract_trigrams(normalize_name(candidate)):
            shared_count = len(name_trigrams & candidate_trigrams)
            score = compute_similarity(shared_count, len(name_trigrams), len(candidate_trigrams))
            matches.append((score, candidate))
    return [candidate for score, candidate in heapq.nlargest(MAX_SUGGESTIONS, matches) if score]


def extract_terms(text: str) -> list[str]:
    """Return the FTS5 terms of `text`, quoted so that none is parsed as an operator."""
    words = [*dict.fromkeys(_WORD.findall(text.lower()))]
    significant_words = [word for word in words if not _STOP_WORD.fullmatch(word)]
    return [f'"{word}"' for word in (significant_words or words)[:MAX_TERMS]]


def build_or_expression(text: str) -> str:
    """Return an FTS5 expression that matches any word or subword of `text`."""
    text = text[:MAX_QUERY_CHARACTERS]
    return " OR ".join(extract_terms(f"{text} {extract_subwords(text)}"))
