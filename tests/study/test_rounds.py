"""A study that lives as long as the product."""

import json
import shutil

import pytest
import workspaces as w
from loopback import Error, Loopback, shown, verdict
from records.clones import merge
from rounds import add_round, amend, gate, judged, label, reasons, said, status, truth, week

import evalkit

BETTER = w.JUDGES + '[better]\nprovider = "recorded"\nmodel = "better-model"\n'
THREE = w.PEOPLE + '\ncarol = { kind = "human" }'
WITHDRAWN = ('carol = { kind = "human" }', 'carol = { kind = "human", withdrawn = "Answered at random." }')


def outcome(result, name="judge"):
    judge = result.judges[name]
    return judge.outcome, *judge.reasons, *judge.post_hoc_reasons


def unlabelled(root, judges_toml=w.JUDGES, **protocol):
    (root / "protocols/judges.toml").write_text(judges_toml)
    w.write_protocol(root, **protocol)
    evalkit.register("s", workspace=root)
    return root


def packed(root):
    return [json.loads(line) for line in (root / "labels/s/pack.jsonl").read_text().splitlines()]


@pytest.fixture
def graduated(root):
    w.calibrate(w.study(root, judges_toml=BETTER))
    return judged(root)


def test_pilot_changes_the_rubric_and_its_labels_still_serve_try(root):
    pool = week("p", 200)
    assert evalkit.pack("s", pool, pilot=True, sample=30, workspace=unlabelled(root)).draw is None
    assert evalkit.pack("s", pool, pilot=True, sample=30, workspace=root).added == 0
    label(root, pilot := truth(packed(root)))
    assert status(root).next_step.startswith("evalkit pack s POOL --sample")
    with pytest.raises(evalkit.BadInputError, match="only a pilot"):
        w.calibrate(root, [])
    amend(root, "Pass if right.", "Pass if right and kind.")
    given = said(truth(pool))
    tried = evalkit.try_judge("s", verdicts=said(truth(pool), 200), workspace=root)
    assert (tried.n, tried.misses[0].rationales[0].older_wording) == (30, True)
    assert evalkit.study("s", workspace=root).labels.older_wording.all()
    drawn = evalkit.pack("s", pool, sample=60, verdicts=given, workspace=root)
    assert (drawn.left_out, drawn.draw.n, drawn.added) == (30, 170, 60)
    label(root, {key: gold for key, gold in truth(packed(root)).items() if key not in pilot})
    result = w.calibrate(root, given)
    assert (outcome(result), result.gold.n, result.round) == (("graduated",), 60, None)


def test_failed_holdout_becomes_dev_items_and_a_better_judge_graduates_on_the_next(root):
    assert w.calibrate(w.study(root, judges_toml=BETTER), said(w.truth(), 12)).exit_code == 1
    assert "--round round-2" in status(root).next_step
    gold = add_round(root, "round-2", 100)
    assert (
        evalkit.try_judge("s", judge="better", verdicts=said(w.truth(), 0, "better"), workspace=root).n == 40
    )
    assert set(evalkit.study("s", workspace=root).gold.task_id) == set(w.truth())
    result = w.calibrate(root, said(gold, 3, "better"), judges="better")
    assert (outcome(result, "better"), result.round, result.judges["better"].rounds) == (
        ("graduated",),
        "round-2",
        ("round-2",),
    )
    # The first judge is perfect now, and stays as it was.
    again = w.calibrate(root, said(gold)).judges["judge"]
    assert (again.outcome, again.role, again.agreement.k) == ("not_graduated", "informed", 100)
    assert (status(root).judges["judge"].standing, status(root).judges["better"].standing) == (
        "not_graduated",
        "graduated",
    )
    (root / "protocols/judges.toml").write_text(BETTER + 'version = "2"')
    third = w.calibrate(root, said(gold, 0, "better"), judges="better")
    assert outcome(third, "better") == ("graduated", "identity_not_registered")


def test_small_rounds_add_up_and_a_missed_one_is_caught_up(root):
    w.calibrate(w.study(root, judges_toml=BETTER), said(w.truth(), 12))
    first = add_round(root, "w1", 12)
    assert outcome(w.calibrate(root, said(first, 0, "better"), judges="better"), "better") == ("undecided",)
    bad = add_round(root, "w2", 40)
    w.calibrate(root, said(bad), judges="judge")
    good = add_round(root, "w3", 150)
    assert w.calibrate(root, said(good, 0, "better"), judges="better").judges["better"].outcome == "void"
    judge = w.calibrate(root, said(bad, 25, "better") + said(good, 0, "better"), judges="better").judges[
        "better"
    ]
    assert (judge.outcome, judge.rounds, judge.agreement.n, judge.post_hoc) == (
        "not_graduated",
        ("w1", "w2"),
        52,
        False,
    )


