import pytest

from app.dashboard.model.shell import format_call_command
from relay import DEFAULT_PORT
from relay.util.errors import UserError


def test_command_quotes_only_where_needed():
    assert format_call_command(DEFAULT_PORT, "", "undo", {}) == "tabrelay call undo"
    assert format_call_command(4000, "a b", "-x", {"n": 1}) == (
        "tabrelay call -p 4000 --room='a b' -- -x '{\"n\":1}'"
    )


def test_command_with_unquotable_name_raises():
    with pytest.raises(UserError, match="safe to paste"):
        format_call_command(DEFAULT_PORT, "", "x'; echo no", {})
