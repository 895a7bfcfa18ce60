"""How far people have come."""

from enum import StrEnum
from typing import Any

from evalkit._rendering.result import Result
from evalkit._study.gold import State
from evalkit._study.study import Study


class Work(StrEnum):
    LABEL = "label"
    AUDIT = "audit"
    SPOT_CHECK = "spot_check"


class Progress(Result):
    """How far a person has come in labelling, auditing or spot-checking.

    Attributes
    ----------
    study, annotator
        Their names.
    work
        ``label``, ``audit`` or ``spot_check``.
    done, left
        The items that this person has finished, and those that remain.
    incomplete, unresolved
        How many items of the whole study still lack labels, and on how many the annotators disagree.

    Examples
    --------
    >>> progress = evalkit.Progress(
    ...     study="s", annotator="you", work="label", done=3, left=7, incomplete=7, unresolved=0
    ... )
    >>> progress.to_dict()["left"]
    7
    """

    study: str
    annotator: str
    work: Work
    done: int
    left: int
    incomplete: int
    unresolved: int


class Shared(Result):
    """How far everyone had come when `--share` was stopped.

    Attributes
    ----------
    study, work, incomplete, unresolved
        As in `Progress`.
    done
        For each person who opened their link, the items that they have finished, in this run or before.

    Examples
    --------
    >>> shared = evalkit.Shared(study="s", work="label", done={"you": 3}, incomplete=7, unresolved=0)
    >>> shared.to_dict()["done"]
    {'you': 3}
    """

    study: str
    work: Work
    done: dict[str, int]
    incomplete: int
    unresolved: int


class Revoked(Result):
    """A person was given a new link, which was printed and is not part of this result.

    Attributes
    ----------
    study, annotator
        Their names.
    ended
        Whether the person had a link for this kind of work, which now no longer works.

    Examples
    --------
    >>> evalkit.label("support-answers", revoke="you").ended
    you: http://127.0.0.1:...
    False
    """

    study: str
    annotator: str
    ended: bool


def unfinished(study: Study) -> dict[str, Any]:
    """The fields that `Progress` and `Shared` have about the whole study."""
    states = [{study.item_gold(key, x).state for x in study.protocol.by_criterion} for key in study.items]
    counts = {
        str(state): sum(state in one for one in states) for state in (State.INCOMPLETE, State.UNRESOLVED)
    }
    return {"study": study.name, **counts}
