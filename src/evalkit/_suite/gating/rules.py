"""The rules of the gate. Pure: evidence in, reasons and a verdict out.

A reason is one function here. Its name is its code, its decorator gives its verdict, and it yields an
explanation if it applies. Reasons are listed in this order.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING

from evalkit._rendering.numbers import interval, number
from evalkit._rendering.tables import limit
from evalkit._study.standing.rules import Rank
from evalkit._study.standing.words import AMENDED, standing_in_words
from evalkit._suite.gating.evidence import Evidence, JudgeEvidence, Scores
from evalkit._suite.publishing.settings import SuiteSettings
from evalkit._suite.scoring.outcomes import FAILING, CaseOutcome, Difference
from evalkit._values.wording import count, some
from evalkit.stats._estimate import Estimate, reaches

SIGNIFICANCE = 0.05
MOST_WEAKENINGS = 8


class GateVerdict(StrEnum):
    PASS = "pass"
    WARN = "warn"
    FAIL = "fail"


NOTE, WARN, FAIL = GateVerdict
Why = Iterator[str]
_Rule = Callable[[Evidence], Why]
_JudgeRule = Callable[[JudgeEvidence, SuiteSettings], Why]
_RULES: dict[str, tuple[GateVerdict, _Rule]] = {}
# The rules by which a judge fails a gate.
_BARS: list[_JudgeRule] = []


def _reason(verdict: GateVerdict) -> Callable[[_Rule], object]:
    return lambda rule: _RULES.setdefault(rule.__name__, (verdict, rule))


def _of_judge(verdict: GateVerdict) -> Callable[[_JudgeRule], object]:
    def add(rule: _JudgeRule) -> None:
        _RULES[rule.__name__] = verdict, lambda e: (why for j in e._judges for why in rule(j, e.settings))
        _BARS.extend([rule] * (verdict is FAIL))

    return add


def _of_scores(verdict: GateVerdict) -> Callable[[Callable[[Scores, SuiteSettings], Why]], object]:
    """Such a rule holds for the cases that `--base` had too, so that new ones cannot dilute them."""

    def add(rule: Callable[[Scores, SuiteSettings], Why]) -> None:
        def of_both(e: Evidence) -> Why:
            yield from (whys := [*rule(e, e.settings)])
            if e.base and e.base.scores and not whys:
                yield from (
                    f"On the cases that {e.base.ref} had: {why}" for why in rule(e.base.scores, e.settings)
                )

        _RULES[rule.__name__] = verdict, of_both

    return add


@_of_scores(FAIL)
def below_pass_threshold(s: Scores, settings: SuiteSettings) -> Why:
    return _under("The pass rate", s.counts, settings.pass_threshold, settings)


@_of_scores(FAIL)
def check_below_threshold(s: Scores, settings: SuiteSettings) -> Why:
    for name, check in s.checks.items():
        floor = settings.checks[name].pass_threshold or 0
        yield from _under(f"The pass rate of the check {name}", check.counts, floor, settings)


@_of_scores(FAIL)
def family_below_threshold(s: Scores, settings: SuiteSettings) -> Why:
    for name in (name for name in settings.families if name in s.families):
        floor = settings.families[name].pass_threshold
        yield from _under(f"The pass rate of the family {name}", s.families[name].counts, floor, settings)


@_of_scores(FAIL)
def regression(s: Scores, settings: SuiteSettings) -> Why:
    return _drop(s, settings, FAIL)


@_of_scores(FAIL)
def scoring_errors(s: Scores, settings: SuiteSettings) -> Why:
    return _errors(s, settings, tolerated=False)


@_reason(FAIL)
def baseline_unusable(e: Evidence) -> Why:
    if e.baseline_judges and not e.baseline:
        yield _other_judge(e)
    elif e.suite_has_pin is not False and not e.baseline:
        yield (
            "The suite has a baseline, but none for this subject with a case to compare. Check the "
            "subject's spelling; after a change of cases or judge, pin a new run."
        )


@_reason(FAIL)
def rules_weakened(e: Evidence) -> Why:
    if e.base and (found := e.base.weakenings):
        rest = f"; and {len(found) - MOST_WEAKENINGS:,} more" if found[MOST_WEAKENINGS:] else ""
        yield f"Since {e.base.ref}, {'; '.join(found[:MOST_WEAKENINGS])}{rest}."


@_of_judge(FAIL)
def judge_uncalibrated(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.criteria_to_choose:
        yield (
            f"{j.study} has several criteria ({some(j.criteria_to_choose, 20)}), and the suite does not say "
            f"which {j.name} grades, so it was not asked. Set `criterion` in the suite, and publish it."
        )
    elif j.standing is Rank.UNCALIBRATED:
        cause = f"{j.study} has no calibration of" if j.study else "The suite names no study for"
        yield f"{cause} {j.name} as it is now, so it was not asked. A new model or rubric needs calibrating."


@_of_judge(FAIL)
def judge_below_target(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if why := j.fall or j.after_corrections:
        yield f"{j.name} has lost its standing in {j.study}, so it was not asked. {why}"
    elif j.standing not in (Rank.GRADUATED, Rank.UNCALIBRATED):
        lost = (
            f"was revoked by {j.revoked_by}" if j.revoked_by else f"is {standing_in_words(j.standing, j.n)}"
        )
        yield f"The standing of {j.name} in {j.study} {lost}, so it was not asked."
    elif j.under_floors:
        sides = (
            f"{some(j.pass_labels)} from the rest" if j.pass_labels else f"{j.min_rating} and over from less"
        )
        yield (
            f"{j.name} graduated on its scale, but it cannot tell {sides}, so it "
            f"was not asked: cut there, its calibration has {'; '.join(j.under_floors)}."
        )


@_of_judge(FAIL)
def judge_drifted(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.drift and j.drift.drifted:
        yield (
            f"Asked {j.drift.n:,} of the items of {j.study} again, {j.name} got {j.drift.wrong_now:,} "
            f"wrong, where it had {j.drift.wrong_then:,} wrong before. It was not asked about the outputs."
        )


@_of_judge(FAIL)
def drift_unchecked(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.drift and not (j.drift.drifted or j.drift.steady):
        unanswered = (
            f"It gave no verdict on {count(j.drift.faults, 'item')}: run the gate again when it answers."
        )
        too_few = "It was asked too few that it once rightly failed: raise drift_items, or label more."
        yield f"Nothing shows that {j.name} is steady, so it was not asked about the outputs."
        yield unanswered if j.drift.faults else too_few


@_of_judge(FAIL)
def calibration_expired(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    most, days = settings.max_calibration_days, j.days_since_checked
    # A date from a clock that was well ahead would put the expiry off.
    if most and days is not None and not -1 <= days <= most:
        when = f"over {most:g} days ago" if days > 0 else "which lies in the future"
        yield f"{j.name} was last checked in full on {j.checked_at:%Y-%m-%d}, {when}, so it was not asked."


@_of_judge(FAIL)
def ai_gold_not_accepted(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.gold == "ai" and not settings.accept_ai_gold:
        yield f"{j.study} has AI gold. Have a person audit it, or set accept_ai_gold = true."


@_reason(FAIL)
def budget_blocked(e: Evidence) -> Why:
    return _over_budget(e._judges, e.settings)


@_of_judge(WARN)
def no_judge_credential(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if not j.has_credential:
        yield f"The key for {j.name} is not set. Its cases were skipped, and this cannot be a baseline."


@_of_scores(WARN)
def tolerated_errors(s: Scores, settings: SuiteSettings) -> Why:
    return _errors(s, settings, tolerated=True)


@_of_scores(WARN)
def inconclusive_regression(s: Scores, settings: SuiteSettings) -> Why:
    return _drop(s, settings, WARN)


@_of_scores(WARN)
def pass_rate_fell(s: Scores, settings: SuiteSettings) -> Why:
    # Graded scores can hold steady while cases break, as when a score is really a confidence.
    change, most = s.baseline, settings.regression_threshold
    if not (change and change.pass_difference and reaches(change.difference.value, -most)):
        return
    if drop(change.pass_difference, threshold=most, paired=True) is FAIL:
        yield (
            f"The mean score held, but {count(len(change.broke), 'case')} broke and only "
            f"{len(change.fixed):,} were fixed. Check that a failing case gets a low score."
        )


@_reason(WARN)
def baseline_outdated(e: Evidence) -> Why:
    if e.baseline and e.baseline.outdated and e.baseline_judges:
        yield _other_judge(e)
    elif e.baseline and e.baseline.outdated:
        cases = count(e.baseline.outdated, "case")
        yield f"{cases} of the baseline changed or went, and so went uncompared. Pin a new run."
    if e.baseline and e.baseline.edited_plugins:
        yield f"The source of {some(e.baseline.edited_plugins)} is not the baseline's. Pin a new run."


@_reason(WARN)
def baseline_forked(e: Evidence) -> Why:
    if e.baseline and e.baseline.rivals:
        yield f"Two branches each pinned a baseline, and these figures are against {e.baseline.id}."
        for run, change in e.baseline.rivals.items():
            yield f"Against {run}, the difference is {interval(change) if change else 'unknown'}."
        yield "Pin the run that is to count."


@_reason(WARN)
def suite_forked(e: Evidence) -> Why:
    if e.rival_publications:
        yield (
            f"The suite was published on two branches, and this version lacks the changes of "
            f"{some(e.rival_publications)}. Publish the merged cases."
        )


@_of_judge(WARN)
def judge_view_differs(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.view_lacks:
        yield (
            f"{j.name} was calibrated on items with their {' and '.join(j.view_lacks)}, which most of these "
            "lack. It may judge worse without."
        )


@_of_judge(WARN)
def post_hoc_calibration(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.post_hoc:
        yield f"The calibration of {j.name} is post hoc, so it may flatter the judge."


@_of_judge(WARN)
def judge_model_changed(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if (then := j.models_at_calibration) and not set(then).issuperset(j.models_now):
        yield f"The server now names {', '.join(j.models_now)}; at calibration it named {', '.join(then)}."


@_of_judge(WARN)
def judge_data_changed(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.changed_files:
        yield (
            f"{j.name} reads {some(j.changed_files)}, which changed after its calibration, so it may judge "
            "differently now. Undo the change, or check the judge again with --recheck."
        )


@_of_judge(WARN)
def gold_incomplete(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.lost_gold:
        yield f"The study {j.study} vouches for {j.name} on less evidence than it had. {j.lost_gold}"


@_of_judge(WARN)
def judge_failed_elsewhere(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.failed_elsewhere:
        yield (
            f"{j.name} graduated in {j.study}, but has since failed in {j.failed_elsewhere}, a study with "
            f"the same question and rubric."
        )


@_of_judge(WARN)
def thin_calibration(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.thin:
        yield f"{j.name} was measured in {j.study} on {j.thin}. A poor judge can graduate on so few by luck."


@_of_judge(WARN)
def judge_unwatched(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.unwatched:
        yield (
            f"People have labelled {some(j.unwatched)} of {j.study}, and {j.name} has not been measured on "
            f"those labels."
        )


@_of_judge(NOTE)
def round_in_progress(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.round_in_progress:
        yield (
            f"People are still labelling {j.round_in_progress} of {j.study}. {j.name} is to be measured on "
            f"it afterwards."
        )


@_of_judge(NOTE)
def rubric_amended(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.rubric_amended:
        yield f"{j.name} keeps its standing in {j.study} for now. {AMENDED}"


@_of_judge(NOTE)
def family_not_calibrated(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.unknown_families:
        yield (
            f"{j.name} judged cases of families on which {j.study} never tested it: "
            f"{some(j.unknown_families)}."
        )


@_reason(NOTE)
def no_baseline(e: Evidence) -> Why:
    if not (e.suite_has_pin or e.baseline):
        yield "Nothing is pinned, so a regression cannot be seen. Pin a run with `evalkit baseline ID`."


@_of_judge(NOTE)
def ai_gold(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.gold == "ai" and settings.accept_ai_gold:
        yield f"{j.name} is {j.claim}." if j.claim else f"{j.study} has AI gold."


@_of_judge(NOTE)
def alpha_not_gated(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if not j.alpha_gated:
        yield f"{j.study} reports α but does not gate on all of it."


@_of_judge(NOTE)
def verdicts_unbound(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.verdicts_unbound:
        yield "The recorded verdicts name no output, so nothing shows that they are about these."


def drop(difference: Estimate, *, threshold: float, paired: bool) -> GateVerdict:
    """A drop that is too large fails, or warns if it must also be significant and is not."""
    if difference.value is None or reaches(difference.value, -threshold):
        return GateVerdict.PASS
    by_chance = difference.p_value is not None and not reaches(SIGNIFICANCE, difference.p_value)
    return WARN if paired and by_chance else FAIL


def p_value(change: Difference) -> str:
    if change.p_value is None:
        return "p is undefined"
    return "p < 0.001" if change.p_value < 0.001 else f"p = {number(change.p_value, threshold=0.05 + 2e-12)}"


def _other_judge(e: Evidence) -> str:
    return (
        f"The judge has changed since the baseline was scored (by {some(e.baseline_judges)}), so the two "
        f"sets of scores cannot be compared. Score the baseline's own outputs again with `evalkit run`, and "
        f"pin that run with `evalkit baseline ID`."
    )


def _decided(counts: Mapping[CaseOutcome, int], settings: SuiteSettings) -> int:
    """Under checks, a skipped case has passed all but its judge, and counts as if it would pass that too."""
    return sum(counts.values()) - (0 if settings.checks else counts[CaseOutcome.SKIPPED])


def _under(what: str, counts: Mapping[CaseOutcome, int], floor: float, settings: SuiteSettings) -> Why:
    failing, n = sum(counts[outcome] for outcome in FAILING), _decided(counts, settings)
    if failing and not reaches(rate := 1 - failing / n, floor):
        at_best = "at best " * bool(settings.checks and counts[CaseOutcome.SKIPPED])
        shown = number(rate, percent=True, threshold=floor)
        yield f"{what} is {at_best}{shown}, under {limit(floor, percent=True)}."


def _drop(s: Scores, settings: SuiteSettings, verdict: GateVerdict) -> Why:
    most, paired = settings.regression_threshold, settings.regression_test == "paired"
    if (change := s.baseline) and drop(change.difference, threshold=most, paired=paired) is verdict:
        fall = number(change.difference.value or 0, threshold=-most).lstrip("−")
        broke = f": {count(len(change.broke), 'case')} broke" if change.broke else ""
        chance = f" Chance could do that ({p_value(change)})." if verdict is WARN else ""
        yield f"The mean score fell by {fall}, more than the {most:.10g} tolerated{broke}.{chance}"


def _errors(s: Scores, settings: SuiteSettings, *, tolerated: bool) -> Why:
    errors, n, most = s.counts[CaseOutcome.ERROR], _decided(s.counts, settings), settings.max_error_rate
    if errors and reaches(most, errors / n) == tolerated:
        yield (
            f"{errors:,} of {count(n, 'case')} had no output or could not be scored, "
            f"and count as 0. The suite tolerates {limit(most, percent=True)}."
        )


def _over_budget(judges: Iterable[JudgeEvidence], settings: SuiteSettings) -> Why:
    budget, worst = settings.budget_usd, sum(judge.worst_case_usd or 0 for judge in judges)
    if budget is not None and not reaches(budget, worst):
        yield f"Judging could cost up to ${worst:.4f}, over the budget of ${budget:g}, so no call was made."


def may_ask(judges: Sequence[JudgeEvidence], settings: SuiteSettings) -> bool:
    """A gate asks no judge if it fails on any judge's account."""
    barred = any(why for judge in judges for rule in _BARS for why in rule(judge, settings))
    return not (barred or any(_over_budget(judges, settings)))


class GateReason(StrEnum):
    """The code of a rule above."""

    @property
    def verdict(self) -> GateVerdict:
        """What this reason alone makes of a gate."""
        return _RULES[self][0]

    def effect(self, evidence: Evidence) -> GateVerdict:
        """Its verdict in one gate. A judge that only lacks an input or a reference gets a note."""
        lacking = {part for judge in evidence._judges for part in judge.view_lacks}
        return NOTE if self == "judge_view_differs" and lacking <= {"input", "reference"} else self.verdict


if not TYPE_CHECKING:
    GateReason = GateReason("GateReason", {code.upper(): code for code in _RULES})


def decide(evidence: Evidence) -> dict[GateReason, str]:
    """Every reason that applies, with its explanation."""
    found = {reason: dict.fromkeys(_RULES[reason][1](evidence)) for reason in GateReason}
    return {reason: " ".join(why) for reason, why in found.items() if why}


def verdict_of(reasons: Iterable[GateReason], evidence: Evidence) -> GateVerdict:
    return max((reason.effect(evidence) for reason in reasons), key=list(GateVerdict).index, default=NOTE)
