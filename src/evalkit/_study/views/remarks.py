"""What a calibration's figures mean, in sentences."""

from collections.abc import Iterator

from evalkit._judges.verdict import cost
from evalkit._ledger.views import short_id
from evalkit._rendering import people
from evalkit._rendering.blocks import Absent, Block, Bullets, Heading
from evalkit._rendering.numbers import interval, number
from evalkit._rendering.tables import NAMES, RATES, limit
from evalkit._study.calibration.judge_result import JudgeResult, PostHoc, Role
from evalkit._study.calibration.result import Calibration, CriterionResult
from evalkit._study.calibration.rules import Check, Outcome, Reason
from evalkit._study.standing.words import dipped, rounds_in_words
from evalkit._study.thresholds import Thresholds
from evalkit._study.views import figures
from evalkit._study.views.tables import graduates_first
from evalkit._values.wording import count, some
from evalkit.stats._estimate import reaches

_POST_HOC = {
    PostHoc.IDENTITY_NOT_REGISTERED: "this identity was not registered",
    PostHoc.GOLD_CHANGED: "gold changed after the judges' results could be seen",
    PostHoc.ITEMS_USED_BEFORE: "another study already used these items",
    PostHoc.VERDICTS_READ_AGAIN: "verdicts that an earlier release misread were read again",
    PostHoc.ANNOTATOR_WITHDRAWN: "it passes only because an annotator was withdrawn after results were shown",
    PostHoc.TOO_MANY_SUCCESSORS: "more than three new models were tried for each measured round",
}


def remarks(result: Calibration) -> list[Block]:
    blocks: list[Block] = [Bullets(result.details)] if result.details else []
    for criterion, part in result.by_criterion.items():
        said = [detail for detail in part.details if detail not in result.details]
        if not part.details and part.outcome is not Outcome.STOP_THE_LINE:
            said += [
                " ".join(_of_judge(name, judge, result, criterion)) for name, judge in graduates_first(part)
            ]
        said += [*_raised(part), *_of_people(part), *figures.of_pool(part)]
        blocks += [*([Heading(criterion)] if criterion else []), Bullets(said)] if said else []
    return blocks or [Absent("No judge was measured.")]


def shortfall(check: Check, thresholds: Thresholds) -> str:
    bound, percent = thresholds.decide_on == "lower_bound", check.statistic in RATES
    name = "the lower bound of " * bound + NAMES.get(check.statistic, check.statistic)
    if (value := check.estimate.low if bound else check.estimate.value) is None:
        return f"{name} is undefined"
    shown, floor = (
        number(value, percent=percent, threshold=check.threshold),
        limit(check.threshold, percent=percent),
    )
    if reaches(value, check.threshold):
        return (
            f"{name} is {shown}, but {check.estimate.n:,} items did not show that it is surely {floor} or "
            "more"
        )
    return f"{name} is {shown}, under {floor}"


def awaits_criteria(result: Calibration) -> bool:
    """Every criterion that was calibrated has a graduate, but others have had no judge yet."""
    parts = result.by_criterion.values()
    return result.outcome is Outcome.UNDECIDED and all(part.outcome is Outcome.GRADUATED for part in parts)


def people_are_the_limit(part: CriterionResult) -> bool:
    """The people miss a floor among themselves, and no judge cleared it."""
    if not part.ceiling or part.outcome is not Outcome.NOT_GRADUATED:
        return False
    found = ((part.ceiling.agreement, part.thresholds.agreement), (part.ceiling.alpha, part.thresholds.alpha))
    return any(floor and e.value is not None and not reaches(e.value, floor) for e, floor in found)


def _of_judge(name: str, judge: JudgeResult, result: Calibration, criterion: str | None) -> Iterator[str]:
    part = result.by_criterion[criterion]
    if judge.outcome is Outcome.UNDECIDED:
        yield f"{name} is undecided: add about {count(judge.more_items or 0, 'item')}."
        yield from filter(None, [judge.detail])
    elif not judge.is_decided:
        yield f"{judge.detail or name + ' was not measured.'} ({', '.join(judge.reasons)})"
        yield from (f"Cause: {cause}" for cause in result.causes.get(name, ()))
    else:
        yield from (_decision if judge.role is Role.DECIDED else _watched)(name, judge, part)
        yield from _since(judge)
        yield from figures.habits(judge, part, criterion)
    if judge.judges_itself:
        yield "It is judging itself."
    if judge.post_hoc:
        yield f"Post hoc: {'; '.join(_POST_HOC[reason] for reason in judge.post_hoc_reasons)}."
    elif judge.free_look:
        yield "It was not registered, and is the one unregistered judge that may be tested on these items."
    if judge.verdicts_from and not (result.is_recheck or result.round) and judge.verdicts_from < result.at:
        yield f"Its verdicts are reused: the oldest is from {judge.verdicts_from:%Y-%m-%d %H:%M} UTC."
    if judge.usage.calls or judge.usage.cached:
        yield f"Cost: {cost(judge.usage)}."


