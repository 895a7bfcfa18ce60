"""The sections of a gate's report that follow its verdict, and its shorter forms."""

import shlex
from collections.abc import Callable, Iterator, Mapping

from evalkit._judges.verdict import cost
from evalkit._ledger.views import where
from evalkit._rendering.blocks import (
    Absent,
    Banner,
    Block,
    Command,
    Folded,
    Heading,
    Listing,
    Text,
    Tone,
    view,
)
from evalkit._rendering.numbers import interval
from evalkit._rendering.tables import Table, listing
from evalkit._study.standing.words import standing_in_words
from evalkit._suite.gating.baseline import can_be_pinned
from evalkit._suite.gating.evidence import JudgeEvidence
from evalkit._suite.gating.results import Gate, Measured, Run
from evalkit._suite.gating.rules import GateVerdict, p_value
from evalkit._suite.scoring.outcomes import FAILING, CaseOutcome
from evalkit._suite.views import tables
from evalkit._suite.views.tables import TABLES, rates_plot
from evalkit._suite.views.verdict import about, facts, set_aside, verdict
from evalkit._values.wording import count, some

__all__ = ["SECTIONS", "TABLES", "rates_plot", "summary"]

_MENDED_BY_A_PIN = {"regression", "inconclusive_regression", "pass_rate_fell"}
_MENDED_BY_A_PIN |= {"baseline_unusable", "baseline_outdated", "baseline_forked"}


@view.register
def _gate(gate: Gate) -> list[Block]:
    return [*verdict(gate), *_in_brief(gate), *_titled("What next", next_steps(gate)), *where(gate)]


@view.register
def _run(run: Run) -> list[Block]:
    uncredentialed = not all(judge.has_credential for judge in run._judges)
    skipped = count(run.counts[CaseOutcome.SKIPPED], "case was", "cases were")
    warning = f"WARNING: the judge has no credential, so {skipped} skipped." if uncredentialed else ""
    banner = Banner(f"Scored {about(run)}.", Tone.WARN if warning else Tone.PLAIN, warning)
    return [
        banner,
        *set_aside(sum(judge.verdicts_differed for judge in run._judges)),
        *_in_brief(run),
        *where(run),
    ]


def _in_brief(result: Measured) -> list[Block]:
    found = facts(result)
    if result.baseline and result.baseline.broke:
        found["Broke"] = some(result.baseline.broke, 10)
    elif failing := [case.case_id for case in result.cases if case.outcome in FAILING]:
        found["Not passed"] = some(failing, 10)
    if result.trials:
        k, chance = [*result.trials.pass_all.items()][-1]
        every, one = (interval(rate, percent=True) for rate in (chance, result.trials.pass_any[k]))
        flaky = count(len(result.trials.flaky), "flaky case")
        found["Trials"] = f"pass^{k} {every}; pass@{k} {one}; {flaky}"
    if result.judge:
        standings = dict.fromkeys(f"{j.name}, {standing_in_words(j.standing, j.n)}" for j in result._judges)
        found["Judge"] = "; ".join([*standings, cost(result.usage)])
    return [_listed(found), *(checks(result) if result.checks else ())]


def summary(gate: Gate) -> list[Block]:
    """For a CI job's page."""
    return [
        *verdict(gate),
        _listed(facts(gate)),
        *_titled("By check", checks(gate)),
        *_titled("Trials", trials(gate)),
        *cases(gate),
        *_titled("By family", families(gate)),
        *_titled("The judge", judge(gate)),
        *([Text(f"Cost: {cost(gate.usage)}")] if gate.judge else ()),
        *_titled("What next", next_steps(gate)),
        *where(gate),
    ]


def _titled(title: str, blocks: list[Block]) -> list[Block]:
    return [] if isinstance(blocks[0], Absent) else [Heading(title), *blocks]


def _listed(found: Mapping[str, object]) -> Listing:
    return Listing([], [[name, str(text)] for name, text in found.items() if text])


def _shown(table: Table, otherwise: str = "There are none.") -> list[Block]:
    return listing(table) if table else [Absent(otherwise)]


def figures(gate: Gate) -> list[Block]:
    return [_listed(facts(gate) | {"Against the baseline": None})]


def pass_rate(gate: Gate) -> list[Block]:
    return [*figures(gate), rates_plot(gate)]


def difference(gate: Gate) -> list[Block]:
    if (change := gate.baseline) is None:
        return [Absent("There is no baseline to compare with.")]
    most, paired = gate.settings.regression_threshold, gate.settings.regression_test == "paired"
    role = "it must be at most 0.05 for a drop to fail" if paired else "it does not decide"
    found = {
        "Difference in mean score": interval(change.difference, threshold=-most),
        "Tolerated drop": f"{most:.10g}",
        "Paired test, one-sided": f"{p_value(change)}; {role}",
        "Cases compared": f"{change.difference.n:,} of {sum(gate.counts.values()):,}",
        "Not judged": change.unjudged and f"{count(change.unjudged, 'case')}, in which a drop cannot be seen",
        "Baseline": change.id,
    }
    return [_listed(found)]


