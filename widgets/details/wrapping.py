"""Maps screen rows to ranges of wrapped lines."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

from widgets.details.document import FILLER

# Word wrap must scan the text. Above this many characters, lines break at a fixed width.
MAX_WORD_WRAP_CHARACTERS = 400_000


@lru_cache(maxsize=256)
def _compile_row_pattern(width: int) -> re.Pattern[str]:
    # A row ends at a space unless that would leave it half empty, and never inside a character.
    return re.compile(
        rf".{{1,{width}}}$|.{{{width // 2},{width - 1}}} |.{{1,{width}}}(?!{FILLER})|."
    )


class WrapIndex:
    """Indexes only the lines longer than `width`. If `width` is None, each line is one row."""

    def __init__(
        self,
        lines: list[str],
        width: int | None,
        max_word_wrap_characters: int = MAX_WORD_WRAP_CHARACTERS,
    ) -> None:
        self._lines = lines
        self._width = width = max(width, 4) if width else None
        self._long_lines = (
            [index for index, line in enumerate(lines) if len(line) > width] if width else []
        )
        self._breaks_at_spaces = (
            sum(len(lines[index]) for index in self._long_lines) <= max_word_wrap_characters
        )
        self._extra_row_totals = [
            0,
            *accumulate(len(self._find_breaks(index)) for index in self._long_lines),
        ]
        self._first_rows = [
            index + extra
            for index, extra in zip(self._long_lines, self._extra_row_totals, strict=False)
        ]
        self.row_count = len(lines) + self._extra_row_totals[-1]

    def get_row_range(self, row: int) -> tuple[int, int, int, int]:
        """Return the line index, start column, end column and indent of `row`."""
        long_line_count = bisect_right(self._first_rows, row)
        if long_line_count:
            line = self._long_lines[long_line_count - 1]
            row_in_line = row - self._first_rows[long_line_count - 1]
            if (
                row_in_line
                <= self._extra_row_totals[long_line_count]
                - self._extra_row_totals[long_line_count - 1]
            ):
                breaks = self._find_breaks(line)
                end = breaks[row_in_line] if row_in_line < len(breaks) else len(self._lines[line])
                if row_in_line:
                    return line, breaks[row_in_line - 1], end, self._get_hanging_indent(line)
                return line, 0, end, 0
        line = row - self._extra_row_totals[long_line_count]
        return line, 0, len(self._lines[line]), 0

    def find_row(self, line: int, column: int) -> int:
        long_line_count = bisect_right(self._long_lines, line - 1)
        is_long = self._long_lines[long_line_count : long_line_count + 1] == [line]
        return (
            line
            + self._extra_row_totals[long_line_count]
            + (is_long and bisect_right(self._find_breaks(line), column))
        )

    def _get_hanging_indent(self, line: int) -> int:
        prefix = self._lines[line][: (self._width or 0) // 2]
        text = prefix[1:] if prefix.startswith(("+ ", "- ")) else prefix
        indent = len(prefix) - len(text.lstrip(" "))
        return min(indent + 2, len(prefix)) if indent else 0

    def _find_breaks(self, line: int) -> Sequence[int]:
        """Return the start column of each continuation row of a long line."""
        assert self._width
        text, continuation_width = self._lines[line], self._width - self._get_hanging_indent(line)
        if not self._breaks_at_spaces:
            # Reserve one cell for a wide character that spans the break.
            reserved_cells = not text.isascii()
            return range(
                self._width - reserved_cells, len(text), continuation_width - reserved_cells
            )
        first_row = _compile_row_pattern(self._width).match(text)
        assert first_row
        return [
            match.start()
            for match in _compile_row_pattern(continuation_width).finditer(text, first_row.end())
        ]
