"""The true pass rate from few labels, beside ppi-python: python -m benchmarks.true_rate [NQ301_FOLDER]"""

import sys
import warnings
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci
from scipy.stats import binom

from benchmarks.coverage import GOLD, JUDGE, cells, clustered_draws
from benchmarks.pools import FAMILIES, JUDGES, LABELS, PASS_RATES, PASSES, POOL, Pool
from evalkit.stats._crosstab import Crosstab
from evalkit.stats._rates import wilson

POOLS, DRAWS = 20, 50
DEV_SHARE = 0.4


def ends(estimate):
    return estimate.low, estimate.high


def overall(survey):
    return ends(survey.estimate(PASSES))


def at_random(rng, pool, n):
    drawn = rng.choice(POOL, n, replace=False)
    gold, verdict = pool.gold[drawn].astype(float), pool.verdict.astype(float)
    with warnings.catch_warnings(action="ignore"):
        ppi = np.clip(
            np.ravel(ppi_mean_ci(gold, verdict[drawn], np.delete(verdict, drawn), alpha=0.05)), 0, 1
        )
    return {"evalkit, labels at random": overall(pool.survey(drawn)), "ppi-python, labels at random": ppi}


def by_families(rng, n, pass_rate, judge):
    """Each method's intervals, each with its truth."""
    found = defaultdict(list)
    for families, _ in product(FAMILIES, range(POOLS)):
        pool = Pool.pass_fail(rng, pass_rate, judge, families)
        for draw in range(DRAWS):
            survey = pool.survey(pool.draw(rng, n))
            methods = {f"evalkit, drawn, {families}": overall(survey)}
            if families == "one family":
                methods |= at_random(rng, pool, n)
            elif draw < 3:
                for family in np.unique(pool.family):
                    truth = pool.gold[pool.family == family].mean()
                    found[f"evalkit, each of {families}"].append(
                        (truth, *ends(survey.estimate(PASSES, survey.part(family))))
                    )
            for method, interval in methods.items():
                found[method].append((pool.gold.mean(), *interval))
    return found


def held_out(rng, drawn, clusters):
    return drawn[(rng.random(clusters.max() + 1) >= DEV_SHARE)[clusters[drawn]]]


def in_clusters(rng, n, pass_rate, judge):
    """250 clusters of 20 that mostly share their outcome, and a dev share that keeps whole ones out."""
    found = []
    for _ in range(POOLS):
        cell, clusters = clustered_draws(rng, cells(pass_rate, *judge), POOL // 20, 20, 0.7)
        pool = Pool(GOLD[cell] == 1, JUDGE[cell])
        for _ in range(DRAWS):
            drawn = held_out(rng, pool.draw(rng, round(n / (1 - DEV_SHARE))), clusters)
            found.append((pool.gold.mean(), *overall(pool.survey(drawn, clusters))))
    return {"evalkit, drawn, clusters and a dev share": found}


def coverage(rows):
    """An undefined interval, which claims nothing, is left out."""
    return np.mean([low <= truth <= high for truth, low, high in rows if low is not None])


def worth(rows, n):
    """The square of how much narrower the intervals are than Wilson's, on `n` labels with no judge."""
    truth, low, high = np.array([row for row in rows if row[1] is not None]).mean(axis=0)
    alone = binom.pmf(range(n + 1), n, truth) @ [np.ptp(wilson(k / n, n)) for k in range(n + 1)]
    return (alone / (high - low)) ** 2


def simulated():
    figures = defaultdict(list)
    for seed, (n, *setting) in enumerate(product(LABELS, PASS_RATES, JUDGES)):
        rng = np.random.default_rng(seed)
        for method, rows in (by_families(rng, n, *setting) | in_clusters(rng, n, *setting)).items():
            figures[method].append((coverage(rows), worth(rows, n)))
    print("| Interval | Coverage: lowest | Mean | A label is worth: median | Lowest |\n|---|---|---|---|---|")
    for method, found in figures.items():
        held, worths = np.transpose(found)
        last = " | " if "each of" in method else f"{np.median(worths):.2f}× | {worths.min():.2f}×"
        print(f"| {method} | {held.min():.1%} | {held.mean():.1%} | {last} |", flush=True)


def nq301(folder):
    """200 labels drawn by GPT-4's verdicts. Its two faults are a group of their own, and count as wrong."""
    items = pd.read_csv(folder / "items.csv", index_col="task_id")
    labels = pd.read_csv(folder / "labels.csv")
    gold = ((labels.label == "pass").groupby(labels.task_id).mean() > 0.5)[items.index].to_numpy()
    said = pd.read_csv(folder / "verdicts.csv", index_col="task_id").query("judge == 'gpt-4'").label
    verdict = said[items.index].map({"fail": 0, "pass": 1}).fillna(2).to_numpy(int)
    (family, names), (clusters, _) = items.family.factorize(), items.cluster.factorize()
    pool, given = Pool(gold, verdict, family), np.where(verdict == 2, ~gold, verdict)
    whole, found, rng = Crosstab(gold, given, points=2), defaultdict(list), np.random.default_rng(0)
    for _ in range(POOLS * DRAWS):
        drawn = pool.draw(rng, 200)
        survey = pool.survey(drawn)
        found["True pass rate"].append((gold.mean(), *overall(survey)))
        for code, name in enumerate(names):
            rate = survey.estimate(PASSES, survey.part(code))
            found[f"True pass rate, {name}"].append((gold[family == code].mean(), *ends(rate)))
        table = Crosstab(
            gold[drawn], given[drawn], points=2, clusters=clusters[drawn], weights=pool.weights(drawn)
        )
        for name in ("agreement", "sensitivity", "specificity", "kappa", "alpha"):
            found[name].append((whole.measure(name).value, *ends(table.measure(name).estimate)))
    print("\n| NQ301, 200 drawn labels | Holds the figure from all 1,486 |\n|---|---|")
    for name, rows in found.items():
        print(f"| {name} | {coverage(rows):.1%} |")


if __name__ == "__main__":
    simulated()
    for argument in sys.argv[1:]:
        nq301(Path(argument))
