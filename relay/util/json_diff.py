"""Structural comparison of JSON values, for `tabrelay replay` and the dashboard."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET

# These fields describe the transport of a response, not its content.
_ENVELOPE_FIELDS = ("_meta", "resultType", "ttlMs", "cacheScope")
# List items are matched by the first of these fields that is unique in both lists.
_IDENTITY_FIELDS = ("id", "uuid", "uri", "key", "name")

_encode_canonical = msgspec.json.Encoder(order="sorted").encode


class ItemStep(NamedTuple):
    """A path step to a list item. `position` is in the new list, unless the item was removed."""

    position: int
    identity: str | None = None  # "field=value", if the items were matched by a field


class EmbeddedJsonStep:
    """A path step into the JSON that a string contains."""


JsonPath = tuple[str | ItemStep | EmbeddedJsonStep, ...]


class ValueChange(NamedTuple):
    path: JsonPath
    before: Any  # UNSET if the value was added
    after: Any  # UNSET if the value was removed
    is_move: bool = False  # if true, `before` and `after` are list indexes


class Difference(NamedTuple):
    """A `ValueChange` with a formatted path."""

    path: str
    before: Any
    after: Any


def diff_values(before: Any, after: Any) -> list[ValueChange]:
    """Return the changes in document order.

    Key order and the formatting of JSON inside strings are ignored. Values that are nested too
    deeply to traverse are reported as one change.
    """
    try:
        return list(_diff_at_path(before, after, ()))
    except RecursionError:
        return [ValueChange((), before, after)]


def diff_responses(before: Any, after: Any, path: str) -> Iterator[Difference]:
    """Compare two results or errors, ignoring envelope fields. Each path starts with `path`."""
    for change in diff_values(_strip_envelope(before), _strip_envelope(after)):
        # List items appear by index: an identity is a value, and could be a secret.
        steps = (
            f".{step}" if isinstance(step, str) else f"[{step.position}]"
            for step in change.path
            if not isinstance(step, EmbeddedJsonStep)
        )
        suffix = " (moved)" if change.is_move else ""
        yield Difference(path + "".join(steps) + suffix, change.before, change.after)


def _strip_envelope(response: Any) -> Any:
    if not isinstance(response, dict):
        return response
    return {
        name: value
        for name, value in response.items()
        if name not in _ENVELOPE_FIELDS and not (name == "isError" and not value)
    }


def _diff_at_path(before: Any, after: Any, path: JsonPath) -> Iterator[ValueChange]:
    if _is_equal(before, after):
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _diff_at_path(before.get(key, UNSET), after.get(key, UNSET), (*path, key))
    elif isinstance(before, list) and isinstance(after, list):
        if field := _find_identity_field(before, after):
            yield from _diff_items_by_field(before, after, field, path)
        else:
            yield from _diff_items_by_value(before, after, path)
    elif (old := _parse_embedded(before)) is not None and (
        new := _parse_embedded(after)
    ) is not None:
        yield from _diff_at_path(old, new, (*path, EmbeddedJsonStep()))
    else:
        yield ValueChange(path, before, after)


def _is_equal(before: Any, after: Any) -> bool:
    if before != after:
        return False
    # In Python, True equals 1, also inside containers.
    are_numbers = type(before) in (int, float) and type(after) in (int, float)
    return are_numbers or _encode_canonical(before) == _encode_canonical(after)


def _parse_embedded(value: Any) -> Any:
    """Return the object or array that the string `value` contains, or None."""
    if not (isinstance(value, str) and value.lstrip().startswith(("{", "["))):
        return None
    try:
        return msgspec.json.decode(value)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def _find_identity_field(*lists: list[Any]) -> str | None:
    for field in _IDENTITY_FIELDS:
        if all(
            all(isinstance(item, dict) and type(item.get(field)) in (str, int) for item in items)
            and len({item[field] for item in items}) == len(items)
            for items in lists
        ):
            return field
    return None


def _diff_items_by_value(
    before: list[Any], after: list[Any], path: JsonPath
) -> Iterator[ValueChange]:
    old_keys, new_keys = (list(map(_encode_canonical, items)) for items in (before, after))
    for removed, added in find_differing_ranges(old_keys, new_keys):
        for old_index, new_index in zip(removed, added, strict=False):
            yield from _diff_at_path(
                before[old_index], after[new_index], (*path, ItemStep(new_index))
            )
        for index in removed[len(added) :]:
            yield ValueChange((*path, ItemStep(index)), before[index], UNSET)
        for index in added[len(removed) :]:
            yield ValueChange((*path, ItemStep(index)), UNSET, after[index])


def _diff_items_by_field(
    before: list[Any], after: list[Any], field: str, path: JsonPath
) -> Iterator[ValueChange]:
    old_indexes = {item[field]: index for index, item in enumerate(before)}
    new_indexes = {item[field]: index for index, item in enumerate(after)}
    ranges = find_differing_ranges(list(old_indexes), list(new_indexes))
    reordered_indexes = {index for _, added in ranges for index in added}
    for key, index in old_indexes.items():
        if key not in new_indexes:
            yield ValueChange((*path, ItemStep(index, f"{field}={key}")), before[index], UNSET)
    for key, index in new_indexes.items():
        item_path = (*path, ItemStep(index, f"{field}={key}"))
        if key not in old_indexes:
            yield ValueChange(item_path, UNSET, after[index])
            continue
        if index in reordered_indexes:
            yield ValueChange(item_path, old_indexes[key], index, is_move=True)
        yield from _diff_at_path(before[old_indexes[key]], after[index], item_path)


def find_differing_ranges(
    old: Sequence[Hashable], new: Sequence[Hashable]
) -> Iterator[tuple[range, range]]:
    """Yield each range of `old` that differs, with the range of `new` that replaces it.

    This is a patience diff. difflib takes quadratic time when many items of a long list change.
    """
    stack = [(0, len(old), 0, len(new))]
    while stack:
        old_start, old_end, new_start, new_end = stack.pop()
        while old_start < old_end and new_start < new_end and old[old_start] == new[new_start]:
            old_start, new_start = old_start + 1, new_start + 1
        while old_start < old_end and new_start < new_end and old[old_end - 1] == new[new_end - 1]:
            old_end, new_end = old_end - 1, new_end - 1
        has_both_sides = old_start < old_end and new_start < new_end
        if has_both_sides and (
            anchors := _find_anchors(old[old_start:old_end], new[new_start:new_end])
        ):
            for old_offset, new_offset in anchors:
                old_anchor, new_anchor = old_start + old_offset, new_start + new_offset
                stack.append((old_anchor + 1, old_end, new_anchor + 1, new_end))
                old_end, new_end = old_anchor, new_anchor
            stack.append((old_start, old_end, new_start, new_end))
        elif old_start < old_end or new_start < new_end:
            yield range(old_start, old_end), range(new_start, new_end)


def _find_anchors(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Return the index pairs of the longest common subsequence of unique items, last first."""
    old_counts, new_counts = Counter(old), Counter(new)
    new_indexes = {
        item: index for index, item in enumerate(new) if new_counts[item] == 1 == old_counts[item]
    }
    # For each length, the subsequence with the lowest last index in `new`, as a linked list.
    last_indexes: list[int] = []
    chains: list[Any] = []
    for old_index, item in enumerate(old):
        if (new_index := new_indexes.get(item)) is not None:
            length = bisect_left(last_indexes, new_index)
            last_indexes[length : length + 1] = [new_index]
            previous = chains[length - 1] if length else None
            chains[length : length + 1] = [(old_index, new_index, previous)]
    anchors, node = [], chains[-1] if chains else None
    while node:
        anchors.append(node[:2])
        node = node[2]
    return anchors
