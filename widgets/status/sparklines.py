"""Sparklines of the rate and latency of calls."""

from collections.abc import Sequence

from widgets.common import units
from widgets.common.spans import ACCENT, MUTED, Line

# The full block is omitted because it would touch the line above.
LEVELS = "▁▂▃▄▅▆"


def format_sparkline(values: Sequence[float]) -> Line:
    maximum = max(values)
    return [
        (LEVELS[max(1, round(value / maximum * 5))], ACCENT) if value else (LEVELS[0], MUTED)
        for value in values
    ]


def format_call_sparklines(counts: Sequence[int], durations: Sequence[float], width: int) -> Line:
    """Format the last minute. `counts` and `durations` hold the totals of each time bucket."""
    total = sum(counts)
    if not total:
        return []
    means = [
        duration / count if count else 0 for count, duration in zip(counts, durations, strict=True)
    ]
    rate, latency = (
        f" {units.abbreviate_count(total)}/min  ",
        f" {units.format_duration(sum(durations) / total)}",
    )
    # A narrow screen drops the oldest buckets.
    bucket_count = min((width - len(rate + latency)) // 2, len(counts))
    if bucket_count < 4:
        return []
    return [
        *format_sparkline(counts[-bucket_count:]),
        (rate, MUTED),
        *format_sparkline(means[-bucket_count:]),
        (latency, MUTED),
    ]
