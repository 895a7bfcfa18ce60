"""Everything that is stored about one study, read when it is first needed."""

import json
import math
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from evalkit._judges import Identity
from evalkit._ledger import Ledger
from evalkit._ledger.folder import file_hash
from evalkit._readers import read_toml
from evalkit._study.calibration.result import LABEL_IDS, Calibration, Split
from evalkit._study.criterion import Criterion
from evalkit._study.gold import ItemGold, item_gold
from evalkit._study.items import DIGESTS, DRAWN, PACK, Draw, Item, Pack, PoolGroup, read_items
from evalkit._study.labels import Labels, label_files, read_labels
from evalkit._study.protocol import Protocol
from evalkit._study.registration import NOTEBOOK, Registration
from evalkit._values.digest import canonical, digest, sha256
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import in_bulk
from evalkit._workspace import Workspace
from evalkit._workspace.lines import contents


class Study:
    """A snapshot: make a new one to see later changes. To write, enter `writing()` before reading."""

    def __init__(self, workspace: Workspace, name: str, ledger: Ledger | None = None) -> None:
        self.workspace = workspace
        self.name = name
        self.folder = workspace.labels(name)
        self.ledger = ledger or Ledger(workspace)
        self._gold: dict[str | None, dict[str, ItemGold]] = {}

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self.workspace.lock(self.name, "labels"):
            yield

    @cached_property
    def written_protocol(self) -> Protocol:
        path = self.workspace.protocol(self.name)
        written = read_toml(path, Protocol)
        if self.registrations and _differs(written, self.protocol):
            # The first release dropped the blank lines of a file with CR line ends, and registered that.
            as_then = read_toml(path, Protocol, as_first_release=True)
            return written if _differs(as_then, self.protocol) else as_then
        return written

    @cached_property
    def registrations(self) -> list[Registration]:
        return self.ledger.all(Registration, self.name)

    @cached_property
    def registration(self) -> Registration:
        if not self.registrations:
            self.workspace.protocol(self.name)
            raise BadInputError(
                f'"{self.name}" is not registered, and its thresholds must be frozen before the first '
                f"label. Run `evalkit register {self.name}`."
            )
        heads = self.ledger.heads(self.registrations)
        if len(heads) > 1:
            # Of two branches' registrations, the one that the merged file matches counts, and no clock.
            written = read_toml(self.workspace.protocol(self.name), Protocol)
            heads = [head for head in heads if not _differs(written, head.protocol)] or heads
        return heads[-1]

    @property
    def protocol(self) -> Protocol:
        """As registered."""
        return self.registration.protocol

    @property
    def sole_criterion(self) -> Criterion | None:
        criteria = [*self.protocol.by_criterion.values()] if self.registrations else []
        return criteria[0] if len(criteria) == 1 else None

    def registered_notebook(self) -> str:
        return self.ledger.data(self.registration.id, NOTEBOOK).decode().replace("\r\n", "\n")

    @cached_property
    def items(self) -> dict[str, Item]:
        return read_items(self.folder)

    @cached_property
    def fingerprint(self) -> str:
        """A quick hash of all that gold is made from."""
        files = [self.folder / PACK, *label_files(self.folder)]
        hashes = {path.relative_to(self.folder).as_posix(): file_hash(contents(path)) for path in files}
        return digest([hashes, self.ledger.ids(Registration, self.name), self.ledger.ids(Pack, self.name)])

    @cached_property
    def packs(self) -> list[Pack]:
        return self.ledger.all(Pack, self.name)

    @cached_property
    def labels(self) -> Labels:
        return read_labels(self.folder, self.rivals)

    @cached_property
    def calibrations(self) -> list[Calibration]:
        return self.ledger.all(Calibration, self.name)

    @property
    def shown(self) -> list[Calibration]:
        """The calibrations that showed statistics."""
        return [calibration for calibration in self.calibrations if calibration.shows_statistics]

    @cached_property
    def labelling_began(self) -> bool:
        stored = self.labels.by_id or self.labels.edited
        return bool(stored) or any(map(self.labels_seen_by, self.calibrations))

    @cached_property
    def timely_exclusions(self) -> set[str] | None:
        """Once statistics have been shown, the ids of the lines that came before all of them."""
        return set.intersection(*({*self.labels_seen_by(c)} for c in self.shown)) if self.shown else None

    @in_bulk()
    def gold_of(self, criterion: str | None) -> dict[str, ItemGold]:
        if criterion not in self._gold:
            in_time = self.timely_exclusions
            self._gold[criterion] = {
                key: item_gold(self.labels.history(key, criterion), self.protocol, in_time, criterion)
                for key in self.items
            }
        return self._gold[criterion]

    def in_dev(self, task_id: str, cluster: str | None) -> bool:
        """The split follows from the first registration, so nobody picks it, and a cluster stays whole."""
        unit, share = f"in {cluster}" if cluster else f"alone {task_id}", self.protocol.dev_share or 0
        # Two branches can each have a first registration, and a judge may have been tried under either.
        firsts = (record.id for record in self.registrations if record.amendment is None)
        return any(int(sha256(f"{first}|{unit}")[:12], 16) < share * 16**12 for first in firsts)

    @cached_property
    def dev(self) -> set[str]:
        """The items on which judges may be developed. Without a split there are none."""
        items = self.items if self.protocol.dev_share else {}
        return {task_id for task_id, item in items.items() if self.in_dev(task_id, item.cluster)}

    @cached_property
    def copied(self) -> set[str]:
        """The hold-out items that also stand in the dev share, under another id."""
        tried = {self.items[key].shows for key in self.dev} - {None}
        return {key for key in self.holdout if tried and self.items[key].shows in tried}

    @cached_property
    def holdout(self) -> set[str]:
        """The items on which judges are calibrated: without a split or a draw, all."""
        return (self.items.keys() & self.drawn.keys() if self.draw else self.items.keys()) - self.dev

    @property
    def split(self) -> Split | None:
        return Split(dev=len(self.dev), holdout=len(self.holdout)) if self.protocol.dev_share else None

    def how_to_add(self, holdout_items: int) -> str:
        """The command that adds about so many items to the hold-out."""
        more, name = math.ceil(holdout_items / (1 - (self.protocol.dev_share or 0))), shlex.quote(self.name)
        if self.draw:
            return f"evalkit pack {name} POOL --sample {min(len(self.drawn) + more, self.draw.n)}"
        return f"evalkit pack {name} ITEMS with about {more:,} more"

    @cached_property
    def draw(self) -> Draw | None:
        """How the pack was drawn, if it was."""
        return next((pack.draw for pack in self.ledger.heads(self.packs) if pack.draw and self.items), None)

    @cached_property
    def drawn(self) -> dict[str, PoolGroup]:
        """The group of each item that the draw gave. After a merge, the pack may hold others too."""
        return {
            task_id: self.draw.groups[place]
            for pack in self.ledger.heads(self.packs)
            if self.draw and pack.draw == self.draw
            for task_id, place in json.loads(self.ledger.data(pack.id, DRAWN)).items()
        }

    def drawn_file(self) -> dict[str, bytes]:
        """What a pack's record needs to carry the draw on."""
        places = {key: self.draw.groups.index(group) for key, group in self.drawn.items() if self.draw}
        return {DRAWN: canonical(places).encode()} if self.draw else {}

    def digests_seen_by(self, record: Pack | Calibration) -> dict[str, str]:
        digests: dict[str, str] = json.loads(self.ledger.data(record.id, DIGESTS))
        return digests

    def labels_seen_by(self, calibration: Calibration) -> dict[str, str]:
        """Each line's id, with its file if the record has that."""
        seen = json.loads(self.ledger.data(calibration.id, LABEL_IDS))
        return {
            key: file
            for file, keys in ({"": seen} if isinstance(seen, list) else seen).items()
            for key in keys
        }

    def is_registered(self, identity: Identity, criterion: Criterion) -> bool:
        """After a merge of two registrations, both must name it."""
        return all(
            identity in (record.judges.get(name) for name in criterion.judges)
            for record in self.ledger.heads(self.registrations)
        )

    def require_items(self) -> None:
        if not self.items:
            raise BadInputError(f'"{self.name}" has no items yet. Run `evalkit pack {self.name} ITEMS`.')

    @cached_property
    def packed(self) -> set[tuple[str, str]]:
        """The id and fingerprint of each item that was packed. Until the first label, it can be remade."""
        early = [pack for pack in self.packs if not pack.labelling_began]
        remade = {parent for pack in early for parent in pack.parents}
        packs = [pack for pack in self.packs if pack.labelling_began or pack.id not in remade]
        return {entry for pack in packs for entry in self.digests_seen_by(pack).items()}

    @cached_property
    def rivals(self) -> set[tuple[str, str]]:
        """Items that another branch packed under an id which the pack gives to a different one."""
        if len(self.packed) == len(dict(self.packed)):
            return set()
        kept = dict(self.packed & {(key, item.fingerprint) for key, item in self.items.items()})
        return {
            (key, fingerprint)
            for key, fingerprint in self.packed
            if kept.get(key, fingerprint) != fingerprint
        }


def _differs(written: Protocol, registered: Protocol) -> bool:
    return bool(written.frozen(registered.labels_per_item).changes_from(registered, added_people_aside=True))
