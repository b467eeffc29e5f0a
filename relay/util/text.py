"""Escaping and truncation of untrusted text."""

from collections.abc import Iterable
from itertools import islice

_BIDI_CONTROLS = [0x061C, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_LINE_SEPARATORS = [0x2028, 0x2029]
_SINGLE_LINE_ESCAPES = {
    **{code: f"\\x{code:02x}" for code in [*range(0x20), *range(0x7F, 0xA0)]},
    **{
        code: f"\\u{code:04x}"
        for code in [*_BIDI_CONTROLS, *_LINE_SEPARATORS, *range(0xD800, 0xE000)]
    },
    0x09: "\\t",
    0x0A: "\\n",
    0x0D: "\\r",
}
_MULTILINE_ESCAPES = {**_SINGLE_LINE_ESCAPES, 0x09: "    ", 0x0A: "\n"}


def escape_control_characters(text: str, *, is_multiline: bool = False) -> str:
    """Escape control and bidi characters, so that a terminal does not interpret them.

    With `is_multiline`, line feeds are preserved and tabs become spaces. Markup is not
    escaped: pass the result to a widget as `Text` or `Content`.
    """
    return (
        text
        if text.isprintable()
        else text.translate(_MULTILINE_ESCAPES if is_multiline else _SINGLE_LINE_ESCAPES)
    )


def truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def join_truncated(separator: str, texts: Iterable[str], max_count: int) -> str:
    leading_texts = list(islice(texts, max_count + 1))
    return separator.join(
        [*leading_texts[:max_count], "and more"]
        if len(leading_texts) > max_count
        else leading_texts
    )


def format_note(note: str) -> str:
    """Mark `note` as the relay's text, to distinguish it from the source's data in a result."""
    return f"[tabrelay: {note}]"
