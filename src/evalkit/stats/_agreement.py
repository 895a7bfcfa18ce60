"""The interval that every κ and α shares.

Each is 1 − observed / chance disagreement. Items rated alike form one pattern, and the patterns'
shares are drawn from a Dirichlet distribution, so the cost does not grow with the number of items.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations, product
from typing import Literal

import numpy as np

from evalkit.stats._arguments import MISSING, Codes, Floats
from evalkit.stats._clusters import design_effect
from evalkit.stats._distance import Distance
from evalkit.stats._draws import gamma_draws, lower_end, upper_end
from evalkit.stats._estimate import Estimate

Coefficient = Literal["cohen", "fleiss", "alpha"]

PRIOR_ITEMS = 2.0  # on a 2×2 table, ½ in each cell
_PRIOR_RATINGS = 5
_MOST_PATTERNS_DRAWN = 200


@dataclass(frozen=True)
class Patterns:
    """Distinct rows of ratings, each with at least two, and how many items have each.

    Where items are weighted, `counts` are weighted too. Then `units` are what one item of each pattern
    weighs, and `unseen` what an imaginary item weighs, by its second rating.
    """

    coefficient: Coefficient
    distance: Distance
    rows: Codes
    counts: Floats
    units: Floats | float = 1.0
    unseen: Floats | None = None

    @cached_property
    def ratings(self) -> Floats:
        return np.asarray((self.rows != MISSING).sum(axis=1), dtype=float)

    @cached_property
    def weights(self) -> Floats:
        """α counts every rating alike, and κ every item."""
        if self.coefficient == "alpha":
            return np.asarray(self.ratings / np.average(self.ratings, weights=self.counts))
        return np.ones(len(self.rows))

    @cached_property
    def observed(self) -> Floats:
        """The mean distance between two ratings in each row."""
        total = np.zeros(len(self.rows))
        for a, b in combinations(self.rows.T, 2):
            total += self.distance.between(a, b) * ((a != MISSING) & (b != MISSING))
        return total / (self.ratings * (self.ratings - 1) / 2)

    @cached_property
    def _sides(self) -> tuple[Floats, Floats]:
        """Each rating's part in either side of a chance pair. Only Cohen's κ tells raters apart."""
        if self.coefficient == "cohen":
            first = np.tile([1.0, 0.0], (len(self.rows), 1))
            return first, 1 - first
        parts = (self.rows != MISSING) / self.ratings[:, None]
        return parts, parts

    @cached_property
    def _linearised(self) -> tuple[float, Floats]:
        """Observed over chance disagreement, and how hard an item of each pattern pulls on that ratio."""
        shares = self.counts * self.weights / self.counts.sum()
        chance = np.zeros(len(self.rows))
        for side, other in (self._sides, self._sides[::-1]):
            margin = np.bincount(
                np.maximum(self.rows, 0).ravel(),
                (other * shares[:, None]).ravel(),
                len(self.distance.positions),
            ).astype(float)
            chance += (side * self.distance.by_chance(margin[:, None])[self.rows, 0]).sum(axis=1)
        expected = float(shares @ chance) / 2
        ratio = float(shares @ self.observed) / expected
        return ratio, self.weights * (self.observed - ratio * (chance - expected)) / expected

    @property
    def pulls(self) -> Floats:
        return self._linearised[1]

    def value(self) -> float:
        ratio = self._linearised[0]
        if self.coefficient == "alpha":
            # α draws its chance pairs without replacement.
            ratio *= 1 - 1 / float(self.counts @ self.ratings)
        return 1 - ratio

    def estimate(self, value: float, pattern_of_item: Codes, clusters: Codes | None) -> Estimate:
        effect = 1.0 if clusters is None else design_effect(self.pulls[pattern_of_item], clusters)
        low, high = self.interval(value, effect)
        return Estimate(value=value, low=low, high=high, n=len(pattern_of_item))

    def interval(self, value: float, effect: float = 1.0) -> tuple[float, float]:
        wary, hopeful = self.ratios(effect)
        return min(max(1 - upper_end(wary), -1), value), max(1 - lower_end(hopeful), value)

    def ratios(self, effect: float) -> tuple[Floats, Floats]:
        """Draws of the ratio, for the lower end of the interval and for the upper."""
        few = len(self.rows) <= _MOST_PATTERNS_DRAWN
        return self._dirichlet_ratios(effect) if few else self._gamma_ratios(effect)

    def _dirichlet_ratios(self, effect: float) -> tuple[Floats, Floats]:
        """A sample with no disagreement does not show that there is none, so the lower end needs the prior's
        disagreeing items. At the upper end they would rule out the truth about a near-perfect judge,
        so there they count only as far as the sample itself disagrees. On a longer scale they do not
        count at all, and the agreeing ones carry half of the prior's weight, as on a 2×2 table.
        """
        size, prior = len(self.distance.positions), _prior(self.coefficient, self.distance)
        shapes = np.concatenate([prior.counts, self.counts / self.units / effect])
        draws = np.array([gamma_draws(stream, shape) for stream, shape in enumerate(shapes.tolist())])
        unseen = 1.0 if self.unseen is None else self.unseen[prior.rows[:, 1]]
        totals = np.hstack([prior._totals * unseen, self._totals * self.units])
        kept = np.ones(len(shapes))
        agreeing = prior.observed == 0
        disagreeing_weight = min(self._linearised[0], 1) if size == 2 else 0
        kept[: len(agreeing)] = np.where(agreeing, 0.5 / agreeing.mean(), disagreeing_weight)

        def ratios(sums: Floats) -> Floats:
            observed, first, second = sums[0], sums[1 : size + 1], sums[size + 1 :]
            chance = (first * self.distance.by_chance(second / second.sum(axis=0))).sum(axis=0)
            return np.asarray(observed / np.maximum(chance, 1e-300))

        return ratios(totals @ draws), ratios((totals * kept) @ draws)

    @cached_property
    def _totals(self) -> Floats:
        """What an item of each pattern adds to the observed disagreement and to the two margins."""
        margins = np.zeros((2, len(self.distance.positions), len(self.rows)))
        for margin, side in zip(margins, self._sides, strict=True):
            np.add.at(margin, (self.rows, np.arange(len(self.rows))[:, None]), side)
        return np.vstack([self.observed, *margins]) * self.weights

    def _gamma_ratios(self, effect: float) -> tuple[Floats, Floats]:
        """The large-sample form of the same: a gamma variable with the delta method's variance."""
        (ratio, pulls), n = self._linearised, float(self.counts.sum())
        variance = float((self.counts * self.units) @ pulls**2) / n**2 * effect
        hopeful = ratio * (gamma_draws(0, k := ratio**2 / variance) / k if variance > 0 else np.ones(1))
        wary = hopeful + gamma_draws(1, PRIOR_ITEMS / 2) * 2 * effect / n
        return wary, np.broadcast_to(hopeful, wary.shape)


