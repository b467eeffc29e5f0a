"""Edits TOML, preserving comments and layout. It has the same interface as `json_text`."""

import re
import tomllib
from typing import Any

import tomlkit
from tomlkit.items import Comment, InlineTable, Table, Whitespace

parse_document = tomllib.loads


def list_extensions(text: str) -> list[str]:
    return []


def set_value(text: str, path: tuple[str, ...], value: Any) -> str:
    document = tomlkit.parse(text)
    table: Any = document
    for depth, key in enumerate(path, 1):
        if depth == len(path) or not isinstance(table.get(key), dict):
            break
        table = table[key]
    for outer_key in reversed(path[depth:]):
        value = {outer_key: value}
    if key in table or not isinstance(value, dict) or isinstance(table, InlineTable):
        table[key] = value
        edited_text = tomlkit.dumps(document)
    else:
        # Append a new table, so that it cannot separate a comment from the item that it describes.
        for outer_key in reversed(path[:depth]):
            value = {outer_key: value}
        edited_text = text + ("" if not text else "\n" if text.endswith("\n") else "\n\n")
        edited_text += tomlkit.dumps(value)
    return _restore_line_endings(text, edited_text)


def remove_value(text: str, path: tuple[str, ...]) -> str:
    document = tomlkit.parse(text)
    table: Any = document
    for key in path[:-1]:
        table = table[key]
    removed_value = table[path[-1]]
    if not (trailing_comments := _get_trailing_comments(removed_value)):
        del table[path[-1]]
        edited_text = tomlkit.dumps(document)
        return re.sub(r"(\r?\n)\s*\Z", r"\1", edited_text) if edited_text.strip() else ""
    # tomlkit counts the comments above the next table as part of this one.
    marker_key = f"removed-{abs(hash(text))}"
    table[path[-1]] = {marker_key: True}
    placeholder_pattern = rf"(?m)^[ \t]*\[.*\].*\n{marker_key} = true\n\s*"
    return re.sub(
        placeholder_pattern, lambda _: trailing_comments, tomlkit.dumps(document), count=1
    )


def _get_trailing_comments(table: Any) -> str:
    lines: list[str] = []
    for _, item in reversed(table.value.body if isinstance(table, Table) else []):
        if isinstance(item, Table) and not lines:
            return _get_trailing_comments(item)
        if not isinstance(item, Comment | Whitespace):
            break
        lines.insert(0, item.as_string())
    return "".join(lines).lstrip()


def _restore_line_endings(text: str, edited_text: str) -> str:
    is_crlf = 0 < text.count("\r\n") == text.count("\n")
    return re.sub(r"\r?\n", "\r\n", edited_text) if is_crlf else edited_text
