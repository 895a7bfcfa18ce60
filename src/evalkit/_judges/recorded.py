"""Verdicts that were given elsewhere and come by `--verdicts`, for studies and suites alike."""

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from evalkit._judges import Fault, Verdict
from evalkit._judges.tables import point_in
from evalkit._readers import Columns, Role, Source, Sources, Table, read_table
from evalkit._readers.cells import quoted
from evalkit._readers.columns import fold
from evalkit._scales import PASS_FAIL, Point, Scale
from evalkit._values.digest import sha256
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some

OPTIONAL_COLUMNS = ("judge", "score", "output", "output_sha256", "criterion", "order", "reason", "trial")
MISSING = Verdict(fault=Fault.missing)
_ORDERS = ("ab", "ba")
NO_VERDICT = ("error", "ungradable")


class Given(NamedTuple):
    """A verdict, the hashes of the output that it names, and its place in a file."""

    verdict: Verdict
    outputs: frozenset[str]
    table: Table
    row: int
    # It may quote the output, so it is shown only of a study's item.
    reason: str | None = None

    def error(self, cause_and_way_out: str) -> BadInputError:
        return self.table.error(self.row, f"{cause_and_way_out} Nothing was recorded.")

    def check_output(self, output: str) -> None:
        if self.outputs - {sha256(output)}:
            raise self.error(
                "this verdict was given for another output: the row's output or output_sha256 does not match "
                "the output with this id. Have the judge grade the current output, and give that verdict."
            )


def given_verdicts(
    tables: Sequence[Table],
    id_column: str,
    known: Container[str],
    expected: Sequence[str],
    *,
    scale: Scale = PASS_FAIL,
    criterion: str | None = None,
    key: Callable[[Table], Sequence[Hashable]] | None = None,
    people: Collection[str] = (),
) -> dict[str, dict[Any, Given]]:
    """Verdicts by judge and id, less the rows that name another criterion.

    A file may have a column for each judge that is `expected`, or leave out `judge` if only one is.
    `key` gives each row's key in place of its id. The labels of the study's `people` are never verdicts.
    """
    given: dict[str, dict[Any, Given]] = defaultdict(dict)
    for table in tables:
        ids, orders = table.ids(id_column), table.words("order")
        keys = key(table) if key else ids
        for judge, entry in _entries(table, scale, criterion, expected, people):
            row = entry.row
            place: Hashable = keys[row]
            if judge is None and len(expected) != 1:
                raise entry.error(
                    f"no judge is named, and this verdict could be from any of: {some(expected)}. Add a "
                    '"judge" column that names the judge of each row.'
                )
            if ids[row] not in known:
                # A gate's table may hold outputs, so none of its cells is quoted.
                lacks = f"no item in the study has the id {quoted(ids[row])}"
                lacks = "no case in the suite has it" if id_column == "case_id" else lacks
                raise entry.error(
                    f"this {id_column} is unknown: {lacks}. {table.id_advice} Correct or remove the row."
                )
            if scale.paired:
                if (order := (orders[row] or "").lower()) not in _ORDERS:
                    raise entry.error(
                        'a preference needs an order of ab or ba. In an "order" column, write ab if the '
                        "judge saw output_a first, and ba if it saw output_b first."
                    )
                place = place, order
            first = given[judge or expected[0]].setdefault(place, entry)
            if first is not entry and (first.verdict, first.outputs) != (entry.verdict, entry.outputs):
                other = first.table.where(first.row)
                raise entry.error(
                    f"the same judge has another verdict for this id in {other}. Remove one of the two rows."
                )
    return {judge: _of_both_orders(found) if scale.paired else found for judge, found in given.items()}


def check_criteria(tables: Sequence[Table], names: Collection[str | None]) -> None:
    """Refuse a row that names none of a study's criteria. Rows of a tool, or for a lone one, need not."""
    if None in names:
        return
    for table in tables:
        for row, name in enumerate(table.words("criterion")):
            if name not in names and (name or (len(names) > 1 and not table.tool)):
                cause = f"criterion {quoted(name)} is unknown" if name else "no criterion is named"
                choices = some(filter(None, names), 20)
                raise table.error(row, f'{cause}. In a "criterion" column, give one of: {choices}.')


def judge_columns(
    table: Table, scale: Scale, expected: Sequence[str], people: Collection[str] = ()
) -> dict[str | None, str]:
    """The column named after each judge or, under None, the one column that has every judge's verdicts.

    A judge's own column comes before `label`, which in the same file may hold the labels of the `people`.
    """
    found: dict[str | None, str] = {}
    if table.has("label") and (table.tool or table.maps("label") or {*table.words("judge")} & {*expected}):
        return {None: "label"}
    for judge, column in product(expected, table.names):
        if fold(judge) == fold(column) and (judge == column.strip() or judge not in table.names):
            if table.has("label") and not _is_for_verdicts(table, column, scale):
                continue
            if found.setdefault(judge, column) != column:
                raise BadInputError(
                    f"{table.name} has two columns for the judge {quoted(judge)}. Remove one of them."
                )
    if not found:
        _require_verdicts_in_label(table, scale, expected, people)
    return found or {None: "label"}


