"""`calibrate`: from stored evidence to a frozen record."""

import platform
import shlex
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from evalkit._judges.recorded import check_criteria, verdict_tables
from evalkit._ledger import Render
from evalkit._readers import Columns, Sources, Table
from evalkit._runner.report import renderer
from evalkit._study.calibration.entrants import Entrants, entrants
from evalkit._study.calibration.history import line_stopped
from evalkit._study.calibration.measurement import Measurement
from evalkit._study.calibration.obstacles import obstacles
from evalkit._study.calibration.recheck import rechecked
from evalkit._study.calibration.result import (
    LABEL_IDS,
    Amendment,
    Calibration,
    CriterionResult,
    Found,
    Provenance,
)
from evalkit._study.calibration.rows import ROWS, Row, encode_rows
from evalkit._study.calibration.rules import Outcome, Reason
from evalkit._study.changes import changed_evidence, has_news, seen_by_calibrations
from evalkit._study.items import DIGESTS, READERS, Abandoned
from evalkit._study.protocol import Person
from evalkit._study.study import Study
from evalkit._values.digest import canonical
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some
from evalkit._workspace import Location, Workspace

_SOFTWARE = ("evalkit-workbench", "numpy", "scipy", "statsmodels", "krippendorff", "papermill")


def calibrate(
    study: str,
    *,
    judges: str | Sequence[str] = (),
    verdicts: Sources | None = None,
    agreement: float | None = None,
    kappa: float | None = None,
    criterion: str | None = None,
    recheck: bool = False,
    notebook: bool = True,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Calibration:
    """Test judges against a study's labels, and record the result for good.

    A judge that reaches every threshold graduates, and may be used in a gate. The test uses only the items
    that `try` never shows (the hold-out). It cannot be undone, and those items can fairly test only one judge
    that the protocol does not list, so name the judge that you mean. In a later round, the judges that have
    graduated are checked on the new items too.

    Parameters
    ----------
    study
        The study: protocols/STUDY.toml.
    judges
        The judge to test, by its name in judges.toml. Default: those that the protocol lists.
    verdicts
        A table of verdicts, for a recorded judge (one that evalkit does not call) or the verifier.
    agreement, kappa
        A higher threshold for this run. Gates reject a judge that misses it, until it is calibrated again.
    criterion
        In a study with several criteria, the one that the named judges grade.
    recheck
        Ask the judges that graduated about the same items again. Gates reject one that has got worse.
    notebook
        Make the HTML report, by running the study's notebook.
    columns, from_tool, workspace
        As for `pack`.

    Returns
    -------
    Calibration
        A judge that could not be measured, or that needs more items, has no statistics.

    Examples
    --------
    >>> result = evalkit.calibrate(
    ...     "support-answers", judges="bart-mnli", verdicts="example/verdicts.csv", notebook=False
    ... )
    >>> result.judges["bart-mnli"].agreement.n
    120
    """
    found = Study(Workspace.find(workspace), study)
    tables = verdict_tables(verdicts, "task_id", columns, from_tool)
    names, floors = [judges] if isinstance(judges, str) else judges, {"agreement": agreement, "kappa": kappa}
    render = (
        renderer(found.workspace, found.notebook_of(found.latest.registration), f"Calibration of {study}")
        if notebook
        else None
    )
    return record_calibration(
        found, names, tables, floors, criterion=criterion, recheck=recheck, render=render
    )


def record_calibration(
    study: Study,
    names: Sequence[str],
    tables: Sequence[Table],
    floors: Mapping[str, float | None],
    *,
    criterion: str | None = None,
    recheck: bool = False,
    render: Render | None = None,
    unless_unchanged: bool = False,
) -> Calibration:
    """With `unless_unchanged`, a calibration that would only repeat the latest is that one."""
    with study.workspace.lock("calibrate"):
        # What was read before the lock may have been overtaken.
        study = Study(study.workspace, study.name)
        # The hash is taken before the files are read, so that it vouches for nothing that came later.
        evidence, now = study.fingerprint, datetime.now(UTC)
        if not recheck:
            found = _measured(study, entrants(study, names, criterion), tables, floors, now)
        elif tables or any(floors.values()):
            raise BadInputError(
                "--recheck calls the judges again and keeps their thresholds. Leave out --verdicts, "
                "--agreement and --kappa."
            )
        else:
            found = rechecked(study, names, criterion)
        latest = [*study.ledger.heads(study.packs), *study.ledger.heads(study.calibrations)]
        result = Calibration(
            **_whole(study, found.parts, recheck=recheck),
            at=now,
            parents=tuple(
                sorted(
                    {
                        study.registration.id,
                        study.latest.registration.id,
                        *found.relied_on,
                        *(record.id for record in latest),
                    }
                )
            ),
            study=study.name,
            split=study.split,
            round=study.latest.name,
            abandoned=tuple(Abandoned(round=name, reason=why) for name, why in study.abandoned.items()),
            gold_complete=found.gold_complete,
            is_recheck=recheck,
            provenance=_provenance(study, evidence if found.gold_is_as_decided else None),
            causes=found.causes,
        )
        # A record vouches for no evidence that is known to have changed.
        sound = study.labelling_began and not (result.details and changed_evidence(study))
        files = {ROWS: encode_rows(found.rows), **_seen(study, found.rows, sound=sound)}
        if unless_unchanged and not recheck and (same := _repeated(study, result)):
            return same.model_copy(update={"unchanged": True})
        return study.ledger.add(result, files, render)


def _seen(study: Study, rows: Sequence[Row], *, sound: bool) -> dict[str, bytes]:
    """The items and labels that it measured, and all that no earlier calibration has seen."""
    own = {*study.latest.items, *(row.task_id for row in rows)}
    items, labels = seen_by_calibrations(study)
    keys = (key for key in study.items if sound and (key in own or key not in items))
    ids = study.labels.ids_by_file(lambda line: sound and (line.task_id in own or line.id not in labels))
    return {
        DIGESTS: canonical({key: study.items[key].fingerprint for key in keys}).encode(),
        LABEL_IDS: canonical(ids).encode(),
    }


def _measured(
    study: Study,
    judges: Mapping[str | None, Entrants],
    tables: Sequence[Table],
    floors: Mapping[str, float | None],
    now: datetime,
) -> Found:
    if not study.labelling_began:
        study.require_items()
    if study.items and not study.latest.items:
        raise BadInputError(
            f"{study.name} has only a pilot or an empty round, so there are no items to test a judge on. "
            f"Draw some with `evalkit pack {shlex.quote(study.name)} POOL --sample 100`."
        )
    found, criteria = obstacles(study), study.latest.protocol.by_criterion
    is_sound = found.keys().isdisjoint({Reason.PROTOCOL_CHANGED, Reason.EVIDENCE_CHANGED})
    complete = is_sound and not any(map(study.latest.waiting, criteria))
    steps = [Measurement(study, criteria[name], *entrants, floors) for name, entrants in judges.items()]
    check_criteria(tables, criteria)
    for step in steps if Reason.EVIDENCE_CHANGED not in found else ():
        step.take(tables)
    for step in steps if not found else ():
        step.require_credentials()
    if not found and (gaps := [gap for step in steps for gap in step.verifier_gaps()]):
        found = {Reason.GRADING_FAILED: gaps}
    stopped = not found and any(step.checked and not step.checked.check.passed for step in steps)
    for step in steps if not (found or stopped) else ():
        step.decide()
    return Found(
        {step.criterion.name: step.result(found, now, stopped=stopped) for step in steps},
        [] if found else [row for step in steps for row in step.rows()],
        {record for step in steps for record in step.relied_on},
        {name: causes for step in steps for name, causes in step.causes.items()},
        all(step.gold_is_as_decided for step in steps),
        complete,
    )


def _whole(study: Study, parts: Mapping[str | None, CriterionResult], *, recheck: bool) -> dict[str, Any]:
    """A study graduates when every criterion has a graduate."""
    first, outcomes = next(iter(parts.values())), {part.outcome for part in parts.values()}
    fields = dict(first)
    if study.latest.protocol.criteria:
        shared = [said for said in first.limitations if all(said in p.limitations for p in parts.values())]
        if len(outcomes) == 1:
            outcome = first.outcome
        else:
            outcome = (
                Outcome.UNDECIDED
                if outcomes == {Outcome.GRADUATED, Outcome.UNDECIDED}
                else Outcome.NOT_GRADUATED
            )
        if not recheck and (waiting := {*(study.protocol.criteria or ())} - parts.keys()):
            outcome = Outcome.UNDECIDED if outcome is Outcome.GRADUATED else outcome
            shared.append(f"No judge has been calibrated on {some(waiting)} yet.")
        fields = {
            "question": " ".join(part.question for part in parts.values()),
            "outcome": outcome,
            "reasons": tuple(dict.fromkeys(reason for part in parts.values() for reason in part.reasons)),
            "details": first.details,
            "limitations": shared,
            "judges": {},
            "thresholds": study.latest.protocol.thresholds,
            "criteria": {
                name: part.model_copy(
                    update={"limitations": tuple(x for x in part.limitations if x not in shared)}
                )
                for name, part in parts.items()
            },
        }
    return fields


def _repeated(study: Study, result: Calibration) -> Calibration | None:
    def findings(calibration: Calibration) -> object:
        passing = {"usage", "decided_in", "files", "distinct", "terms"}
        return calibration.provenance.registration, [
            (
                part.thresholds,
                part.verifier,
                {k: j.model_dump(exclude=passing) for k, j in part.judges.items()},
            )
            for part in calibration.by_criterion.values()
        ]

    ledger = study.ledger
    if len(heads := ledger.heads(study.calibrations)) != 1 or line_stopped(ledger, heads[0]) not in (
        None,
        heads[0].id,
    ):
        return None
    return heads[0] if not has_news(study) and findings(heads[0]) == findings(result) else None


def _provenance(study: Study, evidence: str | None) -> Provenance:
    return Provenance(
        registration=study.latest.registration.id,
        registered_at=study.registrations[0].at,
        protocol_sha256=study.latest.registration.protocol_sha256,
        amendments=tuple(
            Amendment(at=record.at, reason=record.amendment, changes=record.changes)
            for record in study.registrations
            if record.amendment
        ),
        annotators={
            name: "human" if isinstance(annotator, Person) else f"model: {annotator.model}"
            for name, annotator in study.latest.protocol.annotators.items()
        },
        versions={"python": platform.python_version()} | {name: version(name) for name in _SOFTWARE},
        readers=READERS,
        evidence=evidence,
        withdrawn=study.withdrawn,
    )
