import pytest
from pydantic import ValidationError

from evalkit._study.calibration.rules import Assessment, Outcome, Outlook, study_outcome
from evalkit._study.plan_simulation import table_of
from evalkit._study.thresholds import Thresholds

SEQUENTIAL = Thresholds(decide_on="sequential", max_items=300)


def assessed(*families, thresholds=SEQUENTIAL, **options):
    """Each family is tp, fn, fp, tn."""
    tables = {f"f{i}": table_of(*cells) for i, cells in enumerate(families)}
    whole = table_of(*map(sum, zip(*families, strict=True)))
    return Assessment(whole, tables if len(tables) > 1 else {}, thresholds, **options)


@pytest.mark.parametrize(
    ("floors", "reasons"),
    [
        ({"sensitivity": 0.95, "specificity": 0.85}, ()),
        ({"sensitivity": 0.96}, ("sensitivity",)),
        ({"sensitivity": 0.9, "specificity": 0.9}, ("specificity",)),
    ],
)
def test_sensitivity_and_specificity_gate_when_they_are_set(floors, reasons):
    found = assessed((76, 4, 3, 17), thresholds=Thresholds(**floors))
    assert (found.reasons, found.outcome == "graduated") == (reasons, not reasons)


@pytest.mark.parametrize(
    ("cells", "outcome"),
    [
        ((30, 0, 0, 30), "graduated"),
        ((23, 2, 2, 23), "undecided"),
        ((15, 10, 10, 15), "not_graduated"),
        ((2, 5, 5, 2), "undecided"),
        ((100, 0, 0, 0), "undecided"),
        ((300, 0, 0, 0), "void"),
        ((132, 18, 18, 131), "undecided"),
        ((132, 18, 18, 132), "not_graduated"),
    ],
)
def test_a_sequential_study_decides_when_the_answer_is_clear_or_its_items_run_out(cells, outcome):
    found = assessed(cells)
    assert found.outcome == outcome
    if outcome == "undecided":
        assert (found.checks, found.reasons, found.settled) == ((), (), False)
        assert 1 <= found.more_items <= 300 - sum(cells)
    else:
        assert found.more_items is None
        assert bool(found.reasons) == (outcome != "graduated")


def test_an_early_failure_names_only_what_fell_short():
    assert assessed((150, 0, 20, 10)).reasons == ("kappa", "alpha")


def test_no_judge_graduates_early_while_a_family_may_yet_be_checked():
    assert assessed((45, 0, 0, 45), (5, 0, 0, 5)).outcome == "undecided"
    assert assessed((45, 0, 0, 45), (8, 0, 0, 8)).outcome == "graduated"
    # 3 of 93 would make 10 of 300, but may be bad luck. 1 of 201 is too few for that.
    assert assessed((45, 0, 0, 45), (2, 0, 0, 1)).outcome == "undecided"
    assert assessed((100, 0, 0, 100), (1, 0, 0, 0)).outcome == "graduated"
    unseen = assessed((45, 0, 0, 45), outlook=Outlook({"later": 0.1}))
    assert (unseen.outcome, unseen.more_items) == ("undecided", 160)
    assert assessed((45, 0, 0, 45), outlook=Outlook({"later": 0.01})).outcome == "graduated"


def test_a_family_in_doubt_keeps_the_study_open_and_a_bad_one_ends_it():
    assert assessed((90, 0, 0, 90), (6, 2, 1, 7)).outcome == "undecided"
    assert assessed((90, 0, 0, 90), (4, 4, 4, 4)).reasons == ("family_alpha",)
    assert assessed((90, 0, 0, 90), (15, 1, 0, 0)).outcome == "undecided"
    assert assessed((90, 0, 0, 90), (25, 0, 0, 0)).outcome == "graduated"


def test_a_study_is_undecided_only_while_no_judge_has_graduated():
    assert study_outcome([Outcome.NOT_GRADUATED, Outcome.UNDECIDED, Outcome.VOID]) == "undecided"
    assert study_outcome([Outcome.GRADUATED, Outcome.UNDECIDED]) == "graduated"


@pytest.mark.parametrize(
    "settings",
    [
        {"sensitivity": 90},
        {"specificity": True},
        {"max_items": 300},
        {"decide_on": "sequential"},
        {"max_items": 5, "decide_on": "sequential"},
    ],
)
def test_a_bad_threshold_is_named(settings):
    with pytest.raises(ValidationError, match=next(iter(settings))):
        Thresholds(**settings)
