"""Answers that were already paid for, in a SQLite file that parallel runs share and anyone may delete."""

import sqlite3
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from evalkit._digest import digest
from evalkit._judges.settings import Identity
from evalkit._judges.verdict import Answer, Verdict

_NO_REASON = "from the cache, which keeps no reasons"
_FAILURES = (sqlite3.Error, OSError, UnicodeError)
_NOT_DAMAGE = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR)


class Cache:
    """One identity's answers, as JSON, by the key of their prompt."""

    def __init__(self, path: Path, identity: Identity) -> None:
        self._path, self._identity = path, identity.id

    def read(self, keys: Iterable[str]) -> dict[str, Answer]:
        found = {}
        query = "SELECT answer, seal FROM answers WHERE identity = ? AND prompt = ?"
        with suppress(*_FAILURES):
            if self._path.is_file():
                with self._open() as database:
                    for key in keys:
                        for answer, seal in database.execute(query, (self._identity, key)):
                            if isinstance(answer, str) and seal == self._seal(key, answer):
                                found[key] = Answer(Verdict.model_validate_json(answer), _NO_REASON)
        return found

    def write(self, key: str, answer: Answer) -> None:
        text = answer.verdict.model_dump_json(exclude_none=True)
        row = (self._identity, key, text, self._seal(key, text))
        for last_try in (False, True):  # The first may find the file damaged, and remove it.
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._open() as database:
                    database.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", row)
                return
            except _FAILURES as error:
                if last_try:
                    warnings.warn(
                        f"Verdicts are not being cached in {self._path.name}: {error}", stacklevel=1
                    )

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
