"""How many labels it takes for an interval to clear a threshold."""

import math
from functools import lru_cache
from typing import Literal

import numpy as np

from evalkit.stats._agreement import Patterns
from evalkit.stats._estimate import Estimate, reaches, undefined
from evalkit.stats._rates import wilson
from evalkit.stats._scales import Scale

Statistic = Literal["agreement", "kappa", "alpha"]

OUT_OF_REACH = 100_000
_PASS_FAIL = Scale("nominal", np.array([0.0, 1.0]))


@lru_cache(maxsize=4096)
def of_table(
    statistic: Statistic, tp: float, fn: float, fp: float, tn: float, design_effect: float = 1.0
) -> Estimate:
    """What the public functions give for gold against a judge, from the counts, which may be fractions."""
    n = tp + fn + fp + tn
    if n == 0 or (statistic != "agreement" and n in (tp, tn)):
        return undefined("there are not two classes", round(n))
    if statistic == "agreement":
        value = (tp + tn) / n
        low, high = wilson(value, n / design_effect)
    else:
        # In the order of `patterns_of`, so that each cell gets the same draws as it does there.
        rows, counts = (
            (np.array([[0, 0], [1, 0], [0, 1], [1, 1]]), np.array([tn, fn, fp, tp], dtype=float))
            if statistic == "kappa"
            else (np.array([[0, 0], [0, 1], [1, 1]]), np.array([tn, fn + fp, tp], dtype=float))
        )
        seen = counts > 0
        patterns = Patterns(
            "cohen" if statistic == "kappa" else "alpha", _PASS_FAIL, rows[seen], counts[seen]
        )
        value = patterns.value()
        low, high = patterns.interval(value, design_effect)
    return Estimate(value=value, low=low, high=high, n=round(n))


def labels_to_settle(
    statistic: Statistic,
    *,
    tp: float,
    fn: float,
    fp: float,
    tn: float,
    threshold: float,
    design_effect: float = 1.0,
) -> int | None:
    """About how many more items put the interval on one side of the threshold, if the shares stay as seen.

    0 if it is there already. None if the statistic is undefined, or if it takes more than 100,000.
    """
    n = tp + fn + fp + tn

    def settled_after(more: int) -> bool:
        growth = (n + more) / n
        estimate = of_table(statistic, tp * growth, fn * growth, fp * growth, tn * growth, design_effect)
        return estimate.value is not None and (
            reaches(estimate.low, threshold) or not reaches(estimate.high, threshold)
        )

    if n > 0 and settled_after(0):
        return 0
    if n == 0 or not settled_after(OUT_OF_REACH):
        return None
    too_few, enough = 0, OUT_OF_REACH
    while enough - too_few > max(1, enough // 20):
        middle = max(too_few + 1, math.isqrt(max(too_few, 1) * enough))
        too_few, enough = (too_few, middle) if settled_after(middle) else (middle, enough)
    return enough
