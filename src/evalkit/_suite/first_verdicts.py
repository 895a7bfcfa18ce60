"""A recorded judge gets one roll of the dice: its first verdict on a case and output stands."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from evalkit._ledger import Ledger, lines
from evalkit._suite import outcomes
from evalkit._suite.comparison import SIDES, Comparison
from evalkit._suite.outcomes import CaseOutcome
from evalkit._suite.results import Gate, Run

_FILE = "verdicts.jsonl"
# Early records did not hash an output's transcript and workspace, so these count as unchanged.
_ANY_CONTEXT = "any"


class Asked(NamedTuple):
    """`fingerprint` is of the case and the judge. `repeat` counts earlier trials with this output."""

    case_id: str
    fingerprint: str
    sha256: str | None
    context_sha256: str | None
    repeat: int = 0


class Rating(NamedTuple):
    """`code` is the verdict's place on its scale."""

    code: int
    score: float


class FirstVerdicts:
    """Those in a suite's records, and those that the record being made will hold."""

    def __init__(self, ledger: Ledger, suite: str) -> None:
        self._ledger, self._suite = ledger, suite
        self._new: dict[Asked, Rating] = {}

    def standing(self, given: Mapping[int, tuple[Asked, Rating]]) -> dict[int, Rating]:
        seen: Counter[Asked] = Counter()
        new, found = {}, {}
        for slot, (first, rating) in given.items():
            asked = first._replace(repeat=seen[first])
            seen[first] += 1
            keys = (asked, first, first._replace(context_sha256=_ANY_CONTEXT))
            earlier = (known[key] for key in keys for known in (self._recorded, self._new) if key in known)
            new[asked] = found[slot] = next(earlier, rating)
        self._new |= new
        return found

    def files(self) -> dict[str, bytes]:
        rows = (asked._asdict() | rating._asdict() for asked, rating in self._new.items())
        return {_FILE: lines.encode(rows)} if self._new else {}

    @cached_property
    def _recorded(self) -> dict[Asked, Rating]:
        """A record repeats what stood, so two differ only if neither saw the other. The lower stands."""
        found: dict[Asked, Rating] = {}
        for asked, rating in self._stored():
            found[asked] = min(rating, found.get(asked, rating))
        return found

    def _stored(self) -> Iterator[tuple[Asked, Rating]]:
        ledger = self._ledger
        for model in (Run, Gate, Comparison):
            for record in ledger.newest_first(model, self._suite):
                if (ledger.folder / record.id / _FILE).exists():
                    yield from ledger.rows(record.id, _FILE, _row)
                elif record.model_fields_set.isdisjoint({"has_context", "checks_a"}):
                    for name in SIDES if model is Comparison else [outcomes.CASES]:
                        yield from _from_cases(outcomes.read(ledger, record.id, name))


def _row(row: lines.Line) -> tuple[Asked, Rating]:
    rating = Rating(row.pop("code", None), row.pop("score", None))
    return Asked(**row), rating


def _from_cases(results: list[outcomes.CaseResult]) -> Iterator[tuple[Asked, Rating]]:
    """An early record's verdicts are its judged cases' outcomes."""
    for case_id, outcome, score, _, sha256, fingerprint in results:
        if ":" in fingerprint and outcome in (CaseOutcome.PASS, CaseOutcome.FAIL):
            yield (
                Asked(case_id, fingerprint, sha256, _ANY_CONTEXT),
                Rating(outcome is CaseOutcome.PASS, score or 0),
            )
