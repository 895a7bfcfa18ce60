"""The items that a table offers to a pack."""

from collections.abc import Iterable, Iterator

from evalkit._readers import Table
from evalkit._study.items import Item
from evalkit._study.masking import Masker

GROUPS = ("family", "stratum", "cluster")
PAIR = ("output_a", "output_b")


class Offer:
    """A table's columns. An item is made, and its secrets masked, only when it is asked for."""

    def __init__(self, table: Table, *, paired: bool) -> None:
        self.table, self.ids = table, table.ids("task_id", unique=True)
        self.groups = {name: table.words(name) for name in GROUPS if table.has(name)}
        outputs, others = (PAIR, ("output",)) if paired else (("output",), PAIR)
        self.texts = {name: table.texts(name) for name in ("input", *outputs, "reference") if table.has(name)}
        self.dropped = (*table.dropped, *filter(table.has, others))
        self.transcripts = table.transcripts("transcript") if table.has("transcript") else None
        self.workspaces = table.workspaces("workspace") if table.has("workspace") else None
        if paired and any(map(table.has, ("output", *PAIR))):
            for name in PAIR:
                if None in (column := self.texts.get(name, [None])):
                    raise table.error(column.index(None), f"a preference needs {name}. Give both outputs.")

    def items(self, rows: Iterable[int], mask: Masker) -> Iterator[Item]:
        for row in rows:
            # An empty output is an answer. An empty input or reference is only an empty cell.
            fields: dict[str, object] = {
                name: text
                for name, column in self.texts.items()
                if (text := column[row]) is not None and (text or name.startswith("output"))
            }
            fields |= {name: column[row] for name, column in self.groups.items()}
            fields["transcript"] = self.transcripts[row] if self.transcripts else ()
            fields["workspace"] = self.workspaces[row] if self.workspaces else {}
            yield mask.view(Item.model_validate({"task_id": self.ids[row], **fields}))
