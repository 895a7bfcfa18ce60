"""From a drawn pack back to its pool: each item's weight, and the pool's true pass rate."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

from evalkit._study.calibration.rules import Outlook
from evalkit._study.criterion import Criterion
from evalkit._study.gold import State
from evalkit._study.measure import NO_FAMILY
from evalkit._study.study import Study
from evalkit._study.thresholds import Thresholds
from evalkit._study.true_rates import Labelled, Sample
from evalkit._values.wording import count
from evalkit.stats._allocation import draw_order


def weights(study: Study, labelled: Collection[str]) -> dict[str, float]:
    """How many items of the pool each stands for. A group with no label goes to its verdict's others."""
    if study.draw is None:
        return dict.fromkeys(labelled, 1.0)
    taken = Counter(study.drawn[key] for key in labelled if key in study.drawn)
    whole: Counter[object] = Counter()
    covered: Counter[object] = Counter()
    for group in study.draw.groups:
        whole[group.verdict] += group.size
        covered[group.verdict] += group.size * (group in taken)
    each = {g: g.size / n * whole[g.verdict] / covered[g.verdict] for g, n in taken.items()}
    return {key: each[study.drawn[key]] if key in study.drawn else 1.0 for key in labelled}


def outlook(study: Study, thresholds: Thresholds) -> Outlook:
    """How many hold-out items a draw has left, and each family's share of the labels that it gives in the
    end.
    """
    if study.draw is None:
        return Outlook()
    groups, held_out = study.draw.groups, 1 - (study.protocol.dev_share or 0)
    size = round((thresholds.max_items or 0) / held_out) if any(group.family for group in groups) else 0
    order = islice(draw_order([group.size for group in groups]), size)
    taken = Counter(groups[place].family or NO_FAMILY for place in order)
    shares = {name: n / taken.total() for name, n in taken.items()}
    return Outlook(shares, undrawn=(study.draw.n - len(study.drawn)) * held_out)


def sample_of(study: Study, criterion: Criterion) -> Sample | None:
    """None unless the pack was drawn."""
    if study.draw is None:
        return None
    gold = {key: study.gold_of(criterion.name)[key] for key in sorted(study.holdout)}
    labelled = [
        Labelled(study.drawn[key], study.items[key], one.label)
        for key, one in gold.items()
        if one.label is not None
    ]
    waiting = sum(one.state in (State.INCOMPLETE, State.UNRESOLVED) for one in gold.values())
    return Sample(None, study.draw, criterion, labelled, waiting, bool(study.dev))


def samples(study: Study, criterion: str | None) -> list[Sample]:
    """Each drawn round, oldest first."""
    return [*filter(None, [sample_of(study, study.protocol.criterion(criterion))])]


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
