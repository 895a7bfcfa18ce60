"""How often each 95% interval holds the truth, beside the usual methods: python -m benchmarks.coverage"""

import sys
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from itertools import product

import krippendorff
import numpy as np
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa

from evalkit.stats import cohen_kappa, corrected_rate, krippendorff_alpha, paired_difference
from evalkit.stats._correlation import correlation
from evalkit.stats._rates import mean_score, rate

SAMPLES = 1000
RESAMPLES = 1000
SIZES = (16, 32, 96, 200)
PASS_RATES = (0.5, 0.8, 0.92)
JUDGES = ((0.80, 0.80), (0.95, 0.85), (0.97, 0.97))
NEAR_PERFECT = ((0.99, 0.99), (0.995, 0.995))
GOLD, JUDGE = np.array([1, 1, 0, 0]), np.array([1, 0, 1, 0])  # the cells tp, fn, fp, tn


@dataclass
class Tally:
    """One method's intervals in one setting."""

    truth: float
    intervals: list = field(default_factory=list)

    def add(self, estimate):
        if estimate.value is not None:
            self.intervals.append((estimate.low, estimate.high))

    @property
    def coverage(self):
        return np.mean([low <= self.truth <= high for low, high in self.intervals])

    @property
    def too_high(self):
        """The share of intervals wholly above the truth: the error that passes a bad judge."""
        return np.mean([low > self.truth for low, _ in self.intervals])

    @property
    def width(self):
        return np.mean([high - low for low, high in self.intervals])


def cells(pass_rate, sensitivity, specificity):
    by_gold = [[sensitivity, 1 - sensitivity], [1 - specificity, specificity]]
    return (np.array([[pass_rate], [1 - pass_rate]]) * by_gold).ravel()


def coefficients(table):
    """κ and the population's α, for tables of tp, fn, fp, tn along the last axis."""
    tp, fn, fp, _ = np.moveaxis(table / np.sum(table, axis=-1, keepdims=True), -1, 0)
    p, q = tp + fn, tp + fp
    with np.errstate(invalid="ignore"):
        return 1 - (fn + fp) / (p + q - 2 * p * q), 1 - (fn + fp) / ((p + q) * (1 - (p + q) / 2))


def percentiles(draws):
    return tuple(np.nanquantile(draws, [0.025, 0.975]))


@cache
def table_intervals(table):
    n, gold, judge = sum(table), GOLD.repeat(table), JUDGE.repeat(table)
    kappa, alpha = cohen_kappa(gold, judge), krippendorff_alpha(np.column_stack([gold, judge]))
    with warnings.catch_warnings(action="ignore"):
        usual = cohens_kappa(np.reshape(table, (2, 2)))
    kappas, alphas = coefficients(np.random.default_rng(table).multinomial(n, np.divide(table, n), RESAMPLES))
    # statsmodels' variance can round to just below 0, which makes its zero-width interval NaN.
    normal = tuple(np.nan_to_num([usual.kappa_low, usual.kappa_upp], nan=usual.kappa))
    return {
        "κ, evalkit": (kappa.low, kappa.high),
        "κ, statsmodels": normal,
        "κ, percentile bootstrap": percentiles(kappas),
        "α, evalkit": (alpha.low, alpha.high),
        "α, percentile bootstrap": percentiles(1 - (1 - alphas) * (1 - 1 / (2 * n))),
    }


def pass_fail(rng, samples, n, pass_rate, judge):
    shares = cells(pass_rate, *judge)
    truth, tallies = dict(zip("κα", coefficients(shares), strict=True)), {}
    for table, times in Counter(map(tuple, rng.multinomial(n, shares, samples).tolist())).items():
        if 0 < table[0] + table[1] < n:
            for name, interval in table_intervals(table).items():
                tallies.setdefault(name, Tally(truth[name[0]])).intervals.extend([interval] * times)
    return tallies


def clustered_draws(rng, shares, groups, size, copying):
    """Each item copies its cluster's outcome with probability `copying`, or else draws its own."""
    own = rng.choice(len(shares), (groups, size), p=shares)
    shared = rng.choice(len(shares), (groups, 1), p=shares)
    return np.where(rng.random((groups, size)) < copying, shared, own).ravel(), np.arange(groups).repeat(size)


