import json

import pytest
from msgspec import Raw

from relay.protocol.hub.records import CallBody
from relay.storage.history.export import encode_export_line, read_export
from relay.storage.history.redaction import Redactor
from relay.util.errors import UserError
from tests.support.history import create_call_record

LINES = '{"tool":"a","arguments":{"n":"é"}}\n{"tool":"b"}\n'


@pytest.mark.parametrize("is_masked", [True, False])
def test_export_line_is_printable_lossless_json(is_masked):
    result = '{\r\n "text": "\u009b\u202e\u2028é", "n": [1.10, 1e400, 12345678901234567890123]}'
    line = encode_export_line(
        create_call_record(1),
        CallBody(result=Raw(result)),
        redactor=Redactor() if is_masked else None,
    ).decode()
    assert line[:-1].isprintable()
    assert json.loads(line)["result"] == json.loads(result)
    assert "1.10" in line


def test_export_line_masks_secrets_in_every_part():
    arguments = b'{"headers":[{"value":"hunter2","name":"Cookie"}]}'
    call = create_call_record(
        1, tool="a://b?token=hunter2", preview=arguments[:28].decode(), message="pwd=hunter2"
    )
    body = CallBody(
        Raw(arguments), Raw(b'"{\\"secret\\":\\"hunter2\\"}"'), Raw(b'{"jwt":"hunter2"}')
    )
    assert b"hunte" not in encode_export_line(call, body, redactor=Redactor())
    assert encode_export_line(call, body, redactor=None).count(b"hunter") == 6


def test_export_round_trip_preserves_calls():
    data = encode_export_line(
        create_call_record(1, room="x"), CallBody(Raw(b'{"a":1}')), redactor=Redactor()
    )
    data += encode_export_line(create_call_record(2), None, redactor=Redactor())
    (_, complete_call), (line, bodyless_call) = read_export(data, "f")
    assert (complete_call.tool, complete_call.room, complete_call.arguments) == (
        "getScene",
        "x",
        {"a": 1},
    )
    assert (line, bodyless_call.body_missing) == (2, True)


@pytest.mark.parametrize(
    "data",
    [
        LINES.encode("utf-8-sig"),
        LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
        LINES.strip().encode(),
        "\n".join(json.dumps(json.loads(line), indent=2) for line in LINES.splitlines()).encode(),
        json.dumps([json.loads(line) for line in LINES.splitlines()]).encode(),
    ],
)
def test_read_export_accepts_reformatted_file(data):
    calls = [(call.tool, call.arguments) for _, call in read_export(data, "f")]
    assert calls == [("a", {"n": "é"}), ("b", None)]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"tool":"a"', "line 2, is not JSON"),
        (b'{"arguments":{}}', "line 2, is not a call: .*`tool`"),
        (b'{"tool":"a","arguments":[]}', "line 2, is not a call: .*arguments"),
        (b'{"tool":"a","args":{}}', "`args` but no `arguments`"),
        (b'{"tool":"a","arguments":{"n":NaN}}', "JSON has no NaN"),
        (b'{"tool":"a","arguments":{"n":1e999}}', "JSON has no"),
        (b'{"format":2}', "newer tabrelay"),
        (b'{"tool":"\xe9"}', "not UTF-8"),
        (b"[" * 100_000, "line 2"),
    ],
    ids=range(9),
)
def test_read_export_invalid_line_error_names_line(line, reason):
    with pytest.raises(UserError, match=reason):
        read_export(b'{"tool":"fine"}\n' + line, "f")
