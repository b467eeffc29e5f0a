"""The default theme, and the CSS that is shared between widgets."""

from textual.theme import Theme

THEME = Theme(
    name="tabrelay",
    primary="#5fa8f5",
    secondary="#5fa8f5",
    accent="#b392f0",
    success="#56c288",
    warning="#e8b04b",
    error="#f0707a",
    foreground="#dce1ea",
    background="#12151c",
    surface="#1a1f29",
    panel="#252c3a",
)

CSS = """
* {
    scrollbar-background: $background;
    scrollbar-color: $foreground 25%;
    scrollbar-color-hover: $primary 60%;
    scrollbar-color-active: $primary;
}
#top { dock: top; }
#bottom { dock: bottom; }
MainScreen.-maximized-view { hatch: none; background: $background; }
MainScreen .-maximized { width: 1fr !important; height: 1fr !important; }
ListPane > SearchBox { padding: 0 1; background: $panel; }
ToastRack { margin-bottom: 4; }
Toast { width: auto; max-width: 60; padding: 0 1; margin-top: 0; }
"""
