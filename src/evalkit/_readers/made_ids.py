"""Ids for a table that has none: a hash of what each row shows. They are stored, so they never change."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

from evalkit._readers.cells import quoted, readings
from evalkit._readers.columns import Request, Role, fold
from evalkit._readers.table import Table
from evalkit._values.digest import digest
from evalkit._values.errors import BadInputError

_VERDICTS = ("pass", "fail", "true", "false", "yes", "no", "error", "ungradable")
_AN_ID = re.compile(r"[gu]?uid|key|pk|(task|case)id")
# Such as trace_id, which names the row, or user_id, which does not.
_ENDS_IN_ID = re.compile(r"[\w .-]{1,40}(?:[ ._-](?i:id|uuid|key)|[a-z](?:Id|ID))")


def with_ids(request: Request, table: Table, column: str) -> Table:
    """The table has all of its columns. Of those, the result keeps the ones that were asked for."""
    shown = [*zip(*(_shown(table, name) for name in request.shown), strict=True)]
    keys = _keys(table)
    _refuse_other_id(table, column, keys)
    if not any(map(any, shown)) or (column == "case_id" and not all(map(all, shown))):
        row = next(row for row, parts in enumerate(shown) if not any(parts))
        raise table.error(
            row,
            f"there is no {column}, and no {request.shown[0]} to make an id from. Fill in this row's "
            f"{request.shown[0]}, or add a {column} column.",
        )
    ids = [f"id-{digest({k: x for k, x in zip(request.shown, one, strict=True) if x})[:16]}" for one in shown]
    seen, first = Counter[object](), dict[str, int]()
    for row, key in enumerate(keys):
        seen[same := (ids[row], None if request.role is Role.CASES else key)] += 1
        if seen[same] > 1 and column == "task_id":
            ids[row] += f"#{seen[same]}"
        elif seen[same] > 1 and request.role is not Role.VERDICTS:
            raise table.error(
                row,
                f"this input is also at {table.where(first[ids[row]])}. The table has no id column, so "
                "cases are told apart by their input. Remove one of the two rows, or add a case_id column.",
            )
        first.setdefault(ids[row], row)
    # A row for each annotator, judge or criterion is still one item.
    rows = [*first.values()] if request.role is Role.ITEMS else range(len(ids))
    wanted = [x for x in table.names if request.keep_all or x in (*request.required, *request.optional)]
    columns = {column: ids} | {name: table._columns[name] for name in wanted}
    return replace(
        table,
        _kept={name: table._kept[name] for name in wanted},
        _columns={name: [cells[row] for row in rows] for name, cells in columns.items()},
        _length=len(rows),
        _place=lambda index: table._place(rows[index]),
        ids_made=True,
    )


def _shown(table: Table, name: str) -> list[Any]:
    """What no format changes: an empty cell is a null, and line ends are alike."""
    if name == "transcript":
        return [[one.model_dump(exclude_defaults=True) for one in row] for row in table.transcripts(name)]
    if name == "workspace":
        return table.workspaces(name)
    return [text and text.replace("\r\n", "\n") for text in table.texts(name)]


def _keys(table: Table) -> list[tuple[str | None, ...]]:
    """For each row, what tells it from others about the same item. The same in every role."""
    spelled = {fold(name): name for name in table.names}
    words = {
        x: table.words(spelled.get(x, "")) for x in ("annotator", "criterion", "trial", "judge", "order")
    }
    # These two names are also given to a column of verdicts, and to a shop's orders.
    words["judge"] = [
        x if x and not (readings(x) or x.lower() in _VERDICTS) else None for x in words["judge"]
    ]
    words["order"] = [x if x and x.lower() in ("ab", "ba") else None for x in words["order"]]
    return [*zip(*words.values(), strict=True)]


def _refuse_other_id(table: Table, column: str, keys: list[tuple[str | None, ...]]) -> None:
    """Made ids would match nothing in the user's other files."""
    for name in table.names:
        named = _ENDS_IN_ID.fullmatch(name) and len({*zip(table.words(name), keys, strict=True)}) == len(
            table
        )
        if (named or _AN_ID.fullmatch(fold(name))) and any(table.words(name)):
            raise BadInputError(
                f'{table.name} has no column "{column}", but {quoted(name)} looks like a column of ids. If '
                f"it is, pass --column {column}={name}. If it is not, remove or rename that column, and "
                "evalkit makes the ids from each row's text."
            )
