"""What a few labels say of a whole pool that a judge has graded: any share, mean or difference."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, compress

import numpy as np
from numpy.typing import NDArray

from evalkit.stats._arguments import Floats, cluster_codes, encode
from evalkit.stats._clusters import design_effect
from evalkit.stats._draws import lower_end, share_draws, upper_end
from evalkit.stats._estimate import Estimate, undefined
from evalkit.stats._paired import newcombe
from evalkit.stats._rates import Z

# Imaginary labels: those against an end, shared among the verdicts, and those like the whole pool's.
_ADVERSE, _TYPICAL = 0.6, 0.5
_FEW_LABELS = 10
_REASONS = (
    "there is no label here, so the figure is borrowed from other groups, and its interval is very wide",
    f"there are under {_FEW_LABELS} labels, so the interval is wide",
    "the items with one of the judge's verdicts have no label in their group, so they are estimated from "
    "the other labels, and the interval is widened to allow for that",
)
_VERDICTS = {"True": "the verdict pass", "False": "the verdict fail", "None": "a missing verdict"}


@dataclass(frozen=True)
class Group:
    """The `size` items of a pool with one family and one verdict, and the `gold` of a random few, as codes.

    Items that are drawn one by one make clusters harmless. Name the labelled items' `clusters` if whole
    clusters were chosen or kept out.
    """

    family: Hashable
    verdict: Hashable
    size: int
    gold: Sequence[int]
    clusters: Sequence[Hashable] | None = None


class Survey:
    """A pool's groups. A code of gold is a row of `answers`, which gives its share of each point.

    A verdict with no label leaves a figure undefined, unless such verdicts are at most a `spare` share of
    the pool. Every figure is the mean of some `values`, one for each point.
    """

    def __init__(self, groups: Sequence[Group], answers: Floats, spare: float = 0.0) -> None:
        # In an order of their own, so that the order of the items cannot change a result.
        self.groups = groups = sorted(groups, key=lambda group: (repr(group.verdict), repr(group.family)))
        self._answers, self._sizes = answers, np.array([group.size for group in groups], dtype=float)
        self._labels = np.array([len(group.gold) for group in groups], dtype=np.intp)
        self._verdict, _ = encode(np.array([repr(group.verdict) for group in groups], dtype=object))
        family, _ = encode(np.array([repr(group.family) for group in groups], dtype=object))
        self._gold = np.fromiter(chain.from_iterable(group.gold for group in groups), np.intp)
        self._group = np.arange(len(groups)).repeat(self._labels)
        self._clusters = None
        if any(group.clusters for group in groups):
            names = chain.from_iterable(group.clusters or [None] * len(group.gold) for group in groups)
            self._clusters = cluster_codes(names, len(self._gold))
        counts = np.bincount(self._group * len(answers) + self._gold, None, len(groups) * len(answers))
        self._shares = counts.reshape(-1, len(answers)) @ answers / np.maximum(self._labels, 1)[:, None]
        self._unknown = ~np.isin(self._verdict, self._verdict[self._labels > 0])
        # Groups with no label may all be off one way: those whose verdict has none (0), or a family's.
        self._doubt = (family + 1) * ~self._unknown
        for bare in np.flatnonzero(self._labels == 0) if len(self._gold) else ():
            lenders = (self._labels > 0) & ((self._verdict == self._verdict[bare]) | self._unknown[bare])
            self._shares[bare] = np.average(self._shares[lenders], 0, self._sizes[lenders])
        self._unknown &= self._sizes @ self._unknown > spare * self._sizes.sum()

    def part(self, family: Hashable) -> NDArray[np.bool_]:
        """The groups of a family, or of all if that is None."""
        return np.array([family in (None, group.family) for group in self.groups])

    def shares(self, part: NDArray[np.bool_]) -> Floats:
        return np.asarray(np.average(self._shares, 0, self._sizes * part))

    def estimate(self, values: Floats, part: NDArray[np.bool_] | bool = True) -> Estimate:
        sizes, labels = self._sizes * part, int((self._labels * part).sum())
        if not (total := int(sizes.sum())):
            return undefined("there are no items", 0)
        if (unknown := np.flatnonzero(sizes * self._unknown)).size:
            said = repr(self.groups[unknown[0]].verdict)
            return undefined(f"no item with {_VERDICTS.get(said, f'the verdict {said}')} has a label", labels)
        means, bare = self._shares @ values, sizes * (self._labels == 0) / total
        value = float(np.clip(sizes @ means / total, values.min(), values.max()))
        reaches = self._reaches(values, sizes * (self._labels > 0)) if labels else (0.0, 0.0)
        # Items that no label stands for may all lie at the worst point, or all at the best.
        down, up = (
            abs(unseen) + math.hypot(reach * (1 - bare.sum()), *borrowed)
            for reach, bound in zip(reaches, (values.min(), values.max()), strict=True)
            for unseen, *borrowed in [np.bincount(self._doubt, bare * (means - bound))]
        )
        causes = (not labels, labels < _FEW_LABELS, bare.any())
        reason = next(compress(_REASONS, causes), None)
        low, high = max(value - down, values.min()), min(value + up, values.max())
        return Estimate(value=value, low=low, high=high, n=labels, reason=reason)

    def differences(
        self, values: Floats, families: Sequence[Hashable]
    ) -> dict[tuple[Hashable, Hashable], Estimate]:
        """Each family's figure minus each later one's. Labels in the same clusters tend to err alike."""
        parts = [self.part(family) for family in families]
        found, alike = [self.estimate(values, part) for part in parts], np.zeros((len(parts), len(parts)))
        if self._clusters is not None and parts:
            clusters = np.unique(self._clusters, return_inverse=True)[1]
            pulls = np.array([np.bincount(clusters, self._pulls(values, self._sizes * p)) for p in parts])
            pulls = pulls / np.maximum(np.linalg.norm(pulls, axis=1, keepdims=True), 1e-9)
            # One cluster's worth may be luck, and labels chosen one by one meet in clusters by chance.
            doubt = (pulls**4).sum(axis=1) + [self._labels[p].sum() / self._sizes[p].sum() for p in parts]
            alike = pulls @ pulls.T
            alike -= np.clip(alike, 0, np.maximum.outer(doubt, doubt))
        return {
            (families[a], families[b]): newcombe(found[a], found[b], float(alike[a, b]))
            for a, b in combinations(range(len(parts)), 2)
        }

    def _reaches(self, values: Floats, sizes: Floats) -> tuple[float, float]:
        """Each verdict's groups count as one, since a label or two in each could not show their spread."""
        members = np.equal.outer(np.unique(self._verdict[sizes > 0]), self._verdict) * sizes
        totals, labels = members.sum(axis=1), np.maximum(self._labels, 1)
        # Kish's effective size. A label counts for more as its group is used up, though never for all.
        worth = totals**2 / (members**2 @ (1 / labels / (1 + labels / self._sizes)))
        if self._clusters is not None:
            own = sizes[self._group] > 0
            worth = worth / design_effect(self._pulls(values, sizes)[own], self._clusters[own])
        return reaches_of(totals / totals.sum(), members @ self._shares / totals[:, None], worth, values)

    def _pulls(self, values: Floats, sizes: Floats) -> Floats:
        """How far each label lies from its verdict's mean, times the items that it stands for."""
        totals, sums = (np.bincount(self._verdict, sizes * x) for x in (1, self._shares @ values))
        means = (sums / np.maximum(totals, 1))[self._verdict]
        each = sizes / np.maximum(self._labels, 1)
        return np.asarray(((self._answers @ values)[self._gold] - means[self._group]) * each[self._group])


