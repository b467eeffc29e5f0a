"""Splits Markdown into passages, and parses the front matter of a SKILL.md."""

import re
from collections.abc import Iterator

from relay.util.text import truncate_text

MARKDOWN_EXTENSIONS = (".md", ".mdx", ".markdown")
PASSAGE_CHARACTERS = 1200
DESCRIPTION_CHARACTERS = 400

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?\n)---[ \t]*$", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([\w-]+)[ \t]*:[ \t]*(.*(?:\n(?:[ \t].*)?$)*)", re.MULTILINE)
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
_LINE_CHUNK = re.compile(rf".{{1,{PASSAGE_CHARACTERS}}}(?: |$)|.{{{PASSAGE_CHARACTERS}}}")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+(?=[A-Z])")
_USAGE_CONDITION = re.compile(
    r"\b(?:when(?:ever)?|trigger\w*|use (?:this|it|for|if|to))\b", re.IGNORECASE
)
_NAMESPACE_IMPORT = re.compile(r"""import\s+\*\s+as\s+([\w$]+)\s+from\s+["']([^"'\n]+)["']""")


def parse_front_matter(text: str) -> dict[str, str]:
    """Return the top-level fields as strings. The front matter of many skills is invalid YAML."""
    match = _FRONT_MATTER.match(text)
    return {key: _parse_scalar(value) for key, value in _FIELD.findall(match[1] if match else "")}


def extract_description(text: str) -> str:
    """Return a skill's description.

    A long one is reduced to its first sentence and the sentences on when to use the skill.
    """
    fields = parse_front_matter(text)
    full_text = " ".join(filter(None, map(fields.get, ("description", "when_to_use"))))
    full_text = full_text or " ".join(
        next((body for _, _, body in split_passages(text)), "").split()
    )
    if len(full_text) <= DESCRIPTION_CHARACTERS:
        return full_text
    first_sentence, *other_sentences = _SENTENCE_END.split(full_text)
    usage_text = " ".join(filter(_USAGE_CONDITION.search, other_sentences))
    if not usage_text:
        return truncate_text(
            full_text,
            DESCRIPTION_CHARACTERS * (2 if _USAGE_CONDITION.search(first_sentence) else 1),
        )
    summary = truncate_text(first_sentence, DESCRIPTION_CHARACTERS)
    return f"{summary} {truncate_text(usage_text, 2 * DESCRIPTION_CHARACTERS)}"


def find_namespace_imports(text: str) -> list[tuple[str, str]]:
    """Return (alias, module) for each `import * as alias` in `text`."""
    return _NAMESPACE_IMPORT.findall(text)


def split_passages(text: str) -> Iterator[tuple[int, str, str]]:
    """Yield (first line number, heading path, text) for each passage."""
    match = _FRONT_MATTER.match(text)
    skipped_line_count = match[0].count("\n") + 1 if match else 0
    headings: dict[int, str] = {}
    lines: list[str] = []
    start_line = character_count = 0
    fence = ""

    def flush_passage() -> Iterator[tuple[int, str, str]]:
        nonlocal character_count
        if lines:
            yield start_line, " > ".join(headings.values()), "\n".join(lines).rstrip()
        lines.clear()
        character_count = 0

    for line_number, line in _iter_lines(text, skipped_line_count):
        if not fence and (heading := _HEADING.match(line)):
            yield from flush_passage()
            level = len(heading[1])
            headings = {
                parent_level: title
                for parent_level, title in headings.items()
                if parent_level < level
            }
            headings[level] = truncate_text(heading[2].rstrip("# \t"), 200)
            continue
        if fence_match := _FENCE.match(line):
            fence = ("" if fence_match[1].startswith(fence) else fence) if fence else fence_match[1]
        is_paragraph_break = not fence and not line.strip()
        if character_count > PASSAGE_CHARACTERS * (1 if is_paragraph_break else 2):
            yield from flush_passage()
        if lines or line.strip():
            start_line = start_line if lines else line_number
            lines.append(line)
            character_count += len(line) + 1
    yield from flush_passage()


def _iter_lines(text: str, skipped_line_count: int) -> Iterator[tuple[int, str]]:
    """Yield (line number, line). A line that is longer than a passage is split into chunks."""
    for line_number, line in enumerate(
        text.split("\n")[skipped_line_count:], skipped_line_count + 1
    ):
        for chunk in _LINE_CHUNK.findall(line) if len(line) > PASSAGE_CHARACTERS else [line]:
            yield line_number, chunk


def _parse_scalar(value: str) -> str:
    value = " ".join(re.sub(r"\A[|>][-+\d]*[ \t]*\n", "", value).split())
    if len(value) > 1 and value[0] == value[-1] == "'":
        return value[1:-1].replace("''", "'")
    if len(value) > 1 and value[0] == value[-1] == '"':
        return re.sub(r"\\(.)", lambda match: " " if match[1] in "nt" else match[1], value[1:-1])
    return value
