"""True shares, means and differences, beside ppi-python: python -m benchmarks.rates [DATA_FOLDER]

The folder has xstest-systems/ and hanna/. Every interval is scored on the figure of the whole pool.
"""

import sys
import warnings
from collections import defaultdict
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci

from benchmarks.coverage_scales import choices, ratings
from benchmarks.pools import Pool

DRAWS = 1000
# The interval was worked out on other shares and judges, with 30, 100 and 300 labels of 5,000 items.
POOL, LABELS, SYSTEMS = 3000, (75, 150, 450), 3
SHARES, CARE = ((0.6, 0.25, 0.15), (0.45, 0.3, 0.18, 0.07)), (0.4, 0.85)
CENTRES, JUDGES = (1.5, 2.8), ((0.45, 0.2), (1.4, -0.6))
DRAWN, RANDOM, PPI = "evalkit, drawn", "evalkit, at random", "ppi-python, at random"


def figures(points, ordered):
    """What `rate` prints: the mean of ratings, or the share of each category."""
    return [("mean", np.arange(points, dtype=float))] if ordered else [("share", x) for x in np.eye(points)]


def ours(pool, survey, values):
    """Each figure with its truth, ends and labels: overall, for each system, and for each two."""
    systems, gold = np.unique(pool.family).tolist(), values[pool.gold]
    truth = {system: gold[pool.family == system].mean() for system in systems}
    found = {"all": (gold.mean(), survey.estimate(values))}
    found |= {system: (truth[system], survey.estimate(values, survey.part(system))) for system in systems}
    found |= {(a, b): (truth[a] - truth[b], e) for (a, b), e in survey.differences(values, systems).items()}
    return {key: (true, e.low, e.high, e.n) for key, (true, e) in found.items() if e.value is not None}


def theirs(pool, drawn, values):
    """ppi-python has no difference, so its two intervals' margins are added in squares."""
    systems, gold = np.unique(pool.family).tolist(), values[pool.gold]
    said, labelled, found = np.append(values, 0)[pool.verdict], np.isin(np.arange(len(gold)), drawn), {}
    for key, part in [("all", pool.family >= 0), *((system, pool.family == system) for system in systems)]:
        with warnings.catch_warnings(action="ignore"):
            ends = ppi_mean_ci(
                gold[part & labelled], said[part & labelled], said[part & ~labelled], alpha=0.05
            )
            # It cannot tune its weight on a judge that always says the same, which is then of no use.
            if np.isnan(ends).any():
                ends = ppi_mean_ci(
                    gold[part & labelled], said[part & labelled], said[part], alpha=0.05, lam=0
                )
        found[key] = (gold[part].mean(), *np.ravel(ends), (part & labelled).sum())
    for a, b in combinations(systems, 2):
        (true_a, *ends_a, n_a), (true_b, *ends_b, n_b) = found[a], found[b]
        middle, margin = np.mean(ends_a) - np.mean(ends_b), np.hypot(np.ptp(ends_a), np.ptp(ends_b)) / 2
        found[a, b] = (true_a - true_b, middle - margin, middle + margin, n_a + n_b)
    return found


