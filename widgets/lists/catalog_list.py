"""One row for each tool, resource and prompt in the catalog."""

from collections.abc import Callable

from msgspec import Struct

from relay.protocol.hub.records import ItemRecord, ToolRecord
from widgets.common import units
from widgets.common.row_list import RowList
from widgets.common.spans import (
    ACCENT,
    DEFAULT_STYLE,
    EFFECT_STYLES,
    ERROR,
    MUTED,
    WARNING,
    Line,
    justify_line,
    measure_width,
)

KIND_LABELS = {"resources": "resource", "resourceTemplates": "template", "prompts": "prompt"}


class ToolUsage(Struct, frozen=True):
    call_count: int = 0
    error_count: int = 0
    p50: float | None = None
    p95: float | None = None


class CatalogRow(Struct):
    record: ToolRecord | ItemRecord
    change_marker: str = ""  # "new", "changed" or "removed", until the marker expires


def get_entry_key(record: ToolRecord | ItemRecord) -> tuple[str, str, str]:
    return record.room, record.kind if isinstance(record, ItemRecord) else "tools", record.name


def _format_flag(entry: CatalogRow) -> Line:
    """Return the highest-priority flag of `entry`, if it has one."""
    record = entry.record
    if entry.change_marker == "removed":
        return [(" removed", ERROR)]
    if isinstance(record, ToolRecord):
        if record.previous_definition is not None:
            return [(" changed", f"bold {WARNING}")]
        if record.hidden:
            return [(" hidden", MUTED)]
        if record.decision in ("ask", "deny"):
            return [(f" {record.decision}", ACCENT)]
    return [(f" {entry.change_marker}", ACCENT)] if entry.change_marker else []


class CatalogList(RowList[CatalogRow]):
    def __init__(self, count_calls: Callable[[str, str], int]) -> None:
        """`count_calls(room, name)` returns the number of calls to a catalog entry."""
        super().__init__()
        self._count_calls = count_calls

    def get_row_key(self, row: CatalogRow) -> tuple[str, str, str]:
        return get_entry_key(row.record)

    def format_row(self, row: CatalogRow, width: int) -> Line:
        record, flag = row.record, _format_flag(row)
        call_count = self._count_calls(record.room, record.name)
        count_text = (
            f"{units.abbreviate_count(call_count) if call_count else '':>5}" if width >= 32 else ""
        )
        if isinstance(record, ItemRecord):
            is_available, kind, style = True, KIND_LABELS.get(record.kind, record.kind), MUTED
        else:
            is_available = record.live and not record.hidden
            kind, style = record.effect, EFFECT_STYLES[record.effect] if is_available else MUTED
            kind += "?" * (not record.is_effect_known)
            if len(record.name + kind) + measure_width(flag) >= width - len(count_text):
                kind = kind.replace("destructive", "destr")
        name_style = (
            "strike" if row.change_marker == "removed" else DEFAULT_STYLE if is_available else MUTED
        )
        left: Line = [(f"{record.room}/" if record.room else "", MUTED), (record.name, name_style)]
        right = [*flag, (f" {kind:>5}", style), (count_text, MUTED)]
        return justify_line(
            left, flag if flag and measure_width(left + right) > width else right, width
        )
