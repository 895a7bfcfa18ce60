"""From the rows of a CSV file or a worksheet to a table."""

from collections.abc import Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import Any

from evalkit._errors import BadInputError
from evalkit._readers import limits
from evalkit._readers.columns import Request
from evalkit._readers.table import Table, left_out

# Rows are turned into columns a few at a time, so that they die before the garbage collector scans them.
_BATCH = 256


def read_grid(
    request: Request, rows: Iterator[list[Any]], header_row: int, *, cut: bool = False, delimiter: str = ""
) -> Table:
    """Read the rows below the header. `cut` says that the last one has no line end."""
    *above, header = islice(rows, header_row + 1)
    kept = request.choose(header)
    needed = [kept[name] for name in request.required]
    if above and len(above[-1]) == len(header) and _could_be_data(above[-1], needed):
        raise BadInputError(
            f"{request.name}, row {header_row}: this looks like data, but the header is below it. Move "
            "the header to the top or, if this is a title, leave an empty row under it."
        )
    columns: dict[str, list[Any]] = {name: [] for name in kept}
    numbers: list[int] = []
    uneven: dict[int, int] = {}
    named = max((n for n, name in enumerate(header) if name.strip()), default=0) + 1
    # Empty cells may be left off a row's end, but a cell alone is a footer or a piece of the row above.
    least = max([min(2, named), *(n + 1 for n in needed)])
    start = header_row + 2
    while batch := list(islice(rows, _BATCH)):
        places: Sequence[int] = range(start, start + len(batch))
        start += len(batch)
        if start > limits.ROWS + header_row + 2:
            raise BadInputError(f"{request.name} is over the limit of {limits.ROWS:,} rows. Split it.")
        if not _regular(batch, header):
            # A header comes again where files were joined end to end.
            filled = {n: row for n, row in zip(places, batch, strict=True) if _filled(row) and row != header}
            for number, row in filled.items():
                if len(row) < least or _filled(row[len(header) :]):
                    raise _uneven(request, number, len(row), len(header))
                if not named <= len(row) <= len(header):
                    uneven[number] = len(row)
                row += [""] * (len(header) - len(row))
            places, batch = [*filled], [*filled.values()]
        numbers += places
        for name, position in kept.items():
            columns[name] += map(itemgetter(position), batch)
    long = [number for number, width in uneven.items() if width > len(header)]
    # A spare delimiter ends every row, or else it may belong to the row's last cell.
    if 0 < len(long) < len(numbers) and len(header) - 1 in kept.values():
        raise _uneven(request, long[0], uneven[long[0]], len(header))
    if cut and len(numbers) > 1 and [*uneven] == [start - 1] and not long:
        raise _uneven(request, start - 1, uneven[start - 1], len(header))
    dropped = left_out(header, kept)
    return Table(request, columns, len(numbers), lambda i: f"row {numbers[i]}", dropped, delimiter != ";")


def _filled(row: Sequence[Any]) -> bool:
    return any(str(cell).strip() for cell in row)


def _could_be_data(row: Sequence[str], needed: Sequence[int]) -> bool:
    return len(needed) > 1 and all(row[n].strip() for n in needed) and not row[0].startswith("#")


def _regular(batch: list[list[Any]], header: list[str]) -> bool:
    """Whether every row is as wide as the header, and none is empty or the header over again."""
    if set(map(len, batch)) != {len(header)}:
        return False
    firsts = [*map(itemgetter(0), batch)]
    return header[0] not in firsts and all(map(str.strip, map(str, firsts)))


def _uneven(request: Request, number: int, cells: int, width: int) -> BadInputError:
    advice = (
        "Put double quotes around a cell that holds the delimiter."
        if cells > width
        else "Complete or remove it. The file may be cut off, or a cell of several lines may lack quotes."
    )
    return BadInputError(
        f"{request.name}, row {number}: the header has {width} cells and this row has {cells}. {advice}"
    )
