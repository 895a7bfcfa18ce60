"""What a run and a gate share: gather the evidence, then apply the rules to it once."""

import heapq
from collections.abc import Mapping, Sequence
from typing import Any

from evalkit._ledger import Ledger
from evalkit._suite.gating.base import Base
from evalkit._suite.gating.baseline import pinned_runs, standing_pins
from evalkit._suite.gating.evidence import AgainstBaseline, Evidence, Scores
from evalkit._suite.gating.results import Measured
from evalkit._suite.gating.rules import GateReason, GateVerdict, decide, may_ask, verdict_of
from evalkit._suite.publishing.publication import newest_versions
from evalkit._suite.scoring import outcomes, rows
from evalkit._suite.scoring.corrected import corrected_pass_rate
from evalkit._suite.scoring.outcomes import CaseOutcome
from evalkit._suite.scoring.score import Scored, Scoring

_MOST_FALLS = 20


def assess(
    ledger: Ledger,
    scoring: Scoring,
    who: Mapping[str, Any],
    *,
    gating: bool,
    explain: bool,
    base: Base | None = None,
) -> tuple[dict[str, Any], GateVerdict, dict[GateReason, str]]:
    """The fields that a run and a gate share, and what a gate makes of them.

    All records are read before a judge is called, so that damage stops a run before it costs.
    """
    suite, settings, subject = scoring.suite, scoring.suite.settings, (who["subject_kind"], who["subject"])
    all_pins = standing_pins(ledger, suite.suite)
    pins = all_pins.get(subject, [])
    pinned, rivals = pinned_runs(ledger, pins), newest_versions(ledger, suite.suite)[1:]
    scoring.run((lambda judges: may_ask(judges, settings)) if gating else None, explain=explain)
    scored, judges = scoring.scored(), {judge.check.name: judge.evidence for judge in scoring.judges}
    evidence = Evidence(
        **dict(_scores(scoring, scored, _against(pinned, scoring, scored))),
        settings=settings,
        judge=next(iter(judges.values()), None),
        judges=judges if settings.checks else {},
        base=base and base.evidence(scoring, _on_base(scoring, scored, pinned, base, subject)),
        rival_publications=tuple(version.id for version in rivals),
        baseline_judges=sorted(
            {
                one.model
                for run in pinned
                for one in run._judges
                if judges and all(one.identity != now.identity for now in judges.values())
            }
        ),
        suite_has_pin=bool(all_pins),
        other_subjects=[] if pins else [f'the {kind} "{name}"' for kind, name in all_pins],
    )
    reasons = decide(evidence)
    verdict = verdict_of(reasons, evidence)
    relied_on = [id for judge in judges.values() for id in (judge.calibration, judge.revoked_by) if id]
    corrected, note = corrected_pass_rate(scoring, scored)
    fields = {
        **dict(evidence),
        **who,
        "parents": tuple(sorted({suite.id, *relied_on, *(id for pin in pins for id in (pin.id, pin.run))})),
        "suite": suite.suite,
        "suite_version": suite.suite_version,
        "publication": suite.id,
        "published": suite,
        "suite_size": suite.n,
        "corrected_pass_rate": corrected,
        "corrected_pass_rate_note": note,
        "trials": rows.by_trials(scored.cases, scored.trials, settings.trials) if settings.trials else None,
        "judge_calls": scoring.usage.calls,
        "usage": scoring.usage,
        "regressed": "regression" in reasons,
        "passed": verdict is not GateVerdict.FAIL and not evidence.counts[CaseOutcome.SKIPPED],
        "plugins": scoring.plugins,
        "has_context": bool(scoring.submission.contexts),
        "cases": scored.results,
        "trial_results": scored.trials,
    }
    return fields, verdict, reasons


def _scores(scoring: Scoring, scored: Scored, baseline: AgainstBaseline | None) -> Scores:
    checks = scoring.suite.settings.checks
    return Scores(
        **dict(outcomes.tally_cases(scored.cases, scored.results, checked=bool(checks))),
        families=outcomes.by_family(scored.cases, scored.results, checked=bool(checks)),
        checks=rows.by_check(checks, scored.cases, scored.trials),
        baseline=baseline,
    )


def _on_base(
    scoring: Scoring, scored: Scored, pinned: Sequence[Measured], base: Base, subject: tuple[str, str]
) -> Scores | None:
    """The commit's cases against its baseline on its checks. With another judge, against today's."""
    older, more_checks = scoring.scored(base.sampled), len(scoring.decisive) < len(scoring.checks)
    if not older.cases or not (more_checks or len(older.cases) < len(scored.cases)):
        return None
    as_then = scoring.scored(base.sampled, scoring.decisive) if more_checks else older
    change = _against(base.pinned.get(subject, ()), scoring, as_then) or _against(pinned, scoring, older)
    return _scores(scoring, older, change)


def _against(pinned: Sequence[Measured], scoring: Scoring, scored: Scored) -> AgainstBaseline | None:
    """Each of two branches' pins was made on purpose, so only a drop from both fails. No clock chooses."""
    changes = {run.id: _change(run, scoring, scored) for run in pinned}
    usable = [change for change in changes.values() if change]
    best = max(usable, key=lambda change: (change.difference.value or 0, change.difference.n), default=None)
    rivals = {run: change and change.difference for run, change in changes.items() if best and run != best.id}
    return best and best.model_copy(update={"rivals": rivals})


def _change(pinned: Measured, scoring: Scoring, scored: Scored) -> AgainstBaseline | None:
    if not (pairs := outcomes.paired(scored.cases, pinned.cases, scored.results)):
        return None
    # Under checks, a case that awaits its judge counts as unchanged, so that the other checks still decide.
    unjudged = sum(now.score is None for _, _, now in pairs)
    if filled := bool(scoring.suite.settings.checks) and 0 < unjudged < len(pairs):
        pairs = [(case, then, then if now.score is None else now) for case, then, now in pairs]
    change = outcomes.difference(pairs)
    compared = change.difference.model_copy(update={"n": change.difference.n - unjudged * filled})
    graded = [(then, now) for _, then, now in pairs if outcomes.is_graded(then) or outcomes.is_graded(now)]
    falls = [
        (now.case_id, (then.score, now.score))
        for then, now in graded
        if then.outcome is now.outcome and then.score and now.score is not None and now.score < then.score
    ]
    current = scoring.fingerprint_of()
    return AgainstBaseline(
        **dict(change, difference=compared),
        id=pinned.id,
        unjudged=unjudged,
        pass_difference=outcomes.difference(pairs, ungraded=True).difference
        if graded and change.broke
        else None,
        largest_falls=dict(heapq.nlargest(_MOST_FALLS, falls, key=lambda fall: fall[1][0] - fall[1][1])),
        outdated=sum(current.get(then.case_id) != then.fingerprint for then in pinned.cases),
        edited_plugins=tuple(
            name for name, now in scoring.plugins.items() if pinned.plugins.get(name, now) != now
        ),
    )
