"""Formats the library's results as text, for both the model and the command line."""

import textwrap

from relay.reference.index.database import Skill
from relay.reference.index.syntax import GLOBAL
from relay.reference.library import DocsSearchResult, SkillText
from relay.reference.typescript.search_result import ApiSearchResult, SymbolMatch


def render_skill_list(skills: list[Skill]) -> str:
    if not skills:
        return "The library has no skills. Try search_docs or search_api."
    sections = (f"## {skill.name}\n{skill.description}" for skill in skills)
    return "\n\n".join(["Call get_skill with a name for the full text.", *sections])


def render_skill(skill: SkillText) -> str:
    if not skill.files:
        return skill.text
    paths = ", ".join(skill.files)
    return f"{skill.text.rstrip()}\n\n---\nOther files of this skill (pass one as `file`): {paths}"


def render_passages(result: DocsSearchResult) -> str:
    if not result.passages:
        return "No passage matches the query."
    sections = [
        f"[{passage.bundle}: {passage.file}:{passage.line}] {passage.heading}".rstrip()
        + f"\n{passage.text}"
        for passage in result.passages
    ]
    return _join_sections(sections, len(result.passages), result.total_count, "passages")


def render_api_result(result: ApiSearchResult) -> str:
    sections = [result.verdict]
    if result.similar_names:
        sections.append(f"Similar declared names: {', '.join(result.similar_names)}")
    sections += [_render_match(match) for match in result.matches if match.is_exact]
    if result.members:
        suffix = f", and {result.omitted_member_count} more" if result.omitted_member_count else ""
        sections.append(f"Members: {', '.join(result.members)}{suffix}")
    if related := [_render_match(match) for match in result.matches if not match.is_exact]:
        sections.append("\n".join(["Related:", *related]))
    return _join_sections(sections, len(result.matches), result.total_count, "matches")


def _render_match(match: SymbolMatch) -> str:
    origin = {"": "", GLOBAL: ", global"}.get(match.module, f", from '{match.module}'")
    body = textwrap.indent(f"{match.signature}\n{match.doc}".rstrip(), "  ")
    return f"{match.name} ({match.kind}{origin}) {match.file}:{match.line}\n{body}"


def _join_sections(sections: list[str], shown_count: int, total_count: int, noun: str) -> str:
    """Join `sections`, and append a notice if the result is truncated."""
    if shown_count < total_count:
        notice = f"Showing {shown_count} of {total_count} {noun}. Increase the limit for more."
        sections = [*sections, notice]
    return "\n\n".join(sections)
