import pytest

from relay.util.origins import is_loopback_origin, split_origin


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        ("https://a.test", ("https", "a.test", "")),
        ("http://localhost:3000", ("http", "localhost", "3000")),
        ("http://[::1]", ("http", "[::1]", "")),
        ("http://[::1]:1", ("http", "[::1]", "1")),
    ],
)
def test_split_origin_returns_components(origin, expected):
    assert split_origin(origin) == expected


@pytest.mark.parametrize("origin", ["http://localhost", "http://127.0.0.1:3333", "http://[::1]:1"])
def test_is_loopback_origin_loopback_host_returns_true(origin):
    assert is_loopback_origin(origin)


@pytest.mark.parametrize(
    "text", ["https://a.test", "http://localhost/path", "http://[", "local program", "null"]
)
def test_is_loopback_origin_other_text_returns_false(text):
    assert not is_loopback_origin(text)
