"""The sections of a gate's report that follow its verdict, and its shorter forms."""

from collections.abc import Callable, Sequence

from evalkit._suite.outcomes import FAILING, CaseOutcome, CaseResult
from evalkit._suite.results import Gate, Measured, Run
from evalkit._suite.rules import p_value
from evalkit._suite.views.verdict import about, counts, figures, verdict
from evalkit._views.blocks import Banner, Block, Folded, Heading, Listing, Text, Tone, view
from evalkit._views.intervals import Row, intervals
from evalkit._views.numbers import interval
from evalkit._views.records import cost, where
from evalkit._views.tables import listing
from evalkit._wording import count, some


@view.register
def _gate(gate: Gate) -> list[Block]:
    return [*verdict(gate), *_in_brief(gate)]


@view.register
def _run(run: Run) -> list[Block]:
    skipped = run.counts[CaseOutcome.SKIPPED]
    warning = f"WARNING: the judge has no credential, so {count(skipped, 'case was', 'cases were')} skipped."
    return [
        Banner(f"Scored {about(run)}.", Tone.WARN if skipped else Tone.PLAIN, warning if skipped else ""),
        *_in_brief(run),
    ]


def _in_brief(result: Measured) -> list[Block]:
    facts = list(figures(result).rows)
    if result.baseline and result.baseline.broke:
        facts.append(["Broke", some(result.baseline.broke, 10)])
    elif failing := [case.case_id for case in result.cases if case.outcome in FAILING]:
        facts.append(["Not passed", some(failing, 10)])
    if result.judge:
        standing = result.judge.standing.replace("_", " ")
        facts.append(["Judge", f"{result.judge.name}, {standing}; {cost(result.usage)}"])
    return [Listing([], facts), *where(result)]


def summary(gate: Gate) -> list[Block]:
    """For a CI job's page."""
    judged = [Heading("The judge"), *judge(gate)] if gate.judge else []
    grouped = [Heading("By family"), *families(gate)] if gate.families else []
    return [*verdict(gate), figures(gate), *cases(gate), *grouped, *judged, *where(gate)]


def pass_rate(gate: Gate) -> list[Block]:
    if gate.pass_rate.value is None:
        return [Text("Nothing was scored."), figures(gate)]
    overall = Row(
        "All cases", {"": gate.pass_rate}, f"n = {gate.pass_rate.n:,}", gate.settings.pass_threshold
    )
    groups = [
        Row(name, {"": t.pass_rate}, f"n = {t.pass_rate.n:,}", hollow=True)
        for name, t in gate.families.items()
    ]
    plot = intervals(
        "The pass rate, overall and by family",
        [overall],
        groups,
        axis="Pass rate with its 95% interval",
        percent=True,
    )
    return [Listing([], [row for row in figures(gate).rows if row[0] != "Against the baseline"]), plot]


def difference(gate: Gate) -> list[Block]:
    if (change := gate.baseline) is None:
        return [Text("There is no baseline to compare with.")]
    settings = gate.settings
    role = (
        "it must be at most 0.05 for a drop to fail"
        if settings.regression_test == "paired"
        else "it does not decide"
    )
    facts = [
        ["Difference in mean score", interval(change.difference, threshold=-settings.regression_threshold)],
        ["Tolerated drop", f"{settings.regression_threshold:.10g}"],
        ["Paired test, one-sided p", f"{p_value(change)}; {role}"],
        ["Cases compared", f"{change.difference.n:,} of {sum(gate.counts.values()):,}"],
        ["Baseline", change.id],
    ]
    return [Listing([], facts)]


def _case_table(results: Sequence[CaseResult]) -> list[Block]:
    return listing(
        [{"case_id": c.case_id, "outcome": c.outcome, "score": c.score, "why": c.label} for c in results]
    )


def cases(gate: Gate) -> list[Block]:
    broke, fixed = (set(gate.baseline.broke), set(gate.baseline.fixed)) if gate.baseline else (set(), set())
    blocks: list[Block] = []
    for title, ids in (("Broke", broke), ("Fixed", fixed)):
        if ids:
            blocks += [
                Heading(f"{title}: {len(ids):,}"),
                *_case_table([c for c in gate.cases if c.case_id in ids]),
            ]
    if rest := [c for c in gate.cases if c.outcome in FAILING and c.case_id not in broke]:
        title = f"{'Others that' if broke else 'Cases that'} did not pass: {len(rest):,}"
        blocks += [Folded(title, _case_table(rest))] if broke else [Heading(title), *_case_table(rest)]
    return blocks or [Text("No scored case failed.")]


def families(gate: Gate) -> list[Block]:
    worst = sorted(gate.families.items(), key=lambda entry: entry[1].pass_rate.value or 0)
    return listing(
        [
            {"family": name, "pass_rate": t.pass_rate, "mean_score": t.score, "cases": counts(t)}
            for name, t in worst
        ]
    )


def judge(gate: Gate) -> list[Block]:
    if (found := gate.judge) is None:
        return [Text("No judge took part: rules scored every case.")]
    corrected = gate.corrected_pass_rate
    facts = {
        "Judge": f"{found.name} ({found.model}), identity {found.identity}",
        "Standing": found.standing.replace("_", " ") + (f" in {found.study}" if found.study else ""),
        "Claim": found.claim,
        "α": found.alpha and interval(found.alpha),
        "Sensitivity": found.sensitivity and interval(found.sensitivity),
        "Specificity": found.specificity and interval(found.specificity),
        "Corrected pass rate": corrected
        and f"{interval(corrected, percent=True)}, beside a raw {interval(gate.pass_rate)}. "
        f"{gate.corrected_pass_rate_note}",
        "Calibration": found.calibration,
        "Cost": cost(gate.usage),
    }
    return [Listing([], [[name, text] for name, text in facts.items() if text])]


def provenance(gate: Gate) -> list[Block]:
    facts = [
        ["Cost", cost(gate.usage) if gate.judge else "no judge call"],
        ["Record", gate.id],
        [
            "Decided",
            f"{gate.at:%Y-%m-%d %H:%M} UTC. An override made since "
            "is not on this page; the check command shows it.",
        ],
        ["Subject", f"{gate.subject} ({gate.subject_kind}), revision {gate.revision or 'not given'}"],
        ["Suite", f"{gate.suite}, version {gate.suite_version}: {gate.publication}"],
    ]
    return [Listing([], facts)]


SECTIONS: dict[str, Callable[[Gate], list[Block]]] = {
    section.__name__: section
    for section in (verdict, pass_rate, difference, cases, families, judge, provenance)
}
