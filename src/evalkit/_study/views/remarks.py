"""Why a calibration ended as it did, and what else its figures mean, in sentences."""

from collections.abc import Iterator

from evalkit._judges.verdict import cost
from evalkit._ledger.views import short_id
from evalkit._rendering import people
from evalkit._rendering.blocks import Block, Bullets, Heading
from evalkit._rendering.numbers import in_words, number
from evalkit._rendering.tables import NAMES, RATES, limit, marked
from evalkit._study.calibration.judge_result import JudgeResult, PostHoc, Role
from evalkit._study.calibration.result import Calibration, CriterionResult
from evalkit._study.calibration.rules import Check, Outcome, Reason
from evalkit._study.standing.rules import thinness
from evalkit._study.standing.words import rounds_in_words
from evalkit._study.thresholds import Thresholds
from evalkit._study.views import figures
from evalkit._values.wording import count, some
from evalkit.stats._estimate import reaches

CORRECTED = "Two measures of agreement that allow for luck: 1 is perfect, and 0 is no better than guessing."
_POST_HOC = {
    PostHoc.IDENTITY_NOT_REGISTERED: "this version of the judge was not registered before the items were "
    "labelled, so it could have been tuned to them",
    PostHoc.GOLD_CHANGED: "labels or items changed after the judges' results could be seen",
    PostHoc.ITEMS_USED_BEFORE: "these items had been used before, to try or to test a judge",
    PostHoc.VERDICTS_READ_AGAIN: "verdicts that an earlier release of evalkit misread were replaced after "
    "results had been shown",
    PostHoc.ANNOTATOR_WITHDRAWN: "it passes only because an annotator was withdrawn after results were shown",
    PostHoc.TOO_MANY_SUCCESSORS: "more than three new models were tried for each round of labels, so one may "
    "pass by luck",
}
# How many judges, or criteria, a first screen has room for.
_ROOM = 3


def why(result: Calibration) -> list[str]:
    if result.details:
        return [*result.details]
    said = []
    for criterion, part in [*result.worst_first.items()][:_ROOM]:
        on = f"{marked(part.outcome).tone.mark}On {criterion} ({part.question}): " if criterion else ""
        own = [*_of_the_labels(part)]
        own += [" ".join(_why(name, judge, part, result)) for name, judge in _on_top(result, part).items()]
        said += [on + " ".join(own)] if on and own else own
    return said


def remarks(result: Calibration) -> list[Block]:
    """All that `why` leaves out."""
    blocks: list[Block] = []
    for place, (criterion, part) in enumerate(result.worst_first.items()):
        said, told = ([], _on_top(result, part)) if place < _ROOM else ([*_of_the_labels(part)], {})
        for name, judge in part.foremost if not part.details else ():
            untold = name not in told and part.outcome is not Outcome.STOP_THE_LINE
            first = _why(name, judge, part, result) if untold else ()
            said.append(" ".join([*first, *_besides(name, judge, result, criterion)]))
        said += [people.ceiling(part.ceiling)] if part.ceiling and not part.people_are_the_limit else []
        if said := [*filter(None, said), *(figures.of_pool(part) if criterion else ())]:
            blocks += [Heading(f"More on {criterion or 'this result'}"), Bullets(said)]
    return blocks


def thin(judge: JudgeResult, part: CriterionResult) -> str | None:
    """In words, if it has just graduated on too few items."""
    is_new = judge.outcome is Outcome.GRADUATED and judge.role is Role.DECIDED
    return thinness(judge.distinct, part.its_scale) if is_new and judge.distinct else None


def shortfall(check: Check, thresholds: Thresholds) -> str:
    """Such as "α is 0.694 (needs 0.7)"."""
    bound, percent = thresholds.decide_on == "lower_bound", check.statistic in RATES
    name = NAMES.get(check.statistic, check.statistic)
    name = f"the low end of the 95% interval of {name}" if bound else name
    if (value := check.estimate.low if bound else check.estimate.value) is None:
        return f"{name} cannot be worked out"
    shown = number(value, percent=percent, threshold=check.threshold)
    needs = f"needs {limit(check.threshold, percent=percent)}"
    if reaches(value, check.threshold):
        needs += f", and {check.estimate.n:,} items are too few to be sure of that"
    return f"{name} is {shown} ({needs})"


def _on_top(result: Calibration, part: CriterionResult) -> dict[str, JudgeResult]:
    """The judges whose reasons are on the first screen."""
    if part.outcome is Outcome.STOP_THE_LINE or (result.criteria and part.people_are_the_limit):
        return {}
    ranked = enumerate(part.foremost[:_ROOM])
    return {name: judge for n, (name, judge) in ranked if not (n and result.criteria) or judge.was_revoked}


