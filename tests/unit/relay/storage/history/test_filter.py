import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple

from relay.storage.history import schema
from relay.storage.history.filter import CallFilter, matches_regexp
from tests.support.history import create_call_record

CALLS = [
    create_call_record(1, tool="getScene"),
    create_call_record(2, tool="entityUpdate", effect="write", state="refused", code="read-only"),
    create_call_record(
        3, tool="entityCreate", effect="write", state="failed", message="No such Café"
    ),
    create_call_record(
        4, tool="takeSnapshot", client="Codex", state="running", room="studio", source="tab-2"
    ),
    create_call_record(5, tool="open", client="cli", preview='{"url":"https://a.test/x?b=100%"}'),
    create_call_record(6, tool="undo", state="unknown", code="outcome-unknown"),
]


def select_ids_with_sql(calls, call_filter):
    with closing(sqlite3.connect(":memory:")) as db:
        schema.apply_migrations(db, 0)
        db.create_function("regexp", 2, matches_regexp)
        placeholders = ",".join("?" * len(schema.COLUMNS))
        db.executemany(f"INSERT INTO calls VALUES ({placeholders})", map(astuple, calls))
        condition, parameters = call_filter.create_sql_condition()
        return [
            call_id
            for (call_id,) in db.execute(f"SELECT id FROM calls WHERE {condition}", parameters)
        ]


@pytest.mark.parametrize(
    ("text", "expected_ids"),
    [
        ("", [1, 2, 3, 4, 5, 6]),
        ('tool: - "" status:,', [1, 2, 3, 4, 5, 6]),
        ("tool:entity", [2, 3]),
        ("TOOL:SCENE", [1]),
        ("tool:entity status:failed", [3]),
        ("tool:undo,scene", [1, 6]),
        ("status:error", [2, 3, 6]),
        ("status:open", [4]),
        ("status:ru", [4]),
        ("status:known", []),
        ("status:read-only", [2]),
        ("-status:ok !tool:entity", [4, 6]),
        ('client:"claude code" effect:write', [2, 3]),
        ('client:"claude co', [1, 2, 3, 6]),
        ("room:studio source:tab-2", [4]),
        ("CAFÉ", [3]),
        ('"such café"', [3]),
        ('"café such"', []),
        ("café such", [3]),
        ("https://a.test", [5]),
        ("100%", [5]),
        ("_", []),
        (".*", []),
        ('"tool:undo"', []),
        ("'; DROP TABLE calls; --", []),
    ],
)
def test_filter_selects_expected_calls(text, expected_ids):
    call_filter = CallFilter.parse(text)
    assert [call.id for call in CALLS if call_filter.matches(call)] == expected_ids
    assert select_ids_with_sql(CALLS, call_filter) == expected_ids


def test_empty_filter_is_falsy():
    assert not CallFilter.parse("  tool: ")
    assert CallFilter.parse("a")


@pytest.mark.parametrize(
    "text", ["get " * 5000, "tool:" + "get," * 5000, "status:ok" + ",error" * 99]
)
def test_filter_with_excess_terms_runs_in_sql(text):
    assert 1 in select_ids_with_sql(CALLS, CallFilter.parse(text))


# A small alphabet, so that terms often match. It includes letters with irregular case folding.
LETTERS = "aAkKKsſßiİıéÉ%_\\*.[\0\n 😀"
short_texts = st.text(LETTERS, max_size=5)
call_rows = st.lists(
    st.fixed_dictionaries(
        dict.fromkeys(
            ["tool", "client", "room", "source", "code", "preview", "message"], short_texts
        )
        | {"state": st.sampled_from(["ok", "failed", "running", "unknown"])}
    ),
    min_size=4,
    max_size=4,
)
filter_fragments = st.sampled_from(
    [*LETTERS, *'-!",', " tool:", " status:", " client:", " room:", "error", "open", "\ud800"]
)


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(
    call_rows, st.lists(st.lists(filter_fragments, max_size=6).map("".join) | st.text(), max_size=8)
)
def test_filter_arbitrary_text_agrees_with_sql(rows, texts):
    records = [create_call_record(call_id, **fields) for call_id, fields in enumerate(rows)]
    for text in texts:
        call_filter = CallFilter.parse(text)
        assert select_ids_with_sql(records, call_filter) == [
            call.id for call in records if call_filter.matches(call)
        ]
