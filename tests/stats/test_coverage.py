"""A quick part of the simulations in benchmarks/: their hardest settings, on fewer samples."""

import pytest

from benchmarks.coverage import simulate
from benchmarks.gate_power import CHANGES, firing_rates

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
