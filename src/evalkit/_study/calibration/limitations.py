"""What a study's gold lets it claim, and what it does not."""

from collections import Counter
from collections.abc import Iterator, Mapping

from evalkit._judges import Provider
from evalkit._study.calibration.result import Gold, JudgeResult
from evalkit._study.gold import State, spot_check_agrees
from evalkit._study.labels import Origin
from evalkit._study.study import Study
from evalkit._study.thresholds import Thresholds
from evalkit._wording import count, some
from evalkit.stats import proportion

# Below this, even a perfect record on a class leaves its rate's interval reaching under 89%.
_FEW = 30


def describe_gold(study: Study) -> Gold:
    settled = {key: gold for key, gold in study.gold.items() if gold.state is State.SETTLED}
    n, audited = len(settled), sum(bool(gold.people) for gold in settled.values())
    checks = [spot_check_agrees(study.labels.history(key), study.protocol) for key in study.items]
    agreed = [agrees for agrees in checks if agrees is not None]
    if audited == n:
        claim = f"human-validated: a person stands behind each of the {n:,} items"
    else:
        claim = (
            f"validated against independent AI-annotator gold; a person audited {audited:,} of {n:,} items"
        )
    if ungated := _ungated(study.protocol.thresholds):
        claim += f"; {ungated} reported but not gated on"
    return Gold(
        kind="human" if audited == n else "ai",
        n=n,
        passes=sum(bool(gold.label) for gold in settled.values()),
        audited=audited,
        excluded=len(study.gold) - n,
        spot_check=proportion(sum(agreed), len(agreed)) if agreed else None,
        claim=claim,
    )


def limitations(study: Study, gold: Gold, judges: Mapping[str, JudgeResult]) -> Iterator[str]:
    yield from _of_the_labels(study, gold)
    yield from _of_the_items(study, gold)
    if ungated := _ungated(study.protocol.thresholds):
        yield f"The protocol has {ungated} reported but not gated on, so graduating says less than usual."
    if names := [name for name, judge in judges.items() if judge.identity.provider is Provider.recorded]:
        yield f"The verdicts of {some(names, 20)} were recorded elsewhere, and are taken as they came."
    for name in (name for name, judge in judges.items() if judge.judges_itself):
        yield f"{name} is a subject's model, so it is judging itself and may favour its own work."
    earlier = study.shown
    identities = {j.identity.id for c in earlier for j in c.judges.values() if j.agreement}
    now = identities | {judge.identity.id for judge in judges.values() if judge.agreement}
    yield (
        f"Counting this one, the gold has seen {count(len(earlier) + 1, 'calibration')} and "
        f"{count(len(now), 'judge identity', 'judge identities')}. The more judges are tried, the likelier "
        "that one graduates by luck."
    )


def _ungated(thresholds: Thresholds) -> str:
    names = {"overall α": thresholds.alpha, "α by family": thresholds.family_alpha}
    return " and ".join(name for name, threshold in names.items() if threshold is False)


def _of_the_labels(study: Study, gold: Gold) -> Iterator[str]:
    if gold.kind == "ai":
        yield (
            f"This is AI gold: models alone stand behind {gold.n - gold.audited:,} of {gold.n:,} items. "
            "A judge that shares their blind spots looks better than it is."
        )
    if check := gold.spot_check:
        yield f"In a blind spot check of {count(check.n, 'item')}, a person agreed with AI gold on {check.k}."
    people = {person for item in study.gold.values() for person in item.people}
    if len(people) == 1:
        yield f"A single human annotator, {people.pop()}, took part, so agreement among people is unknown."
    if alone := sum(len({x.annotator for x in study.labels.live(key)}) == 1 for key in study.items):
        yield f"{count(alone, 'item has', 'items have')} one annotator's label, with no second opinion."
    if imported := sum(label.origin is Origin.IMPORT for label in study.labels.by_id.values()):
        yield (
            f"{count(imported, 'label or resolution was', 'labels and resolutions were')} imported. Their "
            "date cannot be checked, so they may be older than the registration."
        )


def _of_the_items(study: Study, gold: Gold) -> Iterator[str]:
    if excluded := [key for key, item in study.gold.items() if item.state is State.EXCLUDED]:
        yield f"{count(len(excluded), 'item was', 'items were')} excluded by resolution: {some(excluded)}."
    if late := study.added_late():
        yield f"{count(len(late), 'item was', 'items were')} added after labelling began: {some(late)}."
    strata = Counter(study.items[key].stratum for key, item in study.gold.items() if item.label is not None)
    for stratum, planned in study.protocol.strata.items():
        if strata[stratum] < planned:
            yield f"Shortfall: stratum {stratum} has {strata[stratum]:,} of the {planned:,} items planned."
    for label, n, rate in (
        ("pass", gold.passes, "sensitivity"),
        ("fail", gold.n - gold.passes, "specificity"),
    ):
        if n < _FEW:
            yield f"Gold has few items of one class: only {n} {label}. That leaves {rate}, κ and α uncertain."
