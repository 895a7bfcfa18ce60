"""Each way in which a gate once trusted a standing that no longer held, beside the honest case."""

import shutil

import pytest
import suites
import workspaces as w
from loopback import Loopback, choice, shown, verdict
from rounds import gate, judged, reasons

import evalkit
from evalkit._study.study import Study
from evalkit._workspace import Workspace


def standing(root, study="s"):
    return evalkit.status(workspace=root).studies[study].judges["judge"]


def flip(root, n, annotators="ab", gold=None):
    changed = {key: not label for key, label in [*(gold or w.truth()).items()][:n]}
    evalkit.import_labels("s", w.labels(changed, annotators), revise=True, workspace=root)


@pytest.fixture
def graduated(root):
    w.calibrate(w.study(root))
    return judged(root)


def test_graduate_passes_and_every_mention_gives_its_n(graduated):
    found = gate(graduated)
    assert (found.exit_code, reasons(found), found.judge.n, standing(graduated).n) == (0, [], 40, 40)
    assert "measured on 40 items" in w.cli(graduated, "status").out
    assert "measured on 40 items" in w.cli(graduated, "show", found.id).out


def test_corrections_that_sink_the_judge_fail_the_gate(graduated):
    flip(graduated, 16)
    found = gate(graduated)
    assert (found.verdict, reasons(found)) == ("fail", ["judge_below_target"])
    # 24 of 40 still agree.
    assert "corrected on 16 of the 40 items" in (said := found.explanations["judge_below_target"])
    assert "agreement is 60.0% and must be 85%" in said
    finding = evalkit.findings(workspace=graduated).findings[0].judges["judge"]
    assert (finding.outcome, finding.standing, standing(graduated).standing) == (
        "graduated",
        *["not_graduated"] * 2,
    )
    assert "no longer clears" in " ".join(evalkit.verify(workspace=graduated).notes)


@pytest.mark.parametrize("rule", ['"estimate"', '"lower_bound"', '"sequential"\nmax_items = 300'])
def test_harmless_correction_costs_nothing(root, rule):
    """With 7 of 70 corrected, agreement is 90% and α 0.8: over the thresholds, though not surely."""
    gold = w.truth(70)
    w.study(root, rows=w.items(70), gold=gold, tables=f"[thresholds]\ndecide_on = {rule}")
    assert w.calibrate(root, w.verdicts(gold)).outcome == "graduated"
    flip(judged(root), 7, gold=gold)
    assert gate(root).exit_code == 0
    for _ in range(2):
        again = w.calibrate(root, []).judges["judge"]
        assert (again.outcome, again.post_hoc, again.agreement.k) == ("graduated", False, 63)
    assert gate(root).exit_code == 0
    flip(root, 30, gold=gold)
    assert reasons(gate(root)) == ["judge_below_target"]


def test_correction_cannot_rescue_a_judge_unmarked(root):
    given = w.verdicts(w.truth(), wrong=[*w.truth()][:10])
    w.calibrate(w.study(root), given)
    flip(judged(root), 10)
    assert reasons(gate(root)) == ["judge_below_target"]
    w.calibrate(root, given)
    assert reasons(gate(root)) == ["post_hoc_calibration"]
    flip(root, 11)
    assert w.calibrate(root, given).judges["judge"].post_hoc


@pytest.mark.parametrize(("disputed", "expected"), [(2, []), (3, ["gold_incomplete"])])
def test_over_a_twentieth_without_gold_warns(graduated, disputed, expected):
    flip(graduated, disputed, "a")
    assert reasons(gate(graduated)) == expected


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("b.jsonl", lambda path: path.unlink()),
        ("a.jsonl", lambda path: path.write_text("".join(path.read_text().splitlines(True)[1:]))),
        ("a.jsonl", lambda path: w.edit(path, '"label": 1', '"label": 0')),
        ("pack.jsonl", lambda path: w.edit(path, "answer 3", "answer three")),
        ("pack.jsonl", lambda path: shutil.rmtree(path.parent)),
    ],
)
def test_missing_or_edited_evidence_stops_the_gate_and_names_the_file(graduated, name, harm):
    harm(graduated / "labels/s" / name)
    with pytest.raises(evalkit.DamagedEvidenceError, match=f"labels/s/{name}"):
        gate(graduated)
    assert (standing(graduated).standing, evalkit.verify(workspace=graduated).ok) == ("damaged", False)


