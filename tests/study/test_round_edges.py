"""Rounds together with merges, amendments, withdrawals and successors: where a false pass could hide."""

import json
import shutil
from contextlib import suppress

import pytest
import workspaces as w
from loopback import Error, Loopback, shown, verdict
from records.clones import merge
from rounds import add_round, amend, gate, judged, label, reasons, said, status, truth, week

import evalkit

BETTER = w.JUDGES + '[better]\nprovider = "recorded"\nmodel = "better-model"\n'
THREE = w.PEOPLE + '\ncarol = { kind = "human" }'
WITHDRAWN = ('carol = { kind = "human" }', 'carol = { kind = "human", withdrawn = "At random." }')
RUBRIC = "Pass if right."


@pytest.fixture
def graduated(root):
    w.calibrate(w.study(root, judges_toml=BETTER))
    return judged(root)


@pytest.fixture
def failed(root):
    """`judge` has failed the first round, and the suite is on `better`."""
    w.calibrate(w.study(root, judges_toml=BETTER), said(w.truth(), 12))
    return judged(root, judge="better")


@pytest.fixture
def models():
    def answer(prompt):
        word, number = shown(prompt).split()[:2]
        if server.requests[-1].body["model"] in server.gone:
            return Error(404)
        n = int(number)
        return verdict(n % 2 == (n < server.wrong) if word == "answer" else word == "right")

    with Loopback(answer) as server:
        server.gone, server.wrong = set(), 0
        yield server


def registered(root, **protocol):
    (root / "protocols/judges.toml").write_text(w.JUDGES)
    w.write_protocol(root, **protocol)
    evalkit.register("s", workspace=root)
    return root


def packed(root):
    return [json.loads(line) for line in (root / "labels/s/pack.jsonl").read_text().splitlines()]


def better(root, gold, wrong=0, also=()):
    return w.calibrate(root, [*said(gold, wrong, "better"), *also], judges="better").judges["better"]


def flipped(gold, n):
    return {key: not gold[key] for key in [*gold][:n]}


def follow_calibrate(root, given):
    """Run the `calibrate` that status names."""
    words = status(root).next_step.split()
    assert words[:3] == ["evalkit", "calibrate", "s"]
    return w.calibrate(root, given, judges=[words[words.index("--judge") + 1]] if "--judge" in words else [])


def test_pilot_copies_of_the_misses_do_not_graduate_a_failed_judge(root):
    judged(w.study(root, rows=w.items(60), gold=w.truth(60)))
    assert w.calibrate(root, said(w.truth(60), 16)).outcome == "not_graduated"
    misses = [row | {"task_id": "miss-" + row["task_id"]} for row in w.items(16)]
    evalkit.pack("s", misses, pilot=True, workspace=root)
    w.calibrate(root, [])
    assert gate(root).exit_code == 1


def test_later_pilot_items_do_not_cost_a_graduate_its_standing(root):
    rows = [row | {"cluster": f"c{i // 20}"} for i, row in enumerate(w.items(60))]
    w.calibrate(w.study(root, rows=rows, gold=w.truth(60)), said(w.truth(60)))
    mates = [row | {"cluster": f"c{i}"} for i, row in enumerate(week("p", 3))]
    evalkit.pack("s", mates, pilot=True, workspace=root)
    assert w.calibrate(root, []).outcome == "graduated"


def test_new_pin_of_the_same_outputs_cannot_hide_a_regression_from_base(root):
    (root / "wordy.py").write_text(
        "from pathlib import Path\n"
        "def judge(item):\n"
        "    good = (Path(__file__).parent / 'words.txt').read_text().split()\n"
        "    word, n = item.output.split()\n"
        "    return int(n) % 2 == 0 if word == 'answer' else word in good\n"
    )
    (words := root / "words.txt").write_text("right")
    toml = '[judge]\nprovider = "python"\nmodel = "m"\nfunction = "wordy:judge"\n'
    w.calibrate(w.study(root, judges_toml=toml), [])
    w.pinned(judged(root, w.cases(40)), w.outputs(40))
    base, broken = w.commit(root), w.outputs(40, wrong=range(15))
    assert reasons(w.gate(root, broken, base=base)) == ["regression"]
    words.write_text("")
    w.pinned(root, w.outputs(40))
    words.write_text("right")
    assert w.gate(root, broken, base=base, strict=True).exit_code == 1


