"""Answers that were already paid for, in a SQLite file that parallel runs share and anyone may delete."""

import sqlite3
import warnings
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from evalkit._digest import digest
from evalkit._judges.judge import Prompt
from evalkit._judges.settings import Identity


class Cache:
    """One identity's answers, as JSON, by the key of their prompt."""

    def __init__(self, path: Path, identity: Identity) -> None:
        self._path, self._identity = path, identity.id

    def read(self, keys: Iterable[str]) -> dict[str, str]:
        found = {}
        with suppress(sqlite3.Error, OSError, UnicodeError):
            if self._path.is_file():
                with closing(self._open()) as database:
                    for key in keys:
                        query = "SELECT answer, seal FROM answers WHERE identity = ? AND prompt = ?"
                        for answer, seal in database.execute(query, (self._identity, key)):
                            if isinstance(answer, str) and seal == self._seal(key, answer):
                                found[key] = answer
        return found

    def write(self, key: str, answer: str) -> None:
        try:
            try:
                self._insert(key, answer)
            except (sqlite3.DatabaseError, UnicodeError) as error:
                if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                    raise
                self._path.unlink(missing_ok=True)  # Damaged, so begin again.
                self._insert(key, answer)
        except (sqlite3.Error, OSError) as error:
            warnings.warn(f"Verdicts are not being cached in {self._path.name}: {error}", stacklevel=1)

    def _insert(self, key: str, answer: str) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(self._open()) as database:
            database.execute("PRAGMA synchronous = OFF")  # The seal catches what a power cut may do.
            database.execute(
                "CREATE TABLE IF NOT EXISTS answers"
                " (identity TEXT, prompt TEXT, answer TEXT, seal TEXT, PRIMARY KEY (identity, prompt))"
            )
            row = (self._identity, key, answer, self._seal(key, answer))
            database.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", row)

    def _open(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, timeout=10, isolation_level=None)

    def _seal(self, key: str, answer: str) -> str:
        # SQLite does not notice a changed byte in a row.
        return digest([self._identity, key, answer])


def key_of(prompt: Prompt) -> str:
    return digest([prompt.system, prompt.user])