def test_reordered_labels_with_windows_line_ends_are_whole(graduated):
    path = graduated / "labels/s/a.jsonl"
    path.write_bytes(b"\r\n".join(path.read_bytes().splitlines()[::-1]) + b"\r\n")
    assert gate(graduated).exit_code == 0


@pytest.mark.parametrize(
    ("n", "fails", "thin"), [(2, 1, True), (29, 14, True), (40, 4, True), (30, 5, False)]
)
def test_thin_calibration_warns_and_its_headline_says_so(root, n, fails, thin):
    gold = {f"t{i:03}": i >= fails for i in range(n)}
    result = w.calibrate(w.study(root, rows=w.items(n), gold=gold), w.verdicts(gold))
    assert reasons(gate(judged(root))) == ["thin_calibration"] * thin
    assert ("but on only" in w.cli(root, "show", result.id).out) is thin


def test_copies_count_as_one_item(root):
    rows = [{"task_id": key, "output": str(label)} for key, label in w.truth(200).items()]
    w.study(root, rows=rows, gold=w.truth(200), tables='[thresholds]\ndecide_on = "lower_bound"')
    judge = w.calibrate(root, w.verdicts(w.truth(200))).judges["judge"]
    assert (judge.outcome, judge.effective_n, judge.distinct) == ("not_graduated", pytest.approx(2), (1, 1))


def test_items_with_nothing_to_show_are_not_copies(root):
    w.study(root, rows=[{"task_id": key} for key in w.truth(200)], gold=w.truth(200))
    assert w.calibrate(root, w.verdicts(w.truth(200))).judges["judge"].effective_n == 200
    assert gate(judged(root)).exit_code == 0


def other_study(root, name, *, wrong, rubric="Pass if right."):
    w.write_protocol(root, name)
    w.edit(root / f"protocols/{name}.toml", "Pass if right.", rubric)
    evalkit.register(name, workspace=root)
    evalkit.pack(name, [row | {"input": f"{name} {row['input']}"} for row in w.items()], workspace=root)
    evalkit.import_labels(name, w.labels(w.truth()), workspace=root)
    w.calibrate(root, w.verdicts(w.truth(), wrong=[*w.truth()][:wrong]), name)


def test_later_failure_on_the_same_question_warns(graduated):
    other_study(graduated, "passed", wrong=0)
    other_study(graduated, "unrelated", wrong=15, rubric="Pass if polite.")
    assert reasons(gate(graduated)) == []
    other_study(graduated, "newer", wrong=15, rubric="Pass  if right.")
    assert reasons(gate(graduated)) == ["judge_failed_elsewhere"]
    w.calibrate(graduated)  # The same items again are no news.
    assert "newer" in gate(graduated).explanations["judge_failed_elsewhere"]


def test_earlier_failure_is_overtaken(root):
    w.study(root)
    other_study(root, "older", wrong=15)
    w.calibrate(root)
    w.calibrate(root, [], "older")
    assert reasons(gate(judged(root))) == []


@pytest.mark.parametrize(
    ("family", "expected"), [("billing", []), (None, []), ("legal", ["family_not_calibrated"])]
)
def test_family_that_the_study_lacks_is_noted(root, family, expected):
    w.calibrate(w.study(root, rows=w.items(family="billing")))
    found = gate(judged(root, [case | {"family": family} for case in w.cases(10)]))
    assert (reasons(found), found.exit_code) == (expected, 0)