def test_two_new_items_do_not_graduate_a_judge_on_gold_that_stopped_the_line(root):
    judged(w.study(root, keys='verifier = "v"'))
    assert w.calibrate(root, said(w.truth()) + said(w.truth(), 16, "v")).outcome == "stop_the_line"
    gold = add_round(root, "w1", 2)
    w.calibrate(root, said(gold) + said(gold, 0, "v"))
    assert gate(root).exit_code == 1


def test_merge_of_undecided_and_failed_is_failed(graduated, tmp_path):
    amend(graduated, RUBRIC, "Other.")
    other = shutil.copytree(graduated, tmp_path / "other")
    assert w.calibrate(graduated, said(add_round(graduated, "mine", 10))).outcome == "undecided"
    assert w.calibrate(other, said(add_round(other, "theirs", 100), 17)).outcome == "not_graduated"
    assert gate(merge(other, graduated)).exit_code == 1


def test_merging_one_round_name_gives_a_failed_judge_no_second_try(failed, tmp_path):
    other = shutil.copytree(failed, tmp_path / "other")

    def draw(root, name, wrong):
        given = said(truth(pool := week(name, 200)), wrong, "better")
        evalkit.pack("s", pool, sample=60, round="round-2", judge="better", verdicts=given, workspace=root)
        label(root, truth(packed(root)[-60:]))
        return given

    mine, theirs = draw(failed, "m", 0), draw(other, "o", 90)
    assert w.calibrate(other, theirs, judges="better").outcome == "not_graduated"
    w.calibrate(merge(other, failed), mine + theirs, judges="better")
    assert gate(failed).exit_code == 1


def test_undecided_judge_faces_a_round_that_was_void_for_the_verifier(root):
    judged(w.study(root, judges_toml=BETTER, keys='verifier = "v"'), judge="better")
    w.calibrate(root, said(w.truth(), 12) + said(w.truth(), 0, "v"))
    first = add_round(root, "w1", 12)
    assert better(root, first, 0, said(first, 0, "v")).outcome == "undecided"
    bad = add_round(root, "w2", 40)
    assert better(root, bad, 25).outcome == "void"  # The verifier's verdicts were left out.
    with suppress(evalkit.BadInputError):
        good = add_round(root, "w3", 60)
        better(root, good, 0, said(bad, 25, "better") + said(good | bad, 0, "v"))
    assert gate(root).exit_code == 1


def test_undecided_judge_faces_the_other_branchs_round(failed, tmp_path):
    assert better(failed, add_round(failed, "w1", 10)).outcome == "undecided"
    other = shutil.copytree(failed, tmp_path / "other")
    bad, good = add_round(other, "theirs", 60), add_round(failed, "mine", 60)
    better(merge(other, failed), good, 0, said(bad, 40, "better"))
    assert gate(failed).exit_code == 1


def test_labels_added_to_the_graduation_round_and_abandoned_are_watched(graduated):
    evalkit.pack("s", week("x", 60), workspace=graduated)  # --round was forgotten.
    label(graduated, bad := truth(week("x", 60)))
    good = add_round(graduated, "w1", abandon="No time.")
    w.calibrate(graduated, said(good) + said(bad, 40))
    assert gate(graduated).exit_code == 1


def test_labels_added_after_a_sequential_graduation_are_watched(failed):
    assert better(failed, add_round(failed, "w1", 60)).outcome == "graduated"
    evalkit.pack("s", week("x", 200), workspace=failed)
    label(failed, bad := truth(week("x", 200)))
    better(failed, bad, 120)
    assert gate(failed).exit_code == 1


