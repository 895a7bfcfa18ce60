"""Where a judge's scores would best be cut into pass and fail."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from evalkit._judges import Verdict
from evalkit._scales import PASS_FAIL
from evalkit._study.develop.result import Cut
from evalkit._study.measure import Graded, crosstab


def best_cut(rows: Sequence[Graded]) -> Cut | None:
    """The lowest cut that agrees with gold most often. A verdict with no score stays as it is."""
    gains: dict[float, int] = Counter()
    for row in rows:
        if row.verdict.score is not None:
            gains[row.verdict.score] += -1 if row.gold else 1
    if len(scores := sorted(gains)) < 2:
        return None
    # What is won by failing every score up to each.
    won = [*accumulate(gains[score] for score in scores[:-1])]
    below, above = scores[(place := won.index(max(won))) : place + 2]
    rounded = (round((below + above) / 2, digits) for digits in range(1, 17))
    cut = next((one for one in rounded if below < one <= above), above)
    recut = [
        row if (score := row.verdict.score) is None else row._replace(verdict=Verdict.of(score >= cut))
        for row in rows
    ]
    table = crosstab(PASS_FAIL, recut)
    return Cut(score=cut, agreement=table.agreement, kappa=table.kappa, alpha=table.alpha)
