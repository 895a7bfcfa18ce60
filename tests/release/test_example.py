"""The demo's story is worked out afresh, and is what the repository's records hold."""

import shlex
import shutil
from pathlib import Path

import pytest
import workspaces as w

import evalkit
from evalkit._rendering.blocks import Command, describe

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return evalkit.demo(tmp_path_factory.mktemp("demo") / "my démo")


def test_demo_ends_in_yes_and_keeps_its_failures(demo):
    calibrations = [demo.calibration, *(attempt.holdout for attempt in demo.attempts)]
    assert [c.outcome for c in calibrations] == ["not_graduated", "not_graduated", "graduated"]
    assert all(Path(demo.workspace, c.report).is_file() for c in calibrations[::2])
    for attempt in demo.attempts:
        (judge,) = attempt.holdout.judges.values()
        assert (judge.free_look, judge.post_hoc) == (True, False)
        assert attempt.better_try.against.difference.low > 0
    assert evalkit.verify(workspace=demo.workspace).ok


def test_demo_has_the_split_and_the_judges_that_first_faced_the_hold_out(demo):
    for attempt in demo.attempts:
        now = attempt.holdout
        first = evalkit.study(now.study, workspace=CHECKOUT).calibrations.calibration[0]
        then = evalkit.show(first, workspace=CHECKOUT)
        assert now.provenance.registration == then.provenance.registration
        assert now.items.equals(then.items)
        assert [j.identity for j in now.judges.values()] == [j.identity for j in then.judges.values()]
        assert not {miss.task_id for miss in attempt.first_try.misses} & set(now.items.task_id)


def test_later_round_is_the_one_that_the_repository_holds(demo):
    then = evalkit.study(demo.week.study, workspace=CHECKOUT).calibrations.calibration.iloc[-1]
    assert demo.week.items.equals(evalkit.show(then, workspace=CHECKOUT).items)
    assert (demo.week.round, demo.week.judges["same-claims"].role) == ("week-1", "watched")


def test_gate_passes_the_baseline_and_only_the_judge_sees_the_regression(demo):
    good, bad = (
        evalkit.gate(
            "orders",
            CHECKOUT / f"example/orders/{name}.csv",
            subject="support-agent",
            notebook=False,
            workspace=demo.workspace,
        )
        for name in ("baseline", "candidate")
    )
    assert (good.verdict, bad.verdict, bad.reasons) == ("pass", "fail", ("regression", "ai_gold"))
    assert [bad.checks[name].pass_rate.value for name in ("cites-order", "no-raw-record")] == [1, 1]
    # The candidate's nine slips, found by reading it against the records, and one right answer.
    slips = {
        *("crib-delayed", "mixer-ship-date", "napkins-complete", "partial-amount", "approved-not-sent"),
        *("headset-amount", "due-date", "reminder-reason", "payment-received"),
    }
    assert set(bad.to_frame().query("outcome == 'fail'").case_id) == slips | {"before-tax"}


def test_commands_that_the_demo_prints_work(demo):
    _, gate, tried, _ = (shlex.split(b.text) for b in describe(demo) if isinstance(b, Command))
    root = Path(demo.workspace)
    assert (w.cli(root, *gate[1:], "--no-notebook").code, w.cli(root, *tried[1:]).code) == (1, 0)


def test_demo_can_be_run_again_and_keeps_what_the_user_added(demo, tmp_path):
    root = shutil.copytree(demo.workspace, tmp_path / "evalkit-demo")
    w.write_rows(root / "mine.jsonl", [{"task_id": "s001", "annotator": "you", "label": 0}])
    assert w.cli(root, "import", "support-answers", "mine.jsonl").code == 0
    mine = w.cli(root, "run", "support", "example/candidate.csv", "--subject", "support-agent", "--json").json
    assert w.cli(root, "baseline", mine["id"]).code == 0
    again = w.cli(tmp_path, "demo", "--json")
    assert (again.code, again.json["calibration"]["gold"]["n"]) == (0, 120)
    judge = again.json["attempts"][-1]["holdout"]["judges"]["same-claims"]
    assert (judge["outcome"], judge["post_hoc"]) == ("graduated", False)
    assert (root / "labels/support-answers/you.jsonl").exists()
    gate = [
        "gate",
        "support",
        "example/candidate.csv",
        "--subject",
        "support-agent",
        "--no-notebook",
        "--json",
    ]
    assert w.cli(root, *gate).json["baseline"]["id"] == mine["id"]
