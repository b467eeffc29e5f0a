"""Rewrites an input schema in the subset of JSON Schema that every model's API accepts.

The result accepts every object that the original accepts, and may accept more.
"""

import re
from typing import Any

from relay.core.adapt.keywords import remove_malformed_keywords
from relay.protocol.jsonrpc import Json, encode
from relay.schema.compiler import APPLICATOR_KEYWORDS, SCHEMA_MAP_KEYWORDS, resolve_reference
from relay.util.text import truncate_text

_FORBIDDEN_ROOT_KEYWORDS = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "enum", "const")
_DEFINITION_KEYWORDS = ("$defs", "definitions")
# Their meaning depends on references or on subschemas that inlining changes.
_UNSUPPORTED_KEYWORDS = {
    *("unevaluatedProperties", "unevaluatedItems", "dependencies", "contentSchema"),
    *("$dynamicRef", "$recursiveRef"),
}
_REWRITTEN_KEYWORDS = {
    "$ref",
    "required",
    "type",
    *APPLICATOR_KEYWORDS,
    *SCHEMA_MAP_KEYWORDS,
    *_UNSUPPORTED_KEYWORDS,
}
_ANNOTATION_KEYWORDS = {"title", "description", "default", "examples", "deprecated", "$schema"}
# The keywords of a group constrain a value together, so two schemas' groups cannot be mixed.
_KEYWORD_GROUPS = (
    {"if", "then", "else"},
    {"prefixItems", "items"},
    {"contains", "minContains", "maxContains"},
    {"patternProperties", "additionalProperties"},
)
_DEFINITION_POINTER = re.compile(r"/(\$defs|definitions)/[^/]+")
_LEGACY_DRAFT = re.compile(r"draft-0\d")
# Inlining can grow a schema exponentially. Beyond these limits, a reference becomes "any value".
_MAX_INLINED_BYTES = 100_000
_MAX_INLINE_DEPTH = 40


def simplify_schema(schema: Json, repairs: list[str]) -> Json:
    """Inline local references, flatten the root and add `items` to arrays. Appends to `repairs`.

    `schema` must have no malformed keywords.
    """
    rewriter = _SchemaRewriter(schema)
    simplified = rewriter.rewrite_schema(schema, ("",), 0)
    if forbidden_keywords := [
        keyword for keyword in _FORBIDDEN_ROOT_KEYWORDS if keyword in simplified
    ]:
        simplified = _flatten_schema(simplified)
        rewriter.record_repair(
            f"flattened `{'`, `'.join(forbidden_keywords)}` at the root of the schema"
        )
    if not rewriter.repairs:
        return schema
    repairs += rewriter.repairs
    # The result is in draft 2020-12, which is MCP's default.
    return {key: value for key, value in simplified.items() if key != "$schema"}


