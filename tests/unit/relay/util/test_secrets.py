import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relay.util.secrets import MASK, mask_secrets, mask_text

SECRET = "hunter2Hunter2hunter2Hunter2hunter2"


@pytest.mark.parametrize(
    "name",
    [
        "password",
        "newPassword",
        "password2",
        "db_pass",
        "api_key",
        "apiKey",
        "APIKey",
        "X-API-Key",
        "token",
        "accessToken",
        "GITHUB_TOKEN",
        "client_secret",
        "Authorization",
        "Set-Cookie",
        "privateKey",
        "AWS_SECRET_ACCESS_KEY",
    ],
)
def test_mask_secrets_secret_name_masks_value(name):
    assert mask_secrets({"a": [{name: SECRET}]}) == {"a": [{name: MASK}]}
    assert mask_secrets({name: 123456}) == {name: MASK}
    assert mask_text(f"x {name}={SECRET} y") == f"x {name}={MASK} y"


@pytest.mark.parametrize(
    "value",
    [
        {"max_tokens": 5, "author": "Ann", "key": "Enter", "nextPageToken": "abc", "compass": "N"},
        {"sortKey": SECRET, "key": SECRET, "musicKey": "C", "env": "SORT_KEY=name key=Enter"},
        {"selector": "#spinner", "value": "5"},
        {"name": "Reset password page", "text": "Check your mail"},
        {"password": None, "token": "", "auth": True},
        {"type": "image", "data": "AAAA+token=abc"},
        '{ "kept":  "as it was written" }',
        "The bearer of this note has a basic task-management-for-everyone plan.",
        "http://localhost:3000/@me?page=2",
    ],
)
def test_mask_secrets_non_secret_value_is_unchanged(value):
    assert mask_secrets(value) == value


@pytest.mark.parametrize(
    "value",
    [
        {"credentials": {"user": "ann", "list": [SECRET]}},
        {"headers": [{"name": "Authorization", "value": SECRET}]},
        {"headers": [["X-Api-Key", SECRET]]},
        {"argv": ["deploy", "--token", SECRET]},
        json.dumps({"inner": json.dumps({"password": SECRET})}),
        "Saved: " + json.dumps({"inner": json.dumps({"password": f"two words {SECRET}"})}),
        "Saved: " + json.dumps({"password": f'a "quoted" {SECRET}'}),
        "Saved: " + json.dumps({"auth": {"basic": SECRET}}),
        f"curl -H 'Authorization: Basic {SECRET}' x",
        f"Cookie: theme=dark; sid={SECRET}",
        f"use Bearer {SECRET} here",
        f"deploy --api-key {SECRET}",
        f"postgres://ann:p@{SECRET}@db.test/x",
        f"https://a.test/cb?state=1#access_token={SECRET}&x=2",
        f"the key is sk-ant-{SECRET}",
        f"ghp_{SECRET}",
        {"selector": "#password", "value": SECRET},
        {"selector": "form input[type='password']:nth-child(2)", "text": SECRET},
        {"field": "password", "value": SECRET},
        {"element": "Password field", "target": "e5", "text": SECRET},
        {"fields": [{"name": "Password (again)", "target": "e5", "value": SECRET}]},
        {"name": "STRIPE_KEY", "value": SECRET},
        {"stripeKey": SECRET},
        f"export STRIPE_KEY={SECRET}",
        f"stripe_key: {SECRET}",
        f"https://maps.test/?q=1&key={SECRET}",
        f"eyJhbGciOiJIUzI1NiJ9.{SECRET}.c2ln",
        f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_mask_secrets_embedded_secret_is_masked(value):
    masked = json.dumps(mask_secrets(value))
    assert "unter2" not in masked
    assert MASK in masked


def test_mask_secrets_json_string_remains_valid_json():
    assert json.loads(mask_secrets(json.dumps({"token": SECRET, "n": 1}))) == {
        "token": MASK,
        "n": 1,
    }


@pytest.mark.parametrize("arguments", [{"token": SECRET}, {"body": json.dumps({"token": SECRET})}])
def test_mask_text_truncated_at_any_position_masks_secret(arguments):
    text = json.dumps(arguments)
    for end in range(len(text)):
        assert "hu" not in mask_text(text[:end] + "…")


@pytest.mark.parametrize(
    "unit", ["token", "token=", '"token":"', "\\", "eyJ-", "://a:", "bearer ", "a_key=[", "?key="]
)
def test_mask_text_long_repetitive_input_terminates(unit):
    assert mask_text("key " + unit * (500_000 // len(unit))).startswith("key ")


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"\"\\{}[]:=, a\n'", "token", "Bearer ", "://"])).map("".join))
def test_mask_text_without_mask_is_unchanged(text):
    masked = mask_text(text)
    assert masked == text or MASK in masked


def test_mask_secrets_masks_only_numeric_pin():
    assert mask_secrets([{"pin": "4821"}, {"pin": {"lat": 1}}]) == [
        {"pin": MASK},
        {"pin": {"lat": 1}},
    ]


def test_mask_text_masks_relay_credentials():
    text = f"use tabrelay_{'5f' * 24} at http://a.test/#tabrelay-code={'c0' * 12}"
    assert mask_text(text) == f"use tabrelay_{MASK} at http://a.test/#tabrelay-code={MASK}"
