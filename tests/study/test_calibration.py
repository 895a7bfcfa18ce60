"""The calibration table, row by row, and the rules around it."""

import json
import shutil

import pytest
import workspaces as w

import evalkit
from evalkit import BadInputError, DamagedEvidenceError
from evalkit._rendering.numbers import number

GOLD = w.truth()
TWO_JUDGES = {
    "judges": '["judge", "other"]',
    "judges_toml": w.JUDGES + '[other]\nprovider = "recorded"\nmodel = "o"',
}
VERIFIED = {"keys": 'verifier = "check"'}


def assert_void(result, *reasons):
    assert (result.outcome, result.reasons, result.exit_code) == ("void", reasons, 3)
    assert '"value"' not in json.dumps(result.to_dict())
    assert (result.result.passed, result.result.score) == (False, None)


def standing(root, study="s"):
    return evalkit.status(workspace=root).studies[study].judges["judge"].standing


def drop_line(path, words):
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(line for line in lines if words not in line))


def test_changed_protocol_is_void_and_recorded(tmp_path):
    w.study(tmp_path)
    w.write_protocol(tmp_path, tables="[thresholds]\nalpha = false")
    assert_void(w.calibrate(tmp_path), "protocol_changed")
    assert [finding.outcome for finding in evalkit.findings(workspace=tmp_path).findings] == ["void"]


def test_amending_behind_hidden_labels_is_void(tmp_path):
    w.study(tmp_path)
    shutil.move(tmp_path / "labels", tmp_path / "hidden")
    w.write_protocol(tmp_path, tables="[thresholds]\nalpha = false")
    evalkit.register("s", amend="no labels here", workspace=tmp_path)
    shutil.move(tmp_path / "hidden", tmp_path / "labels")
    assert_void(w.calibrate(tmp_path), "protocol_changed")


@pytest.mark.parametrize("calibrated", [False, True])
@pytest.mark.parametrize(
    "tamper",
    [
        lambda folder: w.edit(folder / "pack.jsonl", "answer 7", "answer 8"),
        lambda folder: w.edit(folder / "a.jsonl", '"label": 0', '"label": 1'),
        lambda folder: [drop_line(file, "t007") for file in folder.glob("*.jsonl")],
    ],
    ids=["item edited", "label edited", "item removed with its labels"],
)
def test_changed_evidence_is_void_until_it_is_restored(tmp_path, tamper, calibrated):
    w.study(tmp_path)
    if calibrated:
        w.calibrate(tmp_path)
    shutil.copytree(tmp_path / "labels", tmp_path / "kept")
    tamper(tmp_path / "labels/s")
    assert_void(w.calibrate(tmp_path), "evidence_changed")
    assert not evalkit.verify(workspace=tmp_path).ok
    shutil.copytree(tmp_path / "kept", tmp_path / "labels", dirs_exist_ok=True)
    assert w.calibrate(tmp_path).outcome == "graduated"


def test_removing_a_label_that_a_void_record_saw_is_void(tmp_path):
    w.study(tmp_path, annotators=w.PEOPLE + '\nc = { kind = "human" }')
    evalkit.import_labels("s", w.labels({"t000": False}, "c"), workspace=tmp_path)
    assert_void(w.calibrate(tmp_path), "disagreements_unresolved")
    (tmp_path / "labels/s/c.jsonl").unlink()
    assert_void(w.calibrate(tmp_path), "evidence_changed")


def test_item_without_its_labels_is_void(tmp_path):
    w.study(tmp_path, labelled=False)
    evalkit.import_labels("s", w.labels(GOLD)[:-1], workspace=tmp_path)
    result = w.calibrate(tmp_path)
    assert_void(result, "labels_incomplete")
    assert "t039" in result.details[0]


def test_gold_of_one_class_is_void(tmp_path):
    gold = dict.fromkeys(GOLD, True)
    assert_void(w.calibrate(w.study(tmp_path, gold=gold), w.verdicts(gold)), "single_class_gold")


def test_verifier_without_a_verdict_is_void(tmp_path):
    w.study(tmp_path, **VERIFIED)
    assert_void(w.calibrate(tmp_path, w.verdicts(GOLD) + w.verdicts(GOLD, "check")[1:]), "grading_failed")


