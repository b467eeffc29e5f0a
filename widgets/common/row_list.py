"""A virtualized list with a cursor. Only visible rows are formatted, so length does not matter."""

from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from relay.util.text import escape_control_characters
from widgets.common.spans import ACCENT, BOLD, DEFAULT_STYLE, MUTED, Line, truncate_to_width

T = TypeVar("T")

KEYS = [
    Binding("j,down", "move_cursor(1)", "Next row", show=False),
    Binding("k,up", "move_cursor(-1)", "Previous row", show=False),
    Binding("pagedown,ctrl+d", "move_page(1)", "Next page", show=False),
    Binding("pageup,ctrl+u", "move_page(-1)", "Previous page", show=False),
    Binding("g,home", "select_first", "First row", show=False),
    Binding("G,end", "select_last", "Last row", show=False),
]


class RowList(ScrollView, Generic[T], can_focus=True):
    """Subclasses implement `format_row` and `get_row_key`, a row's identity across updates."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [*KEYS]
    DEFAULT_CSS = """
    RowList { height: 1fr; overflow-x: hidden; scrollbar-size-vertical: 1; }
    """

    class CursorMoved(Message):
        """The user moved or scrolled. Posted to the screen, so it updates in the same frame."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.rows: Sequence[T] = ()
        self.cursor = 0
        self.selected: T | None = None
        self.empty_message = ""
        self._is_auto_scrolling = False  # true while the list, not the user, scrolls
        self._rendered_lines: dict[int, tuple[Line, str]] = {}
        self._style_cache: dict[tuple[str, str], Style] = {}

    def format_row(self, row: T, width: int) -> Line:
        raise NotImplementedError

    def get_row_key(self, row: T) -> Any:
        raise NotImplementedError

    @property
    def has_active_cursor(self) -> bool:
        """Whether the arrow keys move its cursor."""
        return self.has_focus

    def find_row_index(self, row: T) -> int | None:
        key = self.get_row_key(row)
        if self.cursor < len(self.rows) and self.get_row_key(self.rows[self.cursor]) == key:
            return self.cursor
        return next(
            (index for index, other in enumerate(self.rows) if self.get_row_key(other) == key), None
        )

    def set_rows(self, rows: Sequence[T]) -> None:
        """Show new or changed rows. The cursor stays on the selected row."""
        self.rows = rows
        if len(rows) != self.virtual_size.height:
            self._set_row_count(len(rows))
        self._restore_cursor()
        self._refresh_changed_lines()

    def select_row(self, index: int) -> None:
        self._set_cursor(index)
        top, height = self.scroll_offset.y, max(self.size.height, 1)
        self._scroll_to_row(min(max(top, self.cursor - height + 1), self.cursor))
        self._refresh_changed_lines()
        self.screen.post_message(self.CursorMoved())

    def _set_row_count(self, row_count: int) -> None:
        size = Size(0, row_count)
        if (row_count > self.container_size.height) != self.show_vertical_scrollbar:
            self.virtual_size = size
        else:
            # An assignment lays out the entire screen, which only a scrollbar toggle requires.
            self.set_reactive(ScrollView.virtual_size, size)
            if self.show_vertical_scrollbar:
                self.vertical_scrollbar.window_virtual_size = row_count
        self.scroll_y = min(self.scroll_y, self.max_scroll_y)

    def _restore_cursor(self) -> None:
        new_index = None if self.selected is None else self.find_row_index(self.selected)
        if new_index is not None and new_index != self.cursor:
            self._scroll_to_row(self.scroll_offset.y + new_index - self.cursor)
        self._set_cursor(self.cursor if new_index is None else new_index)

    def _set_cursor(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.rows) - 1))
        self.selected = self.rows[self.cursor] if self.rows else None

    def _scroll_to_row(self, top: int) -> None:
        if top != self.scroll_offset.y:
            self._is_auto_scrolling = True
            self.scroll_to(y=top, animate=False, force=True)
            self._is_auto_scrolling = False

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        if not self._is_auto_scrolling:
            super().watch_scroll_y(old_value, new_value)
        elif self.show_vertical_scrollbar:
            # Rows inserted above change the offset, but often not the visible content.
            self.vertical_scrollbar.position = new_value

    def _build_screen_line(self, y: int) -> tuple[Line, str]:
        """Return the spans and the background style of screen line `y`."""
        index, width = y + self.scroll_offset.y, self.scrollable_content_region.width - 2
        if index >= len(self.rows):
            return [
                (" " + truncate_to_width(self.empty_message, width), MUTED)
            ] if index == 0 else [], DEFAULT_STYLE
        line = self.format_row(self.rows[index], width)
        if index != self.cursor:
            return [(" ", DEFAULT_STYLE), *line], DEFAULT_STYLE
        marker, highlight = (
            ("▌", "on $primary 22%") if self.has_active_cursor else (" ", "on $foreground 6%")
        )
        # The 16 ANSI colors cannot be blended.
        return [(marker, ACCENT), *line], BOLD if self.app.current_theme.ansi else highlight

    def _refresh_changed_lines(self) -> None:
        size = self.size
        changed_lines = [
            y
            for y in range(size.height)
            if self._rendered_lines.get(y) != self._build_screen_line(y)
        ]
        if changed_lines:
            self.refresh(*(Region(0, y, size.width, 1) for y in changed_lines))

    def _resolve_style(self, style: str, background: str) -> Style:
        if (style, background) not in self._style_cache:
            parse = self.app.stylesheet.parse_style
            resolved = self.visual_style + parse(background) + parse(style)
            self._style_cache[style, background] = resolved.rich_style
        return self._style_cache[style, background]

    def render_line(self, y: int) -> Strip:
        line, background = self._rendered_lines[y] = self._build_screen_line(y)
        strip = Strip(
            [
                Segment(escape_control_characters(text), self._resolve_style(style, background))
                for text, style in line
            ]
        )
        return strip.adjust_cell_length(
            self.size.width, self._resolve_style(DEFAULT_STYLE, background)
        )

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._style_cache.clear()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and offset.y + self.scroll_offset.y < len(self.rows):
            if event.chain == 1:
                self.select_row(offset.y + self.scroll_offset.y)
            else:
                self.app.simulate_key("enter")

    def action_move_cursor(self, offset: int) -> None:
        self.select_row(self.cursor + offset)

    def action_move_page(self, pages: int) -> None:
        self.action_move_cursor(pages * self.size.height)

    def action_select_first(self) -> None:
        self.select_row(0)

    def action_select_last(self) -> None:
        self.select_row(len(self.rows) - 1)


class FollowingList(RowList[T]):
    """A list whose new rows arrive at the top. It follows them until the user moves or scrolls."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id)
        self.is_following = True
        self._newest_row_at_pause: T | None = None

    @property
    def new_row_count(self) -> int:
        """The number of rows that arrived since following was paused."""
        if self.is_following or self._newest_row_at_pause is None:
            return 0
        return self.find_row_index(self._newest_row_at_pause) or 0

    def get_follow_index(self) -> int:
        """Return the cursor index to use while following."""
        return 0

    def resume_following(self) -> None:
        self.is_following = True
        self.set_rows(self.rows)
        self.screen.post_message(self.CursorMoved())

    def pause_following(self) -> None:
        if self.is_following and self.rows:
            self.is_following = False
            self._newest_row_at_pause = self.rows[0]

    def select_row(self, index: int) -> None:
        self.pause_following()
        super().select_row(index)

    def _restore_cursor(self) -> None:
        if self.is_following:
            self._scroll_to_row(0)
            self._set_cursor(self.get_follow_index())
        else:
            super()._restore_cursor()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if not self._is_auto_scrolling and new_value > old_value:
            self.pause_following()
            self.screen.post_message(self.CursorMoved())

    def action_select_first(self) -> None:
        self.resume_following()
