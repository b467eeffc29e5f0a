"""One row for each skill, declaration or passage found in the reference library."""

from msgspec import Struct

from widgets.common.row_list import RowList
from widgets.common.spans import ACCENT, DEFAULT_STYLE, MUTED, Line, justify_line, pad_to_width


class LibraryResult(Struct, frozen=True):
    kind: str
    name: str
    summary: str
    text: str


class LibraryResultList(RowList[LibraryResult]):
    def get_row_key(self, row: LibraryResult) -> LibraryResult:
        return row

    def format_row(self, row: LibraryResult, width: int) -> Line:
        name = pad_to_width(row.name, max(width // 3, 28))
        summary = " ".join(row.summary[:400].split())
        return justify_line(
            [(pad_to_width(row.kind, 6), ACCENT), (name, DEFAULT_STYLE), (f" {summary}", MUTED)],
            [],
            width,
        )
