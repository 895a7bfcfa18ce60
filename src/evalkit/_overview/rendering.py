"""Making a record's report again."""

from evalkit._bundle import notebook_path
from evalkit._ledger import Ledger, Recorded, Render
from evalkit._runner.report import notebook_source, page_renderer, renderer
from evalkit._study.calibration.result import Calibration
from evalkit._study.registration import NOTEBOOK, Registration
from evalkit._suite.override import Override
from evalkit._suite.results import Gate
from evalkit._views.blocks import describe


def renderer_for(ledger: Ledger, record: Recorded) -> Render | None:
    """None for a kind of record that has no report."""
    workspace = ledger.workspace
    match record:
        case Calibration():
            registration = ledger.read(Registration, record.provenance.registration)
            source = ledger.data(registration.id, NOTEBOOK).decode()
            return renderer(workspace, source, f"Calibration of {record.study}")
        case Gate():
            source = notebook_source(notebook_path(workspace, "gate"))
            return renderer(workspace, source, f"Gate of {record.suite}", "notebooks/gate.ipynb")
        case Override():
            return page_renderer(f"Override of {record.suite}", lambda _: describe(record))
    return None
