"""Assigns each symbol the name and the module under which a package exports it."""

from msgspec.structs import replace

from relay.reference.index.database import BundleIndex
from relay.reference.index.syntax import GLOBAL, Symbol, qualify_name
from relay.reference.typescript.evaluator import TypeEvaluator
from relay.reference.typescript.resolver import Binding, BlockScope, NameResolver

# A symbol of this rank is returned only for a query with its exact name.
UNLISTED_RANK = 9
_UNEXPORTED_MEMBER_RANK = 6

_ExportedSymbol = tuple[Symbol, list[Binding]]


def annotate_symbols(index: BundleIndex, modules: dict[str, str], symbols: list[Symbol]) -> None:
    """Set `module` and `rank` on `symbols`, and append a symbol for each renamed export.

    `modules` maps import specifiers to module ids, with the preferred specifier first.
    """
    resolver = NameResolver([index])
    exported_symbols = _assign_export_names(resolver, modules, symbols)
    for symbol in symbols:
        if not symbol.block_id:
            symbol.module = symbols[symbol.root_id - 1].module
    evaluator = TypeEvaluator(resolver, skips_conditionals=True)
    _assign_inherited_members(evaluator, exported_symbols, symbols)
    _assign_ranks(symbols, main_module=next(iter(modules), ""))


def _assign_ranks(symbols: list[Symbol], main_module: str) -> None:
    for symbol in symbols:
        is_nested = any(delimiter in symbol.owner for delimiter in ".([")
        symbol.rank = (symbol.module != main_module) + (0 if symbol.block_id else 2 + 2 * is_nested)
        if not symbol.module:
            symbol.rank = UNLISTED_RANK if symbol.block_id else _UNEXPORTED_MEMBER_RANK
    identities = set()
    for symbol in sorted(symbols, key=lambda symbol: symbol.rank):
        # Packages often declare everything twice, for `import` and for `require`.
        identity = (symbol.owner, symbol.name, symbol.signature)
        if symbol.is_private or identity in identities:
            symbol.rank = UNLISTED_RANK
        identities.add(identity)


def _assign_export_names(
    resolver: NameResolver, modules: dict[str, str], symbols: list[Symbol]
) -> list[_ExportedSymbol]:
    exported_symbols, assigned_keys = [], set()
    queue = [(module, module_id, "") for module, module_id in {**modules, GLOBAL: GLOBAL}.items()]
    visited = {module_id for _, module_id, _ in queue}
    for module, module_id, owner in queue:
        for name, targets in resolver.get_exports(module_id).targets.items():
            scope = targets[0][1]
            bindings = resolver.resolve_export(module_id, name, scope)
            for binding in bindings:
                declaration = binding.declaration
                public_name = declaration.name if name in ("default", "=") else name
                identity = declaration.symbol_id or declaration.module_id or binding.unknown_reason
                if (identity, public_name) in assigned_keys:
                    continue
                if declaration.kind == "unresolved" and scope.block.is_augmentation:
                    continue
                assigned_keys.add((identity, public_name))
                symbol = _get_or_create_symbol(binding, public_name, scope, symbols)
                symbol.module, symbol.owner = module, owner
                if name == "default":
                    symbol.signature = f"export default {symbol.signature}"
                exported_symbols.append((symbol, bindings))
                if declaration.kind == "namespace" and declaration.module_id not in visited:
                    visited.add(declaration.module_id)
                    nested_owner = owner if name == "=" else qualify_name(owner, public_name)
                    queue.append((module, declaration.module_id, nested_owner))
    return exported_symbols


def _get_or_create_symbol(
    binding: Binding, name: str, scope: BlockScope, symbols: list[Symbol]
) -> Symbol:
    declaration = binding.declaration
    if not declaration.symbol_id:
        kind = "namespace" if declaration.kind == "namespace" else "re-export"
        path = scope.block.module_id.partition("#")[0].split("/", 2)[-1]
        symbol = Symbol(0, name, "", kind, f"export {{ {name} }}", "", path, 1)
    elif (symbol := symbols[declaration.symbol_id - 1]).name == name:
        return symbol
    symbols.append(replace(symbol, id=len(symbols) + 1, name=name, block_id=scope.block.id))
    return symbols[-1]


def _assign_inherited_members(
    evaluator: TypeEvaluator, exported_symbols: list[_ExportedSymbol], symbols: list[Symbol]
) -> None:
    """List the members of a mixin or an unexported base under the smallest export with them."""
    owners = []
    for symbol, bindings in exported_symbols:
        if symbol.kind != "namespace" and symbol.module != GLOBAL:
            evaluator.reset_budget()
            owners.append((symbol, evaluator.evaluate_bindings(bindings).members))
    for owner, members in sorted(owners, key=lambda pair: (pair[0].kind == "const", len(pair[1]))):
        for member in members.values():
            for _, symbol_id in member.get_symbols() if member.is_certain else ():
                symbol = symbols[symbol_id - 1]
                if not symbol.module and not symbol.block_id:
                    symbol.module, symbol.owner = owner.module, owner.qualified_name
