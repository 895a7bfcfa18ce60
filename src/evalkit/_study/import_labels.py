"""Bringing in labels and resolutions that were made elsewhere."""

from collections.abc import Iterator
from typing import NamedTuple

from evalkit._errors import BadInputError
from evalkit._readers import Columns, Role, Source, Table, read_table
from evalkit._readers.cells import CellError, as_label, quoted
from evalkit._result import Result
from evalkit._study.labels import Label, Origin, import_lines
from evalkit._study.study import Study
from evalkit._wording import some
from evalkit._workspace import Location, Workspace


class Imported(Result):
    """What an import did, in rows.

    `unchanged` rows were stored already. Of those, the `outdated` no longer count: they were revised
    since, or are resolutions that did not see a later label.
    """

    study: str
    resolutions: bool
    added: int
    revised: int
    unchanged: int
    outdated: int


class _Row(NamedTuple):
    index_: int
    task_id: str
    annotator: str
    label: bool | None
    rationale: str


def _import_labels(
    study: Study, table: Table, *, annotator: str | None, resolutions: bool, revise: bool
) -> Imported:
    with study.writing():
        study.require_labelling()
        try:
            rows = _distinct(table, _rows(study, table, annotator, resolutions))
            answers = [_lines(study, table, row, resolutions, revise) for row in rows]
        except BadInputError as error:
            raise BadInputError(f"{error} Nothing was imported.") from None
        import_lines(study.folder, [line for lines in answers for line in lines], study.workspace.scratch())
    stored = [lines[0] for lines in answers if lines]
    unchanged = [row for row, lines in zip(rows, answers, strict=True) if not lines]
    revised = sum(line.supersedes is not None for line in stored)
    return Imported(
        study=study.name,
        resolutions=resolutions,
        added=len(stored) - revised,
        revised=revised,
        unchanged=len(unchanged),
        outdated=sum(not _stands(study, row, resolutions) for row in unchanged),
    )


def _rows(study: Study, table: Table, default_annotator: str | None, resolutions: bool) -> Iterator[_Row]:
    protocol = study.protocol
    words = table.words("label")
    columns = zip(table.ids("task_id"), table.words("annotator"), table.words("rationale"), strict=True)
    for index, (task_id, named, rationale) in enumerate(columns):
        # `template` puts an apostrophe before text that a spreadsheet would take for a formula.
        task_id = task_id if task_id in study.items else task_id.removeprefix("'")
        annotator, word = named or default_annotator, words[index]
        if task_id not in study.items:
            cause = (
                f'"{task_id[:80]}" is not in the pack. Ids are text as typed, so 007 is not 7; fix the id.'
            )
        elif annotator is None:
            cause = "no annotator is named. Fill in the annotator column, or give --annotator."
        elif default_annotator not in (None, annotator):
            cause = f'this row is by "{annotator}", but --annotator says "{default_annotator}". Drop one.'
        elif annotator not in protocol.annotators:
            cause = f'"{annotator}" is not a registered annotator. Use {some(protocol.annotators, 20)}.'
        elif word is None:
            cause = f'"{task_id}" has no label. Give it pass or fail, or delete the row.'
        elif resolutions and not rationale:
            cause = "a resolution needs a rationale. Write down why."
        else:
            try:
                label = None if resolutions and word.casefold() == "exclude" else as_label(word)
            except CellError as error:
                raise table.error(index, f"label {quoted(word)} {error}") from None
            yield _Row(index, task_id, annotator, label, rationale or "")
            continue
        raise table.error(index, cause)


def _distinct(table: Table, rows: Iterator[_Row]) -> list[_Row]:
    first: dict[tuple[str, str], _Row] = {}
    for row in rows:
        earlier = first.setdefault((row.task_id, row.annotator), row)
        if earlier.label != row.label:
            raise table.error(
                row.index_,
                f'"{row.annotator}" gives "{row.task_id}" another label than in '
                f"{table.where(earlier.index_)}. Keep one of the two.",
            )
        if row.rationale not in earlier.rationale:
            both = f"{earlier.rationale}\n{row.rationale}".strip()
            first[row.task_id, row.annotator] = earlier._replace(rationale=both)
    return list(first.values())


def _own(study: Study, row: _Row, resolution: bool) -> list[Label]:
    return [x for x in study.labels.live(row.task_id, resolutions=resolution) if x.annotator == row.annotator]


def _says_the_same(line: Label, row: _Row, resolution: bool) -> bool:
    same_author = (line.annotator, line.is_resolution) == (row.annotator, resolution)
    return same_author and line.label == row.label and row.rationale in ("", line.rationale)


def _stands(study: Study, row: _Row, resolution: bool) -> bool:
    """Whether a row is its author's answer as it counts today."""
    own, labels = _own(study, row, resolution), {x.id for x in study.labels.live(row.task_id)}
    return bool(own) and all(
        _says_the_same(line, row, resolution) and (not resolution or labels <= set(line.saw or ()))
        for line in own
    )


def _lines(study: Study, table: Table, row: _Row, resolution: bool, revise: bool) -> list[Label]:
    """What a row adds to the evidence: nothing, if it is there already."""
    own = _own(study, row, resolution)
    if revise:
        if _stands(study, row, resolution):
            return []
    elif any(_says_the_same(line, row, resolution) for line in study.labels.history(row.task_id)):
        # This covers a line that was revised since: an old sheet must not undo the revision.
        return []
    elif any(line.label != row.label for line in own):
        raise table.error(
            row.index_,
            f'"{row.annotator}" already gave "{row.task_id}" a different label. '
            "If this one is meant to replace it, import with --revise.",
        )
    if resolution and (cause := study.why_not_resolve(row.task_id, row.annotator, row.label)):
        raise table.error(row.index_, cause)
    saw = study.labels.live(row.task_id) if resolution else None
    return study.answer(
        row.task_id, row.annotator, row.label, row.rationale, Origin.IMPORT, supersedes=own, saw=saw
    )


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
    return _import_labels(found, table, annotator=annotator, resolutions=resolutions, revise=revise)
