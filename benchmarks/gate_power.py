"""How often the gate's two regression rules fire: python -m benchmarks.gate_power"""

from itertools import product

import numpy as np

from evalkit._suite.gating.rules import drop
from evalkit.stats import paired_difference

GATES = (10_000, 2000)  # without and with a change; false alarms are then known to within half a point
THRESHOLD = 0.02
MOST_FALSE_ALARMS = 0.06
# The shares of cases that break and that are fixed, or for graded scores the drop in the mean.
CHANGES = {"pass/fail": ((0.05, 0.05), (0.06, 0.01)), "graded": (0.0, 0.05)}


def pass_fail(rng, n, size, change):
    """A tenth of the cases fail both times. Seven in ten do as their cluster does."""
    broke, fixed = change
    shares = [0.9 - broke - fixed, broke, fixed, 0.1]
    own, shared = rng.choice(4, n, p=shares), rng.choice(4, n // size, p=shares).repeat(size)
    fate = np.where(rng.random(n) < 0.7, shared, own)
    return fate <= 1, fate % 2 == 0


def graded(rng, n, size, drop):
    """Each run adds noise with a standard deviation of 0.16, half of whose variance a cluster shares."""
    level = rng.uniform(0.45, 0.6, n)
    noise = rng.uniform(-0.2, 0.2, (2, n)) + rng.uniform(-0.2, 0.2, (2, n // size)).repeat(size, axis=1)
    return level + noise[0], level - drop + noise[1]


def firing_rates(scores, n, size, change, gates):
    """Under `threshold`, under `paired`, and under `paired` when the suite does not name its clusters."""
    rng, clusters, fired = np.random.default_rng(n + size), np.arange(n) // size, np.zeros(3)
    for _ in range(gates):
        runs = {"pass/fail": pass_fail, "graded": graded}[scores](rng, n, size, change)
        unnamed = paired_difference(*runs)
        named = paired_difference(*runs, clusters=clusters) if size > 1 else unnamed
        fired += [
            drop(difference, threshold=THRESHOLD, paired=paired) == "fail"
            for difference, paired in [(named, False), (named, True), (unnamed, True)]
        ]
    return fired / gates


def main():
    print(
        "| Scores | Cases | Cluster size | False alarms: `threshold` | `paired` "
        "| `paired`, clusters not named | Power: `threshold` | `paired` "
        f"| `paired` false alarms ≤ {MOST_FALSE_ALARMS:.0%} |"
    )
    print("|---" * 9 + "|")
    for scores, n, size in product(CHANGES, (50, 200, 1000), (1, 5)):
        alarms, power = (
            firing_rates(scores, n, size, *run) for run in zip(CHANGES[scores], GATES, strict=True)
        )
        figures = [f"{share:.1%}" for share in (*alarms, *power[:2])]
        figures[2] = figures[2] if size > 1 else ""
        met = "yes" if alarms[1] <= MOST_FALSE_ALARMS else "NO"
        print(f"| {scores} | {n:,} | {size} | {' | '.join(figures)} | {met} |", flush=True)


if __name__ == "__main__":
    main()
