"""From a scorer's name to its function."""

import importlib
import pkgutil
import sys
from pathlib import Path

from evalkit import scorers
from evalkit.scorers._score import Scorer, UnusableCaseError

LLM_JUDGE = "llm_judge"
RULES = {name: getattr(scorers, name) for name in scorers.__all__ if name.islower()}


def scorer_named(name: str, folder: Path) -> Scorer:
    """A rule, or a plug-in `module:function`, installed or else found in `folder`."""
    if name in RULES:
        return lambda case, output: RULES[name](output, case.expected)
    if ":" not in name:
        raise UnusableCaseError(f"is not known. Use {', '.join(RULES)}, {LLM_JUDGE} or module:function")
    # It stays on the path, for a plug-in that imports its neighbours when it is called.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    try:
        scorer: Scorer = pkgutil.resolve_name(name)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise UnusableCaseError(
            f"cannot be imported ({type(error).__name__}: {error}). Install it, or put it in the workspace"
        ) from None
    if not callable(scorer):
        raise UnusableCaseError("is not a function. Name one that takes a case and an output")
    return scorer
