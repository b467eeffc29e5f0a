"""Images for tests and benchmarks, as MCP image blocks."""

import base64
import io
import random

from PIL import Image


def create_noise_image(width, height, grain=1):
    """An image that compresses poorly; with a larger `grain`, about as well as a photograph."""
    size = (width // grain, height // grain)
    image = Image.frombytes("RGB", size, random.Random(1).randbytes(size[0] * size[1] * 3))
    return image.resize((width, height), Image.Resampling.BICUBIC)


def create_image_block(image, image_format="png", **options):
    file = io.BytesIO()
    image.save(file, image_format, compress_level=1, **options)
    data = base64.b64encode(file.getvalue()).decode()
    return {"type": "image", "mimeType": f"image/{image_format}", "data": data}


def decode_image_block(block):
    image = Image.open(io.BytesIO(base64.b64decode(block["data"], validate=True)))
    assert image.get_format_mimetype() == block["mimeType"]
    return image
