from relay.protocol.hub.records import RejectedOriginRecord
from tests.support.records import (
    create_client_record,
    create_status,
    join_line_text,
)
from widgets.status.setup_guide import format_setup_guide


def test_guide_marks_steps_with_rejection_reason():
    rejection = RejectedOriginRecord(
        origin="null", reason="no origin", allowable=False, attempts=1, last=0
    )
    text = join_line_text(
        *format_setup_guide(
            create_status(clients=[create_client_record()], rejected_origins=[rejection]),
            "CONFIG",
            False,
            False,
        )
    )
    assert "✓ 1" in text and "○ 2" in text and "CONFIG" not in text
    assert "https://app.example/#mcp" in text and "null  no origin" in text
