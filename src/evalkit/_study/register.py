"""Freezing a protocol, and amending it."""

from evalkit._judges import Identity, load_judges
from evalkit._runner.report import notebook_source
from evalkit._study.protocol import Protocol, require_one_criterion_each
from evalkit._study.registration import NOTEBOOK, Registration
from evalkit._study.rounds import title
from evalkit._study.study import Study
from evalkit._values.digest import canonical, sha256
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some
from evalkit._workspace import Location, Workspace


def register(study: str, *, amend: str | None = None, workspace: Location | None = None) -> Registration:
    """Fix a study's question, thresholds and judges before labelling, so that results cannot sway them.

    Parameters
    ----------
    study
        The study: protocols/STUDY.toml.
    amend
        Your reason for changing a registered study; reports print it. While a round is being labelled, you
        can only add or withdraw an annotator.
    workspace
        As for `pack`.

    Returns
    -------
    Registration

    Examples
    --------
    >>> evalkit.register("support-answers").unchanged
    True
    """
    if amend is not None and not amend.strip():
        raise BadInputError("--amend needs a reason, which every report will print.")
    found = Study(Workspace.find(workspace), study)
    notebook = notebook_source(found.workspace.notebook("calibrate"))
    with found.writing():
        per_item = found.protocol.labels_per_item if found.labelling_began and found.registrations else None
        protocol = found.written_protocol.frozen(per_item)
        _require_still_withdrawn(found, protocol)
        if found.labelling_began and (kept := _with_judges_kept(found, protocol, amending=amend is not None)):
            judges, notebook = kept
        else:
            known = load_judges(found.workspace.judges)
            served = {
                key: {n: protocol.admit(n, known) for n in one.judges}
                for key, one in protocol.by_criterion.items()
            }
            require_one_criterion_each(served)
            judges = {name: known[name].identity() for name in protocol.judge_names}
        registration = Registration(
            study=study,
            protocol=protocol,
            protocol_sha256=sha256(canonical(protocol.terms())),
            notebook_sha256=sha256(notebook),
            judges=judges,
        )
        if heads := found.ledger.heads(found.registrations):
            changes = tuple(
                dict.fromkeys(change for head in heads for change in _changes(registration, head))
            )
            if not changes and (len(heads) == 1 or amend is None):
                return heads[-1].model_copy(update={"unchanged": True})
            if amend is None:
                raise BadInputError(
                    f'"{study}" is already registered, and this would change: {", ".join(changes)}. '
                    'Give a reason with --amend "…", or undo the change.'
                )
            amended = {"amendment": amend.strip(), "changes": changes, "parents": tuple(h.id for h in heads)}
            registration = registration.model_copy(update=amended)
        elif amend:
            raise BadInputError(f'"{study}" is not registered yet. Leave out --amend.')
        return found.ledger.add(registration, {NOTEBOOK: notebook.encode()})


def _require_still_withdrawn(study: Study, protocol: Protocol) -> None:
    if back := study.withdrawn.keys() - protocol.withdrawn.keys():
        raise BadInputError(
            f"{some(back)} was withdrawn from {study.name}, which is final. Put their entry, with "
            f"`withdrawn`, back under [annotators] in protocols/{study.name}.toml. To let that person label "
            "afresh, add them under another name."
        )


def _with_judges_kept(
    study: Study, protocol: Protocol, *, amending: bool
) -> tuple[dict[str, Identity], str] | None:
    """The registered judges and notebook, unless the study may be registered afresh. It has labels."""
    if not study.registrations:
        raise BadInputError(
            f'"{study.name}" has labels but no registration. Restore its record to reports/ from git, '
            "or start a study under a new name."
        )
    latest, earlier = study.latest, study.registration
    changes = protocol.changes_from(earlier.protocol, people_aside=True)
    if "dev_share" in changes:
        raise BadInputError(
            f"protocols/{study.name}.toml changes dev_share. That would move labelled items between those "
            "that you try judges on and those that test them. Undo the change. For more items to try judges "
            "on, start a new round: `evalkit try` can then use all the earlier rounds."
        )
    if changes and latest.awaits_calibration:
        earlier = latest.registration
        if protocol.changes_from(earlier.protocol, people_aside=True):
            way_out = (
                f"run `evalkit calibrate {study.name}`"
                if study.has_judge
                else f"start the next with `{study.how_to_open_a_round(100)}`"
            )
            if study.has_judge:
                way_out += f" (or give the round up: `{study.how_to_open_a_round(100)} --abandon WHY`)"
            raise BadInputError(
                f"protocols/{study.name}.toml changes {', '.join(changes)}, but labelling has begun on "
                f"{title(latest.name)}, and the rules of a test cannot change halfway. For now, you can "
                "only add a human annotator or withdraw an annotator. Undo the change for now. You can make "
                f"it after you finish labelling and {way_out}. To test another judge you need no change: "
                f"`evalkit calibrate {study.name} --judge NAME`."
            )
    elif not latest.awaits_calibration and (
        changes or (amending and not protocol.changes_from(earlier.protocol))
    ):
        return None
    heads = study.ledger.heads(study.registrations) if earlier is study.registration else ()
    judges = {
        name: one for name, one in earlier.judges.items() if all(h.judges.get(name) == one for h in heads)
    }
    return judges, study.notebook_of(earlier)


def _changes(now: Registration, then: Registration) -> tuple[str, ...]:
    changes = now.protocol.changes_from(then.protocol)
    changes += [
        f"judge {name}" for name, judge in now.judges.items() if then.judges.get(name, judge) != judge
    ]
    return (*changes, "notebook") if now.notebook_sha256 != then.notebook_sha256 else tuple(changes)
