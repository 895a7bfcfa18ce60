import errno
import os
import threading
from contextlib import suppress
from pathlib import Path

import pytest
import workspaces
from labelling.sessions import act, answers, on_disk, shown, work_through

import evalkit
from evalkit._labelling import session, watch
from evalkit._labelling.blind import Labelling
from evalkit._labelling.content import Turn
from evalkit._workspace import Workspace

IDS = sorted(workspaces.truth(8))
THREE = workspaces.PEOPLE + '\nc = { kind = "human" }'


@pytest.fixture
def root(tmp_path):
    return workspaces.study(tmp_path, rows=workspaces.items(8), labelled=False, annotators=THREE)


def begin(root, annotator="a"):
    return Labelling(Workspace(root), "s", annotator)


def bring(root, annotator, gold, **fields):
    evalkit.import_labels("s", workspaces.labels(gold, annotator, **fields), workspace=root)


def test_an_answer_is_synced_before_the_next_item_shows(root, monkeypatch):
    a, sync, at_sync = begin(root), os.fsync, []
    first = shown(a)
    monkeypatch.setattr(os, "fsync", lambda fd: (sync(fd), at_sync.append((shown(a), answers(root)))))
    assert act(a, "fail", " too short\n") == "Saved: fail."
    assert at_sync[0] == (first, [(first, 0, "too short")])
    assert (a.content.done, a.content.left, shown(a) == first) == (1, 7, False)


def test_each_person_has_an_order_of_their_own_in_every_clone(root, tmp_path_factory):
    def order(annotator, rows):
        clone = workspaces.study(tmp_path_factory.mktemp("clone"), rows=rows, labelled=False)
        return work_through(begin(clone, annotator))

    mine = work_through(begin(root))
    assert sorted(mine) == IDS != mine
    assert mine == order("a", workspaces.items(8)[::-1]) != order("b", workspaces.items(8))


def test_the_browser_gets_no_id_group_or_label_of_anyone_else(tmp_path):
    call = {"id": "hidden-call", "function": {"name": "look", "arguments": "{}"}}
    transcript = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "hidden-call"},
    ]
    hidden = {name: f"hidden-{name}" for name in ("task_id", "family", "stratum", "cluster")}
    root = workspaces.study(tmp_path, rows=[hidden | {"transcript": transcript}], labelled=False)
    bring(root, "b", {"hidden-task_id": False}, rationale="hidden-rationale")
    content = begin(root).content
    assert [passage.title for passage in content.passages] == ["Call to look", "Result of look"]
    assert "hidden" not in content.model_dump_json()
    assert (content.labels, content.own) == ((), None)


def test_least_covered_items_come_first_even_as_others_label(root):
    a = begin(root)
    first = shown(a)
    twice, once, *_ = [key for key in IDS if key != first]
    bring(root, "bc", {twice: True})
    bring(root, "b", {once: True})
    assert work_through(a, most=7)[-1] == once
    assert shown(a) == twice
    assert "optional" in a.content.hint


def test_three_people_share_a_pack_without_a_wasted_label(root):
    people = [begin(root, name) for name in "abc"]
    work_through(people[0], most=6)
    work_through(begin(root, "b"), most=5)
    work_through(begin(root, "c"), most=5)
    assert people[0].progress().incomplete == 0


def test_skips_and_their_notes_are_kept_and_come_last_even_after_reopening(root):
    a, skipped = begin(root), []
    for note in ("Ask Legal.", ""):
        skipped.append(shown(a))
        act(a, "skip", note)
    assert answers(root) == []
    again = begin(root)
    assert (shown(again), again.content.draft) == (shown(a), None)
    act(again, "back")
    assert shown(again) == skipped[1]
    act(again, "skip", "Added on the way back.")
    assert not {*work_through(again, most=6)} & {*skipped}
    last = begin(root)
    for key, note in zip(skipped, ("Ask Legal.", "Added on the way back."), strict=True):
        assert (shown(last), last.content.draft.rationale) == (key, note)
        act(last, "pass", "Decided.")
    act(last, "back")
    assert (last.content.draft, last.content.own.rationale) == (None, "Decided.")


def test_a_skip_in_a_stale_tab_does_not_cover_the_answer_given_in_another(root):
    a = begin(root)
    stale = a.content.turn
    act(a, "pass", "Worth keeping.")
    act(a, "skip", turn=stale)
    act(a, "back")
    assert (a.content.own.rationale, a.content.draft, a.content.hint) == ("Worth keeping.", None, "")


