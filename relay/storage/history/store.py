"""Writes and prunes the history database. Only the hub's history thread uses it.

Every statement releases and reacquires the GIL, so a batch uses few multi-row statements.
"""

import sqlite3
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import astuple

from relay.config.settings import HistorySettings
from relay.protocol.hub.records import OPEN_STATES, CallRecord
from relay.protocol.jsonrpc import encode
from relay.protocol.raw_json import encode_chunks
from relay.storage.history import files, schema
from relay.storage.history.entry import HistoryEntry
from relay.storage.history.files import INLINE_BYTES
from relay.util.paths import create_private_directory, write_atomically

_PAGE_BYTES = 4096
# There are few statement sizes, because each one is compiled and cached.
_STATEMENT_ROW_COUNTS = (48, 8, 1)
_INSERT_CALLS = ("INSERT OR REPLACE INTO calls VALUES {}", len(schema.COLUMNS))
_UPSERT_BODIES = (
    "INSERT INTO bodies VALUES {} ON CONFLICT (id) DO UPDATE SET result = excluded.result,"
    " error = excluded.error, arguments = coalesce(excluded.arguments, arguments),"
    " original_arguments = coalesce(excluded.original_arguments, original_arguments),"
    " secret_names = coalesce(excluded.secret_names, secret_names)",
    1 + len(schema.BODY_PARTS),
)
_UNSTORABLE_VALUE_ERRORS = (OverflowError, UnicodeEncodeError, sqlite3.ProgrammingError)


