"""The elicitation request that asks the user, in their MCP client, to confirm a call."""

from typing import Any, Literal

from relay.core.model.call import Call
from relay.core.model.source import Source
from relay.protocol import jsonrpc
from relay.protocol.jsonrpc import Json
from relay.util.text import escape_control_characters, truncate_text

Duration = Literal["once", "session", "always"]
_FIELD = "approve"
_MAX_ARGUMENT_COUNT = 30
_MAX_VALUE_LENGTH = 1000


def create_params(call: Call, source: Source, preview: str) -> Json:
    effect = "is destructive" if call.effect == "destructive" else "may be destructive"
    lines = [escape_control_characters(f"Run {call.name} in {source.app}? This call {effect}.")]
    if preview:
        lines.append(f"The page says: {escape_control_characters(preview)}")
    lines += _format_arguments(call.arguments)
    choice = {
        "type": "string",
        "title": "Approve",
        "description": "This call only, or later calls of this tool too.",
        "enum": _list_durations(call),
        "default": "once",
    }
    schema = {"type": "object", "properties": {_FIELD: choice}}
    return {"message": "\n".join(lines), "requestedSchema": schema}


def parse_response(call: Call, result: Any) -> Duration | None:
    """None unless the user accepted."""
    if not isinstance(result, dict) or result.get("action") != "accept":
        return None
    content = result.get("content")
    selection = content.get(_FIELD) if isinstance(content, dict) else None
    return next((duration for duration in _list_durations(call) if duration == selection), "once")


def _list_durations(call: Call) -> list[Duration]:
    # A rule applies to every client, so the holder of a token cannot add one.
    return ["once", "session"] if call.client.token_id else ["once", "session", "always"]


def _format_arguments(arguments: Json) -> list[str]:
    """One line each, so that a long value cannot push another out of the prompt."""
    lines = []
    for name, value in list(arguments.items())[:_MAX_ARGUMENT_COUNT]:
        text = jsonrpc.encode(value).decode()
        length_note = f" ({len(text):,} characters in all)" if len(text) > _MAX_VALUE_LENGTH else ""
        lines.append(
            escape_control_characters(
                f"{truncate_text(name, 80)}: {truncate_text(text, _MAX_VALUE_LENGTH)}{length_note}"
            )
        )
    if len(arguments) > len(lines):
        lines.append(f"{len(arguments) - len(lines):,} more arguments are not shown.")
    return lines
