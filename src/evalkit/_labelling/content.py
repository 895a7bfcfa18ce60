"""All that the browser is told."""

from enum import StrEnum

from evalkit._labelling.item_display import Passage
from evalkit._result import Frozen


class Work(StrEnum):
    LABEL = "label"
    AUDIT = "audit"
    SPOT_CHECK = "spot_check"


class Move(StrEnum):
    SKIP = "skip"
    BACK = "back"


class Choice(Frozen):
    """An answer on offer: the word for it, its button and its key."""

    answer: str
    text: str
    key: str


class ShownLabel(Frozen):
    """A label or a resolution, as it is shown."""

    annotator: str
    answer: str
    text: str
    rationale: str
    is_resolution: bool


class ScreenContent(Frozen):
    """`item` stands for an item and gives nothing of it away; it is None at the end. `turn` names
    this one showing of it, and an action must quote it."""

    turn: str
    work: Work
    annotator: str
    question: str
    rubric: str
    done: int
    left: int
    seconds_left: float | None
    actions: tuple[str, ...]
    choices: tuple[Choice, ...] = ()
    item: str | None = None
    passages: tuple[Passage, ...] = ()
    labels: tuple[ShownLabel, ...] = ()
    own: ShownLabel | None = None
    steps_back: int = 0
    hint: str = ""
