"""What every command returns."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

if TYPE_CHECKING:
    import pandas as pd

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Count = Annotated[int, Field(strict=True, ge=1)]


class Frozen(BaseModel):
    """An immutable, typed value."""

    # Most commands touch few of the models, so each is compiled when it is first used.
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class Settings(Frozen):
    """Part of a TOML file, where an unknown key is an error."""

    model_config = ConfigDict(extra="forbid")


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
        from evalkit._views.blocks import describe
        from evalkit._views.markdown import as_markdown

        printer.text(as_markdown(describe(self)).strip())

    def _repr_html_(self) -> str:
        from evalkit._views.blocks import describe
        from evalkit._views.html import as_fragment

        return as_fragment(describe(self))


class TableResult(Result):
    """An answer that is, or holds, a table."""

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        raise NotImplementedError

    def to_frame(self) -> "pd.DataFrame":
        """The table. An Estimate becomes columns such as `alpha.value` and `alpha.low`."""
        import pandas as pd

        return pd.json_normalize([dict(row) for row in self._rows()])
