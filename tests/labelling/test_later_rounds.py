"""The screens and sheets of a study that has a pilot, several rounds, or a rubric that was amended."""

import csv

import pytest
import workspaces as w
from labelling.links import Client, sharing
from labelling.sessions import act, on_disk, shown, stored, work_through
from labelling.studies import CRITERIA
from rounds import amend

import evalkit
from evalkit._labelling.audit import audit_session
from evalkit._labelling.blind import Labelling
from evalkit._workspace import Workspace

PILOT, FIRST, SECOND = ({f"t{n:03}" for n in range(start, start + 3)} for start in (0, 3, 6))
THREE = w.PEOPLE + '\nc = { kind = "human" }'


def add(root, ids, **options):
    evalkit.pack("s", [row for row in w.items(9) if row["task_id"] in ids], workspace=root, **options)


def give(root, ids, annotators="ab", label=True, resolutions=False, **fields):
    rows = w.labels(dict.fromkeys(ids, label), annotators, **fields)
    evalkit.import_labels("s", rows, resolutions=resolutions, workspace=root)


def reword(root):
    return amend(root, "Pass if right.", "Pass if right and kind.")


def begin(root, annotator="a"):
    return Labelling(Workspace(root), "s", annotator)


def piloted(root, **protocol):
    evalkit.init(root)
    w.write_protocol(root, **{"annotators": THREE, "judges": "[]"} | protocol)
    evalkit.register("s", workspace=root)
    add(root, PILOT, pilot=True)
    return root


@pytest.fixture
def root(tmp_path):
    return piloted(tmp_path)


def sheet(root, name, **options):
    evalkit.template("s", root / name, workspace=root, **options)
    with (root / name).open(encoding="utf-8-sig", newline="") as file:
        return [*csv.DictReader(file)]


def test_the_latest_round_comes_first_then_older_items_then_those_to_answer_again(root):
    give(root, ["t000"], "a")
    reword(root)
    add(root, FIRST)
    give(root, ["t003"], "bc")
    add(root, SECOND, round="second")
    give(root, SECOND, "b")
    on_paper = [row["task_id"] for row in sheet(root, "a.csv", annotator="a")]
    for order in (on_paper, work_through(begin(root))):
        # t003 is of a round that is over, and has its two labels.
        assert ({*order[:3]}, {*order[3:7]}, order[7:]) == (
            SECOND,
            (PILOT | FIRST) - {"t000", "t003"},
            ["t000"],
        )


def test_an_item_of_an_earlier_round_is_called_optional(root):
    give(root, PILOT, "a")
    add(root, FIRST)
    add(root, SECOND, round="second")
    a = begin(root)
    assert a.content.hint == ""
    work_through(a, most=3)
    assert "earlier round" in a.content.hint


def test_a_skipped_item_of_the_latest_round_comes_back_before_older_items_and_blocks_none(root):
    add(root, FIRST)
    a = begin(root)
    skipped = shown(a)
    act(a, "skip")
    work_through(a, most=2)
    assert shown(a) == shown(begin(root)) == skipped
    act(a, "skip")
    *older, last = work_through(a)
    assert ({*older}, last) == (PILOT, skipped)


def test_a_label_of_an_older_wording_is_asked_for_again_and_the_same_answer_is_stored(root):
    give(root, PILOT, label=False, rationale="#rude")
    assert shown(begin(root)) is None
    now = reword(root)
    a = begin(root)
    first, content = shown(a), a.content
    assert "Your earlier answer was fail, but the question or rubric has changed" in content.hint
    # With no answer of its own, the screen cannot store the earlier one along with a note.
    assert (content.own, content.draft.rationale, content.done, content.left) == (None, "#rude", 0, 3)
    assert act(a, "fail", "#rude") == "Saved: fail."
    (line,) = (x for x in on_disk(root).labels.live(first) if x.annotator == "a")
    assert (line.registration, line.label, line.rationale) == (now.id, 0, "#rude")
    assert {*work_through(begin(root))} == PILOT - {first}


def test_only_the_criterion_that_was_reworded_is_asked_again_and_after_the_new_round(tmp_path):
    root = piloted(tmp_path, tables=CRITERIA)
    work_through(begin(root))
    amend(root, "Is it deep?", "Is it profound?")
    add(root, FIRST)
    a, asked = begin(root), []
    while shown(a):
        asked.append((shown(a), a.content.criterion))
        act(a, "fail")
    assert {key for key, _ in asked[:6]} == FIRST
    assert sorted(asked[6:]) == [(key, "depth") for key in sorted(PILOT)]


