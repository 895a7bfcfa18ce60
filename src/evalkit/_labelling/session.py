"""One person working through items: carrying out each request, and storing each answer.

A request says what its screen showed, and is checked against the disk. So it can come from any tab, come
twice, or come after a restart, and an answer is stored only for what its author saw.
"""

import statistics
import time
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Iterable, Sequence, Set
from contextlib import nullcontext
from typing import Any, ClassVar

from evalkit._labelling.content import Answers, Asked, Draft, Move, ScreenContent, Turn
from evalkit._labelling.item_display import passages
from evalkit._labelling.markup import markup
from evalkit._labelling.progress import Progress, Work, unfinished
from evalkit._labelling.queue import Queue, Slot, Stage, is_outdated, is_swapped, shuffled, stage
from evalkit._labelling.team import Team, require_person
from evalkit._labelling.watch import StudyWatch
from evalkit._readers.cells import encodable
from evalkit._scales import Point
from evalkit._study.answers import answer_lines, why_not_resolve
from evalkit._study.gold import State
from evalkit._study.labels import Label, Origin, append_labels
from evalkit._study.study import Study
from evalkit._study.tags import tags_in
from evalkit._values.digest import digest
from evalkit._values.errors import BadInputError
from evalkit._workspace import Workspace
from evalkit._workspace import lines as jsonl

_NO_DRAFT = Draft()
# By the part of a turn that no longer holds.
_CHANGED = {
    "terms": "The study changed while this item was open. Read the question, the rubric and the item again, "
    "then answer.",
    "others": "Another answer to this item came in while you were auditing it, and is shown now. Read "
    "it, then save again.",
    "own": "You have answered this item in another tab or on another device. That answer is shown now. To "
    "change it, answer again.",
}


class RefusalError(BadInputError):
    """An answer that the annotator can put right. The message gives nothing about the item away."""


class _Skip(Draft):
    """A skipped slot, with its note. It is no evidence, so it lies in `.evalkit/`."""

    place: str
    at: float


