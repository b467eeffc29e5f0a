"""Renders a Textual screen as an image, cell by cell. An exported SVG has gaps between blocks."""

from functools import cache

from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from rich.style import Style
from textual.app import App
from textual.color import Color
from textual.renderables.background_screen import BackgroundScreen
from textual.strip import Strip

FONT_SIZE, CELL_WIDTH, CELL_HEIGHT, MARGIN = 25, 15, 29, 20
# The part of its cell that a block fills: left, top, right and bottom, in eighths.
BLOCK_BOUNDS = {
    "▀": (0, 0, 8, 4),
    **{block: (0, 7 - index, 8, 8) for index, block in enumerate("▁▂▃▄▅▆▇█")},
    **{block: (0, 0, 7 - index, 8) for index, block in enumerate("▉▊▋▌▍▎▏")},
}


@cache
def _load_font(is_bold: bool) -> ImageFont.FreeTypeFont:
    try:
        return ImageFont.truetype(f"DejaVuSansMono{'-Bold' * is_bold}.ttf", FONT_SIZE)
    except OSError:
        raise SystemExit("Install the font DejaVu Sans Mono (Debian: fonts-dejavu-core).") from None


def render_strips(app: App[None]) -> list[Strip]:
    """Return the rows of the active screen. A transparent tint leaves their styles unchanged."""
    screen = BackgroundScreen(app.screen, Color(0, 0, 0, 0))
    options = app.console.options.update_dimensions(*app.size)
    return [Strip(segments) for segments in app.console.render_lines(screen, options, pad=False)]


def render_image(app: App[None]) -> Image.Image:
    columns, rows = app.size
    theme, screen_background = app.ansi_theme, app.get_screen_stack()[0].styles.background.rgb
    image = Image.new(
        "RGB",
        (columns * CELL_WIDTH + 2 * MARGIN, rows * CELL_HEIGHT + 2 * MARGIN),
        screen_background,
    )
    draw, glyphs = ImageDraw.Draw(image), []
    for row, strip in enumerate(render_strips(app)):
        x, y = MARGIN, MARGIN + row * CELL_HEIGHT
        for text, style, _ in strip:
            style = style or Style()
            foreground = style.color.get_truecolor(theme) if style.color else theme.foreground_color
            background = (
                style.bgcolor.get_truecolor(theme, False) if style.bgcolor else screen_background
            )
            if style.reverse:
                foreground, background = background, foreground
            end = x + cell_len(text) * CELL_WIDTH
            draw.rectangle((x, y, max(end - 1, x), y + CELL_HEIGHT - 1), background)
            if style.underline:
                draw.rectangle(
                    (x, y + CELL_HEIGHT - 3, max(end - 1, x), y + CELL_HEIGHT - 2), foreground
                )
            for character in text:
                glyphs.append((x, y, character, foreground, bool(style.bold)))
                x += cell_len(character) * CELL_WIDTH
    for x, y, character, foreground, is_bold in glyphs:
        if character in BLOCK_BOUNDS:
            left, top, right, bottom = (eighths / 8 for eighths in BLOCK_BOUNDS[character])
            corner = x + right * CELL_WIDTH - 1, y + bottom * CELL_HEIGHT - 1
            draw.rectangle((x + left * CELL_WIDTH, y + top * CELL_HEIGHT, *corner), foreground)
        else:
            draw.text((x, y - 1), character, foreground, _load_font(is_bold))
    return image
