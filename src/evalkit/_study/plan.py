"""`plan`: how many labels a study needs, found by simulating it."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from pydantic import ValidationError

from evalkit._rendering.plots import save_plot
from evalkit._rendering.result import TableResult
from evalkit._scales import PASS_FAIL, Point, Scale, typed_scale
from evalkit._study.calibration.rules import Outcome
from evalkit._study.plan_precision import ForDifference, ForWidth, for_difference, for_width
from evalkit._study.plan_simulation import End, at_size, follow, table_of
from evalkit._study.thresholds import DecideOn, Statistic, Thresholds
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import Frozen
from evalkit._workspace import Location
from evalkit.stats import Estimate, proportion
from evalkit.stats._arguments import Floats
from evalkit.stats._measure import OUT_OF_REACH, labels_to_settle
from evalkit.stats._true_rate import numbers_of

_MOST_FAMILIES = 100
_MAX_ITEMS = 300
_ACCURACY = 0.9
_RATES = {"pass_rate": 0.8, "sensitivity": 0.95, "specificity": 0.9}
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


class Plan(TableResult):
    """What to expect of a study. `to_frame()` has a row for each size.

    Attributes
    ----------
    pass_rate, sensitivity, specificity, families, thresholds
        What was assumed. On another scale the three rates are None, and these are set:
    scale, shares, accuracy
        The points, the share of gold at each, and the share of items that the judge gets exactly right.
    expected
        Each gated statistic's long-run `value`, its `threshold`, and the `labels` that typically settle it.
    sizes
        For each number of items `n`, the chances that the judge `graduates`, that the result is `settled`
        (in a sequential study: decided by then), and that the study is `void`.
    expected_labels
        The mean number of labelled items at which a sequential study ends; otherwise None.
    true_rate
        For a given `width`, the `labels` needed in a drawn pack (None beyond 100,000), and `labels_alone`.
    difference
        The same for each of two systems, to show a given `difference` between them in 80% of studies.

    Examples
    --------
    >>> evalkit.plan(sizes=[16, 32]).to_frame()["n"].tolist()
    [16, 32]
    """

    pass_rate: float | None = None
    sensitivity: float | None = None
    specificity: float | None = None
    scale: tuple[Point, ...] | None = None
    shares: dict[str, float] | None = None
    accuracy: float | None = None
    families: int
    thresholds: Thresholds
    expected: tuple[Expected, ...]
    sizes: tuple[Chances, ...]
    expected_labels: int | None = None
    true_rate: ForWidth | None = None
    difference: ForDifference | None = None

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        return (size.model_dump() for size in self.sizes)


def plan(
    *,
    pass_rate: float = _RATES["pass_rate"],
    sensitivity: float = _RATES["sensitivity"],
    specificity: float = _RATES["specificity"],
    scale: str | Sequence[Point] | None = None,
    shares: Sequence[float] | None = None,
    accuracy: float | None = None,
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
    difference: float | None = None,
    plot: Location | None = None,
) -> Plan:
    """Work out how many labels a study needs, by putting 1,000 simulated studies through its rules.

    Items are independent.

    Parameters
    ----------
    pass_rate
        The share of items that people would pass.
    sensitivity
        Of the items that people would pass, the share that the judge passes.
    specificity
        Of the items that people would fail, the share that the judge fails.
    scale
        Plan for ratings, such as 1,2,3,4,5, or for categories, in place of pass and fail.
    shares
        With --scale, the share of items that people would give each answer; equal unless given.
    accuracy
        With --scale, the share of items on which the judge gives the people's answer; 0.9 unless given.
    families
        How many families (kinds of item, each checked separately) there are, of equal size and difficulty.
    sizes
        The numbers of items to try.
    agreement, kappa, alpha, family_alpha, family_min_n
        As in a protocol's thresholds.
    min_sensitivity, min_specificity
        The least that the judge must reach on that rate, if the protocol sets a threshold for it.
    decide_on
        What must clear a threshold: the estimate, the interval's lower_bound, or sequential, which looks
        after each batch of labels and stops once the result is clear.
    max_items
        The most items that a sequential study may take; 300 unless given.
    width
        Also find the labels that make the interval of the true pass rate, mean rating or each share this
        wide, such as 0.1 for ±5 percentage points.
    difference
        Also find the labels that tell apart two systems whose true figures differ by this much.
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
    used = PASS_FAIL if scale is None else typed_scale(scale)
    rates = {"pass_rate": pass_rate, "sensitivity": sensitivity, "specificity": specificity}
    if used == PASS_FAIL:
        if shares is not None or accuracy is not None:
            raise BadInputError("shares and accuracy need a scale's answers. List those with --scale 1,2,3.")
        cells, assumed = _pass_fail_cells(rates), dict[str, Any](rates)
    elif rates != _RATES or min_sensitivity is not None or min_specificity is not None:
        raise BadInputError(
            "A pass rate, sensitivity and specificity are for pass/fail. With --scale, describe the items "
            "with --shares and the judge with --accuracy."
        )
    else:
        gold, accuracy = _gold_shares(used, shares), _ACCURACY if accuracy is None else accuracy
        cells = _cells(used, np.array([gold[used.word(point)] for point in used.points]), accuracy)
        assumed = {"scale": [button.point for button in used.buttons], "shares": gold, "accuracy": accuracy}
    _check(used, families, sizes, width=width, difference=difference)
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
    chances = cells.ravel()[::-1].tolist()
    ends = follow(chances, families, thresholds, used) if thresholds.max_items else None
    if ends and thresholds.max_items:
        sizes = [min(n, thresholds.max_items) for n in (*sizes, thresholds.max_items)]
    result = Plan(
        **assumed,
        families=families,
        thresholds=thresholds,
        expected=tuple(_expected(name, chances, floor, used) for name, floor in thresholds.overall.items()),
        sizes=tuple(
            _chances(n, ends or at_size(n, chances, families, thresholds, used)) for n in sorted(set(sizes))
        ),
        expected_labels=round(sum(end.n for end in ends) / len(ends)) if ends else None,
        true_rate=None if width is None else for_width(used, cells, width),
        difference=None if difference is None else for_difference(used, cells, difference),
    )
    if plot:
        save_plot(result, plot)
    return result


