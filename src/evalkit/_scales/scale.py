"""What every scale has: its answers, how they are asked for and read, and when two of them agree."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from evalkit._readers.cells import CellError

if TYPE_CHECKING:
    from evalkit.stats._crosstab import Crosstab

Point = bool | int | float | str
GoldRule = Literal["unanimous", "majority", "median"]


class Button(NamedTuple):
    point: Point
    text: str
    key: str


class Question(NamedTuple):
    """How a model is asked: its role as a judge or an annotator, and the reply's deciding fields."""

    judge_role: str
    annotator_role: str
    key: str
    schema: dict[str, dict[str, Any]]
    wording: str


@dataclass(frozen=True)
class Scale(ABC):
    """The answers that an item can get. Two ratings agree within `tolerance` steps."""

    name: ClassVar[str]
    ordered: ClassVar[bool] = False
    # Whether an item has two outputs, which can be shown in either order.
    paired: ClassVar[bool] = False

    # What a calibration reports beside agreement, κ and α.
    statistics: ClassVar[tuple[str, ...]] = ()

    points: tuple[Point, ...]
    tolerance: int = 0

    @abstractmethod
    def parse(self, word: str) -> Point:
        """The point that a cell names. Raises CellError if it names none."""

    @property
    @abstractmethod
    def buttons(self) -> tuple[Button, ...]: ...

    @property
    @abstractmethod
    def question(self) -> Question: ...

    def has(self, word: str) -> bool:
        with suppress(CellError):
            return self.parse(word) in self.points
        return False

    @property
    def written(self) -> str | tuple[Point, ...]:
        """As a protocol has it."""
        return self.name

    def passing(self, min_rating: Point | None, pass_labels: Sequence[Point] | None) -> frozenset[Point]:
        """The points that pass in a gate, by a check's keys. Raises ValueError if those do not fit."""
        raise ValueError(
            "the study asks which of two outputs is better, so its judge cannot pass or fail one output. "
            "Name another study, or use this judge with `evalkit compare --pairwise`."
        )

    def word(self, point: Point) -> str:
        return str(point)

    @property
    def choices(self) -> str:
        *first, last = (self.word(button.point) for button in self.buttons)
        return f"{', '.join(first)} or {last}"

    def code(self, point: Point) -> int:
        return self.points.index(point)

    def agrees(self, first: Point, second: Point) -> bool:
        return abs(self.code(first) - self.code(second)) <= self.tolerance

    def crosstab(
        self,
        gold: Sequence[Point],
        given: Sequence[Point | None],
        *,
        clusters: Sequence[Hashable] | None = None,
        weights: Sequence[float] | None = None,
    ) -> "Crosstab":
        """A judge against gold. None is a fault, which counts as wrong."""
        from evalkit.stats._crosstab import Crosstab

        codes = {point: code for code, point in enumerate(self.points)}
        among = Counter(gold) if None in given else None
        answers = (self.wrong_answer(a, among) if b is None else b for a, b in zip(gold, given, strict=True))
        return Crosstab(
            [codes[point] for point in gold],
            [codes[point] for point in answers],
            points=len(self.points),
            ordered=self.ordered,
            named=self.written != "pass_fail",
            tolerance=self.tolerance,
            clusters=clusters,
            weights=weights,
        )

    def measure(self, table: "Crosstab") -> dict[str, Any]:
        """The scale's own `statistics`."""
        return {name: getattr(table, name) for name in self.statistics}

    def wrong_answer(self, gold: Point, among: Counter[Point] | None = None) -> Point:
        """What a tolerated fault counts as: the answer furthest from gold. `among` counts all the gold."""
        return self.points[0] if 2 * self.code(gold) >= len(self.points) - 1 else self.points[-1]

    def gold(self, labels: Sequence[Point], rule: GoldRule) -> Point | None:
        """None if the labels need a resolution."""
        if rule == "median":
            codes = sorted(map(self.code, labels))
            low, high = codes[(len(codes) - 1) // 2], codes[len(codes) // 2]
            return self.points[low] if low == high else None
        (first, most), *others = Counter(labels).most_common(2)
        settled = not others or (rule == "majority" and most > others[0][1])
        return self.points[self.code(first)] if settled else None
