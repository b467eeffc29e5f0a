"""Declarations as the index stores them, reduced to what determines the members of a type.

The records are stored as arrays, so the tags and the order of the fields are part of the format.
"""

from __future__ import annotations

from msgspec import Raw, Struct, field

GLOBAL = "global"
INDEX_SIGNATURE_REASON = "it has an index signature"


class _SyntaxNode(Struct, array_like=True, tag_field="node", gc=False):
    pass


class TypeReference(_SyntaxNode, tag="Name"):
    """`A.B<C>`, resolved in `module` if that is set. An empty `path` is the module itself."""

    path: list[str]
    type_arguments: list[TypeNode] = []
    module: str | None = None
    is_typeof: bool = False


class KeywordType(_SyntaxNode, tag="Keyword"):
    keyword: str


class LiteralType(_SyntaxNode, tag="Literal"):
    value: str
    kind: str  # "string" or "number"


class UnionType(_SyntaxNode, tag="Union"):
    operands: list[TypeNode]


class IntersectionType(_SyntaxNode, tag="Intersection"):
    operands: list[TypeNode]


class ConditionalType(_SyntaxNode, tag="Conditional"):
    check_type: TypeNode
    extends_type: TypeNode
    true_type: TypeNode
    false_type: TypeNode
    inferred_names: list[str]


class KeyofType(_SyntaxNode, tag="KeysOf"):
    operand: TypeNode


class IndexedAccessType(_SyntaxNode, tag="Lookup"):
    object_type: TypeNode
    index_type: TypeNode


class MappedType(_SyntaxNode, tag="Mapped"):
    parameter_name: str
    key_type: TypeNode
    value_type: TypeNode
    remapped_key_type: TypeNode | None  # the `as` clause


class TypeParameter(_SyntaxNode, tag="Parameter"):
    name: str
    constraint: TypeNode | None
    default: TypeNode | None


class Signature(_SyntaxNode, tag="Signature"):
    type_parameters: list[TypeParameter]
    return_type: TypeNode


class MemberDeclaration(_SyntaxNode, tag="Member"):
    name: str
    type: TypeNode
    symbol_id: int
    is_public: bool = True


class ObjectType(_SyntaxNode, tag="Body"):
    """A class, interface or object type. A function type is one with a single call signature."""

    members: list[MemberDeclaration] = []
    call_signatures: list[Signature] = []
    construct_signatures: list[Signature] = []
    # Members such as `[Kind.Click]: …`, each with the type of its key.
    computed_members: list[tuple[TypeNode, MemberDeclaration]] = []
    element_type: TypeNode | None = None
    unknown_reason: str = ""  # why `members` may be incomplete


TypeNode = (
    TypeReference
    | KeywordType
    | LiteralType
    | UnionType
    | IntersectionType
    | ConditionalType
    | KeyofType
    | IndexedAccessType
    | MappedType
    | ObjectType
)
ANY = KeywordType("any")


class Declaration(_SyntaxNode, tag="Declaration"):
    kind: str  # class, interface, type, enum, const, function, namespace, import or unresolved
    name: str
    symbol_id: int = 0
    type: TypeNode = field(default_factory=lambda: ANY)
    type_parameters: list[TypeParameter] = []
    base_types: list[TypeNode] = []
    static_type: ObjectType | None = None
    module_id: str = ""  # of a namespace's body


class Block(Struct, array_like=True, gc=False):
    """A file, or the body of a namespace. Blocks that TypeScript merges share a `module_id`.

    A module id is `GLOBAL`, a file as `/bundle/path`, or a module name. Each enclosing namespace
    appends `#name` to it.
    """

    id: int
    module_id: str
    parent_id: int = 0
    declarations: dict[str, Raw] = {}  # an encoded list[Declaration] per name, decoded on demand
    exports: dict[str, TypeReference] = {}  # the key "=" represents `export =`
    star_exports: list[str] = []  # the modules of `export * from`
    is_augmentation: bool = False  # it extends a module that is declared elsewhere
    unknown_reason: str = ""  # why `declarations` may be incomplete


class Symbol(Struct, array_like=True, gc=False):
    """One declaration or member, as a search result shows it."""

    id: int
    name: str
    owner: str
    kind: str
    signature: str
    doc: str
    file: str
    line: int
    block_id: int = 0  # the block that contains a declaration; 0 for a member
    root_id: int = 0  # the symbol of the declaration that contains a member
    is_private: bool = False
    module: str = ""  # the module to import it from, or `GLOBAL`; "" if it is not exported
    rank: int = 0  # lower ranks sort first

    @property
    def qualified_name(self) -> str:
        return qualify_name(self.owner, self.name)


def qualify_name(owner: str, name: str) -> str:
    return f"{owner}.{name}" if owner else name
