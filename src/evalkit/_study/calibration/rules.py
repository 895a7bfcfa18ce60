"""The rules of graduation. Pure: measurements and thresholds in, checks out."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Literal

from evalkit._result import Frozen
from evalkit._study.thresholds import Thresholds
from evalkit.stats._estimate import Estimate, reaches

Statistic = Literal["agreement", "kappa", "alpha"]


class Outcome(StrEnum):
    GRADUATED = "graduated"
    NOT_GRADUATED = "not_graduated"
    STOP_THE_LINE = "stop_the_line"
    VOID = "void"


class Reason(StrEnum):
    PROTOCOL_CHANGED = "protocol_changed"
    EVIDENCE_CHANGED = "evidence_changed"
    LABELS_INCOMPLETE = "labels_incomplete"
    DISAGREEMENTS_UNRESOLVED = "disagreements_unresolved"
    SINGLE_CLASS_GOLD = "single_class_gold"
    GRADING_FAILED = "grading_failed"
    VERIFIER_KAPPA = "verifier_kappa"
    AGREEMENT = "agreement"
    KAPPA = "kappa"
    ALPHA = "alpha"
    FAMILY_ALPHA = "family_alpha"


class Confusion(Frozen):
    """A judge against gold, with "pass" as the positive class: `fp` counts false passes."""

    tp: int
    fn: int
    fp: int
    tn: int

    @property
    def n(self) -> int:
        return self.tp + self.fn + self.fp + self.tn

    @property
    def gold_has_one_class(self) -> bool:
        return 0 in (self.tp + self.fn, self.fp + self.tn)


class Measures(Frozen):
    """How a judge agrees with gold on some items. `gating` says that a family's α decides."""

    confusion: Confusion
    agreement: Estimate
    kappa: Estimate
    alpha: Estimate
    gating: bool = False


class Check(Frozen):
    """One statistic against its threshold.

    It is `settled` when the whole interval lies on one side. If not, `more_labels` is about how
    many more labelled items would settle it, or null when no practical number would.
    """

    reason: Reason
    statistic: Statistic
    family: str | None = None
    estimate: Estimate
    threshold: float
    passed: bool
    settled: bool
    more_labels: int | None = None


def check(
    reason: Reason,
    statistic: Statistic,
    estimate: Estimate,
    threshold: float,
    thresholds: Thresholds,
    family: str | None = None,
) -> Check:
    deciding = estimate.low if thresholds.decide_on == "lower_bound" else estimate.value
    wholly_below = estimate.high is not None and not reaches(estimate.high, threshold)
    return Check(
        reason=reason,
        statistic=statistic,
        family=family,
        estimate=estimate,
        threshold=threshold,
        passed=reaches(deciding, threshold),
        settled=reaches(estimate.low, threshold) or wholly_below,
    )


def judge_checks(overall: Measures, families: Mapping[str, Measures], thresholds: Thresholds) -> list[Check]:
    """Every check that a judge must pass."""
    t = thresholds
    checks = [
        check(Reason.AGREEMENT, "agreement", overall.agreement, t.agreement, t),
        check(Reason.KAPPA, "kappa", overall.kappa, t.kappa, t),
    ]
    if t.alpha is not False:
        checks.append(check(Reason.ALPHA, "alpha", overall.alpha, t.alpha, t))
    for name, family in families.items():
        if t.family_alpha is False or family.confusion.n < t.family_min_n:
            continue
        if family.confusion.gold_has_one_class:
            checks.append(check(Reason.FAMILY_ALPHA, "agreement", family.agreement, t.agreement, t, name))
        else:
            checks.append(check(Reason.FAMILY_ALPHA, "alpha", family.alpha, t.family_alpha, t, name))
    return checks


def decide(checks: Iterable[Check]) -> tuple[Outcome, tuple[Reason, ...]]:
    """A judge's outcome and reasons."""
    reasons = tuple(dict.fromkeys(check.reason for check in checks if not check.passed))
    return Outcome.NOT_GRADUATED if reasons else Outcome.GRADUATED, reasons


def study_outcome(judges: Iterable[Outcome]) -> Outcome:
    """Graduated if any judge is, and void if all are."""
    outcomes = set(judges)
    if Outcome.GRADUATED in outcomes:
        return Outcome.GRADUATED
    return Outcome.VOID if outcomes <= {Outcome.VOID} else Outcome.NOT_GRADUATED
