"""Numbers, patterns and JSON, read so that a case's outcome is the same on every machine."""

import json
import re
from collections.abc import Iterable
from decimal import Decimal, DecimalException
from functools import lru_cache
from typing import Any, NoReturn

from evalkit.scorers._score import UnusableCaseError

MAX_JSON_DEPTH = 256
# Unlike float(), this takes no "nan", "1_000" or digits of other scripts.
_NUMBER = re.compile(r"[-+]?(?:[0-9]++(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]{1,9})?")


def number(text: str) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text.strip()) else None


@lru_cache(maxsize=1024)
def pattern(text: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(text, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise UnusableCaseError(
            f"cannot use this pattern ({cause}). Write the pattern in RE2's syntax, which has no "
            "look-around or back-reference"
        ) from None


def json_value(text: str) -> list[Any] | None:
    """A JSON value in a list, in a form where == is JSON's equality; None if the text is not JSON."""
    try:
        value = [_DECODER.decode(text)]
    except (ValueError, RecursionError, DecimalException):
        return None
    # Python's own depth limit differs between versions, and a case's outcome must not.
    level: list[Any] = value
    for _ in range(MAX_JSON_DEPTH + 1):
        nested = [part for part in level if isinstance(part, list | dict)]
        if not nested:
            return value
        level = [inner for part in nested for inner in (part.values() if isinstance(part, dict) else part)]
    return None


def is_json(text: str) -> bool:
    """The same as `json_value(text) is not None`, and quicker where the text cannot be too deep."""
    if text.count("[") + text.count("{") > MAX_JSON_DEPTH:
        return json_value(text) is not None
    try:
        _CHECKER.decode(text)
    except ValueError:
        return False
    return True


def includes(found: object, wanted: object) -> bool:
    """Whether two `json_value`s are equal, but for keys that objects in the first have besides."""
    if isinstance(found, dict) and isinstance(wanted, dict):
        return all(key in found and includes(found[key], value) for key, value in wanted.items())
    if isinstance(found, list) and isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(includes, found, wanted))
    return found == wanted


def _exact_number(text: str) -> tuple[Decimal]:
    """In a tuple, because Python holds that 1 == True."""
    return (Decimal(text),)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


def _members(pairs: Iterable[tuple[str, Any]]) -> dict[tuple[str, int], Any]:
    """A repeated key is valid, but the object is then not the same as one with a single value there."""
    seen: dict[str, int] = {}
    members = {}
    for key, value in pairs:
        seen[key] = seen.get(key, 0) + 1
        members[key, seen[key]] = value
    return members


# int() refuses very long numbers, and here their values do not matter.
_CHECKER = json.JSONDecoder(parse_int=len, parse_constant=_refuse)
_DECODER = json.JSONDecoder(
    parse_int=_exact_number, parse_float=_exact_number, parse_constant=_refuse, object_pairs_hook=_members
)
