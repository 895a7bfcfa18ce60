"""All that the gate's rules look at."""

from typing import Literal

from pydantic import Field

from evalkit._result import Frozen
from evalkit._study.calibration.standing import Rank
from evalkit._suite.outcomes import Difference, Tally
from evalkit._suite.settings import SuiteSettings
from evalkit.stats import Estimate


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


class AgainstBaseline(Difference):
    """`id` is the pinned run or gate. `pass_difference` is of outcomes alone, if graded cases broke."""

    id: str
    pass_difference: Estimate | None = None


class Evidence(Tally):
    """`pass_rate.n` counts the cases that were not skipped. Without a usable pin, there is no `baseline`."""

    settings: SuiteSettings
    judge: JudgeEvidence | None = None
    baseline: AgainstBaseline | None = None
    suite_has_pin: bool | None = Field(default=None, exclude=True)
