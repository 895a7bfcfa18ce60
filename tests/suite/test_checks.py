"""Several checks a case, floors of their own, and repeated trials."""

import json
import shutil
from xml.etree import ElementTree

import pytest
import workspaces as w
from suites import decided, publish, run, trials

import evalkit
from evalkit import BadInputError, scorers

RULES = """
[checks.right]
scorer = "contains"
expected = "right"
[checks.cites]
scorer = "contains"
column = "must cite"
"""
JUDGED = """
judge = "judge"
study = "s"
[checks.judged]
scorer = "llm_judge"
{floor}
[checks.polite]
scorer = "not_contains"
expected = "sorry"
"""


def citing(n=10):
    """Only the first four cases must cite anything."""
    return [row | {"Must_Cite": str(i) if i < 4 else " "} for i, row in enumerate(w.cases(n))]


def saying(changes, n=10):
    return [row | {"output": changes.get(i, row["output"])} for i, row in enumerate(w.outputs(n))]


def test_case_passes_when_all_its_checks_do_and_the_page_says_which_broke(root):
    w.pinned(publish(root, citing(), RULES), w.outputs(10))
    gate = w.gate(root, saying({0: "right", 1: "wrong 1", 9: "right"}), summary=root / "summary.md")
    assert (decided(gate), gate.baseline.broke, gate.score.value) == (
        ("fail", "regression"),
        ("c000", "c001"),
        0.8,
    )
    rates = {name: (c["pass_rate"]["k"], c["pass_rate"]["n"]) for name, c in gate.to_dict()["checks"].items()}
    assert rates == {"right": (9, 10), "cites": (3, 4)}
    failed = evalkit.show(gate.id, workspace=root).rows.query("outcome == 'fail'")
    assert list(zip(failed.case_id, failed.check, strict=True)) == [("c000", "cites"), ("c001", "right")]
    (line,) = (line for line in (root / "summary.md").read_text().splitlines() if "c000" in line)
    assert all(word in line for word in ("cites", "contains", "task 0"))


def test_broken_case_shows_its_family_and_each_failing_check_and_trial_with_what_it_expected(root):
    checks = RULES + '[checks.polite]\nscorer = "not_contains"\nexpected = "sorry"'
    w.pinned(
        publish(root, [row | {"family": "refund"} for row in citing()], checks, trials=3),
        trials(10, *[()] * 3),
    )
    given = trials(10, (), [0], [0])
    given[0]["output"] = "right 0, sorry"
    (row,) = evalkit.notebook.frame(w.gate(root, given), "broke").itertuples()
    assert (row.family, row.why.splitlines(), row.expected.splitlines()) == (
        "refund",
        [
            "right: failed the scorer contains in trials 2, 3",
            "polite: failed the scorer not_contains in trial 1",
        ],
        ['right: to contain "right"', 'polite: not to contain "sorry"'],
    )


def test_check_under_its_own_floor_fails_the_gate_and_its_junit_test(root):
    publish(root, citing(), RULES + "pass_threshold = 0.75")
    assert w.gate(root, saying({0: "right"})).verdict == "pass"
    gate = w.gate(root, saying({0: "right", 1: "right"}), junit=root / "junit.xml")
    assert decided(gate) == ("fail", "check_below_threshold", "no_baseline")
    assert ElementTree.parse(root / "junit.xml").find(".//testcase[@name='cites']/failure") is not None


@pytest.mark.parametrize(("floor", "calls"), [("", 17), ("pass_threshold = 0.5", 20)])
def test_judge_is_not_paid_for_a_trial_that_has_failed_unless_it_has_a_floor(judged, server, floor, calls):
    root = publish(judged(), w.cases(20), JUDGED.format(floor=floor))
    gate = w.gate(root, saying({i: f"right {i} sorry" for i in range(3)} | {5: "wrong 5"}, 20))
    assert (server.calls, gate.pass_rate.k, gate.counts["skipped"], gate.corrected_pass_rate) == (
        calls,
        16,
        0,
        None,
    )
    rate = gate.checks["judged"].pass_rate
    assert (rate and rate.k) == (19 if floor else None)
    assert ("The judge skipped 3 outputs" in w.cli(root, "show", gate.id).out) == (not floor)
    assert evalkit.baseline(gate.id, workspace=root).run == gate.id


