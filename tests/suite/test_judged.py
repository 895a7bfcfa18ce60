"""A judge that is shown what it was calibrated on, rolls once, and is watched for drift."""

import random
import shutil

import pytest
import workspaces as w
from loopback import Error, choice, shown, verdict
from suites import decided, publish, run

import evalkit
from evalkit import BadInputError

TRANSCRIPT = [{"role": "tool", "content": "The order was shipped."}]
NINE_IN_TEN = {f"t{i:03}": i % 10 > 0 for i in range(100)}
PYTHON_JUDGE = '[judge]\nprovider = "python"\nmodel = "rules"\nfunction = "my_judge:grade"\n'
# Its behaviour can change with no change of source, as a model's can behind its name.
MY_JUDGE = """
import os, random

def grade(item):
    word, number = item.output.split()[:2]
    right = int(number) % 10 > 0 if word == "answer" else word == "right"
    return bool(os.environ.get("EVALKIT_TEST_LENIENT")) or right != (random.random() < NOISE)

NOISE = 0.0
"""


def test_judge_sees_transcript_and_workspace_which_are_hashed_apart_and_not_stored(judged, server, tmp_path):
    root = judged(study={"rows": w.items(transcript=TRANSCRIPT)})
    bare = w.gate(root, w.outputs(20))
    assert decided(bare) == ("warn", "judge_view_differs", "no_baseline")
    context = {"transcript": [{"role": "tool", "content": "CANARY-1"}], "workspace": {"a.py": "CANARY-2"}}
    given = [row | context for row in w.outputs(20, wrong=[0])]
    gate = w.gate(root, given, junit=root / "junit.xml", summary=root / "summary.md")
    assert decided(gate) == ("pass", "no_baseline")
    assert all(marker in server.requests[-1].prompt for marker in ("CANARY-1", "CANARY-2"))
    assert gate.cases[1].sha256 == bare.cases[1].sha256
    assert evalkit.compare("q", w.outputs(20), given, workspace=root).usage_b.cached == 20
    assert w.files_holding("CANARY", tmp_path) == []


def test_missing_input_is_only_a_note(judged):
    root = w.suite(
        judged(), [{"case_id": f"c{i:03}"} for i in range(20)], scorer="llm_judge", judge="judge", study="s"
    )
    gate = w.gate(root, w.outputs(20), strict=True)
    assert (decided(gate), gate.exit_code) == (("pass", "judge_view_differs", "no_baseline"), 0)


def labelled(given, label):
    return [row | {"label": label} for row in given]


@pytest.fixture
def recorded(root):
    w.calibrate(w.study(root))
    return w.suite(root, w.cases(20), scorer="llm_judge", judge="judge", study="s")


def test_first_recorded_verdict_on_a_case_and_output_stands(recorded):
    given = w.outputs(20)
    assert w.gate(recorded, given, verdicts=labelled(given, "fail")).verdict == "fail"
    shutil.rmtree(recorded / ".evalkit")
    again = w.gate(recorded, given, verdicts=labelled(given, "pass"))
    assert (again.verdict, again.judge.verdicts_differed) == ("fail", 20)
    assert "20 recorded verdicts differed" in w.cli(recorded, "show", again.id).out
    publish(recorded, None, '[checks.a]\nscorer = "llm_judge"', judge="judge", study="s")
    assert w.gate(recorded, given, verdicts=labelled(given, "pass")).verdict == "fail"
    for other in (w.outputs(20, wrong=range(20)), [row | {"transcript": TRANSCRIPT} for row in given]):
        assert w.gate(recorded, other, verdicts=labelled(other, "pass")).verdict == "pass"


@pytest.mark.parametrize("labels", [("fail", "pass"), ("pass", "fail")])
def test_of_two_branches_first_verdicts_the_fail_stands(recorded, tmp_path, labels):
    branch, given = shutil.copytree(recorded, tmp_path / "branch"), w.outputs(20)
    for place, label in zip((recorded, branch), labels, strict=True):
        evalkit.compare("q", given, given, verdicts_a=labelled(given, label), workspace=place)
    shutil.copytree(branch / "reports", recorded / "reports", dirs_exist_ok=True)
    assert w.gate(recorded, given, verdicts=labelled(given, "pass")).pass_rate.k == 0


def table_of(n, **columns):
    """One file of outputs, in which every second one is good."""
    rows = [{"input": f"task {i}", "output": f"answer {i}", "good": i % 2 == 0} for i in range(n)]
    return [
        row | {name: row["good"] if cell is None else cell for name, cell in columns.items()} for row in rows
    ]


