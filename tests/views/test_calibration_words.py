"""What a calibration's page says, for each thing that a study can be."""

import re

import pytest
import workspaces as w

import evalkit
from evalkit import notebook
from evalkit._rendering.blocks import describe
from evalkit._rendering.markdown import as_markdown
from evalkit._study.views.evidence import SECTIONS
from evalkit._study.views.tables import TABLES

CRITERIA = "".join(f'[criteria.{c}]\nquestion = "Is it {c}?"\nrubric = "Yes."\n' for c in ("true", "kind"))
THREE = "\n".join(f'{name} = {{ kind = "human" }}' for name in "abc")


def said(result):
    """The terminal's text, once every section and frame has been made too."""
    for section in SECTIONS.values():
        as_markdown(section(result))
    for name in TABLES:
        notebook.table(notebook.frame(result, name))._repr_html_()
    return as_markdown(describe(result)).replace("\\", "")


def first_screen(result):
    return as_markdown(SECTIONS["headline"](result)).replace("\\", "")


def rated(ratings, annotator):
    return [{"task_id": f"t{i:03}", "annotator": annotator, "label": r} for i, r in enumerate(ratings)]


def judged(ratings, **fields):
    return [{"task_id": f"t{i:03}", "judge": "judge", "label": r} | fields for i, r in enumerate(ratings)]


def test_misses_have_their_excerpts_however_the_calibration_was_got(root):
    made = w.calibrate(w.study(root), w.verdicts(w.truth(), wrong=["t003"]))
    shown = evalkit.show(made.id, workspace=root)
    for result in (made, shown, notebook.calibration(record=made.id, workspace=root)):
        html = notebook.section(result, "misses")._repr_html_()
        assert ("false pass" in html, "Input: question 3\nOutput: answer 3" in html) == (True, True)


def test_raised_floor_stands_beside_the_registered_one_with_its_effect(root):
    result = w.calibrate(w.study(root), w.verdicts(w.truth(), wrong=["t003"]), agreement=0.99)
    assert "raised the threshold for agreement from the registered 85% to 99%" in said(result)
    assert "so they reject judge for now" in said(result)
    assert notebook.frame(result, "checks").loc[0, ["threshold", "registered"]].tolist() == [0.99, 0.85]


def test_more_labels_are_never_offered_without_saying_post_hoc(root):
    text = said(w.calibrate(w.study(root), w.verdicts(w.truth(), wrong=["t001", "t002"])))
    assert re.search(
        r"About \d+ more labels would remove the doubt.* Do not add them.* would mark it post hoc", text
    )


def test_stopped_line_lists_the_disputed_items(root):
    w.study(root, keys='verifier = "check"')
    disputed = list(w.truth())[:9]
    result = w.calibrate(root, w.verdicts(w.truth(), "check", wrong=disputed))
    assert re.findall(r"^\| (t\d+) ", said(result), re.MULTILINE) == disputed
    assert "| t001 | fail | pass | Input: question 1" in said(result)


def test_undecided_judge_gets_a_number_of_items_and_no_statistic(root):
    w.study(root, tables='[thresholds]\ndecide_on = "sequential"\nmax_items = 300')
    result = w.calibrate(root, w.verdicts(w.truth(), wrong=["t001", "t002", "t003"]))
    assert f"Add about {result.judges['judge'].more_items} more items." in said(result)
    assert "People labelled 40 items (fail: 20, pass: 20)" in first_screen(result)
    assert "plan allows this" in first_screen(result)
    assert ("92.5%" in said(result), "post hoc" in said(result)) == (False, False)
    assert [name for name in TABLES if "judge" in notebook.frame(result, name)] == []


def test_split_and_tolerated_faults_are_stated(root):
    w.study(root, rows=w.items(100), gold=w.truth(100), keys="dev_share = 0.4\nmax_fault_rate = 0.05")
    holdout = set(w.calibrate(root, w.verdicts(w.truth(100))).items.task_id)
    text = first_screen(w.calibrate(root, []))
    assert f"People labelled {len(holdout)} items" in text
    assert f"Another {100 - len(holdout)} items, kept for trying judges, did not count." in text
    other = w.study(root.parent / "other", keys="max_fault_rate = 0.05")
    given = w.verdicts(w.truth())
    given[0]["label"] = ""
    assert "no usable verdict on 1 item, counted as wrong." in said(w.calibrate(other, given))


def test_only_verdicts_that_were_reused_are_dated(root):
    first, again = w.calibrate(w.study(root)), w.calibrate(root, [])
    assert "reused" not in said(first)
    assert f"reused: the oldest is from {first.at:%Y-%m-%d %H:%M} UTC" in said(again)


