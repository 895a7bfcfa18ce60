"""Ratings, from the worst point to the best."""

import json
from dataclasses import dataclass
from unicodedata import normalize

from evalkit._readers.cells import CellError, readings
from evalkit._scales.scale import Button, Point, Question, Scale

_KEYS = "1234567890-"


@dataclass(frozen=True)
class Ordinal(Scale):
    name = "ordinal"
    ordered = True
    statistics = ("exact", "bias", "spearman")

    def __post_init__(self) -> None:
        points, size = self.points, len(self.points)
        if not 2 <= size <= len(_KEYS):
            raise ValueError(f"a scale needs from 2 to {len(_KEYS)} points, and this one has {size}.")
        if not self._numeric and not all(isinstance(point, str) and point.strip() for point in points):
            raise ValueError("a scale's points are all numbers, or all names in quotes.")
        spellings = [_folded(str(point)) for point in points]
        if len(set(spellings)) < size or {"error", "ungradable", "exclude"} & set(spellings):
            raise ValueError("a scale's points must differ, and none may be error, ungradable or exclude.")
        if self._numeric and [*points] != sorted(set(points), key=float):
            raise ValueError("a scale's numbers must rise, as in [1, 2, 3, 4, 5].")
        if self.tolerance > size - 2:
            raise ValueError(f"with this tolerance any two ratings would agree. Give at most {size - 2}.")

    @property
    def _numeric(self) -> bool:
        return all(type(point) in (int, float) for point in self.points)

    def parse(self, word: str) -> Point:
        # As 1,000 would be no likelier than 1 to be on the scale, either reading may serve.
        meant = {*readings(word).values()} if self._numeric else {_folded(word)}
        found = [point for point in self.points if (point if self._numeric else _folded(str(point))) in meant]
        if len(found) != 1:
            raise CellError(f"is not on the scale. Write {self.choices}.")
        return found[0]

    @property
    def buttons(self) -> tuple[Button, ...]:
        """A number is its own key where it can be, and 10 gets the next free one. Else keys count from 1."""
        keys = [*_KEYS[: len(self.points)]]
        if all(type(point) is int and 0 <= point <= 10 for point in self.points):
            keys = [("-" if 0 in self.points else "0") if p == 10 else str(p) for p in self.points]
        return tuple(Button(point, str(point), key) for point, key in zip(self.points, keys, strict=True))

    @property
    def question(self) -> Question:
        listed = ", ".join(json.dumps(point, ensure_ascii=False) for point in self.points)
        return Question(
            judge_role="You rate a piece of work by the rubric below.",
            annotator_role="You rate a piece of work by answering the question below.",
            key="rating",
            schema={"rating": {"type": "number" if self._numeric else "string", "enum": [*self.points]}},
            wording=f'- "rating": exactly one of {listed}, which run from lowest to highest',
        )


def _folded(name: str) -> str:
    return " ".join(normalize("NFC", name).casefold().split())