def test_earlier_round_graduates_on_its_gold_as_recorded(root):
    """Once a round is open to `try`, its labels can be brought into line with a judge."""
    w.calibrate(w.study(root, judges_toml=BETTER), said(w.truth(), 12))
    first = add_round(root, "w1", 14)
    w.calibrate(root, said(first, 8, "better"), judges="better")
    second = add_round(root, "w2", 40)
    label(root, {key: not gold for key, gold in [*first.items()][:8]}, revise=True)
    judge = w.calibrate(root, said(second, 0, "better"), judges="better").judges["better"]
    assert judge.outcome != "graduated"


def test_copies_of_earlier_items_do_not_graduate_a_judge(root):
    w.calibrate(
        w.study(root, judges_toml=BETTER, rows=w.items(120), gold=w.truth(120)), said(w.truth(120), 40)
    )
    copies = [row | {"task_id": f"again-{row['task_id']}"} for row in w.items(120)]
    evalkit.pack("s", copies, round="w1", workspace=root)
    label(root, gold := truth(copies))
    assert outcome(w.calibrate(root, said(gold, 0, "better"), judges="better"), "better") == ("undecided",)


def test_week_is_three_commands_and_a_week_of_passes_is_not_void(graduated):
    assert "--round round-2" in status(graduated).next_step
    gold = add_round(graduated, "w09", 15, labelled=False)
    found = gate(graduated)
    assert (reasons(found), found.exit_code) == (["round_in_progress"], 0)
    label(graduated, gold := dict.fromkeys(gold, True))
    assert reasons(gate(graduated)) == ["judge_unwatched"]
    assert status(graduated).next_step == "evalkit calibrate s --verdicts FILE"
    result = w.calibrate(graduated, said(gold, 1))
    judge = result.judges["judge"]
    assert (result.exit_code, judge.role, judge.rounds, judge.agreement.n) == (
        0,
        "watched",
        (None, "w09"),
        15,
    )
    assert (reasons(gate(graduated)), "--round w10" in status(graduated).next_step) == ([], True)
    assert "judge held up on new items" in w.cli(graduated, "show", result.id).out


def test_fall_is_final_whatever_judge_is_named_and_whatever_is_corrected(graduated):
    gold = add_round(graduated, "w1")
    result = w.calibrate(graduated, said(gold, 15) + said(gold, 0, "better"), judges="better")
    assert outcome(result) == ("not_graduated", "fell_below_floor")
    assert "fallen under a threshold" in gate(graduated).explanations["judge_below_target"]
    label(graduated, {key: not gold[key] for key in [*gold][:15]}, revise=True)
    assert outcome(w.calibrate(graduated, [], judges="judge")) == ("not_graduated", "fell_below_floor")
    later = add_round(graduated, "w2", 100)
    assert outcome(w.calibrate(graduated, said(later), judges="judge")) == (
        "not_graduated",
        "fell_below_floor",
    )
    assert reasons(gate(graduated)) == ["judge_below_target"]


def test_judge_that_fails_a_week_of_passes_falls(graduated):
    gold = add_round(graduated, "w1", gold=dict.fromkeys(truth(week("w1")), True))
    assert outcome(w.calibrate(graduated, said(gold, 25))) == ("not_graduated", "fell_below_floor")


def test_bad_week_cannot_be_buried(graduated):
    bad = add_round(graduated, "w1", 40, labelled=False)
    label(graduated, some := dict([*bad.items()][:30]))
    before = w.records(graduated)
    with pytest.raises(evalkit.BadInputError, match="--abandon"):
        add_round(graduated, "w2")
    assert w.records(graduated) == before
    add_round(graduated, "w2", labelled=False, abandon="No time.")
    assert reasons(gate(graduated)) == ["judge_unwatched", "round_in_progress"]
    label(graduated, good := truth(week("w2")))
    assert outcome(w.calibrate(graduated, said(good))) == ("void", "grading_failed")
    assert reasons(gate(graduated)) == ["judge_unwatched"]
    result = w.calibrate(graduated, said(some, 16))
    assert outcome(result) == ("not_graduated", "fell_below_floor")
    assert "No time." in w.cli(graduated, "show", result.id).out


