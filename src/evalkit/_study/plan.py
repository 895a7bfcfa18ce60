"""`plan`: how many labels a study needs, found by simulating it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from pydantic import ValidationError

from evalkit._errors import BadInputError
from evalkit._result import Frozen, TableResult
from evalkit._study.calibration.rules import Confusion, Measures, Outcome, Statistic, decide, judge_checks
from evalkit._study.thresholds import Thresholds
from evalkit._views.plots import save_plot
from evalkit._workspace import Location
from evalkit.stats import Estimate, proportion
from evalkit.stats._power import OUT_OF_REACH, labels_to_settle, of_table

Cells = tuple[int, ...]  # tp, fn, fp, tn

STUDIES = 1000
_MOST_FAMILIES = 100
_FLOORS = Thresholds()


class Chances(Frozen):
    """Of the simulated studies with `n` labelled items, the share that ended each way.

    A study is `settled` when every check's interval clears its threshold, or one lies wholly below.
    It is `void` when gold has one class.
    """

    n: int
    graduates: Estimate
    settled: Estimate
    void: Estimate


class Expected(Frozen):
    """A statistic's long-run value, and about how many labels settle it in a typical study, if any do."""

    statistic: Statistic
    value: float
    threshold: float
    labels: int | None


class Plan(TableResult):
    """What to expect of a study, at each size."""

    pass_rate: float
    sensitivity: float
    specificity: float
    families: int
    thresholds: Thresholds
    expected: tuple[Expected, ...]
    sizes: tuple[Chances, ...]

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        return (size.model_dump() for size in self.sizes)


def plan(
    *,
    pass_rate: float = 0.8,
    sensitivity: float = 0.95,
    specificity: float = 0.9,
    families: int = 0,
    sizes: Sequence[int] = (16, 32, 64, 96, 200, 400),
    agreement: float = _FLOORS.agreement,
    kappa: float = _FLOORS.kappa,
    alpha: float | Literal[False] = _FLOORS.alpha,
    family_alpha: float | Literal[False] = _FLOORS.family_alpha,
    family_min_n: int = _FLOORS.family_min_n,
    decide_on: Literal["estimate", "lower_bound"] = _FLOORS.decide_on,
    plot: Location | None = None,
) -> Plan:
    """The chance that a judge graduates, and that the result is settled, at each number of labelled items.

    `pass_rate` is gold's. The judge passes a share `sensitivity` of gold's passes and fails a share
    `specificity` of its fails. Items are independent and spread evenly over `families`, in each of which
    the judge does equally well. The other arguments are a protocol's thresholds.
    """
    _check(pass_rate, sensitivity, specificity, families, sizes)
    try:
        thresholds = Thresholds(
            agreement=agreement,
            kappa=kappa,
            alpha=alpha,
            family_alpha=family_alpha,
            family_min_n=family_min_n,
            decide_on=decide_on,
        )
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem.get("ctx", {}).get("error") or f"{problem['loc'][0]}: {problem['msg']}"
        raise BadInputError(f"{cause}.") from None
    shares = [
        pass_rate * sensitivity,
        pass_rate * (1 - sensitivity),
        (1 - pass_rate) * (1 - specificity),
        (1 - pass_rate) * specificity,
    ]
    gated: dict[Statistic, float] = {"agreement": agreement, "kappa": kappa}
    if alpha is not False:
        gated["alpha"] = alpha
    result = Plan(
        pass_rate=pass_rate,
        sensitivity=sensitivity,
        specificity=specificity,
        families=families,
        thresholds=thresholds,
        expected=tuple(_expected(statistic, shares, floor) for statistic, floor in gated.items()),
        sizes=tuple(_chances(n, shares, families, thresholds) for n in sorted(set(sizes))),
    )
    if plot:
        save_plot(result, plot)
    return result


def _check(
    pass_rate: float, sensitivity: float, specificity: float, families: int, sizes: Sequence[int]
) -> None:
    for name, share in {
        "pass_rate": pass_rate,
        "sensitivity": sensitivity,
        "specificity": specificity,
    }.items():
        if not (isinstance(share, Real) and 0 <= share <= 1):
            raise BadInputError(f"{name} is {share!r}. Give a share from 0 to 1, such as 0.9.")
    if not 1e-6 < pass_rate < 1 - 1e-6:
        raise BadInputError(
            f"pass_rate is {pass_rate}, but a study needs passes and fails. Give a share between."
        )
    if not (isinstance(families, Integral) and 0 <= families <= _MOST_FAMILIES):
        raise BadInputError(f"families is {families!r}. Give a whole number from 0 to {_MOST_FAMILIES}.")
    given = [*sizes] if isinstance(sizes, Iterable) else []
    if not given or not all(isinstance(n, Integral) and 2 <= n <= OUT_OF_REACH for n in given):
        raise BadInputError(f"sizes is {sizes!r}. Give a list of whole numbers from 2 to {OUT_OF_REACH:,}.")


def _expected(statistic: Statistic, shares: Sequence[float], threshold: float) -> Expected:
    value = of_table(statistic, *(share * 1e12 for share in shares)).value
    start = 8
    tp, fn, fp, tn = (share * start for share in shares)
    more = labels_to_settle(statistic, tp=tp, fn=fn, fp=fp, tn=tn, threshold=threshold)
    assert value is not None
    return Expected(
        statistic=statistic, value=value, threshold=threshold, labels=None if more is None else start + more
    )


def _chances(n: int, shares: Sequence[float], families: int, thresholds: Thresholds) -> Chances:
    parts = max(families, 1)
    family_sizes = [n // parts + (i < n % parts) for i in range(parts)]
    random = np.random.RandomState(n)
    studies = np.stack([random.multinomial(size, shares, STUDIES) for size in family_sizes], axis=1)
    ends = Counter(
        conclude(tuple(study.sum(axis=0).tolist()), [*map(tuple, study.tolist())][:families], thresholds)
        for study in studies
    )

    def chance(outcome: Outcome) -> Estimate:
        return proportion(ends[outcome, True] + ends[outcome, False], STUDIES)

    settled = proportion(sum(times for (_, settled), times in ends.items() if settled), STUDIES)
    return Chances(n=n, graduates=chance(Outcome.GRADUATED), settled=settled, void=chance(Outcome.VOID))


def conclude(whole: Cells, families: Sequence[Cells], thresholds: Thresholds) -> tuple[Outcome, bool]:
    """One study's outcome under the rules of calibration, and whether that outcome is settled."""
    overall = _measures(whole)
    if overall.confusion.gold_has_one_class:
        return Outcome.VOID, False
    checks = judge_checks(overall, {str(i): _measures(cells) for i, cells in enumerate(families)}, thresholds)
    settled = all(c.settled for c in checks) or any(c.settled and not c.passed for c in checks)
    return decide(checks)[0], settled


@lru_cache(maxsize=4096)
def _measures(cells: Cells) -> Measures:
    tp, fn, fp, tn = cells
    return Measures(
        confusion=Confusion(tp=tp, fn=fn, fp=fp, tn=tn),
        agreement=of_table("agreement", tp, fn, fp, tn),
        kappa=of_table("kappa", tp, fn, fp, tn),
        # α does not tell the two errors apart, so many tables share one answer.
        alpha=of_table("alpha", tp, fn + fp, 0, tn),
    )
