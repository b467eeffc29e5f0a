"""Combines the writes that a batch of incoming messages causes into one per connection."""

import asyncio
from typing import Protocol


class Flushable(Protocol):
    def flush(self) -> None: ...


class WriteBatcher:
    """A context manager: what is buffered within it is flushed at its end, without a loop cycle."""

    def __init__(self) -> None:
        self._pending: dict[Flushable, None] = {}
        self._is_in_batch = False

    def __enter__(self) -> None:
        self._is_in_batch = True

    def __exit__(self, *_: object) -> None:
        self._is_in_batch = False
        self._flush_pending()

    def schedule_flush(self, connection: Flushable) -> None:
        if not (self._is_in_batch or self._pending):
            asyncio.get_running_loop().call_soon(self._flush_pending)
        self._pending[connection] = None

    def _flush_pending(self) -> None:
        while self._pending:
            self._pending.popitem()[0].flush()
