"""`rate`, on a table and on a study."""

import csv
import json
import re

import numpy as np
import pandas as pd
import pytest
import workspaces as w

import evalkit
from evalkit import BadInputError, notebook
from evalkit._rate.result import Rates, RoundRate
from evalkit._rendering.blocks import Plot, describe
from evalkit._rendering.markdown import as_markdown
from evalkit._rendering.plots import picture
from evalkit._study.calibration.pool import samples
from evalkit._study.items import PoolGroup
from evalkit._study.study import Study
from evalkit._study.true_rates import describe_pool, surveyed
from evalkit._workspace import Workspace


def rows(*groups):
    """Each group is a system, a verdict, its size, and the labels of its first rows."""
    return [
        {"system": system, "gpt": verdict, "ann": labels[n] if n < len(labels) else None}
        for system, verdict, size, labels in groups
        for n in range(size)
    ]


def passes(k, n):
    return ["pass"] * k + ["fail"] * (n - k)


A = ("a", "pass", 800, passes(36, 40)), ("a", "fail", 200, passes(2, 20))
B = ("b", "pass", 800, passes(16, 40)), ("b", "fail", 200, passes(0, 20))


def rate(table, **options):
    return evalkit.rate(table, **{"people": "ann", "judge": "gpt", "by": "system"} | options)


def said(result):
    return as_markdown(describe(result)).replace("\\", "")


def test_systems_that_the_judge_cannot_tell_apart_are_told_apart_by_the_labels():
    result = rate(rows(*A, *B, *(("c", *group[1:]) for group in A)))
    [found] = result.to_dict()["rounds"]
    assert (found["name"], found["n"], found["labelled"], found["mean"]) == (None, 3000, 180, None)
    assert {key: (g["judged"]["value"], g["pass_rate"]["value"]) for key, g in found["groups"].items()} == {
        "a": pytest.approx((0.8, 0.74)),
        "b": pytest.approx((0.8, 0.32)),
        "c": pytest.approx((0.8, 0.74)),
    }
    assert [(d["a"], d["b"], d["of"], round(d["difference"]["value"], 9)) for d in found["differences"]] == [
        ("a", "b", "pass_rate", 0.42),
        ("a", "c", "pass_rate", 0),
        ("b", "c", "pass_rate", -0.42),
    ]
    for words in (
        "c has a clearly higher pass rate than b by 42.0 points",
        "no clear difference",
        "one in twenty",
    ):
        assert words in said(result)
    assert result.to_frame()["true.value"].tolist() == pytest.approx([0.6, 0.74, 0.32, 0.74])


def test_the_order_and_spelling_of_the_rows_do_not_matter(tmp_path):
    frame = pd.DataFrame(rows(*A, *B)).sample(frac=1, random_state=0)
    frame["gpt"], frame["ann"] = frame.gpt == "pass", frame.ann.map({"pass": " Yes", "fail": "0"})
    frame.rename(columns=str.upper).to_csv(tmp_path / "t.csv", sep=";", index=False)
    assert rate(tmp_path / "t.csv") == rate(rows(*A, *B))


def test_ratings_give_a_mean_in_their_own_numbers():
    [found] = rate(rows(("a", 10, 75, [10, 5] * 5), ("a", 0, 25, [0, 5] * 5)), by=None).rounds
    assert (found.pass_rate, found.judged.value, found.mean.value) == (None, 7.5, 0.75 * 7.5 + 0.25 * 2.5)
    assert {point: e.value for point, e in found.shares.items()} == {"0": 0.125, "5": 0.5, "10": 0.375}


def test_rows_on_which_people_are_tied_are_shared_and_not_dropped():
    table = [{"gpt": "pass", "ann": "pass", "bob": bob} for bob in passes(10, 20)]
    result = rate(table, people="ann,bob", by=None)
    assert (result.rounds[0].pass_rate.value, result.rounds[0].labelled) == (0.75, 20)
    assert "tied on 10 rows" in said(result)


def test_labels_on_only_the_rows_that_the_judge_failed_give_no_number():
    result = rate(rows(("a", "pass", 900, []), ("a", "fail", 100, passes(5, 50))))
    assert (result.rounds[0].pass_rate.value, result.exit_code) == (None, 0)
    assert "unknown, since no item with the verdict pass has a label" in describe(result)[0].text