class _SchemaRewriter:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._remaining_bytes = _MAX_INLINED_BYTES
        self._ignores_ref_siblings = bool(_LEGACY_DRAFT.search(root.get("$schema", "")))
        # The number of rewrites that made a subschema accept more values.
        self._widening_count = 0
        self.repairs: dict[str, None] = {}

    def record_repair(self, repair: str, *, is_widening: bool = False) -> None:
        self.repairs[repair] = None
        self._widening_count += is_widening

    def rewrite_schema(self, schema: Any, active_pointers: tuple[str, ...], depth: int) -> Any:
        """Simplify `schema`. `active_pointers` are the references that are being inlined."""
        if isinstance(schema, bool):
            return schema
        if "$ref" in schema and self._ignores_ref_siblings and depth:
            schema = {
                keyword: value
                for keyword, value in schema.items()
                if keyword == "$ref" or keyword in _ANNOTATION_KEYWORDS
            }
        simplified = self._rewrite_keywords(schema, active_pointers, depth)
        if isinstance(simplified.get("items"), list):
            simplified["prefixItems"] = simplified["items"]
            simplified["items"] = simplified.pop("additionalItems", True)
            self.record_repair("converted a list of `items` to `prefixItems`")
        if "$ref" in schema:
            self._widening_count += bool(simplified.keys() - _ANNOTATION_KEYWORDS)
            inlined = self._inline_reference(schema["$ref"], active_pointers, depth)
            simplified = _intersect_schemas(inlined, simplified)
        types = simplified.get("type")
        is_array = types == "array" or (isinstance(types, list) and "array" in types)
        if is_array and not isinstance(simplified.get("items"), dict):
            _add_items(simplified)
            self.record_repair("added `items` to an array")
        return simplified

    def _rewrite_keywords(self, schema: Json, active_pointers: tuple[str, ...], depth: int) -> Json:
        """Rewrite every keyword of `schema` except `$ref`, which is omitted."""
        simplified: Json = {}
        widened_keywords = set()
        for keyword, value in schema.items():
            if keyword not in _REWRITTEN_KEYWORDS:
                simplified[keyword] = value
                continue
            previous_count = self._widening_count
            if keyword in _DEFINITION_KEYWORDS:
                self.record_repair(f"inlined `{keyword}`")
            elif keyword in _UNSUPPORTED_KEYWORDS:
                self.record_repair(f"removed `{keyword}`", is_widening=True)
            elif keyword != "$ref":
                simplified[keyword] = self._rewrite_value(
                    keyword, value, active_pointers, depth + 1
                )
            if self._widening_count > previous_count:
                widened_keywords.add(keyword)
        _remove_inverting_keywords(simplified, widened_keywords)
        return simplified

    def _rewrite_value(
        self, keyword: str, value: Any, active_pointers: tuple[str, ...], depth: int
    ) -> Any:
        if keyword in SCHEMA_MAP_KEYWORDS:
            return {
                name: self.rewrite_schema(child, active_pointers, depth)
                for name, child in value.items()
            }
        if keyword in APPLICATOR_KEYWORDS:
            if isinstance(value, list):
                return [self.rewrite_schema(child, active_pointers, depth) for child in value]
            return self.rewrite_schema(value, active_pointers, depth)
        if not isinstance(value, list):
            return value
        # `keyword` is `required` or `type`.
        unique_values = _remove_duplicates(value)
        if unique_values != value:
            self.record_repair(f"removed duplicates from `{keyword}`")
        return unique_values

    def _inline_reference(
        self, reference: Any, active_pointers: tuple[str, ...], depth: int
    ) -> Json:
        if (resolved := resolve_reference(self._root, reference)) is None:
            self.record_repair(
                "replaced a `$ref` to an external schema with any value", is_widening=True
            )
            return {}
        pointer, target = resolved
        if not isinstance(target, dict):
            self.record_repair("inlined `$ref`")
            return {} if target else {"not": {}}
        if (
            pointer not in active_pointers
            and depth < _MAX_INLINE_DEPTH
            and self._remaining_bytes > 0
        ):
            self._remaining_bytes -= len(encode(target))
            self.record_repair("inlined `$ref`")
        else:
            self.record_repair(
                "truncated a `$ref` that is recursive or too large", is_widening=True
            )
            name = re.sub(r".*/", "", pointer) or "the arguments"
            type_keyword = {"type": target["type"]} if "type" in target else {}
            target = {**type_keyword, "description": f"Shaped like {name}"}
        if not _DEFINITION_POINTER.fullmatch(pointer):
            # The pointer may refer to a value that was not checked as a schema.
            target = remove_malformed_keywords(target, [])
        inlined: Json = self.rewrite_schema(target, (*active_pointers, pointer), depth + 1)
        return {key: value for key, value in inlined.items() if key not in ("$id", "$anchor")}


def _remove_inverting_keywords(schema: Json, widened_keywords: set[str]) -> None:
    """Under these keywords, a subschema that accepts more can make `schema` accept less."""
    if "not" in widened_keywords:
        del schema["not"]
    if "if" in widened_keywords:
        for keyword in ("if", "then", "else"):
            schema.pop(keyword, None)
    if "contains" in widened_keywords:
        schema.pop("maxContains", None)
    if "oneOf" in widened_keywords:
        schema.setdefault("anyOf", schema.pop("oneOf"))


def _add_items(schema: Json) -> None:
    prefix_items = schema.get("prefixItems", [])
    if schema.get("items") is False:
        schema["maxItems"] = min(len(prefix_items), schema.get("maxItems", len(prefix_items)))
    is_closed_tuple = prefix_items and 0 <= schema.get("maxItems", -1) <= len(prefix_items)
    schema["items"] = _union_schemas(prefix_items) if is_closed_tuple else {}


