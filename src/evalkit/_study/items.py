"""The pack: a study's items, in `labels/<study>/pack.jsonl`."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, ValidationError

from evalkit._digest import digest
from evalkit._errors import DamagedEvidenceError
from evalkit._item_view import ItemView
from evalkit._ledger import Recorded, lines

PACK = "pack.jsonl"
# The digests of a record's items, by id.
DIGESTS = "digests.json"


class Item(ItemView):
    """These fields are the allow-list: a pack holds nothing else."""

    model_config = ConfigDict(extra="forbid")

    task_id: str
    family: str | None = None
    stratum: str | None = None
    cluster: str | None = None

    def view(self) -> ItemView:
        return ItemView(**{name: getattr(self, name) for name in ItemView.model_fields})

    def line(self) -> dict[str, Any]:
        return {"task_id": self.task_id} | self.model_dump(mode="json", exclude_defaults=True)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any field, where `digest()` changes only with what is shown."""
        return digest(self.line())

    @property
    def is_blank(self) -> bool:
        return all(getattr(self, name) in (None, (), {}) for name in ItemView.model_fields)

    @property
    def answer(self) -> str | None:
        """The output, or else the assistant's last words."""
        if self.output is not None:
            return self.output
        said = (m.content for m in reversed(self.transcript) if m.role == "assistant" and m.content)
        return next(said, None)


class Pack(Recorded):
    """Items added to a study's pack, and what was left out of them."""

    _not_stored = frozenset({"dropped_columns"})

    kind: Literal["pack"] = "pack"
    study: str
    items: int
    added: int
    masked: int
    cut: int
    labelling_began: bool
    dropped_columns: tuple[str, ...] = ()

    @property
    def _scope(self) -> str:
        return self.study


def read_items(folder: Path) -> dict[str, Item]:
    name = f"labels/{folder.name}/{PACK}"
    items: dict[str, Item] = {}
    for number, line in lines.decode(lines.contents(folder / PACK), name):
        try:
            item = Item.model_validate(line)
        except ValidationError:
            raise DamagedEvidenceError(
                f"{name}, line {number}: this is not an item as `evalkit pack` writes it. "
                "Restore the file from git."
            ) from None
        if items.setdefault(item.task_id, item) != item:
            raise DamagedEvidenceError(
                f'{name}, line {number}: a second, different item has the id "{item.task_id}". '
                "Keep the line that was labelled, and pack the other under a new id."
            )
    return items
