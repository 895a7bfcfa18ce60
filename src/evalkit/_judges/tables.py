"""Items and labels, from a user's table."""

from collections.abc import Iterable
from typing import NamedTuple

from evalkit._judges.showing import Shown, has_work, sides
from evalkit._readers import Role, Source, Table, read_table
from evalkit._readers.cells import CellError, quoted
from evalkit._scales import Point, Scale
from evalkit._values.digest import digest
from evalkit._values.item_view import ItemView

ITEM_COLUMNS = tuple(ItemView.model_fields)


def views_of(table: Table) -> list[ItemView]:
    """An empty output is an answer. Any other empty text is only an empty cell."""
    columns = {
        **{name: [text or None for text in table.texts(name)] for name in ("input", "reference")},
        **{name: table.texts(name) for name in ("output", "output_a", "output_b")},
        "transcript": table.transcripts("transcript"),
        "workspace": table.workspaces("workspace"),
    }
    rows = zip(*columns.values(), strict=True)
    return [ItemView.model_validate(dict(zip(columns, row, strict=True))) for row in rows]


def point_in(table: Table, row: int, word: str, scale: Scale, column: str = "label") -> Point:
    try:
        return scale.parse(word)
    except CellError as error:
        raise table.error(row, f"{column} {quoted(word)} {error}") from None


class Examples(NamedTuple):
    """Graded items for a judge's prompt. Their labels are only words until the scale is known."""

    table: Table
    views: list[ItemView]
    labels: list[str]
    reasons: list[str | None]

    @classmethod
    def read(cls, source: Source) -> "Examples":
        table = read_table(source, role=Role.ITEMS, required=["label"], optional=[*ITEM_COLUMNS, "reason"])
        return cls(table, views_of(table), table.ids("label"), table.words("reason"))

    def digest(self) -> str:
        return digest([[view.digest() for view in self.views], self.labels, self.reasons])

    def on(self, scale: Scale) -> Iterable[tuple[Shown, Point, str | None]]:
        for row, view in enumerate(self.views):
            if not all(map(has_work, shown := sides(view, scale))):
                lacking = "output_a or output_b" if scale.paired else "output, transcript or workspace"
                raise self.table.error(
                    row, f"this example has no {lacking}. Fill that in, or remove the row."
                )
            yield shown, point_in(self.table, row, self.labels[row], scale), self.reasons[row]