def clustered_kappa(rng, samples, groups, size, copying, pass_rate, judge):
    shares = cells(pass_rate, *judge)
    ours, ignoring = (Tally(coefficients(shares)[0]) for _ in range(2))
    for _ in range(samples):
        drawn, clusters = clustered_draws(rng, shares, groups, size, copying)
        if np.ptp(GOLD[drawn]):
            ours.add(cohen_kappa(GOLD[drawn], JUDGE[drawn], clusters=clusters))
            ignoring.add(cohen_kappa(GOLD[drawn], JUDGE[drawn]))
    return {"evalkit": ours, "clusters ignored": ignoring}


def clustered_rate(rng, samples, groups, size, copying, pass_rate):
    ours, ignoring = Tally(pass_rate), Tally(pass_rate)
    for _ in range(samples):
        passed, clusters = clustered_draws(rng, [1 - pass_rate, pass_rate], groups, size, copying)
        ours.add(rate(passed, clusters=clusters))
        ignoring.add(rate(passed))
    return {"evalkit": ours, "clusters ignored": ignoring}


def ordinal_alpha(rng, samples, n, centre, noise):
    """Three raters on a scale of 1 to 5, with a tenth of the ratings missing."""

    def ratings(items):
        seen = rng.normal(centre, 1.1, (items, 1)) + rng.normal(0, noise, (items, 3))
        return np.where(rng.random((items, 3)) < 0.1, np.nan, np.clip(np.rint(seen), 1, 5))

    ours = Tally(krippendorff.alpha(ratings(200_000).T, level_of_measurement="ordinal"))
    for _ in range(samples):
        ours.add(krippendorff_alpha(ratings(n), level="ordinal"))
    return {"evalkit": ours}


def interval_alpha(rng, samples, n, noise):
    ours = Tally(1 / (1 + noise**2))
    for _ in range(samples):
        ours.add(krippendorff_alpha(rng.normal(size=(n, 1)) + rng.normal(0, noise, (n, 2)), level="interval"))
    return {"evalkit": ours}


def corrected(rng, samples, labelled, n, pass_rate, judge):
    """A study in which 80% of gold passes, then a run of `n` cases."""
    ours, usual = Tally(pass_rate), Tally(pass_rate)
    for tp, fn, fp, tn in rng.multinomial(labelled, cells(0.8, *judge), samples).tolist():
        k = int(rng.binomial(n, cells(pass_rate, *judge) @ JUDGE))
        estimate = corrected_rate(k, n, tp=tp, fn=fn, fp=fp, tn=tn)
        if estimate.value is not None:
            ours.add(estimate)
            a, b, c, d = rng.multinomial(labelled, np.divide([tp, fn, fp, tn], labelled), RESAMPLES).T
            with np.errstate(all="ignore"):
                draws = (k / n - c / (c + d)) / (a / (a + b) - c / (c + d))
            usual.intervals.append(percentiles(np.clip(draws, 0, 1)))
    return {"evalkit": ours, "bootstrap of the study alone": usual}


def graded_mean(rng, samples, n, shape):
    ours, usual = (Tally(shape[0] / sum(shape)) for _ in range(2))
    for scores in rng.beta(*shape, (samples, n)):
        ours.add(mean_score(scores))
        margin = stats.t.ppf(0.975, n - 1) * scores.std(ddof=1) / np.sqrt(n)
        usual.intervals.append((scores.mean() - margin, scores.mean() + margin))
    return {"evalkit": ours, "Student's t": usual}


