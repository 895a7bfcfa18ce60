from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evalkit._values.errors import BadInputError
from evalkit.stats import paired_difference

QUARTERS = st.sampled_from([0, 0.25, 0.5, 0.75, 1])


def runs(broke, fixed, same):
    return [1] * broke + [0] * fixed + [1] * same, [0] * broke + [1] * fixed + [1] * same


@given(st.integers(1, 400), st.integers(0, 400), st.integers(0, 20))
def test_pass_fail_gets_mcnemars_exact_test(broke, fixed, same):
    e = paired_difference(*runs(broke, fixed, same))
    assert e.value == pytest.approx((fixed - broke) / (broke + fixed + same))
    assert e.p_value == pytest.approx(stats.binomtest(fixed, broke + fixed, alternative="less").pvalue)


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=8))
def test_graded_scores_get_the_p_value_of_all_sign_flips(steps):
    flipped = np.array([*product((-1, 1), repeat=len(steps))]) @ steps
    e = paired_difference([0.5] * len(steps), [0.5 + step / 10 for step in steps])
    assert e.p_value == pytest.approx(np.mean(flipped <= sum(steps)))


def test_many_graded_changes_get_nearly_the_t_tests_p_value():
    rng = np.random.default_rng(1)
    before, after = rng.random(3000), rng.random(3000) * 0.98
    expected = stats.ttest_rel(after, before, alternative="less").pvalue
    assert paired_difference(before, after).p_value == pytest.approx(expected, rel=0.05)


def test_a_few_large_changes_among_many_small_ones_are_few_changes():
    small = np.resize([0.001, -0.001], 1000)
    e = paired_difference([1] * 3 + [0.5] * 1000, [0] * 3 + [*(0.5 + small)])
    assert e.p_value == pytest.approx(1 / 16, abs=0.005)


def test_one_broken_scenario_is_one_piece_of_evidence():
    before, after = runs(10, 0, 190)
    alone, together = (
        paired_difference(before, after),
        paired_difference(before, after, clusters=np.arange(20).repeat(10)),
    )
    assert (alone.p_value, together.p_value) == (0.5**10, 0.5)
    assert alone.high < 0 < together.high


@pytest.mark.parametrize("score", [0, 0.7, 1])
def test_no_change_is_no_evidence_of_a_drop_nor_of_sameness(score):
    e = paired_difference([score] * 20, [score] * 20)
    assert (e.value, e.p_value) == (0, 1)
    assert (e.low, e.high) == pytest.approx((-0.1611, 0.1611), abs=1e-4)


def test_float_noise_is_no_change():
    assert paired_difference([0.1 + 0.2] * 30, [0.3] * 30).p_value == 1


@given(
    st.sampled_from([st.booleans(), QUARTERS, st.floats(0, 1)]).flatmap(
        lambda score: st.lists(st.tuples(score, score, st.integers(0, 8)), min_size=1, max_size=25)
    ),
    st.randoms(),
)
def test_intervals_have_width_stay_in_range_and_ignore_order_and_cluster_names(rows, random):
    before, after, clusters = zip(*rows, strict=True)
    e = paired_difference(before, after, clusters=clusters)
    assert -1 <= e.low <= e.value <= e.high <= 1
    assert e.high - e.low > 0.01
    assert 0 < e.p_value <= 1
    before, after, clusters = zip(*random.sample(rows, len(rows)), strict=True)
    assert e == paired_difference(before, after, clusters=[str(-c) for c in clusters])


def test_no_cases_is_undefined_and_has_no_p_value():
    e = paired_difference([], [])
    assert (e.value, e.p_value, e.reason) == (None, None, "there are no cases to compare")


@pytest.mark.parametrize("candidate", [[1], [1, None], [1, np.nan], [1, "0"]])
def test_unpaired_or_missing_scores_are_refused(candidate):
    with pytest.raises(BadInputError, match="candidate"):
        paired_difference([1, 0], candidate)
