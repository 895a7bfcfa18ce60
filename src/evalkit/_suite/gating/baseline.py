"""Pins. A baseline never moves by itself, so small drops cannot add up unseen."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from evalkit._ledger import Ledger, Recorded
from evalkit._suite.gating.results import Measured, read_measured
from evalkit._suite.scoring.outcomes import CaseOutcome
from evalkit._values.errors import BadInputError
from evalkit._values.wording import count
from evalkit._workspace import Location, Workspace
from evalkit.stats import Estimate


class Pin(Recorded):
    """Makes a run or a gate the baseline of its suite and subject.

    Attributes
    ----------
    run : str
        The id of that run or gate.
    suite, subject, subject_kind : str
        Whose baseline that is.
    pass_rate : Estimate
        That run's pass rate.

    Examples
    --------
    >>> evalkit.status().suites["support"].baselines[0].subject
    'support-agent'
    """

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


def baseline(record: str, *, workspace: Location | None = None) -> Pin:
    """Make a run or a gate the baseline, with which later gates of its suite and subject are compared.

    Parameters
    ----------
    record : str
        The id of a run or a gate in which every case was scored.
    workspace : path, optional
        Default: the nearest folder with protocols/.

    Returns
    -------
    Pin

    Examples
    --------
    >>> run = evalkit.run("support", "example/baseline.csv", subject="support-agent")
    >>> evalkit.baseline(run.id).run == run.id
    True
    """
    ledger = Ledger(Workspace.find(workspace))
    run = read_measured(ledger, record)
    if not can_be_pinned(run):
        unscored = run.counts[CaseOutcome.ERROR] + run.counts[CaseOutcome.SKIPPED]
        raise BadInputError(
            f"{run.id} cannot be the baseline: it has {count(unscored, 'case')} with no score, "
            "and a later regression in those cases would go unseen. `evalkit run` with --explain "
            "says why they were not scored. Fix that, and name a run in which every case was scored."
        )
    earlier = standing_pins(ledger, run.suite).get((run.subject_kind, run.subject), [])
    if [pin.run for pin in earlier] == [run.id]:
        return earlier[0]
    shared = run.model_dump(include={"suite", "suite_version", "subject", "subject_kind", "pass_rate"})
    return ledger.add(Pin(**shared, run=run.id, parents=(run.id, *(pin.id for pin in earlier))))


def can_be_pinned(run: Measured) -> bool:
    return not (run.counts[CaseOutcome.ERROR] or run.counts[CaseOutcome.SKIPPED])


def standing_pins(ledger: Ledger, suite: str) -> dict[tuple[str, str], list[Pin]]:
    """For each kind and subject, the pin that no other has replaced. Two branches can leave two."""
    pins = defaultdict(list)
    for pin in ledger.all(Pin, suite):
        pins[pin.subject_kind, pin.subject].append(pin)
    return {subject: ledger.heads(found) for subject, found in pins.items()}


def current_pins(ledger: Ledger, suite: str) -> dict[tuple[str, str], Pin]:
    """One pin for each kind and subject, to show."""
    return {subject: pins[-1] for subject, pins in standing_pins(ledger, suite).items()}


def pinned_runs(ledger: Ledger, pins: Iterable[Pin]) -> list[Measured]:
    return [read_measured(ledger, run).with_results(ledger) for run in dict.fromkeys(pin.run for pin in pins)]
