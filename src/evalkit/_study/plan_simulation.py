"""Imaginary studies, put through the rules of calibration.

Cells are those of gold × answer from the last to the first: on pass/fail, tp, fn, fp and tn.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalkit._scales import PASS_FAIL, Scale
from evalkit._study.calibration.rules import Assessment, Outcome
from evalkit._study.thresholds import Thresholds
from evalkit.stats._crosstab import Crosstab

STUDIES = 1000
FIRST_LOOK = 30


class End(NamedTuple):
    n: int
    outcome: Outcome
    settled: bool


def at_size(
    n: int, shares: Sequence[float], families: int, thresholds: Thresholds, scale: Scale
) -> list[End]:
    """Studies of `n` items each."""
    random = np.random.RandomState(n)
    studies = np.stack([random.multinomial(size, shares, STUDIES) for size in _spread(n, families)], axis=1)
    return [
        End(n, (found := _assess(s, families, thresholds, scale)).outcome, found.settled) for s in studies
    ]


def follow(shares: Sequence[float], families: int, thresholds: Thresholds, scale: Scale) -> list[End]:
    """Sequential studies, each grown by the items that its calibration asks for until it is decided."""
    random, ends = np.random.RandomState(0), []
    for _ in range(STUDIES):
        n, study = 0, np.zeros((families or 1, len(shares)), dtype=np.intp)
        more: int | None = min(FIRST_LOOK, thresholds.max_items or 0)
        while more:
            n += more
            study += [random.multinomial(size, shares) for size in _spread(n, families) - study.sum(axis=1)]
            found = _assess(study, families, thresholds, scale)
            more = found.more_items
        ends.append(End(n, found.outcome, found.outcome is not Outcome.VOID))
    return ends


@lru_cache(maxsize=8192)
def table_of(*cells: float, scale: Scale = PASS_FAIL) -> Crosstab:
    return scale.crosstab([], []).with_counts(cells[::-1])


def _spread(n: int, families: int) -> NDArray[np.intp]:
    parts = families or 1
    return n // parts + (np.arange(parts) < n % parts)


def _assess(
    study: NDArray[np.intp], families: int, thresholds: Thresholds, scale: Scale = PASS_FAIL
) -> Assessment:
    tables = {str(i): table_of(*cells, scale=scale) for i, cells in enumerate(study.tolist()[:families])}
    return Assessment(table_of(*study.sum(axis=0).tolist(), scale=scale), tables, thresholds)
