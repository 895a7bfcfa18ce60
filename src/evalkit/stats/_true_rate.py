"""The true pass rate, shares or mean of a pool, from a judge's verdicts on all of it and labels on some."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from evalkit._values.errors import BadInputError
from evalkit.stats._arguments import Floats, Values, as_array, as_numbers, check_paired, encode, is_missing
from evalkit.stats._estimate import Estimate, undefined
from evalkit.stats._survey import Group, Survey

# How many items have each stratum, verdict and label.
_Tally = Counter[tuple[Hashable, Hashable, Hashable]]


def true_rate(verdicts: Values, labels: Values, *, strata: Values | None = None) -> Estimate:
    """The share of some items that would pass if all were labelled, from a judge and a few labels.

    Each verdict's pass rate is estimated from its labelled items, and weighted by its share of all
    items. The result holds however poor the judge is; a good one makes the interval narrower.

    Parameters
    ----------
    verdicts
        The judge's verdict on every item, such as True or False. None, for a fault, is a verdict of its own.
    labels
        For each item True or False ("pass" or "fail"), or None if it has no label. The labelled items
        must be a random sample within each stratum and verdict; their number may differ freely between those.
    strata
        Each item's stratum, if some strata were sampled more heavily than others.

    Returns
    -------
    Estimate
        Of these items' pass rate; `n` counts the labels. Undefined when a verdict has no label. Where
        only one stratum's share of it has none, it takes the verdict's rate, the interval is
        widened, and `reason` says so.

    References
    ----------
    The stratified estimator, with Kish's effective sample size (Kish, Survey Sampling, 1965).

    Examples
    --------
    >>> verdicts = [True] * 800 + [False] * 200
    >>> labels = [True] * 18 + [False] * 2 + [None] * 780 + [True] * 2 + [False] * 8 + [None] * 190
    >>> round(evalkit.stats.true_rate(verdicts, labels).value, 2)
    0.76
    """
    codes: dict[Hashable, int] = {True: 1, False: 0, "pass": 1, "fail": 0}
    return _survey(_tally(verdicts, labels, strata), codes).estimate(np.array([0.0, 1.0]))


def true_shares(
    verdicts: Values, labels: Values, *, strata: Values | None = None, scale: Iterable[Hashable] | None = None
) -> dict[Any, Estimate]:
    """The share of some items that would get each label if all were labelled, as in `true_rate`.

    Parameters
    ----------
    verdicts
        The judge's verdict on every item. None, for a fault, is a verdict of its own.
    labels
        Each item's label, or None or NaN. The labelled items must be a random sample within each stratum
        and verdict.
    strata
        Each item's stratum, if some strata were sampled more heavily than others.
    scale
        Every label that an item could get. By default, those that were seen.

    Returns
    -------
    dict
        An Estimate for each label; `n` counts the labels. Undefined when a verdict has no label.

    Examples
    --------
    >>> verdicts = ["complied"] * 80 + ["refused"] * 20
    >>> labels = ["complied"] * 6 + ["partly"] * 2 + [None] * 72 + ["refused"] * 4 + [None] * 16
    >>> {label: round(e.value, 2) for label, e in evalkit.stats.true_shares(verdicts, labels).items()}
    {'complied': 0.6, 'partly': 0.2, 'refused': 0.2}
    """
    codes = _codes(tally := _tally(verdicts, labels, strata), scale)
    survey, each = _survey(tally, codes), np.eye(max(len(codes), 2))
    return {label: survey.estimate(each[code]) for label, code in codes.items()}


def true_mean(
    verdicts: Values, labels: Values, *, strata: Values | None = None, scale: Iterable[Hashable] | None = None
) -> Estimate:
    """The mean rating that some items would get if all were labelled, as in `true_rate`.

    Parameters
    ----------
    verdicts
        The judge's verdict on every item. None, for a fault, is a verdict of its own.
    labels
        Each item's rating, or None or NaN. The labelled items must be a random sample within each stratum
        and verdict.
    strata
        Each item's stratum, if some strata were sampled more heavily than others.
    scale
        The points, from the lowest to the highest. Named ones count from 1. By default, the numbers that
        were seen; give the whole scale, so that the interval allows for ratings that the sample missed.

    Returns
    -------
    Estimate
        `n` counts the labels. Undefined when a verdict has no label, or only one rating is known.

    Examples
    --------
    >>> verdicts, labels = [5] * 80 + [2] * 20, [4, 5] * 5 + [None] * 70 + [1, 3] * 2 + [None] * 16
    >>> round(evalkit.stats.true_mean(verdicts, labels, scale=range(1, 6)).value, 2)
    4.0
    """
    codes = _codes(tally := _tally(verdicts, labels, strata), scale)
    if scale is None and not all(isinstance(point, Real) for point in codes):
        raise BadInputError(
            "A mean of labels that are not numbers needs their scale, from lowest to highest."
        )
    survey = _survey(tally, codes)
    if len(codes) < 2:
        return undefined(
            "fewer than two different ratings were seen, so the scale must be given",
            sum(len(group.gold) for group in survey.groups),
        )
    return survey.estimate(numbers_of([*codes]))


def numbers_of(points: Sequence[Any]) -> Floats:
    """What each point of an ordered scale counts for in a mean."""
    named = not all(isinstance(point, Real) for point in points)
    return as_numbers("scale", range(1, len(points) + 1) if named else points)


def _tally(verdicts: Values, labels: Values, strata: Values | None) -> _Tally:
    said, gold = as_array("verdicts", verdicts), as_array("labels", labels)
    where = np.zeros(len(said)) if strata is None else as_array("strata", strata)
    check_paired(verdicts=said, labels=gold)
    check_paired(verdicts=said, strata=where)
    tally = _Tally()
    for row, times in Counter(zip(where.tolist(), said.tolist(), gold.tolist(), strict=True)).items():
        stratum, verdict, label = (None if is_missing(cell) else cell for cell in row)
        tally[stratum, verdict, label] += times
    return tally


def _codes(tally: _Tally, scale: Iterable[Hashable] | None) -> dict[Hashable, int]:
    if scale is None:
        said, seen = ({row[column] for row in tally} - {None} for column in (1, 2))
        # Verdicts that share no value with the labels are on a scale of their own.
        alike = said & seen and len({(isinstance(x, str), isinstance(x, bool)) for x in said | seen}) == 1
        scale = encode(np.array([*(said | seen if alike else seen)], dtype=object))[1]
    points = [*scale]
    if isinstance(scale, str) or len({*points}) < len(points):
        raise BadInputError(f"scale must list each point once, not {scale!r}.")
    return {point: code for code, point in enumerate(points)}


def _survey(tally: _Tally, codes: Mapping[Hashable, int]) -> Survey:
    sizes: Counter[tuple[Hashable, Hashable]] = Counter()
    gold: dict[tuple[Hashable, Hashable], list[int]] = defaultdict(list)
    for (stratum, verdict, label), times in tally.items():
        sizes[stratum, verdict] += times
        if label in codes:
            gold[stratum, verdict] += [codes[label]] * times
        elif label is not None:
            raise BadInputError(
                f"labels must hold only {', '.join(map(repr, codes))} and None, not {label!r}."
            )
    answers = np.eye(max([1, *codes.values()]) + 1)
    return Survey([Group(*key, size, gold[key]) for key, size in sizes.items()], answers)
