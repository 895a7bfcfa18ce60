import numpy as np
import pytest
from scipy import stats

from evalkit._rendering.blocks import Plot, Tone, describe
from evalkit._rendering.plots import picture
from evalkit._study.calibration.rules import Outcome
from evalkit._study.plan import plan
from evalkit._study.plan_simulation import _assess, table_of
from evalkit._study.statistics import Confusion, Measures
from evalkit._study.thresholds import Thresholds
from evalkit._values.errors import BadInputError
from evalkit.stats import _measure, cohen_kappa, krippendorff_alpha, proportion, true_rate
from tests import workspaces

CELLS = ("tp", "fn", "fp", "tn")


def of_table(statistic, *cells):
    return table_of(*cells).measure(statistic).estimate


def labels_to_settle(statistic, *, threshold, design_effect=1, **counts):
    measure = table_of(*(counts[cell] / design_effect for cell in CELLS)).measure(statistic)
    return _measure.labels_to_settle(measure, threshold, sum(counts.values()))


def conclude(whole, families, thresholds):
    found = _assess(np.array(families or [whole]), len(families), thresholds)
    return found.outcome, found.settled


def measured(cells):
    """Through the public functions, item by item, as a calibration is."""
    gold, judge = np.repeat([1, 1, 0, 0], cells), np.repeat([1, 0, 1, 0], cells)
    return Measures(
        confusion=Confusion(**dict(zip(CELLS, cells, strict=True))),
        agreement=proportion(cells[0] + cells[3], sum(cells)),
        kappa=cohen_kappa(gold, judge),
        alpha=krippendorff_alpha(np.column_stack([gold, judge])),
    )


@pytest.mark.parametrize("cells", [(86, 2, 0, 8), (259, 0, 18, 23), (15, 0, 0, 1), (3, 4, 5, 0)])
@pytest.mark.parametrize("statistic", ["agreement", "kappa", "alpha"])
def test_forecasts_use_the_interval_that_a_report_shows(statistic, cells):
    ours, shown = of_table(statistic, *cells), getattr(measured(cells), statistic)
    assert (ours.value, ours.low, ours.high) == pytest.approx((shown.value, shown.low, shown.high), abs=1e-12)


@pytest.mark.parametrize(
    ("statistic", "cells", "threshold"),
    [
        ("agreement", (20, 1, 1, 3), 0.85),
        ("agreement", (16, 2, 3, 4), 0.85),
        ("kappa", (259, 0, 18, 23), 0.6),
        ("kappa", (15, 0, 0, 1), 0.6),
        ("alpha", (86, 2, 0, 8), 0.7),
        ("alpha", (40, 4, 3, 9), 0.7),
    ],
)
def test_the_labels_asked_for_are_about_what_settles_a_check(statistic, cells, threshold):
    counts = dict(zip(CELLS, cells, strict=True))
    growth = 1 + labels_to_settle(statistic, **counts, threshold=threshold) / sum(cells)
    fewer, more = (of_table(statistic, *(c * growth * factor for c in cells)) for factor in (0.8, 1.25))
    assert fewer.low < threshold < fewer.high
    assert not more.low < threshold < more.high
    clustered = 1 + labels_to_settle(statistic, **counts, threshold=threshold, design_effect=3) / sum(cells)
    assert clustered == pytest.approx(3 * growth, rel=0.25)


def test_labels_to_settle_at_its_edges():
    # With no errors, Wilson's lower end is n / (n + 1.96²), which reaches 0.85 at n = 22.
    assert labels_to_settle("agreement", tp=8, fn=0, fp=0, tn=2, threshold=0.85) == 12
    assert labels_to_settle("agreement", tp=80, fn=0, fp=0, tn=20, threshold=0.85) == 0
    assert labels_to_settle("agreement", tp=70, fn=10, fp=5, tn=15, threshold=0.85) is None
    assert labels_to_settle("agreement", tp=8, fn=0, fp=0, tn=2, threshold=1) is None
    assert labels_to_settle("kappa", tp=20, fn=0, fp=0, tn=0, threshold=0.6) is None
    assert labels_to_settle("alpha", tp=0, fn=0, fp=0, tn=0, threshold=0.7) is None