def test_amended_rubric_keeps_the_old_standing_until_the_judge_is_decided_afresh(graduated):
    amend(graduated, "Pass if right.", "Pass if right and kind.")
    label(graduated, {key: not gold for key, gold in w.truth().items()}, revise=True)
    found = gate(graduated)
    assert (reasons(found), found.exit_code) == (["rubric_amended"], 0)
    assert "--round" in status(graduated).next_step
    with pytest.raises(evalkit.BadInputError, match="cannot mix two wordings"):
        evalkit.pack("s", week("x"), workspace=graduated)
    assert outcome(w.calibrate(graduated, said(add_round(graduated, "w1", 10)))) == ("undecided",)
    assert reasons(gate(graduated)) == ["rubric_amended"]
    result = w.calibrate(graduated, said(add_round(graduated, "w2", 80)))
    assert (outcome(result), result.judges["judge"].rounds) == (("graduated",), ("w1", "w2"))
    assert reasons(gate(graduated)) == []


def test_old_standing_is_watched_under_a_new_rubric(graduated):
    amend(graduated, "Pass if right.", "Pass if right and kind.")
    assert outcome(w.calibrate(graduated, said(add_round(graduated, "w1", 15), 15)))[1] == "fell_below_floor"
    assert reasons(gate(graduated)) == ["judge_below_target"]


def test_amending_back_gives_a_failed_judge_no_second_try(root):
    w.calibrate(w.study(root), said(w.truth(), 12))
    amend(root, "Pass if right.", "Other.")
    amend(root, "Other.", "Pass if right.")
    assert w.calibrate(root, said(add_round(root, "w1", 100))).judges["judge"].role == "informed"


def test_judge_keeps_the_thresholds_of_its_first_round(root):
    w.calibrate(w.study(root, tables="[thresholds]\nagreement = 0.99"))
    amend(root, "0.99", "0.85")
    assert outcome(w.calibrate(root, said(add_round(root, "w1", 100), 8))) == (
        "not_graduated",
        "fell_below_floor",
    )


def test_change_of_scale_sets_old_labels_aside(root):
    evalkit.pack("s", week("p"), pilot=True, workspace=unlabelled(root))
    label(root, truth(week("p")))
    amend(root, "judges =", "scale = [1, 2, 3]\njudges =")
    assert set(evalkit.study("s", workspace=root).gold.state) == {"incomplete"}
    assert (label(root, {"p-0": 3}).added, evalkit.verify(workspace=root).ok) == (2, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"round": "w1"}, "added only to the latest"),
        ({"round": "W2"}, "name of an earlier round"),
        ({"round": "../up"}, "cannot name a round"),
        ({"round": "w3", "pilot": True}, "--pilot cannot go with"),
        ({"abandon": "why"}, "--round with the name"),
        ({"round": "w3", "abandon": "why"}, "nothing to abandon"),
        ({"round": "w3", "items": week("w1")}, "needs fresh ones"),
        ({"round": "w3", "items": week("w1", output="other")}, "other content"),
        ({"pilot": True, "sample": 5, "judge": "judge"}, "with no judge"),
    ],
)
def test_refusal_says_what_is_allowed_and_writes_nothing(graduated, options, message):
    for name in ("w1", "w2"):
        w.calibrate(graduated, said(add_round(graduated, name)))
    before = w.records(graduated), packed(graduated)
    with pytest.raises(evalkit.BadInputError, match=message):
        evalkit.pack("s", **{"items": week("new")} | options, workspace=graduated)
    assert (w.records(graduated), packed(graduated)) == before


def test_amendment_waits_for_the_round_and_never_moves_the_split(graduated):
    gold = add_round(graduated, "w1")
    with pytest.raises(evalkit.BadInputError, match=r"labelling has begun on round w1.*evalkit calibrate s"):
        amend(graduated, "Pass if right.", "Other.")
    w.edit(graduated / "protocols/s.toml", "Other.", "Pass if right.")
    w.calibrate(graduated, said(gold))
    with pytest.raises(evalkit.BadInputError, match="dev_share"):
        amend(graduated, "judges =", "dev_share = 0.5\njudges =")


