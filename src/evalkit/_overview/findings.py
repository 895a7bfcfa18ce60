"""Every calibration, however it ended, and every regression."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cache
from typing import Any, Literal

from evalkit._ledger import Ledger
from evalkit._result import Frozen, TableResult
from evalkit._study.calibration.result import Calibration, Gold
from evalkit._study.calibration.rules import Outcome, Reason
from evalkit._suite.override import Overrides
from evalkit._suite.results import Gate, Overruling
from evalkit._suite.rules import GateVerdict
from evalkit._workspace import Location, Workspace
from evalkit.stats import Estimate


class JudgeFinding(Frozen):
    outcome: Outcome
    reasons: tuple[Reason, ...]
    post_hoc: bool
    alpha: Estimate | None


class CalibrationFinding(Frozen):
    id: str
    kind: Literal["calibration"] = "calibration"
    at: datetime
    study: str
    outcome: Outcome
    reasons: tuple[Reason, ...]
    gold: Gold | None
    alpha_threshold: float | None
    judges: dict[str, JudgeFinding]
    report: str | None


class RegressionFinding(Frozen):
    id: str
    kind: Literal["eval_regression"] = "eval_regression"
    at: datetime
    suite: str
    subject: str
    summary: str
    verdict: GateVerdict
    effective_verdict: GateVerdict
    override: Overruling | None
    report: str | None


class Findings(TableResult):
    """Oldest first. The table has a row for each judge in a calibration, and for each regression."""

    findings: tuple[CalibrationFinding | RegressionFinding, ...]

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        for finding in self.findings:
            row = finding.model_dump(mode="json", exclude_none=True)
            judges = row.pop("judges", None)
            yield from [row | {"judge": name} | judge for name, judge in judges.items()] if judges else [row]


def findings(*, workspace: Location | None = None) -> Findings:
    """Every calibration, failed and void ones too, and every regression.

    Parameters
    ----------
    workspace
        The workspace. By default, the nearest folder with protocols/.

    Returns
    -------
    Findings

    Examples
    --------
    >>> evalkit.findings().findings[0].kind
    'calibration'
    """
    ledger = Ledger(Workspace.find(workspace))
    found: list[CalibrationFinding | RegressionFinding] = [
        CalibrationFinding.model_validate(
            record.model_dump() | {"alpha_threshold": record.thresholds.alpha or None}
        )
        for record in ledger.all(Calibration)
    ]
    overrides = cache(lambda suite: Overrides(ledger, suite))
    for gate in ledger.all(Gate):
        if gate.finding:
            fields = overrides(gate.suite).applied(gate).model_dump()
            found.append(RegressionFinding.model_validate(fields | gate.finding.model_dump()))
    return Findings(findings=tuple(sorted(found, key=lambda finding: finding.id)))
