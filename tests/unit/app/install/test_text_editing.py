import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.install import json_text, toml_text

ENTRY_PATH = ("servers", "t")
ENTRY = {"command": "C:\\é", "args": ["stdio"]}


def test_json_set_value_matches_indent_and_follows_last_comment():
    original_text = '{\n\t"servers": {\n\t\t"a": "//," // first\n\t}\n}'
    assert json_text.set_value(original_text, ENTRY_PATH, {"k": [1]}) == (
        '{\n\t"servers": {\n\t\t"a": "//,", // first\n\t\t"t": {\n\t\t\t"k": [1]\n\t\t}\n\t}\n}'
    )


@pytest.mark.parametrize(
    "original_text",
    [
        '{\n  "servers": {}\n}\n',
        '{\r\n    "servers": {\r\n        "a": {} // a\r\n    }\r\n}',
        '// top\n{\n  "servers": {\n    "a": [1,], /* "t": } */\n    // "b": 2,\n  },\n}\n',
    ],
)
def test_json_remove_value_reverts_set_value(original_text):
    edited_text = json_text.set_value(original_text, ENTRY_PATH, ENTRY)
    assert json_text.parse_document(edited_text)["servers"]["t"] == ENTRY
    assert json_text.remove_value(edited_text, ENTRY_PATH) == original_text


@pytest.mark.parametrize("text", ["{,}", '{"a": [,]}', '{"a": 1,,}', "{} /* open", "{'a': 1}", "{"])
def test_json_parse_error_has_line_and_column(text):
    with pytest.raises(ValueError, match="line 1 column"):
        json_text.parse_document(text)


gap_strategy = st.sampled_from(["", " ", "\n  ", "\r\n", ' /* },"t": */ ', ' // ,"{\n'])


@st.composite
def create_object_strategy(draw, keys, value_strategy):
    def draw_gap():
        return draw(gap_strategy)

    names = draw(st.lists(st.sampled_from(keys), max_size=3))
    members = [
        f"{draw_gap()}{json.dumps(name)}{draw_gap()}:{draw_gap()}{draw(value_strategy)}{draw_gap()}"
        for name in names
    ]
    trailing_comma = "," if members and draw(st.booleans()) else ""
    return "{" + ",".join(members) + trailing_comma + draw_gap() + "}"


servers_strategy = create_object_strategy(
    ["t", "a", "b"], st.sampled_from(["1", '"/*"', '{"t": [1,]}'])
)


@settings(max_examples=300)
@given(create_object_strategy(["servers", "other"], servers_strategy))
def test_json_edit_preserves_other_members_and_comments(text):
    def count_comments(text):
        return text.count("/* },") + text.count('// ,"{')

    value = json_text.parse_document(text)
    other_servers = {
        name: server for name, server in value.get("servers", {}).items() if name != "t"
    }
    added = json_text.set_value(text, ENTRY_PATH, ENTRY)
    assert json_text.parse_document(added) == {**value, "servers": {**other_servers, "t": ENTRY}}
    assert count_comments(added) == count_comments(text)
    for source in (added, text) if "t" in value.get("servers", {}) else (added,):
        removed = json_text.remove_value(source, ENTRY_PATH)
        assert json_text.parse_document(removed) == {**value, "servers": other_servers}
        # A comment inside an existing member "t" is removed with that member.
        has_member = '"t"' in text.replace('/* },"t": */', "")
        assert has_member or count_comments(removed) == count_comments(text)


@pytest.mark.parametrize(
    "original_text",
    [
        "",
        'model = "x"  # mine\n',
        '[servers.a]\ncommand = "a"\n\n# About b.\n[b]\nc = 1\n',
        '[servers.a]\r\ncommand = "a"\r\n',
        "[servers]\n# None yet.\n",
    ],
)
def test_toml_remove_value_reverts_set_value(original_text):
    edited_text = toml_text.set_value(original_text, ENTRY_PATH, {**ENTRY, "env": {"A": "b"}})
    assert edited_text.startswith(original_text)
    assert toml_text.parse_document(edited_text)["servers"]["t"] == {**ENTRY, "env": {"A": "b"}}
    assert toml_text.remove_value(edited_text, ENTRY_PATH) == original_text


@pytest.mark.parametrize(
    "original_text", ['servers = { a = { command = "a" } }\n', 'servers.a.command = "a"']
)
def test_toml_edit_supports_inline_tables_and_dotted_keys(original_text):
    edited_text = toml_text.set_value(original_text, ENTRY_PATH, ENTRY)
    assert toml_text.parse_document(edited_text) == {"servers": {"a": {"command": "a"}, "t": ENTRY}}
    assert toml_text.parse_document(
        toml_text.remove_value(edited_text, ENTRY_PATH)
    ) == toml_text.parse_document(original_text)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("env", ["", "[servers.t.env]\nA = 'b'\n"])
def test_toml_remove_value_preserves_next_table_comment(newline, env):
    next_table = "# About b.\n[b]\nc = 1\n"
    original_text = f"[servers.t] # mine\ncommand = 't'\n{env}\n{next_table}".replace("\n", newline)
    assert toml_text.remove_value(original_text, ENTRY_PATH) == next_table.replace("\n", newline)
