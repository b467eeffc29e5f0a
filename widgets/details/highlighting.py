"""Syntax highlighting for one line of indented JSON."""

import re
from collections.abc import Iterator

from widgets.details.document import COMMENT_PREFIX

_STYLES = {
    "key": "color: $text-primary;",
    "string": "color: $text-success;",
    "number": "color: $text-warning;",
    "constant": "color: $text-accent; text-style: italic;",
    "note": "color: $text-muted; text-style: italic;",
}
TOKEN_CLASSES = {f"json--{kind}" for kind in _STYLES}
TOKEN_CSS = " ".join(f"& > .json--{kind} {{ {rules} }}" for kind, rules in _STYLES.items())

_KEY_PATTERN = re.compile(r' *(?:("(?:[^"\\]|\\.){0,2000}+"): )?')
_TOKEN_BY_FIRST_CHARACTER = {'"': "string", "t": "constant", "f": "constant", "n": "constant"}


def tokenize_line(line: str) -> Iterator[tuple[str, int, int]]:
    """Yield the kind, start and end of each token, without scanning the middle of a value."""
    key_match = _KEY_PATTERN.match(line)
    assert key_match
    if key_match[1]:
        yield "key", *key_match.span(1)
    start = key_match.end()
    first_character = line[start : start + 1]
    if first_character not in "[]{}":
        yield (
            _TOKEN_BY_FIRST_CHARACTER.get(first_character, "number"),
            start,
            len(line) - line.endswith(","),
        )
    elif line.startswith(COMMENT_PREFIX, start + 1):
        yield "note", start + 1, len(line)