@pytest.mark.parametrize(("step", "unit"), [(1, "points"), (10, "steps")])
def test_bias_on_a_graded_scale_is_put_in_words(root, step, unit):
    gold = {f"t{i:03}": step * r for i, r in enumerate([3, 4, 5, 5, 4] * 8)}
    w.study(root, gold=gold, keys=f"scale = {[step * r for r in range(1, 6)]}")
    result = w.calibrate(root, judged([step * r for r in [2, 2, 3, 3, 3] * 8]))
    assert f"judge rates items 1.6 {unit} lower than people do." in said(result)
    assert notebook.frame(result, "misses").mistake[0] == f"{2 * step}, where gold is {4 * step}"


def test_people_who_disagree_are_named_as_the_limit(root):
    w.study(
        root,
        rows=w.items(60),
        labelled=False,
        annotators=THREE,
        keys='gold = "majority"\nlabels_per_item = 3',
    )
    # One of the three dissents on each item, so a third of their pairs agree.
    for place, name in enumerate("abc"):
        given = [(i % 2 == 0) != (i % 3 == place) for i in range(60)]
        evalkit.import_labels("s", rated(given, name), workspace=root)
    text = said(w.calibrate(root, judged([(i % 2 == 0) != (i % 5 == 0 or i % 7 == 0) for i in range(60)])))
    assert text.startswith("## ✗ The people who labelled the items disagree with each other")
    assert "The 3 people agree with each other 33.3%" in text
    assert "the rubric or the task is unclear" in text
    assert re.search("passes the alternative-annotator test .*, yet is still of little use", text)


def test_preference_says_how_often_order_and_length_mattered(root):
    gold = ["a", "a", "a", "b"] * 10
    rows = [
        {"task_id": f"t{i:03}", "input": f"q{i}", "output_a": "longer", "output_b": "short"}
        for i in range(40)
    ]
    w.study(root, rows=rows, gold={f"t{i:03}": r for i, r in enumerate(gold)}, keys='scale = "preference"')
    text = said(
        w.calibrate(root, judged(gold, order="ab") + judged(["b", "b", "b", "a", *gold[4:]], order="ba"))
    )
    assert "changed the answer of judge on 10.0% of 40 pairs." in text
    assert "chose the longer output in 75.0% of the 36" in text


