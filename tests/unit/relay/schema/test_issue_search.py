"""The search for validation issues does a bounded amount of work."""

import jsonschema_rs

from relay.schema import compiler
from relay.schema.validator import ArgumentValidator


def test_issue_search_in_large_recursive_value_evaluates_few_subschemas(monkeypatch):
    children = {"type": "array", "items": {"$ref": "#/$defs/node"}}
    branches = [{"properties": {"children": children, "kind": {"const": n}}} for n in range(8)]
    schema = {
        "properties": {"tree": {"$ref": "#/$defs/node"}},
        "$defs": {"node": {"anyOf": branches}},
    }
    tree = {"children": [{"kind": 0}] * 100_000 + [{"kind": "invalid"}], "kind": 7}
    for _ in range(10):
        tree = {"children": [tree], "kind": 7}
    tested_pointers, get_predicate = [], compiler.CompiledSchema.get_subschema_predicate
    monkeypatch.setattr(
        compiler.CompiledSchema,
        get_predicate.__name__,
        lambda self, pointer: tested_pointers.append(pointer) or get_predicate(self, pointer),
    )
    assert not jsonschema_rs.is_valid(schema, {"tree": tree})
    assert [issue.path for issue in ArgumentValidator(schema).list_issues({"tree": tree})] == [
        ("tree",)
    ]
    assert len(tested_pointers) <= 2
