"""Where a study and its judges stand, and what to do next."""

import shlex
from collections import Counter
from collections.abc import Mapping
from enum import StrEnum

from evalkit._judges import JudgeSettings
from evalkit._study.calibration.obstacles import obstacles
from evalkit._study.calibration.result import Split
from evalkit._study.calibration.rules import Outcome, Reason
from evalkit._study.criterion import Criterion
from evalkit._study.gold import State
from evalkit._study.standing.facts import standing
from evalkit._study.standing.rules import Rank, Standing
from evalkit._study.standing.words import caveats
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import Frozen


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
    """`n` items decided it. `more_items` is about how many to add for an undecided judge."""

    standing: Rank
    calibration: str | None
    post_hoc: bool
    claim: str | None
    more_items: int | None = None
    n: int | None = None
    notes: tuple[str, ...] = ()


class CriterionStatus(Frozen):
    judges: dict[str, JudgeStatus]


class StudyStatus(Frozen):
    """In a study with `[criteria]` the judges are under those, and an item counts once all are labelled."""

    stage: Stage
    next_step: str
    items: int = 0
    split: Split | None = None
    labels: dict[str, int] = {}
    incomplete: int = 0
    unresolved: int = 0
    judges: dict[str, JudgeStatus] = {}
    criteria: dict[str, CriterionStatus] = {}


def study_status(study: Study, known: Mapping[str, JudgeSettings]) -> StudyStatus:
    try:
        study.written_protocol  # noqa: B018
    except BadInputError as error:
        return StudyStatus(stage=Stage.INVALID, next_step=str(error))
    if not study.registrations:
        next_step = f"evalkit register {shlex.quote(study.name)}"
        return StudyStatus(stage=Stage.UNREGISTERED, next_step=next_step, items=len(study.items))
    criteria = study.protocol.by_criterion
    judges = {name: _judges(study, criterion, known) for name, criterion in criteria.items()}
    labelled = Counter(
        annotator
        for key in study.items
        for annotator in set.intersection(
            *({x.annotator for x in study.labels.live(key, c)} for c in criteria)
        )
    )
    states = Counter(
        state for key in study.items for state in {study.gold_of(c)[key].state for c in criteria}
    )
    stage, next_step = _before_calibration(study, states) or _with_gold(study, judges, known)
    return StudyStatus(
        stage=stage,
        next_step=next_step,
        items=len(study.items),
        split=study.split,
        labels={name: labelled[name] for name in study.protocol.annotators},
        incomplete=states[State.INCOMPLETE],
        unresolved=states[State.UNRESOLVED],
        judges=judges.get(None, {}),
        criteria={name: CriterionStatus(judges=found) for name, found in judges.items() if name},
    )


def _judges(study: Study, criterion: Criterion, known: Mapping[str, JudgeSettings]) -> dict[str, JudgeStatus]:
    judges = {}
    for name, judge in known.items():
        try:
            found = standing(study, judge.identity(), criterion.name)
        except BadInputError:  # Its function or examples are gone, which calibrating will say.
            found = Standing()
        if found.calibration or name in criterion.judges:
            judges[name] = JudgeStatus(
                standing=found.rank,
                n=found.n,
                calibration=found.calibration,
                post_hoc=bool(found.post_hoc),
                claim=found.claim,
                more_items=found.facts.latest.judge.more_items if found.facts else None,
                notes=tuple(caveats(found)),
            )
    return judges


def _before_calibration(study: Study, states: Mapping[State, int]) -> tuple[Stage, str] | None:
    name, found = shlex.quote(study.name), obstacles(study)
    if not (study.items or study.labelling_began or Reason.PROTOCOL_CHANGED in found):
        return Stage.REGISTERED, f"evalkit pack {name} ITEMS (or POOL --sample N)"
    # The dev share does not hold up a calibration, but judges are tried on it first.
    in_dev = states if not (found or study.calibrations) else Counter()
    if Reason.LABELS_INCOMPLETE in found or in_dev[State.INCOMPLETE]:
        return Stage.LABELLING, f"evalkit label {name} --annotator NAME (or annotate, or import)"
    if Reason.DISAGREEMENTS_UNRESOLVED in found or in_dev[State.UNRESOLVED]:
        return Stage.RESOLVING, f"evalkit audit {name} --annotator NAME (or import --resolutions)"
    return next(((Stage.BLOCKED, f"{reason}: {details[0]}") for reason, details in found.items()), None)


def _with_gold(
    study: Study, judges: Mapping[str | None, Mapping[str, JudgeStatus]], known: Mapping[str, JudgeSettings]
) -> tuple[Stage, str]:
    name, everyone = shlex.quote(study.name), [entry for found in judges.values() for entry in found.items()]
    recorded = study.protocol.verifier or any(not known[judge].is_live for judge, _ in everyone)
    files = " --verdicts FILE" if recorded else ""
    measured = [c for c in study.calibrations if c.outcome is not Outcome.VOID and not c.is_recheck]
    if study.dev and not measured:
        return Stage.READY, (
            f"evalkit try {name} --judge NAME{files} until one does well on the dev share, then "
            f"evalkit calibrate {name} --judge NAME{files}"
        )
    if not measured or study.labels_seen_by(measured[-1]).keys() != study.labels.by_id.keys():
        return Stage.READY, f"evalkit calibrate {name}{files}"
    ranks = [{judge.standing for judge in found.values()} for found in judges.values()]
    lacking = [found for found in ranks if Rank.GRADUATED not in found]
    if not lacking:
        return Stage.CALIBRATED, "name this study and a graduated judge in a suite"
    if more := max((judge.more_items or 0 for _, judge in everyone), default=0):
        return Stage.CALIBRATED, f"{study.how_to_add(more)}, label them, then evalkit calibrate {name}{files}"
    if any(found <= {Rank.UNCALIBRATED} for found in lacking) and study.protocol.criteria:
        return Stage.CALIBRATED, f"evalkit calibrate {name} --judge NAME --criterion CRITERION{files}"
    if any(c.is_recheck and c.outcome is Outcome.NOT_GRADUATED for c in study.calibrations):
        return Stage.CALIBRATED, "a recheck took a standing away: calibrate the judge in a new study"
    # With a split, the registered judge may have been left uncalibrated on purpose.
    if any(Rank.REVOKED in found or (Rank.UNCALIBRATED in found and not study.dev) for found in lacking):
        return Stage.CALIBRATED, f"evalkit calibrate {name}{files}"
    return Stage.CALIBRATED, (
        f"improve a judge with evalkit try {name} --judge NAME{files}, then calibrate it in a new study "
        "(here it would be post hoc)"
    )