@pytest.mark.parametrize("person", ["label", "good"])
@pytest.mark.parametrize("own", [{}, {"gpt": ""}])
def test_peoples_labels_are_not_taken_for_the_verdicts_of_a_judge_whose_column_is_gone(tmp_path, person, own):
    start = w.write_rows(tmp_path / "q.jsonl", table_of(60, gpt=None, **{person: None}))
    assert w.cli(tmp_path, "init", "evals", "--table", start, "--people", person, "--judges", "gpt").code == 0
    root = tmp_path / "evals"
    later = [row | {"output": f"new {row['output']}"} for row in table_of(60, label="pass", **own)]
    with pytest.raises(BadInputError, match="no verdicts from the judge gpt"):
        w.gate(root, later, verdicts=later)
    assert not w.records(root, "gate")
    assert w.gate(root, later, verdicts=[row | {"gpt": "fail"} for row in later]).pass_rate.k == 0
    for n, (named, columns) in enumerate((({"judge": "gpt"}, None), ({}, {"label": "label"}))):
        given = [row | named | {"output": f"{n} {row['output']}"} for row in later]
        assert w.gate(root, given, verdicts=given, columns=columns).pass_rate.k == 60


def test_person_called_label_is_not_taken_for_the_judge_before_there_is_a_baseline(root):
    w.study(root, annotators='label = { kind = "human" }', keys="labels_per_item = 1", labelled=False)
    w.suite(root, w.cases(2), scorer="llm_judge", judge="judge", study="s")
    with pytest.raises(BadInputError, match="seems to hold people's labels"):
        run(root, w.outputs(2), verdicts=labelled(w.outputs(2), "pass"))


def test_other_pass_labels_make_the_baseline_incomparable(root):
    gold = {f"t{i:03}": ("helped", "partly", "refused")[i % 3] for i in range(45)}
    w.study(
        root, rows=w.items(45), gold=gold, keys='scale = ["helped", "partly", "refused"]\nordered = false'
    )
    w.calibrate(root, [{"task_id": key, "judge": "judge", "label": label} for key, label in gold.items()])
    keys, given = {"scorer": "llm_judge", "judge": "judge", "study": "s"}, w.outputs(4)
    w.pinned(
        w.suite(root, w.cases(4), pass_labels=["helped"], **keys), given, verdicts=labelled(given, "helped")
    )
    w.suite(root, w.cases(4), pass_labels=["helped", "partly"], **keys)
    worse = w.outputs(4, wrong=range(4))
    assert decided(w.gate(root, worse, verdicts=labelled(worse, "partly"))) == ("fail", "baseline_unusable")


def test_corrected_rate_is_of_the_cases_that_were_judged(root):
    w.calibrate(w.study(root), w.verdicts(w.truth(), wrong=["t000", "t001"]))
    w.suite(root, scorer="llm_judge", judge="judge", study="s", max_error_rate=0.5)
    given = w.outputs(80, wrong=range(20))
    gate = w.gate(root, given, verdicts=[row | {"label": "right" in row["output"]} for row in given])
    # Sensitivity and specificity are 19 of 20, and the judge passed 60 of 80.
    assert (gate.corrected_pass_rate.value, gate.corrected_pass_rate.n) == (pytest.approx(0.7 / 0.9), 80)
    assert "without regard to the judge's verdict" in gate.corrected_pass_rate_note
    assert w.gate(root, given).corrected_pass_rate is None


def test_corrected_rate_is_withheld_when_no_true_rate_fits_the_study(root):
    # Half of the items were picked as the judge's passes, so its sensitivity seems to be 20 of 22.
    gold = {key: passed or key in ("t001", "t003") for key, passed in w.truth().items()}
    w.calibrate(w.study(root, gold=gold))
    w.suite(root, scorer="llm_judge", judge="judge", study="s")
    given = w.outputs(wrong=range(5))
    gate = w.gate(root, given, verdicts=[row | {"label": "right" in row["output"]} for row in given])
    assert gate.corrected_pass_rate is None
    assert "Withheld: the judge passed 95.0%" in w.cli(root, "show", gate.id).out


@pytest.fixture
def watched(root):
    """A python judge, calibrated on a study with 90% passes."""
    (root / "my_judge.py").write_text(MY_JUDGE)
    w.study(root, rows=w.items(100), gold=NINE_IN_TEN, judges_toml=PYTHON_JUDGE)
    assert evalkit.calibrate("s", notebook=False, workspace=root).outcome == "graduated"
    return w.suite(
        root, w.cases(30), scorer="llm_judge", judge="judge", study="s", drift_items=20, budget_usd=0.0
    )


