"""A bordered pane for long text."""

from typing import Self

from textual.app import ComposeResult

from widgets.common.panes import BorderedPane
from widgets.details.document import TextDocument
from widgets.details.json_view import JsonView


class TextPane(BorderedPane):
    """Text or JSON of any length, with search and copy."""

    DEFAULT_CSS = "TextPane { padding-left: 1; }"

    def __init__(self) -> None:
        super().__init__()
        self.view = JsonView()

    def compose(self) -> ComposeResult:
        yield self.view

    def focus(self, scroll_visible: bool = True) -> Self:
        self.view.focus(scroll_visible)
        return self

    def show_text(self, text: str) -> None:
        self.view.show_document(TextDocument(copy_text=text).add_text_or_json(text))
