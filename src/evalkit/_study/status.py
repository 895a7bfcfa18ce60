"""Where a study and its judges stand, and what to do next."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping

from evalkit._judges import JudgeSettings
from evalkit._study.annotators import AnnotatorFigures, annotator_figures
from evalkit._study.calibration.plan import predecessor_of
from evalkit._study.calibration.result import Split
from evalkit._study.changes import merged_rounds
from evalkit._study.criterion import Criterion
from evalkit._study.gold import State
from evalkit._study.next_step import Stage, before_calibration, with_gold
from evalkit._study.standing.facts import standing
from evalkit._study.standing.rules import Rank, Standing
from evalkit._study.standing.upkeep import Upkeep, upkeep
from evalkit._study.standing.words import caveats
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import Frozen
from evalkit._values.wording import some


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
    round: str | None = None
    rounds: int = 0
    pilot: int = 0
    annotators: dict[str, AnnotatorFigures] = {}
    notes: tuple[str, ...] = ()


def study_status(study: Study, known: Mapping[str, JudgeSettings], *, gated: bool) -> StudyStatus:
    """`gated` says that a suite names this study."""
    try:
        study.written_protocol  # noqa: B018
    except BadInputError as error:
        return StudyStatus(stage=Stage.INVALID, next_step=str(error))
    if not study.registrations:
        next_step = f"evalkit register {shlex.quote(study.name)}"
        return StudyStatus(stage=Stage.UNREGISTERED, next_step=next_step, items=len(study.items))
    criteria = study.protocol.by_criterion
    standings = {name: _standings(study, criterion, known) for name, criterion in criteria.items()}
    judges = {
        key: {name: _judge(study, one) for name, one in found.items()} for key, found in standings.items()
    }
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
    stage, next_step = before_calibration(study, states) or with_gold(study, standings, known, gated=gated)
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
        round=study.latest.name,
        rounds=sum(bool(one.items) for one in study.rounds),
        pilot=len(study.pilot),
        annotators=annotator_figures(study),
        notes=tuple(merged_rounds(study)),
    )


def _standings(study: Study, criterion: Criterion, known: Mapping[str, JudgeSettings]) -> dict[str, Standing]:
    standings = {}
    for name, judge in known.items():
        try:
            found = standing(study, judge.identity(), criterion.name)
            is_next = not found.facts and predecessor_of(study, criterion, judge.identity())
        except BadInputError:  # Its function or examples are gone, which calibrating will say.
            found, is_next = Standing(), None
        if found.facts or is_next or name in criterion.judges:
            standings[name] = found
    return standings


def _judge(study: Study, found: Standing) -> JudgeStatus:
    since = upkeep(study, found.facts) if found.facts and found.rank is Rank.GRADUATED else None
    return JudgeStatus(
        standing=found.rank,
        n=found.n,
        calibration=found.calibration,
        post_hoc=bool(found.post_hoc),
        claim=found.claim,
        more_items=found.more_items,
        notes=(*caveats(found), *(_news(since) if since else ())),
    )


def _news(since: Upkeep) -> Iterator[str]:
    if since.unwatched:
        yield f"The judge has not been checked on {some(since.unwatched)}."
    if since.changed_files:
        yield f"The judge reads {some(since.changed_files)}, which changed after its calibration."
    if since.failed_elsewhere:
        yield f'The judge has since failed in the study "{since.failed_elsewhere}", on the same question.'
