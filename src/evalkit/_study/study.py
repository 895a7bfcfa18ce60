"""Everything that is stored about one study, read when it is first needed."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

from evalkit._ledger import Ledger
from evalkit._ledger.folder import file_hash
from evalkit._readers import read_toml
from evalkit._study.calibration.result import LABEL_IDS, Calibration, Split
from evalkit._study.criterion import Criterion
from evalkit._study.gold import ItemGold, item_gold
from evalkit._study.items import DIGESTS, JOURNAL, PACK, Item, Pack, read_items
from evalkit._study.labels import Label, Labels, label_files, read_labels
from evalkit._study.protocol import Protocol
from evalkit._study.registration import NOTEBOOK, Registration
from evalkit._study.rounds import Round, how_to_open, rounds_of, unmarked
from evalkit._values.digest import digest, sha256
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
        self._seen: dict[str, dict[str, str]] = {}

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
                f'"{self.name}" is not registered yet. Registering fixes its question and thresholds, and '
                f"must come before the first label. Run `evalkit register {self.name}`."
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

    def notebook_of(self, registration: Registration) -> str:
        return self.ledger.data(registration.id, NOTEBOOK).decode().replace("\r\n", "\n")

    @cached_property
    def items(self) -> dict[str, Item]:
        return self.journalled | read_items(self.folder) if self.journalled else read_items(self.folder)

    @cached_property
    def journalled(self) -> dict[str, Item]:
        """Those of a `pack` that made its record, and was cut short before they reached the pack."""
        waiting = read_items(self.folder, JOURNAL)
        packs = self.ledger.all(Pack, self.name) if waiting else ()
        recorded = {entry for pack in packs for entry in self.digests_seen_by(pack).items()}
        return {key: item for key, item in waiting.items() if (key, item.fingerprint) in recorded}

    @cached_property
    def fingerprint(self) -> str:
        """A quick hash of all that gold is made from."""
        files = [self.folder / PACK, self.folder / JOURNAL, *label_files(self.folder)]
        hashes = {path.relative_to(self.folder).as_posix(): file_hash(contents(path)) for path in files}
        return digest([hashes, self.ledger.ids(Registration, self.name), self.ledger.ids(Pack, self.name)])

    @cached_property
    def packs(self) -> list[Pack]:
        """Until the first label a pack may be thrown away and made again, and its records then lapse."""
        packs = self.ledger.all(Pack, self.name)
        if not (self.items or self.labelling_began):
            return []
        starts = [
            pack.id
            for pack in packs
            if pack.items == pack.added and not pack.labelling_began and pack.parents
        ]
        return [pack for pack in packs if not any(self.ledger.saw(start, pack.id) for start in starts)]

    @cached_property
    def labels(self) -> Labels:
        return read_labels(self.folder, self.prepared(Labels(self.rivals)))

    def prepared(self, labels: Labels) -> Labels:
        """Tell an empty set of labels which lines count."""
        scales = {
            (one.id, name): c.scale.points
            for one in self.registrations
            for name, c in one.protocol.by_criterion.items()
        }

        def fits(line: Label) -> bool:
            then, now = (scales.get((x, line.criterion)) for x in (line.registration, self.registration.id))
            return then == now

        used = {(name, points) for (_, name), points in scales.items()}
        changed = len(used) > len(dict(used))
        labels.withdrawn, labels.fit = self.withdrawn, fits if changed else None
        return labels

    @property
    def withdrawn(self) -> dict[str, str]:
        """A withdrawal is final, on whichever branch it was made."""
        return {name: why for record in self.registrations for name, why in record.protocol.withdrawn.items()}

    @cached_property
    def labelled_under(self) -> dict[str, set[str]]:
        """For each item, the registrations that its labels were made under."""
        used = defaultdict(set)
        for line in self.labels.by_id.values():
            used[line.task_id].add(line.registration)
        return used

    @cached_property
    def _wordings(self) -> dict[str, dict[str | None, str]]:
        return {record.id: record.protocol.wording for record in self.registrations}

    def wording_of(self, line: Label) -> str | None:
        return self._wordings.get(line.registration, {}).get(line.criterion)

    def is_outdated(self, line: Label) -> bool:
        """Whether it was given under another question or rubric than today's."""
        return self.wording_of(line) not in (None, self._wordings[self.registration.id].get(line.criterion))

    @cached_property
    def calibrations(self) -> list[Calibration]:
        return self.ledger.all(Calibration, self.name)

    @cached_property
    def labelling_began(self) -> bool:
        stored = self.labels.by_id or self.labels.edited
        return bool(stored) or any(map(self.labels_seen_by, self.calibrations))

    def is_timely(self, line: Label) -> bool:
        """Whether a line came before all the statistics that were shown on its round."""
        home = self.round_of(line.task_id)
        return not home or all(line.id in self.labels_seen_by(one) for one in home.shown)

    def item_gold(self, task_id: str, criterion: str | None) -> ItemGold:
        """A dev item's labels in an older wording count until they are revised."""
        if task_id in self.holdout:
            return self.latest.item_gold(task_id, criterion)
        history = self.labels.history(task_id, criterion)
        if len(self.registrations) > 1 and not all(map(self.is_outdated, history)):
            history = [line for line in history if not (line.is_resolution and self.is_outdated(line))]
        return item_gold(history, self.protocol, self.is_timely, criterion)

    def gold_of(self, criterion: str | None) -> dict[str, ItemGold]:
        if criterion not in self._gold:
            known = self.latest.gold_of(criterion) if self.latest.is_open else {}
            with in_bulk():
                self._gold[criterion] = {
                    key: known.get(key) or self.item_gold(key, criterion) for key in self.items
                }
        return self._gold[criterion]

    @cached_property
    def pilot(self) -> set[str]:
        return self.ids_in(pack for pack in self.packs if pack.pilot) & self.items.keys()

    @cached_property
    def rounds(self) -> list[Round]:
        """There is always one, though it may have no items yet."""
        return rounds_of(self)

    @property
    def latest(self) -> Round:
        return self.rounds[-1]

    @cached_property
    def _homes(self) -> dict[str, Round]:
        return {key: one for one in self.rounds for key in one.items}

    def round_of(self, task_id: str) -> Round | None:
        """None for an item of the pilot."""
        return self._homes.get(task_id)

    @cached_property
    def by_made_id(self) -> dict[str, str]:
        """For a table with no ids: the item that each made id means, in the latest round that has it."""
        return {
            unmarked(key): key for keys in (self.pilot, *(one.items for one in self.rounds)) for key in keys
        }

    @cached_property
    def abandoned(self) -> dict[str | None, str]:
        return {pack.abandoned.round: pack.abandoned.reason for pack in self.packs if pack.abandoned}

    @cached_property
    def first_seen(self) -> dict[str, int]:
        """The place of the first round that has each text and cluster."""
        return {
            mark: one.place for one in self.rounds[::-1] for key in one.items for mark in self.items[key].kin
        }

    def in_dev(self, task_id: str, cluster: str | None) -> bool:
        """The split follows from the first registration, so nobody picks it, and a cluster stays whole."""
        unit, share = f"in {cluster}" if cluster else f"alone {task_id}", self.protocol.dev_share or 0
        # Two branches can each have a first registration, and a judge may have been tried under either.
        firsts = (record.id for record in self.registrations if record.amendment is None)
        return any(int(sha256(f"{first}|{unit}")[:12], 16) < share * 16**12 for first in firsts)

    @cached_property
    def holdout(self) -> set[str]:
        """The items that no judge may be tried on."""
        return self.latest.holdout if self.latest.is_open else set()

    @cached_property
    def dev(self) -> set[str]:
        """The pilot, the first round's dev share, and every round that is over."""
        return self.items.keys() - (self.latest.items - self.latest.dev if self.latest.is_open else set())

    @property
    def is_split(self) -> bool:
        return bool(self.protocol.dev_share or self.dev)

    @property
    def split(self) -> Split | None:
        return Split(dev=len(self.dev), holdout=len(self.holdout)) if self.is_split else None

    @property
    def has_judge(self) -> bool:
        return bool(self.protocol.judge_names) or any(one.outcome != "void" for one in self.calibrations)

    def how_to_open_a_round(self, size: int) -> str:
        return how_to_open(self.name, [one.name for one in self.rounds], size)

    def digests_seen_by(self, record: Pack | Calibration) -> dict[str, str]:
        digests: dict[str, str] = json.loads(self.ledger.data(record.id, DIGESTS))
        return digests

    def ids_in(self, records: Iterable[Pack | Calibration]) -> set[str]:
        return set[str]().union(*map(self.digests_seen_by, records))

    def labels_seen_by(self, calibration: Calibration) -> dict[str, str]:
        """Of the rounds that it measured, each line's id, with its file if the record has that."""
        if calibration.id not in self._seen:
            seen = json.loads(self.ledger.data(calibration.id, LABEL_IDS))
            files = {"": seen} if isinstance(seen, list) else seen
            self._seen[calibration.id] = {key: file for file, keys in files.items() for key in keys}
        return self._seen[calibration.id]

    def require_items(self) -> None:
        if not self.items:
            raise BadInputError(f'"{self.name}" has no items yet. Run `evalkit pack {self.name} ITEMS`.')

    @cached_property
    def packed(self) -> set[tuple[str, str]]:
        """The id and fingerprint of each item that was packed. Until the first label, it can be remade."""
        batches = {pack.id: (pack.pilot, pack.round) for pack in self.packs}
        early = [pack for pack in self.packs if not pack.labelling_began]
        remade = {
            parent for pack in early for parent in pack.parents if batches.get(parent) == batches[pack.id]
        }
        packs = [pack for pack in self.packs if pack.labelling_began or pack.id not in remade]
        return {entry for pack in packs for entry in self.digests_seen_by(pack).items()}

    @cached_property
    def rivals(self) -> set[tuple[str, str]]:
        """Items that another branch packed under an id which the pack gives to a different one."""
        if not self.items or len(self.packed) == len(dict(self.packed)):
            return set()
        kept = dict(self.packed & {(key, item.fingerprint) for key, item in self.items.items()})
        return {
            (key, fingerprint)
            for key, fingerprint in self.packed
            if kept.get(key, fingerprint) != fingerprint
        }


def _differs(written: Protocol, registered: Protocol) -> bool:
    return bool(written.frozen(registered.labels_per_item).changes_from(registered, people_aside=True))
