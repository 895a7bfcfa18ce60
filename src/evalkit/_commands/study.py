"""The commands of a study."""

from collections.abc import Sequence

from evalkit._bundle import notebook_path
from evalkit._commands.tables import Columns, verdict_tables
from evalkit._ledger import Render
from evalkit._readers import Role, Source, read_table
from evalkit._runner.report import notebook_source, renderer
from evalkit._study import annotating, calibrating, importing, packing, registering
from evalkit._study.annotating import Annotated
from evalkit._study.calibration import Calibration
from evalkit._study.importing import Imported
from evalkit._study.items import Item, Pack
from evalkit._study.registration import Registration
from evalkit._study.study import Study
from evalkit._workspace import Location, Workspace


def register(study: str, *, amend: str | None = None, workspace: Location | None = None) -> Registration:
    """Freeze a study's protocol, its judges' identities and the calibration notebook.

    `amend` is the reason for a change. After the first label, a change may only add a person.
    """
    found = Workspace.find(workspace)
    return registering.register(
        Study(found, study), notebook_source(notebook_path(found, "calibrate")), amend
    )


def pack(
    study: str,
    items: Source,
    *,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Pack:
    """Add items to a study's blinded pack. Columns outside the allow-list are dropped and named."""
    found = Study(Workspace.find(workspace), study)
    optional = [name for name in Item.model_fields if name != "task_id"]
    table = read_table(
        items, role=Role.ITEMS, required=["task_id"], optional=optional, columns=columns, tool=from_tool
    )
    return packing.pack(found, table)


def import_labels(
    study: str,
    file: Source,
    *,
    resolutions: bool = False,
    annotator: str | None = None,
    revise: bool = False,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Imported:
    """Bring in labels, or resolutions, all or none. Importing the same rows again changes nothing.

    `annotator` names the author of rows that name none. `revise` lets a row replace its author's
    earlier, different answer.
    """
    found = Study(Workspace.find(workspace), study)
    table = read_table(
        file,
        role=Role.LABELS,
        required=["task_id", "label"],
        optional=["annotator", "rationale"],
        columns=columns,
        tool=from_tool,
    )
    return importing.import_labels(found, table, annotator=annotator, resolutions=resolutions, revise=revise)


def annotate(study: str, *, annotator: str, workspace: Location | None = None) -> Annotated:
    """Have a model annotator label the items that it has not labelled yet."""
    return annotating.annotate(Study(Workspace.find(workspace), study), annotator)


def calibrate(
    study: str,
    *,
    judges: str | Sequence[str] = (),
    verdicts: Source | Sequence[Source] | None = None,
    agreement: float | None = None,
    kappa: float | None = None,
    notebook: bool = True,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Calibration:
    """Measure judges against a study's gold, and record the outcome, whatever it is.

    `judges` defaults to the protocol's. `verdicts` brings those of recorded judges and the verifier.
    `agreement` and `kappa` raise a floor for this run. With `notebook`, the registered notebook is
    run into the record's report.
    """

    def report(found: Study) -> Render:
        return renderer(found.workspace, found.registered_notebook(), f"Calibration of {study}")

    return calibrating.calibrate(
        Study(Workspace.find(workspace), study),
        [judges] if isinstance(judges, str) else judges,
        verdict_tables(verdicts, "task_id", columns, from_tool),
        {"agreement": agreement, "kappa": kappa},
        report if notebook else None,
    )