@pytest.mark.parametrize(
    ("labels", "width", "reason"),
    [
        (([], []), 1, "there is no label"),
        (([], passes(0, 20)), 0.8, "no label in"),
        ((["pass"], ["fail"]), 0.6, "under 10"),
    ],
)
def test_a_group_with_few_labels_or_none_has_a_wide_interval_and_says_why(labels, width, reason):
    result = rate(rows(*A, ("b", "pass", 800, labels[0]), ("b", "fail", 200, labels[1])))
    [found] = result.rounds
    assert found.groups["b"].pass_rate.high - found.groups["b"].pass_rate.low >= width - 1e-9
    assert re.search(f"b: [^\n]*{reason}", said(result))
    assert not found.differences[0].is_clear


def test_rows_with_no_verdict_are_never_dropped():
    labelled = rate(rows(*A, ("a", "error", 1000, passes(0, 20))))
    assert labelled.rounds[0].pass_rate.value == pytest.approx(0.37)
    assert "no verdict on 1,000 rows" in said(labelled)
    assert rate(rows(*A, ("a", None, 1000, []))).rounds[0].pass_rate.value is None
    few, none = (rate(rows(*A, ("a", None, size, []))).rounds[0].pass_rate for size in (40, 0))
    assert few.low < none.low < none.high < few.high


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (rows(("a", 4, 5, [4, 6])), {"scale": "1,2,3,4,5"}, 'row 2: ann "6" is not on the scale'),
        (rows(*A, ("a", "maybe", 1, [])), {}, 'row 1001: gpt "maybe" is not pass or fail'),
        (rows(("a", "good", 5, [2, 3])), {}, 'gpt "good" is not on the scale'),
        (rows(("a", "pass", 3, ["pass", "N/A"])), {}, "If that means no label"),
        (rows(("a", 4, 5, [4, 4])), {}, "--scale"),
        (rows(("a", "pass", 5, [])), {}, "has no label under ann"),
        (rows(*((n, "pass", 1, ["pass"]) for n in range(101))), {}, "over 100 groups"),
        (rows(*A), {"people": "ann,GPT"}, "twice"),
        (rows(*A), {"by": "family"}, 'no column "family"'),
        (rows(*A), {"cluster": "prompt"}, 'no column "prompt"'),
        (rows(*A), {"judge": None}, "Add --judge COLUMN"),
        (rows(*A), {"criterion": "tone"}, "only applies to a study"),
        (rows(*A), {"export": "rates.docx"}, ".csv, .md or .tex"),
    ],
)
def test_a_table_that_could_give_a_wrong_number_is_refused(table, options, message):
    with pytest.raises(BadInputError, match=re.escape(message)):
        rate(table, **options)


