"""What ratings and categories share: their points are listed by the user."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize

from evalkit._readers.cells import CellError, readings
from evalkit._scales.scale import Button, Point, Question, Scale

_KEYS = "1234567890-"


@dataclass(frozen=True)
class Listed(Scale):
    def check(self) -> None:
        """Raises ValueError unless people could label on this scale, and a model be asked."""
        points, size = self.points, len(self.points)
        if not 2 <= size <= len(_KEYS):
            raise ValueError(f"a scale needs from 2 to {len(_KEYS)} points, and this one has {size}.")
        if not self.numeric and not all(isinstance(point, str) and point.strip() for point in points):
            raise ValueError("a scale's points must be all numbers, or all names in quotes, with none empty.")
        spellings = {folded(point) for point in points}
        if min(len(spellings), len({*points})) < size:
            raise ValueError(
                "a scale's points must differ in more than letter case. Remove the repeated one."
            )
        if taken := {"error", "ungradable", "exclude"} & spellings:
            raise ValueError(
                f'"{min(taken)}" has a meaning of its own in evalkit. Give that point another name.'
            )

    @property
    def numeric(self) -> bool:
        return all(type(point) in (int, float) for point in self.points)

    @property
    def written(self) -> tuple[Point, ...]:
        return self.points

    def parse(self, word: str) -> Point:
        # As 1,000 would be no likelier than 1 to be on the scale, either reading may serve.
        meant = {*readings(word).values()} if self.numeric else {folded(word)}
        found = [point for point in self.points if (point if self.numeric else folded(point)) in meant]
        if len(found) != 1:
            raise CellError(f"is not on the scale. Write {self.choices}.")
        return found[0]

    def _buttons(self, points: Sequence[Point]) -> tuple[Button, ...]:
        """A number is its own key where it can be, and 10 gets the next free one. Else keys count from 1."""
        keys = [*_KEYS.ljust(len(points))[: len(points)]]
        if all(type(point) is int and 0 <= point <= 10 for point in points):
            keys = [("-" if 0 in points else "0") if p == 10 else str(p) for p in points]
        return tuple(Button(point, str(point), key) for point, key in zip(points, keys, strict=True))

    def _question(self, task: str, key: str, order: str) -> Question:
        listed = ", ".join(json.dumps(point, ensure_ascii=False) for point in self.points)
        return Question(
            judge_role=f"You {task} a piece of work by the rubric below.",
            annotator_role=f"You {task} a piece of work by answering the question below.",
            key=key,
            schema={key: {"type": "number" if self.numeric else "string", "enum": [*self.points]}},
            wording=f'- "{key}": exactly one of {listed}, {order}',
        )


def folded(name: Point) -> str:
    return " ".join(normalize("NFC", str(name)).casefold().split())
