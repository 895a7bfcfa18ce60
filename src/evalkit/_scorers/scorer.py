"""What a scorer is."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Case:
    """One case of a suite. `scorer` is its own, or else the suite's."""

    case_id: str
    input: str | None = None
    expected: str | None = None
    scorer: str | None = None
    family: str | None = None
    cluster: str | None = None


@dataclass(frozen=True, slots=True)
class Score:
    """A `value` in 0..1, and whether it `passed`. Only `run --explain` sees the `reason`."""

    value: float
    passed: bool
    reason: str = ""


class Scorer(Protocol):
    """Any function of this shape can score a suite, under the name `module:function`."""

    def __call__(self, case: Case, output: str, /) -> bool | Score: ...


class UnusableCaseError(ValueError):
    """A scorer cannot use a case, whatever the output. The message gives the way out."""
