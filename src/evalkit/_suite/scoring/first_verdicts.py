"""A recorded judge gets one roll of the dice: its first verdict on a case and output stands."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import NamedTuple

from evalkit._ledger import Ledger, Recorded
from evalkit._suite.comparing.comparison import SIDES, Comparison
from evalkit._suite.gating.results import Gate, Run
from evalkit._suite.scoring import outcomes
from evalkit._suite.scoring.outcomes import CaseOutcome
from evalkit._values.digest import digest
from evalkit._workspace import Location, lines

_FILE = "verdicts.jsonl"
# Early records did not hash an output's transcript and workspace, so these count as unchanged.
_ANY_CONTEXT = "any"
_TABLES = """
CREATE TABLE IF NOT EXISTS records (id TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS marks (asked TEXT, code INTEGER, score REAL, PRIMARY KEY (asked, code, score));
BEGIN IMMEDIATE;
"""
# A record repeats what stood, so two differ only if neither saw the other. Then the lower stands.
_LOWEST = "SELECT code, score FROM marks WHERE asked = ? ORDER BY code, score"


class Asked(NamedTuple):
    """`fingerprint` is of the case and the judge. `repeat` counts earlier trials with this output."""

    case_id: str
    fingerprint: str
    sha256: str | None
    context_sha256: str | None
    repeat: int = 0


class Mark(NamedTuple):
    """`code` is the verdict's place on its scale."""

    code: int
    score: float


class FirstVerdicts:
    """Those in a suite's records, by way of an index that anyone may delete, and the new ones."""

    def __init__(self, ledger: Ledger, suite: str) -> None:
        self._ledger, self._suite = ledger, suite
        self._new: dict[Asked, Mark] = {}

    def standing(self, given: Mapping[int, tuple[Asked, Mark]]) -> dict[int, Mark]:
        file = self._ledger.workspace.scratch() / f"first-verdicts.{digest(self._suite)}.sqlite"
        try:
            return self._standing(given, file)
        except sqlite3.Error:
            file.unlink(missing_ok=True)
            return self._standing(given, ":memory:")

    def _standing(self, given: Mapping[int, tuple[Asked, Mark]], file: Location) -> dict[int, Mark]:
        seen, new, found = Counter[Asked](), {}, {}
        with closing(sqlite3.connect(file, timeout=60)) as index, index:
            self._update(index)
            for slot, (first, mark) in given.items():
                asked = first._replace(repeat=seen[first])
                seen[first] += 1
                keys = (asked, first, first._replace(context_sha256=_ANY_CONTEXT))
                earlier = (
                    self._new.get(key) or index.execute(_LOWEST, [digest(key)]).fetchone() for key in keys
                )
                new[asked] = found[slot] = Mark(*next(filter(None, earlier), mark))
        self._new |= new
        return found

    def files(self) -> dict[str, bytes]:
        rows = (asked._asdict() | rating._asdict() for asked, rating in self._new.items())
        return {_FILE: lines.encode(rows)} if self._new else {}

    def _update(self, index: sqlite3.Connection) -> None:
        """Add the records that the index lacks, so that each is read once. It starts anew if one has gone."""
        index.executescript(_TABLES)
        present = {
            record: model
            for model in (Run, Gate, Comparison)
            for record in self._ledger.ids(model, self._suite)
        }
        known = {record for (record,) in index.execute("SELECT id FROM records")}
        if not known <= present.keys():
            known.clear()
            index.execute("DELETE FROM records")
            index.execute("DELETE FROM marks")
        for record in present.keys() - known:
            rows = ((digest(asked), *mark) for asked, mark in self._stored(present[record], record))
            index.executemany("INSERT OR IGNORE INTO marks VALUES (?, ?, ?)", rows)
            index.execute("INSERT INTO records VALUES (?)", [record])

    def _stored(self, model: type[Recorded], record: str) -> Iterator[tuple[Asked, Mark]]:
        ledger, read = self._ledger, self._ledger.read(model, record)
        if read._scope != self._suite:
            return
        if (ledger.folder / record / _FILE).exists():
            yield from ledger.rows(record, _FILE, _row)
        elif read.model_fields_set.isdisjoint({"has_context", "checks_a"}):
            for name in SIDES if model is Comparison else [outcomes.CASES]:
                yield from _from_cases(outcomes.read(ledger, record, name))


def _row(row: lines.Line) -> tuple[Asked, Mark]:
    rating = Mark(row.pop("code", None), row.pop("score", None))
    return Asked(**row), rating


def _from_cases(results: list[outcomes.CaseResult]) -> Iterator[tuple[Asked, Mark]]:
    """An early record's verdicts are its judged cases' outcomes."""
    for case_id, outcome, score, _, sha256, fingerprint in results:
        if ":" in fingerprint and outcome in (CaseOutcome.PASS, CaseOutcome.FAIL):
            yield (
                Asked(case_id, fingerprint, sha256, _ANY_CONTEXT),
                Mark(outcome is CaseOutcome.PASS, score or 0),
            )
