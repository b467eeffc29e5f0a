"""A form's value as JSON text."""

import re

import msgspec
from rich.text import Text
from textual.widgets import TextArea
from textual.widgets.text_area import Edit, EditResult

from relay.protocol.jsonrpc import Json, encode
from relay.util.text import escape_control_characters
from widgets.details.highlighting import TOKEN_CLASSES, TOKEN_CSS, tokenize_line

# TextArea takes seconds to lay out more than this.
MAX_CHARACTERS = 100_000
TOO_LONG_MESSAGE = "This is too long to edit here. Press ctrl+o to open it in your editor."
_NON_ASCII_OR_CONTROL = re.compile(r"[^\n\t -~]")


def format_for_editing(value: Json) -> str:
    return _escape_as_json(msgspec.json.format(encode(value), indent=2).decode())


def _escape_as_json(text: str) -> str:
    """Replace terminal control characters with equivalent JSON escapes."""
    return _NON_ASCII_OR_CONTROL.sub(
        lambda match: (
            match[0]
            if escape_control_characters(match[0]) == match[0]
            else f"\\u{ord(match[0]):04x}"
        ),
        re.sub(r"\r\n?", "\n", text),
    )


class RawEditor(TextArea):
    COMPONENT_CLASSES = TextArea.COMPONENT_CLASSES | TOKEN_CLASSES
    DEFAULT_CSS = f"RawEditor {{ height: 1fr; scrollbar-size: 1 1; {TOKEN_CSS} }}"

    def __init__(self) -> None:
        super().__init__(compact=True, show_line_numbers=True, tab_behavior="focus")
        self.cursor_blink = False
        self._oversized_text = ""

    @property
    def json_text(self) -> str:
        return self._oversized_text or self.text

    def show_json(self, text: str) -> None:
        self._oversized_text = text if len(text) > MAX_CHARACTERS else ""
        self.read_only = bool(self._oversized_text)
        self.load_text(TOO_LONG_MESSAGE if self._oversized_text else _escape_as_json(text))

    def edit(self, edit: Edit) -> EditResult:
        edit.text = _escape_as_json(edit.text)
        return super().edit(edit)

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        for kind, start, end in () if self._oversized_text else tokenize_line(line.plain):
            line.stylize(self.get_component_rich_style(f"json--{kind}", partial=True), start, end)
        return line
