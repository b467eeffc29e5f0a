import pytest
from textual import events

from relay.util.errors import UserError
from tests.support.widget_app import CONTROL_CHARACTERS, MALICIOUS_TEXT, run_widget
from widgets.form import SchemaForm, build_prompt_schema, get_defaults
from widgets.form.raw_editor import MAX_CHARACTERS

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
VECTOR = {"type": "array", "items": NUMBER, "minItems": 3, "maxItems": 3}


def create_object_schema(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


LAMP = create_object_schema(
    "name",
    name=TEXT | {"description": "What the lamp is called"},
    watts={"type": "integer", "minimum": 1, "maximum": 100, "default": 40},
    color={"enum": ["red", "green", "grey"]},
    lit={"type": "boolean"},
    shade=create_object_schema("width", width=NUMBER, cloth=TEXT),
    tags={"type": "array", "items": TEXT},
)


async def test_form_omits_untouched_optional_fields():
    async with run_widget(form := SchemaForm(LAMP)) as (app, _):
        assert "What the lamp is called" in app.text
        assert "integer 1 to 100, default 40" in app.find_line("watts")
        await app.press_keys(["jk g?"], *["down"] * 6, *["shift+tab"] * 6)
        assert form.get_valid_value() == {"name": "jk g?"}


async def test_form_accepts_keyboard_input_for_each_type():
    async with run_widget(form := SchemaForm(LAMP)) as (app, _):
        await app.press_keys(["desk"], "enter", ["60"], "tab", ["grey"], "down", "space", "space")
        await app.press_keys("down", "enter", ["0.5"], "enter", "enter", "a", "enter", "b")
        assert form.get_valid_value() == {
            "name": "desk",
            "watts": 60,
            "color": "grey",
            "lit": False,
            "shade": {"width": 0.5},
            "tags": ["a", "b"],
        }
        assert type(form.get_valid_value()["watts"]) is int


async def test_form_distinguishes_omitted_empty_null():
    async with run_widget(
        form := SchemaForm(create_object_schema(note={"type": ["string", "null"]}))
    ) as (app, _):
        for keys, value, expected_text in [
            (["ctrl+t"], {"note": ""}, '" "'),
            (["ctrl+n"], {"note": None}, "null"),
            ([["null"]], {"note": "null"}, '"null "'),
            (["ctrl+u"], {"note": ""}, '" "'),
            (["backspace"], {}, "text | null"),
            (["x", "ctrl+d"], {}, "text | null"),
        ]:
            await app.press_keys(*keys)
            assert form.get_valid_value() == value
            assert expected_text in app.lines[0]


async def test_form_shows_error_in_field_row():
    async with run_widget(form := SchemaForm(LAMP)) as (app, pilot):
        await app.press_keys("down", ["500"])
        assert "✗" in app.find_line("watts") and "100" in app.find_line("watts")
        assert "✗" not in app.find_line("name")
        with pytest.raises(UserError, match=r"^name "):
            form.get_valid_value()
        await pilot.pause()
        assert "✗" in app.find_line("name")
        await app.press_keys("x", "down", "backspace")
        assert "✗" not in app.text
        assert form.get_valid_value() == {"name": "x", "watts": 50}


async def test_form_reveals_error_in_folded_list():
    value = {"name": "x", "tags": ["a"] * 70 + [5]}
    async with run_widget(form := SchemaForm(LAMP, value)) as (app, pilot):
        assert "71 items" in app.find_line("tags") and "✗" in app.find_line("tags")
        with pytest.raises(UserError, match=r"^tags\[70\] "):
            form.get_valid_value()
        await pilot.pause()
        assert "✗" in app.find_line("[70]")
        await app.press_keys("x")
        assert form.get_valid_value()["tags"][70] == "5x"


async def test_comma_advances_to_next_vector_item():
    async with run_widget(form := SchemaForm(create_object_schema(at=VECTOR, name=TEXT))) as (
        app,
        _,
    ):
        await app.press_keys(["1, -2.5,"])
        with pytest.raises(UserError, match=r"at\[2\] needs a value"):
            form.get_valid_value()
        await app.press_keys(["3e2"])
        assert form.get_valid_value() == {"at": [1, -2.5, 300.0]}
        assert "add an item" not in app.text


async def test_list_item_edits_update_value():
    lane = {"$ref": "#/$defs/lane"}
    schema = create_object_schema("lanes", lanes={"type": "array", "items": lane})
    schema["$defs"] = {"lane": create_object_schema("kind", kind=TEXT)}
    async with run_widget(form := SchemaForm(schema)) as (app, _):
        assert form.get_valid_value() == {"lanes": []}
        await app.press_keys("down", "enter", ["bus"], "enter", "enter", ["bike"], "up", "shift+up")
        assert form.get_valid_value() == {"lanes": [{"kind": "bike"}, {"kind": "bus"}]}
        await app.press_keys("ctrl+d")
        assert form.get_valid_value() == {"lanes": [{"kind": "bus"}]}
        await app.press_keys("ctrl+z", "left")
        assert form.get_valid_value() == {"lanes": [{"kind": "bike"}, {"kind": "bus"}]}
        assert '{"kind":"bike"}' in app.find_line("[0]")


async def test_open_object_accepts_any_field():
    async with run_widget(form := SchemaForm({"type": "object"})) as (app, _):
        await app.press_keys(["a b"], "enter", ["12"], "enter", "c", "enter", ["true"], "enter")
        await app.press_keys("d", "enter", "ctrl+t", ["12"], "enter", "e", "enter", "ctrl+n")
        assert form.get_valid_value() == {"a b": 12, "c": True, "d": "12", "e": None}


async def test_one_of_switch_keeps_shared_fields():
    circle = create_object_schema(
        "kind", "radius", kind={"const": "circle"}, radius=NUMBER, name=TEXT
    )
    square = create_object_schema("kind", "side", kind={"const": "square"}, side=NUMBER, name=TEXT)
    schema = create_object_schema(
        shape={"oneOf": [circle | {"title": "Circle"}, square | {"title": "Square"}]}
    )
    value = {"shape": {"kind": "square", "side": 2, "name": "n"}}
    async with run_widget(form := SchemaForm(schema, value)) as (app, _):
        assert "Square (2 of 2)" in app.lines[0]
        await app.press_keys("ctrl+t", "down", "down", "3")
        assert form.get_valid_value() == {"shape": {"kind": "circle", "radius": 3, "name": "n"}}


async def test_raw_json_round_trip_preserves_value():
    value = {"extra": [1.0, 10**30, None, {}], "name": "a\r\n\t" + MALICIOUS_TEXT, "watts": "many"}
    async with run_widget(form := SchemaForm(LAMP, value)) as (app, _):
        await app.press_keys("ctrl+r")
        await app.wait_for_text('"extra": [')
        assert not CONTROL_CHARACTERS & set(app.text)
        assert "✗ watts" in app.text
        await app.press_keys("ctrl+r")
        await app.wait_for_text("color")
        assert repr(form.draft.value) == repr(value)


async def test_invalid_raw_json_stays_editable():
    async with run_widget(form := SchemaForm(LAMP, {"name": "x"})) as (app, pilot):
        await app.press_keys("ctrl+r")
        await app.wait_for_text('"name": "x"')
        await pilot.press("down", "end", *', "lit": tru', "ctrl+r")
        assert "Line 2, column 23" in app.text
        with pytest.raises(UserError, match="Line 2"):
            form.get_valid_value()
        await pilot.press("end", "e")
        assert form.get_valid_value() == {"name": "x", "lit": True}


async def test_external_editor_text_is_kept_when_invalid():
    async with run_widget(form := SchemaForm(LAMP, {"name": "x"})) as (app, _):
        await app.press_keys("ctrl+o")
        await app.wait_until(lambda: app.requests)
        assert app.requests[0].text == '{\n  "name": "x"\n}\n'
        app.requests.pop().on_saved('{"name": "y" "lit": true}')
        await app.wait_for_text("Line 1, column 14")
        await app.press_keys("ctrl+o")
        await app.wait_until(lambda: app.requests)
        assert app.requests[0].text == '{"name": "y" "lit": true}'
        app.requests.pop().on_saved('{"name": "y", "lit": true}')
        await app.wait_for_text("color")
        assert form.get_valid_value() == {"name": "y", "lit": True}


async def test_oversized_json_is_not_truncated():
    value = {"name": "x" * MAX_CHARACTERS}
    async with run_widget(form := SchemaForm(LAMP, value)) as (app, _):
        await app.press_keys("ctrl+r")
        await app.wait_for_text("too long to edit here")
        await app.press_keys("a", "backspace")
        assert form.get_valid_value() == value


@pytest.mark.parametrize(
    ("row_index", "pasted", "value"),
    [
        (0, "one\r\ntwo", {"name": "one\ntwo"}),
        (0, '{"other": 1}', {"name": '{"other": 1}'}),
        (0, '{"name": "x", "lit": true}', {"name": "x", "lit": True}),
        (1, " 12\n", {"watts": 12}),
        (5, '["a", "b"]', {"tags": ["a", "b"]}),
    ],
)
async def test_paste_sets_value(row_index, pasted, value):
    async with run_widget(form := SchemaForm(LAMP)) as (app, _):
        await app.press_keys(*["down"] * row_index)
        app.post_message(events.Paste(pasted))
        await app.wait_until(lambda: form.draft.value)
        assert form.draft.value == value


async def test_omitted_choice_row_lists_choices_once():
    async with run_widget(SchemaForm(LAMP)) as (app, _):
        assert "red | green | grey" in app.find_line("color")
        await app.press_keys("down", "down")
        await app.wait_for_text("red  green  grey")
        assert app.find_line("color").count("green") == 1


async def test_form_escapes_untrusted_text():
    annotations = {
        "title": MALICIOUS_TEXT,
        "description": MALICIOUS_TEXT,
        "default": MALICIOUS_TEXT,
    }
    schema = create_object_schema(
        MALICIOUS_TEXT,
        b=annotations | {"enum": [MALICIOUS_TEXT]},
        c=TEXT | {"format": MALICIOUS_TEXT},
    )
    schema["properties"][MALICIOUS_TEXT] = NUMBER | annotations
    async with run_widget(SchemaForm(schema, {MALICIOUS_TEXT: MALICIOUS_TEXT}), (200, 30)) as (
        app,
        _,
    ):
        for key in ("right", "down", "down", "x", "ctrl+r"):
            await app.press_keys(key)
            assert "[/bold][@click=app.quit]" in app.text
            assert not CONTROL_CHARACTERS & set(app.text)
        await app.wait_until(lambda: app.widget.raw_editor.has_focus)
        app.post_message(events.Paste(MALICIOUS_TEXT))
        await app.wait_for_text("Line 1")
        assert not CONTROL_CHARACTERS & set(app.text)


async def test_clicks_select_rows_or_run_hints():
    async with run_widget(form := SchemaForm(LAMP, {"name": "x"})) as (app, pilot):
        await pilot.click(offset=(5, 3))
        await pilot.click(offset=(app.lines[-1].index("choose"), 23))
        await app.wait_until(lambda: "lit" in form.draft.value)
        assert form.get_valid_value() == {"name": "x", "lit": True}
        for y in (3, 5, 5):
            await pilot.click(offset=(5, y))
        assert form.get_valid_value() == {"name": "x", "lit": False, "tags": []}


async def test_form_without_fields_returns_empty_object():
    async with run_widget(form := SchemaForm(create_object_schema())) as (app, _):
        await app.press_keys("x", "enter", "down", "ctrl+d", "ctrl+t")
        assert "no fields" in app.text
        assert form.get_valid_value() == {}


async def test_elicitation_form_shows_defaults_with_titles():
    sizes = [{"const": "s", "title": "Small"}, {"const": "l", "title": "Large"}]
    schema = create_object_schema(
        size={"type": "string", "title": "Cup size", "oneOf": sizes, "default": "s"},
        milk={"type": "string", "enum": ["o", "c"], "enumNames": ["Oat", "Cow"]},
        extras={"type": "array", "items": {"anyOf": sizes}},
    )
    async with run_widget(form := SchemaForm(schema, get_defaults(schema))) as (app, _):
        assert "Small  Large" in app.lines[0] and "Oat | Cow" in app.lines[1]
        assert "Cup size" in app.text
        await app.press_keys("down", ["cow"], "down", ["la"])
        assert form.get_valid_value() == {"size": "s", "milk": "c", "extras": ["l"]}


async def test_prompt_form_returns_strings():
    arguments = [{"name": "n", "required": True, "description": "How many"}, {"name": "m"}, 7]
    async with run_widget(form := SchemaForm(build_prompt_schema({"arguments": arguments}))) as (
        app,
        _,
    ):
        assert "How many" in app.text
        await app.press_keys(["12"])
        assert form.get_valid_value() == {"n": "12"}
