"""How well people agree with each other, which is about as well as a judge can agree with one of them."""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from evalkit._values.frozen import Frozen
from evalkit.stats._agreement import Patterns, patterns_of, without_raters
from evalkit.stats._arguments import MISSING, Clusters, Floats, Values, as_array
from evalkit.stats._clusters import design_effect
from evalkit.stats._distance import in_ranks, in_steps
from evalkit.stats._estimate import Estimate
from evalkit.stats._measure import Coefficient
from evalkit.stats._rates import bounded_mean
from evalkit.stats._ratings import Pairable, pairable


class Ceiling(Frozen):
    """The agreement among a number of `people`, on the items that two of them rated.

    `agreement` is the share of pairs of their ratings that agree, averaged over items.
    """

    people: int
    agreement: Estimate
    alpha: Estimate


def people_agreement(
    ratings: Values,
    *,
    ordered: bool = False,
    tolerance: float = 0,
    clusters: Clusters = None,
    weights: ArrayLike | None = None,
) -> Ceiling:
    """For a table of items × people, in which None is missing. The options are those of a Crosstab."""
    items = pairable(as_array("ratings", ratings, dimensions=2), clusters)
    each = np.ones(len(items.codes)) if weights is None else np.asarray(weights, dtype=float)[items.kept]
    places = np.array(items.values, dtype=float) if ordered else np.arange(len(items.values))
    codes = without_raters(items.codes)
    columns, given = np.where(codes == MISSING, np.nan, places[codes]).T, (codes != MISSING).sum(axis=1)
    agreeing = sum(abs(a - b) <= tolerance for a, b in combinations(columns, 2))
    return Ceiling(
        people=int((items.codes != MISSING).any(axis=0).sum()),
        agreement=bounded_mean(agreeing / (given * (given - 1) / 2), items.clusters, 0.0, 1.0, each),
        alpha=items.why_undefined() or _alpha(items, ordered, each / each.mean()),
    )


def _alpha(items: Pairable, ordered: bool, weights: Floats) -> Estimate:
    item, person = np.nonzero(items.codes != MISSING)
    margin = np.bincount(items.codes[item, person], weights[item]).astype(float)
    distance = in_ranks(margin) if ordered else in_steps("nominal", len(margin))
    plain, pattern = patterns_of("alpha", distance, items.codes)
    counts, squares = (np.bincount(pattern, w).astype(float) for w in (weights, weights**2))
    unseen = np.full(len(margin), (weights**2).mean())
    patterns = Patterns("alpha", distance, plain.rows, counts, squares / counts, unseen)
    effect = design_effect(patterns.pulls[pattern] * weights, items.clusters)
    return Coefficient(patterns.value(), len(pattern), patterns, effect).estimate
