"""JSON in a file or a cell, parsed so that numbers keep their spelling and no repeated key hides a value."""

import json
import re
from typing import Any

from evalkit._readers import limits
from evalkit._readers.cells import CellError, JsonNumber, as_name, as_text, as_word, encodable
from evalkit._values.wording import some

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[{]++|[\]}]')
_PYTHON = "is printed as Python, which is not JSON. Apply json.dumps to the column before saving the table."


class _RepeatedKeyError(ValueError):
    pass


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise _RepeatedKeyError
    return members


DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_float=JsonNumber, parse_int=JsonNumber)


def explain(error: ValueError | RecursionError) -> str:
    """What is wrong with some JSON, without any of its text."""
    if isinstance(error, RecursionError):
        return f"is nested over the limit of {limits.NESTING} levels. Use fewer levels."
    if not isinstance(error, json.JSONDecodeError):
        return "has the same key twice in one object. Remove one of the two."
    if error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated"):
        return "ends in the middle of a value. The text may be cut off: export the file again."
    problem = error.msg.removesuffix(" at").lower()
    return (
        f"is not valid JSON ({problem} at column {error.colno}). Correct it, or write it with a JSON library."
    )


def decode_deep_row(text: str, start: int) -> tuple[Any, int]:
    """Parse the object at `start`, giving as text any member that is nested over the limit."""
    pieces: list[str] = []
    copied = opened = start
    depth = deepest = 0
    for token in _TOKEN.finditer(text, start):
        if token[0][0] in "[{":
            if depth <= 1:
                opened, deepest = token.start() + 1 - depth, 0
            depth += len(token[0])
            deepest = max(deepest, depth)
        elif token[0] in "]}":
            depth -= 1
            if depth == 1 and deepest > limits.NESTING + 1:
                pieces += text[copied:opened], json.dumps(text[opened : token.end()])
                copied = token.end()
            if depth == 0 and pieces:
                return DECODER.decode("".join(pieces) + text[copied : token.end()]), token.end()
            if depth == 0:
                break
    return DECODER.raw_decode(text, start)


def as_workspace(cell: object) -> dict[str, str]:
    value = parsed(cell)
    if value is not None and not isinstance(value, dict):
        raise CellError(
            f"is not an object of files, but {found(value)}. This column holds the files that an agent "
            'worked on: write the cell as {"path": "text", …}.'
        )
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
