"""How many drawn labels make a true rate's interval narrow enough."""

import math
from bisect import bisect_left
from statistics import NormalDist

import numpy as np

from evalkit._scales import Scale
from evalkit._study.true_rates import headline
from evalkit._values.frozen import Frozen
from evalkit.stats._arguments import Floats
from evalkit.stats._measure import OUT_OF_REACH
from evalkit.stats._rates import Z
from evalkit.stats._survey import labels_without_a_judge, reaches_of

POWER = 0.8


class ForWidth(Frozen):
    """The labels that narrow the true figure's interval to `width`: drawn, and with no judge."""

    width: float
    labels: int | None
    labels_alone: int


class ForDifference(ForWidth):
    """The labels for each of two systems at which a true `difference` is clear in 80% of studies."""

    difference: float


def for_width(scale: Scale, cells: Floats, width: float) -> ForWidth:
    """`cells` are the shares of gold × verdict. On categories, every share must be that narrow."""
    by_verdict = cells.T[cells.any(axis=0)]
    weights, figures = by_verdict.sum(axis=1), headline(scale).values()
    shares, drawn = by_verdict / weights[:, None], np.sqrt(weights) / np.sqrt(weights).sum()

    def is_enough(n: int) -> bool:
        return all(sum(reaches_of(weights, shares, n * drawn, values)) <= width for values in figures)

    needed = bisect_left(range(OUT_OF_REACH + 1), True, len(weights), key=is_enough)
    alone = max(labels_without_a_judge(cells.sum(axis=1), values, width) for values in figures)
    return ForWidth(
        width=width, labels=needed if needed <= OUT_OF_REACH else None, labels_alone=math.ceil(alone)
    )


def for_difference(scale: Scale, cells: Floats, difference: float) -> ForDifference:
    """An interval is 2 Z standard errors wide, and a difference of two has √2 times the error."""
    width = difference * math.sqrt(2) * Z / (Z + NormalDist().inv_cdf(POWER))
    return ForDifference(**dict(for_width(scale, cells, width)), difference=difference)
