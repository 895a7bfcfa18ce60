"""What a calibration found of one judge."""

from datetime import datetime
from enum import StrEnum

from evalkit._judges import Identity, Usage
from evalkit._study.calibration.rules import Outcome
from evalkit._study.calibration.watch import Dip
from evalkit._study.drift import Drift
from evalkit._study.measure import Examined, Miss
from evalkit._study.thresholds import Thresholds
from evalkit._values.frozen import Frozen
from evalkit.stats import AltTest, Estimate


class PostHoc(StrEnum):
    IDENTITY_NOT_REGISTERED = "identity_not_registered"
    GOLD_CHANGED = "gold_changed"
    ITEMS_USED_BEFORE = "items_used_before"
    VERDICTS_READ_AGAIN = "verdicts_read_again"
    ANNOTATOR_WITHDRAWN = "annotator_withdrawn"
    TOO_MANY_SUCCESSORS = "too_many_successors"


class Role(StrEnum):
    """Why a judge was measured: to be decided, to see that it is still good, or only for information."""

    DECIDED = "decided"
    WATCHED = "watched"
    INFORMED = "informed"


class Terms(Frozen):
    """What a judge is held to under one `wording`: the rules of the first round that it faced."""

    wording: str
    thresholds: Thresholds
    tolerance: int


class Replaced(Frozen):
    """A successor's predecessor, and the successor's agreement less that judge's, on the same items."""

    identity: str
    model: str
    difference: Estimate | None


class JudgeResult(Examined):
    """One judge in one calibration. It has statistics only if it graduated or did not.

    `more_items` is an undecided judge's only figure.
    `verdicts_from` dates its oldest verdict. `decided_in` is the earlier calibration
    whose decision this repeats. `free_look` marks the unregistered identity that a split allows.
    `files` has the hash of each workspace file that a python judge read for these verdicts.
    Its outcome rests on `rounds`, and its statistics are of the rounds that it was `measured_on`.
    """

    outcome: Outcome
    detail: str | None = None
    identity: Identity
    post_hoc: bool
    post_hoc_reasons: tuple[PostHoc, ...]
    free_look: bool = False
    judges_itself: bool
    more_items: int | None = None
    alt_test: AltTest | None = None
    wrong: tuple[Miss, ...] = ()
    served_models: tuple[str, ...] = ()
    usage: Usage = Usage()
    verdicts_from: datetime | None = None
    decided_in: str | None = None
    recheck: Drift | None = None
    files: dict[str, str] = {}
    role: Role = Role.DECIDED
    rounds: tuple[str | None, ...] = (None,)
    measured_on: tuple[str | None, ...] = (None,)
    terms: Terms | None = None
    watch: Dip | None = None
    replaces: Replaced | None = None

    @property
    def is_decided(self) -> bool:
        return self.outcome in (Outcome.GRADUATED, Outcome.NOT_GRADUATED)

    @property
    def passed(self) -> bool:
        """Whether it passed the checks that decided it, whatever happened afterwards."""
        return self.is_decided and self.role is Role.DECIDED and all(check.passed for check in self.checks)

    @property
    def was_revoked(self) -> bool:
        """Whether it had graduated, and this calibration finds that it no longer may be used."""
        return self.outcome is Outcome.NOT_GRADUATED and (self.passed or self.role is Role.WATCHED)
