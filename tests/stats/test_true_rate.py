from collections import Counter
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evalkit._values.errors import BadInputError
from evalkit.stats import proportion, true_rate
from evalkit.stats._allocation import draw_order
from evalkit.stats._true_rate import Group, pool_rates


def gold(passes, fails):
    return [True] * passes + [False] * fails


def test_each_group_counts_by_its_size_in_the_pool_and_not_by_its_labels():
    rates = pool_rates(
        [
            Group("a", True, 600, gold(9, 1)),
            Group("a", False, 100, gold(2, 8)),
            Group("b", True, 200, gold(5, 5)),
            Group("b", None, 100, gold(1, 3)),
        ]
    )
    assert rates.overall.pass_rate.value == pytest.approx((540 + 20 + 100 + 25) / 1000)
    assert (rates.overall.n, rates.overall.pass_rate.n, rates.overall.judged.value) == (1000, 34, 0.8)
    assert rates.families["a"].pass_rate.value == pytest.approx(560 / 700)
    assert rates.families["b"].pass_rate.value == pytest.approx(125 / 300)
    assert not rates.borrowed


def test_a_judge_that_says_nothing_leaves_jeffreys_interval():
    found = true_rate([True] * 500, gold(30, 10) + [None] * 460)
    assert (found.low, found.high) == pytest.approx(stats.beta(30.5, 10.5).interval(0.95), abs=0.01)


def test_labels_worth_is_the_number_that_is_as_narrow_with_no_judge():
    pool = pool_rates([Group("a", True, 500, gold(48, 2)), Group("a", False, 500, gold(2, 48))]).overall
    alone = proportion(pool.labels_worth, 2 * pool.labels_worth, effective_n=pool.labels_worth)
    assert alone.high - alone.low == pytest.approx(pool.pass_rate.high - pool.pass_rate.low, rel=0.01)
    assert (pool.labels_alone.low, pool.labels_alone.high) == pytest.approx((0.4038, 0.5962), abs=1e-4)


def test_a_group_with_no_label_borrows_says_so_and_is_not_confident():
    bare = Group("b", True, 900, [])
    rates = pool_rates([Group("a", True, 100, gold(45, 5)), bare])
    assert rates.borrowed == [bare]
    for estimate in (rates.overall.pass_rate, rates.families["b"].pass_rate):
        assert estimate.value == pytest.approx(0.9)
        assert estimate.low < 0.2
        assert "no label" in estimate.reason


@pytest.mark.parametrize("other", [False, None, float("nan")])
def test_a_verdict_with_no_label_leaves_the_rate_undefined(other):
    found = true_rate([True] * 8 + [other] * 2, gold(4, 1) + [None] * 5)
    assert found.value is None
    assert "no item with the verdict" in found.reason


def test_labels_that_are_copies_in_clusters_are_worth_their_clusters():
    copies = Group("a", True, 5000, gold(80, 20), [i // 5 for i in range(100)])
    assert pool_rates([copies]).overall.labels_worth == pytest.approx(20, abs=3)


def test_the_order_and_the_container_of_the_items_do_not_matter():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"verdict": rng.random(300) < 0.7, "family": rng.choice(list("abc"), 300)})
    frame["label"] = pd.array(frame.verdict ^ (rng.random(300) < 0.1), dtype="boolean")
    frame.loc[60:, "label"] = pd.NA
    plain = [None if label is pd.NA else "pass" if label else "fail" for label in frame.label]
    other = frame.sample(frac=1, random_state=0)
    expected = true_rate([*frame.verdict], plain, strata=[*frame.family])
    assert true_rate(other.verdict, other.label, strata=other.family) == expected
    assert true_rate(other.verdict, other.label.astype(float), strata=other.family) == expected


@pytest.mark.parametrize(
    ("labels", "strata", "message"),
    [([1], None, "equally long"), ([1, 0], ["a"], "strata"), ([1, 0.5], None, "not 0.5")],
)
def test_bad_input_is_named(labels, strata, message):
    with pytest.raises(BadInputError, match=message):
        true_rate([1, 0], labels, strata=strata)


def test_the_draw_reaches_every_group_then_follows_square_roots_and_ends_with_the_pool():
    sizes = [100, 0, 900, 1, 400]
    order = [*draw_order(sizes)]
    assert order[:4] == [2, 4, 0, 3]
    assert Counter(islice(order, 61)) == {0: 10, 2: 30, 3: 1, 4: 20}
    assert np.bincount(order).tolist() == sizes
