"""What a run and a gate share: read the evidence, score, and apply the rules."""

import heapq
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from evalkit._ledger import Ledger
from evalkit._suite.gating.base import Base
from evalkit._suite.gating.baseline import pinned_runs, standing_pins
from evalkit._suite.gating.evidence import AgainstBaseline, Evidence
from evalkit._suite.gating.results import Measured
from evalkit._suite.gating.rules import GateReason, GateVerdict, decide, verdict_of
from evalkit._suite.publishing.publication import newest_versions
from evalkit._suite.scoring import outcomes, rows
from evalkit._suite.scoring.corrected import corrected_pass_rate
from evalkit._suite.scoring.outcomes import CaseOutcome, Tally
from evalkit._suite.scoring.score import Scored, Scoring

_MOST_FALLS = 20


class Decided(NamedTuple):
    """The fields that a run and a gate share, and what a gate makes of it."""

    fields: dict[str, Any]
    verdict: GateVerdict
    reasons: dict[GateReason, str]


def assess(
    ledger: Ledger,
    scoring: Scoring,
    subject: tuple[str, str],
    *,
    gating: bool,
    explain: bool,
    base: Base | None = None,
) -> Decided:
    """All records are read before a judge is called, so that damage stops a run before it costs."""
    suite, settings = scoring.suite, scoring.suite.settings
    all_pins = standing_pins(ledger, suite.suite)
    pins = all_pins.get(subject, [])
    pinned = pinned_runs(ledger, pins)
    known = {
        "settings": settings,
        "base": base and base.evidence,
        "rival_publications": [version.id for version in newest_versions(ledger, suite.suite)[1:]],
        "suite_has_pin": bool(all_pins),
    }
    score(scoring, gating=gating, explain=explain)
    scored, known = scoring.scored(), known | _judges(scoring)

    evidence = _evidence(scoring, scored, pinned, known)
    reasons = decide(evidence)
    if base and 0 < len((older := scored.among(base.sampled)).cases) < len(scored.cases):
        on_its_cases = decide(_evidence(scoring, older, pinned, known))
        added = {
            reason: f"On the cases that {base.evidence.ref} had: {why}"
            for reason, why in on_its_cases.items()
        }
        reasons = {reason: why for reason in GateReason if (why := reasons.get(reason) or added.get(reason))}
    verdict = verdict_of(reasons, evidence)

    real = outcomes.tally_cases(scored.cases, scored.results) if _is_unfinished(scoring, scored) else evidence
    usage = scoring.usage
    relied_on = [id for judge in evidence._judges for id in (judge.calibration, judge.revoked_by) if id]
    corrected, note = corrected_pass_rate(scoring, scored)
    fields = dict(evidence) | {
        "parents": tuple(sorted({suite.id, *relied_on, *(id for pin in pins for id in (pin.id, pin.run))})),
        "suite": suite.suite,
        "suite_version": suite.suite_version,
        "publication": suite.id,
        "published": suite,
        "suite_size": suite.n,
        "corrected_pass_rate": corrected,
        "corrected_pass_rate_note": note,
        "trials": rows.by_trials(scored.cases, scored.trials, settings.trials) if settings.trials else None,
        "judge_calls": usage.calls,
        "usage": usage,
        "regressed": "regression" in reasons,
        "passed": verdict is not GateVerdict.FAIL and not real.counts[CaseOutcome.SKIPPED],
        "plugins": scoring.plugins,
        "has_context": bool(scoring.submission.contexts),
        "cases": scored.results,
        "trial_results": scored.trials,
    }
    if real is not evidence:
        families = outcomes.by_family(scored.cases, scored.results)
        fields |= dict(
            as_far_as_known(real), families={name: as_far_as_known(one) for name, one in families.items()}
        )
    return Decided(fields, verdict, reasons)


