"""How far apart two ratings are, at each level of measurement."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from evalkit.stats._arguments import Codes, Floats

Metric = Literal["nominal", "linear", "quadratic", "ratio"]


@dataclass(frozen=True, eq=False)
class Distance:
    """A metric, and the position of each distinct rating, in rising order."""

    metric: Metric
    positions: Floats

    def between(self, first: Codes, second: Codes) -> Floats:
        if self.metric == "nominal":
            return np.not_equal(first, second).astype(float)
        a, b = self.positions[first], self.positions[second]
        if self.metric == "ratio":
            return ((a - b) / np.where(a + b == 0, 1, a + b)) ** 2
        return np.abs(a - b) if self.metric == "linear" else (a - b) ** 2

    def by_chance(self, shares: Floats) -> Floats:
        """Each rating's mean distance from one drawn by `shares`, a distribution in each column.

        The table of all distances is never held whole: it grows with the square of the distinct ratings.
        """
        if self.metric == "nominal":
            return 1 - shares
        if self.metric == "quadratic":
            squares = (self.positions[:, None] - self.positions @ shares) ** 2
            return np.asarray(squares + (squares * shares).sum(axis=0))
        codes = np.arange(len(self.positions))
        blocks = np.array_split(codes, 1 + len(codes) ** 2 // 1_000_000)
        return np.concatenate([self.between(block[:, None], codes) @ shares for block in blocks])


@lru_cache(maxsize=8)
def in_steps(metric: Metric, size: int) -> Distance:
    """Ratings that lie one step apart."""
    return Distance(metric, np.arange(size, dtype=float))


def in_ranks(counts: Floats) -> Distance:
    """Krippendorff's ordinal distance, which is the interval distance between mid-ranks."""
    return Distance("quadratic", (counts.cumsum() - counts / 2) / counts.sum())