def test_second_amendment_does_not_bury_an_unwatched_round(graduated):
    amend(graduated, RUBRIC, "Second.")
    add_round(graduated, "w1", 40)
    add_round(graduated, "w2", labelled=False, abandon="No time.")
    assert "judge_unwatched" in reasons(gate(graduated))
    amend(graduated, "Second.", "Third.")
    assert "judge_unwatched" in reasons(gate(graduated))


def test_old_standing_is_unwatched_on_a_complete_round_of_another_scale(graduated):
    amend(graduated, "judges =", "scale = [1, 2, 3]\njudges =")
    add_round(graduated, "w1", gold={f"w1-{i}": 1 + i % 3 for i in range(30)})
    assert gate(graduated).exit_code == 1


def test_corrected_gold_of_a_watched_round_reaches_the_gate(graduated):
    w.calibrate(graduated, said(gold := add_round(graduated, "w1", 40)))
    label(graduated, flipped(gold, 24), revise=True)
    before = gate(graduated).exit_code
    assert w.calibrate(graduated, []).judges["judge"].reasons == ("fell_below_floor",)
    assert before == 1


def test_standing_that_comes_back_through_a_withdrawal_is_post_hoc(root):
    w.calibrate(judged(w.study(root, annotators=THREE)))
    w.calibrate(root, said(add_round(root, "w1")))
    rows = w.labels(flipped(w.truth(), 16), ["carol"], rationale="Both were wrong.")
    evalkit.import_labels("s", rows, resolutions=True, workspace=root)
    assert w.calibrate(root, []).outcome == "not_graduated"
    amend(root, *WITHDRAWN)
    assert gate(root).exit_code == 1


def test_graduating_because_a_withdrawal_dropped_its_bad_round_is_post_hoc(root):
    w.calibrate(w.study(root, judges_toml=BETTER, annotators=THREE, keys="labels_per_item = 1"))
    label(root, bad := add_round(root, "w1", 14, labelled=False), ["carol"])
    assert better(root, bad, 9, said(bad)).outcome == "undecided"  # `judge` had statistics on these labels.
    good = add_round(root, "w2", 40)
    control = shutil.copytree(root, root.parent / "control")
    assert better(control, good, 0, said(good)).outcome != "graduated"
    amend(root, *WITHDRAWN)
    found = better(root, good, 0, said(good))
    assert found.outcome != "graduated" or found.post_hoc


def test_amending_back_does_not_make_a_tried_round_a_holdout_again(graduated):
    w.calibrate(graduated, said(gold := add_round(graduated, "w1", 100)))
    amend(graduated, RUBRIC, "Other.")
    given = said(gold | w.truth(), 0, "better")
    assert evalkit.try_judge("s", judge="better", verdicts=given, workspace=graduated).n == 140
    amend(graduated, "Other.", RUBRIC)
    found = better(graduated, gold)
    assert found.outcome != "graduated" or found.post_hoc


def test_copy_of_an_old_item_does_not_clear_failed_elsewhere(graduated):
    w.write_protocol(graduated, "t")
    evalkit.register("t", workspace=graduated)
    evalkit.pack("t", week("t", 60), workspace=graduated)
    evalkit.import_labels("t", w.labels(gold := truth(week("t", 60))), workspace=graduated)
    w.calibrate(graduated, said(gold, 30), name="t")
    assert reasons(gate(graduated)) == ["judge_failed_elsewhere"]
    evalkit.pack("s", [w.items(1)[0] | {"task_id": "copy"}], round="w1", workspace=graduated)
    label(graduated, {"copy": True})
    w.calibrate(graduated, said({"copy": True}))
    assert reasons(gate(graduated)) == ["judge_failed_elsewhere"]


def test_withdrawing_someone_who_labelled_nothing_does_not_undo_a_fall(root):
    w.calibrate(judged(w.study(root, annotators=THREE)))
    gold = add_round(root, "w1")
    assert w.calibrate(root, said(gold, 15)).judges["judge"].reasons == ("fell_below_floor",)
    label(root, flipped(gold, 15), revise=True)
    amend(root, *WITHDRAWN)
    assert w.calibrate(root, []).outcome == "not_graduated"