def test_suite_that_names_no_criterion_of_several_is_uncalibrated(root):
    judged(w.study(root, "first", labelled=False))
    w.study(root, tables="[criteria.tone]\n[criteria.facts]", labelled=False)
    for name in ("tone", "facts"):
        evalkit.import_labels("s", w.labels(w.truth(), criterion=name), workspace=root)
    given = [row | {"criterion": "tone"} for row in w.verdicts(w.truth())]
    w.calibrate(root, given, judges="judge", criterion="tone")
    found = gate(root)
    assert (reasons(found), "facts, tone" in found.explanations["judge_uncalibrated"]) == (
        ["judge_uncalibrated"],
        True,
    )
    assert gate(judged(root, criterion="tone")).exit_code == 0


def test_copied_suite_gets_no_second_verdict(graduated):
    assert gate(graduated, "fail").pass_rate.k == 0
    assert gate(judged(graduated, name="copy"), suite="copy").pass_rate.k == 0
    renamed = [
        [row | {"case_id": f"new-{row['case_id']}"} for row in rows] for rows in (w.cases(10), w.outputs(10))
    ]
    assert gate(judged(graduated, renamed[0], "renamed"), suite="renamed", rows=renamed[1]).pass_rate.k == 0
    assert gate(graduated, suite="copy", rows=w.outputs(10, wrong=range(10))).pass_rate.k == 10


def test_verdict_on_one_question_does_not_answer_another(graduated):
    assert gate(graduated).pass_rate.k == 10
    other_study(graduated, "tone", wrong=0, rubric="Pass if polite.")
    assert gate(judged(graduated, name="polite", study="tone"), "fail", "polite").pass_rate.k == 0


@pytest.mark.parametrize("broken", [0, 20])
def test_added_check_cannot_hide_a_regression_from_base(root, broken):
    checks = '[checks.right]\nscorer = "exact"\n'
    w.pinned(suites.publish(root, w.cases(), checks))
    base = w.commit(root)
    cases = [case | {"banned": "never" if n < 20 else ""} for n, case in enumerate(w.cases())]
    suites.publish(root, cases, checks + '[checks.extra]\nscorer = "not_contains"\ncolumn = "banned"\n')
    found = w.gate(root, w.outputs(wrong=range(broken)), base=base)
    assert (found.verdict, "regression" in found.reasons) == (("fail", True) if broken else ("warn", False))
    assert len(found.base.scores.baseline.broke) == broken


PYTHON = '[judge]\nprovider = "python"\nmodel = "words"\nfunction = "wordlist:judge"\n'
READS = {
    "on import": "BAD = WORDS.read_text().split()\ndef judge(item): return not set(item.output.split()) & "
    "set(BAD)",
    "when called": "def judge(item): return not set(item.output.split()) & set(WORDS.read_text().split())",
}


@pytest.mark.parametrize("when", READS)
def test_python_judges_data_is_part_of_its_calibration(root, when):
    header = "from pathlib import Path\nWORDS = Path(__file__).with_name('bad.txt')\n"
    (root / "wordlist.py").write_text(header + READS[when])
    (data := root / "bad.txt").write_text(words := "wrong bad")
    rows = [row | {"output": f"{'bad' * (n % 2)} {n}"} for n, row in enumerate(w.items())]
    w.calibrate(w.study(root, rows=rows, judges_toml=PYTHON), [])
    w.pinned(judged(root), w.outputs(10))
    base, broken = w.commit(root), w.outputs(10, wrong=range(8))
    assert reasons(w.gate(root, w.outputs(10), base=base)) == []
    data.write_text("")
    assert reasons(w.gate(root, broken, base=base)) == ["rules_weakened", "judge_data_changed"]
    w.calibrate(root, [])
    assert reasons(w.gate(root, broken)) == ["judge_data_changed"]
    data.write_text(words)
    assert w.gate(root, broken).pass_rate.k == 2
    data.write_text(words + " worse")
    assert w.calibrate(root, [], recheck=True).outcome == "graduated"
    assert reasons(w.gate(root, w.outputs(10))) == []


