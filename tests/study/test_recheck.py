"""Asking a calibrated judge everything again."""

import pytest
import workspaces as w
from loopback import Error, Loopback, shown, verdict

import evalkit
from evalkit import BadInputError

# Nine in ten pass.
GOLD = {item["task_id"]: i % 10 > 0 for i, item in enumerate(w.items(60))}


def right(prompt):
    return verdict(int(shown(prompt).split()[1]) % 10 > 0)


@pytest.fixture
def server(root):
    with Loopback(right) as server:
        w.study(root, rows=w.items(60), gold=GOLD, judges_toml=server.toml("judge", retries=0))
        yield server


def recheck(root):
    return w.calibrate(root, [], recheck=True)


def standing(root):
    return evalkit.status(workspace=root).studies["s"].judges["judge"].standing


def test_steady_judge_is_asked_everything_again_and_keeps_its_standing(root, server):
    first = w.calibrate(root, [])
    result = recheck(root)
    assert (result.exit_code, result.judges["judge"].recheck.n, server.calls) == (0, 60, 120)
    assert (standing(root), evalkit.verify(workspace=root).ok) == ("graduated", True)
    assert w.calibrate(root, []).judges["judge"].verdicts_from == first.at


def test_judge_that_turns_lenient_loses_its_standing_for_good(root, server):
    w.calibrate(root, [])
    server.script = lambda prompt: verdict(True)
    result = recheck(root)
    assert (result.exit_code, result.judges["judge"].recheck.wrong_now, standing(root)) == (1, 6, "revoked")
    server.script = right
    assert recheck(root).judges["judge"].reasons == ("judge_drifted",)
    assert w.calibrate(root, []).judges["judge"].reasons == ("judge_drifted",)
    assert standing(root) == "revoked"


def test_verdicts_from_before_a_drift_serve_no_new_study(root, server):
    w.calibrate(root, [])
    server.script = lambda prompt: verdict(True)
    recheck(root)
    w.study(root, "again", rows=w.items(60), gold=GOLD, judges_toml=server.toml("judge"))
    assert w.calibrate(root, [], "again").outcome == "not_graduated"


def test_recheck_never_grants_a_standing(root, server):
    with pytest.raises(BadInputError, match="needs a live judge that graduated"):
        recheck(root)
    server.script = lambda prompt: verdict(True)
    w.calibrate(root, [])
    server.script = right
    with pytest.raises(BadInputError, match="needs a live judge that graduated"):
        recheck(root)
    assert standing(root) == "not_graduated"


def test_judge_that_cannot_be_asked_is_neither_revoked_nor_vouched_for(root, server):
    w.calibrate(root, [])
    server.script = lambda prompt: Error(400, "temperature is not supported")
    result = recheck(root)
    assert (result.exit_code, result.judges["judge"].recheck, standing(root)) == (3, None, "graduated")
    assert "temperature is not supported" in result.causes["judge"][0]


def test_calibration_shows_what_the_server_rejected(root, server):
    server.script = lambda prompt: Error(400, "temperature is not supported")
    done = w.cli(root, "calibrate", "s", "--no-notebook")
    assert (done.code, "temperature is not supported" in done.out) == (3, True)
    assert w.files_holding("not supported", root / "reports") == []
