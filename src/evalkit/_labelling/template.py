"""The rows of a sheet to label elsewhere, which `import` reads back."""

from pathlib import Path
from typing import get_args

from evalkit._errors import BadInputError
from evalkit._labelling.blind import labellers
from evalkit._labelling.item_display import Passage, Section, passages
from evalkit._labelling.session import shuffled
from evalkit._result import Result
from evalkit._spreadsheet import write_sheet
from evalkit._study.gold import State
from evalkit._study.study import Study
from evalkit._workspace import Location, Workspace


class Template(Result):
    """A sheet that was written.

    Attributes
    ----------
    study, file, annotator
        As they were given.
    items, left_out
        The items in the sheet, and those that were labelled already or excluded.
    cut
        The cells that were too long for Excel.
    """

    study: str
    file: str
    annotator: str | None
    items: int
    left_out: int
    cut: int


def template(
    study: str, file: Location, *, annotator: str | None = None, workspace: Location | None = None
) -> Template:
    """Write the blinded items to a new sheet, to be labelled elsewhere and imported.

    Parameters
    ----------
    study
        The study's name.
    file
        The sheet to write: .xlsx, .csv, .tsv or .jsonl. It must not exist.
    annotator
        Fills the annotator column, and leaves out what this annotator has labelled.
    workspace
        Default: the nearest folder with protocols/.

    Returns
    -------
    Template

    Examples
    --------
    >>> evalkit.template("support-answers", "you.xlsx", annotator="you").left_out
    0
    """
    found = Study(Workspace.find(workspace), study)
    for evidence in (found.folder.parent, found.ledger.folder):
        if Path(file).resolve().is_relative_to(evidence):
            raise BadInputError(
                f"{file} would lie in {evidence.name}/, which is for evidence. Put it elsewhere."
            )
    header, rows = _sheet(found, annotator)
    cut = write_sheet(file, header, rows, overwrite=False)
    left_out = len(found.items) - len(rows)
    return Template(
        study=study, file=str(file), annotator=annotator, items=len(rows), left_out=left_out, cut=cut
    )


def _sheet(study: Study, annotator: str | None) -> tuple[list[str], list[list[str]]]:
    """The header, and a row for each item that is neither excluded nor labelled by this annotator."""
    study.require_labelling()
    if annotator is not None:
        study.protocol.annotator(annotator)
    wanted = [
        task_id
        for task_id in shuffled(study, annotator)
        if study.gold[task_id].state is not State.EXCLUDED and annotator not in labellers(study, task_id)
    ]
    if not wanted:
        way_out = " For a sheet of all items, leave out --annotator." if annotator else ""
        raise BadInputError(
            f'No item of "{study.name}" is left for {annotator or "anyone"} to label.{way_out}'
        )
    wanted.sort(key=lambda task_id: len(labellers(study, task_id)))
    views = {task_id: list(passages(study.items[task_id].view())) for task_id in wanted}
    used = {passage.section for view in views.values() for passage in view}
    sections = [section for section in get_args(Section) if section in used]
    rows = [
        [task_id, *(_cell(view, section) for section in sections), annotator or "", "", ""]
        for task_id, view in views.items()
    ]
    return ["task_id", *sections, "annotator", "label", "rationale"], rows


def _cell(view: list[Passage], section: Section) -> str:
    titled = section in ("transcript", "workspace")
    texts = (f"[{x.title}]\n{x.text}" if titled else x.text for x in view if x.section == section)
    return "\n\n".join(texts)
