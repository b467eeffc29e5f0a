import pytest

from relay.util.paths import write_atomically


@pytest.mark.parametrize("data", [b"abc", [b"a", memoryview(b"bc")]], ids=["bytes", "chunks"])
def test_write_atomically_replaces_content(tmp_path, data):
    path = tmp_path / "file"
    path.write_bytes(b"original")
    assert write_atomically(path, data) == 3
    assert path.read_bytes() == b"abc"


def test_write_atomically_failure_leaves_only_original_file(tmp_path):
    def generate_chunks():
        yield b"partial"
        raise OverflowError

    path = tmp_path / "file"
    path.write_bytes(b"original")
    with pytest.raises(OverflowError):
        write_atomically(path, generate_chunks())
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"original"
