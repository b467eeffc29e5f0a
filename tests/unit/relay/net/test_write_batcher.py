import asyncio

import pytest

from relay.net.write_batcher import WriteBatcher


class RecordingConnection:
    def __init__(self, on_flush=lambda: None):
        self.flush_count = 0
        self._on_flush = on_flush

    def flush(self):
        self.flush_count += 1
        self._on_flush()


def test_batch_flushes_each_connection_once_on_exit_without_event_loop():
    batcher, connections = WriteBatcher(), [RecordingConnection(), RecordingConnection()]
    with batcher:
        for connection in connections * 3:
            batcher.schedule_flush(connection)
        assert [connection.flush_count for connection in connections] == [0, 0]
    assert [connection.flush_count for connection in connections] == [1, 1]


def test_batch_flushes_when_its_body_raises():
    batcher, connection = WriteBatcher(), RecordingConnection()
    with pytest.raises(ValueError, match="invalid message"), batcher:
        batcher.schedule_flush(connection)
        raise ValueError("invalid message")
    assert connection.flush_count == 1


async def test_schedule_flush_outside_batch_flushes_once_in_next_loop_iteration():
    batcher, connection = WriteBatcher(), RecordingConnection()
    for previous_count in range(2):
        batcher.schedule_flush(connection)
        batcher.schedule_flush(connection)
        assert connection.flush_count == previous_count
        await asyncio.sleep(0)
        assert connection.flush_count == previous_count + 1


async def test_batch_includes_flush_scheduled_before_it():
    batcher, connection = WriteBatcher(), RecordingConnection()
    batcher.schedule_flush(connection)
    with batcher:
        pass
    assert connection.flush_count == 1
    await asyncio.sleep(0)
    assert connection.flush_count == 1


async def test_batch_includes_flush_scheduled_by_another_flush():
    batcher, second_connection = WriteBatcher(), RecordingConnection()
    first_connection = RecordingConnection(lambda: batcher.schedule_flush(second_connection))
    with batcher:
        batcher.schedule_flush(first_connection)
    assert (first_connection.flush_count, second_connection.flush_count) == (1, 1)
