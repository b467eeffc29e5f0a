"""Splits a result that exceeds its client's limits into pages.

An offset counts one for each non-text block, and then the characters of the text blocks. Images
therefore come first, and the concatenated pages equal the original text.
"""

from collections.abc import Callable
from typing import NamedTuple

from relay.protocol.jsonrpc import Json, encode

# In order of preference. A page ends after the separator.
_BREAK_SEPARATORS = ("\n\n", "\n", "},", "],", ". ", ",", " ")


class ResultPage(NamedTuple):
    blocks: list[Json]
    end: int
    total: int


def extract_page(
    blocks: list[Json],
    offset: int,
    max_bytes: int,
    max_text_bytes: int,
    shrink_block: Callable[[Json], list[Json]],
) -> ResultPage:
    """Return the page at `offset`, within `max_bytes` of JSON and `max_text_bytes` of text.

    `shrink_block` must reduce any one non-text block to `max_bytes`.
    """
    ordered_blocks = sorted(enumerate(blocks), key=lambda item: item[1]["type"] == "text")
    lengths = [len(block["text"]) if block["type"] == "text" else 1 for _, block in ordered_blocks]
    selected: dict[int, list[Json]] = {}
    start = end = 0
    for (index, block), length in zip(ordered_blocks, lengths, strict=True):
        start, end = end, end + length
        if end <= offset or not length:
            continue
        if block["type"] == "text":
            text_offset = max(0, offset - start)
            if len(encode({**block, "text": ""})) > max_bytes // 2:
                block = {"type": "text", "text": block["text"]}
            overhead_bytes = len(encode({**block, "text": ""})) + 1
            text = _slice_text(
                block["text"], text_offset, max_bytes - overhead_bytes, max_text_bytes
            )
            if text:
                selected[index] = [{**block, "text": text}]
            if text_offset + len(text) < length:
                end = start + text_offset + len(text)
                break
            max_bytes -= overhead_bytes + len(encode(text))
            max_text_bytes -= len(text.encode())
            continue
        shrunk_blocks = shrink_block(block)
        max_bytes -= len(encode(shrunk_blocks))
        max_text_bytes -= sum(
            len(item["text"].encode()) for item in shrunk_blocks if item["type"] == "text"
        )
        if selected and min(max_bytes, max_text_bytes) < 0:
            end = start
            break
        selected[index] = shrunk_blocks
    return ResultPage(
        [block for index in sorted(selected) for block in selected[index]], end, sum(lengths)
    )


def _slice_text(text: str, start: int, max_bytes: int, max_text_bytes: int) -> str:
    """Return the longest slice from `start` within the limits, preferably ending at a separator."""
    if (limit := min(max_bytes, max_text_bytes)) <= 0:
        return ""
    chunk = text[start : start + limit].encode()[:limit].decode(errors="ignore")
    # Escape sequences make the JSON longer than the text, by a varying ratio.
    while chunk and (size := len(encode(chunk))) > max_bytes:
        chunk = chunk[: len(chunk) * max_bytes * 99 // (size * 100)]
    if start + len(chunk) == len(text):
        return chunk
    for separator in _BREAK_SEPARATORS:
        if (index := chunk.rfind(separator, len(chunk) * 3 // 4)) >= 0:
            return chunk[: index + len(separator)]
    return chunk
