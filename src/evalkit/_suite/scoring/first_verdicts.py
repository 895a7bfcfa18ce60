"""A recorded judge gets one roll of the dice: its first verdict on a case and output stands."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from evalkit._ledger import Ledger, Recorded
from evalkit._ledger.upgrades import newer
from evalkit._suite.comparing.comparison import SIDES, Comparison
from evalkit._suite.gating.results import Gate, Run
from evalkit._suite.scoring import outcomes
from evalkit._suite.scoring.outcomes import CaseOutcome
from evalkit._workspace import lines

_FILE = "verdicts.jsonl"
# Early records did not hash an output's transcript and workspace, so these count as unchanged.
_ANY_CONTEXT = "any"
_MODELS: tuple[type[Recorded], ...] = (Run, Gate, Comparison)
_OUTPUT = b'"sha256": "'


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


class Offered(NamedTuple):
    """A new verdict, under each key that an earlier one may have. With an input, its id does not matter."""

    keys: Sequence[Asked]
    mark: Mark
    has_input: bool


class FirstVerdicts:
    """Those in the records, and the new ones."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._new: dict[Asked, Mark] = {}

    def standing(
        self, given: Mapping[int, Offered], identity: str, suites: Collection[str]
    ) -> dict[int, Mark]:
        """A verdict that was given in any of the `suites` stands in all."""
        earlier: dict[Asked, Mark] = {}
        for asked, mark in self._stored(identity, suites, {one.keys[0].sha256 for one in given.values()}):
            for key in (asked, asked._replace(case_id="")):
                # A record repeats what stood, so two differ only if neither saw the other. The lower stands.
                earlier[key] = min(earlier.get(key, mark), mark)
        earlier |= self._new
        seen, found = Counter[Asked](), {}
        for slot, (keys, mark, has_input) in given.items():
            repeat = seen[keys[0]]
            seen[keys[0]] += 1
            forms = (
                form
                for key in [*keys, *(key._replace(case_id="") for key in keys if has_input)]
                for form in (key._replace(repeat=repeat), key, key._replace(context_sha256=_ANY_CONTEXT))
            )
            found[slot] = next((earlier[form] for form in forms if form in earlier), mark)
            self._new[keys[0]._replace(repeat=repeat)] = found[slot]
        return found

    def files(self) -> dict[str, bytes]:
        rows = (asked._asdict() | rating._asdict() for asked, rating in self._new.items())
        return {_FILE: lines.encode(rows)} if self._new else {}

    def _stored(
        self, identity: str, suites: Collection[str], outputs: Collection[str | None]
    ) -> Iterator[tuple[Asked, Mark]]:
        """There may be thousands of records, so only the lines about these outputs are parsed."""
        ledger, wanted, texts = self._ledger, {str(one).encode() for one in outputs}, set[bytes]()
        for model, suite in product(_MODELS, suites):
            for record, fields in ledger.unparsed(model, suite):
                if data := ledger.sealed(record, fields, _FILE, seen=texts):
                    new = {x for x in data.splitlines() if x.partition(_OUTPUT)[2][:64] in wanted} - texts
                    texts |= new
                    yield from (_row(record, line) for line in new)
                elif identity.encode() in fields and not re.search(rb'"(has_context|checks_a)":', fields):
                    ledger.read(model, record)
                    for name in SIDES if model is Comparison else [outcomes.CASES]:
                        yield from _from_cases(outcomes.read(ledger, record, name))


def _row(record: str, line: bytes) -> tuple[Asked, Mark]:
    row = json.loads(line)
    try:
        mark = Mark(row.pop("code"), row.pop("score"))
        return Asked(**row), mark
    except (KeyError, TypeError):
        raise newer(record, f"a key or value in {_FILE}") from None


def _from_cases(results: list[outcomes.CaseResult]) -> Iterator[tuple[Asked, Mark]]:
    """An early record's verdicts are its judged cases' outcomes."""
    for case_id, outcome, score, _, sha256, fingerprint in results:
        if ":" in fingerprint and outcome in (CaseOutcome.PASS, CaseOutcome.FAIL):
            yield (
                Asked(case_id, fingerprint, sha256, _ANY_CONTEXT),
                Mark(outcome is CaseOutcome.PASS, score or 0),
            )
