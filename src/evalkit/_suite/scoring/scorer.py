"""Rules and plug-ins, applied to one output at a time."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from evalkit import scorers
from evalkit._suite.publishing.settings import LLM_JUDGE, CheckSettings
from evalkit._suite.scoring.outcomes import CaseOutcome
from evalkit._suite.scoring.rows import Ending
from evalkit._workspace import plugins
from evalkit.scorers._score import Case, Score, UnusableCaseError
from evalkit.scorers._tools import UnreadError

Rule = Callable[[Any, str | None], Score]
RULES: dict[str, Rule] = {name: getattr(scorers, name) for name in scorers.__all__ if name.islower()}
# A rule says what it reads by the name of its first parameter.
READ_TRANSCRIPTS = {name for name, rule in RULES.items() if rule.__code__.co_varnames[0] == "transcript"}

PASSED = Ending(CaseOutcome.PASS, 1.0, "passed")
_FAILED = Ending(CaseOutcome.FAIL, 0.0, "failed its scorer")
_CRASHED = Ending(CaseOutcome.ERROR, 0.0, "the scorer crashed")
_NO_SCORE = Ending(CaseOutcome.ERROR, 0.0, "the scorer gave no valid score")
_BOOLEANS = (bool, np.bool_)
_EXPECTS = {
    "exact": "to be exactly",
    "contains": "to contain",
    "not_contains": "not to contain",
    "regex": "to match",
    "json_equal": "to equal the JSON",
    "numeric_range": "to be a number in",
    "tool_called": "to call",
    "tool_not_called": "not to call",
    LLM_JUDGE: "to satisfy the judge, whose reference answer is",
}
Quote = Callable[[str | None], str]

# Gets a case, what is expected of it, and an output or a transcript. The reason may quote these.
Apply = Callable[[Case, str | None, Any], tuple[Ending, str]]


def plugin_named(name: str, folder: Path) -> plugins.Plugin:
    if ":" not in name:
        raise UnusableCaseError(f"is not known. Use {', '.join(RULES)}, {LLM_JUDGE} or module:function")
    return plugins.load(name, folder)


def alternatives(check: CheckSettings, case: Case) -> tuple[str, ...]:
    """They stand for the case's own `expected`, so a check that expects something else has none."""
    return case.expected_any if check.expected is None and check.column in (None, "expected") else ()


def expectation(check: CheckSettings, case: Case, expected: str | None, quote: Quote = '"{}"'.format) -> str:
    """What a check expects of an output, as in `not to contain "sorry"`. Empty if it names no text."""
    texts = alternatives(check, case) or [expected] * (expected is not None)
    return f"{_EXPECTS.get(check.scorer, '')} {' or '.join(map(quote, texts))}".strip() if texts else ""


def rule_applier(check: CheckSettings) -> Apply:
    rule = RULES[check.scorer]
    # Any alternative will do, and so a rule that forbids must hold for all.
    enough = all if "not" in check.scorer.split("_") else any

    def apply(case: Case, expected: str | None, given: object) -> tuple[Ending, str]:
        try:
            if case.expected_any and (texts := alternatives(check, case)):
                return PASSED if enough(rule(given, text) for text in texts) else _FAILED, ""
            score = rule(given, expected)
        except UnreadError as error:
            return Ending(
                CaseOutcome.ERROR, 0.0, error.stored
            ), f"{error}. Give the calls in the form of OpenAI's tool_calls"
        return PASSED if score.passed else _FAILED, score.reason

    return apply


def plugin_applier(check: CheckSettings, function: Callable[..., object]) -> Apply:
    def apply(case: Case, expected: str | None, output: str) -> tuple[Ending, str]:
        if case.scorer is None:
            case = replace(
                case, scorer=check.scorer, expected=expected, expected_any=alternatives(check, case)
            )
        try:
            answer = function(case, output)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # sys.exit() and pytest.fail() raise no Exception.
            return _CRASHED, f"the scorer crashed with {error!r}"
        if isinstance(answer, _BOOLEANS):
            return PASSED if answer else _FAILED, ""
        if isinstance(answer, Score) and isinstance(answer.passed, _BOOLEANS):
            value: object = answer.value
            if isinstance(value, Real) and 0 <= float(value) <= 1:
                return (PASSED if answer.passed else _FAILED)._replace(score=float(value)), answer.reason
        return _NO_SCORE, "a scorer must return a bool, or a Score with a value in 0..1"

    return apply
