"""Finds symbols without evaluating types: by name, substring, full-text match or similarity."""

from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from relay.reference.index import tokenizer
from relay.reference.index.database import BundleIndex, SymbolRef
from relay.reference.index.tokenizer import MAX_SUGGESTIONS
from relay.reference.typescript.exports import UNLISTED_RANK


class SymbolSearch:
    """Each method returns the best match first."""

    def __init__(self, indexes: list[BundleIndex]) -> None:
        self._indexes = indexes

    def find_by_name(self, name: str) -> list[SymbolRef]:
        """Return unlisted symbols only if no listed symbol has this `name`."""
        matches = [
            (rank, index, symbol_id)
            for index in self._indexes
            for rank, symbol_id, _ in index.find_symbols(name)
        ]
        return _sort_matches([match for match in matches if match[0] != UNLISTED_RANK] or matches)

    def find_declarations(self, name: str) -> list[SymbolRef]:
        """Return listed and unlisted declarations, but no members."""
        return _sort_matches(
            (rank, index, symbol_id)
            for index in self._indexes
            for rank, symbol_id, is_member in index.find_symbols(name)
            if not is_member
        )

    def find_by_substring(self, text: str, *, is_full_match: bool = False) -> list[SymbolRef]:
        """Compare normalized names. With `is_full_match`, they must equal the normalized `text`."""
        substring = tokenizer.normalize_name(text)
        return _sort_matches(
            ((name != substring, rank, not name.startswith(substring), len(name)), index, symbol_id)
            for index in self._indexes
            for position, name in enumerate(index.name_index.names if substring else ())
            if substring in name and (not is_full_match or name == substring)
            for rank, symbol_id in index.name_index.symbols[position]
        )

    def search_full_text(self, text: str) -> list[SymbolRef]:
        """Match all terms of `text` against name, owner and doc comment, or else any term."""
        terms = tokenizer.extract_terms(tokenizer.split_camel_case(text))
        for operator in (" AND ", " OR ") if terms else ():
            if matches := _sort_matches(
                (score, index, symbol_id)
                for index in self._indexes
                for score, symbol_id in index.search_symbols(operator.join(terms))
            ):
                return matches
        return []

    def find_similar_names(self, name: str) -> list[str]:
        trigrams = tokenizer.extract_trigrams(tokenizer.normalize_name(name))
        matches = []
        for index in self._indexes:
            names, symbols = index.name_index.names, index.name_index.symbols
            candidates = index.count_shared_trigrams(trigrams).most_common(8 * MAX_SUGGESTIONS)
            for position, shared_count in candidates:
                rank, symbol_id = symbols[position][0]
                similarity = tokenizer.compute_similarity(
                    shared_count, len(trigrams), len(names[position])
                )
                if similarity:
                    matches.append((rank / 50 - similarity, index, symbol_id))
        return [
            index.get_symbol(symbol_id).qualified_name
            for index, symbol_id in _sort_matches(matches)[:MAX_SUGGESTIONS]
        ]


def _sort_matches(matches: Iterable[tuple[Any, BundleIndex, int]]) -> list[SymbolRef]:
    """Sort (sort key, index, symbol id) tuples, and drop the sort key."""
    return [(index, symbol_id) for _, index, symbol_id in sorted(matches, key=itemgetter(0, 2))]
