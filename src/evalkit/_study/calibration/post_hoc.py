"""Whether a result was reached after its answer could be seen, which may flatter a judge."""

from collections.abc import Collection, Mapping
from functools import cached_property

from evalkit._judges import Identity
from evalkit._scales import Point
from evalkit._study.calibration.history import Earlier, History
from evalkit._study.calibration.judge_result import PostHoc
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
        history: History,
        criterion: Criterion,
        gold: Mapping[str, Point] | None,
        identities: Collection[Identity],
    ) -> None:
        self.history, self.study, self.criterion, self.gold = history, history.study, criterion, gold
        self.unregistered = {one.id for one in identities if not self.study.is_registered(one, criterion)}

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
        own = self.history.own(self.criterion)
        first = next((entry for entry in own if identity.id in _faced(entry)), None)
        if first is None:
            return len(self.unregistered) == 1 and not any(map(_faced, own + self._other_studies))
        # Its verdicts stand, so looks that are known to have come later take nothing from it.
        before = [
            entry
            for entry in own + self._other_studies
            if entry is not first and not self.study.ledger.saw(entry.record.id, first.record.id)
        ]
        was_free = any(first.part.judges[name].free_look for name in first.names(identity))
        return was_free and not any(_faced(entry) - {identity.id} for entry in before)

    @cached_property
    def _gold_changed(self) -> bool:
        if self.gold is None:
            return False
        for entry in self.history.own(self.criterion):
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
            if not self.history.still_stands(seen, self.gold):
                return True
        return False

    @cached_property
    def _ours(self) -> set[str]:
        return {self.history.views[key] or key for key in self.study.holdout}

    @cached_property
    def _other_studies(self) -> list[Earlier]:
        """Their calibrations on any of our hold-out's items."""
        return [
            entry
            for entry in self.history.earlier
            if entry.record.study != self.study.name
            and any((row.view or row.task_id) in self._ours for row in entry.rows)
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
            (key if other.items[key].is_blank else other.items[key].digest()) in self._ours
            for other in (Study(workspace, name, ledger) for name in split - {self.study.name})
            for key in other.dev
        )


def _faced(entry: Earlier) -> set[str]:
    """The identities whose verdicts a record holds beside gold."""
    return {
        entry.part.judges[name].identity.id for name in {name for row in entry.rows for name in row.verdicts}
    }
