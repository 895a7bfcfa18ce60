"""Where each study, judge and suite stands, and what to do next."""

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any

from evalkit._errors import BadInputError
from evalkit._judges import JudgeSettings, load_judges
from evalkit._ledger import Ledger
from evalkit._result import Frozen, TableResult
from evalkit._study.calibration.rules import Reason
from evalkit._study.calibration.run import obstacles
from evalkit._study.calibration.standing import Rank, standing
from evalkit._study.gold import State
from evalkit._study.study import Study
from evalkit._suite.baseline import Pin, current_pins
from evalkit._suite.publish import Publication, written_settings
from evalkit._workspace import Location, Workspace


class Stage(StrEnum):
    INVALID = "invalid"
    UNREGISTERED = "unregistered"
    REGISTERED = "registered"
    LABELLING = "labelling"
    RESOLVING = "resolving"
    BLOCKED = "blocked"
    READY = "ready"
    CALIBRATED = "calibrated"


class JudgeStatus(Frozen):
    standing: Rank
    calibration: str | None
    post_hoc: bool
    claim: str | None


class StudyStatus(Frozen):
    stage: Stage
    next_step: str
    items: int = 0
    labels: dict[str, int] = {}
    incomplete: int = 0
    unresolved: int = 0
    judges: dict[str, JudgeStatus] = {}


class SuiteStatus(Frozen):
    """`published` is false if the file differs from the latest version, or there is none."""

    suite_version: int | None
    n: int | None
    published: bool
    invalid: bool = False
    baselines: tuple[Pin, ...]
    next_step: str


class Status(TableResult):
    """The table has a row per study and suite."""

    studies: dict[str, StudyStatus]
    suites: dict[str, SuiteStatus]

    @property
    def exit_code(self) -> int:
        invalid = [study.stage is Stage.INVALID for study in self.studies.values()]
        return 2 if any(invalid) or any(suite.invalid for suite in self.suites.values()) else 0

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        for name, study in self.studies.items():
            yield {"study": name} | study.model_dump(mode="json", exclude={"labels", "judges"})
        for name, suite in self.suites.items():
            yield {"suite": name} | suite.model_dump(mode="json", exclude={"baselines"})


def _status(ledger: Ledger) -> Status:
    workspace = ledger.workspace
    judges = load_judges(workspace.judges)
    return Status(
        studies={name: _study(Study(workspace, name, ledger), judges) for name in workspace.studies()},
        suites={name: _suite(ledger, name) for name in workspace.suites()},
    )


def _study(study: Study, judges: Mapping[str, JudgeSettings]) -> StudyStatus:
    try:
        study.written_protocol  # noqa: B018
    except BadInputError as error:
        return StudyStatus(stage=Stage.INVALID, next_step=str(error))
    if not study.registrations:
        next_step = f"evalkit register {shlex.quote(study.name)}"
        return StudyStatus(stage=Stage.UNREGISTERED, next_step=next_step, items=len(study.items))
    standings = {}
    for name, judge in judges.items():
        rank, calibration, result, _ = standing(study.ledger, study.name, judge.identity())
        if calibration or name in study.protocol.judges:
            standings[name] = JudgeStatus(
                standing=rank,
                calibration=calibration and calibration.id,
                post_hoc=bool(result and result.post_hoc),
                claim=calibration.gold.claim
                if calibration and calibration.gold and rank is Rank.GRADUATED
                else None,
            )
    labelled = Counter(name for key in study.items for name in {x.annotator for x in study.labels.live(key)})
    states = Counter(gold.state for gold in study.gold.values())
    stage, next_step = _stage(study, standings, judges)
    return StudyStatus(
        stage=stage,
        next_step=next_step,
        items=len(study.items),
        labels={name: labelled[name] for name in study.protocol.annotators},
        incomplete=states[State.INCOMPLETE],
        unresolved=states[State.UNRESOLVED],
        judges=standings,
    )


def _stage(
    study: Study, standings: Mapping[str, JudgeStatus], judges: Mapping[str, JudgeSettings]
) -> tuple[Stage, str]:
    name, found = shlex.quote(study.name), obstacles(study)
    if not (study.items or study.labelling_began or Reason.PROTOCOL_CHANGED in found):
        return Stage.REGISTERED, f"evalkit pack {name} ITEMS"
    if Reason.LABELS_INCOMPLETE in found:
        return Stage.LABELLING, f"evalkit label {name} --annotator NAME (or annotate, or import)"
    if Reason.DISAGREEMENTS_UNRESOLVED in found:
        return Stage.RESOLVING, f"evalkit audit {name} --annotator NAME (or import --resolutions)"
    for reason, details in found.items():
        return Stage.BLOCKED, f"{reason}: {details[0]}"
    ranks = {judge.standing for judge in standings.values()}
    current = study.shown and study.labels_seen_by(study.shown[-1]) == study.labels.by_id.keys()
    if not current or ranks & {Rank.UNCALIBRATED, Rank.REVOKED}:
        recorded = any(not judges[judge].is_live for judge in standings) or study.protocol.verifier
        stage = Stage.CALIBRATED if current else Stage.READY
        return stage, f"evalkit calibrate {name}" + (" --verdicts FILE" if recorded else "")
    if Rank.GRADUATED in ranks:
        return Stage.CALIBRATED, "name this study and a graduated judge in a suite"
    return Stage.CALIBRATED, f"add a better judge to judges.toml, then evalkit calibrate {name} --judge NAME"


def _suite(ledger: Ledger, suite: str) -> SuiteStatus:
    name, latest, pins = shlex.quote(suite), ledger.latest(Publication, suite), current_pins(ledger, suite)
    invalid = published = False
    try:
        settings = written_settings(ledger.workspace, suite)
    except BadInputError as error:
        invalid, next_step = True, str(error)
    else:
        published = latest is not None and latest.settings == settings
        if not published:
            next_step = f"evalkit publish {name}" + ("" if latest else " CASES")
        elif pins:
            next_step = f"evalkit gate {name} OUTPUTS --subject NAME"
        else:
            next_step = f"evalkit run {name} OUTPUTS --subject NAME, then evalkit baseline ID"
    return SuiteStatus(
        suite_version=latest.suite_version if latest else None,
        n=latest.n if latest else None,
        published=published,
        invalid=invalid,
        baselines=tuple(pins.values()),
        next_step=next_step,
    )


def status(*, workspace: Location | None = None) -> Status:
    """Each study's stage and next step, each judge's standing, and each suite's version and baselines."""
    return _status(Ledger(Workspace.find(workspace)))
