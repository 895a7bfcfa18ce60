"""From a scorer's name to its function."""

from pathlib import Path

from evalkit import _plugins, scorers
from evalkit.scorers._score import Scorer, UnusableCaseError

LLM_JUDGE = "llm_judge"
RULES = {name: getattr(scorers, name) for name in scorers.__all__ if name.islower()}


def scorer_named(name: str, folder: Path) -> Scorer:
    """A rule, or a plug-in `module:function`, installed or else found in `folder`."""
    if name in RULES:
        return lambda case, output: RULES[name](output, case.expected)
    if ":" not in name:
        raise UnusableCaseError(f"is not known. Use {', '.join(RULES)}, {LLM_JUDGE} or module:function")
    return _plugins.load(name, folder).function
