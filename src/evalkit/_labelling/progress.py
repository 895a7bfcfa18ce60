"""How far a person has come."""

from enum import StrEnum

from evalkit._rendering.result import Result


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
        The items of the whole study that lack labels, and those that need a resolution.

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