def test_the_last_item_cannot_be_skipped_away(root):
    a = begin(root)
    last = shown(a)
    act(a, "skip")
    work_through(a, most=7)
    assert (shown(a), a.content.hint) == (last, "You skipped this item earlier.")
    assert act(a, "skip") == "No other item is left to skip to."
    assert (shown(a), a.content.left) == (last, 1)


def test_going_back_revises_and_keeps_the_earlier_line(root):
    first, second = work_through(begin(root), "pass", "fine", most=2)
    a = begin(root)
    frontier = shown(a)
    act(a, "back")
    act(a, "back")
    assert (shown(a), a.content.own.answer, a.content.own.rationale) == (first, "pass", "fine")
    assert not a.content.can_go_back
    assert act(a, "fail", "on reflection") == "Saved: fail, in place of your earlier pass."
    assert shown(a) == second
    act(a, "pass", "fine")
    assert (shown(a), a.content.done) == (frontier, 2)
    assert answers(root) == sorted([(first, 0, "on reflection"), (second, 1, "fine")])
    assert len(on_disk(root).labels.by_id) == 3


def test_the_end_offers_only_going_back(root):
    a = begin(root)
    last = work_through(a)[-1]
    assert (a.content.item, a.content.choices, a.content.can_go_back) == (None, (), True)
    act(a, "back")
    assert shown(a) == last


def test_a_request_that_comes_twice_or_late_stores_nothing_new(root):
    a = begin(root)
    first, turn = shown(a), a.content.turn
    for target in (a, a, begin(root)):
        assert (act(target, "pass", turn=turn), target.content.done) == ("Saved: pass.", 1)
    act(a, "back")
    act(a, "fail")
    for target in (a, begin(root)):
        with pytest.raises(evalkit.BadInputError, match="in another tab"):
            act(target, "pass", turn=turn)
    assert (answers(root), len(on_disk(root).labels.by_id)) == ([(first, 0, "")], 2)


def test_only_an_answer_on_offer_to_an_item_that_was_shown_is_stored(root):
    a, theirs = begin(root), begin(root, "b").content.turn
    for answer, turn in [("exclude", None), ("maybe", None), ("pass", Turn(place="t000")), ("pass", theirs)]:
        with pytest.raises(evalkit.BadInputError, match=r"not one of the choices|The study changed"):
            act(a, answer, "Why.", turn)
    assert not on_disk(root).labels.by_id


def test_an_answer_replaces_only_the_answer_that_its_tab_showed(root):
    one, two = begin(root), begin(root)
    first, second = work_through(one, "pass", "as written", most=2)
    with pytest.raises(evalkit.BadInputError, match="in another tab"):
        act(two, "fail")
    assert (shown(two), two.content.own.answer) == (first, "pass")
    assert act(two, "fail") == "Saved: fail, in place of your earlier pass."
    assert shown(two) == shown(one)
    third = shown(one)
    act(one, "pass", "worth keeping")
    act(two, "pass")
    assert answers(root) == sorted([(first, 0, ""), (second, 1, "as written"), (third, 1, "worth keeping")])


def test_two_tabs_at_once_leave_one_live_label_an_item(root):
    def work(tab, action):
        while shown(tab):
            with suppress(evalkit.BadInputError):
                act(tab, action)

    tabs = [threading.Thread(target=work, args=(begin(root), action)) for action in ("pass", "fail")]
    for tab in tabs:
        tab.start()
    for tab in tabs:
        tab.join()
    assert [task_id for task_id, *_ in answers(root)] == IDS


def test_only_ones_own_tags_are_offered_and_the_commonest_first(root):
    bring(root, "b", {"t000": True}, rationale="#theirs")
    bring(root, "a", {"t000": True}, rationale="#Slow #rude")
    a = begin(root)
    act(a, "fail", "#rude and #wrong")
    assert a.content.tags == begin(root).content.tags == ("rude", "slow", "wrong")


def test_a_failed_write_keeps_the_item_and_can_be_tried_again(root, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    a = begin(root)
    content, first = a.content, shown(a)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match="No space"):
            act(a, "pass")
    assert (a.content, answers(root)) == (content, [])
    act(a, "pass")
    assert answers(root) == [(first, 1, "")]


def test_an_answer_is_called_saved_though_something_breaks_just_after(root, monkeypatch):
    a, sync = begin(root), os.fsync
    first = shown(a)
    monkeypatch.setattr(os, "fsync", lambda fd: (sync(fd), (root / "labels/s/b.jsonl").write_text("====\n")))
    assert act(a, "pass") == "Saved: pass."
    (root / "labels/s/b.jsonl").unlink()
    assert answers(root) == [(first, 1, "")]


