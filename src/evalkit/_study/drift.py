"""Whether a judge still answers as it did when it was calibrated. Pure."""

import random
from collections.abc import Collection, Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from evalkit._scales import Categories, Point, Scale
from evalkit._study.items import Item
from evalkit._values.frozen import Frozen

Calibrated = tuple[Item, Point, Point | None]
"""An item, its gold and the judge's verdict at the calibration. None is a fault."""

_LEVEL = 0.01  # shared among the groups
_NOISE = 0.04  # the share of its answers that any judge may change
_PRIOR_ITEMS = 10  # what the judge's overall error rate counts for, in a group's


class Drift(Frozen):
    """Wrong answers on the `n` items that were answered again. `faults` more got no answer.

    A judge is `steady` if it would not have `drifted` even with every fault a wrong answer.
    """

    n: int
    wrong_then: int
    wrong_now: int
    faults: int
    drifted: bool
    steady: bool


class _Line(NamedTuple):
    """What divides gold into groups, and right answers from wrong."""

    scale: Scale
    passing: Collection[Point] | None

    def group(self, point: Point) -> int:
        if self.passing is not None:
            return point in self.passing
        code = self.scale.code(point)
        return code if isinstance(self.scale, Categories) else 2 * code >= len(self.scale.points) - 1

    def grouped(self, graded: Sequence[Calibrated]) -> list[list[Calibrated]]:
        groups = sorted({*map(self.group, self.scale.points)})
        return [[row for row in graded if self.group(row[1]) == group] for group in groups]

    def is_right(self, gold: Point, point: Point | None) -> bool:
        if point is None:
            return False
        return (
            self.scale.agrees(gold, point) if self.passing is None else self.group(gold) == self.group(point)
        )


def drift_sample(
    graded: Sequence[Calibrated],
    scale: Scale,
    size: int,
    seed: int | str,
    passing: Collection[Point] | None = None,
) -> list[Item]:
    """Items that the judge rightly failed and rightly passed, in equal numbers as far as they last.

    Those that it got wrong come last, since they cannot get worse.
    """
    line, rows = _Line(scale, passing), sorted(graded, key=lambda row: row[0].task_id)
    random.Random(seed).shuffle(rows)
    in_turn = zip_longest(*line.grouped([row for row in rows if line.is_right(*row[1:])]))
    wrong = (row for row in rows if not line.is_right(*row[1:]))
    return [row[0] for row in chain(*in_turn, wrong) if row][:size]


def drifted(
    graded: Sequence[Calibrated],
    again: Mapping[str, Point | None],
    scale: Scale,
    passing: Collection[Point] | None = None,
) -> Drift:
    """Compare all of a calibration's items with the answers, by id, on those that were asked `again`.

    Given the points that are `passing` in a gate, an answer is right if it passes or fails as gold does.
    Otherwise every cut of a scale with a tolerance is tried as well, since that would hide a shift that
    carries ratings across one.
    """
    cuts = [passing]
    if passing is None and scale.tolerance:
        cuts += [scale.points[lowest:] for lowest in range(1, len(scale.points))]
    tests = [_test(graded, again, _Line(scale, cut), _LEVEL / len(cuts)) for cut in cuts]
    return min(tests, key=lambda test: (not test.drifted, test.steady))


def _test(
    graded: Sequence[Calibrated], again: Mapping[str, Point | None], line: _Line, level: float
) -> Drift:
    then = {item.task_id: line.is_right(gold, point) for item, gold, point in graded}
    now = {
        item.task_id: line.is_right(gold, again[item.task_id])
        for item, gold, _ in graded
        if item.task_id in again
    }
    answered = {key: right for key, right in now.items() if again[key] is not None}
    error_rate = 1 - sum(then.values()) / max(len(then), 1)
    groups = [{item.task_id: then[item.task_id] for item, _, _ in rows} for rows in line.grouped(graded)]
    level /= len(groups)
    found = any(_got_worse(group, answered, error_rate, level) for group in groups)
    return Drift(
        n=len(answered),
        wrong_then=sum(not then[key] for key in answered),
        wrong_now=sum(not right for right in answered.values()),
        faults=len(now) - len(answered),
        drifted=found,
        steady=bool(answered)
        and not found
        and not any(_got_worse(group, now, error_rate, level) for group in groups),
    )


def _got_worse(then: Mapping[str, bool], now: Mapping[str, bool], error_rate: float, level: float) -> bool:
    """Whether more of a group's right answers broke than noise explains. Each group is tested apart, since
    a lenient judge breaks only the few fails.
    """
    asked = [key for key in then if key in now]
    at_risk = sum(then[key] for key in asked)
    broke = sum(then[key] and not now[key] for key in asked)
    fixed = sum(now[key] and not then[key] for key in asked)
    if broke <= fixed or _tail(broke, at_risk, _NOISE) > level:
        return False
    # McNemar's test holds only if no item was picked for its earlier answer, which may have been luck.
    if len(asked) == len(then) and _tail(broke, broke + fixed, 0.5) <= level:
        return True
    from scipy.stats import betabinom

    # At worst all of the judge's errors were noise, so that a right answer breaks at its error rate.
    prior, right = max(error_rate, _NOISE), sum(then.values())
    errors, others = len(then) - right + _PRIOR_ITEMS * prior, right + _PRIOR_ITEMS * (1 - prior)
    return bool(betabinom.sf(broke - 1, at_risk, errors, others) <= level)


def _tail(k: int, n: int, p: float) -> float:
    """The chance of k or more in n."""
    from scipy.special import bdtrc

    return float(bdtrc(k - 1, n, p))
