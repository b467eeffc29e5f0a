"""The arguments that reach the source in each validation mode, and the notes for the client."""

import pytest

from tests.support.core_harness import CoreHarness, get_error_code
from tests.support.peers import STREET_ORIGIN, create_tool, get_notes, get_relay_error

ORIGIN = "http://localhost:5173"
SEGMENT = {
    "type": "object",
    "properties": {name: {"type": "number"} for name in ("type", "width", "level")},
    "required": ["type", "width", "level"],
}
SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"type": "string", "pattern": "^\\w+$"},
        "value": {"type": "string"},
        "count": {"type": "integer"},
        "unit": {"type": "string", "default": "m"},
        "segment": {"$ref": "#/$defs/segment"},
        "segments": {"anyOf": [{"type": "array", "items": SEGMENT}, {"type": "null"}]},
    },
    "required": ["id", "unit"],
    "$defs": {"segment": SEGMENT},
}


def call_update(arguments, app=STREET_ORIGIN, config=""):
    """Return the response, and the arguments of each call that the tab received."""
    core = CoreHarness(config)
    tab = core.connect_tab([create_tool("update", inputSchema=SCHEMA)], app=app)
    response = core.connect_client().call("update", arguments)
    return response, [call["params"]["arguments"] for call in tab.calls]


@pytest.mark.parametrize(
    ("extra_arguments", "named_field"),
    [
        ({"value": False}, "value"),
        ({"value": 80}, "value"),
        ({"value": {"x": 1, "y": 2, "z": 3}}, "value"),
        ({"id": "café"}, "id"),
        ({"count": "[1]"}, "count"),
        ({"segment": None}, "segment"),
        ({"segments": [{"type": 1, "width": 2}]}, "segments[0].level"),
    ],
)
def test_lenient_mismatch_is_forwarded_unchanged_with_note(extra_arguments, named_field):
    arguments = {"id": "a", "unit": "m", **extra_arguments}
    response, sent_arguments = call_update(arguments)
    assert sent_arguments == [arguments]
    [note] = get_notes(response)
    assert f"`{named_field}`" in note
    assert response["result"]["content"][-1]["text"] == note
    assert get_error_code(call_update(arguments, app=ORIGIN)[0]) == "bad-input"


@pytest.mark.parametrize(
    "arguments", [{}, {"id": "a", "segment": 5}, {"id": "a", "segments": "one, two"}]
)
def test_lenient_missing_property_or_scalar_for_container_is_rejected(arguments):
    response, sent_arguments = call_update(arguments)
    assert (get_error_code(response), sent_arguments) == ("bad-input", [])


def test_lenient_required_property_with_default_may_be_missing():
    assert call_update({"id": "a"})[1] == [{"id": "a"}]


@pytest.mark.parametrize("app", [STREET_ORIGIN, ORIGIN])
def test_decoded_json_text_is_reported(app):
    response, sent_arguments = call_update({"id": "a", "unit": "m", "segments": "[]"}, app)
    assert sent_arguments[0]["segments"] == []
    assert "decoded the JSON text in `segments`" in get_notes(response)[0]


def test_validation_off_forwards_anything_without_note():
    config = f'[sources."{ORIGIN}"]\nvalidation = "off"'
    response, sent_arguments = call_update({"segments": "[]"}, ORIGIN, config)
    assert (sent_arguments, get_notes(response)) == ([{"segments": "[]"}], [])


def test_misspelled_nested_property_note_names_declared_property():
    segment = {"widht": 2, "colour": "red"}
    response, sent_arguments = call_update({"id": "a", "unit": "m", "segment": segment})
    assert sent_arguments[0]["segment"] == segment
    assert "`segment.widht`" in get_notes(response)[0]
    assert "similar property `width`" in get_notes(response)[0]
    assert "colour" not in str(get_notes(response))


def test_rejected_call_has_no_note_about_sending():
    core = CoreHarness()
    core.connect_tab([create_tool("update", inputSchema=SCHEMA)])
    response = core.connect_client(read_only=True).call("update", id="a", value=1)
    assert (get_error_code(response), get_notes(response)) == ("read-only", [])


def test_note_is_appended_to_error_message():
    core = CoreHarness()
    handlers = {"tools/call": lambda params: {"error": {"code": -32602, "message": "No."}}}
    core.connect_tab([create_tool("update", inputSchema=SCHEMA)], handlers)
    error = core.connect_client().call("update", id="a", unit="m", value=1)["error"]
    assert error["code"] == -32602
    assert error["message"].startswith("No.\n[tabrelay: the call was sent although")


@pytest.mark.parametrize("extra_arguments", [{"args": {"id": 1}}, {"id": 1}, {"confirm": True}])
def test_relay_call_with_unknown_parameter_is_rejected(extra_arguments):
    core = CoreHarness()
    tab = core.connect_tab(["clear"])
    body = get_relay_error(
        core.connect_client().call("relay_call", tool="clear", **extra_arguments)
    )
    assert (body["error"], tab.calls) == ("bad-input", [])
    assert "`arguments`" in body["message"]


def test_confirm_argument_is_forwarded_when_confirmation_is_off():
    core = CoreHarness("[policy]\nconfirm = false")
    tab = core.connect_tab([create_tool("wipe", "destructive")], app=ORIGIN)
    core.connect_client().call("wipe", confirm=True)
    assert tab.calls[0]["params"]["arguments"] == {"confirm": True}


def test_invalid_arguments_are_not_sent():
    core = CoreHarness()
    schema = {"type": "object", "properties": {"segments": {"type": "array"}}}
    tab, client = (
        core.connect_tab([create_tool("create", inputSchema=schema)]),
        core.connect_client(),
    )
    assert "`segments`" in get_relay_error(client.call("create", segments="wrong type"))["message"]
    for arguments in ([1], 3, "no JSON", "[]"):
        assert (
            get_error_code(client.request("tools/call", {"name": "create", "arguments": arguments}))
            == "bad-input"
        )
    assert tab.calls == []
