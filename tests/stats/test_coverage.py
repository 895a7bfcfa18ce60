"""A quick part of the simulations in benchmarks/: their hardest settings, on fewer samples."""

import numpy as np
import pytest

from benchmarks import coverage_scales
from benchmarks.coverage import simulate
from benchmarks.gate_power import CHANGES, firing_rates
from benchmarks.pools import PASSES, Pool
from benchmarks.sequential import Setting, ever_graduates, with_coefficient
from evalkit.stats._crosstab import Crosstab

HARD = {
    "Pass/fail": [(16, 0.92, (0.97, 0.97)), (16, 0.8, (0.8, 0.8)), (32, 0.5, (0.95, 0.85))],
    "Near-perfect judge": [(16, 0.8, (0.99, 0.99))],
    "Clustered κ": [(20, 8, 1.0, 0.5, (0.97, 0.97))],
    "Clustered rate": [(20, 8, 1.0, 0.8)],
    "Ordinal α, three raters": [(16, 3.0, 0.3)],
    "Corrected rate": [(200, 50, 0.5, (0.97, 0.97))],
    "Mean score": [(16, (0.5, 0.05))],
    "Paired difference": [(200, 4, 0.2, (1, 0))],
}


@pytest.mark.parametrize("study", HARD)
def test_our_intervals_cover_where_the_usual_ones_do_not(study):
    for method, tallies in simulate(study, 150, HARD[study]).items():
        lowest = min(tally.coverage for tally in tallies.values())
        assert (lowest >= 0.9) == method.endswith("evalkit"), (method, lowest)


def test_coverage_is_not_bought_with_width():
    setting = (200, 0.8, (0.97, 0.97))
    methods = simulate("Pass/fail", 100, [setting])
    for ours in ("κ, evalkit", "α, evalkit"):
        assert methods[ours][setting].width <= 1.15 * methods["κ, statsmodels"][setting].width


@pytest.mark.parametrize("scores", CHANGES)
def test_the_paired_rule_seldom_fails_an_unchanged_agent_if_its_clusters_are_named(scores):
    threshold, paired, unnamed = firing_rates(scores, 100, 5, CHANGES[scores][0], 400)
    # 6%, and twice the simulation's own error.
    assert paired <= 0.08 < min(threshold, unnamed)


@pytest.mark.parametrize(
    ("study", "setting"),
    [
        ("Pass/fail, drawn", (30, 0.7, (0.85, 0.75), "12 unequal families")),
        ("Pass/fail, drawn by another judge", (150, 0.93, (0.98, 0.95), "12 unequal families", True)),
    ],
)
def test_weighted_intervals_hold_the_pools_figures(study, setting):
    for method, tallies in simulate(study, 150, [setting], coverage_scales.STUDIES).items():
        assert tallies[setting].coverage >= 0.9, method


def test_the_true_rate_is_covered_with_twelve_families_and_few_labels():
    rng = np.random.default_rng(0)
    pool = Pool.pass_fail(rng, 0.9, (0.98, 0.95), "12 equal families")
    draws = (pool.survey(pool.draw(rng, 40)).estimate(PASSES) for _ in range(150))
    assert np.mean([e.low <= pool.gold.mean() <= e.high for e in draws]) >= 0.9


def test_a_judge_on_its_floor_seldom_graduates_however_often_one_looks_and_a_good_one_does():
    # 5%, and twice the simulation's own error.
    assert ever_graduates(Setting(with_coefficient(0.7, 0.5), 100), 200) <= 0.08
    assert ever_graduates(Setting(with_coefficient(0.95, 0.5), 100), 20) >= 0.8


def test_the_interval_of_a_bias_is_neither_too_narrow_nor_needlessly_wide():
    rng = np.random.default_rng(0)
    gold, given = coverage_scales.ratings(rng, 60 * 800, 2.0, 0.5, (0, 0.3)).T
    tables = (
        Crosstab(a, b, points=5, ordered=True)
        for a, b in zip(gold.reshape(800, -1), given.reshape(800, -1), strict=True)
    )
    assert (
        0.93
        <= np.mean([(e := table.bias).low <= (given - gold).mean() <= e.high for table in tables])
        <= 0.975
    )
