"""The statistics of a calibration."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from evalkit._judges import Verdict
from evalkit._scales import Point, Scale
from evalkit._study.calibration.judge_result import Miss
from evalkit._study.calibration.result import VerifierResult
from evalkit._study.calibration.rules import Measures, Outcome, assess, verifier_check
from evalkit._study.items import Item
from evalkit._study.thresholds import Thresholds
from evalkit.stats import Estimate
from evalkit.stats._correlation import correlation
from evalkit.stats._crosstab import Crosstab
from evalkit.stats._estimate import undefined

# Items without a family are checked as one, so that leaving it out hides nothing.
NO_FAMILY = "(none)"


class Graded(NamedTuple):
    """`weight` is how many items of a pool this one stands for."""

    item: Item
    gold: Point
    verdict: Verdict
    weight: float = 1.0


def crosstab(scale: Scale, rows: Sequence[Graded]) -> Crosstab:
    return scale.crosstab(
        [row.gold for row in rows],
        [row.verdict.point for row in rows],
        clusters=_clusters(rows),
        weights=[row.weight for row in rows],
    )


def measure_judge(
    scale: Scale, rows: Sequence[Graded], thresholds: Thresholds, family_shares: Mapping[str, float] | None
) -> dict[str, Any]:
    """The fields of a JudgeResult that follow from its verdicts."""
    table = crosstab(scale, rows)
    tables = _grouped(table, [row.item.family for row in rows])
    found = assess(table, tables, thresholds, family_shares=family_shares)
    outcome = {"outcome": found.outcome, "reasons": found.reasons}
    if found.outcome is Outcome.UNDECIDED:
        return outcome | {"more_items": found.more_items}
    gating = {check.family for check in found.checks if check.statistic == "alpha"}
    strata = _grouped(table, [row.item.stratum for row in rows])
    return {
        **outcome,
        **{name: value for name, value in Measures.of(table) if name != "gating"},
        **scale.measure(table),
        **(order_and_length(rows) if scale.paired else {"verbosity_bias": _verbosity_bias(scale, rows)}),
        "settled": found.settled,
        "table": tuple(map(tuple, table.counts.tolist())),
        "faults": sum(row.verdict.fault is not None for row in rows),
        "effective_n": table.effective_n,
        "checks": found.checks,
        "families": {
            name: Measures.of(family).model_copy(update={"gating": name in gating})
            for name, family in tables.items()
        },
        "strata": {name: Measures.of(stratum) for name, stratum in strata.items()},
        "wrong": _misses(scale, rows),
    }


def measure_verifier(
    name: str, scale: Scale, rows: Sequence[Graded], thresholds: Thresholds
) -> VerifierResult:
    check = verifier_check(crosstab(scale, rows), thresholds)
    return VerifierResult(name=name, kappa=check.estimate, check=check, wrong=_misses(scale, rows))


def _clusters(rows: Sequence[Graded]) -> list[str | None] | None:
    clusters = [row.item.cluster for row in rows]
    return clusters if any(clusters) else None


def _grouped(table: Crosstab, names: Sequence[str | None]) -> dict[str, Crosstab]:
    groups = defaultdict(list)
    for place, name in enumerate(names):
        groups[name or NO_FAMILY].append(place)
    return {name: table.subset(groups[name]) for name in sorted(groups)} if any(names) else {}


def _misses(scale: Scale, rows: Sequence[Graded]) -> tuple[Miss, ...]:
    return tuple(
        Miss(task_id=item.task_id, family=item.family, gold=gold, label=verdict.point)
        for item, gold, verdict, _ in rows
        if verdict.point is None or not scale.agrees(gold, verdict.point)
    )


def _verbosity_bias(scale: Scale, rows: Sequence[Graded]) -> Estimate:
    """The correlation of an output's length with the judge's score less gold, both from 0 to 1."""
    lengths, errors, answered, top = [], [], [], len(scale.points) - 1
    for row in rows:
        if (text := row.item.answer) is not None and (point := row.verdict.point) is not None:
            score = scale.code(point) / top if row.verdict.score is None else row.verdict.score
            lengths.append(len(text))
            errors.append(score - scale.code(row.gold) / top)
            answered.append(row)
    if not answered:
        return undefined("the items have no output", 0)
    return correlation(lengths, errors, clusters=_clusters(answered), weights=_weights(answered))


def order_and_length(rows: Sequence[Graded]) -> dict[str, Estimate]:
    """A fault is never consistent. A tie, and outputs of one length, say nothing about length."""
    longer = {
        row.item.task_id: "a" if len(a) > len(b) else "b"
        for row in rows
        if len(a := row.item.output_a or "") != len(b := row.item.output_b or "")
    }
    won = [row for row in rows if row.item.task_id in longer and row.verdict.point in ("a", "b")]
    return {
        "position_consistency": _rate(rows, [len(set(row.verdict.orders or ())) == 1 for row in rows]),
        "longer_wins": _rate(won, [row.verdict.point == longer[row.item.task_id] for row in won]),
    }


def _weights(rows: Sequence[Graded]) -> Any:
    weights = [row.weight for row in rows]
    return np.array(weights) / np.mean(weights) if len(set(weights)) > 1 else None


def _rate(rows: Sequence[Graded], hits: Sequence[bool]) -> Estimate:
    weights = [row.weight for row in rows]
    return Crosstab([1] * len(rows), hits, points=2, clusters=_clusters(rows), weights=weights).agreement
