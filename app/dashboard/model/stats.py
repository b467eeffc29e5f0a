"""Statistics of finished calls."""

from collections import deque
from math import ceil

from relay.protocol.hub.records import CallRecord
from relay.util.bounded_dict import BoundedDict
from widgets.lists.catalog_list import ToolUsage

MAX_LATENCY_SAMPLES = 200
MAX_TOOLS = 10_000
BUCKET_COUNT = 12
BUCKET_SECONDS = 5
ERROR_STATES = ("failed", "refused", "unknown")


class _ToolCounters:
    def __init__(self) -> None:
        self.call_count = 0
        self.error_count = 0
        self.durations: deque[float] = deque(maxlen=MAX_LATENCY_SAMPLES)


class CallStats:
    def __init__(self) -> None:
        # Bounded, because a client can call any number of nonexistent tools.
        self._tools: BoundedDict[tuple[str, str], _ToolCounters] = BoundedDict(MAX_TOOLS)
        self._buckets: dict[int, tuple[int, float]] = {}

    def add_call(self, call: CallRecord) -> None:
        key, seconds = (call.room, call.tool), call.seconds or 0
        counters = self._tools.get(key)
        if counters is None:
            counters = self._tools[key] = _ToolCounters()
        counters.call_count += 1
        counters.error_count += call.state in ERROR_STATES
        if call.state in ("ok", "failed"):
            counters.durations.append(seconds)
        bucket = int((call.started + seconds) // BUCKET_SECONDS)
        count, total_seconds = self._buckets.get(bucket, (0, 0))
        self._buckets[bucket] = count + 1, total_seconds + seconds
        if len(self._buckets) > BUCKET_COUNT:
            del self._buckets[min(self._buckets)]

    def count_calls(self, room: str, tool: str) -> int:
        counters = self._tools.get((room, tool))
        return counters.call_count if counters else 0

    def get_usage(self, room: str, tool: str) -> ToolUsage:
        """Return a tool's counts. The percentiles cover the latest calls that got a response."""
        counters = self._tools.get((room, tool)) or _ToolCounters()
        seconds = sorted(counters.durations)
        if not seconds:
            return ToolUsage(counters.call_count, counters.error_count)
        p50, p95 = (seconds[ceil(len(seconds) * quantile) - 1] for quantile in (0.5, 0.95))
        return ToolUsage(counters.call_count, counters.error_count, p50, p95)

    def get_last_minute(self, now: float) -> tuple[list[int], list[float]]:
        """Return the call count and the total duration of each time bucket, oldest first."""
        last_bucket = int(now // BUCKET_SECONDS)
        buckets = [
            self._buckets.get(bucket, (0, 0.0))
            for bucket in range(last_bucket - BUCKET_COUNT + 1, last_bucket + 1)
        ]
        return [count for count, _ in buckets], [total_seconds for _, total_seconds in buckets]
