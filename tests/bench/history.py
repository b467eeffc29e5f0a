"""The cost of writing and reading history: `python -m tests.bench.history`."""

import os
import tempfile
import time

import psutil
from msgspec import Raw

from relay.storage.history.export import encode_export_line
from relay.storage.history.filter import CallFilter
from relay.storage.history.reader import HistoryReader
from relay.storage.history.redaction import Redactor
from tests.support.history import BlockingWriter, create_history_entry, create_text_result

CALL_COUNT = 100_000
TOOLS = ["getScene", "entityUpdate", "takeSnapshot", "undo"]


def create_small_entry(call_id):
    preview = f'{{"entity":"building-{call_id}","position":[1.5,0,{call_id % 97}]}}'
    arguments = {"entity": f"building-{call_id}", "position": [1.5, 0, call_id % 97]}
    result = create_text_result(Raw(b'"Moved building-%d"' % call_id))
    state = "ok" if call_id % 50 else "failed"
    return create_history_entry(
        call_id, arguments, result, tool=TOOLS[call_id % 4], preview=preview, size=60, state=state
    )


def create_large_entry(call_id, size):
    return create_history_entry(
        call_id, {}, create_text_result(Raw(b'"%b"' % (b"x" * size))), size=size
    )


def print_row(name, measurement):
    print(f"{name:52}{measurement}")


def measure_write(name, writer, batches):
    cpu_seconds = count = 0
    for batch in batches:
        start = time.process_time()
        writer.write_entries(*batch)
        cpu_seconds, count = cpu_seconds + time.process_time() - start, count + len(batch)
    print_row(f"write {name}", f"{cpu_seconds / count * 1e6:9.1f} µs of CPU per call")


def measure_read(name, action):
    durations = []
    for _ in range(5):
        start = time.perf_counter()
        action()
        durations.append(time.perf_counter() - start)
    print_row(name, f"{sorted(durations)[2] * 1000:9.1f} ms")


def create_batches(start, stop, size):
    return (
        [create_small_entry(call_id) for call_id in range(batch_start, batch_start + size)]
        for batch_start in range(start, stop, size)
    )


def export_calls(reader):
    calls = reader.read_page(limit=10_000)
    for call, body in zip(calls, reader.read_bodies([call.id for call in calls]), strict=True):
        encode_export_line(call, body, redactor=Redactor())


def main():
    reader, initial_rss = HistoryReader(1), psutil.Process().memory_info().rss
    with BlockingWriter(1) as writer:
        measure_write("1,000 at a time", writer, create_batches(0, CALL_COUNT, 1000))
        measure_write(
            "1,000 at a time, history full",
            writer,
            create_batches(CALL_COUNT, CALL_COUNT + 20_000, 1000),
        )
        measure_write(
            "one at a time, history full",
            writer,
            create_batches(CALL_COUNT + 20_000, CALL_COUNT + 20_500, 1),
        )
        print_row(
            "memory increase",
            f"{(psutil.Process().memory_info().rss - initial_rss) / 2**20:9.1f} MB",
        )
        measure_read(f"newest 500 of {reader.count_calls():,}", reader.read_page)
        measure_read("count all", reader.count_calls)
        for text in ["status:failed", "tool:none", "no-such-text", "café"]:
            measure_read(
                f"newest 500 for {text}", lambda text=text: reader.read_page(CallFilter.parse(text))
            )
        measure_read("one body", lambda: reader.read_body(CALL_COUNT))
        measure_read("export 10,000, masked", lambda: export_calls(reader))
        measure_write(
            "4 MB results",
            writer,
            ([create_large_entry(call_id, 4 << 20)] for call_id in range(200_000, 200_100)),
        )
        measure_read("one 4 MB body", lambda: reader.read_body(200_099))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home_directory:
        os.environ["TABRELAY_HOME"] = home_directory
        main()
