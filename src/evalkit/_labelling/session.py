"""One person working through items: what comes next, going back, and storing each answer."""

import heapq
import secrets
import statistics
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import ClassVar

from evalkit._errors import BadInputError
from evalkit._labelling.item_display import Part, parts
from evalkit._labelling.watch import Follower
from evalkit._readers.cells import encodable
from evalkit._result import Frozen, Result
from evalkit._study.gold import State, item_gold
from evalkit._study.labels import Label, append_labels
from evalkit._study.study import Study
from evalkit._workspace import Workspace


class Work(StrEnum):
    LABEL = "label"
    AUDIT = "audit"
    SPOT_CHECK = "spot_check"


class Action(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    EXCLUDE = "exclude"
    SKIP = "skip"
    BACK = "back"


_LABELS = {Action.PASS: True, Action.FAIL: False, Action.EXCLUDE: None}
_ANSWERS: dict[int | None, Action] = {label: action for action, label in _LABELS.items()}


class Opinion(Frozen):
    """A label or a resolution, as it is shown."""

    annotator: str
    answer: Action
    rationale: str
    is_resolution: bool

    @classmethod
    def of(cls, line: Label) -> "Opinion":
        return cls(
            annotator=line.annotator,
            answer=_ANSWERS[line.label],
            rationale=line.rationale,
            is_resolution=line.is_resolution,
        )


class Card(Frozen):
    """All that the browser is told. `item` is a number that means nothing outside this sitting, and
    is None at the end. `turn` names this one showing of it, and an action must quote it."""

    turn: str
    work: Work
    annotator: str
    question: str
    rubric: str
    done: int
    left: int
    seconds_left: float | None
    actions: tuple[Action, ...]
    item: int | None = None
    parts: tuple[Part, ...] = ()
    opinions: tuple[Opinion, ...] = ()
    own: Opinion | None = None
    steps_back: int = 0
    hint: str = ""


class Progress(Result):
    """How far a person has come. `incomplete` and `unresolved` count items of the whole study."""

    study: str
    annotator: str
    work: Work
    done: int
    left: int
    incomplete: int
    unresolved: int


class Sitting(ABC):
    work: ClassVar[Work]

    def __init__(self, workspace: Workspace, study: str, annotator: str) -> None:
        self.annotator = annotator
        self._follower = Follower(workspace, study)
        self._numbers: dict[str, int] = {}
        self._skipped: dict[str, int] = {}
        self._skips = 0
        self._seconds: deque[float] = deque(maxlen=30)
        self._last_action: object = None
        self._queued_from: Study | None = None
        # Where Back leads, oldest first.
        self._trail: list[str] = []
        self._steps_back = 0
        self._catch_up()
        self._trail = self._answered_before()
        self._deal()

    @property
    def study(self) -> Study:
        return self._follower.study

    def act(self, turn: str, action: Action, rationale: str = "") -> str:
        """Carry out an action on the current card, deal the next, and say what happened.

        If this returns, an answer is on disk. If it raises, the item stays.
        """
        if (turn, action, rationale) == self._last_action:
            return ""
        if turn != self.card.turn:
            raise BadInputError("It was meant for an item that is no longer on the screen.")
        if action not in self.card.actions:
            raise BadInputError(f'"{action}" is not on offer here.')
        if action is Action.BACK or self._task is None:
            self._catch_up()
            self._steps_back, said = min(self._steps_back + 1, len(self._trail)), ""
        else:
            skip = action is Action.SKIP
            said = self._skip(self._task) if skip else self._answer(self._task, action, rationale)
            if self._steps_back:
                self._steps_back -= 1
            elif self._trail[-1:] != [self._task] and self._task in self.study.items:
                self._trail.append(self._task)
        self._deal()
        self._last_action = (turn, action, rationale)
        return said

    def progress(self) -> Progress:
        self._catch_up()
        states = [gold.state for gold in Study(self.study.workspace, self.study.name).gold.values()]
        return Progress(
            study=self.study.name,
            annotator=self.annotator,
            work=self.work,
            done=len(self._done),
            left=len(self._open),
            incomplete=states.count(State.INCOMPLETE),
            unresolved=states.count(State.UNRESOLVED),
        )

    def _skip(self, task_id: str) -> str:
        self._catch_up()
        if self._steps_back:
            return ""
        self._skips += 1
        self._skipped[task_id] = self._skips
        return "Skipped. It will come back at the end." if len(self._open) > 1 else "This is the last item."

    def _answer(self, task_id: str, action: Action, rationale: str) -> str:
        rationale = encodable(rationale).strip()
        with self.study.writing():
            self._catch_up()
            if self._terms(task_id) != self._terms_shown:
                self._steps_back = 0
                self._deal()
                raise BadInputError("The study changed while this item was open. Read it again, then answer.")
            own = self._own(task_id)
            if not rationale and own and not self.card.own and own[-1].label == _LABELS[action]:
                # Another tab gave the same answer meanwhile, and its rationale is not to be lost.
                rationale = own[-1].rationale
            append_labels(self.study.folder, self._lines(task_id, _LABELS[action], rationale, own))
            self._catch_up()
        if not self._steps_back:
            self._seconds.append(time.monotonic() - self._shown_at)
        replaced = {_ANSWERS[line.label] for line in own} - {action}
        instead = f", in place of your earlier {replaced.pop()}" if replaced else ""
        return f"Saved: {action}{instead}.{self._after_answer(task_id)}"

    def _catch_up(self) -> None:
        touched = self._follower.catch_up()
        if not self.study.protocol.is_person(self.annotator):
            self.study.protocol.annotator(self.annotator)
            raise BadInputError(
                f'"{self.annotator}" is a model annotator, and this screen is for people. Name a human '
                "annotator, or bring in a model's labels with `evalkit annotate` or `evalkit import`."
            )
        if self._queued_from is not self.study:
            self._open: set[str] = set()
            self._done: set[str] = set()
            self._queue: list[tuple[tuple[int, ...], str]] = []
            self._ranks = {task_id: rank for rank, task_id in enumerate(self._in_order())}
            if not self.study.items.keys() >= set(self._trail):
                self._trail, self._steps_back = [key for key in self._trail if key in self.study.items], 0
            touched, self._queued_from = set(self._ranks), self.study
        for task_id in [key for key in touched if key in self._ranks]:
            self._done.discard(task_id)
            self._open.discard(task_id)
            if self._is_open(task_id):
                self._open.add(task_id)
                heapq.heappush(self._queue, (self._place(task_id), task_id))
            elif self._is_done(task_id):
                self._done.add(task_id)

    def _place(self, task_id: str) -> tuple[int, ...]:
        return self._skipped.get(task_id, 0), self._coverage(task_id), self._ranks[task_id]

    def _next(self) -> str | None:
        """The first open item. An entry that has gone stale is put right when it reaches the top."""
        while self._queue:
            place, task_id = self._queue[0]
            if task_id not in self._open:
                heapq.heappop(self._queue)
            elif place != self._place(task_id):
                heapq.heapreplace(self._queue, (self._place(task_id), task_id))
            else:
                return task_id
        return None

    def _deal(self) -> None:
        self._task = task_id = self._trail[-self._steps_back] if self._steps_back else self._next()
        pace = statistics.median(self._seconds) if len(self._seconds) >= 3 else None
        back = (Action.BACK,) if self._steps_back < len(self._trail) else ()
        self.card = Card(
            turn=secrets.token_hex(8),
            work=self.work,
            annotator=self.annotator,
            question=self.study.protocol.question,
            rubric=self.study.protocol.rubric,
            done=len(self._done),
            left=len(self._open),
            seconds_left=pace and pace * len(self._open),
            actions=back,
        )
        if task_id is None:
            return
        own = self._own(task_id)
        skipped = task_id in self._skipped and not own
        shown = {
            "actions": (*self._answers(task_id), Action.SKIP, *back),
            "item": self._numbers.setdefault(task_id, len(self._numbers)),
            "parts": tuple(parts(self.study.items[task_id].view())),
            "opinions": tuple(map(Opinion.of, self._reveal(task_id))),
            "own": Opinion.of(own[-1]) if own else None,
            "steps_back": self._steps_back,
            "hint": "You skipped this item earlier." if skipped else self._hint(task_id),
        }
        self.card = self.card.model_copy(update=shown)
        self._terms_shown, self._shown_at = self._terms(task_id), time.monotonic()

    def _terms(self, task_id: str) -> object:
        item, protocol = self.study.items.get(task_id), self.study.protocol
        return item and item.fingerprint, protocol.question, protocol.rubric

    def _state(self, task_id: str) -> State:
        return item_gold(self.study.labels.history(task_id), self.study.protocol).state

    def _own(self, task_id: str) -> list[Label]:
        """The live lines that an answer would supersede."""
        lines = self.study.labels.live(task_id, resolutions=self.work is not Work.LABEL)
        return [line for line in lines if line.annotator == self.annotator]

    def _answered_before(self) -> list[str]:
        def first_answered(task_id: str) -> datetime:
            return next(x.at for x in self.study.labels.history(task_id) if x.annotator == self.annotator)

        return sorted(self._done, key=first_answered)

    @abstractmethod
    def _in_order(self) -> list[str]:
        """The items that this work may concern."""

    @abstractmethod
    def _is_open(self, task_id: str) -> bool: ...

    @abstractmethod
    def _lines(self, task_id: str, label: bool | None, rationale: str, own: list[Label]) -> list[Label]:
        """What an answer adds to the evidence."""

    def _is_done(self, task_id: str) -> bool:
        return bool(self._own(task_id))

    def _coverage(self, task_id: str) -> int:
        return 0

    def _answers(self, task_id: str) -> Sequence[Action]:
        return Action.PASS, Action.FAIL

    def _reveal(self, task_id: str) -> Sequence[Label]:
        return ()

    def _hint(self, task_id: str) -> str:
        return ""

    def _after_answer(self, task_id: str) -> str:
        return ""
