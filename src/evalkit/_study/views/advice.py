"""What to do after a calibration."""

import json
import shlex
from collections.abc import Iterator

from evalkit._judges import Provider
from evalkit._study.calibration.result import Calibration, CriterionResult
from evalkit._study.calibration.rules import Outcome
from evalkit._study.views.remarks import people_are_the_limit
from evalkit._views.blocks import Block, Command, Text
from evalkit._wording import count


def next_steps(result: Calibration) -> list[Block]:
    """What several criteria have in common is said once."""
    steps = dict.fromkeys(
        step for name, part in result.by_criterion.items() for step in _steps(result, name, part)
    )
    blocks: list[Block] = []
    for text, *words in steps:
        blocks.append(Text(text))
        if words:
            blocks.append(Command(shlex.join(["evalkit", *words])))
    return blocks


def _steps(result: Calibration, criterion: str | None, part: CriterionResult) -> Iterator[tuple[str, ...]]:
    """Each a sentence, and the words of its command if it has one."""
    study, (name, judge) = result.study, part.leader
    if part.outcome is Outcome.VOID:
        yield "Put right what is named above, and calibrate again. To see where the study stands:", "status"
    elif part.outcome is Outcome.STOP_THE_LINE:
        yield (
            "Read the disputed items. Where gold is wrong, resolve the item:",
            "audit",
            study,
            "--item",
            "ITEM",
        )
        yield "Where the verifier is wrong, mend it. Then:", "calibrate", study, "--verdicts", "VERDICTS"
    elif part.outcome is Outcome.GRADUATED:
        yield from _use(study, criterion, part)
    elif any(other.recheck and other.recheck.drifted for other in part.judges.values()):
        yield ("Pin the model's version in protocols/judges.toml, and calibrate that judge in a new study.",)
    elif part.outcome is Outcome.NOT_GRADUATED:
        if people_are_the_limit(part):
            yield (
                "Sharpen the rubric until the people agree with each other, and register it as a new study.",
            )
        if judge.is_decided:
            yield "Read the misses, change the judge, and compare:", "try", study, "--judge", name
        yield (
            "A judge that is changed after these results is post hoc here. To vouch for it, register a new "
            "study on fresh items, with a dev_share.",
        )
    if any(other.outcome is Outcome.UNDECIDED for other in part.judges.values()):
        more = max(
            other.more_items or 0 for each in result.by_criterion.values() for other in each.judges.values()
        )
        place = "hold-out" if result.split else "pack"
        text = f"Add about {count(more, 'item')} to the {place}, label them and calibrate again."
        yield f"{text} That is not post hoc. For the command that adds them:", "status"


def _use(study: str, criterion: str | None, part: CriterionResult) -> Iterator[tuple[str, ...]]:
    (name, judge), scale = part.leader, part.its_scale
    keys = {"scorer": "llm_judge", "judge": name, "study": study, "criterion": criterion}
    written = ", ".join(
        f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items() if value
    )
    if scale.paired:
        yield (f"The standing of {name} now vouches for it in `evalkit compare --pairwise`.",)
    else:
        rating = ", and a min_rating" * scale.ordered
        yield (f"To gate on it, give a suite, or one of its checks, these keys: {written}{rating}.",)
    if part.gold and part.gold.kind == "ai":
        yield ("The suite also needs accept_ai_gold = true, until a person stands behind every item.",)
    if judge.identity.provider is not Provider.recorded:
        yield (
            "If the judge uses a model, that can change behind its name. So now and then:",
            "calibrate",
            study,
            "--recheck",
        )
