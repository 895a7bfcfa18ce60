"""A run's or a gate's answer in words: the first screen of its report."""

from collections import defaultdict
from collections.abc import Sequence

from evalkit._rendering.blocks import Banner, Block, Bullets, Folded, Listing, Marked, Rows, Text, Tone
from evalkit._rendering.numbers import in_words, interval, number
from evalkit._rendering.tables import MOST_ROWS, limit
from evalkit._study.standing.rules import Rank
from evalkit._suite.gating.evidence import JudgeEvidence
from evalkit._suite.gating.results import Gate, Measured, Overruling
from evalkit._suite.gating.rules import MOST_WEAKENINGS, GateVerdict
from evalkit._suite.overriding.coverage import failing_reasons
from evalkit._suite.scoring.outcomes import CaseOutcome, Tally
from evalkit._suite.scoring.rows import CheckTally
from evalkit._suite.views.remedies import uncompared
from evalkit._values.wording import count, some

TONES = {GateVerdict.PASS: Tone.GOOD, GateVerdict.WARN: Tone.WARN, GateVerdict.FAIL: Tone.BAD}
_EFFECTS = {
    GateVerdict.PASS: Marked("note", Tone.PLAIN),
    GateVerdict.WARN: Marked("warning", Tone.WARN),
    GateVerdict.FAIL: Marked("failure", Tone.BAD),
}
_MOST_CAUSES = 3
_ENDED = dict(zip(CaseOutcome, ("passed", "failed", "could not be scored", "skipped"), strict=True))
_RANKS = {
    Rank.GRADUATED: " It passed that calibration (it has graduated).",
    Rank.NOT_GRADUATED: " It does not meet that study's thresholds.",
    Rank.UNDECIDED: " That study needs more labels to decide.",
    Rank.REVOKED: " That study no longer approves it.",
}


def counts(tally: Tally | CheckTally) -> str:
    return ", ".join(f"{tally.counts[one]:,} {_ENDED[one]}" for one in CaseOutcome if tally.counts[one])


def about(result: Measured) -> str:
    revision = f" at {result.revision}" if result.revision else ""
    return f"{result.subject}{revision} on the suite {result.suite} (version {result.suite_version})"


def verdicts(recorded: GateVerdict, override: Overruling | None) -> Marked:
    """The recorded verdict beside the effective one, with who and why."""
    if override is None:
        return Marked(recorded, TONES[recorded])
    return Marked(f"{recorded}, but {override.by} let it pass with an override: {override.reason}", Tone.WARN)


def not_checked(result: Measured) -> str:
    if not (skipped := result.counts[CaseOutcome.SKIPPED]):
        return ""
    cases = count(skipped, "case was", "cases were")
    return f"{cases} NOT CHECKED, because the judge could not be used. This says nothing about their outputs."


def in_sum(result: Measured) -> str:
    """How many cases passed, against the suite's minimum and against the baseline."""
    rate, settings, change = result.pass_rate, result.settings, result.baseline
    said = [not_checked(result)]
    if rate.value is not None:
        shown = number(rate.value, percent=True, threshold=settings.pass_threshold)
        required = limit(settings.pass_threshold, percent=True)
        passed = f"{result.counts[CaseOutcome.PASS]:,} of {count(rate.n, 'case')} passed"
        said.append(f"{passed} ({shown}); the suite requires {required}.")
    if change and change.difference.n:
        moved = f"{count(len(change.broke), 'case')} broke and {len(change.fixed):,} got fixed"
        said.append(f"Since the baseline, {moved}.")
    return " ".join(filter(None, said))


def facts(result: Measured) -> dict[str, str | None]:
    settings, scored, corrected = result.settings, sum(result.counts.values()), result.corrected_pass_rate
    sampled = f" (a sample of {scored:,} from {result.suite_size:,})" if scored < result.suite_size else ""
    each = f". A case is tried {settings.trials} times, and passes if {settings.pass_on} of those trials pass"
    figure = f"{in_words(corrected, percent=True)}. " if corrected else ""
    return {
        "Cases": counts(result) + sampled + each * ((settings.trials or 1) > 1),
        "Pass rate [95% interval]": interval(result.pass_rate, threshold=settings.pass_threshold),
        "Corrected pass rate (for information)": figure + (result.corrected_pass_rate_note or ""),
        "Mean score, from 0 to 1": None if result.score.value is None else interval(result.score),
    }