def _check_share(name: str, share: float) -> None:
    if not (isinstance(share, Real) and 0 <= share <= 1):
        raise BadInputError(f"{name} is {share!r}. Give a share from 0 to 1, such as 0.9.")


def _pass_fail_cells(rates: Mapping[str, float]) -> Floats:
    for name, share in rates.items():
        _check_share(name, share)
    passes, found, rejected = rates.values()
    if not 1e-6 < passes < 1 - 1e-6:
        raise BadInputError(
            f"pass_rate is {passes}, but a study needs passes and fails. Give a share such as 0.8."
        )
    return np.multiply([[1 - passes], [passes]], [[rejected, 1 - rejected], [1 - found, found]])


def _gold_shares(scale: Scale, shares: Sequence[float] | None) -> dict[str, float]:
    """In the order in which the scale was typed."""
    words = [scale.word(button.point) for button in scale.buttons]
    given = (
        [1 / len(words)] * len(words) if shares is None else [*shares] if isinstance(shares, Iterable) else []
    )
    fit = len(given) == len(words) and all(isinstance(share, Real) and share > 1e-6 for share in given)
    if not (fit and abs(sum(given) - 1) <= 0.02):
        raise BadInputError(
            f"shares is {shares!r}. Give a share above 0 for each of {', '.join(words)}, adding up to 1."
        )
    return {word: share / sum(given) for word, share in zip(words, given, strict=True)}


def _cells(scale: Scale, gold: Floats, accuracy: float) -> Floats:
    """A wrong rating is a third as likely with each further step, and a wrong category as it is common."""
    _check_share("accuracy", accuracy)
    steps = abs(np.arange(len(gold)) - np.arange(len(gold))[:, None])
    wrong = (steps > 0) * (3.0**-steps if scale.ordered else gold)
    answers = accuracy * (steps == 0) + (1 - accuracy) * wrong / wrong.sum(axis=1, keepdims=True)
    return np.asarray(gold[:, None] * answers)


def _check(scale: Scale, families: int, sizes: Sequence[int], **gaps: float | None) -> None:
    if not (isinstance(families, Integral) and 0 <= families <= _MOST_FAMILIES):
        raise BadInputError(f"families is {families!r}. Give a whole number from 0 to {_MOST_FAMILIES}.")
    span = float(np.ptp(numbers_of(scale.points))) if scale.ordered else 1
    for name, gap in gaps.items():
        if not (gap is None or (isinstance(gap, Real) and 0.001 <= gap / span <= 0.5)):
            kind = "points of the scale" if scale.ordered else "a share, such as 0.1 for 10 percentage points"
            raise BadInputError(f"{name} is {gap!r}. Give {kind}, from {span / 1000:g} to {span / 2:g}.")
    given = [*sizes] if isinstance(sizes, Iterable) else []
    if not given or not all(isinstance(n, Integral) and 2 <= n <= OUT_OF_REACH for n in given):
        raise BadInputError(f"sizes is {sizes!r}. Give a list of whole numbers from 2 to {OUT_OF_REACH:,}.")


def _expected(statistic: Statistic, shares: Sequence[float], threshold: float, scale: Scale) -> Expected:
    start = 8
    long_run, early = (
        table_of(*(share * n for share in shares), scale=scale).measure(statistic) for n in (1e12, start)
    )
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
