"""Finds the images in a call and decodes them to pixels."""

import binascii
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple

from relay.core.adapt.images import reduce_to_8_bits
from relay.protocol.hub.records import CallBody
from widgets.details.pages import try_decode_json

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 50_000_000
# No terminal is wider than this, so a larger copy would only waste memory.
THUMBNAIL_SIZE = (1024, 1024)
# Pillow supports more formats, but decodes some by running other programs.
_SUFFIXES = {"PNG": ".png", "JPEG": ".jpg", "GIF": ".gif", "WEBP": ".webp", "BMP": ".bmp"}
_DATA_URL = re.compile(rb"data:image\\*/[\w.+-]+(?:;[\w=-]+)*;base64,((?:[\w+/=]++|\\++/)++)")


class DecodedImage(NamedTuple):
    data: bytes
    suffix: str
    size: tuple[int, int] | None = None
    pixels: "Image | None" = None
    error: str = ""


def find_images(body: CallBody) -> list[bytes]:
    """Return each distinct image as base64: image blocks and blobs first, then data URLs."""
    encoded_images: list[bytes] = []
    result = bytes(body.result)
    if b'"image' in result and isinstance(value := try_decode_json(body.result), dict):
        encoded_images += [data.encode() for data in _find_in_blocks(list(value.values()), depth=4)]
    for text in (result, bytes(body.arguments)):
        encoded_images += [data.replace(b"\\", b"") for data in _DATA_URL.findall(text)]
    return list(dict.fromkeys(encoded_images))


def _find_in_blocks(value: Any, depth: int) -> Iterator[str]:
    match value:
        case {"type": "image", "data": str(data)}:
            yield data.rpartition("base64,")[2]
        case {"mimeType": str(mime_type), "blob": str(data)} if mime_type.startswith("image/"):
            yield data
        case {"resource": nested} | {"role": _, "content": nested} if depth:
            yield from _find_in_blocks(nested, depth - 1)
        case list() if depth:
            for item in value:
                yield from _find_in_blocks(item, depth - 1)


def decode_image(encoded: bytes) -> DecodedImage:
    """Decode an image, or set `error` in the result. This is slow: call it in a thread."""
    from PIL import Image

    try:
        data = binascii.a2b_base64(encoded.replace(b"-", b"+").replace(b"_", b"/") + b"==")
    except binascii.Error:
        return DecodedImage(encoded, ".txt", error="This image is not valid base64.")
    size_error = f"This image has over {MAX_PIXELS:,} pixels, too many to draw."
    decoded = DecodedImage(data, ".bin", error="This is not a PNG, JPEG, GIF, WebP or BMP image.")
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(BytesIO(data), formats=list(_SUFFIXES))
    except Image.DecompressionBombError:
        return decoded._replace(suffix=".png" if b"PNG" in data[:4] else ".bin", error=size_error)
    except (OSError, ValueError):
        if b"<svg" in data[:2048]:
            return DecodedImage(data, ".svg", error="A terminal cannot draw SVG.")
        return decoded
    decoded = DecodedImage(data, _SUFFIXES.get(image.format or "", ".jpg"), image.size)
    if image.width * image.height > MAX_PIXELS:
        return decoded._replace(error=size_error)
    # Pillow's decoders raise errors of many classes for a damaged file.
    with suppress(Exception):
        reduced = reduce_to_8_bits(image, [])
        reduced.thumbnail(THUMBNAIL_SIZE, Image.Resampling.BOX)
        return decoded._replace(pixels=reduced.convert("RGBA"))
    return decoded._replace(error="This image is damaged or truncated.")


def scale_image(
    image: "Image", columns: int, rows: int, background: tuple[int, int, int]
) -> "Image":
    """Scale `image` to `columns` × `rows` cells of two pixels each, over the `background` color."""
    from PIL import Image

    scale = min(columns / image.width, rows * 2 / image.height)
    size = max(1, round(image.width * scale)), max(2, round(image.height * scale / 2) * 2)
    resized = image.resize(
        size, Image.Resampling.LANCZOS if scale < 1 else Image.Resampling.NEAREST
    )
    canvas = Image.new("RGB", size, background)
    canvas.paste(resized, mask=resized)
    return canvas
