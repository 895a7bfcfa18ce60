"""JSON Lines, JSON, and rows that are already Python objects."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

from evalkit._readers import limits
from evalkit._readers.columns import Request
from evalkit._readers.json_text import DECODER, decode_deep_row, explain
from evalkit._readers.table import Table
from evalkit._values.errors import BadInputError

# A byte-order mark stays in the middle where files were joined end to end.
_GAP = re.compile(r"[\s,\ufeff]*")

_FROM = " If another tool wrote the file, name it with --from: inspect, promptfoo or label-studio."


def read_json(request: Request, text: str) -> Table:
    """Read objects that follow one another, as in JSON Lines, or that stand in one array."""
    rows, starts, listed = parse_rows(request, text)
    if len(rows) == 1 and not listed and (inner := _unwrap(request, rows[0])) is not None:
        rows, listed = inner, True
        request.check_rows(len(rows))
    if listed:
        return read_mappings(request, rows, lambda i: f"entry {i + 1}", _FROM)
    return read_mappings(request, rows, lambda i: f"line {_line(text, starts[i])}", _FROM)


def read_mappings(
    request: Request, rows: Sequence[Any], place: Callable[[int], str], advice: str = ""
) -> Table:
    if not all(issubclass(kind, Mapping) for kind in set(map(type, rows))):
        index = next(i for i, row in enumerate(rows) if not isinstance(row, Mapping))
        raise request.error(place(index), 'this row is not an object. Write each row as {"column": value}.')
    if not all(rows):
        filled = [i for i, row in enumerate(rows) if row]
        return read_mappings(request, [rows[i] for i in filled], lambda i: place(filled[i]), advice)
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    header = [str(key) for key in keys]
    kept = request.choose(header, advice) if rows else {}
    columns = {name: [row.get(keys[position]) for row in rows] for name, position in kept.items()}
    return Table(request, header, kept, columns, len(rows), place)


def parse_rows(request: Request, text: str) -> tuple[list[Any], list[int], bool]:
    """The values in a file, where each starts, and whether they stand in an array."""

    def skip(position: int) -> int:
        gap = _GAP.match(text, position)
        return gap.end() if gap else position

    start, stop = skip(0), len(text)
    if listed := text.startswith("[", start):
        start, stop = skip(start + 1), len(text.rstrip()) - 1
    rows: list[Any] = []
    starts: list[int] = []
    decode, shallow = DECODER.raw_decode, 2 * limits.NESTING
    try:
        while start < stop and len(rows) <= limits.ROWS:
            try:
                row, end = decode(text, start)
                if end - start > shallow and _may_be_deep(row, text, start, end):
                    row, end = decode_deep_row(text, start)
            except RecursionError:
                row, end = decode_deep_row(text, start)
            rows.append(row)
            starts.append(start)
            start = end + 1 if text.startswith("\n{", end) else skip(end)
    except (ValueError, RecursionError) as error:
        line = _line(text, start)
        # In JSON Lines, a row that lacks its end is only noticed on the next line.
        if isinstance(error, json.JSONDecodeError) and error.doc is text and error.colno > 1:
            line = error.lineno
        raise request.error(f"line {line}", f"this row {explain(error)}") from None
    request.check_rows(len(rows))
    if start > stop or (listed and text[stop] != "]"):
        raise BadInputError(f'{request.name} lacks its closing "]". It may be cut off: export it again.')
    return rows, starts, listed


def _may_be_deep(row: object, text: str, start: int, end: int) -> bool:
    if not isinstance(row, dict) or {dict, list}.isdisjoint(map(type, row.values())):
        return False
    return text.count("[", start, end) + text.count("{", start, end) > limits.NESTING


def _unwrap(request: Request, whole: object) -> list[Any] | None:
    """The rows of a file that is one object, unless that object is itself the only row."""
    if not isinstance(whole, dict):
        return None
    if {"eval", "plan", "samples"} <= whole.keys():
        raise BadInputError(f"{request.name} looks like an Inspect log. Read it with --from inspect.")
    values = list(whole.values())
    if (fits := request.fits([*whole])) or (request.shown and request.found([*whole])):
        # By column, as pandas writes by default.
        columns = [dict(enumerate(value)) if isinstance(value, list) else value for value in values]
        if columns and all(isinstance(c, dict) and c.keys() == columns[0].keys() for c in columns):
            return [{name: c[i] for name, c in zip(whole, columns, strict=True)} for i in columns[0]]
        if fits and request.required:
            return None
    tables = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    return tables[0] if len(tables) == 1 else None


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
