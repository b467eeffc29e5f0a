"""The detail text of one tool, resource or prompt."""

import msgspec

from relay.config.settings import Decision
from relay.protocol.hub.records import ItemRecord, ToolRecord
from widgets.common import units
from widgets.common.spans import (
    ACCENT,
    BOLD,
    DEFAULT_STYLE,
    EFFECT_STYLES,
    ERROR,
    HEADING,
    MUTED,
    WARNING,
    Line,
    format_hint,
    format_paragraph,
    format_property,
)
from widgets.details.schema_outline import format_schema_outline
from widgets.lists.catalog_list import KIND_LABELS, ToolUsage

DECISION_DESCRIPTIONS: dict[Decision, str] = {
    "allow": "always allowed, in ask mode too",
    "ask": "held until you approve it",
    "deny": "always denied",
}


def estimate_tokens(definition: object) -> int:
    """Estimate the tokens in `definition` at four bytes of JSON per token."""
    return len(msgspec.json.encode(definition)) // 4


def _format_section(title: str, lines: list[Line]) -> list[Line]:
    return [[], [(title, HEADING)], *lines] if lines else []


def _format_description(record: ToolRecord | ItemRecord) -> list[Line]:
    text = record.definition.get("description")
    return (
        format_paragraph(text) if isinstance(text, str) and text else [[("No description.", MUTED)]]
    )


def _format_usage(usage: ToolUsage) -> Line:
    if not usage.call_count:
        return format_property("Calls", ("none yet", MUTED))
    line = format_property("Calls", (f"{usage.call_count:,}", DEFAULT_STYLE))
    line.append(
        (
            f" · {units.format_count(usage.error_count, 'error')}",
            ERROR if usage.error_count else DEFAULT_STYLE,
        )
    )
    if usage.p50 is not None and usage.p95 is not None:
        p50, p95 = units.format_duration(usage.p50), units.format_duration(usage.p95)
        line.append((f" · p50 {p50} · p95 {p95}", DEFAULT_STYLE))
    return line


def _format_source(record: ToolRecord | ItemRecord) -> Line:
    return format_property(
        "Source", (record.app, DEFAULT_STYLE), (record.room and f" in room {record.room}", MUTED)
    )


def _format_warnings(tool: ToolRecord) -> list[Line]:
    lines: list[Line] = []
    if tool.previous_definition is not None:
        lines.append([("Its source has changed it.  ", WARNING), *format_hint("v", "review")])
    if tool.hidden:
        lines.append([("Read-only hides it from clients.", WARNING)])
    if not tool.live:
        lines.append([("Cached definition: its source is not connected.", MUTED)])
    return lines


def describe_tool(tool: ToolRecord, usage: ToolUsage) -> list[Line]:
    effect_qualifier = " at most, depending on arguments" if tool.depends_on_arguments else ""
    effect = (tool.effect, EFFECT_STYLES[tool.effect])
    return [
        *_format_warnings(tool),
        format_property(
            "Effect", effect, (effect_qualifier, DEFAULT_STYLE), (f" · {tool.effect_reason}", MUTED)
        ),
        *(
            [format_property("Your rule", (DECISION_DESCRIPTIONS[tool.decision], ACCENT))]
            if tool.decision
            else []
        ),
        *(
            [format_property("Your rule", ("runs without confirmation", ACCENT))]
            * (tool.confirm is False)
        ),
        _format_source(tool),
        *(
            [format_property("Local name", (tool.source_tool_name, DEFAULT_STYLE))]
            if tool.source_tool_name != tool.name
            else []
        ),
        _format_usage(usage),
        [],
        *_format_description(tool),
        *_format_section(
            "Arguments",
            format_schema_outline(tool.definition.get("inputSchema")) or [[("None.", MUTED)]],
        ),
        *_format_section("Result", format_schema_outline(tool.definition.get("outputSchema"))),
        *_format_section(
            "Repaired for clients", [[(f"· {repair}", DEFAULT_STYLE)] for repair in tool.repairs]
        ),
    ]


def describe_item(item: ItemRecord, usage: ToolUsage) -> list[Line]:
    definition = item.definition
    arguments = definition.get("arguments")
    return [
        format_property("Kind", (KIND_LABELS.get(item.kind, item.kind), DEFAULT_STYLE)),
        *(
            format_property(name, (str(definition[key]), DEFAULT_STYLE))
            for key, name in (("title", "Title"), ("mimeType", "Type"))
            if key in definition
        ),
        _format_source(item),
        _format_usage(usage),
        [],
        *_format_description(item),
        *_format_section(
            "Arguments",
            [
                [
                    (str(argument.get("name")), BOLD),
                    ("  required" if argument.get("required") else "", WARNING),
                    (f"  {argument.get('description', '')}", MUTED),
                ]
                for argument in (arguments if isinstance(arguments, list) else [])
                if isinstance(argument, dict)
            ],
        ),
    ]
