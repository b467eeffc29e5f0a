"""Converts a resource's URI template (RFC 6570) to a form schema, and form values to a URI."""

from typing import Any

from uritemplate import URITemplate

from relay.util.errors import UserError

# With any other operator, an undefined variable expands to nothing, delimiter included.
_REQUIRED_OPERATORS = ("", "+")


def build_template_schema(template: str) -> dict[str, Any]:
    """Return a schema with one string property per variable. Raises `UserError` if invalid."""
    expressions = _parse_template(template).variables
    required_names = (
        name
        for expression in expressions
        if expression.operator.value in _REQUIRED_OPERATORS
        for name in expression.variable_names
    )
    return {
        "type": "object",
        "properties": {
            name: {"type": "string"}
            for expression in expressions
            for name in expression.variable_names
        },
        "required": list(dict.fromkeys(required_names)),
    }


def expand_template(template: str, values: dict[str, Any]) -> str:
    return _parse_template(template).expand({name: str(value) for name, value in values.items()})


def _parse_template(template: str) -> URITemplate:
    try:
        return URITemplate(template)
    except ValueError:
        raise UserError(f"Cannot open {template}: it is not a valid URI template.") from None
