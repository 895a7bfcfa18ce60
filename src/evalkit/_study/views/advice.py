"""What to do after a calibration."""

import json
import shlex
from collections.abc import Iterator

from evalkit._judges import Provider
from evalkit._rendering.blocks import Block, Command, Text
from evalkit._scales import PASS_FAIL
from evalkit._study.calibration.judge_result import Role
from evalkit._study.calibration.result import Calibration, CriterionResult
from evalkit._study.calibration.rules import Outcome
from evalkit._study.rounds import how_to_open
from evalkit._study.views.remarks import awaits_criteria, people_are_the_limit
from evalkit._values.wording import count

# Each a sentence, and its command if it has one.
_Steps = Iterator[tuple[str, str | None]]


def next_steps(result: Calibration) -> list[Block]:
    """What several criteria have in common is said once."""
    steps = dict.fromkeys(
        step for name, part in result.by_criterion.items() for step in _steps(result, name, part)
    )
    blocks: list[Block] = []
    for text, command in steps:
        blocks += [Text(text), Command(f"evalkit {command}")] if command else [Text(text)]
    return blocks


def _steps(result: Calibration, criterion: str | None, part: CriterionResult) -> _Steps:
    study = shlex.quote(result.study)
    if part.outcome is Outcome.VOID:
        yield "Put right what is named above, and calibrate again. To see where the study stands:", "status"
    elif part.outcome is Outcome.STOP_THE_LINE:
        yield "Read the disputed items. Where gold is wrong, resolve the item:", f"audit {study} --item ITEM"
        yield "Where the verifier is wrong, mend it. Then:", f"calibrate {study} --verdicts VERDICTS"
    elif part.outcome is Outcome.GRADUATED and part.leader[1].replaces:
        yield (
            "Score each suite's baseline again with the new model, and pin that run:",
            "run SUITE BASELINE --subject NAME",
        )
    elif part.outcome is Outcome.GRADUATED and part.leader[1].role is Role.WATCHED:
        yield (
            "Commit labels/ and reports/, so that CI sees this round. To check the judge on newer traffic:",
            next_round(result, 30),
        )
    elif part.outcome is Outcome.GRADUATED:
        yield from _use(result.study, criterion, part)
    elif any(judge.recheck and judge.recheck.drifted for judge in part.judges.values()):
        yield (
            "Pin the model's version in judges.toml, and test that judge on a new round:",
            next_round(result, 100),
        )
    elif part.outcome is Outcome.NOT_GRADUATED:
        yield from _improve(result, criterion, part)
    if awaits_criteria(result):
        yield "For each criterion that is left:", f"calibrate {study} --judge JUDGE --criterion CRITERION"
    judges = [judge for each in result.by_criterion.values() for judge in each.judges.values()]
    if part.outcome is Outcome.UNDECIDED:
        more = count(max(judge.more_items or 0 for judge in judges), "item")
        text = (
            f"Add about {more} to the {'hold-out' if result.split else 'pack'}, label them and calibrate "
            "again."
        )
        yield f"{text} That is not post hoc. For the command that adds them:", "status"


def next_round(result: Calibration, size: int) -> str:
    return how_to_open(result.study, [result.round], size).removeprefix("evalkit ")


def _improve(result: Calibration, criterion: str | None, part: CriterionResult) -> _Steps:
    study, (name, judge) = shlex.quote(result.study), part.leader
    if part.registered_thresholds:
        yield "To go by the registered floors again:", f"calibrate {study}"
    if people_are_the_limit(part):
        yield (
            "Sharpen the rubric until the people agree with each other, and record the change:",
            f"register {study} --amend WHY",
        )
    options = ["--judge", name, *(["--criterion", criterion] if criterion else [])]
    if judge.identity.provider is Provider.recorded:
        options += ["--verdicts", "VERDICTS"]
    fresh = (
        "A changed judge needs fresh items to be tested on. Draw them as a new round, which frees these for "
        "`try`:"
    )
    yield fresh, next_round(result, 100)
    yield "Then read the misses, change the judge, and compare:", f"try {study} {shlex.join(options)}"


def _use(study: str, criterion: str | None, part: CriterionResult) -> _Steps:
    (name, judge), scale = part.leader, part.its_scale
    keys = {"scorer": "llm_judge", "judge": name, "study": study, "criterion": criterion}
    written = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items() if value]
    if scale.paired:
        yield f"The standing of {name} now vouches for it in `evalkit compare --pairwise`.", None
    else:
        listed = ", ".join(
            written + [f"and {'a min_rating' if scale.ordered else 'pass_labels'}"] * (scale != PASS_FAIL)
        )
        yield f"To gate on it, give a suite, or one of its checks, these keys: {listed}.", None
    if part.gold and part.gold.kind == "ai":
        yield "The suite also needs accept_ai_gold = true, until a person stands behind every item.", None
    if judge.identity.provider is not Provider.recorded:
        text = "If the judge uses a model, that can change behind its name. So now and then:"
        yield text, f"calibrate {shlex.quote(study)} --recheck"
