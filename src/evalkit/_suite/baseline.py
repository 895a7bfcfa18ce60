"""Pins. A baseline never moves by itself, so small drops cannot add up unseen."""

from typing import Literal

from evalkit._errors import BadInputError
from evalkit._ledger import Ledger, Recorded
from evalkit._suite.outcomes import CaseOutcome
from evalkit._suite.results import Measured, read_measured
from evalkit._wording import count
from evalkit._workspace import Location, Workspace
from evalkit.stats import Estimate


class Pin(Recorded):
    """Makes the record `run`, a run or a gate, the baseline of its suite and subject."""

    kind: Literal["baseline"] = "baseline"
    suite: str
    suite_version: int
    subject: str
    subject_kind: str
    run: str
    pass_rate: Estimate

    @property
    def _scope(self) -> str:
        return self.suite


def can_be_pinned(run: Measured) -> bool:
    return not (run.counts[CaseOutcome.ERROR] or run.counts[CaseOutcome.SKIPPED])


def current_pins(ledger: Ledger, suite: str) -> dict[tuple[str, str], Pin]:
    """The latest pin for each kind and subject."""
    return {(pin.subject_kind, pin.subject): pin for pin in ledger.all(Pin, suite)}


def baseline(record: str, *, workspace: Location | None = None) -> Pin:
    """Pin a run or a gate, which must have no skipped or errored case, as its subject's baseline."""
    ledger = Ledger(Workspace.find(workspace))
    run = read_measured(ledger, record)
    if not can_be_pinned(run):
        errors, skipped = run.counts[CaseOutcome.ERROR], run.counts[CaseOutcome.SKIPPED]
        raise BadInputError(
            f"{run.id} has {count(errors, 'errored case')} and {skipped:,} skipped, and a baseline with "
            "holes would hide regressions. Pin a run in which every case was scored."
        )
    earlier = current_pins(ledger, run.suite).get((run.subject_kind, run.subject))
    if earlier and earlier.run == run.id:
        return earlier
    shared = run.model_dump(include={"suite", "suite_version", "subject", "subject_kind", "pass_rate"})
    return ledger.add(Pin(**shared, run=run.id, parents=(run.id, earlier.id) if earlier else (run.id,)))
