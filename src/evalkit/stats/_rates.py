"""Rates and mean scores."""

import math
from numbers import Real

import numpy as np

from evalkit._values.errors import BadInputError
from evalkit.stats._arguments import Clusters, Codes, Floats, Values, as_numbers, check_share, cluster_codes
from evalkit.stats._clusters import design_effect
from evalkit.stats._estimate import Estimate, undefined

Z = 1.959963984540054


def score_interval(mean: float, variance: float, n: float, low: float, high: float) -> tuple[float, float]:
    """Wilson's interval, extended to any values between `low` and `high`.

    Each end is tested with the variance that the data would have if enough of them moved to the
    bound on that side to shift the mean there. For 0 and 1 that variance is p(1 − p).
    """
    c = Z**2 / n

    def reach(room: float) -> float:
        if room <= 0:
            return 0.0
        b = c * (room - variance / room)
        return (b + math.sqrt(b**2 + 4 * (1 + c) * c * variance)) / (2 * (1 + c))

    return max(low, mean - reach(mean - low)), min(high, mean + reach(high - mean))


def wilson(share: float, n: float) -> tuple[float, float]:
    return score_interval(share, share * (1 - share), n, 0.0, 1.0)


def bounded_mean(
    values: Floats, clusters: Codes | None, low: float, high: float, weights: Floats | None = None
) -> Estimate:
    """The mean of values between `low` and `high`. Weighted ones are worth Kish's effective size."""
    if len(values) == 0:
        return undefined("there are no items", 0)
    weights = np.ones(len(values)) if weights is None else weights
    order = np.argsort(values)
    mean = float(np.clip(np.average(values[order], weights=weights[order]), values.min(), values.max()))
    variance = float(np.average((values[order] - mean) ** 2, weights=weights[order]))
    size = float(weights.sum() ** 2 / (weights @ weights)) / design_effect(
        weights * (values - mean), clusters
    )
    low, high = score_interval(mean, variance, size, low, high)
    return Estimate(value=mean, low=low, high=high, n=len(values))


def proportion(k: int, n: int, *, effective_n: float | None = None) -> Estimate:
    """The rate `k / n`, with Wilson's interval.

    Parameters
    ----------
    k, n
        The number of items that count, and of all items.
    effective_n
        For clustered items, the number of independent ones that they are worth.

    Returns
    -------
    Estimate
        Undefined when `n` is 0.

    References
    ----------
    Wilson, "Probable Inference, the Law of Succession, and Statistical Inference", JASA, 1927.

    Examples
    --------
    >>> round(evalkit.stats.proportion(0, 20).high, 4)
    0.1611
    """
    check_share(k, n)
    if n == 0:
        return undefined("there are no items", 0, k=0)
    if effective_n is not None and not (isinstance(effective_n, Real) and 0 < effective_n <= n):
        raise BadInputError(f"effective_n must be above 0 and at most n ({n}), not {effective_n!r}.")
    low, high = wilson(k / n, effective_n or n)
    return Estimate(value=k / n, low=low, high=high, n=n, k=k)


def effective_n(passed: Values, clusters: Clusters) -> float:
    """How many independent items these are worth: at most their number, and 0 only if there are none."""
    values = as_numbers("passed", passed)
    codes = cluster_codes(clusters, len(values))
    return len(values) / design_effect(values - values.mean(), codes) if len(values) else 0.0


def rate(passed: Values, *, clusters: Clusters = None) -> Estimate:
    """The share of true values, with Wilson's interval on the effective number of items."""
    values = as_numbers("passed", passed)
    if not np.isin(values, (0, 1)).all():
        raise BadInputError("passed must hold only true and false.")
    return proportion(int(values.sum()), len(values), effective_n=effective_n(values, clusters))


def mean_score(scores: Values, *, clusters: Clusters = None) -> Estimate:
    """The mean of scores in 0..1. On scores of 0 and 1 alone, the interval is Wilson's."""
    values = as_numbers("scores", scores)
    if ((values < 0) | (values > 1)).any():
        raise BadInputError("scores must lie in 0..1.")
    return bounded_mean(values, cluster_codes(clusters, len(values)), 0.0, 1.0)
