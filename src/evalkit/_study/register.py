"""Freezing a protocol, and amending it."""

from evalkit._bundle import notebook_path
from evalkit._digest import canonical, sha256
from evalkit._errors import BadInputError
from evalkit._judges import load_judges
from evalkit._runner.report import notebook_source
from evalkit._study.registration import NOTEBOOK, Registration
from evalkit._study.study import Study
from evalkit._workspace import Location, Workspace


def _register(study: Study, notebook: str, amend: str | None) -> Registration:
    if amend is not None and not amend.strip():
        raise BadInputError("--amend needs a reason, which every report will print.")
    with study.writing():
        earlier = study.registrations[-1] if study.registrations else None
        if study.labelling_began:
            registration, notebook = _with_added_people(study)
        else:
            protocol, judges = study.written_protocol.frozen(), load_judges(study.workspace.judges)
            registration = Registration(
                study=study.name,
                protocol=protocol,
                protocol_sha256=sha256(canonical(protocol.terms())),
                notebook_sha256=sha256(notebook),
                judges={name: protocol.admit(name, judges).identity() for name in protocol.judges},
            )
        if earlier is None:
            if amend:
                raise BadInputError(f'"{study.name}" is not registered yet. Leave out --amend.')
            return study.ledger.add(registration, {NOTEBOOK: notebook.encode()})
        if not (changes := _changes(registration, earlier)):
            return earlier.model_copy(update={"unchanged": True})
        if amend is None:
            raise BadInputError(
                f'"{study.name}" is already registered, and this would change: {", ".join(changes)}. '
                'Give a reason with --amend "…", or undo the change.'
            )
        amended = {"amendment": amend.strip(), "changes": changes, "parents": (earlier.id,)}
        return study.ledger.add(registration.model_copy(update=amended), {NOTEBOOK: notebook.encode()})


def _with_added_people(study: Study) -> tuple[Registration, str]:
    """After the first label, the judges and the notebook stay as they were registered."""
    if not study.registrations:
        raise BadInputError(
            f'"{study.name}" has labels but no registration. Restore its record to reports/ from git, '
            "or start a study under a new name."
        )
    earlier = study.registration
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
        judges=earlier.judges,
    )
    return registration, study.registered_notebook()


def _changes(now: Registration, then: Registration) -> tuple[str, ...]:
    changes = now.protocol.changes_from(then.protocol)
    changes += [
        f"judge {name}" for name, judge in now.judges.items() if then.judges.get(name, judge) != judge
    ]
    return (*changes, "notebook") if now.notebook_sha256 != then.notebook_sha256 else tuple(changes)


def register(study: str, *, amend: str | None = None, workspace: Location | None = None) -> Registration:
    """Freeze a study's protocol, its judges' identities and the calibration notebook.

    `amend` is the reason for a change. After the first label, a change may only add a person.
    """
    found = Workspace.find(workspace)
    return _register(Study(found, study), notebook_source(notebook_path(found, "calibrate")), amend)
