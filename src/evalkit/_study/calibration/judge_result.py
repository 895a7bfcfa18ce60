"""What a calibration found of one judge."""

from datetime import datetime
from enum import StrEnum

from evalkit._judges import Identity, Usage
from evalkit._study.calibration.rules import Outcome
from evalkit._study.drift import Drift
from evalkit._study.measure import Examined, Miss
from evalkit.stats import AltTest


class PostHoc(StrEnum):
    IDENTITY_NOT_REGISTERED = "identity_not_registered"
    GOLD_CHANGED = "gold_changed"
    ITEMS_USED_BEFORE = "items_used_before"
    VERDICTS_READ_AGAIN = "verdicts_read_again"


class JudgeResult(Examined):
    """One judge in one calibration. It has statistics only if it graduated or did not.

    `more_items` is an undecided judge's only figure.
    `verdicts_from` dates its oldest verdict. `decided_in` is the earlier calibration
    whose decision this repeats. `free_look` marks the unregistered identity that a split allows.
    `files` has the hash of each workspace file that a python judge read for these verdicts.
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

    @property
    def is_decided(self) -> bool:
        return self.outcome in (Outcome.GRADUATED, Outcome.NOT_GRADUATED)
