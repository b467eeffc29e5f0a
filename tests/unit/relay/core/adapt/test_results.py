import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp_types import CallToolResult
from PIL import Image

from relay.config.client_profile import ClientProfile
from relay.core.adapt.fast_path import is_compatible
from relay.core.adapt.results import ResultTarget, adapt_result
from relay.protocol import jsonrpc
from tests.support.images import create_image_block, create_noise_image, decode_image_block
from tests.support.peers import parse_follow_up
from tests.support.schemas import json_values

DEFAULT_PROFILE = ClientProfile()
SMALL_PROFILE = ClientProfile(message_bytes=16_000, text_bytes=2_000)
LEGACY, MODERN = "2025-06-18", "2026-07-28"
TINY_IMAGE = create_image_block(Image.new("RGB", (2, 2), "red"))
TINY_IMAGE_URL = f"data:image/png;base64,{TINY_IMAGE['data']}"


def create_text_block(content):
    return {"type": "text", "text": content}


def create_result(*blocks, **extra_fields):
    return {"content": list(blocks), **extra_fields}


def adapt_response(
    result, profile=DEFAULT_PROFILE, protocol=LEGACY, has_output_schema=False, offset=0
):
    """Adapt `result` as the hub does, and check that the fast path agrees with `adapt_result`."""
    line = jsonrpc.encode_response(1, result)
    shallow = jsonrpc.parse_message(line).result
    adapted = adapt_result(shallow, ResultTarget(7, profile, protocol, has_output_schema, offset))
    if not offset and is_compatible(shallow, len(line), profile, protocol, has_output_schema):
        assert adapted.result is shallow
    assert len(jsonrpc.encode_response(1, adapted.result)) < profile.message_bytes
    return adapted._replace(result=jsonrpc.decode_raw(adapted.result))


def read_all_pages(result, profile):
    """Follow each page's note, and return the blocks of each page without that note."""
    pages, offset = [], 0
    while True:
        adapted = adapt_response(result, profile, offset=offset)
        blocks = adapted.result["content"]
        assert sum(len(block.get("text", "").encode()) for block in blocks) <= (
            profile.text_bytes or 1e9
        )
        pages.append(blocks[:-1] if adapted.is_truncated or offset else blocks)
        if not adapted.is_truncated:
            return pages
        follow_up = parse_follow_up(blocks[-1]["text"])
        assert follow_up["call"] == 7
        assert follow_up["offset"] > offset
        offset = follow_up["offset"]


def join_text(pages):
    return "".join(block.get("text", "") for page in pages for block in page)


@pytest.mark.parametrize(
    "result",
    [
        create_result(),
        create_result(
            create_text_block("ok"), TINY_IMAGE, isError=False, _meta={"a": 1}, unknown=[1]
        ),
        create_result(create_text_block("x" * 9_000_000)),
        create_result(structuredContent={"a": 1}),
        {"resultType": "input_required", "requestState": "s"},
    ],
    ids=range(5),
)
def test_is_compatible_typical_result_returns_true(result):
    line = jsonrpc.encode_response(1, result)
    assert is_compatible(
        jsonrpc.parse_message(line).result, len(line), DEFAULT_PROFILE, LEGACY, False
    )
    assert is_compatible(result, len(line), DEFAULT_PROFILE, LEGACY, False)


