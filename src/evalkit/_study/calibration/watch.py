"""Whether later rounds show that a judge has fallen under a threshold. Pure.

The question is whether the judge changed, so gold's classes are weighted to their shares at its graduation.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import dropwhile

import numpy as np

from evalkit._scales import Scale
from evalkit._study.measure import Graded, crosstab
from evalkit._study.thresholds import Statistic, Thresholds
from evalkit._values.frozen import Frozen
from evalkit.stats import Estimate
from evalkit.stats._arguments import Floats
from evalkit.stats._clusters import design_effect
from evalkit.stats._crosstab import Crosstab
from evalkit.stats._draws import DRAWS, lower_end, upper_end
from evalkit.stats._estimate import reaches

_WINDOWS = (1, 2, 4, 8)
_LEVEL = 0.02


class Dip(Frozen):
    """The statistic that the latest `rounds` put most surely under its threshold.

    `chance` is that of its true value reaching the threshold all the same.
    """

    rounds: tuple[str | None, ...]
    statistic: Statistic
    estimate: Estimate
    threshold: float
    chance: float

    @property
    def is_a_fall(self) -> bool:
        return self.chance < _LEVEL


def dip(
    scale: Scale,
    thresholds: Thresholds,
    graduation: Sequence[Graded],
    rounds: Sequence[tuple[str | None, Sequence[Graded]]],
) -> Dip | None:
    """On the last 1, 2, 4 and 8 of the `rounds`. None if every estimate reaches its threshold."""
    shares = crosstab(scale, graduation).weighted.sum(axis=1)
    dips = []
    for size in {min(size, len(rounds)) for size in _WINDOWS}:
        found = _Reweighted(crosstab(scale, [row for _, rows in rounds[-size:] for row in rows]), shares)
        for name, threshold in thresholds.overall.items():
            if not reaches(found.values[name][0], threshold):
                dips.append((float((found.hopeful[name] >= threshold).mean()), size, name, found))
    if not dips:
        return None
    chance, size, name, found = min(dips, key=lambda one: one[:2])
    names = tuple(name for name, _ in rounds[-size:])
    return Dip(
        rounds=names,
        statistic=name,
        estimate=found.estimate(name),
        threshold=thresholds.overall[name],
        chance=chance,
    )


def fall(
    scale: Scale,
    thresholds: Thresholds,
    graduation: Sequence[Graded],
    rounds: Mapping[str | None, Sequence[Graded]],
    since: Collection[str | None] | None = None,
) -> Dip | None:
    """The first that the watch finds as the rounds come in turn, from the first of those `since`."""
    stages = [*rounds.items()]
    ends = dropwhile(lambda n: since is not None and stages[n][0] not in since, range(len(stages)))
    dips = (dip(scale, thresholds, graduation, stages[: end + 1]) for end in ends)
    return next((found for found in dips if found and found.is_a_fall), None)


class _Reweighted:
    """A table whose classes of gold have other `shares`, with draws from the posterior of each class's row.

    A class with no item is taken to be judged rightly. So is one imaginary item of each, for the upper end.
    """

    def __init__(self, table: Crosstab, shares: Floats) -> None:
        self.table, self.right = table, np.eye(table.points)
        self.shares = np.where(shares > 0, shares / shares.sum(), table.weighted.sum(axis=1) / table.n)
        self.values = self._statistics((table.weighted + 1e-15 * self.right)[None])

    @cached_property
    def hopeful(self) -> dict[str, Floats]:
        return self._drawn(self.right)

    def estimate(self, name: str) -> Estimate:
        wary, value = (
            self._drawn((1 - self.right) / (self.table.points - 1))[name],
            self.values[name][0],
        )
        low, high = min(lower_end(wary), value), max(upper_end(self.hopeful[name]), value)
        return Estimate(value=value, low=low, high=high, n=self.table.n)

    def _drawn(self, prior: Floats) -> dict[str, Floats]:
        table = self.table
        weights = np.ones(table.n) if table.weights is None else table.weights
        errors = (abs(table.gold - table.given) > table.tolerance).astype(float)
        # A draw weighs an item by its verdict, so that says what one item of each column counts for.
        sums = [np.bincount(table.given, weights**power, table.points) for power in (1, 2)]
        unit = np.divide(sums[1], sums[0], out=np.ones(table.points), where=sums[0] > 0)
        shapes = table.weighted / unit / design_effect(errors - errors.mean(), table.clusters) + prior
        draws = np.random.RandomState(0).standard_gamma(shapes, (DRAWS, *shapes.shape))
        return self._statistics(draws * unit + 1e-15 * self.right)

    def _statistics(self, tables: Floats) -> dict[str, Floats]:
        rows = tables / tables.sum(axis=2, keepdims=True)
        cells, places = rows * (self.shares / self.shares.sum())[:, None], np.arange(self.table.points)
        gold, given = cells.sum(axis=2), cells.sum(axis=1)
        both, ordered = (gold + given) / 2, self.table.ordered
        ranks = (both.cumsum(axis=1) - both / 2).mean(axis=0)

        def coefficient(positions: Floats, first: Floats, second: Floats) -> Floats:
            distance = (positions[:, None] - positions) ** 2 if ordered else 1 - self.right
            found: Floats = 1 - (cells * distance).sum(axis=(1, 2)) / (first @ distance * second).sum(axis=1)
            return found

        return {
            "agreement": (cells * (abs(places[:, None] - places) <= self.table.tolerance)).sum(axis=(1, 2)),
            "kappa": coefficient(places.astype(float), gold, given),
            "alpha": coefficient(ranks, both, both),
            "sensitivity": rows[:, -1, -1],
            "specificity": rows[:, 0, 0],
        }