def test_behind_a_link_a_label_of_an_older_wording_goes_back_to_its_author_alone(root):
    give(root, PILOT)
    reword(root)
    with sharing(root) as served:
        a, b, c = map(Client, served.links.values())
        assert ({a.shown, b.shown} <= PILOT, c.shown) == (True, None)


def test_an_audit_and_its_sheet_begin_with_the_latest_round_and_mark_older_wordings(root):
    give(root, PILOT, "a", rationale="Fine.")
    reword(root)
    add(root, FIRST)
    give(root, FIRST, "a")
    give(root, PILOT | FIRST, "b", False)
    rows = sheet(root, "disputes.csv", resolutions=True)
    assert {row["task_id"] for row in rows[:3]} == FIRST
    assert rows[-1]["disagreement"] == (
        "a answered pass, before the question or rubric changed. Fine.\n\nb answered fail."
    )
    c = audit_session(Workspace(root), "s", "c")
    assert not any(label.is_outdated for label in c.content.labels)
    assert {*work_through(c, "pass", "Why.", most=3)} == FIRST
    assert [(x.annotator, x.is_outdated) for x in c.content.labels] == [("a", True), ("b", False)]


def test_a_resolution_of_an_older_wording_is_asked_for_again_once_an_item_is_relabelled(root):
    give(root, ["t000"], "a")
    give(root, ["t000"], "b", False)
    give(root, ["t000"], "c", rationale="Right.", resolutions=True)
    reword(root)
    assert shown(audit_session(Workspace(root), "s", "c")) is None
    work_through(begin(root))
    c = audit_session(Workspace(root), "s", "c")
    assert (shown(c), c.content.own, c.content.draft) == ("t000", None, None)
    act(c, "fail", "Right, but unkind.")
    assert on_disk(root).item_gold("t000", None)[:2] == ("settled", False)


def test_a_spot_check_begins_with_the_latest_round(tmp_path):
    root = piloted(tmp_path, annotators=w.MODELS + '\nc = { kind = "human" }')
    add(root, FIRST)
    give(root, PILOT | FIRST)
    assert {*work_through(audit_session(Workspace(root), "s", "c", spot_check=3))} == FIRST


def test_only_on_a_pilot_does_the_box_ask_for_notes_and_tags(root):
    add(root, FIRST)
    a = begin(root)
    assert a.content.prompt == ""
    work_through(a, most=3)
    assert "Your notes will shape the rubric" in a.content.prompt


def test_a_running_server_stores_no_answer_under_a_wording_that_it_did_not_show(root):
    with sharing(root) as served:
        a = Client(served.links["a"])
        first = a.shown
        now = reword(root)
        assert "The study changed" in a.answer()["error"]
        assert (stored(root, "a"), a.content["criteria"][0]["rubric"]) == ({}, "Pass if right and kind.")
        a.answer("fail")
    (line,) = on_disk(root).labels.by_id.values()
    assert (line.task_id, line.label, line.registration) == (first, 0, now.id)


def test_when_a_round_opens_the_item_on_the_screen_keeps_its_round_and_the_new_items_come_next(root):
    add(root, FIRST)
    a = begin(root)
    first = shown(a)
    add(root, SECOND, round="second")
    act(a, "pass")
    assert (stored(root, "a"), on_disk(root).round_of(first).name) == ({(first, None): (1, "")}, None)
    assert {*work_through(a, most=3)} == SECOND


def test_an_item_that_was_shown_as_a_pilots_is_not_stored_as_a_rounds(root):
    a = begin(root)
    (root / "labels/s/pack.jsonl").unlink()
    add(root, PILOT)
    with pytest.raises(evalkit.BadInputError, match="The study changed"):
        act(a, "pass")
    assert stored(root, "a") == {}


def test_a_sheet_from_before_an_amendment_is_not_imported_as_answers_to_the_new_rubric(root):
    rows = [row | {"label": "pass"} for row in sheet(root, "a.csv", annotator="a")]
    reword(root)
    with pytest.raises(evalkit.BadInputError, match="another rubric"):
        evalkit.import_labels("s", rows, workspace=root)
    assert stored(root, "a") == {}


def test_a_sheet_shows_the_earlier_answer_and_its_new_one_is_stored_even_if_it_is_the_same(root):
    give(root, PILOT, "a", rationale="#kind")
    reword(root)
    rows = sheet(root, "a.csv", annotator="a")
    assert {(row["earlier"], row["label"], row["rationale"]) for row in rows} == {
        ("You answered pass, before the question or rubric changed.", "", "#kind")
    }
    answered = [row | {"label": label} for row, label in zip(rows, ("pass", "fail", ""), strict=True)]
    assert evalkit.import_labels("s", answered, workspace=root).revised == 2
    assert work_through(begin(root)) == [rows[2]["task_id"]]
