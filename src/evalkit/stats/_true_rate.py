"""The true pass rate of a pool, from a judge's verdicts on all of it and labels on some."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalkit._values.errors import BadInputError
from evalkit._values.frozen import Frozen
from evalkit.stats._arguments import Values, as_array, check_paired, cluster_codes, is_missing
from evalkit.stats._clusters import design_effect
from evalkit.stats._draws import lower_end, share_draws, upper_end
from evalkit.stats._estimate import Estimate, undefined
from evalkit.stats._rates import Z, proportion, wilson

_LABELS = {True: True, False: False, "pass": True, "fail": False}


@dataclass(frozen=True)
class Group:
    """The `size` items of a pool with one family and one verdict, and the `gold` of a random few.

    A random draw makes clusters harmless. Name the labelled items' `clusters` only if whole clusters
    were kept out of it, as a dev share does.
    """

    family: Hashable
    verdict: Hashable
    size: int
    gold: Sequence[bool]
    clusters: Sequence[Hashable] | None = None


class PoolRate(Frozen):
    """The true `pass_rate` of `n` items, beside the share of them that the judge passed, `judged`.

    `labels_alone` is the interval that as many labels would give with no judge, and `labels_worth`
    how many labels it would take, with no judge, to make it as narrow as `pass_rate`'s.
    """

    n: int
    pass_rate: Estimate
    judged: Estimate
    labels_alone: Estimate
    labels_worth: int | None


@dataclass(frozen=True)
class PoolRates:
    """`borrowed` are the groups with no label, which took the pass rate of their verdict."""

    overall: PoolRate
    families: dict[Hashable, PoolRate]
    borrowed: list[Group]


def true_rate(verdicts: Values, labels: Values, *, strata: Values | None = None) -> Estimate:
    """The share of some items that would pass if all were labelled, from a judge and a few labels.

    Each verdict's pass rate is estimated from its labelled items, and weighted by its share of all
    items. The result holds however poor the judge is; a good one makes the interval narrower.

    Parameters
    ----------
    verdicts
        The judge's verdict on every item, such as True or False. None, for a fault, is a verdict of its own.
    labels
        For each item True or False ("pass" or "fail"), or None if it has no label. The labelled items
        must be a random sample within each stratum and verdict; their number may differ freely between those.
    strata
        Each item's stratum, if some strata were sampled more heavily than others.

    Returns
    -------
    Estimate
        Of these items' pass rate; `n` counts the labels. Undefined when a verdict has no label. Where
        only one stratum's share of it has none, it takes the verdict's rate, and `reason` says so.

    References
    ----------
    The stratified estimator, with Kish's effective sample size (Kish, Survey Sampling, 1965).

    Examples
    --------
    >>> verdicts = [True] * 800 + [False] * 200
    >>> labels = [True] * 18 + [False] * 2 + [None] * 780 + [True] * 2 + [False] * 8 + [None] * 190
    >>> round(evalkit.stats.true_rate(verdicts, labels).value, 2)
    0.76
    """
    said, gold = as_array("verdicts", verdicts), as_array("labels", labels)
    where = np.zeros(len(said)) if strata is None else as_array("strata", strata)
    check_paired(verdicts=said, labels=gold)
    check_paired(verdicts=said, strata=where)
    tally = Counter(zip(where.tolist(), said.tolist(), gold.tolist(), strict=True))
    sizes: Counter[tuple[Hashable, Hashable]] = Counter()
    labelled: dict[tuple[Hashable, Hashable], list[bool]] = defaultdict(list)
    for row, times in tally.items():
        stratum, verdict, label = (None if is_missing(cell) else cell for cell in row)
        sizes[stratum, verdict] += times
        if label in _LABELS:
            labelled[stratum, verdict] += [_LABELS[label]] * times
        elif label is not None:
            raise BadInputError(f"labels must hold only True, False and None, not {label!r}.")
    groups = [Group(*key, size, labelled[key]) for key, size in sizes.items()]
    return estimate_of(groups, groups)


def pool_rates(groups: Sequence[Group]) -> PoolRates:
    """The true pass rate overall and in each family. A pass is the verdict True."""
    return PoolRates(
        overall=_pool_rate(groups, groups),
        families={name: _pool_rate(part, groups) for name, part in _by("family", groups).items()},
        borrowed=[group for group in groups if not group.gold],
    )


def _pool_rate(part: Sequence[Group], pool: Sequence[Group]) -> PoolRate:
    n, true = sum(group.size for group in part), estimate_of(part, pool)
    alone, worth = undefined("there are no labels", 0) if not true.n else true, None
    if true.n and true.value is not None and true.low is not None and true.high is not None:
        low, high = wilson(true.value, true.n)
        alone = Estimate(value=true.value, low=low, high=high, n=true.n)
        worth = round(wilson_size(true.value, true.high - true.low))
    judged = proportion(sum(group.size for group in part if group.verdict is True), n)
    return PoolRate(n=n, pass_rate=true, judged=judged, labels_alone=alone, labels_worth=worth)


def wilson_size(share: float, width: float) -> float:
    """The number of items at which Wilson's interval is this wide."""
    variance = share * (1 - share)
    root = math.sqrt(4 * variance**2 + width**2 * (1 - 4 * variance))
    return Z**2 * ((2 * variance + root) / width**2 - 1)