@pytest.mark.parametrize(
    ("settings", "families", "expected"),
    [
        ("", [(13, 1, 0, 2), (12, 0, 0, 4), (3, 0, 1, 1)], "graduated"),
        ("", [(12, 2, 0, 2), (20, 0, 0, 12)], "not_graduated"),
        ("agreement = 0.95\nfamily_alpha = false", [(12, 2, 0, 2), (20, 0, 0, 12)], "graduated"),
        ('decide_on = "lower_bound"', [(25, 2, 0, 13)], "not_graduated"),
    ],
)
def test_a_simulated_study_ends_as_a_calibration_of_the_same_items_does(
    tmp_path, settings, families, expected
):
    cell = np.concatenate([np.repeat(range(4), cells) for cells in families])
    family = np.repeat(range(len(families)), np.sum(families, axis=1))
    rows = [row | {"family": f"f{f}"} for row, f in zip(workspaces.items(len(cell)), family, strict=True)]
    ids = np.array([row["task_id"] for row in rows])
    gold = dict(zip(ids.tolist(), (cell < 2).tolist(), strict=True))
    workspaces.study(tmp_path, rows=rows, gold=gold, tables=f"[thresholds]\n{settings}")
    real = workspaces.calibrate(tmp_path, workspaces.verdicts(gold, wrong={*ids[(cell == 1) | (cell == 2)]}))
    assert real.outcome == expected
    assert conclude(None, families, real.thresholds) == (expected, real.judges["judge"].settled)


def test_a_perfect_judge_needs_few_labels_of_a_sequential_study_and_a_useless_one_fewer():
    perfect = plan(pass_rate=0.5, sensitivity=1, specificity=1, decide_on="sequential", sizes=[50, 400])
    assert [(size.n, size.graduates.value) for size in perfect.sizes] == [
        (50, pytest.approx(1, abs=0.02)),
        (300, 1),
    ]
    # No error in n items has a z-score of √(n × 0.15 / 0.85), which passes 2.58 at 38.
    assert 38 <= perfect.expected_labels <= 50
    assert f"takes {perfect.expected_labels} labelled items on average" in describe(perfect)[0].text
    useless = plan(pass_rate=0.5, sensitivity=0.2, specificity=0.2, decide_on="sequential", max_items=40)
    assert (useless.expected_labels, useless.sizes[-1].graduates.k) == (30, 0)


def test_the_labels_planned_for_a_width_give_that_width():
    result = plan(pass_rate=0.5, sensitivity=0.9, specificity=0.9, sizes=[2], width=0.1)
    # Each verdict is right 90% of the time, so the variance is 0.09 where that of labels alone is 0.25.
    assert result.true_rate.labels == pytest.approx(1.96**2 * 0.09 / 0.05**2, rel=0.08)
    assert result.true_rate.labels_alone == pytest.approx(1.96**2 * 0.25 / 0.05**2, rel=0.02)
    half = result.true_rate.labels // 2
    right = [i >= round(half / 10) for i in range(half)]
    rest = [None] * (5000 - half)
    found = true_rate([True] * 5000 + [False] * 5000, right + rest + [not r for r in right] + rest)
    assert found.high - found.low == pytest.approx(0.1, abs=0.01)
    assert "post hoc" in str(describe(result))


def test_a_failure_is_settled_by_one_check_and_a_pass_only_by_all():
    assert conclude((400, 0, 0, 100), [], Thresholds()) == (Outcome.GRADUATED, True)
    assert conclude((86, 2, 0, 8), [], Thresholds()) == (Outcome.GRADUATED, False)
    assert conclude((170, 0, 20, 10), [], Thresholds()) == (Outcome.NOT_GRADUATED, True)
    assert conclude((82, 6, 0, 8), [], Thresholds()) == (Outcome.NOT_GRADUATED, False)


def test_a_perfect_judge_graduates_unless_gold_has_one_class():
    [size] = plan(pass_rate=0.92, sensitivity=1, specificity=1, sizes=[16]).sizes
    assert size.void.low < 0.92**16 < size.void.high
    assert size.graduates.k + size.void.k == size.graduates.n


