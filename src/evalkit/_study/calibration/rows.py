"""A calibration's `items.jsonl`, from which a sceptic can redo every statistic."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from evalkit._judges import Verdict
from evalkit._judges.recorded import MISSING
from evalkit._ledger import Ledger
from evalkit._scales import Point
from evalkit._values.frozen import in_bulk
from evalkit._workspace import lines

ROWS = "items.jsonl"
_BARE = {passed: Verdict(passed=passed) for passed in (False, True)}
_VERDICT_KEYS = {*Verdict.model_fields, "read_again", "aside"}


class Kept(NamedTuple):
    """A verdict that stands. `at` is when it was given, unless that is now.

    One that was `read_again` took the place of a verdict which an earlier release had misread.
    """

    verdict: Verdict
    at: datetime | None = None
    read_again: bool = False

    @classmethod
    def read(cls, stored: dict[str, Any], recorded_at: datetime) -> "Kept":
        at = datetime.fromisoformat(stored["at"]) if "at" in stored else recorded_at
        return cls(_verdict(stored), at, "read_again" in stored)

    def stored(self) -> dict[str, Any]:
        notes = {"at": self.at and self.at.isoformat(), "read_again": self.read_again}
        return self.verdict.model_dump(mode="json", exclude_none=True) | {k: v for k, v in notes.items() if v}


class Row(NamedTuple):
    """One item on one criterion.

    `view` is the digest of what judges saw, or null for an item that is only an id. A fault is among
    the `verdicts` only if it was tolerated. `weight` is how many items of a pool this one stands for.
    A verdict that is marked `aside` had no part in deciding its judge.
    """

    task_id: str
    view: str | None
    family: str | None
    stratum: str | None
    cluster: str | None
    gold: Point
    verifier: Point | None
    verdicts: dict[str, dict[str, Any]]
    criterion: str | None = None
    weight: float | None = None
    round: str | None = None

    @property
    def shows(self) -> str | None:
        return self.view

    def verdict(self, judge: str) -> Verdict:
        return _verdict(self.verdicts[judge]) if judge in self.verdicts else MISSING


def _verdict(stored: dict[str, Any]) -> Verdict:
    """Most are a bare pass or fail, of which two objects will do."""
    return _BARE[stored["passed"]] if stored.keys() == {"passed"} else Verdict.model_validate(stored)


@in_bulk()
def read_rows(ledger: Ledger, record: str) -> list[Row]:
    return ledger.rows(record, ROWS, _understood)


def _understood(line: dict[str, Any]) -> Row:
    row = Row(**line)
    if not all(verdict.keys() <= _VERDICT_KEYS for verdict in row.verdicts.values()):
        raise ValueError("a verdict has a key from a later release")
    return row


def encode_rows(rows: Iterable[Row]) -> bytes:
    return lines.encode(
        {
            key: cell
            for key, cell in row._asdict().items()
            if cell is not None or key not in Row._field_defaults
        }
        for row in rows
    )
