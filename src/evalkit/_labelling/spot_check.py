"""Checking a sample of AI gold, blind."""

from datetime import UTC, datetime, timedelta

from evalkit._labelling.content import SPOT_CHECK_RATIONALE
from evalkit._labelling.progress import Work
from evalkit._labelling.queue import Slot, stage
from evalkit._labelling.session import RefusalError, Session
from evalkit._labelling.team import Team
from evalkit._scales import Point
from evalkit._study.gold import State
from evalkit._study.labels import Label, Origin
from evalkit._study.study import Study
from evalkit._values.digest import digest
from evalkit._values.errors import BadInputError
from evalkit._workspace import Workspace


def spot_check_sample(study: Study, size: int) -> list[str]:
    """The first items of AI gold, in an order that nobody can choose once there are labels.

    The seed is the first registration and each item itself, so neither an amendment nor an added
    item draws it again. An item keeps its place once it has been checked. The latest round comes first.
    """
    seed = study.registrations[0].id
    slots = (Slot(key, name) for key in study.items for name in study.protocol.by_criterion)
    drawn = {x.task_id: stage(study, x, ()) for x in slots if _was_checked(study, x) or _is_ai_gold(study, x)}
    return sorted(drawn, key=lambda key: (drawn[key], digest([seed, study.items[key].fingerprint])))[:size]


def _was_checked(study: Study, slot: Slot) -> bool:
    return any(line.origin is Origin.SPOT_CHECK for line in study.labels.history(*slot))


def _is_ai_gold(study: Study, slot: Slot) -> bool:
    by_models = not any(study.protocol.is_person(line.annotator) for line in study.labels.history(*slot))
    return by_models and study.item_gold(*slot).state is State.SETTLED


class SpotCheck(Session):
    work, origin = Work.SPOT_CHECK, Origin.SPOT_CHECK

    def __init__(
        self, workspace: Workspace, study: str, annotator: str, team: Team | None, size: int
    ) -> None:
        if isinstance(size, bool) or not isinstance(size, int) or size < 1:
            raise BadInputError(f"--spot-check is {size!r}. Give a whole number of items, 1 or more.")
        self._size = size
        super().__init__(workspace, study, annotator, team)
        if not self.queue.ranks:
            raise BadInputError(
                f'A spot check is for items whose final label comes from models alone, and "{study}" has no '
                "such item. To resolve disagreements, leave out --spot-check."
            )

    def _in_order(self) -> list[str]:
        return spot_check_sample(self.study, self._size)

    def _is_open(self, slot: Slot) -> bool:
        return _is_ai_gold(self.study, slot)

    def _is_done(self, slot: Slot) -> bool:
        return _was_checked(self.study, slot)

    def _may_go_back_to(self, slot: Slot) -> bool:
        # Given time or a report, the person may have seen what the models said.
        since = max([datetime.now(UTC) - timedelta(hours=1), *(x.at for x in self.study.calibrations)])
        return any(line.origin is Origin.SPOT_CHECK and line.at > since for line in self._own(slot))

    def _lines(self, slot: Slot, label: Point | None, rationale: str) -> list[Label]:
        if (own := self._own(slot)) and not (
            slot in self.queue.trail and own[-1].origin is Origin.SPOT_CHECK
        ):
            raise RefusalError(
                "It is too late to change this answer in the spot check, since the models' answers may have "
                "been shown by now. The study's owner can reopen the item with `evalkit audit --item`."
            )
        # A person's label that came in meanwhile must not be overruled unseen.
        saw = [x for x in self.study.labels.live(*slot) if not self.study.protocol.is_person(x.annotator)]
        return self._answer_lines(slot, label, rationale or SPOT_CHECK_RATIONALE, saw)