def test_verifier_at_odds_with_gold_revokes_every_study_that_names_it(tmp_path):
    good = w.verdicts(GOLD) + w.verdicts(GOLD, "check")
    for name, protocol in (("s", VERIFIED), ("sibling", VERIFIED), ("apart", {})):
        w.calibrate(w.study(tmp_path, name, rows=w.items(input=name), **protocol), good, name)
    # Five of 40 wrong on even classes: κ = 1 − 2 × 5/40 = 0.75.
    stopped = w.calibrate(tmp_path, w.verdicts(GOLD, "check", wrong=list(GOLD)[:5]))
    assert (stopped.outcome, stopped.reasons, stopped.exit_code) == ("stop_the_line", ("verifier_kappa",), 1)
    assert stopped.verifier.kappa.value == pytest.approx(0.75)
    assert stopped.judges["judge"].outcome == "stop_the_line"
    assert [standing(tmp_path, name) for name in ("s", "sibling", "apart")] == [
        "revoked",
        "revoked",
        "graduated",
    ]
    assert w.calibrate(tmp_path, []).outcome == "stop_the_line"
    w.calibrate(tmp_path, good, "sibling")
    assert [standing(tmp_path, name) for name in ("s", "sibling")] == ["revoked", "graduated"]


@pytest.mark.parametrize("hole", [[], [{"task_id": "t000", "judge": "other", "label": "error"}]])
def test_missing_or_ungradable_verdict_voids_that_judge_alone(tmp_path, hole):
    w.study(tmp_path, **TWO_JUDGES)
    holed = w.verdicts(GOLD, "other")[1:] + hole
    assert_void(w.calibrate(tmp_path, holed), "grading_failed")
    result = w.calibrate(tmp_path, w.verdicts(GOLD) + holed)
    other = result.judges["other"]
    assert (result.outcome, other.outcome, other.reasons, other.alpha) == (
        "graduated",
        "void",
        ("grading_failed",),
        None,
    )


@pytest.mark.parametrize(
    ("wrong", "reasons"),
    [
        # On even classes with even mistakes, κ = 1 − 2 × wrong/40 and α = 1 − (79/80)(1 − κ).
        (6, ()),  # agreement is 0.85 exactly; κ 0.7; α 0.704
        (8, ("agreement", "alpha")),  # κ is 0.6 exactly
        (10, ("agreement", "kappa", "alpha")),
    ],
)
def test_value_exactly_at_its_threshold_passes(tmp_path, wrong, reasons):
    result = w.calibrate(w.study(tmp_path), w.verdicts(GOLD, wrong=list(GOLD)[:wrong]))
    assert result.judges["judge"].reasons == reasons
    assert result.exit_code == bool(reasons)


def test_failing_value_is_never_shown_rounded_up_to_its_threshold():
    assert number(0.69996, threshold=0.7) == "0.69996"
    assert number(0.849999, percent=True, threshold=0.85) == "84.9999%"


def test_lower_bound_can_decide(tmp_path):
    w.study(tmp_path, tables='[thresholds]\ndecide_on = "lower_bound"')
    # 38 of 40 is 95%, and Wilson's interval starts at 83.5%.
    assert (
        "agreement" in w.calibrate(tmp_path, w.verdicts(GOLD, wrong=["t000", "t001"])).judges["judge"].reasons
    )


def with_family(root, size, wrong, *, all_pass=False, **protocol):
    rows = [item | {"family": "hard" if i < size else "easy"} for i, item in enumerate(w.items(100))]
    gold = w.truth(100) | {item["task_id"]: True for item in rows[: size * all_pass]}
    result = w.calibrate(
        w.study(root, rows=rows, gold=gold, **protocol), w.verdicts(gold, wrong=list(gold)[:wrong])
    )
    return result, result.judges["judge"]


@pytest.mark.parametrize(("size", "reasons"), [(16, ("family_alpha",)), (15, ())])
def test_only_a_large_family_gates(tmp_path, size, reasons):
    _, judge = with_family(tmp_path, size, 6)
    assert (judge.reasons, judge.families["hard"].gating) == (reasons, size == 16)


@pytest.mark.parametrize(("wrong", "reasons"), [(0, ()), (3, ()), (4, ("family_alpha",))])
def test_all_pass_family_has_no_alpha_and_must_reach_the_agreement_floor(tmp_path, wrong, reasons):
    _, judge = with_family(tmp_path, 20, wrong, all_pass=True)
    hard = judge.families["hard"]
    assert (judge.reasons, hard.alpha.value, hard.gating) == (reasons, None, False)
    assert hard.alpha.reason


