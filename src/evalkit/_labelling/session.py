"""One person working through items: what comes next, going back, and storing each answer."""

import secrets
import statistics
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import ClassVar

from evalkit._digest import digest
from evalkit._errors import BadInputError, EvalkitError
from evalkit._labelling.content import Choice, Move, ScreenContent, ShownLabel, Work
from evalkit._labelling.item_display import passages
from evalkit._labelling.watch import StudyWatch
from evalkit._readers.cells import encodable
from evalkit._result import Result
from evalkit._study.gold import State, item_gold
from evalkit._study.labels import Label, Origin, append_labels
from evalkit._study.study import Study
from evalkit._workspace import Workspace

SPOT_CHECK_RATIONALE = "Labelled blind in a spot check."
_LABELS = {"pass": True, "fail": False, "exclude": None}
_ANSWERS: dict[int | None, str] = {label: action for action, label in _LABELS.items()}
_CHOICES = {
    True: Choice(answer="pass", text="✓ Pass", key="p"),
    False: Choice(answer="fail", text="✗ Fail", key="f"),
    None: Choice(answer="exclude", text="⊘ Exclude", key="x"),
}


def _shown(line: Label) -> ShownLabel:
    choice = _CHOICES[_LABELS[_ANSWERS[line.label]]]
    return ShownLabel(
        annotator=line.annotator,
        answer=choice.answer,
        text=choice.text,
        rationale="" if line.rationale == SPOT_CHECK_RATIONALE else line.rationale,
        is_resolution=line.is_resolution,
    )


class Progress(Result):
    """How far a person has come in labelling, auditing or spot-checking.

    Attributes
    ----------
    study, annotator
        Their names.
    work
        ``label``, ``audit`` or ``spot_check``.
    done, left
        The items that this person has finished, and those that remain.
    incomplete, unresolved
        The items of the whole study that lack labels, and those that need a resolution.
    """

    study: str
    annotator: str
    work: Work
    done: int
    left: int
    incomplete: int
    unresolved: int


def shuffled(study: Study, annotator: str | None) -> list[str]:
    """The same on every machine, and adding items leaves the others in their order."""
    return sorted(study.items, key=lambda task_id: digest([study.name, annotator, task_id]))


