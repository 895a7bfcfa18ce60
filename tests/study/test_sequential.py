"""Studies that stop as soon as the answer is clear."""

import json

import pytest
import workspaces as w

import evalkit
from evalkit import BadInputError

SEQUENTIAL = '[thresholds]\ndecide_on = "sequential"\nmax_items = 120'
TWO = {
    "judges": '["judge", "other"]',
    "judges_toml": w.JUDGES + '[other]\nprovider = "recorded"\nmodel = "o"',
}
GOLD = w.truth(120)
# Wrong on one item in 7: 85.8% agreement, too close to the floor of 85% to be sure of.
MIDDLING = list(GOLD)[3::7]


def look(root, n, wrong=(), other=None):
    evalkit.pack("s", w.items(n), workspace=root)
    evalkit.import_labels("s", w.labels(w.truth(n)), workspace=root)
    others = [] if other is None else w.verdicts(w.truth(n), "other", other)
    return w.calibrate(root, w.verdicts(w.truth(n), wrong=wrong) + others)


@pytest.fixture
def study(root):
    return w.study(root, rows=w.items(16), gold=w.truth(16), tables=SEQUENTIAL, **TWO)


def test_undecided_judge_shows_only_how_many_items_to_add(study):
    result = look(study, 16)
    judge = result.to_dict()["judges"]["judge"]
    assert (result.outcome, result.exit_code, judge["more_items"] > 0) == ("undecided", 1, True)
    assert '"value"' not in json.dumps(judge)
    assert (result.items.empty, evalkit.study("s", workspace=study).verdicts.empty) == (True, True)
    status = evalkit.status(workspace=study).studies["s"]
    assert status.judges["judge"].standing == "undecided"
    assert f"about {judge['more_items']} more" in status.next_step
    gate = w.gate(w.suite(study, scorer="llm_judge", judge="judge", study="s"))
    assert gate.verdict == "fail"


def test_adding_items_is_not_post_hoc_even_after_another_judges_statistics(study):
    assert look(study, 16, other=list(GOLD)[:8]).judges["other"].outcome == "not_graduated"
    judge = look(study, 80).judges["judge"]
    assert (judge.outcome, judge.post_hoc) == ("graduated", False)


def test_decided_judge_stays_decided(study):
    first = look(study, 16, other=list(GOLD)[:8])
    # On all 120 it would have 93% agreement.
    later = look(study, 120, other=list(GOLD)[:8]).judges["other"]
    assert (later.outcome, later.agreement.n, later.decided_in) == ("not_graduated", 16, first.id)


def test_claim_covers_only_the_items_that_decided(study):
    look(study, 80)
    assert look(study, 120, list(GOLD)[80:]).outcome == "graduated"
    assert "each of the 80 items" in evalkit.status(workspace=study).studies["s"].judges["judge"].claim


def test_judge_that_is_not_clearly_good_fails_at_the_last_item(study):
    assert look(study, 60, MIDDLING).outcome == "undecided"
    judge = look(study, 120, MIDDLING).judges["judge"]
    assert (judge.outcome, judge.agreement.value > 0.85) == ("not_graduated", True)


def test_changing_the_gold_of_an_undecided_judges_miss_is_post_hoc(study):
    look(study, 16, ["t000"])
    flip = w.labels({"t000": False}, "a", rationale="The judge says so.")
    evalkit.import_labels("s", flip, resolutions=True, workspace=study)
    assert look(study, 80, ["t000"]).judges["judge"].post_hoc_reasons == ("gold_changed",)


def test_floor_cannot_be_raised_for_a_second_decision(study):
    with pytest.raises(BadInputError, match="decides each judge once"):
        w.calibrate(study, [], agreement=0.9)
