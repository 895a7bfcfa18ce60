"""Verdicts that were given elsewhere and come by `--verdicts`, for studies and suites alike."""

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from evalkit._judges import Fault, Verdict
from evalkit._judges.tables import point_in
from evalkit._readers import Columns, Role, Source, Sources, Table, read_table
from evalkit._readers.cells import quoted
from evalkit._scales import PASS_FAIL, Point, Scale
from evalkit._values.digest import sha256
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some

OPTIONAL_COLUMNS = ("judge", "score", "output", "output_sha256", "criterion", "order", "reason", "trial")
MISSING = Verdict(fault=Fault.missing)
_ORDERS = ("ab", "ba")
_NO_VERDICT = ("error", "ungradable")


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
            raise self.error("this verdict was given for another output. Judge the present output again.")


def given_verdicts(
    tables: Sequence[Table],
    id_column: str,
    known: Container[str],
    expected: Sequence[str],
    *,
    scale: Scale = PASS_FAIL,
    criterion: str | None = None,
    key: Callable[[Table], Sequence[Hashable]] | None = None,
) -> dict[str, dict[Any, Given]]:
    """Verdicts by judge and id, less the rows that name another criterion.

    A file may leave out `judge` if only one is `expected`. `key` gives each row's key in place of its id.
    """
    given: dict[str, dict[Any, Given]] = defaultdict(dict)
    for table in tables:
        ids, judges, orders = table.ids(id_column), table.words("judge"), table.words("order")
        keys = key(table) if key else ids
        for entry in _entries(table, scale, criterion, expected):
            row = entry.row
            place: Hashable = keys[row]
            if judges[row] is None and len(expected) != 1:
                raise entry.error("no judge is named. Add a judge column.")
            if ids[row] not in known:
                raise entry.error(f"this {id_column} is unknown. Ids are text as typed, so 007 is not 7.")
            if scale.paired:
                if (order := (orders[row] or "").lower()) not in _ORDERS:
                    raise entry.error("a preference needs an order of ab or ba, for the output shown first.")
                place = place, order
            first = given[judges[row] or expected[0]].setdefault(place, entry)
            if first is not entry and (first.verdict, first.outputs) != (entry.verdict, entry.outputs):
                other = first.table.where(first.row)
                raise entry.error(f"the same judge has another verdict for this id in {other}. Keep one.")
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
                raise table.error(row, f"{cause}. In a criterion column, give one of: {choices}.")


def _entries(table: Table, scale: Scale, criterion: str | None, expected: Sequence[str]) -> Iterator[Given]:
    outputs, hashes = table.texts("output"), table.words("output_sha256")
    labels, reasons, judges = table.words("label"), table.words("reason"), table.words("judge")
    scores = (
        table.numbers("score", low=0, high=1) if "score" in scale.question.schema else [None] * len(table)
    )
    points: dict[tuple[str | None, str | None], Point | None] = {}
    for row, name in enumerate(table.words("criterion")):
        if criterion and name and name != criterion:
            continue
        text, stated, word = outputs[row], hashes[row], labels[row]
        if table.tool and judges[row] not in (None, *expected):
            word = None  # A tool's other scorers may have other scales.
        # By judge, since one's 1 may be a pass and another's a rating.
        if (said := (judges[row], word)) not in points:
            points[said] = (
                point_in(table, row, word, scale) if word and word.lower() not in _NO_VERDICT else None
            )
        named = {None if text is None else sha256(text), stated and stated.lower()}
        yield Given(
            _verdict(points[said], scores[row]), frozenset(filter(None, named)), table, row, reasons[row]
        )


@lru_cache(maxsize=1024, typed=True)
def _verdict(point: Point | None, score: float | None) -> Verdict:
    return Verdict(fault=Fault.ungradable) if point is None else Verdict.of(point, score)


def _of_both_orders(halves: Mapping[tuple[Hashable, str], Given]) -> dict[Any, Given]:
    whole = {}
    for (key, _), entry in halves.items():
        ab, ba = (halves.get((key, order)) for order in _ORDERS)
        if not ab or not ba:
            raise entry.error("this preference is given in one order only. Ask the judge in the other too.")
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
            lenient=True,
            trials=trials,
        )
        for source in sources
    ]
