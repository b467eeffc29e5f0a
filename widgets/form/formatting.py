"""Formats a form row: its name, its value, and an error or the expected type."""

from rich.cells import cell_len

from relay.protocol.jsonrpc import Json, encode
from relay.util.text import escape_control_characters
from widgets.common.spans import (
    ACCENT,
    BOLD,
    DEFAULT_STYLE,
    ERROR,
    MUTED,
    SUCCESS,
    WARNING,
    Line,
    measure_width,
    truncate_to_width,
)
from widgets.common.units import format_count
from widgets.form.draft import FormDraft
from widgets.form.entries import FormEntry, FormRow
from widgets.form.parsing import format_input
from widgets.form.variants import SchemaField, ValueVariant, get_keyword

_STYLES = {"text": SUCCESS, "number": WARNING}
_BOUND_SIGNS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_MAX_INDENT_DEPTH = 10
_MIN_WIDTH_FOR_DESCRIPTION = 120


def format_row_name(row: FormRow) -> Line:
    entry = row.entry
    indent = "  " * min(max(entry.depth - 1 + row.is_add_row, 0), _MAX_INDENT_DEPTH)
    if row.is_add_row:
        return [(f"{indent}+ add {'an item' if entry.kind == 'list' else 'a field'}", MUTED)]
    if entry.parent is None:
        return [("  form", MUTED)]
    marker = "▸ " if entry.is_folded or entry.is_omitted_group else "▾ " if entry.is_group else "  "
    key = f"[{entry.key}]" if isinstance(entry.key, int) else entry.key or '""'
    style = BOLD if entry.variant else DEFAULT_STYLE
    return [
        (indent + marker, MUTED),
        (truncate_to_width(key, 60), style),
        ("*" * entry.is_required, WARNING),
    ]


