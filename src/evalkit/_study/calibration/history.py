"""What earlier calibrations already hold: verdicts that stand, and gold that has been seen."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from evalkit._judges import Identity, Provider
from evalkit._scales import Point
from evalkit._study.calibration.judge_result import JudgeResult
from evalkit._study.calibration.result import Calibration, CriterionResult
from evalkit._study.calibration.rows import Kept, Row, read_rows
from evalkit._study.calibration.rules import Outcome
from evalkit._study.criterion import Criterion
from evalkit._study.items import READERS
from evalkit._study.study import Study


class Earlier(NamedTuple):
    """One criterion of a calibration, with its items."""

    record: Calibration
    criterion: str | None
    part: CriterionResult
    rows: list[Row]

    def names(self, identity: Identity) -> list[str]:
        return [name for name, judge in self.part.judges.items() if judge.identity == identity]


class History:
    """Every study's calibrations: a new name for the study gives no second roll of the dice."""

    def __init__(self, study: Study) -> None:
        self.study, self.now = study, datetime.now(UTC)
        self.views = {key: None if item.is_blank else item.digest() for key, item in study.items.items()}
        self.relied_on = {calibration.id for calibration in study.ledger.heads(study.calibrations)}
        # What servers and functions said of their faults, which is shown and not recorded.
        self.causes: dict[str, tuple[str, ...]] = {}
        # For each identity, the items whose verdicts an earlier release may have misread.
        self.maybe_misread: dict[str, set[str]] = {}

    @cached_property
    def _records(self) -> list[Calibration]:
        return self.study.ledger.all(Calibration)

    @cached_property
    def earlier(self) -> list[Earlier]:
        return [
            Earlier(record, name, part, [row for row in rows if row.criterion == name])
            for record in self._records
            if not record.is_recheck
            for rows in [read_rows(self.study.ledger, record.id)]
            for name, part in record.by_criterion.items()
        ]

    def own(self, criterion: Criterion) -> list[Earlier]:
        return [e for e in self.earlier if (e.record.study, e.criterion) == (self.study.name, criterion.name)]

    def drifts(self, identity: Identity) -> list[Calibration]:
        """The rechecks, of any study, that found this identity changed."""
        return [record for record in self._records if record.found_drift(identity)]

    def trusted_since(self, identity: Identity) -> datetime | None:
        return max((record.at for record in self.drifts(identity)), default=None)

    def verdicts(self, identity: Identity, criterion: Criterion) -> dict[str, list[Kept]]:
        """What an identity said of each of this study's items. Only a merge makes that more than one."""

        def key(study: str, name: str | None, task_id: str, view: str | None) -> object:
            # A live judge sees no id. A recorded one may have, and may differ on two equal items.
            if view is None:
                return study, name, task_id
            return (name, task_id, view) if identity.provider is Provider.recorded else view

        wanted: dict[object, list[str]] = {}
        for task_id, view in self.views.items():
            wanted.setdefault(key(self.study.name, criterion.name, task_id, view), []).append(task_id)
        found: dict[str, dict[Point | None, Kept]] = {}
        misread = self.maybe_misread.setdefault(identity.id, set())
        for record, row, kept in self._kept(identity, criterion):
            for task_id in wanted.get(key(record.study, row.criterion, row.task_id, row.view), ()):
                known = found.setdefault(task_id, {})
                if kept.read_again:
                    known.clear()
                    misread.discard(task_id)
                if kept.verdict.point not in known:
                    known[kept.verdict.point] = kept
                    self.relied_on.add(record.id)
                    if record.provenance.readers < READERS:
                        misread.add(task_id)
        return {task_id: list(known.values()) for task_id, known in found.items()}

    def _kept(self, identity: Identity, criterion: Criterion) -> Iterator[tuple[Calibration, Row, Kept]]:
        drifts, ledger = self.drifts(identity), self.study.ledger
        for entry in self.earlier:
            record, elsewhere = entry.record, entry.record.study != self.study.name
            # What a judge said before it drifted says nothing of it in a new study.
            outdated = elsewhere and not all(ledger.saw(record.id, drift.id) for drift in drifts)
            if outdated or entry.part.its_scale.points != criterion.scale.points:
                continue
            for name in entry.names(identity):
                for row in (row for row in entry.rows if name in row.verdicts):
                    kept = Kept.read(row.verdicts[name], record.at)
                    if not (elsewhere and kept.verdict.fault):
                        yield record, row, kept

    def verifier_verdicts(self, criterion: Criterion) -> dict[str, Point]:
        """Those of the latest calibration that had any; after a merge, of one that stopped the line."""
        having = {e.record.id: e for e in self.own(criterion) if any(r.verifier is not None for r in e.rows)}
        heads = [having[record.id] for record in self.study.ledger.heads(e.record for e in having.values())]
        heads.sort(key=lambda entry: entry.part.outcome is Outcome.STOP_THE_LINE)
        return (
            {row.task_id: row.verifier for row in heads[-1].rows if row.verifier is not None} if heads else {}
        )

    def decision(
        self, identity: Identity, criterion: Criterion, gold: Mapping[str, Point]
    ) -> JudgeResult | None:
        """How a sequential study decided this judge, if the gold that decided it still stands."""
        decided = [
            judge.model_copy(update={"decided_in": entry.record.id})
            for entry in self.own(criterion)
            for judge in (entry.part.judges[name] for name in entry.names(identity))
            if judge.is_decided and not judge.decided_in and self.still_stands(entry.rows, gold)
        ]
        return min(decided, key=lambda judge: judge.outcome is Outcome.GRADUATED, default=None)

    def still_stands(self, rows: list[Row], gold: Mapping[str, Point]) -> bool:
        return all(
            (gold.get(row.task_id), self.views.get(row.task_id)) == (row.gold, row.view) for row in rows
        )
