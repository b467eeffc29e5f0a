"""Determines whether a name exists in the indexed declarations, and finds related symbols."""

from functools import cached_property

from relay.reference.index import tokenizer
from relay.reference.index.database import BundleIndex, SymbolRef
from relay.reference.index.syntax import GLOBAL, Block, TypeReference
from relay.reference.typescript import javascript
from relay.reference.typescript.evaluator import TypeEvaluator
from relay.reference.typescript.member_path import resolve_path
from relay.reference.typescript.packages import get_package_name
from relay.reference.typescript.query import MAX_QUERY_CHARACTERS, format_path, parse_path
from relay.reference.typescript.resolver import BlockScope, NameResolver
from relay.reference.typescript.search_result import (
    ApiSearchResult,
    SymbolMatch,
    list_accessible_members,
)
from relay.reference.typescript.shapes import TypeShape, merge_shapes
from relay.reference.typescript.symbol_search import SymbolSearch

_DO_NOT_CALL = "Do not call it."


class ApiSearch:
    def __init__(self, indexes: list[BundleIndex]) -> None:
        self._indexes = indexes
        self._symbol_search = SymbolSearch(indexes)
        self._resolver = NameResolver(indexes)
        self._evaluator = TypeEvaluator(self._resolver)
        self._titles = ", ".join(
            index.title for index in indexes if index.module_graph.module_blocks
        )

    @cached_property
    def missing_packages(self) -> list[str]:
        """The unindexed packages that base classes come from, the most frequent first."""
        packages = (
            get_package_name(module)
            for index in self._indexes
            for module in index.module_graph.base_modules
            if not self._resolver.is_module_indexed(module)
        )
        return [*dict.fromkeys(packages)]

    def run_query(self, query: str, limit: int) -> ApiSearchResult:
        if not self._titles:
            return ApiSearchResult(None, "Unknown: no bundle in the library has .d.ts files.")
        self._evaluator.reset_budget()
        query = query[:MAX_QUERY_CHARACTERS]
        if (path := parse_path(query)) is None:
            return self._search_text(query, limit)
        try:
            return self._search_path(path, limit) if path[1:] else self._search_name(path[0], limit)
        except RecursionError:
            verdict = f"Unknown: {format_path(path)} is too complex to evaluate."
            return ApiSearchResult(None, verdict)

    def _search_name(self, name: str, limit: int) -> ApiSearchResult:
        if exact_refs := self._symbol_search.find_by_name(name):
            result = _create_confirmed_result(exact_refs[0])
            result.set_members(merge_shapes(self._evaluate_declarations(name)))
        elif modules := self._evaluate_module_alias(name):
            shape = merge_shapes(modules)
            result = ApiSearchResult(True, f"{name} refers to a module.")
            if not shape.members:
                verdict = f"The members of {name} are unknown: {shape.unknown_reason}."
                result = ApiSearchResult(None, verdict)
            result.set_members(shape)
        elif reason := self._find_unknown_reason(name):
            verdict = f"{name} is not declared in {self._titles}, but {reason}."
            result = ApiSearchResult(None, verdict)
        else:
            verdict = f"{name} does not exist in {self._titles}. {_DO_NOT_CALL}"
            if packages := self.missing_packages[:3]:
                verdict += f" (The declarations of {', '.join(packages)} were not searched.)"
            result = ApiSearchResult(False, verdict)
            result.similar_names = self._symbol_search.find_similar_names(name)
        result.add_matches(exact_refs, self._symbol_search.find_by_substring(name), limit)
        return result

    def _search_text(self, text: str, limit: int) -> ApiSearchResult:
        exact_refs = self._symbol_search.find_by_substring(text, is_full_match=True)
        related_refs = self._symbol_search.search_full_text(text)
        if exact_refs:
            result = _create_confirmed_result(exact_refs[0])
        elif related_refs:
            verdict = "The query is not a name. These are the best full-text matches."
            result = ApiSearchResult(None, verdict)
        else:
            verdict = f"The query is not a name, and nothing in {self._titles} matches it."
            result = ApiSearchResult(None, verdict)
        result.add_matches(exact_refs, related_refs, limit)
        return result

    def _search_path(self, path: list[str], limit: int) -> ApiSearchResult:
        roots = self._evaluate_module_alias(path[0]) + self._evaluate_declarations(path[0])
        if not roots:
            return self._describe_unresolved_root(path, limit)
        expression, resolution = format_path(path), resolve_path(roots, path)
        name, owner_shape = path[resolution.segment_index], resolution.owner_shape
        if resolution.exists:
            member = owner_shape.members[name]
            if exact_refs := member.get_symbols():
                result = _create_confirmed_result(exact_refs[0], expression)
            else:
                result = ApiSearchResult(True, f"{expression} exists.")
            result.set_members(member.get_shape(owner_shape))
            result.add_matches(exact_refs, [], limit)
            return result
        owner = format_path(path[: resolution.segment_index])
        if resolution.exists is None:
            verdict = f"{expression} is not confirmed: {owner} {resolution.unknown_reason}."
        else:
            verdict = f"{expression} does not exist: {owner} has no {name}. {_DO_NOT_CALL}"
        result = ApiSearchResult(resolution.exists, verdict)
        similar_members = tokenizer.find_similar_names(name, list_accessible_members(owner_shape))
        result.similar_names = [f"{owner}.{member_name}" for member_name in similar_members]
        self._add_other_owners(result, name, limit)
        return result

    def _describe_unresolved_root(self, path: list[str], limit: int) -> ApiSearchResult:
        expression, root = format_path(path), path[0]
        is_mentioned = self._symbol_search.find_by_name(root) or self._find_unknown_reason(root)
        if root[0].isupper() and not is_mentioned:
            verdict = f"{expression} does not exist: there is no {root} in {self._titles}."
            result = ApiSearchResult(False, f"{verdict} {_DO_NOT_CALL}")
            result.similar_names = self._symbol_search.find_similar_names(root)
        else:
            result = ApiSearchResult(
                None,
                f"{expression} is not confirmed: {root} is not a class, type or export of "
                f"{self._titles}. If it is a variable, use the name of its type in the query.",
            )
        self._add_other_owners(result, path[-1], limit)
        return result

    def _add_other_owners(self, result: ApiSearchResult, name: str, limit: int) -> None:
        """Add to `result` the owners that do have a member called `name`."""
        result.add_matches([], self._symbol_search.find_by_name(name), limit)
        if owners := [*dict.fromkeys(map(_get_owner_name, result.matches))]:
            suffix = " and others" if owners[3:] or result.is_truncated else ""
            verb = "have" if owners[1:] or suffix else "has"
            result.verdict += f" {', '.join(owners[:3])}{suffix} {verb} {name}."
        elif not result.similar_names:
            result.similar_names = self._symbol_search.find_similar_names(name)

    def _evaluate_declarations(self, name: str) -> list[TypeShape]:
        """Return the shapes that `name` may have at the start of an expression."""
        symbols = [
            (index, index.get_symbol(symbol_id))
            for index, symbol_id in self._symbol_search.find_declarations(name)
        ]
        # Fall back to unexported types, since callers can still receive values of them.
        symbols = [(index, symbol) for index, symbol in symbols if symbol.module] or symbols
        roots = []
        for index, block_id in dict.fromkeys((index, symbol.block_id) for index, symbol in symbols):
            scope = BlockScope(index, index.get_block(block_id))
            bindings = self._resolver.resolve_export(scope.block.module_id, name, scope)
            if name not in self._resolver.get_exports(scope.block.module_id).targets:
                bindings = self._resolver.resolve_name(name, scope) or bindings
            if bindings:
                roots.append(self._evaluator.evaluate_bindings(bindings))
        return roots

    def _evaluate_module_alias(self, alias: str) -> list[TypeShape]:
        roots = []
        for index in self._indexes:
            scope = BlockScope(index, Block(0, GLOBAL))
            for module in index.module_graph.aliases.get(alias, ()):
                bindings = self._resolver.resolve_reference(TypeReference([], module=module), scope)
                roots.append(self._evaluator.evaluate_bindings(bindings))
        # Docs also import the same package from URLs and paths that cannot be resolved.
        return [root for root in roots if root.members] or roots

    def _find_unknown_reason(self, name: str) -> str:
        """Return the reason why the undeclared `name` may still exist, or ""."""
        if name in javascript.BUILTIN_GLOBALS or name in javascript.BUILTIN_MEMBERS:
            return "it is part of JavaScript or of the browser"
        for index in self._indexes:
            if note := index.get_mention_note(name):
                return note
        for index in self._indexes:
            for module in index.module_graph.aliases.get(index.bundle_name, ()):
                reason = self._resolver.get_exports(module).unknown_reason
                if reason.endswith("is not indexed"):
                    return f"it may be re-exported, and {reason}"
        return ""


def _create_confirmed_result(ref: SymbolRef, expression: str = "") -> ApiSearchResult:
    """`expression` is the member path that reached the symbol, if the query was one."""
    index, symbol_id = ref
    symbol = index.get_symbol(symbol_id)
    name = expression or symbol.qualified_name
    if symbol.is_private:
        verdict = f"{name} exists in {index.title}, but it is private. {_DO_NOT_CALL}"
    elif symbol.block_id and not symbol.module and not expression:
        verdict = f"{name} is declared in {index.title}, but it cannot be imported."
    else:
        verdict = f"{name} exists in {index.title}."
    return ApiSearchResult(True, verdict)


def _get_owner_name(match: SymbolMatch) -> str:
    return match.name.rpartition(".")[0] or match.module or match.file
