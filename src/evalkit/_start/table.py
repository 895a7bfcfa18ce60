"""The one table that a workspace starts from: its items, and each person's and judge's answers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from evalkit._judges.recorded import NO_VERDICT
from evalkit._judges.tables import views_of
from evalkit._readers import Role, Source, read_table
from evalkit._readers.cells import quoted
from evalkit._readers.columns import fold
from evalkit._scales import Scale
from evalkit._study.items import Item
from evalkit._study.offer import GROUPS
from evalkit._values.errors import BadInputError
from evalkit._values.wording import count, some

_FIELDS = [name for name in Item.model_fields if name != "task_id"]
_WORK = {"output", "output_a", "transcript", "workspace"}


class StartingTable:
    """`items`, `labels` and `verdicts` are rows for `pack`, `import` and `calibrate`."""

    def __init__(self, source: Source, scale: Scale, columns: Mapping[str, str], tool: str | None) -> None:
        self.source, self.scale, self.tool = source, scale, tool
        # Mapped to a person's column, `label` would make a gate take that person's labels for verdicts.
        self.columns = {ours: name for ours, name in columns.items() if tool or ours != "label"}
        self.read = partial(read_table, source, columns=self.columns, tool=tool)
        self._used = {fold(self.columns.get(name, name)): f"the items' {name}" for name in Item.model_fields}
        self.causes: list[str] = []

    def take(self, people: Sequence[str], judges: Sequence[str]) -> None:
        """All that is wrong is added to `causes`, so that one message can name it."""
        # Read as items, the rows that several annotators have about one item would become one.
        role, table = Role.LABELS if people and not self.tool else Role.ITEMS, None
        # Where no ids can be had, the columns are still checked.
        for required in (["task_id"], []):
            with self._checking():
                table = table or self.read(role=role, required=required, optional=_FIELDS, keep_all=True)
        if (
            table is not None
            and "task_id" not in self.columns
            and not any(map(table.has, (*_WORK, "task_id")))
        ):
            self.causes.clear()  # The ids are made from the text, whose absence is the one cause.
        if judges and not people:
            self.causes.append("--judges needs labels to compare with. Name their columns with --people.")
        if table is None:
            return
        self.table = table
        with self._checking():
            self.items = self._items()
        # Beside another person or a judge, a rationale must say whose it is.
        alone = len(people) == 1 and not judges
        self.labels = [row for name in people for row in self._answers(name, Role.LABELS, alone=alone)]
        self.verdicts = [row for name in judges for row in self._answers(name, Role.VERDICTS)]
        self.unused = [x for x in table.names if fold(x) not in self._used and x not in Item.model_fields]

    @contextmanager
    def _checking(self) -> Iterator[None]:
        try:
            yield
        except BadInputError as error:
            self.causes.append(str(error))

    def _items(self) -> list[dict[str, Any]]:
        table = self.table
        shown = [view.model_dump(mode="json", exclude_defaults=True) for view in views_of(table)]
        if not any(row.get(name) for row in shown for name in _WORK):
            way_out = (
                "A study needs text to judge: name its column with --column output=NAME (for chat messages, "
                "--column transcript=NAME), and the prompts' column with --column input=NAME."
            )
            empty = BadInputError(f"Every output in {table.name} is empty. {way_out}")
            raise empty if table.has("output") else table.lacks("output", way_out)
        if table.ids_made and len({*table.ids("task_id")}) < len(table):
            raise BadInputError(
                f"{table.name} has several rows for one item, such as one for each annotator. Give each item "
                "one row, with a column for each person and judge."
            )
        ids = table.ids("task_id", unique=True) if table.has("task_id") else []
        named = zip(ids, *map(table.words, GROUPS), shown, strict=False)
        return [dict(zip(("task_id", *GROUPS), names, strict=True)) | row for *names, row in named]

    def _answers(self, name: str, role: Role, *, alone: bool = False) -> Iterator[dict[str, Any]]:
        """From the column of that name or, in another tool's file, the rows that it gives that rater."""
        by, flag = ("annotator", "--people") if role is Role.LABELS else ("judge", "--judges")
        table, columns = self.table, {fold(column): column for column in self.table.names}
        column = name if table.has(name) else columns.get(fold(name))
        with self._checking():
            if use := self._used.get(fold(name)):
                raise BadInputError(f"{flag} names {quoted(name)}, which is {use} too. Name another column.")
            why = columns.get(fold(f"{name} rationale")) or columns.get("rationale" * alone, "")
            self._used |= {fold(name): f"in {flag}", fold(why): "a rationale"}
            rows = [*range(len(table))]
            if column is None and self.tool:
                table = self.read(role=role, required=["task_id"], optional=[by, "label", "rationale"])
                column, why, raters = "label", "rationale", table.ids(by)
                if not (rows := [row for row, rater in enumerate(raters) if rater == name]):
                    raise BadInputError(
                        f"{flag} names {quoted(name)}, but the file has no such {by}. Choose from: "
                        f"{some({*raters})}."
                    )
            elif column is None:
                raise table.lacks(name, f"Correct the name in {flag}.")
            ids, words, reasons = map(table.words, ("task_id", column, why))
            blank = ("", *NO_VERDICT) if role is Role.VERDICTS else ("",)
            said = {row: word for row in rows if (word := words[row] or "").lower() not in blank}
            if wrong := [row for row, word in said.items() if not self.scale.has(word)]:
                raise table.error(
                    wrong[0],
                    f"the column {quoted(name)} has {some({quoted(said[row]) for row in wrong})}, not "
                    f"{self.scale.choices}, in {count(len(wrong), 'row')}, of which this is the first. Check "
                    f"the name in {flag}. Correct or empty those cells or, if they are valid answers, list "
                    "all the possible answers with --scale A,B,C.",
                )
            if not said:
                raise BadInputError(f"{flag} names {quoted(name)}, which is empty. Take it out of {flag}.")
            for row, word in said.items():
                own = {"rationale": reasons[row]} if role is Role.LABELS else {}
                yield {"task_id": ids[row], by: name, "label": word} | own
