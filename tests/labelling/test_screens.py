import json
import socket
import subprocess
import sys
import uuid

import pytest
import workspaces
from labelling.sessions import answers

import evalkit
from evalkit._labelling.blind import Labelling
from evalkit._labelling.widget import audit_screen, labelling_screen
from evalkit._rendering.blocks import describe
from evalkit._workspace import BUNDLE, Workspace

ANNOTATORS = workspaces.PEOPLE + '\nbot = { kind = "model", model = "labeller" }'
NOTEBOOKS = [BUNDLE / "notebooks" / f"{name}.ipynb" for name in ("label", "audit")]


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return workspaces.study(tmp_path, rows=workspaces.items(2), labelled=False, annotators=ANNOTATORS)


PASS = {"move": "forward", "save": True, "draft": {"answer": "pass"}}


def ask(screen, **request):
    replies = []
    screen.send = replies.append
    screen._handle_custom_msg({"id": uuid.uuid4().hex} | request, [])
    return replies[0]


def test_opened_by_hand_it_offers_the_studies_and_their_people(root):
    workspaces.write_protocol(root, "unregistered")
    box = labelling_screen()
    (studies, people, start), obstacle = box.children[0].children, box.children[1]
    assert (people.options, people.value, start.disabled) == (("a", "b"), None, True)
    people.value = "b"
    studies.value = "unregistered"
    assert "is not registered" in obstacle.children[0].value
    assert start.disabled
    studies.value, people.value = "s", "b"
    start.click()
    assert ask(box.children[0])["content"]["annotator"] == "b"


def test_a_screen_that_cannot_open_says_why_as_text(root):
    assert "&lt;b&gt;&quot; is not a registered annotator" in audit_screen("s", "<b>").children[0].value


def test_no_item_is_part_of_what_a_notebook_can_save(root):
    box = labelling_screen("s", "a")
    (screen,) = box.children
    assert "answer " in ask(screen)["content"]["passages"][1]["text"]
    state = {key: value for key, value in screen.get_state().items() if key not in ("_esm", "_css")}
    assert "answer " not in f"{state} {box._repr_mimebundle_()}"


def test_the_browser_is_told_of_a_failed_write_and_keeps_its_item(root):
    (screen,) = labelling_screen("s", "a").children
    content = ask(screen)["content"]
    (root / "labels/s/a.jsonl").mkdir()
    reply = ask(screen, turn=content["turn"], **PASS)
    assert reply["error"].startswith("A file could not be read or written")
    assert reply["content"] is None
    (root / "labels/s/a.jsonl").rmdir()
    assert ask(screen, turn=content["turn"], **PASS)["said"] == "Saved: pass."
    assert len(answers(root)) == 1


def test_a_request_that_failed_does_not_succeed_when_it_is_repeated(root):
    (screen,) = labelling_screen("s", "a").children
    request = {"id": "again", "turn": ask(screen)["content"]["turn"], **PASS}
    (root / "labels/s/a.jsonl").mkdir()
    refusal = ask(screen, **request)
    (root / "labels/s/a.jsonl").rmdir()
    assert (ask(screen, **request), answers(root)) == (refusal, [])


def test_a_message_about_an_edited_pack_names_no_item(root):
    workspaces.edit(root / "labels/s/pack.jsonl", "question 1", "question one")
    message = labelling_screen("s", "a").children[0].value
    assert ("were edited or removed" in message, "t001" in message) == (True, False)


@pytest.mark.parametrize("command", [evalkit.label, evalkit.audit])
def test_mistakes_are_refused_before_jupyterlab_starts(root, command, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", None)
    workspaces.write_protocol(root, "unregistered")
    workspaces.write_protocol(root, "empty")
    evalkit.register("empty")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for study, annotator, port, cause in [
            ("absent", "a", None, "There is no study"),
            ("unregistered", "a", None, "is not registered"),
            ("empty", "a", None, "has no items yet"),
            ("s", "nobody", None, "is not a registered annotator"),
            ("s", "bot", None, "is a model annotator"),
            ("s", "a", 70_000, "from 1 to 65535"),
            ("s", "a", taken.getsockname()[1], "cannot be used"),
        ]:
            with pytest.raises(evalkit.BadInputError, match=cause):
                command(study, annotator=annotator, port=port)


def test_the_progress_at_the_end_names_the_next_step(root):
    def label(annotator, gold):
        given = workspaces.labels(gold, [annotator])
        session = Labelling(Workspace(root), "s", annotator)
        evalkit.import_labels("s", given)
        return [block.text for block in describe(session.progress())]

    assert label("a", {"t000": True})[::2] == [
        "a has labelled 1 of 2 items in s.",
        "evalkit label s --annotator a",
    ]
    assert label("a", {"t001": True})[1] == "The study still lacks labels on 2 items. To see the next step:"
    assert label("b", {"t000": True, "t001": False})[2] == "evalkit audit s --annotator NAME"


def test_the_notebooks_hold_no_output_and_pass_under_nbval():
    assert not any(
        cell.get("outputs") for path in NOTEBOOKS for cell in json.loads(path.read_bytes())["cells"]
    )
    nbval = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "--nbval-lax",
        "--nbval-current-env",
    ]
    done = subprocess.run([*nbval, *NOTEBOOKS], capture_output=True, text=True)
    assert "4 passed" in done.stdout, done.stdout
