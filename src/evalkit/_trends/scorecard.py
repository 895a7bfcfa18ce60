"""Each suite and subject over time. Runs of the same cases are not independent, so none are pooled."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from functools import cache
from typing import Any

from evalkit._ledger import Ledger
from evalkit._rendering.result import TableResult
from evalkit._suite.gating.baseline import Pin
from evalkit._suite.gating.results import Gate, Overruling, Run
from evalkit._suite.gating.rules import GateReason, GateVerdict
from evalkit._suite.overriding.coverage import failing_reasons
from evalkit._suite.overriding.override import Overrides
from evalkit._suite.scoring.outcomes import Tally
from evalkit._suite.scoring.rows import CheckTally, TrialTally
from evalkit._trends.monitor import SUITE, Monitoring
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import Frozen
from evalkit._workspace import Location, Workspace
from evalkit._workspace.files import require_expendable
from evalkit.stats import Estimate

_Key = tuple[str, str, str]


class Point(Tally):
    """One run, gate or monitoring. `baseline` says that it has been pinned.

    `override` stays after it expires, as history; `effective_verdict` is today's.
    """

    id: str
    kind: str
    at: datetime
    suite_version: int | None = None
    revision: str | None = None
    checks: dict[str, CheckTally] = {}
    trials: TrialTally | None = None
    baseline: bool = False
    regressed: bool = False
    verdict: GateVerdict | None = None
    effective_verdict: GateVerdict | None = None
    override: Overruling | None = None
    pass_threshold: float | None = None
    # Why the gate failed, by the code of each reason.
    failures: dict[GateReason, str] = {}

    @property
    def parts(self) -> dict[str, Estimate | None]:
        """The pass rate of each check, and of k trials together. None if a check was not always asked."""
        rates = {f"check {name}": check.pass_rate for name, check in self.checks.items()}
        if self.trials:
            rates |= {f"pass^{k}": rate for k, rate in self.trials.pass_all.items()}
            rates |= {f"pass@{k}": rate for k, rate in self.trials.pass_any.items()}
        return rates


class Card(Frozen):
    """The figures are those of the latest point in the `trend`."""

    suite: str
    subject_kind: str
    subject: str
    pass_rate: Estimate
    score: Estimate
    checks: dict[str, CheckTally] = {}
    trials: TrialTally | None = None
    trend: tuple[Point, ...]


class Scorecard(TableResult):
    """Each suite and subject over time. `to_frame()` has a row for each run, gate or monitoring.

    Attributes
    ----------
    scorecards
        For each suite and subject, the latest `pass_rate`, `score`, `checks` and `trials`; and the `trend`,
        oldest first.

    Examples
    --------
    >>> "pass_rate.low" in evalkit.scorecard().to_frame()
    True
    """

    scorecards: tuple[Card, ...]

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        for card in self.scorecards:
            names = card.model_dump(include={"suite", "subject_kind", "subject"})
            yield from (
                names | point.model_dump(mode="json", exclude_none=True, exclude={"failures"})
                for point in card.trend
            )


def scorecard(
    *,
    suite: str | None = None,
    subject: str | None = None,
    export: Location | None = None,
    workspace: Location | None = None,
) -> Scorecard:
    """Show each subject's latest pass rate on each suite, and how it has changed over time.

    Parameters
    ----------
    suite
        Only this suite.
    subject
        Only this subject.
    export
        Also write this file: .html for one page to send to someone, or .csv or .json for the figures.
    workspace
        The workspace. By default, the nearest folder with protocols/.

    Returns
    -------
    Scorecard

    Examples
    --------
    >>> card = evalkit.scorecard(suite="support").scorecards[0]
    >>> card.subject, card.trend[0].baseline
    ('support-agent', True)
    """
    ledger = Ledger(Workspace.find(workspace))
    trends: dict[_Key, list[Point]] = defaultdict(list)
    for key, point in sorted(_points(ledger, suite), key=lambda entry: entry[1].id):
        if subject in (None, key[2]):
            trends[key].append(point)
    if not trends and (suite or subject):
        asked = " and ".join(f'the {k} "{v}"' for k, v in (("suite", suite), ("subject", subject)) if v)
        raise BadInputError(f"No run or gate is recorded for {asked}. `evalkit scorecard` alone lists all.")
    cards = [
        Card(**dict(trend[-1]), suite=name, subject_kind=kind, subject=who, trend=tuple(trend))
        for (name, kind, who), trend in sorted(trends.items())
    ]
    result = Scorecard(scorecards=tuple(cards))
    if export:
        from evalkit._trends.export import write_export

        require_expendable(export, [])
        write_export(result, export)
    return result


def _points(ledger: Ledger, suite: str | None) -> Iterator[tuple[_Key, Point]]:
    pinned = {pin.run for pin in ledger.all(Pin, suite)}
    overrides = cache(lambda name: Overrides(ledger, name))
    records: list[Run | Gate] = [*ledger.all(Run, suite), *ledger.all(Gate, suite)]
    for record in records:
        fields = dict(record) | {
            "baseline": record.id in pinned,
            "pass_threshold": record.settings.pass_threshold,
        }
        if isinstance(record, Gate):
            now = overrides(record.suite).applied(record)
            fields["failures"] = {reason: record.explanation(reason) for reason in failing_reasons(record)}
            fields["effective_verdict"] = now.effective_verdict
            fields["override"] = now.override or overrides(record.suite).applied(record, record.at).override
        yield (record.suite, record.subject_kind, record.subject), Point(**fields)
    for monitoring in ledger.all(Monitoring, suite):
        for subject, tally in monitoring.subjects.items():
            yield (
                (SUITE, "agent", subject),
                Point(**dict(tally), id=monitoring.id, kind=monitoring.kind, at=monitoring.at),
            )
