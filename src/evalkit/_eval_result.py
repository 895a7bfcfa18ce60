"""The one result that other systems read."""

from datetime import datetime

from pydantic import Field

from evalkit._result import Frozen


class EvalResult(Frozen):
    """What a run, a gate, a calibration or a monitored session found.

    Attributes
    ----------
    suite, subject_kind, subject_id : str
        What was measured, and against what.
    score : float or None
        From 0 to 1; None when nothing was scored.
    passed : bool
        By the recorded verdict, and with nothing skipped.
    occurred_at, metrics, record, session_id
        When, further figures, and where the evidence is.

    Examples
    --------
    >>> evalkit.results().results[0].passed
    True
    """

    suite: str = Field(description="The suite; for a calibration, the study; for a session, `monitor`.")
    subject_kind: str = Field(description="What sort of thing was measured, such as `agent` or `judge`.")
    subject_id: str = Field(description="Its name.")
    score: float | None = Field(ge=0, le=1, description="Null when nothing was scored.")
    passed: bool = Field(description="By the recorded verdict, and with nothing skipped.")
    occurred_at: datetime = Field(description="When it was recorded, in UTC.")
    metrics: dict[str, int | float | None] = Field(description="Further figures, by name.")
    record: str = Field(description="The id of the record that holds the evidence.")
    session_id: str | None = Field(None, description="Set for a monitored session.")