def test_alpha_that_is_not_gated_on_is_in_the_claim(tmp_path):
    result, judge = with_family(tmp_path, 16, 6, tables="[thresholds]\nfamily_alpha = false")
    assert judge.outcome == "graduated"
    assert "not gated on" in result.gold.claim


def test_there_is_no_second_try_with_the_same_judge(tmp_path):
    w.study(tmp_path)
    first = w.calibrate(tmp_path, w.verdicts(GOLD, wrong=list(GOLD)[:10]))
    with pytest.raises(BadInputError, match="no second try"):
        w.calibrate(tmp_path)
    w.edit(tmp_path / "protocols/judges.toml", "[judge]", "[renamed]")
    with pytest.raises(BadInputError, match="no second try"):
        w.calibrate(tmp_path, w.verdicts(GOLD, "renamed"), judges="renamed")
    with pytest.raises(BadInputError, match="no second try"):
        w.calibrate(w.study(tmp_path, "again"), name="again")
    second = w.calibrate(tmp_path, [])
    assert second.judges["judge"].confusion == first.judges["judge"].confusion
    assert first.id in second.parents
    assert "judges have been tested" not in second.limitations[-1]


def test_new_version_is_a_new_judge_and_post_hoc(tmp_path):
    w.calibrate(w.study(tmp_path), w.verdicts(GOLD, wrong=list(GOLD)[:10]))
    (tmp_path / "protocols/judges.toml").write_text(w.JUDGES + 'version = "2"')
    assert standing(tmp_path) == "uncalibrated"
    judge = w.calibrate(tmp_path).judges["judge"]
    assert (judge.outcome, judge.post_hoc) == ("graduated", True)


def test_gold_changed_after_statistics_is_post_hoc(tmp_path):
    given = w.verdicts(GOLD, wrong=list(GOLD)[:7])
    assert not w.calibrate(w.study(tmp_path), given).judges["judge"].post_hoc
    flip = w.labels({"t000": False}, "a", rationale="on reflection")
    evalkit.import_labels("s", flip, resolutions=True, workspace=tmp_path)
    assert w.calibrate(tmp_path, given).judges["judge"].post_hoc_reasons == ("gold_changed",)


def test_second_study_on_the_same_items_is_post_hoc_under_any_ids(tmp_path):
    w.calibrate(w.study(tmp_path))
    gold = {f"x{key}": label for key, label in GOLD.items()}
    w.study(
        tmp_path, "again", rows=[item | {"task_id": f"x{item['task_id']}"} for item in w.items()], gold=gold
    )
    assert w.calibrate(tmp_path, w.verdicts(gold), "again").judges["judge"].post_hoc_reasons == (
        "items_used_before",
    )


def test_void_calibration_leaves_a_standing_alone(tmp_path):
    w.calibrate(w.study(tmp_path))
    evalkit.pack("s", w.items(41), workspace=tmp_path)
    assert w.calibrate(tmp_path).outcome == "void"
    assert standing(tmp_path) == "graduated"


def test_gold_is_human_only_when_a_person_stands_behind_every_item(tmp_path):
    w.study(tmp_path, annotators=w.MODELS + '\np = { kind = "human" }')
    audit = w.labels(GOLD, "p", rationale="checked")
    evalkit.import_labels("s", audit[1:], resolutions=True, workspace=tmp_path)
    gold = w.calibrate(tmp_path).gold
    assert gold.claim == "validated against AI-annotator gold; a person audited 39 of 40 items"
    assert gold.claim in w.cli(tmp_path, "status").out
    assert gold.claim in w.cli(tmp_path, "findings").out
    evalkit.import_labels("s", audit, resolutions=True, workspace=tmp_path)
    result = w.calibrate(tmp_path)
    assert (gold.kind, result.gold.kind, result.judges["judge"].post_hoc) == ("ai", "human", False)


def test_strata_are_reported_and_a_shortfall_declared(tmp_path):
    w.study(
        tmp_path,
        rows=w.items(stratum="fresh"),
        keys='limitations = ["English only."]',
        tables="[strata]\nfresh = 96",
    )
    result = w.calibrate(tmp_path)
    assert result.judges["judge"].strata["fresh"].agreement.k == 40
    said = " ".join(result.limitations)
    for words in (
        "English only.",
        "fresh has only 40 of the 96",
        "cannot check that the thresholds were chosen before",
        "Only 20 items are labelled fail",
    ):
        assert words in said


