"""From the rows of a CSV file or a worksheet to a table."""

import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from evalkit._readers.columns import Request, Role
from evalkit._readers.table import Table
from evalkit._values.errors import BadInputError

# Rows are turned into columns a few at a time, so that they die before the garbage collector scans them.
_BATCH = 256
# A row's cells, joined by NUL: a word such as "Total", and only figures after it.
_SUMMARY = re.compile(r"[\0 ]*+((?i:(grand |sub)?totals?)|Sum|Average|Mean):? *(\0 *+([^\w\0]*+\d[^\0]*+)?)*")
# Elsewhere, the id of such a row is refused as unknown.
_NEW_IDS = (Role.ITEMS, Role.CASES, Role.RATINGS, Role.SIGNALS)


def read_grid(request: Request, rows: Iterator[list[Any]], header_row: int, *, cut: bool = False) -> Table:
    """Read the rows below the header. `cut` says that the last one has no line end."""
    *above, header = islice(rows, header_row + 1)
    kept, width = request.choose(header), len(header)
    needed = [kept[name] for name in request.required if name in kept]
    telling = needed + [kept[x] for x in ("label",) if x in kept and x not in request.required]
    if above and len(above[-1]) == width and _could_be_data(above[-1], telling):
        raise request.error(
            f"row {header_row}",
            f"this row looks like data, but the header is below it, in row {header_row + 1}. Move the header "
            "to the top or, if this row is a title, leave an empty row under the title.",
        )
    named = max((n for n, name in enumerate(header) if name.strip()), default=0) + 1
    # Empty cells may be left off a row's end, but a cell alone is a footer or a piece of the row above.
    least = max([min(2, named), *(n + 1 for n in needed)])
    columns: dict[str, list[Any]] = {name: [] for name in kept}
    numbers = array("I")
    uneven: dict[int, int] = {}
    last: list[Any] = []

    def mended(batch: list[list[Any]], start: int) -> Iterator[list[Any]]:
        for number, row in enumerate(batch, start):
            # A header comes again where files were joined end to end.
            if not _filled(row) or row == header:
                continue
            if len(row) < least or _filled(row[width:]):
                raise _uneven(request, number, len(row), width)
            if not named <= len(row) <= width:
                uneven[number] = len(row)
            numbers.append(number)
            yield row[:width] + [""] * (width - len(row))

    following = header_row + 2
    while batch := list(islice(rows, _BATCH)):
        if cells := _regular_columns(batch, header):
            numbers.extend(range(following, following + len(batch)))
        cells = cells or [*zip(*mended(batch, following), strict=True)]
        for name, position in kept.items() if cells else ():
            columns[name] += cells[position]
        following += len(batch)
        last = [column[-1] for column in cells] or last
        request.check_rows(following - header_row - 2)
    long = [number for number, found in uneven.items() if found > width]
    # A spare delimiter ends every row, or else it may belong to the row's last cell.
    if 0 < len(long) < len(numbers) and width - 1 in kept.values():
        raise _uneven(request, long[0], uneven[long[0]], width)
    if cut and len(numbers) > 1 and [*uneven] == [following - 1] and not long:
        raise _uneven(request, following - 1, uneven[following - 1], width)
    if len(numbers) > 1 and request.role in _NEW_IDS and _SUMMARY.fullmatch("\0".join(map(str, last))):
        raise request.error(
            f"row {numbers[-1]}",
            "the last row looks like a row of totals. Remove the row or, if it is data, move it above "
            "another row.",
        )
    return Table(request, header, kept, columns, len(numbers), lambda index: f"row {numbers[index]}")


def _filled(row: Sequence[Any]) -> bool:
    return any(str(cell).strip() for cell in row)


def _could_be_data(row: Sequence[Any], needed: Sequence[int]) -> bool:
    return len(needed) > 1 and all(_filled([row[n]]) for n in needed) and not str(row[0]).startswith("#")


def _regular_columns(batch: list[list[Any]], header: list[str]) -> list[tuple[Any, ...]] | None:
    """The columns, if every row is as wide as the header, and none is empty or the header over again."""
    try:
        pairs = [*zip(header, zip(*batch, strict=True), strict=True)]
        regular = any(name not in column and all(map(str.strip, column)) for name, column in pairs)
    except (ValueError, TypeError):  # Rows differ in width, or a worksheet's cell is not text.
        return None
    return [column for _, column in pairs] if regular else None


def _uneven(request: Request, row: int, cells: int, width: int) -> BadInputError:
    advice = (
        "Put double quotes around any cell that holds the delimiter (such as a comma)."
        if cells > width
        else "Complete or remove the row. The file may be cut off, or a multi-line cell may lack quotes."
    )
    return request.error(f"row {row}", f"the header has {width} cells and this row has {cells}. {advice}")
