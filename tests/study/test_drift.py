"""The drift test, without a judge or a file."""

import pytest

from benchmarks.drift import alarm_rates
from evalkit._scales import PASS_FAIL, scale_of
from evalkit._study.drift import Drift, drift_sample, drifted
from evalkit._study.items import Item


def study(*groups):
    """Each group is a count, a gold and the judge's verdict."""
    rows = [(gold, verdict) for count, gold, verdict in groups for _ in range(count)]
    return [(Item(task_id=str(n)), *row) for n, row in enumerate(rows)]


GRADED = study((15, False, False), (5, False, True), (178, True, True), (2, True, None))


def test_half_of_the_sample_was_rightly_failed_and_it_follows_from_the_seed():
    sample = drift_sample(GRADED, PASS_FAIL, 20, 1)
    answers = [row[1:] for row in GRADED if row[0] in sample]
    assert answers == [(False, False)] * 10 + [(True, True)] * 10
    assert sample == drift_sample(GRADED[::-1], PASS_FAIL, 20, 1) != drift_sample(GRADED, PASS_FAIL, 20, 2)
    assert len(drift_sample(GRADED, PASS_FAIL, 500, 1)) == 200


@pytest.mark.parametrize("asked", [20, "all"])
@pytest.mark.parametrize("n", [40, 100, 200])
def test_a_lenient_judge_is_caught_and_a_noisy_one_is_not(n, asked):
    rates = alarm_rates(n, n if asked == "all" else asked, runs=150)
    assert rates["passes everything"] == 1
    assert max(rates["changes 3% afterwards"], rates["always changed 3%"]) <= 0.01


def test_a_judge_that_turns_harsh_has_drifted_too():
    again = {item.task_id: False for item in drift_sample(GRADED, PASS_FAIL, 20, 1)}
    assert drifted(GRADED, again, PASS_FAIL) == Drift(
        n=20, wrong_then=0, wrong_now=10, faults=0, drifted=True, steady=False
    )


def test_faults_show_no_drift_but_cannot_hide_one():
    again = {item.task_id: gold or None for item, gold, _ in GRADED}
    assert drifted(GRADED, again, PASS_FAIL) == Drift(
        n=180, wrong_then=2, wrong_now=0, faults=20, drifted=False, steady=False
    )
    assert drifted(GRADED, {item.task_id: then for item, _, then in GRADED}, PASS_FAIL).steady


def test_a_shift_within_the_tolerance_is_drift_unless_it_is_clear_of_the_gates_rating():
    five, graded = scale_of([1, 2, 3, 4, 5]), study((10, 3, 3), (90, 4, 4))
    again = {item.task_id: 4 for item in drift_sample(graded, five, 20, 1, passing={4, 5})}
    assert [drifted(graded, again, five, cut).drifted for cut in (None, {4, 5}, {3, 4, 5})] == [
        True,
        True,
        False,
    ]
