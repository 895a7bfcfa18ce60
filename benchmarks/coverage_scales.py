"""Coverage on longer scales, among many raters and in drawn packs: python -m benchmarks.coverage_scales"""

import numpy as np

from benchmarks import coverage, pools
from benchmarks.coverage import Tally
from benchmarks.pools import Pool
from evalkit.stats import fleiss_kappa
from evalkit.stats._ceiling import people_agreement
from evalkit.stats._crosstab import Crosstab

MANY = 200_000
RATED = {"points": 5, "ordered": True, "tolerance": 1}
ORDINAL = ("agreement", "exact", "kappa", "alpha", "bias", "spearman")
PASS_FAIL = ("agreement", "sensitivity", "specificity", "kappa", "alpha")


def tallied(samples, names, whole, sample):
    """The truth is the value on the whole population or pool."""

    def get(table, name):
        return getattr(table, name) if hasattr(table, name) else table.measure(name).estimate

    tallies = {name: Tally(get(whole, name).value) for name in names}
    for _ in range(samples):
        table = sample()
        for name, tally in tallies.items():
            tally.add(get(table, name))
    return {f"{name}, evalkit": tally for name, tally in tallies.items()}


def ratings(rng, n, centre, noise, biases, cluster=1):
    """Codes from 0 to 4, with a column for each rater's bias. A cluster shares half of every variance."""

    def normal(spread, columns):
        shared = rng.normal(0, spread, (n // cluster, columns)).repeat(cluster, axis=0)
        return (shared + rng.normal(0, spread, (n, columns))) / 2**0.5

    return np.clip(np.rint(centre + normal(1.1, 1) + normal(noise, len(biases)) + biases), 0, 4).astype(int)


def five_points(rng, samples, n, centre, judge, cluster=1):
    def table(n):
        clusters = np.arange(n) // cluster if cluster > 1 else None
        return Crosstab(
            *ratings(rng, n, centre, judge[0], (0, judge[1]), cluster).T, clusters=clusters, **RATED
        )

    return tallied(samples, ORDINAL, table(MANY), lambda: table(n))


def from_a_pool(rng, samples, n, names, pool, given, **scale):
    def sample():
        drawn = pool.draw(rng, n)
        return Crosstab(pool.gold[drawn], given[drawn], weights=pool.weights(drawn), **scale)

    return tallied(samples, names, Crosstab(pool.gold, given, **scale), sample)


def five_points_drawn(rng, samples, n, centre, judge):
    pool = Pool(*ratings(rng, pools.POOL, centre, judge[0], (0, judge[1])).T)
    return from_a_pool(rng, samples, n, ORDINAL, pool, pool.verdict, **RATED)


def pass_fail_drawn(rng, samples, n, pass_rate, judge, families, another=False):
    """`another` measures a second judge, as good as the one whose verdicts the draw went by."""
    pool = Pool.pass_fail(rng, pass_rate, judge, families)
    given = pools.judged(rng, pool.gold, judge) if another else pool.verdict
    return from_a_pool(rng, samples, n, PASS_FAIL, pool, given, points=2)


def choices(rng, n, raters, shares, care):
    """Each rater names the true category with chance `care`, or else guesses: κ and α are `care` squared."""
    guesses = rng.choice(len(shares), (n, raters + 1), p=shares)
    return np.where(rng.random((n, raters)) < care, guesses[:, :1], guesses[:, 1:])


def preference(rng, samples, n, care):
    def table(n):
        return Crosstab(*choices(rng, n, 2, (0.45, 0.45, 0.1), care).T, points=3)

    return tallied(samples, ("agreement", "kappa", "alpha"), table(MANY), lambda: table(n))


def fleiss(rng, samples, n, raters, shares, care):
    ours = Tally(care**2)
    for _ in range(samples):
        ours.add(fleiss_kappa(choices(rng, n, raters, shares, care)))
    return {"evalkit": ours}


def ceiling(rng, samples, n, centre, noise):
    def people(n):
        return people_agreement(ratings(rng, n, centre, noise, (0, 0, 0.3)), ordered=True, tolerance=1)

    return tallied(samples, ("agreement", "alpha"), people(MANY), lambda: people(n))


CENTRES, JUDGES = (2.0, 3.3), ((0.25, 0), (0.7, 0), (0.4, 0.8))
STUDIES = {
    "Five points": (five_points, (30, 150), CENTRES, JUDGES),
    "Five points, in clusters": (five_points, (100,), CENTRES, JUDGES[:2], (5,)),
    "Five points, drawn": (five_points_drawn, (30, 150), CENTRES[1:], JUDGES),
    "Pass/fail, drawn": (
        pass_fail_drawn,
        (30, 150),
        (0.7, 0.93),
        pools.JUDGES,
        ("one family", "12 unequal families"),
    ),
    "Pass/fail, drawn by another judge": (
        pass_fail_drawn,
        (30, 150),
        (0.7, 0.93),
        pools.JUDGES[::2],
        ("12 unequal families",),
        (True,),
    ),
    "Preference": (preference, (30, 150), (0.7, 0.97)),
    "Fleiss' κ": (fleiss, (30, 150), (3, 6), ((0.9, 0.1), (0.4, 0.3, 0.2, 0.1)), (0.6, 0.95)),
    "The people's ceiling": (ceiling, (30, 150), CENTRES[1:], (0.3, 0.9)),
}

if __name__ == "__main__":
    coverage.main(STUDIES, lowest=0.91)
