"""A statistic with enough kept of its sample to ask more of it than an interval."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

from evalkit.stats._agreement import Patterns
from evalkit.stats._estimate import Estimate, reaches, undefined
from evalkit.stats._rates import wilson

OUT_OF_REACH = 100_000


@dataclass(frozen=True)
class Undefined:
    reason: str
    n: int
    k: int | None = None
    value = None

    @property
    def estimate(self) -> Estimate:
        return undefined(self.reason, self.n, k=self.k)

    def chances(self, threshold: float) -> tuple[float, float]:
        """Nothing is shown, and nothing ruled out."""
        return 0.0, 1.0


@dataclass(frozen=True)
class Rate:
    """A share of `n` items that are worth `size` independent ones. Weighted items have no count `k`."""

    value: float
    n: int
    k: int | None
    size: float

    @cached_property
    def estimate(self) -> Estimate:
        low, high = self.interval()
        return Estimate(value=self.value, low=low, high=high, n=self.n, k=self.k)

    def interval(self, growth: float = 1.0) -> tuple[float, float]:
        return wilson(self.value, self.size * growth)

    def chances(self, threshold: float) -> tuple[float, float]:
        """By the score test, of which Wilson's interval is the inverse."""
        spread = math.sqrt(threshold * (1 - threshold) / self.size)
        chance = NormalDist(threshold, spread).cdf(self.value) if spread else 0.0
        return chance, chance


@dataclass(frozen=True)
class Coefficient:
    """A κ or an α of `n` items, of which `effect` count as one."""

    value: float
    n: int
    patterns: Patterns
    effect: float

    @cached_property
    def estimate(self) -> Estimate:
        low, high = self.interval()
        return Estimate(value=self.value, low=low, high=high, n=self.n)

    def interval(self, growth: float = 1.0) -> tuple[float, float]:
        return self.patterns.interval(self.value, self.effect / growth)

    def chances(self, threshold: float) -> tuple[float, float]:
        """That the truth reaches the threshold, by the draws behind the lower end and the upper."""
        wary, hopeful = self.patterns.ratios(self.effect)
        return float((wary <= 1 - threshold).mean()), float((hopeful <= 1 - threshold).mean())


Measure = Undefined | Rate | Coefficient


def labels_to_settle(measure: Measure, threshold: float, n: int) -> int | None:
    """About how many more than `n` items put the interval on one side of the threshold, if the shares stay.

    0 if it is there already. None if the statistic is undefined, or if it takes more than 100,000.
    """
    if isinstance(measure, Undefined):
        return None
    value = measure.value

    def excess(size: float) -> float:
        """The log of the interval's reach towards the threshold over the distance to it, at that size."""
        low, high = measure.interval(size / n)
        reach = value - low if reaches(value, threshold) else high - value
        return math.log(max(reach, 1e-9) / max(abs(value - threshold), 1e-12))

    size, over, slope = float(n), excess(n), 0.5
    if over <= 0:
        return 0
    # An interval narrows as 1/√n, or as 1/n near a bound, so a few secant steps on a log scale find it.
    for _ in range(6):
        previous, was_over = size, over
        size = min(max(size * math.exp(over / slope), n + 1), n + 2 * OUT_OF_REACH)
        if size == previous or abs(was_over) < 0.04:
            break
        over = excess(size)
        slope = min(max((was_over - over) / math.log(size / previous), 0.4), 1)
    return math.ceil(size - n) if size - n <= OUT_OF_REACH else None
