import os
import sqlite3
import sys
import time
from contextlib import closing

import pytest
from msgspec import Raw

from relay.config.settings import HistorySettings
from relay.protocol.jsonrpc import decode, decode_raw
from relay.storage.history import files, schema
from relay.storage.history.filter import CallFilter
from relay.storage.history.follower import HistoryFollower
from relay.storage.history.reader import HistoryReader
from relay.util.errors import UserError
from relay.util.paths import get_port_directory
from tests.support.history import BlockingWriter, create_history_entry, create_text_result

PORT = 4000
reader = HistoryReader(PORT)


@pytest.fixture
def writer():
    with BlockingWriter(PORT) as writer:
        yield writer


def read_call_ids(**options):
    return [call.id for call in reader.read_page(**options)]


def list_history_files():
    return [path for path in get_port_directory(PORT).rglob("*") if path.is_file()]


def create_large_entry(call_id, size=200_000):
    return create_history_entry(
        call_id, {}, create_text_result(Raw(b'"%b"' % (b"x" * size))), size=size
    )


def test_missing_history_reads_as_empty():
    assert (reader.read_page(), reader.count_calls(), reader.read_body(1)) == ([], 0, None)


def test_round_trip_preserves_calls(writer):
    entries = [
        create_history_entry(call_id, {"n": call_id}, create_text_result("é\0"), progress=0.5)
        for call_id in range(1, 131)
    ]
    writer.write_entries(*entries)
    assert reader.read_page() == [entry.record for entry in reversed(entries)]
    assert read_call_ids(before_id=100, limit=2) == [99, 98]
    assert [call.id for call in reader.read_since(after_id=128)] == [129, 130]
    body = reader.read_body(77)
    assert decode_raw(body) == {
        "arguments": {"n": 77},
        "result": create_text_result("é\0"),
        "error": None,
        "original_arguments": None,
        "secret_names": None,
    }
    assert writer.reported_errors == []


def test_existing_call_id_is_updated():
    with BlockingWriter(PORT, max_calls=2) as writer:
        writer.write_entries(
            create_history_entry(1, {"a": 1}, state="held"),
            create_history_entry(2, {"a": 1}, state="running"),
        )
        writer.write_entries(create_history_entry(1, {"a": 2}, state="running"))
        writer.write_entries(create_history_entry(1, None, error={"code": -1}, state="failed"))
    assert reader.count_calls() == 2
    assert reader.count_calls(CallFilter.parse("status:failed")) == 1
    assert decode_raw(reader.read_body(1)) == {
        "arguments": {"a": 2},
        "result": None,
        "error": {"code": -1},
        "original_arguments": None,
        "secret_names": None,
    }


def test_large_body_parts_are_stored_completely(writer):
    arguments = {"mesh": 'é"😀\n' * 50_000, "points": [[n, 0.5] for n in range(2500)]}
    result = {"content": [{"data": Raw(b'"%b"' % (b"A" * 3_000_000)), 'a"': []}, 1], "b": {}}
    writer.write_entries(create_history_entry(1, arguments, state="running"))
    (path,) = files.get_bodies_directory(PORT).iterdir()
    original_stat = path.stat()
    writer.write_entries(create_history_entry(1, arguments, result, size=3_000_000))
    assert decode(reader.read_body(1).arguments) == arguments
    assert decode(reader.read_body(1).result) == decode_raw(result)
    assert path.stat().st_ino == original_stat.st_ino


def test_truncated_body_file_reads_as_none(writer):
    writer.write_entries(create_large_entry(1))
    os.truncate(next(files.get_bodies_directory(PORT).iterdir()), 100)
    assert reader.read_body(1) is None


def test_unstorable_call_does_not_affect_batch(writer):
    writer.write_entries(
        create_history_entry(1),
        create_history_entry(2, progress=10**30),
        create_history_entry(3, tool="\ud800"),
        create_history_entry(4),
    )
    assert read_call_ids() == [4, 1]


def test_open_calls_are_abandoned_when_writer_closes():
    def read_states():
        return [call.state for call in reader.read_page()]

    with BlockingWriter(PORT) as writer:
        writer.write_entries(
            create_history_entry(1, state="running"),
            create_history_entry(2, state="held"),
            create_history_entry(3, state="queued"),
        )
        assert read_states() == ["queued", "held", "running"]
    assert read_states() == ["cancelled", "cancelled", "unknown"]
    assert read_call_ids(call_filter=CallFilter.parse("status:unknown")) == [1]
    abandoned = reader.read_page()
    with BlockingWriter(PORT) as writer:
        writer.write_entries(create_history_entry(4, state="running"))
        assert read_states()[0] == "running"
        assert reader.read_page()[1:] == abandoned


