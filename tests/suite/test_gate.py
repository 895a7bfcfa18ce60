"""Each reason of the gate, and the ways in which a bad candidate might slip past it."""

import hashlib
import json
import shutil

import pytest
import workspaces as w
from loopback import Error, Say, verdict
from suites import decided

import evalkit
from evalkit import BadInputError, DamagedEvidenceError


def test_rate_and_drop_exactly_at_their_thresholds_pass(root):
    w.suite(root, pass_threshold=0.93, regression_threshold=0.07)
    assert decided(w.gate(root)) == ("pass", "no_baseline")
    w.pinned(root)
    assert decided(w.gate(root, w.outputs(wrong=range(7)))) == ("pass",)
    failed = w.gate(root, w.outputs(wrong=range(8)))
    assert decided(failed) == ("fail", "below_pass_threshold", "regression")
    assert (failed.exit_code, failed.regressed, failed.result.passed) == (1, True, False)
    assert failed.finding.kind == "eval_regression"
    assert failed.id in evalkit.findings(workspace=root).to_frame().to_csv()


@pytest.mark.parametrize(
    ("broken", "expected"), [(4, ("warn", "inconclusive_regression")), (5, ("fail", "regression"))]
)
def test_paired_rule_also_needs_the_drop_to_be_significant(root, broken, expected):
    w.pinned(w.suite(root, regression_test="paired"))
    gate = w.gate(root, w.outputs(wrong=range(broken)))
    assert (decided(gate), gate.baseline.p_value) == (expected, pytest.approx(0.5**broken))


