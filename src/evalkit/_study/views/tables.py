"""A calibration's tables: the frames of its notebook, and the rows of its sections."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from evalkit._rendering.tables import Table
from evalkit._scales import PASS_FAIL, Categories, Scale
from evalkit._study.calibration.judge_result import JudgeResult
from evalkit._study.calibration.result import Calibration, CriterionResult
from evalkit._study.calibration.rules import Check, Outcome
from evalkit._study.items import Item
from evalkit._study.measure import Miss
from evalkit._study.statistics import Measures
from evalkit._study.true_rates import PoolRate, by_category
from evalkit.stats import Estimate

_Rows = Iterator[dict[str, Any]]
_POOL_COLUMNS = ("raw", "labels_alone", "combined")
_EXCERPT = 220


def measured(part: CriterionResult) -> dict[str, JudgeResult]:
    return {name: judge for name, judge in part.judges.items() if judge.is_decided}


def _by_criterion(rows: Callable[[CriterionResult], _Rows]) -> Callable[[Calibration], Table]:
    return lambda result: [
        {"criterion": name} | row for name, part in result.worst_first.items() for row in rows(part)
    ]


def _by_judge(rows: Callable[[JudgeResult, CriterionResult], _Rows]) -> Callable[[Calibration], Table]:
    return _by_criterion(
        lambda part: ({"judge": name} | row for name, j in measured(part).items() for row in rows(j, part))
    )


def _fields(source: object, *names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def _lowest_first(estimate: Estimate | None) -> float:
    return math.inf if estimate is None or estimate.value is None else estimate.value


@_by_criterion
def judges(part: CriterionResult) -> _Rows:
    for name, judge in part.foremost if measured(part) else ():
        row = {"judge": name} | _fields(judge, "outcome", "agreement", "kappa", "alpha")
        yield row | {
            f"{c.statistic}.threshold": c.threshold
            for c in judge.checks
            if c.family is None and c.statistic in row
        }


def _check(check: Check, part: CriterionResult) -> dict[str, Any]:
    name = "agreement" if check.statistic == "agreement" else check.reason.value
    registered = getattr(part.registered_thresholds or part.thresholds, name)
    return _fields(check, "statistic", "family", "estimate", "threshold") | {
        "registered": None if registered == check.threshold else registered,
        "chance": check.chance,
        "result": "pass" if check.passed else "fail",
        "settled": check.settled,
    }


@_by_judge
def checks(judge: JudgeResult, part: CriterionResult) -> _Rows:
    """The overall checks, then the families', the worst first."""
    overall = [check for check in judge.checks if check.family is None]
    rest = sorted(
        (c for c in judge.checks if c.family is not None), key=lambda c: (c.passed, _lowest_first(c.estimate))
    )
    # A sequential decision is final, so more labels would change nothing.
    is_final = part.thresholds_of(judge).max_items or part.outcome is Outcome.UNDECIDED
    return (_check(c, part) | {"more_labels": None if is_final else c.more_labels} for c in overall + rest)


@_by_criterion
def verifier(part: CriterionResult) -> _Rows:
    if part.verifier:
        yield {"verifier": part.verifier.name} | _check(part.verifier.check, part)


@_by_criterion
def annotators(part: CriterionResult) -> _Rows:
    for pair in sorted(part.annotators, key=lambda pair: _lowest_first(pair.kappa)):
        yield {"annotators": " and ".join(pair.pair), "n": pair.kappa.n, "kappa": pair.kappa}


@_by_criterion
def ceiling(part: CriterionResult) -> _Rows:
    if not part.ceiling:
        return
    yield {"rater": f"{part.ceiling.people} people, with each other"} | _fields(
        part.ceiling, "agreement", "alpha"
    )
    for name, judge in measured(part).items():
        row = {"rater": f"{name}, with gold"} | _fields(judge, "agreement", "alpha")
        if (test := judge.alt_test) and test.winning_rate is not None:
            row |= {"alt_test": "pass" if test.passed else "fail"} | _fields(
                test, "winning_rate", "advantage"
            )
        yield row


def pool_rates(part: CriterionResult) -> list[tuple[str, PoolRate]]:
    """Overall, then by family, the lowest pass rate or mean first."""
    if not (part.pool and part.pool.true):
        return []
    families = part.pool.by_family.items()
    lowest = sorted(families, key=lambda entry: _lowest_first(entry[1].pass_rate or entry[1].mean))
    return [("All items", part.pool), *lowest]


@_by_criterion
def pool(part: CriterionResult) -> _Rows:
    """A mean has columns of its own, since the others are shown as percentages."""
    for name, rate in pool_rates(part):
        columns = ("judge's_mean", "mean_of_labels_alone", "true_mean") if rate.mean else _POOL_COLUMNS
        figures = [*map(by_category, (rate.judged, rate.labels_alone, rate.true))]
        for of in figures[-1]:
            row = {"family": name} | ({"category": of} if of else {}) | {"n": rate.n}
            yield row | {column: figure.get(of) for column, figure in zip(columns, figures, strict=True)}


@_by_criterion
def pool_groups(part: CriterionResult) -> _Rows:
    """Records of earlier releases have these counts for an undecided judge too."""
    for group in part.pool.groups if part.pool and part.shows_statistics else ():
        verdict = PASS_FAIL.word(group.verdict) if isinstance(group.verdict, bool) else str(group.verdict)
        yield {
            "family": group.family,
            "verdict_at_the_draw": "none" if group.verdict is None else verdict,
            "in_the_pool": group.size,
            "labelled": sum(group.gold.values()),
        } | {f"gold: {word}": n for word, n in group.gold.items()}


