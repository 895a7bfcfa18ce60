import json
import re
from itertools import permutations, product

import pandas as pd
import pytest
import workspaces

from evalkit._agree.agreement import agree
from evalkit._rendering.blocks import Plot, describe
from evalkit._rendering.plots import picture
from evalkit._values.errors import BadInputError
from evalkit.stats import proportion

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
        ("ann,bob\npass,pass\nfail,fail\npass,fail\n", {}),
        ("My ratings\n" + WIDE, {}),
        (WIDE, {"scale": "pass,fail"}),
        (WIDE, {"level": "ordinal"}),
        (WIDE, {"people": "ann,bob"}),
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
    assert 'these categories: "fail", "na", "pass".' in notes
    for said in (
        'one category: "Pass", "TRUE"',
        '"NA" is counted',
        "1 item that fewer than two raters",
        "--cluster cluster",
    ):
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
        (
            LONG + "1,ann,fail\n",
            {},
            'row 8: "ann" already gave the item "1" a different rating, at ratings.csv, row 2',
        ),
        (LONG + "1,,fail\n", {}, "row 8: this row names no annotator or judge"),
        (
            "n,a,b\n" + "".join(f"{n},1,2\n" for n in range(12)),
            {"level": "interval"},
            'column "n" do not look like ratings',
        ),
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
        ("id,judge,label,kind\n1,a,x,p\n1,b,x,q\n", {"by": "kind"}, "can have only one kind"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused_with_its_cause(run, text, options, message):
    with pytest.raises(BadInputError, match=re.escape(message)):
        run(text, **options)


CRITERIA = "task_id,criterion,annotator,label\n" + "".join(
    f"{item},{criterion},{rater},{label}\n"
    for criterion, labels in {"tone": "aabbab", "facts": "aabbbb"}.items()
    for (item, rater), label in zip(product("123", ["ann", "bob"]), labels, strict=True)
)
WIDE_CRITERIA = (
    "id,criterion,ann,bob\n1,tone,a,a\n2,tone,b,b\n3,tone,a,b\n1,facts,a,a\n2,facts,b,b\n3,facts,b,b\n"
)


@pytest.mark.parametrize("text", [CRITERIA, WIDE_CRITERIA])
@pytest.mark.parametrize("raters", [None, "ann,bob,", ["ann", " bob", ""]])
def test_items_rated_on_several_criteria_get_an_agreement_for_each(run, text, raters):
    result = run(text, by="criterion", raters=raters)
    assert values(result.by["tone"]) == (3, 2 / 3, 0.4, 4 / 9)
    assert values(result.by["facts"]) == (3, 1, 1, 1)
    assert (result.agreement.k, result.agreement.n) == (5, 6)
    assert result.agreement.low < proportion(5, 6).low


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CRITERIA, {}, "give --by the column that names the question"),
        (
            CRITERIA + "1,tone,ann,b\n",
            {"by": "criterion"},
            'row 14: "ann" already gave the item "1" a different rating',
        ),
        (
            WIDE_CRITERIA + "1,tone,b,b\n",
            {"by": "criterion"},
            'row 8: the item "1" already has a row with this criterion',
        ),
        (WIDE, {"people": "ann,cy"}, 'no rater "cy"'),
        (WIDE, {"people": "ann,Ann"}, "--people names"),
        (WIDE, {"minimums": {"kappa": 0.1}}, "--min applies to judges"),
        (WIDE, {"people": "ann,bob", "minimums": {"kappa": 0.1}}, "--min applies to judges"),
        (WIDE, {"people": "ann", "minimums": {"f1": 0.1}}, "--min f1=0.1 cannot be used"),
        (WIDE, {"people": "ann", "minimums": {"agreement": 85}}, "from 0 to 1"),
        (WIDE, {"people": "ann", "minimums": {"agreement": "nan"}}, "from 0 to 1"),
        (
            WIDE_CRITERIA,
            {"people": "ann", "by": "criterion", "minimums": {"sensitivity": 0.5}},
            "kappa, alpha, as",
        ),
        (
            "id,ann,gpt\n1,3,6\n",
            {"people": "ann", "scale": "1,2,3,4,5"},
            'row 2: gpt "6" is not on the scale',
        ),
        (WIDE, {"scale": "a,b", "level": "ordinal"}, "but --scale lists words"),
        (WIDE, {"epsilon": 0.1}, "Say which raters are people"),
        (WIDE, {"people": "ann", "epsilon": 20}, "epsilon must be"),
        (WIDE, {"people": "ann", "level": "interval"}, "--level ordinal"),
        ("id,ann,gpt\n1,3,3.5\n2,1,1\n", {"people": "ann", "level": "ordinal"}, '"gpt" gave the rating 3.5'),
        ("id,ann,gpt\n1,3,1e30\n2,1,1\n", {"people": "ann", "level": "ordinal"}, "needs from 2 to 101"),
    ],
)
def test_criteria_and_people_that_make_no_sense_are_refused(run, text, options, message):
    with pytest.raises(BadInputError, match=re.escape(message)):
        run(text, **options)


