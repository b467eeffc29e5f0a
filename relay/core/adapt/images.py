"""Converts an image to a type and a size that a client accepts. Pillow is imported on first use."""

import binascii
import io
from typing import TYPE_CHECKING, NamedTuple, cast

from relay.config.client_profile import ClientProfile
from relay.core.adapt.image_types import detect_image_type

if TYPE_CHECKING:
    from PIL.Image import Image

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "ICO", "AVIF")
# An image of this size takes about 200 MB when decoded.
_MAX_PIXELS = 50_000_000
_BACKGROUNDS = {"white": 255, "black": 0, "gray": 128}
# Content whose luminance is this close to the background's is considered invisible.
_MIN_CONTRAST = 48


class UnusableImageError(Exception):
    """The message is a noun phrase that describes why the image cannot be sent to a model."""


class AdaptedImage(NamedTuple):
    data: str
    mime_type: str
    changes: list[str]  # what the conversion changed or lost


def adapt_image(
    data: str, declared_type: str, max_length: int, profile: ClientProfile
) -> AdaptedImage:
    """Return the image with its detected MIME type, in at most `max_length` characters of base64.

    Raises `UnusableImageError` if it needs conversion and cannot be decoded.
    """
    detected_type = detect_image_type(data)
    mime_type = detected_type or declared_type
    is_acceptable = mime_type in profile.image_types and len(data) <= max_length
    if (
        is_acceptable
        and not profile.max_image_pixels
        and (detected_type or not profile.strict_images)
    ):
        return AdaptedImage(data, mime_type, [])
    from PIL import Image

    try:
        image = Image.open(io.BytesIO(binascii.a2b_base64(data)), formats=_FORMATS)
        max_side = min(max(image.size), profile.max_image_pixels or _MAX_PIXELS)
        if is_acceptable and detected_type and max_side == max(image.size):
            return AdaptedImage(data, mime_type, [])
        if image.width * image.height > _MAX_PIXELS:
            raise Image.DecompressionBombError
        converted = _convert_image(image, max_side, max_length * 3 // 4 - 3)
    except Image.DecompressionBombError:
        raise UnusableImageError(f"an image of over {_MAX_PIXELS // 10**6} megapixels") from None
    except (OSError, ValueError, SyntaxError, EOFError, KeyError):
        if is_acceptable and not profile.strict_images:
            return AdaptedImage(data, mime_type, [])
        raise UnusableImageError(f"{mime_type[:60]} data that cannot be decoded") from None
    if mime_type not in profile.image_types:
        converted.changes.insert(0, f"converted from {mime_type[:60]} to {converted.mime_type}")
    elif not converted.changes:
        converted.changes.append("compressed")
    return converted


def _convert_image(image: "Image", max_side: int, max_bytes: int) -> AdaptedImage:
    from PIL import Image, ImageOps

    changes = []
    (width, height), use_png = image.size, image.format != "JPEG"
    if (frame_count := getattr(image, "n_frames", 1)) > 1:
        changes.append(f"reduced to the first of its {frame_count} frames")
    # A JPEG can be decoded at a fraction of its size, which is several times faster.
    image.draft("RGB", _scale_size(image.size, max_side))
    ImageOps.exif_transpose(image, in_place=True)
    image = _convert_to_rgb(image, changes)
    # Diagrams stay sharp as PNG. For an image of many colours it is slow and large.
    use_png = use_png and (image.mode == "RGBA" or image.getcolors(4096) is not None)
    while True:
        size = _scale_size(image.size, max_side)
        scaled = image.resize(size, Image.Resampling.HAMMING, reducing_gap=2)
        if use_png and len(data := _encode_image(scaled, "PNG", compress_level=3)) <= max_bytes:
            break
        use_png = False
        if image.mode == "RGBA":
            image = _flatten_transparency(image, changes)
        elif len(data := _encode_image(scaled, "JPEG", quality=85)) <= max_bytes:
            break
        elif max_side == 1:
            raise ValueError(f"no image fits in {max_bytes} bytes")
        else:
            max_side = max(1, int(max_side * (max_bytes / len(data)) ** 0.5 * 0.95))
    if max(size) < max(width, height):
        changes.insert(0, f"scaled from {width}x{height} to {size[0]}x{size[1]}")
    base64_data = binascii.b2a_base64(data, newline=False).decode()
    return AdaptedImage(base64_data, "image/png" if use_png else "image/jpeg", changes)


def reduce_to_8_bits(image: "Image", changes: list[str]) -> "Image":
    """Scale the image's value range to 0-255, and append a description to `changes`.

    Pillow would clamp at 255, and depth maps use only a small part of their range.
    """
    if image.mode != "F" and not image.mode.startswith("I"):
        return image
    image = image.convert("F")
    low, high = cast("tuple[float, float]", image.getextrema())
    changes.append(f"reduced to 8 bits, with the values {low:g} to {high:g} as black to white")
    scale = 255 / ((high - low) or 1)
    return image.point(lambda value: value * scale - low * scale).convert("L")


def _convert_to_rgb(image: "Image", changes: list[str]) -> "Image":
    """The result has the mode RGBA only if some pixel is not opaque."""
    image = reduce_to_8_bits(image, changes)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    # A canvas's PNG has an alpha channel even where all of it is opaque.
    if mode == "RGBA" and image.getchannel("A").getextrema()[0] == 255:
        image = image.convert("RGB")
    return image


def _flatten_transparency(image: "Image", changes: list[str]) -> "Image":
    """Composite `image` onto the background that hides the fewest pixels."""
    from PIL import Image

    histogram = image.convert("L").histogram(image.getchannel("A"))

    def count_hidden_pixels(background: str) -> int:
        level = _BACKGROUNDS[background]
        return sum(histogram[max(0, level - _MIN_CONTRAST) : level + _MIN_CONTRAST])

    background = min(_BACKGROUNDS, key=count_hidden_pixels)
    changes.append(f"composited onto a {background} background, which replaces its transparency")
    return Image.alpha_composite(Image.new("RGBA", image.size, background), image).convert("RGB")


def _scale_size(size: tuple[int, int], max_side: int) -> tuple[int, int]:
    scale = min(1, max_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _encode_image(image: "Image", image_format: str, **options: int) -> bytes:
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()
