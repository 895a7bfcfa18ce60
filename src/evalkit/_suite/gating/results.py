"""What a run and a gate record."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, SkipValidation, computed_field

from evalkit._judges import Usage
from evalkit._ledger import Ledger, Recorded, folder
from evalkit._rendering.result import EvalResult, TableResult
from evalkit._suite.gating.evidence import Evidence
from evalkit._suite.gating.rules import GateReason, GateVerdict
from evalkit._suite.publishing.publication import Publication
from evalkit._suite.scoring import outcomes, rows
from evalkit._suite.scoring.outcomes import CaseOutcome, CaseResult
from evalkit._suite.scoring.rows import Ending, Trial, TrialTally
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import Frozen
from evalkit.stats import Estimate

if TYPE_CHECKING:
    import pandas as pd


class Measured(Evidence, Recorded, TableResult):
    """Outputs scored against a suite."""

    suite: str
    suite_version: int
    publication: str
    suite_size: int
    subject: str
    subject_kind: str
    revision: str | None
    corrected_pass_rate: Estimate | None
    corrected_pass_rate_note: str | None
    trials: TrialTally | None = None
    judge_calls: int
    usage: Usage
    regressed: bool
    # By the gate's rules, and with nothing skipped.
    passed: bool
    # The hash of each plug-in scorer's source.
    plugins: dict[str, str] = {}
    # Whether any output came with a transcript or a workspace. Early records do not know.
    has_context: bool | None = None
    trial_results: SkipValidation[Sequence[Trial]] = Field(default=(), exclude=True, repr=False)
    published: SkipValidation[Publication | None] = Field(default=None, exclude=True, repr=False)
    cases: SkipValidation[Sequence[CaseResult]] = Field(default=(), exclude=True, repr=False)

    @property
    def _scope(self) -> str:
        return self.suite

    @property
    def _keeps_trials(self) -> bool:
        return bool(self.settings.checks or self.settings.trials or self.has_context)

    def files(self) -> dict[str, bytes]:
        """`cases.jsonl`, and `trials.jsonl` where that would say more."""
        more = {rows.TRIALS: rows.encode(self.trial_results)} if self._keeps_trials else {}
        return {outcomes.CASES: outcomes.encode(self.cases), **more}

    def with_results(self, ledger: Ledger) -> Self:
        if self.cases:
            return self
        trials = rows.read(ledger, self.id) if self._keeps_trials else ()
        return self.model_copy(update={"cases": outcomes.read(ledger, self.id), "trial_results": trials})

    def with_cases(self, ledger: Ledger) -> Self:
        """With each case's results, and the cases themselves."""
        suite = self.published or ledger.read(Publication, self.publication).with_cases(ledger)
        return self.with_results(ledger).model_copy(update={"published": suite})

    def each_trial(self) -> Sequence[Trial]:
        """In a suite without checks, a trial's one check has the name of its scorer."""
        if self._keeps_trials:
            return self.trial_results
        scorers = {case.case_id: str(case.scorer) for case in self.published.cases} if self.published else {}
        return [
            Trial(case_id, None, sha256, None, {scorers.get(case_id, ""): Ending(outcome, score, label)})
            for case_id, outcome, score, label, sha256, _ in self.cases
        ]

    def output_hashes(self, *, context: bool) -> dict[str, list[tuple[str, str]]]:
        """By case, of its outputs and, with `context`, of their transcripts and workspaces."""
        hashes = defaultdict(list)
        for trial in self.each_trial():
            hashes[trial.case_id].append((trial.sha256 or "", (context and trial.context_sha256) or ""))
        return {case: sorted(found) for case, found in hashes.items()}

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        cases = {case.case_id: case for case in self.published.cases} if self.published else {}
        for result in self.cases:
            about = {
                name: getattr(cases.get(result.case_id), name, None)
                for name in ("family", "input", "expected")
            }
            yield result._asdict() | {"outcome": result.outcome.value} | about

    @property
    def rows(self) -> "pd.DataFrame":
        import pandas as pd

        found = [
            (trial.case_id, trial.trial, check, outcome.value, score, label)
            for trial in self.each_trial()
            for check, (outcome, score, label) in trial.checks.items()
        ]
        return pd.DataFrame(found, columns=["case_id", "trial", "check", *Ending._fields])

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
        metrics |= {f"check.{name}": c.pass_rate.value for name, c in self.checks.items() if c.pass_rate}
        if self.trials:
            metrics |= {f"pass_all.{k}": chance.value for k, chance in self.trials.pass_all.items()}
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
    """Outputs scored against a suite, with no verdict. `to_frame()` has a row per case.

    Attributes
    ----------
    pass_rate, score : Estimate
        The share of cases that passed, and their mean score. Undefined if none was scored.
    counts : dict
        How many cases ended as pass, fail, error and skipped.
    families, checks : dict
        The same for each family, and for each check. A check's `pass_rate` is None if its judge
        skipped some outputs.
    trials
        With `trials`: `pass_all` and `pass_any` for each k, and the `flaky` cases.
    baseline
        The `difference` from the baseline's mean score, and the cases that `broke` and were `fixed`.
    corrected_pass_rate : Estimate or None
        The judged cases' rate, allowing for the judge's errors. `corrected_pass_rate_note` says what it
        assumes, or why it is withheld.
    cases : sequence of named tuples
        Each case's `case_id`, `outcome`, `score` and `label`. For a DataFrame of them, call `to_frame()`.
    rows : DataFrame
        A row for each case, trial and check.

    Examples
    --------
    >>> run = evalkit.run("support", "example/baseline.csv", subject="support-agent")
    >>> list(run.rows)
    ['case_id', 'trial', 'check', 'outcome', 'score', 'label']
    """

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
    """All that a `Run` has, and a verdict. Overrides are looked up and checked on each reading.

    Attributes
    ----------
    verdict, effective_verdict : {"pass", "warn", "fail"}
        As recorded, and with any override.
    reasons : tuple of str
        The code of each rule that applied. `explanations` words them.
    base
        With `base`: its `commit`, and the `weakenings`: the changes since that could make the gate easier.
    override
        The one that covers this gate: who it is `by`, its `reason`, and when it `expires`.
    exit_code : int
        1 if the gate blocks.

    Examples
    --------
    >>> gate = evalkit.gate("support", "example/candidate.csv", subject="support-agent", notebook=False)
    >>> gate.exit_code, "regression" in gate.reasons
    (1, True)
    """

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
        """Why a reason applied. A record of the first release has only its code."""
        return self.explanations.get(reason, f"{reason.replace('_', ' ').capitalize()}.")

    @property
    def _warns(self) -> bool:
        return any(reason.effect(self) is GateVerdict.WARN for reason in self.reasons)

    @property
    def exit_code(self) -> int:
        # An override answers for the failures alone: it may have been signed before a warning arose.
        return int(self.effective_verdict is GateVerdict.FAIL or (self.strict and self._warns))


def read_measured(ledger: Ledger, typed: str) -> Run | Gate:
    """The run or gate that a person named."""
    # A record whose report is being made can be read by its id, but is not listed yet.
    record, kind = (typed, folder.kind_of(typed)) if folder.ID.fullmatch(typed) else ledger.find(typed)
    if kind not in ("run", "gate"):
        raise BadInputError(f"{record} is the record of a {kind}. Give the id of a run or a gate.")
    return ledger.read(Run, record) if kind == "run" else ledger.read(Gate, record)
