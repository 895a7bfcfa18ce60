"""`evalkit.judges`, as it is used from a notebook."""

import asyncio
import tomllib

import pandas as pd
import pytest
import workspaces as w
from loopback import in_turn, rating, shown, verdict

from evalkit import BadInputError
from evalkit.judges import Judge

FRAME = pd.DataFrame({"answer": ["4", "5", "?"], "gold": ["SECRET"] * 3}, index=["x", "y", "x"])
MAPPED = {"columns": {"output": "answer"}}
MINE = {"provider": "python", "model": "rules-1", "function": "mine:check"}


def test_a_frame_is_graded_in_a_running_loop_with_no_workspace(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    replies = {"4": verdict(True, 0.9, reason="CANARY right."), "5": verdict(False, reason="Off."), "?": "{}"}
    server.script = lambda prompt: replies[shown(prompt)]
    judge = Judge(**server.keys(input_price=2, output_price=10))

    async def cell():
        return judge.grade(FRAME, **MAPPED)

    graded = asyncio.run(cell())
    assert graded.index.equals(FRAME.index)
    assert graded.astype(object).where(graded.notna(), None).to_dict("list") == {
        "label": [True, False, None],
        "score": [0.9, 0.0, None],
        "reason": [
            "CANARY right.",
            "Off.",
            'the reply has no JSON object with "pass"; check that the rubric asks for no format of its own, '
            "or use a stronger model",
        ],
        "fault": [None, None, "unreadable"],
    }
    assert graded.attrs["usage"]["cost_usd"] == pytest.approx(3 * (100 * 2 + 20 * 10) / 1e6)
    assert judge.grade(FRAME, **MAPPED).attrs["usage"]["cached"] == 2
    assert not w.files_holding("CANARY", tmp_path)
    assert "SECRET" not in str(server.requests)


def test_an_empty_row_keeps_its_place_on_any_scale(server, tmp_path):
    server.script = in_turn(rating(2))
    judge = Judge(**server.keys(), workspace=tmp_path)
    graded = judge.grade(pd.DataFrame({"output": ["a", None, "b"]}), scale=[1, 2, 3])
    assert graded["label"].fillna(0).tolist() == [2, 0, 2]


def test_categories_are_asked_for_without_an_order(server, tmp_path):
    server.script = in_turn('{"reason": "It declines.", "category": "refused"}')
    judge = Judge(**server.keys(), workspace=tmp_path)
    graded = judge.grade([{"output": "No."}], scale=["complied", "refused"], ordered=False)
    assert graded["label"].tolist() == ["refused"]
    assert "worst" not in str(server.requests)


def test_a_function_object_is_never_answered_for_by_the_cache(tmp_path):
    wanted = ["4"]
    judge = Judge(**MINE | {"function": lambda item: item.output in wanted}, workspace=tmp_path)
    assert judge.grade(FRAME, **MAPPED)["label"].tolist() == [True, False, False]
    wanted.clear()
    assert not judge.grade(FRAME, **MAPPED)["label"].any()


def test_an_earlier_version_keeps_its_code_and_cannot_be_saved_as_the_later(root):
    judges = []
    for passed in (False, True):
        (root / "mine.py").write_text(f"def check(item): return {passed}")
        judges.append(Judge(**MINE, workspace=root))
    assert [judge.grade(FRAME, **MAPPED)["label"].all() for judge in judges] == [False, True]
    with pytest.raises(BadInputError, match="changed since"):
        judges[0].save("mine")


def test_saving_adds_a_table_once_and_keeps_the_rest(server, root):
    path, keys = root / "protocols" / "judges.toml", server.keys(rubric='Say "é 🙂".\n\\n is no """break"')
    before = path.read_text(encoding="utf-8")
    for _ in range(2):
        Judge(**keys, workspace=root).save("v1.2")
    assert path.read_text(encoding="utf-8").startswith(before)
    assert tomllib.loads(path.read_text(encoding="utf-8")) == {"v1.2": keys}
    assert repr(Judge.load("v1.2", workspace=root)) == repr(Judge(**keys, workspace=root))
    with pytest.raises(BadInputError, match="Choose a new name"):
        Judge(**keys | {"model": "other"}, workspace=root).save("v1.2")


def test_a_function_is_saved_as_a_module_if_it_stands_alone(root):
    def alone(item):
        import re

        return any(re.fullmatch(digit, item.output) for digit in "4")

    def leaning(item):
        return any(item.output in FRAME for _ in "4")

    for _ in range(2):
        Judge(**MINE | {"function": alone}, workspace=root).save("v-2")
    assert Judge.load("v-2", workspace=root).grade(FRAME, **MAPPED)["label"].tolist() == [True, False, False]
    with pytest.raises(BadInputError, match="uses FRAME"):
        Judge(**MINE | {"function": leaning}, workspace=root).save("v-3")
    (root / "judge_v_4.py").write_text("mine = 1")
    with pytest.raises(BadInputError, match="Choose a new name"):
        Judge(**MINE | {"function": alone}, workspace=root).save("v-4")
    assert (root / "judge_v_4.py").read_text() == "mine = 1"


def test_mistakes_are_named(server, root):
    judge = Judge(**server.keys(), workspace=root)
    for mistake, message in [
        (lambda: Judge(**server.keys(temprature=0)), "temprature"),
        (lambda: Judge(**MINE, workspace=root), "cannot be imported"),
        (lambda: Judge.load("absent", workspace=root), 'no judge "absent"'),
        (lambda: judge.grade(FRAME), "nothing to grade"),
        (lambda: judge.grade(FRAME, scale="stars", **MAPPED), "stars"),
        (lambda: Judge(**MINE | {"function": len}, workspace=root).save("j"), "cannot be saved"),
    ]:
        with pytest.raises(BadInputError, match=message):
            mistake()