def reaches_of(weights: Floats, shares: Floats, labels: Floats, values: Floats) -> tuple[float, float]:
    """How far the interval of a mean reaches down and up.

    Each verdict has a weight in the pool, a row of `shares` of the points, and is worth some `labels`. On
    two points, each verdict has Jeffreys' Beta distribution. On more, halves for every verdict would
    outweigh a rare point, so each end has imaginary labels that widen only that end.
    """
    pool = weights @ shares
    if len(values) == 2:
        rates = [share_draws(2 * n, min(row[1], 1), labels[n]) for n, row in enumerate(shares)]
        errors = (weights @ rates - pool[1]) * (values[1] - values[0])
        return max(-lower_end(errors), 0.0), max(upper_end(errors), 0.0)
    seen = shares * labels[:, None] + _TYPICAL * np.outer(1 - weights, pool)

    def reach(x: Floats) -> float:
        towards = x - x.min()
        counts = seen + _ADVERSE * np.outer(weights, towards / towards.sum())
        chances = counts / counts.sum(axis=1, keepdims=True)
        gaps = x - (chances @ x)[:, None]
        variance = weights**2 @ ((chances * gaps**2).sum(axis=1) / labels) + 1e-30
        third = weights**3 @ (2 * (chances * gaps**3).sum(axis=1) / labels / (labels + 1))
        # Wilson and Hilferty's percentile for this skew. Beyond these limits it would turn back.
        skew = min(max(third / variance**1.5, -1.5), 3)
        bend = skew * (Z - skew / 6) / 6
        end = weights @ chances @ x + math.sqrt(variance) * (Z - skew / 6) * (1 + bend + bend**2 / 3)
        return max(float(min(end, x.max()) - pool @ x), 0.0)

    return reach(-values), reach(values)


def labels_without_a_judge(shares: Floats, values: Floats, width: float, pool: float = math.inf) -> float:
    """How many labels alone give an interval this wide: Wilson's for a share, else the normal one."""
    variance = float(shares @ (values - shares @ values) ** 2)
    size = 4 * Z**2 * variance / width**2
    if {*values} == {0, 1}:
        size = size / 2 + Z**2 * (math.sqrt(4 * variance**2 + width**2 * (1 - 4 * variance)) / width**2 - 1)
    # As in a survey, n labels of a pool count for n (1 + n / pool).
    return min(2 * size / (1 + math.sqrt(1 + 4 * size / pool)), pool)
