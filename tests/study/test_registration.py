import json

import pytest
import workspaces as w

import evalkit
from evalkit import BadInputError

THIRD = w.PEOPLE + '\nc = { kind = "human" }'


@pytest.mark.parametrize(
    "line",
    [
        "agreement = 0.84",
        "agreement = false",
        "agreement = 85",
        "kappa = 0.59",
        "kappa = nan",
        "alpha = 0.69",
        "alpha = 0",
        "alpha = true",
        "family_alpha = 0.5",
        "family_min_n = 17",
        "verifier_kappa = 0.79",
        'decide_on = "upper_bound"',
        "agrement = 0.9",
    ],
)
def test_floor_cannot_be_lowered_or_misspelt(tmp_path, line):
    with pytest.raises(BadInputError, match=line.split()[0]):
        w.study(tmp_path, tables=f"[thresholds]\n{line}")
    assert w.records(tmp_path) == []


def test_floor_can_be_raised_for_one_run_but_not_lowered(tmp_path):
    w.study(tmp_path, tables="[thresholds]\nagreement = 0.9")
    given = w.verdicts(w.truth(), wrong=["t000", "t001"])
    with pytest.raises(BadInputError, match=r"0\.9, and a threshold cannot be lowered"):
        w.calibrate(tmp_path, given, agreement=0.88)
    assert w.records(tmp_path, "calibration") == []
    assert w.calibrate(tmp_path, given, agreement=0.96).judges["judge"].reasons == ("agreement",)
    assert w.calibrate(tmp_path, given).outcome == "graduated"


def test_no_label_is_accepted_before_registration(tmp_path):
    evalkit.init(tmp_path)
    w.write_protocol(tmp_path)
    evalkit.pack("s", w.items(), workspace=tmp_path)
    with pytest.raises(BadInputError, match="evalkit register s"):
        evalkit.import_labels("s", w.labels(w.truth()), workspace=tmp_path)
    assert [path.name for path in (tmp_path / "labels/s").iterdir()] == ["pack.jsonl"]


def test_comments_layout_and_stated_defaults_are_no_change(tmp_path):
    w.study(tmp_path)
    w.write_protocol(
        tmp_path, keys="# a note\n\nlabels_per_item = 2", tables="[thresholds]\nkappa   =   0.60"
    )
    assert evalkit.register("s", workspace=tmp_path).unchanged
    assert w.calibrate(tmp_path).outcome == "graduated"


def test_anything_may_be_amended_with_a_reason_until_the_first_label(tmp_path):
    w.study(tmp_path, labelled=False, tables="[thresholds]\nkappa = 0.9")
    w.write_protocol(tmp_path)
    for amend in (None, " "):
        with pytest.raises(BadInputError, match="--amend"):
            evalkit.register("s", amend=amend, workspace=tmp_path)
    evalkit.register("s", amend="0.9 was a typo", workspace=tmp_path)
    evalkit.import_labels("s", w.labels(w.truth()), workspace=tmp_path)
    (amendment,) = w.calibrate(tmp_path).provenance.amendments
    assert (amendment.reason, amendment.changes) == ("0.9 was a typo", ("thresholds",))


@pytest.mark.parametrize(
    "change",
    [
        {"tables": "[thresholds]\nalpha = false"},
        {"tables": "[thresholds]\nalpha = 0.9"},
        {"keys": "labels_per_item = 1"},
        {"annotators": w.PEOPLE + '\nc = { kind = "model", model = "m" }'},
        {"annotators": 'a = { kind = "human" }\nc = { kind = "human" }'},
    ],
)
def test_after_the_first_label_an_amendment_may_only_add_a_person(tmp_path, change):
    w.study(tmp_path)
    w.write_protocol(tmp_path, **change)
    with pytest.raises(BadInputError, match="only add a human annotator"):
        evalkit.register("s", amend="please", workspace=tmp_path)
    w.write_protocol(tmp_path, annotators=THIRD)
    evalkit.register("s", amend="a third person joins", workspace=tmp_path)
    assert w.calibrate(tmp_path).outcome == "graduated"


def test_model_annotator_cannot_be_declared_human_afterwards(tmp_path):
    w.study(tmp_path, annotators=w.MODELS)
    w.write_protocol(tmp_path)
    with pytest.raises(BadInputError, match="annotators"):
        evalkit.register("s", amend="they were people", workspace=tmp_path)


def test_adding_a_person_keeps_the_label_count_and_registers_no_changed_judge(tmp_path):
    w.study(tmp_path, labelled=False, annotators='a = { kind = "human" }')
    evalkit.import_labels("s", w.labels(w.truth(), "a"), workspace=tmp_path)
    w.write_protocol(tmp_path)
    w.edit(tmp_path / "protocols/judges.toml", "judge-model", "tuned-model")
    evalkit.register("s", amend="b joins", workspace=tmp_path)
    result = w.calibrate(tmp_path)
    assert (result.outcome, result.judges["judge"].post_hoc_reasons) == (
        "graduated",
        ("identity_not_registered",),
    )
    assert any("Only one person" in text for text in result.limitations)


@pytest.mark.parametrize("model", ["judge-model", "Vendor/Judge-Model:latest", "agent-model"])
def test_model_annotator_cannot_be_a_judge_or_the_subject(tmp_path, model):
    with pytest.raises(BadInputError, match=r"same model|label its own work"):
        w.study(tmp_path, annotators=w.MODELS.replace("labeller", model))


def test_judge_that_joins_later_cannot_be_an_annotator(tmp_path):
    w.study(
        tmp_path,
        annotators=w.MODELS,
        judges_toml=w.JUDGES + '[late]\nprovider = "recorded"\nmodel = "labeller"',
    )
    with pytest.raises(BadInputError, match="same model"):
        w.calibrate(tmp_path, w.verdicts(w.truth(), "late"), judges="late")


def test_annotator_s_address_is_not_recorded_and_may_change(tmp_path):
    model = 'b = { kind = "model", model = "m", provider = "openai", base_url = "http://127.0.0.1:9/v1" }'
    w.study(tmp_path, annotators='a = { kind = "human" }\n' + model)
    w.edit(tmp_path / "protocols/s.toml", ":9/", ":10/")
    assert w.calibrate(tmp_path).outcome == "graduated"
    assert w.files_holding("127.0.0.1", tmp_path / "reports") == []


def test_notebook_that_cannot_show_a_record_is_refused(tmp_path):
    w.study(tmp_path, labelled=False)
    (tmp_path / "notebooks/calibrate.ipynb").write_text(json.dumps({"cells": []}))
    with pytest.raises(BadInputError, match="sets `record`"):
        evalkit.register("s", amend="new notebook", workspace=tmp_path)
