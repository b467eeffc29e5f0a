"""The code that differs between Linux, macOS and Windows.

`tabrelay stdio` imports this module, so asyncio and subprocess are imported only where used.
"""

import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from relay.util.tuning import MALLOC_ENVIRONMENT

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

# A Unix socket's path has at most 104 bytes on macOS.
_MAX_SOCKET_PATH_BYTES = 100
_TCP_PREFIX = "tcp:"


def create_python_command(module: str) -> list[str]:
    """Return the command that runs `module`. -P keeps the working directory off `sys.path`."""
    return [sys.executable, "-P", "-m", module]


def spawn_detached(command: list[str], on_exit: Callable[[int, str], object]) -> None:
    """Start a process that outlives this one.

    `on_exit` runs on another thread with the exit status and the text written to stderr. The pipe
    carries a start-up error even when no file can be written; see `redirect_stderr`.
    """
    import subprocess

    # A relative entry would let the working directory shadow our packages.
    python_paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    env = {
        **MALLOC_ENVIRONMENT,
        **os.environ,
        "PYTHONPATH": os.pathsep.join(filter(os.path.isabs, python_paths)),
    }
    creation_flags = 0
    if sys.platform == "win32":
        creation_flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    process = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=env,
        start_new_session=True,
        creationflags=creation_flags,
    )

    def wait_for_exit() -> None:
        stderr = process.communicate()[1]
        on_exit(process.returncode, stderr.decode(errors="replace"))

    threading.Thread(target=wait_for_exit, daemon=True).start()


def redirect_stderr(log_descriptor: int) -> None:
    """Close the start-up pipe of `spawn_detached`, whose reader may exit at any time."""
    os.dup2(log_descriptor, 2)
    os.close(log_descriptor)


def kill_process(pid: int) -> None:
    """Terminate a process immediately, even if it is suspended."""
    if sys.platform == "win32":
        os.kill(pid, signal.SIGTERM)
    else:
        os.kill(pid, signal.SIGKILL)


def set_standard_streams_blocking() -> None:
    if sys.platform != "win32":
        os.set_blocking(0, True)
        os.set_blocking(1, True)


def acquire_lock(path: Path) -> int | None:
    """Return a descriptor that holds the lock until closed, or None if the lock is unavailable."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        os.close(descriptor)
        return None
    return descriptor


def create_private_listener(path: Path) -> tuple[socket.socket, str]:
    """Return a listening socket and its address: a Unix socket at `path`, or else loopback TCP."""
    if sys.platform != "win32" and len(os.fsencode(path)) <= _MAX_SOCKET_PATH_BYTES:
        if os.path.lexists(path):
            path.unlink()
        listener, address = socket.socket(socket.AF_UNIX), str(path)
        listener.bind(address)
        path.chmod(0o600)
    else:
        listener = socket.socket()
        configure_listener(listener)
        listener.bind(("127.0.0.1", 0))
        address = f"{_TCP_PREFIX}{listener.getsockname()[1]}"
    listener.listen(512)
    return listener, address


def connect_socket(address: str, timeout: float) -> socket.socket:
    if sys.platform != "win32" and not address.startswith(_TCP_PREFIX):
        sock = socket.socket(socket.AF_UNIX)
        target: str | tuple[str, int] = address
    else:
        sock = socket.socket()
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        target = ("127.0.0.1", int(address.removeprefix(_TCP_PREFIX)))
    try:
        sock.settimeout(timeout)
        sock.connect(target)
    except OSError:
        sock.close()
        raise
    return sock


def configure_listener(sock: socket.socket) -> None:
    """Allow binding right after a previous listener closes, but never while another is open."""
    # Accepted connections inherit this. asyncio sets it only on sockets that it created.
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if sys.platform == "win32":
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
    else:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)


def new_event_loop() -> "AbstractEventLoop":
    if sys.platform == "win32":
        import asyncio

        return asyncio.new_event_loop()
    else:  # noqa: RET505 (mypy skips a platform's branch only in this form)
        import uvloop

        return uvloop.new_event_loop()


def add_termination_handler(loop: "AbstractEventLoop", on_signal: Callable[[], object]) -> None:
    if sys.platform != "win32":
        for signal_number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(signal_number, on_signal)