def test_prune_enforces_max_calls():
    with BlockingWriter(PORT, max_calls=3) as writer:
        writer.write_entries(create_large_entry(1), *map(create_history_entry, range(2, 6)))
        assert read_call_ids() == [5, 4, 3]
        assert reader.read_body(2) is None
        assert list(files.get_bodies_directory(PORT).iterdir()) == []
        writer.apply_settings(HistorySettings(max_calls=1))
        writer.wait_for_completion()
        assert read_call_ids() == [5]


def test_prune_enforces_max_days():
    with BlockingWriter(PORT, max_days=1) as writer:
        writer.write_entries(create_history_entry(1, started=time.time() - 90_000))
        assert read_call_ids() == []
        writer.write_entries(
            *(
                create_history_entry(call_id, started=time.time() - 172_000 / call_id)
                for call_id in (1, 2, 3)
            )
        )
        assert read_call_ids() == [3, 2]


@pytest.mark.parametrize("size", [500, 20_000, 200_000])
def test_prune_enforces_max_megabytes(size):
    count = 6_000_000 // size
    with BlockingWriter(PORT, max_megabytes=2) as writer:
        for start in range(0, count, count // 10):
            writer.write_entries(
                *(
                    create_large_entry(call_id, size)
                    for call_id in range(start, start + count // 10)
                )
            )
    assert read_call_ids(limit=1) == [count - 1]
    assert 1.5 < sum(path.stat().st_size for path in list_history_files()) / 2**20 < 2.2


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")
def test_history_files_are_private(writer):
    writer.write_entries(create_large_entry(1))
    reader.read_page()
    assert {path.stat().st_mode & 0o077 for path in get_port_directory(PORT).rglob("*")} == {0}


def test_clear_removes_all_data_from_disk(writer):
    writer.write_entries(
        create_history_entry(1, {"a": "sentinel!"}),
        create_history_entry(2, {"a": "sentinel!" * 9000}),
    )
    writer.add_entries([create_history_entry(3, {"a": "sentinel!"})])
    writer.wait_for_completion(writer.clear)
    assert read_call_ids() == []
    writer.write_entries(create_history_entry(4))
    assert read_call_ids() == [4]
    assert not any(b"sentinel!" in path.read_bytes() for path in list_history_files())


def test_disabled_history_preserves_only_existing_calls():
    with BlockingWriter(PORT, enabled=False) as writer:
        writer.write_entries(create_history_entry(1))
        assert list_history_files() == []
        writer.apply_settings(HistorySettings())
        writer.write_entries(create_history_entry(2))
        writer.apply_settings(HistorySettings(enabled=False))
        writer.write_entries(create_history_entry(3))
    assert read_call_ids() == [2]


def test_older_database_is_migrated(monkeypatch):
    with BlockingWriter(PORT) as writer:
        writer.write_entries(create_history_entry(1))
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "UPDATE calls SET tool = 'new'"])
    assert reader.read_page()[0].tool == "new"
    with BlockingWriter(PORT) as writer:
        writer.write_entries(create_history_entry(2, tool="later"))
    assert [call.tool for call in reader.read_page()] == ["later", "new"]


def test_newer_database_is_not_modified():
    with BlockingWriter(PORT) as writer:
        writer.write_entries(create_history_entry(1))
    with closing(sqlite3.connect(files.get_database_path(PORT))) as db:
        db.execute("PRAGMA user_version = 99")
    original_bytes = files.get_database_path(PORT).read_bytes()
    with BlockingWriter(PORT) as writer:
        writer.write_entries(create_history_entry(2))
    assert "newer tabrelay" in writer.reported_errors[-1]
    assert files.get_database_path(PORT).read_bytes() == original_bytes
    with pytest.raises(UserError, match="newer tabrelay"):
        reader.read_page()


def test_follower_returns_each_finished_call_once(writer):
    writer.write_entries(create_history_entry(1), create_history_entry(2, state="running"))
    follower = HistoryFollower(reader)

    def read_finished_states():
        return [(call.id, call.state) for call in follower.read_finished_calls()]

    writer.write_entries(create_history_entry(3, state="running"), create_history_entry(4))
    assert read_finished_states() == [(4, "ok")]
    writer.write_entries(create_history_entry(2, state="failed"))
    assert read_finished_states() == [(2, "failed")]
    writer.close()
    assert read_finished_states() == [(3, "unknown")]
    assert read_finished_states() == []