@pytest.mark.parametrize(
    "block",
    [
        {**create_text_block("hi"), "annotations": {"priority": 1}, "custom": 1},
        create_text_block("x" * 2000),
        create_text_block(f"see {TINY_IMAGE_URL}"),
        {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"},
        {"type": "resource", "resource": {"uri": "a:b", "blob": "AAAA"}},
        {"type": "resource_link", "uri": "a:b", "name": "b"},
        TINY_IMAGE,
    ],
    ids=range(7),
)
def test_result_within_limits_is_unchanged(block):
    profile = ClientProfile(text_bytes=2000, max_image_pixels=2)
    assert adapt_response(create_result(block), profile) == (create_result(block), False, [])


@pytest.mark.parametrize(
    ("original", "expected"),
    [
        ("done", create_result(create_text_block("done"))),
        ({}, create_result()),
        ({"count": 3}, create_result(create_text_block('{"count":3}'), count=3)),
        ({"content": "hi"}, create_result(create_text_block("hi"))),
        ({"content": create_text_block("hi")}, create_result(create_text_block("hi"))),
        (
            create_result("hi", None),
            create_result(create_text_block("hi"), create_text_block("null")),
        ),
        (create_result(create_text_block({"a": 1})), create_result(create_text_block('{"a":1}'))),
        (create_result({"type": "video"}), create_result(create_text_block('{"type":"video"}'))),
        (
            create_result({**create_text_block("a"), "annotations": None}),
            create_result(create_text_block("a")),
        ),
        (create_result(isError="yes", _meta=None), create_result(isError=True)),
        (create_result(structuredContent=[1]), create_result(create_text_block("[1]"))),
        (
            create_result(create_text_block("[1]"), structuredContent=[1]),
            create_result(create_text_block("[1]")),
        ),
        (create_result(create_text_block(TINY_IMAGE_URL)), create_result(TINY_IMAGE)),
        (create_result(create_text_block(json.dumps(TINY_IMAGE_URL))), create_result(TINY_IMAGE)),
        (create_result({**TINY_IMAGE, "data": TINY_IMAGE_URL}), create_result(TINY_IMAGE)),
        (create_result({"type": "image", "data": TINY_IMAGE["data"]}), create_result(TINY_IMAGE)),
        (
            create_result({**TINY_IMAGE, "data": "-_8"}),
            create_result({**TINY_IMAGE, "data": "+/8="}),
        ),
        (
            create_result({**TINY_IMAGE, "data": "AAA"}),
            create_result({**TINY_IMAGE, "data": "AAA="}),
        ),
    ],
)
def test_malformed_result_is_repaired(original, expected):
    adapted = adapt_response(original)
    assert adapted.result == expected
    assert adapted.notes


def test_legacy_version_converts_unsupported_blocks():
    audio = {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"}
    link = {"type": "resource_link", "uri": "a:b", "name": "b"}
    audio_block, text_block = adapt_response(
        create_result(audio, link), protocol="2024-11-05"
    ).result["content"]
    assert audio_block["resource"]["blob"] == "AAAA"
    assert json.loads(text_block["text"]) == link


def test_modern_version_accepts_array_structured_content():
    assert adapt_response(create_result(structuredContent=[1]), protocol=MODERN).notes == []


def test_missing_structured_content_is_parsed_from_text():
    parsed = adapt_response(
        create_result(create_text_block('{"a": 1}')), has_output_schema=True
    ).result
    assert parsed == create_result(create_text_block('{"a": 1}'), structuredContent={"a": 1})


def test_missing_structured_content_marks_result_as_error():
    error_result = adapt_response(
        create_result(create_text_block("saved")), has_output_schema=True
    ).result
    assert error_result["isError"] is True
    assert error_result["content"][0] == create_text_block("saved")
    assert "succeeded" in error_result["content"][1]["text"]


def test_error_result_needs_no_structured_content():
    assert (
        adapt_response(
            create_result(create_text_block("no"), isError=True), has_output_schema=True
        ).notes
        == []
    )


def test_structured_content_with_image_is_moved_to_text():
    profile = ClientProfile(structured_hides_content=True)
    adapted = adapt_response(create_result(TINY_IMAGE, structuredContent={"a": 1}), profile)
    assert adapted.result == create_result(TINY_IMAGE, create_text_block('{"a":1}'))


def test_long_text_is_paged_at_line_breaks():
    full_text = "".join(f"line {n}: Straße 🚲\n" for n in range(1000))
    pages = read_all_pages(create_result(create_text_block(full_text)), SMALL_PROFILE)
    assert join_text(pages) == full_text
    assert all(page[-1]["text"].endswith("🚲\n") for page in pages)


def test_default_profile_pages_at_ten_mebibytes():
    full_text = '"\n' * 3_000_000
    pages = read_all_pages(create_result(create_text_block(full_text)), DEFAULT_PROFILE)
    assert (len(pages), join_text(pages) == full_text) == (2, True)


def test_structured_content_is_paged_as_text():
    rows = {"rows": list(range(3000))}
    assert (
        json.loads(join_text(read_all_pages(create_result(structuredContent=rows), SMALL_PROFILE)))
        == rows
    )


def test_embedded_resource_is_paged_as_text():
    resource = {"type": "resource", "resource": {"uri": "a:b", "text": "word " * 2000}}
    assert join_text(read_all_pages(create_result(resource), SMALL_PROFILE)) == "word " * 2000
    pages = read_all_pages(create_result(create_text_block("title"), resource), SMALL_PROFILE)
    assert join_text(pages).endswith("a:b follows]" + "word " * 2000)


def test_large_metadata_is_paged_as_text():
    meta = {"_meta": {"a": "x" * 20_000}}
    assert json.loads(join_text(read_all_pages(create_result(**meta), SMALL_PROFILE))) == meta


def test_offset_past_end_returns_end_note():
    adapted = adapt_response(create_result(create_text_block("abc")), SMALL_PROFILE, offset=99)
    assert adapted.result == create_result(
        create_text_block("[tabrelay: this is the end of the result, at offset 3]")
    )


@pytest.mark.parametrize("image_format", ["png", "jpeg", "webp", "gif"])
def test_large_image_is_scaled_with_note(image_format):
    block = create_image_block(create_noise_image(600, 300, 4), image_format)
    image, note = adapt_response(create_result(block), ClientProfile(max_image_pixels=200)).result[
        "content"
    ]
    assert decode_image_block(image).size == (200, 100)
    assert "from 600x300 to 200x100" in note["text"]


def test_structured_content_with_scaling_note_is_moved_to_text():
    adapted = adapt_response(
        create_result(TINY_IMAGE, structuredContent={"a": 1}), ClientProfile(max_image_pixels=1)
    )
    assert "structuredContent" not in adapted.result
    assert adapted.result["content"][1] == create_text_block('{"a":1}')


def test_multiple_images_are_scaled_into_one_message():
    block = create_image_block(create_noise_image(600, 600))
    adapted = adapt_response(
        create_result(block, create_text_block("two"), block), ClientProfile(message_bytes=400_000)
    )
    block_types = [content_block["type"] for content_block in adapted.result["content"]]
    assert (block_types, adapted.is_truncated) == (
        ["image", "text", "image", "text", "text"],
        False,
    )


def test_excess_images_continue_on_later_pages():
    pages = read_all_pages(
        create_result(
            create_text_block("a " * 3000), *[create_image_block(create_noise_image(90, 90))] * 5
        ),
        SMALL_PROFILE,
    )
    assert sum(block["type"] == "image" for page in pages for block in page) == 5
    assert any(block["type"] == "image" for block in pages[0])


def test_scaled_image_preserves_transparency():
    profile = ClientProfile(max_image_pixels=50)
    transparent = create_image_block(Image.new("RGBA", (100, 100), (0, 0, 0, 0)))
    image = decode_image_block(
        adapt_response(create_result(transparent), profile).result["content"][0]
    )
    assert image.getpixel((0, 0))[3] == 0


def test_scaled_image_applies_exif_orientation():
    profile = ClientProfile(max_image_pixels=50)
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = create_image_block(create_noise_image(100, 50), "jpeg", exif=exif)
    image = decode_image_block(adapt_response(create_result(photo), profile).result["content"][0])
    assert image.size == (25, 50)


def test_data_url_in_long_text_is_extracted():
    block = create_image_block(create_noise_image(40, 40))
    original = json.dumps({"shot": f"data:image/png;base64,{block['data']}", "n": 1})
    text_block, image = adapt_response(
        create_result(create_text_block(original)), SMALL_PROFILE
    ).result["content"]
    assert json.loads(text_block["text"]) == {"shot": "[tabrelay: image 1 of this result]", "n": 1}
    assert image == block


@pytest.mark.parametrize(
    "block",
    [
        {**TINY_IMAGE, "data": "AAAA" * 9000},
        {**TINY_IMAGE, "data": create_image_block(create_noise_image(200, 200))["data"][:40_000]},
        create_image_block(Image.new("1", (9_000, 9_000), 1)),
        {"type": "audio", "mimeType": "audio/wav", "data": "AAAA" * 9000},
    ],
    ids=["not an image", "truncated", "huge when decoded", "audio"],
)
def test_unshrinkable_block_is_replaced_with_note(block):
    text_block, note = adapt_response(
        create_result(block, create_text_block("kept")), SMALL_PROFILE
    ).result["content"]
    assert note["text"].startswith("[tabrelay: omitted")
    assert text_block == create_text_block("kept")


_texts = st.builds(
    str.__mul__, st.text('a ,\n"\\\x00é🚲', min_size=1, max_size=5), st.integers(0, 1500)
)


@settings(max_examples=40)
@given(
    st.lists(_texts, max_size=4),
    st.sampled_from([SMALL_PROFILE, ClientProfile(message_bytes=16_000)]),
)
def test_concatenated_pages_equal_original_text(texts, profile):
    assert join_text(
        read_all_pages(create_result(*map(create_text_block, texts)), profile)
    ) == "".join(texts)


_BLOCK_TYPES = st.sampled_from(["text", "image", "audio", "resource", "resource_link", 1])
_BLOCK_KEYS = st.sampled_from(
    ["text", "data", "mimeType", "resource", "uri", "name", "annotations"]
)
_blocks = st.builds(
    lambda block_type, extra_fields: {**extra_fields, "type": block_type},
    _BLOCK_TYPES,
    st.dictionaries(_BLOCK_KEYS, json_values),
)


@settings(max_examples=200)
@given(
    json_values
    | st.builds(
        create_result, _blocks | json_values, isError=json_values, structuredContent=json_values
    )
)
def test_arbitrary_result_passes_sdk_validation(result):
    CallToolResult.model_validate(adapt_response(result, SMALL_PROFILE).result, strict=True)
