"""What a person is asked next, and where Back leads."""

from collections.abc import Sequence
from typing import NamedTuple


class Slot(NamedTuple):
    """What takes one answer: an item, on one criterion."""

    task_id: str
    criterion: str | None


class Queue:
    """It has no place of its own, since a person may have several tabs open, each on another item."""

    def __init__(self, task_ids: Sequence[str]) -> None:
        self.ranks = {task_id: rank for rank, task_id in enumerate(task_ids)}
        self.open: dict[str, Sequence[Slot]] = {}
        # When each was skipped.
        self.skipped: dict[Slot, float] = {}
        # What was answered or skipped, oldest first.
        self.trail: list[Slot] = []
        # The item at the front.
        self.begun: str | None = None
        self._places: dict[str, tuple[float, int, int, Slot]] = {}

    def put(self, task_id: str, slots: Sequence[Slot], priority: int) -> None:
        """Set an item's open slots. Skipped ones come last, and before those the lowest `priority` first."""
        self.open.pop(task_id, None)
        self._places.pop(task_id, None)
        if slots:
            first = min(slots, key=lambda slot: self.skipped.get(slot, 0))
            self.open[task_id] = slots
            self._places[task_id] = self.skipped.get(first, 0), priority, self.ranks[task_id], first

    def front(self) -> Slot | None:
        # An item that was begun is finished on one showing, however others' labels move it meanwhile.
        place = self._places.get(self.begun or "")
        if not place or place[-1] in self.skipped:
            place = min(self._places.values(), default=None)
        return place[-1] if place else None

    def leave(self, slot: Slot) -> None:
        self.trail = [*(other for other in self.trail if other != slot), slot]

    def steps_back(self, slot: Slot | None, behind: bool) -> int:
        """A skipped slot is both behind and ahead, so only the screen knows from which side it came."""
        if slot is None or (not behind and slot in self.open.get(slot.task_id, ())) or slot not in self.trail:
            return 0
        return len(self.trail) - self.trail.index(slot)
