"""Compares the library's results on published packages with the TypeScript compiler's view."""

import pytest

from tests.support import requirements
from tests.support.compiler_view import classify_queries, generate_queries, load_compiler_view


@pytest.fixture(scope="module")
def xrblocks(create_library):
    return create_library(xrblocks=requirements.require_node_modules() / "xrblocks")


def test_list_skills_descriptions_keep_usage_sentence(xrblocks):
    [bundle] = xrblocks.bundles
    assert (bundle.title, bundle.skill_count, bundle.warnings) == ("xrblocks 0.21.1", 8, [])
    assert all("Use " in skill.description for skill in xrblocks.list_skills())


@pytest.mark.parametrize(
    ("query", "expected_name"),
    [
        ("Script.onObjectGrabStart", "Script.onObjectGrabStart"),
        ("SOUND_PRESETS.BEEP", "SOUND_PRESETS.BEEP"),
        ("xb.init", "init"),
        ("xb.core.user.hands", "User.hands"),
        ("enableDepth()", "Options.enableDepth"),
        ("enable depth", "Options.enableDepth"),
    ],
)
def test_search_api_declared_name_is_confirmed(xrblocks, query, expected_name):
    result = xrblocks.search_api(query, 3)
    assert (result.exists, result.matches[0].name) == (True, expected_name)


def test_search_api_wrong_owner_with_unindexed_base_is_inconclusive(xrblocks):
    result = xrblocks.search_api("Reticle.enableDepth", 3)
    assert result.exists is None
    assert result.verdict.endswith("three is not indexed. Options has enableDepth.")


@pytest.mark.parametrize("query", ["createXRScene", "useGesture", "xb.createXRScene()"])
def test_search_api_undeclared_name_is_denied(xrblocks, query):
    result = xrblocks.search_api(query, 3)
    assert result.exists is False
    assert "does not exist" in result.verdict and "Do not call it" in result.verdict
    assert result.similar_names


@pytest.mark.parametrize(
    ("package", "entry"), [("xrblocks", "build/xrblocks.d.ts"), ("undici", "index.d.ts")]
)
def test_search_api_never_contradicts_compiler(create_library, package, entry):
    root = requirements.require_node_modules() / package
    queries = list(
        generate_queries(load_compiler_view(root / entry), package, max_nested_members=1)
    )
    # All exports, and an evenly spaced sample of the members. The benchmark sends more queries.
    exports = [(is_declared, name) for is_declared, name in queries if "." not in name]
    queries = exports + queries[:: 1 + len(queries) // 15_000]
    verdicts = classify_queries(create_library(**{package: root}), queries)
    assert (verdicts[True, False], verdicts[False, True]) == ([], [])
    # A library that returned only unknown verdicts would pass the assertion above.
    assert len(verdicts[True, True]) > 1000 and len(verdicts[False, False]) > 500
