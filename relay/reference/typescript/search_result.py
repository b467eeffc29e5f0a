"""The result of an API search. Its JSON keys are documented."""

from msgspec import Struct, field

from relay.reference.index.database import SymbolRef
from relay.reference.typescript.shapes import TypeShape
from relay.util.text import truncate_text

MAX_LISTED_MEMBERS = 200
MAX_SUMMARY_CHARACTERS = 160


class SymbolMatch(Struct):
    name: str
    kind: str
    signature: str
    doc: str
    module: str  # the module to import it from, or "global"; "" if it is not exported
    bundle: str
    file: str
    line: int
    is_exact: bool = field(name="exact")


class ApiSearchResult(Struct):
    exists: bool | None  # None if the declarations are inconclusive
    verdict: str
    matches: list[SymbolMatch] = []
    total_count: int = field(default=0, name="total")
    is_truncated: bool = field(default=False, name="truncated")
    members: list[str] = []  # of the queried name
    omitted_member_count: int = field(default=0, name="more_members")
    similar_names: list[str] = field(default_factory=list, name="nearest")

    def add_matches(
        self, exact_refs: list[SymbolRef], related_refs: list[SymbolRef], limit: int
    ) -> None:
        refs = [*dict.fromkeys(exact_refs + related_refs)]
        self.total_count, self.is_truncated = len(refs), len(refs) > limit
        for position, (index, symbol_id) in enumerate(refs[:limit]):
            symbol, is_exact = index.get_symbol(symbol_id), position < len(exact_refs)
            doc = symbol.doc
            if not is_exact:
                doc = truncate_text(doc.partition("\n\n")[0], MAX_SUMMARY_CHARACTERS)
            match = SymbolMatch(
                name=symbol.qualified_name,
                kind=symbol.kind,
                signature=symbol.signature,
                doc=doc,
                module=symbol.module,
                bundle=index.bundle_name,
                file=symbol.file,
                line=symbol.line,
                is_exact=is_exact,
            )
            self.matches.append(match)

    def set_members(self, shape: TypeShape) -> None:
        names = list_accessible_members(shape)
        self.members = names[:MAX_LISTED_MEMBERS]
        self.omitted_member_count = len(names) - len(self.members)


def list_accessible_members(shape: TypeShape) -> list[str]:
    members = {} if shape.is_primitive else shape.members
    return [name for name, member in members.items() if member.is_public and member.is_certain]
