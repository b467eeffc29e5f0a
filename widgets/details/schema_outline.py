"""A JSON Schema as a human-readable outline."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from relay.schema.compiler import resolve_reference
from widgets.common.spans import (
    ACCENT,
    BOLD,
    DEFAULT_STYLE,
    MUTED,
    WARNING,
    Line,
    truncate_to_width,
)

MAX_LINES = 400
MAX_DEPTH = 6
CONSTRAINT_TEMPLATES = {
    "minimum": "≥ {}",
    "exclusiveMinimum": "> {}",
    "maximum": "≤ {}",
    "exclusiveMaximum": "< {}",
    "minLength": "at least {} long",
    "maxLength": "at most {} long",
    "minItems": "at least {}",
    "maxItems": "at most {}",
    "format": "format {}",
    "pattern": "matches {}",
    "default": "default {}",
}


def format_schema_outline(schema: Any) -> list[Line]:
    """Return each field's name, type, constraints and description, with nested fields indented."""
    lines = list(islice(_OutlineBuilder(schema).format_fields(schema, 0, ()), MAX_LINES + 1))
    if len(lines) > MAX_LINES:
        lines[-1] = [("… and more", MUTED)]
    return lines


def _format_literal(value: Any) -> str:
    return truncate_to_width(json.dumps(value, ensure_ascii=False), 80)


def _get_list_items(node: dict[str, Any], *keys: str) -> list[Any]:
    return [item for key in keys if isinstance(node.get(key), list) for item in node[key]]


class _OutlineBuilder:
    def __init__(self, root: Any) -> None:
        self.root = root
        # With references, a small schema can describe an infinite or very large tree.
        self.remaining_visits = 20_000

    def resolve_node(self, node: Any) -> dict[str, Any]:
        self.remaining_visits -= 1
        if not isinstance(node, dict) or self.remaining_visits < 0:
            return {}
        _, target = resolve_reference(self.root, node.get("$ref")) or ("", None)
        return {**target, **node} if isinstance(target, dict) else node

    def describe_type(self, node: Any, depth: int = 0) -> str:
        node = self.resolve_node(node)
        if depth > MAX_DEPTH:
            return "…"
        if "const" in node:
            return _format_literal(node["const"])
        if values := _get_list_items(node, "enum"):
            return " | ".join(map(_format_literal, values))
        if choices := _get_list_items(node, "anyOf", "oneOf"):
            return " | ".join(
                dict.fromkeys(self.describe_type(item, depth + 1) for item in choices)
            )
        names = _get_list_items(node, "type") or [
            node.get("type", "object" if "properties" in node else "any")
        ]
        return " | ".join(
            f"array of {self.describe_type(node.get('items'), depth + 1)}"
            if name == "array"
            else str(name)
            for name in names
        )

    def format_fields(
        self, node: Any, depth: int, ancestor_references: tuple[str, ...]
    ) -> Iterator[Line]:
        node = self.resolve_node(node)
        reference = node.get("$ref")
        if (
            depth > MAX_DEPTH
            or reference in ancestor_references
            or len(ancestor_references) > 4 * MAX_DEPTH
        ):
            return
        ancestor_references = (*ancestor_references, str(reference or ""))
        indent, properties = "  " * depth, node.get("properties")
        for name, field in properties.items() if isinstance(properties, dict) else ():
            field = self.resolve_node(field)
            constraints = [
                template.format(_format_literal(field[key]))
                for key, template in CONSTRAINT_TEMPLATES.items()
                if key in field
            ]
            yield [
                (f"{indent}{name}  ", BOLD),
                (truncate_to_width(self.describe_type(field), 600), ACCENT),
                ("  required" if name in _get_list_items(node, "required") else "", WARNING),
                ("  " + ", ".join(constraints) if constraints else "", DEFAULT_STYLE),
            ]
            if isinstance(description := field.get("description"), str):
                yield [
                    (f"{indent}  ", DEFAULT_STYLE),
                    (truncate_to_width(" ".join(description.split()), 1000), MUTED),
                ]
            yield from self.format_fields(field, depth + 1, ancestor_references)
        for part in [node.get("items"), *_get_list_items(node, "anyOf", "oneOf", "allOf")]:
            yield from self.format_fields(part, depth, ancestor_references)
