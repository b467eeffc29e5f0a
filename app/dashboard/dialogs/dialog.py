"""The dialog base class, and the key-choice, confirmation and text dialogs."""

from collections.abc import Iterable
from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Static

from widgets.common.panes import BorderedPane, SearchBox
from widgets.common.spans import BOLD, Line, format_hints, to_content, truncate_to_width

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+c", "close", show=False)]
    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        background: $background 55%;
        & > BorderedPane {
            width: 74; max-width: 100%; height: auto; max-height: 100%; padding: 0 1;
            border: round $primary;
            background: $background;
            link-style: none;
        }
        &.-large > BorderedPane { width: 94%; max-width: 120; height: 92%; max-height: 48; }
        .intro { margin-bottom: 1; }
    }
    """

    def __init__(self, title: str, intro: list[Line], *keys: tuple[str, str]) -> None:
        super().__init__()
        self._intro = intro
        self.pane = BorderedPane()
        self.pane.auto_links = False
        self.pane.set_titles(
            [(truncate_to_width(title, 120), BOLD)], format_hints(*keys, ("escape", "close"))[:-1]
        )

    def compose(self) -> ComposeResult:
        with self.pane:
            if self._intro:
                yield Static(to_content(*self._intro), classes="intro")
            yield from self.compose_body()

    def compose_body(self) -> Iterable[Widget]:
        return ()

    def close_with_result(self, result: T | None) -> None:
        """Dismiss the dialog with `result`. Later calls, as from a repeated key, do nothing."""
        if self.is_active:
            self.dismiss(result)

    def action_close(self) -> None:
        self.close_with_result(None)


class KeyChoiceDialog(Dialog[str]):
    """A dialog whose result is the pressed key, one of `keys`."""

    def __init__(self, title: str, intro: list[Line], *keys: tuple[str, str]) -> None:
        super().__init__(title, intro, *keys)
        self._key_labels = dict(keys)

    def on_key(self, event: events.Key) -> None:
        if event.key in self._key_labels:
            event.stop()
            self.close_with_result(event.key)


class ConfirmDialog(KeyChoiceDialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("n", "close")]

    def __init__(self, title: str, intro: list[Line], submit_label: str) -> None:
        super().__init__(title, intro, ("y", submit_label))


class PromptDialog(Dialog[str]):
    """A dialog whose result is one line of text, which may be empty."""

    def __init__(self, title: str, intro: list[Line], placeholder: str, submit_label: str) -> None:
        super().__init__(title, intro, ("enter", submit_label))
        self._input = SearchBox(placeholder)

    def compose_body(self) -> Iterable[Widget]:
        yield self._input

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.close_with_result(event.value.strip())
