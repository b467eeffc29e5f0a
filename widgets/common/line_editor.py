"""A single-line text editor for widgets that render their lines directly.

Textual's `Input` would send escape sequences in a replayed value to the terminal, and drop or
change its line feeds. This editor preserves every character and escapes it for display.
"""

import re

from rich.cells import cell_len

from relay.util.text import escape_control_characters
from widgets.common.spans import Line, truncate_to_width

_NEXT_WORD = re.compile(r"\W*\w*")


class LineEditor:
    def __init__(self, text: str = "") -> None:
        self.text = text
        self.cursor = len(text)

    def insert_text(self, text: str) -> None:
        self.text = self.text[: self.cursor] + text + self.text[self.cursor :]
        self.cursor += len(text)

    def handle_key(self, key: str, character: str | None) -> bool:
        """Apply a key. Return False if it is not an editing key."""
        if character and character.isprintable() and not key.startswith("alt+"):
            self.insert_text(character)
            return True
        match key:
            case "left" | "right" | "home" | "ctrl+a" | "end" | "ctrl+e":
                self.cursor = self._get_target_index(key)
            case "ctrl+left" | "ctrl+right":
                self.cursor = self._find_word_boundary(key == "ctrl+right")
            case "backspace":
                self._erase_to(self._get_target_index("left"))
            case "delete":
                self._erase_to(self._get_target_index("right"))
            case "ctrl+u":
                self._erase_to(0)
            case "ctrl+k":
                self._erase_to(len(self.text))
            case "ctrl+w" | "ctrl+backspace" | "alt+backspace":
                self._erase_to(self._find_word_boundary(False))
            case _:
                return False
        return True

    def format_spans(self, width: int, style: str) -> Line:
        """Return the text around the cursor that fits in `width` cells."""
        cursor_character = (
            escape_control_characters(self.text[self.cursor : self.cursor + 1]) or " "
        )
        after = escape_control_characters(self.text[self.cursor + 1 : self.cursor + width])
        before = escape_control_characters(self.text[max(0, self.cursor - width) : self.cursor])
        available_width = max(
            1, width - cell_len(cursor_character) - min(cell_len(after), width // 4)
        )
        if cell_len(before) > available_width:
            while cell_len(before) >= available_width:
                before = before[1:]
            before = "…" + before
        after = truncate_to_width(after, width - cell_len(before + cursor_character))
        return [(before, style), (cursor_character, "reverse"), (after, style)]

    def _get_target_index(self, key: str) -> int:
        if key in ("left", "right"):
            return (
                max(0, self.cursor - 1) if key == "left" else min(len(self.text), self.cursor + 1)
            )
        return 0 if key in ("home", "ctrl+a") else len(self.text)

    def _find_word_boundary(self, is_forward: bool) -> int:
        remaining_text = self.text[self.cursor :] if is_forward else self.text[: self.cursor][::-1]
        match = _NEXT_WORD.match(remaining_text)
        step = match.end() if match else 0
        return self.cursor + (step if is_forward else -step)

    def _erase_to(self, index: int) -> None:
        start, end = sorted((self.cursor, index))
        self.text, self.cursor = self.text[:start] + self.text[end:], start
