import pytest

from tests.support.history import create_call_record
from tests.support.records import (
    join_line_text,
)
from tests.support.widget_app import MALICIOUS_WIDE_TEXT
from widgets.common.spans import measure_width
from widgets.lists.call_list import CallList


@pytest.mark.parametrize("width", [20, 49, 64, 100, 196])
def test_call_row_fills_exact_width(width):
    for state in ("running", "cancelled", "refused", "ok"):
        names = dict.fromkeys(["client", "tool", "preview", "message", "code"], MALICIOUS_WIDE_TEXT)
        call = create_call_record(1, state=state, progress=-5, total=1e-320, size=10**9, **names)
        assert measure_width(CallList().format_row(call, width)) == width


def test_narrow_call_row_keeps_client_with_refusal_code():
    call = create_call_record(1, client="Codex", tool="undo", state="refused", code="read-only")
    columns = join_line_text(CallList().format_row(call, 49)).split()
    assert columns[-4:] == ["Codex", "undo", "refused", "read-only"]