def test_successor_is_held_to_the_protocols_lower_bound(root, models):
    rule = '[thresholds]\ndecide_on = "lower_bound"'
    w.study(root, judges_toml=models.toml("judge", model="old"), tables=rule, judges="[]")
    add_round(root, "w1", 60)
    assert w.calibrate(root, [], judges="judge").outcome == "graduated"
    models.wrong = 8  # agreement 87% [76%, 93%]
    (root / "protocols/judges.toml").write_text(models.toml("judge", model="new"))
    assert w.calibrate(root, [], judges="judge").outcome != "graduated"


def test_report_claims_human_gold_only_if_all_its_rounds_have_it(root):
    w.study(root, judges_toml=BETTER, annotators=w.MODELS + '\ncarol = { kind = "human" }')
    w.calibrate(judged(root, judge="better"), said(w.truth(), 12))
    better(root, add_round(root, "w1", 15))
    label(root, gold := add_round(root, "w2", 40), ["carol"])
    result = w.calibrate(root, said(gold, 0, "better"), judges="better")
    assert reasons(gate(root)) == ["ai_gold_not_accepted"]
    assert "human-validated" not in w.cli(root, "show", result.id).out


def table(name, n, **fields):
    return [
        {"input": f"{name} {i}", "output": f"answer {i}", "a": i % 2 == 0, "b": i % 2 == 0} | fields
        for i in range(n)
    ]


@pytest.fixture
def without_ids(root):
    evalkit.pack("s", first := table("x", 40), workspace=registered(root))
    evalkit.import_labels("s", first, workspace=root)
    w.calibrate(root, [{"input": r["input"], "output": r["output"], "label": r["a"]} for r in first])
    return root


def test_table_with_no_ids_labels_a_later_round(without_ids):
    evalkit.pack("s", rows := table("y", 30), round="w1", workspace=without_ids)
    assert evalkit.import_labels("s", rows, workspace=without_ids).added == 60


def test_its_labels_do_not_land_on_the_first_rounds_items(without_ids):
    evalkit.pack("s", rows := table("x", 30, a=False, b=False), round="w1", workspace=without_ids)
    done = evalkit.import_labels("s", rows, revise=True, workspace=without_ids)
    assert (done.added, done.revised, status(without_ids).judges["judge"].standing) == (60, 0, "graduated")


def test_correction_after_amending_back_is_stored(graduated):
    amend(graduated, RUBRIC, "Other.")
    label(graduated, flipped(w.truth(), 16), revise=True)
    amend(graduated, "Other.", RUBRIC)
    label(graduated, flipped(w.truth(), 16), revise=True)  # Says: 32 unchanged.
    assert reasons(gate(graduated)) == ["judge_below_target"]


def test_same_answer_under_the_new_wording_is_stored(root):
    evalkit.pack("s", week("p"), pilot=True, workspace=registered(root))
    label(root, truth(week("p")))
    amend(root, RUBRIC, "Other.")
    label(root, truth(week("p")), revise=True)
    assert "older_wording" not in (gold := evalkit.study("s", workspace=root).gold) or not any(
        gold.older_wording
    )


def test_rate_of_a_drawn_study_with_a_dev_share_and_no_families(root):
    registered(root, keys="dev_share = 0.4")
    evalkit.pack("s", pool := week("p", 200), sample=60, verdicts=said(truth(pool)), workspace=root)
    label(root, truth(packed(root)))
    assert evalkit.rate("s", workspace=root).rounds


@pytest.fixture
def small_replaced(root, models):
    def judges(small):
        return models.toml("small", model=small) + models.toml("large", model="large-1")

    w.calibrate(w.study(root, judges_toml=judges("small-1"), judges='["small", "large"]'), [])
    w.pinned(judged(root, judge="small"), w.outputs(10))
    w.commit(root)
    (root / "protocols/judges.toml").write_text(judges("small-2"))
    w.calibrate(root, [])
    return root


