import json

import pytest
from msgspec import UNSET, Raw

from relay.util.json_diff import diff_values
from tests.support.widget_app import CONTROL_CHARACTERS, MALICIOUS_TEXT, run_widget
from widgets.details.diff_view import DiffView, format_change_path


def create_result(scene):
    return Raw(json.dumps({"content": [{"type": "text", "text": json.dumps(scene)}]}).encode())


async def test_diff_view_matches_list_items_by_id():
    lanes = [{"id": f"lane-{n}", "width": 3} for n in range(500)]
    edited = [{"id": "new"}, *lanes[:7], lanes[7] | {"width": 4.5}, *lanes[8:]]
    async with run_widget(view := DiffView()) as (app, pilot):
        view.show_diff(create_result({"lanes": lanes}), create_result({"lanes": edited}))
        await app.wait_for_text("1 changed · 1 added")
        index = app.lines.index(app.find_line("lanes[id=lane-7].width"))
        assert app.lines[index + 1 : index + 3] == ["- 3", "+ 4.5"]
        await pilot.press("y")
        assert "- 3\n+ 4.5" in app.requests[0].text
        view.show_diff(create_result({"a": 1, "b": 2}), create_result({"b": 2, "a": 1}))
        await app.wait_for_text("No differences.")


async def test_diff_view_trims_long_text():
    lines = [f"line {n}" for n in range(300)]
    before = {"log": "\n".join(lines), "blob": "x " * 900 + "old" + " y" * 900, MALICIOUS_TEXT: 1}
    after = {
        "log": before["log"].replace("line 250", MALICIOUS_TEXT),
        "blob": before["blob"].replace("old", "new"),
    }
    async with run_widget(view := DiffView(), (200, 24)) as (app, _):
        view.show_diff(before, after)
        await app.wait_for_text("- line 250")
        assert "line 249" not in app.text
        assert app.find_line("new").startswith('+ "…x x')
        assert "[/bold]" in app.text and not CONTROL_CHARACTERS & set(app.text)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"a": 1}, {"a": 1.0}, []),
        ({"a": [1]}, {"a": [True]}, [("a[0]", 1, True, False)]),
        ({"a": None}, {}, [("a", None, UNSET, False)]),
        ({"a b": 1}, {"a b": 2}, [('["a b"]', 1, 2, False)]),
        ({"a": '{"b": 1}'}, {"a": '{"b": 2}'}, [("a › b", 1, 2, False)]),
        ([1, 2, 3], [0, 1, 2, 3], [("[0]", UNSET, 0, False)]),
        (
            [{"id": x} for x in "abc"],
            [{"id": x} for x in "bca"],
            [("[id=a]", 0, 2, True)],
        ),
    ],
)
def test_diff_values_lists_changes(before, after, expected):
    changes = diff_values(before, after)
    assert [(format_change_path(path), *values) for path, *values in changes] == expected


async def test_diff_view_reports_prepended_item_once():
    async with run_widget(view := DiffView()) as (app, _):
        view.show_diff([1, 2, 3, 4, 5], [0, 1, 2, 3, 4, 5])
        await app.wait_for_text("1 added")
        assert [line for line in app.lines if line] == ["1 added", "[0]", "+ 0"]
