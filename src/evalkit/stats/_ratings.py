"""A table of ratings, cut down to the items that say something about agreement."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalkit.stats._arguments import MISSING, Clusters, Codes, cluster_codes, encode
from evalkit.stats._estimate import Estimate, undefined

# The libraries build dense tables of ratings against ratings. Past this many cells, our own sums take over.
LIBRARY_CELLS = 1_000_000


@dataclass(frozen=True)
class Pairable:
    """The items with at least two ratings. `codes` are places in `values`; `kept` marks them among all."""

    codes: Codes
    values: list[Any]
    clusters: Codes | None
    kept: NDArray[np.bool_]

    def why_undefined(self) -> Estimate | None:
        if len(self.codes) == 0:
            return undefined("no item has two ratings", 0)
        if len(self.values) == 1:
            return undefined(
                "every rating is the same, so agreement cannot be told from chance", len(self.codes)
            )
        return None


def pairable(ratings: NDArray[Any], clusters: Clusters) -> Pairable:
    codes, values = encode(ratings)
    groups = cluster_codes(clusters, len(codes))
    if codes.shape[1] >= 2 and (codes != MISSING).all():
        return Pairable(codes, values, groups, np.ones(len(codes), dtype=bool))
    kept = (codes != MISSING).sum(axis=1) >= 2
    codes = codes[kept]
    used = np.unique(codes[codes != MISSING])
    codes = np.where(codes == MISSING, MISSING, np.searchsorted(used, codes))
    return Pairable(codes, [values[code] for code in used], None if groups is None else groups[kept], kept)


def value_counts(rows: Codes, counts: NDArray[Any], size: int) -> Codes:
    """Items × distinct ratings: how many raters gave each."""
    return np.repeat((rows[:, :, None] == np.arange(size)).sum(axis=1), counts.astype(np.intp), axis=0)
