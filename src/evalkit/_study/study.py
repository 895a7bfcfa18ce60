"""Everything that is stored about one study, read when it is first needed."""

import json
import math
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property

from evalkit._digest import canonical, sha256
from evalkit._errors import BadInputError, DamagedEvidenceError
from evalkit._item_view import is_same_work
from evalkit._judges import Identity, JudgeSettings
from evalkit._ledger import Ledger
from evalkit._readers import read_toml
from evalkit._scales import Point
from evalkit._study.calibration.result import LABEL_IDS, Calibration, Split
from evalkit._study.criterion import Criterion
from evalkit._study.gold import ItemGold, item_gold
from evalkit._study.items import DIGESTS, DRAWN, Draw, Item, Pack, PoolGroup, read_items
from evalkit._study.labels import Label, Labels, Origin, read_labels
from evalkit._study.masking import Masker
from evalkit._study.protocol import Protocol
from evalkit._study.registration import NOTEBOOK, Registration
from evalkit._wording import count, some
from evalkit._workspace import Workspace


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

    def registered_notebook(self) -> str:
        return self.ledger.data(self.registration.id, NOTEBOOK).decode().replace("\r\n", "\n")

    @cached_property
    def items(self) -> dict[str, Item]:
        return read_items(self.folder)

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
        return set.intersection(*map(self.labels_seen_by, self.shown)) if self.shown else None

    def gold_of(self, criterion: str | None) -> dict[str, ItemGold]:
        if criterion not in self._gold:
            in_time = self.timely_exclusions
            self._gold[criterion] = {
                key: item_gold(self.labels.history(key, criterion), self.protocol, in_time, criterion)
                for key in self.items
            }
        return self._gold[criterion]

    @property
    def gold(self) -> dict[str, ItemGold]:
        """Of a study with one criterion."""
        return self.gold_of(self.protocol.criterion(None).name)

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
        tried = {self.items[key].digest() for key in self.dev if not self.items[key].is_blank}
        return {key for key in self.holdout if tried and self.items[key].digest() in tried}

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

    def labels_seen_by(self, calibration: Calibration) -> set[str]:
        return set(json.loads(self.ledger.data(calibration.id, LABEL_IDS)))

    def is_registered(self, identity: Identity, criterion: Criterion) -> bool:
        """After a merge of two registrations, both must name it."""
        return all(
            identity in (record.judges.get(name) for name in criterion.judges)
            for record in self.ledger.heads(self.registrations)
        )

    def shown_to(self, judge: JudgeSettings) -> set[str]:
        """The items that a judge's examples give away."""
        examples = [Masker().view(view).wording() for view in judge.example_views]
        items = {key: item.wording() for key, item in self.items.items() if examples}
        return {key for key, item in items.items() if any(is_same_work(item, one) for one in examples)}

    def require_blind(self, judge: JudgeSettings) -> None:
        """A judge must not have been shown the answers to the items that measure it."""
        if shown := len(self.shown_to(judge) & self.holdout):
            raise BadInputError(
                f"The judge's examples include {count(shown, 'item')} on which {self.name} calibrates, so it "
                "would be told the answers. Take examples from a dev share, or from outside the study."
            )

    def require_items(self) -> None:
        if not self.items:
            raise BadInputError(f'"{self.name}" has no items yet. Run `evalkit pack {self.name} ITEMS`.')

    def require_labelling(self, *, blind: bool = False) -> None:
        """Refuse, before anyone spends time on them, labels that could not be used."""
        if changes := self.changed_protocol():
            raise BadInputError(f"{changes[0]} Undo the change, or run `evalkit register --amend`.")
        self.require_items()
        if changed := self._changed_items():
            # An id may give an answer away.
            which = count(len(changed), "item") if blind else some(changed)
            cause = f"Items of labels/{self.name}/pack.jsonl were edited or removed: {which}."
            if self.labelling_began:
                raise DamagedEvidenceError(f"{cause} Restore the file from git before labelling.")
            raise BadInputError(f"{cause} Delete the file, and pack the items again.")

    def answer(
        self,
        task_id: str,
        annotator: str,
        label: Point | None,
        rationale: str,
        origin: Origin,
        *,
        supersedes: Sequence[Label] = (),
        saw: Sequence[Label] | None = None,
        criterion: str | None = None,
    ) -> list[Label]:
        """The lines that store one answer: one for each live line that it revises, or else one."""
        revised: list[str | None] = [line.id for line in supersedes]
        return [
            Label.named(
                task_id=task_id,
                label=int(label) if isinstance(label, bool) else label,
                criterion=criterion,
                annotator=annotator,
                rationale=rationale,
                at=datetime.now(UTC),
                registration=self.registration.id,
                item=self.items[task_id].fingerprint,
                origin=origin,
                supersedes=earlier,
                saw=None if saw is None else tuple(sorted(line.id for line in saw)),
            )
            for earlier in revised or [None]
        ]

    def why_not_resolve(
        self, task_id: str, annotator: str, label: Point | None, criterion: str | None = None
    ) -> str | None:
        """What forbids a resolution, if anything does. A label of None excludes the item."""
        is_person, history = self.protocol.is_person, self.labels.history(task_id, criterion)
        if not is_person(annotator) and any(is_person(line.annotator) for line in history):
            return f'a person labelled "{task_id}", so only a person may resolve it.'
        if label is None and self.shown:
            choices = self.protocol.by_criterion[criterion].scale.choices
            return f"statistics have been shown, so no item may be excluded now. Resolve it as {choices}."
        if label is not None and not history:
            return f'"{task_id}" has no label to resolve. Import its labels first.'
        return None

    def changed_protocol(self) -> list[str]:
        """How the protocol differs from its registration, or from those that labels were made under."""
        default = self.protocol.labels_per_item if self.labelling_began else None
        changes = []
        if keys := self.written_protocol.frozen(default).changes_from(self.protocol):
            changes.append(f"protocols/{self.name}.toml differs from its registration in {', '.join(keys)}.")
        known = {registration.id: registration.protocol for registration in self.registrations}
        for used in sorted({label.registration for label in self.labels.by_id.values()}):
            if used not in known:
                changes.append(f"Labels were made under {used}, which is no registration of this study.")
            elif keys := self.protocol.changes_from(known[used], added_people_aside=True):
                changes.append(f"Labels were made under a protocol that differs in {', '.join(keys)}.")
        return changes

    def changed_evidence(self) -> list[str]:
        """Items and labels that were edited or removed after a label or a record saw them."""
        # Until the first label, a pack may be thrown away and made again.
        if not self.labelling_began and not self.items:
            return []
        labels = self.labels.by_id
        named = {
            other for label in labels.values() for other in (label.supersedes, *(label.saw or ())) if other
        }
        changes = [f"{place} was edited." for place in self.labels.edited[:10]]
        if items := self._changed_items():
            changes.append(f"Items of labels/{self.name}/pack.jsonl were edited or removed: {some(items)}.")
        if lost := named.union(*map(self.labels_seen_by, self.calibrations)) - labels.keys():
            changes.append(f"Lines in labels/{self.name}/ were edited or removed; their ids: {some(lost)}.")
        return changes

    @cached_property
    def _packed(self) -> set[tuple[str, str]]:
        """The id and fingerprint of each item that was packed. Until the first label, it can be remade."""
        early = [pack for pack in self.packs if not pack.labelling_began]
        remade = {parent for pack in early for parent in pack.parents}
        packs = [pack for pack in self.packs if pack.labelling_began or pack.id not in remade]
        return {entry for pack in packs for entry in self.digests_seen_by(pack).items()}

    @cached_property
    def rivals(self) -> set[tuple[str, str]]:
        """Items that another branch packed under an id which the pack gives to a different one."""
        if len(self._packed) == len(dict(self._packed)):
            return set()
        kept = dict(self._packed & {(key, item.fingerprint) for key, item in self.items.items()})
        return {
            (key, fingerprint)
            for key, fingerprint in self._packed
            if kept.get(key, fingerprint) != fingerprint
        }

    def _changed_items(self) -> set[str]:
        seen = self._packed | {(label.task_id, label.item) for label in self.labels.by_id.values()}
        for calibration in self.calibrations:
            seen.update(self.digests_seen_by(calibration).items())
        present = {(task_id, item.fingerprint) for task_id, item in self.items.items()}
        return {task_id for task_id, _ in seen - present - self.rivals}

    def added_late(self) -> set[str]:
        """The items that joined the pack after the first label."""
        early = (self.digests_seen_by(pack) for pack in self.packs if not pack.labelling_began)
        return set(self.items).difference(*early)


def _differs(written: Protocol, registered: Protocol) -> bool:
    return bool(written.frozen(registered.labels_per_item).changes_from(registered, added_people_aside=True))
