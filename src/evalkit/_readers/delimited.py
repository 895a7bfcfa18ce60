"""CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from evalkit._errors import BadInputError
from evalkit._readers import limits
from evalkit._readers.columns import Request
from evalkit._readers.grid import read_grid
from evalkit._readers.table import Table

_DELIMITERS = "\t;,|"
_LINE_FEED_ALONE = re.compile(r"\n(?<!\r\n)")
# Enough to hold a title and a header, however long the cells below them are.
_SAMPLE = 100_000


def read_delimited(request: Request, text: str) -> Table:
    # The limit belongs to the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    delimiter, top, header_row = max(
        (_trial(request, text, mark) for mark in _DELIMITERS), key=lambda trial: _merit(request, *trial)
    )
    if "\0" in "".join(top[header_row]):
        raise BadInputError(f"{request.name} is binary, or UTF-16 with no byte-order mark. Save it as UTF-8.")
    spaced = _spaced(top[header_row : header_row + 1]) == 1 and _spaced(top[header_row + 1 :]) > 0.5
    # Where every line ends alike, git or an editor may have made it so, inside the cells too.
    converted = "\r" in text and not _LINE_FEED_ALONE.search(text)

    def reader() -> Iterator[list[str]]:
        lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline=None if converted else "")
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)

    try:
        table = read_grid(request, reader(), header_row, cut=text[-1] not in "\r\n")
    except csv.Error as error:
        cause = _explain(error)
    else:
        bounded = min(len(text), csv.field_size_limit()) <= limits.CELL_CHARACTERS
        return replace(table, _all_plain=bounded, _point_is_decimal=delimiter != ";")
    good_rows = 0
    with suppress(csv.Error):
        for _ in reader():
            good_rows += 1
    raise BadInputError(f"{request.name}, row {good_rows + 1}: {cause}")


def _trial(request: Request, text: str, delimiter: str) -> tuple[str, list[list[str]], int]:
    rows = csv.reader(io.StringIO(text[:_SAMPLE], newline=""), delimiter=delimiter)
    top = list(islice(rows, limits.HEADER_ROWS))
    return delimiter, top, request.header_row(top) or 0


def _merit(request: Request, delimiter: str, top: list[list[str]], header_row: int) -> tuple[object, ...]:
    """The right delimiter reveals the wanted columns, and gives the rows the header's width."""
    header = top[header_row]
    even = sum(len(row) == len(header) > 1 for row in top[header_row:])
    # A fitting header further down is a table inside a cell.
    named = bool(request.required) and request.fits(header)
    return named, -header_row * named, len(request.found(header)), even, len(header), delimiter == ","


def _spaced(rows: list[list[str]]) -> float:
    """The share of delimiters that a space follows, as in a file typed by hand."""
    cells = [cell for row in rows for cell in row[1:] if cell]
    return sum(cell.startswith(" ") for cell in cells) / max(1, len(cells))


def _explain(error: csv.Error) -> str:
    if "field limit" in str(error):
        return (
            f"a cell is over the limit of {limits.CELL_CHARACTERS:,} characters. "
            "Shorten it, or close its double quote."
        )
    if "end of data" in str(error):
        return (
            "a double quote opens here and never closes. Close it or, if the file was cut off, save it again."
        )
    return (
        'a cell goes on after its closing double quote. Quote the whole cell, and write a quote in it as "".'
    )
