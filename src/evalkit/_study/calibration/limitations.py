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
    if any(judge.outcome is Outcome.STOP_THE_LINE for judge in judges.values()):
        return
    for label, rate in (("pass", "sensitivity"), ("fail", "specificity")):
        if gold.passes is not None and (n := gold.counts[label]) < _FEW:
            yield (
                f"Only {count(n, 'item is', 'items are')} labelled {label}, so κ, α and {rate} (the share of "
                "those that a judge gets right) are uncertain."
            )
    if ungated := criterion.thresholds.ungated:
        yield f"The protocol sets no threshold for {ungated}, so graduating says less than usual."
    if names := [name for name, judge in judges.items() if judge.identity.provider is Provider.recorded]:
        yield f"The verdicts of {some(names, 20)} came from a file, so evalkit cannot check their source."
    for name in (name for name, judge in judges.items() if judge.judges_itself):
        yield f"{name} is judging itself: its model also wrote outputs, and it may favour its own work."
    for name, judge in judges.items():
        if judge.decided_in and judge.role is Role.DECIDED and judge.agreement and judge.agreement.n < gold.n:
            yield f"{name} was decided on the first {judge.agreement.n:,} items. Later ones did not count."
    before = (e.judge for e in entries(study.calibrations) if e.criterion == criterion.name)
    tried = {
        j.identity.id for j in (*judges.values(), *before) if j.is_decided or j.outcome is Outcome.UNDECIDED
    }
    if len(tried) > 1:
        yield (
            f"Counting each version, {len(tried):,} judges have been tested in this study so far. The more "
            "you test, the likelier it is that one passes by luck."
        )
    watched = some({e.name for e in entries(study.latest.calibrations) if e.judge.role is not Role.DECIDED})
    for name in (name for name, judge in judges.items() if judge.free_look and watched != "none"):
        yield (
            f"The results of {watched} on these items could be read before {name} was tested on them, and "
            f"could have helped to tune {name}."
        )


def _measured(study: Study, criterion: Criterion) -> dict[str, ItemGold]:
    return {
        key: gold for key, gold in study.latest.gold_of(criterion.name).items() if key in study.latest.holdout
    }


def _of_the_labels(study: Study, criterion: Criterion, gold: Gold) -> Iterator[str]:
    measured = _measured(study, criterion)
    if gold.kind == "ai":
        yield (
            f"Models labelled {gold.n - gold.audited:,} of the {gold.n:,} items with no check by a person "
            "(AI gold). A judge that makes the same mistakes as those models looks better than it is."
        )
    if check := gold.spot_check:
        yield (
            f"A person labelled {count(check.n, 'item')} without seeing the models' labels, and agreed "
            f"with them on {check.k}."
        )
    people = {person for item in measured.values() for person in item.people}
    if len(people) == 1:
        yield f"Only one person, {people.pop()}, gave labels, so it is unknown whether others would agree."
    if alone := sum(
        len({x.annotator for x in live(study.latest.history(key, criterion.name))}) == 1 for key in measured
    ):
        yield f"{count(alone, 'item has', 'items have')} one annotator's label, with no second opinion."
    if imported := sum(
        x.origin is Origin.IMPORT for x in study.labels.by_id.values() if x.task_id in study.latest.items
    ):
        yield (
            f"{count(imported, 'label was', 'labels were')} imported from a "
            "file, so evalkit cannot check that the thresholds were chosen before the labels were made."
        )


def _of_the_items(study: Study, criterion: Criterion) -> Iterator[str]:
    measured = _measured(study, criterion)
    if excluded := [key for key, item in measured.items() if item.state is State.EXCLUDED]:
        yield f"{count(len(excluded), 'item was', 'items were')} excluded in an audit: {some(excluded)}."
    # A sequential study was registered to grow.
    if criterion.thresholds.decide_on != "sequential" and (
        late := added_late(study, study.latest) & measured.keys()
    ):
        yield f"{count(len(late), 'item was', 'items were')} added after labelling began: {some(late)}."
    strata = Counter(study.items[key].stratum for key in study.latest.items.difference(excluded))
    for stratum, planned in () if study.latest.place else study.latest.protocol.strata.items():
        if strata[stratum] < planned:
            yield f"The stratum {stratum} has only {strata[stratum]:,} of the {planned:,} items planned."
    if repeats := study.latest.seen_before:
        yield (
            f"{count(len(repeats), 'item repeats', 'items repeat')} the text or the cluster of an item in "
            f"the pilot or an earlier round, on which a judge may have been tuned. They do not count "
            f"towards graduating: {some(repeats)}."
        )
    for name, why in study.abandoned.items():
        yield (
            f"The labelling of {title(name)} was abandoned, so no judge can graduate on it. The reason "
            f"given: {why}"
        )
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
        yield (
            f"Another git branch added different text under the same ids: {some(rivals)}. Labels given to "
            "that text are left out."
        )
