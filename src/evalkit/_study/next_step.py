"""The one thing to do next in a study."""

import shlex
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from enum import StrEnum

from evalkit._judges import JudgeSettings
from evalkit._study.calibration.obstacles import obstacles
from evalkit._study.calibration.plan import predecessor_of
from evalkit._study.calibration.rules import Outcome, Reason
from evalkit._study.changes import has_news
from evalkit._study.gold import State
from evalkit._study.standing.facts import predecessors
from evalkit._study.standing.rules import Rank, Standing
from evalkit._study.standing.upkeep import upkeep
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError

# What a word in capitals stands for, in a command that is printed for the reader to fill in.
PLACEHOLDERS = {
    "POOL": "a file of your product's inputs and outputs to draw from",
    "ITEMS": "a file of the new inputs and outputs",
    "FILE": "a file of the judge's verdicts on the items",
    "NAME": "the name of an annotator in the protocol",
    "WHY": "your reason, in quotes",
    "JUDGE": "a judge in protocols/judges.toml",
    "CRITERION": "the criterion's name",
    "SUITE": "the suite's name",
    "CASES": "a file of the suite's cases",
    "OUTPUTS": "a file of outputs on the suite's cases",
    "SUBJECT": "the name of what the suite tests",
    "RUN": "the id that the last command printed",
}


class Stage(StrEnum):
    INVALID = "invalid"
    UNREGISTERED = "unregistered"
    REGISTERED = "registered"
    LABELLING = "labelling"
    RESOLVING = "resolving"
    BLOCKED = "blocked"
    READY = "ready"
    CALIBRATED = "calibrated"


def before_calibration(study: Study, states: Mapping[State, int]) -> tuple[Stage, str] | None:
    """`states` counts all the items, the dev items too."""
    name, found, latest = shlex.quote(study.name), obstacles(study), study.latest
    if not (study.items or study.labelling_began or Reason.PROTOCOL_CHANGED in found):
        return Stage.REGISTERED, f"evalkit pack {name} ITEMS (add --sample N to label only a random sample)"
    if Reason.PROTOCOL_CHANGED in found:
        amend = f" To keep the change: evalkit register {name} --amend WHY"
        amend = " Undo the change to go on." if latest.awaits_calibration else amend
        return Stage.BLOCKED, f"{found[Reason.PROTOCOL_CHANGED][0]}{amend} (protocol_changed)"
    if not latest.items:
        found.pop(Reason.SINGLE_CLASS_GOLD, None)
    # Dev items do not hold up a calibration, but judges are tried on them first.
    in_dev = states if not (found or study.calibrations or latest.place) else Counter()
    people, needed = study.protocol.people, latest.protocol.labels_per_item or 1
    who = shlex.quote(people[0]) if len(people) == 1 else "NAME"
    if Reason.LABELS_INCOMPLETE in found or in_dev[State.INCOMPLETE]:
        if len(study.protocol.annotators) - len(study.withdrawn) < needed:
            add = f"each item needs {needed} labels, so add a person to protocols/{study.name}.toml, then"
            return Stage.BLOCKED, f"{add} evalkit register {name} --amend WHY"
        if in_dev or any(map(latest.waiting, latest.protocol.by_criterion)):
            return Stage.LABELLING, f"evalkit label {name} --annotator {who} (or annotate, or import)"
    if Reason.DISAGREEMENTS_UNRESOLVED in found or in_dev[State.UNRESOLVED]:
        return Stage.RESOLVING, f"evalkit audit {name} --annotator {who} (or import --resolutions)"
    if found:
        return next((Stage.BLOCKED, f"{details[0]} ({reason})") for reason, details in found.items())
    if not latest.items:
        first = "after reading the pilot in notebooks/explore.ipynb and amending the rubric"
        return Stage.REGISTERED, f"evalkit pack {name} POOL --sample 100 ({first})"
    if not latest.is_open:
        abandon = " --abandon WHY" * (latest.awaits_calibration and study.has_judge)
        return (
            Stage.REGISTERED,
            f"{study.how_to_open_a_round(100)}{abandon} (the new wording needs fresh items)",
        )
    return None


def with_gold(
    study: Study,
    standings: Mapping[str | None, Mapping[str, Standing]],
    known: Mapping[str, JudgeSettings],
    *,
    gated: bool,
) -> tuple[Stage, str]:
    name, latest = shlex.quote(study.name), study.latest
    everyone = [(key, *entry) for key, found in standings.items() for entry in found.items()]
    recorded = latest.protocol.verifier or any(not known[judge].is_live for _, judge, _ in everyone)
    files = " --verdicts FILE" if recorded else ""
    calibrate = f"evalkit calibrate {name}{files}"
    measured = [one for one in latest.calibrations if one.outcome is not Outcome.VOID]
    going_on = any(found.rank is Rank.GRADUATED or found.more_items for _, _, found in everyone)
    if not measured and not going_on and (study.dev or not study.has_judge):
        first = "" if known else "describe a judge in protocols/judges.toml, then "
        first += f"evalkit try {name} --judge NAME{files} until a judge does well, then " * bool(study.dev)
        return Stage.READY, f"{first}evalkit calibrate {name} --judge NAME{files}"
    retired = {identity for key in standings for identity in predecessors(study, key)}
    if not measured or has_news(study) or (measured[-1] is not latest.calibrations[-1] and not going_on):
        return Stage.READY, calibrate
    for key, judge, found in everyone:
        criterion = f" --criterion {shlex.quote(key)}" if key else ""
        with suppress(BadInputError):
            identity = known[judge].identity()
            is_successor = not found.facts and predecessor_of(
                study, study.protocol.by_criterion[key], identity
            )
            is_behind = found.facts and found.rank is Rank.GRADUATED and upkeep(study, found.facts).unwatched
            if is_successor or (is_behind and identity.id not in retired):
                return Stage.READY, f"evalkit calibrate {name} --judge {shlex.quote(judge)}{criterion}{files}"
    ranks = [{found.rank for found in each.values()} for each in standings.values()]
    lacking = [found for found in ranks if Rank.GRADUATED not in found]
    if not lacking and not gated:
        return Stage.CALIBRATED, (
            f'to gate CI on a graduated judge, write protocols/suites/SUITE.toml with scorer = "llm_judge", '
            f'study = "{study.name}" and judge = "NAME", then evalkit publish SUITE CASES'
        )
    if not lacking:
        return Stage.CALIBRATED, f"{study.how_to_open_a_round(30)}{files} (to check the judge on new traffic)"
    if more := max((found.more_items or 0 for _, _, found in everyone), default=0):
        return Stage.CALIBRATED, f"{latest.how_to_add(more)}, label them, then {calibrate}"
    if any(found <= {Rank.UNCALIBRATED} for found in lacking) and study.protocol.criteria:
        return Stage.CALIBRATED, f"evalkit calibrate {name} --judge NAME --criterion CRITERION{files}"
    stopped = any(x.facts and x.facts.line_stopped_in and not x.facts.drifted_in for _, _, x in everyone)
    # With a split, the registered judge may have been left uncalibrated on purpose.
    if stopped or any(Rank.UNCALIBRATED in found and not study.dev for found in lacking):
        return Stage.CALIBRATED, calibrate
    return Stage.CALIBRATED, (
        f"{study.how_to_open_a_round(100)}{files} (then improve a judge with evalkit try on the items so "
        f"far, and calibrate it on the new ones)"
    )
