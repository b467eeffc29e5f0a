import pytest

from tests.support.records import (
    create_client_record,
    create_source_record,
    create_status,
    join_line_text,
)
from tests.support.widget_app import MALICIOUS_WIDE_TEXT
from widgets.common.spans import measure_width
from widgets.status.connection_bar import format_connection_bar


@pytest.mark.parametrize("width", [40, 78, 198])
def test_connection_bar_keeps_badge_with_error_source(width):
    tabs = [create_source_record(title=MALICIOUS_WIDE_TEXT)] * 9 + [
        create_source_record(title="Late", state="unresponsive")
    ]
    clients = [create_client_record(name=f"Client {n}") for n in range(9)]
    line = format_connection_bar(
        create_status(read_only=True, sources=tabs, clients=clients), False, 4000, False, width
    )
    assert measure_width(line) == width
    assert join_line_text(line).endswith(" READ-ONLY ")
    assert width < 78 or "Late unresponsive" in join_line_text(line)
