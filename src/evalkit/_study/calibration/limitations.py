"""What a study's gold lets it claim, and what it does not."""

from collections import Counter
from collections.abc import Iterator, Mapping

from evalkit._judges import Provider
from evalkit._study.calibration import pool
from evalkit._study.calibration.history import entries
from evalkit._study.calibration.judge_result import JudgeResult, Role
from evalkit._study.calibration.post_hoc import copied
from evalkit._study.calibration.result import Gold
from evalkit._study.calibration.rules import Outcome
from evalkit._study.changes import added_late, merged_rounds
from evalkit._study.criterion import Criterion
from evalkit._study.gold import ItemGold, State, spot_check_agrees
from evalkit._study.labels import Origin, live
from evalkit._study.rounds import title
from evalkit._study.study import Study
from evalkit._values.wording import count, some
from evalkit.stats import proportion

# Below this, even a perfect record on a class leaves its rate's interval reaching under 89%.
_FEW = 30


def describe_gold(study: Study, criterion: Criterion) -> Gold:
    scale, measured = criterion.scale, _measured(study, criterion)
    settled = [gold for gold in measured.values() if gold.state is State.SETTLED]
    n, audited = len(settled), sum(bool(gold.people) for gold in settled)
    counts = Counter(gold.label for gold in settled)
    checks = [
        spot_check_agrees(study.latest.history(key, criterion.name), study.latest.protocol)
        for key in measured
    ]
    agreed = [agrees for agrees in checks if agrees is not None]
    return Gold(
        kind="ai",
        n=n,
        passes=counts[True] if "sensitivity" in scale.statistics else None,
        counts={scale.word(point): counts[point] for point in scale.points},
        audited=audited,
        excluded=len(measured) - n,
        spot_check=proportion(sum(agreed), len(agreed)) if agreed else None,
        claim="",
    ).audited_by(audited, n, criterion.thresholds)


def limitations(
    study: Study, criterion: Criterion, gold: Gold, judges: Mapping[str, JudgeResult]
) -> Iterator[str]:
    measured = _measured(study, criterion)
    yield from _of_the_labels(study, criterion, gold)
    yield from _of_the_items(study, criterion)
    yield from pool.limitations(
        study.latest, [key for key, item in measured.items() if item.label is not None]
    )
    for label, rate in (("pass", "sensitivity"), ("fail", "specificity")):
        if gold.passes is not None and (n := gold.counts[label]) < _FEW:
            yield f"Gold has few items of one class: only {n} {label}. That leaves {rate}, κ and α uncertain."
    if ungated := criterion.thresholds.ungated:
        yield f"The protocol has {ungated} reported but not gated on, so graduating says less than usual."
    if names := [name for name, judge in judges.items() if judge.identity.provider is Provider.recorded]:
        yield f"The verdicts of {some(names, 20)} were recorded elsewhere, and are taken as they came."
    for name in (name for name, judge in judges.items() if judge.judges_itself):
        yield f"{name} is a subject's model, so it is judging itself and may favour its own work."
    for name, judge in judges.items():
        if judge.decided_in and judge.role is Role.DECIDED and judge.agreement and judge.agreement.n < gold.n:
            yield f"{name} was decided on the first {judge.agreement.n:,} items, and claims no more."
    before = (e.judge for e in entries(study.calibrations) if e.criterion == criterion.name)
    tried = {
        j.identity.id for j in (*judges.values(), *before) if j.is_decided or j.outcome is Outcome.UNDECIDED
    }
    if len(tried) > 1:
        yield (
            f"{len(tried):,} judges have been tested in this study so far. The more you test, the likelier "
            f"it is that one passes by luck."
        )
    watched = some({e.name for e in entries(study.latest.calibrations) if e.judge.role is not Role.DECIDED})
    for name in (name for name, judge in judges.items() if judge.free_look and watched != "none"):
        yield f"The results of {watched} on this round could be read before {name} was tested on it."


def _measured(study: Study, criterion: Criterion) -> dict[str, ItemGold]:
    return {
        key: gold for key, gold in study.latest.gold_of(criterion.name).items() if key in study.latest.holdout
    }


def _of_the_labels(study: Study, criterion: Criterion, gold: Gold) -> Iterator[str]:
    measured = _measured(study, criterion)
    if gold.kind == "ai":
        yield (
            f"This is AI gold: models alone stand behind {gold.n - gold.audited:,} of {gold.n:,} items. "
            "A judge that shares their blind spots looks better than it is."
        )
    if check := gold.spot_check:
        yield f"In a blind spot check of {count(check.n, 'item')}, a person agreed with AI gold on {check.k}."
    people = {person for item in measured.values() for person in item.people}
    if len(people) == 1:
        yield f"A single human annotator, {people.pop()}, took part, so agreement among people is unknown."
    if alone := sum(
        len({x.annotator for x in live(study.latest.history(key, criterion.name))}) == 1 for key in measured
    ):
        yield f"{count(alone, 'item has', 'items have')} one annotator's label, with no second opinion."
    if imported := sum(
        x.origin is Origin.IMPORT for x in study.labels.by_id.values() if x.task_id in study.latest.items
    ):
        yield (
            f"{count(imported, 'label or resolution was', 'labels and resolutions were')} imported. Their "
            "date cannot be checked, so they may be older than the registration."
        )


def _of_the_items(study: Study, criterion: Criterion) -> Iterator[str]:
    measured = _measured(study, criterion)
    if excluded := [key for key, item in measured.items() if item.state is State.EXCLUDED]:
        yield f"{count(len(excluded), 'item was', 'items were')} excluded by resolution: {some(excluded)}."
    # A sequential study was registered to grow.
    if criterion.thresholds.decide_on != "sequential" and (
        late := added_late(study, study.latest) & measured.keys()
    ):
        yield f"{count(len(late), 'item was', 'items were')} added after labelling began: {some(late)}."
    strata = Counter(study.items[key].stratum for key in study.latest.items.difference(excluded))
    for stratum, planned in () if study.latest.place else study.latest.protocol.strata.items():
        if strata[stratum] < planned:
            yield f"Shortfall: stratum {stratum} has {strata[stratum]:,} of the {planned:,} items planned."
    if repeats := study.latest.seen_before:
        yield (
            f"{count(len(repeats), 'item repeats', 'items repeat')} the text or the cluster of an item in "
            f"the pilot or an earlier round, on which a judge may have been tuned. They do not count "
            f"towards graduating: {some(repeats)}."
        )
    for name, why in study.abandoned.items():
        yield f"The labelling of {title(name)} was abandoned, so it graduates nobody. The reason given: {why}"
    for name, why in study.withdrawn.items():
        yield (
            f"The annotator {name} was withdrawn, and their labels count for nothing. The reason given: {why}"
        )
    yield from merged_rounds(study)
    if copies := copied(study.latest):
        yield (
            f"{count(len(copies), 'hold-out item')} also stood in the dev share under another id, so a "
            f"judge may have been fitted to them: {some(copies)}."
        )
    if rivals := {task_id for task_id, _ in study.rivals}:
        yield f"Another branch packed other text as {some(rivals)}. Labels given to that text are left out."
