"""A judge as a Python object."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import ValidationError

from evalkit._judges.function import Function
from evalkit._judges.grading import grade
from evalkit._judges.saving import save_judge
from evalkit._judges.settings import JudgeSettings, load_judges
from evalkit._judges.showing import has_work, sides
from evalkit._judges.tables import ITEM_COLUMNS, views_of
from evalkit._readers import Columns, Role, Source, read_table
from evalkit._scales import Point, scale_of
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some
from evalkit._workspace import Location, Workspace

if TYPE_CHECKING:
    import pandas as pd


class Judge:
    """A model with a rubric, or a function, that grades items.

    A Judge keeps the module's source and the examples as they were when it was made: make a new Judge after
    editing them. A function that is passed as an object sees the current values of the variables it uses, so
    `try_judge` compares with the verdicts that the function gave when it was tried.

    Parameters
    ----------
    workspace : path, optional
        The folder that holds the cache, the function's module and the examples. Default: the nearest
        workspace, or else the current folder.
    **keys
        The keys of a table of `judges.toml`. Here `function` may also be the function object. Its
        verdicts are then not cached, as evalkit cannot see what the function depends on.

    Examples
    --------
    >>> from evalkit.judges import Judge
    >>> judge = Judge(provider="python", model="polite-1", function=lambda item: "please" in item.output)
    >>> judge.grade([{"output": "Hold on, please."}, {"output": "Wait."}])["label"].tolist()
    [True, False]
    """

    def __init__(self, *, workspace: Location | None = None, **keys: Any) -> None:
        self._workspace = Workspace(Path(workspace or ".").resolve())
        if not workspace:
            with suppress(BadInputError):
                self._workspace = Workspace.find()
        self._function: Any = keys.get("function")
        self._is_object = callable(self._function)
        if self._is_object:
            keys["function"] = f"<object>:{getattr(self._function, '__name__', 'function')}"
        try:
            self._settings = JudgeSettings(**keys).within(self._workspace.root)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = ": ".join([*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")])
            raise BadInputError(f"The judge cannot be made: {cause.rstrip('.')}.") from None
        if self._is_object:
            given = Function(keys["function"], self._workspace.root, {}, self._function)
            vars(self._settings).update(loaded=given, source_sha256=None)
        self._settings.ready()
        self._identity = self._settings.identity()

    @classmethod
    def load(cls, name: str, *, workspace: Location | None = None) -> Self:
        """A judge of `protocols/judges.toml`.

        Parameters
        ----------
        name : str
            The judge's name in that file.
        workspace : path, optional
            Default: the nearest folder with protocols/.
        """
        found = Workspace.find(workspace)
        if name not in (known := load_judges(found.judges)):
            way_out = f"Choose from: {some(known, 20)}." if known else "Add one there, or with Judge.save."
            raise BadInputError(f'protocols/judges.toml has no judge "{name}". {way_out}')
        return cls(workspace=found.root, **known[name].model_dump(exclude_unset=True))

    def grade(
        self,
        items: Source,
        *,
        scale: str | Sequence[Point] = "pass_fail",
        ordered: bool = True,
        keep_reasons: bool = False,
        columns: Columns = None,
    ) -> "pd.DataFrame":
        """Grade each row. What was graded before comes from the cache.

        Parameters
        ----------
        items : DataFrame, list of dicts or path
            With any of `input`, `output`, `reference`, `transcript` and `workspace`; for a preference,
            `output_a` and `output_b`. No other column is shown to the judge.
        scale : str or list
            "pass_fail", "preference", or a list: the points of a rating from worst to best, or categories.
        ordered : bool
            Give False if the list is of categories, which have no order, as a protocol does.
        keep_reasons : bool
            Cache the reasons too. They may quote the outputs.
        columns : dict, optional
            The table's own names for those columns, as in {"output": "response"}.

        Returns
        -------
        DataFrame
            `label`, `score`, `reason` and `fault`, with the index of `items`. Where the judge gave no
            verdict, `label` is missing, `fault` names the kind of failure and `reason` gives the detail.
            `attrs["usage"]` has the calls, tokens and cost.
        """
        import pandas as pd

        try:
            used = scale_of(scale, ordered=ordered)
        except ValueError as error:
            raise BadInputError(f"This scale cannot be used: {error}") from None
        if not isinstance(items, str | os.PathLike):
            items = pd.DataFrame(items).assign(_row=1)  # The reader would leave out a row that is all empty.
        table = read_table(items, role=Role.ITEMS, required=[], optional=ITEM_COLUMNS, columns=columns)
        views, reasons = views_of(table), [""] * len(table)
        if not any(has_work(sides(view, used)[0]) for view in views):
            wanted = "output_a" if used.paired else "output"
            raise BadInputError(
                f"{table.name} has nothing to grade, as no row has an {wanted}. If that text is in a column "
                f'of another name, pass columns={{"{wanted}": NAME}}.'
            )
        grading = grade(
            self._settings,
            views,
            cache=self._cache,
            scale=used,
            explain=reasons.__setitem__,
            keep_reasons=keep_reasons,
        )
        verdicts = grading.verdicts
        frame = pd.DataFrame(
            {
                "label": pd.array([verdict.point for verdict in verdicts]),
                "score": pd.array([verdict.score for verdict in verdicts], dtype="Float64"),
                "reason": pd.array([reason or None for reason in reasons], dtype="string"),
                "fault": pd.array(
                    [verdict.fault and verdict.fault.value for verdict in verdicts], dtype="string"
                ),
            },
            index=items.index if isinstance(items, pd.DataFrame) else None,
        )
        frame.attrs["usage"] = grading.usage.model_dump()
        return frame

    def save(self, name: str) -> None:
        """Add the judge to `protocols/judges.toml`. A different judge of that name is never replaced.

        A function that was passed as an object is written to the module `judge_<name>.py`, with the current
        values of the global numbers that it uses. Its imports and other constants must be inside it.

        Parameters
        ----------
        name : str
            The name by which studies and suites will find it.
        """
        workspace = Workspace.find(self._workspace.root)
        function = self._function if self._is_object else None
        if not function and JudgeSettings(**self._keys).within(workspace.root).identity() != self._identity:
            raise BadInputError(
                "The judge's module or examples have changed since this Judge was made, so it was not saved. "
                "Undo that change or, to save the changed judge, make the Judge again."
            )
        save_judge(workspace, name, self._keys, function)

    def __repr__(self) -> str:
        return f"Judge({', '.join(f'{key}={value!r}' for key, value in self._keys.items())})"

    @property
    def _keys(self) -> dict[str, Any]:
        return self._settings.model_dump(mode="json", exclude_unset=True, exclude_none=True)

    @property
    def _cache(self) -> Path | None:
        return None if self._is_object else self._workspace.cache
