"""The help dialog, which lists the keys of the action table and of the widgets."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widget import Widget

from app.dashboard.context import ActionGroups
from app.dashboard.dialogs.dialog import Dialog
from widgets import details, form
from widgets.common import row_list
from widgets.common.panes import DetailPanel
from widgets.common.spans import BOLD, DEFAULT_STYLE, HEADING, Line, format_key, pad_to_width

HelpSections = dict[str, list[tuple[str, str]]]

COLUMN_WIDTH = 57
FILTER_HELP = [
    ("tool:lane", "Also client:, source:, room:, effect:"),
    ("status:ok", "Also error, open, or a code"),
    ("-word", "Exclude matching calls"),
    ("any text", "In names, arguments and messages"),
]


def _describe_bindings(bindings: Sequence[Binding]) -> list[tuple[str, str]]:
    return [
        (_format_keys(binding.key), binding.tooltip or binding.description) for binding in bindings
    ]


def _format_keys(keys: str) -> str:
    return " ".join(map(format_key, keys.split(",")[:2]))


def build_help_sections(action_groups: ActionGroups) -> HelpSections:
    table = {
        name: [(_format_keys(action.keys) or "palette", action.title) for action in group]
        for name, group in action_groups.items()
    }
    table["Lists"] += _describe_bindings(row_list.KEYS)
    leading_sections = {name: table.pop(name) for name in ("Global", "Modes", "Lists")}
    widget_sections = {
        "Details": _describe_bindings(details.KEYS),
        "Forms": _describe_bindings(form.KEYS),
    }
    return leading_sections | table | {"Filtering calls": FILTER_HELP} | widget_sections


def _format_columns(sections: HelpSections, column_count: int) -> list[Line]:
    """Distribute the sections, in order, over columns of similar height."""
    blocks: list[list[Line]] = [
        [
            [(pad_to_width(name, COLUMN_WIDTH), BOLD)],
            *(
                [(f"{key:<12}", HEADING), (pad_to_width(text, COLUMN_WIDTH - 12), DEFAULT_STYLE)]
                for key, text in keys
            ),
            [(" " * COLUMN_WIDTH, DEFAULT_STYLE)],
        ]
        for name, keys in sections.items()
    ]
    height = sum(map(len, blocks)) / column_count
    columns: list[list[Line]] = [[]]
    for block in blocks:
        if len(columns[-1]) + len(block) / 2 > height and len(columns) < column_count:
            columns.append([])
        columns[-1] += block
    blank = [(" " * COLUMN_WIDTH, DEFAULT_STYLE)]
    return [
        [span for lines in columns for span in (lines[index] if index < len(lines) else blank)]
        for index in range(max(map(len, columns)) - 1)
    ]


class HelpDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,q", "close")]
    DEFAULT_CSS = """
    HelpDialog > BorderedPane > DetailPanel {
        height: auto; max-height: 90vh; padding: 0; border: none !important;
    }
    """

    def __init__(self, action_groups: ActionGroups) -> None:
        super().__init__("Keys", [], ("j", "more"))
        self._sections = build_help_sections(action_groups)
        self.panel = DetailPanel()

    def compose_body(self) -> Iterable[Widget]:
        yield self.panel

    def on_resize(self) -> None:
        column_count = min(max((self.size.width - 6) // COLUMN_WIDTH, 1), 3)
        self.pane.styles.width = column_count * COLUMN_WIDTH + 6
        self.panel.show_lines(_format_columns(self._sections, column_count))
