"""What earlier calibrations hold. Every study's count: a new name gives no second roll of the dice."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from evalkit._judges import Identity, Provider, Verdict
from evalkit._ledger import Ledger
from evalkit._scales import Point
from evalkit._study.calibration.judge_result import JudgeResult, Terms
from evalkit._study.calibration.result import Calibration, CriterionResult
from evalkit._study.calibration.rows import Kept, Row
from evalkit._study.calibration.rules import Outcome
from evalkit._study.criterion import Criterion
from evalkit._study.measure import Graded, Placed
from evalkit._study.registration import Registration
from evalkit._study.study import Study


class Entry(NamedTuple):
    """One judge on one criterion of a calibration."""

    record: Calibration
    criterion: str | None
    part: CriterionResult
    name: str
    judge: JudgeResult

    @property
    def rows(self) -> list[Row]:
        return self.record.stored_rows[self.criterion]

    @property
    def faced(self) -> bool:
        """Whether the record holds this judge's verdicts beside gold."""
        return not self.record.is_recheck and any(self.name in row.verdicts for row in self.rows)

    @property
    def drifted(self) -> bool:
        return bool(self.judge.recheck and self.judge.recheck.drifted)


def entries(records: Iterable[Calibration], identity: Identity | None = None) -> list[Entry]:
    return [
        Entry(record, criterion, part, name, judge)
        for record in records
        for criterion, part in record.by_criterion.items()
        for name, judge in part.judges.items()
        if identity is None or identity == judge.identity
    ]


def heads(ledger: Ledger, among: Iterable[Entry]) -> list[Entry]:
    """Those that none of the others had seen. Only a merge makes that more than one."""
    by_record = {entry.record.id: entry for entry in among}
    return [by_record[head.id] for head in ledger.heads(entry.record for entry in by_record.values())]


class Earlier(NamedTuple):
    """What an identity has said of a study's items, by id, and in which records.

    Only a merge gives an item more than one verdict. An earlier release may have `misread` some.
    """

    verdicts: dict[str, dict[Point | None, Kept]]
    misread: set[str]
    sources: dict[str, Entry]


def earlier_verdicts(study: Study, identity: Identity, criterion: Criterion) -> Earlier:
    def key(owner: str, name: str | None, item: Placed) -> object:
        # A live judge sees no id. A recorded one may have, and may differ on two equal items.
        if item.shows is None:
            return owner, name, item.task_id
        return (name, item.task_id, item.shows) if identity.provider is Provider.recorded else item.shows

    wanted, found = defaultdict(list), Earlier({}, set(), {})
    for task_id, item in study.items.items():
        wanted[key(study.name, criterion.name, item)].append(task_id)
    for entry, row, kept in _kept(study, identity, criterion):
        for task_id in wanted.get(key(entry.record.study, entry.criterion, row), ()):
            known = found.verdicts.setdefault(task_id, {})
            if kept.read_again:
                known.clear()
                found.misread.discard(task_id)
            if known.setdefault(kept.verdict.point, kept) is kept:
                found.sources[entry.record.id] = entry
                if entry.record.provenance.readers == 1:  # Later corrections were of items alone.
                    found.misread.add(task_id)
    return found


def _kept(study: Study, identity: Identity, criterion: Criterion) -> Iterator[tuple[Entry, Row, Kept]]:
    own = entries(study.ledger.all(Calibration), identity)
    drifts = [entry.record.id for entry in own if entry.drifted]
    for entry in own:
        record, elsewhere = entry.record, entry.record.study != study.name
        # What a judge said before it drifted says nothing of it in a new study.
        outdated = elsewhere and not all(study.ledger.saw(record.id, drift) for drift in drifts)
        if record.is_recheck or outdated or entry.part.its_scale.points != criterion.scale.points:
            continue
        for row in (row for row in entry.rows if entry.name in row.verdicts):
            kept = Kept.read(row.verdicts[entry.name], record.at)
            if not (elsewhere and kept.verdict.fault):
                yield entry, row, kept


def verifier_verdicts(study: Study, criterion: Criterion) -> dict[str, Verdict]:
    """Those of the latest calibration that had any; after a merge, of one that stopped the line."""
    own = [e for e in entries(study.latest.calibrations) if e.criterion == criterion.name]
    latest = heads(study.ledger, (e for e in own if any(row.verifier is not None for row in e.rows)))
    latest.sort(key=lambda entry: entry.part.outcome is Outcome.STOP_THE_LINE)
    return {r.task_id: Verdict.of(r.verifier) for e in latest[-1:] for r in e.rows if r.verifier is not None}


def line_stopped(ledger: Ledger, calibration: Calibration) -> str | None:
    """A calibration of any study, unseen by this one, that found gold and the same verifier at odds."""
    verifiers = {part.verifier.name for part in calibration.by_criterion.values() if part.verifier}
    for other in ledger.newest_first(Calibration) if verifiers else ():
        parts = other.by_criterion.values()
        stopped = {p.verifier.name for p in parts if p.verifier and p.outcome is Outcome.STOP_THE_LINE}
        if stopped & verifiers and not ledger.saw(calibration.id, other.id):
            return other.id
    return None


def own_entries(study: Study, identity: Identity, criterion: str | None) -> list[Entry]:
    return [entry for entry in entries(study.calibrations, identity) if entry.criterion == criterion]


def terms_of(study: Study, entry: Entry) -> Terms:
    """A record of an earlier release has them in its registration."""
    if entry.judge.terms:
        return entry.judge.terms
    protocol = study.ledger.read(Registration, entry.record.provenance.registration).protocol
    asked = protocol.by_criterion[entry.criterion]
    return Terms(wording=asked.wording, thresholds=asked.thresholds, tolerance=asked.scale.tolerance)


def held_rows(own: Iterable[Entry]) -> dict[str | None, list[dict[str, Graded]]]:
    """For each round, what each calibration holds of a judge's verdicts, with their gold."""
    held = defaultdict(list)
    for entry in (entry for entry in own if not entry.record.is_recheck):
        rows = (row for row in entry.rows if entry.name in row.verdicts)
        for name, group in groupby(rows, lambda row: row.round):
            held[name].append(
                {x.task_id: Graded(x, x.gold, x.verdict(entry.name), x.weight or 1) for x in group}
            )
    return held
