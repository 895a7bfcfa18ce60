"""`plan`: how many labels a study needs, found by simulating it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal

from pydantic import ValidationError

from evalkit._rendering.plots import save_plot
from evalkit._rendering.result import TableResult
from evalkit._study.calibration.rules import Outcome
from evalkit._study.plan_simulation import End, at_size, follow, table_of
from evalkit._study.thresholds import DecideOn, Statistic, Thresholds
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import Frozen
from evalkit._workspace import Location
from evalkit.stats import Estimate, proportion
from evalkit.stats._measure import OUT_OF_REACH, labels_to_settle
from evalkit.stats._true_rate import labels_for_width, wilson_size

_MOST_FAMILIES = 100
_MAX_ITEMS = 300
_FLOORS = Thresholds()


class Chances(Frozen):
    """Of the simulated studies with `n` labelled items, the share that ended each way.

    A study is `settled` when every check's interval clears its threshold, or one lies wholly below.
    It is `void` when gold has one class. Of sequential studies, these are the shares that had ended
    so by `n` items, and `settled` means decided.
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


class ForWidth(Frozen):
    """The labels that narrow the true pass rate's interval to `width`: drawn, and with no judge."""

    width: float
    labels: int | None
    labels_alone: int


class Plan(TableResult):
    """What to expect of a study. `to_frame()` has a row for each size.

    Attributes
    ----------
    pass_rate, sensitivity, specificity, families, thresholds
        What was assumed.
    expected
        Each gated statistic's long-run `value`, its `threshold`, and the `labels` that typically settle it.
    sizes
        For each number of items `n`, the chances that the judge `graduates`, that the result is `settled`
        (in a sequential study: decided by then), and that the study is `void`.
    expected_labels
        The mean number of labelled items at which a sequential study ends; otherwise None.
    true_rate
        For a given `width`, the `labels` needed in a drawn pack (None beyond 100,000), and `labels_alone`.

    Examples
    --------
    >>> evalkit.plan(sizes=[16, 32]).to_frame()["n"].tolist()
    [16, 32]
    """

    pass_rate: float
    sensitivity: float
    specificity: float
    families: int
    thresholds: Thresholds
    expected: tuple[Expected, ...]
    sizes: tuple[Chances, ...]
    expected_labels: int | None = None
    true_rate: ForWidth | None = None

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
    min_sensitivity: float | None = None,
    min_specificity: float | None = None,
    decide_on: DecideOn = _FLOORS.decide_on,
    max_items: int | None = None,
    width: float | None = None,
    plot: Location | None = None,
) -> Plan:
    """Work out how many labels a study needs, by putting 1,000 simulated studies through its rules.

    Items are pass/fail and independent.

    Parameters
    ----------
    pass_rate
        The share of items that gold passes.
    sensitivity
        The share of those that the judge passes.
    specificity
        The share of the rest that it fails.
    families
        How many families, of equal size. The judge does equally well in each.
    sizes
        The numbers of items to try.
    agreement, kappa, alpha, family_alpha, family_min_n
        As in a protocol's thresholds.
    min_sensitivity, min_specificity
        A protocol's threshold for that rate.
    decide_on
        estimate, lower_bound or sequential.
    max_items
        Where a sequential study ends at the latest; 300 unless given.
    width
        Also find the labels that make the true pass rate's interval this wide, such as 0.1 for ±5 points.
    plot
        Save the plot as .png, .svg or .pdf.

    Returns
    -------
    Plan

    Examples
    --------
    With no judge, ±5 points around 80% takes about 1.96² × 0.8 × 0.2 / 0.05² labels:

    >>> evalkit.plan(sizes=[16], width=0.1).true_rate.labels_alone
    245
    """
    _check(pass_rate, sensitivity, specificity, families, sizes, width)
    try:
        thresholds = Thresholds(
            agreement=agreement,
            kappa=kappa,
            alpha=alpha,
            family_alpha=family_alpha,
            family_min_n=family_min_n,
            sensitivity=min_sensitivity,
            specificity=min_specificity,
            decide_on=decide_on,
            max_items=_MAX_ITEMS if max_items is None and decide_on == "sequential" else max_items,
        )
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem.get("ctx", {}).get("error") or f"{problem['loc'][0]}: {problem['msg']}"
        raise BadInputError(f"{str(cause).removesuffix('.')}.") from None
    shares = [
        pass_rate * sensitivity,
        pass_rate * (1 - sensitivity),
        (1 - pass_rate) * (1 - specificity),
        (1 - pass_rate) * specificity,
    ]
    ends = follow(shares, families, thresholds) if thresholds.max_items else None
    if ends and thresholds.max_items:
        sizes = [min(n, thresholds.max_items) for n in (*sizes, thresholds.max_items)]
    result = Plan(
        pass_rate=pass_rate,
        sensitivity=sensitivity,
        specificity=specificity,
        families=families,
        thresholds=thresholds,
        expected=tuple(_expected(name, shares, floor) for name, floor in thresholds.overall.items()),
        sizes=tuple(
            _chances(n, ends or at_size(n, shares, families, thresholds)) for n in sorted(set(sizes))
        ),
        expected_labels=round(sum(end.n for end in ends) / len(ends)) if ends else None,
        true_rate=None if width is None else _for_width(shares, width),
    )
    if plot:
        save_plot(result, plot)
    return result


def _check(
    pass_rate: float,
    sensitivity: float,
    specificity: float,
    families: int,
    sizes: Sequence[int],
    width: float | None,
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
    if not (width is None or (isinstance(width, Real) and 0.001 <= width <= 0.5)):
        raise BadInputError(f"width is {width!r}. Give a share from 0.001 to 0.5, such as 0.1 for ±5 points.")
    given = [*sizes] if isinstance(sizes, Iterable) else []
    if not given or not all(isinstance(n, Integral) and 2 <= n <= OUT_OF_REACH for n in given):
        raise BadInputError(f"sizes is {sizes!r}. Give a list of whole numbers from 2 to {OUT_OF_REACH:,}.")


def _expected(statistic: Statistic, shares: Sequence[float], threshold: float) -> Expected:
    start = 8
    long_run, early = (table_of(*(share * n for share in shares)).measure(statistic) for n in (1e12, start))
    more = labels_to_settle(early, threshold, start)
    assert long_run.value is not None
    labels = None if more is None else start + more
    return Expected(statistic=statistic, value=long_run.value, threshold=threshold, labels=labels)


def _chances(n: int, ends: Sequence[End]) -> Chances:
    ended = [end for end in ends if end.n <= n]
    return Chances(
        n=n,
        graduates=proportion(sum(end.outcome is Outcome.GRADUATED for end in ended), len(ends)),
        settled=proportion(sum(end.settled for end in ended), len(ends)),
        void=proportion(sum(end.outcome is Outcome.VOID for end in ended), len(ends)),
    )


def _for_width(shares: Sequence[float], width: float) -> ForWidth:
    tp, fn, fp, tn = shares
    verdicts = [
        (passes + fails, passes / (passes + fails))
        for passes, fails in ((fn, tn), (tp, fp))
        if passes + fails
    ]
    return ForWidth(
        width=width,
        labels=labels_for_width(verdicts, width, OUT_OF_REACH),
        labels_alone=math.ceil(wilson_size(tp + fn, width)),
    )
