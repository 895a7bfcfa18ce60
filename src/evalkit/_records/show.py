"""Any one record, and the EvalResults of all."""

from collections.abc import Iterable, Mapping
from typing import Any

from evalkit._ledger import Ledger, Recorded, Render, rendering
from evalkit._ledger.records import kind_of
from evalkit._rendering.blocks import describe
from evalkit._rendering.result import EvalResult, TableResult
from evalkit._runner.report import notebook_source, page_renderer, renderer
from evalkit._study.calibration.result import Calibration
from evalkit._study.items import Pack
from evalkit._study.registration import NOTEBOOK, Registration
from evalkit._suite.comparing.comparison import Comparison
from evalkit._suite.gating.baseline import Pin
from evalkit._suite.gating.results import Gate, Run
from evalkit._suite.overriding.override import Override, Overrides
from evalkit._suite.publishing.publication import Publication
from evalkit._trends.monitor import Monitoring
from evalkit._values.errors import BadInputError
from evalkit._workspace import Location, Workspace

_MODELS = (Registration, Pack, Calibration, Publication, Run, Gate, Pin, Override, Comparison, Monitoring)
KINDS: dict[str, type[Recorded]] = {kind_of(model): model for model in _MODELS}


class Results(TableResult):
    """Every EvalResult of a workspace. The table has a row for each.

    Attributes
    ----------
    results : tuple of EvalResult
        Oldest first.

    Examples
    --------
    >>> "support" in set(evalkit.results().to_frame()["suite"])
    True
    """

    results: tuple[EvalResult, ...]

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        return (result.model_dump() for result in self.results)


def results(*, workspace: Location | None = None) -> Results:
    """Give the EvalResult of every run, gate, calibration and monitored session.

    Parameters
    ----------
    workspace : path, optional
        Default: the nearest folder with `protocols/`.

    Returns
    -------
    Results

    Examples
    --------
    >>> evalkit.results().results[0].subject_id
    'support-agent'
    """
    ledger = Ledger(Workspace.find(workspace))
    records: list[Calibration | Run | Gate] = [*ledger.all(Calibration), *ledger.all(Run), *ledger.all(Gate)]
    found = [record.result for record in records]
    for monitoring in ledger.all(Monitoring):
        found += monitoring.with_cases(ledger).eval_results()
    return Results(results=tuple(sorted(found, key=lambda result: result.record)))


def show(record: str, *, render: bool = False, workspace: Location | None = None) -> Recorded:
    """Read one record.

    Parameters
    ----------
    record : str
        A record's id (its folder's name in reports/), or the first six or more characters of the hash that
        ends the id.
    render : bool
        Make the record's report again, in place of a damaged or missing one.
    workspace : path, optional
        Default: the nearest folder with `protocols/`.

    Returns
    -------
    result
        What the command that made the record returned. A gate takes account of overrides made since.

    Examples
    --------
    >>> first = evalkit.results().results[0]
    >>> evalkit.show(first.record).kind
    'run'
    """
    ledger = Ledger(Workspace.find(workspace))
    result = read_record(ledger, record)
    if render:
        renderer = renderer_for(ledger, result)
        if not renderer and not rendering.files_in(ledger.folder / result.id):
            raise BadInputError(
                f"This {result.kind} record has no report to make: only calibrations, gates and overrides "
                "do. Leave out --render."
            )
        ledger.render_again(result.id, renderer)
        result = read_record(ledger, result.id)
    return Overrides(ledger, result.suite).applied(result) if isinstance(result, Gate) else result


def read_record(ledger: Ledger, typed: str) -> Recorded:
    """A record of any kind. The ledger refuses a kind that it does not know."""
    record, kind = ledger.find(typed)
    result = ledger.read(KINDS.get(kind, Recorded), record)
    if isinstance(result, Publication | Run | Gate | Comparison | Monitoring):
        return result.with_cases(ledger)
    return result


def renderer_for(ledger: Ledger, record: Recorded) -> Render | None:
    """None for a kind of record that has no report."""
    workspace = ledger.workspace
    match record:
        case Calibration():
            registration = ledger.read(Registration, record.provenance.registration)
            source = ledger.data(registration.id, NOTEBOOK).decode()
            return renderer(workspace, source, f"Calibration of {record.study}")
        case Gate():
            source = notebook_source(workspace.notebook("gate"))
            return renderer(workspace, source, f"Gate of {record.suite}", "notebooks/gate.ipynb")
        case Override():
            return page_renderer(f"Override of {record.suite}", lambda _: describe(record))
    return None
