"""The rules of the gate. Pure: evidence in, reasons and a verdict out.

A reason is one function here. Its name is its code, its decorator gives its verdict, and it yields an
explanation if it applies. Reasons are listed in this order. Their remedies are in `views/remedies.py`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING

from evalkit._ledger.views import short_id
from evalkit._rendering.numbers import in_words, number
from evalkit._rendering.tables import limit
from evalkit._study.standing.rules import Rank
from evalkit._study.standing.words import AMENDED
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
_JUDGE_RULES: dict[str, _JudgeRule] = {}


def _reason(verdict: GateVerdict) -> Callable[[_Rule], object]:
    return lambda rule: _RULES.setdefault(rule.__name__, (verdict, rule))


def _of_judge(verdict: GateVerdict) -> Callable[[_JudgeRule], object]:
    def add(rule: _JudgeRule) -> None:
        _RULES[rule.__name__] = verdict, lambda e: (why for j in e._judges for why in rule(j, e.settings))
        _JUDGE_RULES[rule.__name__] = rule

    return add


def _of_scores(verdict: GateVerdict) -> Callable[[Callable[[Scores, SuiteSettings], Why]], object]:
    """Such a rule holds for the cases that `--base` had too, so that new ones cannot dilute them."""

    def add(rule: Callable[[Scores, SuiteSettings], Why]) -> None:
        def of_both(e: Evidence) -> Why:
            yield from (whys := [*rule(e, e.settings)])
            if e.base and e.base.scores and not whys:
                yield from (
                    f"Counting only the cases that {e.base.ref} had: {why}"
                    for why in rule(e.base.scores, e.settings)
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
        yield from _under(f'The pass rate of the check "{name}"', check.counts, floor, settings)


@_of_scores(FAIL)
def family_below_threshold(s: Scores, settings: SuiteSettings) -> Why:
    for name in (name for name in settings.families if name in s.families):
        floor = settings.families[name].pass_threshold
        yield from _under(f'The pass rate of the "{name}" cases', s.families[name].counts, floor, settings)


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
        if e.other_subjects:
            yield f"The suite has a baseline for {some(e.other_subjects)}, but none for this --subject."
        else:
            yield "Every case has changed since the baseline was scored."
        yield "So these outputs cannot be compared with a baseline, and a regression would go unseen."


@_reason(FAIL)
def rules_weakened(e: Evidence) -> Why:
    if e.base and (found := e.base.weakenings):
        rest = f"; and {len(found) - MOST_WEAKENINGS:,} more" if found[MOST_WEAKENINGS:] else ""
        listed = "; ".join(found[:MOST_WEAKENINGS])
        yield f"Changes since {e.base.ref} could make this gate easier to pass: {listed}{rest}."


@_of_judge(FAIL)
def judge_uncalibrated(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.criteria_to_choose:
        yield (
            f"The {j._study} has several criteria ({some(j.criteria_to_choose, 20)}), and the suite "
            f"does not say which of them the {j._judge} is to grade."
        )
    elif j.standing is Rank.UNCALIBRATED and j.study:
        yield (
            f"The {j._study} has not measured this version of the {j._judge} against its labels. "
            "Changing a judge's model, rubric or settings makes a new version."
        )
    elif j.standing is Rank.UNCALIBRATED:
        yield f"The suite names no study (a test of a judge against people's labels) for the {j._judge}."


@_of_judge(FAIL)
def judge_below_target(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    lost = f"The {j._judge} passed its calibration in the {j._study}, but can no longer be trusted."
    if why := j.fall or j.after_corrections:
        yield f"{lost} {why}"
    elif j.labels_in_doubt:
        yield (
            f"The labels of the {j._study} disagree with its verifier (an independent check of the same "
            f"items), so they cannot show that the {j._judge} is right."
        )
    elif j.revoked_by:
        yield f"{lost} A recheck found that it now gets more of the study's items wrong."
    elif j.standing is Rank.UNDECIDED:
        yield f"The {j._study} has too few labels so far to tell if the {j._judge} is good enough."
    elif j.standing not in (Rank.GRADUATED, Rank.UNCALIBRATED):
        yield (f"The {j._judge} failed its calibration in the {j._study}: it matches too few labels.")
    elif j.under_floors:
        passing = some(j.pass_labels) if j.pass_labels else f"ratings of {j.min_rating} or more"
        yield (
            f"The {j._judge} passed its calibration on the whole scale, but it is unreliable at telling "
            f"{passing}, which this suite passes, from the rest: {'; '.join(j.under_floors)}."
        )


@_of_judge(FAIL)
def judge_drifted(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.drift and j.drift.drifted:
        yield (
            f"The {j._judge} has got worse since its calibration. Asked again about {j.drift.n:,} "
            f"labelled items of the {j._study}, it got {j.drift.wrong_now:,} wrong. At its calibration "
            f"it got {j.drift.wrong_then:,} of them wrong."
        )


@_of_judge(FAIL)
def drift_unchecked(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.drift and not (j.drift.drifted or j.drift.steady):
        asked = count(j.drift.n + j.drift.faults, "labelled item")
        yield (f"To see if the {j._judge} has changed, the gate asked it again about {asked}.")
        if j.drift.faults:
            yield f"The judge gave no verdict on {j.drift.faults:,} of them, so the gate cannot tell."
        else:
            yield "Too few of them are known bad answers, so a judge that passes all would go unnoticed."


@_of_judge(FAIL)
def calibration_expired(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    most, days = settings.max_calibration_days, j.days_since_checked
    # A date from a clock that was well ahead would put the expiry off.
    if most and days is not None and not -1 <= days <= most:
        yield f"The {j._judge} was last checked against the labels on {j.checked_at:%Y-%m-%d}."
        if days > 0:
            yield f"That is over {most:g} days ago, which is the suite's limit (max_calibration_days)."
        else:
            yield "That date is in the future, so a clock is wrong."


@_of_judge(FAIL)
def ai_gold_not_accepted(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.gold == "ai" and not settings.accept_ai_gold:
        yield f"{_by_models(j)} This suite accepts only labels that people gave or confirmed."


@_reason(FAIL)
def budget_blocked(e: Evidence) -> Why:
    return _over_budget(e._judges, e.settings)


@_of_judge(WARN)
def no_judge_credential(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if not j.has_credential:
        yield f"The {j._judge} needs an API key, and {j.key_variable} is not set in the environment."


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
            f"Since the baseline, {count(len(change.broke), 'case')} broke and {len(change.fixed):,} were "
            "fixed, yet the mean score held. The scorer may be giving high scores to cases that fail."
        )


@_reason(WARN)
def baseline_outdated(e: Evidence) -> Why:
    if e.baseline and e.baseline.outdated and e.baseline_judges:
        yield _other_judge(e)
    elif e.baseline and e.baseline.outdated:
        cases = count(e.baseline.outdated, "case has", "cases have")
        yield f"{cases} been changed or removed since the baseline was scored, and could not be compared."
    if e.baseline and e.baseline.edited_plugins:
        yield (
            f"The code of the scorer {some(e.baseline.edited_plugins)} has been edited since the baseline "
            "was scored, so the two sets of scores may not be comparable."
        )


@_reason(WARN)
def baseline_forked(e: Evidence) -> Why:
    if e.baseline and e.baseline.rivals:
        yield "Two merged git branches each set a baseline."
        yield f"The gate compared with {short_id(e.baseline.id)}, which has the lower scores."
        for run, change in e.baseline.rivals.items():
            moved = in_words(change, percent=False) if change else "unknown"
            yield f"Against {short_id(run)}, the change in mean score is {moved}."


@_reason(WARN)
def suite_forked(e: Evidence) -> Why:
    if e.rival_publications:
        yield (
            "Two merged git branches each published a version of the suite. The gate used one, which lacks "
            f"the changes of the other ({some(map(short_id, e.rival_publications))})."
        )


@_of_judge(WARN)
def judge_view_differs(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.view_lacks:
        yield (
            f"At its calibration, the {j._judge} saw each item's {' and '.join(j.view_lacks)}. Most of "
            "these cases come without that, so the judge may be less accurate here."
        )


@_of_judge(WARN)
def post_hoc_calibration(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.post_hoc:
        yield (
            f"The {j._judge} passed its calibration in the {j._study}, but not in a blind test: the "
            "judge or the labels were chosen after results had been seen. It may be worse than it measured."
        )


@_of_judge(WARN)
def judge_model_changed(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if (then := j.models_at_calibration) and not set(then).issuperset(j.models_now):
        yield (
            f"The server behind the {j._judge} now answers with the model {', '.join(j.models_now)}. "
            f"The judge was calibrated with {', '.join(then)}."
        )


@_of_judge(WARN)
def judge_data_changed(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.changed_files:
        yield (
            f"The {j._judge} reads {some(j.changed_files)}, which changed after its calibration, so it "
            "may judge differently now."
        )


@_of_judge(WARN)
def gold_incomplete(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.lost_gold:
        yield f"The {j._study} has less evidence for the {j._judge} than it had. {j.lost_gold}"


@_of_judge(WARN)
def judge_failed_elsewhere(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.failed_elsewhere:
        yield (
            f"The {j._judge} passed its calibration in the {j._study}, but has since failed in the "
            f'study "{j.failed_elsewhere}", which has the same question and rubric.'
        )


@_of_judge(WARN)
def thin_calibration(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.thin:
        yield f"The {j._study} measured the {j._judge} on {j.thin}. A poor judge could pass by luck."


@_of_judge(WARN)
def judge_unwatched(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.unwatched:
        yield (
            f"The {j._study} has newer labels, in {some(j.unwatched)}, that the {j._judge} has not "
            "been measured against. They might show that it has got worse."
        )


@_of_judge(NOTE)
def round_in_progress(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.round_in_progress:
        yield (
            f"The {j._study} has new items, in {j.round_in_progress}, that are still being labelled. "
            f"The {j._judge} has yet to be measured on them."
        )


@_of_judge(NOTE)
def rubric_amended(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.rubric_amended:
        yield f"The {j._judge} relies on its earlier calibration in the {j._study}. {AMENDED}"


@_of_judge(NOTE)
def family_not_calibrated(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.unknown_families:
        yield (
            f"The {j._judge} scored kinds of case (the `family` column) on which the {j._study} "
            f"never tested it: {some(j.unknown_families)}."
        )


@_reason(NOTE)
def no_baseline(e: Evidence) -> Why:
    if not (e.suite_has_pin or e.baseline):
        yield "The suite has no baseline (an earlier run to compare with), so a regression would go unseen."


@_of_judge(NOTE)
def ai_gold(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.gold == "ai" and settings.accept_ai_gold:
        yield f"{_by_models(j)} This suite accepts that (accept_ai_gold)."


@_of_judge(NOTE)
def alpha_not_gated(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if not j.alpha_gated:
        yield (
            f"The {j._study} switched off a threshold for Krippendorff's α (agreement beyond chance), "
            f"so the {j._judge} passed an easier calibration than usual."
        )


@_of_judge(NOTE)
def verdicts_unbound(j: JudgeEvidence, settings: SuiteSettings) -> Why:
    if j.verdicts_unbound:
        yield "The verdicts file does not say which outputs were judged, so it could be about older outputs."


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
        "sets of scores cannot be compared."
    )


def _by_models(j: JudgeEvidence) -> str:
    return f"The {j._judge} was measured against labels that models made, in the {j._study}."


def _decided(counts: Mapping[CaseOutcome, int], settings: SuiteSettings) -> int:
    """Under checks, a skipped case has passed all but its judge, and counts as if it would pass that too."""
    return sum(counts.values()) - (0 if settings.checks else counts[CaseOutcome.SKIPPED])


def _under(what: str, counts: Mapping[CaseOutcome, int], floor: float, settings: SuiteSettings) -> Why:
    failing, n = sum(counts[outcome] for outcome in FAILING), _decided(counts, settings)
    if failing and not reaches(rate := 1 - failing / n, floor):
        at_best = "at best " * bool(settings.checks and counts[CaseOutcome.SKIPPED])
        shown = number(rate, percent=True, threshold=floor)
        yield f"{what} is {at_best}{shown}, under the required {limit(floor, percent=True)}."


def _drop(s: Scores, settings: SuiteSettings, verdict: GateVerdict) -> Why:
    most, paired = settings.regression_threshold, settings.regression_test == "paired"
    if (change := s.baseline) and drop(change.difference, threshold=most, paired=paired) is verdict:
        fall = number(change.difference.value or 0, threshold=-most).lstrip("−")
        yield f"The mean score fell by {fall} from the baseline, and the suite allows a drop of {most:.10g}."
        if change.broke:
            yield f"In all, {count(len(change.broke), 'case')} broke (passed in the baseline, but not now)."
        if verdict is WARN:
            yield f"The drop could be chance ({p_value(change)}), so it is only a warning."


def _errors(s: Scores, settings: SuiteSettings, *, tolerated: bool) -> Why:
    errors, n, most = s.counts[CaseOutcome.ERROR], _decided(s.counts, settings), settings.max_error_rate
    if errors and reaches(most, errors / n) == tolerated:
        allowed = f"up to {limit(most, percent=True)}" if most else "none"
        yield (
            f"{errors:,} of {count(n, 'case')} could not be scored. Such cases count as not passed, and the "
            f"suite allows {allowed} (max_error_rate)."
        )


def _over_budget(judges: Iterable[JudgeEvidence], settings: SuiteSettings) -> Why:
    budget, worst = settings.budget_usd, sum(judge.worst_case_usd or 0 for judge in judges)
    if budget is not None and not reaches(budget, worst):
        yield f"Judging could cost up to ${worst:.4f}, which is over the suite's budget of ${budget:g}."


def may_ask(judges: Sequence[JudgeEvidence], settings: SuiteSettings) -> bool:
    """A gate asks no judge if it fails on any judge's account."""
    barred = any(reason.verdict is FAIL and reason.judges(judges, settings) for reason in GateReason)
    return not (barred or any(_over_budget(judges, settings)))


class GateReason(StrEnum):
    """The code of a rule above."""

    @property
    def verdict(self) -> GateVerdict:
        """What this reason alone makes of a gate."""
        return _RULES[self][0]

    def judges(self, judges: Iterable[JudgeEvidence], settings: SuiteSettings) -> list[JudgeEvidence]:
        """Those of the judges that give this reason."""
        rule = _JUDGE_RULES.get(self)
        return [judge for judge in judges if rule and any(rule(judge, settings))]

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
