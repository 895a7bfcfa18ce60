"""How each annotator has labelled, and whether one stands out."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from itertools import pairwise
from statistics import median

from evalkit._study.labels import Label, Origin, live
from evalkit._study.study import Study
from evalkit._study.tags import tags_in
from evalkit._values.frozen import Frozen
from evalkit.stats import Estimate, proportion

_FEWEST = 20
# A longer gap between two answers is a break.
_LONGEST_SECONDS = 600


class AnnotatorFigures(Frozen):
    """Of their `n` labels: each answer's share, and how often others who labelled the same item agree.

    `median_seconds` is the time between two answers on the screen. `stands_out` says how they differ.
    """

    n: int
    shares: dict[str, float]
    agreement: Estimate
    median_seconds: float | None
    withdrawn: str | None = None
    stands_out: str | None = None


def annotator_figures(study: Study) -> dict[str, AnnotatorFigures]:
    """A withdrawn annotator's labels are only counted."""
    names = [*study.protocol.annotators]
    answers: dict[str, Counter[str]] = {name: Counter() for name in names}
    pairs, times = Counter[tuple[str, str, bool]](), defaultdict(list)
    for key, criterion in itertools.product(study.items, study.protocol.by_criterion.values()):
        given = {
            x.annotator: x.label
            for x in study.labels.live(key, criterion.name)
            if x.label is not None and x.annotator in answers
        }
        for name, label in given.items():
            answers[name][criterion.scale.word(label) + criterion.place] += 1
        for (a, first), (b, second) in itertools.permutations(given.items(), 2):
            pairs[a, b, criterion.scale.agrees(first, second)] += 1
    for line in study.labels.by_id.values():
        if line.origin is Origin.NOTEBOOK:
            times[line.annotator].append(line.at)

    def agreement(wanted: Iterable[tuple[str, str]]) -> Estimate:
        counts = [(pairs[a, b, True], pairs[a, b, False]) for a, b in wanted]
        return proportion(sum(same for same, _ in counts), sum(map(sum, counts)))

    seconds, figures = {name: _median_gap(times[name]) for name in names}, {}
    for name, own in answers.items():
        theirs = agreement((name, other) for other in names)
        rest = agreement(itertools.combinations({*names} - {name}, 2))
        others = sum((one for other, one in answers.items() if other != name), Counter[str]())
        pace = [gap for other, gap in seconds.items() if other != name and gap]
        remark = None
        if own.total() < _FEWEST or name in study.withdrawn:
            pass
        elif (theirs.high or 1) < (rest.low or 0):
            remark = (
                f"agrees with the others on {theirs.value:.0%} of labels, where they agree with each other "
                f"on {rest.value:.0%}"
            )
        elif len(own) == 1 and others.total() >= _FEWEST and max(others.values()) < 0.8 * others.total():
            remark = f"gave the same answer, {next(iter(own))}, to every item"
        elif (gap := seconds[name]) is not None and pace and 5 * gap < median(pace):
            remark = f"takes {gap:.1f} s an answer, where the others take {median(pace):.1f} s"
        stored = (x for x in study.labels.by_id.values() if x.annotator == name)
        figures[name] = AnnotatorFigures(
            n=len(live([*stored])) if name in study.withdrawn else own.total(),
            shares={answer: n / own.total() for answer, n in sorted(own.items())},
            agreement=theirs,
            median_seconds=seconds[name],
            withdrawn=study.withdrawn.get(name),
            stands_out=remark,
        )
    return figures


def _median_gap(times: Iterable[datetime]) -> float | None:
    gaps = ((later - earlier).total_seconds() for earlier, later in pairwise(sorted(times)))
    worked = [gap for gap in gaps if gap <= _LONGEST_SECONDS]
    return median(worked) if worked else None


def written(study: Study, keys: Collection[str]) -> list[Label]:
    """Live labels and resolutions, in the order of writing. Notes outlive a change of criteria."""
    lines = [x for x in study.labels.by_id.values() if x.task_id in keys]
    lines = [x for x in lines if x.annotator not in study.withdrawn]
    return sorted([*live(lines), *live(lines, resolutions=True)], key=lambda line: line.at)


def tagged(study: Study) -> list[tuple[str, str, str]]:
    """Each dev item, annotator and tag."""
    lines = written(study, study.dev)
    return [*dict.fromkeys((x.task_id, x.annotator, tag) for x in lines for tag in tags_in(x.rationale))]