def test_the_chance_of_graduating_is_binomial_when_only_agreement_binds():
    result = plan(pass_rate=0.5, sensitivity=0.9, specificity=0.9, sizes=[20], agreement=0.95)
    assert result.sizes[0].graduates.value == pytest.approx(stats.binom.cdf(1, 20, 0.1), abs=0.04)
    assert [e.value for e in result.expected] == pytest.approx([0.9, 0.8, 0.8])
    assert describe(result)[0].tone == Tone.BAD


def test_family_checks_start_at_their_size_and_the_plan_shows_the_fall():
    result = plan(families=2, sizes=[32, 30])
    frame = result.to_frame()
    assert frame.n.tolist() == [30, 32]
    assert frame["graduates.high"][1] < frame["graduates.low"][0]
    [plot] = [block for block in describe(result) if isinstance(block, Plot)]
    assert picture(plot, "png").startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "wrong",
    [
        {"pass_rate": 80},
        {"pass_rate": 1},
        {"sensitivity": float("nan")},
        {"families": -1},
        {"sizes": []},
        {"sizes": [1.5]},
        {"kappa": 0.5},
        {"decide_on": "hope"},
        {"max_items": 300},
        {"width": 5},
    ],
)
def test_a_bad_argument_is_named(wrong):
    with pytest.raises(BadInputError, match=next(iter(wrong))):
        plan(**wrong)


def test_a_plan_for_categories_follows_the_shares_as_they_were_typed():
    one = plan(scale="b,a,c", shares=[0.5, 0.3, 0.2], accuracy=0.9, sizes=[20], agreement=0.95, width=0.1)
    other = plan(scale="a,c,b", shares=[0.3, 0.2, 0.5], accuracy=0.9, sizes=[20], agreement=0.95, width=0.1)
    assert (one.sizes, one.true_rate, one.pass_rate) == (other.sizes, other.true_rate, None)
    assert one.sizes[0].graduates.value == pytest.approx(stats.binom.cdf(1, 20, 0.1), abs=0.04)
    assert (
        one.true_rate.labels < one.true_rate.labels_alone == pytest.approx(1.96**2 * 0.25 / 0.05**2, rel=0.02)
    )
    assert "b on 50%, a on 30%" in describe(one)[0].detail


def test_a_plan_for_ratings_counts_near_misses_as_agreement_and_means_in_points():
    result = plan(scale="1,2,3,4,5", accuracy=0.6, sizes=[2], width=0.4)
    # Wrong answers that are one step off: 27 of 40 from an end, 18 of 22 next to it, else 6 of 8.
    assert result.expected[0].value == pytest.approx(0.6 + 0.4 * (2 * 27 / 40 + 2 * 18 / 22 + 6 / 8) / 5)
    assert result.true_rate.labels_alone == pytest.approx(1.96**2 * 2 / 0.2**2, abs=1)


def test_the_labels_planned_for_a_difference_are_those_of_the_textbook():
    result = plan(pass_rate=0.5, sensitivity=0.9, specificity=0.9, sizes=[2], difference=0.1)
    assert result.difference.labels_alone == pytest.approx(2 * 2.8**2 * 0.25 / 0.1**2, rel=0.02)
    assert result.difference.labels == pytest.approx(2 * 2.8**2 * 0.09 / 0.1**2, rel=0.08)
    assert "differs by 10 percentage points" in str(describe(result))


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"shares": [0.5, 0.5]}, "List those with --scale"),
        ({"scale": "a,b", "pass_rate": 0.5}, "are for pass/fail"),
        ({"scale": "a,b,c", "shares": [0.5, 0.5]}, "each of a, b, c"),
        ({"scale": "a,b", "shares": [50, 50]}, "adding up to 1"),
        ({"scale": "a,b", "accuracy": 90}, "accuracy is 90"),
        ({"scale": "1,2,3", "difference": 1.5}, "from 0.002 to 1"),
    ],
)
def test_what_does_not_fit_the_scale_is_refused(wrong, cause):
    with pytest.raises(BadInputError, match=cause):
        plan(**wrong)