def _flatten_schema(schema: Any) -> Json:
    """Return one object schema that accepts all that `schema` does, and describes its branches."""
    if not isinstance(schema, dict):
        return {}
    flattened = {key: value for key, value in schema.items() if key not in _FORBIDDEN_ROOT_KEYWORDS}
    for subschema in schema.get("allOf", ()):
        flattened = _intersect_schemas(_flatten_schema(subschema), flattened)
    for keyword in ("anyOf", "oneOf"):
        if branches := [_flatten_schema(branch) for branch in schema.get(keyword, ())]:
            flattened = _intersect_schemas(_merge_branches(branches), flattened)
            choices = "; or ".join(dict.fromkeys(map(_describe_branch, branches)))
            choice_text = truncate_text(f"Give {choices}.", 1000)
            flattened["description"] = f"{flattened.get('description', '')} {choice_text}".strip()
    if conditional := [_flatten_schema(schema[key]) for key in ("then", "else") if key in schema]:
        properties = _merge_branches([*conditional, {}])["properties"]
        flattened["properties"] = {**properties, **flattened.get("properties", {})}
    return flattened


def _merge_branches(branches: list[Json]) -> Json:
    schemas_by_name: dict[str, list[Any]] = {}
    for branch in branches:
        for name, subschema in branch.get("properties", {}).items():
            schemas_by_name.setdefault(name, []).append(subschema)
    for name, schemas in schemas_by_name.items():
        for branch in branches:
            # A branch that does not declare the property may accept any value for it.
            additional_schema = "patternProperties" in branch or branch.get(
                "additionalProperties", True
            )
            if additional_schema is not False and name not in branch.get("properties", {}):
                schemas.append(additional_schema)
    merged: Json = {
        "properties": {name: _union_schemas(schemas) for name, schemas in schemas_by_name.items()}
    }
    required_lists = [branch.get("required", []) for branch in branches]
    common_names = set(required_lists[0]).intersection(*required_lists)
    if required := [name for name in required_lists[0] if name in common_names]:
        merged["required"] = required
    return merged


def _describe_branch(branch: Json) -> str:
    discriminators = {
        name: f"{name}={encode(values[0]).decode()}"
        for name, subschema in branch.get("properties", {}).items()
        if len(values := _list_allowed_values(subschema)) == 1
    }
    required_names = [name for name in branch.get("required", ()) if name not in discriminators]
    return ", ".join([*discriminators.values(), *required_names]) or "any of the fields"


def _union_schemas(schemas: list[Any]) -> Any:
    unique_schemas = _remove_duplicates(
        [schema if isinstance(schema, dict) else {} for schema in schemas]
    )
    if len(unique_schemas) == 1:
        return unique_schemas[0]
    if not all(map(_list_allowed_values, unique_schemas)):
        return {"anyOf": unique_schemas}
    values = _remove_duplicates(
        [value for schema in unique_schemas for value in _list_allowed_values(schema)]
    )
    type_keyword = {"type": "string"} if all(isinstance(value, str) for value in values) else {}
    description = " ".join(
        dict.fromkeys(schema["description"] for schema in unique_schemas if "description" in schema)
    )
    return {**type_keyword, "enum": values, **({"description": description} if description else {})}


def _intersect_schemas(base: Json, overlay: Json) -> Json:
    """Return a schema that accepts at least every value that `base` and `overlay` both accept."""
    merged = dict(base)
    for group in _KEYWORD_GROUPS:
        if not group.isdisjoint(overlay):
            merged = {key: value for key, value in merged.items() if key not in group}
    merged |= overlay
    if "properties" in base and "properties" in overlay:
        merged["properties"] = properties = dict(base["properties"])
        for name, subschema in overlay["properties"].items():
            are_both_objects = isinstance(subschema, dict) and isinstance(
                properties.get(name), dict
            )
            properties[name] = (
                _intersect_schemas(properties[name], subschema) if are_both_objects else subschema
            )
    if "required" in base and "required" in overlay:
        merged["required"] = _remove_duplicates(base["required"] + overlay["required"])
    return merged


def _list_allowed_values(schema: Any) -> list[Any]:
    if not isinstance(schema, dict):
        return []
    return [schema["const"]] if "const" in schema else list(schema.get("enum", ()))


def _remove_duplicates(values: list[Any]) -> list[Any]:
    return list({encode(value): value for value in values}.values())
