"""Everything that is stored about one study, read when it is first needed."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property

from evalkit._errors import BadInputError, DamagedEvidenceError
from evalkit._ledger import Ledger
from evalkit._readers import read_toml
from evalkit._study.calibration.result import LABEL_IDS, Calibration
from evalkit._study.calibration.rules import Outcome
from evalkit._study.gold import ItemGold, item_gold
from evalkit._study.items import DIGESTS, Item, Pack, read_items
from evalkit._study.labels import Label, Labels, Origin, read_labels
from evalkit._study.protocol import Protocol
from evalkit._study.registration import NOTEBOOK, Registration
from evalkit._wording import some
from evalkit._workspace import Workspace


class Study:
    """A snapshot: make a new one to see later changes. To write, enter `writing()` before reading."""

    def __init__(self, workspace: Workspace, name: str, ledger: Ledger | None = None) -> None:
        self.workspace = workspace
        self.name = name
        self.folder = workspace.labels(name)
        self.ledger = ledger or Ledger(workspace)

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self.workspace.lock(self.name, "labels"):
            yield

    @cached_property
    def written_protocol(self) -> Protocol:
        return read_toml(self.workspace.protocol(self.name), Protocol)

    @cached_property
    def registrations(self) -> list[Registration]:
        return self.ledger.all(Registration, self.name)

    @property
    def registration(self) -> Registration:
        if not self.registrations:
            self.workspace.protocol(self.name)
            raise BadInputError(
                f'"{self.name}" is not registered, and its thresholds must be frozen before the first '
                f"label. Run `evalkit register {self.name}`."
            )
        return self.registrations[-1]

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
        return read_labels(self.folder)

    @cached_property
    def calibrations(self) -> list[Calibration]:
        return self.ledger.all(Calibration, self.name)

    @property
    def shown(self) -> list[Calibration]:
        """The calibrations that showed statistics."""
        return [calibration for calibration in self.calibrations if calibration.outcome is not Outcome.VOID]

    @cached_property
    def labelling_began(self) -> bool:
        stored = self.labels.by_id or self.labels.edited
        return bool(stored) or any(map(self.labels_seen_by, self.calibrations))

    @cached_property
    def gold(self) -> dict[str, ItemGold]:
        before_statistics = self.labels_seen_by(self.shown[0]) if self.shown else None
        return {
            task_id: item_gold(self.labels.history(task_id), self.protocol, before_statistics)
            for task_id in self.items
        }

    def digests_seen_by(self, record: Pack | Calibration) -> dict[str, str]:
        digests: dict[str, str] = json.loads(self.ledger.data(record.id, DIGESTS))
        return digests

    def labels_seen_by(self, calibration: Calibration) -> set[str]:
        return set(json.loads(self.ledger.data(calibration.id, LABEL_IDS)))

    def require_items(self) -> None:
        if not self.items:
            raise BadInputError(f'"{self.name}" has no items yet. Run `evalkit pack {self.name} ITEMS`.')

    def require_labelling(self) -> None:
        """Refuse, before anyone spends time on them, labels that could not be used."""
        if changes := self.changed_protocol():
            raise BadInputError(f"{changes[0]} Undo the change, or run `evalkit register --amend`.")
        self.require_items()
        if changes := self._changed_items():
            if self.labelling_began:
                raise DamagedEvidenceError(f"{changes[0]} Restore the file from git before labelling.")
            raise BadInputError(f"{changes[0]} Delete the file, and pack the items again.")

    def answer(
        self,
        task_id: str,
        annotator: str,
        label: bool | None,
        rationale: str,
        origin: Origin,
        *,
        supersedes: Sequence[Label] = (),
        saw: Sequence[Label] | None = None,
    ) -> list[Label]:
        """The lines that store one answer: one for each live line that it revises, or else one."""
        revised: list[str | None] = [line.id for line in supersedes]
        return [
            Label.named(
                task_id=task_id,
                label=None if label is None else int(label),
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

    def why_not_resolve(self, task_id: str, annotator: str, label: bool | None) -> str | None:
        """What forbids a resolution, if anything does. A label of None excludes the item."""
        is_person, history = self.protocol.is_person, self.labels.history(task_id)
        if not is_person(annotator) and any(is_person(line.annotator) for line in history):
            return f'a person labelled "{task_id}", so only a person may resolve it.'
        if label is None and self.shown:
            return "statistics have been shown, so no item may be excluded now. Resolve it as pass or fail."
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
        changes = [*(f"{place} was edited." for place in self.labels.edited[:10]), *self._changed_items()]
        if lost := named.union(*map(self.labels_seen_by, self.calibrations)) - labels.keys():
            changes.append(f"Lines in labels/{self.name}/ were edited or removed; their ids: {some(lost)}.")
        return changes

    def _changed_items(self) -> list[str]:
        packs = [pack for pack in self.packs if not pack.labelling_began][-1:]
        packs += [pack for pack in self.packs if pack.labelling_began]
        seen = {(label.task_id, label.item) for label in self.labels.by_id.values()}
        records: list[Pack | Calibration] = [*packs, *self.calibrations]
        for record in records:
            seen.update(self.digests_seen_by(record).items())
        items = {task_id for task_id, _ in seen - {(i.task_id, i.fingerprint) for i in self.items.values()}}
        return (
            [f"Items of labels/{self.name}/pack.jsonl were edited or removed: {some(items)}."]
            if items
            else []
        )

    def added_late(self) -> set[str]:
        """The items that joined the pack after the first label."""
        early = (self.digests_seen_by(pack) for pack in self.packs if not pack.labelling_began)
        return set(self.items).difference(*early)
