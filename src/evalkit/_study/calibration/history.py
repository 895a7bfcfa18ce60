"""What earlier calibrations already hold: verdicts that stand, and gold that has been seen."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from evalkit._judges import Identity, Provider, Verdict
from evalkit._ledger import lines
from evalkit._study.calibration.result import ROWS, Calibration
from evalkit._study.calibration.rules import Outcome
from evalkit._study.study import Study


class Row(NamedTuple):
    """An item in a calibration's `items.jsonl`, from which a sceptic can redo every statistic.

    `view` is the digest of what judges saw, or null for an item that is only an id.
    """

    task_id: str
    view: str | None
    family: str | None
    stratum: str | None
    cluster: str | None
    gold: bool
    verifier: bool | None
    verdicts: dict[str, dict[str, object]]


class Precedent:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.views = {key: None if item.is_blank else item.digest() for key, item in study.items.items()}
        self.relied_on = {calibration.id for calibration in study.calibrations}

    @cached_property
    def _earlier(self) -> list[tuple[Calibration, list[Row]]]:
        """Every study's calibrations: a new name for the study gives no second roll of the dice."""
        ledger = self.study.ledger
        return [
            (record, [Row(**line) for line in lines.decode_trusted(ledger.data(record.id, ROWS))])
            for record in ledger.all(Calibration)
        ]

    def _own(self) -> Iterator[tuple[Calibration, list[Row]]]:
        return (entry for entry in self._earlier if entry[0].study == self.study.name)

    def verdicts(self, identity: Identity) -> dict[str, Verdict]:
        """The first verdict that an identity gave on each of this study's items."""

        def key(study: str, task_id: str, view: str | None) -> object:
            # A live judge sees no id. A recorded one may have, and may differ on two equal items.
            if view is None:
                return study, task_id, None
            return (task_id, view) if identity.provider is Provider.recorded else view

        wanted: dict[object, list[str]] = {}
        for task_id, view in self.views.items():
            wanted.setdefault(key(self.study.name, task_id, view), []).append(task_id)
        found = {}
        for record, rows in self._earlier:
            for name in [name for name, judge in record.judges.items() if judge.identity == identity]:
                for row in (row for row in rows if name in row.verdicts):
                    for task_id in wanted.pop(key(record.study, row.task_id, row.view), ()):
                        found[task_id] = Verdict.model_validate(row.verdicts[name])
                        self.relied_on.add(record.id)
        return found

    def verifier_verdicts(self) -> dict[str, bool]:
        """Those of the latest calibration that had any."""
        for _, rows in reversed(list(self._own())):
            if found := {row.task_id: row.verifier for row in rows if row.verifier is not None}:
                return found
        return {}

    def gold_changed(self, gold: Mapping[str, bool]) -> bool:
        for record, rows in self._own():
            if record.outcome is not Outcome.VOID and {row.task_id: row.gold for row in rows} != gold:
                return True
            # A void record shows no statistics, but its rows do show which items a judge got wrong.
            missed = (row for row in rows if any(v["passed"] != row.gold for v in row.verdicts.values()))
            if any(gold.get(row.task_id) != row.gold for row in missed):
                return True
        return False

    def studies_on_the_same_items(self) -> set[str]:
        ours = {view or task_id for task_id, view in self.views.items()}
        return {
            record.study
            for record, rows in self._earlier
            if record.study != self.study.name
            and record.outcome is not Outcome.VOID
            and any((row.view or row.task_id) in ours for row in rows)
        }
