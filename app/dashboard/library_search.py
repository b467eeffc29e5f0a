"""Searches the reference library. These functions block on file reads."""

from collections.abc import Iterator

from app.dashboard.model.fuzzy import rank_matches
from relay.reference import render
from relay.reference.library import DocsSearchResult, Library
from widgets.lists.library_list import LibraryResult

MAX_RESULTS = 20
EXISTENCE_LABELS = {True: "exists", False: "does not exist", None: "cannot be determined"}


def search_library(query: str) -> tuple[list[str], list[LibraryResult]]:
    """Return the bundle names and the results. An empty `query` lists all skills."""
    with Library() as library:
        results = [LibraryResult("error", "", error, error) for error in library.errors]
        results += _search_skills(library, query)
        if query.strip():
            results += [*_search_api(library, query), *_search_docs(library, query)]
        return [bundle.name for bundle in library.bundles], results


def _search_skills(library: Library, query: str) -> Iterator[LibraryResult]:
    for skill in rank_matches(
        query, library.list_skills(), lambda skill: (skill.name, skill.description)
    ):
        content = library.read_skill(skill.name)
        yield LibraryResult("skill", skill.name, skill.description, content.text)
        for file in content.files[:MAX_RESULTS]:
            yield LibraryResult("", f"└ {file}", "", library.read_skill(skill.name, file).text)


def _search_api(library: Library, query: str) -> Iterator[LibraryResult]:
    """The first result is the complete response that a model would receive."""
    if any(bundle.symbol_count for bundle in library.bundles):
        api_result = library.search_api(query, MAX_RESULTS)
        yield LibraryResult(
            "api", query, EXISTENCE_LABELS[api_result.exists], render.render_api_result(api_result)
        )
        for match in api_result.matches:
            text = f"{match.signature}\n\n{match.doc}\n\n{match.bundle}: {match.file}:{match.line}"
            yield LibraryResult("", f"└ {match.name}", match.signature, text)


def _search_docs(library: Library, query: str) -> Iterator[LibraryResult]:
    for passage in library.search_docs(query, MAX_RESULTS).passages:
        text = render.render_passages(DocsSearchResult([passage], 1))
        yield LibraryResult("doc", passage.heading or passage.file, passage.text, text)
