"""Evaluates the shape of a type from its declarations, one level of members at a time."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from relay.reference.index import syntax
from relay.reference.index.database import SymbolRef
from relay.reference.index.syntax import GLOBAL, ObjectType, TypeNode, TypeReference
from relay.reference.typescript import shapes
from relay.reference.typescript.resolver import (
    TYPE_KINDS,
    VALUE_KINDS,
    Binding,
    BlockScope,
    NameResolver,
    filter_by_kind,
)
from relay.reference.typescript.shapes import (
    NEVER,
    LazyShape,
    Member,
    TypeShape,
    create_unknown_shape,
    memoize_shape,
    merge_shapes,
)
from relay.reference.typescript.utility_types import UTILITY_TYPES

# Evaluating a TypeScript type may not terminate, so each query has a budget.
MAX_DEPTH = 60
MAX_STEPS = 20_000
_TOO_COMPLEX = create_unknown_shape("its type is too complex to evaluate")
_WRAPPER_TYPES = {"string": "String", "number": "Number", "boolean": "Boolean"}

# None leaves the type parameters unbound, whereas an empty sequence applies their defaults.
TypeArguments = Sequence[LazyShape] | None


class TypeContext(Struct):
    scope: BlockScope
    type_arguments: dict[str, LazyShape] = {}  # for the type parameters in scope, and for `this`

    def bind_arguments(self, type_arguments: dict[str, LazyShape]) -> "TypeContext":
        return TypeContext(self.scope, self.type_arguments | type_arguments)


class TypeEvaluator:
    def __init__(self, resolver: NameResolver, *, skips_conditionals: bool = False) -> None:
        """With `skips_conditionals`, conditional types, the most expensive kind, are unknown."""
        self._resolver = resolver
        self._skips_conditionals = skips_conditionals
        self._shape_cache: dict[object, TypeShape] = {}
        self._depth = self._remaining_steps = self._abort_count = 0

    def reset_budget(self) -> None:
        """Call this before each query."""
        self._depth, self._remaining_steps = 0, MAX_STEPS

    def evaluate_bindings(self, bindings: list[Binding]) -> TypeShape:
        """Merge all that `Name.member` can denote: statics, instance members and exports."""
        values = [
            binding
            for binding in filter_by_kind(bindings, VALUE_KINDS)
            if binding.declaration.kind != "namespace"
        ]
        meanings = [self._evaluate_values(values)] if values else []
        meanings += map(self._evaluate_namespace, filter_by_kind(bindings, ("namespace",)))
        if types := filter_by_kind(bindings, TYPE_KINDS):
            instance = self._get_instance_shape(types, None)
            # The values of an enum are strings, but the enum itself has no `trim`.
            if not (meanings and instance.is_primitive):
                meanings.insert(0, shapes.bind_this(instance) if meanings else instance)
        return merge_shapes(meanings)

    def _evaluate_namespace(self, namespace: Binding) -> TypeShape:
        module_id = namespace.declaration.module_id

        def create_member(name: str) -> Member:
            get_bindings = partial(self._resolver.resolve_export, module_id, name, namespace.scope)
            return Member(
                lambda: _get_symbol_refs(get_bindings()),
                lambda this: self.evaluate_bindings(get_bindings()),
            )

        def compute_shape() -> TypeShape:
            exports = self._resolver.get_exports(module_id)
            members = {name: create_member(name) for name in exports.targets if name != "="}
            return TypeShape(members, exports.unknown_reason)

        return self._get_cached_shape(module_id, compute_shape)

    def _evaluate_namespace_value(self, namespace: Binding) -> TypeShape:
        """Evaluate `namespace` as a value, which lacks the types that it exports."""
        module_id, shape = namespace.declaration.module_id, self._evaluate_namespace(namespace)
        resolve_export = partial(self._resolver.resolve_export, module_id)
        members = {
            name: member
            for name, member in shape.members.items()
            if filter_by_kind(resolve_export(name, namespace.scope), VALUE_KINDS)
        }
        return replace(shape, members=members)

    def _evaluate_type(self, node: TypeNode, context: TypeContext) -> TypeShape:
        return self._run_within_budget(partial(self._dispatch_node, node, context))

    def _defer_types(self, nodes: list[TypeNode], context: TypeContext) -> list[LazyShape]:
        return [memoize_shape(partial(self._evaluate_type, node, context)) for node in nodes]

    def _run_within_budget(self, compute_shape: LazyShape) -> TypeShape:
        self._remaining_steps -= 1
        if self._depth > MAX_DEPTH or self._remaining_steps < 0:
            self._abort_count += 1
            return _TOO_COMPLEX
        self._depth += 1
        shape = compute_shape()
        self._depth -= 1
        # The caller iterates over the members, and some types have thousands.
        self._remaining_steps -= 0 if shape.is_primitive else len(shape.members) // 4
        return shape

    def _dispatch_node(self, node: TypeNode, context: TypeContext) -> TypeShape:
        match node:
            case TypeReference():
                return self._evaluate_reference(node, context)
            case ObjectType():
                return self._evaluate_object(node, context)
            case syntax.KeywordType(keyword):
                return self._evaluate_keyword(keyword, context)
            case syntax.LiteralType(value, kind):
                primitive = self._evaluate_keyword(kind, context)
                return replace(primitive, literals={value: None}, is_literal_union=True)
            case syntax.UnionType(operands):
                branches = [self._evaluate_type(operand, context) for operand in operands]
                return shapes.create_union(branches)
            case syntax.IntersectionType(operands):
                return self._evaluate_intersection(operands, context)
            case syntax.KeyofType(operand):
                return shapes.evaluate_keyof(self._evaluate_type(operand, context))
            case syntax.IndexedAccessType(object_type, index_type):
                shape = self._evaluate_type(object_type, context)
                key = self._evaluate_type(index_type, context)
                return shapes.evaluate_indexed_access(shape, key)
            case syntax.MappedType():
                return self._evaluate_mapped_type(node, context)
            case syntax.ConditionalType():
                return self._evaluate_conditional(node, context)

    def _evaluate_intersection(self, operands: list[TypeNode], context: TypeContext) -> TypeShape:
        operand_shapes = [self._evaluate_type(operand, context) for operand in operands]
        key_shapes = [shape for shape in operand_shapes if shape.literals]
        if len(key_shapes) == 1 and len(operands) == 2 and syntax.KeywordType("string") in operands:
            return key_shapes[0]  # `keyof T & string`
        return shapes.remove_literals(shapes.merge_open_shapes(operand_shapes))

    def _evaluate_keyword(self, keyword: str, context: TypeContext) -> TypeShape:
        if keyword in ("never", "void", "null", "undefined"):
            return NEVER
        if keyword == "this" and keyword in context.type_arguments:
            return context.type_arguments[keyword]()
        if keyword not in _WRAPPER_TYPES:
            return create_unknown_shape(f"its type is {keyword}")
        reference = TypeReference([_WRAPPER_TYPES[keyword]], module=GLOBAL)
        wrapper = self._get_cached_shape(
            ("wrapper", keyword), lambda: self._evaluate_reference(reference, context)
        )
        reason = wrapper.unknown_reason and f"it is a {keyword}"
        return TypeShape(wrapper.members, reason, is_primitive=True)

    def _evaluate_reference(self, node: TypeReference, context: TypeContext) -> TypeShape:
        path = node.path
        is_simple_name = len(path) == 1 and not node.is_typeof
        if is_simple_name and node.module is None and path[0] in context.type_arguments:
            return context.type_arguments[path[0]]()
        arguments = self._defer_types(node.type_arguments, context)
        kinds = VALUE_KINDS if node.is_typeof else TYPE_KINDS
        bindings = self._resolver.resolve_reference(node, context.scope, kinds)
        if is_simple_name and (not bindings or bindings[0].scope.block.module_id == GLOBAL):
            if evaluate_utility := UTILITY_TYPES.get((path[0], len(arguments))):
                return evaluate_utility(*(get_argument() for get_argument in arguments))
            if path[0] == "Record" and len(arguments) == 2:
                return shapes.evaluate_mapped_type(arguments[0](), lambda key: arguments[1]())
        if bindings and node.is_typeof:
            return self._evaluate_values(bindings)
        if bindings:
            return self._get_instance_shape(bindings, arguments)
        if path[1:]:
            # `Kind.Click` and `typeof core.user` access a member of a value, not of a namespace.
            owner = TypeReference(path[:-1], [], node.module, is_typeof=True)
            key = TypeShape(literals={path[-1]: None}, is_literal_union=True)
            return shapes.evaluate_indexed_access(self._evaluate_type(owner, context), key)
        reason = f"the type {''.join(path)} is not indexed"
        if path in (["Array"], ["ReadonlyArray"]) and arguments:
            return TypeShape(unknown_reason=reason, get_element=arguments[0])
        return create_unknown_shape(reason)

    def _get_instance_shape(self, bindings: list[Binding], arguments: TypeArguments) -> TypeShape:
        if arguments:
            return self._evaluate_instance(bindings, arguments)
        key = (arguments is None, *(id(binding.declaration) for binding in bindings))
        compute_shape = partial(self._evaluate_instance, bindings, arguments)
        return self._get_cached_shape(key, compute_shape, bindings)

    def _evaluate_instance(self, bindings: list[Binding], arguments: TypeArguments) -> TypeShape:
        declared_shapes, bases = [], []
        for binding in filter_by_kind(self._resolver.include_augmentations(bindings), TYPE_KINDS):
            declaration = binding.declaration
            if declaration.kind == "unresolved":
                bases.append(create_unknown_shape(binding.unknown_reason))
                continue
            context = self._bind_type_parameters(
                declaration.type_parameters, arguments, TypeContext(binding.scope)
            )
            shape = self._evaluate_type(declaration.type, context)
            if declaration.kind == "type":
                return shape
            if declaration.kind == "enum":
                values = shapes.evaluate_indexed_access(shape, shapes.evaluate_keyof(shape))
                return values if shape.members else self._evaluate_keyword("number", context)
            declared_shapes.append(shape)
            is_class = declaration.kind == "class"
            evaluate_base = self._evaluate_superclass if is_class else self._evaluate_type
            bases += [evaluate_base(base_type, context) for base_type in declaration.base_types]
        name, scope = bindings[0].declaration.name, bindings[0].scope
        is_global = scope.block.module_id == GLOBAL
        if is_global and not self._resolver.resolve_name(name, scope, VALUE_KINDS):
            bases.append(create_unknown_shape(f"the global {name} may have other declarations"))
        return shapes.inherit_members(merge_shapes(declared_shapes), bases)

    def _evaluate_superclass(self, node: TypeNode, context: TypeContext) -> TypeShape:
        """Return the instance type of the constructor that a class extends."""
        constructor = self._evaluate_type(node, context)
        argument_nodes = node.type_arguments if isinstance(node, TypeReference) else []
        arguments = self._defer_types(argument_nodes, context)
        return self._run_within_budget(
            partial(shapes.evaluate_call, constructor.construct_signatures, constructor, arguments)
        )

    def _evaluate_values(self, bindings: list[Binding]) -> TypeShape:
        def compute_shape() -> TypeShape:
            classes = filter_by_kind(bindings, ("class",))
            return merge_shapes([self._evaluate_value(binding, classes) for binding in bindings])

        key = tuple(id(binding.declaration) for binding in bindings)
        return self._get_cached_shape(key, compute_shape, bindings)

    def _evaluate_value(self, binding: Binding, classes: list[Binding]) -> TypeShape:
        declaration, context = binding.declaration, TypeContext(binding.scope)
        if declaration.kind == "unresolved":
            return create_unknown_shape(binding.unknown_reason)
        if declaration.kind == "namespace":
            return self._evaluate_namespace_value(binding)
        if declaration.static_type is None:
            return self._evaluate_type(declaration.type, context)
        # An interface of the same name is merged into the instance type of the class.
        types = self._resolver.resolve_name(declaration.name, binding.scope, TYPE_KINDS) or classes
        constructor = replace(
            self._evaluate_type(declaration.static_type, context),
            construct_signatures=[partial(self._get_instance_shape, types)],
        )
        bases = [self._evaluate_type(base_type, context) for base_type in declaration.base_types]
        return shapes.inherit_members(constructor, bases)

    def _evaluate_object(self, node: ObjectType, context: TypeContext) -> TypeShape:
        def create_member(declaration: syntax.MemberDeclaration) -> Member:
            symbol_id = declaration.symbol_id
            return Member(
                lambda: [(context.scope.index, symbol_id)] if symbol_id else [],
                lambda this: self._evaluate_type(
                    declaration.type, context.bind_arguments({"this": lambda: this})
                ),
                declaration.is_public,
            )

        def evaluate_signature(signature: syntax.Signature, arguments: TypeArguments) -> TypeShape:
            parameters = signature.type_parameters
            call_context = self._bind_type_parameters(parameters, arguments or None, context)
            return self._evaluate_type(signature.return_type, call_context)

        shape = TypeShape(
            {},
            node.unknown_reason,
            [partial(evaluate_signature, signature) for signature in node.call_signatures],
            [partial(evaluate_signature, signature) for signature in node.construct_signatures],
            partial(self._evaluate_type, node.element_type, context) if node.element_type else None,
        )
        for declaration in node.members:
            member = create_member(declaration)
            if overloaded_member := shape.members.get(declaration.name):
                member = shapes.merge_members([overloaded_member, member])
            shape.members[declaration.name] = member
        for key_type, declaration in node.computed_members:
            keys = self._evaluate_type(key_type, context)
            shape.members |= dict.fromkeys(keys.literals, create_member(declaration))
            if not keys.is_literal_union and keys.unknown_reason != "its type is unique symbol":
                shape.unknown_reason = "one of its keys is computed"
        return shape

    def _evaluate_mapped_type(self, node: syntax.MappedType, context: TypeContext) -> TypeShape:
        def evaluate_value(key: TypeShape) -> TypeShape:
            value_context = context.bind_arguments({node.parameter_name: lambda: key})
            return self._evaluate_type(node.value_type, value_context)

        keys = self._evaluate_type(node.key_type, context)
        shape = shapes.evaluate_mapped_type(keys, evaluate_value)
        if node.remapped_key_type is None:
            return shape
        return replace(shapes.mark_uncertain(shape), unknown_reason="its keys are computed")

    def _evaluate_conditional(
        self, node: syntax.ConditionalType, context: TypeContext
    ) -> TypeShape:
        if self._skips_conditionals:
            return _TOO_COMPLEX
        subject = self._evaluate_type(node.check_type, context)
        constraint = self._evaluate_type(node.extends_type, context)
        inferred = create_unknown_shape("its type is inferred from another")
        true_context = context.bind_arguments(dict.fromkeys(node.inferred_names, lambda: inferred))
        if subject.is_literal_union and constraint.is_literal_union and len(subject.literals) == 1:
            is_assignable = subject.literals.keys() <= constraint.literals.keys()
            branch = node.true_type if is_assignable else node.false_type
            return self._evaluate_type(branch, true_context)
        true_shape = self._evaluate_type(node.true_type, true_context)
        false_shape = self._evaluate_type(node.false_type, context)
        return shapes.merge_alternatives([true_shape, false_shape])

    def _bind_type_parameters(
        self, parameters: list[syntax.TypeParameter], arguments: TypeArguments, context: TypeContext
    ) -> TypeContext:
        if not parameters:
            return context
        bound_context = context.bind_arguments({})

        def evaluate_missing_argument(parameter: syntax.TypeParameter) -> TypeShape:
            if arguments is not None and parameter.default:
                return self._evaluate_type(parameter.default, bound_context)
            constraint = self._evaluate_type(parameter.constraint or ObjectType(), bound_context)
            reason = f"it depends on the type argument {parameter.name}"
            return replace(shapes.remove_literals(constraint), unknown_reason=reason)

        for position, parameter in enumerate(parameters):
            if arguments and position < len(arguments):
                argument = arguments[position]
            else:
                argument = memoize_shape(partial(evaluate_missing_argument, parameter))
            bound_context.type_arguments[parameter.name] = argument
        return bound_context

    def _get_cached_shape(
        self, key: object, compute_shape: LazyShape, bindings: Sequence[Binding] = ()
    ) -> TypeShape:
        # Declarations without a symbol (unresolved names and modules) are created on each lookup,
        # so their `id()` is not a valid cache key.
        if not all(binding.declaration.symbol_id for binding in bindings):
            return compute_shape()
        if (shape := self._shape_cache.get(key)) is None:
            previous_abort_count, shape = self._abort_count, compute_shape()
            if self._abort_count == previous_abort_count:
                self._shape_cache[key] = shape
        return shape


def _get_symbol_refs(bindings: list[Binding]) -> list[SymbolRef]:
    return [
        (binding.scope.index, binding.declaration.symbol_id)
        for binding in bindings
        if binding.declaration.symbol_id
    ]
