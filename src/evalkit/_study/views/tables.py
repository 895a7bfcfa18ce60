"""A calibration's tables: the frames of its notebook, and the rows of its sections."""

from collections.abc import Callable, Iterator
from typing import Any

from evalkit._study.calibration.result import Calibration, JudgeResult
from evalkit._study.calibration.rules import Check, Measures
from evalkit._views.tables import Table
from evalkit.stats import Estimate


def measured(result: Calibration) -> dict[str, JudgeResult]:
    return {name: judge for name, judge in result.judges.items() if judge.agreement}


def _by_judge(
    rows: Callable[[JudgeResult, Calibration], Iterator[dict[str, Any]]],
) -> Callable[[Calibration], Table]:
    return lambda result: [
        {"judge": name} | row for name, judge in measured(result).items() for row in rows(judge, result)
    ]


def _lowest_first(estimate: Estimate) -> float:
    return 2 if estimate.value is None else estimate.value


def _check(check: Check) -> dict[str, Any]:
    row = {name: getattr(check, name) for name in ("statistic", "family", "estimate", "threshold")}
    return row | {
        "result": "pass" if check.passed else "fail",
        "settled": check.settled,
        "more_labels": check.more_labels,
    }


@_by_judge
def checks(judge: JudgeResult, _: Calibration) -> Iterator[dict[str, Any]]:
    families = (check for check in judge.checks if check.family is not None)
    yield from (_check(check) for check in judge.checks if check.family is None)
    yield from map(_check, sorted(families, key=lambda check: (check.passed, _lowest_first(check.estimate))))


def verifier(result: Calibration) -> Table:
    return [{"verifier": result.verifier.name} | _check(result.verifier.check)] if result.verifier else []


def annotators(result: Calibration) -> Table:
    return [{"annotators": " and ".join(p.pair), "n": p.kappa.n, "kappa": p.kappa} for p in result.annotators]


def role(family: Measures, result: Calibration) -> str:
    if family.gating:
        return "checked"
    if family.agreement.n < result.thresholds.family_min_n:
        return "directional"
    return "not gated on" if result.thresholds.family_alpha is False else "one class: agreement only"


@_by_judge
def families(judge: JudgeResult, result: Calibration) -> Iterator[dict[str, Any]]:
    for kind, groups in (("family", judge.families), ("stratum", judge.strata)):
        for name, group in sorted(groups.items(), key=lambda entry: _lowest_first(entry[1].alpha)):
            figures = {"agreement": group.agreement, "kappa": group.kappa, "alpha": group.alpha}
            yield {
                "family": None,
                "stratum": None,
                kind: name,
                **figures,
                "standing": role(group, result) if kind == "family" else None,
            }


@_by_judge
def confusion(judge: JudgeResult, _: Calibration) -> Iterator[dict[str, Any]]:
    if n := judge.confusion:
        for gold, passes, fails, name in (
            ("pass", n.tp, n.fn, "sensitivity"),
            ("fail", n.fp, n.tn, "specificity"),
        ):
            yield {
                "gold": gold,
                "judge_passes": passes,
                "judge_fails": fails,
                "statistic": name,
                "estimate": getattr(judge, name),
            }


@_by_judge
def verbosity(judge: JudgeResult, _: Calibration) -> Iterator[dict[str, Any]]:
    if r := judge.verbosity_bias:
        favoured = "long" if (r.low or 0) > 0 else "short" if (r.high or 0) < 0 else None
        reading = f"favours {favoured} outputs" if favoured else "no clear bias"
        yield {"correlation": r, "reading": None if r.value is None else reading}


@_by_judge
def misses(judge: JudgeResult, result: Calibration) -> Iterator[dict[str, Any]]:
    for miss in sorted(judge.wrong, key=lambda miss: miss.gold):
        mistake = "false fail" if miss.gold else "false pass"
        yield {
            "task_id": miss.task_id,
            "family": miss.family,
            "mistake": mistake,
            "how_it_starts": result.excerpts.get(miss.task_id),
        }
