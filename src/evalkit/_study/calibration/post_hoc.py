"""Whether a result was reached after its answer could be seen, which may flatter a judge."""

from collections.abc import Collection, Mapping
from functools import cached_property

from evalkit._judges import Identity
from evalkit._scales import Point
from evalkit._study.calibration.history import Entry, entries
from evalkit._study.calibration.judge_result import PostHoc
from evalkit._study.calibration.result import Calibration
from evalkit._study.calibration.rules import Outcome
from evalkit._study.criterion import Criterion
from evalkit._study.registration import Registration
from evalkit._study.study import Study

# A share of the items that is too small to make a result.
_FEW = 0.05


class Hindsight:
    """About the judges that now face one criterion's gold. `gold` is None if the study is void."""

    def __init__(
        self,
        study: Study,
        criterion: Criterion,
        gold: Mapping[str, Point] | None,
        identities: Collection[Identity],
    ) -> None:
        self.study, self.criterion, self.gold = study, criterion, gold
        self.unregistered = {one.id for one in identities if not study.is_registered(one, criterion)}
        self._own = [
            e
            for e in entries(study.calibrations)
            if e.criterion == criterion.name and not e.record.is_recheck
        ]

    def reasons(self, identity: Identity) -> list[PostHoc]:
        marks = {
            PostHoc.IDENTITY_NOT_REGISTERED: identity.id in self.unregistered
            and not self.is_free_look(identity),
            PostHoc.GOLD_CHANGED: self._gold_changed,
            PostHoc.ITEMS_USED_BEFORE: self._items_used_before,
        }
        return [mark for mark, applies in marks.items() if applies]

    def is_free_look(self, identity: Identity) -> bool:
        """A split lets one unregistered identity face the hold-out, if no other has faced it before."""
        if not self.study.protocol.dev_share or identity.id not in self.unregistered:
            return False
        looks = [entry for entry in self._own + self._other_studies if entry.faced]
        first = next((e for e in self._own if e.faced and e.judge.identity == identity), None)
        if first is None:
            return len(self.unregistered) == 1 and not looks
        # Its verdicts stand, so looks that are known to have come later take nothing from it.
        return first.judge.free_look and all(
            entry.judge.identity == identity
            or entry.record.id == first.record.id
            or self.study.ledger.saw(entry.record.id, first.record.id)
            for entry in looks
        )

    @cached_property
    def _gold_changed(self) -> bool:
        if self.gold is None:
            return False
        for entry in self._own:
            seen = entry.rows
            if not entry.part.shows_statistics:
                asked = {name for row in seen for name in row.verdicts}
                dropped = [
                    row for row in seen if row.task_id not in self.gold and asked - row.verdicts.keys()
                ]
                if len(dropped) > _FEW * len(seen):
                    return True
                # Its rows still show which items a judge got wrong.
                seen = [
                    row for row in seen if any(row.verdict(name).point != row.gold for name in row.verdicts)
                ]
            # A sequential study was registered to grow.
            elif len(seen) != len(self.gold) and self.criterion.thresholds.decide_on != "sequential":
                return True
            if any(self.gold.get(row.task_id) != row.gold for row in seen):
                return True
        return False

    @cached_property
    def _ours(self) -> set[str]:
        return {self.study.items[key].shows or key for key in self.study.holdout}

    @cached_property
    def _other_studies(self) -> list[Entry]:
        """Their calibrations on any of our hold-out's items."""
        records = (
            c for c in self.study.ledger.all(Calibration) if c.study != self.study.name and not c.is_recheck
        )
        return [
            e for e in entries(records) if any((row.shows or row.task_id) in self._ours for row in e.rows)
        ]

    @cached_property
    def _items_used_before(self) -> bool:
        # A draw copies only as often as its pool repeats itself.
        if not self.study.draw and len(self.study.copied) > _FEW * len(self.study.holdout):
            return True
        if any(entry.part.outcome is not Outcome.VOID for entry in self._other_studies):
            return True
        workspace, ledger = self.study.workspace, self.study.ledger
        split = {record.study for record in ledger.all(Registration) if record.protocol.dev_share}
        return any(
            (other.items[key].shows or key) in self._ours
            for other in (Study(workspace, name, ledger) for name in split - {self.study.name})
            for key in other.dev
        )
