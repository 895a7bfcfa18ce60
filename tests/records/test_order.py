"""What came after what is told by what a record had seen, whatever the clocks said."""

import json
import re
import shlex
import shutil
from datetime import UTC, datetime

import pytest
import workspaces as w
from records.clones import clock, merge

import evalkit
from evalkit._ledger import Ledger, folder
from evalkit._suite.gating.baseline import Pin
from evalkit._workspace import Workspace

GOLD = w.truth()
AGREEING = w.verdicts(GOLD) + w.verdicts(GOLD, "check")
AT_ODDS = w.verdicts(GOLD) + w.verdicts(GOLD, "check", wrong=list(GOLD)[:5])


def branch(root, name="branch"):
    return shutil.copytree(root, root.with_name(name))


def notes(root):
    found = evalkit.verify(workspace=root)
    assert found.problems == ()
    return " ".join(found.notes)


def standing(root):
    return evalkit.status(workspace=root).studies["s"].judges["judge"].standing


def as_released(record):
    """Rewrite a record, which nothing names, as release 1.0 would have stored it."""
    fields = json.loads((record / "record.json").read_bytes())
    del fields["saw"]
    (record / "record.json").write_bytes(data := folder.as_file(fields))
    record.rename(record.with_name(folder.record_id(fields, data)))


@pytest.fixture
def verified(root):
    """Studies s and t, which share a verifier, and a suite that s vouches for."""
    for name in "st":
        w.study(root, name, rows=w.items(input=name), keys='verifier = "check"')
    return w.suite(root, w.cases(20), scorer="llm_judge", judge="judge", study="s")


def test_stop_revokes_a_judge_that_was_calibrated_on_a_fast_clock(verified):
    passes = [{"case_id": case["case_id"], "judge": "judge", "label": "pass"} for case in w.cases(20)]
    with clock(+1):
        w.calibrate(verified, AGREEING)
    assert w.calibrate(verified, AT_ODDS, "t").outcome == "stop_the_line"
    gate = w.gate(verified, w.outputs(20), verdicts=passes, strict=True)
    assert (gate.exit_code, gate.judge.standing) == (1, "revoked")


@pytest.mark.parametrize("hours", [-1, +1])
def test_stop_on_another_branch_revokes_until_a_calibration_has_seen_it(verified, hours):
    other = branch(verified)
    with clock(hours):
        w.calibrate(other, AT_ODDS, "t")
    w.calibrate(verified, AGREEING)
    assert standing(merge(other, verified)) == "revoked"
    w.calibrate(verified, AGREEING)
    assert standing(verified) == "graduated"


@pytest.mark.parametrize(("order", "expected"), [("ts", "graduated"), ("st", "revoked")])
def test_released_records_of_two_studies_keep_the_order_of_their_times(verified, order, expected):
    for name in order:
        made = w.calibrate(verified, AGREEING if name == "s" else AT_ODDS, name)
        as_released(verified / "reports" / made.id)
    assert standing(verified) == expected


@pytest.mark.parametrize("hours", [-1, +1])
def test_pins_from_two_branches_warn_until_someone_pins_again(root, hours):
    other, worse = branch(w.suite(root)), w.outputs(wrong=range(15))
    w.pinned(root)
    with clock(hours):
        w.pinned(other, worse)
    merge(other, root)
    assert w.gate(root, worse, strict=True).exit_code == 1
    assert w.gate(root).verdict == "warn"
    advice = re.findall(r"`evalkit (baseline .*?)`", notes(root))
    assert len(advice) == 2
    assert w.cli(root, *shlex.split(advice[-1])).code == 0
    assert w.gate(root, strict=True).exit_code == 0
    assert "two branches" not in notes(root)


@pytest.mark.parametrize("kept", ["ours", "theirs"])
def test_study_goes_on_after_two_branches_packed_one_id(root, kept):
    w.commit(w.study(root))
    w.git(root.parent, "clone", root, "clone")
    for place, text in ((root, "ours"), (root.with_name("clone"), "theirs")):
        evalkit.pack("s", [{"task_id": "t040", "output": text}], workspace=place)
        w.commit(place)
    w.git(root, "pull", "--no-rebase", "--no-edit", root.with_name("clone"))
    assert "t040" in evalkit.verify(workspace=root).problems[0]
    pack = root / "labels/s/pack.jsonl"
    pack.write_text("".join(x for x in pack.read_text().splitlines(True) if "t040" not in x or kept in x))
    assert "packed on two branches" in notes(root)
    evalkit.pack("s", [{"task_id": "t040", "output": kept}], workspace=root)
    evalkit.import_labels("s", w.labels({"t040": True}), workspace=root)
    assert w.calibrate(root, w.verdicts(w.truth(41))).outcome == "graduated"
    assert notes(root) == ""
    assert evalkit.verify(since="HEAD", workspace=root).problems == ()


