"""A synthetic workspace that the first release wrote. Every later release must open it as it is."""

import json
import shutil
from pathlib import Path

import pytest
import workspaces as w
from loopback import Loopback, shown, verdict

import evalkit


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "old")


def test_record_of_every_kind_opens_whole(old):
    kinds = set()
    for folder in w.records(old):
        stored = json.loads((folder / "record.json").read_bytes())
        assert (stored.pop("format"), w.cli(old, "show", folder.name).code) == (1, 0)
        del stored["scope"], stored["files"]
        assert w.holds(evalkit.show(folder.name, workspace=old).to_dict(), stored), folder.name
        kinds.add(stored["kind"])
    assert len(kinds) == 10
    for command in ("verify", "status", "findings", "results", "scorecard"):
        assert w.cli(old, command).code == 0


def test_override_is_still_known_to_be_signed(old):
    gate = evalkit.scorecard(suite="q", workspace=old).scorecards[0].trend[-1]
    assert (gate.verdict, gate.override.by, gate.override.reason) == ("fail", "admin", "Known.")


def test_labels_notebook_standing_and_baseline_still_serve(old):
    with Loopback(lambda prompt: verdict(shown(prompt).startswith("right"))) as server:
        w.edit(old / "protocols/judges.toml", "http://127.0.0.1:1/v1", server.base_url())
        again = evalkit.calibrate("s", workspace=old)
        assert (again.gold.n, again.gold.passes, server.calls) == (8, 4, 0)
        assert [judge.agreement.k for judge in again.judges.values()] == [8, 6]
        assert (old / again.report).is_file()
        gate = w.gate(old, w.outputs(4, wrong=[2]))
    assert (gate.reasons, gate.baseline.difference.n) == (("regression", "thin_calibration", "ai_gold"), 4)


@pytest.mark.parametrize("file", ["reports/*-baseline-*/record.json", "labels/s/a.jsonl"])
def test_newer_format_gets_a_clear_message(old, file):
    w.edit(next(old.glob(file)), '"format": 1', '"format": 2')
    done = w.cli(old, "verify")
    assert (done.code, "Upgrade evalkit" in done.out) == (1, True)
