"""Images rendered with half-block characters."""

import asyncio
from typing import ClassVar

from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.strip import Strip
from textual.widget import Widget

from widgets.common.desktop_requests import OpenImage, SaveImage
from widgets.common.units import format_size
from widgets.details.images import DecodedImage, decode_image, scale_image

KEYS = [
    Binding("s", "save", "Save", tooltip="Save the image as a file", id="image.save"),
    Binding("o", "open", "Open", tooltip="Open the image in a viewer", id="image.open"),
    Binding("n", "next_image(1)", "Next", tooltip="Show the next image", id="image.next"),
    Binding(
        "N",
        "next_image(-1)",
        "Previous",
        False,
        tooltip="Show the previous image",
        id="image.previous",
    ),
]
_SHADES = " ░▒▓█"


class ImageView(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [*KEYS]
    COMPONENT_CLASSES: ClassVar[set[str]] = {"image-view--caption"}
    DEFAULT_CSS = """
    ImageView {
        height: 1fr;
        & > .image-view--caption { color: $text-muted; }
    }
    """

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.image: DecodedImage | None = None
        self._encoded_images: list[bytes] = []
        self._image_index = 0
        self._file_name = ""
        self._decode_lock = asyncio.Lock()
        self._cached_strips: tuple[object, list[Strip]] = (None, [])

    def show_images(self, encoded_images: list[bytes], file_name: str) -> None:
        """Show base64-encoded images. `file_name` is used when one is saved."""
        self._file_name = file_name
        if encoded_images != self._encoded_images:
            self._encoded_images, self._image_index = encoded_images, 0
            self.action_next_image(0)

    def action_next_image(self, step: int) -> None:
        self.image, self._cached_strips = None, (None, [])
        if self._encoded_images:
            self._image_index = (self._image_index + step) % len(self._encoded_images)
            self.run_worker(self._decode_current_image())
        self.refresh()
        self.refresh_bindings()

    async def _decode_current_image(self) -> None:
        # Decode only the latest image, so that key repeat does not start a decoder for each row.
        async with self._decode_lock:
            if self._encoded_images and self.image is None:
                encoded_image = self._encoded_images[self._image_index]
                image = await asyncio.to_thread(decode_image, encoded_image)
                if (
                    self._encoded_images
                    and self._encoded_images[self._image_index] is encoded_image
                ):
                    self.image = image
                    self.refresh()
                    self.refresh_bindings()

    def render_line(self, y: int) -> Strip:
        width, height = self.size
        cache_key = (id(self.image), self.size, self.background_colors[1])
        if self._cached_strips[0] != cache_key:
            rows = [*self._render_pixels(width, height - 1), *self._render_caption(width)]
            self._cached_strips = cache_key, [Strip.blank(0)] * ((height - len(rows)) // 2) + rows
        strip = self._cached_strips[1][y] if y < len(self._cached_strips[1]) else Strip.blank(0)
        margin = Strip.blank((width - strip.cell_length) // 2, self.rich_style)
        return Strip.join([margin, strip]).adjust_cell_length(width, self.rich_style)

    def _render_pixels(self, columns: int, rows: int) -> list[Strip]:
        if not (self.image and self.image.pixels and columns > 0 and rows > 0):
            return []
        scaled = scale_image(self.image.pixels, columns, rows, self.background_colors[1].rgb)
        if self.app.no_color:
            gray_levels = scaled.convert("L").resize((scaled.width, scaled.height // 2)).tobytes()
            shades = _SHADES if self.app.current_theme.dark else _SHADES[::-1]
            text = "".join(shades[level * len(shades) // 256] for level in gray_levels)
            starts = range(0, len(text), scaled.width)
            return [Strip([Segment(text[x : x + scaled.width], self.rich_style)]) for x in starts]
        data, width = scaled.tobytes(), scaled.width
        colors = [Color.from_rgb(*data[index : index + 3]) for index in range(0, len(data), 3)]
        return [
            Strip(
                [
                    Segment("▀", Style.from_color(colors[index], colors[index + width]))
                    for index in range(start, start + width)
                ],
                width,
            )
            for start in range(0, len(colors), 2 * width)
        ]

    def _render_caption(self, width: int) -> list[Strip]:
        if image := self.image:
            parts = [
                f"{self._image_index + 1} of {len(self._encoded_images)}"
                if len(self._encoded_images) > 1
                else "",
                image.suffix[1:].upper() if image.size else "",
                "{}×{}".format(*image.size) if image.size else "",
                format_size(len(image.data)),
            ]
            caption = " · ".join(filter(None, parts))
            if image.error:
                caption = f"{image.error} You can still save it.\n{caption}"
        else:
            caption = "Decoding…" if self._encoded_images else "This call has no image."
        style = self.get_component_rich_style("image-view--caption")
        lines = Text(caption).wrap(self.app.console, max(width, 1))
        return [Strip([Segment(line.plain, style)]) for line in lines]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "next_image":
            return len(self._encoded_images) > 1
        if action == "open":
            return bool(self.image and self.image.size)
        return self.image is not None if action == "save" else True

    def action_save(self) -> None:
        if self.image:
            self.post_message(SaveImage(self.image.data, self._file_name, self.image.suffix))

    def action_open(self) -> None:
        if self.image and self.image.size:
            self.post_message(OpenImage(self.image.data, self._file_name, self.image.suffix))
