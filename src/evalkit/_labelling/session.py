"""One person working through items: carrying out each action, and storing each answer."""

import secrets
import statistics
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import ClassVar

from evalkit._labelling.content import Answers, CriterionAnswer, Move, ScreenContent, ShownLabel
from evalkit._labelling.item_display import passages
from evalkit._labelling.order import is_swapped, shuffled
from evalkit._labelling.progress import Progress, Work
from evalkit._labelling.queue import Queue, Slot
from evalkit._labelling.watch import StudyWatch
from evalkit._readers.cells import encodable
from evalkit._scales import Point
from evalkit._study.answers import answer_lines, why_not_resolve
from evalkit._study.gold import State, item_gold
from evalkit._study.labels import Label, Origin, append_labels
from evalkit._study.study import Study
from evalkit._values.digest import digest
from evalkit._values.errors import BadInputError, EvalkitError
from evalkit._workspace import Workspace


class Session(ABC):
    work: ClassVar[Work]
    origin: ClassVar[Origin] = Origin.NOTEBOOK

    def __init__(self, workspace: Workspace, study: str, annotator: str) -> None:
        self.annotator = annotator
        self._watch = StudyWatch(workspace, study)
        self._queue = Queue()
        self._queued_from: Study | None = None
        self._seconds: deque[float] = deque(maxlen=30)
        self._last_action: object = None
        self._catch_up()
        self._queue.trail = self._answered_before()
        self._queue.to_front()
        self._show()

    @property
    def study(self) -> Study:
        return self._watch.study

    def act(self, turn: str, action: str, rationale: str | None = None) -> str:
        """Carry out an action on the item that is shown, show the next, and say what happened.

        If this returns, an answer is on disk. If it raises, nothing was stored. A move that brings a
        rationale first saves it with the earlier answer.
        """
        if (turn, action, rationale) == self._last_action:
            return ""
        if turn != self.content.turn:
            raise BadInputError("It was meant for an item that is no longer on the screen.")
        if action not in self.content.actions:
            raise BadInputError(f'"{action}" is not on offer here.')
        slot, own, said = self._queue.current, self.content.own, ""
        if slot and action not in [*Move]:
            said = self._answer(slot, action, rationale or "")
        elif slot and own and rationale is not None:
            said = self._answer(slot, own.answer, rationale)
        else:
            self._catch_up()
        if action == Move.BACK:
            self._queue.back()
        elif slot and action == Move.SKIP and not self._queue.steps_back:
            said += self._skip(slot)
        else:
            self._queue.forward()
        self._show()
        self._last_action = (turn, action, rationale)
        return said

    def resume(self, item: str, criterion: str | None, answer: str | None = None, rationale: str = "") -> str:
        """Show again, as it is on disk, what a screen last showed.

        If that screen never heard what became of an `answer`, this says so, or raises.
        """
        self._catch_up()
        slots = (Slot(key, criterion) for key in self._queue.ranks if self._stand_in(key) == item)
        if not (slot := next(filter(self._queue.holds, slots), None)):
            return ""
        self._queue.return_to(slot)
        self._show()
        own = self._own_as_shown(slot)
        if answer and (not own or (own.answer, own.rationale) != (answer, encodable(rationale).strip())):
            raise BadInputError("The notebook stopped first. Answer again.")
        return f"Saved: {answer}{self.study.protocol.by_criterion[criterion].place}." if answer else ""

    def progress(self) -> Progress:
        self._catch_up()
        states = [{*map(self._state, self._slots(key))} for key in self.study.items]
        return Progress(
            study=self.study.name,
            annotator=self.annotator,
            work=self.work,
            done=len(self._done),
            left=len(self._left),
            incomplete=sum(State.INCOMPLETE in one for one in states),
            unresolved=sum(State.UNRESOLVED in one for one in states),
        )

    def _skip(self, slot: Slot) -> str:
        self._queue.skip(slot)
        self._requeue([slot.task_id])
        self._queue.forward()
        return (
            "This is the last item."
            if self._queue.current == slot
            else "Skipped. It will come back at the end."
        )

    def _answer(self, slot: Slot, answer: str, rationale: str) -> str:
        rationale = encodable(rationale).strip()
        with self.study.writing():
            self._catch_up()
            if self._terms(slot) != self._terms_shown:
                self._queue.to_front()
                self._show()
                raise BadInputError("The study changed while this item was open. Read it again, then answer.")
            answers, own = Answers(self.study, self.annotator, slot), self._own(slot)
            label = answers.points[answer]
            if not rationale and own and not self.content.own and own[-1].label == label:
                # Another tab gave the same answer meanwhile, and its rationale is not to be lost.
                rationale = own[-1].rationale
            append_labels(self.study.folder, self._lines(slot, label, rationale))
            # The answer is saved, whatever else is wrong. The next action meets that again.
            with suppress(EvalkitError, OSError):
                self._catch_up()
        if not self._queue.steps_back:
            self._seconds.append(time.monotonic() - self._shown_at)
        replaced = {answers.shown(line).answer for line in own} - {answer}
        instead = f", in place of your earlier {replaced.pop()}" if replaced else ""
        return f"Saved: {answer}{answers.criterion.place}{instead}.{self._after_answer(slot)}"

    def _catch_up(self) -> None:
        touched = self._watch.catch_up()
        if not self.study.protocol.is_person(self.annotator):
            self.study.protocol.annotator(self.annotator)
            raise BadInputError(
                f'"{self.annotator}" is a model annotator, and this screen is for people. Name a human '
                "annotator, or bring in a model's labels with `evalkit annotate` or `evalkit import`."
            )
        if self._queued_from is not self.study:
            self._queue.reorder(self._in_order(), self.study.protocol.by_criterion)
            self._done: set[str] = set()
            self._left: set[str] = set()
            touched, self._queued_from = set(self._queue.ranks), self.study
        self._requeue(touched)

    def _requeue(self, task_ids: Iterable[str]) -> None:
        for key in filter(self._queue.ranks.__contains__, task_ids):
            slots = self._slots(key)
            asked = [*filter(self._is_open, slots)]
            self._queue.put(key, asked, min(map(self._coverage, asked), default=0))
            self._done.discard(key)
            self._left.discard(key)
            if asked or any(map(self._is_blocked, slots)):
                self._left.add(key)
            elif any(map(self._is_done, slots)):
                self._done.add(key)

    def _show(self) -> None:
        queue, slot, criteria = self._queue, self._queue.current, self.study.protocol.by_criterion
        pace = statistics.median(self._seconds) if len(self._seconds) >= 3 else None
        criterion = criteria[slot.criterion] if slot else [*criteria.values()][-1]
        back = (Move.BACK,) if queue.steps_back < len(queue.trail) else ()
        self.content = ScreenContent(
            turn=secrets.token_hex(8),
            work=self.work,
            annotator=self.annotator,
            question=criterion.question,
            rubric=criterion.rubric,
            done=len(self._done),
            left=len(self._left),
            seconds_left=pace and pace * sum(map(len, queue.open.values())),
            actions=back,
        )
        if slot is None:
            return
        answers, own = Answers(self.study, self.annotator, slot), self._own_as_shown(slot)
        choices = answers.choices(self._may_exclude(slot))
        beside = {x: self._own_as_shown(x) for x in self._slots(slot.task_id) if x.criterion}
        view = self.study.items[slot.task_id].view()
        shown = {
            "actions": (*(choice.answer for choice in choices), Move.SKIP, *back),
            "choices": choices,
            "item": self._stand_in(slot.task_id),
            "criterion": slot.criterion,
            "criteria": tuple(
                CriterionAnswer(name=x.criterion, text=label.text if label else None)
                for x, label in beside.items()
                if label or x in queue.open.get(slot.task_id, ())
            ),
            "passages": tuple(passages(view, is_swapped(self.study, self.annotator, slot.task_id))),
            "labels": tuple(map(answers.shown, self._reveal(slot))),
            "own": own,
            "steps_back": queue.steps_back,
            "hint": "You skipped this item earlier."
            if slot in queue.skipped and not own
            else self._hint(slot),
        }
        self.content = self.content.model_copy(update=shown)
        self._terms_shown, self._shown_at = self._terms(slot), time.monotonic()

    def _stand_in(self, task_id: str) -> str:
        """The same after a restart, so that the browser can keep a draft under it."""
        return digest([self.study.name, self.work, self.annotator, self.study.items[task_id].fingerprint])

    def _terms(self, slot: Slot) -> object:
        item, asked = self.study.items.get(slot.task_id), self.study.protocol.by_criterion.get(slot.criterion)
        return item and item.fingerprint, asked and (asked.question, asked.rubric, asked.scale)

    def _slots(self, task_id: str) -> list[Slot]:
        return [Slot(task_id, name) for name in self.study.protocol.by_criterion]

    def _state(self, slot: Slot) -> State:
        study = self.study
        return item_gold(
            study.labels.history(*slot), study.protocol, study.timely_exclusions, slot.criterion
        ).state

    def _own(self, slot: Slot) -> list[Label]:
        """The live lines that an answer would supersede."""
        lines = self.study.labels.live(*slot, resolutions=self.work is not Work.LABEL)
        return [line for line in lines if line.annotator == self.annotator]

    def _own_as_shown(self, slot: Slot) -> ShownLabel | None:
        own = self._own(slot)
        return Answers(self.study, self.annotator, slot).shown(own[-1]) if own else None

    def _answered_before(self) -> list[Slot]:
        def first_answered(slot: Slot) -> datetime:
            return next(x.at for x in self.study.labels.history(*slot) if x.annotator == self.annotator)

        slots = (slot for key in self._queue.ranks for slot in self._slots(key))
        return sorted((x for x in slots if self._is_done(x) and not self._is_open(x)), key=first_answered)

    def _answer_lines(
        self, slot: Slot, label: Point | None, rationale: str, saw: list[Label] | None = None
    ) -> list[Label]:
        """With the labels that it `saw`, an answer is a resolution."""
        (key, criterion), who = slot, self.annotator
        if saw is not None and (cause := why_not_resolve(self.study, key, who, label, criterion)):
            raise BadInputError(cause[0].upper() + cause[1:])
        return answer_lines(
            self.study,
            key,
            who,
            label,
            rationale,
            self.origin,
            supersedes=self._own(slot),
            saw=saw,
            criterion=criterion,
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

    def _coverage(self, slot: Slot) -> int:
        return 0

    def _may_exclude(self, slot: Slot) -> bool:
        return False

    def _reveal(self, slot: Slot) -> Sequence[Label]:
        return ()

    def _hint(self, slot: Slot) -> str:
        return ""

    def _after_answer(self, slot: Slot) -> str:
        return ""
