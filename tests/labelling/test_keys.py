"""What keys, typing, stalls and restarts do to the screen and the disk, in one shared JupyterLab."""

import json
from contextlib import contextmanager

import nbformat
import pytest
import workspaces
from labelling.browser import CHROMIUM, Tab, chosen_browser, expect, kernel_of, running
from labelling.sessions import answers

import evalkit
from evalkit._bundle import BUNDLE

pytestmark = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")]

THREE = workspaces.PEOPLE + '\nc = { kind = "human" }'
PROSE = "the policy allows it, so pass; 1 or 2 faults"
# In place of the notebook's last cell, so that each test can have a screen of its own.
CELL = """import json, pathlib
from evalkit import notebook

root, screen, arguments = json.loads(pathlib.Path({!r}).read_text())
os.chdir(root)
getattr(notebook, screen)(*arguments)"""


class SharedLab:
    def __init__(self, lab, tab, wanted):
        self._lab, self.tab, self._wanted = lab, tab, wanted

    def open(self, root, screen="labelling", annotator="c", *arguments):
        self._wanted.write_text(json.dumps([str(root), screen, ["s", annotator, *arguments]]))
        self.tab.page.evaluate("sessionStorage.clear()")
        return self.tab.run_all()

    @contextmanager
    def stalled(self):
        kernel = kernel_of(self._lab)
        kernel.suspend()
        try:
            yield
        finally:
            kernel.resume()

    def restart(self, after=lambda: None):
        """Kill the kernel, which hears nothing of what happens in `after`."""
        kernel = kernel_of(self._lab)
        with self.tab.moving_on():
            kernel.suspend()
            after()
            kernel.kill()


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    root = workspaces.study(tmp_path_factory.mktemp("lab"), rows=workspaces.items(1), labelled=False)
    wanted, book = root / "wanted.json", nbformat.read(BUNDLE / "notebooks/label.ipynb", 4)
    wanted.write_text(json.dumps([str(root), "labelling", ["s", "a"]]))
    book.cells[-1].source = CELL.format(str(wanted))
    nbformat.write(book, root / "notebooks/label.ipynb")
    command = workspaces.command("label", "s", "--annotator", "a", "--workspace", root)
    with chosen_browser() as browser, running(command) as server:
        yield SharedLab(server, Tab(browser, server.url), wanted)


@pytest.fixture
def root(tmp_path):
    """Four items, on each of which a and b disagree."""
    workspaces.study(tmp_path, rows=workspaces.items(4), labelled=False, annotators=THREE)
    for annotator, label in (("a", True), ("b", False)):
        rows = workspaces.labels(dict.fromkeys(workspaces.truth(4), label), annotator)
        evalkit.import_labels("s", rows, workspace=tmp_path)
    return tmp_path


def resolve(tab, key, reason):
    tab.keys.type(key + reason)
    tab.press("Control+Enter")


def test_in_an_audit_a_key_only_chooses(lab, root):
    tab = lab.open(root, "auditing")
    first = tab.shown
    resolve(tab, "f", "No.")
    tab.press("b")
    tab.keys.type("f" + PROSE)
    expect(tab["unsaved"]).to_contain_text("Not saved yet")
    assert (tab.shown, answers(root, "c", resolutions=True)) == (first, [(first, 0, "No.")])
    tab.press("Control+Enter")
    tab.keys.press("Control+Enter")
    expect(tab["status"]).to_contain_text("Nothing is saved yet")
    assert answers(root, "c", resolutions=True) == [(first, 0, PROSE)]

    tab.press("b")
    tab.keys.press("r")
    tab["box"].fill("Edited.")
    with tab.moving_on():
        tab["save"].click()
    assert answers(root, "c", resolutions=True) == [(first, 0, "Edited.")]

    tab.press("b")
    tab.keys.type("pOn reflection.")
    with tab.moving_on():
        tab["skip"].click()
    expect(tab["status"]).to_contain_text("not saved")
    assert answers(root, "c", resolutions=True) == [(first, 0, "Edited.")]
    tab.keys.press("?")
    expect(tab["keys"]).to_contain_text("Ctrl+EnterSave your choice")


def test_an_item_that_comes_back_waits_to_be_saved_and_is_not_counted_done(lab, root):
    tab = lab.open(root, "auditing")
    first = tab.shown
    theirs = [{"task_id": first, "annotator": "a", "label": "pass", "rationale": "Yes."}]
    evalkit.import_labels("s", theirs, resolutions=True, workspace=root)
    resolve(tab, "f", "No.")
    assert tab.shown == first
    resolve(tab, "f", PROSE)
    assert answers(root, "c", resolutions=True) == [(first, 0, PROSE)]
    for _ in range(3):
        resolve(tab, "p", "Fine.")
    expect(tab["count"]).to_contain_text("3 of 4 done")
    expect(tab["end"]).to_contain_text("Still unresolved: 1")


