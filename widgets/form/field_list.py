"""The rows of a form. Typed text goes directly to the row at the cursor."""

from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from widgets.common.row_list import RowList
from widgets.common.spans import Line, measure_width
from widgets.form.draft import FormDraft
from widgets.form.entries import FormRow
from widgets.form.formatting import format_row, format_row_name

KEYS = [
    Binding(
        "enter", "activate_row", "Next", False, tooltip="Go to the next field; open or add one"
    ),
    Binding("right,space", "adjust_entry(1)", "Choose", False, tooltip="Next choice; unfold"),
    Binding("left", "adjust_entry(-1)", "Choose", False, tooltip="Previous choice; fold"),
    Binding("ctrl+d", "remove", "Omit", False, tooltip="Omit a field; remove an item"),
    Binding("ctrl+n", "set_null", "Null", False, tooltip="Set the field to null"),
    Binding("ctrl+t", "next_variant", "Type", False, tooltip="Change the type; set empty text"),
    Binding("ctrl+j", "insert_newline", "New line", False, tooltip="Insert a line feed"),
    Binding("shift+up", "move_item(-1)", "Move up", False, tooltip="Move an item up"),
    Binding("shift+down", "move_item(1)", "Move down", False, tooltip="Move an item down"),
    Binding("ctrl+z", "undo", "Undo", False, tooltip="Undo the last change"),
]


