"""Differences: between two runs on the same cases, and between two estimates."""

import math

import numpy as np

from evalkit._values.errors import BadInputError
from evalkit.stats._arguments import Clusters, Codes, Floats, Values, as_numbers, check_paired, cluster_codes
from evalkit.stats._clusters import cluster_sums, design_effect
from evalkit.stats._estimate import Estimate, undefined
from evalkit.stats._measure import Rate
from evalkit.stats._rates import bounded_mean

_STEPS = 240  # halves, thirds, quarters, fifths and tenths of the largest change are all whole steps
_ENUMERATED = 100


def paired_difference(baseline: Values, candidate: Values, *, clusters: Clusters = None) -> Estimate:
    """The mean of `candidate − baseline`, with a one-sided `p_value` for a drop.

    Pass/fail scores get Newcombe's method 10 and McNemar's exact test. Graded scores get a score
    interval, on 0..1 or their own range if that is wider. With graded scores or clusters, the test
    flips the sign of each cluster's total change.

    Parameters
    ----------
    baseline, candidate
        Two runs' scores on the same cases, in the same order.
    clusters
        A name for each case. Cases that share one are not independent, which widens the interval.

    Returns
    -------
    Estimate
        Undefined when there are no cases.

    References
    ----------
    Newcombe, "Improved Confidence Intervals for the Difference Between Binomial Proportions Based on
    Paired Data", Statistics in Medicine, 1998.

    Examples
    --------
    >>> evalkit.stats.paired_difference([1, 1, 1, 1, 1, 0], [0, 0, 0, 0, 0, 0]).p_value
    0.03125
    """
    before, after = as_numbers("baseline", baseline), as_numbers("candidate", candidate)
    check_paired(baseline=before, candidate=after)
    codes = cluster_codes(clusters, len(before))
    if len(before) == 0:
        return undefined("there are no cases to compare", 0)
    changes, scores = after - before, np.concatenate([before, after, [0, 1]])
    if ((scores == 0) | (scores == 1)).all():
        estimate = _paired_rates(before, after, codes)
    else:
        span = float(np.ptp(scores))
        estimate = bounded_mean(changes, codes, -span, span)
    p_value = _sign_flip_test(changes if codes is None else cluster_sums(changes, codes))
    return estimate.model_copy(update={"p_value": p_value})


def difference(a: Estimate, b: Estimate) -> Estimate:
    """One estimate minus another, from independent samples.

    Parameters
    ----------
    a, b
        Two rates or means, such as two systems' true rates.

    Returns
    -------
    Estimate
        Of `a − b`; `n` is the sum of theirs. Undefined when either is.

    References
    ----------
    Newcombe, "Interval Estimation for the Difference Between Independent Proportions", Statistics in
    Medicine, 1998, method 10.

    Examples
    --------
    >>> found = evalkit.stats.difference(evalkit.stats.proportion(56, 70), evalkit.stats.proportion(48, 80))
    >>> round(found.low, 4), round(found.high, 4)
    (0.0524, 0.3339)
    """
    if not (isinstance(a, Estimate) and isinstance(b, Estimate)):
        raise BadInputError(f"a and b must be Estimates, not {type(a).__name__} and {type(b).__name__}.")
    return newcombe(a, b, 0.0)


def newcombe(a: Estimate, b: Estimate, correlation: float) -> Estimate:
    """`a − b`. Each end of its interval combines the two ends that lead there."""
    n, reason = a.n + b.n, a.reason or b.reason
    if a.value is None or a.low is None or a.high is None:
        return undefined(str(a.reason), n)
    if b.value is None or b.low is None or b.high is None:
        return undefined(str(b.reason), n)
    down, up = (
        math.sqrt(max(x**2 - 2 * correlation * x * y + y**2, 0))
        for x, y in ((a.value - a.low, b.high - b.value), (a.high - a.value, b.value - b.low))
    )
    value = a.value - b.value
    return Estimate(value=value, low=value - down, high=value + up, n=n, reason=reason)


def _paired_rates(before: Floats, after: Floats, clusters: Codes | None) -> Estimate:
    n, changes = len(before), after - before
    value, old, new = float(changes.mean()), float(before.mean()), float(after.mean())
    size = n / design_effect(changes - value, clusters)
    covariance = float((before * after).mean()) - old * new
    if covariance > 0:
        covariance = max(covariance - 0.5 / size, 0)
    spread = math.sqrt(old * (1 - old) * new * (1 - new))
    phi = covariance / spread if spread else 0.0

    first, second = (Rate(share, n, None, size).estimate for share in (new, old))
    return newcombe(first, second, phi).model_copy(update={"value": value, "n": n})


def _sign_flip_test(changes: Floats) -> float:
    """The chance of so little gain, if each change were as likely to have gone the other way."""
    from scipy.special import bdtr, ndtr

    changes = changes[np.abs(changes) > 1e-12]
    if len(changes) == 0:
        return 1.0
    # The rounding looks at sizes and not at signs, so the test keeps its level.
    sizes = np.maximum(np.rint(np.abs(changes) / np.abs(changes).max() * _STEPS), 1).astype(np.int64)
    sizes //= np.gcd.reduce(sizes)
    gain = int(sizes[changes > 0].sum())
    sizes.sort()
    if sizes[-1] == 1 and len(sizes) > _ENUMERATED:
        return float(bdtr(gain, len(sizes), 0.5))
    small, large = sizes[:-_ENUMERATED], sizes[-_ENUMERATED:]
    chances = np.zeros(large.sum() + 1)
    chances[0] = 0.5 ** len(large)
    for size, reach in zip(large.tolist(), (large.cumsum() + 1).tolist(), strict=True):
        chances[size:reach] += chances[: reach - size].copy()
    room = gain - np.arange(len(chances))
    # What is not enumerated is small beside the rest, and is summed as a normal variable.
    fits = ndtr((2 * room + 1 - small.sum()) / math.sqrt(small @ small)) if len(small) else room >= 0
    return min(float((chances * fits).sum()), 1.0)
