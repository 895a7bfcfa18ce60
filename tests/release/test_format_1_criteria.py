"""A synthetic workspace with format 1's optional keys. Every later release must open it as it is."""

import shutil
from pathlib import Path

import pytest
import workspaces as w

import evalkit


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format-1-criteria"), tmp_path / "old")


def test_every_record_opens_whole(old):
    w.opens_whole(old)


def test_split_draw_identities_and_decisions_stay_as_they_were(old):
    decided = evalkit.show(w.records(old, "calibration-s-")[1].name, workspace=old)
    assert evalkit.register("s", workspace=old).unchanged
    assert evalkit.pack("s", w.items(150), sample=110, workspace=old).added == 0
    again = w.calibrate(old, [])
    assert (again.outcome, again.items.equals(decided.items)) == ("graduated", True)
    for part in again.criteria.values():
        assert [(judge.decided_in, judge.post_hoc) for judge in part.judges.values()] == [(decided.id, False)]
    assert w.calibrate(old, [], "pairs").judges["judge"].position_consistency.k == 6


def test_baseline_of_checks_and_trials_still_serves(old):
    outputs = [{"case_id": f"c{i}", "trial": t, "output": f"answer {i}"} for i in range(4) for t in range(2)]
    gate = w.gate(old, outputs)
    assert (gate.baseline.broke, gate.baseline.outdated) == (("c0", "c3"), 0)
    assert {"regression", "family_below_threshold"} <= {*gate.reasons}
