"""Freezing a protocol, and amending it."""

from evalkit._judges import load_judges
from evalkit._runner.report import notebook_source
from evalkit._study.protocol import require_one_criterion_each
from evalkit._study.registration import NOTEBOOK, Registration
from evalkit._study.study import Study
from evalkit._values.digest import canonical, sha256
from evalkit._values.errors import BadInputError
from evalkit._workspace import Location, Workspace


def register(study: str, *, amend: str | None = None, workspace: Location | None = None) -> Registration:
    """Freeze a study's protocol, its judges' identities and the calibration notebook.

    Parameters
    ----------
    study
        The study: protocols/STUDY.toml.
    amend
        Why the registration changes. After the first label, a change may only add a person.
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
        if found.labelling_began:
            registration, notebook = _with_added_people(found)
        else:
            protocol, known = found.written_protocol.frozen(), load_judges(found.workspace.judges)
            judges = {name: protocol.admit(name, known) for name in protocol.judge_names}
            require_one_criterion_each(
                {
                    key: {name: judges[name] for name in one.judges}
                    for key, one in protocol.by_criterion.items()
                }
            )
            registration = Registration(
                study=study,
                protocol=protocol,
                protocol_sha256=sha256(canonical(protocol.terms())),
                notebook_sha256=sha256(notebook),
                judges={name: judge.identity() for name, judge in judges.items()},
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


def _with_added_people(study: Study) -> tuple[Registration, str]:
    """After the first label, the judges and the notebook stay as they were registered."""
    if not study.registrations:
        raise BadInputError(
            f'"{study.name}" has labels but no registration. Restore its record to reports/ from git, '
            "or start a study under a new name."
        )
    earlier, heads = study.registration, study.ledger.heads(study.registrations)
    protocol = study.written_protocol.frozen(earlier.protocol.labels_per_item)
    if changes := protocol.changes_from(earlier.protocol, added_people_aside=True):
        raise BadInputError(
            f"protocols/{study.name}.toml changes {', '.join(changes)}, but labelling has begun, and an "
            "amendment may now only add a human annotator. Undo the change, or start a new study. "
            "To measure another judge, use `evalkit calibrate --judge`."
        )
    registration = Registration(
        study=study.name,
        protocol=protocol,
        protocol_sha256=sha256(canonical(protocol.terms())),
        notebook_sha256=earlier.notebook_sha256,
        judges={
            name: one for name, one in earlier.judges.items() if all(h.judges.get(name) == one for h in heads)
        },
    )
    return registration, study.registered_notebook()


def _changes(now: Registration, then: Registration) -> tuple[str, ...]:
    changes = now.protocol.changes_from(then.protocol)
    changes += [
        f"judge {name}" for name, judge in now.judges.items() if then.judges.get(name, judge) != judge
    ]
    return (*changes, "notebook") if now.notebook_sha256 != then.notebook_sha256 else tuple(changes)
