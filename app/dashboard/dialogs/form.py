"""A schema form for a call's arguments or for the response to an input request."""

import copy
from collections.abc import Iterable
from typing import Any, ClassVar

from textual.binding import Binding, BindingType
from textual.widget import Widget

from app.dashboard.dialogs.dialog import Dialog
from relay.util.errors import UserError
from widgets.common.spans import Line
from widgets.details.schema_outline import format_schema_outline
from widgets.form import SchemaForm
from widgets.form.parsing import InvalidJsonError

# Lines for the border, the description, the hints and added fields.
EXTRA_HEIGHT = 16


class FormDialog(Dialog[dict[str, Any]]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "send")]
    DEFAULT_CLASSES = "-large"

    def __init__(
        self,
        title: str,
        intro: list[Line],
        schema: Any,
        value: Any = None,
        submit_label: str = "Send",
        *,
        is_strict: bool = True,
    ) -> None:
        super().__init__(title, intro, ("ctrl+s", submit_label.lower()))
        self.form = SchemaForm(schema, value)
        self._is_strict = is_strict
        self._rejected_value: dict[str, Any] | None = None
        line_count = max(len(format_schema_outline(schema)), len(str(value)) // 20)
        self.pane.styles.max_height = min(line_count + EXTRA_HEIGHT, 48)

    def compose_body(self) -> Iterable[Widget]:
        yield self.form

    def on_mount(self) -> None:
        self.form.focus()

    def action_send(self) -> None:
        try:
            self.close_with_result(self.form.get_valid_value())
        except InvalidJsonError:
            pass  # The form shows each error beside its field.
        except UserError:
            if not self._is_strict:
                self._send_if_repeated(self.form.draft.value)

    def _send_if_repeated(self, value: dict[str, Any]) -> None:
        if value == self._rejected_value:
            self.close_with_result(value)
        else:
            self._rejected_value = copy.deepcopy(value)
            self.notify("The arguments differ from the schema. Press ctrl+s again to send them.")
