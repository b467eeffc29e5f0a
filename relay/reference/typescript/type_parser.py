"""Converts tree-sitter's nodes for types and members to `syntax` records."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from relay.reference.index import syntax
from relay.reference.index.syntax import (
    ANY,
    INDEX_SIGNATURE_REASON,
    KeywordType,
    MemberDeclaration,
    ObjectType,
    Symbol,
    TypeNode,
    TypeReference,
)
from relay.reference.typescript.tree_nodes import (
    get_children,
    get_text,
    has_child,
    iter_descendants,
)
from relay.util.text import truncate_text

MAX_SIGNATURE_CHARACTERS = 400
MAX_DOC_CHARACTERS = 2000

_STRING_OR_COMMENT = re.compile(
    r"""("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`]*`)|/\*[\s\S]*?\*/|//.*"""
)
_DOC_LINE_PREFIX = re.compile(r"^[ \t]*\*? ?", re.MULTILINE)
_WRAPPER_NODES = {
    *("type_annotation", "opting_type_annotation", "omitting_type_annotation"),
    *("adding_type_annotation", "parenthesized_type", "readonly_type", "constraint"),
    *("default_type", "optional_type", "literal_type", "as_expression"),
}
_NAME_NODES = {
    *("identifier", "type_identifier", "nested_identifier", "nested_type_identifier"),
    "member_expression",
}
_METHOD_NODES = {"method_signature", "abstract_method_signature", "method_definition"}


