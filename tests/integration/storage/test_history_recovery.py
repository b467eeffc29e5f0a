import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from relay.protocol.jsonrpc import decode
from relay.storage.history import files
from relay.storage.history.reader import HistoryReader
from relay.util.errors import UserError
from relay.util.paths import get_port_directory
from tests.support.history import BlockingWriter, create_history_entry, create_text_result
from tests.support.waiting import wait_until

PORT = 4000
reader = HistoryReader(PORT)

ENDLESS_WRITER_SCRIPT = """
import itertools, sys
from tests.support.history import BlockingWriter, create_history_entry
writer = BlockingWriter(4000, max_calls=400)
for start in itertools.count(int(sys.argv[1]), 50):
    texts = {n: str(n) * (1 if n % 10 else 40_000) for n in range(start, start + 50)}
    writer.write_entries(*(create_history_entry(n, {"text": text}) for n, text in texts.items()))
    print(max(texts), flush=True)
"""

# A file size limit fails writes as a full disk does, and can be removed again.
FULL_DISK_SCRIPT = """
import resource, sys
from tests.support.history import BlockingWriter, create_history_entry
writer = BlockingWriter(4000)
writer.write_entries(create_history_entry(1, {"kept": True}))
_, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, hard))
arguments = {"text": "x" * int(sys.argv[1])}
writer.write_entries(*(create_history_entry(n, arguments) for n in range(2, 50)))
print(writer.reported_errors[-1])
resource.setrlimit(resource.RLIMIT_FSIZE, (hard, hard))
writer.write_entries(create_history_entry(50))
print(writer.reported_errors[-1])
"""


def test_kill_during_write_preserves_flushed_calls():
    rng = random.Random(1)
    for round_number in range(1, 7):
        command = [sys.executable, "-c", ENDLESS_WRITER_SCRIPT, str(round_number * 1_000_000)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            first_line = process.stdout.readline()
            time.sleep(rng.uniform(0, 0.15))
            process.kill()
            flushed_id = int((first_line + process.stdout.read()).split()[-1])
        call_ids = [call.id for call in reader.read_page()]
        assert flushed_id in call_ids
        for call_id, body in zip(call_ids, reader.read_bodies(call_ids), strict=True):
            assert decode(body.arguments) == {
                "text": str(call_id) * (1 if call_id % 10 else 40_000)
            }
    with BlockingWriter(PORT) as writer:
        writer.write_entries(create_history_entry(9_000_001))
    assert writer.reported_errors == []
    assert len(list(files.get_bodies_directory(PORT).iterdir())) == sum(
        call_id % 10 == 0 for call_id in call_ids
    )
    with closing(sqlite3.connect(files.get_database_path(PORT))) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size")
@pytest.mark.parametrize("size", [10_000, 200_000])
def test_full_disk_is_reported_until_write_succeeds(size):
    command = [sys.executable, "-c", FULL_DISK_SCRIPT, str(size)]
    error_when_full, error_after_recovery = subprocess.check_output(command, text=True).splitlines()
    assert "Cannot write history" in error_when_full
    assert "48 were not recorded" in error_when_full
    assert error_after_recovery == "None"
    assert [call.id for call in reader.read_page()] == [50, 1]
    assert decode(reader.read_body(1).arguments) == {"kept": True}
    assert list(files.get_bodies_directory(PORT).iterdir()) == []


@pytest.mark.parametrize("start", [0, 4096])
def test_damaged_database_is_quarantined(start):
    with BlockingWriter(PORT) as writer:
        writer.write_entries(*map(create_history_entry, range(1, 500)))
    database = files.get_database_path(PORT)
    original = database.read_bytes()
    damaged = original[:start] + random.Random(1).randbytes(len(original) - start)
    database.write_bytes(damaged)
    with pytest.raises(UserError, match="Cannot read history"):
        reader.read_page()
    with BlockingWriter(PORT) as writer:
        writer.write_entries(create_history_entry(500))
        (quarantine_directory,) = get_port_directory(PORT).glob("history-damaged-*")
        assert str(quarantine_directory) in writer.reported_errors[-1]
        assert (quarantine_directory / database.name).read_bytes() == damaged
        assert [call.id for call in reader.read_page()] == [500]
        writer.wait_for_completion(writer.clear)
        assert not quarantine_directory.exists()
        assert writer.reported_errors[-1] is None


def test_deleted_directory_is_recreated():
    with BlockingWriter(PORT) as writer:
        writer.write_entries(create_history_entry(1))
        files.erase_history(PORT)
        writer.write_entries(create_history_entry(2))
        assert [call.id for call in reader.read_page()] == [2]


def test_busy_hub_drops_no_calls(request):
    original_interval = sys.getswitchinterval()
    request.addfinalizer(lambda: sys.setswitchinterval(original_interval))
    with BlockingWriter(PORT) as writer:
        writer.write_entries(create_history_entry(1))
        # The writer thread now runs only when this thread blocks.
        sys.setswitchinterval(10)
        for start in range(2, 80_000, 100):
            writer.add_entries(
                [create_history_entry(call_id) for call_id in range(start, start + 100)]
            )
        writer.wait_for_completion()
    assert not any(writer.reported_errors)
    assert reader.read_page()[0].id == 80_001


def test_stalled_disk_drops_bodies_then_calls():
    limits = {"max_backlog_bytes": 2500, "max_backlog_calls": 5, "yield_interval_calls": 2}
    with BlockingWriter(PORT, limits) as writer:
        writer.write_entries(create_history_entry(1))
        with closing(sqlite3.connect(files.get_database_path(PORT), isolation_level=None)) as db:
            db.execute("BEGIN IMMEDIATE")
            writer.add_entries([create_history_entry(2)])
            wait_until(lambda: writer.backlog_call_count == 0)
            arguments, result = {"a": "x" * 500}, create_text_result("x" * 500)
            for call_id in range(3, 11):
                writer.add_entries([create_history_entry(call_id, arguments, result, size=500)])
        writer.wait_for_completion()
    assert [call.id for call in reader.read_page()] == [7, 6, 5, 4, 3, 2, 1]
    assert [call_id for call_id in range(3, 8) if reader.read_body(call_id)] == [3, 4]
    assert "dropped 3 calls and the arguments and results of 3 more" in writer.reported_errors[-1]
