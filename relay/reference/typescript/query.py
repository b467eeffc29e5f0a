"""Parses an API query: a name, an expression such as `xb.core.getUser().hands`, or free text."""

import re

CALL, SUBSCRIPT = "()", "[]"
MAX_QUERY_CHARACTERS = 500

_LEADING_KEYWORDS = re.compile(
    r"^(?:(?:new|await|typeof|class|interface|function|const|enum|type)\s+)+(?=\S+$)"
)
_QUOTED_KEY = re.compile(r"""\[\s*(["'`])([^"'`\s.#()\[\]<>]+)\1\s*\]""")
_STRING_LITERAL = re.compile(r""""[^"]*"|'[^']*'""")
_INNERMOST_BRACKETS = re.compile(r"\([^()]*\)|\[[^()\[\]]*\]|<[^()<>]*>")
_PLACEHOLDERS = {"(": "\x01", "[": "\x02", "<": ""}
_SEGMENT = re.compile(r"[\x01\x02]|[^.#\x01\x02]+")
_PATH = re.compile(r"[\w$@/.#\x01\x02-]+")


def parse_path(query: str) -> list[str] | None:
    """Return the names, calls and subscripts of an expression, or None if `query` is free text."""
    text = _QUOTED_KEY.sub(r".\2", query.strip("`'\"; \t\r\n"))
    text = _STRING_LITERAL.sub("", text).replace("=>", "")
    replacement_count = 1
    while replacement_count:
        text, replacement_count = _INNERMOST_BRACKETS.subn(
            lambda match: _PLACEHOLDERS[match[0][0]], text
        )
    text = re.sub(r"\s*(?:[?!]?\.|::)\s*", ".", text.partition("(")[0])
    text = _LEADING_KEYWORDS.sub("", text.rstrip(".*?!; ")).replace(".prototype.", ".")
    if not _PATH.fullmatch(text):
        return None
    path = [
        {"\x01": CALL, "\x02": SUBSCRIPT}.get(segment, segment)
        for segment in _SEGMENT.findall(text)
    ]
    while path and path[-1] in (CALL, SUBSCRIPT):
        path.pop()
    return path if path and path[0] not in (CALL, SUBSCRIPT) else None


def format_path(path: list[str]) -> str:
    return "".join(segment if segment in (CALL, SUBSCRIPT) else f".{segment}" for segment in path)[
        1:
    ]