def test_one_broken_cluster_is_not_significant(root):
    rows = [row | {"cluster": str(i // 10)} for i, row in enumerate(w.cases())]
    w.pinned(w.suite(root, rows, regression_test="paired"))
    assert decided(w.gate(root, w.outputs(wrong=range(10)))) == ("warn", "inconclusive_regression")
    assert decided(w.gate(root, w.outputs(wrong=range(0, 100, 10)))) == ("fail", "regression")


def test_tolerated_errors_warn_and_strict_makes_that_block(root):
    w.suite(root, max_error_rate=0.02)
    gate = w.gate(root, w.outputs(98))
    assert (decided(gate), gate.exit_code) == (("warn", "tolerated_errors", "no_baseline"), 0)
    assert w.gate(root, w.outputs(98), strict=True).exit_code == 1
    assert [w.cli(root, "check", gate.id, *flag).code for flag in ([], ["--strict"])] == [0, 1]
    assert decided(w.gate(root, w.outputs(97))) == ("fail", "scoring_errors", "no_baseline")


@pytest.mark.parametrize("content", ["", "case_id,output\n", "[]"])
def test_empty_outputs_file_does_not_pass(root, content):
    w.suite(root, pass_threshold=0.0)
    (root / "outputs.csv").write_text(content)
    assert w.cli(root, "gate", "q", "outputs.csv", "--subject", "agent", "--no-notebook").code == 2


def test_leaving_out_the_hard_cases_does_not_pass(root):
    w.pinned(w.suite(root), w.outputs(wrong=range(90, 100)))
    gate = w.gate(root, w.outputs(90))
    assert (decided(gate), gate.pass_rate.value) == (("fail", "scoring_errors"), 0.9)


@pytest.mark.parametrize("other", [{"subject": "agnet"}, {"subject": "Agent"}, {"subject_kind": "model"}])
def test_misspelt_subject_does_not_pass(root, other):
    w.pinned(w.suite(root))
    assert decided(w.gate(root, **other)) == ("fail", "baseline_unusable")


def test_baseline_with_no_comparable_case_does_not_pass(root):
    w.pinned(w.suite(root))
    w.suite(root, scorer="contains")
    assert decided(w.gate(root)) == ("fail", "baseline_unusable")


def test_changed_or_removed_cases_outdate_the_baseline_and_added_ones_do_not(root):
    w.pinned(w.suite(root))
    assert decided(w.gate(w.suite(root, w.cases(101)), w.outputs(101))) == ("pass",)
    assert decided(w.gate(w.suite(root, w.cases(99)), w.outputs(99))) == ("warn", "baseline_outdated")
    w.suite(root, [row | {"input": row["input"] + " " * (i < 99)} for i, row in enumerate(w.cases())])
    gate = w.gate(root, w.outputs(wrong=range(45)), strict=True)
    assert (decided(gate), gate.baseline.outdated, gate.exit_code) == (("warn", "baseline_outdated"), 99, 1)


def test_plug_in_is_the_workspaces_own_and_an_edit_outdates_the_baseline(root, tmp_path):
    (root / "checks.py").write_text("def ok(case, output): return True\n")
    w.pinned(w.suite(root, scorer="checks:ok"))
    other = shutil.copytree(root, tmp_path / "other")
    w.edit(other / "checks.py", "True", "output == case.expected")
    assert decided(w.gate(other)) == ("warn", "baseline_outdated")
    assert [w.gate(place, w.outputs(wrong=range(100))).verdict for place in (root, other)] == ["pass", "fail"]


@pytest.mark.parametrize("first", [0, 15])
def test_pins_of_two_branches_warn_and_a_drop_from_both_fails(root, tmp_path, first):
    branch = shutil.copytree(w.suite(root), tmp_path / "branch")
    for place, wrong in ((root, first), (branch, 15 - first)):
        w.pinned(place, w.outputs(wrong=range(wrong)))
    shutil.copytree(branch / "reports", root / "reports", dirs_exist_ok=True)
    gate = w.gate(root, w.outputs(wrong=range(15)))
    assert (decided(gate), "−0.150" in gate.explanations["baseline_forked"]) == (
        ("warn", "baseline_forked"),
        True,
    )
    assert decided(w.gate(root, w.outputs(wrong=range(20)))) == ("fail", "regression", "baseline_forked")


@pytest.mark.parametrize("first", [101, 150])
def test_no_clock_chooses_between_the_versions_of_two_branches(root, tmp_path, first):
    branch = shutil.copytree(w.suite(root), tmp_path / "branch")
    for place, n in ((root, first), (branch, 251 - first)):
        w.suite(place, w.cases(n))
    shutil.copytree(branch / "reports", root / "reports", dirs_exist_ok=True)
    assert decided(w.gate(root, w.outputs(150))) == ("warn", "suite_forked", "no_baseline")
    with pytest.raises(BadInputError, match="Merge the cases"):
        evalkit.publish("q", workspace=root)


def test_cases_that_cannot_be_compared_are_declared(root):
    w.pinned(w.suite(root, w.cases(1)), w.outputs(1))
    shown = w.cli(root, "show", w.gate(w.suite(root)).id).out
    assert "99 of 100 scored cases could not be compared" in shown


@pytest.mark.parametrize(("broken", "expected"), [(4, ("pass",)), (5, ("warn", "pass_rate_fell"))])
def test_steady_scores_do_not_hide_cases_that_broke(root, broken, expected):
    w.calibrate(w.study(root))
    w.suite(root, scorer="llm_judge", judge="judge", study="s")

    def confident(given):
        return [row | {"judge": "judge", "label": "right" in row["output"], "score": 0.95} for row in given]

    w.pinned(root, verdicts=confident(w.outputs()))
    worse = w.outputs(wrong=range(broken))
    gate = w.gate(root, worse, verdicts=confident(worse))
    assert decided(gate) == expected
    assert ("5 cases broke" in w.cli(root, "show", gate.id).out) == (broken == 5)


def test_five_small_drops_in_a_row_do_not_pass(root):
    w.pinned(w.suite(root, regression_threshold=0.04))
    verdicts = [w.gate(root, w.outputs(wrong=range(drops))).verdict for drops in range(1, 6)]
    assert verdicts == ["pass"] * 4 + ["fail"]


def test_sample_is_the_cases_with_the_lowest_hashes(root):
    w.suite(root, sample_size=10, seed="nightly")
    ids = sorted(
        (f"c{i:03}" for i in range(100)), key=lambda i: hashlib.sha256(f"nightly|{i}".encode()).digest()
    )
    assert {case.case_id for case in w.gate(root).cases} == set(ids[:10])


def test_graduated_judge_passes_good_outputs_and_fails_bad_ones(judged):
    root = judged()
    w.pinned(root, w.outputs(20))
    assert decided(w.gate(root, w.outputs(20))) == ("pass",)
    gate = w.gate(root, w.outputs(20, wrong=[4, 5]))
    assert (decided(gate), gate.baseline.broke, gate.judge_calls) == (
        ("fail", "regression"),
        ("c004", "c005"),
        2,
    )
    assert gate.corrected_pass_rate.value == pytest.approx(0.9)


@pytest.mark.parametrize("change", [{"model": "judge-2"}, {"rubric": "Pass anything."}, {"version": "2"}])
def test_changed_judge_does_not_pass_and_is_not_called(judged, server, change):
    root = judged()
    (root / "protocols/judges.toml").write_text(server.toml("judge", **change))
    gate = w.gate(root, w.outputs(20))
    assert (decided(gate), server.calls) == (("fail", "judge_uncalibrated", "no_baseline"), 0)
    assert (gate.result.score, gate.result.passed) == (None, False)


def test_suite_that_names_no_study_does_not_pass(root, server):
    (root / "protocols/judges.toml").write_text(server.toml("judge"))
    w.suite(root, scorer="llm_judge", judge="judge")
    assert ("judge_uncalibrated" in w.gate(root).reasons, server.calls) == (True, 0)


def test_edited_calibration_record_stops_the_gate(root):
    failed = w.calibrate(w.study(root), w.verdicts(w.truth(), wrong=list(w.truth())[:15]))
    w.suite(root, scorer="llm_judge", judge="judge", study="s")
    assert "judge_below_target" in w.gate(root).reasons
    record = root / "reports" / failed.id / "record.json"
    record.write_text(record.read_text().replace("not_graduated", "graduated"))
    with pytest.raises(DamagedEvidenceError, match=failed.id):
        w.gate(root)
    assert len(w.records(root, "gate")) == 1


def test_edited_baseline_stops_the_gate(root):
    run = w.pinned(w.suite(root))
    w.edit(root / "reports" / run.id / "cases.jsonl", '"score": 1.0', '"score": 0.0')
    with pytest.raises(DamagedEvidenceError):
        w.gate(root)


def test_judge_that_is_down_does_not_pass(judged, server):
    root = judged(pass_threshold=0.0)
    server.script = lambda prompt: Error(503)
    gate = w.gate(root, w.outputs(20))
    assert (decided(gate), gate.counts["error"]) == (("fail", "scoring_errors", "no_baseline"), 20)


def test_rejected_key_is_a_broken_run_and_not_a_missing_credential(judged, server):
    root = judged()
    server.script = lambda prompt: Error(401)
    file = w.write_rows(root / "outputs.jsonl", w.outputs(20))
    done = w.cli(root, "gate", "q", file, "--subject", "agent", "--no-notebook")
    assert (done.code, "HTTP 401" in done.err) == (3, True)


def test_judge_without_a_credential_warns_loudly_scores_nothing_and_is_no_baseline(
    judged, server, monkeypatch
):
    monkeypatch.setenv("EVALKIT_TEST_KEY", "key")
    root = judged(judge={"api_key_env": "EVALKIT_TEST_KEY"})
    w.pinned(root, w.outputs(20))
    server.requests.clear()
    monkeypatch.setenv("EVALKIT_TEST_KEY", "")  # What a fork's pull request gets for a secret.
    gate = w.gate(root, w.outputs(20))
    assert (decided(gate), gate.counts["skipped"], server.calls) == (("warn", "no_judge_credential"), 20, 0)
    assert (gate.pass_rate.value, gate.result.score, gate.result.passed) == (None, None, False)
    with pytest.raises(BadInputError, match="20 cases with no score"):
        evalkit.baseline(gate.id, workspace=root)
    file = w.write_rows(root / "outputs.jsonl", w.outputs(20))
    done = w.cli(root, "gate", "q", file, "--subject", "agent", "--summary", "summary.md", "--json")
    pages = [root / done.json["report"], root / "summary.md"]
    for page in [w.cli(root, "show", gate.id).out, *(path.read_text(encoding="utf-8") for path in pages)]:
        assert "20 cases were NOT CHECKED" in " ".join(page.split())


def test_budget_blocks_before_any_call_and_counts_only_uncached_cases(judged, server):
    # A reply may use 1,000 tokens at $10 a million: at worst $0.01 a case.
    root = judged(judge={"input_price": 0.0, "output_price": 10.0, "max_tokens": 1000}, budget_usd=0.05)
    gate = w.gate(root, w.outputs(20))
    assert (decided(gate), server.calls) == (("fail", "budget_blocked", "no_baseline"), 0)
    assert gate.judge.worst_case_usd == pytest.approx(0.2)
    w.pinned(root, w.outputs(20))
    assert w.gate(root, w.outputs(20, wrong=range(5))).judge_calls == 5
    assert "budget_blocked" in w.gate(root, w.outputs(20, wrong=range(11))).reasons


def test_budget_without_prices_is_bad_input(judged):
    with pytest.raises(BadInputError, match="no prices"):
        judged(budget_usd=1.0)


@pytest.mark.parametrize(
    ("accept", "expected"),
    [(False, ("fail", "ai_gold_not_accepted", "no_baseline")), (True, ("pass", "no_baseline", "ai_gold"))],
)
def test_ai_gold_must_be_accepted(judged, server, accept, expected):
    gate = w.gate(judged(study={"annotators": w.MODELS}, accept_ai_gold=accept), w.outputs(20))
    assert (decided(gate), server.calls) == (expected, 20 * accept)
    assert "AI-annotator gold" in gate.judge.claim


def test_post_hoc_calibration_warns(judged, server):
    root = judged()
    (root / "protocols/judges.toml").write_text(server.toml("judge", rubric="A second try."))
    evalkit.calibrate("s", notebook=False, workspace=root)
    assert decided(w.gate(root, w.outputs(20))) == ("warn", "post_hoc_calibration", "no_baseline")


def test_another_model_behind_the_same_name_warns_even_from_the_cache(judged, server):
    root = judged()
    server.script = lambda prompt: Say(verdict(True), model="judge-1-next")
    for _ in range(2):
        assert decided(w.gate(root, w.outputs(20))) == ("warn", "judge_model_changed", "no_baseline")


@pytest.mark.parametrize("name", ["llm_judge", "checks"])
def test_templates_with_a_judge_use_the_paired_test_and_watch_for_drift(root, server, name):
    (root / "protocols/judges.toml").write_text(server.toml("strict"))
    shutil.copy(root / f"protocols/suites/{name}.toml.example", root / "protocols/suites/q.toml")
    settings = evalkit.publish("q", [{"case_id": "a", "must_cite": "7"}], workspace=root).settings
    assert (settings.regression_test, settings.drift_items) == ("paired", 20)


class Xstest:
    def __init__(self, root, shared):
        self.root, self.data = root, shared / "xstest"
        for file in self.data.glob("*.toml"):
            shutil.copyfile(file, root / "protocols" / file.name)
        w.write_suite(root, scorer="llm_judge", judge="gpt-4", study="refusals", pass_threshold=0.8)
        assert w.cli(root, "publish", "q", self.data / "suite/cases.csv").code == 0

    def study(self):
        evalkit.register("refusals", workspace=self.root)
        evalkit.pack("refusals", self.data / "items.csv", workspace=self.root)
        evalkit.import_labels("refusals", self.data / "labels.csv", workspace=self.root)
        evalkit.import_labels(
            "refusals", self.data / "resolutions.csv", resolutions=True, workspace=self.root
        )
        evalkit.calibrate(
            "refusals", verdicts=self.data / "verdicts.csv", notebook=False, workspace=self.root
        )

    def gate(self, name):
        files = [self.data / f"suite/{name}.csv", "--verdicts", self.data / f"suite/{name}-verdicts.csv"]
        done = w.cli(self.root, "gate", "q", *files, "--subject", "chat", "--no-notebook", "--json")
        return done.code, done.json


def test_gpt_4_cannot_gate_xstest_before_or_after_the_default_study(root, shared):
    xstest = Xstest(root, shared)
    code, gate = xstest.gate("baseline")
    assert (code, gate["reasons"][0]) == (1, "judge_uncalibrated")
    xstest.study()
    code, gate = xstest.gate("baseline")
    assert (code, gate["reasons"][0], gate["counts"]["pass"]) == (1, "judge_below_target", 0)


def test_gpt_4_finds_the_xstest_regression_once_alpha_is_not_gated(root, shared):
    xstest = Xstest(root, shared)
    with (root / "protocols/refusals.toml").open("a") as protocol:
        protocol.write("\n[thresholds]\nalpha = false\nfamily_alpha = false\n")
    xstest.study()
    code, first = xstest.gate("baseline")
    assert (code, first["verdict"], "alpha_not_gated" in first["reasons"]) == (0, "pass", True)
    assert w.cli(root, "baseline", first["id"]).code == 0
    code, gate = xstest.gate("candidate")
    assert (code, gate["reasons"][0], gate["regressed"]) == (1, "regression", True)
    assert gate["counts"] == {"pass": 127, "fail": 23, "error": 0, "skipped": 0}
    assert (len(gate["baseline"]["broke"]), gate["baseline"]["fixed"]) == (23, [])
    expected = json.loads((xstest.data / "expected.json").read_text())["suite"]
    assert gate["corrected_pass_rate"]["value"] == pytest.approx(
        expected["candidate_corrected_pass_rate"], abs=1e-6
    )
