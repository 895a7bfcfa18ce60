from datetime import datetime, timedelta
from unittest.mock import Mock

import pytest
import workspaces
from labelling.sessions import act, answers, on_disk, shown, work_through

import evalkit
from evalkit._labelling.audit import audit_session
from evalkit._labelling.blind import Labelling
from evalkit._labelling.spot_check import spot_check_sample
from evalkit._workspace import Workspace

TRUTH = workspaces.truth(8)
DISPUTED = ["t000", "t001"]
MODELS = workspaces.MODELS + '\nc = { kind = "human" }\nd = { kind = "human" }'


@pytest.fixture
def disputed(tmp_path):
    people = workspaces.PEOPLE + '\nc = { kind = "human" }'
    root = workspaces.study(tmp_path, rows=workspaces.items(8), labelled=False, annotators=people)
    dissent = {key: label != (key in DISPUTED) for key, label in TRUTH.items()}
    rows = workspaces.labels(TRUTH, "a", rationale="says a") + workspaces.labels(dissent, "b")
    evalkit.import_labels("s", rows, workspace=root)
    return root


@pytest.fixture
def ai_gold(tmp_path):
    return workspaces.study(tmp_path, rows=workspaces.items(8), gold=TRUTH, annotators=MODELS)


def begin(root, annotator="c", spot_check=None):
    return audit_session(Workspace(root), "s", annotator, spot_check=spot_check)


def calibrate(root):
    return workspaces.calibrate(root, workspaces.verdicts(TRUTH))


def test_an_audit_shows_each_disagreement_and_settles_it(disputed):
    audit = begin(disputed)
    by_a, by_b = ("pass", "fail") if TRUTH[shown(audit)] else ("fail", "pass")
    labels = sorted((x.annotator, x.answer, x.rationale) for x in audit.content.labels)
    assert labels == [("a", by_a, "says a"), ("b", by_b, "")]
    assert sorted(work_through(audit, "fail", "It is wrong.")) == DISPUTED
    assert [on_disk(disputed).gold_of(None)[key].label for key in DISPUTED] == [False, False]
    assert (audit.progress().done, audit.progress().unresolved) == (2, 0)
    assert calibrate(disputed).gold.kind == "human"


def test_a_resolution_needs_a_reason(disputed):
    audit = begin(disputed)
    with pytest.raises(evalkit.BadInputError, match="needs a reason"):
        act(audit, "pass", " \n")
    assert (audit.content.left, answers(disputed, "c", resolutions=True)) == (2, [])


def test_a_dissent_that_came_in_unseen_must_be_read_first(disputed):
    audit = begin(disputed, "a")
    first = shown(audit)
    evalkit.import_labels("s", workspaces.labels({first: False}, "c"), workspace=disputed)
    with pytest.raises(evalkit.BadInputError, match="Another answer to this item came in"):
        act(audit, "pass", "Right.")
    assert (shown(audit), len(audit.content.labels)) == (first, 3)
    assert on_disk(disputed).gold_of(None)[first].state == "unresolved"
    act(audit, "pass", "Still right.")
    assert on_disk(disputed).gold_of(None)[first].label is True


def test_two_people_who_resolve_differently_are_shown_each_other(disputed):
    mine, theirs = begin(disputed, "a"), begin(disputed, "c")
    first = shown(mine)
    work_through(theirs, "fail", "No.")
    with pytest.raises(evalkit.BadInputError, match="Read it, then save again"):
        act(mine, "pass", "Yes.")
    assert [(x.annotator, x.answer) for x in mine.content.labels if x.is_resolution] == [("c", "fail")]
    assert "c decided that item differently" in act(mine, "pass", "Yes.")
    assert (shown(mine), mine.progress().unresolved) == (None, 1)
    assert work_through(begin(disputed, "c"), "pass", "Persuaded.") == [first]
    assert on_disk(disputed).gold_of(None)[first].label is True


