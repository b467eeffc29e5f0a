"""Reduces a JSON Schema to the value variants that a form can offer.

A schema is untrusted: any keyword may have any value, and references may be cyclic or expand
exponentially. This module does not validate values; `relay.schema` does.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from relay.protocol.jsonrpc import Json
from relay.schema.compiler import resolve_reference

ValueKind = Literal["text", "number", "choice", "null", "object", "list"]

GROUP_KINDS = ("object", "list")
MAX_BRANCHES = 200
MAX_VISITS = 2_000
MAX_DEPTH = 30
_KIND_BY_TYPE: dict[str, ValueKind] = {
    "string": "text",
    "number": "number",
    "integer": "number",
    "boolean": "choice",
    "null": "null",
    "object": "object",
    "array": "list",
}
_TYPE_IMPLYING_KEYWORDS = {
    "object": ("properties", "required", "additionalProperties", "patternProperties"),
    "array": ("items", "prefixItems"),
}


def get_keyword(schema: Json, name: str, expected_type: Any) -> Any:
    """Return a keyword's value, or an empty `expected_type` if missing or of another type."""
    value = schema.get(name)
    return value if type(value) is expected_type else expected_type()


def is_json_equal(first: Any, second: Any) -> bool:
    """Compare as JSON values, where true does not equal 1."""
    return bool(first == second) and isinstance(first, bool) == isinstance(second, bool)


def get_value_kind(value: Any) -> ValueKind:
    kinds: dict[type, ValueKind] = {str: "text", bool: "choice", dict: "object", list: "list"}
    return "null" if value is None else kinds.get(type(value), "number")


@dataclass(eq=False)
class ValueVariant:
    """One alternative that a schema allows for a value."""

    kind: ValueKind
    schema: Json
    choices: list[tuple[Any, str]] = field(default_factory=list)  # each value, and its title
    fields: dict[str | int | None, "SchemaField"] = field(default_factory=dict)

    @cached_property
    def properties(self) -> Json:
        return {
            k: v for k, v in get_keyword(self.schema, "properties", dict).items() if v is not False
        }

    @cached_property
    def required(self) -> dict[str, None]:
        return {key: None for key in get_keyword(self.schema, "required", list) if type(key) is str}

    @cached_property
    def tuple_schemas(self) -> list[Any]:
        """The schemas of a tuple's items."""
        return [
            *get_keyword(self.schema, "prefixItems", list),
            *get_keyword(self.schema, "items", list),
        ]

    @cached_property
    def additional_schema(self) -> Any:
        """The schema of additional fields or items, or False if none are allowed."""
        if self.kind == "list":
            is_tuple = isinstance(self.schema.get("items"), list)
            return self.schema.get("additionalItems" if is_tuple else "items", {})
        additional = self.schema.get("additionalProperties", "properties" not in self.schema)
        # Patterns are not evaluated, because an untrusted one could block the UI.
        pattern_schemas = list(get_keyword(self.schema, "patternProperties", dict).values())
        if pattern_schemas:
            return {
                "anyOf": pattern_schemas if additional is False else [*pattern_schemas, additional]
            }
        return additional

    def can_add_child(self, count: int) -> bool:
        max_count = self.schema.get("maxItems" if self.kind == "list" else "maxProperties")
        if type(max_count) is int and count >= max_count:
            return False
        return self.additional_schema is not False or count < len(self.tuple_schemas)

    def find_choice_index(self, value: Any) -> int | None:
        return next(
            (index for index, (item, _) in enumerate(self.choices) if is_json_equal(item, value)),
            None,
        )


class SchemaField:
    """One location in a schema. Child fields are built on demand."""

    def __init__(self, schema: Any, root: Any) -> None:
        self._root = root
        branches = list(islice(_BranchExpander(root).expand(schema, 0), MAX_BRANCHES))
        self.variants = _build_variants(branches) or _build_variants([{}])
        # The first branch inherits the keywords of its parents and references, and may add a title.
        has_alternatives = isinstance(schema, dict) and ("anyOf" in schema or "oneOf" in schema)
        first = branches[0] if branches else {}
        self.schema: Json = {**first, "title": schema.get("title")} if has_alternatives else first

    def get_child_field(self, variant: ValueVariant, key: str | int) -> "SchemaField":
        cache_key: str | int | None = key
        if isinstance(key, str) and key in variant.properties:
            schema = variant.properties[key]
        elif isinstance(key, int) and key < len(variant.tuple_schemas):
            schema = variant.tuple_schemas[key]
        else:
            cache_key, schema = None, variant.additional_schema
        if cache_key not in variant.fields:
            variant.fields[cache_key] = SchemaField(schema, self._root)
        return variant.fields[cache_key]

    def get_variant(self, kind: ValueKind) -> ValueVariant | None:
        return next((variant for variant in self.variants if variant.kind == kind), None)

    def match_variant(self, value: Any) -> ValueVariant:
        """Return the best variant for `value`, or a generic one if the schema allows none."""
        choice, kind = self.get_variant("choice"), get_value_kind(value)
        if choice and choice.find_choice_index(value) is not None:
            return choice
        candidates = [variant for variant in self.variants if variant.kind == kind != "choice"]
        if kind == "object" and len(candidates) > 1:
            return max(candidates, key=lambda variant: self._score_match(variant, value))
        if candidates:
            return candidates[0]
        return next(variant for variant in _build_variants([{}]) if variant.kind == kind)

    def _score_match(self, variant: ValueVariant, value: Json) -> int:
        score = -sum(key not in value for key in variant.required)
        for key in value.keys() & variant.properties.keys():
            field = self.get_child_field(variant, key)
            score += 1 if field.match_variant(value[key]) in field.variants else -100
        return score


