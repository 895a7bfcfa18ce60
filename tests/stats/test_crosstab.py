import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import cohen_kappa_score, recall_score

from evalkit.stats import cohen_kappa, krippendorff_alpha
from evalkit.stats._crosstab import Crosstab
from evalkit.stats._rates import effective_n, rate


def rated(points, n=80, seed=0):
    rng = np.random.default_rng(seed)
    gold = rng.integers(points, size=n)
    return gold, np.where(rng.random(n) < 0.7, gold, rng.integers(points, size=n))


def ends(estimate):
    return pytest.approx((estimate.value, estimate.low, estimate.high, estimate.n, estimate.k), abs=1e-12)


@pytest.mark.parametrize("clusters", [None, np.arange(80) // 4])
@pytest.mark.parametrize(("points", "ordered"), [(2, False), (3, False), (5, True)])
def test_a_crosstab_gives_what_the_public_functions_give(points, ordered, clusters):
    gold, given = rated(points)
    table = Crosstab(gold, given, points=points, ordered=ordered, clusters=clusters)
    weights, level = ("quadratic", "ordinal") if ordered else (None, "nominal")
    for ours, public in [
        (table.agreement, rate(gold == given, clusters=clusters)),
        (table.kappa, cohen_kappa(gold, given, weights=weights, clusters=clusters)),
        (table.alpha, krippendorff_alpha(np.column_stack([gold, given]), level=level, clusters=clusters)),
        (
            table.recall(1),
            rate(given[gold == 1] == 1, clusters=None if clusters is None else clusters[gold == 1]),
        ),
        (table.subset(gold == 1).exact, table.recall(1)),
    ]:
        assert (ours.value, ours.low, ours.high, ours.n, ours.k) == ends(public)
    assert table.effective_n == pytest.approx(effective_n(gold == given, clusters))


def test_a_weighted_item_counts_as_that_many_copies():
    gold, given = rated(5)
    weights = 1 + given
    table = Crosstab(gold, given, points=5, ordered=True, tolerance=1, weights=weights)
    a, b = gold.repeat(weights), given.repeat(weights)
    assert table.agreement.value == pytest.approx(np.mean(abs(a - b) <= 1))
    assert table.kappa.value == pytest.approx(cohen_kappa_score(a, b, weights="quadratic"))
    assert table.recall(2).value == pytest.approx(recall_score(a, b, average=None)[2])
    assert table.bias.value == pytest.approx(np.mean(b - a))
    assert table.spearman.value == pytest.approx(spearmanr(a, b).statistic)
    # α's correction for a small sample goes by the items labelled.
    copies = krippendorff_alpha(np.column_stack([a, b]), level="ordinal").value
    assert (1 - table.alpha.value) / (1 - 1 / 160) == pytest.approx((1 - copies) / (1 - 0.5 / len(a)))
    assert (table.counts.sum(), table.agreement.n, table.agreement.k) == (80, 80, None)


@pytest.mark.parametrize("gold", [[], [1, 1, 1, 1]])
def test_what_needs_two_classes_of_gold_is_undefined_without_them(gold):
    table = Crosstab(gold, [1, 0, 1, 1][: len(gold)], points=2)
    assert table.gold_has_one_class
    for estimate in (table.kappa, table.alpha, table.recall(0), table.spearman, table.subset([]).bias):
        assert estimate.value is None
        assert estimate.reason


def test_the_figures_of_hanna(shared):
    expected = json.loads((shared / "hanna/expected.json").read_text())
    gold = pd.read_csv(shared / "hanna/labels.csv").groupby(["criterion", "task_id"]).label.median()
    for (criterion, judge), rows in pd.read_csv(shared / "hanna/verdicts.csv").groupby(
        ["criterion", "judge"]
    ):
        table = Crosstab(
            gold[criterion][rows.task_id] - 1, rows.label - 1, points=5, ordered=True, tolerance=1
        )
        for name in ("agreement", "exact", "kappa", "alpha", "bias", "spearman"):
            assert getattr(table, name).value == pytest.approx(
                expected[criterion]["judges"][judge][name], abs=1e-6
            )
