import random

import pytest
from rich.cells import cell_len

from widgets.details.document import FILLER, TextDocument
from widgets.details.wrapping import WrapIndex


@pytest.mark.parametrize("max_word_wrap_characters", [0, 10**6])
def test_wrapped_rows_cover_lines_within_width(max_word_wrap_characters):
    rng = random.Random(1)
    for _ in range(200):
        text = "".join(rng.choices("ab 日😀\n\t", [20, 20, 8, 5, 2, 1, 1], k=300))
        lines, width = TextDocument().add_text(text).lines, rng.randrange(8, 60)
        rows, joined = WrapIndex(lines, width, max_word_wrap_characters), [""] * len(lines)
        for row in range(rows.row_count):
            line, start, end, indent = rows.get_row_range(row)
            part = lines[line][start:end]
            assert indent + cell_len(part.replace(FILLER, "")) <= width
            assert rows.find_row(line, start) == row
            joined[line] += part
        assert joined == lines


def test_oversized_json_stays_unformatted():
    text = "[" * 190 + "1," * 500_000 + "1" + "]" * 190
    assert TextDocument().add_text_or_json(text).lines == [text]
