"""Which of two outputs is better. A point names the original output, whichever was shown first."""

from dataclasses import dataclass

from evalkit._readers.cells import CellError
from evalkit._scales.scale import Button, Point, Question, Scale

_QUESTION = Question(
    judge_role=(
        "You decide which of two attempts at a task better meets the rubric below. Their order means nothing."
    ),
    annotator_role=(
        "You decide which of two attempts at a task is better, by the question below. "
        "Their order means nothing."
    ),
    key="winner",
    schema={"winner": {"type": "string", "enum": ["first", "second", "tie"]}},
    wording='- "winner": "first" or "second", or "tie" if neither is better',
)


@dataclass(frozen=True)
class Preference(Scale):
    name = "preference"
    paired = True

    points: tuple[Point, ...] = ("a", "tie", "b")

    def parse(self, word: str) -> Point:
        if word.lower() not in self.points:
            raise CellError(f"does not say which output is better. Write {self.choices}.")
        return word.lower()

    @property
    def buttons(self) -> tuple[Button, ...]:
        """For output A on the left."""
        return Button("a", "Left", "1"), Button("b", "Right", "2"), Button("tie", "Tie", "3")

    @property
    def question(self) -> Question:
        return _QUESTION
