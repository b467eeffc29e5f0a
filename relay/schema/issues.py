"""Explains why a value fails its schema, with a path and a message for each issue."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from relay.protocol.jsonrpc import Json, encode
from relay.schema.compiler import CompiledSchema, iter_subschemas, resolve_reference
from relay.util.text import truncate_text

ValuePath = tuple[str | int, ...]

_TYPE_DESCRIPTIONS = {
    "string": "a string",
    "number": "a number",
    "integer": "an integer",
    "boolean": "true or false",
    "array": "an array",
    "object": "an object",
    "null": "null",
}
_CONSTRAINT_MESSAGES = {
    "minimum": "should be at least {}",
    "maximum": "should be at most {}",
    "exclusiveMinimum": "should be more than {}",
    "exclusiveMaximum": "should be less than {}",
    "multipleOf": "should be a multiple of {}",
    "minLength": "should have a length of at least {}",
    "maxLength": "should have a length of at most {}",
    "pattern": "should match the pattern {}",
    "minItems": "should have at least {} item(s)",
    "maxItems": "should have at most {} item(s)",
    "uniqueItems": "should contain no duplicate items",
    "minProperties": "should have at least {} field(s)",
    "maxProperties": "should have at most {} field(s)",
}
_NON_VALIDATING_KEYWORDS = ("$schema", "$defs", "definitions", "title", "description")
_REQUIRED_MESSAGE = "is required"
_MAX_DEPTH = 80
_MAX_STEPS = 5_000
# Testing a value costs about its node count times the number of alternatives in the schema.
_MAX_TEST_COST = 2_000_000


class ValidationIssue(NamedTuple):
    path: ValuePath
    message: str
    # Descriptions of the allowed types or values, for a `type`, `const` or `enum` mismatch.
    expected: tuple[str, ...] = ()
    # The value, if it is a string and the schema allows no string.
    text: str | None = None


class _SchemaNode(NamedTuple):
    pointer: str
    schema: Any
    depth: int = 0

    def get_child(self, *segments: str | int) -> "_SchemaNode":
        pointer, schema = self.pointer, self.schema
        for segment in segments:
            pointer += "/" + str(segment).replace("~", "~0").replace("/", "~1")
            schema = schema[segment]
        return _SchemaNode(pointer, schema, self.depth + 1)

    def list_children(self, keyword: str) -> list["_SchemaNode"]:
        subschemas = self.schema.get(keyword)
        count = len(subschemas) if isinstance(subschemas, list) else 0
        return [self.get_child(keyword, index) for index in range(count)]


def find_issues(compiled: CompiledSchema, value: Any) -> Iterator[ValidationIssue]:
    """Yield the issues of `value`, for which `compiled.is_valid` must have returned False."""
    return _IssueFinder(compiled, value).explain_failure(
        _SchemaNode("", compiled.schema), value, ()
    )


class _IssueFinder:
    """Descends only into the subschemas that fail, for a bounded number of steps."""

    def __init__(self, compiled: CompiledSchema, root_value: Any) -> None:
        self._compiled = compiled
        self._remaining_steps = _MAX_STEPS
        self._reference_issues: dict[tuple[str, ValuePath], list[ValidationIssue]] = {}
        self._node_counts: dict[int, int] = {}
        self._alternative_count = _count_alternatives(compiled.schema)
        self._remaining_cost = max(_MAX_TEST_COST, 4 * self._count_nodes(root_value))

    def find_issues(
        self, node: _SchemaNode, value: Any, path: ValuePath
    ) -> Iterator[ValidationIssue]:
        if not self._is_valid(node, value):
            yield from self.explain_failure(node, value, path)

    def explain_failure(
        self, node: _SchemaNode, value: Any, path: ValuePath
    ) -> Iterator[ValidationIssue]:
        issue = None
        self._remaining_steps -= 1
        if isinstance(node.schema, dict) and node.depth < _MAX_DEPTH and self._remaining_steps > 0:
            for issue in self._find_keyword_issues(node, value, path):
                yield issue
        if issue is None and not self._compiled.has_skipped_pattern:
            yield ValidationIssue(path, _describe_schema(node.schema))

    def _is_valid(self, node: _SchemaNode, value: Any) -> bool:
        """True also when the step budget is exhausted, so that no false issue is reported."""
        if isinstance(value, dict | list):
            self._remaining_cost -= self._count_nodes(value) * self._alternative_count
            if self._remaining_cost < 0:
                self._remaining_steps = 0
        return self._remaining_steps <= 0 or self._compiled.get_subschema_predicate(node.pointer)(
            value
        )

    def _count_nodes(self, value: Any) -> int:
        if id(value) not in self._node_counts:
            text = encode(value)
            self._node_counts[id(value)] = 1 + text.count(b",") + text.count(b":")
        return self._node_counts[id(value)]

    def _find_keyword_issues(
        self, node: _SchemaNode, value: Any, path: ValuePath
    ) -> Iterator[ValidationIssue]:
        schema = node.schema
        for keyword in ("const", "enum", "type"):
            if self._violates_keyword(node, keyword, value):
                yield _create_mismatch_issue(keyword, schema[keyword], value, path)
                return
        for keyword, template in _CONSTRAINT_MESSAGES.items():
            if self._violates_keyword(node, keyword, value):
                yield ValidationIssue(path, template.format(_format_value(schema[keyword])))
        if isinstance(value, dict):
            yield from self._find_property_issues(node, value, path)
        elif isinstance(value, list):
            yield from self._find_item_issues(node, value, path)
        if target := resolve_reference(self._compiled.schema, schema.get("$ref")):
            yield from self._find_reference_issues(
                _SchemaNode(*target, node.depth + 1), value, path
            )
        subschemas = node.list_children("allOf")
        if "if" in schema:
            branch = "then" if self._is_valid(node.get_child("if"), value) else "else"
            if branch in schema and not self._compiled.has_skipped_pattern:
                subschemas.append(node.get_child(branch))
        for subschema in subschemas:
            yield from self.find_issues(subschema, value, path)
        for keyword in ("anyOf", "oneOf"):
            yield from self._find_closest_branch_issues(node.list_children(keyword), value, path)

    def _find_reference_issues(
        self, node: _SchemaNode, value: Any, path: ValuePath
    ) -> list[ValidationIssue]:
        """Memoized, because many references can point to one subschema."""
        if (key := (node.pointer, path)) not in self._reference_issues:
            self._reference_issues[key] = []
            self._reference_issues[key] = list(dict.fromkeys(self.find_issues(node, value, path)))
        return self._reference_issues[key]

    def _violates_keyword(self, node: _SchemaNode, keyword: str, value: Any) -> bool:
        if keyword not in node.schema:
            return False
        return not self._compiled.get_keyword_predicate(
            node.pointer, keyword, node.schema[keyword]
        )(value)

    def _find_property_issues(
        self, node: _SchemaNode, value: Json, path: ValuePath
    ) -> Iterator[ValidationIssue]:
        schema = node.schema
        properties = schema.get("properties", {})
        for name in schema.get("required", ()):
            if name not in value:
                yield ValidationIssue(
                    (*path, name), _REQUIRED_MESSAGE + _format_type_hint(properties.get(name))
                )
        additional_schema = (
            True if "patternProperties" in schema else schema.get("additionalProperties", True)
        )
        for name, property_value in value.items():
            if name in properties:
                yield from self.find_issues(
                    node.get_child("properties", name), property_value, (*path, name)
                )
            elif additional_schema is False and self._remaining_steps > 0:
                self._remaining_steps -= 1
                hint = (
                    f"the fields are {truncate_text(', '.join(properties), 300)}"
                    if properties
                    else "it has none"
                )
                yield ValidationIssue((*path, name), f"is not a known field ({hint})")
            elif isinstance(additional_schema, dict):
                yield from self.find_issues(
                    node.get_child("additionalProperties"), property_value, (*path, name)
                )

    def _find_item_issues(
        self, node: _SchemaNode, value: list[Any], path: ValuePath
    ) -> Iterator[ValidationIssue]:
        prefix_nodes = node.list_children("prefixItems") or node.list_children("items")
        for index, (prefix_node, item) in enumerate(zip(prefix_nodes, value, strict=False)):
            yield from self.find_issues(prefix_node, item, (*path, index))
        if isinstance(node.schema.get("items"), dict | bool) and self._remaining_steps > 0:
            items_node = node.get_child("items")
            is_valid_item = self._compiled.get_subschema_predicate(items_node.pointer)
            for index in range(len(prefix_nodes), len(value)):
                if not is_valid_item(value[index]):
                    yield from self.explain_failure(items_node, value[index], (*path, index))
                    if self._remaining_steps <= 0:
                        return

    def _find_closest_branch_issues(
        self, branches: list[_SchemaNode], value: Any, path: ValuePath
    ) -> Iterator[ValidationIssue]:
        """Yield the issues of the branch that `value` is closest to matching."""
        if not branches or any(self._is_valid(branch, value) for branch in branches):
            return
        branch_issues = [
            list(islice(self.explain_failure(branch, value, path), 50)) for branch in branches
        ]
        if not all(branch_issues) or self._remaining_steps <= 0:
            return
        if len(branch_issues) > 1 and (
            merged_issue := _merge_mismatch_issues(branch_issues, value, path)
            or _merge_required_issues(branch_issues)
        ):
            yield merged_issue
        else:
            yield from min(
                branch_issues,
                key=lambda issues: sum(_get_issue_weight(issue, path) for issue in issues),
            )


def _count_alternatives(schema: Json) -> int:
    branch_lists = (
        subschema.get(keyword)
        for subschema in iter_subschemas(schema)
        for keyword in ("anyOf", "oneOf")
    )
    return max(
        (len(branches) for branches in branch_lists if isinstance(branches, list) and branches),
        default=1,
    )


def get_value_at(value: Any, path: ValuePath) -> Any:
    for segment in path:
        value = value[segment]
    return value


def _merge_mismatch_issues(
    branch_issues: list[list[ValidationIssue]], value: Any, path: ValuePath
) -> ValidationIssue | None:
    """If every branch has a type or value mismatch at one path, list all expected values."""
    mismatch_maps = [
        {issue.path: issue for issue in issues if issue.expected} for issues in branch_issues
    ]
    shared_path = next(
        (
            shared_path
            for shared_path in mismatch_maps[0]
            if all(shared_path in mismatches for mismatches in mismatch_maps)
        ),
        None,
    )
    if shared_path is None:
        return None
    shared_issues = [mismatches[shared_path] for mismatches in mismatch_maps]
    expected = tuple(
        dict.fromkeys(description for issue in shared_issues for description in issue.expected)
    )
    text = shared_issues[0].text if all(issue.text is not None for issue in shared_issues) else None
    return ValidationIssue(
        shared_path,
        _describe_mismatch(expected, get_value_at(value, shared_path[len(path) :])),
        expected,
        text,
    )


def _merge_required_issues(branch_issues: list[list[ValidationIssue]]) -> ValidationIssue | None:
    """If every branch lacks exactly one required property, list all of those properties."""
    if not all(
        len(issues) == 1 and issues[0].message.startswith(_REQUIRED_MESSAGE)
        for issues in branch_issues
    ):
        return None
    first_path, *other_paths = dict.fromkeys(issues[0].path for issues in branch_issues)
    alternatives = truncate_text(" or ".join(f"`{path[-1]}`" for path in other_paths), 200)
    return (
        ValidationIssue(first_path, f"{_REQUIRED_MESSAGE}, or else {alternatives}")
        if other_paths
        else None
    )


def _get_issue_weight(issue: ValidationIssue, path: ValuePath) -> int:
    """A wrong type or discriminator weighs most: it indicates that another branch was intended."""
    if issue.expected and issue.path == path:
        return 10_000
    if len(issue.expected) == 1 and issue.expected[0] not in _TYPE_DESCRIPTIONS.values():
        return 100
    return 1 if issue.text is not None else 2


def _create_mismatch_issue(
    keyword: str, keyword_value: Any, value: Any, path: ValuePath
) -> ValidationIssue:
    options = (
        keyword_value if isinstance(keyword_value, list) and keyword != "const" else [keyword_value]
    )
    if keyword == "type":
        expected, allows_string = tuple(_TYPE_DESCRIPTIONS[name] for name in options), False
    else:
        expected = tuple(map(_format_value, options[:40]))
        allows_string = any(isinstance(option, str) for option in options)
    text = value if isinstance(value, str) and not allows_string else None
    return ValidationIssue(path, _describe_mismatch(expected, value), expected, text)


def _describe_mismatch(expected: tuple[str, ...], value: Any) -> str:
    expected_text = " or ".join(expected) if len(expected) <= 2 else "one of " + ", ".join(expected)
    container_text = "an object" if isinstance(value, dict) else "an array"
    actual_text = container_text if isinstance(value, dict | list) else _format_value(value, 60)
    return f"should be {truncate_text(expected_text, 500)}, not {actual_text}"


def _describe_schema(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "is not allowed"
    constraints = {
        key: value for key, value in schema.items() if key not in _NON_VALIDATING_KEYWORDS
    }
    return f"should match {_format_value(constraints)}"


def _format_type_hint(schema: Any) -> str:
    if not isinstance(schema, dict):
        return ""
    if "enum" in schema:
        return f" (one of {_format_value(schema['enum'])})"
    description = _TYPE_DESCRIPTIONS.get(str(schema.get("type")))
    return f" ({description})" if description else ""


def _format_value(value: Any, max_length: int = 200) -> str:
    return truncate_text(
        encode(value[:max_length] if isinstance(value, str) else value).decode(), max_length
    )
