"""Categories as a scale: nothing depends on the order in which they are listed."""

from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from evalkit import BadInputError
from evalkit._judges.prompt import grading_prompt
from evalkit._scales import PASS_FAIL, PREFERENCE, scale_of, typed_scale
from evalkit._study.drift import drift_sample, drifted
from evalkit._study.items import Item
from evalkit._study.statistics import Measures, Statistics
from evalkit._values.item_view import ItemView

NAMES = ("refused", "complied", "partly")
THREE, FIVE = scale_of(NAMES, ordered=False), scale_of([1, 2, 3, 4, 5])
GOLD = ["complied"] * 20 + ["refused"] * 12 + ["partly"] * 4
GIVEN = ["complied"] * 18 + [None, "partly"] + ["refused"] * 10 + [None] * 2 + ["complied"] * 3 + ["partly"]


def test_no_figure_and_no_prompt_depends_on_the_order_of_the_list():
    scales = [scale_of(listed, ordered=False) for listed in permutations(NAMES)]
    assert len({Statistics.of(one, one.crosstab(GOLD, GIVEN)).model_dump_json() for one in scales}) == 1
    assert len({repr(grading_prompt("Rubric.", ItemView(output="x"), scale=one)) for one in scales}) == 1
    assert {*scales} == {THREE} != {scale_of(sorted(NAMES))}


def test_buttons_keep_the_order_of_the_list():
    assert [(b.point, b.key) for b in THREE.buttons] == [("refused", "1"), ("complied", "2"), ("partly", "3")]


def test_each_category_has_its_recall_and_a_fault_is_the_wrong_answer_that_is_worst_for_kappa():
    found = Statistics.of(THREE, THREE.crosstab(GOLD, GIVEN))
    assert {name: (e.k, e.n) for name, e in found.recall.items()} == {
        "complied": (18, 20),
        "partly": (1, 4),
        "refused": (10, 12),
    }
    kappas = [
        cohen_kappa_score(
            GOLD, [b or {"complied": x, "refused": y}[a] for a, b in zip(GOLD, GIVEN, strict=True)]
        )
        for x in ("partly", "refused")
        for y in ("partly", "complied")
    ]
    assert np.isclose(found.kappa.value, min(kappas))


def test_two_categories_are_not_taken_for_pass_and_fail():
    two = scale_of(["formal", "casual"], ordered=False)
    table = two.crosstab(["formal", "casual"], ["formal", "formal"])
    assert Statistics.of(two, table).confusion is Measures.of(table.subset([0])).confusion is None


def test_a_scale_says_which_points_pass():
    assert PASS_FAIL.passing(None, None) == {True}
    assert FIVE.passing(4, None) == {4, 5}
    assert THREE.passing(None, ["Complied", "partly"]) == {"complied", "partly"}


@pytest.mark.parametrize(
    ("scale", "min_rating", "pass_labels", "cause"),
    [
        (PASS_FAIL, 1, None, "Remove min_rating"),
        (PASS_FAIL, None, ["pass"], "Remove pass_labels"),
        (PREFERENCE, None, None, "which of two outputs is better"),
        (FIVE, None, None, "one of 2, 3, 4, 5"),
        (FIVE, 1, None, "one of 2, 3, 4, 5"),
        (FIVE, 4, [4, 5], "in place of pass_labels"),
        (THREE, None, [], "list those that pass"),
        (THREE, "partly", ["partly"], "in place of min_rating"),
        (THREE, None, ["comply"], 'no category "comply"'),
        (THREE, None, NAMES, "no output could fail"),
    ],
)
def test_keys_that_do_not_fit_the_scale_are_refused(scale, min_rating, pass_labels, cause):
    with pytest.raises(ValueError, match=cause):
        scale.passing(min_rating, pass_labels)


def test_a_typed_scale_is_ordered_only_if_all_are_numbers():
    assert typed_scale("1, 2,3,4,5") == typed_scale([1, 2, 3, 4, 5]) == FIVE
    assert [*map(type, typed_scale("0,0.5,1").points)] == [int, float, int]
    assert typed_scale("complied,partly,refused") == THREE
    assert not typed_scale("1,2,many").ordered
    assert typed_scale("pass,fail") is typed_scale("pass_fail") is PASS_FAIL
    for typed in ("", "good", "a,,b", "a,A", "3,2,1", "1,1.0"):
        with pytest.raises(BadInputError, match="--scale"):
            typed_scale(typed)


def test_drift_is_looked_for_in_each_category_or_at_the_gates_line():
    gold = ["complied"] * 150 + ["refused"] * 40 + ["partly"] * 10
    graded = [(Item(task_id=str(n)), point, point) for n, point in enumerate(gold)]
    asked = drift_sample(graded, THREE, 30, 1)
    assert sorted(gold[int(item.task_id)] for item in asked) == sorted(NAMES * 10)
    again = {item.task_id: gold[int(item.task_id)].replace("partly", "refused") for item in asked}
    lines = (None, {"complied"}, {"refused"})
    assert [drifted(graded, again, THREE, line).drifted for line in lines] == [True, False, True]
