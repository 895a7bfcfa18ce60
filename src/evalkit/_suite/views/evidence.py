"""The sections of a gate's report that follow its verdict, and its shorter forms."""

from collections.abc import Callable, Mapping

from evalkit._judges.verdict import cost
from evalkit._ledger.views import where
from evalkit._rendering.blocks import Absent, Banner, Block, Folded, Heading, Listing, Text, Tone, view
from evalkit._rendering.numbers import interval
from evalkit._rendering.tables import Table, listing
from evalkit._suite.gating.evidence import JudgeEvidence
from evalkit._suite.gating.results import Gate, Measured, Run
from evalkit._suite.gating.rules import GateVerdict, drop, p_value
from evalkit._suite.scoring.outcomes import FAILING, CaseOutcome
from evalkit._suite.views import tables
from evalkit._suite.views.remedies import next_steps
from evalkit._suite.views.tables import TABLES, rates_plot
from evalkit._suite.views.verdict import about, facts, in_sum, scored_by, set_aside, standing, verdict
from evalkit._values.wording import count, some

__all__ = ["SECTIONS", "TABLES", "rates_plot", "summary"]


@view.register
def _gate(gate: Gate) -> list[Block]:
    """In a terminal the last lines are read first, so what to do comes last."""
    return [*verdict(gate), *_in_brief(gate), *_titled("What next", next_steps(gate)), *where(gate)]


@view.register
def _run(run: Run) -> list[Block]:
    keyless = [judge.name for judge in run._judges if not judge.has_credential]
    warning = f" WARNING: the API key of the judge {some(keyless)} is not set. Set it, and run this again."
    return [
        Banner(
            f"Scored {about(run)}.",
            Tone.WARN if keyless else Tone.PLAIN,
            in_sum(run) + warning * bool(keyless),
        ),
        *scored_by(run),
        *set_aside(sum(judge.verdicts_differed for judge in run._judges)),
        *_in_brief(run),
        *where(run),
    ]


def _in_brief(result: Measured) -> list[Block]:
    found = facts(result)
    if (change := result.baseline) and change.difference.n:
        moved = interval(change.difference, threshold=-result.settings.regression_threshold)
        found["Change in mean score from the baseline"] = f"{moved} on {count(change.difference.n, 'case')}"
    if change and change.broke:
        found["Ids of the cases that broke"] = some(change.broke, 10)
    elif failing := [case.case_id for case in result.cases if case.outcome in FAILING]:
        found["Ids of the cases that did not pass"] = some(failing, 10)
    if result.trials:
        k, chance = [*result.trials.pass_all.items()][-1]
        found[f"All {k} trials of a case pass (pass^{k})"] = interval(chance, percent=True)
        found[f"At least one passes (pass@{k})"] = interval(result.trials.pass_any[k], percent=True)
        found["Flaky cases, which both passed and failed"] = f"{len(result.trials.flaky):,}"
    found["Judge calls"] = _calls(result)
    return [_listed(found), *(checks(result) if result.checks else ())]


def _calls(result: Measured) -> str | None:
    if all(judge.recorded for judge in result._judges):
        return "none, as the judge's verdicts come from a file" if result.judge else None
    again = sum(judge.drift.n + judge.drift.faults for judge in result._judges if judge.drift)
    return cost(result.usage) + f"; {again:,} were about the study's items, to test for drift" * bool(again)


def first_screen(gate: Gate) -> list[Block]:
    return [*verdict(gate), *_titled("What next", next_steps(gate))]


def summary(gate: Gate) -> list[Block]:
    """For a CI job's page."""
    return [
        *first_screen(gate),
        *_titled("Pass rate", figures(gate)),
        *_titled("Against the baseline", difference(gate)),
        *cases(gate),
        *_titled("By check", checks(gate)),
        *_titled("Repeated trials", trials(gate)),
        *_titled("By family of cases", families(gate)),
        *_titled("The judge", judge(gate)),
        *([Text(f"Judge calls: {_calls(gate)}")] if gate.judge else ()),
        *where(gate),
    ]


def _titled(title: str, blocks: list[Block]) -> list[Block]:
    return [] if isinstance(blocks[0], Absent) else [Heading(title), *blocks]


def _listed(found: Mapping[str, object]) -> Listing:
    return Listing([], [[name, str(text)] for name, text in found.items() if text])


def _shown(table: Table, otherwise: str = "There are none.") -> list[Block]:
    return listing(table) if table else [Absent(otherwise)]


def figures(gate: Gate) -> list[Block]:
    return [_listed(facts(gate))]


def pass_rate(gate: Gate) -> list[Block]:
    return [*figures(gate), rates_plot(gate)]


