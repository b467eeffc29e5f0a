"""Detects a hub that is alive but not running, such as one that was sent SIGSTOP.

Its sockets stay open, so a peer cannot tell it from a slow call. A running hub therefore updates
the modification time of its address file, which any waiting process can check.
"""

import os
import time
from pathlib import Path

from relay.protocol.hub.handshake import get_address_path
from relay.util import system
from relay.util.errors import UserError
from relay.util.paths import get_port_path

HEARTBEAT_SECONDS = 0.5
# How long a process waits for the hub before it checks the heartbeat.
POLL_SECONDS = 1.0
# After system sleep or a clock change, the heartbeat appears stale until the next update.
_CONFIRMATION_SECONDS = 3 * HEARTBEAT_SECONDS


class HubUnresponsiveError(UserError):
    def __init__(self, port: int) -> None:
        super().__init__(
            f"tabrelay's hub on port {port} is not responding, and may be suspended."
            f" Run `tabrelay stop --port {port}` to terminate it; the next request starts another."
        )


def get_lock_path(port: int) -> Path:
    return get_port_path(port, "hub.lock")


def is_hub_alive(port: int) -> bool:
    """Whether a process holds the hub's lock. An address file alone may be stale."""
    try:
        descriptor = system.acquire_lock(get_lock_path(port))
    except OSError:
        return False
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is None


def write_heartbeat(port: int) -> None:
    os.utime(get_address_path(port))


def is_hub_unresponsive(port: int) -> bool:
    """Whether the heartbeat is older than `calls.unresponsive_after`. May block for 1.5 s."""
    heartbeat = _read_heartbeat(port)
    if heartbeat is None:
        return False
    age = abs(time.time() - heartbeat)
    if age < _CONFIRMATION_SECONDS or age < _read_timeout():
        return False
    deadline = time.monotonic() + _CONFIRMATION_SECONDS
    while _read_heartbeat(port) == heartbeat and is_hub_alive(port):
        if time.monotonic() >= deadline:
            return True
        time.sleep(0.05)
    return False


def check_heartbeat(port: int) -> None:
    if is_hub_unresponsive(port):
        raise HubUnresponsiveError(port) from None


def _read_heartbeat(port: int) -> float | None:
    try:
        return get_address_path(port).stat().st_mtime
    except OSError:
        return None


def _read_timeout() -> float:
    # `tabrelay stdio` loads the settings only after a missed heartbeat.
    from relay.config.settings import CallSettings
    from relay.storage.config_file import load_settings

    try:
        return load_settings().calls.unresponsive_after
    except UserError:
        return CallSettings().unresponsive_after
