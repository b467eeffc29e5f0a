"""Validates a call's arguments against the tool's schema before they are sent to the source."""

import copy
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Raw, Struct

from relay.config.settings import ValidationMode
from relay.protocol import jsonrpc, raw_json
from relay.protocol.json_repair import replace_invalid_unicode
from relay.protocol.jsonrpc import Json
from relay.schema import compiler
from relay.schema.issues import ValidationIssue, ValuePath, find_issues, get_value_at
from relay.schema.walk import SchemaWalker
from relay.util.similarity import find_similar_names
from relay.util.text import join_truncated, truncate_text

_MAX_REPORTED_ISSUES = 5
# Bounds on the search for misspelled properties.
_MAX_OBJECTS = 500
_MAX_UNDECLARED_NAMES = 20
_MIN_SIMILARITY = 0.75
_CONTAINER_TYPES = {"an array", "an object"}
_MAX_ISSUES = 2_000
# JSON text can contain more JSON text.
_MAX_DECODE_ROUNDS = 4
# Keywords that do not affect validity.
_ANNOTATION_KEYWORDS = {
    "title",
    "description",
    "default",
    "examples",
    "format",
    "$schema",
    "contentEncoding",
}
_FLAT_SCHEMA_KEYWORDS = {
    *_ANNOTATION_KEYWORDS,
    "type",
    "properties",
    "required",
    "additionalProperties",
}
# `Raw` is a long string that was left undecoded.
_SCALAR_TYPES = {
    "string": (str, Raw),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
}


class InvalidArgumentsError(Exception):
    """The message names each invalid field and its expected value."""


class FieldIssue(NamedTuple):
    path: ValuePath  # for a missing field, its expected path
    message: str  # without the field's name


class ValidationResult(Struct):
    arguments: Json  # the arguments to send to the source
    notes: list[str]  # for the client, with the call's result


class ArgumentValidator:
    """Compiles its schema on first use. An uncompilable schema accepts any arguments."""

    def __init__(self, schema: Json) -> None:
        self._schema = schema
        self._required_names, self._scalar_types = _analyze_flat_schema(schema)
        self._compiled: compiler.CompiledSchema | None = None

    @cached_property
    def _walker(self) -> SchemaWalker:
        return SchemaWalker(self._schema)

    def validate(self, arguments: Json, validation: ValidationMode = "strict") -> ValidationResult:
        """Return the arguments to send, or raise `InvalidArgumentsError`.

        A value sent as JSON text is decoded where the schema allows no string. `arguments` is not
        modified.
        """
        if validation == "off" or self._passes_fast_check(arguments):
            return ValidationResult(arguments, [])
        arguments, issues, decoded_paths = self._decode_json_texts(
            raw_json.decode_arguments(arguments)
        )
        notes = self._describe_misspellings(arguments)
        fatal_issues = (
            issues if validation == "strict" else self._find_fatal_issues(arguments, issues)
        )
        if fatal_issues:
            raise InvalidArgumentsError(". ".join([_describe_issues(fatal_issues), *notes]) + ".")
        if issues:
            notes.append(
                "the call was sent although its arguments differ from the tool's schema:"
                f" {_describe_issues(issues)}"
            )
        if decoded_paths:
            names = join_truncated(
                ", ", map(_format_field_name, decoded_paths), _MAX_REPORTED_ISSUES
            )
            notes.append(f"decoded the JSON text in {names}, where the schema allows no string")
        return ValidationResult(arguments, notes)

    def list_issues(self, value: Any) -> list[FieldIssue]:
        """Return every issue of `value`, without decoding JSON text, for display in a form."""
        return [FieldIssue(issue.path, issue.message) for issue in self._find_issues(value)]

    def _decode_json_texts(
        self, arguments: Json
    ) -> tuple[Json, list[ValidationIssue], list[ValuePath]]:
        """Return the decoded arguments, their issues, and the paths that were decoded."""
        issues = self._find_issues(arguments)
        decoded_paths: list[ValuePath] = []
        skipped_paths: set[ValuePath] = set()
        for _ in range(_MAX_DECODE_ROUNDS if issues else 0):
            candidates = [issue for issue in issues if issue.path not in skipped_paths]
            decoded, paths = _decode_issue_texts(arguments, candidates)
            if not paths:
                break
            remaining_issues = self._find_issues(decoded)
            # A text that decodes to another invalid value is left unchanged.
            invalid_paths = {
                issue.path for issue in remaining_issues if issue.expected and issue.text is None
            } & {*paths}
            skipped_paths |= invalid_paths
            if not invalid_paths:
                arguments, issues = decoded, remaining_issues
                decoded_paths += paths
        return arguments, issues, list(dict.fromkeys(decoded_paths))

    def _find_fatal_issues(
        self, arguments: Json, issues: list[ValidationIssue]
    ) -> list[ValidationIssue]:
        """Return the issues that lenient validation rejects."""
        properties = self._schema.get("properties", {})
        # Schema generators list a property with a default as required, and the source supplies it.
        missing_names = {
            name
            for name in self._schema.get("required", ())
            if name not in arguments
            and not (isinstance(properties.get(name), dict) and "default" in properties[name])
        }

        def is_fatal(name: str, issue: ValidationIssue) -> bool:
            if not isinstance(arguments.get(name), str | int | float):
                return name in missing_names
            expected_types = set(issue.expected) - {"null"}
            return bool(expected_types) and expected_types <= _CONTAINER_TYPES

        return [
            issue
            for issue in issues
            if len(issue.path) == 1 and is_fatal(str(issue.path[0]), issue)
        ]

    def _describe_misspellings(self, arguments: Json) -> list[str]:
        notes: dict[str, str | None] = {}
        for path, value, declared in islice(self._walker.walk_objects(arguments), _MAX_OBJECTS):
            if not declared or value.keys() <= declared:
                continue
            for name in value:
                if name in declared or name in notes or len(notes) >= _MAX_UNDECLARED_NAMES:
                    continue
                unused_names = (other for other in declared if other not in value)
                notes[name] = None
                for similar_name in find_similar_names(name, unused_names, 1, _MIN_SIMILARITY):
                    notes[name] = (
                        f"{_format_field_name((*path, name))} is not in the tool's schema,"
                        f" which has the similar property `{truncate_text(similar_name, 60)}`"
                    )
        return [note for note in notes.values() if note][:_MAX_REPORTED_ISSUES]

    def _passes_fast_check(self, arguments: Json) -> bool:
        """Most calls pass this check, which avoids loading the large validation library."""
        for key, value in arguments.items():
            if type(value) not in self._scalar_types.get(key, ()):
                return False
        return self._required_names is not None and self._required_names <= arguments.keys()

    def _find_issues(self, value: Any) -> list[ValidationIssue]:
        if (compiled := self._compiled) is None:
            compiled = self._compiled = compiler.CompiledSchema(self._schema)
        try:
            if compiled.is_valid(value):
                return []
            return list(dict.fromkeys(islice(find_issues(compiled, value), _MAX_ISSUES)))
        finally:
            compiled.reset_pattern_budget()