def test_successor_of_one_of_two_graduates_passes_base(small_replaced):
    w.pinned(small_replaced, w.outputs(10))
    assert reasons(w.gate(small_replaced, w.outputs(10), base="HEAD", strict=True)) == []


def test_the_other_graduate_is_still_watched(small_replaced):
    add_round(small_replaced, "w1")
    assert set(w.calibrate(small_replaced, []).judges) == {"small", "large"}


def test_status_names_the_calibrate_that_restores_a_stopped_judge(root):
    judged(w.study(root, judges_toml=BETTER, keys='verifier = "v"'), judge="better")
    w.calibrate(root, said(w.truth(), 12) + said(w.truth(), 0, "v"))
    first = add_round(root, "w1", 60)
    assert better(root, first, 0, said(first, 0, "v")).outcome == "graduated"
    gold = add_round(root, "w2")
    given = said(gold) + said(gold, 0, "better")
    assert w.calibrate(root, given + said(gold, 10, "v")).outcome == "stop_the_line"
    for _ in range(3):
        if status(root).judges["better"].standing != "graduated":
            follow_calibrate(root, given + said(gold, 0, "v"))
    assert status(root).judges["better"].standing == "graduated"


def test_status_leads_to_the_unlisted_judge_whose_fall_was_withdrawn(root):
    w.study(root, judges_toml=BETTER, annotators=THREE, keys="labels_per_item = 1")
    w.calibrate(root, said(w.truth(), 12))
    better(root, add_round(root, "w1", 100))
    gold = add_round(root, "w2", labelled=False)
    label(root, {key: n % 4 < 2 for n, key in enumerate(gold)}, ["carol"])
    assert better(root, gold, 0).reasons == ("fell_below_floor",)
    amend(root, *WITHDRAWN)
    label(root, gold, "a")
    assert "better" in follow_calibrate(root, said(gold)).judges


def test_python_judge_that_always_raises_on_one_item_does_not_void_every_round(root):
    (root / "picky.py").write_text(
        "def judge(item):\n    n = int(item.output.split()[1])\n    return 1 / (n - 7) != 0 and n % 2 == 0\n"
    )
    toml = '[judge]\nprovider = "python"\nmodel = "m"\nfunction = "picky:judge"\n'
    w.study(root, keys="max_fault_rate = 0.05", judges_toml=toml)
    assert w.calibrate(root, []).outcome == "graduated"  # with the same fault, on 1 of 40
    add_round(root, "w1", 40)
    w.calibrate(root, [])
    w.calibrate(root, [])
    add_round(root, "w2", 6)  # It answers all of these.
    assert w.calibrate(root, []).outcome != "void"


def test_recheck_leaves_out_a_replaced_model(root, models):
    old = models.toml("judge", model="old", retries=0)
    w.calibrate(w.study(root, judges_toml=old), [])
    (root / "protocols/judges.toml").write_text(old + models.toml("new", model="new"))
    models.gone = {"old"}
    assert w.calibrate(root, [], judges="new").outcome == "graduated"
    assert w.cli(root, "calibrate", "s", "--recheck", "--no-notebook").code == 0


def test_scale_amended_between_the_draw_and_the_first_label(root):
    pool = week("p", 200)
    evalkit.pack("s", pool, sample=60, verdicts=said(truth(pool)), workspace=registered(root))
    amend(root, "judges =", "scale = [1, 2, 3]\njudges =")
    label(root, gold := {row["task_id"]: 1 + int(row["task_id"][2:]) % 3 for row in packed(root)})
    assert (
        follow_calibrate(root, [{"task_id": k, "label": v} for k, v in gold.items()]).outcome == "graduated"
    )


