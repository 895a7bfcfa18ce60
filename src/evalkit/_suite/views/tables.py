"""A gate's tables and plot, which its report and its notebook share."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from evalkit._rendering.blocks import Absent, Plot
from evalkit._rendering.intervals import Band, intervals
from evalkit._rendering.tables import Table
from evalkit._suite.gating.results import Gate, Measured
from evalkit._suite.publishing.publication import AppliedCheck
from evalkit._suite.scoring.outcomes import FAILING, CaseOutcome
from evalkit._suite.scoring.scorer import expectation
from evalkit._suite.views.verdict import counts
from evalkit.stats import Estimate


def _row(name: str, rate: Estimate, floor: float | None) -> Band:
    return Band(name, {"": rate}, f"n = {rate.n:,}", floor, hollow=floor is None)


def _family_rows(result: Measured) -> list[Band]:
    floors = {name: family.pass_threshold for name, family in result.settings.families.items()}
    rows = [_row(name, tally.pass_rate, floors.get(name)) for name, tally in result.families.items()]
    return sorted(rows, key=lambda row: row.rank)


def rates_plot(result: Measured) -> Plot | Absent:
    settings = result.settings
    rates = {"All cases": (result.pass_rate, settings.pass_threshold)} | {
        f"Check {name}": (check.pass_rate, settings.checks[name].pass_threshold)
        for name, check in result.checks.items()
    }
    first = [
        _row(name, rate, floor) for name, (rate, floor) in rates.items() if rate and rate.value is not None
    ]
    if not first:
        return Absent("No case was scored, so there is no pass rate to plot.")
    description, axis = "The pass rates against their thresholds", "Pass rate with its 95% interval"
    return intervals(description, first, _family_rows(result), axis=axis, percent=True)


def families(result: Measured) -> Table:
    return [
        {
            "family": row.name,
            "pass_rate": (tally := result.families[row.name]).pass_rate,
            "threshold": row.threshold,
            "score": tally.score,
            "cases": counts(tally),
        }
        for row in _family_rows(result)
    ]


def checks(result: Measured) -> Table:
    return [
        {
            "check": name,
            "scorer": result.settings.checks[name].scorer,
            "pass_rate": check.pass_rate,
            "threshold": result.settings.checks[name].pass_threshold,
            "trials" if result.trials else "cases": counts(check),
        }
        for name, check in result.checks.items()
    ]


def trials(result: Measured) -> Table:
    if not (found := result.trials):
        return []
    return [
        {"k": int(k), "pass_all": chance, "pass_any": found.pass_any[k]}
        for k, chance in found.pass_all.items()
    ]


def _cases(result: Measured, ids: Collection[str]) -> Table:
    """Each with what the suite holds of it. Under checks, the scorers are those that it did not pass."""
    if not ids or not (suite := result.published):
        return []
    ids, checks, named = set(ids), suite.checks(), bool(suite.settings.checks)
    places = {case.case_id: place for place, case in enumerate(suite.cases)}
    # By case and check, the trials that ended in each way.
    missed: dict[tuple[str, str], dict[str, list[int | None]]] = defaultdict(lambda: defaultdict(list))
    for trial in (trial for trial in result.trial_results if trial.case_id in ids):
        for name, end in trial.checks.items():
            if end.outcome in FAILING:
                missed[trial.case_id, name][end.label].append(trial.trial)
    rows = []
    for case_id, outcome, score, label, _, _ in (case for case in result.cases if case.case_id in ids):
        case = suite.cases[place := places[case_id]]
        own = [c for c in checks if place in c.expected and (not named or (case_id, c.name) in missed)]
        whole: dict[str, list[int | None]] = {label: [None]} if outcome is not CaseOutcome.PASS else {}
        why = (_why(c, *end, named) for c in own for end in missed.get((case_id, c.name), whole).items())
        wanted = ((c.name, expectation(c.settings, case, c.expected[place])) for c in own)
        rows.append(
            {
                "case_id": case_id,
                "family": case.family,
                "outcome": outcome,
                "score": score,
                "why": "\n".join(why) or None,
                "input": case.input,
                "check": "; ".join(check.name for check in own if named) or None,
                "scorer": "; ".join(check.settings.scorer for check in own),
                "expected": "\n".join(f"{name}: " * named + text for name, text in wanted if text) or None,
            }
        )
    return rows


def _why(check: AppliedCheck, label: str, trials: Sequence[int | None], named: bool) -> str:
    """As in `polite: failed the scorer not_contains in trials 2, 3`."""
    numbers = [str(number) for number in trials if number is not None]
    where = f" in trial{'s' * (len(numbers) > 1)} {', '.join(numbers)}" if numbers else ""
    return (
        f"{check.name}: " * named + label.replace("its scorer", f"the scorer {check.settings.scorer}") + where
    )


def broke(result: Measured) -> Table:
    return _cases(result, result.baseline.broke if result.baseline else ())


def fixed(result: Measured) -> Table:
    return _cases(result, result.baseline.fixed if result.baseline else ())


def falls(result: Measured) -> Table:
    found = result.baseline.largest_falls if result.baseline else {}
    rows = [
        {"case_id": row["case_id"], "outcome": row["outcome"], "baseline_score": found[row["case_id"]][0]}
        | row
        for row in _cases(result, found)
    ]
    return sorted(rows, key=lambda row: row["score"] - row["baseline_score"])


def failing(result: Measured) -> Table:
    """Those that did not pass, and did not just break."""
    ids = {case.case_id for case in result.cases if case.outcome in FAILING}
    return _cases(result, ids.difference(result.baseline.broke if result.baseline else ()))


TABLES: dict[str, Callable[[Gate], Table]] = {
    table.__name__: table for table in (families, checks, trials, broke, fixed, falls, failing)
}
