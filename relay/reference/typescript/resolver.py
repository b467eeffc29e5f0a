"""Resolves names through imports, re-exports and merged namespaces, across bundles."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice

from msgspec import Struct

from relay.reference.index.database import BundleIndex
from relay.reference.index.syntax import GLOBAL, Block, Declaration, TypeReference
from relay.reference.typescript.packages import normalize_specifier

TYPE_KINDS = ("class", "interface", "type", "enum", "unresolved")
VALUE_KINDS = ("class", "enum", "const", "function", "namespace", "unresolved")
_CONTAINER_KINDS = ("enum", "namespace", "unresolved")
_ALL_KINDS = (*TYPE_KINDS, *VALUE_KINDS)


class BlockScope(Struct, eq=False, gc=False):
    index: BundleIndex
    block: Block


class Binding(Struct, gc=False):
    """A declaration and its scope. It is never an import: those are resolved to their targets."""

    declaration: Declaration
    scope: BlockScope
    unknown_reason: str = ""  # why an "unresolved" declaration was not found


class ModuleExports(Struct, gc=False):
    targets: dict[str, list[tuple[TypeReference, BlockScope]]]
    unknown_reason: str = ""  # why `targets` may be incomplete


def describe_unindexed_module(module: str) -> str:
    if module == GLOBAL:
        return "other packages may augment it"
    # A file's module id starts with the bundle name, which is not part of its path.
    return f"{module.split('/', 2)[-1] if module[:1] == '/' else module} is not indexed"


def filter_by_kind(bindings: list[Binding], kinds: Collection[str]) -> list[Binding]:
    return [binding for binding in bindings if binding.declaration.kind in kinds]


class NameResolver:
    def __init__(self, indexes: list[BundleIndex]) -> None:
        self._indexes = indexes
        self._exports: dict[str, ModuleExports] = {}
        self._active_lookups: set[tuple[object, str]] = set()

    def is_module_indexed(self, module: str) -> bool:
        return not all(scope.block.is_augmentation for scope in self._get_scopes(module))

    def get_exports(self, module: str) -> ModuleExports:
        if module not in self._exports:
            self._exports[module] = self._collect_exports(module)
        return self._exports[module]

    def resolve_export(self, module: str, name: str, importer: BlockScope) -> list[Binding]:
        if (module, name) in self._active_lookups:
            return []
        with self._track_lookup((module, name)):
            exports = self.get_exports(module)
            bindings = self._resolve_targets(exports.targets.get(name, []))
            if export_assignment := self._resolve_targets(exports.targets.get("=", [])):
                if name == "default":
                    bindings += export_assignment
                else:
                    bindings += self._resolve_nested_name(export_assignment, name)
        has_only_augmentations = all(binding.scope.block.is_augmentation for binding in bindings)
        if exports.unknown_reason and has_only_augmentations and module != GLOBAL:
            bindings.append(_create_unresolved_binding(name, exports.unknown_reason, importer))
        return bindings

    def resolve_reference(
        self, reference: TypeReference, scope: BlockScope, kinds: Collection[str] = _ALL_KINDS
    ) -> list[Binding]:
        path, module = reference.path, reference.module
        if module is not None and not path:
            export_assignment = self._resolve_targets(self.get_exports(module).targets.get("=", []))
            namespace = Declaration("namespace", "", module_id=module)
            return export_assignment or [Binding(namespace, scope)]
        if module is not None:
            bindings = self.resolve_export(module, path[0], scope)
        else:
            bindings = self.resolve_name(path[0], scope, _CONTAINER_KINDS if path[1:] else kinds)
        for name in path[1:]:
            bindings = self._resolve_nested_name(bindings, name)
        return filter_by_kind(bindings, kinds)

    def resolve_name(
        self, name: str, scope: BlockScope, kinds: Collection[str] = _ALL_KINDS
    ) -> list[Binding]:
        """Look up `name` in `scope`, then in each enclosing scope, then in the global scope."""
        while True:
            module_id = scope.block.module_id
            bindings = self._resolve_local_name(name, scope)
            if "#" in module_id or scope.block.parent_id or module_id == GLOBAL:
                # The other blocks of the same namespace are merged into this one.
                for target, target_scope in self.get_exports(module_id).targets.get(name, ()):
                    if (
                        target.path == [name]
                        and not target.module
                        and target_scope.block is not scope.block
                    ):
                        bindings += self._resolve_local_name(name, target_scope)
            if bindings := filter_by_kind(bindings, kinds):
                return bindings
            if not scope.block.parent_id:
                break
            scope = BlockScope(scope.index, scope.index.get_block(scope.block.parent_id))
        return filter_by_kind(self.resolve_export(GLOBAL, name, scope), kinds)

    def include_augmentations(self, bindings: list[Binding]) -> list[Binding]:
        """Add the declarations that a `declare module` merges into a class or an interface."""
        name, scope = bindings[0].declaration.name, bindings[0].scope
        for index in self._indexes:
            for module in index.module_graph.augmentations.get(name, ()):
                exported_bindings = self.resolve_export(module, name, scope)
                merged = _deduplicate_bindings(bindings + exported_bindings)
                if len(merged) < len(bindings) + len(exported_bindings):
                    bindings = merged
        return bindings

    def _resolve_nested_name(self, containers: list[Binding], name: str) -> list[Binding]:
        bindings = filter_by_kind(containers, ("unresolved",))
        namespaces = {
            namespace.declaration.module_id: namespace
            for namespace in filter_by_kind(containers, ("namespace",))
        }
        for module_id, namespace in namespaces.items():
            bindings += self.resolve_export(module_id, name, namespace.scope)
        return bindings

    def _resolve_local_name(self, name: str, scope: BlockScope) -> list[Binding]:
        bindings, lookup_key = [], (id(scope.block), name)
        for declaration in scope.index.get_declarations(scope.block, name):
            target = declaration.type
            if declaration.kind != "import":
                bindings.append(Binding(declaration, scope))
            elif isinstance(target, TypeReference) and lookup_key not in self._active_lookups:
                with self._track_lookup(lookup_key):
                    bindings += self._resolve_targets([(target, scope)])
        return bindings

    def _resolve_targets(self, targets: list[tuple[TypeReference, BlockScope]]) -> list[Binding]:
        bindings = []
        for target, scope in targets:
            name = ".".join(target.path)
            bindings += self.resolve_reference(target, scope) or [
                _create_unresolved_binding(name, f"the declaration of {name} is not indexed", scope)
            ]
        return _deduplicate_bindings(bindings)

    @contextmanager
    def _track_lookup(self, lookup_key: tuple[object, str]) -> Iterator[None]:
        """Mark a lookup as active, so that circular imports and `import A = A.B` terminate."""
        self._active_lookups.add(lookup_key)
        try:
            yield
        finally:
            self._active_lookups.remove(lookup_key)

    def _get_module_ids(self, module: str) -> list[str]:
        """Return the ids of the file that `module` imports and of any `declare module` for it."""
        specifier = normalize_specifier(module)
        file_ids = (index.module_graph.entry_points.get(specifier) for index in self._indexes)
        return [*islice(filter(None, file_ids), 1), module]

    def _get_scopes(self, module: str) -> list[BlockScope]:
        return [
            BlockScope(index, index.get_block(block_id))
            for module_id in self._get_module_ids(module)
            for index in self._indexes
            for block_id in index.module_graph.module_blocks.get(module_id, ())
        ]

    def _collect_exports(self, module: str) -> ModuleExports:
        exports, visited, queue = ModuleExports({}), {module}, [module]
        for current_module in queue:
            scopes = self._get_scopes(current_module)
            if all(scope.block.is_augmentation for scope in scopes):
                exports.unknown_reason = describe_unindexed_module(current_module.partition("#")[0])
            # A module's direct exports shadow those of the same name from an `export *`.
            shadowed = {*exports.targets, "default", "="} if current_module != module else set()
            for scope in scopes:
                block = scope.block
                exports.unknown_reason = exports.unknown_reason or block.unknown_reason
                for name, target in block.exports.items():
                    if name not in shadowed or _has_only_augmentations(exports, name):
                        exports.targets.setdefault(name, []).append((target, scope))
                queue += [source for source in block.star_exports if source not in visited]
                visited.update(block.star_exports)
        return exports


def _has_only_augmentations(exports: ModuleExports, name: str) -> bool:
    return name in exports.targets and all(
        scope.block.is_augmentation for _, scope in exports.targets[name]
    )


def _create_unresolved_binding(name: str, reason: str, scope: BlockScope) -> Binding:
    return Binding(Declaration("unresolved", name), scope, reason)


def _deduplicate_bindings(bindings: list[Binding]) -> list[Binding]:
    return list({id(binding.declaration): binding for binding in bindings}.values())
