"""Pearson's correlation."""

import math

import numpy as np

from evalkit.stats._arguments import Clusters, Floats, Values, as_numbers, check_paired, cluster_codes
from evalkit.stats._clusters import design_effect
from evalkit.stats._estimate import Estimate, undefined
from evalkit.stats._rates import Z


def correlation(
    x: Values, y: Values, *, clusters: Clusters = None, weights: Floats | None = None
) -> Estimate:
    """Pearson's r with Fisher's interval, widened where the data are far from normal or clustered.

    Undefined with fewer than four items, or when either variable is constant.
    """
    a, b = as_numbers("x", x), as_numbers("y", y)
    check_paired(x=a, y=b)
    n, codes = len(a), cluster_codes(clusters, len(a))
    if n < 4:
        return undefined("there are fewer than 4 items", n)
    if any(np.ptp(v) <= 1e-12 * np.abs(v).max() for v in (a, b)):
        return undefined("one of the two gives every item the same value", n)

    order = np.lexsort((a, b))
    shares = np.full(n, 1 / n) if weights is None else weights[order] / weights.sum()
    a, b = (v[order] - shares @ v[order] for v in (a, b))
    a, b = (v / math.sqrt(shares @ v**2) for v in (a, b))
    value = float(np.clip(shares @ (a * b), -1, 1))
    pulls = (a * b - value * (a**2 + b**2) / 2) * shares * n
    # Fisher's z of a perfect correlation is infinite, so take one item in n to be unrelated.
    r = value if abs(value) < 1 - 1e-12 else value * (1 - 1 / n)
    variance = max(n * float(shares @ shares), float(pulls.var()) / (1 - r**2) ** 2) / (n - 3)
    margin = Z * math.sqrt(variance * design_effect(pulls, None if codes is None else codes[order]))
    low, high = (math.tanh(math.atanh(r) + side * margin) for side in (-1, 1))
    return Estimate(value=value, low=min(low, value), high=max(high, value), n=n)