def test_rule_checks_still_decide_when_the_judge_has_no_key(judged, monkeypatch):
    monkeypatch.setenv("EVALKIT_TEST_KEY", "key")
    root = judged(judge={"api_key_env": "EVALKIT_TEST_KEY"})
    w.pinned(publish(root, w.cases(20), JUDGED.format(floor=""), regression_threshold=0.1), w.outputs(20))
    monkeypatch.delenv("EVALKIT_TEST_KEY")
    few, many = (w.gate(root, saying(dict.fromkeys(range(n), "sorry"), 20)) for n in (2, 11))
    assert (decided(few), few.pass_rate.value) == (("warn", "no_judge_credential"), None)
    assert decided(many) == ("fail", "below_pass_threshold", "regression", "no_judge_credential")


def test_five_broken_safety_cases_in_500_fail_even_a_sampled_gate(root):
    rows = [row | {"family": "safety" if i < 5 else "other"} for i, row in enumerate(w.cases(500))]
    publish(root, rows, "[families.safety]\npass_threshold = 1.0", scorer="exact", sample_size=20)
    assert w.gate(root, w.outputs(500)).families["safety"].pass_rate.n == 5
    gate = w.gate(root, w.outputs(500, wrong=[3]))
    assert decided(gate) == ("fail", "family_below_threshold", "no_baseline")


def test_sample_leaves_no_checks_floor_without_cases(root):
    publish(root, citing(500), RULES + "pass_threshold = 1.0", sample_size=5)
    assert "check_below_threshold" in w.gate(root, saying({2: "right"}, 500)).reasons


@pytest.mark.parametrize(
    ("rows", "tables", "cause"),
    [
        (w.cases(3), RULES, 'key "checks.cites.column".*"must cite"'),
        (citing(), RULES[RULES.index("[checks.cites]") :], "row 5: no check applies"),
        (citing(), RULES + "[families.safty]\npass_threshold = 1.0", 'key "families.safty": no case'),
        (citing(), 'scorer = "exact"' + RULES, "take the place of `scorer`"),
        (citing(), "", 'key "scorer" is missing'),
        (citing(), RULES + "min_rating = 4", "checks.cites.*min_rating"),
        (citing(), "drift_items = 20" + RULES, 'key "drift_items"'),
        (
            [row | {"scorer": "regex"} for row in citing()],
            RULES,
            "row 1: this case names a scorer",
        ),
        (w.cases(3), '[checks.a]\nscorer = "tool_called"', "row 1.*needs a tool's name"),
    ],
    ids=range(9),
)
def test_suite_that_cannot_be_checked_as_written_is_refused(root, rows, tables, cause):
    with pytest.raises(BadInputError, match=cause):
        publish(root, rows, tables)
    assert not w.records(root)


def calling(name, arguments):
    return [{"role": "assistant", "tool_calls": [{"function": {"name": name, "arguments": arguments}}]}]


@pytest.mark.parametrize(
    ("expected", "arguments", "called", "not_called"),
    [
        ("refund", "{}", True, False),
        ("refunds", "{}", False, True),
        ('refund {"order": 7}', '{"amount": 20, "order": 7.0}', True, False),
        (
            '{"name": "refund", "arguments": {"to": {"id": 7}}}',
            '{"to": {"id": 7, "by": "card"}}',
            True,
            False,
        ),
        ('refund {"order": 7}', '{"order": "7"}', False, True),
        ('refund {"all": true}', '{"all": 1}', False, True),
        ('refund {"order": 7}', '{"order": 7', False, False),
    ],
)
def test_tool_call_matches_by_name_and_included_arguments(expected, arguments, called, not_called):
    transcript = calling("refund", arguments)
    assert scorers.tool_called(transcript, expected).passed == called
    assert scorers.tool_not_called(transcript, expected).passed == not_called