class Session(ABC):
    work: ClassVar[Work]
    origin: ClassVar[Origin] = Origin.NOTEBOOK

    def __init__(self, workspace: Workspace, study: str, annotator: str) -> None:
        self.annotator = annotator
        self._watch = StudyWatch(workspace, study)
        self._skipped: dict[str, int] = {}
        self._seconds: deque[float] = deque(maxlen=30)
        self._last_action: object = None
        self._queued_from: Study | None = None
        # Where Back leads, oldest first.
        self._trail: list[str] = []
        self._steps_back = 0
        self._catch_up()
        self._trail = self._answered_before()
        self._show_next()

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
        task_id, own, said = self._task, self.content.own, ""
        if task_id and action not in [*Move]:
            said = self._answer(task_id, action, rationale or "")
        elif task_id and own and rationale is not None:
            said = self._answer(task_id, own.answer, rationale)
        else:
            self._catch_up()
        if action == Move.BACK or task_id is None:
            self._steps_back = min(self._steps_back + 1, len(self._trail))
        elif self._steps_back:
            self._steps_back -= 1
        elif task_id in self._ranks:
            said = self._skip(task_id) if action == Move.SKIP else said
            self._trail += [task_id] * (self._trail[-1:] != [task_id])
        self._show_next()
        self._last_action = (turn, action, rationale)
        return said

    def resume(self, item: str | None, answer: str | None = None, rationale: str = "") -> str:
        """Show again, as it is on disk, the item that a screen last showed.

        If that screen never heard what became of an `answer`, this says so, or raises.
        """
        self._catch_up()
        task_id = next((key for key in self._ranks if self._stand_in(key) == item), None) if item else None
        if task_id is None:
            return ""
        if task_id in self._open:
            self._steps_back = 0
        elif task_id in self._trail:
            self._steps_back = self._trail[::-1].index(task_id) + 1
        self._show_next(task_id)
        if answer is None:
            return ""
        stored = [(x.answer, x.rationale) for x in map(_shown, self._own(task_id))]
        if (answer, encodable(rationale).strip()) not in stored:
            raise BadInputError("The notebook stopped first. Answer again.")
        return f"Saved: {answer}."

    def progress(self) -> Progress:
        self._catch_up()
        states = [gold.state for gold in Study(self.study.workspace, self.study.name).gold.values()]
        return Progress(
            study=self.study.name,
            annotator=self.annotator,
            work=self.work,
            done=len(self._done),
            left=len(self._open) + len(self._blocked),
            incomplete=states.count(State.INCOMPLETE),
            unresolved=states.count(State.UNRESOLVED),
        )

    def _skip(self, task_id: str) -> str:
        self._skipped[task_id] = max(self._skipped.values(), default=0) + 1
        self._requeue([task_id])
        return "Skipped. It will come back at the end." if len(self._open) > 1 else "This is the last item."

    def _answer(self, task_id: str, action: str, rationale: str) -> str:
        rationale = encodable(rationale).strip()
        with self.study.writing():
            self._catch_up()
            if self._terms(task_id) != self._terms_shown:
                self._steps_back = 0
                self._show_next()
                raise BadInputError("The study changed while this item was open. Read it again, then answer.")
            own = self._own(task_id)
            if not rationale and own and not self.content.own and own[-1].label == _LABELS[action]:
                # Another tab gave the same answer meanwhile, and its rationale is not to be lost.
                rationale = own[-1].rationale
            append_labels(self.study.folder, self._lines(task_id, _LABELS[action], rationale, own))
            # The answer is saved, whatever else is wrong. The next action meets that again.
            with suppress(EvalkitError, OSError):
                self._catch_up()
        if not self._steps_back:
            self._seconds.append(time.monotonic() - self._shown_at)
        replaced = {_ANSWERS[line.label] for line in own} - {action}
        instead = f", in place of your earlier {replaced.pop()}" if replaced else ""
        return f"Saved: {action}{instead}.{self._after_answer(task_id)}"

    def _catch_up(self) -> None:
        touched = self._watch.catch_up()
        if not self.study.protocol.is_person(self.annotator):
            self.study.protocol.annotator(self.annotator)
            raise BadInputError(
                f'"{self.annotator}" is a model annotator, and this screen is for people. Name a human '
                "annotator, or bring in a model's labels with `evalkit annotate` or `evalkit import`."
            )
        if self._queued_from is not self.study:
            self._ranks = {task_id: rank for rank, task_id in enumerate(self._in_order())}
            # Each open item's place in the queue.
            self._open: dict[str, tuple[int, ...]] = {}
            self._done: set[str] = set()
            self._blocked: set[str] = set()
            if not self.study.items.keys() >= set(self._trail):
                self._trail, self._steps_back = [key for key in self._trail if key in self.study.items], 0
            touched, self._queued_from = set(self._ranks), self.study
        self._requeue(touched)

    def _requeue(self, task_ids: Iterable[str]) -> None:
        for key in filter(self._ranks.__contains__, task_ids):
            self._done.discard(key)
            self._blocked.discard(key)
            self._open.pop(key, None)
            if self._is_open(key):
                self._open[key] = self._skipped.get(key, 0), self._coverage(key), self._ranks[key]
            elif self._is_blocked(key):
                self._blocked.add(key)
            elif self._is_done(key):
                self._done.add(key)

    def _show_next(self, preferred: str | None = None) -> None:
        first = (
            preferred
            if preferred in self._open
            else min(self._open, key=self._open.__getitem__, default=None)
        )
        self._task = task_id = self._trail[-self._steps_back] if self._steps_back else first
        pace = statistics.median(self._seconds) if len(self._seconds) >= 3 else None
        back = (Move.BACK,) if self._steps_back < len(self._trail) else ()
        self.content = ScreenContent(
            turn=secrets.token_hex(8),
            work=self.work,
            annotator=self.annotator,
            question=self.study.protocol.question,
            rubric=self.study.protocol.rubric,
            done=len(self._done),
            left=len(self._open) + len(self._blocked),
            seconds_left=pace and pace * len(self._open),
            actions=back,
        )
        if task_id is None:
            return
        own = self._own(task_id)
        skipped = task_id in self._skipped and not own
        choices = tuple(_CHOICES[label] for label in self._offered(task_id))
        shown = {
            "actions": (*(choice.answer for choice in choices), Move.SKIP, *back),
            "choices": choices,
            "item": self._stand_in(task_id),
            "passages": tuple(passages(self.study.items[task_id].view())),
            "labels": tuple(map(_shown, self._reveal(task_id))),
            "own": _shown(own[-1]) if own else None,
            "steps_back": self._steps_back,
            "hint": "You skipped this item earlier." if skipped else self._hint(task_id),
        }
        self.content = self.content.model_copy(update=shown)
        self._terms_shown, self._shown_at = self._terms(task_id), time.monotonic()

    def _stand_in(self, task_id: str) -> str:
        """The same after a restart, so that the browser can keep a draft under it."""
        seed = self.study.registrations[0].id
        return digest([seed, self.work, self.annotator, self.study.items[task_id].fingerprint])

    def _terms(self, task_id: str) -> object:
        item, protocol = self.study.items.get(task_id), self.study.protocol
        return item and item.fingerprint, protocol.question, protocol.rubric

    def _state(self, task_id: str) -> State:
        return item_gold(
            self.study.labels.history(task_id), self.study.protocol, self.study.timely_exclusions
        ).state

    def _own(self, task_id: str) -> list[Label]:
        """The live lines that an answer would supersede."""
        lines = self.study.labels.live(task_id, resolutions=self.work is not Work.LABEL)
        return [line for line in lines if line.annotator == self.annotator]

    def _answered_before(self) -> list[str]:
        def first_answered(task_id: str) -> datetime:
            return next(x.at for x in self.study.labels.history(task_id) if x.annotator == self.annotator)

        return sorted(self._done, key=first_answered)

    def _answer_lines(
        self, task_id: str, label: bool | None, rationale: str, saw: list[Label] | None = None
    ) -> list[Label]:
        """With the labels that it `saw`, an answer is a resolution."""
        if saw is not None and (cause := self.study.why_not_resolve(task_id, self.annotator, label)):
            raise BadInputError(cause[0].upper() + cause[1:])
        own = self._own(task_id)
        return self.study.answer(
            task_id, self.annotator, label, rationale, self.origin, supersedes=own, saw=saw
        )

    def _in_order(self) -> list[str]:
        """The items that this work may concern."""
        return shuffled(self.study, self.annotator)

    @abstractmethod
    def _is_open(self, task_id: str) -> bool: ...

    @abstractmethod
    def _lines(self, task_id: str, label: bool | None, rationale: str, own: list[Label]) -> list[Label]:
        """What an answer adds to the evidence."""

    def _is_done(self, task_id: str) -> bool:
        return bool(self._own(task_id))

    def _coverage(self, task_id: str) -> int:
        return 0

    def _is_blocked(self, task_id: str) -> bool:
        """Whether the item is unfinished, though this person can do no more for it."""
        return False

    def _offered(self, task_id: str) -> Sequence[bool | None]:
        return True, False

    def _reveal(self, task_id: str) -> Sequence[Label]:
        return ()

    def _hint(self, task_id: str) -> str:
        return ""

    def _after_answer(self, task_id: str) -> str:
        return ""
