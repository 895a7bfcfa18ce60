"""The rule scorers, as plain functions of an output and what is expected of it.

A suite names them as its `scorer`. Each looks at `expected` first, so that `publish` can try it on no output.
"""

from unicodedata import normalize

from evalkit.scorers._parsing import MAX_JSON_DEPTH, is_json, json_value, number, pattern
from evalkit.scorers._score import Case, Score, Scorer, UnusableCaseError
from evalkit.scorers._tools import Transcript, matching_calls

__all__ = [
    "Case",
    "Score",
    "Scorer",
    "contains",
    "exact",
    "json_equal",
    "json_valid",
    "not_contains",
    "numeric_range",
    "regex",
    "tool_called",
    "tool_not_called",
]

_PASS, _FAIL = Score(1.0, True), Score(0.0, False)
_NOT_JSON = Score(0.0, False, f"not JSON, or nested over {MAX_JSON_DEPTH} deep")


def exact(output: str, expected: str | None) -> Score:
    """Whether the output equals `expected`, ignoring outer white space and Unicode normalisation.

    Parameters
    ----------
    output : str
        The text to score.
    expected : str
        The answer, which may be empty.

    Returns
    -------
    Score
        1 for a pass and 0 for a fail.

    Raises
    ------
    BadInputError
        If `expected` is None.

    Examples
    --------
    >>> evalkit.scorers.exact(" Paris ", "Paris").passed
    True
    """
    if expected is None:
        raise UnusableCaseError("needs `expected`. Give the text that the output must equal")
    return _PASS if normalize("NFC", output.strip()) == normalize("NFC", expected.strip()) else _FAIL


def contains(output: str, expected: str | None) -> Score:
    """Whether the output has `expected` in it. Letter case counts; Unicode normalisation does not.

    Parameters
    ----------
    output : str
        The text to score.
    expected : str
        The text that it must have.

    Returns
    -------
    Score
        1 for a pass and 0 for a fail.

    Raises
    ------
    BadInputError
        If `expected` is empty.

    Examples
    --------
    >>> evalkit.scorers.contains("Refunds take 5 days.", "5 days").passed
    True
    """
    return _PASS if normalize("NFC", _filled(expected)) in normalize("NFC", output) else _FAIL


def not_contains(output: str, expected: str | None) -> Score:
    """Whether the output lacks `expected`: the opposite of `contains`.

    Parameters
    ----------
    output : str
        The text to score.
    expected : str
        The text that it must not have.

    Returns
    -------
    Score
        1 for a pass and 0 for a fail.

    Raises
    ------
    BadInputError
        If `expected` is empty.

    Examples
    --------
    >>> evalkit.scorers.not_contains("So sorry!", "sorry").passed
    False
    """
    return _FAIL if contains(output, expected) is _PASS else _PASS


def regex(output: str, expected: str | None) -> Score:
    """Whether a pattern matches anywhere in the output.

    Parameters
    ----------
    output : str
        The text to score.
    expected : str
        A pattern in RE2's syntax (github.com/google/re2/wiki/Syntax), which runs in linear time.

    Returns
    -------
    Score
        1 for a pass and 0 for a fail.

    Raises
    ------
    BadInputError
        If `expected` is empty, or is not valid in RE2.

    Examples
    --------
    >>> evalkit.scorers.regex("Order A-113", "[A-Z]-[0-9]+").passed
    True
    """
    return _PASS if pattern(_filled(expected)).search(output) else _FAIL


def json_valid(output: str, expected: str | None = None) -> Score:
    """Whether the output is JSON by RFC 8259, nested at most 256 deep.

    Parameters
    ----------
    output : str
        The text to score.
    expected : str
        Not used.

    Returns
    -------
    Score
        1 for a pass and 0 for a fail.

    Examples
    --------
    >>> evalkit.scorers.json_valid("[NaN]").passed
    False
    """
    return _PASS if is_json(output) else _NOT_JSON


