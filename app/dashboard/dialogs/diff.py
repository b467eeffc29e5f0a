"""A dialog that compares two values, with optional decision keys."""

from collections.abc import Iterable
from typing import Any

from textual.widget import Widget

from app.dashboard.dialogs.dialog import KeyChoiceDialog
from widgets.common.spans import Line
from widgets.details.diff_view import DiffView


class DiffDialog(KeyChoiceDialog):
    DEFAULT_CLASSES = "-large"

    def __init__(
        self, title: str, intro: list[Line], before: Any, after: Any, *keys: tuple[str, str]
    ) -> None:
        super().__init__(title, intro, *keys)
        self._compared_values = before, after
        self.diff = DiffView()

    def compose_body(self) -> Iterable[Widget]:
        yield self.diff

    def on_mount(self) -> None:
        self.diff.show_diff(*self._compared_values)
