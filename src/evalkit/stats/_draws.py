"""Random weights that are the same on every run."""

from functools import lru_cache

import numpy as np

from evalkit.stats._arguments import Floats

DRAWS = 4000


@lru_cache(maxsize=512)
def gamma_draws(stream: int, shape: float) -> Floats:
    """Gamma variates. Divided by their sum, those of several streams are draws from a Dirichlet."""
    # NumPy promises that RandomState's output will never change; it does not promise so of Generator.
    draws = np.random.RandomState(np.random.PCG64(stream)).standard_gamma(shape, DRAWS)
    draws.flags.writeable = False
    return draws


def share_draws(stream: int, share: float, size: float) -> Floats:
    """Beta variates for a share seen in `size` items, with ½ added to each count. They take two streams."""
    yes, no = gamma_draws(stream, share * size + 0.5), gamma_draws(stream + 1, (1 - share) * size + 0.5)
    return yes / (yes + no)


def lower_end(draws: Floats) -> float:
    """The 2.5th percentile."""
    place = DRAWS // 40 - 1
    return float(np.partition(draws, place)[place])


def upper_end(draws: Floats) -> float:
    return -lower_end(-draws)