def score(scoring: Scoring, *, gating: bool, explain: bool = False) -> None:
    """A gate asks no judge if it fails on any judge's account, and tries a judge for drift first."""

    def is_blocked() -> bool:
        nothing_yet = dict(outcomes.tally([], []), settings=scoring.suite.settings, suite_has_pin=False)
        evidence = Evidence(**nothing_yet, **_judges(scoring))
        return gating and verdict_of(decide(evidence), evidence) is GateVerdict.FAIL

    scoring.apply_rules()
    for judge in scoring.judges:
        judge.prepare(scoring.views(judge.check), gating=gating)
    reachable = [judge for judge in scoring.judges if judge.settings.has_credential()]
    if gating and not is_blocked():
        for judge in reachable:
            judge.try_for_drift()
    if not is_blocked():
        for judge in reachable:
            # Calls for reasons alone are not in the worst case, so a gate with a budget makes none.
            scoring.ask(judge, explain=explain and not (gating and judge.evidence.worst_case_usd is not None))


def _judges(scoring: Scoring) -> dict[str, Any]:
    judges = {judge.check.name: judge.evidence for judge in scoring.judges}
    return {
        "judge": next(iter(judges.values()), None),
        "judges": judges if scoring.suite.settings.checks else {},
    }


def _is_unfinished(scoring: Scoring, scored: Scored) -> bool:
    """Under checks, a case that awaits its judge has passed the rest, so the others are no fair sample."""
    return bool(scoring.suite.settings.checks) and any(one.score is None for one in scored.results)


def as_far_as_known(tally: Tally) -> Tally:
    """The tally of cases under checks, without the rates that skipped cases leave open."""
    is_open = tally.counts[CaseOutcome.SKIPPED] and tally.pass_rate.n
    return (
        outcomes.without_rates(tally, "cases that passed the other checks were not judged")
        if is_open
        else tally
    )


def _evidence(
    scoring: Scoring, scored: Scored, pinned: Sequence[Measured], known: Mapping[str, Any]
) -> Evidence:
    """Unfinished cases count at their best, so that the other checks still decide what they can."""
    results, unfinished = scored.results, _is_unfinished(scoring, scored)
    if unfinished:
        results = [
            one._replace(outcome=CaseOutcome.PASS, score=1.0) if one.score is None else one for one in results
        ]
    changes = {run.id: _against(run, scoring, scored, unfinished) for run in pinned}
    # Each of two branches' pins was made on purpose, so only a drop from both fails. No clock chooses.
    usable = [change for change in changes.values() if change]
    against = max(
        usable, key=lambda change: (change.difference.value or 0, change.difference.n), default=None
    )
    if against and len(changes) > 1:
        rivals = {run: change and change.difference for run, change in changes.items() if run != against.id}
        against = against.model_copy(update={"rivals": rivals})
    return Evidence(
        **dict(outcomes.tally_cases(scored.cases, results)),
        **known,
        families=outcomes.by_family(scored.cases, results),
        checks=rows.by_check(scoring.suite.settings.checks, scored.cases, scored.trials),
        baseline=against,
    )


def _against(pinned: Measured, scoring: Scoring, scored: Scored, unfinished: bool) -> AgainstBaseline | None:
    if not (pairs := outcomes.paired(scored.cases, pinned.cases, scored.results)):
        return None
    if unfinished:
        pairs = [(case, then, then if now.score is None else now) for case, then, now in pairs]
    change = outcomes.difference(pairs)
    graded = [(then, now) for _, then, now in pairs if outcomes.is_graded(then) or outcomes.is_graded(now)]
    falls = [
        (now.case_id, (then.score, now.score))
        for then, now in graded
        if then.outcome is now.outcome and then.score and now.score is not None and now.score < then.score
    ]
    current = scoring.fingerprint_of()
    return AgainstBaseline(
        **dict(change),
        id=pinned.id,
        pass_difference=outcomes.difference(pairs, ungraded=True).difference
        if graded and change.broke
        else None,
        largest_falls=dict(heapq.nlargest(_MOST_FALLS, falls, key=lambda fall: fall[1][0] - fall[1][1])),
        outdated=sum(current.get(then.case_id) != then.fingerprint for then in pinned.cases),
        edited_plugins=tuple(
            name for name, now in scoring.plugins.items() if pinned.plugins.get(name, now) != now
        ),
    )