@pytest.mark.parametrize(("lost_bytes", "kept"), [(1, 2), (40, 1)])
def test_a_torn_last_line_blocks_nothing(root, lost_bytes, kept):
    work_through(begin(root), most=2)
    file = root / "labels/s/a.jsonl"
    file.write_bytes(file.read_bytes()[:-lost_bytes])
    a = begin(root)
    assert a.content.done == kept
    assert len(work_through(a)) == 8 - kept
    assert len(answers(root)) == 8


@pytest.mark.parametrize("rewrite", ["emptied", "deleted", "older and longer"])
def test_labels_that_git_takes_away_are_asked_for_again(root, rewrite):
    a, file = begin(root), root / "labels/s/a.jsonl"
    work_through(a, most=2)
    first = file.read_bytes().splitlines(keepends=True)[0]
    file.unlink() if rewrite == "deleted" else file.write_bytes(first * 3 * (rewrite != "emptied"))
    work_through(a)
    assert [task_id for task_id, *_ in answers(root)] == IDS


def test_conflicting_labels_from_two_clones_are_both_revised(root):
    file, a = root / "labels/s/a.jsonl", begin(root)
    first = shown(a)
    act(a, "pass")
    ours = file.read_bytes()
    file.unlink()
    act(begin(root), "fail")
    file.write_bytes(file.read_bytes() + ours)
    assert len(answers(root)) == 2
    act(a, "back")
    act(a, "fail")
    assert {(task_id, label) for task_id, label, _ in answers(root)} == {(first, 0)}


def test_a_key_reads_only_the_lines_that_are_new(root, monkeypatch):
    bring(root, "bc", workspaces.truth(8))
    a, parse, read = begin(root), watch.parse_labels, []
    monkeypatch.setattr(watch, "parse_labels", lambda data, name: parse(read.append(data) or data, name))
    monkeypatch.setattr(Path, "read_bytes", None)
    work_through(a)
    assert b"".join(read).count(b"\n") == 8


def test_damage_is_named_by_its_line_and_labelling_goes_on_once_it_is_mended(root):
    a, file = begin(root), root / "labels/s/a.jsonl"
    work_through(a, most=3)
    whole = file.read_bytes()
    file.write_bytes(whole + b"=======\n")
    with pytest.raises(evalkit.DamagedEvidenceError, match=r"labels/s/a\.jsonl, line 4"):
        act(a, "pass")
    file.write_bytes(whole)
    assert len(work_through(a)) == 5


def test_no_label_is_stored_under_a_rubric_that_its_author_did_not_see(root):
    a, protocol = begin(root), root / "protocols/s.toml"
    protocol.write_text(protocol.read_text().replace("Pass if right.", "Pass if wholly right."))
    with pytest.raises(evalkit.BadInputError, match="differs from its registration in rubric"):
        act(a, "pass")
    amended = evalkit.register("s", amend="Clearer.", workspace=root)
    with pytest.raises(evalkit.BadInputError, match="The study changed"):
        act(a, "pass")
    assert (answers(root), a.content.criteria[0].rubric) == ([], "Pass if wholly right.")
    act(a, "pass")
    assert [line.registration for line in on_disk(root).labels.by_id.values()] == [amended.id]


def test_a_pack_made_again_is_shown_again(root):
    a = begin(root)
    act(a, "skip")
    (root / "labels/s/pack.jsonl").unlink()
    evalkit.pack("s", workspaces.items(10)[8:], workspace=root)
    with pytest.raises(evalkit.BadInputError, match="The study changed"):
        act(a, "pass")
    assert not a.content.can_go_back
    assert sorted(work_through(a)) == ["t008", "t009"]


def test_added_items_join_and_excluded_items_leave(root):
    a = begin(root)
    gone = next(key for key in IDS if key != shown(a))
    exclusion = {"task_id": gone, "annotator": "b", "label": "exclude", "rationale": "Garbled."}
    evalkit.import_labels("s", [exclusion], resolutions=True, workspace=root)
    evalkit.pack("s", workspaces.items(9), workspace=root)
    assert set(work_through(a)) == {*IDS, "t008"} - {gone}


def test_time_left_follows_the_usual_pace_and_not_a_break(root, monkeypatch):
    now = [0]
    monkeypatch.setattr(session.time, "monotonic", lambda: now[0])
    a = begin(root)
    for seconds in (10, 3600, 20):
        assert a.content.seconds_left is None
        now[0] += seconds
        act(a, "pass")
    assert a.content.seconds_left == 5 * 20


def test_a_rationale_is_kept_as_typed(root):
    a = begin(root)
    first = shown(a)
    act(a, "pass", 'one\n"two" \u2028 😀 \ud83d')
    assert answers(root) == [(first, 1, 'one\n"two" \u2028 😀 \ufffd')]
