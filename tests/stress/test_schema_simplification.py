"""A simplified schema never rejects arguments that the source's own schema accepts."""

import jsonschema_rs
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.schemas import (
    create_object_schema,
    json_schemas,
    json_values,
    simplify_input_schema,
)


@settings(max_examples=1500)
@given(json_schemas, st.booleans(), st.lists(json_values, min_size=8, max_size=8))
def test_simplify_accepts_every_object_that_original_accepts(schema, is_nested, samples):
    recursive = create_object_schema(
        a={"$ref": "#/$defs/d"}, b={"type": "array", "prefixItems": [{"const": 1}]}
    )
    original = {
        **(create_object_schema(a=schema) if is_nested else schema),
        "$defs": {"d": recursive},
    }
    accepts_original = jsonschema_rs.validator_for(original).is_valid
    accepts_published = jsonschema_rs.validator_for(simplify_input_schema(original)).is_valid
    for value in (*samples, *({name: sample} for name in "ab" for sample in samples)):
        if isinstance(value, dict) and accepts_original(value):
            assert accepts_published(value), value
