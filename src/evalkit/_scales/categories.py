"""Answers that have no order."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from evalkit._scales.listed import Listed, folded
from evalkit._scales.scale import Button, Point, Question

if TYPE_CHECKING:
    from evalkit.stats._crosstab import Crosstab


@dataclass(frozen=True)
class Categories(Listed):
    """`points` are sorted, so that no prompt, cache key or statistic depends on the order of the list.

    Only the buttons follow the order in which they were `listed`.
    """

    name = "categories"

    listed: tuple[Point, ...] = field(default=(), compare=False)

    @classmethod
    def of(cls, listed: Sequence[Point]) -> "Categories":
        points = sorted(
            listed, key=lambda point: (0, folded(point)) if isinstance(point, str) else (1, point)
        )
        return cls(tuple(points), listed=tuple(listed))

    def passing(self, min_rating: Point | None, pass_labels: Sequence[Point] | None) -> frozenset[Point]:
        if min_rating is not None or not pass_labels:
            instead = ", in place of min_rating" * (min_rating is not None)
            raise ValueError(
                f"the study's answers are categories, so list those that pass as pass_labels{instead}. "
                f"Choose from {self.choices}."
            )
        if unknown := [label for label in pass_labels if not self.has(str(label))]:
            raise ValueError(f'the study has no category "{unknown[0]}". Choose from {self.choices}.')
        passing = frozenset(self.parse(str(label)) for label in pass_labels)
        if len(passing) == len(self.points):
            raise ValueError("pass_labels lists every category, so no output could fail. Leave one out.")
        return passing

    def measure(self, table: "Crosstab") -> dict[str, Any]:
        return {"recall": {self.word(point): table.recall(code) for code, point in enumerate(self.points)}}

    def wrong_answer(self, gold: Point, among: Counter[Point] | None = None) -> Point:
        """The commonest other category, which chance would explain best, so that κ gains least."""
        return max((point for point in self.points if point != gold), key=(among or Counter()).__getitem__)

    @property
    def buttons(self) -> tuple[Button, ...]:
        return self._buttons(self.listed)

    @property
    def question(self) -> Question:
        return self._question("classify", "category", "whose order means nothing")
