"""What a calibration found of one judge."""

from datetime import datetime
from enum import StrEnum

from evalkit._judges import Identity, Usage
from evalkit._scales import Point
from evalkit._study.calibration.rules import Check, Confusion, Measures, Outcome, Reason
from evalkit._study.drift import Drift
from evalkit._values.frozen import Frozen
from evalkit.stats import AltTest, Estimate


class PostHoc(StrEnum):
    IDENTITY_NOT_REGISTERED = "identity_not_registered"
    GOLD_CHANGED = "gold_changed"
    ITEMS_USED_BEFORE = "items_used_before"
    VERDICTS_READ_AGAIN = "verdicts_read_again"


class Miss(Frozen):
    """An item that a judge got wrong. Its `label` is null after a fault, and in the first release."""

    task_id: str
    family: str | None
    gold: Point
    label: Point | None = None


class JudgeResult(Frozen):
    """One judge in one calibration. It has statistics only if it graduated or did not.

    `table` counts gold (rows) against the judge (columns), in the order of the scale's points.
    `faults` were tolerated, and count as wrong. `more_items` is an undecided judge's only figure.
    `verdicts_from` dates its oldest verdict. `decided_in` is the earlier calibration
    whose decision this repeats. `free_look` marks the unregistered identity that a split allows.
    """

    outcome: Outcome
    reasons: tuple[Reason, ...]
    detail: str | None = None
    identity: Identity
    post_hoc: bool
    post_hoc_reasons: tuple[PostHoc, ...]
    free_look: bool = False
    judges_itself: bool
    settled: bool | None = None
    more_items: int | None = None
    agreement: Estimate | None = None
    kappa: Estimate | None = None
    alpha: Estimate | None = None
    sensitivity: Estimate | None = None
    specificity: Estimate | None = None
    exact: Estimate | None = None
    bias: Estimate | None = None
    spearman: Estimate | None = None
    position_consistency: Estimate | None = None
    longer_wins: Estimate | None = None
    verbosity_bias: Estimate | None = None
    alt_test: AltTest | None = None
    confusion: Confusion | None = None
    table: tuple[tuple[int, ...], ...] = ()
    faults: int = 0
    effective_n: float | None = None
    checks: tuple[Check, ...] = ()
    families: dict[str, Measures] = {}
    strata: dict[str, Measures] = {}
    wrong: tuple[Miss, ...] = ()
    served_models: tuple[str, ...] = ()
    usage: Usage = Usage()
    verdicts_from: datetime | None = None
    decided_in: str | None = None
    recheck: Drift | None = None

    @property
    def is_decided(self) -> bool:
        return self.outcome in (Outcome.GRADUATED, Outcome.NOT_GRADUATED)
