"""The alternative-annotator test."""

import math
from numbers import Real
from typing import Literal

import numpy as np

from evalkit._values.errors import BadInputError
from evalkit._values.frozen import Frozen
from evalkit.stats._arguments import MISSING, Floats, Values, as_array, as_numbers, check_paired, encode

EPSILON = 0.2
_FEWEST_ITEMS = 30
_FALSE_DISCOVERIES = 0.05


class AltTest(Frozen):
    """Whether a judge could stand in for one of the annotators.

    Attributes
    ----------
    winning_rate
        The share of annotators whose lead over the judge is shown to be under `epsilon`.
    advantage
        The share of items on which the judge does at least as well as an annotator, averaged over them.
    passed
        Whether the winning rate is 0.5 or more.
    annotators
        How many had the 30 items that the test needs. With none, both shares are None and `reason` says why.
    epsilon
        The lead that an annotator was allowed.

    Examples
    --------
    >>> evalkit.stats.alt_test([1, 2], [[1, 1], [2, 2]]).reason
    'no annotator has 30 items that another rated too'
    """

    winning_rate: float | None
    advantage: float | None
    passed: bool
    annotators: int
    epsilon: float
    reason: str | None = None


def alt_test(
    judge: Values,
    ratings: Values,
    *,
    epsilon: float = EPSILON,
    score: Literal["accuracy", "rmse"] = "accuracy",
) -> AltTest:
    """Test whether a judge matches the other annotators about as well as each annotator does.

    Each annotator is left out in turn, and scored beside the judge against the rest; a tie counts for
    both. A one-sided t-test asks whether their mean lead is under `epsilon`, and the tests are corrected
    by Benjamini and Yekutieli's method at 0.05. Items are taken to be independent.

    Parameters
    ----------
    judge
        The judge's rating of each item. Where it is None or NaN, every annotator wins.
    ratings
        A table of items × annotators. None or NaN is missing.
    epsilon
        The lead that an annotator is allowed, since a judge costs less. The paper suggests 0.2 for
        experts, 0.15 for skilled annotators and 0.1 for crowd workers.
    score
        "accuracy" is the share of the rest who gave the same rating, and "rmse" the distance from theirs.

    Returns
    -------
    AltTest
        Undefined, and not passed, when no annotator has 30 items that another rated too.

    References
    ----------
    Calderon, Reichart and Dror, "The Alternative Annotator Test for LLM-as-a-Judge", ACL 2025.

    Examples
    --------
    >>> people = [[1, 1, 1], [2, 2, 1], [1, 2, 2], [2, 1, 2]] * 10
    >>> evalkit.stats.alt_test([1, 2, 2, 2] * 10, people).passed
    True
    """
    if not (isinstance(epsilon, Real) and 0 <= epsilon < 1):
        raise BadInputError(f"epsilon must be 0 or more and under 1, such as 0.2, not {epsilon!r}.")
    if score not in ("accuracy", "rmse"):
        raise BadInputError(f'score must be "accuracy" or "rmse", not {score!r}.')
    said, people = as_array("judge", judge), as_array("ratings", ratings, dimensions=2)
    check_paired(judge=said, ratings=people)
    codes, values = encode(np.column_stack([said, people]))
    places = as_numbers("To score by rmse, ratings", values) if score == "rmse" else np.arange(len(values))
    table = np.append(places, np.nan)[codes]
    paired = (codes[:, 1:] != MISSING).sum(axis=1) >= 2
    leads = [
        _leads(table[rated], column, score)
        for column in range(1, table.shape[1])
        if (rated := paired & (codes[:, column] != MISSING)).sum() >= _FEWEST_ITEMS
    ]
    if not leads:
        reason = f"no annotator has {_FEWEST_ITEMS} items that another rated too"
        return AltTest(
            winning_rate=None, advantage=None, passed=False, annotators=0, epsilon=epsilon, reason=reason
        )
    winning_rate = _discoveries([_p_value(lead, epsilon) for lead in leads]) / len(leads)
    return AltTest(
        winning_rate=winning_rate,
        advantage=float(np.mean([(lead <= 0).mean() for lead in leads])),
        passed=winning_rate >= 0.5,
        annotators=len(leads),
        epsilon=epsilon,
    )


def _leads(table: Floats, annotator: int, score: str) -> Floats:
    """For each item, 1 if the annotator is nearer to the rest than the judge in column 0, −1 if further."""
    rest = np.delete(table, [0, annotator], axis=1)
    gaps = (rest - table[:, [column]] for column in (0, annotator))
    judge, person = (np.nansum(gap**2 if score == "rmse" else np.sign(gap**2), axis=1) for gap in gaps)
    leads = np.where(np.isclose(judge, person, rtol=1e-9, atol=0), 0, np.sign(judge - person))
    return np.where(np.isnan(table[:, 0]), 1.0, leads)


def _p_value(leads: Floats, epsilon: float) -> float:
    from scipy.special import stdtr

    gap, error = leads.mean() - epsilon, leads.std(ddof=1) / math.sqrt(len(leads))
    return float(stdtr(len(leads) - 1, gap / error) if error else gap >= 0)


def _discoveries(p_values: list[float]) -> int:
    ranks = np.arange(1, len(p_values) + 1)
    limits = _FALSE_DISCOVERIES * ranks / len(ranks) / (1 / ranks).sum()
    return int(ranks[np.sort(p_values) <= limits].max(initial=0))
