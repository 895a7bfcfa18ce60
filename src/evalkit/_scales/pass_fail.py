"""Yes or no."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evalkit._readers.cells import as_label
from evalkit._scales.scale import Button, Point, Question, Scale

if TYPE_CHECKING:
    from evalkit.stats import Estimate
    from evalkit.stats._crosstab import Crosstab

# These words are part of every live judge's prompt, so a change needs a new prompt version.
_QUESTION = Question(
    judge_role="You grade a piece of work by the rubric below.",
    annotator_role=(
        "You label a piece of work by answering the question below. Yes is a pass, and no is a fail."
    ),
    key="pass",
    # Not every server can enforce a range, and a small model left to itself scores out of five.
    schema={"pass": {"type": "boolean"}, "score": {"type": "number", "enum": [n / 10 for n in range(11)]}},
    wording='- "pass": the boolean true if the rubric is met, otherwise false\n'
    '- "score": a number from 0 to 1; 0.5 or more for a pass, less than 0.5 for a fail',
)


@dataclass(frozen=True)
class PassFail(Scale):
    name = "pass_fail"
    statistics = ("sensitivity", "specificity")

    points: tuple[Point, ...] = (False, True)

    def parse(self, word: str) -> Point:
        return as_label(word)

    def measure(self, table: "Crosstab") -> dict[str, "Estimate"]:
        return {"sensitivity": table.recall(1), "specificity": table.recall(0)}

    def passing(self, min_rating: Point | None, pass_labels: Sequence[Point] | None) -> frozenset[Point]:
        if min_rating is not None:
            raise ValueError(
                "min_rating is for a study with ratings, but this check's judge answers pass or fail. Remove "
                "min_rating, or name a study that has ratings."
            )
        if pass_labels is not None:
            raise ValueError(
                "pass_labels is for a study with categories, but this check's judge answers pass or fail. "
                "Remove pass_labels, or name a study that has categories."
            )
        return frozenset([True])

    def word(self, point: Point) -> str:
        return "pass" if point else "fail"

    @property
    def buttons(self) -> tuple[Button, ...]:
        return Button(True, "✓ Pass", "p"), Button(False, "✗ Fail", "f")

    @property
    def question(self) -> Question:
        return _QUESTION