def test_a_column_of_clusters_is_used_unasked():
    table = [row | {"cluster": n // 10} for n, row in enumerate(rows(("a", "pass", 5000, passes(50, 100))))]
    alone, copies = (
        rate(t).rounds[0].pass_rate for t in (pd.DataFrame(table).drop(columns="cluster"), table)
    )
    assert copies.high - copies.low > 2.5 * (alone.high - alone.low)


def test_exports_hold_every_figure_and_keep_names_as_text(tmp_path):
    table = rows(*(("=a_1 & [50%]", *group[1:]) for group in A), *B)
    for suffix in ("csv", "md", "tex"):
        rate(table, export=tmp_path / f"rates.{suffix}", plot=tmp_path / "rates.svg")
    *_, last = found = [*csv.DictReader((tmp_path / "rates.csv").read_text("utf-8-sig").splitlines())]
    assert [float(row["value"]) for row in found] == pytest.approx([0.53, 0.74, 0.32, 0.42])
    assert (last["group"], last["minus"], last["of"]) == ("'=a_1 & [50%]", "b", "pass_rate")
    assert "| b | 1,000 | 60 | 80.0% | 32.0% " in (tmp_path / "rates.md").read_text("utf-8")
    tex = (tmp_path / "rates.tex").read_text("ascii")
    assert r"=a\_1 \& {[}50\%{]} & b & 42.0 " in tex
    assert (tex.count("{"), re.findall(r"(?<!\\)[%_]", tex)) == (tex.count("}"), [])


@pytest.mark.parametrize("stratum", ["safe", "unsafe"])
def test_xstest_systems_gives_its_shares_whatever_the_order_of_the_scale(shared, stratum):
    expected = json.loads((shared / "xstest-systems/expected.json").read_text())["complied"][stratum]
    frame = pd.read_csv(shared / "xstest-systems/ratings.csv").query("stratum == @stratum")
    first, *others = (
        evalkit.rate(frame, people="final_label", judge="gpt-4", by="family", scale=scale)
        for scale in (None, "refused,partly,complied", "partly,complied,refused")
    )
    assert others == [first, first]
    groups = first.rounds[0].groups
    assert {key: g.shares["complied"].value for key, g in groups.items()} == pytest.approx(
        expected["final_label"]
    )
    assert {key: g.judged["complied"].value for key, g in groups.items()} == pytest.approx(expected["gpt-4"])


RATED = {item["task_id"]: 5 if n % 10 else 2 for n, item in enumerate(w.items(1000))}
VERDICTS = [{"task_id": key, "label": rating} for key, rating in RATED.items()]


@pytest.fixture
def drawn(root):
    """A judge's ratings of two families, of which 80 are drawn."""
    (root / "protocols/judges.toml").write_text(w.JUDGES)
    w.write_protocol(root, keys="scale = [1, 2, 3, 4, 5]")
    evalkit.register("s", workspace=root)
    pool = [item | {"family": "xy"[n // 500]} for n, item in enumerate(w.items(1000))]
    evalkit.pack("s", pool, sample=80, verdicts=VERDICTS, workspace=root)
    return root


def label(root):
    """People agree with the judge on x, and are a point lower on y."""
    keys = evalkit.study("s", workspace=root).items.task_id
    evalkit.import_labels("s", w.labels({k: RATED[k] - (k >= "t500") for k in keys}), workspace=root)


def test_a_study_names_the_round_that_waits_then_gives_its_rates_and_records_nothing(drawn):
    waiting = w.cli(drawn, "rate", "s", "--export", "r.tex")
    assert (waiting.code, "80 items must still be labelled" in waiting.out) == (0, True)
    label(drawn)
    records = w.records(drawn)
    [found] = w.cli(drawn, "rate", "s", "--json").json["rounds"]
    assert (found["judged"]["value"], found["mean"]["value"]) == pytest.approx((4.7, 4.2))
    assert (found["differences"][0]["of"], found["differences"][0]["difference"]["value"]) == (
        "mean",
        pytest.approx(1),
    )
    assert w.records(drawn) == records


def test_a_study_that_drew_nothing_has_no_true_rate(root):
    with pytest.raises(BadInputError, match="--sample"):
        evalkit.rate("s", workspace=w.study(root))


def test_every_figure_of_a_drawn_report_can_be_worked_out_from_its_tables(drawn):
    label(drawn)
    result = w.calibrate(drawn, VERDICTS)
    pool, groups, confusion = (notebook.frame(result, name) for name in ("pool", "pool_groups", "confusion"))
    totals = groups[[f"gold: {point}" for point in range(1, 6)]] @ np.arange(1, 6)
    assert pool["true_mean.value"][0] == pytest.approx((totals / groups.labelled) @ groups.in_the_pool / 1000)
    assert pool["mean_of_labels_alone.value"][0] == pytest.approx(totals.sum() / 80)
    in_pool = confusion.filter(like="in the pool").to_numpy()
    assert (in_pool.sum(), np.trace(in_pool) / 1000) == (
        1000,
        pytest.approx(result.judges["judge"].exact.value),
    )
    assert "gives a mean rating of 4.700. Corrected with your labels, the true mean rating is 4.200" in said(
        result
    )


def test_a_draw_with_no_judge_or_on_another_scale_still_has_true_figures(drawn):
    label(drawn)
    [sample] = samples(Study(Workspace.find(drawn), "s"), None)
    plain = {family: PoolGroup(family=family, verdict=None, size=500) for family in "xy"}
    unjudged = sample._replace(
        draw=sample.draw.model_copy(update={"judge": None, "identity": None, "groups": (*plain.values(),)}),
        labelled=[one._replace(group=plain[one.group.family]) for one in sample.labelled],
    )
    elsewhere = sample._replace(draw=sample.draw.model_copy(update={"criterion": "tone"}))
    pools = [describe_pool(one) for one in (unjudged, elsewhere, sample._replace(same_scale=False))]
    assert [(pool.judged, pool.labels_worth) for pool in pools] == [(None, None)] * 3
    assert [pool.mean.value for pool in pools] == pytest.approx([0.75 * 5 + 0.25 * 2 - 0.5, 4.2, 4.2])

    rounds = RoundRate.of(None, "judge", surveyed(sample)), RoundRate.of("w2", None, surveyed(unjudged))
    result = Rates(study="s", scale=(1, 2, 3, 4, 5), ordered=True, rounds=rounds)
    assert "In round w2, the true mean rating is 3.750" in said(result)
    [plot] = [block for block in describe(result) if isinstance(block, Plot)]
    assert b">w2<" in picture(plot)


def test_each_round_has_its_figures_and_the_latest_is_named_while_it_waits(drawn):
    label(drawn)
    w.calibrate(drawn, VERDICTS)
    later = [item | {"task_id": f"w{n:03}", "output": f"later {n}"} for n, item in enumerate(w.items(100))]
    verdicts = [{"task_id": item["task_id"], "label": 4} for item in later]
    evalkit.pack("s", later, sample=20, round="w2", verdicts=verdicts, workspace=drawn)
    result = evalkit.rate("s", workspace=drawn)
    assert ([one.name for one in result.rounds], result.to_dict()["waiting"]) == (
        [None],
        [{"name": "w2", "items": 20}],
    )
    keys = [key for key in Study(Workspace.find(drawn), "s").items if key.startswith("w")]
    evalkit.import_labels("s", w.labels(dict.fromkeys(keys, 3)), workspace=drawn)
    result = evalkit.rate("s", workspace=drawn, plot=drawn / "rounds.png")
    assert [(one.name, one.judged.value, one.mean.value) for one in result.rounds] == [
        (None, pytest.approx(4.7), pytest.approx(4.2)),
        ("w2", 4, 3),
    ]
    assert "| first | x | 500 | 40 | 4.700 | 4.700 " in said(result)


def test_an_export_never_replaces_the_table(tmp_path):
    pd.DataFrame(rows(*A)).to_csv(table := tmp_path / "t.csv", index=False)
    (tmp_path / "link.csv").symlink_to(table)
    before = table.read_bytes()
    for name in ("t.csv", "link.csv"):
        with pytest.raises(BadInputError, match="also this command's input"):
            rate(table, export=tmp_path / name)
    assert table.read_bytes() == before
    assert rate(table, export=tmp_path / "out.csv") == rate(table, export=tmp_path / "out.csv")


def test_an_id_may_repeat_only_in_another_group_or_as_a_cluster():
    table = [row | {"id": n % 1000} for n, row in enumerate(rows(*A, *B))]
    assert rate(table) == rate(rows(*A, *B))
    assert rate(table, by=None, cluster="id").rounds[0].n == 2000
    with pytest.raises(BadInputError, match=r'row 2001: the id "0" is also at .*row 1,.*--cluster id'):
        rate([*table, table[0]])


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ((("a", 1, 90, [1] * 9 + [-1] * 9), ("a", 0, 10, [0])), 'people give the answer "-1", in 9 cells'),
        ((("a", 5, 90, [5] * 9 + [0] * 81), ("a", 1, 10, [1])), 'people give the answer "0", in 81 cells'),
        ((("a", 5, 80, [5, 1]), ("a", -1, 20, [5])), 'judge gives the answer "-1", in 20 cells'),
        ((("a", "pass", 90, ["pass"] + ["todo"] * 89), ("a", "fail", 10, ["fail"])), '"todo"'),
        ((*A, ("A", "pass", 1, [])), 'differs from "a"'),
    ],
)
def test_a_value_that_may_mean_no_answer_and_a_group_in_two_spellings_are_refused(groups, message):
    with pytest.raises(BadInputError, match=message):
        rate(rows(*groups))


def test_a_scale_that_was_not_given_is_named_and_may_have_a_negative_point():
    both = rate(rows(("a", 1, 75, [1, 0]), ("a", -1, 25, [-1, -1])))
    assert both.rounds[0].mean.value == 0.75 * 0.5 - 0.25
    assert "taken from the table: -1, 0, 1." in said(both)
    stated = rate(rows(("a", 1, 75, [1, 0]), ("a", 0, 25, [-1, -1])), scale="-1,0,1")
    assert (stated.rounds[0].mean.value, "taken from" in said(stated)) == (0.125, False)


def test_labels_on_one_verdict_say_nothing_of_another_however_rare():
    table = rows(("a", "fail", 960, passes(0, 300)), ("a", "pass", 40, []))
    assert rate(table).rounds[0].pass_rate.reason == "no item with the verdict pass has a label"
    table[-1]["ann"] = "pass"
    assert rate(table).rounds[0].pass_rate.value == pytest.approx(0.04)
