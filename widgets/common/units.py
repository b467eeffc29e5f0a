"""Human-readable durations, times, sizes and counts."""

import time


def format_duration(seconds: float) -> str:
    if seconds < 0.00995:
        return f"{max(seconds, 0) * 1000:.1f} ms"
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, remaining_seconds = divmod(round(seconds), 60)
    return (
        f"{minutes}m {remaining_seconds:02}s"
        if minutes < 60
        else f"{minutes // 60}h {minutes % 60:02}m"
    )


def format_timestamp(timestamp: float, now: float) -> str:
    """Return the time of day, or the date if it is not the day of `now`. Both are 8 cells wide."""
    local_time = time.localtime(timestamp)
    return time.strftime(
        "%H:%M:%S" if local_time[:3] == time.localtime(now)[:3] else "%b %d  ", local_time
    )


def format_size(byte_count: int) -> str:
    if byte_count < 1000:
        return f"{byte_count} B"
    return f"{byte_count / 1e3:.0f} KB" if byte_count < 999_500 else f"{byte_count / 1e6:.1f} MB"


def abbreviate_count(count: int) -> str:
    """Return `count` in at most four characters."""
    if count < 1000:
        return str(count)
    if count < 9950:
        return f"{count / 1e3:.1f}k"
    return f"{count / 1e3:.0f}k" if count < 999_500 else f"{count / 1e6:.0f}M"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
