"""A run's or a gate's answer in words: the first screen of its report."""

from evalkit._study.calibration.standing import Rank
from evalkit._suite.outcomes import CaseOutcome, Difference, Tally
from evalkit._suite.results import Gate, Measured, Overruling
from evalkit._suite.rules import GateReason, GateVerdict, JudgeEvidence
from evalkit._views.blocks import Banner, Block, Listing, Marked, Rows, Text, Tone
from evalkit._views.numbers import interval, number
from evalkit._wording import count

TONES = {GateVerdict.PASS: Tone.GOOD, GateVerdict.WARN: Tone.WARN, GateVerdict.FAIL: Tone.BAD}
_WEIGHTS = {
    GateVerdict.PASS: Marked("note", Tone.PLAIN),
    GateVerdict.WARN: Marked("warns", Tone.WARN),
    GateVerdict.FAIL: Marked("fails", Tone.BAD),
}


def counts(tally: Tally) -> str:
    return ", ".join(f"{tally.counts[outcome]:,} {outcome}" for outcome in CaseOutcome)


def p_value(change: Difference) -> str:
    if change.p_value is None:
        return "undefined"
    return "< 0.001" if change.p_value < 0.001 else number(change.p_value, threshold=0.05 + 2e-12)


def about(result: Measured) -> str:
    revision = f" at {result.revision}" if result.revision else ""
    return f"{result.subject}{revision} on {result.suite}, version {result.suite_version}"


def verdicts(recorded: GateVerdict, override: Overruling | None) -> Marked:
    """The recorded verdict beside the effective one, with who and why."""
    if override is None:
        return Marked(recorded, TONES[recorded])
    return Marked(f"{recorded} as recorded, pass by override of {override.by}: {override.reason}", Tone.WARN)


def figures(result: Measured) -> Listing:
    settings, scored = result.settings, sum(result.counts.values())
    sampled = f" (a sample of {scored:,} from {result.suite_size:,})" if scored < result.suite_size else ""
    rate = interval(result.pass_rate, threshold=settings.pass_threshold)
    facts = [
        ["Pass rate", f"{rate}; threshold {settings.pass_threshold * 100:.10g}%"],
        ["Mean score", interval(result.score)],
        ["Cases", counts(result) + sampled],
    ]
    if result.corrected_pass_rate:
        corrected = interval(result.corrected_pass_rate, percent=True)
        facts.insert(1, ["Corrected pass rate", f"{corrected}. {result.corrected_pass_rate_note}"])
    if change := result.baseline:
        moved = interval(change.difference, threshold=-settings.regression_threshold)
        facts.append(
            [
                "Against the baseline",
                f"{moved} on {count(change.difference.n, 'shared case')}; "
                f"{len(change.broke):,} broke, {len(change.fixed):,} fixed; p {_equals(p_value(change))}",
            ]
        )
    return Listing([], facts)


def _equals(text: str) -> str:
    return text if text.startswith("<") else f"= {text}"


def verdict(gate: Gate) -> list[Block]:
    blocks: list[Block] = [_banner(gate)]
    skipped = gate.counts[CaseOutcome.SKIPPED]
    if gate.override and skipped:
        blocks.append(Banner(f"WARNING: {count(skipped, 'case was', 'cases were')} NOT CHECKED.", Tone.WARN))
    if gate.baseline and (apart := gate.pass_rate.n - gate.baseline.difference.n):
        text = (
            f"{apart:,} of {count(gate.pass_rate.n, 'scored case')} could not be compared with the baseline."
        )
        detail = "They or their judge are new or changed, so a regression in them goes unseen. Pin a new run."
        blocks.append(Banner(text, Tone.WARN, detail))
    if gate.reasons:
        rows: Rows = [
            [_WEIGHTS[reason.verdict], str(reason), explanation(reason, gate)] for reason in gate.reasons
        ]
        blocks.append(Listing(["Effect", "Reason", "What it means"], rows))
    blocks += [Text(f"Override {cause}") for cause in gate.ignored_overrides]
    if gate.webhook:
        outcome = "was delivered" if gate.webhook.delivered else "was NOT delivered"
        blocks.append(Text(f"The finding {outcome} to the webhook ({gate.webhook.detail})."))
    return blocks