def role(family: Measures, part: CriterionResult) -> str:
    if family.gating:
        return "checked"
    if family.n < part.thresholds.family_min_n:
        return "directional: too few items to check"
    return "no threshold" if part.thresholds.family_alpha is False else "all one label: checked on agreement"


@_by_judge
def families(judge: JudgeResult, part: CriterionResult) -> _Rows:
    for kind, groups in (("family", judge.families), ("stratum", judge.strata)):
        for name, group in sorted(groups.items(), key=lambda entry: _lowest_first(entry[1].alpha)):
            row = {"family": None, "stratum": None, kind: name} | _fields(
                group, "agreement", "kappa", "alpha"
            )
            if kind == "family":
                row |= {
                    "alpha.threshold": part.thresholds.family_alpha or None,
                    "standing": role(group, part),
                }
            yield row


@_by_judge
def confusion(judge: JudgeResult, part: CriterionResult) -> _Rows:
    """Counts of labelled items, and the items of a pool that they stand for. Ratings have a heat map."""
    scale, n = part.its_scale, judge.confusion
    words = [*map(scale.word, scale.points)]
    columns = ["judge_fails", "judge_passes"] if n else [f"judge says {word}" for word in words]
    counts = [[n.tn, n.fp], [n.fn, n.tp]] if n else judge.table
    order = [scale.code(button.point) for button in scale.buttons]
    for gold in order if n or judge.recall or judge.pool_shares else ():
        row: dict[str, Any] = {"gold": words[gold]}
        if n or judge.recall:
            row |= {columns[code]: counts[gold][code] for code in order}
        if judge.pool_shares and part.pool:
            shares = judge.pool_shares[gold]
            row |= {f"{columns[code]}, in the pool": round(shares[code] * part.pool.n) for code in order}
        if n:
            name = "sensitivity" if gold else "specificity"
            row |= {"statistic": name, "estimate": getattr(judge, name)}
        yield row | ({"recall": judge.recall[words[gold]]} if judge.recall else {})


@_by_judge
def habits(judge: JudgeResult, _: CriterionResult) -> _Rows:
    """What is measured on ratings and preferences alone."""
    row = _fields(judge, "exact", "bias", "spearman", "position_consistency", "longer_wins")
    if any(row.values()):
        yield row


@_by_judge
def verbosity(judge: JudgeResult, _: CriterionResult) -> _Rows:
    if (r := judge.verbosity_bias) and r.n:
        favoured = "long" if (r.low or 0) > 0 else "short" if (r.high or 0) < 0 else None
        reading = f"favours {favoured} outputs" if favoured else "no clear bias"
        yield {"correlation": r, "reading": None if r.value is None else reading}


def _wrong(wrong: Iterable[Miss], scale: Scale, *, two_way: bool) -> _Rows:
    """The answers furthest above gold come first: in a gate, they let bad work through."""

    def kindness(miss: Miss) -> int:
        label = scale.wrong_answer(miss.gold) if miss.label is None else miss.label
        # Categories have no order, so their misses are kept together by gold.
        return scale.code(label) * (not isinstance(scale, Categories)) - scale.code(miss.gold)

    for miss in sorted(wrong, key=kindness, reverse=True):
        said = "no verdict" if miss.label is None else scale.word(miss.label)
        mistake = (
            f"false {'fail' if miss.gold else 'pass'}"
            if two_way
            else f"{said}, where gold is {scale.word(miss.gold)}"
        )
        yield _fields(miss, "task_id", "family") | {"mistake": mistake}


def _excerpt(item: Item | None) -> str:
    """It comes from the pack, since a record holds no text."""
    if item is None:
        return ""
    asked = item.input or next((turn.content for turn in item.transcript if turn.role == "user"), None)
    parts = {"Input": asked, "Output": item.answer, "Output A": item.output_a, "Output B": item.output_b}
    texts = {name: " ".join((text or "").split()) for name, text in parts.items()}
    return "\n".join(
        f"{name}: {text[:_EXCERPT]}{'…' * (len(text) > _EXCERPT)}" for name, text in texts.items() if text
    )


def _with_excerpts(table: Callable[[Calibration], Table]) -> Callable[[Calibration], Table]:
    def rows(result: Calibration) -> Table:
        found = table(result)
        pack = result.pack() if found else {}
        return [row | {"how_it_starts": _excerpt(pack.get(row["task_id"]))} for row in found]

    return rows


@_with_excerpts
@_by_judge
def misses(judge: JudgeResult, part: CriterionResult) -> _Rows:
    return _wrong(judge.wrong, part.its_scale, two_way=judge.confusion is not None)


@_with_excerpts
@_by_criterion
def disputed(part: CriterionResult) -> _Rows:
    """The items that stopped the line."""
    word = part.its_scale.word
    for miss in part.verifier.wrong if part.verifier and part.stopped_the_line else ():
        given = None if miss.label is None else word(miss.label)
        yield _fields(miss, "task_id", "family") | {"gold": word(miss.gold), "verifier": given}


TABLES: dict[str, Callable[[Calibration], Table]] = {
    "judges": judges,
    "checks": checks,
    "verifier": verifier,
    "disputed": disputed,
    "pool": pool,
    "pool_groups": pool_groups,
    "families": families,
    "confusion": confusion,
    "habits": habits,
    "ceiling": ceiling,
    "annotators": annotators,
    "verbosity": verbosity,
    "misses": misses,
}