class FieldList(RowList[FormRow], inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        *KEYS,
        Binding("down,tab", "move_cursor(1)", show=False),
        Binding("up,shift+tab", "move_cursor(-1)", show=False),
        Binding("pagedown", "move_page(1)", show=False),
        Binding("pageup", "move_page(-1)", show=False),
        Binding("ctrl+home", "select_first", show=False),
        Binding("ctrl+end", "select_last", show=False),
    ]

    class Changed(Message):
        """The value or the cursor changed."""

    def __init__(self, draft: FormDraft) -> None:
        super().__init__()
        self.draft = draft
        self.empty_message = "There are no fields."
        self._name_width = 0

    def on_mount(self) -> None:
        self.sync_with_draft()

    def on_resize(self) -> None:
        self.sync_with_draft()

    def format_row(self, row: FormRow, width: int) -> Line:
        is_editing = row == self.draft.current_row
        return format_row(self.draft, row, min(self._name_width, width * 2 // 5), width, is_editing)

    def get_row_key(self, row: FormRow) -> FormRow:
        return row

    def select_row(self, index: int) -> None:
        self.draft.move_cursor(index)
        self.sync_with_draft()

    def sync_with_draft(self) -> None:
        """Update the rows and the cursor from the draft."""
        draft = self.draft
        if draft.rows is not self.rows:
            nearby_rows = draft.rows[max(0, draft.cursor - 200) : draft.cursor + 200]
            self._name_width = 2 + max(
                (measure_width(format_row_name(row)) for row in nearby_rows), default=0
            )
            self.selected = None
            self.set_rows(draft.rows)
        super().select_row(draft.cursor)
        self.post_message(self.Changed())

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return character is not None and character.isprintable()

    async def on_key(self, event: events.Key) -> None:
        # Run actions directly, because a binding could run out of order with typed text.
        if not self.draft.rows:
            return
        if not self._handle_edit_key(event):
            bindings = (binding for binding in self.BINDINGS if isinstance(binding, Binding))
            action = next(
                (binding.action for binding in bindings if event.key in binding.key.split(",")),
                None,
            )
            if action is None:
                return
            await self.run_action(action)
        event.stop()
        event.prevent_default()
        self.sync_with_draft()

    def _handle_edit_key(self, event: events.Key) -> bool:
        draft, (entry, is_add_row) = self.draft, self.draft.current_row
        has_text = entry.kind in ("text", "number") or (is_add_row and entry.kind == "object")
        if event.key in ("left", "right") and not has_text:
            return False
        if (
            event.key == "space"
            and not draft.editor.text
            and not is_add_row
            and self._has_choices()
        ):
            return False
        if event.key in ("backspace", "delete") and not draft.editor.text:
            if entry.is_declared and not (is_add_row or entry.is_group):
                draft.remove_entry()
            return True
        if (
            event.character == ","
            and isinstance(entry.key, int)
            and not entry.field.get_variant("text")
        ):
            draft.activate_row()  # so that a vector can be typed as 1,2,3
            return True
        return draft.edit_text(lambda editor: editor.handle_key(event.key, event.character))

    def _has_choices(self) -> bool:
        entry = self.draft.current_row.entry
        return entry.field.get_variant("choice") is not None and entry.kind in (
            None,
            "choice",
            "null",
        )

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        if self.draft.rows:
            self.draft.paste_text(event.text)
            self.sync_with_draft()

    def on_click(self, event: events.Click) -> None:
        """Select the clicked row. A second click toggles its fold or selects its next choice."""
        event.prevent_default()
        if (index := event.y + self.scroll_offset.y) >= len(self.rows):
            return
        is_current_row = index == self.draft.cursor
        self.draft.move_cursor(index)
        entry, is_add_row = self.draft.current_row
        if is_add_row and entry.kind == "list":
            self.draft.activate_row()
        elif is_current_row:
            self.action_adjust_entry(-1 if entry.is_group and not entry.is_folded else 1)
        self.sync_with_draft()

    def list_key_hints(self) -> list[tuple[str, str]]:
        """Return the keys that apply to the current row, with their labels."""
        entry, is_add_row = self.draft.current_row
        if is_add_row or not self.draft.rows:
            return [("enter", "add")] * is_add_row
        variants = entry.field.variants
        candidates = {
            ("right", "choose"): self._has_choices(),
            ("enter", "fill in"): entry.is_omitted_group,
            ("right", "unfold") if entry.is_folded else ("left", "fold"): self._can_fold(),
            ("ctrl+d", "omit"): entry.is_declared and entry.variant,
            ("ctrl+d", "remove"): entry.parent and not entry.is_declared,
            ("ctrl+n", "null"): entry.field.get_variant("null") and entry.kind != "null",
            ("ctrl+t", "type"): sum(variant.kind != "null" for variant in variants) > 1,
        }
        if len(variants) <= 2 and variants[0].kind == "text" and entry.kind in (None, "null"):
            candidates["ctrl+t", "empty text"] = not candidates["ctrl+t", "type"]
        return [hint for hint, is_applicable in candidates.items() if is_applicable]

    def _can_fold(self) -> bool:
        entry, is_add_row = self.draft.current_row
        return entry.is_group and entry.parent is not None and not is_add_row

    def action_activate_row(self) -> None:
        self.draft.activate_row()

    def action_adjust_entry(self, step: int) -> None:
        entry, is_add_row = self.draft.current_row
        if self._can_fold():
            self.draft.set_folded(step < 0)
        elif not is_add_row and self._has_choices():
            self.draft.select_choice(step)
        elif step > 0 and entry.is_omitted_group:
            self.draft.activate_row()

    def action_remove(self) -> None:
        if not self.draft.current_row.is_add_row:
            self.draft.remove_entry()

    def action_set_null(self) -> None:
        entry, is_add_row = self.draft.current_row
        if (variant := entry.field.get_variant("null")) and not is_add_row:
            self.draft.set_variant(variant)

    def action_next_variant(self) -> None:
        if not self.draft.current_row.is_add_row:
            self.draft.select_next_variant()

    def action_insert_newline(self) -> None:
        if self.draft.current_row.entry.kind == "text":
            self.draft.edit_text(lambda editor: editor.insert_text("\n"))

    def action_move_item(self, step: int) -> None:
        entry, is_add_row = self.draft.current_row
        if isinstance(entry.key, int) and not is_add_row:
            self.draft.move_item(step)

    def action_undo(self) -> None:
        self.draft.undo()
