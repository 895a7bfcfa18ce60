"""What a calibration found."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from pydantic import Field, computed_field

from evalkit._eval_result import EvalResult
from evalkit._judges import Identity, Usage
from evalkit._ledger import Recorded
from evalkit._result import Frozen, TableResult
from evalkit._study.calibration.rules import Check, Confusion, Measures, Outcome, Reason
from evalkit._study.thresholds import Thresholds
from evalkit.stats import Estimate

# A record's data files, beside the digests of its items.
LABEL_IDS = "labels.json"
ROWS = "items.jsonl"


class Gold(Frozen):
    """`audited` counts the items that a person stands behind."""

    kind: Literal["human", "ai"]
    n: int
    passes: int
    audited: int
    excluded: int
    spot_check: Estimate | None
    claim: str


class PostHoc(StrEnum):
    IDENTITY_NOT_REGISTERED = "identity_not_registered"
    GOLD_CHANGED = "gold_changed"
    ITEMS_USED_BEFORE = "items_used_before"


class Miss(Frozen):
    """An item that a judge got wrong."""

    task_id: str
    family: str | None
    gold: bool


class JudgeResult(Frozen):
    """One judge in one calibration. Without statistics when it is void or the line was stopped."""

    outcome: Outcome
    reasons: tuple[Reason, ...]
    detail: str | None = None
    identity: Identity
    post_hoc: bool
    post_hoc_reasons: tuple[PostHoc, ...]
    judges_itself: bool
    settled: bool | None = None
    agreement: Estimate | None = None
    kappa: Estimate | None = None
    alpha: Estimate | None = None
    sensitivity: Estimate | None = None
    specificity: Estimate | None = None
    verbosity_bias: Estimate | None = None
    confusion: Confusion | None = None
    effective_n: float | None = None
    checks: tuple[Check, ...] = ()
    families: dict[str, Measures] = {}
    strata: dict[str, Measures] = {}
    wrong: tuple[Miss, ...] = ()
    served_models: tuple[str, ...] = ()
    usage: Usage = Usage()


class VerifierResult(Frozen):
    name: str
    kappa: Estimate
    check: Check


class AnnotatorPair(Frozen):
    pair: tuple[str, str]
    kappa: Estimate


class Amendment(Frozen):
    at: datetime
    reason: str
    changes: tuple[str, ...]


class Provenance(Frozen):
    registration: str
    registered_at: datetime
    protocol_sha256: str
    amendments: tuple[Amendment, ...]
    annotators: dict[str, str]
    versions: dict[str, str]


class Calibration(Recorded, TableResult):
    """A study's judges, measured against its gold. The table has a row per judge."""

    _not_stored = frozenset({"result"})

    kind: Literal["calibration"] = "calibration"
    study: str
    question: str
    outcome: Outcome
    reasons: tuple[Reason, ...] = ()
    details: tuple[str, ...] = ()
    gold: Gold | None = None
    verifier: VerifierResult | None = None
    annotators: tuple[AnnotatorPair, ...] = ()
    limitations: tuple[str, ...] = ()
    judges: dict[str, JudgeResult]
    thresholds: Thresholds
    provenance: Provenance
    # The start of each missed item's text, which the report takes from the pack.
    excerpts: dict[str, str] = Field(default={}, exclude=True, repr=False)

    @property
    def _scope(self) -> str:
        return self.study

    @property
    def exit_code(self) -> int:
        return {Outcome.GRADUATED: 0, Outcome.VOID: 3}.get(self.outcome, 1)

    @property
    def alpha_gated(self) -> bool:
        return self.thresholds.alpha is not False and self.thresholds.family_alpha is not False

    @computed_field  # type: ignore[prop-decorator]
    @property
    def result(self) -> EvalResult:
        """About the leading judge: one that graduated if any did, with the highest α."""
        name, judge = max(
            self.judges.items(),
            key=lambda entry: (entry[1].outcome is Outcome.GRADUATED, _value(entry[1].alpha, -2)),
        )
        statistics = ("agreement", "kappa", "alpha", "sensitivity", "specificity")
        return EvalResult(
            suite=self.study,
            subject_kind="judge",
            subject_id=name,
            score=judge.agreement.value if judge.agreement else None,
            passed=judge.outcome is Outcome.GRADUATED,
            occurred_at=self.at,
            metrics={key: found.value for key in statistics if (found := getattr(judge, key))}
            | ({"n": self.gold.n, "audited": self.gold.audited} if self.gold else {}),
            record=self.id,
        )

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        detail = {"identity", "checks", "families", "strata", "wrong", "usage"}
        for name, judge in self.judges.items():
            yield {"judge": name, **judge.model_dump(mode="json", exclude=detail, exclude_none=True)}


def _value(estimate: Estimate | None, otherwise: float) -> float:
    return otherwise if estimate is None or estimate.value is None else estimate.value