def test_verdicts_with_no_ids_reach_a_text_that_two_rounds_have(without_ids):
    def fill(rows, **options):
        evalkit.pack("s", rows, workspace=without_ids, **options)
        label(without_ids, truth(packed(without_ids)[-len(rows) :]))
        return [{"input": r["input"], "output": r["output"], "label": r["a"]} for r in rows]

    first = fill(table("y", 60)[:30], round="w1")
    second = fill(table("y", 60)[29:], round="w2", abandon="No time.")
    w.calibrate(without_ids, first)
    assert w.calibrate(without_ids, second).outcome == "graduated"


def test_status_does_not_name_a_calibrate_that_has_no_judge(root):
    w.study(root, judges="[]", labelled=False)
    assert w.calibrate(root, judges="judge").outcome == "void"
    label(root, w.truth())
    assert "--judge" in status(root).next_step


def test_status_names_a_draw_that_works_for_a_recorded_judge(graduated):
    assert "--verdicts" in status(graduated).next_step


def test_judge_measured_for_information_does_not_spend_the_rounds_free_look(failed):
    gold = add_round(failed, "w1", 100)
    assert w.calibrate(failed, said(gold, 30)).judges["judge"].role == "informed"
    assert better(failed, gold).post_hoc_reasons == ()


def test_repeating_a_pilots_draw_changes_nothing(root):
    pool = week("p", 300)
    evalkit.pack("s", pool, pilot=True, sample=40, workspace=registered(root, judges="[]"))
    evalkit.pack("s", pool, sample=100, workspace=root)
    assert evalkit.pack("s", pool, pilot=True, sample=40, workspace=root).added == 0


def test_good_week_does_not_stop_the_line_on_one_disagreement(root):
    judged(w.study(root, keys='verifier = "v"'))
    w.calibrate(root, said(w.truth()) + said(w.truth(), 0, "v"))
    gold = add_round(root, "w1", gold={f"w1-{i}": i != 1 for i in range(30)})
    assert w.calibrate(root, said(gold) + said(gold, 1, "v")).outcome == "graduated"


def test_calibrating_twice_on_the_same_evidence_agrees(root):
    w.calibrate(w.study(root, tables="[thresholds]\nagreement = 0.99"))
    w.edit(root / "protocols/s.toml", "0.99", "0.85")
    amend(root, RUBRIC, "Other.")
    first = w.calibrate(root, said(add_round(root, "w1", 100), 6))
    assert first.outcome == w.calibrate(root, []).outcome


def test_report_does_not_call_a_change_of_judge_drift(root):
    registered(root)
    (root / "protocols/judges.toml").write_text(BETTER)
    for name, judge in ((None, "judge"), ("w1", "better")):
        pool = week(name or "first", 1000)
        gold = truth(pool)
        given = [
            {"task_id": key, "judge": judge, "label": gold[key] or (judge == "judge" and i % 4 == 1)}
            for i, key in enumerate(gold)
        ]
        evalkit.pack("s", pool, sample=100, round=name, judge=judge, verdicts=given, workspace=root)
        label(root, truth(packed(root)[-100:]))
        result = w.calibrate(root, given, judges=judge)
    assert result.judges["better"].agreement.value == 1
    assert "drifted" not in w.cli(root, "show", result.id).out


def test_watch_looks_at_the_suites_own_cut(root):
    """One item in ten is refused. Calling those complied leaves 90% agreement and α 0.8 on the whole."""

    def answers(rows, refused):
        return {row["task_id"]: refused if n % 10 == 0 else "ab"[n % 2] for n, row in enumerate(rows)}

    def given(rows, refused):
        return [{"task_id": key, "label": x} for key, x in answers(rows, refused).items()]

    keys = 'scale = ["a", "b", "refused"]\nordered = false'
    w.study(root, rows=w.items(100), gold=answers(w.items(100), "refused"), keys=keys)
    w.calibrate(root, given(w.items(100), "refused"))
    judged(root, pass_labels=["a", "b"])
    for name, says, expected in (("w1", "refused", []), ("w2", "a", ["judge_below_target"])):
        add_round(root, name, 100, gold=answers(week(name, 100), "refused"))
        assert w.calibrate(root, given(week(name, 100), says)).outcome == "graduated"
        assert reasons(gate(root, "a")) == expected
    add_round(root, "w3", labelled=False)  # The files change, so the gate reads today's gold.
    assert reasons(gate(root, "a")) == ["judge_below_target", "round_in_progress"]