@lru_cache(maxsize=4)
def _prior(coefficient: Coefficient, distance: Distance) -> Patterns:
    """Imaginary items, spread evenly over every pair of a few ratings from along the scale."""
    places = np.linspace(0, len(distance.positions) - 1, _PRIOR_RATINGS).round()
    pairs = np.array(list(product(np.unique(places), repeat=2)), dtype=np.intp)
    return Patterns(coefficient, distance, pairs, np.full(len(pairs), PRIOR_ITEMS / len(pairs)))


def without_raters(codes: Codes) -> Codes:
    """Each item's ratings in rising order. A crowd's wide table shrinks to the most that any item has."""
    codes = np.sort(codes, axis=1)
    return codes[:, (codes != MISSING).any(axis=0)]


def patterns_of(coefficient: Coefficient, distance: Distance, codes: Codes) -> tuple[Patterns, Codes]:
    """The patterns in a table of coded ratings, in an order of their own, and each item's pattern."""
    if coefficient != "cohen":
        codes = without_raters(codes)
    base = len(distance.positions) + 1
    if codes.shape[1] * math.log2(base) < 62:
        keys = (codes + 1) @ base ** np.arange(codes.shape[1])
        distinct, counts = np.unique(keys, return_counts=True)
        rows = distinct[:, None] // base ** np.arange(codes.shape[1]) % base - 1
        pattern_of_item = np.searchsorted(distinct, keys)
    else:
        rows, pattern_of_item, counts = np.unique(codes, axis=0, return_inverse=True, return_counts=True)
    return Patterns(coefficient, distance, rows, counts.astype(float)), pattern_of_item.ravel()
