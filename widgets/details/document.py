"""Text and JSON as lines that are safe to render.

JSON is formatted as text and never rebuilt from objects. This preserves number literals and keeps
documents of several megabytes fast to open. Every wide character is followed by `FILLER`, so a
string index equals a screen column.
"""

import re
from array import array
from bisect import bisect_right
from contextlib import suppress
from itertools import accumulate
from typing import Any, Literal

import msgspec
from rich.cells import get_character_cell_size

from relay.protocol.json_repair import replace_invalid_unicode
from relay.protocol.jsonrpc import decode_losslessly, encode
from relay.util.text import escape_control_characters
from widgets.common.units import format_size

LineKind = Literal["json", "text", "heading", "error", "note", "added", "removed"]

FILLER = "\0"
COMMENT_PREFIX = "  // "
JSON_ERRORS = (msgspec.DecodeError, UnicodeError, RecursionError)
# Above these limits JSON is shown unformatted, because indenting multiplies its size.
MAX_LINES = 1_500_000
MAX_INDENT_BYTES = 150 << 20
MIN_BASE64_LENGTH = 256

_JSON_STRING = re.compile(r'"(?<![^ ]")[\[{].*"(?=,?$)', re.MULTILINE)
_BASE64 = re.compile(rf"[A-Za-z0-9+/]{{{MIN_BASE64_LENGTH},}}+={{0,2}}")
_MIXED_ALPHABET = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*[0-9+/])")
_BASE64_PREFIXES = (";base64,", '"data": "', '"blob": "')
_NON_BRACKET_BYTES = bytes(set(range(256)) - set(b"[]{}"))
_DEPTH_DELTAS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


class _CellTranslation(dict[int, str]):
    def __missing__(self, code_point: int) -> str:
        text = escape_control_characters(chr(code_point), is_multiline=True)
        self[code_point] = text + FILLER * (get_character_cell_size(text[0]) == 2)
        return self[code_point]


_CELL_TRANSLATION = _CellTranslation()


def to_cells(line: str) -> str:
    """Escape control characters in `line` and add `FILLER` after each wide character."""
    return line.translate(_CELL_TRANSLATION)


def format_json(data: bytes) -> str | None:
    """Return indented JSON, or None if `data` is not JSON or exceeds the size limits."""
    if _exceeds_format_limits(data):
        return None
    if b"\\u" in data or b"\\/" in data:
        # Show é, not \u00e9. An unpaired surrogate cannot be decoded, so it becomes U+FFFD.
        with suppress(*JSON_ERRORS):
            data = encode(
                decode_losslessly(
                    replace_invalid_unicode(data) if b"\\ud" in data.lower() else data
                )
            )
    try:
        return msgspec.json.format(data, indent=2).decode(errors="replace")
    except JSON_ERRORS:
        return None


def _exceeds_format_limits(data: bytes) -> bool:
    if len(data) < 10_000:
        return False
    depth_deltas = data.translate(_DEPTH_DELTAS, _NON_BRACKET_BYTES)
    line_count = data.count(b",") + len(depth_deltas)
    depth = max(accumulate(array("b", depth_deltas)), default=0)
    return line_count > MAX_LINES or line_count * depth * 2 > MAX_INDENT_BYTES


def _format_embedded_json(text: str) -> str | None:
    """Like `format_json`, but only for text that contains a non-empty object or array."""
    text = text.strip()
    if len(text) <= 2 or text[0] + text[-1] not in ("{}", "[]"):
        return None
    return format_json(text.encode(errors="replace"))


def _expand_embedded_json(text: str) -> str:
    def expand_match(match: re.Match[str]) -> str:
        try:
            formatted = _format_embedded_json(msgspec.json.decode(match[0], type=str))
        except JSON_ERRORS:
            formatted = None
        if formatted is None or "\n" not in formatted:
            return match[0]
        line_prefix = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
        indent = " " * (len(line_prefix) - len(line_prefix.lstrip(" ")))
        formatted = _expand_embedded_json(formatted).replace(
            "\n", f"{COMMENT_PREFIX}JSON in a string\n", 1
        )
        return formatted.replace("\n", "\n" + indent)

    return _JSON_STRING.sub(expand_match, text)


def _summarize_base64(match: re.Match[str]) -> str:
    has_prefix = match.string.endswith(_BASE64_PREFIXES, 0, match.start())
    if not (has_prefix or _MIXED_ALPHABET.match(match[0][:MIN_BASE64_LENGTH])):
        return match[0]
    return f"{match[0][:16]}… ‹{format_size(len(match[0].rstrip('=')) * 3 // 4)} as base64›"


class TextDocument:
    """Blocks of lines, each of one kind.

    `copy_text` is the text for the clipboard, and `description` names it in the notification.
    """

    def __init__(self, description: str = "the text", copy_text: str = "") -> None:
        self.description = description
        self.copy_text = copy_text
        self.lines: list[str] = []
        self._block_starts: list[int] = []
        self._block_kinds: list[LineKind] = []

    def get_line_kind(self, line_index: int) -> LineKind:
        return self._block_kinds[bisect_right(self._block_starts, line_index) - 1]

    def add_text(
        self, text: str, kind: LineKind = "text", *, verbatim: bool = False
    ) -> "TextDocument":
        """Add untrusted text. Long base64 is summarized unless `verbatim` is true."""
        lines = (text.replace("\r\n", "\n") if "\r" in text else text).split("\n")
        if not verbatim:
            lines = [
                line if len(line) < MIN_BASE64_LENGTH else _BASE64.sub(_summarize_base64, line)
                for line in lines
            ]
        self._block_starts.append(len(self.lines))
        self._block_kinds.append(kind)
        self.lines += [
            line if line.isascii() and line.isprintable() else to_cells(line) for line in lines
        ]
        return self

    def add_json(self, value: Any, *, verbatim: bool = False) -> "TextDocument":
        """Add a value or `Raw` JSON. JSON in strings is expanded unless `verbatim` is true."""
        data = to_json(value)
        if (text := format_json(data)) is None:
            return self.add_text(data.decode(errors="replace"), verbatim=verbatim)
        return self.add_text(
            text if verbatim else _expand_embedded_json(text), "json", verbatim=verbatim
        )

    def add_text_or_json(self, text: str, kind: LineKind = "text") -> "TextDocument":
        """Add `text`, formatted as JSON if it contains an object or array."""
        formatted = _format_embedded_json(text)
        return (
            self.add_text(text, kind)
            if formatted is None
            else self.add_text(_expand_embedded_json(formatted), "json")
        )

    def add_blank_line(self) -> "TextDocument":
        return self.add_text("") if self.lines else self


def to_json(value: Any) -> bytes:
    return bytes(value) if isinstance(value, msgspec.Raw) else encode(value)