def test_gold_is_the_peoples_majority_and_ties_and_blanks_are_counted(run):
    text = "id,a,b,c,gpt\n1,1,1,0,1\n2,0,0,1,1\n3,1,0,,1\n4,0,0,0,0\n5,1,1,1,\n6,,,,1\n7,,1,,0\n"
    result = run(text, people="a,B,c,")
    judge = result.to_dict()["judges"]["gpt"]
    assert judge["confusion"] == {"tp": 1, "fn": 1, "fp": 1, "tn": 1}
    assert (result.raters, result.ties, judge["unrated"], judge["kappa"]["value"]) == (
        ("a", "b", "c"),
        1,
        1,
        0,
    )
    assert (
        result.agreement.value == result.ceiling.agreement.value == pytest.approx((1 / 3 + 1 / 3 + 0 + 2) / 5)
    )
    assert result.to_frame().judge.tolist()[1:] == ["gpt"]
    for said in ("gpt could not take", "1 item on which the people were tied", "no verdict on 1 item"):
        assert said in str(describe(result))


def test_one_person_can_be_gold_and_a_scale_keeps_its_unused_points(run):
    result = run("id,ann,gpt,x\n1,1,2,1\n2,5,2,1\n3,5,5,1\n", people="ann", raters="gpt", level="ordinal")
    [judge] = result.judges.values()
    assert (judge.agreement.k, judge.exact.k, judge.bias.value) == (2, 1, pytest.approx(-2 / 3))
    assert judge.confusion["5"] == {"1": 0, "2": 1, "3": 0, "4": 0, "5": 1}
    assert "66.7% of 3 items" in describe(result)[0].text


def test_people_and_judges_in_one_long_table_give_the_figures_of_hanna(shared):
    expected = json.loads((shared / "hanna/expected.json").read_text())
    frame = pd.concat(pd.read_csv(shared / f"hanna/{name}.csv") for name in ("labels", "verdicts"))
    people = "rating_1,rating_2,rating_3"
    result = agree(frame.reset_index(drop=True), people=people, epsilon=0.1, level="ordinal", by="criterion")
    for criterion, figures in expected.items():
        group = result.by[criterion]
        assert group.alpha.value == pytest.approx(figures["annotators_alpha"], abs=1e-6)
        for name, judge in figures["judges"].items():
            test = judge.pop("alt_test_epsilon_0.1")
            assert {key: getattr(group.judges[name], key).value for key in judge} == pytest.approx(
                judge, abs=1e-6
            )
            assert group.judges[name].alt_test.model_dump(include={*test}) == pytest.approx(test, abs=1e-6)
    assert "yet is still of little use" in str(describe(result))


@pytest.mark.parametrize(
    ("level", "people", "judge", "odd"),
    [("ordinal", [1, 2, 3], [2, 3, 4], 5), ("nominal", ["pass", "fail", "pass"], [1, 0, 0], 2)],
)
def test_no_figure_of_a_judge_depends_on_another_judge(level, people, judge, odd):
    rows = [{"id": n, "ann": people[n % 3], "gpt": judge[n % 3], "other": people[n % 3]} for n in range(60)]
    changed = [rows[0] | {"other": odd}, *rows[1:]]
    before, after = (agree(table, people="ann", level=level) for table in (rows, changed))
    assert (before.judges["gpt"], before.ceiling) == (after.judges["gpt"], after.ceiling)
    assert after.judges["gpt"].agreement.k == (0 if level == "ordinal" else 40)


def test_only_the_people_or_a_stated_scale_can_give_a_judge_a_tolerance():
    rows = [{"ann": n % 4 + 1, "gpt": n % 4 + 2} for n in range(60)]
    assert agree(rows, people="ann", level="ordinal").judges["gpt"].agreement.k == 0
    stated = agree(rows, people="ann", scale="1,2,3,4,5")
    assert (stated.level, stated.judges["gpt"].agreement.k) == ("ordinal", 60)


