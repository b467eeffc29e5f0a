"""Interpreter and system settings for the hub's latency and memory."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# glibc otherwise retains the memory of the largest messages that the hub has processed.
MALLOC_ENVIRONMENT = {
    "MALLOC_MMAP_THRESHOLD_": str(3 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(8 << 20),
}


@contextmanager
def suspend_garbage_collection() -> Iterator[None]:
    """For imports, which create no garbage. What they create is never scanned afterwards."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def tune_interpreter() -> None:
    # Calls create no reference cycles, and a burst would trigger a collection every few dozen.
    gc.set_threshold(20_000)
    # The history thread releases the GIL at each SQL statement. At the default 5 ms, it could not
    # reacquire it often enough to keep up with a busy hub, and a call could wait as long for it.
    sys.setswitchinterval(0.0005)


def lower_thread_priority() -> None:
    """Prevent the calling thread from preempting one that is forwarding a call."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
