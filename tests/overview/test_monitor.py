import hashlib

import pytest
import workspaces as w

import evalkit
from evalkit import BadInputError

CLEAN = {"session_id": "a", "subject": "agent", "state": "completed", "findings": 0}
CLEAN |= {"input_tokens": 60, "output_tokens": 40, "cost_usd": 0.5}


@pytest.mark.parametrize(
    ("signals", "outcome", "score"),
    [
        ({}, "pass", 1),
        ({"findings": 2, "max_severity": "Low"}, "pass", 0.75),
        ({"findings": 1, "max_severity": "medium"}, "fail", 0.5),
        ({"findings": 1, "max_severity": "high"}, "fail", 0),
        ({"findings": 0, "max_severity": "critical"}, "fail", 0),
        ({"state": "failed"}, "fail", 0),
        ({"state": "failed", "findings": None}, "fail", 0),
        ({"output_tokens": 41}, "fail", 0),
        ({"cost_usd": 0.51}, "fail", 0),
        ({"state": "running"}, "skipped", None),
        ({"state": None}, "skipped", None),
        ({"findings": None}, "skipped", None),
        ({"findings": 1}, "skipped", None),
        ({"input_tokens": None}, "skipped", None),
        ({"cost_usd": None}, "skipped", None),
    ],
)
def test_session_is_scored_by_its_signals(root, signals, outcome, score):
    evalkit.monitor([CLEAN | signals], max_tokens=100, max_cost_usd=0.5, workspace=root)
    (result,) = evalkit.results(workspace=root).results
    assert (result.session_id, result.passed, result.score) == ("a", outcome == "pass", score)
    assert evalkit.show(result.record, workspace=root).counts[outcome] == 1


@pytest.mark.parametrize("signals", [{"state": "done"}, {"max_severity": "severe"}, {"cost_usd": -1}])
def test_signal_that_cannot_be_read_is_bad_input(root, signals):
    with pytest.raises(BadInputError, match="row 1"):
        evalkit.monitor([CLEAN | signals], workspace=root)
    assert not w.records(root)


def test_text_column_is_named_and_never_stored(root, tmp_path):
    file = w.write_rows(tmp_path / "signals.jsonl", [CLEAN | {"transcript": "CANARY-77"}])
    done = w.cli(root, "monitor", file)
    assert (done.code, "transcript" in done.out, "CANARY" in done.out) == (0, True, False)
    assert w.files_holding("CANARY-77", root) == []


def test_seeded_sample_is_recorded_and_shows_in_the_scorecard(root):
    rows = [CLEAN | {"session_id": f"s{i}"} for i in range(50)]
    done = w.cli(
        root, "monitor", w.write_rows(root / "s.jsonl", rows), "--sample-size", 5, "--seed", "x", "--json"
    )
    ids = sorted(
        (row["session_id"] for row in rows), key=lambda i: hashlib.sha256(f"x|{i}".encode()).digest()
    )
    assert {result.session_id for result in evalkit.results(workspace=root).results} == set(ids[:5])
    (card,) = evalkit.scorecard(workspace=root).scorecards
    assert (card.suite, card.pass_rate.n, card.trend[0].id) == ("monitor", 5, done.json["id"])