def _of_the_labels(part: CriterionResult) -> Iterator[str]:
    if part.verifier and part.stopped_the_line:
        yield (
            f"The verifier {part.verifier.name} contradicts the labels on "
            f"{count(len(part.verifier.wrong), 'item')}: between the two, "
            f"{shortfall(part.verifier.check, part.thresholds)}. Judges that graduated in any study with "
            "this verifier cannot be used in a gate until their study is calibrated again."
        )
    if part.ceiling and part.people_are_the_limit:
        within = f" to within {count(part.tolerance, 'step')}" * bool(part.tolerance)
        yield (
            f"{people.ceiling(part.ceiling, within)} That is less than a judge must reach, so the rubric or "
            "the task is unclear."
        )


def _why(name: str, judge: JudgeResult, part: CriterionResult, result: Calibration) -> Iterator[str]:
    if judge.outcome is Outcome.UNDECIDED:
        yield judge.detail or (
            f"The labels so far do not show for sure whether {name} reaches every threshold. Its statistics "
            "stay hidden until they do, so that they cannot sway the labelling."
        )
    elif not judge.is_decided:
        yield judge.detail or f"{name} was not measured ({', '.join(judge.reasons)})."
        yield from (f"The cause: {cause}" for cause in result.causes.get(name, ()))
    elif again := judge.recheck:
        yield (
            f"Asked again, {name} got {again.wrong_now:,} of {count(again.n, 'item')} wrong, against "
            f"{again.wrong_then:,} when it graduated."
        )
        if again.drifted:
            yield "That is more than chance explains, and it is final for this version of the judge."
        elif judge.was_revoked:
            yield f"It had been ruled out before this recheck ({', '.join(judge.reasons)})."
    else:
        yield from _measured(name, judge, part)
        yield from _since(judge)
        yield from people.hardly_found(name, judge.recall)
        yield from _raised(part)
        if few := thin(judge, part):
            yield f"It was measured on {few} (thin_calibration)."
        yield from _could_be_luck(name, judge, part)
    if judge.post_hoc:
        causes = "; ".join(f"{_POST_HOC[reason]} ({reason})" for reason in judge.post_hoc_reasons)
        yield f"The result is marked post hoc, which means that it may flatter the judge: {causes}."


def _measured(name: str, judge: JudgeResult, part: CriterionResult) -> Iterator[str]:
    assert judge.agreement
    if judge.role is Role.WATCHED and judge.watch:
        yield f"{name} graduated earlier."
        return
    on = f" in {rounds_in_words(judge.measured_on)}" * (judge.rounds != (None,))
    within = f", to within {count(part.tolerance, 'step')} of the scale," * bool(part.tolerance)
    share = number(judge.agreement.value or 0, percent=True, threshold=part.thresholds_of(judge).agreement)
    items = f"{count(judge.agreement.n, 'item')}{on}"
    agrees = f"{name} agrees with the labels{within} on {share} of {items}"
    if judge.pool_shares:
        right = sum(
            sum(row[max(n - part.tolerance, 0) : n + part.tolerance + 1]) for n, row in enumerate(judge.table)
        )
        agrees = (
            f"{name} agrees with the labels{within} on {right:,} of {items}. Weighted to match the "
            f"pool that they were drawn from, that is {share}"
        )
    if judge.role is not Role.DECIDED or judge.passed:
        yield agrees + (", and reaches every threshold." if judge.passed else ".")
        return
    failed = [check for check in judge.checks if not check.passed]
    causes = [shortfall(check, part.thresholds_of(judge)) for check in failed if check.family is None]
    if families := [check for check in failed if check.family is not None]:
        worst = min(families, key=lambda check: (check.estimate.value or 0) - check.threshold)
        kinds = count(len(families), "kind of item", "kinds of item")
        causes.append(
            f"the judge is too weak on {kinds}{', at worst' * (len(families) > 1)} in the family "
            f"{worst.family}, where "
            f"{shortfall(worst, part.thresholds_of(judge))}"
        )
    yield f"{agrees}. It falls short: {'; '.join(causes)}."
    if n := judge.confusion:
        yield (
            f"It passed {n.fp:,} of the {count(n.fp + n.tn, 'item')} labelled fail, and failed {n.fn:,} of "
            f"the {n.fn + n.tp:,} labelled pass."
        )


