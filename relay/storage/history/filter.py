"""The call filter syntax of the dashboard and of `tabrelay history`.

Text is parsed into terms once. A term can test a record, or generate the equivalent SQL.
"""

import re
from collections.abc import Callable
from typing import Protocol, Self

# Further values are ignored, because SQLite limits the size of an expression.
MAX_VALUES = 64

_FIELDS_BY_KEY = {
    "tool": ("tool",),
    "status": ("state", "code"),
    "client": ("client",),
    "source": ("source",),
    "room": ("room",),
    "effect": ("effect",),
}
_FREE_TEXT_FIELDS = ("tool", "client", "source", "state", "code", "preview", "message")
# These keys have enumerated values, which are matched by prefix.
_PREFIX_MATCH_KEYS = ("status", "effect")
_STATUS_GROUPS = {
    "error": ["failed", "refused", "unknown"],
    "open": ["queued", "held", "running"],
}
_TERM_PATTERN = re.compile(
    rf'(?P<negation>[-!]?)(?:(?P<key>(?ai:{"|".join(_FIELDS_BY_KEY)})):)?(?P<value>(?:"[^"]*"?|[^\s"])*)'
)
_VALUE_PATTERN = re.compile(r'(?:"[^"]*"?|[^,"])+')


class Filterable(Protocol):
    @property
    def tool(self) -> str: ...
    @property
    def state(self) -> str: ...
    @property
    def code(self) -> str: ...
    @property
    def client(self) -> str: ...
    @property
    def source(self) -> str: ...
    @property
    def room(self) -> str: ...
    @property
    def effect(self) -> str: ...
    @property
    def preview(self) -> str: ...
    @property
    def message(self) -> str: ...


class _FilterTerm:
    """Tests whether any of `fields` contains any of `values`, ignoring case."""

    def __init__(self, key: str, values: list[str], is_negated: bool) -> None:
        self.fields = _FIELDS_BY_KEY.get(key, _FREE_TEXT_FIELDS)
        self.values = values
        self.is_negated = is_negated
        self.is_prefix_match = key in _PREFIX_MATCH_KEYS
        # SQLite folds only ASCII case, so other values are matched by the `REGEXP` callback.
        self.is_ascii = all(value.isascii() for value in values)
        choices = "|".join(re.escape(value) for value in values)
        self.pattern = f"(?{'a' * self.is_ascii}i){'^' * self.is_prefix_match}(?:{choices})"
        self.search: Callable[[str], object] = re.compile(self.pattern).search

    def matches(self, record: Filterable) -> bool:
        for field in self.fields:
            if self.search(getattr(record, field)):
                return not self.is_negated
        return self.is_negated

    def create_sql_condition(self) -> tuple[str, list[str]]:
        if self.is_ascii:
            template = "instr(lower({}), ?)" + " = 1" * self.is_prefix_match
            values = [value.lower() for value in self.values]
        else:
            template, values = "{} REGEXP ?", [self.pattern]
        # No value contains a line break, so one search of the joined fields is sufficient.
        expressions = (
            self.fields if self.is_prefix_match else [" || char(10) || ".join(self.fields)]
        )
        conditions = " OR ".join(
            template.format(f"({expression})") for expression in expressions for _ in values
        )
        return f"{'NOT ' * self.is_negated}({conditions})", values * len(expressions)


class CallFilter:
    """A call matches if it matches every term. An empty filter is falsy, and matches any call."""

    def __init__(self, text: str, terms: list[_FilterTerm]) -> None:
        self.text = text
        self._terms = terms

    @classmethod
    def parse(cls, text: str) -> Self:
        """Any `text` is valid. An incomplete term, such as `tool:`, is ignored."""
        terms, remaining_count = [], MAX_VALUES
        # An argument that is not UTF-8 contains unpaired surrogates, which SQLite rejects.
        for match in _TERM_PATTERN.finditer(
            text.encode(errors="replace").decode().replace("\n", " ")
        ):
            key = (match["key"] or "").lower()
            choices = _VALUE_PATTERN.findall(match["value"]) if key else [match["value"]]
            values = [value for choice in choices if (value := choice.replace('"', ""))][
                :remaining_count
            ]
            remaining_count -= len(values)
            if key == "status":
                values = [
                    state
                    for value in values
                    for state in _STATUS_GROUPS.get(value.lower(), [value])
                ]
            if values:
                terms.append(_FilterTerm(key, values, is_negated=bool(match["negation"])))
        return cls(text, terms)

    def __bool__(self) -> bool:
        return bool(self._terms)

    def matches(self, record: Filterable) -> bool:
        for term in self._terms:  # noqa: SIM110 (twice as fast as `all`, and run for every call)
            if not term.matches(record):
                return False
        return True

    def create_sql_condition(self) -> tuple[str, list[str]]:
        """Return a SQL condition, which may use `REGEXP`, and its parameters."""
        term_conditions = [term.create_sql_condition() for term in self._terms]
        condition = " AND ".join(term_condition for term_condition, _ in term_conditions) or "1"
        return condition, [value for _, values in term_conditions for value in values]


def matches_regexp(pattern: str, text: str) -> bool:
    """The implementation of `text REGEXP pattern` for SQLite."""
    return re.search(pattern, text) is not None
