import re
from pathlib import Path

from app.dashboard.actions import ACTION_GROUPS
from app.dashboard.context import list_actions
from app.dashboard.dialogs.help import COLUMN_WIDTH, build_help_sections
from widgets.common.spans import format_key

ACTIONS = list_actions(ACTION_GROUPS)


def test_help_lists_every_action_untruncated():
    help_titles = [text for keys in build_help_sections(ACTION_GROUPS).values() for _, text in keys]
    assert {action.title for action in ACTIONS} <= set(help_titles)
    assert max(len(action.title) for action in ACTIONS) <= COLUMN_WIDTH - 12


def test_manual_documents_every_key():
    manual = (Path(__file__).parents[4] / "docs/guides/dashboard.md").read_text("utf-8")
    keys = {format_key(action.primary_key) for action in ACTIONS if action.primary_key}
    assert keys <= set(re.findall(r"`([^`]+)`", manual))
