"""A synthetic workspace with a pilot, rounds, a withdrawal, a successor and categories, stored by 1.2."""

import shutil
from pathlib import Path

import pytest
import workspaces as w
from rounds import gate, reasons, status, week

import evalkit

EVEN = [{"case_id": f"c{i:03}", "output": f"answer {2 * i}"} for i in range(10)]


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format-1-rounds"), tmp_path / "old")


def test_every_record_opens_whole(old):
    w.opens_whole(old)


def test_rounds_people_and_standings_stay_as_they_were(old):
    found = status(old)
    assert (found.items, found.pilot, found.rounds, found.round) == (6 + 40 + 12 + 4 + 10, 6, 4, "w3")
    assert (found.annotators["carol"].n, found.labels["carol"]) == (12, 0)
    assert {name: (one.standing, one.n, one.post_hoc) for name, one in found.judges.items()} == {
        "parity": ("graduated", 40, False),
        "live": ("graduated", 40, False),
    }
    assert evalkit.study("s", workspace=old).tags.tag.tolist() == ["short"] * 12
    latest = evalkit.show(w.records(old, "calibration-s-")[-1].name, workspace=old)
    assert latest.judges["live"].replaces.model == "old"
    assert evalkit.register("s", workspace=old).unchanged
    assert evalkit.pack("s", week("w3", 10), workspace=old).added == 0


def test_ids_that_were_made_from_text_are_made_alike(old):
    rows = [{"input": "ask 1", "output": "reply 1", "a": "partly"}]
    assert evalkit.import_labels("kinds", rows, workspace=old).unchanged == 1


def test_gates_still_know_the_judges_data_and_first_verdicts(old):
    assert w.gate(old, EVEN, strict=True).exit_code == 0
    (old / "digits.txt").write_text("0123456789")
    assert reasons(w.gate(old, EVEN)) == ["judge_data_changed"]
    # The first verdicts on these outputs were "complied", which passes.
    assert gate(old, "refused", suite="k", rows=w.outputs(4)).pass_rate.k == 4