def _is_for_verdicts(table: Table, column: str, scale: Scale) -> bool:
    """A judge that failed on every row leaves its column empty, and `label` is still not that judge's."""
    said = {word for word in table.words(column) if word and word.lower() not in NO_VERDICT}
    return column != "score" and (any(map(scale.has, said)) or not (said or column in OPTIONAL_COLUMNS))


def _require_verdicts_in_label(
    table: Table, scale: Scale, expected: Sequence[str], people: Collection[str]
) -> None:
    lacks = f"{table.name} has no verdicts from the judge {some(expected)}."
    wanted = " or ".join(map(quoted, expected)) or "the judge's name"
    names, annotators = {*filter(None, table.words("judge"))}, {*people} - {*expected}
    if expected and names and all(map(scale.has, names)):
        raise BadInputError(
            f'{lacks} Its "judge" column holds {some(map(quoted, names))}, which look like verdicts, not '
            f"judges' names. Rename that column to {wanted}."
        )
    if not table.has("label"):
        raise table.lacks(
            "label",
            f"Nor has it a column for the judge {some(expected)}, so there are no verdicts to read. Rename "
            f"the column of verdicts to {wanted}, or pass --column label=NAME.",
        )
    signed = any(fold(x) == "annotator" and annotators & {*table.words(x)} for x in table.names)
    if expected and not names and (signed or "label" in map(fold, annotators)):
        sign = 'its "annotator" column names a person' if signed else 'an annotator is called "label"'
        raise BadInputError(
            f'{lacks} It has no column named after the judge, and its "label" column seems to hold people\'s '
            f'labels, since {sign} in the study. Add the judge\'s column or, if "label" does hold the '
            "judge's verdicts, pass --column label=label."
        )


def _entries(
    table: Table, scale: Scale, criterion: str | None, expected: Sequence[str], people: Collection[str]
) -> Iterator[tuple[str | None, Given]]:
    """Each verdict with its judge. In a judge's own column, an empty cell is no verdict."""
    outputs, hashes = table.texts("output"), table.words("output_sha256")
    columns, nothing = judge_columns(table, scale, expected, people), [None] * len(table)
    judges, reasons = (table.words(name) if None in columns else nothing for name in ("judge", "reason"))
    scored = None in columns and "score" in scale.question.schema
    scores = table.numbers("score", low=0, high=1) if scored else nothing
    points: dict[tuple[str | None, str | None], Point | None] = {}
    for owner, column in columns.items():
        for row, (word, name) in enumerate(zip(table.words(column), table.words("criterion"), strict=True)):
            if (criterion and name and name != criterion) or (owner and not word):
                continue
            judge, text, stated = owner or judges[row], outputs[row], hashes[row]
            if table.tool and judge not in (None, *expected):
                word = None  # A tool's other scorers may have other scales.
            # By judge, since one's 1 may be a pass and another's a rating.
            if (judge, word) not in points:
                said = word if word and word.lower() not in NO_VERDICT else None
                points[judge, word] = point_in(table, row, said, scale, column) if said else None
            named = frozenset(
                filter(None, [None if text is None else sha256(text), stated and stated.lower()])
            )
            yield judge, Given(_verdict(points[judge, word], scores[row]), named, table, row, reasons[row])


@lru_cache(maxsize=1024, typed=True)
def _verdict(point: Point | None, score: float | None) -> Verdict:
    return Verdict(fault=Fault.ungradable) if point is None else Verdict.of(point, score)


def _of_both_orders(halves: Mapping[tuple[Hashable, str], Given]) -> dict[Any, Given]:
    whole = {}
    for (key, _), entry in halves.items():
        ab, ba = (halves.get((key, order)) for order in _ORDERS)
        if not ab or not ba:
            raise entry.error(
                "this preference is given in one order only. Judges tend to favour a position, so each pair "
                "needs two rows, ab and ba. Ask the judge with the outputs swapped, and add that row."
            )
        verdict = Verdict.of_orders(str(ab.verdict.label), str(ba.verdict.label))
        whole[key] = next((x for x in (ab, ba) if x.verdict.fault), ab._replace(verdict=verdict))
    return whole


def verdict_tables(
    verdicts: Sources | None, id_column: str, columns: Columns, from_tool: str | None, trials: bool = False
) -> list[Table]:
    """One table or several. A list of rows is one."""
    if verdicts is None or (isinstance(verdicts, Sequence) and not verdicts):
        return []
    several = isinstance(verdicts, list | tuple) and not isinstance(verdicts[0], Mapping)
    sources: Sequence[Source] = verdicts if several else [verdicts]  # type: ignore[assignment, list-item]
    return [
        read_table(
            source,
            role=Role.VERDICTS,
            required=[id_column, "label"],
            optional=OPTIONAL_COLUMNS,
            columns=columns,
            tool=from_tool,
            keep_all=True,
            lenient=True,
            trials=trials,
        )
        for source in sources
    ]
