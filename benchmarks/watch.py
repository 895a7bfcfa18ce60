"""The watch, small rounds and successors, in simulation, through the rules that `calibrate` applies."""

import itertools
from collections import Counter

import numpy as np
from scipy.optimize import brentq

from benchmarks.measuring import HEADER, row
from evalkit._judges import Verdict
from evalkit._scales import PASS_FAIL
from evalkit._study.calibration.rows import Row
from evalkit._study.calibration.rules import Assessment, Outcome
from evalkit._study.calibration.watch import dip
from evalkit._study.measure import Graded, evened
from evalkit._study.thresholds import Thresholds
from evalkit.stats._allocation import draw_order
from evalkit.stats._crosstab import Crosstab

STUDIES, WEEKS, LABELS, POOL = 500, 26, 30, 600
FLOORS = Thresholds()
SEQUENTIAL = Thresholds(decide_on="sequential", max_items=300)
VERDICTS = [Verdict.of(False), Verdict.of(True)]
IDS = map(str, itertools.count())
# The pass rate at graduation, how many times as often the judge errs on a fail, and whether weeks are drawn.
# The rule was tuned on other settings than these.
SETTINGS = [(0.65, 3, True), (0.78, 1.5, True), (0.85, 2.5, True), (0.72, 1, False)]


def errors_of(alpha, rate, leniency):
    """The chances of an error on a fail and on a pass that give this α."""

    def excess(miss):
        false_pass, false_fail = (1 - rate) * miss * leniency, rate * miss
        passes = rate + (false_pass - false_fail) / 2
        return 1 - (false_pass + false_fail) / (2 * passes * (1 - passes)) - alpha

    miss = brentq(excess, 0, 1 / leniency)
    return np.array([miss * leniency, miss])


def items(random, n, rate, errors):
    gold = (random.random(n) < rate).astype(int)
    return gold, gold ^ (random.random(n) < errors[gold])


def week(random, n, rate, errors, drawn):
    """Labelled at random, or drawn by verdict from a pool as `pack --sample` does."""
    gold, said = items(random, POOL if drawn else n, rate, errors)
    groups = [np.flatnonzero(said == verdict) for verdict in (0, 1)] if drawn else [np.arange(n)]
    taken = Counter(itertools.islice(draw_order([len(group) for group in groups]), n))
    return evened(
        [
            Graded(
                Row(next(IDS), *[None] * 4, True, None, {}),
                bool(gold[i]),
                VERDICTS[said[i]],
                len(groups[g]) / k,
            )
            for g, k in taken.items()
            for i in groups[g][:k]
        ]
    )


def graduation(random, rate, errors):
    while True:
        rows = week(random, 150, rate, errors, drawn=False)
        if decided([x.gold for x in rows], [x.verdict.point for x in rows], FLOORS) is Outcome.GRADUATED:
            return rows


def decided(gold, said, thresholds):
    return Assessment(Crosstab(gold, said, points=2), {}, thresholds).outcome


def revoked(seed, setting, later_rate, later_alpha, weeks, steady=0):
    """The share of studies in which a judge of α 0.8 loses its standing, after some `steady` weeks."""
    (rate, leniency, drawn), random, lost = setting, np.random.default_rng(seed), 0
    before, after = (errors_of(alpha, rate, leniency) for alpha in (0.8, later_alpha))
    for _ in range(STUDIES):
        then = graduation(random, rate, before)
        rounds = [("", week(random, LABELS, rate, before, drawn)) for _ in range(steady)]
        for _ in range(weeks):
            rounds.append(("", week(random, LABELS, later_rate or rate, after, drawn)))
            if (found := dip(PASS_FAIL, FLOORS, then, rounds)) and found.is_a_fall:
                lost += 1
                break
    return lost / STUDIES


def graduates_in_rounds(random, sizes, alpha, rate=0.7):
    """One judge, calibrated after each round until it is decided."""
    gold, said = items(random, 600, rate, errors_of(alpha, rate, 2))
    outcomes = (decided(gold[:n], said[:n], SEQUENTIAL) for n in itertools.accumulate(itertools.cycle(sizes)))
    return next(outcome for outcome in outcomes if outcome is not Outcome.UNDECIDED) is Outcome.GRADUATED


def one_of_many_graduates(random, size):
    """A new judge at the floor joins in each of 26 rounds, and all go on until they are decided."""
    errors, thresholds = errors_of(0.7, 0.7, 2), FLOORS if size >= 100 else SEQUENTIAL
    for start in range(WEEKS):
        gold, said = items(random, size * (WEEKS - start), 0.7, errors)
        for n in range(size, len(gold) + 1, size):
            if (outcome := decided(gold[:n], said[:n], thresholds)) is Outcome.GRADUATED:
                return start + 1
            if outcome is not Outcome.UNDECIDED:
                break
    return WEEKS + 1


def shares(values):
    return ", ".join(f"{value:.1%}" for value in values)


def main():
    print(HEADER)
    for seed, later in enumerate((None, 0.5, 0.95, 0.99)):
        found = [revoked(seed, setting, later, 0.8, WEEKS) for setting in SETTINGS]
        moved = f"the pass rate moves to {later:.0%}" if later else "the pass rate stays"
        target = "none" if later == 0.99 else "≤ 5%"
        row(
            f"A steady judge is revoked in 26 rounds, if {moved}",
            shares(found),
            target,
            max(found) <= 0.05 or later == 0.99,
        )
    found = [revoked(4, setting, None, 0.3, 2, steady=6) for setting in SETTINGS]
    row("A fall to α 0.3 is caught within two rounds", shares(found), "≥ 85%", min(found) >= 0.85)
    found = [revoked(5, setting, None, 0.5, 4, steady=6) for setting in SETTINGS]
    row("A fall to α 0.5 is caught within four rounds", shares(found), "none", True)
    random = np.random.default_rng(6)
    splits = ([5], [30], [99], [17, 60, 8], [90, 400])
    found = [
        np.mean([graduates_in_rounds(random, sizes, 0.7) for _ in range(2 * STUDIES)]) for sizes in splits
    ]
    row(f"A judge at α 0.7 graduates, in rounds of {splits}", shares(found), "≤ 5%", max(found) <= 0.05)
    for size in (30, 100):
        firsts = np.array([one_of_many_graduates(random, size) for _ in range(STUDIES // 2)])
        found = [np.mean(firsts <= tries) for tries in (1, 4, 13, 26)]
        row(
            f"One of 1, 4, 13 or 26 such judges graduates, one for each round of {size}",
            shares(found),
            "none",
            True,
        )
    for alpha in (0.8, 0.6):
        draws = (
            [items(random, n, 0.7, errors_of(alpha, 0.7, 2)) for _ in range(4 * STUDIES)]
            for n in (50, 100, 300)
        )
        found = [np.mean([decided(*one, FLOORS) is Outcome.GRADUATED for one in each]) for each in draws]
        row(f"A successor with α {alpha} graduates on 50, 100 or 300 items", shares(found), "none", True)


if __name__ == "__main__":
    main()
