"""What a person is asked next, and where Back leads."""

from collections.abc import Collection, Sequence
from typing import NamedTuple


class Slot(NamedTuple):
    """What takes one answer: an item, on one criterion."""

    task_id: str
    criterion: str | None


class Queue:
    def __init__(self) -> None:
        self.current: Slot | None = None
        self.skipped: dict[Slot, int] = {}
        # Oldest first.
        self.trail: list[Slot] = []
        self.steps_back = 0
        self.reorder([], [])

    def reorder(self, task_ids: Sequence[str], criteria: Collection[str | None]) -> None:
        """Start afresh with these items, none of them open yet."""
        self.ranks = {task_id: rank for rank, task_id in enumerate(task_ids)}
        self.open: dict[str, Collection[Slot]] = {}
        self._places: dict[str, tuple[int, int, int, Slot]] = {}
        self._criteria = criteria
        if not all(map(self.holds, self.trail)):
            self.trail, self.steps_back = [*filter(self.holds, self.trail)], 0

    def holds(self, slot: Slot) -> bool:
        return slot.task_id in self.ranks and slot.criterion in self._criteria

    def put(self, task_id: str, slots: Sequence[Slot], coverage: int) -> None:
        """Set an item's open slots. Skipped ones come last, and the less covered items first."""
        self.open.pop(task_id, None)
        self._places.pop(task_id, None)
        if slots:
            first = min(slots, key=lambda slot: self.skipped.get(slot, 0))
            self.open[task_id] = slots
            self._places[task_id] = self.skipped.get(first, 0), coverage, self.ranks[task_id], first

    def skip(self, slot: Slot) -> None:
        self.skipped[slot] = max(self.skipped.values(), default=0) + 1

    def back(self) -> None:
        self._go(min(self.steps_back + 1, len(self.trail)))

    def forward(self) -> None:
        slot = self.current
        if slot and self.holds(slot) and not self.steps_back and self.trail[-1:] != [slot]:
            self.trail.append(slot)
        self._go(max(self.steps_back - 1, 0))

    def to_front(self) -> None:
        self._go(0)

    def return_to(self, slot: Slot) -> None:
        if slot in self.open.get(slot.task_id, ()):
            self.current, self.steps_back = slot, 0
        elif slot in self.trail:
            self._go(self.trail[::-1].index(slot) + 1)
        else:
            self._go(0)

    def _go(self, steps_back: int) -> None:
        self.steps_back = steps_back
        if steps_back:
            self.current = self.trail[-steps_back]
            return
        # An item that was begun is finished on one showing, however others' labels move it meanwhile.
        place = self._places.get(self.trail[-1].task_id) if self.trail else None
        if not place or place[-1] in self.skipped:
            place = min(self._places.values(), default=None)
        self.current = place[-1] if place else None
