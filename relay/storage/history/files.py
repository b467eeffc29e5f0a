"""The files of history: the database, the large parts of bodies, and quarantined histories."""

import os
import shutil
import time
from contextlib import closing, suppress
from pathlib import Path

from relay.util.paths import get_port_directory, get_port_path

# A larger part of a body is stored in a separate file.
INLINE_BYTES = 32 << 10
_DAMAGED_PREFIX = "history-damaged-"
_MAX_DELETE_ATTEMPTS = 20


def get_history_directory(port: int) -> Path:
    return get_port_path(port, "history")


def get_database_path(port: int) -> Path:
    return get_history_directory(port) / "calls.sqlite"


def get_lock_path(port: int) -> Path:
    return get_history_directory(port) / "writer.lock"


def get_bodies_directory(port: int) -> Path:
    return get_history_directory(port) / "bodies"


def get_results_directory(port: int) -> Path:
    """Retained results are stored even if history is disabled, and are erased with it."""
    return get_port_path(port, "results")


def format_body_filename(call_id: int, part: str) -> str:
    return f"{call_id}.{part}.json"


def get_body_path(port: int, call_id: int, part: str) -> Path:
    return get_bodies_directory(port) / format_body_filename(call_id, part)


def read_last_call_id(port: int) -> int:
    """Return the highest call id in history, or 0."""
    if not (path := get_database_path(port)).exists():
        return 0
    import sqlite3  # Slow to import, and a hub without history never needs it.

    try:
        with closing(sqlite3.connect(path, timeout=0.2)) as connection:
            return int(connection.execute("SELECT max(id) FROM calls").fetchone()[0] or 0)
    except sqlite3.Error:
        return 0  # The writer reports the error.


def create_private_file(path: Path) -> None:
    """Create an empty file that only this user can access. SQLite's side files copy its mode."""
    # Closing any descriptor of a file releases the process's locks on it, so avoid opening it.
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))


def remove_file(path: Path) -> None:
    """Remove a body file. One that is open in a reader on Windows is left for the next hub."""
    with suppress(FileNotFoundError, PermissionError):
        path.unlink()


def quarantine_history(port: int) -> Path:
    """Rename the directory of a damaged history, and return its new path."""
    directory = get_port_path(
        port, _DAMAGED_PREFIX + time.strftime("%Y%m%d-%H%M%S-") + os.urandom(2).hex()
    )
    get_history_directory(port).rename(directory)
    return directory


def erase_history(port: int) -> None:
    """Delete history, quarantined histories and retained results. No writer may have it open.

    Unlike deleting rows, this leaves no data in free pages and works on a full disk.
    """
    damaged_directories = get_port_directory(port).glob(f"{_DAMAGED_PREFIX}*")
    for directory in [
        get_history_directory(port),
        get_results_directory(port),
        *damaged_directories,
    ]:
        # Windows cannot delete the database while a reader briefly has it open.
        for remaining_attempts in reversed(range(_MAX_DELETE_ATTEMPTS)):
            try:
                if directory.exists():
                    shutil.rmtree(directory)
                break
            except OSError:
                if not remaining_attempts:
                    raise
                time.sleep(0.05)
