import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from evalkit._values.errors import BadInputError
from evalkit.stats import corrected_rate, proportion
from evalkit.stats._corrected import corrected_by
from evalkit.stats._correlation import correlation
from evalkit.stats._crosstab import Crosstab
from evalkit.stats._rates import effective_n, mean_score, rate

COUNTS = st.integers(0, 60)


def ends(estimate):
    return estimate.low, estimate.high


@given(st.lists(st.booleans(), min_size=1, max_size=60))
def test_rates_and_pass_fail_scores_get_wilsons_interval(passed):
    k, n = sum(passed), len(passed)
    for estimate in (proportion(k, n), rate(passed), mean_score(passed), rate(passed, clusters=range(n))):
        assert ends(estimate) == pytest.approx(proportion_confint(k, n, method="wilson"), abs=1e-12)
        assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1
    assert (rate(passed).k, rate(passed).n) == (k, n)


def test_effective_n_widens_the_interval_and_keeps_the_counts():
    e = proportion(90, 100, effective_n=20)
    assert (e.k, e.n, ends(e)) == (90, 100, pytest.approx(proportion_confint(18, 20, method="wilson")))


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6)), min_size=1, max_size=30), st.randoms())
def test_a_mean_score_has_width_stays_in_range_and_ignores_order_and_cluster_names(rows, random):
    scores, clusters = zip(*rows, strict=True)
    e = mean_score(scores, clusters=clusters)
    assert e.value == pytest.approx(np.mean(scores))
    assert 0 <= e.low <= e.value <= e.high <= 1
    assert e.high - e.low >= mean_score(scores).high - mean_score(scores).low > 0.01
    shuffled = random.sample(rows, len(rows))
    assert e == mean_score([s for s, _ in shuffled], clusters=[str(-c) for _, c in shuffled])


def test_a_mean_of_many_scores_gets_the_normal_interval():
    scores = np.random.default_rng(0).beta(2, 2, 50_000)
    assert ends(mean_score(scores)) == pytest.approx(
        stats.norm.interval(0.95, scores.mean(), stats.sem(scores)), abs=5e-5
    )


def test_clusters_count_as_one_item_each_until_the_data_show_otherwise():
    clusters = np.arange(20).repeat(10)
    assert effective_n([True] * 200, clusters) == 20
    assert effective_n([True] * 150 + [False] * 50, clusters) == 20
    assert 20 < effective_n([True] * 199 + [False], clusters) < 40
    assert effective_n([True, False] * 100, clusters) == 200
    assert effective_n([True, False] * 100, ["one"] * 200) == 1


def test_no_items_is_undefined():
    for e in (
        proportion(0, 0),
        rate([], clusters=[]),
        mean_score([]),
        corrected_rate(0, 0, tp=9, fn=1, fp=1, tn=9),
    ):
        assert (e.value, e.reason) == (None, "there are no items")


def test_the_corrected_rate_undoes_the_judges_errors():
    # With no false fails and 18 of 41 fails missed, 23 fails seen stand for 41.
    assert corrected_rate(127, 150, tp=259, fn=0, fp=18, tn=23).value == pytest.approx(109 / 150)


def test_the_corrected_rate_has_the_delta_methods_interval_on_large_samples():
    e = corrected_rate(7000, 10_000, tp=9000, fn=1000, fp=500, tn=4500)
    margin = 1.96 * np.sqrt(0.21 / 10_000 + 0.75**2 * 0.09 / 10_000 + 0.25**2 * 0.09 / 5000) / 0.8
    assert ends(e) == pytest.approx((0.75 - margin, 0.75 + margin), abs=1e-3)


@given(COUNTS, COUNTS, COUNTS, COUNTS, COUNTS, COUNTS)
def test_a_corrected_rate_has_width_and_stays_in_range(passes, fails, tp, fn, fp, tn):
    e = corrected_rate(passes, passes + fails, tp=tp, fn=fn, fp=fp, tn=tn)
    assert e.reason or (0 <= e.low <= e.value <= e.high <= 1 and e.high - e.low > 0.01)


def test_a_clipped_corrected_rate_still_has_width():
    e = corrected_rate(500, 500, tp=700, fn=300, fp=100, tn=900)
    assert e.low < e.value == e.high == 1


@pytest.mark.parametrize(
    ("cells", "reason"), [((6, 4, 3, 2), "chance"), ((1, 9, 9, 1), "chance"), ((9, 1, 0, 0), "one class")]
)
def test_a_judge_that_tells_nothing_corrects_nothing(cells, reason):
    e = corrected_rate(5, 10, **dict(zip(("tp", "fn", "fp", "tn"), cells, strict=True)))
    assert e.value is None
    assert reason in e.reason


def test_clustered_counts_are_worth_their_effective_size():
    gold, given = (np.repeat(side, [180, 20, 10, 90]) for side in ([1, 1, 0, 0], [1, 0, 1, 0]))
    doubled = corrected_by(Crosstab(gold, given, points=2, clusters=np.arange(300) // 2), 140, 200, 100)
    assert ends(doubled) == pytest.approx(ends(corrected_rate(70, 100, tp=90, fn=10, fp=5, tn=45)))


def test_correlation_is_pearsons_and_no_narrower_than_fishers():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    y = x + rng.normal(size=400)
    e, usual = correlation(x, y), stats.pearsonr(x, y)
    low, high = usual.confidence_interval()
    assert e.value == pytest.approx(usual.statistic)
    assert low - 0.01 < e.low <= low + 1e-12
    assert high - 1e-12 <= e.high < high + 0.01
    assert e == correlation(x[::-1], y[::-1])
    copied = correlation(x.repeat(4), y.repeat(4), clusters=np.arange(400).repeat(4))
    assert ends(copied) == pytest.approx(ends(e), abs=0.002)


def test_correlation_at_its_edges():
    assert "every item the same value" in correlation([1, 2, 3, 4], [0.3, 0.1 + 0.2, 0.3, 0.3]).reason
    assert "fewer than 4" in correlation([1, 2, 3], [1, 3, 2]).reason
    perfect = correlation([1, 2, 3, 4, 5], [5, 4, 3, 2, 1])
    assert -1 <= perfect.low == perfect.value < perfect.high - 0.1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: proportion(3, 2), "k must be at most n"),
        (lambda: proportion(-1, 2), "k must be a whole number"),
        (lambda: proportion(0.5, 2), "k must be a whole number"),
        (lambda: proportion(1, float("nan")), "n must be a whole number"),
        (lambda: proportion(1, 2, effective_n=3), "effective_n"),
        (lambda: proportion(1, 2, effective_n=0), "effective_n"),
        (lambda: rate([0.9]), "true and false"),
        (lambda: mean_score([1.1]), "0..1"),
        (lambda: mean_score([None]), "none missing"),
        (lambda: corrected_rate(1, 2, tp=1, fn=-1, fp=1, tn=1), "fn must be"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(BadInputError, match=message):
        call()


def test_the_gates_statistics_import_no_heavy_library():
    program = """
import sys
from evalkit.stats import corrected_rate, paired_difference
from evalkit.stats._rates import mean_score, rate
paired_difference([1, 0.5, 1], [0, 1, 1], clusters=[1, 1, 2])
rate([True, False, True], clusters=[1, 1, 2]), mean_score([0.5]), corrected_rate(1, 2, tp=9, fn=1, fp=1, tn=9)
print(*{"scipy.stats", "statsmodels", "pandas", "krippendorff"} & sys.modules.keys())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.split() == []
