"""The reference library: its skills, and a search of its API and docs."""

import asyncio
from typing import Any

from textual.app import ComposeResult
from textual.widget import Widget

from app.dashboard.hub_connection import DashboardConnection
from app.dashboard.library_search import search_library
from app.dashboard.model.state import DashboardState
from app.dashboard.views.view import DashboardView
from relay.util.errors import UserError
from widgets.common.panes import ListPane
from widgets.common.spans import BOLD, MUTED, truncate_to_width
from widgets.details.text_pane import TextPane
from widgets.lists.library_list import LibraryResult, LibraryResultList

EMPTY_LIBRARY_HELP = """\
The library gives your agents an app's skills, docs and API, and tells them
which names do not exist. Add a directory, an npm tarball or a zip:

  tabrelay reference add NAME PATH_OR_URL

If a tab or server offers a bundle, select it in Connections and press b."""


class LibraryView(DashboardView):
    TITLE = "Library"
    DEFAULT_CSS = """
    LibraryView > ListPane { height: 2fr; }
    LibraryView > TextPane { height: 3fr; }
    """

    def __init__(self, state: DashboardState, hub: DashboardConnection) -> None:
        super().__init__(state, hub)
        self.rows = LibraryResultList()
        self.pane = ListPane(self.rows, "An API name, or words from a skill or the docs")
        self.text_pane = TextPane()
        self._bundles: list[str] | None = None
        self._search_requested = asyncio.Event()
        self._displayed_text: str | None = None

    def compose(self) -> ComposeResult:
        yield self.pane
        yield self.text_pane

    def on_mount(self) -> None:
        self.run_worker(self._serve_search_requests())

    @property
    def detail_pane(self) -> Widget:
        return self.text_pane

    def activate(self) -> None:
        self._search_requested.set()
        super().activate()

    def apply_search(self, pane: ListPane[Any], text: str) -> None:
        self._search_requested.set()

    def redraw(self) -> None:
        self.pane.set_titles(
            [("Library", BOLD), (f" {', '.join(self._bundles or ())}".rstrip(), MUTED)]
        )
        row = self.rows.selected
        text = row.text if row else EMPTY_LIBRARY_HELP * (self._bundles == [])
        self.text_pane.set_titles(
            [(truncate_to_width(row.name.removeprefix("└ "), 80), BOLD)] if row else []
        )
        if text != self._displayed_text:
            self._displayed_text = text
            self.text_pane.show_text(text)

    async def _serve_search_requests(self) -> None:

        while await self._search_requested.wait():
            self._search_requested.clear()
            query = self.pane.search_box.value
            try:
                self._bundles, results = await asyncio.to_thread(search_library, query)
            except UserError as error:
                results = [LibraryResult("error", "", str(error), str(error))]
            empty_message = (
                "No matches." if query else "No skills. Press / to search the API and docs."
            )
            self.rows.empty_message = empty_message if self._bundles else "The library is empty."
            if results != self.rows.rows or not results:
                self.rows.set_rows(results)
                self.rows.select_row(0)