def _since(judge: JudgeResult) -> Iterator[str]:
    """What later rounds, corrections and a change of model add."""
    if (old := judge.replaces) and old.difference:
        yield (
            f"These are the items on which its old model, {old.model}, graduated, so no new label was "
            f"needed. The new model changes agreement by {in_words(old.difference, percent=True)}."
        )
        if judge.settled:
            yield "The result is settled: the 95% intervals leave no doubt about it."
    if judge.role is Role.INFORMED:
        yield (
            f"These figures are only for information: this version of the judge failed earlier "
            f"({', '.join(judge.reasons)}), and that is final."
        )
    elif dip := judge.watch:
        percent, plain = dip.statistic in RATES, getattr(judge, dip.statistic)
        value, unadjusted = (
            number(e.value or 0, percent=percent, threshold=dip.threshold)
            for e in (dip.estimate, plain or dip.estimate)
        )
        adjusted = ", after allowing for changes in how common each label is" * (value != unadjusted)
        yield (
            f"On the {count(dip.estimate.n, 'new item')} of {rounds_in_words(dip.rounds)}, its "
            f"{NAMES.get(dip.statistic, dip.statistic)} is {value} (needs "
            f"{limit(dip.threshold, percent=percent)}){adjusted}."
        )
        if Reason.FELL_BELOW_FLOOR in judge.reasons:
            yield "That is too low to be chance, and is final for this version of the judge."
        else:
            yield "With so few items, a dip of that size can be chance."
    elif judge.role is Role.WATCHED and judge.outcome is Outcome.GRADUATED:
        yield (
            "It graduated earlier. These items show no fall under a threshold, though a small one could go "
            "unseen."
        )
    if judge.was_revoked and Reason.JUDGE_DRIFTED in judge.reasons:
        yield "But a recheck found that it has drifted, and that is final for this version of the judge."
    ours = {Reason.FELL_BELOW_FLOOR, Reason.JUDGE_DRIFTED, Reason.VERIFIER_KAPPA}
    if judge.was_revoked and (missed := {*judge.reasons} - ours):
        yield (
            "But the labels that it graduated on have since been corrected, and on the corrected labels it "
            f"falls short ({some(missed)})."
        )


def _raised(part: CriterionResult) -> Iterator[str]:
    changes = [
        f"{NAMES.get(name, name)} from the registered {limit(then, percent=name in RATES)} to "
        f"{limit(now, percent=name in RATES)}"
        for name, then in part.registered_thresholds or ()
        if (now := getattr(part.thresholds, name)) != then
    ]
    if changes:
        yield f"This calibration raised the threshold for {' and for '.join(changes)}."


def _besides(name: str, judge: JudgeResult, result: Calibration, criterion: str | None) -> Iterator[str]:
    part = result.by_criterion[criterion]
    if judge.is_decided:
        if result.is_recheck:
            yield f"The statistics of {name} on this page are those of the calibration in which it graduated."
        elif judge.decided_in:
            then = "graduated" if judge.passed or judge.role is Role.WATCHED else "failed"
            yield f"{name} {then} in an earlier calibration, {short_id(judge.decided_in)}."
        else:
            yield from _to_settle(name, judge, part)
        is_on_this_gold = judge.role is Role.DECIDED and judge.measured_on == (result.round,)
        if judge.outcome is Outcome.GRADUATED and part.gold and is_on_this_gold:
            yield f"{name} is {part.gold.claim}."
        if judge.faults:
            yield f"{name} gave no usable verdict on {count(judge.faults, 'item')}, counted as wrong."
        yield from figures.habits(name, judge, part, criterion)
    if judge.judges_itself:
        yield f"{name} is judging itself: its model also wrote some of the outputs."
    if judge.free_look and not judge.post_hoc:
        yield f"{name} is not in the protocol. These items may test one such judge, and this is the one."
    if judge.verdicts_from and not (result.is_recheck or result.round) and judge.verdicts_from < result.at:
        yield (
            f"The verdicts of {name} are reused: the oldest is from {judge.verdicts_from:%Y-%m-%d %H:%M} "
            "UTC. A version of a judge keeps the first verdict that it gave on an item."
        )
    if judge.usage.calls or judge.usage.cached:
        yield f"Cost of {name}: {cost(judge.usage)}."


def _could_be_luck(name: str, judge: JudgeResult, part: CriterionResult) -> Iterator[str]:
    if judge.settled is not False or part.thresholds_of(judge).max_items:
        return
    doubtful = (c for c in judge.checks if not c.settled and c.passed is judge.passed)
    if check := next((c for c in doubtful if c.estimate.value is not None), None):
        percent, where = check.statistic in RATES, f" in the family {check.family}" * bool(check.family)
        yield (
            f"The {'pass' if judge.passed else 'failure'} of {name} could be luck (it is not settled): "
            f"{NAMES.get(check.statistic, check.statistic)}{where} is "
            f"{in_words(check.estimate.model_copy(update={'k': None}), percent=percent)}, and that 95% "
            f"interval includes the threshold of {limit(check.threshold, percent=percent)}."
        )


def _to_settle(name: str, judge: JudgeResult, part: CriterionResult) -> Iterator[str]:
    """One failing check settles a failure, but a pass needs all."""
    is_final = part.thresholds_of(judge).max_items or judge.replaces or part.outcome is Outcome.UNDECIDED
    if judge.settled is not False or is_final:
        return
    size, failed = judge.agreement.n if judge.agreement else 0, [c for c in judge.checks if not c.passed]
    # A family's check counts labels in that family, which gets only its share of new ones.
    needs = [
        check.more_labels and round(check.more_labels * (size / check.estimate.n if check.family else 1))
        for check in failed or judge.checks
        if not check.settled
    ]
    known = [need for need in needs if need]
    if more := min(known, default=None) if failed else max(known, default=None) if known == needs else None:
        yield (
            f"About {count(more, 'more label')} would remove the doubt about {name}. Do not add them to this "
            "round: with the result known, that would mark it post hoc (possibly too flattering)."
        )
