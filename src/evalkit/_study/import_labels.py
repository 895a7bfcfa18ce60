"""Bringing in labels and resolutions that were made elsewhere."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evalkit._readers import Columns, Role, Source, Table, read_table
from evalkit._readers.cells import CellError, quoted
from evalkit._rendering.result import Result
from evalkit._scales import Point
from evalkit._study.answers import answer_lines, why_not_resolve
from evalkit._study.changes import require_labelling
from evalkit._study.criterion import Criterion
from evalkit._study.label_table import LabelCell, label_cells
from evalkit._study.labels import Label, Origin, import_lines
from evalkit._study.registration import Registration
from evalkit._study.sheet import ids_in_sheets, original_label
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import in_bulk
from evalkit._values.wording import some
from evalkit._workspace import Location, Workspace


class Imported(Result):
    """What an import did, in labels.

    Attributes
    ----------
    added, revised, unchanged
        How many were new, replaced their author's earlier answer, or were stored already.
    outdated
        How many of the unchanged are out of date: they were revised since, were given under an older
        question or rubric, or are resolutions that did not see a later label.
    blank
        How many rows had no label, and were skipped.
    rationales_left_out
        The task_id of each row whose rationale was not stored: the row has no label, or has several
        annotators' labels and does not say whose rationale it is.

    Examples
    --------
    >>> evalkit.import_labels("support-answers", "labels/support-answers/first-pass.jsonl").unchanged
    120
    """

    study: str
    resolutions: bool
    added: int
    revised: int
    unchanged: int
    outdated: int
    blank: int = 0
    rationales_left_out: tuple[str, ...] = ()


class _Answer(NamedTuple):
    row: int
    task_id: str
    criterion: str | None
    annotator: str
    label: Point | None
    rationale: str
    saw_wording: bool  # The row names a registration that has today's wording.


@in_bulk()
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
    """Import labels from a table. If one row is refused none is stored, and importing twice changes nothing.

    Parameters
    ----------
    study
        The study: protocols/STUDY.toml.
    file
        A table of task_id, annotator, label and rationale, or of task_id and a column for each
        annotator. With several criteria, it has a criterion column too, or a column for each criterion.
        Rows with no label are skipped and counted.
    resolutions
        The rows are resolutions: final answers, each with a reason, for items on which annotators disagree.
    annotator
        Who gave the labels, if the table has no annotator column.
    revise
        Let a row replace its author's earlier, different answer.
    columns, from_tool, workspace
        As for `pack`.

    Returns
    -------
    Imported
        How many rows were added, revised or stored already.

    Examples
    --------
    >>> row = {"task_id": "s001", "label": "pass"}
    >>> evalkit.import_labels("support-answers", [row], annotator="you").added
    1
    """
    found = Study(Workspace.find(workspace), study)
    table = read_table(
        file,
        role=Role.LABELS,
        required=["task_id"],
        optional=["label", "annotator", "rationale", "criterion", "sides"],
        columns=columns,
        tool=from_tool,
        keep_all=True,
    )
    with found.writing():
        require_labelling(found)
        try:
            cells, left_out = label_cells(found.protocol, table)
            earlier = _stored_earlier(found, table)
            fresh = (cell for cell in cells if cell.row not in earlier)
            answers = _distinct(table, _answers(found, table, fresh, annotator, resolutions))
            added = [_lines(found, table, answer, resolutions, revise) for answer in answers]
        except BadInputError as error:
            raise BadInputError(f"{error} Nothing was imported.") from None
        import_lines(found.folder, [line for lines in added for line in lines], found.workspace.scratch())
    stored = [lines[0] for lines in added if lines]
    unchanged = [answer for answer, lines in zip(answers, added, strict=True) if not lines]
    revised, ids = sum(line.supersedes is not None for line in stored), table.ids("task_id")
    return Imported(
        study=study,
        resolutions=resolutions,
        added=len(stored) - revised,
        revised=revised,
        unchanged=len(unchanged) + len(earlier),
        outdated=sum(not _stands(found, answer, resolutions) for answer in unchanged),
        blank=len(table) - len({cell.row for cell in cells} | earlier),
        rationales_left_out=tuple(ids[row] for row in sorted(left_out - earlier)),
    )


def _wording(criterion: Criterion) -> dict[str, object]:
    (question, rubric), scale = criterion.asks, criterion.scale
    return {"question": question, "rubric": rubric, "scale": (scale.name, scale.points)}


def _stored_earlier(study: Study, table: Table) -> set[int]:
    """The rows that are this study's own lines, as it stored them under an earlier registration."""
    earlier = {
        (line.id, None if line.label is None else str(line.label))
        for line in (study.labels.by_id.values() if table.has("registration") else ())
        if line.registration != study.registration.id
    }
    rows = zip(table.words("id"), table.words("label"), strict=True) if earlier else ()
    return {row for row, line in enumerate(rows) if line in earlier}


