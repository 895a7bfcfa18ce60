"""What `compare` records."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import Field, SkipValidation

from evalkit._judges import Usage, Winner
from evalkit._ledger import Ledger, Recorded
from evalkit._rendering.result import TableResult
from evalkit._study.standing.rules import Rank
from evalkit._suite.scoring import outcomes
from evalkit._suite.scoring.outcomes import CaseResult, Difference, Tally
from evalkit._suite.scoring.rows import CheckTally, TrialTally
from evalkit._values.frozen import Frozen
from evalkit.stats import Estimate

SIDES = ("a.jsonl", "b.jsonl")


class Pairwise(Frozen):
    """The judge's preferences. Its `standing` is in the suite's study, if that is one of preferences."""

    skipped: bool = False
    reason: str | None = None
    wins_a: int | None = None
    wins_b: int | None = None
    ties: int | None = None
    errors: int | None = None
    position_consistency: Estimate | None = None
    winners: dict[str, Winner] = {}
    usage: Usage = Usage()
    standing: Rank = Rank.UNCALIBRATED
    calibration: str | None = None
    claim: str | None = None
    post_hoc: bool = False
    n: int | None = None


class Comparison(Difference, Recorded, TableResult):
    """Outputs B against outputs A. `to_frame()` has a row per case.

    Attributes
    ----------
    difference : Estimate
        The mean of B's score less A's. Undefined if no case was scored on both sides.
    p_value : float or None
        One-sided, for a drop.
    broke, fixed : tuple of str
        The cases that passed only in A, and only in B.
    a, b
        Each side's `pass_rate`, `score` and `counts`.
    checks_a, checks_b, trials_a, trials_b
        Each side's `checks` and `trials`, as a `Run` has them.
    pairwise
        With `pairwise`: the wins, ties and `position_consistency`, and the judge's `standing`.

    Examples
    --------
    >>> comparison = evalkit.compare("support", "example/baseline.csv", "example/baseline.csv")
    >>> comparison.difference.value
    0.0
    """

    kind: Literal["comparison"] = "comparison"
    suite: str
    suite_version: int
    judge_identity: str | None
    a: Tally
    b: Tally
    checks_a: dict[str, CheckTally] = {}
    checks_b: dict[str, CheckTally] = {}
    trials_a: TrialTally | None = None
    trials_b: TrialTally | None = None
    verdicts_differed: int = 0
    usage_a: Usage
    usage_b: Usage
    pairwise: Pairwise | None
    cases: SkipValidation[Sequence[tuple[CaseResult, CaseResult]]] = Field(
        default=(), exclude=True, repr=False
    )

    @property
    def _scope(self) -> str:
        return self.suite

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        for a, b in self.cases:
            row = {
                "case_id": a.case_id,
                "a": a.outcome.value,
                "b": b.outcome.value,
                "score_a": a.score,
                "score_b": b.score,
            }
            yield row | ({"winner": self.pairwise.winners.get(a.case_id)} if self.pairwise else {})

    def with_cases(self, ledger: Ledger) -> "Comparison":
        a, b = (outcomes.read(ledger, self.id, name) for name in SIDES)
        return self.model_copy(update={"cases": list(zip(a, b, strict=True))})
