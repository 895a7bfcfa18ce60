"""Reading the tables that several commands take."""

from collections.abc import Mapping, Sequence

from evalkit._readers import Role, Source, Table, read_table
from evalkit._study.recorded_verdicts import OPTIONAL_COLUMNS

Columns = Mapping[str, str] | None


def verdict_tables(
    verdicts: Source | Sequence[Source] | None, id_column: str, columns: Columns, from_tool: str | None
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