def labels_for_width(verdicts: Sequence[tuple[float, float]], width: float, most: int) -> int | None:
    """The labels that a drawn pack typically needs, given each verdict's share of the pool and pass rate."""
    roots = sum(math.sqrt(share) for share, _ in verdicts)

    def is_enough(n: int) -> bool:
        _, low, high = combined([(share, rate, n * math.sqrt(share) / roots) for share, rate in verdicts])
        return high - low <= width

    needed = bisect_left(range(most + 1), True, len(verdicts), key=is_enough)
    return needed if needed <= most else None


def _by(field: str, groups: Sequence[Group]) -> dict[Any, list[Group]]:
    """In an order of their own, so that the order of the items cannot change a result."""
    found = defaultdict(list)
    for group in sorted(groups, key=lambda g: (repr(g.verdict), repr(g.family))):
        found[getattr(group, field)].append(group)
    return found


def estimate_of(part: Sequence[Group], pool: Sequence[Group]) -> Estimate:
    """One Beta draw for each verdict. One for each group would let the priors outweigh a few labels."""
    total, labels = sum(group.size for group in part), sum(len(group.gold) for group in part)
    if not total:
        return undefined("there are no items", 0)
    shares = []
    lenders = _by("verdict", [group for group in pool if group.gold])
    for verdict, groups in _by("verdict", part).items():
        if verdict not in lenders:
            return undefined(f"no item with the verdict {verdict!r} has a label", labels)
        shares.append((sum(group.size for group in groups) / total, *_with_loans(groups, lenders[verdict])))
    value, low, high = combined(shares)
    reason = None
    if bare := sum(group.size for group in part if not group.gold):
        reason = f"{bare:,} of {total:,} items are in groups with no label, and take their verdict's rate"
    return Estimate(value=value, low=low, high=high, n=labels, reason=reason)


def combined(verdicts: Sequence[tuple[float, float, float]]) -> tuple[float, float, float]:
    """The rate and its ends, from each verdict's share of the pool, pass rate and effective labels."""
    value = min(sum(share * rate for share, rate, _ in verdicts), 1.0)
    draws = np.sum(
        [share * share_draws(2 * i, rate, size) for i, (share, rate, size) in enumerate(verdicts)], axis=0
    )
    return value, min(lower_end(draws), value), min(max(upper_end(draws), value), 1.0)


def _with_loans(groups: Sequence[Group], lenders: Sequence[Group]) -> tuple[float, float]:
    """The pass rate of one verdict's groups, and how many independent labels it is worth."""
    total, own = sum(group.size for group in groups), [group for group in groups if group.gold]
    bare = [group.size / total for group in groups if not group.gold]
    parts = [
        (share, *_weighted(some))
        for share, some in ((1 - sum(bare), own), (sum(bare), lenders))
        if share and some
    ]
    error = sum(share / math.sqrt(size) for share, _, size in parts)
    # A group that borrows may be unlike the rest, by as much as one item can be.
    return min(sum(share * rate for share, rate, _ in parts), 1.0), 1 / (error**2 + sum(s**2 for s in bare))


def _weighted(groups: Sequence[Group]) -> tuple[float, float]:
    sizes, labels = np.array([(group.size, len(group.gold)) for group in groups]).T
    rate = float(np.average([sum(group.gold) / len(group.gold) for group in groups], weights=sizes))
    size = float(sizes.sum() ** 2 / (sizes**2 / labels).sum())
    if any(group.clusters for group in groups):
        names = [name for group in groups for name in group.clusters or [None] * len(group.gold)]
        pulls = (np.concatenate([group.gold for group in groups]) - rate) * (sizes / labels).repeat(labels)
        size /= design_effect(pulls, cluster_codes(names, len(names)))
    return rate, size
