"""The rows of a sheet to label elsewhere, which `import` reads back."""

from pathlib import Path
from typing import get_args

from evalkit._errors import BadInputError
from evalkit._labelling.blind import labellers, shuffled
from evalkit._labelling.item_display import Part, Section, parts
from evalkit._result import Result
from evalkit._spreadsheet import write_sheet
from evalkit._study.gold import State
from evalkit._study.study import Study
from evalkit._workspace import Location, Workspace


class Template(Result):
    """A sheet that was written. `cut` counts the cells that were too long for Excel."""

    study: str
    file: str
    annotator: str | None
    items: int
    left_out: int
    cut: int


def sheet(study: Study, annotator: str | None) -> tuple[list[str], list[list[str]]]:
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
    views = {task_id: list(parts(study.items[task_id].view())) for task_id in wanted}
    used = {part.section for view in views.values() for part in view}
    sections = [section for section in get_args(Section) if section in used]
    rows = [
        [task_id, *(_cell(view, section) for section in sections), annotator or "", "", ""]
        for task_id, view in views.items()
    ]
    return ["task_id", *sections, "annotator", "label", "rationale"], rows


def _cell(view: list[Part], section: Section) -> str:
    titled = section in ("transcript", "workspace")
    texts = (f"[{x.title}]\n{x.text}" if titled else x.text for x in view if x.section == section)
    return "\n\n".join(texts)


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
