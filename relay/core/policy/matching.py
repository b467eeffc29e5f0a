"""Matches rules against each name of a tool, prompt or resource, and against arguments."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from relay.config.settings import CallPattern, Rule
from relay.core.adapt.names import sanitize_name
from relay.core.model.source import Source
from relay.core.registry.naming import MAX_NAME_LENGTH, prefix_name
from relay.core.registry.source_names import matches_source
from relay.core.registry.uris import create_uri_alias, matches_uri_template
from relay.protocol.jsonrpc import Json

# As Claude Code and Codex show a tool's name.
_CLIENT_PREFIX = re.compile(r"mcp__[\w-]+?__")
_MIN_SHORTENED_LENGTH = 16
_URI_PARTS = re.compile(r"([^:/]*:(?://[^/]*)?|)(.*)", re.DOTALL)


class RuleTarget(NamedTuple):
    """One tool, prompt or resource of a source, as rules select it."""

    source: Source
    original_name: str
    names: tuple[str, ...]
    # A permissive wildcard skips these: `get*` must not allow `delete`, listed as `getty_delete`.
    aliases: tuple[str, ...]
    # Valid in a rule also when the name collision that caused it has ended.
    prefixed_name: str = ""
    is_resource: bool = False

    def is_named_by(self, pattern: str, is_restrictive: bool) -> bool:
        prefix = _CLIENT_PREFIX.match(pattern)
        if prefix and self.is_named_by(pattern[prefix.end() :], is_restrictive):
            return True
        if self.is_resource and pattern not in self.aliases:
            pattern = _normalize_uri(pattern)
        all_names = self.names + self.aliases
        return pattern in (*all_names, self.prefixed_name) or any(
            fnmatchcase(name, pattern) or _is_shortened_to(name, pattern)
            for name in (all_names if is_restrictive else self.names)
        )

    def is_selected_by(self, rule: Rule, *, is_restrictive: bool = False) -> bool:
        """Whether `rule` applies to some calls of this target. Its conditions are not checked."""
        is_restrictive |= rule.is_restrictive
        return matches_source(rule.source, self.source, is_restrictive=is_restrictive) and any(
            self.is_named_by(pattern, is_restrictive) for pattern in to_list(rule.tool)
        )


def create_named_target(
    source: Source, kind: str, name: str, published_names: Iterable[str]
) -> RuleTarget:
    """For a tool or prompt. `published_names` are the names that catalogs have given it."""
    siblings = source.get_list(kind)
    safe_name = sanitize_name(name, MAX_NAME_LENGTH, ())
    names = (name,) if safe_name in siblings else (name, safe_name)
    prefixed_name = sanitize_name(prefix_name(source, name), MAX_NAME_LENGTH, ())
    aliases = tuple({*published_names} - {*names})
    return RuleTarget(
        source, name, names, aliases, "" if prefixed_name in siblings else prefixed_name
    )


def create_resource_target(source: Source, uri: str) -> RuleTarget:
    """A resource is also selected by its `name`, and by a template that `uri` fills."""
    normalized = _normalize_uri(uri)
    # Many sources ignore a query or a fragment.
    forms = {normalized, re.split("[?#]", normalized)[0]}
    aliases = [uri, *forms, *(create_uri_alias(source.app, form) for form in forms)]
    for kind in ("resources", "resourceTemplates"):
        for key, item in source.items.get(kind, {}).items():
            listed_uri = _normalize_uri(key)
            if any(form == listed_uri or matches_uri_template(listed_uri, form) for form in forms):
                aliases += key, item["name"]
    return RuleTarget(source, uri, (normalized,), tuple(aliases), is_resource=True)


def matches_tool_name(match: CallPattern, name: str) -> bool:
    """For a profile's rule, which uses the source's original names."""
    return any(fnmatchcase(name, pattern) for pattern in to_list(match.tool))


def matches_arguments(match: CallPattern, arguments: Any, defaults: Json | None = None) -> bool:
    explicit_values = values = arguments if isinstance(arguments, dict) else {}
    is_equal = _is_equal
    # Sources apply defaults and coerce "true" and "5", so a restriction covers those calls too.
    if isinstance(match, Rule) and match.is_restrictive:
        values, is_equal = (defaults or {}) | explicit_values, _is_equivalent
    return not any(key in explicit_values for key in match.without) and all(
        key in values and any(is_equal(values[key], value) for value in to_list(expected))
        for key, expected in match.when.items()
    )


def find_deciding_rule(
    rules: Iterable[Rule], key: str, arguments: Any, defaults: Json | None = None
) -> Rule | None:
    """The first of `rules` that states `key` and whose conditions hold."""
    for rule in rules:
        if getattr(rule, key) is not None and matches_arguments(rule, arguments, defaults):
            return rule
    return None


def find_default_rule(rules: Iterable[Rule], key: str) -> Rule | None:
    """The first of `rules` that states `key` and has no conditions."""
    unconditional_rules = (rule for rule in rules if not rule.has_conditions)
    return next((rule for rule in unconditional_rules if getattr(rule, key) is not None), None)


def to_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _is_shortened_to(name: str, pattern: str) -> bool:
    """Whether `pattern` is what a client with a lower `name_length` is shown for `name`."""
    length = len(pattern)
    return (
        _MIN_SHORTENED_LENGTH <= length < len(name) and sanitize_name(name, length, ()) == pattern
    )


@lru_cache(8192)
def _normalize_uri(uri: str) -> str:
    """Without percent-encoding and dot segments, by which a URI could evade a pattern."""
    parts = _URI_PARTS.fullmatch(unquote(uri))
    assert parts
    authority, path = parts.groups()
    if path.startswith("/"):
        path = posixpath.normpath("/" + path.lstrip("/")).rstrip("/") + "/" * path.endswith("/")
    return authority.lower() + path


def _is_equal(actual: Any, expected: Any) -> bool:
    return bool(actual == expected) and isinstance(actual, bool) == isinstance(expected, bool)


def _is_equivalent(actual: Any, expected: Any) -> bool:
    if isinstance(actual, list):
        return any(_is_equivalent(item, expected) for item in actual)
    if isinstance(actual, str | int | float):
        return actual == expected or str(actual).strip().casefold() == str(expected).casefold()
    return False
