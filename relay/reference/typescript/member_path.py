"""Resolves an expression such as `core.getUser().hands` from the shape of its first name."""

from msgspec import Struct

from relay.reference.typescript import shapes
from relay.reference.typescript.javascript import FUNCTION_MEMBERS, OBJECT_MEMBERS
from relay.reference.typescript.query import CALL, SUBSCRIPT
from relay.reference.typescript.shapes import TypeShape


class PathResolution(Struct):
    exists: bool | None
    segment_index: int  # the segment of the path that determined `exists`
    owner_shape: TypeShape  # the shape in which that segment was looked up
    unknown_reason: str = ""


def resolve_path(roots: list[TypeShape], path: list[str]) -> PathResolution:
    """Resolve `path`, which must end in a name, from each of `roots`.

    Returns the best result: existing before unknown before missing, then the longest prefix.
    """
    return max(
        (_resolve_from_root(root, path) for root in roots),
        key=lambda result: ((False, None, True).index(result.exists), result.segment_index),
    )


def _resolve_from_root(shape: TypeShape, path: list[str]) -> PathResolution:
    for index, segment in enumerate(path[1:], 1):
        if segment == CALL:
            shape = shapes.evaluate_call(shape.call_signatures + shape.construct_signatures, shape)
        elif segment == SUBSCRIPT:
            shape = shapes.evaluate_indexed_access(shape, TypeShape())
        elif member := shape.members.get(segment):
            if not member.is_certain:
                reason = f"has {segment} only for some type arguments"
                return PathResolution(None, index, shape, reason)
            if index + 1 < len(path):
                shape = member.get_shape(shape)
        elif _is_builtin_member(shape, segment):
            reason = f"declares no {segment}, but JavaScript provides it"
            return PathResolution(None, index, shape, reason)
        elif shape.unknown_reason:
            reason = f"declares no {segment}, but {shape.unknown_reason}"
            return PathResolution(None, index, shape, reason)
        else:
            return PathResolution(False, index, shape)
    return PathResolution(True, len(path) - 1, shape)


def _is_builtin_member(shape: TypeShape, name: str) -> bool:
    is_function = bool(shape.call_signatures or shape.construct_signatures)
    return name in OBJECT_MEMBERS or (is_function and name in FUNCTION_MEMBERS)