def standing(judge: JudgeEvidence, *, outcome: bool = True) -> str:
    """On whose labels a judge was measured, on how many, and with what `outcome`."""
    who = f"The {judge._judge} ({judge.model})"
    if judge.standing not in _RANKS:
        return f"{who} has not been calibrated for this suite."
    labels = "labelled by people" if judge.gold == "human" else "labelled wholly or partly by models"
    how = f"was measured on {count(judge.n, 'item')} {labels}" if judge.n else "was put up for calibration"
    return f"{who} {how} in the {judge._study}.{_RANKS[judge.standing] * outcome}"


def scored_by(result: Measured, barred: Sequence[JudgeEvidence] = ()) -> list[Block]:
    """A reason has already said what is wrong with a `barred` judge."""
    judges = dict.fromkeys(standing(judge, outcome=judge not in barred) for judge in result._judges)
    errors = defaultdict(list)
    for case in (case for case in result.cases if case.outcome is CaseOutcome.ERROR):
        errors[case.label].append(case.case_id)
    return [
        Text(" ".join(judges) or "Rules or your own scorers checked the outputs. No LLM judge took part."),
        *(Text(f"Not scored ({cause}): {some(ids)}.") for cause, ids in [*errors.items()][:_MOST_CAUSES]),
    ]


def set_aside(differed: int) -> list[Block]:
    text = (
        f"{count(differed, 'recorded verdict')} differed from the judge's earlier verdict on the same case "
        "and output. The earlier verdicts were used, whether they pass or fail, so that asking the judge "
        "again cannot change a result."
    )
    return [Text(text)] if differed else []


def verdict(gate: Gate) -> list[Block]:
    blocks: list[Block] = [_banner(gate)]
    if gate.reasons:
        rows: Rows = [
            [_EFFECTS[reason.effect(gate)], str(reason), gate.explanation(reason)] for reason in gate.reasons
        ]
        blocks.append(Listing(["Effect", "Reason", "What happened"], rows))
    failing = failing_reasons(gate)
    blocks += scored_by(gate, [one for why in failing for one in why.judges(gate._judges, gate.settings)])
    if apart := uncompared(gate):
        text = (
            f"{apart:,} of {count(gate.pass_rate.n, 'scored case')} could not be compared with the baseline."
        )
        detail = (
            f"They{' or their judge' * bool(gate.judge)} are new or changed, so a regression would go unseen."
        )
        blocks.append(Banner(text, Tone.WARN, detail))
    if gate.base and len(found := gate.base.weakenings) > MOST_WEAKENINGS:
        blocks.append(
            Folded(f"All {len(found):,} changes that could make the gate easier", weakenings(found))
        )
    if gate.base and gate.base.suite_version is None:
        text = f"{gate.base.ref} has no suite {gate.suite}, so --base had no earlier rules to compare with."
        blocks.append(Text(text))
    blocks += set_aside(sum(judge.verdicts_differed for judge in gate._judges))
    blocks += [Text(f"The override {cause}") for cause in gate.ignored_overrides]
    if gate.webhook:
        outcome = "was delivered" if gate.webhook.delivered else "was NOT delivered"
        blocks.append(Text(f"News of the regression {outcome} to EVALKIT_WEBHOOK ({gate.webhook.detail})."))
    return blocks


def weakenings(found: Sequence[str]) -> list[Block]:
    rest = [Text(f"The gate's record.json lists all {len(found):,}.")] if len(found) > MOST_ROWS else []
    return [Bullets(found[:MOST_ROWS]), *rest]


def _banner(gate: Gate) -> Banner:
    subject, detail = about(gate), in_sum(gate)
    if override := gate.override:
        return Banner(
            f"The gate failed, but an override lets it pass: {subject}.",
            Tone.WARN,
            f"{detail} An admin, {override.by}, accepted the failure until {override.expires:%Y-%m-%d %H:%M} "
            "UTC, after which it blocks again. "
            + "The override does not cover warnings, which still block under --strict. " * gate._warns
            + f"The admin's reason: {override.reason}",
        )
    if gate.verdict is not GateVerdict.WARN:
        outcome = "The gate failed" if gate.verdict is GateVerdict.FAIL else "The gate passed"
        return Banner(f"{outcome}: {subject}.", TONES[gate.verdict], detail)
    # A report is drawn from the record, which does not know whether --strict was given.
    detail += " A warning blocks the change only if the gate is run with --strict."
    headline = "WARNING: the gate could not check" if not_checked(gate) else "The gate has a warning:"
    return Banner(f"{headline} {subject}.", Tone.WARN, detail)
