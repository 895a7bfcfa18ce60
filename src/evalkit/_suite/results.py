"""What a run and a gate record."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field, SkipValidation, computed_field

from evalkit._errors import BadInputError
from evalkit._eval_result import EvalResult
from evalkit._judges import Usage
from evalkit._ledger import Ledger, Recorded
from evalkit._result import Frozen, TableResult
from evalkit._suite import outcomes
from evalkit._suite.evidence import Evidence
from evalkit._suite.outcomes import CaseOutcome, CaseResult, Tally
from evalkit._suite.rules import GateReason, GateVerdict, decide
from evalkit.stats import Estimate

CASES = "cases.jsonl"
CORRECTION_ASSUMES = (
    "It covers the judged cases, assumes that the judge errs here "
    "as it did in the study, and decides nothing."
)


class Measured(Evidence, Recorded, TableResult):
    """Outputs scored against a suite. The table has a row per case."""

    suite: str
    suite_version: int
    publication: str
    suite_size: int
    subject: str
    subject_kind: str
    revision: str | None
    corrected_pass_rate: Estimate | None
    corrected_pass_rate_note: str | None
    families: dict[str, Tally]
    judge_calls: int
    usage: Usage
    regressed: bool
    # By the gate's rules, and with nothing skipped.
    passed: bool
    cases: SkipValidation[Sequence[CaseResult]] = Field(default=(), exclude=True, repr=False)

    @property
    def _scope(self) -> str:
        return self.suite

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        return (case._asdict() | {"outcome": case.outcome.value} for case in self.cases)

    def with_cases(self, ledger: Ledger) -> Self:
        return self.model_copy(update={"cases": self.cases or outcomes.decode(ledger.data(self.id, CASES))})

    @computed_field  # type: ignore[prop-decorator]
    @property
    def result(self) -> EvalResult:
        rate = self.pass_rate
        metrics = {
            "pass_rate": rate.value,
            "pass_rate_low": rate.low,
            "pass_rate_high": rate.high,
            "n": rate.n,
        }
        metrics |= {"errors": self.counts[CaseOutcome.ERROR], "skipped": self.counts[CaseOutcome.SKIPPED]}
        metrics |= {"suite_version": self.suite_version}
        if self.baseline:
            metrics["difference"] = self.baseline.difference.value
        return EvalResult(
            suite=self.suite,
            subject_kind=self.subject_kind,
            subject_id=self.subject,
            score=self.score.value,
            passed=self.passed,
            occurred_at=self.at,
            metrics=metrics,
            record=self.id,
        )


class Run(Measured):
    """Outputs scored against a suite, with no verdict."""

    _not_stored = frozenset({"result"})

    kind: Literal["run"] = "run"


class Regression(Frozen):
    """A finding. It lies in its gate's record, so that neither can exist without the other."""

    kind: Literal["eval_regression"] = "eval_regression"
    summary: str


class Overruling(Frozen):
    """An override, as its signature vouches for it."""

    id: str
    by: str
    reason: str
    expires: datetime


class Delivery(Frozen):
    delivered: bool
    detail: str


class Gate(Measured):
    """A run with a verdict. Overrides are looked up, and their signatures checked, on each reading."""

    _not_stored = frozenset({"result", "effective_verdict", "override", "ignored_overrides", "webhook"})

    kind: Literal["gate"] = "gate"
    verdict: GateVerdict
    reasons: tuple[GateReason, ...]
    explanations: dict[GateReason, str] = {}
    finding: Regression | None = None
    override: Overruling | None = None
    ignored_overrides: tuple[str, ...] = ()
    webhook: Delivery | None = None
    strict: bool = Field(default=False, exclude=True)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def effective_verdict(self) -> GateVerdict:
        return GateVerdict.PASS if self.override else self.verdict

    def explanation(self, reason: GateReason) -> str:
        """Why a reason applied. For a record that kept no explanations, its figures are worded now."""
        return (self.explanations or decide(self)).get(reason, f"{reason.replace('_', ' ').capitalize()}.")

    @property
    def _warns(self) -> bool:
        return any(reason.verdict is GateVerdict.WARN for reason in self.reasons)

    @property
    def exit_code(self) -> int:
        # An override answers for the failures alone: it may have been signed before a warning arose.
        return int(self.effective_verdict is GateVerdict.FAIL or (self.strict and self._warns))


def read_measured(ledger: Ledger, typed: str) -> Run | Gate:
    """The run or gate that a person named."""
    record, kind = ledger.find(typed)
    if kind not in ("run", "gate"):
        raise BadInputError(f"{record} is a {kind}. Name a run or a gate.")
    return ledger.read(Run, record) if kind == "run" else ledger.read(Gate, record)
