"""The commands with which people label."""

from pathlib import Path

from evalkit._errors import BadInputError
from evalkit._runner.lab import open_lab
from evalkit._study.auditing import auditing
from evalkit._study.labelling import Labelling
from evalkit._study.sheet import Template, sheet
from evalkit._study.sitting import Progress
from evalkit._study.study import Study
from evalkit._views.sheets import write_sheet
from evalkit._workspace import Location, Workspace


def label(
    study: str,
    *,
    annotator: str,
    workspace: Location | None = None,
    browser: bool = True,
    port: int | None = None,
) -> Progress:
    """Open the labelling notebook in JupyterLab until Ctrl-C, then say how far the annotator came."""
    found = Workspace.find(workspace)
    sitting = Labelling(found, study, annotator)
    parameters = {"study": study, "annotator": annotator}
    open_lab(found, "label", parameters, browser=browser, port=port)
    return sitting.progress()


def audit(
    study: str,
    *,
    annotator: str,
    spot_check: int | None = None,
    workspace: Location | None = None,
    browser: bool = True,
    port: int | None = None,
) -> Progress:
    """Open the audit notebook in JupyterLab until Ctrl-C, then say how far the annotator came.

    It shows each disagreement; or, with `spot_check`, that many items of AI gold to label blind.
    """
    found = Workspace.find(workspace)
    sitting = auditing(found, study, annotator, spot_check)
    parameters = {"study": study, "annotator": annotator, "spot_check": spot_check}
    open_lab(found, "audit", parameters, browser=browser, port=port)
    return sitting.progress()


def template(
    study: str, file: Location, *, annotator: str | None = None, workspace: Location | None = None
) -> Template:
    """Write the blinded items to a new .xlsx, .csv, .tsv or .jsonl file, to be labelled and imported.

    With `annotator`, the sheet bears their name and leaves out what they have labelled.
    """
    found = Study(Workspace.find(workspace), study)
    for evidence in (found.folder.parent, found.ledger.folder):
        if Path(file).resolve().is_relative_to(evidence):
            raise BadInputError(
                f"{file} would lie in {evidence.name}/, which is for evidence. Put it elsewhere."
            )
    header, rows = sheet(found, annotator)
    cut = write_sheet(file, header, rows, overwrite=False)
    left_out = len(found.items) - len(rows)
    return Template(
        study=study, file=str(file), annotator=annotator, items=len(rows), left_out=left_out, cut=cut
    )
