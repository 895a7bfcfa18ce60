"""Whether a result was reached after its answer could be seen, which may flatter a judge."""

from collections.abc import Collection
from functools import cached_property

from evalkit._judges import Identity
from evalkit._study.calibration.history import Entry, entries
from evalkit._study.calibration.judge_result import Role
from evalkit._study.calibration.result import Calibration
from evalkit._study.calibration.rules import Outcome
from evalkit._study.criterion import Criterion
from evalkit._study.items import Pack
from evalkit._study.registration import Registration
from evalkit._study.rounds import Round
from evalkit._study.study import Study

# A share of the items that is too small to make a result.
_FEW = 0.05


class Hindsight:
    """About the identities that are new to a study, and now face one criterion of its latest round."""

    def __init__(self, study: Study, criterion: Criterion, identities: Collection[Identity]) -> None:
        self.study, self.latest = study, study.latest
        records = (
            study.ledger.heads(study.registrations)
            if self.latest.registration is study.registration
            else [self.latest.registration]
        )
        # After a merge of two registrations, both must name it.
        self.unregistered = {
            one.id
            for one in identities
            if not all(one in map(r.judges.get, criterion.judges) for r in records)
        }
        self._own = [
            entry for entry in entries(self.latest.calibrations) if entry.criterion == criterion.name
        ]

    def is_free_look(self, identity: Identity) -> bool:
        """One unregistered identity may face a hold-out, if no other has been tested on it before.

        Judges that were decided before, and successors, take nothing from it.
        """
        is_offered = self.study.is_split or not self.latest.protocol.judge_names
        if not is_offered or identity.id not in self.unregistered:
            return False
        others = (e for e in self._own if e.judge.role is Role.DECIDED and not e.judge.replaces)
        looks = [entry for entry in (*others, *self._other_studies) if entry.faced]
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
    def _ours(self) -> set[str]:
        return {self.study.items[key].shows or key for key in self.latest.holdout - self.latest.seen_before}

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
    def items_used_before(self) -> bool:
        # A draw copies only as often as its pool repeats itself.
        if not self.latest.draw and len(copied(self.latest)) > _FEW * len(self.latest.holdout):
            return True
        if any(entry.part.outcome is not Outcome.VOID for entry in self._other_studies):
            return True
        workspace, ledger = self.study.workspace, self.study.ledger
        registrations = ledger.all(Registration)
        split = {record.study for record in registrations if record.protocol.dev_share}
        split |= {pack.study for pack in ledger.all(Pack) if pack.pilot or pack.round} & {
            r.study for r in registrations
        }
        return any(
            (other.items[key].shows or key) in self._ours
            for other in (Study(workspace, name, ledger) for name in split - {self.study.name})
            for key in other.dev
        )


def copied(batch: Round) -> set[str]:
    """The hold-out items that also stand in the dev share, under another id."""
    tried = {batch.study.items[key].shows for key in batch.dev} - {None}
    return {
        key for key in batch.holdout - batch.seen_before if tried and batch.study.items[key].shows in tried
    }


def gold_changed(batch: Round, criterion: str | None, *, may_grow: bool) -> bool:
    """Since a calibration of this round showed statistics, or which items a judge got wrong."""
    gold = batch.labelled(criterion) if batch.is_open else batch.recorded(criterion)
    for record in (record for record in batch.calibrations if criterion in record.by_criterion):
        seen = [row for row in record.stored_rows[criterion] if row.task_id in batch.holdout]
        if not record.by_criterion[criterion].shows_statistics:
            asked = {name for row in seen for name in row.verdicts}
            dropped = [row for row in seen if row.task_id not in gold and asked - row.verdicts.keys()]
            if len(dropped) > _FEW * len(seen):
                return True
            seen = [row for row in seen if any(row.verdict(name).point != row.gold for name in row.verdicts)]
        elif len(seen) != len(gold) and not may_grow:
            return True
        if any(gold.get(row.task_id) != row.gold for row in seen):
            return True
    return False
