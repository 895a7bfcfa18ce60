"""Which judges a calibration measures, on which criteria."""

import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evalkit._judges import JudgeSettings, load_judges
from evalkit._study.calibration.history import entries
from evalkit._study.calibration.plan import predecessor_of
from evalkit._study.calibration.rules import Outcome
from evalkit._study.criterion import Criterion
from evalkit._study.protocol import require_one_criterion_each
from evalkit._study.standing.facts import graduates, predecessors, standing
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError


class Entrants(NamedTuple):
    """The calibration's outcome is that of the `leading` judges, or of all if none was named."""

    judges: dict[str, JudgeSettings]
    leading: list[str]


def entrants(study: Study, names: Sequence[str], criterion: str | None) -> dict[str | None, Entrants]:
    """Each criterion's: those named that serve it, or else, to spend no look, those that faced it.

    In a later round, the judges that have graduated are added.
    """
    protocol, known = study.latest.protocol, load_judges(study.workspace.judges)
    if criterion in (study.protocol.criteria or ()) and criterion not in protocol.by_criterion:
        raise BadInputError(
            f'The criterion "{criterion}" was added after the latest round was labelled, so testing a judge '
            f"on it takes a new round of items: `{study.how_to_open_a_round(100)}`."
        )
    served = {}
    for name in names:
        judge = protocol.admit(name, known)
        served[name] = [one.name for one in protocol.by_criterion.values() if name in one.judges]
        if criterion or (judge.is_live and not served[name]):
            served[name] = [protocol.criterion(criterion).name]
    if criterion and not names:
        raise BadInputError(
            "--criterion says which criterion a judge grades, so name that judge with --judge."
        )
    found = {}
    for key, one in protocol.by_criterion.items():
        named = [name for name in names if key in served[name] or not served[name]]
        chosen = named or (_faced(study, one, known) if names else _usual(study, one, known))
        admitted = {name: protocol.admit(name, known) for name in chosen}
        # A retired model is not asked while its successor is being measured.
        replaced = (predecessor_of(study, one, judge.identity()) for judge in admitted.values())
        retired = [before.facts.latest.judge.identity for before in replaced if before and before.facts]
        watched = graduates(study, known, key) if study.latest.place else []
        if judges := admitted | {
            name: known[name] for name in watched if known[name].identity() not in retired
        }:
            found[key] = Entrants(judges, named)
    if not found:
        raise BadInputError(
            f"{study.name} has no judge to measure. Describe one in protocols/judges.toml, and name it: "
            f"`evalkit calibrate {shlex.quote(study.name)} --judge NAME`."
        )
    require_one_criterion_each({key: one.judges for key, one in found.items()})
    return found


def _usual(study: Study, criterion: Criterion, known: Mapping[str, JudgeSettings]) -> list[str]:
    """The protocol's, less those that have been replaced or removed; and any that still awaits a decision."""
    retired, faced = predecessors(study, criterion.name), _faced(study, criterion, known)
    standings = {name: standing(study, known[name].identity(), criterion.name) for name in faced}
    going_on = [
        name
        for name, found in standings.items()
        if found.facts
        and (
            (found.more_items and study.latest.place) or found.facts.line_stopped_in or found.facts.withdrawal
        )
    ]
    listed = [
        name
        for name in criterion.judges
        if (known[name].identity().id not in retired if name in known else not faced)
    ]
    return [*dict.fromkeys([*listed, *going_on])] or [
        name for name in faced if known[name].identity().id not in retired
    ]


def _faced(study: Study, criterion: Criterion, known: Mapping[str, JudgeSettings]) -> list[str]:
    own = (
        e
        for e in entries(study.calibrations)
        if e.criterion == criterion.name and e.judge.outcome is not Outcome.VOID
    )
    pairs = {(e.name, e.judge.identity.id): None for e in own}
    return [name for name, was in pairs if name in known and known[name].identity().id == was]
