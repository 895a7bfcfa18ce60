"""Krippendorff's α."""

from typing import Literal, get_args

import numpy as np

from evalkit._values.errors import BadInputError
from evalkit.stats._agreement import patterns_of
from evalkit.stats._arguments import MISSING, Clusters, Values, as_array, as_numbers
from evalkit.stats._distance import Distance, in_ranks, in_steps
from evalkit.stats._estimate import Estimate
from evalkit.stats._ratings import LIBRARY_CELLS, Pairable, pairable, value_counts

Level = Literal["nominal", "ordinal", "interval", "ratio"]


def check_level(level: str) -> None:
    if level not in get_args(Level):
        raise BadInputError(f"level must be nominal, ordinal, interval or ratio, not {level!r}.")


def krippendorff_alpha(ratings: Values, *, level: Level = "nominal", clusters: Clusters = None) -> Estimate:
    """Krippendorff's α for any number of raters.

    Parameters
    ----------
    ratings
        A table of items × raters. None or NaN is missing.
    level
        "nominal", "ordinal", "interval" or "ratio". Above the nominal level, ratings must be numbers.
    clusters
        A name for each item. Items that share one are not independent, which widens the interval.

    Returns
    -------
    Estimate
        Of the items with two ratings or more. Undefined when there is none, or every rating is the same.

    References
    ----------
    Krippendorff, "Computing Krippendorff's Alpha-Reliability", 2011.

    Examples
    --------
    >>> ratings = [[1, 1, None], [2, 2, 3], [4, None, 4]]
    >>> round(evalkit.stats.krippendorff_alpha(ratings, level="interval").value, 3)
    0.912
    """
    check_level(level)
    items = pairable(as_array("ratings", ratings, dimensions=2), clusters)
    if level != "nominal":
        numbers = as_numbers(f"At the {level} level, ratings", items.values)
        if level == "ratio" and (numbers < 0).any():
            raise BadInputError(f"At the ratio level, ratings must be 0 or more, not {numbers.min():g}.")
    if nothing := items.why_undefined():
        return nothing
    distance, size = _distance(items, level), len(items.values)
    patterns, pattern_of_item = patterns_of("alpha", distance, items.codes)
    if len(items.codes) * size**2 > LIBRARY_CELLS:
        return patterns.estimate(patterns.value(), pattern_of_item, items.clusters)

    import krippendorff

    value = krippendorff.alpha(
        value_counts=value_counts(patterns.rows, patterns.counts, size),
        value_domain=distance.positions,
        level_of_measurement=level,
    )
    return patterns.estimate(float(value), pattern_of_item, items.clusters)


def _distance(items: Pairable, level: Level) -> Distance:
    if level == "nominal":
        return in_steps("nominal", len(items.values))
    if level == "ordinal":
        return in_ranks(np.bincount(items.codes[items.codes != MISSING]).astype(float))
    values = np.array(items.values, dtype=float)
    if level == "ratio":
        return Distance("ratio", values)
    return Distance("quadratic", (values - values[0]) / np.ptp(values))