def _banner(gate: Gate) -> Banner:
    subject = about(gate)
    if override := gate.override:
        return Banner(
            f"Passed by override: {subject}.",
            Tone.WARN,
            f"Recorded verdict: fail. Effective verdict: pass, until {override.expires:%Y-%m-%d %H:%M} UTC. "
            + ("Under --strict, its warning still blocks. " if gate._warns else "")
            + f"Signed by {override.by}: {override.reason}",
        )
    both = f"Recorded and effective verdict: {gate.verdict}."
    if gate.verdict is GateVerdict.FAIL:
        return Banner(f"The gate failed: {subject}.", Tone.BAD, both)
    if gate.verdict is GateVerdict.PASS:
        return Banner(f"The gate passed: {subject}.", Tone.GOOD, both)
    # A report is drawn from the record, which does not know whether --strict was given.
    both += " It blocks only under --strict."
    if GateReason.NO_JUDGE_CREDENTIAL in gate.reasons:
        skipped = count(gate.counts[CaseOutcome.SKIPPED], "case was", "cases were")
        return Banner(
            f"WARNING: the judge has no credential, so {skipped} NOT CHECKED: {subject}.", Tone.WARN, both
        )
    return Banner(f"The gate has a warning: {subject}.", Tone.WARN, both)


def explanation(reason: GateReason, gate: Gate) -> str:
    settings, change = gate.settings, gate.baseline
    match reason:
        case GateReason.BELOW_PASS_THRESHOLD:
            rate = number(gate.pass_rate.value or 0, percent=True, threshold=settings.pass_threshold)
            return f"The pass rate is {rate}, under {settings.pass_threshold * 100:.10g}%."
        case GateReason.REGRESSION | GateReason.INCONCLUSIVE_REGRESSION if change:
            drop = number(change.difference.value or 0, threshold=-settings.regression_threshold).lstrip("−")
            chance = (
                "" if reason is GateReason.REGRESSION else f" Chance could do that (p = {p_value(change)})."
            )
            return (
                f"The mean score fell by {drop}, more than the "
                f"{settings.regression_threshold:.10g} tolerated: "
                f"{count(len(change.broke), 'case')} broke.{chance}"
            )
        case GateReason.PASS_RATE_FELL if change:
            return (
                f"The mean score held, but {count(len(change.broke), 'case')} broke and only "
                f"{len(change.fixed):,} were fixed. Check that a failing case gets a low score."
            )
        case GateReason.SCORING_ERRORS | GateReason.TOLERATED_ERRORS:
            return (
                f"{gate.counts[CaseOutcome.ERROR]:,} of {count(gate.pass_rate.n, 'case')} "
                "had no output or could not "
                f"be scored, and count as 0. The suite tolerates {settings.max_error_rate * 100:.10g}%."
            )
        case GateReason.BASELINE_UNUSABLE:
            return (
                "The suite has a baseline, but none for this subject with a case to compare. Check the "
                "subject's spelling; after a change of cases or judge, pin a new run."
            )
        case GateReason.NO_BASELINE:
            return "Nothing is pinned, so a regression cannot be seen. Pin a run with `evalkit baseline ID`."
    return _about_the_judge(gate.judge, gate)[reason] if gate.judge else ""


def _about_the_judge(judge: JudgeEvidence, gate: Gate) -> dict[GateReason, str]:
    name, study = judge.name, judge.study
    lost = f"was revoked by {judge.revoked_by}" if judge.standing is Rank.REVOKED else "is not graduated"
    unvouched = (
        f"{study} has no calibration of {name} as it is now"
        if study
        else f"The suite names no study for {name}"
    )
    return {
        GateReason.JUDGE_UNCALIBRATED: (
            f"{unvouched}, so it was not asked. A new model or rubric needs a new calibration."
        ),
        GateReason.JUDGE_BELOW_TARGET: f"The standing of {name} in {study} {lost}, so it was not asked.",
        GateReason.AI_GOLD_NOT_ACCEPTED: (
            f"{study} has AI gold. Have a person audit it, or set accept_ai_gold = true."
        ),
        GateReason.BUDGET_BLOCKED: f"Judging could cost up to ${judge.worst_case_usd or 0:.4f}, "
        "over the budget of "
        f"${gate.settings.budget_usd or 0:g}, so no call was made.",
        GateReason.NO_JUDGE_CREDENTIAL: (
            f"The key for {name} is not set. Its cases were skipped, and this cannot be a baseline."
        ),
        GateReason.POST_HOC_CALIBRATION: f"The calibration of {name} is post hoc, so it may flatter the judge.",
        GateReason.JUDGE_MODEL_CHANGED: f"The server now names {', '.join(judge.models_now)}; "
        "at calibration it named "
        f"{', '.join(judge.models_at_calibration)}.",
        GateReason.AI_GOLD: f"{name} is {judge.claim}." if judge.claim else f"{study} has AI gold.",
        GateReason.ALPHA_NOT_GATED: f"{study} reports α but does not gate on all of it.",
        GateReason.VERDICTS_UNBOUND: (
            "The recorded verdicts name no output, so nothing shows that they are about these."
        ),
    }
