"""A run's or a gate's answer in words: the first screen of its report."""

from evalkit._suite.outcomes import CaseOutcome, Tally
from evalkit._suite.results import Gate, Measured, Overruling
from evalkit._suite.rules import GateVerdict, p_value
from evalkit._views.blocks import Banner, Block, Listing, Marked, Rows, Text, Tone
from evalkit._views.numbers import interval
from evalkit._wording import count

TONES = {GateVerdict.PASS: Tone.GOOD, GateVerdict.WARN: Tone.WARN, GateVerdict.FAIL: Tone.BAD}
_WEIGHTS = {
    GateVerdict.PASS: Marked("note", Tone.PLAIN),
    GateVerdict.WARN: Marked("warns", Tone.WARN),
    GateVerdict.FAIL: Marked("fails", Tone.BAD),
}


def counts(tally: Tally) -> str:
    return ", ".join(f"{tally.counts[outcome]:,} {outcome}" for outcome in CaseOutcome)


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
                f"{len(change.broke):,} broke, {len(change.fixed):,} fixed; {p_value(change)}",
            ]
        )
    return Listing([], facts)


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
            [_WEIGHTS[reason.verdict], str(reason), gate.explanation(reason)] for reason in gate.reasons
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
    if "no_judge_credential" in gate.reasons:
        skipped = count(gate.counts[CaseOutcome.SKIPPED], "case was", "cases were")
        return Banner(
            f"WARNING: the judge has no credential, so {skipped} NOT CHECKED: {subject}.", Tone.WARN, both
        )
    return Banner(f"The gate has a warning: {subject}.", Tone.WARN, both)
