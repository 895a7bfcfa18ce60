from collections import Counter

import numpy as np
import pytest
from scipy import stats

from evalkit._errors import BadInputError
from evalkit._study.calibration.rules import Confusion, Measures, Outcome, decide, judge_checks
from evalkit._study.plan import conclude, plan
from evalkit._study.thresholds import Thresholds
from evalkit._views.blocks import Plot, Tone, describe
from evalkit._views.plots import picture
from evalkit.stats import cohen_kappa, krippendorff_alpha, proportion
from evalkit.stats._power import labels_to_settle, of_table

CELLS = ("tp", "fn", "fp", "tn")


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
    ("thresholds", "sizes"),
    [
        (Thresholds(), (16, 16, 5)),
        (Thresholds(alpha=False, family_alpha=False, agreement=0.95), (16, 16)),
        (Thresholds(decide_on="lower_bound"), (150,)),
    ],
)
def test_a_simulated_study_graduates_exactly_when_a_calibration_would(thresholds, sizes):
    rng, outcomes = np.random.default_rng(0), Counter()
    for _ in range(40):
        families = [tuple(rng.multinomial(n, [0.85, 0.02, 0.01, 0.12]).tolist()) for n in sizes]
        whole = tuple(np.sum(families, axis=0).tolist())
        checks = judge_checks(
            measured(whole), {str(i): measured(f) for i, f in enumerate(families)}, thresholds
        )
        expected = decide(checks)[0] if whole[2] + whole[3] else Outcome.VOID
        assert conclude(whole, families, thresholds)[0] == expected
        outcomes[expected] += 1
    assert min(outcomes[Outcome.GRADUATED], outcomes[Outcome.NOT_GRADUATED]) >= 5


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
    ],
)
def test_a_bad_argument_is_named(wrong):
    with pytest.raises(BadInputError, match=next(iter(wrong))):
        plan(**wrong)
