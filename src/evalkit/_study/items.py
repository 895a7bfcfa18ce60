"""The pack: a study's items, in `labels/<study>/pack.jsonl`."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, ValidationError

from evalkit._judges import Usage
from evalkit._ledger import Recorded
from evalkit._scales import Point
from evalkit._values.digest import digest
from evalkit._values.errors import DamagedEvidenceError
from evalkit._values.frozen import Frozen, in_bulk
from evalkit._values.item_view import ItemView
from evalkit._workspace import lines

PACK = "pack.jsonl"
# Holds new items while their record is made. They count from the moment that it exists.
JOURNAL = ".packing.jsonl"
# The digests of a record's items, by id. A pack's record has those of its round, or of the pilot.
DIGESTS = "digests.json"
# In a draw's record, each drawn item's place among the groups, by id.
DRAWN = "drawn.json"
# Stored with packs and calibrations. It rises when a release corrects how files are read.
READERS = 3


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

    @cached_property
    def shows(self) -> str | None:
        """The same for two items if one is a copy of the other. An item that is only an id has no copy."""
        return None if self.is_blank else self.digest()

    @property
    def kin(self) -> list[str]:
        """What it shares with its copies, and with the rest of its cluster."""
        return [f"{kind} {name}" for kind, name in (("shows", self.shows), ("in", self.cluster)) if name]

    @property
    def answer(self) -> str | None:
        """The output, or else the assistant's last words."""
        if self.output is not None:
            return self.output
        said = (m.content for m in reversed(self.transcript) if m.role == "assistant" and m.content)
        return next(said, None)


class PoolGroup(Frozen):
    """The `size` items of a pool that share a family and a verdict. A fault is a null verdict."""

    family: str | None
    verdict: Point | None
    size: int


class Draw(Frozen):
    """How a pack was drawn from a pool of `n` items, which a judge had graded on one criterion.

    With no `judge`, the groups are the families.
    """

    judge: str | None
    identity: str | None
    criterion: str | None
    seed: str
    n: int
    pool_sha256: str
    groups: tuple[PoolGroup, ...]


class Abandoned(Frozen):
    """A round that was left unmeasured, and why."""

    round: str | None
    reason: str


class Pack(Recorded):
    """Items added to a study's pack, and what was left out of them.

    Attributes
    ----------
    items, added
        How many the pack holds, and how many of those are new.
    round, pilot
        The round that they joined, whose name is None if it is the first; or else the pilot.
    left_out
        How many rows of the table were left out, as another round or the pilot has them.
    abandoned
        The round that this one replaces, if that was never measured.
    masked, cut
        How many secrets were masked, and over-long texts cut.
    blank
        New items with nothing to show, which suit only recorded verdicts and imported labels.
    read_differently
        Items that an earlier release packed from other readings of the file. They stand as they are.
    draw
        The pool and its groups, if the pack is a sample.

    Examples
    --------
    >>> evalkit.pack("support-answers", "labels/support-answers/pack.jsonl").items
    120
    """

    _not_stored = frozenset({"dropped_columns", "read_differently"})

    kind: Literal["pack"] = "pack"
    study: str
    items: int
    added: int
    masked: int
    cut: int
    labelling_began: bool
    round: str | None = None
    pilot: bool = False
    left_out: int = 0
    abandoned: Abandoned | None = None
    # Whether its round had labels already. Without rounds, that is `labelling_began`.
    late: bool | None = None
    blank: int = 0
    draw: Draw | None = None
    usage: Usage = Usage()
    readers: int = 1
    read_differently: tuple[str, ...] = ()
    dropped_columns: tuple[str, ...] = ()

    @property
    def _scope(self) -> str:
        return self.study


@in_bulk()
def read_items(folder: Path, file: str = PACK) -> dict[str, Item]:
    name = f"labels/{folder.name}/{file}"
    items: dict[str, Item] = {}
    for number, line in lines.decode(lines.contents(folder / file), name):
        try:
            item = Item.model_validate(line)
        except ValidationError:
            raise DamagedEvidenceError(
                f"{name}, line {number}: this is not an item as `evalkit pack` writes it. "
                "Restore the file from git."
            ) from None
        if items.setdefault(item.task_id, item) != item:
            raise DamagedEvidenceError(
                f'{name}, line {number}: a second, different item has the id "{item.task_id}", likely after '
                "a git merge. Keep the line of the branch that you merged into, and delete the other. Pack "
                "the deleted item under a new id and label it again, as its labels no longer count."
            )
    return items
