"""The spool on disk: an SQLite file, which each write makes equal to what is in memory.

Between writes the file is closed and has no journal, so it can be copied, moved or inspected.
"""

import sqlite3
import zlib
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

VERSION = 2
TABLES = ("event", "fault", "remembered")
_TABLES_OF_VERSION = {0: (), 1: TABLES[:2], VERSION: TABLES}
MAX_DAMAGED = 5  # files that are kept; after that the newest is replaced

Rows = dict[str, dict[int, bytes]]  # for each table, JSON by the event's number


class DamagedSpoolError(Exception):
    pass


def spool_path(state_dir: Path, vehicle: str) -> Path:
    """Named after the vehicle, so that a cloned card does not report its original's faults."""
    return state_dir / f"spool-{quote(vehicle, safe='')[:180]}.sqlite"


def read_rows(path: Path) -> tuple[Rows, str | None]:
    """All the rows that are intact, and what is wrong with the file, if anything is."""
    rows: Rows = {table: {} for table in TABLES}
    trouble = None
    try:
        if not path.exists():
            return rows, None
        with closing(_connect(path)) as database:
            for table in _tables(database):
                try:
                    query = f"SELECT number, CAST(payload AS BLOB), checksum FROM {table}"
                    for number, payload, checksum in database.execute(query):
                        if payload and checksum == _checksum(number, payload):
                            rows[table][number] = payload
                        else:
                            trouble = "an event does not match its checksum"
                except sqlite3.Error as error:
                    trouble = str(error)
            if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                trouble = "its structure is broken"
    except (sqlite3.Error, OSError, UnicodeDecodeError, DamagedSpoolError) as error:
        trouble = str(error)
    return rows, trouble


class SpoolFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._stored: dict[str, set[int]] | None = None  # None: ask the file
        self._damaged = False

    def read(self) -> tuple[Rows, str | None]:
        rows, trouble = read_rows(self.path)
        self._damaged = trouble is not None
        self._stored = None if trouble else _numbers_in(rows)
        return rows, trouble

    def write(self, rows: Rows) -> str | None:
        """Commit, or raise OSError. Returns what was wrong, if the file had to be replaced."""
        trouble = None
        try:
            try:
                self._commit(rows)
            except (sqlite3.DatabaseError, UnicodeDecodeError, DamagedSpoolError) as error:
                if _blames_the_disk(error):
                    raise
                trouble, self._damaged = str(error), True
                self._commit(rows)
        except sqlite3.Error as error:
            raise OSError(str(error)) from error
        return trouble

    def _commit(self, rows: Rows) -> None:
        if (numbers := _numbers_in(rows)) == self._stored:
            return
        stored, self._stored = self._stored, None
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if self._damaged:
            self._set_aside()
            self._damaged = False
        with closing(_connect(self.path)) as database:
            database.execute("PRAGMA synchronous = EXTRA")  # A commit survives a power cut.
            if (tables := _tables(database)) != TABLES:
                _create(database, [table for table in TABLES if table not in tables])
                stored = None
            database.execute("BEGIN IMMEDIATE")
            for table, wanted in rows.items():
                present = stored[table] if stored else _numbers(database, table)
                database.executemany(
                    f"DELETE FROM {table} WHERE number = ?", zip(present - wanted.keys())
                )
                new = sorted(wanted.keys() - present)
                database.executemany(
                    f"INSERT INTO {table} VALUES (?, ?, ?)",
                    ((n, wanted[n].decode(), _checksum(n, wanted[n])) for n in new),
                )
            database.execute("COMMIT")
        self._stored = numbers

    def _set_aside(self) -> None:
        names = [Path(f"{self.path}.damaged-{n + 1}") for n in range(MAX_DAMAGED)]
        kept = next((name for name in names if not name.exists()), names[-1])
        for suffix in ("-journal", ""):
            with suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").replace(f"{kept}{suffix}")


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, isolation_level=None)


def _tables(database: sqlite3.Connection) -> tuple[str, ...]:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    is_foreign = version == 0 and database.execute("SELECT 1 FROM sqlite_master").fetchone()
    if is_foreign or version not in _TABLES_OF_VERSION:
        raise DamagedSpoolError(
            f"its format is version {version}, and this program reads {VERSION}"
        )
    return _TABLES_OF_VERSION[version]


def _create(database: sqlite3.Connection, missing: list[str]) -> None:
    columns = "number INTEGER PRIMARY KEY, payload TEXT NOT NULL, checksum INTEGER NOT NULL"
    tables = "".join(f"CREATE TABLE {table} ({columns});" for table in missing)
    database.executescript(
        f"PRAGMA auto_vacuum = FULL; BEGIN; {tables} PRAGMA user_version = {VERSION}; COMMIT"
    )


def _numbers_in(rows: Rows) -> dict[str, set[int]]:
    return {table: set(payloads) for table, payloads in rows.items()}


def _numbers(database: sqlite3.Connection, table: str) -> set[int]:
    return {number for (number,) in database.execute(f"SELECT number FROM {table}")}


def _checksum(number: int, payload: bytes) -> int:
    """SQLite notices a broken structure, but not a changed letter."""
    return zlib.crc32(payload, number & 0xFFFF_FFFF)


def _blames_the_disk(error: Exception) -> bool:
    causes = ("FULL", "IOERR", "READONLY", "CANTOPEN", "BUSY", "PERM", "NOMEM")
    return getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").startswith(causes)
