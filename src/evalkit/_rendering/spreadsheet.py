"""Tables as files that people open in a spreadsheet, where text must never become a formula."""

import csv
import errno
import io
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from evalkit._values.errors import BadInputError, BrokenRunError
from evalkit._workspace import Location, lines
from evalkit._workspace.files import move, write_synced

Cell = str | int | float | bool | None

# Excel counts in UTF-16 units.
_EXCEL_CHARACTERS = 32_767
_EXCEL_ROWS = 1_048_576
_FORMULA = re.compile(r"\s*[=+\-@]")
# A control character becomes its picture, such as ␛; what XML cannot hold at all becomes �.
_VISIBLE = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n\r"} | {0x7F: 0x2421}
_VISIBLE |= dict.fromkeys([*range(0xD800, 0xE000), 0xFFFE, 0xFFFF], 0xFFFD)


class DropDown(NamedTuple):
    """Some rows of the table's `column` offer the cells that lie in the guide's rows `choices`.

    Rows count from 0, after the header if there is one.
    """

    column: int
    rows: Sequence[int]
    choices: range


class Guide(NamedTuple):
    """A first tab for whoever fills in a workbook: rows of a heading and a text."""

    rows: list[tuple[str, Cell]]
    drop_downs: list[DropDown]


def write_sheet(
    path: Location,
    header: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    *,
    overwrite: bool = True,
    guide: Guide | None = None,
) -> int:
    """Write the whole file or none of it. Returns how many cells were cut to fit Excel."""
    path = Path(path)
    try:
        data, cut = _encoded(path, [[*header], *([*map(_finite, row)] for row in rows)], guide)
        with TemporaryDirectory(prefix=".evalkit-", dir=path.parent) as folder:
            write_synced(draft := Path(folder, "sheet"), data)
            if not overwrite:
                path.touch(exist_ok=False)
            move(draft, path)
    except FileExistsError:
        raise BadInputError(f"{path} already exists, and was left as it is. Choose another name.") from None
    except OSError as error:
        cause = f"{path} cannot be written: {error.strerror}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
            raise BrokenRunError(f"{cause} Make room there and in the temporary folder.") from None
        raise BadInputError(f"{cause} Check its folder, or choose another.") from None
    return cut


def _encoded(path: Path, table: Sequence[Sequence[Cell]], guide: Guide | None) -> tuple[bytes, int]:
    match path.suffix.lower():
        case ".csv":
            return _delimited(table, ","), 0
        case ".tsv":
            return _delimited(table, "\t"), 0
        case ".jsonl":
            return lines.encode(dict(zip(map(str, table[0]), row, strict=True)) for row in table[1:]), 0
        case ".xlsx" if len(table) > _EXCEL_ROWS:
            raise BadInputError(f"{path}: Excel holds only {_EXCEL_ROWS:,} rows. Write .csv or .jsonl.")
        case ".xlsx":
            return _excel(table, guide)
    raise BadInputError(f"{path}: the name must end in .csv, .tsv, .xlsx or .jsonl.")


def _finite(cell: Cell) -> Cell:
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def _delimited(table: Sequence[Sequence[Cell]], delimiter: str) -> bytes:
    def spelled(cell: Cell) -> Cell:
        if isinstance(cell, str):
            return "'" * bool(_FORMULA.match(cell)) + cell.translate(_VISIBLE)
        return str(cell).lower() if isinstance(cell, bool) else cell

    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(map(spelled, row) for row in table)
    # Without the byte-order mark, Excel reads the file in the system's legacy encoding.
    return text.getvalue().encode("utf-8-sig")


def _excel(table: Sequence[Sequence[Cell]], guide: Guide | None) -> tuple[bytes, int]:
    from openpyxl import Workbook
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book, file = Workbook(write_only=True), io.BytesIO()
    first: Any = guide and book.create_sheet("Rubric")
    sheet: Any = book.create_sheet("evalkit")
    sheet.freeze_panes, book.active = "A2", sheet
    for column, rows, choices in guide.drop_downs if guide else ():
        names = [f"{get_column_letter(column + 1)}{row + 2}" for row in rows]
        cells = f"{names[0]}:{names[-1]}" if len(rows) == len(table) - 1 else " ".join(names)
        source = f"Rubric!$B${choices.start + 1}:$B${choices.stop}"
        note = "The question and the rubric are on the first tab."
        sheet.data_validations.append(
            DataValidation("list", source, allow_blank=True, showInputMessage=True, prompt=note, sqref=cells)
        )
    try:
        if guide:
            _write_tab(first, guide.rows)
            first.close()
        cut = _write_tab(sheet, table)
        book.save(file)
    except OSError:
        # Left open, openpyxl's temporary file fails again when it is collected, with a traceback.
        for tab in (first, sheet):
            with suppress(OSError, AttributeError):
                tab._writer.close()
        raise
    return file.getvalue(), cut


def _write_tab(sheet: Any, table: Sequence[Sequence[Cell]]) -> int:
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    for number, column in enumerate(zip(*table, strict=True), 1):
        longest = max(len(str(cell)) for cell in column)
        sheet.column_dimensions[get_column_letter(number)].width = min(max(longest + 2, 14), 80)
    wrapped, bold, cut = Alignment(wrap_text=True, vertical="top"), Font(bold=True), 0
    for row in table:
        cells = [WriteOnlyCell(sheet) for _ in row]
        for cell, value in zip(cells, row, strict=True):
            cell.alignment = wrapped
            if row is table[0]:
                cell.font = bold
            cut += _fill(cell, value)
        sheet.append(cells)
    return cut


def _fill(cell: Any, value: Cell) -> bool:
    """Whether the text was cut."""
    if not isinstance(value, str) or not value:
        cell.value = None if value == "" else value
        return False
    # Excel would read _x0041_ as A.
    text = re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", value.translate(_VISIBLE))
    cell.value = fitted = _fitted(text)
    cell.data_type = "s"
    cell.quotePrefix = bool(_FORMULA.match(text))  # It stays text if someone edits it.
    return fitted != text


def _fitted(text: str) -> str:
    units = text.encode("utf-16-le")
    if len(units) <= 2 * _EXCEL_CHARACTERS:
        return text
    kept = 2 * (_EXCEL_CHARACTERS // 2 - 50)
    start, end = (half.decode("utf-16-le", "ignore") for half in (units[:kept], units[-kept:]))
    return f"{start}\n[{len(text) - len(start) - len(end):,} characters cut to fit Excel]\n{end}"
