"""False graduations, and labels until the answer, in sequential studies: python -m benchmarks.sequential"""

from dataclasses import dataclass, field

import numpy as np

from benchmarks import pools
from benchmarks.coverage import GOLD, JUDGE, cells, clustered_draws, coefficients
from evalkit._study.calibration.rules import Assessment, Outcome
from evalkit._study.thresholds import Thresholds
from evalkit.stats._crosstab import Crosstab

STUDIES = 1000
LOOK_EVERY = 25


@dataclass
class Setting:
    """Independent pass/fail items, unless `cluster` or `families` say otherwise."""

    shares: np.ndarray
    max_items: int = 300
    floors: dict = field(default_factory=dict)
    cluster: int = 1
    families: tuple = (1.0,)

    @property
    def thresholds(self):
        return Thresholds(decide_on="sequential", max_items=self.max_items, **self.floors)

    def draw(self, rng):
        """A whole study's items, and their families. In family 0 the judge guesses, at gold's pass rate."""
        size = self.cluster
        drawn, clusters = clustered_draws(rng, self.shares, self.max_items // size, size, 0.7 * (size > 1))
        family, given = rng.choice(len(self.families), len(drawn), p=self.families), JUDGE[drawn]
        if len(self.families) > 1:
            given = np.where(family == 0, rng.random(len(drawn)) < self.shares @ GOLD, given)
        return Crosstab(GOLD[drawn], given, points=2, clusters=clusters if size > 1 else None), family


@dataclass
class Drawn(Setting):
    """A pack drawn by the square root of each verdict's share of the pool: this judge's, or `another`'s."""

    another: np.ndarray | None = None

    def draw(self, rng):
        shares = self.shares if self.another is None else self.another
        judged = np.array([1 - shares @ JUDGE, shares @ JUDGE])
        drawn = judged**0.5 / (judged**0.5).sum()
        verdict = np.diff(np.rint(np.arange(self.max_items + 1) * drawn[1])).astype(int)
        gold = rng.random(self.max_items) < (shares[[1, 0]] / judged)[verdict]
        tp, fn, fp, tn = self.shares
        given = verdict if self.another is None else pools.judged(rng, gold, (tp / (tp + fn), tn / (fp + tn)))
        return Crosstab(gold, given, points=2, weights=(judged / drawn)[verdict]), None


@dataclass
class Rated(Setting):
    """`shares` is a 5 × 5 table of ratings."""

    def draw(self, rng):
        gold, given = np.divmod(rng.choice(25, self.max_items, p=self.shares.ravel()), 5)
        return Crosstab(gold, given, points=5, ordered=True, tolerance=1), None


def with_coefficient(value, pass_rate):
    """A judge that passes as many items as gold does, so that κ and α are both `value`."""
    wrong = (1 - value) * pass_rate * (1 - pass_rate)
    return np.array([pass_rate - wrong, wrong, wrong, 1 - pass_rate - wrong])


def rating_by_chance(value, shares):
    """The judge gives gold's rating, or else one of its own from the same shares: κ and α are `value`."""
    return value * np.diag(shares) + (1 - value) * np.outer(shares, shares)


AT_A_FLOOR = {
    "α = 0.7, gold passes 50%": Setting(with_coefficient(0.7, 0.5)),
    "α = 0.7, gold passes 80%": Setting(with_coefficient(0.7, 0.8)),
    "α = 0.7, gold passes 95%": Setting(with_coefficient(0.7, 0.95)),
    "α = 0.7, at most 100 items": Setting(with_coefficient(0.7, 0.7), 100),
    "α = 0.7, at most 1,000 items": Setting(with_coefficient(0.7, 0.7), 1000),
    "α = 0.7, clusters of 4": Setting(with_coefficient(0.7, 0.7), cluster=4),
    "α = 0.7, a drawn pack": Drawn(with_coefficient(0.7, 0.9)),
    "α = 0.7, a pack drawn by another judge": Drawn(
        with_coefficient(0.7, 0.9), another=cells(0.9, 0.95, 0.95)
    ),
    "α = 0.7, five points": Rated(rating_by_chance(0.7, [0.1, 0.15, 0.25, 0.3, 0.2])),
    "α = 0.665, gold passes 80%": Setting(with_coefficient(0.665, 0.8)),
    "κ = 0.6, α not gated": Setting(with_coefficient(0.6, 0.88), floors={"alpha": False}),
    "Agreement = 0.85, α not gated": Setting(cells(0.5, 0.85, 0.85), floors={"alpha": False}),
    "Agreement = 0.9, raised to that": Setting(cells(0.5, 0.9, 0.9), floors={"agreement": 0.9}),
    "Sensitivity = 0.9": Setting(cells(0.6, 0.9, 0.99), floors={"sensitivity": 0.9}),
    "Specificity = 0.8": Setting(cells(0.7, 0.995, 0.8), floors={"specificity": 0.8}),
    **{
        f"Guesses on {where}, gold passes {rate:.0%}": Setting(cells(rate, 0.99, 0.99), families=shares)
        for where, shares in {
            "one family in ten": (0.1,) * 10,
            "a tenth, beside one family": (0.1, 0.9),
        }.items()
        for rate in (0.5, 0.8, 0.9)
    },
}
JUDGES = {"Useless": (0.7, 0.6), "Good": (0.96, 0.92), "Great": (0.98, 0.98)}


def graduates_at_some_size(table, family, thresholds):
    """A right answer only helps a judge, so its best moments are just before each wrong one, and the end.

    A stretch of those is passed over if the judge would not graduate even without its wrong answers there.
    """
    ends = np.append(np.flatnonzero(table.gold != table.given), table.n)

    def search(first, last):
        seen = table.subset(np.delete(np.arange(ends[last]), ends[first:last]))
        if not Assessment(seen, {}, thresholds).graduates:
            return False
        if first < last:
            middle = (first + last) // 2
            return search(first, middle) or search(middle + 1, last)
        names = family[: seen.n] if family is not None and family.any() else []
        return Assessment(
            seen, {str(name): seen.subset(names == name) for name in set(names)}, thresholds
        ).graduates

    return search(0, len(ends) - 1)


def ever_graduates(setting, studies=STUDIES):
    """The share of studies that graduate after any item at all, as if no failure ever stopped them."""
    rng, thresholds = np.random.default_rng(0), setting.thresholds
    return np.mean([graduates_at_some_size(*setting.draw(rng), thresholds) for _ in range(studies)])


def topped_up(setting, studies=STUDIES):
    """The share that graduates on its estimates, when one adds 50 items at a time until it does."""
    rng, sizes = np.random.default_rng(0), range(50, setting.max_items + 1, 50)
    tables = (setting.draw(rng)[0] for _ in range(studies))
    return np.mean(
        [any(Assessment(t.subset(range(n)), {}, Thresholds()).graduates for n in sizes) for t in tables]
    )


def until_the_answer(setting, studies=STUDIES // 4):
    """The share that graduates and the mean number of labels, with a look at every 25."""
    rng, thresholds, ends = np.random.default_rng(0), setting.thresholds, []
    for _ in range(studies):
        table, _ = setting.draw(rng)
        sizes = range(LOOK_EVERY, table.n + 1, LOOK_EVERY)
        looks = ((Assessment(table.subset(range(n)), {}, thresholds).outcome, n) for n in sizes)
        end, n = next(look for look in looks if look[0] is not Outcome.UNDECIDED)
        ends.append((end is Outcome.GRADUATED, n))
    return np.mean(ends, axis=0)


def main():
    print("| The judge | Ever graduates | At most 5% |\n|---|---|---|")
    for name, setting in AT_A_FLOOR.items():
        share = ever_graduates(setting)
        print(f"| {name} | {share:.1%} | {'yes' if share <= 0.05 else 'NO'} |", flush=True)
    under = "α = 0.665, gold passes 80%"
    print(f"| {under}, decided on estimates every 50 items | {topped_up(AT_A_FLOOR[under]):.1%} | |")
    print("\n| The judge | Gold passes | α | Graduates | Labels | Drawn pack: graduates | Labels |")
    print("|---|---|---|---|---|---|---|")
    for name, judge in JUDGES.items():
        for pass_rate in (0.5, 0.8):
            shares = cells(pass_rate, *judge)
            ends = (until_the_answer(kind(shares)) for kind in (Setting, Drawn))
            figures = " | ".join(f"{graduates:.0%} | {labels:.0f}" for graduates, labels in ends)
            print(f"| {name} | {pass_rate:.0%} | {coefficients(shares)[1]:.2f} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