class Scores:
    """For each row of the table, the coverage and the worth of each figure in each setting."""

    def __init__(self):
        self.coverage, self.worth, self.apart = defaultdict(list), defaultdict(list), {}

    def add(self, name, pool, n, ordered, seed, clusters=None):
        """With `clusters`, whole ones are labelled in place of a draw."""
        rng, unjudged, rows = (
            np.random.default_rng(seed),
            Pool(pool.gold, 0 * pool.verdict, pool.family),
            defaultdict(list),
        )
        for _ in range(DRAWS):
            if clusters is None:
                anyhow = rng.choice(len(pool.gold), n, replace=False)
                surveys = {
                    DRAWN: pool.survey(pool.draw(rng, n)),
                    RANDOM: pool.survey(anyhow, spare=0.05),
                    "no judge": unjudged.survey(unjudged.draw(rng, n)),
                }
            else:
                chosen = rng.choice(clusters.max() + 1, n // np.bincount(clusters)[0], replace=False)
                drawn = np.flatnonzero(np.isin(clusters, chosen))
                surveys = {
                    "evalkit, whole prompts": pool.survey(drawn, clusters, 0.05),
                    "evalkit, whole prompts, not named": pool.survey(drawn, None, 0.05),
                }
            for place, (kind, values) in enumerate(figures(pool.gold.max() + 1, ordered)):
                found = {method: ours(pool, survey, values) for method, survey in surveys.items()}
                found |= {PPI: theirs(pool, anyhow, values)} if clusters is None else {}
                for method, intervals in found.items():
                    for key, row in intervals.items():
                        rows[method, kind, place, key].append(row)
        self._count(name, {key: np.transpose(found) for key, found in rows.items()})

    def _count(self, name, rows):
        """Worth goes by width × √labels, summed over categories, against the same estimator with no judge."""
        widths, clear = defaultdict(list), defaultdict(list)
        for (method, kind, place, key), (truth, low, high, n) in rows.items():
            figure = "difference" if isinstance(key, tuple) else kind + " of a system" * (key != "all")
            widths[method, figure, key].append(np.mean(high - low) * np.mean(n) ** 0.5)
            if method != "no judge":
                self.coverage[name, figure, method].append(
                    np.mean((low <= truth + 1e-9) & (truth - 1e-9 <= high))
                )
            if figure == "difference" and place == 0:
                clear[method].append(np.mean(np.where(truth > 0, low > 0, high < 0)))
        for (method, figure, key), width in widths.items():
            if method in (DRAWN, RANDOM, PPI) and figure != "difference":
                self.worth[name, figure, method].append(
                    (sum(widths["no judge", figure, key]) / sum(width)) ** 2
                )
        for method, shares in clear.items():
            self.apart.setdefault((name, "difference", method), []).append(np.mean(shares))

    def show(self):
        for key, held in sorted(self.coverage.items()):
            worth = f"{np.median(w):.2f}× | {min(w):.2f}×" if (w := self.worth.get(key)) else " | "
            apart = f"{np.mean(self.apart[key]):.1%}" if key in self.apart else ""
            print(
                f"| {' | '.join(key)} | {min(held):.1%} | {np.mean(held):.1%} | {worth} | {apart} |",
                flush=True,
            )
        self.__init__()


def grid(scores):
    family = np.arange(POOL) % SYSTEMS
    for seed, (n, shares, care) in enumerate(product(LABELS, SHARES, CARE)):
        rng = np.random.default_rng(seed)
        # Systems differ in which category is common. The judge is right with chance `care`, or guesses.
        gold = (rng.choice(len(shares), POOL, p=shares) + family) % len(shares)
        guess = choices(rng, POOL, 1, shares, 0)[:, 0]
        scores.add(
            "Categories", Pool(gold, np.where(rng.random(POOL) < care, gold, guess), family), n, False, seed
        )
    for seed, (n, centre, (noise, bias)) in enumerate(product(LABELS, CENTRES, JUDGES)):
        rng = np.random.default_rng(seed)
        rated = ratings(rng, POOL, centre + 0.3 * family[:, None], noise, (0, bias))
        scores.add("Ratings", Pool(*rated.T, family), n, True, seed)
    scores.show()


def codes(column):
    """A blank verdict comes last."""
    return pd.factorize(column, sort=True, use_na_sentinel=False)[0]


def real(scores, folder):
    table = pd.read_csv(folder / "xstest-systems/ratings.csv")
    for name, rows in (("XSTest, safe prompts", table[table.stratum == "safe"]), ("XSTest, all", table)):
        pool = Pool(codes(rows.final_label), codes(rows["gpt-4"]), codes(rows.family))
        scores.add(name, pool, 200, False, 0)
        scores.add(name, pool, 200, False, 0, codes(rows.cluster))
        scores.show()
    items = pd.read_csv(folder / "hanna/items.csv", index_col="task_id")
    gold = pd.read_csv(folder / "hanna/labels.csv").groupby(["criterion", "task_id"]).label.median()
    for (criterion, _), rows in pd.read_csv(folder / "hanna/verdicts.csv").groupby(["criterion", "judge"]):
        system = codes(items.stratum[rows.task_id])
        pool = Pool(gold[criterion][rows.task_id].to_numpy(int) - 1, rows.label.to_numpy() - 1, system)
        scores.add("HANNA", pool, 200, True, 0)
    scores.show()


if __name__ == "__main__":
    print("| Pool | Figure | Labels | Coverage: lowest | Mean | Worth: median | Lowest | Pairs told apart |")
    print("|---" * 8 + "|")
    for argument in sys.argv[1:]:
        real(Scores(), Path(argument))
    grid(Scores())
