"""Exponential backoff between attempts."""

import time

MIN_DELAY_SECONDS = 0.25
MAX_DELAY_SECONDS = 60.0
# An attempt that lasted this long counts as successful, and resets the delay.
RESET_AFTER_SECONDS = 30.0


class Backoff:
    def __init__(self) -> None:
        self._delay = 0.0
        self._next_attempt_at = time.monotonic()

    def record_failure(self) -> float:
        """An attempt has ended. Return the seconds to wait before the next one."""
        now = time.monotonic()
        if now - self._next_attempt_at >= RESET_AFTER_SECONDS:
            self._delay = 0.0
        self._delay = min(self._delay * 2 or MIN_DELAY_SECONDS, MAX_DELAY_SECONDS)
        self._next_attempt_at = now + self._delay
        return self._delay
