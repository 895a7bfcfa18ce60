"""From a drawn round back to its pool."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

from evalkit._study.calibration.rules import Outlook
from evalkit._study.measure import NO_FAMILY
from evalkit._study.rounds import Round
from evalkit._study.study import Study
from evalkit._study.thresholds import FEWEST_ITEMS, Thresholds
from evalkit._study.true_rates import Labelled, Sample
from evalkit._values.wording import count
from evalkit.stats._allocation import draw_order


def outlook(batch: Round, thresholds: Thresholds, n: int) -> tuple[Thresholds, Outlook]:
    """The rules for `n` items that end with this round, and what its draw tells of the items to come."""
    if batch.draw is None or len(batch.study.rounds) > 1:
        return thresholds, Outlook()
    groups, held_out = batch.draw.groups, 1 - batch.dev_share
    size = round((thresholds.max_items or 0) / held_out) if any(group.family for group in groups) else 0
    order = islice(draw_order([group.size for group in groups]), size)
    taken = Counter(groups[place].family or NO_FAMILY for place in order)
    undrawn = (batch.draw.n - len(batch.drawn)) * held_out
    if thresholds.max_items and not undrawn:
        # The pool is used up, so this look is the last.
        thresholds = thresholds.model_copy(
            update={"max_items": min(thresholds.max_items, max(n, FEWEST_ITEMS))}
        )
    return thresholds, Outlook({name: n / taken.total() for name, n in taken.items()}, undrawn=undrawn)


def sample_of(batch: Round, criterion: str | None) -> Sample | None:
    """None unless the round was drawn, and asked this."""
    if batch.draw is None or criterion not in batch.protocol.by_criterion:
        return None
    gold, asked = batch.labelled(criterion), batch.protocol.by_criterion[criterion]
    labelled = [Labelled(batch.drawn[key], batch.study.items[key], label) for key, label in gold.items()]
    return Sample(
        batch.name,
        batch.draw,
        asked,
        labelled,
        len(batch.waiting(criterion)),
        bool(batch.dev),
        batch.was_drawn_on(asked),
    )


def samples(study: Study, criterion: str | None) -> list[Sample]:
    """Each drawn round on today's scale, oldest first."""
    asked = study.protocol.criterion(criterion)
    found = (sample_of(one, asked.name) for one in study.rounds)
    return [one for one in found if one and one.criterion.scale.points == asked.scale.points]


def unrepresented(batch: Round, labelled: Collection[str]) -> int:
    """How many items of the pool have a verdict that no labelled item has."""
    verdicts = {batch.drawn[key].verdict for key in labelled if batch.draw}
    return (
        sum(group.size for group in batch.draw.groups if group.verdict not in verdicts) if batch.draw else 0
    )


def limitations(batch: Round, labelled: Collection[str]) -> Iterator[str]:
    if (draw := batch.draw) is None:
        return
    grouped = f" and the verdict of {draw.judge}" if draw.judge else ""
    yield (
        f"The items were drawn from a pool of {draw.n:,}, grouped by family{grouped}. The judges' "
        "statistics are weighted to describe that whole pool. Counts, and comparisons with single "
        "annotators, describe only the labelled items."
    )
    if strays := batch.items - batch.drawn.keys():
        yield (
            f"{count(len(strays), 'item')} did not come from that draw, and so did not count towards "
            "graduating or the true rate."
        )
    taken = {batch.drawn[key] for key in labelled}
    verdicts = {group.verdict for group in taken}
    if unseen := unrepresented(batch, labelled):
        yield (
            f"No label stands for {count(unseen, 'item')} of the pool: the judge gave them an answer that it "
            "gave to no labelled item. The statistics leave them out, and the true rate is unknown until you "
            "draw more."
        )
    if borrowed := [g.size for g in draw.groups if g not in taken and g.verdict in verdicts]:
        yield (
            f"For {count(sum(borrowed), 'item')} of the pool, no item of the same family and verdict was "
            "labelled. Labelled items of other families with that verdict stand in for them."
        )
