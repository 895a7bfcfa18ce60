"""What a scorer is."""

from dataclasses import dataclass
from typing import Protocol

from evalkit._values.errors import BadInputError


@dataclass(frozen=True, slots=True)
class Case:
    """One case of a suite, as a plug-in scorer is given it.

    Attributes
    ----------
    case_id : str
        Its id, as typed.
    input, expected : str or None
        The task and the answer. Under a check with a `column`, `expected` is that column's cell.
    scorer : str or None
        Its own, or else the suite's or the check's.
    family, cluster : str or None
        The group that it is reported in, and the group of cases that it is not independent of.
    expected_any : tuple of str
        Answers of which any will do, if it has several.

    Examples
    --------
    >>> evalkit.Case("refund-1", expected="30 days").expected
    '30 days'
    """

    case_id: str
    input: str | None = None
    expected: str | None = None
    scorer: str | None = None
    family: str | None = None
    cluster: str | None = None
    expected_any: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Score:
    """What a scorer makes of one output. It is true if it passed.

    Attributes
    ----------
    value : float
        From 0 to 1.
    passed : bool
        Whether the output is good enough.
    reason : str
        Why. It may quote the output, so a suite shows it only under `--explain`.

    Examples
    --------
    >>> bool(evalkit.Score(0.4, passed=False, reason="too long"))
    False
    """

    value: float
    passed: bool
    reason: str = ""

    def __bool__(self) -> bool:
        return bool(self.passed)


class Scorer(Protocol):
    """Any function of this shape can score a suite, under the name `module:function`.

    Parameters
    ----------
    case : Case
        What the suite holds of the case.
    output : str
        The text to score.

    Returns
    -------
    bool or Score

    Examples
    --------
    >>> def brief(case: evalkit.Case, output: str) -> bool:
    ...     return len(output.split()) <= 50
    >>> scorer: evalkit.Scorer = brief
    """

    def __call__(self, case: Case, output: str, /) -> bool | Score: ...


class UnusableCaseError(BadInputError):
    """A scorer cannot use a case, whatever the output. The message gives the way out."""