def test_judge_that_turns_lenient_fails_the_next_gate_and_loses_its_standing(watched, monkeypatch):
    assert decided(w.gate(watched, w.outputs(30))) == ("pass", "no_baseline")
    monkeypatch.setenv("EVALKIT_TEST_LENIENT", "1")
    gate = w.gate(watched, w.outputs(30, wrong=range(30)))
    assert (decided(gate), gate.judge.drift.wrong_now) == (("fail", "judge_drifted", "no_baseline"), 10)
    assert "evalkit calibrate s --judge judge --recheck" in w.cli(watched, "show", gate.id).out
    evalkit.override(gate.id, reason="Read them.", key=w.admin_key(watched), workspace=watched)
    assert [w.gate(watched, w.outputs(30, wrong=range(n))).exit_code for n in (30, 29)] == [0, 1]
    evalkit.calibrate("s", judges=["judge"], recheck=True, notebook=False, workspace=watched)
    monkeypatch.delenv("EVALKIT_TEST_LENIENT")
    assert "judge_below_target" in w.gate(watched, w.outputs(30)).reasons


def test_verdicts_cached_since_the_judge_was_last_steady_are_not_trusted(watched, monkeypatch):
    w.gate(watched, w.outputs(30))
    monkeypatch.setenv("EVALKIT_TEST_LENIENT", "1")
    bad = w.outputs(30, wrong=range(30))
    assert run(watched, bad).pass_rate.k == 30
    # CI keeps the cache, and throws the gate's record away.
    shutil.rmtree(watched / "reports" / w.gate(watched, bad).id)
    monkeypatch.delenv("EVALKIT_TEST_LENIENT")
    assert w.gate(watched, bad).pass_rate.k == 0


def test_drift_that_one_suite_found_taints_what_is_cached_until_the_judge_recovers(watched, monkeypatch):
    w.write_suite(watched, "other", scorer="llm_judge", judge="judge", study="s", drift_items=20)
    evalkit.publish("other", w.cases(30), workspace=watched)
    monkeypatch.setenv("EVALKIT_TEST_LENIENT", "1")
    evalkit.gate("other", w.outputs(30), subject="agent", notebook=False, workspace=watched)
    run(watched, bad := w.outputs(30, wrong=range(30)))
    monkeypatch.delenv("EVALKIT_TEST_LENIENT")
    assert w.gate(watched, bad).pass_rate.k == 0
    assert w.gate(watched, bad).usage.cached == 30


def test_new_study_does_not_revive_what_was_cached_before_a_recheck_found_drift(watched, monkeypatch):
    monkeypatch.setenv("EVALKIT_TEST_LENIENT", "1")
    run(watched, bad := w.outputs(30, wrong=range(30)))
    kept = (watched / ".evalkit/verdicts.sqlite").read_bytes()
    evalkit.calibrate("s", recheck=True, notebook=False, workspace=watched)
    monkeypatch.delenv("EVALKIT_TEST_LENIENT")
    rows = w.items(100, reference="new")
    w.study(watched, "new", rows=rows, gold=NINE_IN_TEN, judges_toml=PYTHON_JUDGE)
    evalkit.calibrate("new", notebook=False, workspace=watched)
    (watched / ".evalkit/verdicts.sqlite").write_bytes(kept)  # Another machine's cache.
    gate = w.gate(w.suite(watched, w.cases(30), scorer="llm_judge", judge="judge", study="new"), bad)
    assert (gate.pass_rate.k, gate.pass_rate.n) == (0, 30)


def test_too_few_drift_items_to_find_any_drift_do_not_pass(watched):
    w.suite(watched, w.cases(30), scorer="llm_judge", judge="judge", study="s", drift_items=2)
    assert decided(w.gate(watched, w.outputs(30))) == ("fail", "drift_unchecked", "no_baseline")


def test_judge_that_changes_three_answers_in_a_hundred_raises_no_alarm(watched, monkeypatch):
    w.gate(watched, w.outputs(30))
    monkeypatch.setattr("my_judge.NOISE", 0.03)
    random.seed(1)
    drifts = [w.gate(watched, w.outputs(30)).judge.drift for _ in range(10)]
    assert any(drift.wrong_now for drift in drifts)
    assert all(drift.steady for drift in drifts)


def test_drift_items_count_towards_the_budget_and_an_outage_does_not_pass(judged, server):
    prices = {"input_price": 0.0, "output_price": 10.0, "max_tokens": 1000}
    root = judged(judge=prices, drift_items=20, budget_usd=0.3)
    gate = w.gate(root, w.outputs(20))
    assert ("budget_blocked" in gate.reasons, gate.judge.worst_case_usd, server.calls) == (
        True,
        pytest.approx(0.4),
        0,
    )
    run(root, w.outputs(20))
    assert w.gate(root, w.outputs(20)).judge_calls == 20
    server.script = lambda prompt: Error(400)
    assert decided(w.gate(root, w.outputs(20))) == ("fail", "drift_unchecked", "no_baseline")


