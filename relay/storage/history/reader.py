"""Reads history, with or without a running hub."""

import sqlite3
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from msgspec import Raw

from relay.protocol.hub.records import RAW_NULL, CallBody, CallRecord
from relay.storage.history import files, schema
from relay.storage.history.filter import CallFilter, matches_regexp
from relay.util.errors import UserError

_ABANDONED_CALLS = "(SELECT {} FROM calls)".format(
    ", ".join(
        f"CASE WHEN {schema.OPEN_CONDITION} THEN {schema.ABANDONED_VALUES[name]}"
        f" ELSE {name} END AS {name}"
        if name in schema.ABANDONED_VALUES
        else name
        for name in schema.COLUMNS
    )
)


class HistoryReader:
    """Opens a connection per query, so it is thread-safe and works after history is cleared.

    A missing history is read as empty. A damaged or newer database raises `UserError`.
    """

    def __init__(self, port: int) -> None:
        self._port = port

    def read_page(
        self, call_filter: CallFilter | None = None, before_id: int | None = None, limit: int = 500
    ) -> list[CallRecord]:
        """The newest calls that match, with ids below `before_id`, newest first."""
        id_bound = None if before_id is None else ("id < ?", before_id)
        rows = self._select_calls("*", call_filter, id_bound, f"ORDER BY id DESC LIMIT {limit:d}")
        return [CallRecord(*row) for row in rows]

    def read_since(
        self, call_filter: CallFilter | None = None, after_id: int = -1, limit: int = 500
    ) -> list[CallRecord]:
        """The oldest calls that match, with ids above `after_id`, oldest first."""
        rows = self._select_calls(
            "*", call_filter, ("id > ?", after_id), f"ORDER BY id LIMIT {limit:d}"
        )
        return [CallRecord(*row) for row in rows]

    def count_calls(self, call_filter: CallFilter | None = None) -> int:
        return sum(count for (count,) in self._select_calls("count(*)", call_filter, None, ""))

    def read_body(self, call_id: int) -> CallBody | None:
        """Return None if the call is not in history, or was stored without its body."""
        return next(self.read_bodies([call_id]))

    def read_bodies(
        self, call_ids: list[int], parts: Container[str] = schema.BODY_PARTS
    ) -> Iterator[CallBody | None]:
        """Yield the body of each call in order, using batched queries. Only `parts` are read."""
        columns = ", ".join(part if part in parts else "NULL" for part in schema.BODY_PARTS)
        for start in range(0, len(call_ids), 200):
            batch_ids = call_ids[start : start + 200]
            with self._open_database() as db:
                placeholders = ",".join("?" * len(batch_ids))
                query = f"SELECT id, {columns} FROM bodies WHERE id IN ({placeholders})"
                rows = {row[0]: row[1:] for row in db.execute(query, batch_ids)} if db else {}
            for call_id in batch_ids:
                yield self._load_body(call_id, rows[call_id]) if call_id in rows else None

    def _load_body(self, call_id: int, row: tuple[bytes | int | None, ...]) -> CallBody | None:
        parts = []
        for name, part in zip(schema.BODY_PARTS, row, strict=True):
            if isinstance(part, int):
                size, path = part, files.get_body_path(self._port, call_id, name)
                try:
                    part = path.read_bytes()
                except OSError:
                    return None
                # These files are not synced, so a power failure can truncate one.
                if len(part) != size:
                    return None
            parts.append(RAW_NULL if part is None else Raw(part))
        return CallBody(*parts)

    def _select_calls(
        self,
        columns: str,
        call_filter: CallFilter | None,
        id_bound: tuple[str, int] | None,
        suffix: str,
    ) -> list[Any]:
        condition, parameters = call_filter.create_sql_condition() if call_filter else ("", [])
        conditions = [*([id_bound[0]] if id_bound else []), *([condition] if condition else [])]
        where_clause = f"WHERE {' AND '.join(conditions)}" if conditions else ""
        with self._open_database() as db:
            if db is None:
                return []
            open_row = db.execute(
                f"SELECT 1 FROM calls WHERE {schema.OPEN_CONDITION} LIMIT 1"
            ).fetchone()
            table = _ABANDONED_CALLS if open_row and not self._has_writer() else "calls"
            query = f"SELECT {columns} FROM {table} {where_clause} {suffix}"
            return db.execute(query, [*(id_bound[1:] if id_bound else []), *parameters]).fetchall()

    @contextmanager
    def _open_database(self) -> Iterator[sqlite3.Connection | None]:
        path = files.get_database_path(self._port)
        db = None
        try:
            try:
                db = _connect_read_only(path, timeout=5)
                db.create_function("regexp", 2, matches_regexp, deterministic=True)
                version = schema.read_version(db, path)
            except sqlite3.OperationalError:
                if path.exists():
                    raise
                version = 0
            if db and 0 < version < len(schema.MIGRATIONS):
                with closing(sqlite3.connect(path, isolation_level=None)) as writable_db:
                    schema.apply_migrations(writable_db, version)
            yield db if version else None
        except sqlite3.Error as error:
            next_step = (
                "Move its directory elsewhere, or delete it with `tabrelay history --clear`."
                if schema.is_corruption_error(error)
                else "Check the disk's free space and the file's permissions."
            )
            raise UserError(f"Cannot read history in {path}: {error}. {next_step}") from None
        finally:
            if db:
                db.close()

    def _has_writer(self) -> bool:
        try:
            with closing(_connect_read_only(files.get_lock_path(self._port), timeout=0)) as db:
                db.execute("PRAGMA user_version")
        except sqlite3.Error as error:
            return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
        return False


def _connect_read_only(path: Path, timeout: float) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode=ro", timeout=timeout, uri=True)
