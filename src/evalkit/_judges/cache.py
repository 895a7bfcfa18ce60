"""Answers that were already paid for, in a SQLite file that parallel runs share and anyone may delete."""

import json
import sqlite3
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from evalkit._judges.function import Function
from evalkit._judges.reads import file_hashes
from evalkit._judges.settings import Identity
from evalkit._judges.verdict import Answer, Verdict
from evalkit._values.digest import digest

_FAILURES = (sqlite3.Error, OSError, UnicodeError)
_NOT_DAMAGE = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR)
_FILES = "CREATE TABLE IF NOT EXISTS files (identity, edition, name, hash, own, UNIQUE (edition, name, hash))"


class Cache:
    """One identity's answers, as JSON, by the key of their request.

    Answers from before `since` are not believed. `keep_reasons` is for study items only.
    """

    def __init__(
        self, path: Path, identity: Identity, since: datetime | None = None, keep_reasons: bool = False
    ) -> None:
        self._path, self._identity = path, identity.id
        self._since, self._keep_reasons = since, keep_reasons

    def read(self, keys: Iterable[str]) -> dict[str, Answer]:
        found = {}
        query = "SELECT answer, seal FROM answers WHERE identity = ? AND prompt = ?"
        with suppress(*_FAILURES):
            if self._path.is_file():
                with self._open() as database:
                    for key in keys:
                        for answer, seal in database.execute(query, (self._identity, key)):
                            if isinstance(answer, str) and seal == self._seal(key, answer):
                                row = json.loads(answer)
                                found[key] = Answer(Verdict.model_validate(row), row.get("reason"))
        since = self._since
        return {key: x for key, x in found.items() if not since or (x.verdict.at and x.verdict.at >= since)}

    def write(self, key: str, answer: Answer) -> None:
        kept = answer.verdict.model_dump(exclude_none=True) | {"at": datetime.now(UTC).isoformat()}
        text = json.dumps(kept | {"reason": answer.reason} if self._keep_reasons else kept)
        row = (self._identity, key, text, self._seal(key, text))
        for last_try in (False, True):  # The first may find the file damaged, and remove it.
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._open() as database:
                    self._note_files(database)
                    database.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", row)
                return
            except _FAILURES as error:
                if last_try:
                    warnings.warn(
                        f"Verdicts are not being cached in {self._path.name} ({error}). The results are "
                        "unaffected, but the next run will call the judge again.",
                        stacklevel=1,
                    )

    def forget(self, since: datetime) -> None:
        """Drop what was answered from then on, or at a time that is not known."""
        later = "coalesce(julianday(json_extract(answer, '$.at')) >= julianday(?), 1)"
        try:
            with self._open() as database:
                query = f"DELETE FROM answers WHERE identity = ? AND {later}"
                database.execute(query, (self._identity, since.isoformat()))
        except _FAILURES:
            self._path.unlink(missing_ok=True)

    def _note_files(self, database: sqlite3.Connection) -> None:
        """A model reads none."""

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=10, isolation_level=None)) as database:
                database.execute("PRAGMA synchronous = OFF")  # The seal catches what a power cut may do.
                database.execute(
                    "CREATE TABLE IF NOT EXISTS answers"
                    " (identity TEXT, prompt TEXT, answer TEXT, seal TEXT, PRIMARY KEY (identity, prompt))"
                )
                yield database
        except (sqlite3.Error, UnicodeError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _NOT_DAMAGE:
                self._path.unlink(missing_ok=True)
            raise

    def _seal(self, key: str, answer: str) -> str:
        # SQLite does not notice a changed byte in a row.
        return digest([self._identity, key, answer])


class FunctionCache(Cache):
    """A python judge's answers come in editions, each with the files that the judge read while it gave them.

    Only an edition whose files are all as they were is used. Failing that, a new one starts.
    """

    def __init__(
        self, path: Path, identity: Identity, since: datetime | None, keep_reasons: bool, function: Function
    ) -> None:
        super().__init__(path, identity, since, keep_reasons)
        self._function, rows = function, []
        with suppress(*_FAILURES):
            if path.is_file():
                with self._open() as database:
                    database.execute(_FILES)
                    query = "SELECT edition, name, hash, own FROM files WHERE identity = ?"
                    rows = database.execute(query, (identity.id,)).fetchall()
        # The row with no name stands for the edition itself.
        now = file_hashes(function.folder, {str(name) for _, name, _, _ in rows if name})
        stale = {edition for edition, name, hashed, _ in rows if now.get(name, "") != hashed}
        self._edition = min({edition for edition, *_ in rows} - stale, default=uuid4().hex, key=str)
        mine = [row for row in rows if row[0] == self._edition and row[1]]
        self._files = {name: hashed for _, name, hashed, _ in mine}
        self._own, self._used = {name for _, name, _, own in mine if own}, bool(mine)

    def read(self, keys: Iterable[str]) -> dict[str, Answer]:
        found = super().read(f"{self._edition} {key}" for key in keys)
        return {key.partition(" ")[2]: answer for key, answer in found.items()}

    def write(self, key: str, answer: Answer) -> None:
        self._used = True
        super().write(f"{self._edition} {key}", answer)

    def close(self) -> dict[str, str]:
        """The files behind the edition, less the judge's own. Those are noted as it has left them."""
        reads = self._function.reads
        self._own |= reads.own
        if reads.own and self._used:
            self._files |= file_hashes(self._function.folder, self._own)
            with suppress(*_FAILURES), self._open() as database:
                query = "UPDATE OR REPLACE files SET hash = ?, own = 1 WHERE edition = ? AND name = ?"
                database.executemany(query, [(self._files[name], self._edition, name) for name in self._own])
        return {name: x for name, x in sorted((self._files | reads.data).items()) if name not in self._own}

    def _note_files(self, database: sqlite3.Connection) -> None:
        files = [("", ""), *self._function.reads.files.copy().items()]
        database.execute(_FILES)
        database.execute("BEGIN IMMEDIATE")
        query = "INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?, 0)"
        database.executemany(query, [(self._identity, self._edition, *file) for file in files])
        database.execute("COMMIT")