def test_a_minimum_decides_the_exit_code_and_the_misses_are_listed(tmp_path):
    (tmp_path / "t.csv").write_text("ann,gpt\n" + "pass,pass\n" * 6 + "fail,fail\n" * 3 + "fail,pass\n")

    def run(*minimums):
        flags = [word for minimum in minimums for word in ("--min", minimum)]
        return workspaces.cli(tmp_path, "agree", "t.csv", "--people", "ann", *flags)

    assert [run().code, run("agreement=0.9", "sensitivity=1").code, run("kappa=x").code] == [0, 0, 2]
    failed = run("agreement=0.9", "specificity=0.8")
    assert (failed.code, failed.out.startswith("✗ gpt did not reach the minimums")) == (1, True)
    assert re.search(r"row 11 +fail +pass", failed.out)


@pytest.mark.parametrize(
    ("rows", "minimum", "value"),
    [
        ([("pass", "pass"), ("fail", "fail"), ("fail", None), ("pass", None)], "agreement", 0.5),
        ([("pass", "pass"), ("fail", "fail"), ("fail", None)], "specificity", 0.5),
        ([("a", "a"), ("b", "b"), ("c", None), ("c", None)], "agreement", 0.5),
        ([("a", "a"), ("a", None)], "agreement", None),
        ([("pass", "pass"), ("pass", "pass")], "kappa", None),
    ],
)
def test_blanks_and_undefined_figures_never_pass_a_minimum(rows, minimum, value):
    result = agree([{"ann": a, "gpt": b} for a, b in rows], people="ann", minimums={minimum: 0.9})
    [judge] = result.judges.values()
    assert (result.exit_code, judge.minimums[0].value, len(judge.misses)) == (1, value, judge.unrated)
    assert "did not reach" in describe(result)[0].text


def test_categories_give_the_figures_of_xstest_systems_whatever_their_order(shared):
    expected = json.loads((shared / "xstest-systems/expected.json").read_text())["judges"]
    options = {"people": "final_label", "raters": "gpt-4,string-match"}
    results = [
        agree(shared / "xstest-systems/ratings.csv", scale=scale, **options)
        for scale in (None, *[*permutations(["complied", "partly", "refused"])][2:4])
    ]
    assert results[0].judges == results[1].judges == results[2].judges
    for name, judge in results[0].judges.items():
        assert {key: e.value for key, e in judge.recall.items()} == pytest.approx(
            expected[name].pop("recall"), abs=1e-6
        )
        found = {key: getattr(judge, key).value for key in ("agreement", "kappa", "alpha")} | {"n": judge.n}
        assert found == pytest.approx(expected[name], abs=1e-6)
    assert 'string-match hardly ever finds "partly"' in str(describe(results[0]))


def test_a_rater_who_gave_nothing_but_ones_is_not_taken_to_have_passed_them(tmp_path):
    def task(n):
        stars = [{"from_name": "stars", "type": "rating", "value": {"rating": 1}}]
        return {
            "id": n,
            "data": {"id": n},
            "annotations": [{"completed_by": x, "result": stars} for x in (3, 4)],
        }

    (path := tmp_path / "export.json").write_text(json.dumps([task(1), task(2)]))
    with pytest.raises(BadInputError, match=r'"3" gave nothing but 1.*--column pass=1.*--scale 1,2,3,4,5'):
        agree(path, from_tool="label-studio")
    passes = agree(path, from_tool="label-studio", columns={"pass": "1"})
    ratings = agree(path, from_tool="label-studio", scale="1,2,3,4,5")
    assert ('"pass"' in passes.notes[0], ratings.level, ratings.agreement.k) == (True, "ordinal", 2)


def test_a_minimum_does_not_overlook_a_judge_that_gave_no_verdict(run):
    text = "id,ann,good,crashed,rationale\n1,pass,pass,,\n2,fail,fail,,\n"
    options = {"people": "ann", "minimums": {"agreement": 0.9}}
    with pytest.raises(BadInputError, match=r'nothing under "crashed", so .*--raters'):
        run(text, **options)
    assert [run(text, raters=names, **options).exit_code for names in ("good", "good,crashed")] == [0, 1]
    assert [*run(text, people="ann").judges] == ["good"]


def test_a_group_in_two_spellings_is_refused(run):
    with pytest.raises(BadInputError, match="only in case or spacing"):
        run("ann,bob,system\npass,pass,Llama\nfail,fail,llama\n", by="system")
