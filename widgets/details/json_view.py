"""A scrolling view of JSON or text that renders only the visible rows."""

from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from relay.util.text import escape_control_characters
from widgets.common.desktop_requests import CopyText
from widgets.common.line_editor import LineEditor
from widgets.details.document import FILLER, TextDocument
from widgets.details.highlighting import TOKEN_CLASSES, TOKEN_CSS, tokenize_line
from widgets.details.search import TextSearch
from widgets.details.wrapping import WrapIndex

KEYS = [
    Binding("slash,ctrl+f", "search", "Search", tooltip="Search this text", id="text.search"),
    Binding("n", "next_match(True)", "Next", tooltip="Go to the next match", id="text.next"),
    Binding(
        "N",
        "next_match(False)",
        "Previous",
        False,
        tooltip="Go to the previous match",
        id="text.previous",
    ),
    Binding(
        "w",
        "toggle_wrap",
        "Wrap",
        tooltip="Wrap long lines, or scroll horizontally",
        id="text.wrap",
    ),
    Binding("y", "copy", "Copy", tooltip="Copy this text", id="text.copy"),
]
_COMPONENT_NAMES = "text heading error added removed match current bar"


class JsonView(ScrollView, can_focus=True):
    """Shows untrusted JSON or text, with highlighting, search, wrap and copy."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *KEYS,
        Binding("j", "scroll_down", "Down", show=False),
        Binding("k", "scroll_up", "Up", show=False),
        Binding("g,home", "scroll_to_edge(False)", "Top", show=False),
        Binding("G,end", "scroll_to_edge(True)", "Bottom", show=False),
        Binding("left", "scroll_columns(-8)", "Left", show=False),
        Binding("right", "scroll_columns(8)", "Right", show=False),
    ]
    COMPONENT_CLASSES: ClassVar[set[str]] = TOKEN_CLASSES | {
        f"json--{part}" for part in _COMPONENT_NAMES.split()
    }
    DEFAULT_CSS = """
    JsonView {
        scrollbar-size: 1 1;
        scrollbar-gutter: stable;
        & > .json--heading { color: $text-primary; text-style: bold; }
        & > .json--error { color: $text-error; text-style: bold; }
        & > .json--added { color: $text-success; }
        & > .json--removed { color: $text-error; }
        & > .json--match { background: $warning 30%; text-style: underline; }
        & > .json--current { color: $text-warning; text-style: bold reverse; }
        & > .json--bar { color: $foreground; background: $panel; }
    }
    """
    DEFAULT_CSS += f"JsonView {{ {TOKEN_CSS} }}"

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.document = TextDocument()
        self.wraps_lines = True
        self._wrapping = WrapIndex([], None)
        self._wrap_width: int | None = 0
        self._max_line_width = 0
        self._search_editor: LineEditor | None = None
        self._is_typing = False
        self._search: TextSearch | None = None

    def show_document(self, document: TextDocument, *, keep_scroll: bool = False) -> None:
        self.document = document
        if self._search_editor:
            self._search = TextSearch(document.lines)
            self._search.set_query(self._search_editor.text)
        self._wrapping, self._wrap_width = WrapIndex([], None), 0
        self._update_layout()
        if not keep_scroll:
            self.scroll_to(0, 0, animate=False, force=True)

    def on_resize(self) -> None:
        self._update_layout()

    def _update_layout(self) -> None:
        width = self.scrollable_content_region.width if self.wraps_lines else None
        top = None
        if width != self._wrap_width and width != 0:
            if 0 < self.scroll_offset.y < self._wrapping.row_count:
                top = self._wrapping.get_row_range(self.scroll_offset.y)[:2]
            self._wrapping, self._wrap_width = WrapIndex(self.document.lines, width), width
            self._max_line_width = (
                0 if self.wraps_lines else max(map(len, self.document.lines), default=0)
            )
        self.virtual_size = Size(
            self._max_line_width, self._wrapping.row_count + bool(self._search_editor)
        )
        if top:
            self.scroll_to(y=self._wrapping.find_row(*top), animate=False, force=True)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        width, height = self.scrollable_content_region.size
        style, row = self.rich_style, y + self.scroll_offset.y
        if self._search_editor and y == height - 1:
            style, text = (
                self._get_token_style("bar"),
                self._render_search_bar(self._search_editor, width),
            )
        elif row < self._wrapping.row_count:
            text = self._render_row(row, width)
        else:
            return Strip.blank(width, style)
        strip = Strip(text.render(self.app.console)).apply_style(style)
        return strip.adjust_cell_length(width, style)

    def _render_row(self, row: int, width: int) -> Text:
        line_index, start, end, indent = self._wrapping.get_row_range(row)
        if not self.wraps_lines:
            start, end = self.scroll_offset.x, self.scroll_offset.x + width
        line, kind = self.document.lines[line_index], self.document.get_line_kind(line_index)
        spans: list[tuple[str, int, int]]
        spans = list(tokenize_line(line)) if kind == "json" else [(kind, 0, len(line))]
        if search := self._search:
            for span_start, span_end in search.find_matches_in(line, start, end):
                spans.append(
                    (
                        "current" if search.match_position == (line_index, span_start) else "match",
                        span_start,
                        span_end,
                    )
                )
        row_text = line[start:end]
        text = Text(" " * indent + row_text.replace(FILLER, ""))
        if row_text.startswith(FILLER) and not self.wraps_lines:
            text, indent = Text(" " + text.plain), 1

        def to_text_index(column: int) -> int:
            column = min(max(column - start, 0), len(row_text))
            return indent + column - row_text.count(FILLER, 0, column)

        for name, span_start, span_end in spans:
            text.stylize(
                self._get_token_style(name), to_text_index(span_start), to_text_index(span_end)
            )
        return text

    def _get_token_style(self, name: str) -> Style:
        return self.get_component_rich_style(f"json--{name}")

    def _render_search_bar(self, editor: LineEditor, width: int) -> Text:
        counter = ""
        if self._search and editor.text:
            count = self._search.match_count
            counter = f"{self._search.match_number:,} of {count:,}" if count else "no match"
        input_width = max(1, width - len(counter) - 8)
        input_text = Text.assemble(
            *editor.format_spans(input_width, "")
            if self._is_typing
            else escape_control_characters(editor.text)
        )
        input_text.truncate(input_width, pad=True)
        return Text.assemble(("Find: ", "bold"), input_text, " ", counter)

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return self._is_typing and (key in ("enter", "escape") or (character or "\0").isprintable())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self._search_editor is not None if action == "next_match" else True

    def on_key(self, event: events.Key) -> None:
        if not (self._is_typing and self._search_editor):
            # Handled here because a binding could run after the next typed characters.
            if event.key == "slash":
                self.action_search()
            elif event.key == "escape" and self._search_editor:
                self._stop_typing(keep_query=False)
            else:
                return
        elif event.key in ("enter", "escape"):
            self._stop_typing(keep_query=event.key == "enter")
        elif event.key in ("up", "down"):
            self.action_next_match(event.key == "down")
        elif self._search_editor.handle_key(event.key, event.character):
            self._update_search()
        else:
            return
        event.stop()

    def on_paste(self, event: events.Paste) -> None:
        if self._is_typing and self._search_editor:
            self._search_editor.insert_text("".join(event.text.splitlines()[:1]))
            self._update_search()

    def on_blur(self) -> None:
        if self._is_typing:
            self._stop_typing(keep_query=True)

    def _stop_typing(self, keep_query: bool) -> None:
        self._is_typing = False
        if not (keep_query and self._search_editor and self._search_editor.text):
            self._search_editor = self._search = None
        self._update_layout()
        self.refresh_bindings()

    def _update_search(self) -> None:
        if self._search and self._search_editor:
            self._search.set_query(self._search_editor.text)
            self._reveal_match()

    def _reveal_match(self) -> None:
        if self._search and self._search_editor and self._search.match_position:
            line, column = self._search.match_position
            row, size = self._wrapping.find_row(line, column), self.scrollable_content_region.size
            viewport = Region(*self.scroll_offset, size.width, size.height - 1)
            end = 0 if self.wraps_lines else column + len(self._search_editor.text)
            if not viewport.y <= row < viewport.bottom:
                self.scroll_to(y=row - viewport.height // 2, animate=False, force=True)
            if not (self.wraps_lines or (viewport.x <= column and end <= viewport.right)):
                x = 0 if end <= size.width else column - size.width // 3
                self.scroll_to(x=x, animate=False, force=True)
        self.refresh()

    def action_search(self) -> None:
        y = self.scroll_offset.y
        top = self._wrapping.get_row_range(y)[0] if y < self._wrapping.row_count else 0
        self._search_editor, self._is_typing = LineEditor(), True
        self._search = TextSearch(self.document.lines, top)
        self.screen.set_focus(self)
        self._update_layout()
        self.refresh_bindings()

    def action_next_match(self, is_forward: bool) -> None:
        if self._search:
            self._search.select_next_match(is_forward)
            self._reveal_match()

    def action_toggle_wrap(self) -> None:
        self.wraps_lines = not self.wraps_lines
        self.scroll_to(x=0, animate=False, force=True)
        self._update_layout()

    def action_scroll_to_edge(self, to_end: bool) -> None:
        self.scroll_to(0, self.max_scroll_y if to_end else 0, animate=False)

    def action_scroll_columns(self, columns: int) -> None:
        self.scroll_to(x=self.scroll_offset.x + columns, animate=False)

    def action_copy(self) -> None:
        if self.document.copy_text:
            self.post_message(CopyText(self.document.copy_text, self.document.description))
        else:
            self.notify("There is no text to copy.")
