"""The core's interface to its environment. The hub implements it, and tests pass a fake."""

from collections.abc import Callable
from typing import Any, Literal, Protocol

# Dashboards show "status" and "catalog". "catalog_cache" and "overrides" are saved to disk.
# "calls" means that finished calls hold enough memory to be written to history at once.
ChangeTopic = Literal["status", "catalog", "catalog_cache", "overrides", "calls"]
Direction = Literal["in", "out"]


class Host(Protocol):
    now: Callable[[], float]  # monotonic, in seconds
    wall_time: Callable[[], float]  # in seconds since the epoch
    # Set while a dashboard shows raw frames. Takes the direction, the peer's name and the frame.
    trace_frame: Callable[[Direction, str, bytes], None] | None

    def mark_changed(self, topic: ChangeTopic) -> None: ...

    def log_event(self, peer: str, text: str) -> None:
        """Add a line to the hub's log. `peer` is empty for an event of the hub itself."""

    def log_exception(self, error: Exception) -> None:
        """Record an internal error of tabrelay."""

    def run_in_thread(self, function: Callable[[], Any], on_done: Callable[[Any], None]) -> None:
        """Run `function` off the event loop. `on_done` gets its result or exception on the loop."""

    def edit_file(self, edit: Callable[[], object], on_done: Callable[[Any], None]) -> None:
        """As `run_in_thread`, for an `edit` that may wait for a file lock. Edits run in order."""
