"""Ratings, preferences and several criteria, from the protocol to the standing."""

import json

import pytest
import workspaces as w
from loopback import Loopback, shown

import evalkit
from evalkit import BadInputError
from evalkit._scales import scale_of

FIVE = "scale = [1, 2, 3, 4, 5]"
RATINGS = {key: i % 5 + 1 for i, key in enumerate(w.truth())}
CRITERIA = '[criteria.tone]\nscale = [1, 2, 3, 4, 5]\n[criteria.right]\nquestion = "Is it so?"'
PAIRS = [{"task_id": key, "output_a": f"short {key}", "output_b": f"much longer {key}"} for key in w.truth()]


def given(points, **fields):
    return [{"task_id": key, "judge": "judge", "label": point} | fields for key, point in points.items()]


def two_criteria(root, **protocol):
    w.study(root, labelled=False, tables=CRITERIA, **protocol)
    rows = w.labels(RATINGS, criterion="tone") + w.labels(w.truth(), criterion="right")
    evalkit.import_labels("s", rows, workspace=root)
    return root


@pytest.mark.parametrize(
    ("scale", "labels", "rule", "gold"),
    [
        ("pass_fail", [True, True, False], "unanimous", None),
        ("pass_fail", [True, True, False], "majority", True),
        ("pass_fail", [True, False], "majority", None),
        ("preference", ["a", "b", "tie"], "majority", None),
        ([1, 2, 3, 4, 5], [1, 5, 4], "median", 4),
        ([1, 2, 3, 4, 5], [1, 2, 2, 5], "median", 2),
        ([1, 2, 3, 4, 5], [2, 4], "median", None),
        (["poor", "fair", "good"], ["good", "poor", "fair"], "median", "fair"),
    ],
)
def test_gold_follows_the_rule(scale, labels, rule, gold):
    assert scale_of(scale).gold(labels, rule) == gold


@pytest.mark.parametrize(
    ("keys", "tables", "cause"),
    [
        ("scale = [3]", "", "from 2 to 11 points"),
        ("scale = [1, 3, 2]", "", "must rise"),
        ('scale = ["Good", "good"]', "", "must differ"),
        ('scale = [1, "two"]', "", "all numbers"),
        ('scale = "likert"', "", "scale"),
        (f"{FIVE}\ntolerance = 4", "", "any two ratings would agree"),
        (f"{FIVE}\ntolerance = 2\nmax_fault_rate = 0.01", "", "every answer is right"),
        ('gold = "median"', "", "ordered points"),
        (FIVE, "[thresholds]\nsensitivity = 0.9", "needs the pass/fail scale"),
        ("", '[criteria.one]\nscale = "preference"\n[criteria.two]', "study of its own"),
        ("max_fault_rate = 0.06", "", "max_fault_rate"),
        (
            "",
            '[criteria.a]\n[criteria.b.thresholds]\ndecide_on = "sequential"\nmax_items = 50',
            "all or none",
        ),
        ("dev_share = 1", "", "dev_share"),
    ],
)
def test_protocol_that_cannot_be_carried_out_is_refused(root, keys, tables, cause):
    with pytest.raises(BadInputError, match=cause):
        w.study(root, keys=keys, tables=tables)


def test_criterion_keeps_the_thresholds_that_it_does_not_set(root):
    tables = "[thresholds]\nagreement = 0.9\n[criteria.one.thresholds]\nkappa = 0.8"
    protocol = evalkit.register("s", workspace=w.study(root, labelled=False, tables=tables)).protocol
    thresholds = protocol.criterion("one").thresholds
    assert (thresholds.agreement, thresholds.kappa) == (0.9, 0.8)


def test_judge_that_rates_one_step_high_is_within_tolerance_and_biased(root):
    w.study(root, keys=FIVE, gold=RATINGS)
    result = w.calibrate(root, given({key: min(point + 1, 5) for key, point in RATINGS.items()}))
    judge = result.judges["judge"]
    # Only the eight 5s are exact, and the other 32 are a step high.
    assert (judge.agreement.value, judge.exact.k, judge.bias.value) == (1, 8, pytest.approx(0.8))
    assert (judge.table[0], judge.confusion, result.gold.counts["5"]) == ((0, 8, 0, 0, 0), None, 8)


