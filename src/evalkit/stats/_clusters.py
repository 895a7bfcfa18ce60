"""How much less a sample says when its items come in clusters."""

import numpy as np

from evalkit.stats._arguments import Codes, Floats


def cluster_sums(values: Floats, clusters: Codes) -> Floats:
    """Each cluster's total. Both the terms and the totals are sorted, so that order cannot show."""
    order = np.argsort(values)
    sums = np.bincount(clusters[order], values[order])[np.bincount(clusters) > 0]
    return np.sort(sums).astype(float)


def design_effect(residuals: Floats, clusters: Codes | None) -> float:
    """How many items count as one: from 1 if they are independent, to a whole cluster if they are copies.

    `residuals` are the items' pulls on the statistic, which sum to 0.
    """
    if clusters is None or len(clusters) == 0:
        return 1.0
    sizes = np.bincount(clusters)
    n, groups = len(clusters), int(np.count_nonzero(sizes))
    worst = float(sizes @ sizes) / n
    squares = np.sort(residuals**2)
    if groups in (1, n) or squares[-1] < 1e-24:
        return worst

    from scipy.special import stdtrit

    between = (cluster_sums(residuals, clusters) ** 2).sum() * groups / (groups - 1)
    within = squares.sum() * n / (n - 1)
    # A few failures cannot show that failures are independent, so one more is taken to be clustered.
    doubt = (squares**2).sum() / squares.sum()
    # The variance is itself estimated from few clusters (Korn and Graubard's adjustment).
    few = (stdtrit(groups - 1, 0.975) / stdtrit(n - 1, 0.975)) ** 2
    return float(np.clip(few * (between + worst * doubt) / (within + doubt), 1, worst))
