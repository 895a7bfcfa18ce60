"""A run's or a gate's answer in words: the first screen of its report."""

from collections.abc import Sequence

from evalkit._rendering.blocks import Banner, Block, Bullets, Folded, Listing, Marked, Rows, Text, Tone
from evalkit._rendering.numbers import interval
from evalkit._rendering.tables import MOST_ROWS, limit
from evalkit._suite.gating.results import Gate, Measured, Overruling
from evalkit._suite.gating.rules import MOST_WEAKENINGS, GateVerdict, p_value
from evalkit._suite.scoring.outcomes import CaseOutcome, Difference, Tally
from evalkit._suite.scoring.rows import CheckTally
from evalkit._values.wording import count

TONES = {GateVerdict.PASS: Tone.GOOD, GateVerdict.WARN: Tone.WARN, GateVerdict.FAIL: Tone.BAD}
_WEIGHTS = {
    GateVerdict.PASS: Marked("note", Tone.PLAIN),
    GateVerdict.WARN: Marked("warns", Tone.WARN),
    GateVerdict.FAIL: Marked("fails", Tone.BAD),
}


def counts(tally: Tally | CheckTally) -> str:
    return ", ".join(f"{tally.counts[outcome]:,} {outcome}" for outcome in CaseOutcome)


def about(result: Measured) -> str:
    revision = f" at {result.revision}" if result.revision else ""
    return f"{result.subject}{revision} on {result.suite}, version {result.suite_version}"


def verdicts(recorded: GateVerdict, override: Overruling | None) -> Marked:
    """The recorded verdict beside the effective one, with who and why."""
    if override is None:
        return Marked(recorded, TONES[recorded])
    return Marked(f"{recorded} as recorded, pass by override of {override.by}: {override.reason}", Tone.WARN)


def facts(result: Measured) -> dict[str, str | None]:
    settings, scored, change = result.settings, sum(result.counts.values()), result.baseline
    sampled = f" (a sample of {scored:,} from {result.suite_size:,})" if scored < result.suite_size else ""
    each = f"; each passes on {settings.pass_on} of {settings.trials} trials" if settings.trials else ""
    rate, corrected = (
        interval(result.pass_rate, threshold=settings.pass_threshold),
        result.corrected_pass_rate,
    )
    figure = f"{interval(corrected, percent=True)}. " if corrected else ""
    return {
        "Pass rate": f"{rate}; threshold {limit(settings.pass_threshold, percent=True)}",
        "Corrected pass rate": figure + (result.corrected_pass_rate_note or ""),
        "Mean score": None if result.score.value is None else interval(result.score),
        "Cases": counts(result) + sampled + each,
        "Against the baseline": _against(change, settings.regression_threshold) if change else None,
    }


def _against(change: Difference, tolerated: float) -> str:
    moved, shared = (
        interval(change.difference, threshold=-tolerated),
        count(change.difference.n, "shared case"),
    )
    return f"{moved} on {shared}; {len(change.broke):,} broke, {len(change.fixed):,} fixed; {p_value(change)}"


def set_aside(differed: int) -> list[Block]:
    text = "differed from the first on the same case and output, which stands."
    return [Text(f"{count(differed, 'recorded verdict')} {text}")] if differed else []


def verdict(gate: Gate) -> list[Block]:
    blocks: list[Block] = [_banner(gate)]
    skipped = gate.counts[CaseOutcome.SKIPPED]
    if gate.override and skipped:
        blocks.append(Banner(f"WARNING: {count(skipped, 'case was', 'cases were')} NOT CHECKED.", Tone.WARN))
    if gate.baseline and (apart := gate.pass_rate.n - gate.baseline.difference.n) > 0:
        text = (
            f"{apart:,} of {count(gate.pass_rate.n, 'scored case')} could not be compared with the baseline."
        )
        detail = "They or their judge are new or changed, so a regression in them goes unseen. Pin a new run."
        blocks.append(Banner(text, Tone.WARN, detail))
    if gate.reasons:
        rows: Rows = [
            [_WEIGHTS[reason.effect(gate)], str(reason), gate.explanation(reason)] for reason in gate.reasons
        ]
        blocks.append(Listing(["Effect", "Reason", "What it means"], rows))
    if gate.base and len(found := gate.base.weakenings) > MOST_WEAKENINGS:
        blocks.append(Folded(f"Weakenings: {len(found):,}", weakenings(found)))
    if gate.base and gate.base.suite_version is None:
        blocks.append(
            Text(f"{gate.base.ref} has no suite {gate.suite}, so there were no rules to compare with.")
        )
    blocks += set_aside(sum(judge.verdicts_differed for judge in gate._judges))
    blocks += [Text(f"Override {cause}") for cause in gate.ignored_overrides]
    if gate.webhook:
        outcome = "was delivered" if gate.webhook.delivered else "was NOT delivered"
        blocks.append(Text(f"The finding {outcome} to the webhook ({gate.webhook.detail})."))
    return blocks


def weakenings(found: Sequence[str]) -> list[Block]:
    rest = [Text(f"The record lists all {len(found):,}.")] if len(found) > MOST_ROWS else []
    return [Bullets(found[:MOST_ROWS]), *rest]


def _banner(gate: Gate) -> Banner:
    subject = about(gate)
    if override := gate.override:
        return Banner(
            f"Passed by override: {subject}.",
            Tone.WARN,
            f"Recorded verdict: fail. The override runs until {override.expires:%Y-%m-%d %H:%M} UTC. "
            + ("Under --strict, its warning still blocks. " if gate._warns else "")
            + f"Signed by {override.by}: {override.reason}",
        )
    recorded = f"Recorded verdict: {gate.verdict}."
    if gate.verdict is GateVerdict.FAIL:
        return Banner(f"The gate failed: {subject}.", Tone.BAD, recorded)
    if gate.verdict is GateVerdict.PASS:
        return Banner(f"The gate passed: {subject}.", Tone.GOOD, recorded)
    # A report is drawn from the record, which does not know whether --strict was given.
    recorded += " It blocks only under --strict."
    if "no_judge_credential" in gate.reasons:
        skipped = count(gate.counts[CaseOutcome.SKIPPED], "case was", "cases were")
        return Banner(
            f"WARNING: the judge has no credential, so {skipped} NOT CHECKED: {subject}.", Tone.WARN, recorded
        )
    return Banner(f"The gate has a warning: {subject}.", Tone.WARN, recorded)
