"""One bundle's SQLite file, read on demand. The file is immutable once it is written."""

import sqlite3
from array import array
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any, TypeVar

from msgspec import Struct, field, msgpack

from relay.reference.index.syntax import Block, Declaration, Symbol

T = TypeVar("T")

SKILL_FILENAME = "SKILL.md"

SCHEMA = """
CREATE TABLE facts (name TEXT PRIMARY KEY, data BLOB);
CREATE TABLE blocks (id INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE symbols (id INTEGER PRIMARY KEY, name TEXT, rank INT, is_member INT, data BLOB);
CREATE INDEX symbols_by_name ON symbols (name, rank, is_member);
CREATE VIRTUAL TABLE symbol_words USING fts5(name, owner, doc, content='', tokenize=porter);
CREATE TABLE trigrams (trigram TEXT PRIMARY KEY, names BLOB) WITHOUT ROWID;
CREATE TABLE mentions (name TEXT PRIMARY KEY, note TEXT) WITHOUT ROWID;
CREATE TABLE skill_files (skill TEXT, file TEXT, text TEXT, PRIMARY KEY (skill, file));
CREATE TABLE passages (id INTEGER PRIMARY KEY, file TEXT, line INTEGER, heading TEXT, text TEXT);
CREATE VIRTUAL TABLE passage_words USING fts5(heading, text, parts, content='', tokenize=porter);
"""


class ModuleGraph(Struct):
    """The modules of a bundle and the references between them."""

    # Module id -> block ids.
    module_blocks: dict[str, list[int]] = field(name="homes")
    # Import specifier -> module id.
    entry_points: dict[str, str] = field(name="entries")
    # Name -> the modules in which a `declare module` augments it.
    augmentations: dict[str, list[str]] = field(name="additions")
    # Namespace alias, such as `xb` -> the modules that it refers to.
    aliases: dict[str, list[str]]
    # The modules that base classes are imported from, the most frequent first.
    base_modules: list[str] = field(name="needs")


class NameIndex(Struct):
    """The listed symbols by normalized name. The `trigrams` table has indexes into these lists."""

    names: list[str]
    symbols: list[list[tuple[int, int]]]  # (rank, symbol id), sorted


class Skill(Struct):
    name: str
    bundle: str
    description: str


class Passage(Struct):
    bundle: str
    file: str
    line: int
    heading: str
    text: str


_decode_block = msgpack.Decoder(Block).decode
_decode_symbol = msgpack.Decoder(Symbol).decode
_decode_declarations = msgpack.Decoder(list[Declaration]).decode


class BundleIndex:
    def __init__(self, connection: sqlite3.Connection, bundle_name: str, title: str) -> None:
        self.connection = connection
        self.bundle_name = bundle_name
        self.title = title
        self._blocks: dict[int, Block] = {}
        self._declarations: dict[tuple[int, str], list[Declaration]] = {}

    @cached_property
    def module_graph(self) -> ModuleGraph:
        return self._read_metadata("outline", ModuleGraph)

    @cached_property
    def name_index(self) -> NameIndex:
        return self._read_metadata("spellings", NameIndex)

    @cached_property
    def skills(self) -> list[Skill]:
        return self._read_metadata("skills", list[Skill])

    def get_block(self, block_id: int) -> Block:
        if block_id not in self._blocks:
            [(data,)] = self._fetch_rows("SELECT data FROM blocks WHERE id = ?", block_id)
            self._blocks[block_id] = _decode_block(data)
        return self._blocks[block_id]

    def get_declarations(self, block: Block, name: str) -> list[Declaration]:
        """Return the same objects on every call, so that callers can compare them by identity."""
        if name not in block.declarations:
            return []
        if (key := (block.id, name)) not in self._declarations:
            self._declarations[key] = _decode_declarations(block.declarations[name])
        return self._declarations[key]

    def get_symbol(self, symbol_id: int) -> Symbol:
        [(data,)] = self._fetch_rows("SELECT data FROM symbols WHERE id = ?", symbol_id)
        return _decode_symbol(data)

    def find_symbols(self, name: str) -> list[tuple[int, int, bool]]:
        """Return (rank, symbol id, is_member) for each symbol that has exactly this `name`."""
        return self._fetch_rows("SELECT rank, id, is_member FROM symbols WHERE name = ?", name)

    def search_symbols(self, expression: str) -> list[tuple[float, int]]:
        """Return (score, symbol id) for each match of an FTS5 `expression`. Lower is better."""
        query = "SELECT bm25(symbol_words, 8, 3, 1), rowid FROM symbol_words(?)"
        return self._fetch_rows(query, expression)

    def count_shared_trigrams(self, trigrams: Collection[str]) -> Counter[int]:
        """Map each index into `name_index.names` to the number of `trigrams` in that name."""
        query = f"SELECT names FROM trigrams WHERE trigram IN ({','.join('?' * len(trigrams))})"
        return Counter(array("I", b"".join(row[0] for row in self._fetch_rows(query, *trigrams))))

    def get_mention_note(self, name: str) -> str:
        """Return the note on a `name` that the declarations use without declaring it, or ""."""
        rows = self._fetch_rows("SELECT note FROM mentions WHERE name = ?", name)
        return "".join(row[0] for row in rows)

    def list_skill_files(self, skill_name: str) -> list[str]:
        rows = self._fetch_rows("SELECT file FROM skill_files WHERE skill = ?", skill_name)
        return [row[0] for row in rows]

    def read_skill_file(self, skill_name: str, path: str) -> str:
        query = "SELECT text FROM skill_files WHERE skill = ? AND file = ?"
        return str(self._fetch_rows(query, skill_name, path)[0][0])

    def search_passages(self, expression: str) -> list[tuple[float, int]]:
        """Return (score, passage id) for each match of an FTS5 `expression`. Lower is better."""
        query = "SELECT bm25(passage_words, 4, 1, 0.5), rowid FROM passage_words(?)"
        return self._fetch_rows(query, expression)

    def get_passage(self, passage_id: int) -> Passage:
        query = "SELECT file, line, heading, text FROM passages WHERE id = ?"
        [row] = self._fetch_rows(query, passage_id)
        return Passage(self.bundle_name, *row)

    def insert_rows(self, table: str, columns: str, rows: Iterable[tuple[Any, ...]]) -> None:
        placeholders = ",".join("?" * len(columns.split(",")))
        statement = f"INSERT INTO {table} ({columns}) VALUES ({placeholders})"
        self.connection.executemany(statement, rows)

    def insert_skills(self, skills: list[Skill]) -> None:
        self._insert_metadata("skills", skills)

    def insert_module_graph(self, module_graph: ModuleGraph) -> None:
        self._insert_metadata("outline", module_graph)

    def insert_name_index(self, name_index: NameIndex) -> None:
        self._insert_metadata("spellings", name_index)

    def _insert_metadata(self, key: str, value: object) -> None:
        self.insert_rows("facts", "name, data", [(key, msgpack.encode(value))])

    def _read_metadata(self, key: str, value_type: type[T]) -> T:
        [(data,)] = self._fetch_rows("SELECT data FROM facts WHERE name = ?", key)
        return msgpack.decode(data, type=value_type)

    def _fetch_rows(self, query: str, *parameters: object) -> list[Any]:
        return self.connection.execute(query, parameters).fetchall()


SymbolRef = tuple[BundleIndex, int]  # an index and the id of a symbol in it
