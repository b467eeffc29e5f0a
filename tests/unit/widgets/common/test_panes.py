import pytest

from tests.support.widget_app import run_widget
from widgets.common.panes import DetailPanel


@pytest.mark.parametrize("keys", [["G"], ["end"], ["j"]])
async def test_detail_panel_scrolls_to_last_line(keys):
    async with run_widget(panel := DetailPanel(), (40, 10)) as (app, _):
        panel.styles.height = 10
        panel.show_lines([[(f"line {index}.", "")] for index in range(9)])
        await app.wait_for_text("line 0.")
        assert "line 8." not in app.text
        await app.press_keys(*keys)
        await app.wait_for_text("line 8.")
