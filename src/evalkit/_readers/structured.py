"""Cells that hold JSON: a workspace, a list, or the raw form of a transcript."""

from typing import Any

from evalkit._readers.cells import CellError, as_text, as_word, encodable
from evalkit._readers.json_text import DECODER, explain


def as_workspace(cell: object) -> dict[str, str]:
    value = parsed(cell)
    if value is not None and not isinstance(value, dict):
        raise CellError('is not an object of files. Write it as {"path": "text", …}.')
    # Parquet and pandas give every row every key, with null where a row lacks it.
    return {encodable(path): text_of(text) for path, text in (value or {}).items() if text is not None}


def as_list(cell: object) -> tuple[str, ...]:
    value = parsed(cell)
    if value is not None and (not isinstance(value, list) or None in value):
        raise CellError('is not a list of texts. Write it as ["one", "another"].')
    return tuple(map(text_of, value or ()))


def parsed(cell: object) -> Any:
    """Native values go through text as well, which makes them plain JSON within the limits."""
    text = as_word(cell)
    try:
        return text and DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise CellError(explain(error)) from None


def text_of(value: object) -> str:
    return as_text(value) or ""
