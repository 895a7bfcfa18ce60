"""Rows of (case, trial, check), and how they add up to a trial and a case. None holds text of an output."""

import json
from collections.abc import Iterable, Mapping, Sequence
from json.encoder import encode_basestring_ascii
from math import comb, fsum
from typing import NamedTuple

from evalkit._ledger import Ledger
from evalkit._suite.scoring.outcomes import FAILING, CaseOutcome, case_clusters, quoted
from evalkit._values.frozen import Frozen
from evalkit._workspace import lines
from evalkit.scorers import Case
from evalkit.stats._estimate import Estimate, undefined
from evalkit.stats._rates import mean_score, rate

TRIALS = "trials.jsonl"
NO_OUTPUT = "no output"
PASS, FAIL, ERROR, SKIPPED = CaseOutcome


class Ending(NamedTuple):
    """An error scores 0, and what was skipped None. `label` is from evalkit's own fixed wording."""

    outcome: CaseOutcome
    score: float | None
    label: str


class Trial(NamedTuple):
    """One output. `context_sha256` is a hash of its transcript and workspace."""

    case_id: str
    trial: int | None
    sha256: str | None
    context_sha256: str | None
    checks: Mapping[str, Ending]


class CheckTally(Frozen):
    """Over the trials that a check applies to. `pass_rate` is None if it was not asked of some."""

    counts: dict[CaseOutcome, int]
    pass_rate: Estimate | None


class TrialTally(Frozen):
    """By k, the chance that all of k trials of a case pass, and that any does. `flaky` cases did both."""

    pass_all: dict[str, Estimate]
    pass_any: dict[str, Estimate]
    flaky: tuple[str, ...]


def of_trial(checks: Mapping[str, Ending], *, named: bool) -> Ending:
    """A trial is as good as its worst check, so that adding easy checks cannot hide a drop."""
    endings = checks.values()
    worst = min((ending.outcome for ending in endings), key=(ERROR, FAIL, SKIPPED, PASS).index)
    score = None if worst is SKIPPED else min(end.score for end in endings if end.score is not None)
    labels = {name: ending.label for name, ending in checks.items() if ending.outcome is worst}
    if named and worst is not PASS and NO_OUTPUT not in labels.values():
        return Ending(worst, score, "; ".join(f"{name}: {label}" for name, label in labels.items()))
    return Ending(worst, score, next(iter(labels.values())))


def of_case(trials: Sequence[Ending], pass_on: str) -> Ending:
    """An error stands even if another trial passed: leaving a trial out must never help."""
    order = (ERROR, FAIL, SKIPPED, PASS) if pass_on == "all" else (ERROR, PASS, SKIPPED, FAIL)
    outcome, _, label = min(trials, key=lambda trial: order.index(trial.outcome))
    if outcome is SKIPPED:
        return Ending(outcome, None, label)
    scores = [trial.score for trial in trials if trial.score is not None]
    passes = f"{sum(trial.outcome is PASS for trial in trials)} of {len(trials)} trials passed"
    return Ending(outcome, fsum(scores) / len(scores), passes if outcome is PASS else f"{passes}; {label}")


def by_check(names: Iterable[str], cases: Sequence[Case], trials: Sequence[Trial]) -> dict[str, CheckTally]:
    """The trials of a case are not independent, so they count as a cluster."""
    each, clusters = len(trials) // max(len(cases), 1), case_clusters(cases)
    if each > 1:
        clusters = [case.cluster or place for place, case in enumerate(cases) for _ in range(each)]
    tallies = {}
    for name in names:
        slots = [slot for slot, trial in enumerate(trials) if name in trial.checks]
        outcomes = [trials[slot].checks[name].outcome for slot in slots]
        counts = {outcome: outcomes.count(outcome) for outcome in CaseOutcome}
        found = rate(
            [one is PASS for one in outcomes], clusters=clusters and [clusters[slot] for slot in slots]
        )
        tallies[name] = CheckTally(counts=counts, pass_rate=None if counts[SKIPPED] else found)
    return tallies


def by_trials(cases: Sequence[Case], trials: Sequence[Trial], n: int) -> TrialTally:
    """The unbiased estimates of pass@k (Chen et al., 2021) and pass^k (Yao et al., 2024), by case."""
    outcomes = [{ending.outcome for ending in trial.checks.values()} for trial in trials]
    groups = [outcomes[start : start + n] for start in range(0, len(outcomes), n)]
    passes, clusters = [group.count({PASS}) for group in groups], case_clusters(cases)
    unknown = any(SKIPPED in found and found.isdisjoint(FAILING) for found in outcomes)

    def mean(chances: Sequence[float]) -> Estimate:
        if unknown:
            return undefined("the judge was not asked", len(cases))
        return mean_score([chances[count] for count in passes], clusters=clusters)

    sizes, counts = range(1, n + 1), range(n + 1)
    return TrialTally(
        pass_all={str(k): mean([comb(c, k) / comb(n, k) for c in counts]) for k in sizes},
        pass_any={str(k): mean([1 - comb(n - c, k) / comb(n, k) for c in counts]) for k in sizes},
        flaky=tuple(
            case.case_id
            for case, group in zip(cases, groups, strict=True)
            if {PASS} in group and any(FAIL in found for found in group)
        ),
    )


def encode(trials: Sequence[Trial]) -> bytes:
    """Spelt out for speed. Trials that ended alike share their `checks`, which are encoded once."""
    texts = {key: json.dumps(checks) for key, checks in {id(t.checks): t.checks for t in trials}.items()}
    return "".join(
        f'{{"case_id": {encode_basestring_ascii(case_id)}, "trial": {"null" if trial is None else trial}, '
        f'"sha256": {quoted(sha256)}, "context_sha256": {quoted(context)}, "checks": {texts[id(checks)]}}}\n'
        for case_id, trial, sha256, context, checks in trials
    ).encode()


def read(ledger: Ledger, record: str) -> list[Trial]:
    def trial(row: lines.Line) -> Trial:
        checks = {name: Ending(CaseOutcome(end[0]), *end[1:]) for name, end in row["checks"].items()}
        row["checks"] = checks
        return Trial(**row)

    return ledger.rows(record, TRIALS, trial)
