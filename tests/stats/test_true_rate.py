from collections import Counter
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evalkit._scales import PASS_FAIL
from evalkit._study.true_rates import Surveyed
from evalkit._values.errors import BadInputError
from evalkit.stats import Estimate, difference, proportion, true_mean, true_rate, true_shares
from evalkit.stats._allocation import draw_order
from evalkit.stats._survey import Group, Survey


def gold(passes, fails):
    return [True] * passes + [False] * fails


def pool_rate(*groups, family=None):
    return Surveyed(PASS_FAIL, Survey(groups, np.eye(2)), True).pool_rate(family)


def test_each_group_counts_by_its_size_in_the_pool_and_not_by_its_labels():
    groups = [
        Group("a", True, 600, gold(9, 1)),
        Group("a", False, 100, gold(2, 8)),
        Group("b", True, 200, gold(5, 5)),
        Group("b", None, 100, gold(1, 3)),
    ]
    overall, a, b = (pool_rate(*groups, family=family) for family in (None, "a", "b"))
    assert overall.pass_rate.value == pytest.approx((540 + 20 + 100 + 25) / 1000)
    assert (overall.n, overall.pass_rate.n, overall.judged.value) == (1000, 34, 0.8)
    assert (a.pass_rate.value, b.pass_rate.value) == pytest.approx((560 / 700, 125 / 300))
    assert (overall.labels_alone.k, overall.labels_alone.n, overall.pass_rate.reason) == (17, 34, None)


def test_a_judge_that_says_nothing_leaves_jeffreys_interval():
    found = true_rate([True] * 5000, gold(30, 10) + [None] * 4960)
    assert (found.low, found.high) == pytest.approx(stats.beta(30.5, 10.5).interval(0.95), abs=0.01)


def test_labels_worth_is_the_number_that_is_as_narrow_with_no_judge():
    pool = pool_rate(Group("a", True, 500_000, gold(48, 2)), Group("a", False, 500_000, gold(2, 48)))
    alone = proportion(pool.labels_worth, 2 * pool.labels_worth, effective_n=pool.labels_worth)
    assert alone.high - alone.low == pytest.approx(pool.pass_rate.high - pool.pass_rate.low, rel=0.01)


def test_labels_are_never_worth_more_than_the_pool_and_a_useless_judge_adds_nothing():
    assert (
        pool_rate(Group("a", True, 150, gold(100, 0)), Group("a", False, 150, gold(0, 100))).labels_worth
        == 300
    )
    useless = pool_rate(Group("a", True, 150, gold(50, 50)), Group("a", False, 150, gold(50, 50)))
    assert useless.labels_worth == pytest.approx(200, rel=0.03)


def test_a_group_with_no_label_borrows_says_so_and_is_not_confident():
    groups = Group("a", True, 100, gold(45, 5)), Group("b", True, 900, [])
    for estimate in (pool_rate(*groups, family=family).pass_rate for family in (None, "b")):
        assert estimate.value == pytest.approx(0.9)
        assert (estimate.low < 0.1, estimate.high > 0.99) == (True, True)
        assert "no label" in estimate.reason


@pytest.mark.parametrize("other", [False, None, float("nan")])
def test_a_verdict_with_no_label_leaves_the_rate_undefined(other):
    found = true_rate([True] * 8 + [other] * 2, gold(4, 1) + [None] * 5)
    assert found.value is None
    assert found.reason.startswith("no item with")


def test_labels_that_are_copies_in_clusters_are_worth_their_clusters():
    copies = Group("a", True, 5000, gold(80, 20), [i // 5 for i in range(100)])
    assert pool_rate(copies).labels_worth == pytest.approx(20, abs=3)


def test_shares_and_means_weight_each_verdict_by_its_size():
    verdicts = ["good"] * 900 + ["poor"] * 100
    labels = ["good"] * 16 + ["fair"] * 4 + [None] * 880 + ["poor"] * 10 + ["fair"] * 10 + [float("nan")] * 80
    shares = true_shares(verdicts, labels)
    assert {key: e.value for key, e in shares.items()} == pytest.approx(
        {"fair": 0.23, "good": 0.72, "poor": 0.05}
    )
    backwards = true_shares(verdicts, labels, scale=["poor", "good", "fair"])
    assert all(backwards[key].model_dump() == pytest.approx(e.model_dump()) for key, e in shares.items())
    mean = true_mean(verdicts, labels, scale=["poor", "fair", "good"])
    assert (mean.value, mean.n) == (pytest.approx(0.05 + 0.46 + 2.16), 40)
    with pytest.raises(BadInputError, match="needs their scale"):
        true_mean(verdicts, labels)


def test_the_share_of_a_pass_is_the_true_rate():
    verdicts, labels = gold(80, 20), gold(9, 1) + [None] * 70 + gold(2, 8) + [None] * 10
    assert true_shares(verdicts, labels)[True] == true_rate(verdicts, labels) == true_mean(verdicts, labels)


def test_a_mean_with_many_labels_has_the_textbook_interval():
    labels = [1, 2, 3, 4, 5] * 200
    found = true_mean([3] * 200_000, labels + [None] * 199_000)
    assert (found.low, found.high) == pytest.approx(
        stats.t(999, 3, stats.sem(labels)).interval(0.95), abs=0.003
    )


def test_labels_that_all_agree_do_not_give_a_certain_answer():
    labels = [4] * 12 + [None] * 88
    assert true_mean([4] * 100, labels).value is None
    found = true_mean([4] * 100, labels, scale=range(1, 6))
    assert found.low < 3.8 < 4.05 < found.high
    unseen = true_shares([4] * 100, labels, scale=range(1, 6))[1]
    assert (unseen.value, unseen.low, unseen.high > 0.15) == (0, 0, True)


@pytest.mark.parametrize("estimator", [true_shares, true_mean])
@pytest.mark.parametrize(("scale", "message"), [([1, 2], "not 3"), ([1, 3, 3], "once"), ("13", "once")])
def test_a_label_off_the_scale_and_a_scale_that_is_none_are_refused(estimator, scale, message):
    with pytest.raises(BadInputError, match=message):
        estimator([1, 1], [1, 3], scale=scale)


def test_a_difference_is_newcombes_and_is_undefined_if_either_part_is():
    from statsmodels.stats.proportion import confint_proportions_2indep

    found = difference(proportion(9, 10), proportion(3, 12))
    assert (found.low, found.high) == pytest.approx(
        confint_proportions_2indep(9, 10, 3, 12, method="newcomb")
    )
    assert difference(proportion(1, 2), proportion(0, 0)) == Estimate(
        value=None, low=None, high=None, n=2, reason="there are no items"
    )


def test_pairing_narrows_a_difference_only_where_the_same_clusters_were_labelled():
    def width(other_clusters):
        groups = [
            Group("a", True, 10_000, gold(30, 30), range(60)),
            Group("b", True, 10_000, gold(24, 36), other_clusters),
        ]
        [found] = Survey(groups, np.eye(2)).differences(np.array([0.0, 1.0]), "ab").values()
        return found.high - found.low

    # Six of 60 pairs differ, so the variance is 0.09 in place of 0.25 + 0.24.
    assert width(range(60, 120)) == pytest.approx(2 * 1.96 * (0.49 / 60) ** 0.5, rel=0.05)
    assert width(range(60)) == pytest.approx(2 * 1.96 * (0.09 / 60) ** 0.5, rel=0.1)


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
