"""A table of verdicts, some with labels, as a survey."""

from collections.abc import Mapping, Sequence
from itertools import pairwise, product

import numpy as np

from evalkit._agree.points import codes_in, require_no_placeholder, scale_seen
from evalkit._readers import Role, Source, Table, read_table
from evalkit._readers.cells import quoted
from evalkit._readers.columns import fold
from evalkit._scales import Scale
from evalkit._study.measure import NO_FAMILY
from evalkit._study.true_rates import Surveyed
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import in_bulk
from evalkit._values.wording import count
from evalkit.stats._arguments import MISSING, Codes, Floats
from evalkit.stats._survey import Group, Survey

_MOST_GROUPS = 100
# Labels that were chosen from the whole table can well miss a rare verdict.
_UNLABELLED_VERDICTS = 0.05


@in_bulk()
def read_survey(
    source: Source,
    people: Sequence[str],
    judge: str,
    by: str | None,
    cluster: str | None,
    scale: Scale | None,
    columns: Mapping[str, str] | None,
) -> tuple[Surveyed, tuple[str, ...]]:
    """Also the notes that say what was assumed."""
    named = [*people, judge, *filter(None, [by])]
    if len({*map(fold, named)}) < len(named):
        raise BadInputError("The same column is named twice among --people, --judge and --by. Name it once.")
    required, cluster = [*dict.fromkeys([*named, cluster or judge])], cluster or "cluster"
    optional = [name for name in dict.fromkeys([cluster, "task_id"]) if fold(name) not in map(fold, required)]
    table = read_table(source, role=Role.RATINGS, required=required, optional=optional, columns=columns)
    labels, verdicts = {name: table.words(name) for name in people}, table.words(judge)
    stated, scale = scale, scale or scale_seen(table, labels, verdicts)
    given = np.column_stack([codes_in(table, name, words, scale) for name, words in labels.items()])
    if not (rows := np.flatnonzero((given != MISSING).any(axis=1))).size:
        raise BadInputError(
            f"{table.name} has no label under {', '.join(people)}, so nothing can correct the judge. Have "
            "people label some rows, chosen at random, and run this again."
        )
    names = table.groups(by or "")
    if len(families := {name: code for code, name in enumerate(dict.fromkeys(names))}) > _MOST_GROUPS:
        raise BadInputError(f"--by {by} gives over {_MOST_GROUPS} groups. Name a column with fewer values.")
    keys = [*product((name or NO_FAMILY for name in families), (None, *scale.points))]
    said = codes_in(table, judge, verdicts, scale)
    if not stated:
        require_no_placeholder(table, scale, given, said)
    if not (clustered := table.has(cluster) and cluster != by):
        _require_one_row_each(table, names)
    cells = np.fromiter(map(families.__getitem__, names), np.intp) * (len(scale.points) + 1) + said + 1
    rows = rows[np.argsort(cells[rows], kind="stable")]
    gold, answers = _gold(given[rows], scale)
    clusters = [*map(table.words(cluster).__getitem__, rows.tolist())] if clustered else []
    ends = pairwise(np.searchsorted(cells[rows], np.arange(len(keys) + 1)))
    groups = [
        Group(*key, size, gold[start:end].tolist(), clusters[start:end])
        for key, size, (start, end) in zip(
            keys, np.bincount(cells, None, len(keys)).tolist(), ends, strict=True
        )
        if size
    ]
    ties, blank = int((answers.max(axis=1) < 1)[gold].sum()), int((said == MISSING).sum())
    notes = {
        "These figures hold only if the labelled rows were chosen at random, either from the whole table or "
        "within each group and verdict. If rows were labelled because they looked wrong or interesting, "
        "the figures are biased.": True,
        f"The people were tied on {count(ties, 'row')}. Each answer gets a share of such a row.": ties,
        f"{judge} has no verdict on {count(blank, 'row')}. Those rows are still in the true figures, "
        "estimated from the labelled rows among them.": blank,
        f"The intervals allow for rows with the same {cluster} being alike.": clusters,
        f"The scale was taken from the table: {', '.join(map(str, scale.points))}. If any of these values "
        "means no answer, empty those cells.": scale.ordered and not stated,
    }
    # With labels on one verdict alone, nothing shows how the judge's verdicts differ.
    one_sided = np.ptp(said[rows]) == 0 and bool(((said != said[rows[0]]) & (said != MISSING)).any())
    found = Surveyed(
        scale, Survey(groups, answers, 0 if one_sided else _UNLABELLED_VERDICTS), blank < len(table)
    )
    return found, tuple(note for note, applies in notes.items() if applies)


def _require_one_row_each(table: Table, groups: Sequence[str | None]) -> None:
    ids = table.words("task_id")
    first: dict[tuple[str, str | None], int] = {}
    for row, key in enumerate(ids if table.has("task_id") and len({*ids}) < len(ids) else ()):
        if key and (earlier := first.setdefault((key, groups[row]), row)) != row:
            raise table.error(
                row,
                f"the id {quoted(key)} is also at {table.where(earlier)}, and an item that counts twice "
                "makes the intervals too narrow. Give each item one row, with a column for each person. If "
                "the rows are different answers to one prompt, name their systems' column with --by, or add "
                f"--cluster {table.heading('task_id')}.",
            )


def _gold(given: Codes, scale: Scale) -> tuple[Codes, Floats]:
    """Each row's pattern of labels, and each pattern's share of the points.

    A tie is shared among its labels. To leave it out would leave out the hard items.
    """
    pattern = np.zeros(len(given), np.intp)
    for column in given.T:
        _, first, pattern = np.unique(pattern * (len(scale.points) + 1) + column, True, True)
    answers = np.zeros((len(first), len(scale.points)))
    for answer, row in zip(answers, given[first], strict=True):
        labels = [scale.points[code] for code in row[row != MISSING]]
        gold = scale.gold(labels, "median" if scale.ordered else "majority")
        for point in (votes := labels if gold is None else [gold]):
            answer[scale.code(point)] += 1 / len(votes)
    return pattern, answers
