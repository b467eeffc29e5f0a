"""The panes and status lines that the dashboard is built from."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.geometry import Region, Size
from textual.widget import Widget
from textual.widgets import Input

from widgets.common.row_list import RowList
from widgets.common.spans import Line, to_content, wrap_line

R = TypeVar("R", bound=RowList[Any])


class BorderedPane(Widget):
    """A pane with a rounded border, a title and a subtitle."""

    DEFAULT_CSS = """
    BorderedPane {
        border: round $foreground 25%;
        border-title-color: $foreground;
        border-subtitle-color: $foreground;
        scrollbar-size-vertical: 1;
        &:focus-within { border: round $primary; }
    }
    """
    _labels: tuple[Line, Line] | None = None
    _border_regions: Sequence[Region] = ()  # non-empty only during `set_titles`

    def set_titles(self, title: Line, subtitle: Line | None = None) -> None:
        labels = title, subtitle or []
        if labels != self._labels:
            self._labels = labels
            # A title assignment calls `refresh()`. Limit it to the border, because a title can
            # change ten times a second and the content is expensive to render.
            (width, height), inset = self.outer_size, self.content_offset
            self._border_regions = [
                Region(0, y, width, 1).translate(-inset) for y in (0, height - 1)
            ]
            self.border_title = to_content(title) if title else None
            self.border_subtitle = to_content(subtitle) if subtitle else None
            self._border_regions = ()

    def refresh(
        self, *regions: Region, repaint: bool = True, layout: bool = False, recompose: bool = False
    ) -> Self:
        return super().refresh(
            *(regions or self._border_regions), repaint=repaint, layout=layout, recompose=recompose
        )


class SearchBox(Input):
    """A one-line input above a list. Enter and down move the focus to the list."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("down", "submit", show=False)]

    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder=placeholder, compact=True, select_on_focus=False)
        self.cursor_blink = False


class ListPane(BorderedPane, Generic[R]):
    """A list with a search box that is visible only while in use."""

    def __init__(self, rows: R, placeholder: str = "", id: str | None = None) -> None:
        super().__init__(id=id)
        self.rows = rows
        self.search_box = SearchBox(placeholder)
        self.search_box.display = False

    def compose(self) -> ComposeResult:
        yield self.search_box
        yield self.rows

    def start_search(self) -> None:
        self.search_box.display = True
        self.screen.set_focus(self.search_box)

    def clear_search(self) -> bool:
        """Clear and hide the search box. Return False if it was already hidden."""
        if not self.search_box.display:
            return False
        self.screen.set_focus(self.rows)
        self.search_box.value = ""
        self.search_box.display = False
        return True

    def on_input_submitted(self) -> None:
        self.screen.set_focus(self.rows)
        self.search_box.display = bool(self.search_box.value)


class _WrappedText(Widget):
    DEFAULT_CSS = "_WrappedText { height: auto; text-wrap: nowrap; }"

    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False
        self._lines: list[Line] = []
        self._wrap_cache: tuple[int, list[Content]] | None = None

    def show_lines(self, lines: list[Line]) -> None:
        self._lines, self._wrap_cache = lines, None
        self.refresh(layout=True)

    def _wrap_to_width(self, width: int) -> list[Content]:
        if self._wrap_cache is None or self._wrap_cache[0] != width:
            self._wrap_cache = (
                width,
                [row for line in self._lines for row in wrap_line(line, width)],
            )
        return self._wrap_cache[1]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._wrap_to_width(width))

    def render(self) -> Content:
        return Content("\n").join(self._wrap_to_width(self.size.width))


class DetailPanel(BorderedPane, VerticalScroll, can_focus=True):
    """Scrollable lines, wrapped by `wrap_line`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
    ]
    # Textual applies the CSS of the first base class only, so `overflow-y` is repeated here.
    DEFAULT_CSS = "DetailPanel { overflow-y: auto; padding-left: 1; scrollbar-gutter: stable; }"

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.lines: list[Line] = []
        self._topic: object = None
        self._text = _WrappedText()

    def compose(self) -> ComposeResult:
        yield self._text

    def show_lines(self, lines: list[Line], topic: object = None) -> None:
        """Show `lines`, and scroll to the top if `topic` changed."""
        if lines != self.lines:
            self.lines = lines
            self._text.show_lines(lines)
        if topic != self._topic:
            self._topic = topic
            self.scroll_home(animate=False)


class StatusLine(Widget):
    """Lines that are truncated, not wrapped. `build_lines(width)` returns them."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "StatusLine { height: 1; padding: 0 1; text-wrap: nowrap; }"

    def __init__(self, build_lines: Callable[[int], list[Line]], id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self.lines: list[Line] | None = None
        self._build_lines = build_lines

    def _get_available_width(self) -> int:
        return self.app.size.width - self.styles.gutter.width

    def redraw(self) -> None:
        lines = self._build_lines(self._get_available_width())
        if lines != self.lines:
            self.lines = lines
            self.display = bool(lines)
            self.styles.height = len(lines)
            self.refresh()

    def render(self) -> Content:
        return to_content(*self.lines or [])
