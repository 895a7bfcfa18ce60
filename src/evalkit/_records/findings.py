"""Every calibration, however it ended, and every regression."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cache
from typing import Any, Literal

from evalkit._ledger import Ledger
from evalkit._rendering.result import TableResult
from evalkit._study.calibration.result import Calibration, CriterionResult, Gold
from evalkit._study.calibration.rules import Outcome, Reason
from evalkit._study.standing.facts import standing
from evalkit._study.standing.rules import Rank
from evalkit._study.study import Study
from evalkit._suite.gating.results import Gate, Overruling
from evalkit._suite.gating.rules import GateVerdict
from evalkit._suite.overriding.override import Overrides
from evalkit._values.frozen import Frozen
from evalkit._workspace import Location, Workspace
from evalkit.stats import Estimate


class JudgeFinding(Frozen):
    """`outcome` is as recorded, on `n` items. `standing` is what the study holds of this identity today."""

    outcome: Outcome
    reasons: tuple[Reason, ...]
    post_hoc: bool
    alpha: Estimate | None
    n: int | None
    standing: Rank


class CriterionFinding(Frozen):
    outcome: Outcome
    reasons: tuple[Reason, ...]
    gold: Gold | None
    alpha_threshold: float | None
    judges: dict[str, JudgeFinding]


class CalibrationFinding(CriterionFinding):
    """In a study with `[criteria]`, the gold and the judges are under those."""

    id: str
    kind: Literal["calibration"] = "calibration"
    at: datetime
    study: str
    criteria: dict[str, CriterionFinding] = {}
    round: str | None = None
    is_recheck: bool = False
    report: str | None

    @property
    def by_criterion(self) -> Mapping[str | None, CriterionFinding]:
        return dict(self.criteria.items()) or {None: self}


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
    """Every calibration and regression. `to_frame()` has a row for each judge of one, and each regression.

    Attributes
    ----------
    findings
        Oldest first. Each has the `id` of its record, and a `kind` of calibration or eval_regression.

    Examples
    --------
    >>> "outcome" in evalkit.findings().to_frame()
    True
    """

    findings: tuple[CalibrationFinding | RegressionFinding, ...]

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        for finding in self.findings:
            row = finding.model_dump(mode="json", exclude_none=True)
            parts = [{"criterion": name} | part for name, part in row.pop("criteria", {}).items()]
            for found in (row | part for part in parts or [{}]):
                judges = found.pop("judges", {})
                yield from [found | {"judge": name} | judge for name, judge in judges.items()] or [found]


def findings(*, workspace: Location | None = None) -> Findings:
    """List every calibration, whether or not a judge passed, and every regression that a gate found.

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
    studies = cache(lambda name: Study(ledger.workspace, name, ledger))
    ranks: dict[tuple[str, str | None, str], Rank] = {}

    def summary(study: str, criterion: str | None, part: CriterionResult) -> dict[str, Any]:
        judges = {}
        for name, judge in part.judges.items():
            if (key := (study, criterion, judge.identity.id)) not in ranks:
                ranks[key] = standing(studies(study), judge.identity, criterion).rank
            judges[name] = dict(judge, n=judge.agreement and judge.agreement.n, standing=ranks[key])
        return dict(part, alpha_threshold=part.thresholds.alpha or None, judges=judges)

    found: list[CalibrationFinding | RegressionFinding] = []
    for record in ledger.all(Calibration):
        criteria = {name: summary(record.study, name, part) for name, part in record.criteria.items()}
        found.append(
            CalibrationFinding.model_validate(summary(record.study, None, record) | {"criteria": criteria})
        )
    overrides = cache(lambda suite: Overrides(ledger, suite))
    for gate in ledger.all(Gate):
        if gate.finding:
            fields = overrides(gate.suite).applied(gate).model_dump()
            found.append(RegressionFinding.model_validate(fields | gate.finding.model_dump()))
    return Findings(findings=tuple(sorted(found, key=lambda finding: finding.id)))
