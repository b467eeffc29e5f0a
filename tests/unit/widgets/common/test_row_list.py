import pytest
from textual.app import App

from widgets.common.row_list import FollowingList


class NumberList(FollowingList):
    format_count = 0

    def get_row_key(self, row):
        return row

    def format_row(self, row, width):
        self.format_count += 1
        return [(str(row), "")]


@pytest.fixture
def app():
    app, rows = App(), NumberList()
    app.compose, app.rows = lambda: iter([rows]), rows
    return app


def create_rows(count):
    return range(count - 1, -1, -1)


async def test_following_list_key_press_pauses_following(app):
    async with app.run_test(size=(20, 5)) as pilot:
        rows = app.rows
        rows.set_rows(create_rows(50))
        rows.set_rows(create_rows(60))
        assert rows.selected == 59
        await pilot.press("j", "j")
        rows.set_rows(create_rows(100))
        assert (rows.selected, rows.new_row_count) == (57, 40)
        assert rows.render_line(2).text.strip() == "▌57"
        await pilot.press("g")
        assert (rows.selected, rows.is_following, rows.scroll_offset.y) == (99, True, 0)


async def test_following_list_mouse_input_pauses_following(app):
    async with app.run_test(size=(20, 5)) as pilot:
        rows = app.rows
        rows.set_rows(create_rows(50))
        await pilot.click(rows, (3, 3))
        assert rows.selected == 46
        rows.resume_following()
        rows.scroll_down(animate=False, immediate=True)
        assert not rows.is_following


async def test_row_list_formats_only_visible_rows(app):
    async with app.run_test(size=(20, 5)) as pilot:
        app.rows.set_rows(create_rows(1_000_000))
        await pilot.press("G")
        assert app.rows.render_line(4).text.strip(" ▁▂▃▄▅▆▇") == "▌0"
        assert app.rows.format_count < 100


async def test_row_list_scrollbar_tracks_row_count(app):
    async with app.run_test(size=(20, 5)) as pilot:
        rows = app.rows
        for row_count in (6, 50, 20):
            rows.set_rows(create_rows(row_count))
            await pilot.pause()
            assert rows.show_vertical_scrollbar
            assert rows.vertical_scrollbar.window_virtual_size == row_count
        await pilot.press("G")
        rows.set_rows(create_rows(5))
        await pilot.pause()
        assert (rows.show_vertical_scrollbar, rows.scroll_offset.y) == (False, 0)
