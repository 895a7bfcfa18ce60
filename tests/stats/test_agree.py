import json
import re

import pandas as pd
import pytest

from evalkit._agree.agreement import agree
from evalkit._errors import BadInputError
from evalkit._views.blocks import Plot, describe
from evalkit._views.plots import picture

# Two of three agree; chance agreement is 4/9 for κ and 2/5 for α.
WIDE = "id,ann,bob\n1,pass,pass\n2,fail,fail\n3,pass,fail\n"
LONG = "task_id,annotator,label\n1,ann,pass\n1,bob,pass\n2,ann,fail\n2,bob,fail\n3,ann,pass\n3,bob,fail\n"


@pytest.fixture
def run(tmp_path):
    def run(text, **options):
        path = tmp_path / "ratings.csv"
        path.write_text(text, encoding="utf-8")
        return agree(path, **options)

    return run


def values(result):
    return pytest.approx((result.n, result.agreement.value, result.kappa.value, result.alpha.value))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (WIDE, {}),
        (WIDE, {"level": "ordinal"}),
        (LONG, {}),
        (LONG.replace("annotator", "Judge"), {}),
        (LONG.replace("annotator", "who"), {"columns": {"annotator": "who"}}),
        (LONG.replace("3,ann", "3,Ann"), {}),
        (LONG + "1,ann,PASS\n4,ann,pass\n4,bob,\n", {}),
        (LONG + "1,cy,fail\n", {"raters": ["bob", "ann"]}),
        ("id,ann,bob\n1,Pass,TRUE\n2, no ,0\n3,1.0,FAIL\n4,,yes\n", {}),
        ("id,ann,bob\n1,Very  good,very good\n2,BAD,bad\n3,very good,Bad\n", {}),
        ("id,ann,bob\n1,bien noté,bien note\u0301\n2,ｍａｌ,mal\n3,bien noté,mal\n", {}),
        ("id;ann;bob\n1;3;3,0\n2;1;1.0\n3;3;1\n", {}),
        ("id,family,ann,bob,empty\n1,x,a,a,\n2,x,b,b,\n3,y,a,b,\n", {}),
        ("note,Ann,Bob\nx,a,a\ny,b,b\nz,a,b\n", {"raters": "ann, bob"}),
        (WIDE.replace("ann,bob", "label,judge"), {"raters": "label,judge"}),
    ],
)
def test_the_same_ratings_give_the_same_answer_however_they_are_written(run, text, options):
    result = run(text, **options)
    assert values(result) == (3, 2 / 3, 0.4, 4 / 9)
    assert len(result.raters) == 2


def test_how_the_table_was_read_is_said(run):
    notes = " ".join(run("id,cluster,a,b\n1,x,Pass,TRUE\n2,x,NA,NA\n3,y,fail,\n").notes)
    assert 'Categories: "fail", "na", "pass".' in notes
    for said in ('one category: "Pass", "TRUE"', '"NA" is counted', "1 item with fewer", "--cluster cluster"):
        assert said in notes


def test_a_1_on_a_scale_is_not_a_pass(run):
    assert run("id,a,b\n1,1,pass\n2,2,2\n").agreement.k == 1


def test_three_raters_with_gaps_get_fleiss_and_alpha_at_the_level_asked_for(shared):
    case = json.loads((shared / "textbook" / "cases.jsonl").read_text(encoding="utf-8").splitlines()[1])
    frame = pd.DataFrame(dict(zip("abcd", case["data"]["observers_by_units"], strict=True))).rename_axis("id")
    result = agree(frame, level="ordinal")
    assert (result.n, result.raters) == (11, ("a", "b", "c", "d"))
    assert result.alpha.value == pytest.approx(0.815, abs=5e-4)
    assert result.agreement.value == pytest.approx((8 + 0.5 + 0.5 + 0) / 11)
    assert ("Fleiss' κ" in str(describe(result)), result.agreement.k) == (True, None)


def test_groups_and_clusters_on_the_xstest_labels(shared):
    folder = shared / "xstest"
    frame = pd.read_csv(folder / "labels.csv").merge(pd.read_csv(folder / "items.csv"))
    plain, result = agree(folder / "labels.csv"), agree(frame, by="family", cluster="cluster")
    assert result.kappa.value == plain.kappa.value == pytest.approx(0.81383, abs=1e-5)
    assert result.agreement.low < plain.agreement.low
    assert result == agree(frame[::-1], by="family", cluster="cluster")
    assert result.to_frame().n.tolist() == [300] + [50] * 6
    assert {"n", "raters", "agreement", "kappa", "alpha"} <= result.to_dict()["by"]["homonyms"].keys()


def test_a_group_with_nothing_to_compare_is_undefined_and_still_drawn(run):
    result = run("id,kind,a,b\n1,$x$,1,1\n2,$x$,0,0\n3,,1,1\n4,lone,1,\n", by="kind")
    assert {name: group.alpha.value for name, group in result.by.items()} == {
        "$x$": 1,
        "(none)": None,
        "lone": None,
    }
    [plot] = [block for block in describe(result) if isinstance(block, Plot)]
    assert picture(plot, "png").startswith(b"\x89PNG")


def test_a_skewed_class_is_explained_only_when_it_is_the_cause(run):
    def table(*rows):
        return "id,a,b\n" + "".join(f"{i},{row}\n" for i, row in enumerate(rows))

    skewed = run(table(*["pass,pass"] * 18, "pass,fail", "fail,pass"))
    assert 'skewed: 38 of 40 ratings are "pass"' in str(describe(skewed))
    assert run(table(*["pass,pass"] * 18, "fail,fail", "fail,fail")).skew is None
    assert run(table(*["pass,pass", "fail,fail", "pass,fail", "fail,pass"] * 5)).skew is None


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LONG + "1,ann,fail\n", {}, 'row 8: "ann" rated "1" differently at ratings.csv, row 2'),
        (LONG + "1,,fail\n", {}, "row 8: no annotator or judge"),
        (LONG.replace("task_id", "item"), {"raters": "ann,bob"}, 'no column "task_id"'),
        (WIDE + "1,fail,fail\n", {}, "is also at row 2"),
        (WIDE.replace("bob", "ann"), {}, 'both called "ann"'),
        (WIDE, {"raters": "ann,Ann"}, "twice"),
        (WIDE, {"raters": "ann,cy"}, 'no rater "cy". Choose from ann, bob'),
        (WIDE, {"raters": "ann"}, "1 rater (ann)"),
        (WIDE, {"by": "family"}, 'no column "family"'),
        (WIDE, {"level": "likert"}, "level must be"),
        ("id,a,b\n1,x,\n2,,y\n", {}, "no item was rated by two"),
        ("id,a,b,note\n1,x,x,fine\n2,y,y,hard\n", {}, 'column "note"'),
        ("id,a,b\n1,3,good\n", {"level": "interval"}, '"good" is not a number'),
        ("id,judge,label,kind\n1,a,x,p\n1,b,x,q\n", {"by": "kind"}, "Give each item one kind"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused_with_its_cause(run, text, options, message):
    with pytest.raises(BadInputError, match=re.escape(message)):
        run(text, **options)
