"""From a drawn pack back to its pool: each item's weight, and the pool's true pass rate."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import islice

from evalkit._scales import PASS_FAIL, Point
from evalkit._study.calibration.result import Pool
from evalkit._study.calibration.statistics import NO_FAMILY
from evalkit._study.criterion import Criterion
from evalkit._study.study import Study
from evalkit._values.wording import count
from evalkit.stats._allocation import draw_order
from evalkit.stats._true_rate import Group, pool_rates


def weights(study: Study, labelled: Collection[str]) -> dict[str, float]:
    """How many items of the pool each stands for. A group with no label goes to its verdict's others."""
    if study.draw is None:
        return dict.fromkeys(labelled, 1.0)
    taken = Counter(study.drawn[key] for key in labelled)
    whole: Counter[object] = Counter()
    covered: Counter[object] = Counter()
    for group in study.draw.groups:
        whole[group.verdict] += group.size
        covered[group.verdict] += group.size * (group in taken)
    each = {g: g.size / n * whole[g.verdict] / covered[g.verdict] for g, n in taken.items()}
    return {key: each[study.drawn[key]] for key in labelled}


def family_shares(study: Study, max_items: int) -> dict[str, float] | None:
    """Each family's share of the labels that a draw gives in the end."""
    if study.draw is None or not any(group.family for group in study.draw.groups):
        return None
    groups, size = study.draw.groups, round(max_items / (1 - (study.protocol.dev_share or 0)))
    order = islice(draw_order([group.size for group in groups]), size)
    taken = Counter(groups[place].family or NO_FAMILY for place in order)
    return {name: n / taken.total() for name, n in taken.items()}


def describe_pool(study: Study, criterion: Criterion, gold: Mapping[str, Point]) -> Pool | None:
    if (draw := study.draw) is None:
        return None
    if draw.criterion != criterion.name or criterion.scale != PASS_FAIL:
        return Pool(n=draw.n, judge=draw.judge, identity=draw.identity)
    members: dict[object, list[str]] = {group: [] for group in draw.groups}
    for key in gold:
        members[study.drawn[key]].append(key)
    rates = pool_rates(
        [
            Group(
                group.family or NO_FAMILY,
                group.verdict,
                group.size,
                [bool(gold[key]) for key in members[group]],
                # Items are drawn one by one, so clusters matter only where the split keeps whole ones out.
                [study.items[key].cluster for key in members[group]] if study.dev else None,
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


def unrepresented(study: Study, labelled: Collection[str]) -> int:
    """How many items of the pool have a verdict that no labelled item has."""
    verdicts = {study.drawn[key].verdict for key in labelled}
    return (
        sum(group.size for group in study.draw.groups if group.verdict not in verdicts) if study.draw else 0
    )


def limitations(study: Study, labelled: Collection[str]) -> Iterator[str]:
    if (draw := study.draw) is None:
        return
    yield (
        f"The items were drawn from a pool of {draw.n:,} by family and the verdict of {draw.judge}. The "
        "judges' statistics are weighted to that pool; counts, κ between annotators and the "
        "alternative-annotator test are not."
    )
    if strays := study.items.keys() - study.drawn.keys():
        yield f"{count(len(strays), 'item')} of the pack did not come from that draw, and are left out."
    taken = {study.drawn[key] for key in labelled}
    verdicts = {group.verdict for group in taken}
    if unseen := unrepresented(study, labelled):
        yield (
            f"No label stands for {count(unseen, 'item')} of the pool, which share a verdict or a "
            "fault. The statistics leave them out, and the true rate is undefined. Draw more."
        )
    if borrowed := [g.size for g in draw.groups if g not in taken and g.verdict in verdicts]:
        yield (
            f"{count(len(borrowed), 'group')} of {count(sum(borrowed), 'item')} had no label, and borrowed "
            "from other families with the same verdict."
        )