def test_study_with_no_judge_draws_at_random_and_measures_one_that_is_named(root):
    unlabelled(root, judges="[]")
    result = evalkit.pack("s", week("p", 200), sample=60, workspace=root)
    assert (result.draw.judge, result.usage.calls) == (None, 0)
    label(root, gold := truth(packed(root)))
    with pytest.raises(evalkit.BadInputError, match="--judge NAME"):
        w.calibrate(root, [])
    calibration = w.calibrate(root, said(gold), judges="judge")
    assert (outcome(calibration), calibration.pool.n) == (("graduated",), 200)


def test_careless_annotator_is_named_and_withdrawn(root):
    w.study(root, annotators=THREE, keys='gold = "majority"')
    label(root, {key: n % 4 < 2 for n, key in enumerate(w.truth())}, ["carol"])
    figures = evalkit.study("s", workspace=root).annotators.set_index("annotator")
    assert (figures.stands_out.dropna().index.tolist(), figures.loc["carol", "agreement.value"]) == (
        ["carol"],
        0.5,
    )
    assert "Stands out" in w.cli(root, "status").out
    amend(root, *WITHDRAWN)
    result = w.calibrate(root)
    assert (outcome(result), [pair.pair for pair in result.annotators]) == (("graduated",), [("a", "b")])
    assert "Answered at random." in " ".join(result.limitations)
    assert len((root / "labels/s/carol.jsonl").read_text().splitlines()) == 40
    with pytest.raises(evalkit.BadInputError, match="withdrawn"):
        label(root, {"t002": True}, ["carol"])
    with pytest.raises(evalkit.BadInputError, match="final"):
        amend(root, *WITHDRAWN[::-1])


def test_withdrawal_that_undoes_a_fall_is_post_hoc(root):
    judged(w.study(root, annotators=THREE, keys="labels_per_item = 1"))
    w.calibrate(root)
    gold = add_round(root, "w1", labelled=False)
    label(root, {key: n % 4 < 2 for n, key in enumerate(gold)}, ["carol"])
    assert outcome(w.calibrate(root, said(gold))) == ("not_graduated", "fell_below_floor")
    amend(root, *WITHDRAWN)
    assert (status(root).incomplete, reasons(gate(root))) == (30, ["judge_below_target"])
    label(root, gold, "a")
    assert outcome(w.calibrate(root, [])) == ("graduated", "annotator_withdrawn")
    assert reasons(gate(root)) == ["post_hoc_calibration"]


def test_withdrawal_takes_the_human_claim_with_it(root):
    annotators = w.MODELS + '\ncarol = { kind = "human" }'
    label(w.study(root, annotators=annotators), w.truth(), ["carol"])
    assert w.calibrate(root).gold.kind == "human"
    amend(judged(root), *WITHDRAWN)
    assert reasons(gate(root)) == ["ai_gold_not_accepted"]


def test_two_branches_rounds_are_both_kept_and_watched(graduated, tmp_path):
    other = shutil.copytree(graduated, tmp_path / "other")
    bad, good = add_round(graduated, "mine"), add_round(other, "theirs")
    merge(other, graduated)
    assert "Two branches each opened a round" in status(graduated).notes[0]
    assert evalkit.verify(workspace=graduated).ok
    result = w.calibrate(graduated, said(bad, 16) + said(good))
    assert (outcome(result), result.round) == (("not_graduated", "fell_below_floor"), "theirs")


def test_two_branches_amendments_are_settled_by_registering_the_merge(graduated, tmp_path):
    other = shutil.copytree(graduated, tmp_path / "other")
    amend(graduated, "Pass if right.", "Mine.")
    amend(other, "Is it right?", "Theirs?")
    w.edit(merge(other, graduated) / "protocols/s.toml", "Is it right?", "Theirs?")
    assert "evalkit register s --amend" in status(graduated).next_step
    evalkit.register("s", amend="merged", workspace=graduated)
    assert outcome(w.calibrate(graduated, said(add_round(graduated, "w1", 100)))) == ("graduated",)


@pytest.fixture
def models():
    """A server whose judge is right, unless it is `down` or `careless`."""

    def answer(prompt):
        word, number = shown(prompt).split()[:2]
        if server.down:
            return Error(server.down)
        return verdict(server.careless or (int(number) % 2 == 0 if word == "answer" else word == "right"))

    with Loopback(answer) as server:
        server.down, server.careless = None, False
        yield server


