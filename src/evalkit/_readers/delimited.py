"""CSV and TSV."""

import csv
import io
import re
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice
from operator import itemgetter

from evalkit._readers import limits
from evalkit._readers.columns import Request
from evalkit._readers.grid import read_grid
from evalkit._readers.table import Table
from evalkit._values.errors import BadInputError

_DELIMITERS = "\t;,|"
_LINE_FEED_ALONE = re.compile(r"\n(?<!\r\n)")
_ESCAPED_QUOTE = re.compile(r'(?<![^\t\r\n])"[^"\t]*+(?:""[^"\t]*+)++"(?![^\t\r\n])')
_OVER_LINES = re.compile(r'(?<![^\t\r\n])"[^"\r\n]*+[\r\n][^"]*+"(?![^\t\r\n])')
# Enough to hold a title and a header, however long the cells below them are.
_SAMPLE = 100_000
# Excel's and Google's for text that starts with = or -. Others, such as #N/A, may well have been typed.
_ERRORS = {"#NAME?", "#ERROR!"}
_CAUSES = {
    "field limit": "a cell is over the limit of {:,} characters. Shorten the cell or, if a double quote "
    "was left open, close the quote.",
    "end of": "a double quote opens here and never closes. Add the closing quote or, if the file was cut "
    "off, export the file again.",
    "": "a cell goes on after its closing double quote. Put quotes around the whole cell, and write each "
    'quote inside the cell twice ("").',
}


def read_delimited(request: Request, text: str) -> Table:
    # The limit belongs to the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    _, delimiter, top, header_row = max((_trial(request, text, d) for d in _DELIMITERS), key=itemgetter(0))
    if "\0" in "".join(top[header_row]):
        raise BadInputError(
            f"{request.name} is binary, or UTF-16 with no byte-order mark. Save the table as CSV in UTF-8."
        )
    spaced = _spaced(top[header_row : header_row + 1]) == 1 and _spaced(top[header_row + 1 :]) > 0.5
    # Where every line ends alike, git or an editor may have made it so, inside the cells too.
    converted = "\r" in text and not _LINE_FEED_ALONE.search(text)

    def read(quote: str | None) -> Table:
        lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline=None if converted else "")
        reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=spaced, strict=True)
        row = count(1)
        try:
            rows = map(itemgetter(0), zip(reader, row, strict=False))
            return read_grid(request, rows, header_row, cut=text[-1] not in "\r\n")
        except csv.Error as error:
            sign = next(sign for sign in _CAUSES if sign in str(error))
        # Text after a closing quote shows that a TSV file was written with no quoting at all.
        if quote and not sign and delimiter == "\t" and not _relies_on_quotes(text):
            with suppress(BadInputError):
                return read(None)
        raise request.error(f"row {next(row)}", _CAUSES[sign].format(limits.CELL_CHARACTERS))

    if delimiter == "\t" and (row := _swallowing_row(text)):
        raise request.error(
            f"line {row}",
            "a double quote opens here and closes on a later line, yet every line has a whole row's tabs. So "
            "those lines could be one row or several. Save the table as CSV or JSON Lines.",
        )
    bounded = min(len(text), csv.field_size_limit()) <= limits.CELL_CHARACTERS
    return replace(read('"'), _all_plain=bounded, _point_is_decimal=delimiter != ";", _errors=_ERRORS)


def _trial(request: Request, text: str, delimiter: str) -> tuple[tuple[int, ...], str, list[list[str]], int]:
    """The right delimiter reveals the wanted columns, and gives rows the header's width."""
    rows = csv.reader(io.StringIO(text[:_SAMPLE], newline=""), delimiter=delimiter)
    top = list(islice(rows, limits.HEADER_ROWS))
    header = top[at := request.header_row(top) or 0]
    even = sum(len(row) == len(header) > 1 for row in top[at:])
    # A fitting header further down is a table inside a cell.
    named = bool(request.required) and request.fits(header)
    merit = named, -at * named, len(request.found(header)), even, len(header), delimiter == ","
    return merit, delimiter, top, at


def _relies_on_quotes(tsv: str) -> bool:
    """Whether a cell has a doubled quote inside its own, or seems to hold a tab or a line break."""
    widths = {line.count("\t") for line in re.findall(r"[^\r\n]+", tsv)} - {0}
    return len(widths) > 1 or bool(_ESCAPED_QUOTE.search(tsv))


def _swallowing_row(tsv: str) -> int | None:
    """The line of a quote that would join whole rows, in a file that may have no quoting at all."""
    if '"' not in tsv or not (found := _OVER_LINES.search(tsv)) or _ESCAPED_QUOTE.search(tsv):
        return None
    widths = {line.count("\t") for line in re.findall(r"[^\r\n]+", tsv)}
    # With two columns, the indented lines of a quoted text would look like rows.
    return tsv.count("\n", 0, found.start()) + 1 if len(widths) == 1 and widths.pop() > 1 else None


def _spaced(rows: list[list[str]]) -> float:
    """The share of delimiters that a space follows, as in a file typed by hand."""
    cells = [cell for row in rows for cell in row[1:] if cell]
    return sum(cell.startswith(" ") for cell in cells) / max(1, len(cells))