def cases(gate: Gate) -> list[Block]:
    broke, falls, fixed, rest = (TABLES[name](gate) for name in ("broke", "falls", "fixed", "failing"))
    blocks: list[Block] = []
    for title, table in (
        (f"Broke: {len(broke):,}", broke),
        ("Largest falls in score", falls),
        (f"Fixed: {len(fixed):,}", fixed),
    ):
        blocks += _titled(title, _shown(table))
    if broke and rest:
        blocks.append(Folded(f"Others that did not pass: {len(rest):,}", _shown(rest)))
    else:
        blocks += _titled(f"Cases that did not pass: {len(rest):,}", _shown(rest))
    return blocks or [Text("No scored case failed.")]


def checks(result: Measured) -> list[Block]:
    blocks = _shown(tables.checks(result), "The suite has no checks: each case has one scorer.")
    if any(check.pass_rate is None for check in result.checks.values()):
        blocks.append(
            Text("A judge that was not asked of every trial has no rate. A floor of its own has it asked.")
        )
    return blocks


def trials(gate: Gate) -> list[Block]:
    if not (found := gate.trials):
        return [Absent("Each case has one trial.")]
    flaky = f"{count(len(found.flaky), 'case')} both passed and failed: {some(found.flaky, 30)}."
    return [*listing(tables.trials(gate)), Text(flaky)]


def families(gate: Gate) -> list[Block]:
    return _shown(tables.families(gate), "The cases have no families.")


def judge(gate: Gate) -> list[Block]:
    if gate.judge is None:
        return [Absent("No judge took part: rules scored every case.")]
    judges = gate.judges or {"": gate.judge}
    return [_listed({"Check": name} | _judge(one)) for name, one in judges.items()]


def _judge(found: JudgeEvidence) -> dict[str, object]:
    study, drift = ", ".join(filter(None, [found.study, found.criterion])), found.drift
    return {
        "Judge": f"{found.name} ({found.model}), identity {found.identity}",
        "Standing": standing_in_words(found.standing, found.n) + (f", in {study}" if study else ""),
        "Lowest rating that passes": None if found.min_rating is None else str(found.min_rating),
        "Claim": found.claim,
        "α": found.alpha and interval(found.alpha),
        "Sensitivity": found.sensitivity and interval(found.sensitivity),
        "Specificity": found.specificity and interval(found.specificity),
        "Last checked in full": found.checked_at and f"{found.checked_at:%Y-%m-%d}",
        "Asked again": drift
        and f"{drift.wrong_now:,} of {drift.n:,} study items wrong, {drift.wrong_then:,} before",
        "Calibration": found.calibration,
    }


def next_steps(gate: Gate) -> list[Block]:
    blocks: list[Block] = [
        block
        for text, words in _ways(gate)
        for block in (Text(text), Command(shlex.join(["evalkit", *words])))
    ]
    return blocks or [Absent("Nothing needs doing.")]


def _ways(gate: Gate) -> Iterator[tuple[str, list[str]]]:
    if gate.effective_verdict is GateVerdict.PASS:
        return
    if any(gate.counts[outcome] for outcome in FAILING) or gate.regressed:
        kind = ["--subject-kind", gate.subject_kind] if gate.subject_kind != "agent" else []
        words = ["run", gate.suite, "OUTPUTS", "--subject", gate.subject, *kind, "--explain"]
        yield "See what each case expected and got (outputs are not stored, so name their file):", words
    for one in {(judge.study, judge.name): judge for judge in gate._judges if judge.study}.values():
        calibrate = ["calibrate", str(one.study), "--judge", one.name]
        if one.standing in ("uncalibrated", "undecided"):
            yield f"Calibrate {one.name}:", calibrate
        elif "calibration_expired" in gate.reasons or (one.drift and one.drift.drifted):
            yield f"Ask {one.name} the whole study again, and commit the record:", [*calibrate, "--recheck"]
    if "baseline_unusable" in gate.reasons:
        yield "See which subjects have a baseline, in case this one is misspelt:", ["status"]
    if _MENDED_BY_A_PIN.intersection(gate.reasons) and can_be_pinned(gate):
        worse = " (under --base, a worse baseline needs an override)" if gate.base and gate.regressed else ""
        yield (
            f"If the change is meant, make this the baseline and commit reports/{worse}:",
            ["baseline", gate.id],
        )
    if gate.verdict is GateVerdict.FAIL:
        yield (
            "To let it through all the same, an admin signs:",
            ["override", gate.id, "--reason", "WHY", "--key", "KEY"],
        )


def provenance(gate: Gate) -> list[Block]:
    base = gate.base
    found = {
        "Cost": cost(gate.usage) if gate.judge else "no judge call",
        "Record": gate.id,
        "Decided": f"{gate.at:%Y-%m-%d %H:%M} UTC. An override made since has a page of its own.",
        "Subject": f"{gate.subject} ({gate.subject_kind}), revision {gate.revision or 'not given'}",
        "Suite": f"{gate.suite}, version {gate.suite_version}: {gate.publication}",
        "Base": base and base.commit,
    }
    return [_listed(found)]


SECTIONS: dict[str, Callable[[Gate], list[Block]]] = {
    section.__name__: section
    for section in (
        verdict,
        pass_rate,
        difference,
        cases,
        families,
        judge,
        provenance,
        figures,
        checks,
        trials,
        next_steps,
    )
}
