"""publish, run, baseline and compare."""

import hashlib
import json
import shutil

import pytest
import workspaces as w
from loopback import Error, Say, choice, shown, verdict
from suites import publish, run

import evalkit
from evalkit import BadInputError


def test_any_change_makes_a_version_and_no_change_makes_none(root):
    w.write_suite(root)
    first = evalkit.publish("q", w.cases(3), workspace=root)
    again = evalkit.publish("q", w.cases(3)[::-1], workspace=root)
    assert (again.id, again.unchanged) == (first.id, True)
    assert evalkit.publish("q", w.cases(4), workspace=root).suite_version == 2
    w.write_suite(root, pass_threshold=0.6)
    third = evalkit.publish("q", workspace=root)
    assert (third.suite_version, third.n) == (3, 4)
    past = evalkit.show(first.id, workspace=root)
    assert past.settings.pass_threshold == 0.5
    assert list(past.to_frame()["expected"]) == ["right 0", "right 1", "right 2"]


def test_family_that_is_respelt_is_refused_unless_the_suite_names_the_new_spelling(root):
    w.suite(root, [row | {"family": "Refunds"} for row in w.cases(3)])
    respelt = [row | {"family": "refunds"} for row in w.cases(3)]
    with pytest.raises(BadInputError, match=r'row 1.*"refunds" differs from "Refunds"'):
        w.suite(root, respelt)
    publish(root, respelt, "[families.refunds]\npass_threshold = 0.0", scorer="exact")
    assert [*w.gate(root, w.outputs(3)).families] == ["refunds"]


def test_versions_from_two_branches_are_declared_until_the_next_one(root, tmp_path):
    branch = shutil.copytree(w.suite(root), tmp_path / "branch")
    w.suite(branch, w.cases(150))
    w.suite(root, w.cases(101))
    shutil.copytree(branch / "reports", root / "reports", dirs_exist_ok=True)
    assert "published on two branches" in w.cli(root, "verify").out
    assert evalkit.verify(workspace=w.suite(root, w.cases(150))).notes == ()


def test_suite_whose_file_differs_from_its_version_cannot_run(root):
    w.suite(root, pass_threshold=0.9)
    w.write_suite(root, pass_threshold=0.1)
    with pytest.raises(BadInputError, match="differs from version 1 in pass_threshold"):
        w.gate(root)
    assert not w.records(root, "gate")


def test_record_keeps_an_outcome_a_score_and_a_hash_per_case(root):
    w.suite(root, w.cases(3))
    result = run(root, w.outputs(2, wrong=[1]), revision="abc")
    stored = (root / "reports" / result.id / "cases.jsonl").read_text().splitlines()
    assert [(row["outcome"], row["score"], row["sha256"]) for row in map(json.loads, stored)] == [
        ("pass", 1, hashlib.sha256(b"right 0").hexdigest()),
        ("fail", 0, hashlib.sha256(b"wrong 1").hexdigest()),
        ("error", 0, None),
    ]
    assert (result.pass_rate.k, result.pass_rate.n, result.exit_code) == (1, 3, 0)
    assert (result.result.passed, result.result.score) == (False, pytest.approx(1 / 3))


@pytest.mark.parametrize(
    ("extra", "cause"),
    [({"case_id": "c0", "output": "x"}, "not in the published suite"), (w.outputs(1)[0], "also at row 1")],
)
def test_output_for_an_unknown_case_or_a_second_one_is_bad_input(root, extra, cause):
    w.suite(root)
    with pytest.raises(BadInputError, match=cause):
        run(root, [*w.outputs(), extra])
    assert not w.records(root, "run")


def test_empty_output_is_an_answer_and_an_absent_one_is_an_error(root):
    w.suite(root, [{"case_id": name, "expected": "x"} for name in ("007", "7", "NA")], scorer="not_contains")
    (root / "outputs.csv").write_text("case_id,output\n007,\nNA,x\n")
    assert [case.outcome for case in run(root, root / "outputs.csv").cases] == ["pass", "error", "fail"]


def test_one_pass_and_one_error_is_one_of_two(root, server):
    server.script = lambda prompt: verdict(True) if shown(prompt) == "right 0" else Error(500)
    (root / "protocols/judges.toml").write_text(server.toml("judge", retries=0))
    w.suite(root, w.cases(2), scorer="llm_judge", judge="judge")
    result = run(root, w.outputs(2))
    assert (result.pass_rate.k, result.pass_rate.n, result.score.value) == (1, 2, 0.5)


def test_cache_hit_gives_the_same_verdict_and_score_with_no_call(judged, server):
    root = judged(judge={"input_price": 1.0, "output_price": 10.0})
    server.script = lambda prompt: verdict(True, 0.8)
    first, second = run(root, w.outputs(20)), run(root, w.outputs(20))
    assert (first.judge_calls, second.judge_calls, server.calls) == (20, 0, 20)
    assert first.cases == second.cases
    assert second.score.value == pytest.approx(0.8)
    assert first.usage.cost_usd == pytest.approx(20 * (100 * 1 + 20 * 10) / 1e6)
    assert shown(server.requests[0].prompt, "reference").startswith("right")
    assert run(root, w.outputs(20, wrong=[3])).judge_calls == 1


