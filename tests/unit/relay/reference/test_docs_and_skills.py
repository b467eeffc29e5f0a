import pytest

from relay.reference import render
from relay.reference.index import markdown
from relay.reference.library import SkillNotFoundError
from tests.support.reference import PUPPETS_DIRECTORY


def test_list_skills_uses_front_matter_or_directory_name(library):
    assert [(skill.name, skill.description) for skill in library.list_skills()] == [
        ("stage-a-scene", "Put puppets on a stage. Use when a scene needs more than one figure."),
        ("tune-strings", "Tune the strings: all of them."),
    ]


def test_extract_description_long_text_keeps_usage_sentence():
    padding = "It also does a great many other things. " * 20
    text = f"---\ndescription: Tie knots. {padding}Use when a rope slips.\n---\n"
    assert markdown.extract_description(text) == "Tie knots. Use when a rope slips."


def test_read_skill_returns_full_text_and_other_files(library):
    skill = library.read_skill("stage-a-scene")
    assert skill.text == (PUPPETS_DIRECTORY / "skills/stage-a-scene/SKILL.md").read_text()
    assert skill.files == ["references/cues.md"]
    assert "A blackout" in library.read_skill("stage-a-scene", "./references/cues.md#cues").text


@pytest.mark.parametrize("file", ["../../package.json", "/outside/notes.md", "cues.md"])
def test_read_skill_unlisted_file_is_rejected(library, file):
    with pytest.raises(
        SkillNotFoundError, match=r"Available files: SKILL\.md, references/cues\.md"
    ):
        library.read_skill("stage-a-scene", file)


def test_read_skill_misspelled_name_suggests_similar_name(library):
    with pytest.raises(SkillNotFoundError, match="Similar names: stage-a-scene"):
        library.read_skill("stage-scene")


def test_list_skills_duplicate_name_is_qualified_by_bundle(create_library):
    library = create_library(a={"go/SKILL.md": "From a"}, b={"go/SKILL.md": "From b"})
    assert [skill.name for skill in library.list_skills()] == ["a/go", "b/go"]
    assert library.read_skill("b/go").text == "From b"


@pytest.mark.parametrize(
    ("query", "file", "line", "heading"),
    [
        ("when do the lamps warm up?", "docs/guide.md", 7, "Guide > Lighting"),
        ("footlights", "docs/guide.md", 7, "Guide > Lighting"),
        ("enableFootlights()", "docs/guide.md", 7, "Guide > Lighting"),
        ("cafe", "docs/guide.md", 11, "Guide > Café scenes"),
        ('"blackouts" AND NEAR(* -', "skills/stage-a-scene/references/cues.md", 3, "Cues"),
        ("not a heading", "skills/stage-a-scene/SKILL.md", 9, "Stage a scene"),
    ],
)
def test_search_docs_returns_best_passage_with_location(library, query, file, line, heading):
    best_passage = library.search_docs(query, 3).passages[0]
    assert (best_passage.file, best_passage.line, best_passage.heading) == (file, line, heading)


def test_render_passages_truncated_result_shows_total(library):
    assert "1 of 2 passages" in render.render_passages(library.search_docs("lamps", 1))


def test_search_docs_matches_cjk_text(create_library):
    library = create_library(
        a={"a.md": "# 設定\n\n深度センサーを有効にします。", "b.md": "別の話です。"}
    )
    assert library.search_docs("センサー", 3).passages[0].file == "a.md"


def test_search_docs_matches_end_of_long_line(create_library):
    library = create_library(a={"a.md": "word " * 5000 + "needle"})
    [passage] = library.search_docs("needle", 3).passages
    assert (passage.line, passage.text[-6:]) == (1, "needle")
    assert len(passage.text) <= 3 * markdown.PASSAGE_CHARACTERS


def test_library_with_bom_and_crlf_returns_same_results(library, create_library):
    files = {
        path.relative_to(PUPPETS_DIRECTORY): b"\xef\xbb\xbf"
        + path.read_bytes().replace(b"\n", b"\r\n")
        for path in PUPPETS_DIRECTORY.rglob("*.*")
    }
    windows_library = create_library(puppets=files)
    assert windows_library.list_skills() == library.list_skills()
    assert windows_library.search_docs("lamps", 5) == library.search_docs("lamps", 5)
    assert windows_library.search_api("pp.init", 5) == library.search_api("pp.init", 5)