def test_prose_typed_outside_the_box_answers_nothing(lab, root):
    tab = lab.open(root)
    turn = tab.turn
    tab.keys.type(PROSE)
    expect(tab["status"]).to_contain_text("Typing does not count here")
    tab.wait_for_next(None)
    assert (tab.turn, answers(root, "c")) == (turn, [])


def test_a_rationale_begun_during_a_save_stays_with_its_item(lab, root):
    tab = lab.open(root)
    first = tab.shown
    with tab.moving_on(), lab.stalled():
        tab.keys.type("fr" + PROSE[:4])
    tab.keys.type(PROSE[4:])
    assert (tab.shown, answers(root, "c")) == (first, [(first, 0, "")])
    tab.press("Control+Enter")
    assert answers(root, "c") == [(first, 0, PROSE)]


@pytest.mark.parametrize("leave", ["s", "b"])
def test_a_rationale_added_to_an_earlier_label_is_saved_on_leaving(lab, root, leave):
    tab = lab.open(root)
    tab.press("p f b")
    revised = tab.shown
    tab.keys.type("rToo short.")
    tab.keys.press("Escape")
    tab.press(leave)
    expect(tab["status"]).to_have_text("Saved: fail.")
    assert tab.shown != revised
    assert (revised, 0, "Too short.") in answers(root, "c")


def test_a_stalled_answer_is_in_doubt_until_the_disk_is_known(lab, root):
    tab = lab.open(root)
    first = tab.shown
    with tab.moving_on(), lab.stalled():
        tab.keys.press("p")
        expect(tab["error"]).to_contain_text("pass, may or may not be saved")
        tab.keys.press("f")
    expect(tab["status"]).to_have_text("Saved: pass. The next key came too soon to count.")
    expect(tab["error"]).to_be_hidden()
    assert answers(root, "c") == [(first, 1, "")]


def test_a_restart_brings_back_the_item_and_what_was_being_written(lab, root):
    tab = lab.open(root)
    tab.press("p s")
    third = tab.shown
    tab.keys.type("r" + PROSE[:4])
    lab.restart()
    tab.keys.type(PROSE[4:])
    tab.keys.press("Escape")
    assert tab.shown == third
    tab.press("f")
    assert (third, 0, PROSE) in answers(root, "c")
    assert len(answers(root, "c")) == 2


def test_a_spot_check_puts_no_words_in_the_box(lab, tmp_path):
    people = workspaces.MODELS + '\nc = { kind = "human" }'
    root = workspaces.study(tmp_path, rows=workspaces.items(2), gold=workspaces.truth(2), annotators=people)
    tab = lab.open(root, "auditing", "c", 2)
    tab.press("p b")
    expect(tab["hint"]).to_contain_text("You answered pass")
    expect(tab["box"]).to_have_value("")


def test_code_is_not_mirrored_and_code_and_tables_line_up(lab, tmp_path):
    output = "هذا هو الحل\ndef add(a, b):\n    return a + b\n\nWords.\n\n| i | W |\n\n"
    output += "```\n# تعليق\nx = f(1)\n```\nEnd."
    root = workspaces.study(tmp_path, rows=workspaces.items(1, output=output), labelled=False)
    text = lab.open(root, annotator="a")["output"].locator(".ek-text")
    boxes = text.evaluate("""text => {
      const nodes = document.createTreeWalker(text, NodeFilter.SHOW_TEXT), range = new Range(), boxes = [];
      while (nodes.nextNode()) for (let i = 0; i < nodes.currentNode.length; i++) {
        range.setStart(nodes.currentNode, i), range.setEnd(nodes.currentNode, i + 1);
        boxes.push(range.getBoundingClientRect().toJSON());
      }
      return boxes;
    }""")
    assert text.text_content() == output

    def left(part):
        return boxes[output.index(part)]["left"]

    def width(part):
        return pytest.approx(boxes[output.index(part)]["width"], abs=1)

    assert left("def") < left("(a") < left(":\n")
    assert left("هذا") > left("حل")
    assert left("#") < left("تعليق")
    assert boxes[output.index("i |")]["width"] == width("W |") == width("x =") == width("return")
    assert boxes[output.index("Words")]["width"] != width("W |")
