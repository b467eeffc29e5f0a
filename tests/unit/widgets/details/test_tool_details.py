from tests.support.records import (
    create_tool_record,
    join_line_text,
)
from widgets.details.tool_details import describe_tool
from widgets.lists.catalog_list import ToolUsage


def test_tool_details_include_reason_with_repairs():
    record = create_tool_record(
        "undo", effect_reason="your rule", decision="ask", hidden=True, repairs=["added items"]
    )
    text = join_line_text(*describe_tool(record, ToolUsage(3, 1, 0.002, 1.5)))
    for part in ["write · your rule", "held until", "Read-only hides", "added items"]:
        assert part in text
    assert "3 · 1 error · p50 2.0 ms · p95 1.5 s" in text
