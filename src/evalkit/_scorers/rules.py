"""The built-in scorers. Each looks at the case first, so that `publish` can try it on any output."""

import json
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal, DecimalException
from functools import lru_cache
from typing import Any, NoReturn

from evalkit._scorers.scorer import Case, Score, Scorer, UnusableCaseError

MAX_JSON_DEPTH = 256
# Unlike float(), this takes no "nan", "1_000" or digits of other scripts.
_NUMBER = re.compile(r"[-+]?(?:[0-9]++(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]{1,9})?")
_NOT_JSON = Score(0, False, f"not JSON, or nested over {MAX_JSON_DEPTH} deep")


def exact(case: Case, output: str) -> bool:
    if case.expected is None:
        raise UnusableCaseError("needs `expected`. Give the text that the output must equal")
    return _composed(output.strip()) == _composed(case.expected.strip())


def contains(case: Case, output: str) -> bool:
    return _composed(_expected(case)) in _composed(output)


def not_contains(case: Case, output: str) -> bool:
    return not contains(case, output)


def regex(case: Case, output: str) -> bool:
    return _compiled(_expected(case)).search(output) is not None


def json_valid(case: Case, output: str) -> bool | Score:
    return _NOT_JSON if _json(output) is None else True


def json_equal(case: Case, output: str) -> bool | Score:
    if (expected := _json(_expected(case))) is None:
        raise UnusableCaseError("needs JSON in `expected`. Check its quotes and commas")
    return _NOT_JSON if (found := _json(output)) is None else found == expected


def numeric_range(case: Case, output: str) -> bool | Score:
    ends = [_number(end) for end in _expected(case).split("..")]
    low, high = ends if len(ends) == 2 and "..." not in _expected(case) else (None, None)
    if low is None or high is None or low > high:
        raise UnusableCaseError("needs `expected` as lo..hi, the lower first. Write it as in 0.5..10")
    return Score(0, False, "not a number") if (number := _number(output)) is None else low <= number <= high


RULES: dict[str, Scorer] = {
    rule.__name__: rule
    for rule in (exact, contains, not_contains, regex, json_valid, json_equal, numeric_range)
}


def _expected(case: Case) -> str:
    if not case.expected or case.expected.isspace():
        raise UnusableCaseError("needs `expected`, which is empty. Fill it in")
    return case.expected


def _composed(text: str) -> str:
    """Unicode has two spellings of é, and which one a file holds depends on the program that saved it."""
    return unicodedata.normalize("NFC", text)


def _number(text: str) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text.strip()) else None


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise UnusableCaseError(
            f"cannot use this pattern ({cause}). Write it in RE2's syntax, which runs in linear time "
            "and so has no look-around or back-reference"
        ) from None


def _json(text: str) -> list[Any] | None:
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


_DECODER = json.JSONDecoder(
    parse_int=_exact_number, parse_float=_exact_number, parse_constant=_refuse, object_pairs_hook=_members
)
