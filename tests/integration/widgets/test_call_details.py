import base64
import io
import json

import pytest
from msgspec import Raw, structs
from PIL import Image

from relay.protocol.hub.records import CallBody, CallRecord
from tests.support.widget_app import CONTROL_CHARACTERS, MALICIOUS_TEXT, run_widget
from widgets.common.desktop_requests import OpenImage, SaveImage
from widgets.details import CallDetails
from widgets.details.images import decode_image, find_images
from widgets.details.pages import build_result_page

CALL = CallRecord(7, 0, "agent", "", "tools/call", "getScene", "tab-1", "read", "ok", seconds=0.02)


def encode_raw(value):
    return Raw(json.dumps(value).encode())


def create_text_body(text, **fields):
    return CallBody(
        encode_raw({"depth": 2}),
        encode_raw({"content": [{"type": "text", "text": text}], **fields}),
    )


def create_png(size=(8, 8), top_color="red", mode="RGB"):
    image = Image.new(mode, size, "blue")
    image.paste(top_color, (0, 0, size[0], size[1] // 2))
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def create_image_body(*files):
    blocks = [{"type": "image", "data": base64.b64encode(x).decode()} for x in files]
    return CallBody(result=encode_raw({"content": blocks}))


async def test_details_tabs_show_each_part_of_call():
    async with run_widget(details := CallDetails()) as (app, pilot):
        assert "Select a call" in app.text
        details.show_call(CALL, create_text_body('{"lanes":[{"data":"{\\"width\\":3}"}]}'))
        await app.wait_for_text('"width": 3')
        assert "JSON in a string" in app.find_line('"data"')
        assert "getScene · ok · 20 ms" in app.lines[-1]
        await pilot.press("[")
        assert '"depth": 2' in app.text and "lanes" not in app.text
        await pilot.click(offset=(app.lines[0].index("Raw"), 0))
        await app.wait_for_text('"method": "tools/call"')
        assert '\\"lanes\\"' in app.text


async def test_copy_returns_unformatted_text():
    text = '{"a":  "' + "QUJD" * 100 + '"}\x1b'
    async with run_widget(details := CallDetails()) as (app, pilot):
        details.show_call(CALL, create_text_body(text))
        await pilot.press("y", "[", "y")
        assert [request.text for request in app.requests] == [text, '{\n  "depth": 2\n}']


async def test_search_cycles_through_matches():
    lines = [f"line {n}" + " Needle" * (n in (40, 300)) for n in range(400)]
    async with run_widget(details := CallDetails()) as (app, pilot):
        details.show_call(CALL, create_text_body("\n".join(lines)))
        await app.press_keys(["/needle"], "enter")
        await app.wait_for_text("line 40 Needle")
        assert "1 of 2" in app.text
        await pilot.press("n")
        assert "line 300 Needle" in app.text and "2 of 2" in app.text
        await pilot.press("n")
        assert "line 40 Needle" in app.text
        await pilot.press("escape")
        assert "Find:" not in app.text


async def test_wrap_key_toggles_horizontal_scrolling():
    async with run_widget(details := CallDetails()) as (app, pilot):
        details.show_call(CALL, create_text_body("日本語 word " * 20 + "END"))
        await app.wait_for_text("END")
        assert app.text.count("日本語") == 20
        await pilot.press("w")
        assert "END" not in app.text
        await app.press_keys(*["right"] * 25)
        await app.wait_for_text("END")


async def test_scroll_position_resets_only_for_other_call():
    body = create_text_body("\n".join(f"line {n}." for n in range(200)))
    async with run_widget(details := CallDetails()) as (app, pilot):
        details.show_call(CALL, body)
        await pilot.press("G")
        details.show_call(structs.replace(CALL, size=9), None)
        await app.wait_for_text("9 B")
        assert "line 199." in app.text
        details.show_call(structs.replace(CALL, id=8), body)
        await app.wait_for_text("line 0.")


async def test_held_call_opens_arguments_tab():
    async with run_widget(details := CallDetails()) as (app, _):
        details.open_tab("raw")
        details.show_call(structs.replace(CALL, state="held"), CallBody(encode_raw({"id": "x"})))
        assert details.active_tab == "arguments"
        await app.wait_for_text('"id": "x"')
        details.show_call(CALL, create_text_body("done"))
        assert details.active_tab == "raw"


async def test_image_tab_handles_multiple_images():
    first, second = create_png(), create_png(top_color="lime")
    async with run_widget(details := CallDetails()) as (app, pilot):
        details.show_call(CALL, create_image_body(first, second))
        await app.wait_for_text("1 of 2 · PNG · 8×8")
        x = app.lines[2].index("▀")
        assert app.screen.get_style_at(x, 2).color.triplet == (255, 0, 0)
        assert app.screen.get_style_at(x, 20).bgcolor.triplet == (0, 0, 255)
        await pilot.press("s", "n")
        await app.wait_for_text("2 of 2")
        await pilot.press("o")
        assert [(type(x), x.data, x.suffix) for x in app.requests] == [
            (SaveImage, first, ".png"),
            (OpenImage, second, ".png"),
        ]


async def test_image_without_color_uses_shades(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with run_widget(details := CallDetails()) as (app, pilot):
        details.show_call(CALL, create_image_body(create_png(top_color="white")))
        await app.wait_for_text("PNG")
        assert "████" in app.lines[2] and "█" not in app.lines[20]
        await pilot.press("y")
        assert '"type": "image"' in app.requests[0].text


async def test_undecodable_image_is_never_opened():
    async with run_widget(details := CallDetails()) as (app, pilot):
        details.show_call(CALL, create_image_body(b"<svg onload='x'/>"))
        await app.wait_for_text("cannot draw SVG")
        await pilot.press("o", "s")
        assert [type(request) for request in app.requests] == [SaveImage]


@pytest.mark.parametrize(
    ("data", "expected_error"),
    [
        (b"#!/bin/sh", "not a PNG"),
        (create_png((300, 300))[:-200], "damaged"),
        (create_png((8000, 8000), 1, "1"), "too many"),
    ],
    ids=["script", "truncated", "huge"],
)
def test_decode_invalid_image_reports_cause(data, expected_error):
    decoded = decode_image(base64.b64encode(data))
    assert expected_error in decoded.error and decoded.data == data and decoded.pixels is None


@pytest.mark.parametrize("width", [256, 4096])
def test_16_bit_image_keeps_contrast(width):
    gradient, file = Image.new("I;16", (width, 4)), io.BytesIO()
    gradient.putdata([1000 + x * 10 for x in range(width)] * 4)
    gradient.save(file, "PNG")
    image = decode_image(base64.b64encode(file.getvalue())).pixels
    levels = [image.getpixel((x, 0))[0] for x in (0, image.width // 2, image.width - 1)]
    assert levels == pytest.approx([0, 128, 255], abs=2)


def test_find_images_detects_data_url_in_embedded_json():
    encoded = base64.b64encode(create_png())
    text = json.dumps({"shot": f"data:image/png;base64,{encoded.decode()}"}).replace("/", "\\/")
    assert find_images(create_text_body(text)) == [encoded]


async def test_details_escape_untrusted_text():
    call = structs.replace(
        CALL, tool=MALICIOUS_TEXT, state="failed", code=MALICIOUS_TEXT, message=MALICIOUS_TEXT
    )
    blocks = [
        {"type": "text", "text": MALICIOUS_TEXT},
        {"type": "resource_link", "uri": MALICIOUS_TEXT},
        MALICIOUS_TEXT,
    ]
    async with run_widget(details := CallDetails(), (200, 40)) as (app, pilot):
        details.show_call(
            call,
            CallBody(encode_raw({MALICIOUS_TEXT: MALICIOUS_TEXT}), encode_raw({"content": blocks})),
        )
        for _ in range(3):
            await pilot.press("]")
            assert "[/bold][@click=app.quit]" in app.lines[-1]
            assert "[/bold][@click=app.quit]" in "".join(app.lines[1:-1])
            assert not CONTROL_CHARACTERS & set(app.text)


@pytest.mark.parametrize(
    ("state", "body", "lines"),
    [
        ("ok", create_text_body(""), ["Empty text."]),
        ("ok", CallBody(result=encode_raw({"content": []})), ["Empty result."]),
        ("ok", CallBody(result=encode_raw({"content": 5})), ["{", '  "content": 5', "}"]),
        ("ok", create_text_body("[1.10, 1e400]"), ["[", "  1.10,", "  1e400", "]"]),
        ("ok", create_text_body("half \ud83d é"), ["half \ufffd é"]),
        ("ok", create_text_body('{"a":1}', structuredContent={"a": 1}), ["{", '  "a": 1', "}"]),
        ("ok", create_text_body("x", structuredContent=[]), ["x", "", "Structured content", "[]"]),
        (
            "ok",
            CallBody(result=encode_raw({"contents": [{"uri": "a://b", "text": "t"}]})),
            ["a://b", "t"],
        ),
        (
            "failed",
            CallBody(error=encode_raw({"code": -32602, "message": "No."})),
            ["Failed", "No.", "JSON-RPC error -32602"],
        ),
        (
            "refused",
            create_text_body('{"error": "denied", "message": "Not now."}', isError=True),
            ["Refused", "Not now.", "Error code: denied"],
        ),
    ],
)
def test_result_page_formats_body(state, body, lines):
    assert build_result_page(structs.replace(CALL, state=state), body).lines == lines