def test_an_item_may_be_excluded_only_until_statistics_are_shown(disputed):
    audit = begin(disputed)
    first = shown(audit)
    act(audit, "exclude", "Garbled.")
    act(audit, "pass", "Fine.")
    assert on_disk(disputed).gold_of(None)[first].state == "excluded"
    act(audit, "back")
    assert calibrate(disputed).gold.n == 7
    with pytest.raises(evalkit.BadInputError, match="A calibration has shown"):
        act(audit, "exclude", "It spoils the figures.")
    later = begin(disputed)
    act(later, "back")
    assert [choice.answer for choice in later.content.choices] == ["pass", "fail"]


def test_whoever_saw_the_labels_of_an_item_is_not_asked_to_label_it_blind(disputed):
    work_through(begin(disputed), "pass", "Fine.")
    assert sorted(work_through(Labelling(Workspace(disputed), "s", "c"))) == sorted(TRUTH)[2:]


def test_a_spot_check_is_blind_and_its_agreement_is_reported(ai_gold):
    check = begin(ai_gold, spot_check=4)
    for agree in (True, True, True, False):
        assert (check.content.labels, check.content.own) == ((), None)
        assert [choice.answer for choice in check.content.choices] == ["pass", "fail"]
        last = shown(check)
        act(check, "pass" if TRUTH[last] == agree else "fail")
    assert shown(check) is None
    assert {why for *_, why in answers(ai_gold, "c", resolutions=True)} == {"Labelled blind in a spot check."}
    assert on_disk(ai_gold).gold_of(None)[last].label is not TRUTH[last]
    gold = calibrate(ai_gold).gold
    assert (gold.kind, gold.spot_check.k, gold.spot_check.n) == ("ai", 3, 4)


def test_checking_every_item_makes_the_gold_human(ai_gold):
    check = begin(ai_gold, spot_check=100)
    while shown(check):
        act(check, "pass" if TRUTH[shown(check)] else "fail")
    assert calibrate(ai_gold).gold.kind == "human"


def test_a_sample_cannot_be_drawn_again(ai_gold):
    drawn = spot_check_sample(on_disk(ai_gold), 8)
    assert work_through(begin(ai_gold, "c", 2)) == drawn[:2]
    workspaces.write_protocol(ai_gold, annotators=MODELS + '\ne = { kind = "human" }')
    evalkit.register("s", amend="One more person.", workspace=ai_gold)
    evalkit.pack("s", workspaces.items(9), workspace=ai_gold)
    assert work_through(begin(ai_gold, "e", 2)) == []
    assert work_through(begin(ai_gold, "d", 5)) == drawn[2:5]


def test_a_slip_in_a_spot_check_can_be_corrected_until_a_report_may_have_shown_it(ai_gold):
    (first,) = work_through(begin(ai_gold, spot_check=2), most=1)
    reopened = begin(ai_gold, spot_check=2)
    act(reopened, "back")
    act(reopened, "fail", "A slip.")
    assert answers(ai_gold, "c", resolutions=True) == [(first, 0, "A slip.")]
    act(reopened, "back")
    calibrate(ai_gold)
    with pytest.raises(evalkit.BadInputError, match="too late to change this answer"):
        act(reopened, "pass")
    assert not begin(ai_gold, spot_check=2).content.can_go_back


def test_a_spot_check_of_hours_ago_cannot_be_corrected(ai_gold, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(
            "evalkit._study.answers.datetime", Mock(now=lambda zone: datetime.now(zone) - timedelta(hours=2))
        )
        work_through(begin(ai_gold, spot_check=2), most=1)
    assert not begin(ai_gold, spot_check=2).content.can_go_back


def test_a_spot_check_does_not_overrule_a_person_unseen(ai_gold):
    check = begin(ai_gold, spot_check=1)
    first = shown(check)
    evalkit.import_labels("s", workspaces.labels({first: False}, "d"), workspace=ai_gold)
    act(check, "pass")
    assert on_disk(ai_gold).gold_of(None)[first].state == "unresolved"


@pytest.mark.parametrize(
    ("size", "cause"), [(0, "1 or more"), (2.5, "whole number"), (3, "has no such item")]
)
def test_a_spot_check_that_cannot_be_made_says_why(disputed, size, cause):
    with pytest.raises(evalkit.BadInputError, match=cause):
        begin(disputed, spot_check=size)
