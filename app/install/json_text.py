"""Edits JSON with comments, preserving all text outside the edited member.

Comments and trailing commas are first replaced by spaces. The standard parser reads the result,
whose indexes are also valid in the original text.
"""

import json
import re
from typing import Any, NamedTuple

COMMENTS = "comments"
TRAILING_COMMAS = "trailing commas"

_STRING_PATTERN = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENT_PATTERN = re.compile(rf"{_STRING_PATTERN}|(//[^\r\n]*|/\*(?s:.*?)(?:\*/|(\Z)))")
_TRAILING_COMMA_PATTERN = re.compile(
    rf"{_STRING_PATTERN}|[\[{{,]\s*+(?=,)(?:,\s*+)++|(,)(?=\s*+[\]}}])"
)
_SEPARATOR_PATTERN = re.compile(r"[\s,:]*")
_decode_value = json.JSONDecoder().raw_decode


class _MemberSpan(NamedTuple):
    key: str
    start: int
    value_start: int
    end: int


def parse_document(text: str) -> Any:
    """Raise `ValueError` with the line and column if `text` is invalid. Blank text is `{}`."""
    strict_text = _mask_extensions(text)
    return json.loads(strict_text) if strict_text.strip() else {}


def list_extensions(text: str) -> list[str]:
    """Return the syntax extensions in `text` that strict JSON does not allow."""
    uncommented_text = _mask_matches(_COMMENT_PATTERN, text)
    presence = {
        COMMENTS: uncommented_text != text,
        TRAILING_COMMAS: _mask_matches(_TRAILING_COMMA_PATTERN, uncommented_text)
        != uncommented_text,
    }
    return [name for name, is_present in presence.items() if is_present]


def set_value(text: str, path: tuple[str, ...], value: Any) -> str:
    """Return `text` with `value` at `path`, creating missing parent objects."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not _mask_extensions(text).strip():
        text = (text.rstrip() + newline).lstrip() + "{}" + newline
    strict_text = _mask_extensions(text)
    indent_match = re.search(r'^[ \t]+(?=")', strict_text, re.MULTILINE)
    indent_unit = (
        "\t"
        if indent_match and "\t" in indent_match[0]
        else " " * len(indent_match[0] if indent_match else "  ")
    )
    open_index = strict_text.index("{")
    for depth, key in enumerate(path, 1):
        members, close_index = _parse_members(strict_text, open_index)
        # Parsers use the last of duplicate keys.
        member = next((candidate for candidate in reversed(members) if candidate.key == key), None)
        if member and depth < len(path) and strict_text[member.value_start] == "{":
            open_index = member.value_start
            continue
        for outer_key in reversed(path[depth:]):
            value = {outer_key: value}
        if member:
            formatted_value = _format_value(
                value, newline + _get_indent(text, member.start), indent_unit
            )
            return text[: member.value_start] + formatted_value + text[member.end :]
        break
    parent_indent = _get_indent(text, open_index)
    is_multiline = members and "\n" in strict_text[open_index : members[-1].start]
    line_prefix = newline + (
        _get_indent(text, members[-1].start) if is_multiline else parent_indent + indent_unit
    )
    inserted_text = (
        f"{line_prefix}{json.dumps(key)}: {_format_value(value, line_prefix, indent_unit)}"
    )
    # Insert the new member after any comment that follows the last member.
    insert_index = len(text[:close_index].rstrip())
    if "\n" not in text[insert_index:close_index]:
        inserted_text += newline + parent_indent
    if not members:
        return text[:insert_index] + inserted_text + text[insert_index:]
    end = members[-1].end
    if "," in _mask_matches(_COMMENT_PATTERN, text[end:close_index]):
        return (
            text[:insert_index]
            + inserted_text.replace(inserted_text.rstrip(), inserted_text.rstrip() + ",")
            + text[insert_index:]
        )
    return f"{text[:end]},{text[end:insert_index]}{inserted_text}{text[insert_index:]}"


def remove_value(text: str, path: tuple[str, ...]) -> str:
    """Return `text` without the existing member at `path`. Adjacent comments are preserved."""
    strict_text = _mask_extensions(text)
    open_index = strict_text.index("{")
    for key in path:
        members, close_index = _parse_members(strict_text, open_index)
        index = max(
            member_index for member_index, member in enumerate(members) if member.key == key
        )
        parent_open_index, open_index = open_index, members[index].value_start
    start, end = members[index].start, members[index].end
    uncommented_text = _mask_matches(_COMMENT_PATTERN, text)
    next_start = members[index + 1].start if index + 1 < len(members) else close_index
    comma_index = uncommented_text.find(",", end, next_start)
    if comma_index < 0 and index:
        comma_index = uncommented_text.index(",", members[index - 1].end)
    # Remove the member's line too, unless the next token would become part of a comment.
    previous_end = len(text[:start].rstrip())
    if re.match(r"[ \t]*,?[ \t]*\r?\n", text[end:]):
        start = previous_end
    if len(members) == 1 and not (
        text[parent_open_index + 1 : previous_end] + text[end:close_index]
    ).strip(" \t\r\n,"):
        start, end, comma_index = parent_open_index + 1, close_index, -1
    for span_start, span_end in sorted(
        [(start, end), (comma_index, comma_index + 1)], reverse=True
    ):
        text = text[:span_start] + text[span_end:] if span_start >= 0 else text
    # An earlier member with the same key would now take effect.
    return (
        remove_value(text, path)
        if sum(candidate.key == path[-1] for candidate in members) > 1
        else text
    )


def _mask_extensions(text: str) -> str:
    return _mask_matches(_TRAILING_COMMA_PATTERN, _mask_matches(_COMMENT_PATTERN, text))


def _mask_matches(pattern: re.Pattern[str], text: str) -> str:
    def mask_match(match: re.Match[str]) -> str:
        is_unclosed = pattern is _COMMENT_PATTERN and match[2] is not None
        return match[0] if not match[1] or is_unclosed else re.sub(r"[^\r\n]", " ", match[0])

    return pattern.sub(mask_match, text)


def _parse_members(strict_text: str, open_index: int) -> tuple[list[_MemberSpan], int]:
    """Return the members of the object at `open_index`, and its closing brace's index."""
    members = []
    index = _skip_separators(strict_text, open_index + 1)
    while strict_text[index] != "}":
        key, key_end = _decode_value(strict_text, index)
        value_start = _skip_separators(strict_text, key_end)
        members.append(
            _MemberSpan(key, index, value_start, _decode_value(strict_text, value_start)[1])
        )
        index = _skip_separators(strict_text, members[-1].end)
    return members, index


def _skip_separators(strict_text: str, index: int) -> int:
    separators = _SEPARATOR_PATTERN.match(strict_text, index)
    return separators.end() if separators else index


def _get_indent(text: str, index: int) -> str:
    line = text[text.rfind("\n", 0, index) + 1 : index]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _format_value(value: Any, line_prefix: str, indent_unit: str) -> str:
    """Format an object on several lines that start with `line_prefix`, other values on one."""
    if not isinstance(value, dict) or not value:
        return json.dumps(value, ensure_ascii=False)
    member_prefix = line_prefix + indent_unit
    members = (
        f"{member_prefix}{json.dumps(key)}: {_format_value(item, member_prefix, indent_unit)}"
        for key, item in value.items()
    )
    return "{" + ",".join(members) + line_prefix + "}"
