"""Judges against the gold that some people's ratings make."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np

from evalkit._agree.points import MOST_POINTS, listed
from evalkit._agree.ratings import Rating, Sheet
from evalkit._readers.cells import quoted
from evalkit._scales import PASS_FAIL, GoldRule, Point, Scale
from evalkit._study.measure import Miss
from evalkit._study.statistics import Confusion, Statistics
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import Frozen
from evalkit.stats import AltTest, Estimate, alt_test
from evalkit.stats._arguments import Floats
from evalkit.stats._ceiling import Ceiling, people_agreement
from evalkit.stats._crosstab import Crosstab
from evalkit.stats._estimate import reaches


class Minimum(Frozen):
    """`value` is the judge's, or less if its blanks would lower it as wrong answers. Null never passes."""

    statistic: str
    minimum: float
    value: float | None
    passed: bool

    @classmethod
    def of(cls, statistic: str, minimum: float, *readings: Statistics) -> "Minimum":
        values = [(found := getattr(one, statistic)) and found.value for one in readings]
        value = None if None in values else min(values)
        return cls(statistic=statistic, minimum=minimum, value=value, passed=reaches(value, minimum))


class JudgeAgreement(Statistics):
    """A judge against the people's gold, on the `n` items that have both; it left `unrated` others blank.

    On pass/fail, `confusion` has tp, fn, fp and tn. Otherwise it counts the judge's ratings under each
    of gold's. `misses`, among which are the blanks, and `minimums` are for the whole table alone.
    """

    agreement: Estimate
    confusion: Confusion | dict[str, dict[str, int]]  # type: ignore[assignment]
    n: int
    unrated: int
    alt_test: AltTest
    misses: tuple[Miss, ...] = ()
    minimums: tuple[Minimum, ...] = ()


class AgainstPeople(TypedDict):
    ceiling: Ceiling
    ties: int
    judges: dict[str, JudgeAgreement]


class Panel:
    """A sheet's people and judges. No judge's ratings touch another's figures, or the tolerance."""

    def __init__(self, sheet: Sheet, stated: Scale | None, *, ordered: bool, epsilon: float) -> None:
        self.sheet, self.ordered, self.epsilon, self.stated = sheet, ordered, epsilon, stated
        self.rule: GoldRule = "median" if ordered else "majority"
        self.people = sheet.of_people().rows
        self._used: set[Any] = {rating for row in self.people for rating in row if rating is not None}
        self.scale, patterns = self._scale(set(), None), {tuple(row) for row in self.people}
        labels: dict[object, list[Point]] = {
            row: [rating for rating in row if rating is not None] for row in patterns
        }
        plain = self.scale if ordered else listed(self._used, ordered=False)
        gold = {row: plain.gold(given, self.rule) for row, given in labels.items() if given}
        self.gold = {item: gold[key] for item, row in enumerate(self.people) if (key := tuple(row)) in gold}
        self.judges = {
            name: [row[i] for row in sheet.rows]
            for i, name in enumerate(sheet.raters)
            if name not in sheet.people
        }

    def compare(self, items: Sequence[int], minimums: Mapping[str, float] | None = None) -> AgainstPeople:
        """With `minimums`, even none, the judges' misses are listed too."""
        rows = [item for item in items if item in self.gold]
        return AgainstPeople(
            ceiling=people_agreement(
                _codes(self.scale, [self.people[row] for row in rows]),
                ordered=self.ordered,
                tolerance=self.scale.tolerance,
                clusters=[self.sheet.clusters[row] for row in rows],
            ),
            ties=sum(self.gold[row] is None for row in rows),
            judges={name: self._judge(name, rows, minimums) for name in self.judges},
        )

    def _scale(self, own: set[Any], tolerance: int | None, name: str = "") -> Scale:
        """The people's ratings and a judge's `own`, and on a scale of whole numbers those between them."""
        used = self._used | own
        if self.stated or (not self.ordered and used <= {"pass", "fail"}):
            return self.stated or PASS_FAIL
        if self.ordered and self._used and not any(rating % 1 for rating in self._used):
            if between := sorted(rating for rating in own if rating % 1):
                raise BadInputError(
                    f"{quoted(name)} gave the rating {between[0]:g}, but the people gave only whole numbers. "
                    "Round that judge's ratings, or leave it out by naming only the others with --raters."
                )
            used = {*range(int(min(used)), int(max(used)) + 1)[: MOST_POINTS + 1]}
        return listed(used, ordered=self.ordered, tolerance=tolerance)

    def _judge(self, name: str, rows: list[int], minimums: Mapping[str, float] | None) -> JudgeAgreement:
        given, sheet = self.judges[name], self.sheet
        scale = self._scale({*given} - {None}, self.scale.tolerance, name)
        point = _points(scale)
        pairs = {
            row: (point[gold], point.get(given[row])) for row in rows if (gold := self.gold[row]) is not None
        }

        def table(among: Sequence[int]) -> Crosstab:
            gold, said = [pairs[row][0] for row in among], [pairs[row][1] for row in among]
            return scale.crosstab(gold, said, clusters=[sheet.clusters[row] for row in among])

        rated = table([row for row in pairs if given[row] is not None])
        found = strict = Statistics.of(scale, rated)
        if minimums and rated.n < len(pairs):
            # On a scale of one point there is no wrong answer for a blank to count as.
            strict = Statistics.of(scale, table([*pairs])) if scale.points[1:] else Statistics()
        words = [*map(scale.word, scale.points)]
        counts = (dict(zip(words, row, strict=True)) for row in rated.counts.tolist())
        codes = _codes(scale, [[given[row], *self.people[row]] for row in rows]).reshape(
            -1, len(sheet.people) + 1
        )
        score: Literal["rmse", "accuracy"] = "rmse" if self.ordered else "accuracy"
        return JudgeAgreement(
            **dict(found) | {"confusion": found.confusion or dict(zip(words, counts, strict=True))},
            n=rated.n,
            unrated=len(pairs) - rated.n,
            alt_test=alt_test(codes[:, 0], codes[:, 1:], epsilon=self.epsilon, score=score),
            misses=tuple(
                Miss(task_id=sheet.ids[row], family=sheet.groups[row], gold=gold, label=said)
                for row, (gold, said) in pairs.items()
                if minimums is not None and (said is None or not scale.agrees(gold, said))
            ),
            minimums=tuple(Minimum.of(*entry, found, strict) for entry in (minimums or {}).items()),
        )


def _points(scale: Scale) -> dict[object, Point]:
    """By the rating that a sheet has for each."""
    return {point if scale.ordered else scale.word(point): point for point in scale.points}


def _codes(scale: Scale, rows: Sequence[Sequence[Rating]]) -> Floats:
    codes = {rating: code for code, rating in enumerate(_points(scale))}
    return np.array([[*map(codes.get, row)] for row in rows], dtype=float)
