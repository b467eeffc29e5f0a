"""Terminal output. Any text may be untrusted, so its control characters are escaped."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size

from relay.protocol import jsonrpc
from relay.util.text import escape_control_characters

_MAX_COLUMN_WIDTH = 64


def print_line(text: str) -> None:
    print(escape_control_characters(text, is_multiline=True))


def print_json(value: Any) -> None:
    """Print `value` as ASCII-only JSON, so that a terminal interprets none of it."""
    text = json.dumps(jsonrpc.decode_raw(value), indent=2 if sys.stdout.isatty() else None)
    print(text.replace("\x7f", "\\u007f"))


def print_table(rows: Sequence[Sequence[str]], indent: str = "", *, truncate: bool = True) -> None:
    """Print `rows` in aligned columns. On a terminal, `truncate` limits lines to its width."""
    escaped_rows = [[escape_control_characters(cell) for cell in row] for row in rows]
    columns = [
        pad_column(column, 0, _MAX_COLUMN_WIDTH) for column in zip(*escaped_rows, strict=True)
    ]
    max_width = (
        shutil.get_terminal_size().columns if truncate and sys.stdout.isatty() else sys.maxsize
    )
    for row in zip(*columns, strict=True):
        print(truncate_to_width((indent + "  ".join(row)).rstrip(), max_width))


def pad_column(texts: Sequence[str], min_width: int, max_width: int) -> list[str]:
    """Pad `texts` to the widest, in terminal cells. A text beyond `max_width` is not truncated."""
    width = max(min_width, min(max_width, max(map(cell_len, texts))))
    return [text + " " * (width - cell_len(text)) for text in texts]


def truncate_to_width(text: str, max_width: int) -> str:
    """Truncate `text` with an ellipsis to `max_width` terminal cells."""
    if cell_len(text) <= max_width:
        return text
    return set_cell_size(text, max_width - 1) + "…" if max_width > 1 else ""


def apply_colour(text: str, sgr_code: int) -> str:
    """Return `text` unchanged if stdout is not a terminal or NO_COLOR is set."""
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return text
    return f"\x1b[{sgr_code}m{text}\x1b[0m"
