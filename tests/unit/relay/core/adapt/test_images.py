"""An image reaches a client with its detected type, in a format that the client accepts."""

import base64

import pytest
from PIL import Image, ImageDraw

from tests.support.delivery import deliver_result
from tests.support.images import create_image_block, create_noise_image, decode_image_block
from tests.support.peers import get_notes, parse_follow_up, read_all_text

SVG = '<svg xmlns="http://www.w3.org/2000/svg"><circle r="4"/></svg>'


def deliver_image(block, client_name):
    """Return the image that the client receives, and the concatenated notes."""
    response = deliver_result({"content": [block]}, client_name)[1]
    return decode_image_block(response["result"]["content"][0]), " ".join(get_notes(response))


@pytest.mark.parametrize("client_name", ["unknown", "claude-code", "codex"])
@pytest.mark.parametrize("declared_type", ["image/jpeg", "image/jpg", "application/octet-stream"])
def test_wrong_mime_type_is_corrected(client_name, declared_type):
    block = create_image_block(create_noise_image(20, 20))
    response = deliver_result({"content": [{**block, "mimeType": declared_type}]}, client_name)[1]
    assert response["result"]["content"] == [block]


@pytest.mark.parametrize("image_format", ["bmp", "tiff", "ico"])
def test_unsupported_format_is_converted(image_format):
    image, notes = deliver_image(
        create_image_block(Image.new("RGB", (32, 32), "red"), image_format), "codex"
    )
    assert (image.format, image.getpixel((0, 0))[:3]) == ("PNG", (255, 0, 0))
    assert "converted from" in notes


def test_svg_image_is_converted_to_text():
    data = base64.b64encode(SVG.encode()).decode()
    block = {"type": "image", "mimeType": "image/svg+xml", "data": data}
    result = {"content": [block], "structuredContent": {"content": [block]}}
    source, note = deliver_result(result, "claude-code")[1]["result"]["content"]
    assert source == {"type": "text", "text": SVG}
    assert "SVG" in note["text"]


@pytest.mark.parametrize(("low", "step"), [(0, 27), (1000, 1)])
def test_16_bit_gradient_keeps_contrast(low, step):
    gradient = Image.new("I;16", (2400, 100))
    gradient.putdata([low + x * step for x in range(2400)] * 100)
    image, notes = deliver_image(create_image_block(gradient), "claude-code")
    levels = [image.convert("L").getpixel((x, 10)) for x in (0, 1000, 1999)]
    assert levels == pytest.approx([0, 128, 255], abs=3)
    assert f"the values {low} to {low + 2399 * step}" in notes


@pytest.mark.parametrize(("level", "background"), [(255, "black"), (0, "white")])
def test_content_on_transparency_gets_contrasting_background(level, background):
    alpha = create_noise_image(1600, 1600).convert("L")
    ImageDraw.Draw(alpha).rectangle((0, 0, 99, 99), fill=255)
    ImageDraw.Draw(alpha).rectangle((100, 0, 199, 99), fill=0)
    original = Image.merge("LA", (Image.new("L", alpha.size, level), alpha))
    image, notes = deliver_image(create_image_block(original), "claude-ai")
    content, empty = (image.convert("L").getpixel((image.width * x // 1600, 9)) for x in (50, 150))
    assert abs(content - empty) > 200
    assert f"{background} background" in notes


def test_scaled_animation_reports_dropped_frames():
    frames = [Image.new("RGB", (2400, 10), colour) for colour in ("red", "green", "blue")]
    block = create_image_block(frames[0], "gif", save_all=True, append_images=frames[1:])
    assert "first of its 3 frames" in deliver_image(block, "claude-code")[1]


def test_embedded_image_resource_is_scaled():
    block = create_image_block(create_noise_image(2400, 10))
    resource = {"uri": "file:///a.png", "mimeType": "image/jpeg", "blob": block["data"]}
    response = deliver_result(
        {"content": [{"type": "resource", "resource": resource}]}, "claude-code"
    )[1]
    adapted = response["result"]["content"][0]["resource"]
    assert decode_image_block({**adapted, "data": adapted["blob"]}).width == 2000


def test_undecodable_image_is_omitted_but_retrievable():
    block = {"type": "image", "mimeType": "image/png", "data": "AAAA" * 100}
    client, response = deliver_result({"content": [block]}, "claude-code")
    [note] = response["result"]["content"]
    assert (
        read_all_text(client, client.call("relay_result", parse_follow_up(note["text"])))
        == block["data"]
    )
    assert deliver_result({"content": [block]}, "unknown")[1]["result"]["content"] == [block]