class TypeParser:
    """Parses the types of one file, and appends a symbol to `symbols` for each member.

    The `owner` parameter of its methods is the qualified name that those symbols belong to.
    """

    def __init__(
        self, path: str, source: bytes, inline_imports: dict[int, str], symbols: list[Symbol]
    ) -> None:
        self.path = path
        self.root_id = 0  # the symbol of the declaration that is being parsed
        self.references: list[TypeReference] = []
        self.string_literals: dict[str, str] = {}  # value -> the owner of its first occurrence
        self.type_parameter_names: set[str] = set()
        self.syntax_error_reason = f"part of {path} could not be parsed"
        self._source = source
        self._inline_imports = inline_imports  # byte offset of an `import("…")` -> its module
        self._symbols = symbols

    def add_symbol(
        self, name: str, owner: str, kind: str, node: Node, signature_end: int, doc: str
    ) -> Symbol:
        signature = self._source[node.start_byte : signature_end].decode(errors="replace")
        if "/" in signature:
            signature = _STRING_OR_COMMENT.sub(lambda match: match[1] or "", signature)
        signature = " ".join(signature.split()).rstrip(";,")
        symbol = Symbol(
            id=len(self._symbols) + 1,
            name=name,
            owner=owner,
            kind=kind,
            signature=truncate_text(signature, MAX_SIGNATURE_CHARACTERS),
            doc=doc,
            file=self.path,
            line=node.start_point[0] + 1,
            root_id=self.root_id,
        )
        self._symbols.append(symbol)
        return symbol

    def iter_documented_children(self, node: Node | None) -> Iterator[tuple[Node, str]]:
        """Yield each named child of `node` with its doc comment."""
        doc = ""
        for child in node.named_children if node else ():
            if child.type != "comment":
                yield child, doc
                doc = ""
            elif self._source.startswith(b"/**", child.start_byte):
                comment = self._source[child.start_byte + 3 : child.end_byte - 2].decode()
                doc = truncate_text(_DOC_LINE_PREFIX.sub("", comment).strip(), MAX_DOC_CHARACTERS)

    def parse_type(self, node: Node | None, owner: str) -> TypeNode:
        """Return `ANY` for a missing or unsupported `node`."""
        if node is None:
            return ANY
        node_type = node.type
        if node_type in _NAME_NODES:
            return self.parse_reference(node)
        if node_type in _WRAPPER_NODES and (children := get_children(node)):
            return self.parse_type(children[0], owner)
        match node_type:
            case "predefined_type" | "this_type" | "null" | "undefined":
                return KeywordType(get_text(node))
            case "object_type" | "interface_body":
                return self._parse_object_type(node, owner)
            case "string" | "number":
                self.string_literals.setdefault(get_text(node), owner)
                return syntax.LiteralType(get_text(node), node_type)
            case "true" | "false" | "type_predicate_annotation" | "type_predicate":
                return KeywordType("boolean")
            case "template_literal_type":
                return KeywordType("string")
        return self._parse_composite_type(node, owner)

    def _parse_composite_type(self, node: Node, owner: str) -> TypeNode:
        match node.type:
            case "generic_type" | "instantiation_expression":
                arguments = self.parse_types(node.child_by_field_name("type_arguments"), owner)
                return self.parse_reference(get_children(node)[0], arguments)
            case "union_type":
                return syntax.UnionType(self._parse_operands(node, owner))
            case "intersection_type":
                return syntax.IntersectionType(self._parse_operands(node, owner))
            case "array_type" | "tuple_type":
                return self._parse_array_type(node, owner)
            case "function_type":
                return ObjectType(call_signatures=[self.parse_signature(node, owner)])
            case "constructor_type":
                return ObjectType(construct_signatures=[self.parse_signature(node, owner)])
            case "index_type_query":
                return syntax.KeyofType(self.parse_type(get_children(node)[0], owner))
            case "lookup_type":
                children = get_children(node)
                object_type = self.parse_type(children[0], owner)
                return syntax.IndexedAccessType(object_type, self.parse_type(children[-1], owner))
            case "type_query":
                return self.parse_expression_type(get_children(node)[0], owner)
            case "conditional_type":
                return self._parse_conditional_type(node, owner)
        return ANY

    def parse_types(self, node: Node | None, owner: str) -> list[TypeNode]:
        """Parse each child of `node` as a type."""
        return [self.parse_type(child, owner) for child in get_children(node)]

    def parse_expression_type(self, node: Node, owner: str) -> TypeNode:
        """Return the type of an expression, such as the operand of `typeof`."""
        if node.type == "subscript_expression":
            object_type = self.parse_expression_type(get_children(node)[0], owner)
            index_type = self.parse_type(node.child_by_field_name("index"), owner)
            return syntax.IndexedAccessType(object_type, index_type)
        expression_type = self.parse_type(node, owner)
        if isinstance(expression_type, TypeReference):
            expression_type.is_typeof = True
        return expression_type

    def parse_reference(
        self, node: Node, type_arguments: list[TypeNode] | None = None
    ) -> TypeReference:
        path = [segment.strip() for segment in get_text(node).split(".")]
        module = self._inline_imports.get(node.start_byte)
        reference = TypeReference(path[1:] if module else path, type_arguments or [], module)
        self.references.append(reference)
        return reference

    def parse_type_parameters(self, node: Node, owner: str) -> list[syntax.TypeParameter]:
        parameters = []
        for child in get_children(node.child_by_field_name("type_parameters")):
            get_field = child.child_by_field_name
            constraint, default = (
                self.parse_type(field_node, owner) if field_node else None
                for field_node in (get_field("constraint"), get_field("value"))
            )
            name = get_text(get_field("name"))
            parameters.append(syntax.TypeParameter(name, constraint, default))
            self.type_parameter_names.add(name)
        return parameters

    def parse_signature(self, node: Node, owner: str) -> syntax.Signature:
        get_field = node.child_by_field_name
        for parameter in get_children(get_field("parameters")):
            # Parsed only for its symbols, since the keys of an options object are searchable too.
            name = get_text(parameter.child_by_field_name("pattern"))
            parameter_owner = f"{owner}({name if name.isidentifier() else '…'})"
            self.parse_type(parameter.child_by_field_name("type"), parameter_owner)
        return_type = self.parse_type(get_field("return_type") or get_field("type"), f"{owner}()")
        return syntax.Signature(self.parse_type_parameters(node, owner), return_type)

    def parse_body(self, node: Node | None, owner: str) -> tuple[ObjectType, ObjectType]:
        """Return the instance type and the static type."""
        reason = self.syntax_error_reason if node is None or node.has_error else ""
        instance_type = ObjectType(unknown_reason=reason)
        static_type = ObjectType(unknown_reason=reason)
        for child, doc in self.iter_documented_children(node):
            target = static_type if has_child(child, "static") else instance_type
            get_field = child.child_by_field_name
            if child.type == "call_signature":
                target.call_signatures.append(self.parse_signature(child, owner))
            elif child.type == "construct_signature":
                target.construct_signatures.append(self.parse_signature(child, owner))
            elif child.type == "index_signature":
                target.element_type = self.parse_type(get_field("type"), f"{owner}[]")
                if get_text(get_field("index_type")) not in ("number", "symbol"):
                    target.unknown_reason = INDEX_SIGNATURE_REASON
            elif (name := get_field("name")) is None or name.type == "private_property_identifier":
                continue
            elif name.type != "computed_property_name":
                target.members.append(self._parse_member(child, get_text(name), owner, doc))
            elif (key := get_children(name)[0]).type == "string":
                target.members.append(self._parse_member(child, get_text(key), owner, doc))
            elif not get_text(key).startswith("Symbol."):
                key_type = self.parse_expression_type(key, owner)
                member = self._parse_member(child, "", owner, doc)
                target.computed_members.append((key_type, member))
        return instance_type, static_type

    def _parse_member(self, node: Node, name: str, owner: str, doc: str) -> MemberDeclaration:
        get_field = node.child_by_field_name
        is_setter = has_child(node, "set")
        is_method = node.type in _METHOD_NODES and not is_setter and not has_child(node, "get")
        kind = "method" if is_method else "property"
        symbol_name = name or get_text(get_field("name"))
        symbol = self.add_symbol(symbol_name, owner, kind, node, node.end_byte, doc)
        modifiers = (child for child in node.children if child.type == "accessibility_modifier")
        accessibility = get_text(next(modifiers, None))
        symbol.is_private = accessibility == "private"
        qualified_name = f"{owner}.{symbol_name}"
        member_type: TypeNode
        if is_method:
            member_type = ObjectType(call_signatures=[self.parse_signature(node, qualified_name)])
        elif is_setter and (parameters := get_children(get_field("parameters"))):
            member_type = self.parse_type(parameters[0].child_by_field_name("type"), qualified_name)
        else:
            type_node = get_field("type") or get_field("return_type") or get_field("value")
            member_type = self.parse_type(type_node, qualified_name)
        return MemberDeclaration(name, member_type, symbol.id, accessibility in ("", "public"))

    def _parse_object_type(self, node: Node, owner: str) -> TypeNode:
        for child in get_children(node)[:1]:
            if child.type == "index_signature" and has_child(child, "mapped_type_clause"):
                get_field = get_children(child)[0].child_by_field_name
                parameter_name = get_text(get_field("name"))
                self.type_parameter_names.add(parameter_name)
                return syntax.MappedType(
                    parameter_name,
                    self.parse_type(get_field("type"), owner),
                    self.parse_type(child.child_by_field_name("type"), f"{owner}[]"),
                    self.parse_type(get_field("alias"), owner) if get_field("alias") else None,
                )
        return self.parse_body(node, owner)[0]

    def _parse_array_type(self, node: Node, owner: str) -> TypeNode:
        is_readonly = node.parent and node.parent.type == "readonly_type"
        path = ["ReadonlyArray" if is_readonly else "Array"]
        if node.type == "array_type":
            return TypeReference(path, self.parse_types(node, owner))
        element_types = [
            self.parse_type(child.child_by_field_name("type") or child, owner)
            for child in get_children(node)
        ]
        members = [
            MemberDeclaration(str(index), element_type, 0)
            for index, element_type in enumerate(element_types)
        ]
        array_type = TypeReference(path, [syntax.UnionType(element_types)])
        return syntax.IntersectionType([ObjectType(members), array_type])

    def _parse_conditional_type(self, node: Node, owner: str) -> TypeNode:
        inferred_names = [
            get_text(get_children(descendant)[0])
            for descendant in iter_descendants(node.child_by_field_name("right") or node)
            if descendant.type == "infer_type"
        ]
        self.type_parameter_names.update(inferred_names)
        check_type, extends_type, true_type, false_type = (
            self.parse_type(node.child_by_field_name(field_name), owner)
            for field_name in ("left", "right", "consequence", "alternative")
        )
        return syntax.ConditionalType(
            check_type, extends_type, true_type, false_type, inferred_names
        )

    def _parse_operands(self, node: Node, owner: str) -> list[TypeNode]:
        # Iterative, because a union of n strings is a binary tree of depth n.
        operands, stack = [], [node]
        while stack:
            if (operand := stack.pop()).type == node.type:
                stack.extend(reversed(get_children(operand)))
            else:
                operands.append(self.parse_type(operand, owner))
        return operands
