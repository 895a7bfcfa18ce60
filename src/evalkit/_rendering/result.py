"""What every command returns, and the one result that other systems read."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

from pydantic import Field

from evalkit._values.frozen import Frozen

if TYPE_CHECKING:
    import pandas as pd


class Result(Frozen):
    """The answer of a command."""

    @property
    def exit_code(self) -> int:
        """The code with which the command exits."""
        return 0

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return self.model_dump(mode="json")

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """IPython's plain text, in place of every field on one line."""
        from evalkit._rendering.blocks import describe
        from evalkit._rendering.markdown import as_markdown

        printer.text(as_markdown(describe(self)).strip())

    def _repr_html_(self) -> str:
        from evalkit._rendering.blocks import describe
        from evalkit._rendering.html import as_fragment

        return as_fragment(describe(self))


class TableResult(Result):
    """An answer that is, or holds, a table."""

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        raise NotImplementedError

    def to_frame(self) -> "pd.DataFrame":
        """The table. An Estimate becomes columns such as `alpha.value` and `alpha.low`."""
        import pandas as pd

        return pd.json_normalize([dict(row) for row in self._rows()])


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
