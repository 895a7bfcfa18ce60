"""Cells that hold JSON: a workspace, a list, or the raw form of a transcript."""

import re
from typing import Any

from evalkit._readers.cells import CellError, as_name, as_text, as_word, encodable
from evalkit._readers.json_text import DECODER, explain
from evalkit._values.wording import some

_PYTHON = "is printed as Python, which is not JSON. Apply json.dumps to the column before you save it."


def as_workspace(cell: object) -> dict[str, str]:
    value = parsed(cell)
    if value is not None and not isinstance(value, dict):
        raise CellError(f'is not an object of files, but {found(value)}. Write it as {{"path": "text", …}}.')
    # Parquet and pandas give every row every key, with null where a row lacks it.
    return {encodable(path): text_of(text) for path, text in (value or {}).items() if text is not None}


def as_list(cell: object) -> tuple[str, ...]:
    value = parsed(cell)
    if value is not None and (not isinstance(value, list) or None in value):
        raise CellError(f'is not a list of texts, but {found(value)}. Write it as ["one", "another"].')
    return tuple(map(text_of, value or ()))


def parsed(cell: object) -> Any:
    """Native values go through text as well, which makes them plain JSON within the limits."""
    text = as_word(cell)
    try:
        return text and DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise CellError(_PYTHON if re.match(r"[\[{]+'|\[\w+\(", text or "") else explain(error)) from None


def found(value: object) -> str:
    """What a JSON value is, for a refusal. It quotes no text."""
    if isinstance(value, dict):
        return f"an object with the keys {some(map(as_name, value))}"
    if isinstance(value, list):
        odd = next((one for one in value if not isinstance(one, dict)), value and value[0])
        return f"a list that holds {found(odd)}" if value else "an empty list"
    if type(value) is str:
        return "JSON that was encoded twice, as a string" if value.lstrip()[:1] in ("[", "{") else "a string"
    return "null" if value is None else "true or false" if isinstance(value, bool) else "a number"


def text_of(value: object) -> str:
    return as_text(value) or ""
