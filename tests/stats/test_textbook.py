import doctest
import json

import numpy as np
import pytest

import evalkit
from evalkit import stats
from evalkit.stats import cohen_kappa, fleiss_kappa, krippendorff_alpha, paired_difference, proportion


@pytest.fixture(scope="module")
def cases(shared):
    lines = (shared / "textbook" / "cases.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def pairs(contingency):
    return np.array([(a, b) for (a, b), times in np.ndenumerate(contingency) for _ in range(times)])


def ends(estimate):
    return [estimate.low, estimate.high]


def alpha_at(level):
    return lambda observers_by_units: (
        krippendorff_alpha([*zip(*observers_by_units, strict=True)], level=level).value
    )


def newcombe(both, first_only, second_only, neither):
    first, second = pairs([[neither, second_only], [first_only, both]]).T
    return ends(paired_difference(second, first))


OURS = {
    **{
        f"krippendorff_2011_{level}": alpha_at(level) for level in ("nominal", "ordinal", "interval", "ratio")
    },
    "fleiss_1971": lambda subjects_by_category_counts: (
        fleiss_kappa([np.arange(5).repeat(row) for row in subjects_by_category_counts]).value
    ),
    "gwet_abstractors_cohen_kappa": lambda contingency: cohen_kappa(*pairs(contingency).T).value,
    "gwet_abstractors_krippendorff_nominal": lambda contingency: krippendorff_alpha(pairs(contingency)).value,
    "newcombe_1998_wilson": lambda k, n: ends(proportion(k, n)),
    "newcombe_1998_paired_method10": newcombe,
}


@pytest.mark.parametrize("name", OURS)
def test_published_values_are_matched(cases, name):
    chosen = [case for case in cases if case["name"] == name]
    assert chosen
    for case in chosen:
        assert OURS[name](**case["data"]) == pytest.approx(case["published"], abs=case["tolerance"]), case


def test_kappa_interval_spans_about_four_published_standard_errors(cases):
    [case] = [case for case in cases if case["name"] == "gwet_abstractors_cohen_kappa_se"]
    kappa = cohen_kappa(*pairs(case["data"]["contingency"]).T)
    assert kappa.high - kappa.low == pytest.approx(2 * 1.96 * case["published"], rel=0.1)


def test_the_public_names_are_two_results_and_eleven_functions():
    assert stats.__all__ == [
        "AltTest",
        "Estimate",
        "alt_test",
        "cohen_kappa",
        "corrected_rate",
        "difference",
        "fleiss_kappa",
        "krippendorff_alpha",
        "paired_difference",
        "proportion",
        "true_mean",
        "true_rate",
        "true_shares",
    ]


@pytest.mark.parametrize("name", stats.__all__[2:])
def test_the_example_in_each_docstring_runs(name):
    [example] = doctest.DocTestFinder().find(getattr(stats, name), globs={"evalkit": evalkit})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)
