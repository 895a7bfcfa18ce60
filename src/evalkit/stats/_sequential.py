"""How sure one must be, when one may look after every item."""

import math
from functools import lru_cache
from statistics import NormalDist

HOPELESS = 0.05
_FALSE_PASSES = 0.05
_NORMAL = NormalDist()


@lru_cache
def sure_enough(growth: float) -> float:
    """The chance that a judge on its threshold reaches in 5% of studies, watched as they grow `growth` times.

    A z-score that is watched without a break passes b with a chance of about 1 − Φ(b) + b φ(b) ln(growth) / 2
    (Siegmund, Sequential Analysis, 1985, chapter 4). Fewer looks can only make that smaller.
    """
    scores = (step / 100 for step in range(196, 1000))
    return next(
        _NORMAL.cdf(b)
        for b in scores
        if _NORMAL.cdf(-b) + b * _NORMAL.pdf(b) * math.log(growth) / 2 <= _FALSE_PASSES
    )


def growth_to_decide(chance: float, needed: float) -> float:
    """How many times as large a study must be for `chance` to reach `needed`, or to become hopeless."""
    now = _NORMAL.inv_cdf(min(max(chance, 1e-6), 1 - 1e-6))
    return (_NORMAL.inv_cdf(needed if now > 0 else HOPELESS) / now) ** 2 if now else math.inf
