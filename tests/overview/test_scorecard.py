import csv
import json
import subprocess
from pathlib import Path

import jsonschema
import pytest
import workspaces as w
from scipy.stats import binomtest

import evalkit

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


def test_exported_cells_never_become_formulas(root):
    w.gate(w.suite(root), subject="=1+1", subject_kind="@kind", revision="-2+3")
    for name in ("out.csv", "out.json"):
        assert w.cli(root, "scorecard", "--export", name).code == 0
    with (root / "out.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert not [cell for cell in row.values() if cell.startswith(("=", "+", "-", "@"))]
    assert (row["subject"].endswith("=1+1"), row["pass"]) == (True, "100")
    assert json.loads((root / "out.json").read_bytes()) == w.cli(root, "scorecard", "--json").json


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