@pytest.mark.parametrize("label", ["3.5", "6", "pass"])
def test_label_or_verdict_off_the_scale_is_refused_with_its_row(root, label):
    w.study(root, keys=FIVE, labelled=False)
    with pytest.raises(BadInputError, match=r"row 2: .* not on the scale.*Nothing was imported"):
        evalkit.import_labels("s", w.labels({"t000": "4,0", "t001": label}, "a"), workspace=root)
    assert evalkit.study("s", workspace=root).labels.empty
    evalkit.import_labels("s", w.labels(RATINGS), workspace=root)
    with pytest.raises(BadInputError, match=r"row 1: .* not on the scale"):
        w.calibrate(root, given(RATINGS | {"t000": label}))


def test_study_graduates_only_when_every_criterion_has_a_graduate(root):
    wrong = {key: not label for key, label in w.truth().items()}
    result = w.calibrate(
        two_criteria(root), given(RATINGS, criterion="tone") + given(wrong, criterion="right")
    )
    found = result.to_dict()["criteria"]
    assert (found["tone"]["outcome"], found["right"]["outcome"]) == ("graduated", "not_graduated")
    assert (result.outcome, result.exit_code, result.result.passed) == ("not_graduated", 1, False)
    status = evalkit.status(workspace=root).studies["s"]
    assert [one.judges["judge"].standing for one in status.criteria.values()] == [
        "graduated",
        "not_graduated",
    ]
    assert result.items.groupby("criterion").size().to_dict() == {"right": 40, "tone": 40}


@pytest.mark.parametrize(("fields", "cause"), [({"criterion": "tnoe"}, "tnoe"), ({}, "No criterion")])
def test_row_must_name_a_known_criterion(root, fields, cause):
    two_criteria(root)
    with pytest.raises(BadInputError, match=f"row 1: .*{cause}"):
        evalkit.import_labels("s", w.labels({"t000": 1}, **fields), workspace=root)
    with pytest.raises(BadInputError, match="row 1"):
        w.calibrate(root, given(RATINGS, **fields))


def test_one_criterion_without_its_labels_voids_the_study(root):
    w.study(root, labelled=False, tables=CRITERIA)
    evalkit.import_labels("s", w.labels(RATINGS, criterion="tone"), workspace=root)
    result = w.calibrate(root, given(RATINGS, criterion="tone"))
    assert (result.outcome, "on right" in result.details[0]) == ("void", True)
    assert '"value"' not in json.dumps(result.to_dict())


def test_line_that_stops_on_one_criterion_revokes_the_others(root):
    rows = given(RATINGS, criterion="tone") + given(w.truth(), criterion="right")
    odds = [row | {"judge": "check"} | ({"label": 1} if row["criterion"] == "tone" else {}) for row in rows]
    assert w.calibrate(two_criteria(root, keys='verifier = "check"'), rows + odds).outcome == "stop_the_line"
    criteria = evalkit.status(workspace=root).studies["s"].criteria
    assert {one.judges["judge"].standing for one in criteria.values()} == {"revoked"}


def test_recheck_sees_a_shift_that_the_tolerance_would_hide(root):
    def rating(step):
        return lambda prompt: json.dumps({"rating": min(int(shown(prompt).split()[1]) % 5 + 1 + step, 5)})

    with Loopback(rating(0)) as server:
        w.calibrate(w.study(root, keys=FIVE, gold=RATINGS, judges_toml=server.toml("judge")), [])
        server.script = rating(1)
        assert w.calibrate(root, [], recheck=True).judges["judge"].reasons == ("judge_drifted",)


