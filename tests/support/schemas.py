"""Schema helpers, and Hypothesis strategies for small JSON values and schemas that match them."""

import copy

from hypothesis import strategies as st

from relay.config.client_profile import ClientProfile
from relay.core.adapt.schemas import adapt_tool

SIMPLIFYING_PROFILE = ClientProfile(needs_simplified_schemas=True)

_property_names = st.sampled_from(["a", "b", "c/~"])
_scalars = st.sampled_from([None, True, 0, 1, 2.5, "", "x", "1", "[]"])
json_values = st.recursive(
    _scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_property_names, inner),
    max_leaves=6,
)

_LEAF_SCHEMAS = [
    *({"type": name} for name in ("string", "integer", "array", "object", ["null", "boolean"])),
    *({"const": "x"}, {"const": 1}, {"enum": ["x", 1]}, {"minimum": 1}, {"pattern": "^x"}),
    *({"required": ["a"]}, {"required": ["b"]}, {"minItems": 1}, {"$ref": "#/$defs/d"}, {}),
]


def _extend_schema(inner):
    inner |= st.booleans()
    subschema_lists = st.lists(inner, min_size=1, max_size=3)
    keywords = st.one_of(
        st.tuples(st.just("properties"), st.dictionaries(_property_names, inner)),
        st.tuples(st.sampled_from(["allOf", "anyOf", "oneOf", "prefixItems"]), subschema_lists),
        st.tuples(st.sampled_from(["items", "additionalProperties", "not", "if", "then"]), inner),
    )
    return st.lists(keywords, min_size=1, max_size=2).map(dict)


json_schemas = st.recursive(st.sampled_from(_LEAF_SCHEMAS), _extend_schema, max_leaves=6)


def create_object_schema(**properties):
    return {"type": "object", "properties": properties}


def simplify_input_schema(schema):
    original = copy.deepcopy(schema)
    adapted, repairs = adapt_tool(
        {"name": "t", "inputSchema": schema}, SIMPLIFYING_PROFILE, "2025-06-18"
    )
    assert schema == original
    assert bool(repairs) == (adapted["inputSchema"] != schema)
    return adapted["inputSchema"]
