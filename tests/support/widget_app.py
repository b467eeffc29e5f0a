"""An app with a single widget, which tests drive with key events."""

import asyncio
from contextlib import asynccontextmanager

from textual import events
from textual.app import App
from textual.binding import Binding
from textual.color import Color
from textual.pilot import Pilot
from textual.renderables.background_screen import BackgroundScreen
from textual.strip import Strip

# Markup, OSC 52, CSI, the one-character CSI and a bidi override.
MALICIOUS_TEXT = "[/bold][@click=app.quit]x[/]\x1b]52;c;QQ==\x07\x1b[2J\x9b\u202e"
MALICIOUS_WIDE_TEXT = "街路[/bold]\x1b[2J\u202e" * 30
CONTROL_CHARACTERS = set("\x1b\x07\x9b\u202e")


def render_strips(app):
    """Return the rows of the active screen. A transparent tint leaves their styles unchanged."""
    screen = BackgroundScreen(app.screen, Color(0, 0, 0, 0))
    options = app.console.options.update_dimensions(*app.size)
    return [Strip(segments) for segments in app.console.render_lines(screen, options, pad=False)]


def get_key_name(character):
    """Return Textual's name for the key that types `character`."""
    # In a binding, commas and spaces are separators.
    if name := {",": "comma", " ": "space"}.get(character):
        return name
    [binding] = Binding.make_bindings([(character, "")])
    return binding.key


class WidgetTestApp(App):
    def __init__(self, widget):
        super().__init__()
        self.widget = widget
        self.requests = []

    def compose(self):
        yield self.widget

    def on_mount(self):
        self.widget.focus()

    def _record_request(self, request):
        self.requests.append(request)

    on_copy_text = on_edit_text = on_open_image = on_save_image = _record_request

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in render_strips(self)]

    @property
    def text(self):
        return "\n".join(self.lines)

    def find_line(self, text):
        return next(line for line in self.lines if text in line)

    async def press_keys(self, *keys):
        """Send `keys` without pauses. A string inside a list is typed character by character."""
        for key in (key for item in keys for key in ([item] if isinstance(item, str) else item[0])):
            name = get_key_name(key) if len(key) == 1 else key
            self.post_message(
                events.Key(name, " " if key == "space" else key if len(key) == 1 else None)
            )
        # Each pause delivers one generation of messages.
        for _ in range(3):
            await Pilot(self).pause(0)

    async def wait_until(self, condition):
        async with asyncio.timeout(10):
            while not condition():
                await asyncio.sleep(0.01)

    async def wait_for_text(self, text):
        try:
            await self.wait_until(lambda: text in self.text)
        except TimeoutError:
            raise AssertionError(f"{text!r} is not on the screen:\n{self.text}") from None


@asynccontextmanager
async def run_widget(widget, size=(80, 24)):
    app = WidgetTestApp(widget)
    async with app.run_test(size=size) as pilot:
        await pilot.pause()
        yield app, pilot