def test_live_judge_serves_one_criterion(root):
    def rate(prompt):
        return json.dumps({"analysis": "-", "reason": "-", "rating": int(shown(prompt).split()[1]) % 5 + 1})

    with Loopback(rate) as server:
        with pytest.raises(BadInputError, match="cannot serve both"):
            w.study(root, labelled=False, tables=CRITERIA, judges_toml=server.toml("judge"))
        two_criteria(root, judges_toml=w.JUDGES + server.toml("live"))
        with pytest.raises(BadInputError, match="No criterion is named"):
            w.calibrate(root, [], judges="live")
        alone = w.calibrate(root, [], judges="live", criterion="tone")
        assert (alone.outcome, list(alone.criteria)) == ("undecided", ["tone"])
        result = w.calibrate(root, given(w.truth(), criterion="right"), judges="judge", criterion="right")
    assert (result.outcome, result.criteria["tone"].judges["live"].exact.k) == ("graduated", 40)


def test_model_annotator_labels_every_criterion(root):
    def answer(prompt):
        return json.dumps({"reason": "-"} | ({"rating": 2} if '"rating"' in prompt else {"pass": True}))

    with Loopback(answer) as server:
        model = f'kind = "model", provider = "openai", model = "m", base_url = "{server.base_url()}"'
        annotators = f'a = {{ {model}, api_key_env = "" }}'
        w.study(root, rows=w.items(3), labelled=False, tables=CRITERIA, annotators=annotators)
        done = evalkit.annotate("s", annotator="a", workspace=root)
    assert (done.labelled, done.usage.calls) == (3, 6)
    assert evalkit.study("s", workspace=root).gold.gold.tolist() == [2, 2, 2, True, True, True]


def test_preference_that_changes_with_the_order_is_a_tie(root):
    gold = {key: "a" if label else "b" for key, label in w.truth().items()}
    w.study(root, keys='scale = "preference"', rows=PAIRS, gold=gold)
    with pytest.raises(BadInputError, match="one order only"):
        w.calibrate(root, given(gold, order="ab"))
    swayed = gold | {"t000": "b", "t002": "b"}
    judge = w.calibrate(root, given(gold, order="ab") + given(swayed, order="ba")).judges["judge"]
    assert (judge.position_consistency.k, judge.agreement.k, judge.wrong[0].label) == (38, 38, "tie")
    assert (judge.longer_wins.k, judge.longer_wins.n) == (20, 38)


def test_preference_needs_both_outputs_and_other_studies_drop_them(root):
    with pytest.raises(BadInputError, match="needs output_a"):
        w.study(root, keys='scale = "preference"')
    w.study(root, "plain", labelled=False)
    assert evalkit.pack("plain", [PAIRS[0] | {"task_id": "x"}], workspace=root).dropped_columns == (
        "output_a",
        "output_b",
    )


def test_wide_table_has_a_column_for_each_annotator(root):
    w.study(root, labelled=False)
    rows = [{"id": "t000", "note": "x", "A": "pass", "b": "fail"}, {"id": "t001", "A": "", "b": "fail"}]
    with pytest.raises(BadInputError, match='"c" holds labels'):
        evalkit.import_labels("s", [row | {"c": "Yes"} for row in rows], workspace=root)
    assert evalkit.import_labels("s", rows, workspace=root).added == 3
    labels = evalkit.study("s", workspace=root).labels
    assert sorted(zip(labels.task_id, labels.annotator, labels.label, strict=True)) == [
        ("t000", "a", True),
        ("t000", "b", False),
        ("t001", "b", False),
    ]


def test_models_cannot_outvote_a_person_and_a_resolution_wins(root):
    w.study(root, labelled=False, keys='gold = "majority"', annotators=w.MODELS + '\np = { kind = "human" }')
    evalkit.import_labels("s", w.labels({"t000": True}) + w.labels({"t000": False}, "p"), workspace=root)
    assert evalkit.study("s", workspace=root).gold.gold[0] is False
    evalkit.import_labels("s", w.labels({"t000": True}, "p", rationale="r"), resolutions=True, workspace=root)
    assert evalkit.study("s", workspace=root).gold.gold[0] is True
