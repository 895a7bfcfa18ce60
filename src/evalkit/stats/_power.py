"""How many labels it takes for an interval to clear a threshold."""

import math
from functools import lru_cache
from typing import Literal

import numpy as np

from evalkit.stats._agreement import Patterns
from evalkit.stats._distance import Distance
from evalkit.stats._estimate import Estimate, reaches, undefined
from evalkit.stats._rates import wilson

Statistic = Literal["agreement", "kappa", "alpha"]

OUT_OF_REACH = 100_000
_PASS_FAIL = Distance("nominal", np.array([0.0, 1.0]))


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

    def excess(size: float) -> float:
        """The log of the interval's reach towards the threshold over the distance to it, at that size."""
        e = of_table(statistic, tp * size / n, fn * size / n, fp * size / n, tn * size / n, design_effect)
        assert e.value is not None
        assert e.low is not None
        assert e.high is not None
        reach = e.value - e.low if reaches(e.value, threshold) else e.high - e.value
        return math.log(max(reach, 1e-9) / max(abs(e.value - threshold), 1e-12))

    now = of_table(statistic, tp, fn, fp, tn, design_effect)
    if now.value is None:
        return None
    if reaches(now.low, threshold) or not reaches(now.high, threshold):
        return 0
    # An interval narrows as 1/√n, or as 1/n near a bound, so a few secant steps on a log scale find it.
    size, over, slope = n, excess(n), 0.5
    for _ in range(6):
        previous, was_over = size, over
        size = min(max(size * math.exp(over / slope), n + 1), n + 2 * OUT_OF_REACH)
        if size == previous or abs(was_over) < 0.04:
            break
        over = excess(size)
        slope = min(max((was_over - over) / math.log(size / previous), 0.4), 1)
    return math.ceil(size - n) if size - n <= OUT_OF_REACH else None
