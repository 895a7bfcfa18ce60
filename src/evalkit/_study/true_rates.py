"""What the labels of a drawn round say of its whole pool. Pure."""

from collections.abc import Sequence
from typing import NamedTuple

from evalkit._scales import PASS_FAIL, Point
from evalkit._study.criterion import Criterion
from evalkit._study.items import Draw, Item, PoolGroup
from evalkit._study.measure import NO_FAMILY
from evalkit._values.frozen import Frozen
from evalkit.stats import Estimate
from evalkit.stats._true_rate import Group, PoolRate, pool_rates


class Labelled(NamedTuple):
    group: PoolGroup
    item: Item
    gold: Point


class Sample(NamedTuple):
    """A drawn round's hold-out items that have gold, and how many are `waiting` for it.

    `is_split` says that a dev share kept whole clusters out of it.
    """

    round: str | None
    draw: Draw
    criterion: Criterion
    labelled: Sequence[Labelled]
    waiting: int
    is_split: bool


class Pool(Frozen):
    """The `n` items that a pack was drawn from, by the verdicts of `judge` when it had this `identity`.

    `pass_rate` and `families` are true rates, from hold-out labels, whether or not the judge graduates.
    `judged` is the judge's raw rate, and `labels_worth` how many labels would give as narrow an
    interval with no judge. Only the pass/fail criterion that the judge graded has rates.
    """

    n: int
    judge: str
    identity: str
    pass_rate: Estimate | None = None
    families: dict[str, Estimate] = {}
    labels_worth: int | None = None
    judged: Estimate | None = None
    labels_alone: Estimate | None = None
    by_family: dict[str, PoolRate] = {}


def describe_pool(sample: Sample) -> Pool:
    draw, criterion = sample.draw, sample.criterion
    if draw.criterion != criterion.name or criterion.scale != PASS_FAIL:
        return Pool(n=draw.n, judge=draw.judge, identity=draw.identity)
    members: dict[object, list[Labelled]] = {group: [] for group in draw.groups}
    for one in sample.labelled:
        members[one.group].append(one)
    rates = pool_rates(
        [
            Group(
                group.family or NO_FAMILY,
                group.verdict,
                group.size,
                [bool(one.gold) for one in members[group]],
                # Items are drawn one by one, so clusters matter only where the split keeps whole ones out.
                [one.item.cluster for one in members[group]] if sample.is_split else None,
            )
            for group in draw.groups
        ]
    )
    named = any(group.family for group in draw.groups)
    by_family = {str(name): rate for name, rate in sorted(rates.families.items(), key=str) if named}
    families = {name: rate.pass_rate for name, rate in by_family.items()}
    return Pool(
        **dict(rates.overall),
        judge=draw.judge,
        identity=draw.identity,
        families=families,
        by_family=by_family,
    )
