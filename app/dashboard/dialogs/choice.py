"""A dialog that selects one item from a searchable list."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from textual.binding import Binding, BindingType
from textual.widget import Widget
from textual.widgets import Input

from app.dashboard.dialogs.dialog import Dialog
from app.dashboard.model.fuzzy import rank_matches
from widgets.common.panes import SearchBox
from widgets.common.row_list import RowList
from widgets.common.spans import DEFAULT_STYLE, MUTED, Line, justify_line, truncate_to_width

T = TypeVar("T")

MAX_VISIBLE_ROWS = 14


@dataclass
class Choice(Generic[T]):
    value: T
    name: str
    note: str = ""


class _ChoiceList(RowList[Choice[T]], can_focus=False):
    @property
    def has_active_cursor(self) -> bool:
        return True

    def get_row_key(self, row: Choice[T]) -> int:
        return id(row)

    def format_row(self, row: Choice[T], width: int) -> Line:
        return justify_line(
            [(row.name, DEFAULT_STYLE)], [(truncate_to_width(row.note, width - 16), MUTED)], width
        )


class ChoiceDialog(Dialog[T]):
    """`preview` is called with each value that the cursor selects."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move_cursor(1)", priority=True),
        Binding("up", "move_cursor(-1)", priority=True),
        Binding("pagedown", f"move_cursor({MAX_VISIBLE_ROWS})", priority=True),
        Binding("pageup", f"move_cursor(-{MAX_VISIBLE_ROWS})", priority=True),
    ]

    def __init__(
        self,
        title: str,
        choices: list[Choice[T]],
        *,
        intro: list[Line] | None = None,
        current: T | None = None,
        preview: Callable[[T], None] | None = None,
    ) -> None:
        super().__init__(title, intro or [], ("enter", "choose"))
        self._choices, self._current, self._preview = choices, current, preview
        self.rows: _ChoiceList[T] = _ChoiceList()
        self.rows.empty_message = "No matches."
        self.rows.styles.height = min(len(choices), MAX_VISIBLE_ROWS)

    def compose_body(self) -> Iterable[Widget]:
        yield SearchBox("Type to search")
        yield self.rows

    def on_mount(self) -> None:
        self.rows.set_rows(self._choices)
        values = [choice.value for choice in self._choices]
        if self._current in values:
            self.call_after_refresh(self.rows.select_row, values.index(self._current))

    def on_input_changed(self, event: Input.Changed) -> None:
        self.rows.set_rows(
            rank_matches(event.value, self._choices, lambda choice: (choice.name, choice.note))
        )
        self.rows.select_row(0)

    def on_input_submitted(self) -> None:
        if self.rows.selected:
            self.close_with_result(self.rows.selected.value)

    def on_row_list_cursor_moved(self) -> None:
        if self._preview and self.rows.selected:
            self._preview(self.rows.selected.value)

    def action_move_cursor(self, offset: int) -> None:
        self.rows.action_move_cursor(offset)
