"""Excel workbooks."""

import datetime
import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from openpyxl import load_workbook
from openpyxl.cell.cell import ERROR_CODES
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import MAX_ROW

from evalkit._readers import limits
from evalkit._readers.cells import CellError, JsonNumber, quoted
from evalkit._readers.columns import Request
from evalkit._readers.files import unpacking
from evalkit._readers.grid import read_grid
from evalkit._readers.table import Table
from evalkit._values.errors import BadInputError

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([^"']+)""")


def read_excel(request: Request, data: bytes) -> Table:
    damaged = "an Excel workbook, though it is a zip archive as those are. Save it again as .xlsx or CSV."
    # openpyxl warns of styles and extensions that it skips, and some warnings quote a cell.
    with unpacking(data, request.name, damaged), warnings.catch_warnings(action="ignore"):
        return _read(request, data)


def _read(request: Request, data: bytes) -> Table:
    sheets = {}
    for sheet in _open(data, results=False).worksheets:
        top = [[*map(str, row)] for row in islice(_rows(data, sheet), limits.HEADER_ROWS)]
        if sheet.sheet_state == "visible" and (header_row := request.header_row(top)) is not None:
            sheets[sheet] = header_row, top[header_row]
    if not sheets:
        raise BadInputError(f"{request.name} is empty. Give it a header and at least one row.")
    fitting = [sheet for sheet, (_, header) in sheets.items() if request.fits(header)]
    found = {sheet: len(request.found(header)) for sheet, (_, header) in sheets.items()}
    fitting = fitting or [sheet for sheet in sheets if found[sheet] == max(found.values()) > 0]
    if len(fitting) > 1:
        raise BadInputError(
            f"{request.name}: the sheets {quoted(fitting[0].title)} and {quoted(fitting[1].title)} could "
            "both be the table. Hide or remove every sheet but the one to read."
        )
    sheet = next(iter(fitting or sheets))
    header_row, header = sheets[sheet]
    merged = _merged(sheet, header_row + 2)
    table = read_grid(request, _unmerged(_rows(data, sheet, len(header)), merged), header_row)
    return replace(table, _mended=bool(merged), _errors={*ERROR_CODES, "#ERROR!", "#SPILL!"})


def _merged(sheet: Any, first_row: int) -> dict[int, list[CellRange]]:
    """The merged ranges from a row down, by their top row. openpyxl skips them when it streams a sheet."""
    found = defaultdict(list)
    with sheet._get_source() as source:
        for cells in map(CellRange, map(bytes.decode, _MERGED.findall(source.read()))):
            if cells.min_row >= first_row:
                found[cells.min_row].append(cells)
    return found


def _unmerged(rows: Iterator[list[Any]], merged: dict[int, list[CellRange]]) -> Iterator[list[Any]]:
    """A merged cell belongs to each row that it spans, unless that row has nothing of its own."""
    spanning: list[tuple[CellRange, object]] = []
    for number, row in enumerate(rows, 1):
        spanning = [(cells, value) for cells, value in spanning if cells.max_row >= number]
        spanning += [(c, row[c.min_col - 1]) for c in merged.get(number, ()) if c.min_col <= len(row)]
        for cells, value in spanning if any(cell != "" for cell in row) else ():
            across = (
                CellError("is merged with the cell to its left. Unmerge the cells.") if value != "" else ""
            )
            row[cells.min_col - 1] = value
            row[cells.min_col : cells.max_col] = [across] * (min(cells.max_col, len(row)) - cells.min_col)
        yield row


def _open(data: bytes, *, results: bool) -> Any:
    return load_workbook(io.BytesIO(data), read_only=True, data_only=results, keep_links=False)


def _cells(sheet: Any, width: int | None) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some writers declare a smaller sheet than they fill.
    yield from sheet.iter_rows(max_col=width)


def _rows(data: bytes, sheet: Any, width: int | None = None) -> Iterator[list[Any]]:
    """openpyxl gives either formulas or their results, so a sheet with formulas is read both ways."""
    results = None
    for number, row in enumerate(_cells(sheet, width)):
        if number >= MAX_ROW:
            raise ValueError("Excel has no such row.")
        if results is None and any(cell.data_type == "f" for cell in row):
            results = islice(_cells(_open(data, results=True)[sheet.title], width), number, None)
        yield [*map(_value, row, row if results is None else next(results))]


def _value(cell: Any, result: Any) -> object:
    value = result.value
    if value is None and cell.data_type == "f" and result.data_type == "n":
        return CellError(
            "is a formula with no saved result. Open the file in Excel and save it or, if the cell is text "
            "that starts with =, store the cell as text."
        )
    if value is None:
        return ""
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        # Excel keeps 15 digits, and shows 7 as 007 under the format 000.
        digits = str(value) if isinstance(value, int) else f"{value:.15g}"
        padded = re.fullmatch("0+", result.number_format or "")
        return JsonNumber(digits.zfill(len(padded[0])) if padded else digits)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)
