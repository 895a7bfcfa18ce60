"""What the labels of a drawn round say of its whole pool. Pure."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from evalkit._scales import PASS_FAIL, Point, Scale
from evalkit._study.criterion import Criterion
from evalkit._study.items import Draw, Item, PoolGroup
from evalkit._study.measure import NO_FAMILY
from evalkit._values.frozen import Frozen
from evalkit.stats import Estimate, proportion
from evalkit.stats._arguments import Floats
from evalkit.stats._rates import bounded_mean
from evalkit.stats._survey import Group, Survey, labels_without_a_judge
from evalkit.stats._true_rate import numbers_of

# A pass rate or a mean; on a scale without order, each answer's share.
Figure = Estimate | dict[str, Estimate]


class Labelled(NamedTuple):
    group: PoolGroup
    item: Item
    gold: Point


class Sample(NamedTuple):
    """A drawn round's hold-out items that have gold, and how many are `waiting` for it.

    `is_split` says that a dev share kept whole clusters out of it, and `same_scale` that the criterion
    had today's scale at the draw.
    """

    round: str | None
    draw: Draw
    criterion: Criterion
    labelled: Sequence[Labelled]
    waiting: int
    is_split: bool
    same_scale: bool = True


class TrueRate(Frozen):
    """What `n` items would get if all were labelled, as `labelled` of them are, beside what the judge gave.

    `pass_rate` is for pass/fail, and `mean` for ratings. `judged` is the judge's own pass rate or mean, or
    on other scales its own `shares`. It is null if no judge graded the items on this scale.
    """

    n: int
    labelled: int | None = None
    pass_rate: Estimate | None = None
    mean: Estimate | None = None
    shares: dict[str, Estimate] = {}
    judged: Figure | None = None

    @property
    def true(self) -> Figure:
        """In the form of `judged`."""
        return self.pass_rate or self.mean or self.shares


def by_category(figure: Figure | None) -> Mapping[str | None, Estimate]:
    """A pass rate or a mean is under None."""
    return {None: figure} if isinstance(figure, Estimate) else dict((figure or {}).items())


class PoolRate(TrueRate):
    """`labels_alone` counts the labels as they are, though a draw favours rare verdicts and small families.

    `labels_worth` is how many labels it would take, with no judge, to get as narrow an interval.
    """

    labels_alone: Figure | None = None
    labels_worth: int | None = None


class GroupLabels(PoolGroup):
    """How many of the group's labelled items have each point as their gold."""

    gold: dict[str, int]


class Pool(PoolRate):
    """The items that a pack was drawn from, by the verdicts of `judge` when it had this `identity`.

    The figures come from hold-out labels, whether or not the judge graduates, and can be worked out from
    `groups`. `families` has each family's pass rate, and `by_family` all of its figures. A calibration
    leaves `groups` empty until that judge is decided, since they would give away how it is doing.
    """

    judge: str | None
    identity: str | None
    families: dict[str, Estimate] = {}
    by_family: dict[str, PoolRate] = {}
    groups: tuple[GroupLabels, ...] = ()


def headline(scale: Scale) -> dict[str | None, Floats]:
    """What each point counts for in the scale's own figure, or in each of its shares."""
    if scale.ordered or scale == PASS_FAIL:
        return {None: numbers_of(scale.points)}
    return dict(zip(map(scale.word, scale.points), np.eye(len(scale.points)), strict=True))


class Surveyed(NamedTuple):
    """A pool's labels on a scale. If it `is_judged`, the groups' verdicts are points of that scale."""

    scale: Scale
    survey: Survey
    is_judged: bool

    @property
    def families(self) -> list[str]:
        names = sorted({str(group.family) for group in self.survey.groups})
        return [] if names == [NO_FAMILY] else names

    def rate(self, family: str | None = None) -> TrueRate:
        scale, part, groups = self.scale, self.survey.part(family), self._groups(family)
        each = zip(map(scale.word, scale.points), np.eye(len(scale.points)), strict=True)
        shares = {word: self.survey.estimate(values, part) for word, values in each}
        n = sum(group.size for group in groups)
        said = [sum(group.size for group in groups if group.verdict == point) for point in scale.points]
        return TrueRate(
            n=n,
            labelled=sum(len(group.gold) for group in groups),
            pass_rate=shares["pass"] if scale == PASS_FAIL else None,
            mean=self.survey.estimate(numbers_of(scale.points), part) if scale.ordered else None,
            shares=shares,
            judged=self._plain(said, n) if self.is_judged else None,
        )

    def pool_rate(self, family: str | None = None) -> PoolRate:
        rate, worth = self.rate(family), None
        gold = Counter(code for group in self._groups(family) for code in group.gold)
        widths = {of: (e.high or 0) - (e.low or 0) for of, e in by_category(rate.true).items()}
        if self.is_judged and gold and widths[widest := max(widths, key=widths.__getitem__)]:
            shares, values = self.survey.shares(self.survey.part(family)), headline(self.scale)[widest]
            worth = round(labels_without_a_judge(shares, values, widths[widest], rate.n))
        alone = self._plain([gold[code] for code in range(len(self.scale.points))], gold.total())
        return PoolRate(**dict(rate), labels_alone=alone, labels_worth=worth)

    def _groups(self, family: str | None) -> list[Group]:
        return [group for group in self.survey.groups if family in (None, group.family)]

    def _plain(self, counts: Sequence[int], n: int) -> Figure:
        """From each point's count among `n` items. The rest are no pass, and are left out of a mean."""
        if self.scale.ordered:
            points = np.arange(len(counts)).repeat(counts)
            return bounded_mean((values := numbers_of(self.scale.points))[points], None, *values[[0, -1]])
        shares = {
            self.scale.word(p): proportion(k, n) for p, k in zip(self.scale.points, counts, strict=True)
        }
        return shares["pass"] if self.scale == PASS_FAIL else shares


def surveyed(sample: Sample) -> Surveyed:
    draw, scale = sample.draw, sample.criterion.scale
    members: dict[PoolGroup, list[Labelled]] = {group: [] for group in draw.groups}
    for one in sample.labelled:
        members[one.group].append(one)
    groups = [
        Group(
            group.family or NO_FAMILY,
            group.verdict,
            group.size,
            [scale.code(one.gold) for one in own],
            # Items are drawn one by one, so clusters matter only where the split keeps whole ones out.
            [one.item.cluster for one in own] if sample.is_split else None,
        )
        for group, own in members.items()
    ]
    # By their spelling, since True equals 1.
    said = {repr(group.verdict) for group in groups if group.verdict is not None}
    is_judged = sample.same_scale and draw.criterion == sample.criterion.name
    is_judged &= bool(said) and said <= {*map(repr, scale.points)}
    return Surveyed(scale, Survey(groups, np.eye(len(scale.points))), is_judged)


def describe_pool(sample: Sample) -> Pool:
    found, scale = surveyed(sample), sample.criterion.scale
    by_family = {name: found.pool_rate(name) for name in found.families}
    gold = Counter((one.group, one.gold) for one in sample.labelled)
    return Pool(
        **dict(found.pool_rate()),
        judge=sample.draw.judge,
        identity=sample.draw.identity,
        families={name: rate.pass_rate for name, rate in by_family.items() if rate.pass_rate},
        by_family=by_family,
        groups=tuple(
            GroupLabels(**dict(group), gold={scale.word(point): gold[group, point] for point in scale.points})
            for group in sample.draw.groups
        ),
    )