def test_explain_prints_the_reasons_that_no_record_holds(judged, server):
    root = judged()
    server.script = lambda prompt: verdict(False, reason="It is \x1b[31mrude.")
    file = w.write_rows(root / "outputs.jsonl", w.outputs(1))
    done = w.cli(root, "run", "q", file, "--subject", "agent", "--explain")
    assert done.code == 0
    assert "rude." in done.err
    assert "\x1b" not in done.err
    assert "case c001: error: no output" in done.err


def test_explain_asks_again_for_the_reason_of_a_cached_fail_which_stands(judged, server, capsys):
    run(root := judged(), given := w.outputs(20, wrong=[3]))
    server.script = lambda prompt: verdict(True, reason="Fine after all.")
    result = run(root, given, explain=True)
    assert (result.pass_rate.k, result.judge_calls, run(root, given).pass_rate.k) == (19, 1, 19)
    assert "it gave another verdict: Fine after all." in capsys.readouterr().err


def test_run_with_an_error_cannot_be_pinned(root):
    w.suite(root)
    with pytest.raises(BadInputError, match="1 case with no score"):
        evalkit.baseline(run(root, w.outputs(99)).id, workspace=root)


def test_runs_are_compared_on_the_cases_that_they_share_unchanged(root):
    w.pinned(w.suite(root, w.cases(10)), w.outputs(10))
    rows = w.cases(11)
    rows[0]["expected"], rows[1]["scorer"] = "another answer", "contains"
    w.suite(root, rows)
    result = run(root, w.outputs(11, wrong=[1, 2, 10]))
    assert (result.baseline.difference.n, result.baseline.broke) == (8, ("c002",))
    assert result.baseline.difference.value == -1 / 8


def test_compare_gives_the_paired_difference_and_what_moved(root):
    w.suite(root)
    result = evalkit.compare("q", w.outputs(wrong=[0, 1]), w.outputs(wrong=range(1, 7)), workspace=root)
    assert (result.fixed, result.broke) == (("c000",), ("c002", "c003", "c004", "c005", "c006"))
    assert (result.a.pass_rate.k, result.b.pass_rate.k) == (98, 94)
    assert result.difference.low < result.difference.value == pytest.approx(-0.04)
    # One or no fix among six changes, by a fair coin.
    assert result.p_value == pytest.approx(7 / 64)
    assert evalkit.show(result.id, workspace=root).to_frame().equals(result.to_frame())


def test_pairwise_winner_needs_both_orders_to_agree(root, server):
    def prefer(prompt):
        first, second = shown(prompt, "first-output"), shown(prompt, "second-output")
        if first.endswith("4"):
            return Say("{}")
        return choice("first" if first.endswith("3") or first < second else "second")

    server.script = prefer
    (root / "protocols/judges.toml").write_text(server.toml("judge"))
    w.suite(root, w.cases(5), judge="judge")
    a, b = w.outputs(5, wrong=[2]), w.outputs(5, wrong=[0, 1, 3, 4])
    found = evalkit.compare("q", a, b, pairwise=True, workspace=root).pairwise
    assert (found.wins_a, found.wins_b, found.ties, found.errors, server.calls) == (2, 1, 1, 1, 10)
    assert (found.position_consistency.k, found.skipped) == (3, False)


def test_pairwise_without_a_credential_is_declared_skipped(root, server):
    (root / "protocols/judges.toml").write_text(server.toml("judge", api_key_env="EVALKIT_TEST_KEY"))
    w.suite(root, judge="judge")
    file = w.write_rows(root / "outputs.jsonl", w.outputs())
    found = w.cli(root, "compare", "q", file, file, "--pairwise", "--json").json["pairwise"]
    assert (found["skipped"], found["wins_a"], server.calls) == (True, None, 0)
    assert "skipped" in w.cli(root, "compare", "q", file, file, "--pairwise").out


def test_recorded_verdict_about_another_output_is_bad_input(root):
    w.calibrate(w.study(root))
    w.suite(root, w.cases(2), scorer="llm_judge", judge="judge", study="s")
    plain = [{"case_id": row["case_id"], "judge": "judge", "label": "pass"} for row in w.outputs(2)]
    assert "verdicts_unbound" in w.gate(root, w.outputs(2), verdicts=plain).reasons
    hashes = [{"output_sha256": hashlib.sha256(row["output"].encode()).hexdigest()} for row in w.outputs(2)]
    for binding in (w.outputs(2), hashes):
        bound = [row | more for row, more in zip(plain, binding, strict=True)]
        assert w.gate(root, w.outputs(2), verdicts=bound).reasons == ("no_baseline",)
        with pytest.raises(BadInputError, match="row 2"):
            w.gate(root, w.outputs(2, wrong=[1]), verdicts=bound)
    assert "scoring_errors" in w.gate(root, w.outputs(2)).reasons
