import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, ttest_1samp

from evalkit._values.errors import BadInputError
from evalkit.stats import alt_test, krippendorff_alpha
from evalkit.stats._ceiling import people_agreement


def test_the_alt_test_and_the_ceiling_of_hanna(shared):
    expected = json.loads((shared / "hanna/expected.json").read_text())
    labels = pd.read_csv(shared / "hanna/labels.csv").pivot(
        index=["criterion", "task_id"], columns="annotator"
    )
    for (criterion, judge), rows in pd.read_csv(shared / "hanna/verdicts.csv").groupby(
        ["criterion", "judge"]
    ):
        people = labels.loc[criterion].loc[rows.task_id]
        found = alt_test(rows.label, people, epsilon=0.1, score="rmse")
        figures = expected[criterion]["judges"][judge]["alt_test_epsilon_0.1"]
        assert found.model_dump(include={*figures}) == pytest.approx(figures, abs=1e-6)
        assert found.passed == (figures["winning_rate"] >= 0.5)
        alpha = people_agreement(people, ordered=True).alpha
        assert alpha.value == pytest.approx(expected[criterion]["annotators_alpha"], abs=1e-6)


@pytest.mark.parametrize("noise", [0.1, 0.35, 0.4, 0.45, 0.7])
def test_the_alt_test_by_accuracy_follows_the_paper_item_by_item(noise):
    rng = np.random.default_rng(1)
    truth = rng.choice(list("xyz"), (120, 1))
    table = np.where(
        rng.random((120, 6)) < [noise, 0.1, 0.2, 0.3, 0.4, 0.5], rng.choice(list("xyz"), (120, 6)), truth
    )
    judge, people = table[:, 0], np.where(rng.random((120, 5)) < 0.3, None, table[:, 1:]).tolist()
    p_values, advantages = [], []
    for j in range(5):
        scores = [
            (rest.count(said), rest.count(row[j]))
            for said, row in zip(judge, people, strict=True)
            if row[j] and (rest := [r for k, r in enumerate(row) if r and k != j])
        ]
        p_values.append(ttest_1samp([(h >= f) - (f >= h) for f, h in scores], 0.2, alternative="less").pvalue)
        advantages.append(np.mean([f >= h for f, h in scores]))
    found = alt_test(judge, people)
    assert found.winning_rate == np.mean(false_discovery_control(p_values, method="by") <= 0.05)
    assert found.advantage == pytest.approx(np.mean(advantages))


def test_an_annotator_needs_thirty_shared_items():
    assert alt_test([1] * 30, [[1, 1, None]] * 29 + [[1, 1, 1]]).annotators == 2
    found = alt_test([1] * 40, [[1, 1]] * 29 + [[1, None]] * 11)
    assert (found.winning_rate, found.advantage, found.passed) == (None, None, False)


@pytest.mark.parametrize("score", ["accuracy", "rmse"])
def test_items_that_a_judge_skips_cannot_help_it_pass(score):
    found = alt_test([1, None] * 40, [[1, 1, 1]] * 80, score=score)
    assert (found.advantage, found.passed) == (0.5, False)


@pytest.mark.parametrize(
    ("judge", "options"),
    [([1], {"epsilon": 20}), ([1], {"score": "f1"}), (["a"], {"score": "rmse"}), ([1, 2], {})],
)
def test_bad_input_is_refused(judge, options):
    with pytest.raises(
        BadInputError, match=next(iter(options.values()), "long") if "score" in options else "must"
    ):
        alt_test(judge, [[1, 2]], **options)


def test_the_ceiling_counts_pairs_within_the_tolerance_and_weights_them():
    rows = [[1, 2, 4], [5, 5, None], [3, None, None], [1, 4, None]]
    found = people_agreement(rows, ordered=True, tolerance=1)
    assert (found.people, found.agreement.n) == (3, 3)
    assert found.agreement.value == pytest.approx((1 / 3 + 1 + 0) / 3)
    assert found.alpha.model_dump() == pytest.approx(krippendorff_alpha(rows, level="ordinal").model_dump())
    weighted = people_agreement(rows, ordered=True, tolerance=1, weights=[3, 6, 50, 1])
    assert weighted.agreement.value == pytest.approx(0.7)
    assert weighted.alpha.value > found.alpha.value


@pytest.mark.parametrize("rows", [[], [[1, None], [None, 2]]])
def test_people_who_share_no_item_have_no_ceiling(rows):
    found = people_agreement(rows)
    assert (found.agreement.value, found.alpha.value) == (None, None)
