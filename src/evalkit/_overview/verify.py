"""Whether the evidence is whole."""

from collections.abc import Iterator
from itertools import islice

from evalkit._errors import DamagedEvidenceError
from evalkit._ledger import Ledger, integrity, lines
from evalkit._result import Result
from evalkit._study.items import Pack
from evalkit._study.labels import label_files
from evalkit._study.study import Study
from evalkit._suite.publish import Publication
from evalkit._workspace import Location, Workspace, is_name


class Verification(Result):
    """`notes` are worth knowing, and are no damage."""

    ok: bool
    records: int
    since: str | None
    problems: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def exit_code(self) -> int:
        return 0 if self.ok else 1


def _verify(workspace: Workspace, since: str | None) -> Verification:
    root = workspace.root
    problems = [
        *(integrity.changes_since(root, since) if since is not None else ()),
        *integrity.record_problems(root),
    ]
    ledger, folders = Ledger(workspace), [path for path in root.glob("labels/*") if path.is_dir()]
    studies = {folder.name for folder in folders if is_name(folder.name)}
    notes: list[str] = []
    try:
        studies |= {pack.study for pack in ledger.all(Pack)}
        notes += _forks(ledger)
    except DamagedEvidenceError as error:
        problems.append(str(error))
    for name in sorted(studies):
        problems += _study_problems(Study(workspace, name, ledger))
    notes += [
        f"{file.relative_to(root).as_posix()} ends in a line that a crash tore. It was never acknowledged, "
        "does not count, and goes when the next label is stored."
        for folder in folders
        for file in label_files(folder)
        if lines.is_torn(lines.contents(file))
    ]
    return Verification(
        ok=not problems,
        records=len(integrity.record_folders(root)),
        since=since,
        problems=tuple(dict.fromkeys(problems)),
        notes=tuple(notes),
    )


def _forks(ledger: Ledger) -> Iterator[str]:
    """Suites whose latest version was made without the one before it, on another branch."""
    for suite in ledger.workspace.suites():
        versions = list(islice(ledger.newest_first(Publication, suite), 2))
        if len(versions) == 2 and versions[1].id not in versions[0].parents:
            yield (
                f"{suite} was published on two branches. The later version counts, and lacks the changes "
                f"of {versions[1].id}. Publish the merged cases."
            )


def _study_problems(study: Study) -> Iterator[str]:
    try:
        yield from study.changed_evidence()
        used = {label.registration for label in study.labels.by_id.values()}
        for missing in sorted(used - {registration.id for registration in study.registrations}):
            yield f"reports/{missing} is missing, and labels in labels/{study.name}/ were made under it."
    except DamagedEvidenceError as error:
        yield str(error)


def verify(*, since: str | None = None, workspace: Location | None = None) -> Verification:
    """Check that the evidence is whole and, with `since`, that nothing which a git commit had is lost."""
    return _verify(Workspace.find(workspace), since)