class HistoryStore:
    """An open history database. After any error, close it and create a new instance."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._connections: list[sqlite3.Connection] = []
        # Large arguments of open calls that are on disk, so that updates do not rewrite them.
        self._saved_arguments: dict[int, tuple[Any, int]] = {}
        try:
            self._open_database()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        while self._connections:
            self._connections.pop().close()

    def is_database_deleted(self) -> bool:
        """Whether the database file was deleted, which SQLite does not detect."""
        return not files.get_database_path(self._port).exists()

    def write_entries(self, entries: list[HistoryEntry]) -> None:
        """Insert or update calls. `entries` must not contain a call id twice."""
        self._db.execute("BEGIN IMMEDIATE")
        try:
            self._upsert_entries(entries)
        except _UNSTORABLE_VALUE_ERRORS:
            for entry in entries:
                try:
                    self._upsert_entries([entry])
                except _UNSTORABLE_VALUE_ERRORS:
                    self._saved_arguments.pop(entry.record.id, None)
            self._call_count = self._query_scalar("SELECT count(*) FROM calls")
        self._db.execute("COMMIT")

    def prune_calls(self, settings: HistorySettings, now: float) -> None:
        """Delete the oldest calls until history is within the limits in `settings`."""
        min_start_time = now - settings.max_days * 86400
        if self._query_scalar("SELECT started < ? FROM calls ORDER BY id LIMIT 1", min_start_time):
            first_retained_id = self._query_scalar(
                "SELECT id FROM calls WHERE started >= ? ORDER BY id LIMIT 1", min_start_time
            )
            self._delete_before(
                self._newest_id + 1 if first_retained_id is None else first_retained_id
            )
        if self._call_count > settings.max_calls:
            self._delete_oldest(self._call_count - settings.max_calls)
        max_bytes = settings.max_megabytes << 20
        while True:
            page_count, free_page_count = (
                self._query_scalar("PRAGMA page_count"),
                self._query_scalar("PRAGMA freelist_count"),
            )
            excess_bytes = (
                (page_count - free_page_count) * _PAGE_BYTES + self._file_bytes - max_bytes
            )
            if excess_bytes <= 0 or not self._call_count:
                break
            self._delete_before(self._find_first_retained_id(excess_bytes))
        # Free pages are soon reused, so they are released only when there are many.
        if free_page_count * _PAGE_BYTES > max_bytes // 16:
            self._db.executescript("PRAGMA incremental_vacuum")

    def _open_database(self) -> None:
        create_private_directory(files.get_bodies_directory(self._port))
        db = self._db = self._open_connection(files.get_database_path(self._port))
        version = schema.read_version(db, files.get_database_path(self._port))
        if not version:
            db.executescript(f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA auto_vacuum = INCREMENTAL")
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -128;"
            "PRAGMA journal_size_limit = 1048576; PRAGMA wal_autocheckpoint = 256"
        )
        schema.apply_migrations(db, version)
        assignments = ", ".join(
            f"{column} = {value}" for column, value in schema.ABANDONED_VALUES.items()
        )
        db.execute(f"UPDATE calls SET {assignments} WHERE {schema.OPEN_CONDITION}")
        # The OS releases this lock when the process exits, which is how readers detect that.
        self._open_connection(files.get_lock_path(self._port)).executescript(
            "PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE"
        )
        self._call_count = self._query_scalar("SELECT count(*) FROM calls")
        self._newest_id: int = self._query_scalar("SELECT max(id) FROM calls") or 0
        self._load_file_bytes()
        referenced_names = {
            files.format_body_filename(*row) for row in db.execute("SELECT id, part FROM files")
        }
        # A crash can leave temporary files, and bodies whose transaction was not committed.
        for path in files.get_bodies_directory(self._port).iterdir():
            if path.name not in referenced_names:
                files.remove_file(path)

    def _open_connection(self, path: Path) -> sqlite3.Connection:
        files.create_private_file(path)
        self._connections.append(sqlite3.connect(path, timeout=2, isolation_level=None))
        return self._connections[-1]

    def _query_scalar(self, query: str, *parameters: Any) -> Any:
        row = self._db.execute(query, parameters).fetchone()
        return row[0] if row else None

    def _upsert_entries(self, entries: list[HistoryEntry]) -> None:
        call_ids = [entry.record.id for entry in entries]
        self._call_count += len(call_ids)
        if existing_ids := [call_id for call_id in call_ids if call_id <= self._newest_id]:
            query = "SELECT count(*) FROM calls WHERE id IN (SELECT value FROM json_each(?))"
            self._call_count -= self._query_scalar(query, encode(existing_ids).decode())
        self._newest_id = max(self._newest_id, *call_ids)
        # One statement's rows at a time, so that the hub never waits long for the GIL.
        for start in range(0, len(entries), _STATEMENT_ROW_COUNTS[0]):
            self._write_rows(entries[start : start + _STATEMENT_ROW_COUNTS[0]])

    def _write_rows(self, entries: list[HistoryEntry]) -> None:
        call_values: list[Any] = []
        body_values: list[Any] = []
        for entry in entries:
            record = entry.record
            call_values += astuple(record)
            if not entry.has_body:
                self._saved_arguments.pop(record.id, None)
                self._db.execute("DELETE FROM bodies WHERE id = ?", (record.id,))
                continue
            arguments, result, error = entry.arguments, entry.result, entry.error
            original_arguments, request_bytes = entry.original_arguments, entry.request_bytes
            body_values += (
                record.id,
                None
                if arguments is None
                else self._store_arguments(record, arguments, request_bytes),
                None
                if result is None
                else self._store_part(record.id, "result", result, record.size),
                None if error is None else self._store_part(record.id, "error", error, record.size),
                None
                if original_arguments is None
                else self._store_part(
                    record.id, "original_arguments", original_arguments, request_bytes
                ),
                encode(sorted(entry.secret_names)) if entry.secret_names else None,
            )
        self._insert_rows(*_UPSERT_BODIES, body_values)
        self._insert_rows(*_INSERT_CALLS, call_values)

    def _insert_rows(self, template: str, column_count: int, values: list[Any]) -> None:
        start = 0
        for row_count in _STATEMENT_ROW_COUNTS:
            while (end := start + row_count * column_count) <= len(values):
                self._db.execute(
                    _format_statement(template, column_count, row_count), values[start:end]
                )
                start = end

    def _store_arguments(
        self, record: CallRecord, arguments: Any, request_bytes: int
    ) -> bytes | int:
        saved = self._saved_arguments.pop(record.id, None)
        is_unchanged = saved is not None and saved[0] is arguments
        part = (
            saved[1]
            if saved and is_unchanged
            else self._store_part(record.id, "arguments", arguments, request_bytes)
        )
        if type(part) is int and record.state in OPEN_STATES:
            self._saved_arguments[record.id] = arguments, part
        return part

    def _store_part(self, call_id: int, part: str, value: Any, expected_bytes: int) -> bytes | int:
        """Return the column value for `part`: its JSON, or the size of the file it was saved to."""
        text = encode(value) if expected_bytes <= INLINE_BYTES else None
        if text is not None and len(text) <= INLINE_BYTES:
            return text
        path = files.get_body_path(self._port, call_id, part)
        size = write_atomically(path, text or encode_chunks(value), sync=False)
        previous_size = self._query_scalar(
            "SELECT bytes FROM files WHERE id = ? AND part = ?", call_id, part
        )
        self._db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", (call_id, part, size))
        self._file_bytes += size - (previous_size or 0)
        return size

    def _load_file_bytes(self) -> None:
        self._file_bytes: int = self._query_scalar("SELECT sum(bytes) FROM files") or 0

    def _find_first_retained_id(self, excess_bytes: int) -> int:
        """Return the id before which calls must be deleted to free about `excess_bytes`."""
        size_expression = " + ".join(
            f"coalesce(CASE typeof({part}) WHEN 'blob' THEN length({part}) ELSE {part} END, 0)"
            for part in schema.BODY_PARTS
        )
        rows = self._db.execute(
            f"SELECT id, 150 + length(preview) + {size_expression} FROM calls"
            " LEFT JOIN bodies USING (id) ORDER BY id LIMIT 1000"
        )
        last_id: int = self._newest_id
        for call_id, size in rows:
            last_id, excess_bytes = call_id, excess_bytes - size
            if excess_bytes <= 0:
                break
        rows.close()
        return last_id + 1

    def _delete_oldest(self, count: int) -> None:
        self._delete_before(
            self._query_scalar("SELECT id FROM calls ORDER BY id LIMIT 1 OFFSET ?", count)
        )

    def _delete_before(self, first_retained_id: int) -> None:
        db = self._db
        deleted_files = db.execute(
            "SELECT id, part, bytes FROM files WHERE id < ?", (first_retained_id,)
        ).fetchall()
        db.execute("BEGIN IMMEDIATE")
        self._call_count -= db.execute(
            "DELETE FROM calls WHERE id < ?", (first_retained_id,)
        ).rowcount
        db.execute("DELETE FROM bodies WHERE id < ?", (first_retained_id,))
        db.execute("DELETE FROM files WHERE id < ?", (first_retained_id,))
        db.execute("COMMIT")
        for call_id, part, size in deleted_files:
            files.remove_file(files.get_body_path(self._port, call_id, part))
            self._saved_arguments.pop(call_id, None)
            self._file_bytes -= size


@cache
def _format_statement(template: str, column_count: int, row_count: int) -> str:
    return template.format(",".join([f"({','.join('?' * column_count)})"] * row_count))
