"""Converts the statements of a `.d.ts` file to blocks of declarations and searchable symbols."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable

import tree_sitter_typescript
from msgspec import Raw, Struct, field, msgpack
from tree_sitter import Language, Node, Parser

from relay.reference.index.syntax import (
    GLOBAL,
    Block,
    Declaration,
    KeywordType,
    LiteralType,
    MemberDeclaration,
    ObjectType,
    Symbol,
    TypeNode,
    TypeReference,
    qualify_name,
)
from relay.reference.typescript.tree_nodes import (
    get_children,
    get_text,
    has_child,
    iter_descendants,
)
from relay.reference.typescript.type_parser import TypeParser

_TYPESCRIPT = Language(tree_sitter_typescript.language_typescript())

# The grammar rejects these constructs. Each is replaced with valid text of the same length, so that
# byte offsets still match the original source.
_INLINE_IMPORT = re.compile(rb"""import\((["'])([^"'\n]+)\1(?:, *\{[^()\n]*\} *)?\)""")
_ANONYMOUS_DEFAULT_EXPORT = re.compile(
    rb"export default (function|(?:abstract )?class)(?=\s*(?:[(<{]|extends\b))"
)
_NESTED_GLOBAL = re.compile(rb"(?<=\s)[ \t]global \{$", re.MULTILINE)
_IGNORED_MODIFIER = re.compile(
    rb"(?<=export )type(?= \*)|(?<=keyof )readonly(?= )"
    rb"|(?<=[<,/\s])(?:in out|in|out)(?= (?:[A-Z]\w*(?:\s*[,>=]|\s+extends\b)))"
)
_DECLARATION_KINDS = {
    "class_declaration": "class",
    "abstract_class_declaration": "class",
    "interface_declaration": "interface",
    "type_alias_declaration": "type",
    "enum_declaration": "enum",
    "function_signature": "function",
    "function_declaration": "function",
}

# Maps an import specifier in the file being parsed to a module id.
SpecifierResolver = Callable[[str], str]


class ParsedApi(Struct):
    """All that a bundle's files declare. An id is a 1-based index into `blocks` or `symbols`."""

    blocks: list[Block] = []
    symbols: list[Symbol] = []
    aliases: dict[str, str] = {}  # namespace alias -> module, such as THREE -> three
    referenced_names: dict[str, str] = {}  # name -> the module that it comes from; "" if global
    base_modules: Counter[str] = field(default_factory=Counter)  # of imported base classes
    string_literals: dict[str, str] = {}  # value -> the owner of its first occurrence
    unparsed_names: dict[str, str] = {}  # name in a statement with a syntax error -> its file


def parse_file(
    api: ParsedApi, path: str, module_id: str, text: str, resolve_specifier: SpecifierResolver
) -> None:
    """Add the declarations in `text` to `api`. Raises RecursionError for deeply nested types."""
    source, inline_imports = text.encode(), {}

    def replace_inline_import(match: re.Match[bytes]) -> bytes:
        inline_imports[match.start()] = resolve_specifier(match[2].decode())
        return b"_" * len(match[0])

    preprocessed = _INLINE_IMPORT.sub(replace_inline_import, source)
    preprocessed = _ANONYMOUS_DEFAULT_EXPORT.sub(rb"export \1 default", preprocessed)
    preprocessed = _NESTED_GLOBAL.sub(b'module""{', preprocessed)
    preprocessed = _IGNORED_MODIFIER.sub(lambda match: b" " * len(match[0]), preprocessed)
    root = Parser(_TYPESCRIPT).parse(preprocessed).root_node
    type_parser = TypeParser(path, source, inline_imports, api.symbols)
    _StatementParser(api, type_parser, resolve_specifier, root).parse_root(module_id)


class _StatementParser:
    def __init__(
        self,
        api: ParsedApi,
        type_parser: TypeParser,
        resolve_specifier: SpecifierResolver,
        root: Node,
    ) -> None:
        self._api = api
        self._type_parser = type_parser
        self._resolve_specifier = resolve_specifier
        self._root = root
        self._is_module = has_child(root, "import_statement") or has_child(root, "export_statement")
        self._declarations: dict[int, dict[str, list[Declaration]]] = {}  # by block id and name
        self._imported_modules: dict[str, str] = {}  # by local name
        self._base_references: list[TypeReference] = []

    def parse_root(self, module_id: str) -> None:
        api, type_parser = self._api, self._type_parser
        root_block = self._add_block(module_id if self._is_module else GLOBAL, None)
        self._parse_block(self._root, root_block, "")
        for block_id, declarations_by_name in self._declarations.items():
            api.blocks[block_id - 1].declarations = {
                name: Raw(msgpack.encode(declarations))
                for name, declarations in declarations_by_name.items()
            }
        for reference in type_parser.references:
            if reference.path and reference.path[0] not in type_parser.type_parameter_names:
                api.referenced_names.setdefault(reference.path[-1], self._get_module(reference))
        modules = map(self._get_module, self._base_references)
        api.base_modules.update(module for module in modules if module[:1] not in ("", "/"))
        for literal, owner in type_parser.string_literals.items():
            api.string_literals.setdefault(literal, owner)

    def _get_module(self, reference: TypeReference) -> str:
        return reference.module or self._imported_modules.get(reference.path[0], "")

    def _add_block(self, module_id: str, parent: Block | None) -> Block:
        block = Block(len(self._api.blocks) + 1, module_id, parent.id if parent else 0)
        self._api.blocks.append(block)
        self._declarations[block.id] = defaultdict(list)
        return block

    def _add_declaration(self, block: Block, declaration: Declaration) -> None:
        self._declarations[block.id][declaration.name].append(declaration)

    def _parse_block(self, body: Node | None, block: Block, owner: str) -> None:
        has_export_list = False
        for node, doc in self._type_parser.iter_documented_children(body):
            if node.has_error:
                self._record_syntax_error(node, block)
            if node.type == "import_statement":
                self._parse_import(node, block)
            elif node.type != "export_statement":
                self._parse_statement(node, block, owner, doc)
            elif declaration_node := node.child_by_field_name("declaration"):
                for name in self._parse_statement(declaration_node, block, owner, doc):
                    export_name = "default" if has_child(node, "default") else name
                    block.exports[export_name] = TypeReference([name])
            else:
                has_export_list |= self._parse_export(node, block)
        if not has_export_list:
            # An ambient block without an export list exports all of its declarations.
            default_export = block.exports.get("default")
            for name, declarations in self._declarations[block.id].items():
                if declarations[0].kind != "import" and default_export != TypeReference([name]):
                    block.exports.setdefault(name, TypeReference([name]))

    def _record_syntax_error(self, node: Node, block: Block) -> None:
        block.unknown_reason = self._type_parser.syntax_error_reason
        for descendant in iter_descendants(node):
            if descendant.type.endswith("identifier"):
                self._api.unparsed_names[get_text(descendant)] = self._type_parser.path

    def _parse_import(self, node: Node, block: Block) -> None:
        descendants = list(iter_descendants(node))
        string_node = next((child for child in descendants if child.type == "string"), None)
        source = node.child_by_field_name("source") or string_node
        module = self._resolve_specifier(get_text(source))
        for descendant in descendants:
            children = get_children(descendant)
            if descendant.type in ("namespace_import", "import_require_clause"):
                local_name, path = get_text(children[0]), []
                self._api.aliases.setdefault(local_name, module)
            elif descendant.type == "import_specifier":
                local_name, path = get_text(children[-1]), [get_text(children[0])]
            elif descendant.type == "import_clause" and children[0].type == "identifier":
                local_name, path = get_text(children[0]), ["default"]
            else:
                continue
            self._imported_modules[local_name] = module
            target = TypeReference(path, module=module)
            self._add_declaration(block, Declaration("import", local_name, type=target))

    def _parse_export(self, node: Node, block: Block) -> bool:
        """Parse an export without a declaration, and return whether it is an export list."""
        source = node.child_by_field_name("source")
        module = self._resolve_specifier(get_text(source)) if source else None
        if not (children := get_children(node)):
            return False
        clause = children[0]
        if has_child(node, "namespace"):
            self._api.aliases[get_text(clause)] = block.module_id
            return False
        if clause.type == "export_clause":
            for names in filter(None, map(get_children, get_children(clause))):
                target = TypeReference([get_text(names[0])], module=module)
                block.exports[get_text(names[-1])] = target
        elif clause.type == "namespace_export":
            block.exports[get_text(clause.children[-1])] = TypeReference([], module=module)
        elif module:
            block.star_exports.append(module)
        else:
            export_name = "default" if has_child(node, "default") else "="
            block.exports[export_name] = self._type_parser.parse_reference(clause)
        return True

    def _parse_statement(self, node: Node, block: Block, owner: str, doc: str) -> list[str]:
        """Return the names that the statement declares."""
        children = get_children(node)
        if node.type == "ambient_declaration" and has_child(node, "global"):
            self._parse_ambient_module(children[0], GLOBAL, block)
        elif node.type in ("ambient_declaration", "expression_statement") and children:
            return self._parse_statement(children[0], block, owner, doc)
        elif node.type in ("module", "internal_module"):
            return self._parse_namespace(node, block, owner, doc)
        elif node.type == "import_alias":
            name, target = get_text(children[0]), self._type_parser.parse_reference(children[-1])
            self._add_declaration(block, Declaration("import", name, type=target))
            return [name]
        elif node.type in ("lexical_declaration", "variable_declaration"):
            return [
                self._parse_declaration(child, "const", block, owner, doc) for child in children
            ]
        elif kind := _DECLARATION_KINDS.get(node.type):
            return [self._parse_declaration(node, kind, block, owner, doc)]
        return []

    def _parse_ambient_module(self, body: Node | None, module_id: str, parent: Block) -> None:
        block = self._add_block(module_id, parent)
        block.is_augmentation = self._is_module or parent.parent_id != 0
        if body is None:
            block.unknown_reason = f"{module_id} is declared without a body"
        self._parse_block(body, block, "")

    def _parse_namespace(self, node: Node, block: Block, owner: str, doc: str) -> list[str]:
        name_node, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        if name_node is None or name_node.type == "string":
            module_id = self._resolve_specifier(get_text(name_node)) or GLOBAL
            self._parse_ambient_module(body, module_id, block)
            return []
        path = get_text(name_node).split(".")
        for depth, name in enumerate(path):
            symbol = self._add_symbol(name, owner, "namespace", node, doc, block)
            module_id = f"{block.module_id}#{name}"
            declaration = Declaration("namespace", name, symbol.id, module_id=module_id)
            self._add_declaration(block, declaration)
            if depth:
                block.exports[name] = TypeReference([name])
            nested_block = self._add_block(module_id, block)
            nested_block.is_augmentation = block.is_augmentation
            block, owner = nested_block, qualify_name(owner, name)
        self._parse_block(body, block, owner)
        return path[:1]

    def _add_symbol(
        self, name: str, owner: str, kind: str, node: Node, doc: str, block: Block
    ) -> Symbol:
        body = node.child_by_field_name("body")
        signature_end = body.start_byte if body else node.end_byte
        symbol = self._type_parser.add_symbol(name, owner, kind, node, signature_end, doc)
        symbol.block_id = block.id
        symbol.root_id = self._type_parser.root_id = symbol.id
        return symbol

    def _parse_declaration(self, node: Node, kind: str, block: Block, owner: str, doc: str) -> str:
        """Return the declared name."""
        type_parser, get_field = self._type_parser, node.child_by_field_name
        name = get_text(get_field("name"))
        symbol = self._add_symbol(name, owner, kind, node, doc, block)
        qualified_name = symbol.qualified_name
        declaration = Declaration(kind, name, symbol.id)
        if kind == "function":
            signature = type_parser.parse_signature(node, qualified_name)
            declaration.type = ObjectType(call_signatures=[signature])
        elif kind == "enum":
            declaration.type = self._parse_enum(get_field("body"), qualified_name)
        elif kind in ("class", "interface"):
            self._parse_class_or_interface(node, declaration, qualified_name)
        else:
            if kind == "const" and node.parent:
                symbol.signature = f"{get_text(node.parent.children[0])} {symbol.signature}"
            declaration.type_parameters = type_parser.parse_type_parameters(node, qualified_name)
            type_node = get_field("type") or get_field("value")
            declaration.type = type_parser.parse_type(type_node, qualified_name)
        self._add_declaration(block, declaration)
        return name

    def _parse_class_or_interface(self, node: Node, declaration: Declaration, owner: str) -> None:
        type_parser = self._type_parser
        declaration.type_parameters = type_parser.parse_type_parameters(node, owner)
        declaration.base_types = self._parse_base_types(node, owner)
        self._base_references += [
            base for base in declaration.base_types if isinstance(base, TypeReference)
        ]
        instance_type, static_type = type_parser.parse_body(node.child_by_field_name("body"), owner)
        if node.has_error:
            reason = type_parser.syntax_error_reason
            instance_type.unknown_reason = static_type.unknown_reason = reason
        declaration.type = instance_type
        declaration.static_type = static_type if declaration.kind == "class" else None

    def _parse_base_types(self, node: Node, owner: str) -> list[TypeNode]:
        for clause in get_children(node):
            if clause.type == "extends_type_clause":
                return self._type_parser.parse_types(clause, owner)
            if clause.type == "class_heritage" and has_child(clause, "extends_clause"):
                expression, *arguments = get_children(get_children(clause)[0])
                base = self._type_parser.parse_expression_type(expression, owner)
                if arguments and isinstance(base, TypeReference):
                    base.type_arguments = self._type_parser.parse_types(arguments[0], owner)
                return [base]
        return []

    def _parse_enum(self, body: Node | None, owner: str) -> ObjectType:
        type_parser, members = self._type_parser, []
        for node, doc in type_parser.iter_documented_children(body):
            name = get_text(node.child_by_field_name("name") or node)
            symbol = type_parser.add_symbol(name, owner, "enum member", node, node.end_byte, doc)
            value_type = type_parser.parse_type(node.child_by_field_name("value"), owner)
            if not isinstance(value_type, LiteralType):
                value_type = KeywordType("number")
            members.append(MemberDeclaration(name, value_type, symbol.id))
        reason = type_parser.syntax_error_reason if not body or body.has_error else ""
        return ObjectType(members, unknown_reason=reason)
