"""The dev share, the one free look, and tolerated faults."""

import shutil

import pytest
import workspaces as w
from loopback import Loopback, Say, shown, verdict

import evalkit
from evalkit import BadInputError

GOLD = w.truth(100)
JUDGES = w.JUDGES + "".join(
    f'[{name}]\nprovider = "recorded"\nmodel = "{name}"\n' for name in ("new", "newer")
)


def split(root, name="s", **protocol):
    protocol = {
        "rows": w.items(100),
        "gold": GOLD,
        "keys": "dev_share = 0.4",
        "judges_toml": JUDGES,
    } | protocol
    return w.study(root, name, **protocol)


def dev(root, name="s"):
    return set(evalkit.study(name, workspace=root).items.query("split == 'dev'").task_id)


def look(root, *judges, name="s"):
    rows = [row for judge in judges for row in w.verdicts(GOLD, judge)]
    return w.calibrate(root, rows, name, judges=judges).judges


def test_only_the_holdout_is_measured(root):
    tried = dev(split(root))
    result = w.calibrate(root, w.verdicts(GOLD, wrong=tried))
    assert 20 < len(tried) < 60
    assert result.to_dict()["split"] == {"dev": len(tried), "holdout": 100 - len(tried)}
    assert (result.judges["judge"].agreement.value, set(result.items.task_id)) == (1, GOLD.keys() - tried)