def _decision(name: str, judge: JudgeResult, part: CriterionResult) -> Iterator[str]:
    failed = [check for check in judge.checks if not check.passed]
    causes = [shortfall(check, part.thresholds_of(judge)) for check in failed if check.family is None]
    if families := [check.family for check in failed if check.family is not None]:
        causes.append(f"it falls short in {count(len(families), 'family', 'families')} ({some(families)})")
    if judge.outcome is Outcome.GRADUATED or (judge.passed and not judge.recheck):
        on = f" on {rounds_in_words(judge.measured_on)}" * (judge.rounds != (None,))
        yield f"{name} passed every check{on}."
    elif judge.recheck:
        yield f"{name} has lost its standing ({', '.join(judge.reasons)})."
    else:
        yield f"{name} did not graduate: {'; '.join(causes or judge.reasons)}."
    if again := judge.recheck:
        change = "it has drifted, which is final for this identity" if again.drifted else "no sign of drift"
        yield (
            f"Asked again, it got {again.wrong_now:,} of {again.n:,} wrong, against {again.wrong_then:,} "
            f"before: {change}."
        )
    if judge.decided_in:
        yield f"It was decided in {short_id(judge.decided_in)}, and stays so."
    if judge.settled is False and not (part.thresholds_of(judge).max_items or judge.replaces):
        yield _unsettled(judge, failed)
    if judge.faults:
        yield f"{count(judge.faults, 'fault was', 'faults were')} tolerated, and counted as wrong."


def _watched(name: str, judge: JudgeResult, _: CriterionResult) -> Iterator[str]:
    where = (
        f"{rounds_in_words(judge.measured_on)} ({count(judge.agreement.n if judge.agreement else 0, 'item')})"
    )
    if judge.role is Role.INFORMED:
        yield (
            f"{name} did not pass ({', '.join(judge.reasons)}), and that is final. Its figures on {where} "
            f"are for information."
        )
    else:
        yield f"{name} graduated earlier, and has been measured since on {where}."


def _since(judge: JudgeResult) -> Iterator[str]:
    """What later rounds, corrections and a change of model add."""
    if (old := judge.replaces) and old.difference:
        sure = (
            "The result is settled"
            if judge.settled
            else "The result is not settled: with other items it could have gone the other way"
        )
        yield (
            f"It replaces {old.model}, and was measured on that model's items: the change in agreement is "
            f"{interval(old.difference, percent=True)}. {sure}."
        )
    if (dip := judge.watch) and Reason.FELL_BELOW_FLOOR in judge.reasons:
        yield f"{dipped(dip)} That is too far under to be chance, so it has no standing from now on."
    elif dip:
        yield f"{dipped(dip)} So few items can dip like that by chance, so it keeps its standing."
    elif judge.role is Role.WATCHED and judge.outcome is Outcome.GRADUATED:
        yield "It still reaches every threshold."
    ours = {Reason.FELL_BELOW_FLOOR, Reason.JUDGE_DRIFTED, Reason.VERIFIER_KAPPA}
    if (judge.passed or judge.role is Role.WATCHED) and (missed := {*judge.reasons} - ours):
        yield (
            f"But the gold that it graduated on has been corrected since, and on that it falls short "
            f"({some(missed)})."
        )
    if judge.detail:
        yield judge.detail


def _unsettled(judge: JudgeResult, failed: list[Check]) -> str:
    """One failing check settles a failure, but a pass needs all."""
    size = judge.agreement.n if judge.agreement else 0
    # A family's check counts labels in that family, which gets only its share of new ones.
    needs = [
        check.more_labels and round(check.more_labels * (size / check.estimate.n if check.family else 1))
        for check in failed or judge.checks
        if not check.settled
    ]
    known = [need for need in needs if need]
    more = min(known, default=None) if failed else max(known, default=None) if known == needs else None
    amount = f"about {count(more, 'more label')} would settle it" if more else "more labels could change it"
    return f"This is not settled: {amount}, but adding them now makes the result post hoc."


def _raised(part: CriterionResult) -> Iterator[str]:
    registered = part.registered_thresholds or part.thresholds
    changes = [
        f"{NAMES.get(name, name)} from the registered {limit(then, percent=name in RATES)} to "
        f"{limit(now, percent=name in RATES)}"
        for name, then in registered
        if (now := getattr(part.thresholds, name)) != then
    ]
    if changes and part.shows_statistics:
        yield (
            f"This calibration raised {' and '.join(changes)}. Gates go by the latest calibration, so a "
            "judge that misses a raised floor has no standing until it is calibrated again without it."
        )


def _of_people(part: CriterionResult) -> Iterator[str]:
    if part.ceiling:
        limited = " So the floors ask more of a judge than people give: the rubric or the task is the limit."
        yield people.ceiling(part.ceiling) + limited * people_are_the_limit(part)