def test_clusters_widen_the_intervals(tmp_path):
    given = w.verdicts(GOLD, wrong=list(GOLD)[:4])
    rows = [item | {"cluster": str(i // 4)} for i, item in enumerate(w.items())]
    plain = w.calibrate(w.study(tmp_path / "plain"), given).judges["judge"]
    clustered = w.calibrate(w.study(tmp_path / "clustered", rows=rows), given).judges["judge"]
    for name in ("agreement", "kappa", "alpha", "sensitivity"):
        assert getattr(clustered, name).low < getattr(plain, name).low


@pytest.mark.parametrize(
    "bad",
    [{"task_id": "t0"}, {"label": 0.9}, {"score": 9}, {"label": False}, {"output": "another answer"}],
)
def test_bad_verdict_row_records_nothing(tmp_path, bad):
    given = w.verdicts(GOLD)
    with pytest.raises(BadInputError, match="row 41"):
        w.calibrate(w.study(tmp_path), [*given, given[0] | bad])
    assert w.records(tmp_path, "calibration") == []


def test_damaged_earlier_calibration_stops_the_next(tmp_path):
    w.calibrate(w.study(tmp_path), w.verdicts(GOLD, wrong=list(GOLD)[:10]))
    (w.records(tmp_path, "calibration")[0] / "items.jsonl").write_text("")
    with pytest.raises(DamagedEvidenceError, match=r"items\.jsonl was edited"):
        w.calibrate(tmp_path)


def test_status_names_each_next_step(tmp_path):
    def next_step():
        return w.cli(tmp_path, "status", "--json").json["studies"]["s"]["next_step"]

    evalkit.init(tmp_path)
    (tmp_path / "protocols/judges.toml").write_text(w.JUDGES)
    w.write_protocol(tmp_path)
    assert next_step() == "evalkit register s"
    evalkit.register("s", workspace=tmp_path)
    assert next_step().startswith("evalkit pack s")
    evalkit.pack("s", w.items(), workspace=tmp_path)
    assert next_step().startswith("evalkit label s")
    evalkit.import_labels(
        "s", w.labels(GOLD, "a") + w.labels(GOLD | {"t000": False}, "b"), workspace=tmp_path
    )
    assert next_step().startswith("evalkit audit s")
    evalkit.import_labels(
        "s", w.labels({"t000": True}, "a", rationale="r"), resolutions=True, workspace=tmp_path
    )
    assert next_step() == "evalkit calibrate s --verdicts FILE"


def test_misspelt_verifier_does_not_fall_back_on_its_old_verdicts(tmp_path):
    w.calibrate(w.study(tmp_path, **VERIFIED), w.verdicts(GOLD) + w.verdicts(GOLD, "check"))
    with pytest.raises(BadInputError, match="verdicts from Check"):
        w.calibrate(tmp_path, w.verdicts(GOLD, "Check", wrong=GOLD))
    assert "those of an earlier calibration" in w.calibrate(tmp_path).limitations[-1]


def test_verifiers_verdict_on_another_output_is_bad_input(tmp_path):
    other = [row | {"output": "other"} for row in w.verdicts(GOLD, "check")]
    with pytest.raises(BadInputError, match="another output"):
        w.calibrate(w.study(tmp_path, **VERIFIED), w.verdicts(GOLD) + other)


def test_merging_a_branch_gives_no_second_try(root, tmp_path):
    branch = shutil.copytree(w.study(root), tmp_path / "branch")
    w.calibrate(root, w.verdicts(GOLD, wrong=list(GOLD)[:10]))
    assert w.calibrate(branch).outcome == "graduated"
    shutil.copytree(branch / "reports", root / "reports", dirs_exist_ok=True)
    assert standing(root, "s") == "not_graduated"


@pytest.mark.parametrize(("excluded", "post_hoc"), [(["t000"], False), (["t000", "t001"], True)])
def test_excluding_a_miss_that_a_void_record_shows_is_post_hoc(root, excluded, post_hoc):
    assert_void(w.calibrate(w.study(root), w.verdicts(GOLD, wrong=["t001"])[1:]), "grading_failed")
    rows = w.labels(dict.fromkeys(excluded, "exclude"), "a", rationale="Unreadable.")
    evalkit.import_labels("s", rows, resolutions=True, workspace=root)
    assert w.calibrate(root, []).judges["judge"].post_hoc is post_hoc
