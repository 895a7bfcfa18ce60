import re

import pytest
import workspaces
from labelling.sessions import act, on_disk, shown, stored, work_through
from labelling.studies import KINDS, study

import evalkit
from evalkit._labelling.audit import audit_session
from evalkit._labelling.blind import Labelling
from evalkit._labelling.content import Draft, Move
from evalkit._workspace import Workspace

GRADED, PREFERENCE = KINDS["graded"], KINDS["preference"]


def begin(root, annotator="c"):
    return Labelling(Workspace(root), "s", annotator)


def audit(root, **options):
    return audit_session(Workspace(root), "s", "c", **options)


def place(session):
    return shown(session), session.content.criterion


def on_the_left(session):
    return next(x.text[0].lower() for x in session.content.passages if x.section == "left")


def test_an_item_is_finished_on_one_showing_with_each_answer_on_disk_at_once(tmp_path):
    root = study(tmp_path, GRADED)
    c = begin(root)
    first = shown(c)
    assert [(x.key, x.answer) for x in c.content.choices] == [(digit, digit) for digit in "12345"]
    # Others' labels would move it to the end of the queue.
    evalkit.import_labels("s", workspaces.labels({first: 3}, "ab", criterion="depth"), workspace=root)
    assert act(c, "4", "Mostly.") == "Saved: 4 on coherence."
    assert stored(root) == {(first, "coherence"): (4, "Mostly.")}
    assert (place(c), c.content.done) == ((first, "depth"), 0)
    assert c.content.answered == {"coherence": "4", "depth": None}
    assert place(begin(root)) == (first, "depth")
    act(c, "2")
    assert (c.content.done, c.content.left, shown(c) == first) == (1, 3, False)


def test_back_and_skip_move_by_criterion(tmp_path):
    root = study(tmp_path, GRADED, 2)
    c = begin(root)
    first = shown(c)
    act(c, "skip")
    assert place(c) == (first, "depth")
    act(c, "1")
    act(c, "back")
    assert act(c, "5") == "Saved: 5 on depth, in place of your earlier 1."
    assert work_through(c, "3")[-1] == first
    assert (stored(root)[first, "coherence"], stored(root)[first, "depth"]) == ((3, ""), (5, ""))
    assert (c.progress().done, c.progress().left) == (2, 0)


def test_criteria_can_have_scales_of_their_own_even_with_a_point_called_skip(tmp_path):
    kind = GRADED._replace(keys="", tables=GRADED.tables + 'scale = ["skip", "skim", "read"]')
    c = begin(study(tmp_path, kind, 1))
    act(c, "pass")
    c.act(c.content.turn, Move.FORWARD, Draft(answer="skip"), save=True)
    assert stored(tmp_path) == {("t000", "coherence"): (1, ""), ("t000", "depth"): ("skip", "")}


def test_categories_are_offered_as_they_are_listed(tmp_path):
    kind = KINDS["pass_fail"]._replace(keys='scale = ["refused", "complied", "partly"]\nordered = false')
    c = begin(study(tmp_path, kind, 1))
    assert [(x.key, x.answer) for x in c.content.choices] == [
        ("1", "refused"),
        ("2", "complied"),
        ("3", "partly"),
    ]
    act(c, "partly")
    assert stored(tmp_path) == {("t000", None): ("partly", "")}


def test_a_preference_is_answered_by_side_and_stored_by_output(tmp_path):
    root, lefts = study(tmp_path, PREFERENCE, 16), {"a": {}, "b": {}}
    for annotator, left in lefts.items():
        session = begin(root, annotator)
        while shown(session):
            left[shown(session)] = on_the_left(session)
            act(session, "left")
            act(session, "back")
            assert (session.content.own.answer, on_the_left(session)) == ("left", left[shown(session)])
            sent = session.content.model_dump_json(exclude={"annotator": True, "own": {"annotator"}})
            assert not re.search(r'"[ab]"|output_|"mirrored":true', sent)
            act(session, "skip")
        assert stored(root, annotator) == {(key, None): (label, "") for key, label in left.items()}
        assert {*left.values()} == {"a", "b"}
    assert lefts["a"] != lefts["b"]

    c = audit(root)
    assert c.content.left == sum(lefts["a"][key] != lefts["b"][key] for key in lefts["a"])
    while key := shown(c):
        left = on_the_left(c)
        expected = {x: ("left", False) if lefts[x][key] == left else ("right", True) for x in lefts}
        assert {x.annotator: (x.answer, x.mirrored) for x in c.content.labels} == expected
        act(c, "right", "Better.")
        assert {left, on_disk(root).gold_of(None)[key].label} == {"a", "b"}


def test_an_audit_asks_only_about_the_criteria_in_dispute(tmp_path):
    root = study(tmp_path, GRADED, 2, given=(4, 4))
    dissent = workspaces.labels({"t001": 1}, "b", criterion="depth")
    evalkit.import_labels("s", dissent, revise=True, workspace=root)
    c = audit(root)
    assert (place(c), [x.answer for x in c.content.labels]) == (("t001", "depth"), ["4", "1"])
    act(c, "2", "Between.")
    assert [on_disk(root).gold_of(name)["t001"].label for name in GRADED.criteria] == [4, 2]
    assert (shown(c), c.progress().unresolved) == (None, 0)


def test_a_spot_check_covers_each_criterion_of_its_items(tmp_path):
    root = study(tmp_path, GRADED, given=(4, 4), annotators=workspaces.MODELS)
    check = audit(root, spot_check=2)
    assert (check.content.labels, [*check.content.answered.values()]) == ((), [None, None])
    first, again, second, _ = work_through(check, "2")
    assert first == again != second
    assert [on_disk(root).gold_of(name)[second].label for name in GRADED.criteria] == [2, 2]


def test_a_settled_item_can_be_opened_and_resolved_on_one_criterion(tmp_path):
    root = study(tmp_path, GRADED, given=(4, 4))
    c = audit(root, item="t002")
    assert (place(c), len(c.content.labels)) == (("t002", "coherence"), 2)
    assert act(c, "skip") == "Skipped. The item keeps its label."
    act(c, "1", "The judge was right.")
    assert (shown(c), c.progress().done, c.progress().left) == (None, 1, 0)
    assert [on_disk(root).gold_of(name)["t002"].label for name in GRADED.criteria] == [4, 1]
    again = audit(root, item="t002")
    act(again, "skip")
    assert act(again, "2", "Nearly.") == "Saved: 2 on depth, in place of your earlier 1."


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"item": "t9"}, "has no item with the id"),
        ({"item": "t000"}, "still lacks labels"),
        ({"item": "t000", "spot_check": 1}, "not both"),
    ],
)
def test_an_item_that_cannot_be_opened_says_why(tmp_path, options, cause):
    with pytest.raises(evalkit.BadInputError, match=cause):
        evalkit.audit("s", annotator="c", workspace=study(tmp_path, GRADED, given=(4,)), **options)


def test_the_dev_share_shows_neither_on_the_screen_nor_in_a_sheet(tmp_path):
    def seen(name, keys):
        root = study(tmp_path / name, GRADED._replace(keys=f"{GRADED.keys}\n{keys}"), 8)
        evalkit.template("s", root / "c.csv", workspace=root)
        c = begin(root)
        return (
            c.content.model_dump(exclude={"turn", "item"}),
            work_through(c, "3"),
            (root / "c.csv").read_text().replace(c.study.registration.id, ""),
        )

    assert seen("split", "dev_share = 0.5") == seen("whole", "")
