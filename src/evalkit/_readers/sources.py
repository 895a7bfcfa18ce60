"""Telling what kind of table a source is, and handing it to the reader for that kind."""

import io
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from evalkit._readers import limits
from evalkit._readers.cells import encodable, quoted
from evalkit._readers.columns import ID_COLUMNS, Request, Role
from evalkit._readers.delimited import read_delimited
from evalkit._readers.files import ZIP_MARK, decode, read_bytes, unpacking
from evalkit._readers.json_rows import read_json, read_mappings
from evalkit._readers.json_size import rows_at_least
from evalkit._readers.made_ids import with_ids
from evalkit._readers.table import Table
from evalkit._readers.tools import Tool, read_tool
from evalkit._values.errors import BadInputError

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = Union[str, os.PathLike[str], "pd.DataFrame", Sequence[Mapping[str, Any]]]
Sources: TypeAlias = Source | Sequence[Source]
# From our name for a column to the table's.
Columns: TypeAlias = Mapping[str, str] | None

_SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{])')
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"\x1f\x8b": "compressed with gzip twice",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
    b"ARROW1": "an Arrow file",
    b"SQLite format 3\0": "a SQLite database",
}


def read_table(
    source: Source,
    *,
    role: Role,
    required: Sequence[str],
    optional: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    tool: str | None = None,
    keep_all: bool = False,
    lenient: bool = False,
    trials: bool = False,
) -> Table:
    """Read the `required` and `optional` columns of a file, "-", a DataFrame or a list of rows.

    `columns` maps our names to the table's; `lenient` lets it name columns that this table lacks.
    `keep_all` keeps the other columns too. `tool` names the program that wrote the file. With `trials`,
    that program's repeats of a sample share its id and are numbered from 1 in the column `trial`.
    A required id that the table lacks is made from what each row shows.
    """
    if tool is not None and tool not in [*Tool]:
        raise BadInputError(f"--from {quoted(tool)} is not known. Choose from {', '.join(Tool)}.")
    request = Request(_name(source, role), role, required, optional, columns or {}, keep_all, lenient, trials)
    try:
        if isinstance(source, str | os.PathLike):
            table = _read_file(request, source, Tool(tool) if tool else None)
        else:
            table = _read_objects(request, source)
        if column := next((x for x in ID_COLUMNS if x in required and len(table) and not table.has(x)), None):
            table = with_ids(request, table, column)
    except BadInputError as error:
        # A parser's own exception holds the text that it was given.
        error.__context__ = None
        raise
    except MemoryError:
        raise BadInputError(f"{request.name} does not fit in the free memory. Split the file.") from None
    if not len(table):
        raise BadInputError(f"{request.name} has no rows. Add at least one row of data.")
    return table


def _name(source: Source, role: Role) -> str:
    if not isinstance(source, str | os.PathLike):
        return f"the {role} table"
    return "standard input" if source == "-" else encodable(Path(source).name or str(source))


def _read_file(request: Request, path: str | os.PathLike[str], tool: Tool | None) -> Table:
    suffix = Path(Path(path).name.lower().removesuffix(".gz")).suffix
    data = read_bytes(path, request.name, limits.FILE_BYTES)
    for mark, kind in _OTHER_FORMATS.items():
        if data.startswith(mark):
            raise BadInputError(f"{request.name} is {kind}. Save it as CSV, JSON Lines or a plain .xlsx.")
    if data.startswith(b"PAR1"):
        return _read_parquet(request, data)
    if suffix in _JSON_SUFFIXES or _JSON_START.match(data[:1000].decode("utf-8-sig", "ignore")):
        request.check_rows(rows_at_least(data, request.name))
    if tool and suffix not in _SHEET_SUFFIXES:
        return read_tool(request, tool, data)
    if suffix == ".eval":
        raise BadInputError(f"{request.name} looks like an Inspect log. Read it with --from inspect.")
    if data.startswith(ZIP_MARK):
        from evalkit._readers.excel import read_excel

        return read_excel(request, data)
    text = decode(data, request.name)
    del data
    if not text or text.isspace():
        raise BadInputError(f"{request.name} is empty. Check that the step which writes it succeeded.")
    if suffix in _JSON_SUFFIXES or _JSON_START.match(text):
        return read_json(request, text)
    return read_delimited(request, text)


def _read_parquet(request: Request, data: bytes) -> Table:
    import pandas as pd

    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise BadInputError(f"{request.name}: Parquet needs pyarrow. Run `pip install pyarrow`.") from None
    with unpacking(data, request.name, "a Parquet file. It may be cut off: export it again."):
        file = ParquetFile(io.BytesIO(data))
        request.check_rows(file.metadata.num_rows)
        # By way of Python's own values, since pandas makes floats of the numbers inside a transcript.
        frame = pd.DataFrame(file.read().to_pydict())
    return _read_frame(request, frame)


def _read_objects(request: Request, source: Any) -> Table:
    # Whoever has a DataFrame has imported pandas.
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        return _read_frame(request, source)
    if not isinstance(source, Sequence) or isinstance(source, bytes):
        kind = type(source).__name__
        raise BadInputError(f"{request.name} is a {kind}. Give a path, a DataFrame or a list of dicts.")
    return read_mappings(request, source, lambda i: f"row {i + 1}")


def _read_frame(request: Request, frame: "pd.DataFrame") -> Table:
    filled = frame.notna().any(axis=1).to_numpy() | (frame.index.names != [None])
    index = frame.index[filled]
    levels = [name for name in index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    header = [str(name) for name in frame.columns]
    kept = request.choose(header)
    series = {name: frame.iloc[:, position] for name, position in kept.items()}
    whole = {name: cells.astype("Int64") for name, cells in series.items() if _were_whole(cells)}
    series = {name: cells[filled].astype(object) for name, cells in (series | whole).items()}
    columns = {name: cells.where(cells.notna(), None).tolist() for name, cells in series.items()}

    def place(i: int) -> str:
        return f"index {index[i]}" if index.dtype.kind == "i" else f"position {i}"

    # Ids and labels were read alike even as floats.
    mended = not whole.keys().isdisjoint(["input", "output", "reference"])
    return Table(request, header, kept, columns, len(index), place, _mended=mended)


def _were_whole(cells: "pd.Series[Any]") -> bool:
    """pandas turns a column of whole numbers into floats when one is missing."""
    given = cells.dropna()
    gapped = cells.dtype == "float64" and 0 < len(given) < len(cells)
    return gapped and bool(((given % 1 == 0) & (given.abs() <= 2**53)).all())