def _analyze_flat_schema(schema: Json) -> tuple[set[str] | None, dict[str, tuple[type, ...]]]:
    """Return the required names and the Python types of the properties that declare only a type.

    The required names are None if `schema` is not a flat object schema.
    """
    properties, required = schema.get("properties", {}), schema.get("required", [])
    is_flat = schema.keys() <= _FLAT_SCHEMA_KEYWORDS and schema.get("type", "object") == "object"
    if not (is_flat and isinstance(properties, dict) and isinstance(required, list)):
        return None, {}
    return set(map(str, required)), {
        key: _SCALAR_TYPES.get(str(subschema.get("type")), ())
        for key, subschema in properties.items()
        if isinstance(subschema, dict) and subschema.keys() - _ANNOTATION_KEYWORDS == {"type"}
    }


def _decode_issue_texts(
    arguments: Json, issues: list[ValidationIssue]
) -> tuple[Json, list[ValuePath]]:
    copies: dict[ValuePath, Any] = {}
    paths = []
    for issue in issues:
        if issue.text is None or not issue.path:
            continue
        try:
            value = _decode_json_text(issue.text, len(issue.path))
        except (ValueError, RecursionError, jsonrpc.InvalidMessageError):
            continue
        for end in range(len(issue.path)):
            if (parent_path := issue.path[:end]) not in copies:
                copies[parent_path] = copy.copy(get_value_at(arguments, parent_path))
                if parent_path:
                    copies[parent_path[:-1]][parent_path[-1]] = copies[parent_path]
        copies[issue.path[:-1]][issue.path[-1]] = value
        paths.append(issue.path)
    return copies.get((), arguments), paths


def _decode_json_text(text: str, depth: int) -> Any:
    data = replace_invalid_unicode(text.encode()) if "\\u" in text else text.encode()
    if isinstance(value := jsonrpc.decode(data), str) and not value.startswith(("{", "[")):
        raise ValueError("still a string")
    if isinstance(value, dict | list):
        # The nesting limit also applies to JSON that was encoded in a string.
        jsonrpc.parse_message(
            b'{"params":{"arguments":%b%b%b}}' % (b"[" * depth, data, b"]" * depth)
        )
    return value


def _describe_issues(issues: list[ValidationIssue]) -> str:
    return join_truncated(
        "; ",
        (f"{_format_field_name(issue.path)} {issue.message}" for issue in issues),
        _MAX_REPORTED_ISSUES,
    )


def _format_field_name(path: ValuePath) -> str:
    name = "".join(
        f"[{segment}]" if isinstance(segment, int) else f".{segment[:60]}" for segment in path
    )
    return f"`{truncate_text(name.removeprefix('.'), 200)}`" if path else "The arguments"