def test_calibration_expires_until_a_full_recheck(watched):
    def gate_allowing(seconds):
        keys = {
            "scorer": "llm_judge",
            "judge": "judge",
            "study": "s",
            "max_calibration_days": seconds / 86_400,
        }
        return w.gate(publish(watched, None, **keys), w.outputs(30))

    assert gate_allowing(3600).verdict == "pass"
    expired = gate_allowing(1e-3)
    assert decided(expired) == ("fail", "calibration_expired", "no_baseline")
    assert "undefined: the judge was not asked" in w.cli(watched, "show", expired.id).out
    evalkit.calibrate("s", notebook=False, workspace=watched)
    assert gate_allowing(3600).judge.checked_at == expired.judge.checked_at
    recheck = evalkit.calibrate("s", recheck=True, notebook=False, workspace=watched)
    assert gate_allowing(3600).judge.checked_at == recheck.at


def graded_study(root, shift):
    gold = {f"t{i:03}": 1 + i % 5 for i in range(50)}
    w.study(root, rows=w.items(50), gold=gold, keys="scale = [1, 2, 3, 4, 5]")
    given = [
        {"task_id": key, "judge": "judge", "label": min(point + shift, 5)} for key, point in gold.items()
    ]
    assert w.calibrate(root, given).outcome == "graduated"
    return lambda rating: w.suite(root, w.cases(4), scorer="llm_judge", judge="judge", study="s", **rating)


def test_graded_judge_passes_from_min_rating_up_and_lowering_that_is_a_weakening(root):
    suite = graded_study(root, shift=0)
    w.commit(suite({"min_rating": 4}))
    rated = [row | {"label": i + 2} for i, row in enumerate(w.outputs(4))]
    gate = w.gate(root, w.outputs(4), verdicts=rated)
    assert [(case.outcome, case.score) for case in gate.cases] == [
        ("fail", 0.25),
        ("fail", 0.5),
        ("pass", 0.75),
        ("pass", 1),
    ]
    for rating, weakenings in ((5, 0), (3, 1)):
        gate = w.gate(suite({"min_rating": rating}), w.outputs(4), verdicts=rated, base="HEAD")
        assert len(gate.base.weakenings) == weakenings
    for off in ({"min_rating": 6}, {"min_rating": 3.5}, {"min_rating": 1}, {}):
        with pytest.raises(BadInputError, match=r'key "min_rating".*2, 3, 4, 5'):
            suite(off)


def test_judge_that_rates_one_step_high_graduates_but_cannot_gate(root):
    graded_study(root, shift=1)({"min_rating": 4})
    gate = w.gate(root, w.outputs(4), verdicts=labelled(w.outputs(4), 5))
    assert decided(gate) == ("fail", "judge_below_target", "no_baseline")


def test_only_a_preference_study_vouches_for_pairwise(judged, server):
    root = judged()
    server.script = lambda prompt: (
        verdict(True)
        if "<first-output" not in prompt
        else choice("first" if shown(prompt, "first-output").startswith("right") else "second")
    )

    def compared():
        result = evalkit.compare("q", w.outputs(20), w.outputs(20, wrong=[1]), pairwise=True, workspace=root)
        return result.pairwise.standing, "no study shows" in w.cli(root, "show", result.id).out

    assert compared() == ("uncalibrated", True)
    sides = [("right", "wrong"), ("wrong", "right")]
    pairs = [
        {"task_id": f"p{i}", "output_a": f"{sides[i % 2][0]} {i}", "output_b": f"{sides[i % 2][1]} {i}"}
        for i in range(40)
    ]
    gold = {f"p{i}": "ab"[i % 2] for i in range(40)}
    w.study(root, "p", rows=pairs, gold=gold, keys='scale = "preference"', judges_toml=server.toml("judge"))
    evalkit.calibrate("p", notebook=False, workspace=root)
    with pytest.raises(BadInputError, match="cannot pass or fail one output"):
        w.suite(root, w.cases(20), scorer="llm_judge", judge="judge", study="p")
    w.suite(root, w.cases(20), judge="judge", study="p")
    assert compared() == ("graduated", False)


def test_edited_or_removed_first_verdicts_are_damage(recorded):
    given = w.outputs(20)
    path = (
        recorded / "reports" / w.gate(recorded, given, verdicts=labelled(given, "fail")).id / "verdicts.jsonl"
    )
    for harm in (lambda: w.edit(path, '"code": 0', '"code": 1'), path.unlink):
        harm()
        with pytest.raises(evalkit.DamagedEvidenceError, match=r"verdicts\.jsonl"):
            w.gate(recorded, given, verdicts=labelled(given, "pass"))
