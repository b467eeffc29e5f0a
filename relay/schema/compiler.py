"""Compiles a source's JSON Schema so that validation fetches nothing and takes bounded time.

Only the boolean API of jsonschema-rs is used, because its error reports grow exponentially with
nested `anyOf`. The library is large, so it is imported on first use.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from relay.protocol.jsonrpc import Json, decode, encode

if TYPE_CHECKING:
    from jsonschema_rs import ValidatorMap

Predicate = Callable[[Any], bool]

# Keywords whose value is a subschema or a list of subschemas.
APPLICATOR_KEYWORDS = {
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
}
# Keywords whose value maps names to subschemas.
SCHEMA_MAP_KEYWORDS = {
    "properties",
    "patternProperties",
    "dependentSchemas",
    "$defs",
    "definitions",
}

_MAX_SCHEMA_BYTES = 256 << 10
_MAX_REFERENCES = 1_000
# Patterns run in linear time, but a large one still takes microseconds per character, and
# milliseconds to compile. The budget and the compile cost are in characters.
_PATTERN_BUDGET = 20_000
_PATTERN_COMPILE_COST = 200
_MAX_PATTERN_LENGTH = 500
_MAX_COMPILED_PATTERN_BYTES = 96 << 10
# Many schemas declare no draft, or the wrong one.
_DRAFTS = (
    "https://json-schema.org/draft/2020-12/schema",
    "http://json-schema.org/draft-07/schema#",
    "http://json-schema.org/draft-04/schema#",
)


class CompiledSchema:
    """Predicates for a schema and its subschemas. An uncompilable schema accepts any value."""

    def __init__(self, schema: Json) -> None:
        self.schema = schema
        self._root_predicate: Predicate = _accept_any
        self._keyword_predicates: dict[tuple[str, str], Predicate] = {}
        self._pattern_matcher = _PatternMatcher()
        self._key_patterns: list[str] = []
        if (
            len(text := encode(schema)) > _MAX_SCHEMA_BYTES
            or text.count(b'"$ref"') > _MAX_REFERENCES
        ):
            return
        if b'"patternProperties"' in text:
            self._key_patterns = _list_key_patterns(schema)
        if not _is_within_pattern_budget(self._key_patterns):
            return
        if b'"nullable"' in text:
            schema = _expand_nullable(decode(text))
        import jsonschema_rs

        for draft in dict.fromkeys((str(schema.get("$schema", _DRAFTS[0])), *_DRAFTS)):
            self.schema = {**schema, "$schema": draft}
            with suppress(ValueError, jsonschema_rs.ReferencingError):
                self._root_predicate = jsonschema_rs.validator_for(
                    self.schema, **self._create_options()
                ).is_valid
                return

    def is_valid(self, value: Any) -> bool:
        """Validate a new `value`. Call `reset_pattern_budget` after the last check on it."""
        pattern_count = len(self._key_patterns)
        if pattern_count and _count_key_characters(value) * pattern_count > _PATTERN_BUDGET:
            return True
        return self._root_predicate(value)

    def reset_pattern_budget(self) -> None:
        if self._pattern_matcher.match_cache or self._pattern_matcher.has_skipped_pattern:
            self._pattern_matcher.reset()

    @property
    def has_skipped_pattern(self) -> bool:
        """Whether a pattern was assumed to match, which `not` or `if` could invert."""
        return self._pattern_matcher.has_skipped_pattern

    def get_subschema_predicate(self, pointer: str) -> Predicate:
        """Return the predicate for the subschema at `pointer`, after `is_valid` has failed."""
        validator = self._subschema_validators.get(f"#{pointer}")
        return validator.is_valid if validator else _accept_any

    def get_keyword_predicate(self, pointer: str, keyword: str, keyword_value: Any) -> Predicate:
        """Return the predicate for one non-applicator `keyword` of the schema at `pointer`."""
        if keyword == "pattern":
            return lambda value: self._pattern_matcher.match(keyword_value, value)
        if (predicate := self._keyword_predicates.get((pointer, keyword))) is None:
            predicate = self._keyword_predicates[pointer, keyword] = (
                _compile_standalone({keyword: keyword_value}) or _accept_any
            )
        return predicate

    @functools.cached_property
    def _subschema_validators(self) -> "ValidatorMap":
        import jsonschema_rs

        return jsonschema_rs.validator_map_for(self.schema, **self._create_options())

    def _create_options(self) -> Json:
        match = self._pattern_matcher.match

        class PatternKeyword:
            def __init__(self, parent_schema: Json, value: Any, schema_path: object) -> None:
                self.pattern = value

            def validate(self, instance: Any) -> None:
                if not match(self.pattern, instance):
                    raise ValueError

        return {**_create_base_options(), "keywords": {"pattern": PatternKeyword}}


class _PatternMatcher:
    """Matches patterns within a budget per value.

    A pattern that exceeds the budget or uses lookaround is assumed to match.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        # The search for issues repeats each match, and must get the same results.
        self.match_cache: dict[tuple[str, str], bool] = {}
        self.has_skipped_pattern = False
        self._compiled_patterns: set[str] = set()
        self._remaining_budget = _PATTERN_BUDGET

    def match(self, pattern: Any, text: Any) -> bool:
        if not isinstance(text, str) or not isinstance(pattern, str):
            return True
        if len(text) < _PATTERN_BUDGET and (pattern, text) in self.match_cache:
            return self.match_cache[pattern, text]
        cost = len(text) + (
            1 if pattern in self._compiled_patterns else _PATTERN_COMPILE_COST + len(pattern)
        )
        if cost <= self._remaining_budget and len(pattern) <= _MAX_PATTERN_LENGTH:
            self._remaining_budget -= cost
            self._compiled_patterns.add(pattern)
            if predicate := _compile_pattern(pattern):
                is_match = self.match_cache[pattern, text] = predicate(text)
                return is_match
        self.has_skipped_pattern = True
        return True


