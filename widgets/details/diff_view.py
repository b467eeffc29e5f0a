"""A view of the differences between two JSON values, such as two results or tool definitions."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import compress, count
from operator import ne
from typing import Any

from msgspec import UNSET, Raw

from relay.protocol.jsonrpc import encode
from relay.util.json_diff import ItemStep, JsonPath, ValueChange, diff_values, find_differing_ranges
from widgets.details.document import FILLER, LineKind, TextDocument
from widgets.details.json_view import JsonView
from widgets.details.pages import try_decode_json

MAX_VISIBLE_CHANGES = 5_000
MAX_UNTRIMMED_LENGTH = 400
CONTEXT_LENGTH = 40
_BARE_KEY = re.compile(r"[\w$@-]+")
_SIGNS: dict[LineKind, str] = {"removed": "- ", "added": "+ "}


class DiffView(JsonView):
    """Lists each change under its path."""

    def show_diff(self, before: Any, after: Any) -> None:
        """Compare two JSON values; either may be `msgspec.Raw` JSON text."""
        before, after = (try_decode_json(x) if isinstance(x, Raw) else x for x in (before, after))
        changes = diff_values(before, after)
        page = TextDocument("the differences").add_text(_format_summary(changes), "note")
        for change in changes[:MAX_VISIBLE_CHANGES]:
            page.add_blank_line().add_text(
                format_change_path(change.path) or "Root value", "heading"
            )
            for kind, text in _format_change(change):
                sign = _SIGNS.get(kind, "  ")
                page.add_text(sign + text.replace("\n", "\n" + sign), kind)
        if len(changes) > MAX_VISIBLE_CHANGES:
            page.add_blank_line().add_text(
                f"Only the first {MAX_VISIBLE_CHANGES:,} are shown.", "note"
            )
        page.copy_text = "\n".join(page.lines).replace(FILLER, "")
        self.show_document(page)


def format_change_path(path: JsonPath) -> str:
    """Format `path` as in `lanes[id=7].width`. A `›` marks a step into JSON inside a string."""
    text = ""
    for step in path:
        if isinstance(step, ItemStep):
            text += f"[{step.identity or step.position}]"
        elif not isinstance(step, str):
            text += " › " if text else ""
        elif not _BARE_KEY.fullmatch(step):
            text += f"[{encode(step).decode()}]"
        else:
            text += f".{step}" if text and not text.endswith(" ") else step
    return text


def _format_summary(changes: list[ValueChange]) -> str:
    counts = Counter(map(_classify_change, changes))
    parts = [f"{counts[x]:,} {x}" for x in ("changed", "added", "removed", "moved") if counts[x]]
    return " · ".join(parts) or "No differences."


def _classify_change(change: ValueChange) -> str:
    if change.before is UNSET or change.after is UNSET:
        return "added" if change.before is UNSET else "removed"
    return "moved" if change.is_move else "changed"


def _format_change(change: ValueChange) -> Iterator[tuple[LineKind, str]]:
    _, before, after, is_move = change
    if is_move:
        yield "note", f"moved from {before} to {after}"
        return
    if isinstance(before, str) and isinstance(after, str):
        if "\n" in before and "\n" in after:
            yield from _format_line_diff(before.split("\n"), after.split("\n"))
            return
        before, after = _trim_common_ends(before, after)
    if before is not UNSET:
        yield "removed", _format_value(before)
    if after is not UNSET:
        yield "added", _format_value(after)


def _format_value(value: Any) -> str:
    if isinstance(value, dict | list):
        return "\n".join(TextDocument().add_json(value).lines).replace(FILLER, "")
    return encode(value).decode()


def _format_line_diff(old: list[str], new: list[str]) -> Iterator[tuple[LineKind, str]]:
    for removed, added in find_differing_ranges(old, new):
        yield "note", f"line {added.start + 1}"
        if removed:
            yield "removed", "\n".join(old[removed.start : removed.stop])
        if added:
            yield "added", "\n".join(new[added.start : added.stop])


def _measure_common_prefix(old: str, new: str) -> int:
    return next(compress(count(), map(ne, old, new)), min(len(old), len(new)))


def _trim_common_ends(old: str, new: str) -> tuple[str, str]:
    if max(len(old), len(new)) <= MAX_UNTRIMMED_LENGTH:
        return old, new
    prefix_length = _measure_common_prefix(old, new)
    suffix_length = _measure_common_prefix(old[prefix_length:][::-1], new[prefix_length:][::-1])
    prefix_length, suffix_length = (
        max(0, prefix_length - CONTEXT_LENGTH),
        max(0, suffix_length - CONTEXT_LENGTH),
    )
    old, new = (
        "…" * bool(prefix_length)
        + x[prefix_length : len(x) - suffix_length]
        + "…" * bool(suffix_length)
        for x in (old, new)
    )
    return old, new
