"""Searches all usable bundles. Every method blocks, and none is thread-safe."""

import heapq
import os
import posixpath
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from operator import itemgetter
from typing import Self
from urllib.parse import quote

from msgspec import DecodeError, Struct, field
from msgspec.structs import replace

from relay.reference.bundles.store import REFRESH_HINT, Bundle, load_bundles
from relay.reference.index import tokenizer
from relay.reference.index.database import SKILL_FILENAME, BundleIndex, Passage, Skill
from relay.reference.typescript.search import ApiSearch
from relay.reference.typescript.search_result import ApiSearchResult
from relay.util.errors import UserError
from relay.util.text import truncate_text


class SkillNotFoundError(UserError):
    """The requested skill, or the requested file of a skill, does not exist."""


class SkillText(Struct):
    text: str
    files: list[str]  # the skill's other files


class DocsSearchResult(Struct):
    passages: list[Passage]
    total_count: int = field(name="total")


class Library:
    """A snapshot of the bundle store. Methods raise `UserError` if an index is damaged."""

    def __init__(self) -> None:
        self.bundles: list[Bundle] = []
        self._indexes: list[BundleIndex] = []
        stored_bundles, self.errors = load_bundles()
        for bundle in stored_bundles:
            try:
                self._indexes.append(_open_index(bundle))
                self.bundles.append(bundle)
            except (sqlite3.Error, DecodeError) as error:
                message = f"The index of {bundle.name} is damaged ({error}). {REFRESH_HINT}"
                self.errors.append(message)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        for index in self._indexes:
            index.connection.close()

    def list_skills(self) -> list[Skill]:
        """A name that occurs in several bundles is qualified as `bundle/name`."""
        return [replace(skill, name=name) for name, (_, skill) in self._skills.items()]

    def read_skill(self, name: str, file: str = SKILL_FILENAME) -> SkillText:
        """Raises `SkillNotFoundError` if the skill `name` or its `file` does not exist."""
        index, skill = self._find_skill(name)
        with _translate_index_errors():
            paths = index.list_skill_files(skill.name)
            if (requested_path := posixpath.normpath(file.partition("#")[0])) not in paths:
                raise SkillNotFoundError(
                    f"{name} has no file {truncate_text(file, 200)}. "
                    f"Available files: {', '.join(paths)}."
                )
            other_paths = [path for path in paths if path != requested_path]
            return SkillText(index.read_skill_file(skill.name, requested_path), other_paths)

    def list_missing_packages(self) -> list[str]:
        """Return the packages whose declarations would make more search results conclusive."""
        return self._api_search.missing_packages

    def search_api(self, query: str, limit: int) -> ApiSearchResult:
        with _translate_index_errors():
            return self._api_search.run_query(query, limit)

    def search_docs(self, query: str, limit: int) -> DocsSearchResult:
        """Return the best `limit` passages by BM25. Any text is a valid `query`."""
        if not (expression := tokenizer.build_or_expression(query)):
            return DocsSearchResult([], 0)
        with _translate_index_errors():
            matches = [
                (score, index, passage_id)
                for index in self._indexes
                for score, passage_id in index.search_passages(expression)
            ]
            best_matches = heapq.nsmallest(limit, matches, key=itemgetter(0))
            passages = [index.get_passage(passage_id) for _, index, passage_id in best_matches]
            return DocsSearchResult(passages, len(matches))

    @cached_property
    def _api_search(self) -> ApiSearch:
        return ApiSearch(self._indexes)

    @cached_property
    def _skills(self) -> dict[str, tuple[BundleIndex, Skill]]:
        entries = [(index, skill) for index in self._indexes for skill in index.skills]
        name_counts = Counter(skill.name for _, skill in entries)
        return {
            skill.name if name_counts[skill.name] == 1 else _qualify_skill(skill): (index, skill)
            for index, skill in entries
        }

    def _find_skill(self, name: str) -> tuple[BundleIndex, Skill]:
        for listed_name, (index, skill) in self._skills.items():
            if name in (listed_name, _qualify_skill(skill)):
                return index, skill
        if similar_names := tokenizer.find_similar_names(name[:200], self._skills):
            hint = f"Similar names: {', '.join(similar_names)}."
        else:
            hint = "Use a name from the list of skills."
        raise SkillNotFoundError(f"No skill is named {truncate_text(name, 200)}. {hint}")


def _qualify_skill(skill: Skill) -> str:
    return f"{skill.bundle}/{skill.name}"


def _open_index(bundle: Bundle) -> BundleIndex:
    uri = f"file:{quote(os.fsencode(bundle.index_path))}?immutable=1&mode=ro"
    connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
    index = BundleIndex(connection, bundle.name, bundle.title or bundle.name)
    try:
        # Load the metadata now, to detect a damaged file before the first query.
        _ = index.skills, index.module_graph, index.name_index
    except (sqlite3.Error, DecodeError):
        connection.close()
        raise
    return index


@contextmanager
def _translate_index_errors() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, DecodeError) as error:
        raise UserError(f"An index of the library is damaged ({error}). {REFRESH_HINT}") from None
