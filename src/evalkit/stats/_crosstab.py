"""A judge against gold, on any scale, and every statistic of the two."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evalkit.stats._agreement import PRIOR_ITEMS, Patterns
from evalkit.stats._arguments import Clusters, Floats, cluster_codes
from evalkit.stats._clusters import design_effect
from evalkit.stats._correlation import correlation
from evalkit.stats._distance import in_ranks, in_steps
from evalkit.stats._estimate import Estimate, undefined
from evalkit.stats._measure import Coefficient, Measure, Rate, Undefined
from evalkit.stats._rates import Z

Cells = NDArray[np.bool_]


class Crosstab:
    """Each item's gold and the judge's answer, as codes from 0 to `points` − 1.

    Two points are a fail and a pass, unless they are `ordered` or `named` otherwise.
    Ratings agree within `tolerance` steps. If the points are `ordered`, κ is quadratic and α ordinal.
    `weights` say how many items of a pool each stands for; the statistics are then the pool's.
    `counts` is the table of gold × answer, and `weighted` the same with the weights, scaled to `n`.
    """

    def __init__(
        self,
        gold: ArrayLike,
        given: ArrayLike,
        *,
        points: int,
        ordered: bool = False,
        named: bool = False,
        tolerance: int = 0,
        clusters: Clusters = None,
        weights: ArrayLike | None = None,
    ) -> None:
        self.gold, self.given = np.asarray(gold, dtype=np.intp), np.asarray(given, dtype=np.intp)
        self.points, self.ordered, self.tolerance, self.n = points, ordered, tolerance, len(self.gold)
        self.is_pass_fail = points == 2 and not (ordered or named)
        self.clusters = cluster_codes(clusters, self.n)
        self.weights: Floats | None = None
        if weights is not None and len(np.unique(weights)) > 1:
            self.weights = np.asarray(weights, dtype=float) / np.asarray(weights).mean()
        self.counts = self._tally(None).astype(np.intp)
        self.weighted = self._tally(self.weights)
        self._measures: dict[str, Measure] = {}

    def with_counts(self, counts: ArrayLike) -> Self:
        """An empty table, filled with independent items that are known only by counts, or fractions."""
        self.weighted = np.array(counts, dtype=float).reshape(self.points, self.points)
        self.counts, self.n = self.weighted.round().astype(np.intp), round(self.weighted.sum())
        return self

    def subset(self, rows: Sequence[int] | NDArray[np.intp] | Cells) -> "Crosstab":
        """Some of the items, by their places or by a mask."""
        kept = np.arange(self.n)[np.asarray(rows) if len(rows) else slice(0)]
        return Crosstab(
            self.gold[kept],
            self.given[kept],
            points=self.points,
            ordered=self.ordered,
            named=not self.is_pass_fail,
            tolerance=self.tolerance,
            clusters=None if self.clusters is None else self.clusters[kept].tolist(),
            weights=None if self.weights is None else self.weights[kept],
        )

    @cached_property
    def gold_has_one_class(self) -> bool:
        return int(np.count_nonzero(self.weighted.sum(axis=1))) < 2

    @property
    def effective_n(self) -> float:
        """How many independent, unweighted items would measure the agreement as well."""
        rate = self.measure("agreement")
        return rate.size if isinstance(rate, Rate) else 0.0

    @property
    def agreement(self) -> Estimate:
        return self.measure("agreement").estimate

    @property
    def kappa(self) -> Estimate:
        return self.measure("kappa").estimate

    @property
    def alpha(self) -> Estimate:
        return self.measure("alpha").estimate

    @property
    def exact(self) -> Estimate:
        return self._rate(self._within(0)).estimate

    def recall(self, code: int) -> Estimate:
        """Of the items with this gold, the share to which the judge gave just that."""
        return self._rate(self._within(0), code).estimate

    @property
    def bias(self) -> Estimate:
        """The judge's rating minus gold, in steps, on average.

        The interval is the normal one, with the variance of one more item that is a step off.
        """
        if not self.n:
            return undefined("there are no items", 0)
        codes, most = np.arange(self.points), self.points - 1
        steps = codes - codes[:, None]
        value = float((self.weighted * steps).sum() / self.n)
        squares = (self._squares * (steps - value) ** 2).sum() + self._squares.sum() / self.n
        margin = Z * math.sqrt(squares / self.n / max(self.n - 1, 1) * self._effect(steps - value))
        return Estimate(value=value, low=max(value - margin, -most), high=min(value + margin, most), n=self.n)

    @property
    def spearman(self) -> Estimate:
        margins = (self.weighted.sum(axis=1), self.weighted.sum(axis=0))
        gold, given = (margin.cumsum() - margin / 2 for margin in margins)
        clusters = None if self.clusters is None else self.clusters.tolist()
        return correlation(gold[self.gold], given[self.given], clusters=clusters, weights=self.weights)

    def measure(self, statistic: str) -> Measure:
        """Of agreement, sensitivity, specificity, kappa or alpha."""
        if statistic not in self._measures:
            match statistic:
                case "agreement":
                    found = self._rate(self._within(self.tolerance))
                case "sensitivity" | "specificity":
                    found = self._rate(self._within(0), int(statistic == "sensitivity"))
                case _:
                    found = self._coefficient(statistic)
            self._measures[statistic] = found
        return self._measures[statistic]

    def _tally(self, values: Floats | None) -> Floats:
        cells = np.ravel_multi_index((self.gold, self.given), (self.points, self.points))
        return np.bincount(cells, values, self.points**2).reshape(self.points, -1).astype(float)

    def _within(self, steps: int) -> Cells:
        codes = np.arange(self.points)
        return np.asarray(abs(codes[:, None] - codes) <= steps)

    @cached_property
    def _squares(self) -> Floats:
        return self.weighted if self.weights is None else self._tally(self.weights**2)

    def _unseen(self, axis: int) -> Floats:
        """What an item that the sample missed would weigh: like others with its answer (0) or gold (1)."""
        weight, squares = self.weighted.sum(axis=axis), self._squares.sum(axis=axis)
        usual = np.full(self.points, squares.sum() / self.n)
        return np.asarray(np.divide(squares, weight, out=usual, where=weight > 0))

    def _effect(self, pulls: Floats, gold: int | None = None) -> float:
        """The clusters' design effect, given the pull of an item in each cell."""
        if self.clusters is None:
            return 1.0
        each = pulls[self.gold, self.given] * (1 if self.weights is None else self.weights)
        kept = slice(None) if gold is None else self.gold == gold
        return design_effect(each[kept], self.clusters[kept])

    def _rate(self, hits: Cells, gold: int | None = None) -> Measure:
        rows = slice(None) if gold is None else slice(gold, gold + 1)
        weight, hit = self.weighted[rows], hits[rows]
        yes, no, n = float(weight[hit].sum()), float(weight[~hit].sum()), int(self.counts[rows].sum())
        if yes + no == 0:
            return Undefined("there are no items", 0, k=0)
        value = yes / (yes + no)
        size = (yes + no) / self._effect(hits.astype(float) - value, gold)
        if self.weights is None:
            return Rate(value, n, int(self.counts[rows][hit].sum()), size)
        # The rarer outcome decides the variance, so what its items weigh counts most.
        # A judge that the draw did not follow may make its errors among the heaviest items.
        unseen = np.maximum(self._unseen(0), self._unseen(1)[:, None])[rows]
        imaginary = unseen * PRIOR_ITEMS / self.points**2
        weight, squares = weight + imaginary, self._squares[rows] + imaginary * unseen
        pulls = (hit - (share := weight[hit].sum() / weight.sum())) ** 2
        unit = (pulls * squares).sum() / (pulls * weight).sum() if share < 1 else 1.0
        return Rate(value, n, None, size / float(unit))

    def _coefficient(self, statistic: str) -> Measure:
        if self.gold_has_one_class:
            return Undefined("the labels are all of one class", self.n)
        table, is_alpha = self.weighted, statistic == "alpha"
        margin = table.sum(axis=0) + table.sum(axis=1)
        used = np.flatnonzero(margin) if is_alpha else np.arange(self.points)
        if is_alpha and self.ordered:
            distance = in_ranks(margin[used])
        else:
            distance = in_steps("quadratic" if self.ordered else "nominal", len(used))
        # Cells are folded and ordered as `patterns_of` does it, so that the public functions draw the same.
        folded = is_alpha and self.weights is None
        if folded:
            table = np.triu(table) + np.tril(table, -1).T
        given, gold = np.nonzero(table.T)
        rows, counts = np.searchsorted(used, np.column_stack([gold, given])), table[gold, given]
        units = () if self.weights is None else (self._squares[gold, given] / counts, self._unseen(0)[used])
        patterns = Patterns("alpha" if is_alpha else "cohen", distance, rows, counts, *units)
        pulls = np.zeros_like(table)
        pulls[gold, given] = patterns.pulls
        if folded:
            pulls[given, gold] = patterns.pulls
        return Coefficient(patterns.value(), self.n, patterns, self._effect(pulls))
