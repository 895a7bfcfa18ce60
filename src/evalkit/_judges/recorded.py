"""Verdicts that were given elsewhere and come by `--verdicts`, for studies and suites alike."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from evalkit._digest import sha256
from evalkit._errors import BadInputError
from evalkit._judges import Fault, Verdict
from evalkit._readers import Columns, Role, Source, Sources, Table, read_table

OPTIONAL_COLUMNS = ("judge", "score", "output", "output_sha256")
MISSING = Verdict(fault=Fault.missing)


class Given(NamedTuple):
    """A verdict, the hashes of the output that it names, and its place in a file."""

    verdict: Verdict
    outputs: frozenset[str]
    table: Table
    row: int

    def error(self, cause_and_way_out: str) -> BadInputError:
        return self.table.error(self.row, f"{cause_and_way_out} Nothing was recorded.")

    def check_output(self, output: str) -> None:
        if self.outputs - {sha256(output)}:
            raise self.error("this verdict was given for another output. Judge the present output again.")


def given_verdicts(
    tables: Sequence[Table], id_column: str, known: Container[str], expected: Sequence[str]
) -> dict[str, dict[str, Given]]:
    """Verdicts by judge and id. A file may leave out `judge` if only one is `expected`."""
    given: dict[str, dict[str, Given]] = defaultdict(dict)
    for table in tables:
        ids, outputs, hashes = table.ids(id_column), table.texts("output"), table.words("output_sha256")
        labels, scores = table.labels("label", ungradable=True), table.numbers("score", low=0, high=1)
        for row, judge in enumerate(table.words("judge")):
            text, stated = outputs[row], hashes[row]
            named = {None if text is None else sha256(text), stated and stated.lower()}
            entry = Given(_verdict(labels[row], scores[row]), frozenset(filter(None, named)), table, row)
            if judge is None and len(expected) != 1:
                raise entry.error("no judge is named. Add a judge column.")
            if ids[row] not in known:
                raise entry.error(f"this {id_column} is unknown. Ids are text as typed, so 007 is not 7.")
            first = given[judge or expected[0]].setdefault(ids[row], entry)
            if (first.verdict, first.outputs) != (entry.verdict, entry.outputs):
                other = first.table.where(first.row)
                raise entry.error(f"the same judge has another verdict for this id in {other}. Keep one.")
    return dict(given)


@lru_cache(maxsize=1024)
def _verdict(passed: bool | None, score: float | None) -> Verdict:
    return Verdict(fault=Fault.ungradable) if passed is None else Verdict(passed=passed, score=score)


def verdict_tables(
    verdicts: Sources | None, id_column: str, columns: Columns, from_tool: str | None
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
        )
        for source in sources
    ]
