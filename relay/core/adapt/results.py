"""Adapts a tool result to one client. Every omission is reported to the model in a note."""

import binascii
from functools import cached_property
from typing import Any, NamedTuple

from relay.config.client_profile import ClientProfile
from relay.core.adapt import blocks
from relay.core.adapt.blocks import NoteBlock, create_note_block, get_binary_data
from relay.core.adapt.duplicates import parse_text_block
from relay.core.adapt.fast_path import ENVELOPE_BYTES, is_interim_result
from relay.core.adapt.image_types import SVG_MIME_TYPE, detect_image_type
from relay.core.adapt.images import UnusableImageError, adapt_image
from relay.core.adapt.paging import extract_page
from relay.protocol import jsonrpc
from relay.protocol.jsonrpc import Json, encode
from relay.protocol.relay_errors import RelayError
from relay.util.text import truncate_text

# The `_meta` key for the other fields of an embedded resource that was converted to a text block.
RESOURCE_KEY = "tabrelay/resource"
# Reserved for the notes about one image or one truncation.
_NOTE_BYTES = 600
# Images are spread over several pages instead of being reduced below this size.
_MIN_IMAGE_BYTES = 100_000
_MIN_EXTRACTED_IMAGE_LENGTH = 1000
_DEFAULT_IMAGE_TYPES = ClientProfile().image_types


class ResultTarget(NamedTuple):
    """Identifies the call, the requested page of its result, and the client to adapt it for."""

    call_id: int
    profile: ClientProfile
    protocol: str
    has_output_schema: bool = False
    offset: int = 0
    # The 1-based number of an omitted binary block to send as base64 text, or 0.
    block_number: int = 0
    # The call's notes, which are sent with the first page.
    notes: tuple[str, ...] = ()


class AdaptedResult(NamedTuple):
    result: Any
    # Whether `relay_result` can return more of the result.
    is_truncated: bool
    # For the hub's log.
    notes: list[str]


def adapt_result(result: Any, target: ResultTarget) -> AdaptedResult:
    """Return `result`, or one page of it, adapted to `target`. `result` is not modified.

    This can be slow, so run it in a thread. If nothing changes, `result` itself is returned.
    """
    if isinstance(result, dict) and is_interim_result(result):
        return AdaptedResult(result, False, [])
    adapter = _ResultAdapter(result, target)
    adapted = adapter.create_result()
    if target.has_output_schema and not ("structuredContent" in adapted or adapted.get("isError")):
        adapter.ensure_structured_content(adapted)
    log = list(dict.fromkeys(adapter.log))
    return AdaptedResult(adapted if log or target.notes else result, adapter.is_truncated, log)