class _BranchExpander:
    """Expands references and combinators into a flat list of alternatives."""

    def __init__(self, root: Any) -> None:
        self._root = root
        self._visit_count = 0

    def expand(self, schema: Any, depth: int) -> Iterator[Json]:
        self._visit_count += 1
        if not isinstance(schema, dict) or depth > MAX_DEPTH or self._visit_count > MAX_VISITS:
            yield {}
            return
        base_schema = {
            k: v for k, v in schema.items() if k not in ("$ref", "allOf", "anyOf", "oneOf")
        }
        merged = [_add_conditional_fields(base_schema)]
        target = resolve_reference(self._root, schema.get("$ref"))
        groups = [[target[1]]] if target else []
        groups += [[part] for part in get_keyword(schema, "allOf", list)]
        groups += [get_keyword(schema, name, list) for name in ("anyOf", "oneOf")]
        for group in filter(None, groups):
            options = [branch for part in group for branch in self.expand(part, depth + 1)]
            combinations = (_merge_schemas(outer, inner) for outer in merged for inner in options)
            merged = list(islice(combinations, MAX_BRANCHES))
        yield from merged


def _add_conditional_fields(schema: Json) -> Json:
    """Return `schema` with its conditional fields added as optional properties."""
    dependent = get_keyword(schema, "dependentSchemas", dict).values()
    for part in (schema.get("then"), schema.get("else"), *dependent):
        if isinstance(part, dict) and (conditional := get_keyword(part, "properties", dict)):
            properties = get_keyword(schema, "properties", dict)
            schema = {**schema, "properties": properties | conditional | properties}
    return schema


def _merge_schemas(outer: Json, inner: Json) -> Json:
    merged = inner | outer
    if "title" in inner:
        merged["choiceTitle"] = inner["title"]
    if isinstance(outer.get("type"), list) and "type" in inner:
        merged["type"] = inner["type"]
    if inner_required := get_keyword(inner, "required", list):
        merged["required"] = get_keyword(outer, "required", list) + inner_required
    if (properties := get_keyword(outer, "properties", dict)) and (
        added := get_keyword(inner, "properties", dict)
    ):
        shared = {
            key: {"allOf": [added[key], properties[key]]}
            for key in properties.keys() & added.keys()
        }
        merged["properties"] = properties | added | shared
    return merged


def _build_variants(branches: list[Json]) -> list[ValueVariant]:
    variants: list[ValueVariant] = []

    for branch in branches:
        if choices := _list_choices(branch):
            for value, title in choices:
                if value is None:
                    _add_variant(variants, "null", branch)
                else:
                    _add_variant(variants, "choice", branch).choices.append((value, title))
        else:
            for name in _list_types(branch):
                variant = _add_variant(variants, _KIND_BY_TYPE[name], branch)
                if name == "boolean" and variant.find_choice_index(True) is None:
                    variant.choices += [(True, ""), (False, "")]
        if branch.get("nullable") is True:
            _add_variant(variants, "null", branch)
    return sorted(variants, key=lambda variant: variant.kind == "null")


def _add_variant(variants: list[ValueVariant], kind: ValueKind, schema: Json) -> ValueVariant:
    """Return the element of `variants` that covers `schema`, appending one if there is none."""
    for variant in variants:
        if variant.kind != kind:
            continue
        if kind == "object" and variant.schema.get("properties") == schema.get("properties"):
            # Branches that differ only in `required` share one variant.
            branch_required = get_keyword(schema, "required", list)
            required = [
                key
                for key in get_keyword(variant.schema, "required", list)
                if key in branch_required
            ]
            variant.schema = {**variant.schema, "required": required}
            return variant
        if kind not in GROUP_KINDS:
            return variant
    variants.append(ValueVariant(kind, schema))
    return variants[-1]


def _list_choices(schema: Json) -> list[tuple[Any, str]]:
    if "const" in schema:
        return [(schema["const"], get_keyword(schema, "choiceTitle", str))]
    titles = dict(enumerate(get_keyword(schema, "enumNames", list)))
    return [
        (value, str(titles.get(index, "")))
        for index, value in enumerate(get_keyword(schema, "enum", list))
    ]


def _list_types(schema: Json) -> list[str]:
    declared_types = get_keyword(schema, "type", list) or [schema.get("type")]
    valid_types = [
        name for name in declared_types if isinstance(name, str) and name in _KIND_BY_TYPE
    ]
    implied = [
        name
        for name, keywords in _TYPE_IMPLYING_KEYWORDS.items()
        if any(keyword in schema for keyword in keywords)
    ]
    return valid_types or implied or list(_KIND_BY_TYPE)


def get_defaults(schema: Any) -> Json:
    """Return the defaults of the top-level fields, which prefill an elicitation form."""
    root = SchemaField(schema, schema)
    variant = root.match_variant({})
    fields = {key: root.get_child_field(variant, key).schema for key in variant.properties}
    return {key: field["default"] for key, field in fields.items() if "default" in field}


def build_prompt_schema(definition: Json) -> Json:
    """Return a schema for a prompt's arguments, which are all strings."""
    arguments = get_keyword(definition, "arguments", list)
    arguments_by_name = {
        argument["name"]: argument
        for argument in arguments
        if isinstance(argument, dict) and type(argument.get("name")) is str
    }
    return {
        "type": "object",
        "properties": {
            name: {"type": "string"}
            | {k: get_keyword(argument, k, str) for k in ("title", "description")}
            for name, argument in arguments_by_name.items()
        },
        "required": [
            name for name, argument in arguments_by_name.items() if argument.get("required") is True
        ],
    }
