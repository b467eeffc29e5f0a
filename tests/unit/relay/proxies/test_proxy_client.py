import pytest

from relay.proxies.http.proxy_client import split_lines


@pytest.mark.parametrize("window_bytes", range(1, 14))
def test_split_lines_is_independent_of_window_size(window_bytes):
    lines = split_lines(memoryview(b"a\n\nbcdefg\nh\n"), window_bytes)
    assert [bytes(line) for line in lines] == [b"a", b"", b"bcdefg", b"h"]
