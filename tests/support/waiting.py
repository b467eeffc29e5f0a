"""Polling for conditions, and port allocation."""

import os
import socket
import time

TIMEOUT_SECONDS = float(os.environ.get("TABRELAY_TEST_TIMEOUT", 30))


def wait_until(condition, description=None):
    """Return the first truthy value of `condition()`, or fail after `TIMEOUT_SECONDS`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {description or condition}"
        time.sleep(0.02)
    return value


def find_free_port():
    """Return a port below the ephemeral range, so that no outgoing socket can take it."""
    while True:
        port = 12000 + int.from_bytes(os.urandom(2)) % 20000
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