@pytest.mark.parametrize("theirs", [[101], [101, 102]])
def test_publications_from_two_branches_are_noted_until_the_merged_cases_are_published(root, theirs):
    other = branch(w.suite(root))
    w.suite(root, w.cases(101))
    for n in theirs:
        w.suite(other, w.cases(n + 1))
    assert "q was published on two branches" in notes(merge(other, root))
    # The merged cases are just those of the later branch, and must be recorded all the same.
    assert evalkit.publish("q", w.cases(theirs[-1] + 1), workspace=root).suite_version == 2 + len(theirs)
    assert notes(root) == ""


@pytest.mark.parametrize("hours", [-1, +1])
def test_of_two_registrations_the_one_that_the_file_matches_counts(root, hours):
    other = branch(w.study(root, labelled=False))
    for place, skew in ((root, 0), (other, hours)):
        w.write_protocol(place, keys=f'limitations = ["Few items in {place.name}."]')
        with clock(skew):
            evalkit.register("s", amend="a limitation", workspace=place)
    evalkit.import_labels("s", w.labels(GOLD), workspace=root)
    assert w.calibrate(merge(other, root)).outcome == "graduated"
    (advice,) = re.findall(r"`evalkit (register .*?)`", notes(root))
    assert w.cli(root, *shlex.split(advice)).code == 0
    assert "two branches" not in notes(root)
    assert w.calibrate(root).outcome == "graduated"


def test_gates_after_a_pin_from_the_future_keep_their_order_and_their_own_time(root):
    w.suite(root)
    with clock(+1):
        w.pinned(root, revision="pin")
    revisions = ["r0", *(f"r{i}" for i in range(8))]
    gates = [w.gate(root, revision=revision) for revision in revisions]
    assert [gate.exit_code for gate in gates] == [0] * 9
    (card,) = evalkit.scorecard(workspace=root).scorecards
    assert [point.revision for point in card.trend] == ["pin", *revisions]
    assert evalkit.show(gates[0].id, workspace=root).at == gates[0].at < datetime.now(UTC)
    assert "2 records from the future" in notes(root)


def test_equal_records_of_one_instant_get_ids_of_their_own(root):
    w.pinned(w.suite(root))
    ledgers = [Ledger(Workspace(root)) for _ in range(3)]
    # Each lists the records now, before any of them writes.
    pin, *_ = [ledger.all(Pin)[-1] for ledger in ledgers]
    # The third is written while the second still lies among the drafts.
    ledgers[0].add(pin)
    ledgers[1].add(pin, render=lambda _: ledgers[2].add(pin) and {})
    assert len(w.records(root, "baseline")) == 4
    assert evalkit.verify(workspace=root).ok


def test_records_do_not_grow_with_history(root):
    w.study(w.suite(root))
    for _ in range(4):
        w.pinned(root)
        w.gate(root)
        evalkit.pack("s", w.items(len(w.records(root)) + 40), workspace=root)
        w.calibrate(root)
    for kind in ("baseline", "gate", "pack", "calibration"):
        named = [len(folder.ID.findall((x / "record.json").read_text())) for x in w.records(root, kind)]
        assert named[-1] == named[-2], kind


def test_record_from_ci_works_without_the_others_that_it_saw(verified):
    ci = branch(verified)
    w.calibrate(ci, AGREEING, "t")
    w.pinned(w.suite(ci))
    for kind in ("publication", "run", "baseline"):
        shutil.copytree(w.records(ci, kind)[-1], verified / "reports" / w.records(ci, kind)[-1].name)
    w.gate(ci)
    copied = [w.calibrate(ci, AGREEING), w.gate(ci, w.outputs(wrong=range(9)))]
    for record in copied:
        shutil.copytree(ci / "reports" / record.id, verified / "reports" / record.id)
    assert (notes(verified), standing(verified)) == ("", "graduated")
    evalkit.override(copied[1].id, reason="known", key=w.admin_key(verified), workspace=verified)
    assert evalkit.check(copied[1].id, workspace=verified).exit_code == 0
