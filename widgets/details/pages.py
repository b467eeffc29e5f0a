"""The content of the Arguments, Result and Raw tabs."""

from typing import Any

from msgspec import Raw

from relay.protocol.hub.records import OPEN_STATES, RAW_NULL, CallBody, CallRecord
from relay.protocol.json_repair import replace_invalid_unicode
from relay.protocol.jsonrpc import decode
from widgets.common.units import format_size
from widgets.details.document import JSON_ERRORS, LineKind, TextDocument, format_json, to_json

_STATE_TITLES = {
    "queued": "Queued",
    "held": "Held for approval",
    "running": "Running",
    "failed": "Failed",
    "refused": "Refused",
    "cancelled": "Cancelled",
    "unknown": "Outcome unknown",
}
_CONTENT_KEYS = ("content", "contents", "messages")


def try_decode_json(raw: Raw) -> Any:
    """Return the value in `raw`, or None if it cannot be decoded."""
    for sanitize in (bytes, replace_invalid_unicode):
        try:
            return decode(sanitize(bytes(raw)))
        except JSON_ERRORS:
            continue
    return None


def build_arguments_page(record: CallRecord, body: CallBody | None) -> TextDocument:
    if body is None or body.arguments == RAW_NULL:
        return TextDocument().add_text(record.preview or "No arguments.", "note")
    page = TextDocument("the arguments", _format_as_text(body.arguments))
    if record.state == "held" and record.message:
        page.add_text(record.message).add_blank_line()
    page.add_json(body.arguments)
    if body.original_arguments != RAW_NULL:
        page.add_blank_line().add_text("Original arguments, before your edit", "note")
        page.add_json(body.original_arguments)
    return page


def build_raw_page(record: CallRecord, body: CallBody | None) -> TextDocument:
    """Show the request and the response, with nothing expanded or summarized."""
    body = body or CallBody()
    params: dict[str, Any] = {"uri" if record.method == "resources/read" else "name": record.tool}
    request = {"method": record.method, "params": params}
    if body.arguments != RAW_NULL and record.method != "resources/read":
        params["arguments"] = body.arguments
    response = {"result": body.result, "error": body.error}
    text = _format_as_text(request | {key: raw for key, raw in response.items() if raw != RAW_NULL})
    return TextDocument("the call", text).add_text(text, "json", verbatim=True)


def build_result_page(record: CallRecord, body: CallBody | None) -> TextDocument:
    page = _ResultPage()
    if record.state != "ok":
        title = " · ".join(
            filter(None, [_STATE_TITLES[record.state], record.code, _format_progress(record)])
        )
        page.add_text(title, "heading" if record.state in OPEN_STATES else "error")
    if body and body.error != RAW_NULL:
        page.add_error(body.error)
    elif body and body.result != RAW_NULL:
        page.add_result(body.result)
    elif record.message:
        page.add_text_part(record.message)
    elif body and record.state == "ok":
        page.add_text("The result was not stored.", "note")
    if body and record.state in OPEN_STATES and body.arguments != RAW_NULL:
        page.add_blank_line().add_text("Arguments", "note").add_json(body.arguments)
    page.copy_text = "\n".join(page.text_parts) or (
        _format_as_text(body.result) if page.has_result and body else ""
    )
    return page


def _format_progress(record: CallRecord) -> str:
    if record.progress is None or record.state not in OPEN_STATES:
        return ""
    return f"{record.progress:g}" + (f" of {record.total:g}" if record.total else "")


def _format_as_text(value: Any) -> str:
    data = to_json(value)
    return format_json(data) or data.decode(errors="replace")


class _ResultPage(TextDocument):
    """A result as content blocks. Anything that lacks the MCP structure is shown as JSON."""

    def __init__(self) -> None:
        super().__init__("the result")
        self.text_parts: list[str] = []  # unformatted, for the clipboard
        self.has_result = False

    def add_text_part(self, text: str, kind: LineKind = "text") -> None:
        self.text_parts.append(text)
        if text:
            self.add_text_or_json(text, kind)
        else:
            self.add_text("Empty text.", "note")

    def add_error(self, raw: Raw) -> None:
        match try_decode_json(raw):
            case {"message": str(message), "code": int(code), **other_fields}:
                self.add_text_part(message)
                self.add_text(f"JSON-RPC error {code}", "note")
                if other_fields:
                    self.add_json(other_fields)
            case _:
                self.add_text_part(_format_as_text(raw))

    def add_result(self, raw: Raw) -> None:
        self.has_result = True
        result = try_decode_json(raw)
        content_keys = [key for key in _CONTENT_KEYS if isinstance(result, dict) and key in result]
        if not content_keys or not isinstance(blocks := result.pop(content_keys[0]), list):
            self.add_json(raw)
            return
        is_error = result.pop("isError", False) is True
        for index, block in enumerate(blocks):
            if index:
                self.add_blank_line()
            self._add_block(block, is_error)
        if "structuredContent" in result:
            self._add_structured(result.pop("structuredContent"))
        if result.get("resultType") == "complete":
            del result["resultType"]
        if result:
            self.add_blank_line().add_text("Other fields", "note").add_json(result)
        elif not self.lines:
            self.add_text("Empty result.", "note")

    def _add_structured(self, value: Any) -> None:
        # Servers repeat structured content as text for older clients. Show it once.
        if not any(try_decode_json(Raw(part.encode())) == value for part in self.text_parts):
            self.add_blank_line().add_text("Structured content", "note").add_json(value)

    def _add_block(self, block: Any, is_error: bool = False) -> None:
        match block:
            case {"role": str(role), "content": content}:
                self.add_text(role, "heading")
                self._add_block(content)
            case {"type": "resource", "resource": dict(resource)}:
                self._add_block(resource)
            case {"type": "text", "text": str(text)}:
                self._add_text(text, is_error)
            case {"type": "image" | "audio" as kind, "data": str(data)}:
                self._add_binary(kind, block, data)
            case {"type": "resource_link", "uri": str(uri)}:
                self.add_text(f"Link to {uri}", "heading")
                for key in ("title", "name", "description"):
                    if isinstance(block.get(key), str):
                        self.add_text(block[key])
            case {"uri": str(uri), "text": str(text)}:
                self.add_text(uri, "heading")
                self.add_text_part(text)
            case {"uri": str(uri), "blob": str(data)}:
                self.add_text(uri, "heading")
                self._add_binary("binary data", block, data)
            case _:
                self.add_json(block)

    def _add_text(self, text: str, is_error: bool) -> None:
        match try_decode_json(Raw(text.encode())) if is_error else None:
            case {"error": str(code), "message": str(message), **other_fields}:
                self.text_parts.append(text)
                self.add_text(message)
                if not any(line.endswith(f" · {code}") for line in self.lines[:1]):
                    self.add_text(f"Error code: {code}", "note")
                if other_fields:
                    self.add_json(other_fields)
            case _:
                self.add_text_part(text)

    def _add_binary(self, kind: str, block: dict[str, Any], data: str) -> None:
        mime_type = str(block.get("mimeType") or kind)
        location_hint = (
            " · in the Image tab" if kind == "image" or mime_type.startswith("image/") else ""
        )
        self.add_text(f"‹{mime_type}, {format_size(len(data) * 3 // 4)}{location_hint}›", "note")
