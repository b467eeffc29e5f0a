"""Case-insensitive search in a document."""

from collections.abc import Iterator

from widgets.details.document import to_cells


def _fold_case(text: str) -> str:
    # Only İ gets longer in lowercase, and only Σ has a position-dependent lowercase form.
    return text.replace("İ", "i").lower().replace("ς", "σ")


class TextSearch:
    """Tracks the current match. Matches are located on demand and are not stored."""

    def __init__(self, lines: list[str], from_line: int = 0) -> None:
        self._text = _fold_case("\n".join(lines))
        self._start_offset = sum(map(len, lines[:from_line])) + from_line
        self._query = ""
        self._match_offset = -1
        self.match_count = self.match_number = 0
        self.match_position: tuple[int, int] | None = None  # line and column

    def set_query(self, query: str) -> None:
        self._query = _fold_case(to_cells(query))
        self.match_count = self._text.count(self._query) if query else 0
        self._select_match(self._text.find(self._query, self._start_offset), is_forward=True)

    def select_next_match(self, is_forward: bool) -> None:
        if is_forward:
            self._select_match(
                self._text.find(self._query, self._match_offset + len(self._query)), is_forward
            )
        else:
            self._select_match(self._text.rfind(self._query, 0, self._match_offset), is_forward)

    def find_matches_in(self, line: str, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each match that overlaps `line[start:end]`."""
        query_length = len(self._query)
        start = max(0, start - query_length + 1)
        part, offset = _fold_case(line[start : end + query_length]), -query_length
        while query_length and (offset := part.find(self._query, offset + query_length)) >= 0:
            yield start + offset, start + offset + query_length

    def _select_match(self, offset: int, is_forward: bool) -> None:
        text, self.match_position = self._text, None
        if not self.match_count:
            return
        if offset < 0:
            offset = text.find(self._query) if is_forward else text.rfind(self._query)
        self._match_offset = offset
        self.match_number = text.count(self._query, 0, offset) + 1
        self.match_position = text.count("\n", 0, offset), offset - text.rfind("\n", 0, offset) - 1
