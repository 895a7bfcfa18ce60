"""Which later gates an override covers: those that fail no worse than the gate that it names."""

from math import fsum

from evalkit._suite.gating.results import Gate
from evalkit._suite.gating.rules import GateReason, GateVerdict
from evalkit._suite.scoring.outcomes import FAILING, CaseOutcome
from evalkit._values.wording import some
from evalkit.stats._estimate import reaches

_UNSCORED = (CaseOutcome.ERROR, CaseOutcome.SKIPPED)


def failing_reasons(gate: Gate) -> tuple[GateReason, ...]:
    return tuple(reason for reason in gate.reasons if reason.verdict is GateVerdict.FAIL)


def failing_cases(gate: Gate) -> tuple[str, ...]:
    return tuple(case.case_id for case in gate.cases if case.outcome in FAILING)


def weakenings(gate: Gate) -> tuple[str, ...]:
    return gate.base.weakenings if gate.base else ()


def binds_outputs(gate: Gate) -> bool:
    """Nobody knows what unscored outputs were worth, so only the ones that the admin had can be accepted."""
    return "judge_drifted" in gate.reasons or any(gate.counts[outcome] for outcome in _UNSCORED)


def why_not(named: Gate, gate: Gate) -> str | None:
    """Why an override of `named` does not cover `gate`. Both have their results, and are about the same."""
    parts = {
        "reasons to fail": failing_reasons,
        "failing cases": failing_cases,
        "changes to the rules": weakenings,
        "failures of a check with its own pass_threshold": _floored_failures,
    }
    for what, part in parts.items():
        if new := set(part(gate)) - set(part(named)):
            return f"this gate has new {what}, which the override does not cover: {some(new)}."
    tolerated = gate.settings.regression_threshold
    if gate.regressed and not reaches(tolerated, (_lost(gate) - _lost(named)) / len(gate.cases)):
        return "the scores have fallen further since the override was signed."
    if binds_outputs(named):
        unscored = {case.case_id for case in (*named.cases, *gate.cases) if case.outcome in _UNSCORED}
        bound = [
            case.case_id
            for case in gate.cases
            if "judge_drifted" in named.reasons
            or (case.case_id in unscored and case.outcome is not CaseOutcome.PASS)
        ]
        then, now = (one.output_hashes(context=named.has_context is not None) for one in (named, gate))
        if any(then.get(case) != now[case] for case in bound):
            return "it accepted outputs that could not be scored, and this gate's outputs are different ones."
    return None


def _floored_failures(gate: Gate) -> tuple[str, ...]:
    floored = {name for name, check in gate.settings.checks.items() if check.pass_threshold}
    return tuple(
        f"{trial.case_id!r} in {name!r}"
        for trial in gate.trial_results
        for name, ending in trial.checks.items()
        if name in floored and ending.outcome in FAILING
    )


def _lost(gate: Gate) -> float:
    return fsum(1 - case.score for case in gate.cases if case.score is not None)
