"""Evaluated types: which members a type has, and whether that list is complete."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from relay.reference.index.database import SymbolRef
from relay.reference.index.syntax import INDEX_SIGNATURE_REASON
from relay.reference.typescript import javascript

LazyShape = Callable[[], "TypeShape"]
# Maps the type arguments of a call to its return type.
SignatureEvaluator = Callable[[Sequence[LazyShape]], "TypeShape"]


class Member(Struct):
    get_symbols: Callable[[], list[SymbolRef]]
    get_shape: Callable[[TypeShape], TypeShape]  # the argument is the shape of `this`
    is_public: bool = True
    is_certain: bool = True  # False if it depends on a condition that was not evaluated


class TypeShape(Struct, eq=False):
    members: dict[str, Member] = {}
    unknown_reason: str = ""  # why `members` may be incomplete
    call_signatures: list[SignatureEvaluator] = []
    construct_signatures: list[SignatureEvaluator] = []
    get_element: LazyShape | None = None  # the result of a subscript
    # The literal types in it, each with the member that `keyof` derived it from.
    literals: dict[str, Member | None] = {}
    is_literal_union: bool = False  # it consists of `literals` only
    is_primitive: bool = False


NEVER = TypeShape(is_literal_union=True)


def create_unknown_shape(reason: str) -> TypeShape:
    """Return a shape whose calls and subscripts are unknown too, also after a merge."""
    shape = TypeShape(unknown_reason=reason)
    shape.call_signatures = shape.construct_signatures = [lambda type_arguments: shape]
    shape.get_element = lambda: shape
    return shape


def memoize_shape(compute_shape: LazyShape) -> LazyShape:
    cache: list[TypeShape] = []

    def get_shape() -> TypeShape:
        if not cache:
            cache.append(compute_shape())
        return cache[0]

    return get_shape


def merge_shapes(shapes: Sequence[TypeShape]) -> TypeShape:
    """Return a shape with the members of all `shapes`.

    It represents an intersection, and also a union, since narrowing reaches every branch.
    """
    shapes = [shape for shape in shapes if shape is not NEVER]
    if len(shapes) < 2:
        return shapes[0] if shapes else NEVER
    merged = TypeShape(is_literal_union=True, is_primitive=True)
    for shape in shapes:
        merged.unknown_reason = merged.unknown_reason or shape.unknown_reason
        merged.call_signatures += shape.call_signatures
        merged.construct_signatures += shape.construct_signatures
        merged.literals |= shape.literals
        merged.is_literal_union &= shape.is_literal_union
        merged.is_primitive &= shape.is_primitive
    duplicates: dict[str, list[Member]] = {}
    # All string literals share one `members` dictionary, which is merged only once.
    for members in {id(shape.members): shape.members for shape in shapes}.values():
        for name in merged.members.keys() & members.keys():
            duplicates.setdefault(name, [merged.members[name]]).append(members[name])
        merged.members |= members
    merged.members |= {name: merge_members(members) for name, members in duplicates.items()}
    if element_getters := [shape.get_element for shape in shapes if shape.get_element]:
        merged.get_element = lambda: merge_shapes([getter() for getter in element_getters])
    return merged


def merge_open_shapes(shapes: Sequence[TypeShape]) -> TypeShape:
    """Like `merge_shapes`, but an incomplete shape may also declare the members of the others."""
    merged = merge_shapes(shapes)
    open_shapes = {
        (id(shape.members), shape.is_primitive): shape for shape in shapes if shape.unknown_reason
    }
    for shape in open_shapes.values():
        names = merged.members.keys() - shape.members.keys()
        for name in names & javascript.BUILTIN_MEMBERS if shape.is_primitive else names:
            merged.members[name] = _mark_incomplete(merged.members[name], shape.unknown_reason)
    return merged


def _mark_incomplete(member: Member, reason: str) -> Member:
    def get_shape(this: TypeShape) -> TypeShape:
        return merge_shapes([member.get_shape(this), create_unknown_shape(reason)])

    return replace(member, get_shape=get_shape)


def create_union(shapes: Sequence[TypeShape]) -> TypeShape:
    branches = [shape for shape in shapes if shape is not NEVER]
    if len(branches) > 1:
        branches = [branch if branch.is_primitive else bind_this(branch) for branch in branches]
    return merge_open_shapes(branches)


def bind_this(shape: TypeShape) -> TypeShape:
    """Return a copy in which `this` refers to `shape`, also after a merge with other shapes."""

    def bind_member(member: Member) -> Member:
        return replace(member, get_shape=lambda this: member.get_shape(shape))

    members = {name: bind_member(member) for name, member in shape.members.items()}
    return replace(shape, members=members)


def merge_members(
    members: list[Member], merge_types: Callable[[list[TypeShape]], TypeShape] = merge_shapes
) -> Member:
    members = list({id(member): member for member in members}.values())
    if len(members) == 1:
        return members[0]
    return Member(
        lambda: list(dict.fromkeys(ref for member in members for ref in member.get_symbols())),
        lambda this: merge_types([member.get_shape(this) for member in members]),
        any(member.is_public for member in members),
        any(member.is_certain for member in members),
    )


def merge_alternatives(shapes: Sequence[TypeShape]) -> TypeShape:
    """Represent an undetermined one of `shapes`: only their common members are certain."""
    shapes = [shape for shape in shapes if shape is not NEVER]
    merged = remove_literals(merge_shapes(shapes))
    for name in merged.members if len(shapes) > 1 else ():
        members = [shape.members[name] for shape in shapes if name in shape.members]
        is_certain = len(members) == len(shapes) and all(member.is_certain for member in members)
        merged_member = merge_members(members, merge_alternatives)
        merged.members[name] = replace(merged_member, is_certain=is_certain)
    return merged


def inherit_members(derived: TypeShape, bases: Sequence[TypeShape]) -> TypeShape:
    """Add the members of `bases` that `derived` does not override."""
    base = merge_shapes(bases)
    inherited_members = {
        name: member for name, member in base.members.items() if name not in derived.members
    }
    return TypeShape(
        derived.members | inherited_members,
        derived.unknown_reason or base.unknown_reason,
        derived.call_signatures + base.call_signatures,
        derived.construct_signatures or base.construct_signatures,
        derived.get_element or base.get_element,
    )


def remove_literals(shape: TypeShape) -> TypeShape:
    return replace(shape, literals={}, is_literal_union=False)


def mark_uncertain(shape: TypeShape) -> TypeShape:
    members = {name: replace(member, is_certain=False) for name, member in shape.members.items()}
    return remove_literals(replace(shape, members=members))


def evaluate_keyof(shape: TypeShape) -> TypeShape:
    return TypeShape(
        unknown_reason=shape.unknown_reason or "it is a string",
        literals={name: member for name, member in shape.members.items() if member.is_public},
        is_literal_union=not shape.unknown_reason,
        is_primitive=True,
    )


def evaluate_indexed_access(shape: TypeShape, key: TypeShape) -> TypeShape:
    """Evaluate `shape[key]`."""
    members = [shape.members.get(name) for name in key.literals]
    value_shapes = [
        member.get_shape(shape) if member.is_certain else mark_uncertain(member.get_shape(shape))
        for member in members
        if member
    ]
    if not (key.is_literal_union and all(members)):
        reason = shape.unknown_reason or "its key is unknown"
        element = shape.get_element() if shape.get_element else create_unknown_shape(reason)
        value_shapes.append(element)
    return merge_shapes(value_shapes)


def evaluate_mapped_type(keys: TypeShape, get_value: Callable[[TypeShape], TypeShape]) -> TypeShape:
    """Evaluate `{[K in keys]: get_value(K)}`."""

    def create_member(name: str, source_member: Member | None) -> Member:
        key = TypeShape(
            unknown_reason="it is a string",
            literals={name: source_member},
            is_literal_union=True,
            is_primitive=True,
        )
        return Member(
            source_member.get_symbols if source_member else list,
            lambda this: get_value(key),
            is_certain=source_member.is_certain if source_member else True,
        )

    shape = TypeShape({name: create_member(name, member) for name, member in keys.literals.items()})
    if not keys.is_literal_union:
        is_index_signature = not keys.unknown_reason or keys.unknown_reason.startswith("it is a")
        shape.unknown_reason = INDEX_SIGNATURE_REASON if is_index_signature else keys.unknown_reason
        shape.get_element = lambda: get_value(keys)
    return shape


def evaluate_call(
    overloads: list[SignatureEvaluator],
    callee: TypeShape,
    type_arguments: Sequence[LazyShape] = (),
) -> TypeShape:
    """Merge the return types of all `overloads` of `callee`."""
    if not overloads:
        return create_unknown_shape(callee.unknown_reason or "it is not callable")
    return merge_shapes([evaluate_overload(type_arguments) for evaluate_overload in overloads])
