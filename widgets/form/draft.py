"""The state of a form: its entries, cursor and edit operations. This module renders nothing."""

import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from msgspec import UNSET

from relay.protocol.jsonrpc import Json, encode
from relay.schema.validator import ArgumentValidator
from widgets.common.line_editor import LineEditor
from widgets.form.entries import MAX_UNFOLDED_DEPTH, FormEntry, FormRow, ValuePath
from widgets.form.parsing import InvalidJsonError, format_input, parse_arguments, parse_input
from widgets.form.variants import SchemaField, ValueVariant, get_value_kind

T = TypeVar("T")

MAX_UNDO_STEPS = 100
MAX_ERRORS = 200


class FormDraft:
    def __init__(self, schema: Any, value: Json | None) -> None:
        schema = schema if isinstance(schema, dict) else {}
        field = SchemaField(schema, schema)
        field.variants = [variant for variant in field.variants if variant.kind == "object"] or [
            field.match_variant({})
        ]
        self.root = FormEntry(field)
        self.rows: list[FormRow] = []
        self.cursor = 0
        self.editor = LineEditor()
        self.errors: dict[FormEntry, str] = {}
        self.shows_all_errors = False  # whether untouched required fields show an error
        self.validator = ArgumentValidator(schema)
        self._undo_stack: deque[tuple[Json, ValuePath]] = deque(maxlen=MAX_UNDO_STEPS)
        self._is_typing = False
        self._locked_variant: ValueVariant | None = None  # typing cannot change this variant
        if value is None:
            self.root.initialize_value(field.variants[0])
        else:
            self.root.set_value(value)
        self._rebuild_and_validate()

    @property
    def value(self) -> Json:
        value: Json = self.root.value
        return value

    @property
    def current_row(self) -> FormRow:
        """The row at the cursor, or the root's row if the form has no rows."""
        return self.rows[self.cursor] if self.rows else FormRow(self.root)

    def get_visible_error(self, entry: FormEntry) -> str:
        return (
            self.errors.get(entry, "")
            if self.shows_all_errors or entry.is_touched or entry.variant
            else ""
        )

    def move_cursor(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.rows) - 1))
        entry, is_add_row = self.current_row
        is_typed = not is_add_row and entry.kind in ("text", "number")
        self.editor = LineEditor(format_input(entry.value) if is_typed else "")
        self._is_typing = False
        # Editing the string "12" must not convert it to a number.
        is_declared_text = entry.kind == "text" and entry.variant in entry.field.variants
        self._locked_variant = entry.variant if is_declared_text else None

    def reveal_entry(self, entry: FormEntry) -> None:
        ancestor = entry.parent
        while ancestor:
            ancestor.is_folded, ancestor = False, ancestor.parent
        self._rebuild_rows(FormRow(entry))

    def load_value(self, value: Json) -> None:
        if encode(value) != encode(self.value):
            self._push_undo_state()
            self._restore_state(value, self.current_row.entry.path)

    def undo(self) -> None:
        if self._undo_stack:
            self._restore_state(*self._undo_stack.pop())

    def edit_text(self, edit: Callable[[LineEditor], T]) -> T:
        """Apply `edit` to the text of the current row and return its result."""
        entry, is_add_row = self.current_row
        previous_text = self.editor.text
        result = edit(self.editor)
        if self.editor.text != previous_text and not (is_add_row and entry.kind == "object"):
            if is_add_row or not _accepts_text_input(entry):
                self._type_into_child()
            else:
                self._apply_typed_text(entry, previous_text)
        return result

    def paste_text(self, text: str) -> None:
        """Insert `text`, or parse it as JSON if it is an object or list that the field accepts."""
        entry, is_add_row = self.current_row
        with suppress(InvalidJsonError):
            value = parse_arguments(f'{{"pasted": {text}}}').get("pasted")
            if isinstance(value, dict | list) and not (is_add_row or self.editor.text):
                if entry.parent and entry.field.get_variant(get_value_kind(value)):
                    self._set_current_value(value)
                    return
                properties = self.root.variant.properties if self.root.variant else {}
                if isinstance(value, dict) and value and value.keys() <= properties.keys():
                    self.load_value(value)
                    return
        self.edit_text(lambda editor: editor.insert_text(re.sub(r"\r\n?", "\n", text)))

    def _apply_typed_text(self, entry: FormEntry, previous_text: str) -> None:
        variants = [self._locked_variant] if self._locked_variant else entry.field.variants
        value, variant = parse_input(self.editor.text, variants)
        if (
            variant is None
            and not entry.field.get_variant("number")
            and entry.field.get_variant("choice")
        ):
            # In a choice-only field, a character that matches no choice restarts the search.
            for text in (self.editor.text[-1:], previous_text):
                self.editor = LineEditor(text)
                value, variant = parse_input(text, variants)
                if variant:
                    break
            else:
                return
        if not self._is_typing:
            self._push_undo_state()
        self._is_typing = entry.is_touched = True
        was_group = entry.is_group
        entry.set_value(value, variant)
        if value is UNSET:
            self._locked_variant = None
        if was_group:
            self.rows = list(self.root.list_rows())
        self._validate()

    def _type_into_child(self) -> None:
        """Redirect text typed on a list or an omitted object to its first empty child."""
        text, self.editor = self.editor.text, LineEditor()
        entry, is_add_row = row = self.current_row
        # A recursive schema can nest lists without limit.
        if text.strip() and (is_add_row or not entry.variant) and entry.depth < MAX_UNFOLDED_DEPTH:
            self.activate_row()
            if self.current_row != row and self.current_row.entry.is_within(entry):
                self.edit_text(lambda editor: editor.insert_text(text))

    def activate_row(self) -> None:
        """Expand the current entry or add a child, then move to the next input."""
        entry, is_add_row = self.current_row
        if is_add_row and (entry.kind == "list" or self.editor.text):
            key = len(entry.children) if entry.kind == "list" else self.editor.text
            if (child := entry.find_entry((key,))) is entry:
                self._push_undo_state()
                child = entry.add_child(key)
                if variant := child.apply_default():
                    child.initialize_value(variant)
            self._rebuild_and_validate(child)
            if child.is_group:
                self.move_cursor(self.cursor + 1)
            return
        if not is_add_row and entry.variant is None and not _accepts_text_input(entry):
            self.set_variant(entry.field.variants[0])
        elif not is_add_row and entry.is_folded:
            self.set_folded(False)
        self.move_cursor(self.cursor + 1)

    def set_variant(self, variant: ValueVariant) -> None:
        entry = self.current_row.entry
        self._push_undo_state()
        old_value, old_variant = entry.value, entry.variant
        entry.is_touched = True
        entry.initialize_value(variant)
        if old_variant and old_variant.kind == variant.kind == "object":
            self._copy_compatible_fields(old_value, entry)
        elif old_variant and old_variant.kind in ("text", "number") and old_value != "":
            value, matched_variant = parse_input(format_input(old_value), [variant])
            if matched_variant:
                entry.set_value(value, variant)
        self._rebuild_and_validate(entry)

    def _copy_compatible_fields(self, old_fields: Json, entry: FormEntry) -> None:
        for child in entry.children:
            old_value = old_fields.get(str(child.key), UNSET)
            if (
                old_value is not UNSET
                and child.field.match_variant(old_value) in child.field.variants
            ):
                child.set_value(old_value)

    def select_next_variant(self) -> None:
        entry = self.current_row.entry
        variants = entry.field.variants
        next_index = variants.index(entry.variant) + 1 if entry.variant in variants else 0
        if entry.variant is not (variant := variants[next_index % len(variants)]):
            self.set_variant(variant)

    def select_choice(self, step: int) -> None:
        """Select the choice `step` positions away. After the last, an optional field is omitted."""
        entry = self.current_row.entry
        variant = entry.field.get_variant("choice")
        assert variant
        values = [value for value, _ in variant.choices]
        index = variant.find_choice_index(entry.value) if entry.variant else None
        if entry.is_declared and not entry.is_required:
            values.append(UNSET)
            index = len(values) - 1 if index is None else index
        self._set_current_value(
            values[(min(step, 0) if index is None else index + step) % len(values)]
        )

    def remove_entry(self) -> None:
        """Omit the current field, or remove the current item from its list."""
        entry = self.current_row.entry
        if entry.is_declared:
            self._set_current_value(UNSET)
        elif parent := entry.parent:
            self._push_undo_state()
            parent.children.remove(entry)
            if parent.kind == "list":
                parent.reindex_items()
            self._rebuild_and_validate()

    def move_item(self, step: int) -> None:
        entry = self.current_row.entry
        assert entry.parent and isinstance(entry.key, int)
        items = entry.parent.children
        if 0 <= entry.key + step < len(items):
            self._push_undo_state()
            items.insert(entry.key + step, items.pop(entry.key))
            entry.parent.reindex_items()
            self._rebuild_and_validate(entry)

    def set_folded(self, is_folded: bool) -> None:
        self.current_row.entry.is_folded = is_folded
        self._rebuild_rows(self.current_row)

    def _set_current_value(self, value: Any) -> None:
        entry = self.current_row.entry
        if entry.variant or value is not UNSET:
            self._push_undo_state()
            entry.is_touched = True
            entry.set_value(value)
            self._rebuild_and_validate(entry)

    def _push_undo_state(self) -> None:
        self._undo_stack.append((self.value, self.current_row.entry.path))

    def _restore_state(self, value: Json, path: ValuePath) -> None:
        self.root.set_value(value)
        self._validate()
        self.reveal_entry(self.root.find_entry(path))

    def _rebuild_and_validate(self, cursor_entry: FormEntry | None = None) -> None:
        self._rebuild_rows(FormRow(cursor_entry) if cursor_entry else None)
        self._validate()

    def _rebuild_rows(self, cursor_row: FormRow | None) -> None:
        self.rows = list(self.root.list_rows())
        self.move_cursor(
            self.rows.index(cursor_row) if cursor_row and cursor_row in self.rows else self.cursor
        )

    def _validate(self) -> None:
        self.errors = {}
        for entry in self.root.walk_loaded_entries():
            if entry.variant is None and isinstance(entry.key, int):
                self.errors[entry] = "needs a value"
        for issue in self.validator.list_issues(self.value)[:MAX_ERRORS]:
            self.errors.setdefault(self.root.find_entry(issue.path), issue.message)


def _accepts_text_input(entry: FormEntry) -> bool:
    if entry.is_group and entry.variant in entry.field.variants:
        return False
    return any(variant.kind in ("text", "number", "choice") for variant in entry.field.variants)
