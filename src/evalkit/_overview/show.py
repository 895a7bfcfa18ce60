"""Any one record, and the EvalResults of all."""

from collections.abc import Iterable, Mapping
from typing import Any

from evalkit._errors import DamagedEvidenceError
from evalkit._eval_result import EvalResult
from evalkit._ledger import Ledger, Recorded
from evalkit._ledger.records import kind_of
from evalkit._overview.monitor import Monitoring
from evalkit._result import TableResult
from evalkit._study.calibration.result import Calibration
from evalkit._study.items import Pack
from evalkit._study.registration import Registration
from evalkit._suite.baseline import Pin
from evalkit._suite.compare import Comparison
from evalkit._suite.override import Override, Overrides
from evalkit._suite.publish import Publication
from evalkit._suite.results import Gate, Run
from evalkit._workspace import Location, Workspace

_MODELS = (Registration, Pack, Calibration, Publication, Run, Gate, Pin, Override, Comparison, Monitoring)
KINDS: dict[str, type[Recorded]] = {kind_of(model): model for model in _MODELS}


class Results(TableResult):
    """Every EvalResult, oldest first."""

    results: tuple[EvalResult, ...]

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        return (result.model_dump() for result in self.results)


def read_record(ledger: Ledger, typed: str) -> Recorded:
    record, kind = ledger.find(typed)
    if kind not in KINDS:
        raise DamagedEvidenceError(
            f'reports/{record} is a "{kind}", which a newer evalkit wrote. Upgrade evalkit.'
        )
    result = ledger.read(KINDS[kind], record)
    if isinstance(result, Publication | Run | Gate | Comparison | Monitoring):
        result = result.with_cases(ledger)
    return Overrides(ledger, result.suite).applied(result) if isinstance(result, Gate) else result


def _results(ledger: Ledger) -> Results:
    records: list[Calibration | Run | Gate] = [*ledger.all(Calibration), *ledger.all(Run), *ledger.all(Gate)]
    found = [record.result for record in records]
    for monitoring in ledger.all(Monitoring):
        found += monitoring.with_cases(ledger).eval_results()
    return Results(results=tuple(sorted(found, key=lambda result: result.record)))


def results(*, workspace: Location | None = None) -> Results:
    """The EvalResult of every run, gate, calibration and monitored session."""
    return _results(Ledger(Workspace.find(workspace)))


def show(record: str, *, workspace: Location | None = None) -> Recorded:
    """One record, as the command that made it returned it."""
    return read_record(Ledger(Workspace.find(workspace)), record)
