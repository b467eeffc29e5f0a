"""The pane that shows one call."""

import time
from collections.abc import Callable
from typing import ClassVar, Self

from msgspec import structs
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.style import Style

from relay.protocol.hub.records import OPEN_STATES, CallBody, CallRecord
from relay.util.text import escape_control_characters, truncate_text
from widgets.common.panes import BorderedPane
from widgets.common.units import format_duration, format_size
from widgets.details.document import TextDocument
from widgets.details.image_view import ImageView
from widgets.details.images import find_images
from widgets.details.json_view import JsonView
from widgets.details.pages import build_arguments_page, build_raw_page, build_result_page

TABS = ("arguments", "result", "image", "raw")
KEYS = [
    Binding(
        "]",
        "switch_tab(1)",
        "Tab",
        key_display="[ ]",
        tooltip="Show the next tab",
        id="details.next",
    ),
    Binding(
        "[",
        "switch_tab(-1)",
        "Previous tab",
        False,
        tooltip="Show the previous tab",
        id="details.back",
    ),
]
_PAGE_BUILDERS: dict[str, Callable[[CallRecord, CallBody | None], TextDocument]] = {
    "arguments": build_arguments_page,
    "result": build_result_page,
    "raw": build_raw_page,
}


class CallDetails(BorderedPane):
    """A call's arguments, result, images and raw JSON. Only the active tab is built."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *KEYS,
        # On the Image tab, these act on the Result tab.
        Binding("y", "copy", show=False),
        Binding("slash", "search", show=False),
    ]
    DEFAULT_CSS = """
    CallDetails {
        height: 1fr;
        padding-left: 1;
        border-subtitle-color: $foreground 60%;
        link-style: none;
        link-color: initial;
    }
    """

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.active_tab = "result"
        self._selected_tab: str | None = None
        self._record: CallRecord | None = None
        self._body: CallBody | None = None
        self._images: list[bytes] = []
        self._text_views = {tab: JsonView() for tab in _PAGE_BUILDERS}
        self._image_view = ImageView()
        self._up_to_date_tabs: set[str] = set()
        self._visited_tabs: set[str] = set()  # tabs whose scroll position is kept for this call

    @property
    def active_view(self) -> JsonView | ImageView:
        """The widget of the active tab."""
        return self._text_views.get(self.active_tab, self._image_view)

    def compose(self) -> ComposeResult:
        yield from self._text_views.values()
        yield self._image_view

    def on_mount(self) -> None:
        self._activate_tab(self.active_tab)

    def focus(self, scroll_visible: bool = True) -> Self:
        self.active_view.focus(scroll_visible)
        return self

    def show_call(self, record: CallRecord | None, body: CallBody | None) -> None:
        """Show a call. For the same call, keep the scroll position, and the body if None."""
        is_same_call = bool(record and self._record and record.id == self._record.id)
        body = (body or self._body) if is_same_call else body if record else None
        if record == self._record and body == self._body:
            return
        if not is_same_call:
            self._visited_tabs.clear()
            for view in self._text_views.values():
                if view is not self.active_view and view.document.lines:
                    view.show_document(TextDocument())  # frees the previous call's text
        if is_same_call and body == self._body:
            self._up_to_date_tabs.discard("result")
        else:
            self._up_to_date_tabs.clear()
            self._images = find_images(body) if body else []
        # Copy the record, because the caller may mutate it.
        self._record, self._body = record and structs.replace(record), body
        self._activate_tab(self._choose_tab())

    def _choose_tab(self) -> str:
        if self._record and self._record.state == "held":
            return self.active_tab if self._visited_tabs and self._selected_tab else "arguments"
        if self._selected_tab and self._selected_tab != "image":
            return self._selected_tab
        is_finished = self._record is not None and self._record.state not in OPEN_STATES
        return "image" if self._images and (self._selected_tab or is_finished) else "result"

    def open_tab(self, tab: str) -> None:
        self._selected_tab = tab
        self._activate_tab(tab)

    def _activate_tab(self, tab: str) -> None:
        self.active_tab, record = tab, self._record
        if not self.is_attached:
            return
        if tab not in self._up_to_date_tabs:
            if tab == "image":
                self._image_view.show_images(
                    self._images, _create_file_name(record) if record else ""
                )
            else:
                empty = TextDocument().add_text("Select a call to see it here.", "note")
                page = _PAGE_BUILDERS[tab](record, self._body) if record else empty
                self._text_views[tab].show_document(page, keep_scroll=tab in self._visited_tabs)
            self._up_to_date_tabs.add(tab)
            self._visited_tabs.add(tab)
        self.active_view.display = True
        if self.has_focus_within:
            self.screen.set_focus(self.active_view)
        for child in self.children:
            child.display = child is self.active_view
        self.border_title = Content(" · ").join(self._format_tab_label(name) for name in TABS)
        self.border_subtitle = Content(_format_summary(record)) if record else None

    def _format_tab_label(self, tab: str) -> Content:
        label = Content(tab.title())
        if tab == "image" and len(self._images) > 1:
            label += f" {len(self._images)}"
        if tab == self.active_tab:
            return label.stylize("bold underline $text-primary")
        is_empty = tab == "image" and not self._images
        label = label.stylize("$foreground 40%" if is_empty else "$foreground 80%")
        return label.stylize(Style.from_meta({"@click": f"open_tab('{tab}')"}))

    def action_open_tab(self, tab: str) -> None:
        self.open_tab(tab)

    def action_switch_tab(self, step: int) -> None:
        tabs = [tab for tab in TABS if tab != "image" or self._images or tab == self.active_tab]
        self.open_tab(tabs[(tabs.index(self.active_tab) + step) % len(tabs)])

    def action_search(self) -> None:
        self._activate_text_view().action_search()

    def action_copy(self) -> None:
        self._activate_text_view().action_copy()

    def _activate_text_view(self) -> JsonView:
        if self.active_tab == "image":
            self._activate_tab("result")
        return self._text_views[self.active_tab]


def _create_file_name(record: CallRecord) -> str:
    return record.tool + time.strftime("-%Y%m%d-%H%M%S", time.localtime(record.started))


def _format_summary(record: CallRecord) -> str:
    parts = [escape_control_characters(truncate_text(record.tool, 40)), record.state]
    if (seconds := record.seconds) is not None:
        parts.append(format_duration(seconds))
    if record.size:
        parts.append(format_size(record.size))
    return " · ".join(parts)
