"""The rules of the gate. Pure: evidence and settings in, reasons and a verdict out."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Literal, NamedTuple

from evalkit._result import Frozen
from evalkit._study.calibration.standing import Rank
from evalkit._suite.settings import SuiteSettings
from evalkit.stats._estimate import Estimate, reaches

SIGNIFICANCE = 0.05


class GateVerdict(StrEnum):
    PASS = "pass"
    WARN = "warn"
    FAIL = "fail"


class GateReason(StrEnum):
    BELOW_PASS_THRESHOLD = "below_pass_threshold"
    REGRESSION = "regression"
    SCORING_ERRORS = "scoring_errors"
    BASELINE_UNUSABLE = "baseline_unusable"
    JUDGE_UNCALIBRATED = "judge_uncalibrated"
    JUDGE_BELOW_TARGET = "judge_below_target"
    AI_GOLD_NOT_ACCEPTED = "ai_gold_not_accepted"
    BUDGET_BLOCKED = "budget_blocked"

    NO_JUDGE_CREDENTIAL = "no_judge_credential"
    TOLERATED_ERRORS = "tolerated_errors"
    INCONCLUSIVE_REGRESSION = "inconclusive_regression"
    PASS_RATE_FELL = "pass_rate_fell"
    POST_HOC_CALIBRATION = "post_hoc_calibration"
    JUDGE_MODEL_CHANGED = "judge_model_changed"

    NO_BASELINE = "no_baseline"
    AI_GOLD = "ai_gold"
    ALPHA_NOT_GATED = "alpha_not_gated"
    VERDICTS_UNBOUND = "verdicts_unbound"

    @property
    def verdict(self) -> GateVerdict:
        """What this reason alone makes of a gate. A reason fails unless it is listed otherwise."""
        if self in _NOTES:
            return GateVerdict.PASS
        return GateVerdict.WARN if self in _WARNINGS else GateVerdict.FAIL


_WARNINGS = {
    GateReason.NO_JUDGE_CREDENTIAL,
    GateReason.TOLERATED_ERRORS,
    GateReason.INCONCLUSIVE_REGRESSION,
    GateReason.PASS_RATE_FELL,
    GateReason.POST_HOC_CALIBRATION,
    GateReason.JUDGE_MODEL_CHANGED,
}
_NOTES = {GateReason.NO_BASELINE, GateReason.AI_GOLD, GateReason.ALPHA_NOT_GATED, GateReason.VERDICTS_UNBOUND}


class JudgeEvidence(Frozen):
    """A suite's judge: its standing in the suite's study, and how it was used in one run."""

    name: str
    identity: str
    model: str
    standing: Rank
    has_credential: bool = True
    study: str | None = None
    calibration: str | None = None
    revoked_by: str | None = None
    gold: Literal["human", "ai"] | None = None
    claim: str | None = None
    post_hoc: bool = False
    alpha_gated: bool = True
    alpha: Estimate | None = None
    sensitivity: Estimate | None = None
    specificity: Estimate | None = None
    models_at_calibration: tuple[str, ...] = ()
    models_now: tuple[str, ...] = ()
    worst_case_usd: float | None = None
    verdicts_unbound: bool = False


class Evidence(NamedTuple):
    """`pass_rate.n` counts the cases that were not skipped. Without a usable baseline, no `difference`.

    `pass_difference` is the same for outcomes alone, if scores are graded and any case broke.
    """

    pass_rate: Estimate
    errors: int
    suite_has_pin: bool
    difference: Estimate | None
    pass_difference: Estimate | None
    judge: JudgeEvidence | None


def decide(evidence: Evidence, settings: SuiteSettings) -> tuple[GateVerdict, tuple[GateReason, ...]]:
    """The verdict, and every reason that applies: failures, then warnings, then notes."""
    rate, difference, passes = evidence.pass_rate, evidence.difference, evidence.pass_difference
    too_many_errors = rate.n > 0 and not reaches(settings.max_error_rate, evidence.errors / rate.n)
    found = _those(
        {
            GateReason.BELOW_PASS_THRESHOLD: rate.n > 0 and not reaches(rate.value, settings.pass_threshold),
            GateReason.SCORING_ERRORS: too_many_errors,
            GateReason.TOLERATED_ERRORS: evidence.errors > 0 and not too_many_errors,
            GateReason.BASELINE_UNUSABLE: evidence.suite_has_pin and difference is None,
            GateReason.NO_BASELINE: not evidence.suite_has_pin,
        }
    )
    paired, most = settings.regression_test == "paired", settings.regression_threshold
    if difference and (drop := regression(difference, threshold=most, paired=paired)):
        found.add(drop)
    elif passes and regression(passes, threshold=most, paired=True) is GateReason.REGRESSION:
        # Graded scores can hold steady while cases break, as when a score is really a confidence.
        found.add(GateReason.PASS_RATE_FELL)
    if evidence.judge:
        found |= judge_reasons(evidence.judge, settings)
    return verdict_of(found), tuple(reason for reason in GateReason if reason in found)


def regression(difference: Estimate, *, threshold: float, paired: bool) -> GateReason | None:
    if difference.value is None or reaches(difference.value, -threshold):
        return None
    if paired and difference.p_value is not None and not reaches(SIGNIFICANCE, difference.p_value):
        return GateReason.INCONCLUSIVE_REGRESSION
    return GateReason.REGRESSION


def judge_reasons(judge: JudgeEvidence, settings: SuiteSettings) -> set[GateReason]:
    """Those that fail are known before any call, and prevent it."""
    budget, then = settings.budget_usd, set(judge.models_at_calibration)
    return _those(
        {
            GateReason.JUDGE_UNCALIBRATED: judge.standing is Rank.UNCALIBRATED,
            GateReason.JUDGE_BELOW_TARGET: judge.standing not in (Rank.GRADUATED, Rank.UNCALIBRATED),
            GateReason.AI_GOLD_NOT_ACCEPTED: judge.gold == "ai" and not settings.accept_ai_gold,
            GateReason.BUDGET_BLOCKED: budget is not None and not reaches(budget, judge.worst_case_usd or 0),
            GateReason.NO_JUDGE_CREDENTIAL: not judge.has_credential,
            GateReason.POST_HOC_CALIBRATION: judge.post_hoc,
            GateReason.JUDGE_MODEL_CHANGED: bool(then) and not then.issuperset(judge.models_now),
            GateReason.AI_GOLD: judge.gold == "ai" and settings.accept_ai_gold,
            GateReason.ALPHA_NOT_GATED: not judge.alpha_gated,
            GateReason.VERDICTS_UNBOUND: judge.verdicts_unbound,
        }
    )


def verdict_of(reasons: Iterable[GateReason]) -> GateVerdict:
    verdicts = {reason.verdict for reason in reasons}
    return next((v for v in (GateVerdict.FAIL, GateVerdict.WARN) if v in verdicts), GateVerdict.PASS)


def _those(conditions: dict[GateReason, bool]) -> set[GateReason]:
    return {reason for reason, applies in conditions.items() if applies}
