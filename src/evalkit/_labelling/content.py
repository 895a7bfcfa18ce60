"""All that the browser is told, and all that it can ask."""

from enum import StrEnum

from evalkit._labelling.item_display import Passage
from evalkit._labelling.progress import Work
from evalkit._labelling.queue import Slot, is_swapped
from evalkit._scales import Point
from evalkit._study.labels import Label
from evalkit._study.sheet import outputs_by_side
from evalkit._study.study import Study
from evalkit._values.frozen import Frozen

SPOT_CHECK_RATIONALE = "Labelled blind in a spot check."
PILOT_PROMPT = (
    "Before you answer, note what is good or bad. Your notes will shape the rubric. Tag each problem, as in "
    "#rude."
)


class Move(StrEnum):
    STAY = "stay"
    FORWARD = "forward"
    SKIP = "skip"
    BACK = "back"


class Turn(Frozen):
    """What a screen shows, as hashes that give nothing away. A request quotes it.

    `place` stands for an item and criterion, and is empty at the end. The next three are the wording and
    round, the other people's lines and the person's own. `behind` is whether the person has gone back.
    """

    place: str = ""
    terms: str = ""
    others: str = ""
    own: str = ""
    behind: bool = False


class Draft(Frozen):
    answer: str | None = None
    rationale: str = ""


class Request(Frozen):
    """With `present`, it says only that a link's page is still open, or is closing."""

    id: str
    turn: Turn = Turn()
    move: Move = Move.STAY
    draft: Draft = Draft()
    save: bool = False
    present: bool | None = None


class Choice(Frozen):
    """An answer on offer: the word for it, its button and its key."""

    answer: str
    text: str
    key: str


class ShownLabel(Frozen):
    """A label or a resolution. If `mirrored`, its author had the sides the other way round.

    It `is_outdated` if it was given under an older wording.
    """

    annotator: str
    answer: str
    text: str
    rationale: str
    is_resolution: bool
    mirrored: bool
    is_outdated: bool


class Asked(Frozen):
    name: str | None
    question: str
    rubric: str


class ScreenContent(Frozen):
    """`item` stands for an item and gives nothing of it away; it is None at the end.

    `with_others` of the items that are `left` are open with other people. `answered` has the answer so far
    on each criterion that the item is asked about. `draft` is what was written before it was skipped, or
    under an older wording. `own` is an answer under today's wording.
    """

    work: Work
    annotator: str
    criteria: tuple[Asked, ...]
    done: int
    left: int
    with_others: int
    seconds_left: float | None
    shared: bool
    tags: tuple[str, ...]
    can_go_back: bool
    turn: Turn = Turn()
    item: str | None = None
    criterion: str | None = None
    answered: dict[str, str | None] = {}
    choices: tuple[Choice, ...] = ()
    passages: tuple[Passage, ...] = ()
    labels: tuple[ShownLabel, ...] = ()
    own: ShownLabel | None = None
    draft: Draft | None = None
    steps_back: int = 0
    hint: str = ""
    prompt: str = ""


class Reply(Frozen):
    """Without `content`, the screen stays as it is."""

    to: str
    content: ScreenContent | None = None
    said: str = ""
    error: str = ""


class Answers:
    """The words in which one annotator answers. For a preference they name a side, never the output."""

    def __init__(self, study: Study, annotator: str | None, slot: Slot) -> None:
        self._study, self._task_id = study, slot.task_id
        self._swapped = is_swapped(study, annotator, slot.task_id)
        self.criterion = study.protocol.by_criterion[slot.criterion]
        scale = self.criterion.scale
        self._choices: dict[Point | None, Choice] = {}
        for point, text, key in scale.buttons:
            word = text.lower() if scale.paired else scale.word(point)
            meant = outputs_by_side(self._swapped)[word] if scale.paired else point
            self._choices[meant] = Choice(answer=word, text=text, key=key)
        self._choices[None] = Choice(answer="exclude", text="⊘ Exclude", key="x")
        self.points = {choice.answer: point for point, choice in self._choices.items()}

    def choices(self, may_exclude: bool) -> tuple[Choice, ...]:
        return tuple(choice for point, choice in self._choices.items() if may_exclude or point is not None)

    def shown(self, line: Label) -> ShownLabel:
        choice, by_person = self._choices[line.label], self._study.protocol.is_person(line.annotator)
        return ShownLabel(
            annotator=line.annotator,
            answer=choice.answer,
            text=choice.text,
            rationale="" if line.rationale == SPOT_CHECK_RATIONALE else line.rationale,
            is_resolution=line.is_resolution,
            mirrored=by_person and is_swapped(self._study, line.annotator, self._task_id) != self._swapped,
            is_outdated=self._study.is_outdated(line),
        )