def difference(rng, samples, n, size, broke, scores):
    """Cases break, or are fixed 1% of the time; `scores` are those of a pass and of a fail."""
    ours = Tally((0.01 - broke) * (scores[0] - scores[1]))
    for _ in range(samples):
        drawn, clusters = clustered_draws(rng, [0.89 - broke, broke, 0.01, 0.1], n // size, size, 0.7)
        before, after = (np.where(side[drawn], *scores) for side in (GOLD, JUDGE))
        ours.add(paired_difference(before, after, clusters=clusters))
    return {"evalkit": ours}


def verbosity(rng, samples, n, slope):
    """Skewed lengths against a judge's rare errors, which favour long outputs by `slope`."""

    def draw(items):
        z = rng.normal(size=items)
        errors = rng.random(items) < 0.1
        return np.exp(0.7 * z), errors * np.sign(slope * z + rng.normal(size=items))

    truth = np.corrcoef(*draw(500_000))[0, 1]
    ours, usual = Tally(truth), Tally(truth)
    for x, y in (draw(n) for _ in range(samples)):
        if y.any():
            ours.add(correlation(x, y))
            usual.intervals.append(tuple(stats.pearsonr(x, y).confidence_interval()))
    return {"evalkit": ours, "Fisher's z": usual}


CLUSTERINGS = ((20, 50), (2, 8), (0.0, 0.7, 1.0))
STUDIES = {
    "Pass/fail": (pass_fail, SIZES, PASS_RATES, JUDGES),
    "Near-perfect judge": (pass_fail, SIZES, PASS_RATES, NEAR_PERFECT),
    "Clustered κ": (clustered_kappa, *CLUSTERINGS, (0.5, 0.9), JUDGES[::2]),
    "Clustered rate": (clustered_rate, *CLUSTERINGS, PASS_RATES),
    "Ordinal α, three raters": (ordinal_alpha, SIZES, (3.0, 4.3), (0.3, 0.8)),
    "Interval α": (interval_alpha, (16, 48, 250), (0.1, 0.5, 1.5)),
    "Corrected rate": (corrected, (32, 96, 200), (50, 1000), (0.5, 0.9), JUDGES),
    "Mean score": (graded_mean, (16, 200), ((2, 2), (8, 1), (0.5, 0.05))),
    "Paired difference": (difference, (40, 200), (1, 4), (0.01, 0.06, 0.2), ((1, 0), (0.9, 0.2))),
    "Correlation": (verbosity, (32, 96, 200), (0, 2)),
}


def simulate(study, samples=SAMPLES, settings=None, studies=STUDIES):
    """Each method's tally in each setting."""
    run, *axes = studies[study]
    methods = defaultdict(dict)
    for seed, setting in enumerate(settings or product(*axes)):
        for method, tally in run(np.random.default_rng(seed), samples, *setting).items():
            methods[method][setting] = tally
    return methods


def main(studies=STUDIES, lowest=0.9):
    print("| Study | Interval | Lowest | Mean | Wholly too high, at worst | Target | Met |")
    print("|---|---|---|---|---|---|---|")
    for study in sys.argv[1:] or studies:
        methods = simulate(study, studies=studies)
        for method, tallies in methods.items():
            coverage = [tally.coverage for tally in tallies.values()]
            too_high = max(tally.too_high for tally in tallies.values())
            target, met = f"lowest ≥ {lowest:.0%}", min(coverage) >= lowest
            if study == "Pass/fail":
                target, met = f"{target}, mean 93.5–97%", met and 0.935 <= np.mean(coverage) <= 0.97
            verdict = f"{target} | {'yes' if met else 'NO'}" if method.endswith("evalkit") else " | "
            figures = f"{min(coverage):.1%} | {np.mean(coverage):.1%} | {too_high:.1%}"
            print(f"| {study} | {method} | {figures} | {verdict} |", flush=True)
        if study == "Pass/fail":
            for method in ("κ, evalkit", "α, evalkit"):
                usual = {key: tally for key, tally in methods["κ, statsmodels"].items() if key[0] == 200}
                ratios = [methods[method][key].width / tally.width for key, tally in usual.items()]
                name, met = f"{method[0]}, width over statsmodels' κ", "yes" if max(ratios) <= 1.15 else "NO"
                figures = f"{min(ratios):.2f}× | {np.mean(ratios):.2f}× | {max(ratios):.2f}×"
                print(f"| Pass/fail, n = 200 | {name} | {figures} | at worst 1.15× | {met} |")


if __name__ == "__main__":
    main()
