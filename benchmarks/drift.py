"""How often the drift test raises an alarm, on studies with 90% passes. Seeded, and not timed."""

import random
import sys

from evalkit._scales import PASS_FAIL
from evalkit._study.drift import drift_sample, drifted
from evalkit._study.items import Item


def judges(gold, dice):
    """Each judge's chance of a wrong answer on each item: at the calibration, and afterwards."""
    # One that can graduate: it misses up to a quarter of the fails, and up to 3% of the passes.
    fails, passes = ([n for n, g in enumerate(gold) if g is wanted] for wanted in (False, True))
    missed = {*fails[: dice.randint(0, len(fails) // 4)], *passes[: dice.randint(0, len(passes) * 3 // 100)]}
    steady = [float(n in missed) for n in range(len(gold))]
    noisy = [abs(wrong - 0.03) for wrong in steady]
    torn = [0.5 if dice.random() < (0.03 if g else 0.3) else 0 for g in gold]
    return {
        "changes 3% afterwards": (steady, noisy),
        "always changed 3%": (noisy, noisy),
        "guesses on hard items": (torn, torn),
        "passes everything": (steady, [float(not g) for g in gold]),
        "passes half of the fails": (
            steady,
            [w if g else max(w, 0.5) for g, w in zip(gold, steady, strict=True)],
        ),
    }


def alarm_rates(n, asked, runs):
    dice, alarms = random.Random(n + asked), {}
    items, gold = [Item(task_id=str(k)) for k in range(n)], [k >= n // 10 for k in range(n)]
    for run in range(runs):
        for name, chances in judges(gold, dice).items():
            then, now = (
                [g != (dice.random() < p) for g, p in zip(gold, wrong, strict=True)] for wrong in chances
            )
            graded = list(zip(items, gold, then, strict=True))
            again = {
                item.task_id: now[int(item.task_id)] for item in drift_sample(graded, PASS_FAIL, asked, run)
            }
            alarms[name] = alarms.get(name, 0) + drifted(graded, again, PASS_FAIL).drifted
    return {name: count / runs for name, count in alarms.items()}


if __name__ == "__main__":
    for n in (40, 100, 200, 1000):
        for asked in (20, n):
            rates = alarm_rates(n, asked, int(sys.argv[1]) if sys.argv[1:] else 2000)
            print(
                f"{asked} of {n} items:",
                "; ".join(f"{name} {rate:.1%}" for name, rate in rates.items()),
                flush=True,
            )
