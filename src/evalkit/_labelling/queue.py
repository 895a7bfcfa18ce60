"""What a person is asked next, and where Back leads."""

import time
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from evalkit._study.labels import Label
from evalkit._study.study import Study
from evalkit._values.digest import digest


class Slot(NamedTuple):
    """What takes one answer: an item, on one criterion."""

    task_id: str
    criterion: str | None


class Stage(IntEnum):
    """The parts of a person's work, in their order. Only the latest round holds up a calibration."""

    LATEST = 0
    OLDER = 1
    AGAIN = 2
    PUT_OFF = 3


def stage(study: Study, slot: Slot, own: Sequence[Label]) -> Stage:
    if is_outdated(study, own):
        return Stage.AGAIN
    return Stage.LATEST if slot.task_id in study.latest.items else Stage.OLDER


def is_outdated(study: Study, own: Sequence[Label]) -> bool:
    """Whether a person has answered, but only under an older wording."""
    return bool(own) and all(map(study.is_outdated, own))


def in_earlier_round(study: Study, slot: Slot) -> bool:
    return study.round_of(slot.task_id) not in (None, study.latest)


def labellers(study: Study, slot: Slot) -> set[str]:
    return {line.annotator for line in study.labels.live(*slot)}


def are_enough(study: Study, names: set[str]) -> bool:
    """Whether these annotators' labels are all that an item needs. Models' labels alone never are."""
    return len(names) >= (study.protocol.labels_per_item or 1) and any(map(study.protocol.is_person, names))


def shuffled(study: Study, annotator: str | None) -> list[str]:
    """Each annotator's own order, which is the same on every machine, and for good."""
    return sorted(study.items, key=lambda task_id: digest([study.name, annotator, task_id]))


def is_swapped(study: Study, annotator: str | None, task_id: str) -> bool:
    """Whether output B is on the left."""
    return study.protocol.paired and digest(["sides", study.name, annotator, task_id]) >= "8"


class _Place(NamedTuple):
    stage: Stage
    skipped_at: float
    priority: int
    rank: int
    slot: Slot


class Queue:
    """It has no place of its own, since a person may have several tabs open, each on another item."""

    def __init__(self, task_ids: Sequence[str]) -> None:
        self.ranks = {task_id: rank for rank, task_id in enumerate(task_ids)}
        self.open: dict[str, dict[Slot, Stage]] = {}
        # When each was skipped. It then ends its stage; if skipped there too, it is put off to the very end.
        self.skipped: dict[Slot, float] = {}
        self._put_off: set[Slot] = set()
        # What was answered or skipped, oldest first.
        self.trail: list[Slot] = []
        # The item at the front.
        self.begun: str | None = None
        self._places: dict[str, _Place] = {}

    def put(self, task_id: str, slots: dict[Slot, Stage], priority: int) -> None:
        """Set an item's open slots. Within a stage, the lowest `priority` comes first."""
        self.open.pop(task_id, None)
        self._places.pop(task_id, None)
        if slots:
            self.open[task_id] = slots
            first = min(slots, key=self._turn) if len(slots) > 1 else next(iter(slots))
            self._places[task_id] = _Place(*self._turn(first), priority, self.ranks[task_id], first)

    def _turn(self, slot: Slot) -> tuple[Stage, float]:
        own = self.open[slot.task_id][slot]
        return Stage.PUT_OFF if slot in self._put_off else own, self.skipped.get(slot, 0)

    def front(self) -> Slot | None:
        # An item that was begun is finished on one showing, however others' labels move it meanwhile.
        place = self._places.get(self.begun or "")
        if not place or place.skipped_at:
            place = min(self._places.values(), default=None)
        return place.slot if place else None

    def resume(self, trail: list[Slot]) -> None:
        """Go on with the item that was last worked on, unless a more urgent stage has items."""
        self.trail, last = trail, self._places.get(trail[-1].task_id) if trail else None
        self.begun = last.slot.task_id if last and last.stage == min(self._places.values()).stage else None

    def skip(self, slot: Slot) -> None:
        key = slot.task_id
        if place := self._places.get(key):
            rest_of_stage = (x for x in self._places.values() if x.stage == place.stage and x is not place)
            if slot in self.skipped or not (len(self.open[key]) > 1 or any(rest_of_stage)):
                self._put_off.add(slot)
        self.skipped[slot] = time.time()

    def leave(self, slot: Slot) -> None:
        self.trail = [*(other for other in self.trail if other != slot), slot]

    def steps_back(self, slot: Slot | None, behind: bool) -> int:
        """A skipped slot is both behind and ahead, so only the screen knows from which side it came."""
        if slot is None or (not behind and slot in self.open.get(slot.task_id, ())) or slot not in self.trail:
            return 0
        return len(self.trail) - self.trail.index(slot)
