"""Whether the evidence is whole."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache

from evalkit._ledger import Ledger, Recorded, integrity
from evalkit._records.show import read_record
from evalkit._rendering.result import Result
from evalkit._study.calibration.history import entries
from evalkit._study.calibration.result import Calibration
from evalkit._study.calibration.rules import Outcome
from evalkit._study.changes import changed_evidence, unrecorded
from evalkit._study.items import Pack
from evalkit._study.labels import label_files
from evalkit._study.registration import Registration
from evalkit._study.standing.facts import standing
from evalkit._study.standing.words import after_corrections, lost_gold
from evalkit._study.study import Study
from evalkit._suite.gating.baseline import Pin
from evalkit._suite.publishing.publication import Publication
from evalkit._values.errors import DamagedEvidenceError
from evalkit._values.wording import count, some
from evalkit._workspace import Location, Workspace, is_name, lines

# Clocks that are set properly differ by less.
_CLOCK_SLACK = timedelta(minutes=1)


class Verification(Result):
    """What `verify` found.

    Attributes
    ----------
    ok : bool
        Whether there is no problem.
    records : int
        How many records were checked.
    since : str or None
        The git commit that they were also compared with.
    problems : tuple of str
        Each piece of damage, and how to mend it.
    notes : tuple of str
        What is worth knowing and is no damage: a step that was taken on two git branches, a record dated in
        the future, a last line that a crash cut short.

    Examples
    --------
    >>> evalkit.verify().problems
    ()
    """

    ok: bool
    records: int
    since: str | None
    problems: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def exit_code(self) -> int:
        return 0 if self.ok else 1


def verify(*, since: str | None = None, workspace: Location | None = None) -> Verification:
    """Check that the records, reports, packs and labels are as they were written.

    Parameters
    ----------
    since : str, optional
        A git commit, such as origin/main. Also check that every record, item and label in that commit is
        still here, unchanged.
    workspace : path, optional
        Default: the nearest folder with `protocols/`.

    Returns
    -------
    Verification
        Damage is a result, not an exception.

    Examples
    --------
    >>> evalkit.verify().ok
    True
    """
    ledger = Ledger(Workspace.find(workspace))
    root = ledger.workspace.root
    problems = [
        *(integrity.changes_since(root, since) if since is not None else ()),
        *integrity.record_problems(root),
        *integrity.report_problems(root, since),
    ]
    folders, records = integrity.record_folders(root), []
    for folder in folders:
        try:
            records += [read_record(ledger, folder.name)] if folder.name in ledger else []
        except DamagedEvidenceError as error:
            problems.append(str(error))
    labelled = [path for path in root.glob("labels/*") if path.is_dir() and is_name(path.name)]
    for name in sorted({path.name for path in labelled} | {r.study for r in records if isinstance(r, Pack)}):
        problems += _study_problems(Study(ledger.workspace, name, ledger))
    torn = [
        f"{file.relative_to(root).as_posix()} ends in a line that a crash tore in half. That label was never "
        "confirmed as saved, and does not count. The half line is removed when the next label is stored."
        for folder in labelled
        for file in label_files(folder)
        if lines.is_torn(lines.contents(file))
    ]
    return Verification(
        ok=not problems,
        records=len(folders),
        since=since,
        problems=tuple(dict.fromkeys(problems)),
        notes=(
            *_forks(ledger, records),
            *_from_the_future(records),
            *torn,
            *(() if problems else _corrections(ledger)),
        ),
    )


def _study_problems(study: Study) -> Iterator[str]:
    try:
        yield from changed_evidence(study)
        if loose := unrecorded(study):
            yield (
                f"labels/{study.name}/pack.jsonl has {count(len(loose), 'item')} that no record lists, which "
                "happens when `evalkit pack` is interrupted. Run that command again, with the same table."
            )
        used = {label.registration for label in study.labels.by_id.values()}
        for missing in sorted(used - {registration.id for registration in study.registrations}):
            yield (
                f"reports/{missing} is missing, and labels in labels/{study.name}/ were made under that "
                "registration. Restore the folder from git, or merge the branch that has it."
            )
    except DamagedEvidenceError as error:
        yield str(error)


def _corrections(ledger: Ledger) -> Iterator[str]:
    """Revised labels are no damage, but they can cost a judge its standing."""
    passed = (e for e in entries(ledger.all(Calibration)) if e.judge.outcome is Outcome.GRADUATED)
    studies = cache(lambda name: Study(ledger.workspace, name, ledger))
    for entry in {(e.record.study, e.criterion, e.judge.identity.id): e for e in passed}.values():
        found = standing(studies(entry.record.study), entry.judge.identity, entry.criterion)
        if said := after_corrections(found) or lost_gold(found):
            yield f"{entry.name} in {entry.record.study}: {said}"


def _forks(ledger: Ledger, records: Sequence[Recorded]) -> Iterator[str]:
    rivals = defaultdict(list)
    for record in records:
        subject = (record.subject_kind, record.subject) if isinstance(record, Pin) else None
        if isinstance(record, Registration | Pack | Publication | Pin):
            rivals[record.kind, record._scope, subject].append(record)
    for heads in map(ledger.heads, rivals.values()):
        if len(heads) > 1:
            what, advice = _fork(heads)
            yield f"{what} on two branches, which are now merged ({some(h.id for h in heads)}). {advice}"


def _fork(heads: Sequence[Recorded]) -> tuple[str, str]:
    """What was done twice, and how to settle it."""
    head, name = heads[-1], shlex.quote(heads[-1]._scope)
    if isinstance(head, Pin):
        choices = dict.fromkeys(f"`evalkit baseline {pin.run}`" for pin in heads if isinstance(pin, Pin))
        return (
            f"The baseline of {head.subject} on {head.suite} was set",
            f"Choose the baseline to keep: {' or '.join(choices)}.",
        )
    if isinstance(head, Publication):
        return f"{head.suite} was published", f"Publish the merged cases: `evalkit publish {name} CASES`."
    if isinstance(head, Pack):
        return (
            f"{head.study} was packed",
            f"No item is lost. To record the combined items, run `evalkit pack {name} ITEMS` again, with the "
            "table that either branch used.",
        )
    return (
        f"{head._scope} was registered",
        f'Register the merged protocol: `evalkit register {name} --amend "merged"`.',
    )


def _from_the_future(records: Sequence[Recorded]) -> Iterator[str]:
    if ahead := [record for record in records if record.at > datetime.now(UTC) + _CLOCK_SLACK]:
        yield (
            f"This workspace has {count(len(ahead), 'record')} from the future, dated up to "
            f"{max(record.at for record in ahead):%Y-%m-%d %H:%M} UTC: {some((r.id for r in ahead), 3)}. "
            "The clock of this machine, or of the machine that wrote them, is wrong. Correct that clock, "
            "since the age of a calibration and the expiry of an override depend on it."
        )
