"""A pass rate corrected for the judge's known errors."""

import numpy as np

from evalkit.stats._arguments import check_counts, check_share
from evalkit.stats._crosstab import Crosstab
from evalkit.stats._draws import lower_end, share_draws, upper_end
from evalkit.stats._estimate import Estimate, reaches, undefined
from evalkit.stats._measure import Rate
from evalkit.stats._rates import wilson


def corrected_rate(k: int, n: int, *, tp: int, fn: int, fp: int, tn: int) -> Estimate:
    """The true pass rate of a run, corrected for errors that the judge made on other items.

    If some of the run's own items have labels, `true_rate` is far narrower.

    Parameters
    ----------
    k, n
        The judge passed `k` of the run's `n` items.
    tp, fn, fp, tn
        The judge against people's labels, with "pass" as positive, on items chosen without regard to its
        verdicts.

    Returns
    -------
    Estimate
        Within 0..1, with the uncertainty of both samples. Undefined when `n` is 0, when the labelled
        items all pass or all fail, or when the judge is no better than chance.

    References
    ----------
    Rogan and Gladen, "Estimating Prevalence from the Results of a Screening Test", 1978.

    Examples
    --------
    >>> round(evalkit.stats.corrected_rate(70, 100, tp=90, fn=10, fp=10, tn=90).value, 2)
    0.75
    """
    check_share(k, n)
    check_counts(tp=tp, fn=fn, fp=fp, tn=tn)
    return corrected_by(Crosstab([], [], points=2).with_counts([tn, fp, fn, tp]), k, n)


def corrected_by(table: Crosstab, k: int, n: int, effective_n: float | None = None) -> Estimate:
    """`corrected_rate` by a study's pass/fail table, for a run that is worth `effective_n` cases."""
    if n == 0:
        return undefined("there are no items", 0)
    passes, fails = table.measure("sensitivity"), table.measure("specificity")
    if not (isinstance(passes, Rate) and isinstance(fails, Rate)):
        return undefined("the labels are all of one class, so the judge's errors are not known", n)
    if reaches(1 - fails.value, passes.value):
        return undefined("the judge is no better than chance", n)
    value = min(max((k / n - (1 - fails.value)) / (passes.value - (1 - fails.value)), 0.0), 1.0)

    size = effective_n or n
    passed = share_draws(0, k / n, size)
    rightly = share_draws(2, passes.value, passes.size)
    wrongly = share_draws(4, 1 - fails.value, fails.size)
    draws = np.clip((passed - wrongly) / (rightly - wrongly), 0, 1)
    # A draw in which the judge is no better than chance says nothing, so it counts against both ends.
    informative = rightly > wrongly
    low, high = lower_end(np.where(informative, draws, 0)), upper_end(np.where(informative, draws, 1))
    # Clipping can squeeze the draws into a point; no judge gives a narrower interval than a perfect one.
    perfect_low, perfect_high = wilson(value, size)
    return Estimate(value=value, low=min(low, perfect_low), high=max(high, perfect_high), n=n)
