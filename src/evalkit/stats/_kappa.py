"""Cohen's and Fleiss' κ."""

from collections.abc import Hashable, Iterable
from numbers import Real
from typing import Literal

import numpy as np

from evalkit._values.errors import BadInputError
from evalkit.stats._agreement import patterns_of
from evalkit.stats._arguments import Clusters, Values, as_array, check_paired
from evalkit.stats._distance import in_steps
from evalkit.stats._estimate import Estimate
from evalkit.stats._ratings import LIBRARY_CELLS, pairable, value_counts


def cohen_kappa(
    a: Values,
    b: Values,
    *,
    weights: Literal["linear", "quadratic"] | None = None,
    categories: Iterable[Hashable] | None = None,
    clusters: Clusters = None,
) -> Estimate:
    """Cohen's κ for two raters, over the items that both rated.

    Parameters
    ----------
    a, b
        Each rater's rating of every item. None or NaN is missing.
    weights
        "linear" or "quadratic", to count a disagreement by its steps along the scale.
    categories
        The whole scale, in order. Without it, the scale is the numbers that were used.
    clusters
        A name for each item. Items that share one are not independent, which widens the interval.

    Returns
    -------
    Estimate
        Undefined when no item has both ratings, or when every rating is the same.

    References
    ----------
    Cohen, "A Coefficient of Agreement for Nominal Scales", 1960, and "Weighted Kappa", 1968.

    Examples
    --------
    >>> a, b = [1, 2, 5, 5, 1, 2], [2, 1, 5, 2, 1, 5]
    >>> round(evalkit.stats.cohen_kappa(a, b, weights="quadratic", categories=range(1, 6)).value, 4)
    0.4231
    """
    if not (weights is None or (isinstance(weights, str) and weights in ("linear", "quadratic"))):
        raise BadInputError(f'weights must be "linear", "quadratic" or None, not {weights!r}.')
    first, second = as_array("a", a), as_array("b", b)
    check_paired(a=first, b=second)
    items = pairable(np.column_stack([first, second]), clusters)
    codes, size = items.codes, len(items.values)
    if categories is not None:
        declared = list(categories)
        codes, size = np.array(_places(items.values, declared), dtype=np.intp)[codes], len(declared)
    elif weights and not all(isinstance(value, Real) for value in items.values):
        raise BadInputError("Weighted κ on ratings that are not numbers needs categories, in order.")
    if nothing := items.why_undefined():
        return nothing

    patterns, pattern_of_item = patterns_of("cohen", in_steps(weights or "nominal", size), codes)
    if size**2 > LIBRARY_CELLS:
        return patterns.estimate(patterns.value(), pattern_of_item, items.clusters)

    from statsmodels.stats.inter_rater import cohens_kappa

    table = np.zeros((size, size))
    table[tuple(patterns.rows.T)] = patterns.counts
    value = float(cohens_kappa(table, wt=weights, return_results=False))
    return patterns.estimate(value, pattern_of_item, items.clusters)


def _places(values: list[Hashable], categories: list[Hashable]) -> list[int]:
    places = {category: place for place, category in enumerate(categories)}
    if len(places) != len(categories):
        raise BadInputError(f"categories must name each category once, not {categories!r}.")
    for value in values:
        if value not in places:
            raise BadInputError(f"The rating {value!r} is not among the categories {categories!r}.")
    return [places[value] for value in values]


def fleiss_kappa(ratings: Values, *, clusters: Clusters = None) -> Estimate:
    """Fleiss' κ for any number of raters. Every item counts alike, however many ratings it has.

    Parameters
    ----------
    ratings
        A table of items × raters. None or NaN is missing.
    clusters
        A name for each item. Items that share one are not independent, which widens the interval.

    Returns
    -------
    Estimate
        Of the items with two ratings or more. Undefined when there is none, or every rating is the same.

    References
    ----------
    Fleiss, "Measuring Nominal Scale Agreement Among Many Raters", Psychological Bulletin, 1971.

    Examples
    --------
    >>> round(evalkit.stats.fleiss_kappa([["a", "a", "a"], ["b", "b", "b"], ["a", "a", "b"]]).value, 2)
    0.55
    """
    items = pairable(as_array("ratings", ratings, dimensions=2), clusters)
    if nothing := items.why_undefined():
        return nothing
    size = len(items.values)
    patterns, pattern_of_item = patterns_of("fleiss", in_steps("nominal", size), items.codes)
    if np.ptp(patterns.ratings) > 0 or len(items.codes) * size > LIBRARY_CELLS:
        return patterns.estimate(patterns.value(), pattern_of_item, items.clusters)

    from statsmodels.stats import inter_rater

    value = float(inter_rater.fleiss_kappa(value_counts(patterns.rows, patterns.counts, size)))
    return patterns.estimate(value, pattern_of_item, items.clusters)
