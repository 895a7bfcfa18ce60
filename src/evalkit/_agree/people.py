"""Judges against the gold that some people's ratings make."""

from collections.abc import Sequence
from statistics import median_high, median_low, multimode
from typing import Any, TypedDict

import numpy as np

from evalkit._agree.ratings import Rating, Sheet
from evalkit._readers.cells import quoted
from evalkit._study.statistics import Confusion, Measures
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import Frozen
from evalkit.stats import AltTest, Estimate, alt_test
from evalkit.stats._arguments import Codes, Floats
from evalkit.stats._ceiling import Ceiling, people_agreement
from evalkit.stats._crosstab import Crosstab

_MOST_POINTS = 101
_PASS_FAIL = ["fail", "pass"]


class JudgeAgreement(Frozen):
    """A judge against the people's gold, on the `n` items that have both; it left `unrated` others blank.

    On pass/fail, `confusion` has tp, fn, fp and tn. Otherwise it counts the judge's ratings under each
    of gold's. `exact`, `bias` and `spearman` are for the ordinal level.
    """

    n: int
    unrated: int
    agreement: Estimate
    kappa: Estimate
    alpha: Estimate
    confusion: Confusion | dict[str, dict[str, int]]
    alt_test: AltTest
    exact: Estimate | None = None
    bias: Estimate | None = None
    spearman: Estimate | None = None


class AgainstPeople(TypedDict):
    ceiling: Ceiling
    ties: int
    judges: dict[str, JudgeAgreement]


class Panel:
    """A sheet's people and judges, with each rating as its place among the `points`, or NaN."""

    def __init__(self, sheet: Sheet, *, ordered: bool, epsilon: float) -> None:
        self.sheet, self.ordered, self.epsilon = sheet, ordered, epsilon
        points = _points(sheet, ordered)
        self.points = [point if isinstance(point, str) else f"{point:g}" for point in points]
        self.tolerance = int(ordered and len(points) >= 5)
        places = {point: place for place, point in enumerate(points)}
        self.codes = np.array([[places.get(rating) for rating in row] for row in sheet.rows], dtype=float)
        self.people = self.codes[:, [sheet.raters.index(name) for name in sheet.people]]
        self.gold = np.array([self._gold(row) for row in self.people.tolist()], dtype=float)

    def compare(self, items: Sequence[int]) -> AgainstPeople:
        rows = np.array([item for item in items if not np.isnan(self.people[item]).all()], dtype=np.intp)
        return AgainstPeople(
            ceiling=people_agreement(
                self.people[rows],
                ordered=self.ordered,
                tolerance=self.tolerance,
                clusters=self._clusters(rows),
            ),
            ties=int(np.isnan(self.gold[rows]).sum()),
            judges={
                name: self._judge(self.codes[:, column], rows)
                for column, name in enumerate(self.sheet.raters)
                if name not in self.sheet.people
            },
        )

    def _gold(self, row: list[float]) -> int | None:
        codes = [int(code) for code in row if code == code]
        found = {median_low(codes), median_high(codes)} if self.ordered and codes else {*multimode(codes)}
        return found.pop() if len(found) == 1 else None

    def _clusters(self, rows: Codes) -> list[str | None]:
        return [self.sheet.clusters[row] for row in rows]

    def _judge(self, given: Floats, rows: Codes) -> JudgeAgreement:
        with_gold = rows[~np.isnan(self.gold[rows])]
        both = with_gold[~np.isnan(given[with_gold])]
        table = Crosstab(
            self.gold[both],
            given[both],
            points=len(self.points),
            ordered=self.ordered,
            tolerance=self.tolerance,
            clusters=self._clusters(both),
        )
        measures = Measures.of(table)
        counts = {
            gold: dict(zip(self.points, row, strict=True))
            for gold, row in zip(self.points, table.counts.tolist(), strict=True)
        }
        return JudgeAgreement(
            n=table.n,
            unrated=len(with_gold) - table.n,
            agreement=table.agreement,
            kappa=table.kappa,
            alpha=table.alpha,
            confusion=measures.confusion if measures.confusion and self.points == _PASS_FAIL else counts,
            alt_test=alt_test(
                given[rows],
                self.people[rows],
                epsilon=self.epsilon,
                score="rmse" if self.ordered else "accuracy",
            ),
            exact=table.exact if self.ordered else None,
            bias=table.bias if self.ordered else None,
            spearman=table.spearman if self.ordered else None,
        )


def _points(sheet: Sheet, ordered: bool) -> Sequence[Rating]:
    """The ratings that were used, and on a scale of whole numbers those between them too."""
    columns = zip(sheet.raters, zip(*sheet.rows, strict=True), strict=True)
    used: dict[str, set[Any]] = {name: set(column) - {None} for name, column in columns}
    points: Sequence[Any] = sorted(set().union(*used.values()))
    if ordered and all(rating % 1 == 0 for name in sheet.people for rating in used[name]):
        for name, ratings in used.items():
            if between := sorted(rating for rating in ratings if rating % 1):
                raise BadInputError(
                    f"{quoted(name)} gave the rating {between[0]:g}, but the people gave only whole numbers. "
                    "Round its ratings, or leave it out with --raters."
                )
        points = range(int(points[0]), int(points[-1]) + 1)
    if points[_MOST_POINTS:]:
        raise BadInputError(
            f"--people needs a scale of at most {_MOST_POINTS} points, but the ratings run over more, from "
            f"{points[0]} to {points[-1]}. If a column is not a rater, name those that are with --raters."
        )
    return _PASS_FAIL if {*points} <= {*_PASS_FAIL} else points