class _ResultAdapter:
    def __init__(self, result: Any, target: ResultTarget) -> None:
        self._target, self._profile = target, target.profile
        self._max_bytes = self._profile.message_bytes - ENVELOPE_BYTES
        self._max_text_bytes = self._profile.text_bytes or self._max_bytes
        self.log: list[str] = []
        self.is_truncated = False
        self._result = blocks.repair_result(jsonrpc.decode_raw(result), target.protocol, self.log)
        max_note_length = self._max_text_bytes // 10 // max(1, len(target.notes))
        self._notes = [
            create_note_block(truncate_text(note, max_note_length)) for note in target.notes
        ]
        self._original_content = self._result["content"]
        self._result["content"] = [self._convert_svg(block) for block in self._original_content]

    def create_result(self) -> Json:
        target = self._target
        if target.block_number:
            if target.block_number > len(self._binary_data):
                raise RelayError(
                    "not-found",
                    f"The result of call {target.call_id} has no binary `block`"
                    f" {target.block_number}. It has {len(self._binary_data)}.",
                )
            self.log.append(f"returned block {target.block_number} as base64")
            return self._create_page(
                {}, [blocks.create_text_block(self._binary_data[target.block_number - 1])]
            )
        if not target.offset and (result := self._adapt_to_single_message()):
            return result
        return self._create_page(*self._pageable_result)

    def ensure_structured_content(self, result: Json) -> None:
        """SDKs reject a successful result that lacks its declared `structuredContent`.

        If it cannot be derived from the text, the result is marked as an error, which they accept.
        """
        content, _ = _split_notes(result["content"])
        is_complete = not (self.is_truncated or self._target.offset) and len(content) == 1
        if is_complete and isinstance(value := parse_text_block(content[0]), dict):
            result["structuredContent"] = value
            self.log.append("parsed the missing `structuredContent` from the text")
            return
        note = create_note_block(
            "the tool ran and succeeded, so do not repeat the call. This is marked as an error only"
            " because it lacks the structured content that the tool's outputSchema declares"
        )
        result.update(content=[*result["content"], note], isError=True)
        self.log.append("marked as an error for lack of `structuredContent`")

    def _adapt_to_single_message(self) -> Json | None:
        """Return the complete result, or None if scaling its images is not sufficient."""
        result = dict(self._result)
        if not self._is_text_within_limit(result):
            return None
        image_lengths = [len(data) for data in map(_get_image_data, result["content"]) if data]
        if self._profile.has_content_limits and any(map(get_binary_data, self._original_content)):
            self._move_structured_content(result)
        image_bytes = self._max_bytes
        if (excess_bytes := len(encode([result, self._notes])) - self._max_bytes) > 0:
            image_bytes = (sum(image_lengths) - excess_bytes) // max(
                1, len(image_lengths)
            ) - _NOTE_BYTES
        if image_bytes < min(_MIN_IMAGE_BYTES, self._max_bytes // 4):
            return None
        content = [
            new_block
            for old_block in result["content"]
            for new_block in self._adapt_block(old_block, image_bytes)
        ]
        result["content"], notes = _split_notes([*content, *self._notes])
        if notes and self._profile.has_content_limits:
            self._move_structured_content(result)
        result["content"] = [*result["content"], *notes]
        is_within_limits = len(encode(result)) <= self._max_bytes
        return result if is_within_limits and self._is_text_within_limit(result) else None

    def _move_structured_content(self, result: Json) -> None:
        """Some clients show the model only `structuredContent`, and it cannot be paged."""
        if "structuredContent" in result:
            blocks.move_structured_content_to_text(result, self._original_content)
            self.log.append("moved `structuredContent` into the text, without its duplicates")

    @cached_property
    def _pageable_result(self) -> tuple[Json, list[Json]]:
        """The fields that are sent with every page, and the blocks that offsets refer to."""
        fields = dict(self._result)
        self._move_structured_content(fields)
        content = blocks.extract_images(
            fields.pop("content"), _MIN_EXTRACTED_IMAGE_LENGTH, self.log
        )
        content = [
            new_block
            for old_block in content
            for new_block in _unwrap_resource(old_block, len(content) > 1)
        ]
        content = [self._convert_long_link(block) for block in content]
        if len(encode(fields)) > self._max_bytes // 8:
            status_fields: Json = {
                key: fields.pop(key) for key in ("isError", "resultType") if key in fields
            }
            self.log.append("moved the result's other fields into the text")
            return status_fields, [*content, blocks.create_json_block(fields)]
        return fields, content

    @cached_property
    def _binary_data(self) -> list[str]:
        return [data for data in map(get_binary_data, self._pageable_result[1]) if data is not None]

    def _create_page(self, fields: Json, content: list[Json]) -> Json:
        target = self._target
        call_notes = [] if target.offset or target.block_number else self._notes
        reserved_bytes = _NOTE_BYTES + len(encode(call_notes))
        max_bytes = self._max_bytes - len(encode(fields)) - reserved_bytes
        image_count = max(1, sum(_get_image_data(block) is not None for block in content))
        image_bytes = min(
            max(max_bytes * 3 // 4 // image_count, _MIN_IMAGE_BYTES), max_bytes * 3 // 4
        )

        def shrink_block(block: Json) -> list[Json]:
            if len(encode(adapted := self._adapt_block(block, image_bytes))) <= max_bytes:
                return adapted
            size = len(encode(block))
            return [
                self._omit_block(
                    block, f"{size:,} bytes of {block['type']} content, over the limit"
                )
            ]

        max_text_bytes = max(self._max_text_bytes - reserved_bytes, self._max_text_bytes // 10)
        page_blocks, end, total = extract_page(
            content, target.offset, max_bytes, max_text_bytes, shrink_block
        )
        page_blocks, notes = _split_notes([*page_blocks, *call_notes])
        if end < total:
            self.log.append(f"truncated the result at {end:,} of {total:,}")
            request = self._describe_follow_up(block=target.block_number, offset=end)
            notes.append(
                create_note_block(
                    f"truncated at offset {end} of {total}. For the next page {request}"
                )
            )
        elif target.offset:
            self.log.append("returned the last page")
            notes.append(create_note_block(f"this is the end of the result, at offset {total}"))
        return {**fields, "content": [*page_blocks, *notes]}

    def _adapt_block(self, block: Json, max_bytes: int) -> list[Json]:
        """Return `block` with its image converted or omitted, and any note about the change."""
        if (data := _get_image_data(block)) is None:
            return [block]
        is_resource = block["type"] == "resource"
        declared_type = (block["resource"] if is_resource else block).get("mimeType", "")
        max_bytes = min(max_bytes, self._profile.max_image_bytes or max_bytes)
        try:
            image = adapt_image(data, declared_type, max_bytes, self._profile)
        except UnusableImageError as error:
            return [self._omit_block(block, str(error))]
        if is_resource:
            resource = {**block["resource"], "blob": image.data, "mimeType": image.mime_type}
            block = {**block, "resource": resource}
        else:
            block = {**block, "data": image.data, "mimeType": image.mime_type}
        if image.changes:
            self.log.append(note := f"for this client, an image was {'; '.join(image.changes)}")
            return [block, create_note_block(note)]
        if image.mime_type != declared_type:
            self.log.append(f"corrected an image's `mimeType` to {image.mime_type}")
        return [block]

    def _convert_long_link(self, block: Json) -> Json:
        """A link may contain its entire resource as a data URL."""
        if block["type"] != "resource_link" or len(encode(block)) <= self._max_bytes // 2:
            return block
        self.log.append("moved a long resource link into the text")
        return blocks.create_json_block(block)

    def _convert_svg(self, block: Json) -> Json:
        if block["type"] != "image" or SVG_MIME_TYPE in self._profile.image_types:
            return block
        if detect_image_type(block["data"]) != SVG_MIME_TYPE:
            return block
        self.log.append(note := "an SVG image is returned as its source text, not as an image")
        if create_note_block(note) not in self._notes:
            self._notes.append(create_note_block(note))
        return blocks.create_text_block(
            binascii.a2b_base64(block["data"]).decode("utf-8-sig", "replace")
        )

    def _omit_block(self, block: Json, description: str) -> Json:
        self.log.append(note := f"omitted {description}")
        request = self._describe_follow_up(
            block=self._binary_data.index(get_binary_data(block) or "") + 1
        )
        return create_note_block(f"{note}. For its base64 {request}")

    def _describe_follow_up(self, **arguments: int) -> str:
        self.is_truncated = True
        nonzero_arguments = {name: value for name, value in arguments.items() if value}
        request = {"call": self._target.call_id, **nonzero_arguments}
        return f"call relay_result {encode(request).decode()}"

    def _is_text_within_limit(self, result: Json) -> bool:
        """Clients show the model either the texts or the structured content."""
        payloads = (
            block["resource"] if block["type"] == "resource" else block
            for block in result["content"]
        )
        texts = [payload["text"] for payload in payloads if isinstance(payload.get("text"), str)]
        return (
            sum(map(len, texts)) <= self._max_text_bytes
            and sum(len(text.encode()) for text in texts) <= self._max_text_bytes
            and len(encode(result.get("structuredContent"))) <= self._max_text_bytes
        )


def _get_image_data(block: Json) -> str | None:
    """The base64 of an image block, or of a resource that clients show as an image."""
    data = get_binary_data(block)
    if data is None or block["type"] == "image":
        return data
    is_image = block["type"] == "resource" and detect_image_type(data) in _DEFAULT_IMAGE_TYPES
    return data if is_image else None


def _split_notes(content: list[Json]) -> tuple[list[Json], list[Json]]:
    notes: list[Json] = [block for block in content if isinstance(block, NoteBlock)]
    return [block for block in content if not isinstance(block, NoteBlock)], notes


def _unwrap_resource(block: Json, needs_heading: bool) -> list[Json]:
    """Convert an embedded text resource to a text block, so that it can be paged."""
    if block["type"] != "resource" or get_binary_data(block) is not None:
        return [block]
    fields = dict(block["resource"])
    text = blocks.create_text_block(fields.pop("text"))
    text["_meta"] = {**block.get("_meta", {}), RESOURCE_KEY: fields}
    return (
        [create_note_block(f"the text of {fields['uri']} follows"), text]
        if needs_heading
        else [text]
    )