def difference(gate: Gate) -> list[Block]:
    if (change := gate.baseline) is None or not change.difference.n:
        return [Absent("No case could be compared with a baseline.")]
    most, paired = gate.settings.regression_threshold, gate.settings.regression_test == "paired"
    is_sure = drop(change.difference, threshold=0, paired=True) is GateVerdict.FAIL
    chance = f"{'Unlikely' if is_sure else 'Yes'} ({p_value(change)})."
    role = (
        "A drop fails the gate only if p is 0.05 or less." if paired else "This does not affect the verdict."
    )
    found = {
        "Change in mean score [95% interval]": interval(change.difference, threshold=-most),
        "Largest drop allowed": f"{most:.10g}",
        "Could the drop be chance?": (change.difference.value or 0) < 0 and f"{chance} {role}",
        "Cases compared": f"{change.difference.n:,} of {sum(gate.counts.values()):,}",
        "Not judged": change.unjudged and f"{count(change.unjudged, 'case')}, in which a drop cannot be seen",
        "Baseline": change.id,
    }
    return [_listed(found)]


def cases(gate: Gate) -> list[Block]:
    broke, falls, fixed, rest = (
        [row | {"check": None, "scorer": None} for row in TABLES[name](gate)]
        for name in ("broke", "falls", "fixed", "failing")
    )
    blocks = [
        *_titled(f"Broke: {len(broke):,}", _shown(broke)),
        *_titled("Largest falls in score", _shown(falls)),
        *_titled(f"Fixed: {len(fixed):,}", _shown(fixed)),
    ]
    if broke and rest:
        blocks.append(Folded(f"Others that did not pass: {len(rest):,}", _shown(rest)))
    else:
        blocks += _titled(f"Cases that did not pass: {len(rest):,}", _shown(rest))
    return blocks or [Text("No scored case failed.")]


def checks(result: Measured) -> list[Block]:
    return [*listing(tables.checks(result)), *unjudged(result)] if result.checks else unjudged(result)


def unjudged(result: Measured) -> list[Block]:
    """Why a judge's check has no pass rate, though the judge was asked."""
    said: list[Block] = [
        Text(
            f"The judge skipped {count(check.counts[CaseOutcome.SKIPPED], 'output')} that had already failed "
            f"another check, so `{name}` has no pass rate. To judge them all, set `pass_threshold` under "
            f"`[checks.{name}]` in the suite's file."
        )
        for name, check in result.checks.items()
        if check.pass_rate is None and not result.counts[CaseOutcome.SKIPPED]
    ]
    return said if result.checks else [Absent("The suite has no checks: each case has one scorer.")]


def trials(gate: Gate) -> list[Block]:
    if not (found := gate.trials):
        return [Absent("Each case has one trial.")]
    flaky = f"{count(len(found.flaky), 'case')} both passed and failed: {some(found.flaky, 30)}."
    return [*listing(tables.trials(gate)), *[Text(flaky)] * bool(found.flaky)]


def families(gate: Gate) -> list[Block]:
    return _shown(tables.families(gate), "The cases have no families.")


def judge(gate: Gate) -> list[Block]:
    if gate.judge is None:
        return [Absent("No judge took part: rules scored every case.")]
    judges = gate.judges or {"": gate.judge}
    return [_listed({"Check": name} | _judge(one)) for name, one in judges.items()]


def _judge(found: JudgeEvidence) -> dict[str, object]:
    drift = found.drift
    return {
        "Judge": standing(found),
        "Criterion": found.criterion,
        "Lowest rating that passes": None if found.min_rating is None else str(found.min_rating),
        "What may be claimed": found.claim and f"The judge is {found.claim}.",
        "Agreement beyond chance (α)": found.alpha and interval(found.alpha),
        "Good items that it passed (sensitivity)": found.sensitivity and interval(found.sensitivity),
        "Bad items that it failed (specificity)": found.specificity and interval(found.specificity),
        "Last checked on all the items": found.checked_at and f"{found.checked_at:%Y-%m-%d}",
        "Drift test in this gate": drift
        and f"{drift.wrong_now:,} of {drift.n:,} study items wrong, and {drift.wrong_then:,} at calibration",
        "Id of this version of the judge": found.identity,
        "Calibration": found.calibration,
    }


def provenance(gate: Gate) -> list[Block]:
    later = f"This page is not updated. To see if the gate has been overridden: evalkit check {gate.id}"
    found = {
        "Judge calls": _calls(gate) or "none",
        "Record": gate.id,
        "Decided": f"{gate.at:%Y-%m-%d %H:%M} UTC",
        "Since then": gate.effective_verdict is GateVerdict.FAIL and later,
        "Subject": f"{gate.subject} ({gate.subject_kind}), revision {gate.revision or 'not given'}",
        "Suite": f"{gate.suite}, version {gate.suite_version}: {gate.publication}",
        "Commit given as --base": gate.base and gate.base.commit,
    }
    return [_listed(found)]


_PARTS = (
    figures,
    pass_rate,
    difference,
    cases,
    checks,
    unjudged,
    trials,
    families,
    judge,
    provenance,
    next_steps,
)
SECTIONS: dict[str, Callable[[Gate], list[Block]]] = {"verdict": first_screen} | {
    section.__name__: section for section in _PARTS
}