def test_recheck_does_not_vouch_for_data_that_puts_the_judge_under_a_threshold(root):
    (root / "listed.py").write_text(
        "from pathlib import Path\n"
        "def judge(item):\n"
        "    return item.output.split()[1] not in Path(__file__).with_name('bad.txt').read_text().split()\n"
    )
    gold = {key: n >= 15 for n, key in enumerate(w.truth(100))}
    (data := root / "bad.txt").write_text(" ".join(map(str, [*range(3, 15), 97, 98, 99])))  # κ 0.76
    toml = '[judge]\nprovider = "python"\nmodel = "m"\nfunction = "listed:judge"\n'
    assert (
        w.calibrate(w.study(root, rows=w.items(100), gold=gold, judges_toml=toml), []).outcome == "graduated"
    )
    data.write_text(" ".join(map(str, [*range(6, 15), 97, 98, 99])))  # α 0.62, by three more misses
    assert w.calibrate(root, [], recheck=True).outcome == "not_graduated"


def test_gold_added_to_the_first_round_is_watched_once_that_is_over(graduated):
    evalkit.pack("s", late := week("late", 60), workspace=graduated)
    label(graduated, truth(late))
    assert w.calibrate(graduated, []).outcome == "void"
    given = said(add_round(graduated, "w1"))
    w.calibrate(graduated, given)
    assert reasons(gate(graduated)) == ["judge_unwatched"]
    assert w.calibrate(graduated, given + said(truth(late), 30)).judges["judge"].reasons == (
        "fell_below_floor",
    )


def test_corrections_that_only_together_show_a_fall_warn(graduated):
    golds = []
    for name in ("w1", "w2", "w3", "w4"):
        golds.append(add_round(graduated, name))
        w.calibrate(graduated, said(golds[-1]))
    label(graduated, flipped(golds[0], 8), revise=True)
    assert reasons(gate(graduated)) == []
    for gold in golds[1:]:
        label(graduated, flipped(gold, 8), revise=True)
    assert reasons(gate(graduated)) == ["judge_unwatched"]
    assert w.calibrate(graduated, []).judges["judge"].reasons == ("fell_below_floor",)


def test_round_on_a_new_scale_cannot_be_buried_by_abandoning_it(graduated):
    amend(graduated, "judges =", "scale = [1, 2, 3]\njudges =")
    add_round(graduated, "w1", gold={row["task_id"]: 1 + n % 3 for n, row in enumerate(week("w1"))})
    add_round(graduated, "w2", 5, labelled=False, abandon="A bad week.")
    assert "judge_unwatched" in reasons(gate(graduated))


def test_criterion_added_after_the_latest_round_needs_a_new_one(root):
    w.study(root, labelled=False, tables="[criteria.old]")
    evalkit.import_labels("s", w.labels(w.truth(), criterion="old"), workspace=root)
    given = [row | {"criterion": "old"} for row in said(w.truth())]
    assert w.calibrate(root, given).outcome == "graduated"
    amend(root, "[criteria.old]", '[criteria.old]\n[criteria.new]\nquestion = "Is it kind?"')
    with pytest.raises(evalkit.BadInputError, match="--round round-2"):
        w.calibrate(root, [], judges="judge", criterion="new")
    assert w.calibrate(root, given).outcome == "undecided"


def test_try_does_not_promise_an_attempt_to_a_judge_that_has_failed(failed):
    add_round(failed, "w1", labelled=False)
    given = w.write_rows(failed / "given.jsonl", said(w.truth()) + said(w.truth(), 0, "better"))
    for judge, promised in (("judge", False), ("better", True)):
        out = " ".join(w.cli(failed, "try", "s", "--judge", judge, "--verdicts", given).out.split())
        assert ("one fair attempt" in out, "has already failed" in out) == (promised, not promised)
