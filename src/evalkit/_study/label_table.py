"""Finding the labels in a table: in one column, or in a column for each annotator or each criterion."""

from collections.abc import Iterator
from typing import NamedTuple

from evalkit._readers import Table
from evalkit._readers.cells import quoted
from evalkit._readers.columns import fold
from evalkit._study.protocol import Protocol
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some


class LabelCell(NamedTuple):
    row: int
    annotator: str | None
    criterion: str | None
    word: str
    rationale: str


class LabelTable(NamedTuple):
    """`left_out` are the rows with a rationale that belongs to no label, or might to several people's."""

    cells: list[LabelCell]
    left_out: set[int]


def label_cells(protocol: Protocol, table: Table) -> LabelTable:
    """An empty cell is no label."""
    found, annotators, criteria = LabelTable([], set()), table.words("annotator"), table.words("criterion")
    folded = {fold(column): column for column in table.names}
    columns = [
        (who, what, table.words(column), table.words(folded.get(fold(f"{column} rationale"), "")))
        for column, who, what in _label_columns(protocol, table)
    ]
    for row, shared in enumerate(table.words("rationale")):
        given = []
        for who, what, words, reasons in columns:
            if word := words[row]:
                given.append(
                    LabelCell(row, who or annotators[row], what or criteria[row], word, reasons[row] or "")
                )
            elif reasons[row]:
                found.left_out.add(row)
        if shared and len({cell.annotator for cell in given}) == 1:
            given = [cell._replace(rationale=f"{cell.rationale}\n{shared}".strip()) for cell in given]
        elif shared:
            found.left_out.add(row)
        found.cells.extend(given)
    return found


def _label_columns(protocol: Protocol, table: Table) -> Iterator[tuple[str, str | None, str | None]]:
    """Each column of labels, with the annotator or the criterion that it is named after."""
    if table.has("label"):
        yield "label", None, None
        return
    by_annotator = any(fold(name) in map(fold, table.names) for name in protocol.annotators)
    kind, known = ("annotator", protocol.annotators) if by_annotator else ("criterion", protocol.criteria)
    names = {fold(name): name for name in known or ()}
    if not any(fold(column) in names for column in table.names):
        raise BadInputError(
            f'{table.name} has no column "label" (it has {some(map(quoted, table.names), 20)}). Rename the '
            "column of labels, or give its name with --column label=NAME, or name a column after each "
            "annotator or each criterion."
        )
    scales = [criterion.scale for criterion in protocol.by_criterion.values()]
    for column in table.names:
        if name := names.get(fold(column)):
            yield (column, name, None) if by_annotator else (column, None, name)
        elif column not in ("task_id", "annotator", "criterion"):
            # The labels under a misspelt name must not be lost.
            words = [word for word in table.words(column) if word]
            if 2 * sum(any(scale.has(word) for scale in scales) for word in words) > len(words):
                raise BadInputError(
                    f"{table.name}: column {quoted(column)} holds labels, but the protocol has no {kind} "
                    f"of that name. Rename it to one of {some(names.values(), 20)}, or remove it."
                )
