import pytest

from tests.support.records import (
    create_tool_record,
)
from tests.support.widget_app import MALICIOUS_WIDE_TEXT
from widgets.common.spans import measure_width
from widgets.lists.catalog_list import CatalogList, CatalogRow


@pytest.mark.parametrize("width", [20, 49, 64, 100, 196])
def test_catalog_row_fills_exact_width(width):
    entry = CatalogRow(create_tool_record(MALICIOUS_WIDE_TEXT, effect="destructive", hidden=True))
    assert measure_width(CatalogList(lambda room, name: 12_345).format_row(entry, width)) == width