def test_drawn_pack_shows_the_true_rate_beside_the_raw_one(root):
    evalkit.init(root)
    (root / "protocols/judges.toml").write_text(w.JUDGES)
    w.write_protocol(root)
    evalkit.register("s", workspace=root)
    gold = w.truth(400)
    given = w.verdicts(gold, wrong=list(gold)[1::4])
    pool = [row | {"family": "xy"[i // 200]} for i, row in enumerate(w.items(400))]
    evalkit.pack("s", pool, sample=100, verdicts=given, workspace=root)
    drawn = evalkit.study("s", workspace=root).items.task_id
    evalkit.import_labels("s", w.labels({key: gold[key] for key in drawn}), workspace=root)
    result = w.calibrate(root, given)
    assert "The judge judge passes 75.0%" in first_screen(result)
    assert f"on {100 - len(result.judges['judge'].wrong)} of 100 items. Weighted" in first_screen(result)
    assert sum(group.size for group in result.pool.groups) == 400
    rates = notebook.frame(result, "pool").set_index("family")
    assert rates["raw.value"].to_dict() == {"All items": 0.75, "x": 0.75, "y": 0.75}
    assert rates.loc["All items", "combined.low"] < 0.5 < rates.loc["All items", "combined.high"] < 0.75


def on_both(true, kind):
    return [row | {"criterion": "true"} for row in true] + [row | {"criterion": "kind"} for row in kind]


@pytest.fixture
def two_criteria(root):
    w.study(root, labelled=False, tables=CRITERIA)
    evalkit.import_labels("s", on_both(w.labels(w.truth()), w.labels(w.truth())), workspace=root)
    return w.calibrate(
        root, on_both(w.verdicts(w.truth()), w.verdicts(w.truth(), wrong=list(w.truth())[:12]))
    )


def test_each_criterion_reaches_the_page_findings_and_status(root, two_criteria):
    assert said(two_criteria).startswith(
        '## ✗ The judge judge did not graduate on "kind", but it did on "true".'
    )
    found = evalkit.findings(workspace=root).to_frame()
    assert dict(zip(found.criterion, found.outcome, strict=True)) == {
        "true": "graduated",
        "kind": "not_graduated",
    }
    assert re.search(r"kind +judge +✗ not graduated", w.cli(root, "findings").out)
    assert "Judge of true: ✓ judge: graduated" in w.cli(root, "status").out


def test_the_failing_criterion_is_first_in_words_plots_and_tables(two_criteria):
    text = first_screen(two_criteria)
    assert text.index("On kind") < text.index("agreement is 70.0% (needs 85%)") < text.index("On true")
    assert (
        [*two_criteria.worst_first] == [*notebook.frame(two_criteria, "judges").criterion] == ["kind", "true"]
    )


def test_a_plan_leads_with_a_size_that_a_gate_accepts():
    """Of the sizes 16, 32 and 64, only the last has the 5 failures that a gate asks for."""
    plan = evalkit.plan(pass_rate=0.9, sensitivity=0.995, specificity=0.995)
    assert describe(plan)[0].text.startswith("With 64 labelled items")


def test_a_persons_column_is_never_read_as_the_judges_verdicts(root):
    w.study(root, labelled=False, annotators='label = { kind = "human" }', keys="labels_per_item = 1")
    evalkit.import_labels("s", w.labels(w.truth(), ["label"]), workspace=root)
    with pytest.raises(evalkit.BadInputError, match="label"):
        w.calibrate(root, [{"task_id": key, "label": gold} for key, gold in w.truth().items()])
    assert w.records(root, "calibration") == []


def test_a_claim_is_made_only_of_a_judge_that_graduated(root):
    assert "judge is human-validated" in said(w.calibrate(w.study(root)))
    poor = w.verdicts(w.truth(), wrong=list(w.truth())[:12])
    assert "validated" not in said(w.calibrate(w.study(root.parent / "other"), poor))


def test_a_column_is_explained_under_its_table_and_only_if_it_is_there(root):
    three = {"annotators": THREE, "labelled": False, "keys": 'gold = "majority"'}
    w.study(root, **three, tables='[thresholds]\ndecide_on = "sequential"\nmax_items = 40')
    evalkit.import_labels("s", w.labels(w.truth(), "abc"), workspace=root)
    result = w.calibrate(root)
    explained = {
        name: re.findall(r"<li>([\w -]+):", notebook.table(notebook.frame(result, name))._repr_html_())
        for name in ("checks", "ceiling", "annotators")
    }
    assert explained == {
        "checks": ["Chance", "Settled"],
        "ceiling": ["Alt-test", "Winning rate", "Advantage"],
        "annotators": [],
    }


def test_only_the_criterion_that_stopped_the_line_is_said_to_disagree(root):
    w.study(root, labelled=False, tables=CRITERIA, keys='verifier = "check"')
    evalkit.import_labels("s", on_both(w.labels(w.truth()), w.labels(w.truth())), workspace=root)
    slip, at_odds = (w.verdicts(w.truth(), "check", wrong=list(w.truth())[:n]) for n in (1, 9))
    result = w.calibrate(root, on_both(slip, at_odds))
    assert re.findall(r"On (\w+) .* contradicts", said(result)) == ["kind"]
    assert "κ is 0.550 (needs 0.8)." in said(result)
    assert set(notebook.frame(result, "disputed").criterion) == {"kind"}


def test_advice_to_try_a_judge_is_a_command_that_runs(root, two_criteria):
    (command,) = re.findall("^evalkit (try .*)", said(two_criteria), re.MULTILINE)
    given = w.write_rows(root / "v.jsonl", [row | {"criterion": "kind"} for row in w.verdicts(w.truth())])
    assert w.cli(root, *command.replace("VERDICTS", given.name).split()).code == 0


def test_criterion_without_a_judge_yet_asks_for_a_judge_and_not_for_items(root):
    w.study(root, labelled=False, tables=CRITERIA)
    evalkit.import_labels("s", on_both(w.labels(w.truth()), w.labels(w.truth())), workspace=root)
    text = said(w.calibrate(root, on_both(w.verdicts(w.truth()), []), judges="judge", criterion="true"))
    assert 'graduated on "true", but the study\'s other criteria have no judge yet' in text
    assert ("--criterion CRITERION" in text, "Add about" in text) == (True, False)


def test_recheck_says_whether_the_judge_drifted(root):
    (root / "mine.py").write_text(
        "from pathlib import Path\ndef judge(item):\n"
        "    return Path(__file__).with_name('lenient').exists() or int(item.output.split()[1]) % 2 == 0\n"
    )
    w.study(root, judges_toml='[judge]\nprovider = "python"\nfunction = "mine:judge"\nmodel = "rules"')
    assert "evalkit calibrate s --recheck" in said(w.calibrate(root, []))
    assert said(w.calibrate(root, [], recheck=True)).startswith(
        "## ✓ The judge judge showed no drift, and may still be used"
    )
    (root / "lenient").touch()
    text = said(w.calibrate(root, [], recheck=True))
    assert text.startswith("## ✗ The judge judge got worse, and may no longer be used")
    assert "judge got 20 of 40 items wrong, against 0 when it graduated" in text
