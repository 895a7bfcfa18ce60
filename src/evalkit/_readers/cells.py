"""One cell as text, a label or a number."""

import json
import math
import re
from collections.abc import Mapping

from pydantic import BaseModel

from evalkit._readers import limits

_SURROGATE = re.compile("[\ud800-\udfff]")
_STRING = json.encoder.encode_basestring

_LABELS = dict.fromkeys(["pass", "true", "yes"], True) | dict.fromkeys(["fail", "false", "no"], False)
_ONE_OR_ZERO = re.compile(r"([01])(?:[.,]0+)?")

_NUMBER = r"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+|\d+)(?:[{1}]\d*)?|[{1}]\d+)(?:[eE][+-]?\d+)?"
_GROUPING = {".": ", '’\u00a0\u202f", ",": ". '’\u00a0\u202f"}
_NUMBERS = {mark: re.compile(_NUMBER.format(group, mark), re.ASCII) for mark, group in _GROUPING.items()}


class CellError(Exception):
    """Why a cell cannot be used, and the way out. It follows the column's name and never quotes the cell."""


class JsonNumber(str):
    """A number from a JSON or Excel file, as it was spelled there."""

    __slots__ = ()


class LoneOne(str):
    """The 1 of a rater that gave no other number, which may as well be the lowest of five."""

    __slots__ = ()


def encodable(text: str) -> str:
    """JSON can carry half of a surrogate pair, which UTF-8 cannot."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def quoted(text: str) -> str:
    """A user's text, fit for one line of a message."""
    return _STRING(encodable(text if len(text) <= 60 else text[:59] + "…"))


def as_name(key: str) -> str:
    """A field's name, cut down so that no text can pass for one."""
    return re.sub(r"[^\w./:-]", "_", key[:60], flags=re.ASCII)


def as_text(cell: object) -> str | None:
    if isinstance(cell, CellError):
        raise cell
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return None
    text = cell if isinstance(cell, str) else _json(cell, 0)
    if len(text) > limits.CELL_CHARACTERS:
        raise CellError(f"is over the limit of {limits.CELL_CHARACTERS:,} characters. Shorten the text.")
    return encodable(str(text))


def as_word(cell: object) -> str | None:
    if isinstance(cell, LoneOne):
        return cell
    # pandas turns a column of whole numbers into floats when one is missing.
    whole = int(cell) if isinstance(cell, float) and cell.is_integer() else cell
    return (as_text(whole) or "").strip() or None


def as_label(word: str) -> bool:
    if isinstance(word, LoneOne):
        raise CellError(
            "is the only value that this scorer or Label Studio control ever gave, so evalkit cannot tell "
            "whether 1 means a pass or the lowest rating of a scale. If 1 means a pass, add --column pass=1. "
            "If 1 is a rating, use a study whose scale lists the ratings."
        )
    if digit := _ONE_OR_ZERO.fullmatch(word):
        return digit[1] == "1"
    if word.lower() not in _LABELS:
        raise CellError("is not pass or fail. Write pass/fail, 1/0, true/false or yes/no.")
    return _LABELS[word.lower()]


def readings(word: str) -> dict[str, float]:
    """A number's value under each decimal mark with which it is well formed."""
    word = word.replace("−", "-")
    return {
        mark: float(word.translate(dict.fromkeys(map(ord, _GROUPING[mark]))).replace(mark, "."))
        for mark, pattern in _NUMBERS.items()
        if pattern.fullmatch(word)
    }


def _json(value: object, depth: int) -> str:
    """JSON text in which numbers keep their spelling, as they would not with json.dumps."""
    if depth > limits.NESTING:
        raise CellError(f"is nested over the limit of {limits.NESTING} levels. Give the value as a string.")
    if isinstance(value, str):
        return value if isinstance(value, JsonNumber) else _STRING(value)
    if value is None or isinstance(value, (int, float)):
        return json.dumps(value)
    if isinstance(value, (dict, Mapping)):
        members = [f"{_STRING(str(key))}: {_json(item, depth + 1)}" for key, item in value.items()]
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join([_json(item, depth + 1) for item in value]) + "]"
    if isinstance(value, BaseModel):
        return _json(value.model_dump(mode="json"), depth)
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        return _json(value.tolist(), depth + 1)
    if isinstance(value, bytes) or type(value).__str__ is object.__str__:
        raise CellError(f"is a Python {type(value).__name__} object. Convert the value to text or JSON.")
    return _STRING(str(value)) if depth else str(value)
