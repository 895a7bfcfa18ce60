import contextlib
import csv
import json
import re
import subprocess
from pathlib import Path

import jsonschema
import pytest
import workspaces as w
from matplotlib import pyplot
from scipy.stats import binomtest

import evalkit
from evalkit import plots

SCHEMA = Path(__file__).parents[2] / "docs/eval-result.schema.json"


def test_repeated_runs_are_not_pooled_into_a_narrower_interval(root):
    w.suite(root)
    for _ in range(4):
        w.gate(root, w.outputs(wrong=range(20)))
    (card,) = evalkit.scorecard(workspace=root).scorecards
    assert (card.pass_rate.n, len(card.trend)) == (100, 4)
    wilson = binomtest(80, 100).proportion_ci(method="wilson")
    assert (card.pass_rate.low, card.pass_rate.high) == pytest.approx(tuple(wilson))


def test_trend_marks_baselines_regressions_overrides_and_versions(root):
    w.pinned(w.suite(root))
    failed = w.gate(root, w.outputs(wrong=range(5)))
    evalkit.override(failed.id, reason="Known.", key=w.admin_key(root), workspace=root)
    w.gate(w.suite(root, pass_threshold=0.6))
    result = evalkit.scorecard(suite="q", subject="agent", workspace=root)
    marks = [(p.baseline, p.regressed, bool(p.override), p.suite_version) for p in result.scorecards[0].trend]
    assert marks == [(True, False, False, 1), (False, True, True, 1), (False, False, False, 2)]
    assert "<img" in result._repr_html_()


def test_override_does_not_rewrite_an_earlier_gate(root):
    w.pinned(w.suite(root))
    _, named = (w.gate(root, w.outputs(wrong=range(5))) for _ in range(2))
    evalkit.override(named.id, reason="Known.", key=w.admin_key(root), workspace=root)
    w.gate(root, w.outputs(wrong=range(5)))
    gates = evalkit.scorecard(workspace=root).scorecards[0].trend[1:]
    for found in (gates, evalkit.findings(workspace=root).findings):
        assert [(bool(one.override), one.effective_verdict) for one in found] == [
            (False, "fail"),
            (True, "pass"),
            (True, "pass"),
        ]


def test_tables_mark_baselines_and_regressions_and_tell_kinds_of_subject_apart(root):
    w.pinned(w.suite(root))
    w.gate(root, w.outputs(wrong=range(5)), revision="abc")
    w.gate(root, subject_kind="prompt")
    runs = evalkit.notebook.frame(evalkit.scorecard(workspace=root), "runs").fillna("")
    assert runs[["subject", "revision", "marks"]].to_numpy().tolist() == [
        ["agent (agent)", "abc", "regression"],
        ["agent (agent)", "", "baseline"],
        ["agent (prompt)", "", ""],
    ]


def test_checks_and_trials_reach_the_terminal_and_the_export(root):
    (root / "protocols/suites/q.toml").write_text(
        'pass_threshold = 0.1\nregression_threshold = 0.02\ntrials = 2\n[checks.same]\nscorer = "exact"\n'
    )
    evalkit.publish("q", w.cases(10), workspace=root)
    w.gate(root, [row | {"trial": n} for n in (1, 2) for row in w.outputs(10, wrong=range(4 * n - 4))])
    out = w.cli(root, "scorecard", "--export", "out.csv").out
    with (root / "out.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    for name, rate in {"check same": 0.8, "pass^2": 0.6, "pass@2": 1}.items():
        assert float(row[name]) == pytest.approx(rate)
        assert re.search(f"{re.escape(name)} +{rate:.1%}", out)


def test_exported_cells_never_become_formulas(root):
    w.gate(w.suite(root), subject="=1+1", subject_kind="@kind", revision="-2+3")
    for name in ("out.csv", "out.json"):
        assert w.cli(root, "scorecard", "--export", name).code == 0
    with (root / "out.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert not [cell for cell in row.values() if cell.startswith(("=", "+", "-", "@"))]
    assert (row["subject"].endswith("=1+1"), row["pass"]) == (True, "100")
    assert json.loads((root / "out.json").read_bytes()) == w.cli(root, "scorecard", "--json").json


def test_page_to_send_stands_alone_with_the_threshold_and_every_failed_gate(root):
    subject = "<b>bot</b>"
    w.pinned(w.suite(root, pass_threshold=0.9, regression_threshold=0.2), subject=subject)
    for revision, given in {
        "low": w.outputs(wrong=range(15)),
        "fine": w.outputs(),
        "gap": w.outputs(99),
    }.items():
        w.gate(root, given, subject=subject, revision=revision)
    w.pinned(w.suite(root, pass_threshold=0.6), subject=subject)
    assert w.cli(root, "scorecard", "--export", "card.html").code == 0
    page = (root / "card.html").read_text(encoding="utf-8")
    assert not re.search(r"<script|<link|<b>|href=|src=\"(?!data:)", page)
    for text in (
        "The latest gate failed",
        "2 of 3 gates failed",
        "85.0%, under the required 90%",
        "could not be scored",
    ):
        assert text in page
    axes = plots.trend(evalkit.scorecard(workspace=root).scorecards[0])
    drawn = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    # Neither failure is a regression.
    assert [*drawn["failed gate"].get_xdata()] == [1, 3]
    assert [*drawn["threshold"].get_data().values] == [0.9, 0.9, 0.9, 0.9, 0.6]
    pyplot.close(axes.figure)


def test_results_of_every_kind_follow_the_documented_schema(root):
    w.calibrate(w.study(root))
    w.pinned(w.suite(root))
    w.gate(root, w.outputs(wrong=range(5)))
    evalkit.monitor([{"session_id": "1", "subject": "bot", "state": "running"}], workspace=root)
    results = [json.loads(line) for line in w.cli(root, "results").out.splitlines()]
    assert [(r["subject_kind"], r["subject_id"], r["score"], r["passed"]) for r in results] == [
        ("judge", "judge", 1, True),
        ("agent", "agent", 1, True),
        ("agent", "agent", 0.95, False),
        ("agent", "bot", None, False),
    ]
    schema = json.loads(SCHEMA.read_bytes())
    assert schema["properties"].keys() == results[0].keys()
    for result in results:
        jsonschema.validate(result, schema, format_checker=jsonschema.FormatChecker())


def test_reader_that_stops_early_gets_no_complaint(root):
    evalkit.monitor(
        [{"session_id": i, "subject": "a", "state": "failed"} for i in range(2000)], workspace=root
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(w.command("results"), cwd=root, **pipes) as process:
        assert json.loads(process.stdout.readline())["passed"] is False
        process.stdout.close()
        assert process.stderr.read() == b""


def test_notebook_writes_the_page_that_its_parameter_names(root):
    w.gate(w.suite(root))
    with contextlib.chdir(root):
        evalkit.notebook.scorecard(export="card.html")
    assert "The latest gate passed" in (root / "card.html").read_text(encoding="utf-8")
    assert "export=export" in (root / "notebooks/scorecard.ipynb").read_text(encoding="utf-8")