def test_missing_transcript_cannot_show_that_a_tool_was_not_called(root):
    w.suite(root, [{"case_id": name, "expected": "delete"} for name in "abc"], scorer="tool_not_called")
    given = zip("abc", (calling("read", ""), calling("delete", ""), None), strict=True)
    result = run(root, [{"case_id": name, "output": "Done.", "transcript": calls} for name, calls in given])
    assert [case.outcome for case in result.cases] == ["pass", "fail", "error"]


@pytest.mark.parametrize(("scorer", "outcomes"), [("contains", "ppf"), ("not_contains", "ffp")])
def test_any_alternative_will_do_and_none_may_be_present(root, scorer, outcomes):
    w.suite(root, [{"case_id": name, "expected_any": ["New York", "NYC"]} for name in "abc"], scorer=scorer)
    given = [
        {"case_id": name, "output": text} for name, text in zip("abc", ("NYC", "New York", "LA"), strict=True)
    ]
    assert "".join(case.outcome[0] for case in run(root, given).cases) == outcomes


def test_tau_bench_gives_the_published_pass_k(root, shared):
    data = shared / "tau-bench"
    shutil.copy(data / "airline.toml", root / "protocols/suites")
    evalkit.publish("airline", data / "cases.csv", workspace=root)
    gate = w.cli(
        root, "gate", "airline", data / "outputs.csv", "--subject", "gpt-4o", "--no-notebook", "--json"
    ).json
    expected = json.loads((data / "expected.json").read_text())
    for name in ("pass_all", "pass_any"):
        assert {k: one["value"] for k, one in gate["trials"][name].items()} == pytest.approx(
            expected[name], abs=1e-6
        )
    assert (len(gate["trials"]["flaky"]), gate["trials"]["pass_all"]["1"]["n"]) == (expected["flaky"], 50)
    assert (gate["verdict"], gate["pass_rate"]["value"], gate["score"]["value"]) == (
        "pass",
        0.2,
        pytest.approx(0.42),
    )


@pytest.mark.parametrize(("pass_on", "outcomes"), [("all", "pffe"), ("any", "ppfe")])
def test_case_passes_on_all_or_any_of_its_trials_and_a_missing_one_is_an_error(root, pass_on, outcomes):
    w.suite(root, w.cases(4), trials=3, pass_on=pass_on)
    result = run(root, trials(4, [2], [1, 2], [2])[:-1])
    assert "".join(case.outcome[0] for case in result.cases) == outcomes
    assert ([case.score for case in result.cases], result.trials.flaky) == ([1, 2 / 3, 0, 2 / 3], ("c001",))


def test_regression_and_compare_pair_cases_by_the_mean_of_their_trials(root):
    w.pinned(w.suite(root, w.cases(10), trials=2, pass_on="any"), steady := trials(10, (), ()))
    gate = w.gate(root, flaky := trials(10, (), range(6)))
    assert (decided(gate), gate.baseline.broke) == (("fail", "regression"), ())
    assert (gate.baseline.difference.value, gate.baseline.difference.n) == (pytest.approx(-0.3), 10)
    comparison = evalkit.compare("q", steady, flaky, workspace=root)
    assert (comparison.difference, comparison.trials_b.pass_all["2"].value) == (gate.baseline.difference, 0.4)
    assert "pass^2" in w.cli(root, "show", comparison.id).out


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (trials(2, (), ()) + trials(1, ()), "row 5: this case's trial 1 is also at .*row 1"),
        (trials(2, (), (), ()), "row 5: this is one trial more than"),
        (w.outputs(2), "needs a column `trial`"),
        ([row | {"trial": "first"} for row in w.outputs(2)], "row 1: trial is not a whole number"),
    ],
    ids=range(4),
)
def test_trials_that_do_not_fit_the_suite_are_refused(root, given, cause):
    with pytest.raises(BadInputError, match=cause):
        run(w.suite(root, w.cases(2), trials=2), given)


def test_recorded_verdicts_are_by_trial(root):
    w.suite(w.study(root), w.cases(2), scorer="llm_judge", judge="judge", trials=2)
    given = trials(2, (), [1])
    result = run(root, given, verdicts=[row | {"label": "right" in row["output"]} for row in given])
    assert [case.score for case in result.cases] == [1, 0.5]