def use(root, server, model, **keys):
    (root / "protocols/judges.toml").write_text(server.toml("judge", model=model, retries=0, **keys))
    server.requests.clear()
    return root


def test_retired_model_is_replaced_with_no_new_label_and_passes_base_strict(root, models):
    w.calibrate(w.study(root, judges_toml=models.toml("judge", model="old", retries=0)), [])
    add_round(root, "w1")
    before = w.calibrate(root, []).judges["judge"].identity
    w.pinned(judged(root), w.outputs(10))
    base = w.commit(root)
    assert status(use(root, models, "new")).next_step == "evalkit calibrate s --judge judge"
    result = w.calibrate(root, [])
    judge = result.judges["judge"]
    assert (outcome(result), judge.rounds, models.calls) == (("graduated",), (None, "w1"), 70)
    assert (judge.replaces.identity, judge.replaces.model, judge.replaces.difference.value) == (
        before.id,
        "old",
        0,
    )
    unpinned = w.gate(root, w.outputs(10), base=base)
    assert (reasons(unpinned), "judge has changed" in unpinned.explanations["baseline_unusable"]) == (
        ["baseline_unusable"],
        True,
    )
    w.pinned(root, w.outputs(10))
    assert w.gate(root, w.outputs(10), base=base, strict=True).exit_code == 0
    w.pinned(root, w.outputs(10, wrong=[1]))
    assert "rules_weakened" in w.gate(root, w.outputs(10, wrong=[1]), base=base).reasons


def test_fourth_successor_is_post_hoc_and_another_rubric_is_none(root, models):
    w.calibrate(w.study(root, judges_toml=models.toml("judge", model="old")), [])
    models.careless = True
    for name in "abc":
        assert outcome(w.calibrate(use(root, models, name), []))[0] == "not_graduated"
    models.careless = False
    assert outcome(w.calibrate(use(root, models, "d"), [])) == ("graduated", "too_many_successors")
    other = w.calibrate(use(root, models, "e", rubric="Another."), []).judges["judge"]
    assert (other.replaces, other.post_hoc_reasons) == (None, ("identity_not_registered",))


def test_round_asks_a_watched_judge_only_about_its_own_pool(root, models):
    w.calibrate(w.study(root, judges_toml=models.toml("judge", retries=0)), [])
    for name in ("w1", "w2"):
        (root / ".evalkit/verdicts.sqlite").unlink()
        models.requests.clear()
        evalkit.pack("s", week(name, 50), sample=20, round=name, workspace=root)
        assert evalkit.pack("s", week(name, 50), sample=20, round=name, workspace=root).added == 0
        label(root, truth(packed(root)[-20:]))
        result = w.calibrate(root, [], notebook=name == "w2")
        assert (outcome(result), models.calls, result.pool.n) == (("graduated",), 50, 50)
    page = (root / result.report).read_text()
    assert ("Since round w1" in page, "by round" in page, "Neither change is clear" in page) == (True,) * 3


@pytest.mark.parametrize(
    ("status_code", "expected"),
    [(503, ["judge_unwatched"]), (404, ["judge_unwatched"]), (413, ["judge_below_target"])],
)
def test_in_the_watch_only_a_fault_that_cannot_be_cured_is_a_wrong_answer(
    root, models, status_code, expected
):
    w.calibrate(w.study(root, judges_toml=models.toml("judge", retries=0)), [])
    add_round(judged(root), "w1", 12)
    models.down = status_code
    w.calibrate(root, [])
    models.down = None
    assert reasons(w.gate(root, w.outputs(10))) == expected


def test_try_against_a_model_that_is_gone_uses_what_is_kept(root, models):
    python = '[new]\nprovider = "python"\nmodel = "m"\nfunction = "builtins:bool"\n'
    w.calibrate(w.study(root, judges_toml=models.toml("judge", retries=0) + python), [])
    evalkit.pack("s", week("p", 10), pilot=True, workspace=root)
    label(root, truth(week("p", 10)))
    add_round(root, "w1", labelled=False)
    models.down = 404
    tried = evalkit.try_judge("s", judge="new", against="judge", workspace=root)
    assert (tried.n, tried.against.difference.n, tried.against.difference.value) == (50, 40, -0.5)
    assert "none on 10 of 50 items" in " ".join(tried.notes)
