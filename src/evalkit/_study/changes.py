"""How a protocol, a pack or labels differ from what was registered, packed or seen."""

from evalkit._study.study import Study
from evalkit._values.errors import BadInputError, DamagedEvidenceError
from evalkit._values.wording import count, some


def require_labelling(study: Study, *, blind: bool = False) -> None:
    """Refuse, before anyone spends time on them, labels that could not be used."""
    if changes := changed_protocol(study):
        raise BadInputError(f"{changes[0]} Undo the change, or run `evalkit register --amend`.")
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
    known = {registration.id: registration.protocol for registration in study.registrations}
    for used in sorted({label.registration for label in study.labels.by_id.values()}):
        if used not in known:
            changes.append(f"Labels were made under {used}, which is no registration of this study.")
        elif keys := study.protocol.changes_from(known[used], added_people_aside=True):
            changes.append(f"Labels were made under a protocol that differs in {', '.join(keys)}.")
    return changes


def changed_evidence(study: Study, *, calibrated: bool = False) -> list[str]:
    """Items and labels that were edited or removed after a label or a record saw them.

    With `calibrated`, items that have only been packed are left aside.
    """
    # Until the first label, a pack may be thrown away and made again.
    if not study.labelling_began and not study.items:
        return []
    labels = study.labels.by_id
    seen = {other: "" for x in labels.values() for other in (x.supersedes, *(x.saw or ())) if other}
    for calibration in study.calibrations:
        seen |= study.labels_seen_by(calibration)
    changes = [f"{place} was edited." for place in study.labels.edited[:10]]
    if items := _changed_items(study, packed=not calibrated):
        changes.append(f"Items of labels/{study.name}/pack.jsonl were edited or removed: {some(items)}.")
    if lost := seen.keys() - labels.keys():
        files = {seen[key] for key in lost} - {""} or _likely_files(study)
        where = some(f"labels/{study.name}/{file}" for file in files)
        changes.append(f"Lines in {where} were edited or removed; their ids: {some(lost)}.")
    return changes


def _likely_files(study: Study) -> set[str]:
    """Where no record says which file held a line: the annotators' files that are gone, or else all."""
    files = {f"{name}.jsonl" for record in study.registrations for name in record.protocol.annotators}
    return {file for file in files if not (study.folder / file).exists()} or files or {""}


def _changed_items(study: Study, *, packed: bool = True) -> set[str]:
    seen = {(label.task_id, label.item) for label in study.labels.by_id.values()}
    seen.update(study.packed if packed else ())
    for calibration in study.calibrations:
        seen.update(study.digests_seen_by(calibration).items())
    present = {(task_id, item.fingerprint) for task_id, item in study.items.items()}
    return {task_id for task_id, _ in seen - present - study.rivals}


def added_late(study: Study) -> set[str]:
    """The items that joined the pack after the first label."""
    early = (study.digests_seen_by(pack) for pack in study.packs if not pack.labelling_began)
    return set(study.items).difference(*early)
