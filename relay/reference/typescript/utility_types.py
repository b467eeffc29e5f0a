"""TypeScript's built-in utility types, which derive one type from another."""

from collections.abc import Callable

from msgspec.structs import replace

from relay.reference.typescript import shapes
from relay.reference.typescript.shapes import NEVER, TypeShape


def _filter_literals(shape: TypeShape, selector: TypeShape, *, is_extract: bool) -> TypeShape:
    """Evaluate `Extract<shape, selector>` if `is_extract`, else `Exclude<shape, selector>`."""
    if selector is NEVER and not is_extract:
        return shape
    if not (selector.is_literal_union and shape.is_primitive):
        return shapes.mark_uncertain(shape)
    literals = {
        name: member
        for name, member in shape.literals.items()
        if (name in selector.literals) == is_extract
    }
    return replace(shape, literals=literals) if literals or not shape.is_literal_union else NEVER


def _omit_members(shape: TypeShape, keys: TypeShape) -> TypeShape:
    members = {
        name: member
        for name, member in shape.members.items()
        if member.is_public and name not in keys.literals
    }
    remainder = TypeShape(members, shape.unknown_reason, get_element=shape.get_element)
    return remainder if keys.is_literal_union else shapes.mark_uncertain(remainder)


def _pick_members(shape: TypeShape, keys: TypeShape) -> TypeShape:
    literals = {name: shape.members.get(name) for name in keys.literals}
    subset = shapes.evaluate_mapped_type(
        replace(keys, literals=literals), lambda key: shapes.evaluate_indexed_access(shape, key)
    )
    if keys.is_literal_union:
        return subset
    return replace(subset, unknown_reason=shape.unknown_reason or subset.unknown_reason)


def _copy_public_members(shape: TypeShape) -> TypeShape:
    return shape if shape.is_primitive else _omit_members(shape, NEVER)


# Keyed by the name and the number of type arguments.
UTILITY_TYPES: dict[tuple[str, int], Callable[..., TypeShape]] = {
    ("Partial", 1): _copy_public_members,
    ("Required", 1): _copy_public_members,
    ("Readonly", 1): _copy_public_members,
    ("NonNullable", 1): lambda shape: shape,
    ("NoInfer", 1): lambda shape: shape,
    ("Pick", 2): _pick_members,
    ("Omit", 2): _omit_members,
    ("Exclude", 2): lambda shape, selector: _filter_literals(shape, selector, is_extract=False),
    ("Extract", 2): lambda shape, selector: _filter_literals(shape, selector, is_extract=True),
    ("ReturnType", 1): lambda shape: shapes.evaluate_call(shape.call_signatures, shape),
    ("InstanceType", 1): lambda shape: shapes.evaluate_call(shape.construct_signatures, shape),
}
