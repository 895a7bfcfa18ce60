"""How a protocol, a pack or labels differ from what was registered, packed or seen."""

from collections.abc import Iterator

from evalkit._study.rounds import Round, title
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError, DamagedEvidenceError
from evalkit._values.wording import count, some


def require_labelling(study: Study, *, blind: bool = False) -> None:
    """Refuse, before anyone spends time on them, labels that could not be used."""
    if changes := changed_protocol(study):
        raise BadInputError(
            f"{changes[0]} Undo the change, or run `evalkit register {study.name} --amend WHY`."
        )
    study.require_items()
    if changed := _changed_items(study):
        # An id may give an answer away.
        which = count(len(changed), "item") if blind else some(changed)
        cause = f"Items of labels/{study.name}/pack.jsonl were edited or removed: {which}."
        if study.labelling_began:
            raise DamagedEvidenceError(f"{cause} Restore the file from git before labelling.")
        raise BadInputError(f"{cause} Delete the file, and pack the items again.")


def changed_protocol(study: Study) -> list[str]:
    """How the protocol differs from its registration, or from those that labels were made under."""
    default = study.protocol.labels_per_item if study.labelling_began else None
    changes = []
    if keys := study.written_protocol.frozen(default).changes_from(study.protocol):
        changes.append(f"protocols/{study.name}.toml differs from its registration in {', '.join(keys)}.")
    known, latest = {record.id: record.protocol for record in study.registrations}, study.latest
    for used in sorted(set().union(*study.labelled_under.values()) - {study.registration.id}):
        # Only a merge brings an amendment to a round that is being labelled.
        unmeasured = used == latest.registration.id and not any(
            c.found_gold_complete for c in latest.calibrations
        )
        if used not in known:
            changes.append(
                f"Some labels were made under the registration {used}, which this study does not have. "
                "Restore it to reports/ from git. If the labels were copied from another study, move them "
                "out of labels/ and use `evalkit import`."
            )
        elif (keys := study.protocol.changes_from(known[used], people_aside=True)) and (
            unmeasured or not study.ledger.saw(study.registration.id, used)
        ):
            changes.append(
                f"Labels were made under a protocol that differs in {', '.join(keys)}: another branch "
                f"amended the study meanwhile. Put the earlier protocol back until "
                f"{title(latest.name)} has been calibrated, or give that round up: "
                f"`{study.how_to_open_a_round(100)} --abandon WHY`."
            )
    return changes


def changed_evidence(study: Study) -> list[str]:
    """Items and labels that were edited or removed after a label or a record saw them."""
    # Until the first label, a pack may be thrown away and made again.
    if not study.labelling_began and not study.items:
        return []
    labels = study.labels.by_id
    seen = {other: "" for x in labels.values() for other in (x.supersedes, *(x.saw or ())) if other}
    for calibration in study.calibrations:
        seen |= study.labels_seen_by(calibration)
    changes = [f"{place} was edited." for place in study.labels.edited[:10]]
    if items := _changed_items(study):
        changes.append(f"Items of labels/{study.name}/pack.jsonl were edited or removed: {some(items)}.")
    if lost := seen.keys() - labels.keys():
        files = {seen[key] for key in lost} - {""} or _likely_files(study)
        where = some(f"labels/{study.name}/{file}" for file in files)
        changes.append(f"Lines in {where} were edited or removed: {count(len(lost), 'label')} in all.")
    return [f"{change} Restore the file from git." for change in changes]


def _likely_files(study: Study) -> set[str]:
    """Where no record says which file held a line: the annotators' files that are gone, or else all."""
    files = {f"{name}.jsonl" for record in study.registrations for name in record.protocol.annotators}
    return {file for file in files if not (study.folder / file).exists()} or files or {""}


def _changed_items(study: Study) -> set[str]:
    seen = study.packed | {(label.task_id, label.item) for label in study.labels.by_id.values()}
    for calibration in study.calibrations:
        seen.update(study.digests_seen_by(calibration).items())
    present = {(task_id, item.fingerprint) for task_id, item in study.items.items()}
    return {task_id for task_id, _ in seen - present - study.rivals}


def unrecorded(study: Study) -> set[str]:
    """The items that are in the pack, and that neither a record nor a label knows."""
    return study.items.keys() - dict(study.packed).keys() - study.labelled_under.keys()


def added_late(study: Study, batch: Round) -> set[str]:
    """The items that joined a round after its first label."""
    early = (pack for pack in batch.packs if not (pack.labelling_began if pack.late is None else pack.late))
    return batch.items - study.ids_in(early)


def merged_rounds(study: Study) -> Iterator[str]:
    """What became of rounds that two branches opened, until the next is opened."""
    opened, saw = [one for one in study.rounds[-2:] if one.packs], study.ledger.saw
    if len(opened) == 2 and not saw(opened[1].packs[0].id, opened[0].packs[0].id):
        first, second = (title(one.name) for one in opened)
        yield (
            f"Two branches each opened a round. Both are kept, {first} before {second}. Label {second} and "
            f"run `evalkit calibrate {study.name}`, which also checks the graduated judges on the labels "
            f"that {first} has."
        )
    if study.latest.place and len({pack.draw for pack in study.ledger.heads(study.latest.packs)}) > 1:
        yield (
            f"Two branches each filled {title(study.latest.name)}, from different pools. All its items and "
            "labels are kept, and the graduated judges are checked on all of them. Label the items, and run "
            f"`evalkit calibrate {study.name}`."
        )


def seen_by_calibrations(study: Study) -> tuple[set[str], set[str]]:
    """The ids of the items, and of the labels."""
    return study.ids_in(study.calibrations), set[str]().union(*map(study.labels_seen_by, study.calibrations))


def has_news(study: Study) -> bool:
    """Whether an item, a label or a withdrawal has come since the latest calibration."""
    items, labels = seen_by_calibrations(study)
    withdrawn = study.calibrations[-1].provenance.withdrawn if study.calibrations else {}
    return (items, labels, withdrawn) != ({*study.items}, {*study.labels.by_id}, study.withdrawn)
