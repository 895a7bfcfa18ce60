"""The steps around a gate, as a person reads them."""

from evalkit._judges.verdict import cost
from evalkit._ledger.views import where
from evalkit._rendering.blocks import Banner, Block, Command, Heading, Listing, Text, Tone, view
from evalkit._rendering.numbers import interval
from evalkit._study.standing.words import standing_in_words
from evalkit._suite.comparing.comparison import Comparison, Pairwise
from evalkit._suite.gating.baseline import Pin
from evalkit._suite.gating.rules import MOST_WEAKENINGS, p_value
from evalkit._suite.overriding.override import Override
from evalkit._suite.publishing.publication import Publication
from evalkit._suite.scoring.outcomes import CaseOutcome
from evalkit._suite.views.verdict import counts, set_aside, weakenings
from evalkit._values.wording import count, some


@view.register
def _publication(result: Publication) -> list[Block]:
    version = f"version {result.suite_version}, with {count(result.n, 'case')}"
    headline = (
        f"Nothing changed: {result.suite} stays at {version}."
        if result.unchanged
        else f"Published {result.suite}: {version}."
    )
    dropped = f"Columns not used: {', '.join(result.dropped_columns)}." if result.dropped_columns else ""
    written = result.settings.model_dump(exclude_defaults=True)
    settings = ", ".join(f"{k} {' + '.join(v) if isinstance(v, dict) else v}" for k, v in written.items())
    return [Banner(headline, Tone.GOOD, dropped), Text(f"Settings: {settings}"), *where(result)]


@view.register
def _pin(result: Pin) -> list[Block]:
    headline = f"The baseline of {result.subject} on {result.suite} is {result.run}."
    detail = f"Pass rate {interval(result.pass_rate)}. Commit both records, so that CI sees them."
    return [Banner(headline, Tone.GOOD, detail), *where(result)]


@view.register
def _override(result: Override) -> list[Block]:
    later = (
        "the same outputs, since cases went unscored" if result.same_outputs_only else "no new failing case"
    )
    blocks: list[Block] = [
        Banner(
            f"{result.by} overrode the failed gate of {result.subject} on {result.suite}: {result.reason}",
            Tone.WARN,
            f"Its recorded verdict stays fail. Until {result.expires:%Y-%m-%d %H:%M} UTC it passes, as "
            f"does a later gate of the same version and baseline with no new reason or weakening, "
            f"and {later}.",
        ),
        Listing([], [["Gate", result.gate], ["Signed", f"{result.at:%Y-%m-%d %H:%M} UTC"]]),
    ]
    if result.explanations:
        blocks.append(Listing(["It answers", "Why the gate failed"], [*result.explanations.items()]))
    if len(result.weakenings) > MOST_WEAKENINGS:
        blocks += [Heading("The weakenings that it accepts"), *weakenings(result.weakenings)]
    if not result.accept:
        blocks.append(Text("Some of its cases were not scored, so it cannot be a baseline."))
    elif "regression" in result.explanations or not result.explanations:
        blocks += [
            Text("To accept the change for good (the pass threshold still applies):"),
            Command(result.accept),
        ]
    return [*blocks, *where(result)]


def _vouching(pairs: Pairwise) -> str:
    if pairs.standing == "graduated":
        return f"The judge is {pairs.claim}, by {pairs.calibration}{', which is post hoc' * pairs.post_hoc}."
    cause = f"by {pairs.calibration}, its standing is {standing_in_words(pairs.standing, pairs.n)}"
    cause = (
        cause if pairs.calibration else "the suite names no preference study that has calibrated its judge"
    )
    return f"WARNING: no study vouches for these preferences: {cause}."


@view.register
def _comparison(result: Comparison) -> list[Block]:
    change, skipped = (
        result.difference,
        result.a.counts[CaseOutcome.SKIPPED] + result.b.counts[CaseOutcome.SKIPPED],
    )
    if change.low is None or change.high is None:
        headline = "No case was scored on both sides."
    else:
        headline = (
            "B is better than A."
            if change.low > 0
            else "B is worse than A."
            if change.high < 0
            else "No clear difference."
        )
    detail = (
        f"B less A: {interval(change)} on {count(change.n, 'case')}. For a drop, one-sided {p_value(result)}."
    )
    sides = (("A", result.a, result.usage_a), ("B", result.b, result.usage_b))
    blocks: list[Block] = [
        Banner(headline, Tone.WARN if skipped else Tone.PLAIN, detail),
        Listing(
            ["", "Pass rate", "Mean score", "Cases"],
            [[name, interval(side.pass_rate), interval(side.score), counts(side)] for name, side, _ in sides],
        ),
        Listing([], [["Broke in B", some(result.broke, 20)], ["Fixed in B", some(result.fixed, 20)]]),
        *(Text(f"Judging {name}: {cost(usage)}.") for name, _, usage in sides if usage.calls or usage.cached),
    ]
    by_part = [(f"Check {k}", a.pass_rate, result.checks_b[k].pass_rate) for k, a in result.checks_a.items()]
    if (a := result.trials_a) and (b := result.trials_b):
        by_part += [(f"pass^{k}", chance, b.pass_all[k]) for k, chance in a.pass_all.items()]
    if by_part:
        shown = [
            [name, *(interval(r, percent=True) if r else "not all asked" for r in rates)]
            for name, *rates in by_part
        ]
        blocks.append(Listing(["", "A", "B"], shown))
    blocks += set_aside(result.verdicts_differed)
    if skipped:
        blocks.append(Text("WARNING: the judge has no credential, so its cases were skipped."))
    if (pairs := result.pairwise) and pairs.position_consistency:
        facts = [
            ["Winners", f"A {pairs.wins_a}, B {pairs.wins_b}, ties {pairs.ties}, errors {pairs.errors}"],
            ["Position consistency", interval(pairs.position_consistency)],
            ["Cost", cost(pairs.usage)],
        ]
        blocks += [
            Heading("Pairwise, in both orders"),
            Text(_vouching(pairs)),
            Listing([], facts),
        ]
    elif pairs:
        blocks.append(Text("WARNING: the pairwise comparison was skipped, as the judge has no credential."))
    return [*blocks, *where(result)]
