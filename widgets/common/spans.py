"""Styled text as tuples, and its conversion to Textual content.

A span's text may be untrusted: it is never parsed as markup, and its control characters are
escaped. A span's style must never contain untrusted text.
"""

from collections.abc import Iterable

from rich.cells import cell_len, set_cell_size
from textual.content import Content

from relay.util.text import escape_control_characters

Span = tuple[str, str]
Line = list[Span]

DEFAULT_STYLE = ""
BOLD = "bold"
MUTED = "$foreground 60%"
ACCENT = "$text-primary"
HEADING = "bold $text-primary"
SUCCESS = "$text-success"
WARNING = "$text-warning"
ERROR = "$text-error"

STATE_STYLES = {
    "queued": MUTED,
    "held": f"bold {WARNING}",
    "running": f"bold {ACCENT}",
    "ok": SUCCESS,
    "failed": ERROR,
    "refused": WARNING,
    "cancelled": MUTED,
    "unknown": ERROR,
}
EFFECT_STYLES = {"read": SUCCESS, "view": SUCCESS, "write": WARNING, "destructive": ERROR}
KEY_NAMES = {
    "question_mark": "?",
    "slash": "/",
    "equals_sign": "=",
    "escape": "esc",
    "colon": ":",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
    "pagedown": "pgdn",
    "pageup": "pgup",
    "left": "←",
    "right": "→",
    "up": "↑",
    "down": "↓",
}


def to_content(*lines: Iterable[Span]) -> Content:
    return Content("\n").join(
        Content.assemble(*((escape_control_characters(text), style) for text, style in line))
        for line in lines
    )


def wrap_line(line: Line, width: int) -> list[Content]:
    """Wrap `line` to `width`. A first span that ends in two spaces sets a hanging indent."""
    margin = line[:1] if line and line[0][0].endswith("  ") else []
    if measure_width(line) <= width or width < 4:
        return [to_content(line)]
    if (indent := measure_width(margin)) > width // 2:
        margin, indent = [], 0
    rows = to_content(line[len(margin) :]).wrap(width - indent)
    return [
        (Content(" " * indent) if index else to_content(margin)) + row
        for index, row in enumerate(rows)
    ]


def format_paragraph(text: str, style: str = DEFAULT_STYLE, max_length: int = 20_000) -> list[Line]:
    """Split `text` at its line breaks, truncated to `max_length` characters."""
    lines = [[(line.expandtabs(4), style)] for line in text[:max_length].splitlines()]
    if len(text) > max_length:
        lines.append([(f"… and {len(text) - max_length:,} more characters", MUTED)])
    return lines


def truncate_to_width(text: str, width: int) -> str:
    """Return at most `width` cells of `text`, with an ellipsis if it was truncated."""
    if width <= 0:
        return ""
    # At most a few characters share a cell, so only a prefix of a long text is measured.
    text = escape_control_characters(text[: width * 4 + 1])
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def pad_to_width(text: str, width: int) -> str:
    """Truncate or pad `text` to exactly `width` cells."""
    return set_cell_size(truncate_to_width(text, width), max(width, 0))


def measure_width(line: Iterable[Span]) -> int:
    return sum(cell_len(escape_control_characters(text)) for text, _ in line)


def justify_line(left: Line, right: Line, width: int) -> Line:
    """Return a line of `width` cells with `right` at its end. `left` is truncated if necessary."""
    available_width = width - measure_width(right)
    line: Line = []
    for text, style in left:
        text = truncate_to_width(text, available_width)
        available_width -= cell_len(text)
        line.append((text, style))
    return [*line, (" " * available_width, DEFAULT_STYLE), *right]


def format_key(key: str) -> str:
    return KEY_NAMES.get(key, key).replace("ctrl+", "^")


def format_hint(key: str, label: str) -> Line:
    """Format a key and its label. Clicking either one presses the key."""
    click = f"@click=app.simulate_key('{key}')"
    return [(format_key(key), f"{HEADING} {click}"), (f" {label}", click), ("  ", DEFAULT_STYLE)]


def format_hints(*pairs: tuple[str, str]) -> Line:
    return [span for pair in pairs for span in format_hint(*pair)]


def format_key_bar(
    optional_hints: list[tuple[str, str]], required_hints: list[tuple[str, str]], width: int
) -> Line:
    """Format as many `optional_hints` as fit in `width`, with `required_hints` at the end."""
    line: Line = []
    suffix = format_hints(*required_hints)[:-1]
    for pair in optional_hints:
        if measure_width([*line, *format_hint(*pair), *suffix]) > width:
            break
        line += format_hint(*pair)
    return justify_line(line, suffix, width)


def format_property(name: str, *value: Span) -> Line:
    return [(f"{name:<10}  ", MUTED), *value]
