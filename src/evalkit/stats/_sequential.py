"""How sure one must be, when one may look after every item."""

import math
from functools import lru_cache
from itertools import count
from statistics import NormalDist

import numpy as np

HOPELESS = 0.05
_FALSE_PASSES = 0.05
_NORMAL = NormalDist()


@lru_cache
def sure_enough(first: int, last: int) -> float:
    """The chance that a judge on its threshold reaches in 5% of studies, looked at after every item.

    A z-score passes b at the first look with chance 1 − Φ(b), and first does so at a later size n with
    about b φ(b) exp(−0.583 b / √n) / 2n (Siegmund, Sequential Analysis, 1985).
    """
    log_sizes = np.linspace(math.log(first), math.log(last))

    def false_passes(b: float) -> float:
        later = float(np.exp(-0.583 * b / np.exp(log_sizes / 2)).mean()) * math.log(last / first)
        return _NORMAL.cdf(-b) + b * _NORMAL.pdf(b) * later / 2

    return next(_NORMAL.cdf(b / 100) for b in count(196) if false_passes(b / 100) <= _FALSE_PASSES)


def growth_to_decide(chance: float, needed: float) -> float:
    """How many times as large a study must be for `chance` to reach `needed`, or to become hopeless."""
    now = _NORMAL.inv_cdf(min(max(chance, 1e-6), 1 - 1e-6))
    return (_NORMAL.inv_cdf(needed if now > 0 else HOPELESS) / now) ** 2 if now else math.inf