class Session(ABC):
    """With a `team`, the work is shared with the other people on one server."""

    work: ClassVar[Work]
    origin: ClassVar[Origin] = Origin.NOTEBOOK

    def __init__(self, workspace: Workspace, study: str, annotator: str, team: Team | None = None) -> None:
        self.annotator, self.name = annotator, digest([study, self.work, annotator])
        self._team, self._watch = team, team or StudyWatch(workspace, study)
        self._skips_file = workspace.scratch() / "skips" / f"{self.name}.jsonl"
        skips = filter(None, map(jsonl.parse, jsonl.contents(self._skips_file).splitlines()))
        self._skips = {line["place"]: _Skip(**line) for line in skips}
        self._queued_from: Study | None = None
        self._read_to = 0
        self._holders: dict[str, frozenset[str]] = {}
        self._seconds: deque[float] = deque(maxlen=30)
        self._catch_up()
        self._show(self.queue.front())

    @property
    def study(self) -> Study:
        return self._watch.study

    def act(self, turn: Turn, move: Move, draft: Draft = _NO_DRAFT, *, save: bool = False) -> str:
        """Save the draft if asked to, move on from what a screen showed, and say what happened.

        If this returns, the answer is on disk. If it raises, nothing was stored.
        """
        with self.study.writing() if save else nullcontext():
            self._catch_up()
            slot = self._slot_at(turn.place)
            try:
                said = self._answer(slot, turn, draft) if save else ""
            except RefusalError:
                self._show(slot or self.queue.front(), turn.behind)
                raise
        queue = self.queue
        steps = queue.steps_back(slot, True) if turn.behind else 0
        if slot and not steps and (save or move is Move.SKIP):
            queue.leave(slot)
            queue.begun = slot.task_id
        leaves_open = slot and not save and move is not Move.STAY and self._is_open(slot)
        if slot and leaves_open and (move is Move.SKIP or slot in queue.skipped):
            said = self._skip(slot, draft, move)
        if move is Move.STAY and slot:
            self._show(slot, turn.behind)
        elif (steps := min(steps + (1 if move is Move.BACK else -1), len(queue.trail))) > 0:
            self._show(queue.trail[-steps], True)
        else:
            self._show(queue.front())
        return said

    def progress(self) -> Progress:
        self._catch_up()
        done, left = len(self._done), len(self._left)
        return Progress(
            annotator=self.annotator, work=self.work, done=done, left=left, **unfinished(self.study)
        )

    def _skip(self, slot: Slot, draft: Draft, move: Move) -> str:
        """Leaving a skipped item in any way keeps the note that it now has."""
        skip = _Skip(place=self._watch.place_of(slot, self.work), at=time.time(), **dict(draft))
        jsonl.append(self._skips_file, jsonl.encode([dict(skip)]))
        self._skips[skip.place] = skip
        if move is not Move.SKIP:
            return ""
        self.queue.skip(slot)
        self._requeue([slot.task_id])
        is_last = self.queue.front() == slot
        return "No other item is left to skip to." if is_last else "Skipped. That item will come back later."

    def _answer(self, slot: Slot | None, turn: Turn, draft: Draft) -> str:
        if slot is None:
            raise RefusalError(_CHANGED["terms"])
        answers, own, now = Answers(self.study, self.annotator, slot), self._own(slot), self._turn(slot)
        rationale = encodable(draft.rationale).strip()
        saved = f"Saved: {draft.answer}{answers.criterion.place}"
        stored = {(x.answer, x.rationale if rationale else "") for x in map(answers.shown, own)}
        if now.own != turn.own and stored == {(draft.answer, rationale)}:
            # The request has come twice, or another tab gave the same answer.
            return f"{saved}."
        for part, refusal in _CHANGED.items():
            if getattr(now, part) != getattr(turn, part):
                raise RefusalError(refusal)
        if draft.answer not in [choice.answer for choice in answers.choices(self.work is Work.AUDIT)]:
            raise RefusalError("That answer is not one of the choices. Choose one of the buttons.")
        lines = self._lines(slot, answers.points[draft.answer], rationale)
        append_labels(self.study.folder, lines)
        self._watch.take_in(lines)
        self._requeue([slot.task_id])
        self._tags.update(tags_in(rationale))
        if not own:
            self._seconds.append(time.monotonic() - self._shown_at)
        replaced = {answer for answer, _ in stored} - {draft.answer}
        instead = f", in place of your earlier {replaced.pop()}" if replaced else ""
        return f"{saved}{instead}.{self._after_answer(slot)}"

    def _catch_up(self) -> None:
        self._watch.catch_up()
        require_person(self.study, self.annotator)
        before, self._holders = self._holders, self._team.holders(self.annotator) if self._team else {}
        if self._queued_from is not self.study:
            self._start_afresh()
        else:
            taken_or_left = (key for key, _ in before.items() ^ self._holders.items())
            self._requeue({*self._watch.touched[self._read_to :], *taken_or_left})
        self._queued_from, self._read_to = self.study, len(self._watch.touched)

    def _start_afresh(self) -> None:
        self.queue = queue = Queue(self._in_order())
        self._done: set[str] = set()
        self._left: set[str] = set()
        queue.skipped = {x: skip.at for place, skip in self._skips.items() if (x := self._slot_at(place))}
        self._requeue(queue.ranks)
        mine = [line for line in self.study.labels.by_id.values() if line.annotator == self.annotator]
        self._tags = Counter(tag for line in mine if line.rationale for tag in tags_in(line.rationale))
        times = {x: at for x, at in queue.skipped.items() if self._is_open(x)}
        for line in sorted(mine, key=lambda line: line.at, reverse=True):
            slot = Slot(line.task_id, line.criterion)
            is_asked = slot.task_id in queue.ranks and slot in self._watch.slots[slot.task_id]
            if is_asked and self._may_go_back_to(slot):
                times[slot] = line.at.timestamp()
        queue.resume(sorted(times, key=times.__getitem__))

    def _requeue(self, task_ids: Iterable[str]) -> None:
        for key in filter(self.queue.ranks.__contains__, task_ids):
            slots, others = self._watch.slots[key], self._holders.get(key, frozenset())
            needed = [x for x in slots if self._is_open(x) and not self._has_enough(x, frozenset())]
            asked = [x for x in needed if not self._has_enough(x, others)] if others else needed
            priority = min((self._priority(x, others) for x in asked), default=0)
            self.queue.put(key, {x: self._stage(x) for x in asked}, priority)
            self._done.discard(key)
            self._left.discard(key)
            if needed or any(map(self._is_blocked, slots)):
                self._left.add(key)
            elif any(map(self._is_done, slots)):
                self._done.add(key)

    def _show(self, slot: Slot | None, behind: bool = False) -> None:
        queue, criteria = self.queue, self.study.protocol.by_criterion.values()
        steps_back, self._shown_at = queue.steps_back(slot, behind), time.monotonic()
        if not steps_back:
            queue.begun = slot.task_id if slot else None
        pace = statistics.median(self._seconds) if len(self._seconds) >= 3 else None
        self.content = ScreenContent(
            work=self.work,
            annotator=self.annotator,
            criteria=tuple(Asked(name=x.name, question=x.question, rubric=x.rubric) for x in criteria),
            done=len(self._done),
            left=len(self._left),
            with_others=len(self._left & self._holders.keys()),
            seconds_left=pace and pace * sum(map(len, queue.open.values())),
            shared=bool(self._team and self._team.divides(self.work)),
            tags=tuple(tag for tag, _ in self._tags.most_common()),
            can_go_back=steps_back < len(queue.trail),
            **(self._item_content(slot, steps_back) if slot else {}),
        )

    def _item_content(self, slot: Slot, steps_back: int) -> dict[str, Any]:
        key, study = slot.task_id, self.study
        answers, own = Answers(study, self.annotator, slot), self._own(slot)
        beside = {x: self._current(x) for x in self._watch.slots[key] if x.criterion}
        shown = [*passages(study.items[key].view(), is_swapped(study, self.annotator, key))]
        turn = self._turn(slot).model_copy(update={"behind": steps_back > 0})
        skip = self._skips.get(turn.place) if self._is_open(slot) else None
        skip = None if skip and own and skip.at < own[-1].at.timestamp() else skip
        hint, draft = "You skipped this item earlier." if skip else self._hint(slot), None
        if is_outdated(study, own):
            earlier = answers.shown(own[-1])
            hint = (
                f"Your earlier answer was {earlier.answer}, but the question or rubric has changed since. "
                "Please answer again by the new wording, even if your answer is the same."
            )
            # A new label replaces the old one, whose notes and tags would otherwise go with it.
            draft = Draft(rationale=earlier.rationale) if self.work is Work.LABEL else None
        return {
            "turn": turn,
            "item": self._watch.place_of(Slot(key, ""), self.work),
            "criterion": slot.criterion,
            "answered": {
                x.criterion: Answers(study, self.annotator, x).shown(lines[-1]).text if lines else None
                for x, lines in beside.items()
                if lines or x == slot or x in self.queue.open.get(key, ())
            },
            "choices": answers.choices(self._may_exclude(slot)),
            "passages": tuple(
                x if x.is_folded else x.model_copy(update={"markup": markup(x.text)}) for x in shown
            ),
            "labels": tuple(map(answers.shown, self._reveal(slot))),
            "own": answers.shown(own[-1]) if self._current(slot) else None,
            "draft": skip or draft,
            "steps_back": steps_back,
            "hint": hint,
            "prompt": self._prompt(slot),
        }

    def _slot_at(self, place: str) -> Slot | None:
        slot = self._watch.slot_at(place, self.work)
        return slot if slot and slot.task_id in self.queue.ranks else None

    def _turn(self, slot: Slot) -> Turn:
        place, asked = self._watch.place_of(slot, self.work), self.study.protocol.by_criterion[slot.criterion]
        home = self.study.round_of(slot.task_id)
        return Turn(
            place=place,
            terms=digest([place, self.annotator, asked.wording, home and [home.name]]),
            others=digest([line.id for line in self._reveal(slot)]),
            own=digest([line.id for line in self._own(slot)]),
        )

    def _state(self, slot: Slot) -> State:
        return self.study.item_gold(*slot).state

    def _own(self, slot: Slot) -> list[Label]:
        """The live lines that an answer would supersede."""
        lines = self.study.labels.live(*slot, resolutions=self.work is not Work.LABEL)
        return [line for line in lines if line.annotator == self.annotator]

    def _current(self, slot: Slot) -> list[Label]:
        """Those of them that answer today's wording."""
        return [line for line in self._own(slot) if not self.study.is_outdated(line)]

    def _answer_lines(
        self, slot: Slot, label: Point | None, rationale: str, saw: list[Label] | None = None
    ) -> list[Label]:
        """With the labels that it `saw`, an answer is a resolution."""
        (key, criterion), who = slot, self.annotator
        if saw is not None and (cause := why_not_resolve(self.study, key, who, label, criterion)):
            cause = cause.replace(f'"{key}"', "this item")
            raise RefusalError(cause[0].upper() + cause[1:])
        own = self._own(slot)
        return answer_lines(
            self.study, key, who, label, rationale, self.origin, supersedes=own, saw=saw, criterion=criterion
        )

    def _in_order(self) -> list[str]:
        """The items that this work may concern."""
        return shuffled(self.study, self.annotator)

    @abstractmethod
    def _is_open(self, slot: Slot) -> bool: ...

    @abstractmethod
    def _lines(self, slot: Slot, label: Point | None, rationale: str) -> list[Label]:
        """What an answer adds to the evidence."""

    def _is_done(self, slot: Slot) -> bool:
        return bool(self._own(slot))

    def _is_blocked(self, slot: Slot) -> bool:
        """Whether it is unfinished, though this person can do no more for it."""
        return False

    def _has_enough(self, slot: Slot, others: Set[str]) -> bool:
        """Whether it can do without this person, given the `others` who have it on their screens."""
        return bool(others)

    def _stage(self, slot: Slot) -> Stage:
        return stage(self.study, slot, ())

    def _priority(self, slot: Slot, others: Set[str]) -> int:
        return 0

    def _may_go_back_to(self, slot: Slot) -> bool:
        """Asked of what this person answered before this session."""
        return bool(self._own(slot)) and self._is_done(slot) and not self._is_open(slot)

    def _may_exclude(self, slot: Slot) -> bool:
        return False

    def _reveal(self, slot: Slot) -> Sequence[Label]:
        return ()

    def _hint(self, slot: Slot) -> str:
        """A notice above the item."""
        return ""

    def _prompt(self, slot: Slot) -> str:
        """What the empty rationale box asks for, if not the usual."""
        return ""

    def _after_answer(self, slot: Slot) -> str:
        return ""
