"""Ratings, from the worst point to the best."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalkit._scales.listed import Listed
from evalkit._scales.scale import Button, Point, Question


@dataclass(frozen=True)
class Ordinal(Listed):
    name = "ordinal"
    ordered = True
    statistics = ("exact", "bias", "spearman")

    @classmethod
    def of(cls, points: Sequence[Point], tolerance: int | None = None) -> "Ordinal":
        return cls(tuple(points), int(len(points) >= 5) if tolerance is None else tolerance)

    def check(self) -> None:
        super().check()
        if self.numeric and [*self.points] != sorted(self.points, key=float):
            raise ValueError("a scale's numbers must rise, as in [1, 2, 3, 4, 5].")
        if self.tolerance > (most := len(self.points) - 2):
            raise ValueError(
                f"with a tolerance of {self.tolerance}, any two ratings would agree. Give at most {most}."
            )

    def passing(self, min_rating: Point | None, pass_labels: Sequence[Point] | None) -> frozenset[Point]:
        if pass_labels is not None or min_rating not in self.points[1:]:
            instead = ", in place of pass_labels" * (pass_labels is not None)
            raise ValueError(
                f"the study's answers are ratings, so give the lowest rating that passes as "
                f"min_rating{instead}: one of {', '.join(map(self.word, self.points[1:]))}."
            )
        return frozenset(self.points[self.points.index(min_rating) :])

    @property
    def buttons(self) -> tuple[Button, ...]:
        return self._buttons(self.points)

    @property
    def question(self) -> Question:
        return self._question("rate", "rating", "which run from lowest to highest")
