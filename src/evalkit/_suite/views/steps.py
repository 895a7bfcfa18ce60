"""The steps around a gate, as a person reads them."""

import shlex

from evalkit._judges.verdict import cost
from evalkit._ledger.views import where
from evalkit._rendering.blocks import Banner, Block, Bullets, Command, Heading, Listing, Text, Tone, view
from evalkit._rendering.numbers import interval
from evalkit._study.standing.words import standing_in_words
from evalkit._suite.comparing.comparison import Comparison, Pairwise
from evalkit._suite.gating.baseline import Pin
from evalkit._suite.gating.rules import MOST_WEAKENINGS
from evalkit._suite.overriding.override import Override
from evalkit._suite.publishing.publication import Publication
from evalkit._suite.scoring.outcomes import CaseOutcome
from evalkit._suite.views.remedies import MINIMUMS
from evalkit._suite.views.verdict import counts, set_aside, weakenings
from evalkit._values.wording import count, some


@view.register
def _publication(result: Publication) -> list[Block]:
    version = f"version {result.suite_version}, with {count(result.n, 'case')}"
    headline = (
        f"Nothing changed: the suite {result.suite} stays at {version}."
        if result.unchanged
        else f"Published the suite {result.suite}: {version}."
    )
    dropped = f"Columns not used: {', '.join(result.dropped_columns)}." if result.dropped_columns else ""
    written = result.settings.model_dump(exclude_defaults=True)
    settings = "; ".join(
        f"{k} = {', '.join(v) if isinstance(v, dict | tuple) else v}" for k, v in written.items()
    )
    return [
        Banner(headline, Tone.GOOD, dropped),
        Text(f"Settings: {settings}"),
        Text("Commit reports/. To gate a file of outputs (case_id and output) from the system called NAME:"),
        Command(shlex.join(["evalkit", "gate", result.suite, "OUTPUTS", "--subject", "NAME"])),
        *where(result),
    ]


@view.register
def _pin(result: Pin) -> list[Block]:
    headline = f"The baseline of {result.subject} on the suite {result.suite} is {result.run}."
    detail = (
        f"Later gates compare their scores with that run, whose pass rate is {interval(result.pass_rate)}. "
        "Commit reports/, so that CI has the baseline too."
    )
    return [Banner(headline, Tone.GOOD, detail), *where(result)]


@view.register
def _override(result: Override) -> list[Block]:
    limits = [
        "it tests the same subject, on the same version of the suite, against the same baseline",
        "it fails for no new reason and on no new case, and its scores have not fallen further",
        *["it has no further change that could make the gate easier"] * bool(result.weakenings),
        *["the cases that could not be scored have exactly the same outputs"] * result.same_outputs_only,
    ]
    blocks: list[Block] = [
        Banner(
            f"{result.by} overrode the failed gate of {result.subject} on the suite {result.suite}.",
            Tone.WARN,
            f"The gate stays on record as failed. It no longer blocks, up to {result.expires:%Y-%m-%d %H:%M} "
            f"UTC, when the override ends. The reason given: {result.reason}",
        ),
        Text("Commit reports/ and run CI again. Until the override ends, a new gate is let through too if:"),
        Bullets(limits),
        Listing([], [["Gate", result.gate], ["Signed", f"{result.at:%Y-%m-%d %H:%M} UTC"]]),
    ]
    if result.explanations:
        blocks.append(Listing(["Accepted failure", "What happened"], [*result.explanations.items()]))
    if len(result.weakenings) > MOST_WEAKENINGS:
        blocks += [Heading("The accepted changes to the rules"), *weakenings(result.weakenings)]
    # An override of the first release has no explanations.
    failures = result.explanations.keys() or {"regression"}
    if result.accept and "regression" in failures and MINIMUMS.isdisjoint(failures):
        blocks += [
            Text("To accept the lower scores for good, make that gate the baseline:"),
            Command(result.accept),
        ]
    return [*blocks, *where(result)]


def _vouching(pairs: Pairwise) -> str:
    if pairs.standing == "graduated":
        late = " That calibration was not a blind test (it is post hoc), so it may flatter the judge."
        return f"By the calibration {pairs.calibration}, the judge is {pairs.claim}.{late * pairs.post_hoc}"
    cause = (
        f"In {pairs.calibration}, the judge is {standing_in_words(pairs.standing, pairs.n)}."
        if pairs.calibration
        else 'Calibrate the judge in a study with scale = "preference", and name that study in the suite.'
    )
    return f"WARNING: no study shows that this judge prefers the outputs that people prefer. {cause}"


def _difference(result: Comparison) -> tuple[str, str]:
    change = result.difference
    if change.low is None or change.high is None:
        return "No case was scored for both A and B, so they cannot be compared.", ""
    detail = (
        f"On {count(change.n, 'case')}, B's mean score minus A's is {interval(change)} (95% interval). "
        "A is the first file of outputs, and B the second."
    )
    if change.low <= 0 <= change.high:
        return "No clear difference between A and B.", detail
    return f"B is {'better' if change.low > 0 else 'worse'} than A.", detail


@view.register
def _comparison(result: Comparison) -> list[Block]:
    skipped = result.a.counts[CaseOutcome.SKIPPED] + result.b.counts[CaseOutcome.SKIPPED]
    headline, detail = _difference(result)
    sides = (("A", result.a, result.usage_a), ("B", result.b, result.usage_b))
    moved = [["Passed only in A", some(result.broke, 20)], ["Passed only in B", some(result.fixed, 20)]]
    blocks: list[Block] = [
        Banner(headline, Tone.WARN if skipped else Tone.PLAIN, detail),
        Listing(
            ["", "Pass rate [95% interval]", "Mean score", "Cases"],
            [[name, interval(side.pass_rate), interval(side.score), counts(side)] for name, side, _ in sides],
        ),
        Listing([], moved),
        *(Text(f"Judging {name}: {cost(usage)}.") for name, _, usage in sides if usage.calls or usage.cached),
    ]
    by_part = [(f"Check {k}", a.pass_rate, result.checks_b[k].pass_rate) for k, a in result.checks_a.items()]
    if (a := result.trials_a) and (b := result.trials_b):
        by_part += [(f"All of {k} trials pass (pass^{k})", x, b.pass_all[k]) for k, x in a.pass_all.items()]
    if by_part:
        shown = [
            [name, *(interval(r, percent=True) if r else "some outputs were not judged" for r in rates)]
            for name, *rates in by_part
        ]
        blocks.append(Listing(["Pass rate", "A", "B"], shown))
    blocks += set_aside(result.verdicts_differed)
    keyless = "the judge's API key is not set. Set it, and compare again."
    if skipped:
        blocks.append(Text(f"WARNING: the judge's cases were skipped, since {keyless}"))
    if (pairs := result.pairwise) and pairs.position_consistency:
        winners = (
            f"A won {pairs.wins_a}, B won {pairs.wins_b}, {pairs.ties} tied, {pairs.errors} got no answer"
        )
        facts = [
            ["Cases", winners],
            ["Same answer in both orders", interval(pairs.position_consistency)],
            ["Judge calls", cost(pairs.usage)],
        ]
        method = (
            "The judge saw each pair of outputs in both orders. An output wins only if it wins both times."
        )
        blocks += [
            Heading("Which output the judge prefers"),
            Text(method),
            Listing([], facts),
            Text(_vouching(pairs)),
        ]
    elif pairs:
        blocks.append(Text(f"WARNING: the pairwise comparison was skipped, since {keyless}"))
    return [*blocks, *where(result)]