def test_unjudged_cases_are_not_reported_as_compared(root):
    checks = '[checks.tone]\nscorer = "llm_judge"\njudge = "judge"\nstudy = "s"\n'
    suites.publish(w.study(root), w.cases(10), checks)
    w.pinned(root, w.outputs(10), verdicts=[row | {"label": "pass"} for row in w.outputs(10)])
    change = gate(root).baseline
    assert (change.difference.n, change.difference.value, change.p_value, change.unjudged) == (
        0,
        None,
        None,
        10,
    )


def test_try_applies_the_check_of_a_family_that_only_the_holdout_is_large_enough_for(root):
    w.write_protocol(w.study(root, "other", labelled=False), keys="dev_share = 0.4")
    evalkit.register("s", workspace=root)
    in_dev = Study(Workspace(root), "s").in_dev
    dev, holdout = ([key for key in w.truth(400) if in_dev(key, None) is side] for side in (True, False))
    rare = dev[:5] + holdout[:16]
    rows = [row | {"family": "rare" if row["task_id"] in rare else "usual"} for row in w.items(400)]
    evalkit.pack("s", rows, workspace=root)
    evalkit.import_labels("s", w.labels(w.truth(400)), workspace=root)
    given = w.verdicts(w.truth(400), wrong=rare)
    tried = evalkit.try_judge("s", verdicts=given, workspace=root).judges["judge"]
    assert tried.reasons == w.calibrate(root, given).judges["judge"].reasons == ("family_alpha",)
    assert (
        evalkit.try_judge("s", verdicts=w.verdicts(w.truth(400)), workspace=root).judges["judge"].reasons
        == ()
    )


def test_no_more_labels_are_asked_for_than_the_pool_has(root):
    w.write_protocol(w.study(root, "other", labelled=False))
    evalkit.register("s", workspace=root)
    given = w.verdicts(w.truth(120), wrong=[*w.truth(120)][::7])
    evalkit.pack("s", w.items(120), sample=100, verdicts=given, workspace=root)
    drawn = set(evalkit.study("s", workspace=root).items.task_id)
    evalkit.import_labels(
        "s", w.labels({k: v for k, v in w.truth(120).items() if k in drawn}), workspace=root
    )
    checks = w.calibrate(root, given).judges["judge"].checks
    assert not all(check.settled for check in checks)
    assert all((check.more_labels or 0) <= 20 for check in checks)


def test_no_command_uses_verdicts_from_before_a_drift(root):
    lenient = []

    def answer(prompt):
        if "first" in prompt and "second" in prompt:
            return choice("tie")
        return verdict(bool(lenient) or int(shown(prompt).split()[1]) % 2 == 0)

    with Loopback(answer) as server:
        w.calibrate(w.study(root, judges_toml=server.toml("judge")), [])
        judged(root, drift_items=20)
        w.write_protocol(root, "next")
        evalkit.register("next", workspace=root)

        def calls():
            server.requests.clear()
            evalkit.try_judge("s", workspace=root)
            counts = [server.calls]
            (root / "labels/next/pack.jsonl").unlink(missing_ok=True)
            counts.append(evalkit.pack("next", w.items(), sample=10, workspace=root).usage.calls)
            compared = evalkit.compare("q", w.outputs(10), w.outputs(10, [1]), pairwise=True, workspace=root)
            return [*counts, compared.usage_a.calls, compared.pairwise.usage.calls]

        calls()
        assert calls() == [0, 0, 0, 0]
        lenient.append(True)
        w.gate(root, w.outputs(10))
        calls()
        assert all(calls())


def test_ai_gold_claims_no_independence(root):
    assert "independent" not in w.calibrate(w.study(root, annotators=w.MODELS)).gold.claim