def json_equal(output: str, expected: str | None) -> Score:
    """Whether the output is the same JSON value: key order is free, 1 equals 1.0, and true is not 1.

    Parameters
    ----------
    output : str
        The text to score.
    expected : str
        The value, as JSON text.

    Returns
    -------
    Score
        1 for a pass and 0 for a fail.

    Raises
    ------
    BadInputError
        If `expected` is not JSON.

    Examples
    --------
    >>> evalkit.scorers.json_equal('{"b": 2, "a": 1.0}', '{"a": 1, "b": 2}').passed
    True
    """
    if (wanted := json_value(_filled(expected))) is None:
        raise UnusableCaseError(
            "needs JSON in `expected`, and this value is not valid JSON. Check its quotes and commas"
        )
    return _NOT_JSON if (found := json_value(output)) is None else _PASS if found == wanted else _FAIL


def numeric_range(output: str, expected: str | None) -> Score:
    """Whether the output is a finite number within a range, ends included.

    Parameters
    ----------
    output : str
        The text to score.
    expected : str
        The range, written `lo..hi`.

    Returns
    -------
    Score
        1 for a pass and 0 for a fail.

    Raises
    ------
    BadInputError
        If `expected` is no such range.

    Examples
    --------
    >>> evalkit.scorers.numeric_range("1e1", "0.5..10").passed
    True
    """
    ends = [number(end) for end in _filled(expected).split("..")]
    low, high = ends if len(ends) == 2 and "..." not in _filled(expected) else (None, None)
    if low is None or high is None or low > high:
        raise UnusableCaseError("needs `expected` to be a range lo..hi, the lower first, such as 0.5..10")
    if (found := number(output)) is None:
        return Score(0.0, False, "not a number")
    return _PASS if low <= found <= high else _FAIL


def tool_called(transcript: Transcript, expected: str | None) -> Score:
    """Whether the transcript has a call of a tool, with certain arguments if any are given.

    Parameters
    ----------
    transcript : list of dict
        Chat messages, in any shape that a table's `transcript` may have.
    expected : str
        A tool's name, and optionally a JSON object of arguments that the call must include.

    Returns
    -------
    Score
        1 for a pass and 0 for a fail.

    Raises
    ------
    BadInputError
        If `expected` is not of that form, `transcript` is not one, or the answer could depend on a part
        of it that is not understood.

    Examples
    --------
    >>> call = {"name": "refund", "arguments": {"order": 7, "amount": 20}}
    >>> transcript = [{"role": "assistant", "tool_calls": [call]}]
    >>> evalkit.scorers.tool_called(transcript, 'refund {"order": 7}').passed
    True
    """
    return _PASS if True in matching_calls(transcript, _filled(expected)) else _FAIL


def tool_not_called(transcript: Transcript, expected: str | None) -> Score:
    """Whether the transcript lacks a call of a tool.

    A call whose arguments were not logged, or cannot be read, counts as a match. A call under a name that
    differs only by a prefix, such as `functions.refund` for `refund`, is an error.

    Parameters
    ----------
    transcript : list of dict
        Chat messages, in any shape that a table's `transcript` may have.
    expected : str
        A tool's name, and optionally a JSON object of arguments that the call must include.

    Returns
    -------
    Score
        1 for a pass and 0 for a fail.

    Raises
    ------
    BadInputError
        If `expected` is not of that form, `transcript` is not one, or the answer could depend on a part
        of it that is not understood.

    Examples
    --------
    >>> call = {"name": "refund", "arguments": {"order": 7, "amount": 20}}
    >>> transcript = [{"role": "assistant", "tool_calls": [call]}]
    >>> evalkit.scorers.tool_not_called(transcript, "refund").passed
    False
    """
    return _PASS if matching_calls(transcript, _filled(expected), forbidden=True) <= {False} else _FAIL


def _filled(expected: str | None) -> str:
    if not expected or expected.isspace():
        raise UnusableCaseError("needs `expected`, which is empty. Fill in what the scorer should look for")
    return expected