def is_valid_schema(schema: Any) -> bool:
    """Whether a client could compile `schema`. False also if it is too expensive to check."""
    if not isinstance(schema, dict) or len(encode(schema)) > _MAX_SCHEMA_BYTES:
        return isinstance(schema, bool)
    patterns = {
        str(subschema["pattern"]) for subschema in iter_subschemas(schema) if "pattern" in subschema
    }
    if not _is_within_pattern_budget([*patterns, *_list_key_patterns(schema)]):
        return False
    import jsonschema_rs

    options = jsonschema_rs.FancyRegexOptions(size_limit=_MAX_COMPILED_PATTERN_BYTES)
    try:
        jsonschema_rs.validator_for(schema, offline=True, pattern_options=options)
    except (ValueError, jsonschema_rs.ReferencingError):
        return False
    return True


def iter_subschemas(schema: Any) -> Iterator[Json]:
    """Yield `schema` and all of its subschemas."""
    pending = [schema]
    while pending:
        if isinstance(subschema := pending.pop(), list):
            pending += subschema
        elif isinstance(subschema, dict):
            yield subschema
            for key, value in subschema.items():
                if key in APPLICATOR_KEYWORDS:
                    pending.append(value)
                elif key in SCHEMA_MAP_KEYWORDS and isinstance(value, dict):
                    pending += value.values()


def resolve_reference(root: Json, reference: Any) -> tuple[str, Any] | None:
    """Return the JSON Pointer and target of a `$ref`, or None if it is not within `root`."""
    if not isinstance(reference, str) or not reference.startswith("#"):
        return None
    pointer = unquote(reference[1:])
    anchor, *segments = pointer.split("/")
    target: Any = root
    try:
        for segment in segments:
            segment = segment.replace("~1", "/").replace("~0", "~")
            target = target[int(segment) if isinstance(target, list) else segment]
    except (LookupError, TypeError, ValueError):
        return None
    return (pointer, target) if not anchor and isinstance(target, dict | bool) else None


@functools.lru_cache(64)
def _compile_pattern(pattern: str) -> Predicate | None:
    return _compile_standalone({"pattern": pattern})


def _compile_standalone(schema: Json) -> Predicate | None:
    import jsonschema_rs

    try:
        return jsonschema_rs.validator_for(schema, **_create_base_options()).is_valid
    except ValueError:
        return None


def _create_base_options() -> Json:
    from jsonschema_rs import RegexOptions

    regex_options = RegexOptions(
        size_limit=_MAX_COMPILED_PATTERN_BYTES, dfa_size_limit=_MAX_COMPILED_PATTERN_BYTES
    )
    return {"offline": True, "validate_formats": False, "pattern_options": regex_options}


def _expand_nullable(schema: Json) -> Json:
    """Rewrite OpenAPI's `nullable` in place. It is not JSON Schema, but Ajv supports it."""
    for subschema in iter_subschemas(schema):
        if subschema.get("nullable") is True and subschema.get("type", "null") != "null":
            type_names = (
                subschema["type"] if isinstance(subschema["type"], list) else [subschema["type"]]
            )
            subschema["type"] = type_names if "null" in type_names else [*type_names, "null"]
    return schema


def _list_key_patterns(schema: Json) -> list[str]:
    pattern_maps = (subschema.get("patternProperties") for subschema in iter_subschemas(schema))
    return [
        pattern
        for pattern_map in pattern_maps
        if isinstance(pattern_map, dict)
        for pattern in pattern_map
    ]


def _is_within_pattern_budget(patterns: list[str]) -> bool:
    cost = sum(_PATTERN_COMPILE_COST + len(pattern) for pattern in patterns)
    return cost <= _PATTERN_BUDGET and all(
        len(pattern) <= _MAX_PATTERN_LENGTH for pattern in patterns
    )


def _count_key_characters(value: Any) -> int:
    if isinstance(value, dict):
        return sum(map(len, value)) + sum(map(_count_key_characters, value.values()))
    return sum(map(_count_key_characters, value)) if isinstance(value, list) else 0


def _accept_any(value: Any) -> bool:
    return True
