"""History's tables. To change them, add a migration; never edit one that has been released."""

import sqlite3
from pathlib import Path

from relay.protocol.hub.records import OPEN_STATES, CallRecord
from relay.util.errors import UserError

COLUMNS = CallRecord.__struct_fields__
BODY_PARTS = ("arguments", "result", "error", "original_arguments", "secret_names")
OPEN_CONDITION = f"state IN {OPEN_STATES}"

MIGRATIONS = [
    """
    CREATE TABLE calls (
        id INTEGER PRIMARY KEY, started REAL, client TEXT, room TEXT, method TEXT, tool TEXT,
        source TEXT, effect TEXT, state TEXT, code TEXT, seconds REAL, preview TEXT, message TEXT,
        progress REAL, total REAL, size INTEGER
    );
    CREATE INDEX open_calls ON calls (id) WHERE state IN ('queued', 'held', 'running');
    -- A part is JSON text as a blob, or the size of the file that holds it.
    CREATE TABLE bodies (id INTEGER PRIMARY KEY, arguments, result, error);
    CREATE TABLE files (id INTEGER, part TEXT, bytes INTEGER, PRIMARY KEY (id, part)) WITHOUT ROWID;
    """,
    """
    ALTER TABLE calls ADD COLUMN app TEXT NOT NULL DEFAULT '';
    ALTER TABLE bodies ADD COLUMN original_arguments;
    ALTER TABLE bodies ADD COLUMN secret_names;
    """,
]

# SQL expressions for the final column values of a call that was open when its hub exited.
ABANDONED_VALUES = {
    "state": "CASE state WHEN 'running' THEN 'unknown' ELSE 'cancelled' END",
    "code": "CASE state WHEN 'running' THEN 'outcome-unknown' ELSE 'cancelled' END",
    "message": "'The hub stopped recording while this call was ' || state",
    "seconds": "0.0",
}


def read_version(db: sqlite3.Connection, path: Path) -> int:
    """Return the number of applied migrations. Raises `UserError` if the schema is newer."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise UserError(
            f"{path} was written by a newer tabrelay, and was not modified. "
            "Upgrade tabrelay, or delete the history with `tabrelay history --clear`."
        )
    return version


def apply_migrations(db: sqlite3.Connection, current_version: int) -> None:
    for version, script in enumerate(MIGRATIONS[current_version:], current_version + 1):
        try:
            db.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {version}; COMMIT")
        except sqlite3.OperationalError:
            db.rollback()
            # The hub and a reader may migrate concurrently; the second must not report corruption.
            if db.execute("PRAGMA user_version").fetchone()[0] < version:
                raise


def is_corruption_error(error: BaseException) -> bool:
    """Whether `error` indicates a damaged database, rather than a disk or transient error."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    # The statements are constant, so SQLITE_ERROR means that the tables are not the expected ones.
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
