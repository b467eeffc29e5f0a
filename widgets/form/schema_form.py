"""The form widget: fields or raw JSON, above a description of the current field."""

from contextlib import suppress
from typing import Any, ClassVar, Self

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Static

from relay.protocol.jsonrpc import Json
from relay.util.errors import UserError
from widgets.common.desktop_requests import EditText
from widgets.common.spans import (
    BOLD,
    DEFAULT_STYLE,
    ERROR,
    MUTED,
    Line,
    format_hints,
    to_content,
    truncate_to_width,
)
from widgets.form.draft import FormDraft
from widgets.form.entries import FormEntry, ValuePath, format_path
from widgets.form.field_list import FieldList
from widgets.form.formatting import describe_expected_value
from widgets.form.parsing import InvalidJsonError, parse_arguments
from widgets.form.raw_editor import RawEditor, format_for_editing
from widgets.form.variants import get_keyword

KEYS = [
    Binding("ctrl+r", "toggle_raw", "JSON", False, tooltip="Switch between the form and raw JSON"),
    Binding("ctrl+o", "open_editor", "Editor", False, tooltip="Edit the JSON in $EDITOR"),
]


class SchemaForm(Widget):
    """Edits arguments for any JSON Schema. Unedited parts of `value` are preserved."""

    BINDINGS: ClassVar[list[BindingType]] = [*KEYS]
    DEFAULT_CSS = """
    SchemaForm {
        height: 1fr;
        & > .description {
            height: auto;
            min-height: 4;
            max-height: 45%;
            padding: 0 1;
            border-top: solid $foreground 15%;
            scrollbar-size-vertical: 1;
        }
        & > .hints { height: 1; padding: 0 1; text-wrap: nowrap; }
    }
    """

    def __init__(self, schema: Any, value: Json | None = None, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.draft = FormDraft(schema, value)
        self.fields = FieldList(self.draft)
        self.raw_editor = RawEditor()
        self.raw_editor.display = False
        self._description = Static()
        self._hints = Static(classes="hints")
        self._description.auto_links = self._hints.auto_links = False

    def compose(self) -> ComposeResult:
        yield self.fields
        yield self.raw_editor
        yield VerticalScroll(self._description, classes="description", can_focus=False)
        yield self._hints

    def focus(self, scroll_visible: bool = True) -> Self:
        (self.raw_editor if self.raw_editor.display else self.fields).focus(scroll_visible)
        return self

    def get_valid_value(self) -> Json:
        """Return the arguments. If they are invalid, show the first error and raise `UserError`."""
        if self.raw_editor.display:
            self._load_raw_json()
        self.draft.shows_all_errors = True
        invalid_entry = min(self.draft.errors, key=FormEntry.get_sort_key, default=None)
        if invalid_entry:
            self.draft.reveal_entry(invalid_entry)
        self.fields.sync_with_draft()
        if invalid_entry:
            raise UserError(
                f"{format_path(invalid_entry.path)} {self.draft.errors[invalid_entry]}."
            )
        return self.draft.value

    def _load_raw_json(self) -> None:
        try:
            self.draft.load_value(parse_arguments(self.raw_editor.json_text))
        except InvalidJsonError as error:
            self.raw_editor.move_cursor(error.position or self.raw_editor.cursor_location)
            raise

    def action_toggle_raw(self) -> None:
        if self.raw_editor.display:
            with suppress(InvalidJsonError):  # the error is shown below the text
                self._load_raw_json()
                self._switch_to_view(self.fields)
        else:
            self.raw_editor.show_json(format_for_editing(self.draft.value))
            self._switch_to_view(self.raw_editor)

    def action_open_editor(self) -> None:
        text = (
            self.raw_editor.json_text
            if self.raw_editor.display
            else format_for_editing(self.draft.value) + "\n"
        )
        self.post_message(
            EditText(
                text,
                ".json",
                lambda edited_text: self.call_later(self._apply_external_edit, edited_text),
            )
        )

    def _apply_external_edit(self, text: str) -> None:
        self.raw_editor.show_json(text)
        self._switch_to_view(self.raw_editor)
        self.action_toggle_raw()

    def _switch_to_view(self, view: Widget) -> None:
        view.display = True
        self.screen.set_focus(view)
        (self.fields if view is self.raw_editor else self.raw_editor).display = False
        self.fields.sync_with_draft()

    @on(FieldList.CursorMoved)
    def _stop_propagation(self, message: Message) -> None:
        message.stop()

    @on(FieldList.Changed)
    @on(RawEditor.Changed)
    def _update_description(self, message: Message) -> None:
        message.stop()
        if self.raw_editor.display:
            description, keys = self._describe_raw_json(), [("ctrl+r", "form")]
        else:
            description, keys = (
                self._describe_field(),
                [*self.fields.list_key_hints(), ("ctrl+r", "JSON")],
            )
        if (text := to_content(*description)) != self._description.content:
            self._description.update(text)
        self._hints.update(to_content(format_hints(*keys, ("ctrl+o", "editor"))), layout=False)

    def _describe_raw_json(self) -> list[Line]:
        try:
            issues = self.draft.validator.list_issues(parse_arguments(self.raw_editor.json_text))
        except InvalidJsonError as error:
            return [[(f"✗ {error}", ERROR)]]
        lines: list[Line] = [_format_error(*issue) for issue in issues[:8]]
        return lines or [[("The JSON matches the schema.", MUTED)]]

    def _describe_field(self) -> list[Line]:
        draft, entry = self.draft, self.draft.current_row.entry
        lines: list[Line] = []
        if entry.parent:
            title = get_keyword(entry.field.schema, "title", str)
            state = "required" if entry.is_required else "" if entry.variant else "omitted"
            parts = filter(
                None, [title, state * (entry.is_declared), describe_expected_value(entry.field)]
            )
            line = [
                (truncate_to_width(format_path(entry.path), 200), BOLD),
                (f"  {truncate_to_width(' · '.join(parts), 300)}", MUTED),
            ]
            lines.append(line)
        for invalid_entry in dict.fromkeys([entry, draft.root]):
            if draft.get_visible_error(invalid_entry) and (
                invalid_entry.parent or draft.shows_all_errors
            ):
                lines.append(_format_error(invalid_entry.path[-1:], draft.errors[invalid_entry]))
        # An item without a description uses the description of its list.
        while not entry.description and entry.parent and isinstance(entry.key, int):
            entry = entry.parent
        if entry.description:
            lines.append([(entry.description, DEFAULT_STYLE)])
        return lines


def _format_error(path: ValuePath, message: str) -> Line:
    return [(truncate_to_width(f"✗ {format_path(path)} {message}", 500), ERROR)]