def format_row(
    draft: FormDraft, row: FormRow, name_width: int, width: int, is_editing: bool
) -> Line:
    entry, line = row.entry, truncate_line(format_row_name(row), name_width - 1)
    line.append((" " * (name_width - measure_width(line)), DEFAULT_STYLE))
    available_width = width - name_width
    if row.is_add_row:
        if is_editing and entry.kind == "object":
            line += draft.editor.format_spans(available_width, DEFAULT_STYLE)
            line.append(("" if draft.editor.text else " type its name, then enter", MUTED))
        return truncate_line(line, width)
    error = draft.get_visible_error(entry) or _get_nested_error(draft, entry)
    value_width = (
        max(available_width // 2, available_width - cell_len(error) - 4)
        if error
        else available_width
    )
    line += _format_value(draft, entry, value_width, is_editing)
    if error:
        line.append((f"  ✗ {error}", ERROR))
    elif entry.variant is None and not (is_editing and _get_inline_choices(entry)):
        line.append((f"  {describe_expected_value(entry.field)}", MUTED))
    if (
        width >= _MIN_WIDTH_FOR_DESCRIPTION
        and (gap := name_width + available_width // 3 - measure_width(line)) >= 2
    ):
        line.append((" " * gap + entry.description, MUTED))
    return truncate_line(line, width)


def truncate_line(line: Line, width: int) -> Line:
    spans: Line = []
    for text, style in line:
        spans.append((text := truncate_to_width(text, width), style))
        width -= cell_len(text)
    return spans


def _get_nested_error(draft: FormDraft, entry: FormEntry) -> str:
    if not entry.is_folded:
        return ""
    invalid_entries = (x for x in draft.errors if x.is_within(entry) and draft.get_visible_error(x))
    return "contains an invalid value" if any(invalid_entries) else ""


def _get_inline_choices(entry: FormEntry) -> ValueVariant | None:
    """Return the choice variant if the row lists its choices while it is edited."""
    variant, choice = entry.variant, entry.field.get_variant("choice")
    return (
        choice if variant is choice or (not variant and entry.field.variants == [choice]) else None
    )


def _format_value(
    draft: FormDraft, entry: FormEntry, available_width: int, is_editing: bool
) -> Line:
    variant = entry.variant
    if is_editing and (choice := _get_inline_choices(entry)):
        return _format_choices(choice, choice.find_choice_index(entry.value), available_width)
    if variant is None:
        shows_editor = is_editing and not entry.is_omitted_group
        return (
            draft.editor.format_spans(available_width, DEFAULT_STYLE)
            if shows_editor
            else [("·", MUTED)]
        )
    if entry.is_group:
        return _format_group(entry, available_width)
    style = _STYLES.get(variant.kind, ACCENT)
    # Quotes distinguish the string "12" from a number, and an empty string from an omitted one.
    quote = [('"', MUTED)] if variant.kind == "text" else []
    if is_editing and variant.kind in _STYLES:
        return [*quote, *draft.editor.format_spans(available_width - 2, style), *quote]
    index = variant.find_choice_index(entry.value)
    text = format_input(entry.value) if index is None else _get_choice_label(variant, index)
    return [*quote, (truncate_to_width(text, available_width - 2), style), *quote]


def _format_group(entry: FormEntry, available_width: int) -> Line:
    assert entry.variant
    line: Line = []
    if len(same_kind_variants := [x for x in entry.field.variants if x.kind == entry.kind]) > 1:
        title = get_keyword(entry.variant.schema, "choiceTitle", str) or "form"
        number = same_kind_variants.index(entry.variant) + 1
        line.append((f"{title} ({number} of {len(same_kind_variants)})  ", ACCENT))
    if entry.child_count == 0:
        line.append(("[]" if entry.kind == "list" else "{}", ACCENT))
    elif entry.is_folded or entry.kind == "list":
        line.append(
            (format_count(entry.child_count, "item" if entry.kind == "list" else "field"), MUTED)
        )
    if entry.is_folded and entry.child_count:
        line.append(
            ("  " + encode(entry.value)[: available_width * 4].decode(errors="ignore"), MUTED)
        )
    return truncate_line(line, available_width)


def _get_choice_label(variant: ValueVariant, index: int) -> str:
    value, title = variant.choices[index]
    return title or format_input(value) or '""'


def _format_choices(
    variant: ValueVariant, selected_index: int | None, available_width: int
) -> Line:
    """Format the choices on one line, scrolled so that `selected_index` is visible."""
    index, count = selected_index or 0, len(variant.choices)
    names = {
        n: f" {truncate_to_width(_get_choice_label(variant, n), available_width - 4)} "
        for n in range(max(0, index - available_width), min(count, index + available_width))
    }
    first_visible, used_width = (
        index,
        cell_len(names[index]) + (available_width // 4 if index + 1 < count else 0),
    )
    while (
        first_visible - 1 in names
        and (used_width := used_width + cell_len(names[first_visible - 1])) < available_width
    ):
        first_visible -= 1
    line: Line = [("…" * bool(first_visible), MUTED)]
    line += [
        (x, f"reverse {ACCENT}" if n == selected_index else DEFAULT_STYLE)
        for n, x in names.items()
        if n >= first_visible
    ]
    return truncate_line(line, available_width)


def describe_expected_value(field: SchemaField) -> str:
    """Return a short description of the values that `field` accepts."""
    if len(field.variants) > 4 and field.get_variant("list") and field.get_variant("text"):
        text = "anything"
    else:
        text = " | ".join(dict.fromkeys(map(_describe_variant, field.variants)))
    if "default" in field.schema:
        text += f", default {truncate_to_width(encode(field.schema['default']).decode(), 60)}"
    return escape_control_characters(text)


def _describe_variant(variant: ValueVariant) -> str:
    schema = variant.schema
    match variant.kind:
        case "choice":
            visible_count = min(len(variant.choices), 40)
            names = [
                truncate_to_width(_get_choice_label(variant, n), 60) for n in range(visible_count)
            ]
            return " | ".join(names + ["…"] * (visible_count < len(variant.choices)))
        case "number":
            types = get_keyword(schema, "type", list) or [schema.get("type")]
            is_integer = "integer" in types and "number" not in types
            return f"{'integer' if is_integer else 'number'} {_format_bounds(schema)}".rstrip()
        case "text":
            pattern = get_keyword(schema, "pattern", str)
            return truncate_to_width(
                get_keyword(schema, "format", str) or "text" + (pattern and f" /{pattern}/"), 80
            )
        case "list":
            min_items, max_items = (
                get_keyword(schema, "minItems", int),
                get_keyword(schema, "maxItems", int),
            )
            if max_items:
                return (
                    f"list of {max_items}"
                    if min_items == max_items
                    else f"list of {min_items} to {max_items}"
                )
    return variant.kind


def _format_bounds(schema: Json) -> str:
    # Zod adds JavaScript's safe-integer bounds to every integer. They are not informative.
    bounds = {
        sign: schema[key]
        for key, sign in _BOUND_SIGNS.items()
        if type(schema.get(key)) in (int, float) and abs(schema[key]) < 2**53 - 1
    }
    if list(bounds) == ["≥", "≤"]:
        return "{} to {}".format(*bounds.values())
    return ", ".join(f"{sign} {bound}" for sign, bound in bounds.items())
