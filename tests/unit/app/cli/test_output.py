import sys

import pytest

from app.cli.output import print_table

ROWS = [("道路を描く", "write"), ("undo", "write")]


def test_print_table_aligns_double_width_characters(capsys):
    print_table(ROWS)
    assert capsys.readouterr().out.splitlines() == ["道路を描く  write", "undo        write"]


@pytest.mark.parametrize(
    ("truncate", "expected_lines"),
    [
        (True, ["道路を描く  w…", "undo        w…"]),
        (False, ["道路を描く  write", "undo        write"]),
    ],
)
def test_print_table_on_terminal_truncates_by_cell_width(
    capsys, monkeypatch, truncate, expected_lines
):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "14")
    print_table(ROWS, truncate=truncate)
    assert capsys.readouterr().out.splitlines() == expected_lines