def _require_same_wording(source: Registration, name: str | None, study: Study, asked: Criterion) -> None:
    then = source.protocol.by_criterion.get(name if source.protocol.criteria else None)
    now, before = _wording(asked), _wording(then) if then else {}
    if changed := [key for key in now if now[key] != before.get(key)]:
        raise BadInputError(
            f'this row was answered for the study "{source.study}" as registered on {source.at:%Y-%m-%d}, '
            f'under another {" and ".join(changed)} than "{study.name}" has now{asked.place}. Have the items '
            f"labelled afresh with `evalkit label {study.name}`, or on a new sheet from `evalkit template`."
        )


def _answers(
    study: Study, table: Table, cells: Iterable[LabelCell], default: str | None, resolutions: bool
) -> Iterator[_Answer]:
    protocol, ids = study.protocol, table.ids("task_id")
    spelled = {} if study.items.keys() >= set(ids) else ids_in_sheets(study)
    spelled |= study.by_made_id if table.ids_made else {}
    by_side, sides = protocol.paired and (table.has("sides") or table.has("left")), table.words("sides")
    records = table.words("registration")
    sources = {x: study.ledger.read(Registration, x) for x in study.ledger.ids(Registration) if x in records}
    for row, named, name, word, rationale in cells:
        task_id, annotator = spelled.get(ids[row], ids[row]), named or default
        try:
            criterion = protocol.criterion(name if protocol.criteria else None)
            if source := sources.get(records[row] or ""):
                _require_same_wording(source, name, study, criterion)
        except BadInputError as error:
            raise table.error(row, str(error)) from None
        if task_id not in study.items:
            cause = f'"{task_id[:80]}" is not in the pack. {table.id_advice} Fix the row, or pack the item.'
        elif annotator is None:
            cause = "no annotator is named. Fill in the annotator column, or give --annotator."
        elif default not in (None, annotator):
            cause = f'this row is by "{annotator}", but --annotator says "{default}". Leave out --annotator.'
        elif annotator not in protocol.annotators:
            cause = f'"{annotator}" is not a registered annotator. Use {some(protocol.annotators, 20)}.'
        elif resolutions and not rationale:
            cause = "a resolution needs a reason. Write one in the rationale column."
        else:
            try:
                if resolutions and word.casefold() == "exclude":
                    label = None
                elif protocol.paired:
                    code = (sides[row] or "") if by_side else None
                    label = criterion.scale.parse(original_label(study, task_id, word, code))
                else:
                    label = criterion.scale.parse(word)
            except CellError as error:
                raise table.error(row, f"label {quoted(word)} {error}") from None
            yield _Answer(row, task_id, criterion.name, annotator, label, rationale, source is not None)
            continue
        raise table.error(row, cause)


def _distinct(table: Table, answers: Iterator[_Answer]) -> list[_Answer]:
    first: dict[tuple[str, str | None, str], _Answer] = {}
    for answer in answers:
        earlier = first.setdefault(key := (answer.task_id, answer.criterion, answer.annotator), answer)
        if earlier.label != answer.label:
            raise table.error(
                answer.row,
                f'"{answer.annotator}" gives "{answer.task_id}" another label than in '
                f"{table.where(earlier.row)}. Keep one of the two.",
            )
        if answer.rationale not in earlier.rationale:
            first[key] = earlier._replace(rationale=f"{earlier.rationale}\n{answer.rationale}".strip())
    return list(first.values())


def _own(study: Study, answer: _Answer, resolution: bool) -> list[Label]:
    live = study.labels.live(answer.task_id, answer.criterion, resolutions=resolution)
    return [line for line in live if line.annotator == answer.annotator]


def _says_the_same(line: Label, answer: _Answer, resolution: bool) -> bool:
    same_author = (line.annotator, line.is_resolution) == (answer.annotator, resolution)
    return same_author and line.label == answer.label and answer.rationale in ("", line.rationale)


def _stands(study: Study, answer: _Answer, resolution: bool) -> bool:
    """Whether a row is its author's answer as it counts today."""
    own = _own(study, answer, resolution)
    labels = {line.id for line in study.labels.live(answer.task_id, answer.criterion)}
    return bool(own) and all(
        _says_the_same(line, answer, resolution)
        and not study.is_outdated(line)
        and (not resolution or labels <= set(line.saw or ()))
        for line in own
    )


def _lines(study: Study, table: Table, answer: _Answer, resolution: bool, revise: bool) -> list[Label]:
    """What a row adds to the evidence: nothing, if it is there already."""
    row, task_id, criterion, annotator, label, rationale, saw_wording = answer
    own = _own(study, answer, resolution)
    if revise or (saw_wording and own and all(map(study.is_outdated, own))):
        if _stands(study, answer, resolution):
            return []
    elif any(_says_the_same(line, answer, resolution) for line in study.labels.history(task_id, criterion)):
        # This covers a line that was revised since: an old sheet must not undo the revision.
        return []
    elif any(line.label != label for line in own):
        raise table.error(
            row,
            f'"{annotator}" already gave "{task_id}" a different label. '
            "If this one is meant to replace it, import with --revise.",
        )
    if resolution and (cause := why_not_resolve(study, task_id, annotator, label, criterion)):
        raise table.error(row, cause)
    saw = study.labels.live(task_id, criterion) if resolution else None
    return answer_lines(
        study,
        task_id,
        annotator,
        label,
        rationale,
        Origin.IMPORT,
        supersedes=own,
        saw=saw,
        criterion=criterion,
    )