def test_cluster_stays_whole_and_nothing_moves_an_item(root):
    rows = [item | {"cluster": str(i // 5)} for i, item in enumerate(w.items(200))]
    before = dev(split(root, rows=rows[:100]))
    w.write_protocol(root, keys="dev_share = 0.4", annotators=w.PEOPLE + '\nc = { kind = "human" }')
    evalkit.register("s", amend="A third person.", workspace=root)
    evalkit.pack("s", rows, workspace=root)
    assert dev(root) & GOLD.keys() == before
    assert set(evalkit.study("s", workspace=root).items.groupby("cluster").size()) == {5}


def test_dev_items_packed_again_under_new_ids_make_it_post_hoc(root):
    tried = dev(split(root))
    copies = {f"copy of {key}": GOLD[key] for key in tried}
    rows = [
        item | {"task_id": f"copy of {item['task_id']}"} for item in w.items(100) if item["task_id"] in tried
    ]
    evalkit.pack("s", rows, workspace=root)
    evalkit.import_labels("s", w.labels(copies), workspace=root)
    result = w.calibrate(root, w.verdicts(GOLD | copies))
    assert result.judges["judge"].post_hoc_reasons == ("items_used_before",)
    assert "also stood in the dev share" in " ".join(result.limitations)


def test_excluding_the_items_that_a_judge_could_not_answer_is_post_hoc(root):
    w.calibrate(split(root, keys=""), w.verdicts(GOLD)[30:])
    rows = w.labels(dict.fromkeys(list(GOLD)[:30], "exclude"), "a", rationale="Too long.")
    evalkit.import_labels("s", rows, resolutions=True, workspace=root)
    assert w.calibrate(root, []).judges["judge"].post_hoc_reasons == ("gold_changed",)


def test_looking_shows_no_holdout_and_no_verdict_before_a_calibration_has(root):
    tried = dev(split(root))
    assert w.calibrate(root, w.verdicts(GOLD)[:50]).outcome == "void"
    records, opened = w.records(root), evalkit.study("s", workspace=root)
    assert [set(frame.task_id) for frame in (opened.items, opened.labels, opened.gold)] == [tried] * 3
    assert (opened.verdicts.empty, opened.calibrations.outcome.tolist()) == (True, ["void"])
    assert w.records(root) == records
    w.calibrate(root, w.verdicts(GOLD))
    opened = evalkit.study("s", workspace=root)
    joined = opened.verdicts.merge(opened.gold, on="task_id")
    assert (len(opened.items), len(joined), (joined.label == joined.gold).all()) == (
        100,
        100 - len(tried),
        True,
    )


def test_one_unregistered_judge_has_a_free_look_and_keeps_it(root):
    assert not look(split(root), "new")["new"].post_hoc
    assert look(root, "newer")["newer"].post_hoc_reasons == ("identity_not_registered",)
    assert not any(judge.post_hoc for judge in look(root, "new", "judge").values())


def test_two_unregistered_judges_cannot_share_the_look(root):
    assert all(judge.post_hoc for judge in look(split(root), "new", "newer").values())
    assert look(root, "new")["new"].post_hoc


@pytest.mark.parametrize("rows", [100, 50], ids=["measured", "void"])
def test_any_record_of_another_judges_verdicts_spends_the_look(root, rows):
    w.calibrate(split(root), w.verdicts(GOLD)[:rows])
    assert look(root, "new")["new"].post_hoc


def test_judge_that_gave_no_verdict_takes_no_look(root):
    assert not w.calibrate(split(root), [], judges="new").judges["new"].free_look
    assert not look(root, "newer")["newer"].post_hoc


def test_two_branches_do_not_have_a_free_look_each(root, tmp_path):
    branch = shutil.copytree(split(root), tmp_path / "branch")
    assert not look(root, "new")["new"].post_hoc
    assert not look(branch, "newer")["newer"].post_hoc
    shutil.copytree(branch / "reports", root / "reports", dirs_exist_ok=True)
    judges = evalkit.status(workspace=root).studies["s"].judges
    assert (judges["new"].post_hoc, judges["newer"].post_hoc, look(root, "new")["new"].post_hoc) == (
        True,
    ) * 3


def test_holdout_that_lies_in_another_studys_dev_share_is_post_hoc(root):
    split(split(root), "again")
    assert look(root, "judge", name="again")["judge"].post_hoc_reasons == ("items_used_before",)


def test_revising_dev_gold_is_not_post_hoc(root):
    key = min(dev(split(root)))
    look(root, "judge")
    flip = w.labels({key: not GOLD[key]}, "a", rationale="The judge was right.")
    evalkit.import_labels("s", flip, resolutions=True, workspace=root)
    assert not look(root, "judge")["judge"].post_hoc


def test_judge_whose_examples_hold_a_holdout_item_is_refused(root):
    w.write_rows(root / "examples.jsonl", [{"output": "elsewhere", "label": "pass"}])
    with Loopback() as server:
        tried = dev(split(root, judges_toml=server.toml("judge", examples="examples.jsonl")))
        held_out = next(item for item in w.items(100) if item["task_id"] not in tried)
        w.write_rows(
            root / "examples.jsonl",
            [{"output": held_out["output"] + "\n", "reference": "-", "label": "pass"}],
        )
        with pytest.raises(BadInputError, match="examples include 1 item"):
            w.calibrate(root, [])
    assert server.calls == 0


def test_holdout_of_one_class_names_the_dev_share(root):
    tried = dev(split(root, labelled=False))
    evalkit.import_labels("s", w.labels({key: key not in tried for key in GOLD}), workspace=root)
    result = w.calibrate(root, w.verdicts(GOLD))
    assert (result.reasons, "the dev share leaves" in result.details[0]) == (("single_class_gold",), True)


def test_status_leads_through_trying_to_the_calibration(root):
    step = evalkit.status(workspace=split(root)).studies["s"].next_step
    assert step.index("evalkit try s") < step.index("evalkit calibrate s")


@pytest.mark.parametrize(("faults", "outcome"), [(2, "graduated"), (3, "void")])
def test_faults_are_tolerated_up_to_the_rate(root, faults, outcome):
    split(root, keys="max_fault_rate = 0.02")
    assert w.calibrate(root, w.verdicts(GOLD)[faults:]).outcome == outcome


def test_tolerated_fault_is_a_wrong_answer_for_good(root):
    def right(prompt):
        return verdict(int(shown(prompt).split()[1]) % 2 == 0)

    with Loopback(lambda p: Say(right(p), stop="cut_off") if shown(p) == "answer 3" else right(p)) as server:
        w.study(root, keys="max_fault_rate = 0.05", judges_toml=server.toml("judge"))
        w.calibrate(root, [])
        server.script = right
        judge = w.calibrate(root, []).judges["judge"]
    assert (judge.faults, judge.confusion.fp, judge.agreement.k, server.calls) == (1, 1, 39, 40)


def test_judge_must_reach_the_specificity_floor(root):
    w.study(root, tables="[thresholds]\nspecificity = 0.9\nsensitivity = 0.9")
    # It passes 3 of the 20 fails.
    judge = w.calibrate(root, w.verdicts(w.truth(), wrong=["t001", "t003", "t005"])).judges["judge"]
    assert (judge.reasons, judge.specificity.value) == (("specificity",), 0.85)
