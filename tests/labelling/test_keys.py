"""What keys, typing, stalls and restarts do to the screen and the disk, in one shared JupyterLab."""

import json
import os
import random
from contextlib import contextmanager

import nbformat
import pytest
import workspaces
from labelling.browser import CHROMIUM, Tab, chosen_browser, expect, kernel_of, running
from labelling.sessions import stored
from labelling.studies import KINDS, study

import evalkit
from evalkit._workspace import BUNDLE

pytestmark = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")]

PROSE = "the policy allows it; 1 or 5"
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

    @contextmanager
    def restarting(self, *, deaf=False):
        """Kill the kernel after the block, of which it hears nothing if it is deaf."""
        kernel = kernel_of(self._lab)
        self.tab.screen.evaluate("screen => screen.id = 'old'")
        if deaf:
            kernel.suspend()
        yield
        kernel.kill()
        self.tab.page.locator("#old").wait_for(state="detached")
        self.tab.wait_for_next(None)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    root = workspaces.study(tmp_path_factory.mktemp("lab"), rows=workspaces.items(1), labelled=False)
    wanted, book = root / "wanted.json", nbformat.read(BUNDLE / "notebooks/label.ipynb", 4)
    wanted.write_text(json.dumps([str(root), "labelling", ["s", "a"]]))
    book.cells[-1].source = CELL.format(str(wanted))
    nbformat.write(book, root / "notebooks/label.ipynb")
    command = workspaces.command("label", "s", "--annotator", "a", "--workspace", root)
    with running(command) as server, chosen_browser() as browser:
        yield SharedLab(server, Tab(browser, server.url), wanted)


@pytest.fixture
def root(tmp_path, kind):
    """Four items, on each of which a and b disagree."""
    return study(tmp_path, kind, given=kind.labels)


def on(*usual):
    """A run with TEST_BROWSER set has the time for every scale."""
    names = KINDS if "TEST_BROWSER" in os.environ else usual
    return pytest.mark.parametrize("kind", [KINDS[name] for name in names], ids=[*names])


def resolve(tab, key, reason):
    tab.keys.type(key + reason)
    tab.press("Control+Enter")


@on("pass_fail")
def test_in_an_audit_a_key_only_chooses(lab, root, kind):
    tab = lab.open(root, "auditing")
    first, low = tab.slot, tab.meaning(kind.low)
    resolve(tab, kind.low, "No.")
    tab.press("b")
    tab.keys.type(kind.low + PROSE)
    expect(tab["unsaved"]).to_contain_text("Not saved yet")
    assert (tab.slot, stored(root, resolutions=True)) == (first, {first: (low, "No.")})
    tab.press("Control+Enter")
    tab.keys.press("Control+Enter")
    expect(tab["status"]).to_contain_text("Nothing is saved yet")
    assert stored(root, resolutions=True) == {first: (low, PROSE)}

    tab.press("b")
    tab["box"].fill("Edited.")
    with tab.moving_on():
        tab["save"].click()
    tab.press("b")
    tab.keys.type(kind.high + "On reflection.")
    with tab.moving_on():
        tab["skip"].click()
    expect(tab["status"]).to_contain_text("not saved")
    assert stored(root, resolutions=True) == {first: (low, "Edited.")}
    tab.keys.press("?")
    expect(tab["keys"]).to_contain_text("Ctrl+EnterSave your choice")


@on("preference")
def test_an_item_that_comes_back_waits_to_be_saved_and_is_not_counted_done(lab, tmp_path, kind):
    root = study(tmp_path, kind, 1, given=kind.labels)
    tab = lab.open(root, "auditing")
    first, low = tab.slot, tab.meaning(kind.low)
    theirs = workspaces.labels({"t000": tab.meaning(kind.high)}, "a", criterion=first[1], rationale="Yes.")
    evalkit.import_labels("s", theirs, resolutions=True, workspace=root)
    resolve(tab, kind.low, "No.")
    assert tab.slot == first
    resolve(tab, kind.low, PROSE)
    assert stored(root, resolutions=True) == {first: (low, PROSE)}
    for _ in kind.criteria[1:]:
        resolve(tab, kind.high, "Fine.")
    expect(tab["count"]).to_contain_text("0 of 1 done")
    expect(tab["end"]).to_contain_text("Still unresolved: 1")


@on("graded")
def test_a_rationale_begun_during_a_save_stays_with_its_item(lab, root, kind):
    tab = lab.open(root)
    first, low = tab.slot, tab.meaning(kind.low)
    with tab.moving_on(), lab.stalled():
        tab.keys.type(f"{kind.low}r{PROSE[:4]}")
    tab.keys.type(PROSE[4:])
    assert (tab.slot, stored(root)) == (first, {first: (low, "")})
    tab.press("Control+Enter")
    assert stored(root) == {first: (low, PROSE)}


@on("preference")
def test_a_rationale_added_to_an_earlier_label_is_saved_on_leaving(lab, root, kind):
    tab = lab.open(root)
    tab.press(f"{kind.high} {kind.low}")
    for leave in "sb":
        tab.press("b")
        revised, low = tab.slot, tab.meaning(kind.low)
        tab["box"].fill(f"Before {leave}.")
        tab.keys.press("Escape")
        tab.press(leave)
        expect(tab["status"]).to_contain_text("Saved")
        assert tab.slot != revised
        assert stored(root)[revised] == (low, f"Before {leave}.")


@on("pass_fail")
def test_an_answer_that_began_a_word_comes_back_to_be_checked(lab, root, kind):
    tab = lab.open(root)
    first, low = tab.slot, tab.meaning(kind.low)
    tab.keys.type(f"{kind.low}ine, {PROSE}")
    expect(tab["status"]).to_contain_text("Check it")
    expect(tab["hint"]).to_contain_text("You answered")
    assert (tab.slot, stored(root)) == (first, {first: (low, "")})


def test_reading_an_earlier_label_does_not_revise_it(lab, tmp_path):
    root = study(tmp_path, KINDS["pass_fail"])
    mine = workspaces.labels({"t000": True}, "c", rationale="Typed on\r\nWindows.")
    evalkit.import_labels("s", mine, workspace=root)
    before = (root / "labels/s/c.jsonl").read_bytes()
    lab.open(root).press("b s")
    assert (root / "labels/s/c.jsonl").read_bytes() == before


@on("pass_fail")
def test_a_stalled_answer_is_in_doubt_until_the_disk_is_known(lab, root, kind):
    tab = lab.open(root)
    first, high = tab.slot, tab.meaning(kind.high)
    with tab.moving_on(), lab.stalled():
        tab.keys.press(kind.high)
        expect(tab["error"]).to_contain_text("may or may not be saved")
        tab.keys.press(kind.low)
    expect(tab["status"]).to_contain_text("The next key came too soon to count.")
    expect(tab["error"]).to_be_hidden()
    assert stored(root) == {first: (high, "")}


@on("graded")
def test_a_restart_brings_back_the_item_and_what_was_being_written(lab, root, kind):
    tab = lab.open(root)
    tab.press("s s s")
    fourth, low = tab.slot, tab.meaning(kind.low)
    with lab.restarting():
        tab.keys.type("r" + PROSE[:4])
    tab.keys.type(PROSE[4:])
    tab.keys.press("Escape")
    tab.press(kind.low)
    assert stored(root) == {fourth: (low, PROSE)}


@on("graded")
def test_a_spot_check_puts_no_words_in_the_box(lab, tmp_path, kind):
    root = study(tmp_path, kind, given=kind.labels[:1] * 2, annotators=workspaces.MODELS)
    tab = lab.open(root, "auditing", "c", 2)
    tab.press(f"{kind.high} b")
    expect(tab["hint"]).to_contain_text("You answered")
    expect(tab["box"]).to_have_value("")


def test_digits_rate_each_criterion_beside_its_rubric_and_the_item_stays_where_it_was_scrolled(lab, tmp_path):
    kind, rows = KINDS["graded"], workspaces.items(2, output="A long story.\n" * 200)
    root = workspaces.study(tmp_path, rows=rows, labelled=False, keys=kind.keys, tables=kind.tables)
    tab = lab.open(root, annotator="a")
    first = tab.shown
    tab["item"].evaluate("item => item.scrollTop = 500")
    for digit, wording in (("4", "5: throughout"), ("2", "5: profound")):
        expect(tab["rubric"]).to_contain_text(wording)
        expect(tab["rubric"]).to_be_in_viewport(ratio=1)
        assert tab["item"].evaluate("item => item.scrollTop") == 500
        tab.press(digit)
    assert stored(root, "a") == {(first, "coherence"): (4, ""), (first, "depth"): (2, "")}


def test_two_outputs_are_side_by_side_and_3_is_a_tie(lab, tmp_path):
    tab = lab.open(study(tmp_path, KINDS["preference"]))
    first, left, right = tab.slot, tab["left"].bounding_box(), tab["right"].bounding_box()
    assert (left["y"], left["x"] + left["width"] < right["x"]) == (right["y"], True)
    tab.press("3")
    assert stored(tmp_path) == {first: ("tie", "")}


# Keeps all that the screen says, since a restart takes the words off it.
LISTEN = """() => {
  window.said = [];
  window.listener ??= new MutationObserver((changes) => {
    for (const { target } of changes) {
      if (target.matches(".ek-status, .ek-error")) said.push(target.textContent);
    }
  });
  listener.observe(document.body, { childList: true, subtree: true });
}"""
STEPS = ["answer"] * 3 + ["back"] * 4 + ["skip", "prose", "stall", "restart", "deaf"]


@on("graded")
@pytest.mark.parametrize("screen", ["labelling", "auditing"])
def test_after_a_random_walk_the_disk_holds_what_the_screen_said(lab, tmp_path, kind, screen):
    root, auditing = study(tmp_path, kind, 10, given=kind.labels), screen == "auditing"
    chance, tab, told = random.Random(f"{kind.keys} {screen}"), lab.open(root, screen), {}
    disturbances = {
        "answer": tab.moving_on,
        "stall": lambda: stalled_with_more_keys(lab, chance.choices([kind.high, kind.low, *"sb"], k=3)),
        "restart": lab.restarting,
        "deaf": lambda: lab.restarting(deaf=True),
    }
    for number, step in enumerate(["answer", *chance.sample(STEPS, len(STEPS))]):
        slot, key = tab.slot, chance.choice([kind.high, kind.low])
        if step == "prose":
            tab.page.wait_for_timeout(1000)  # Sooner, the last answer would be taken for its first letter.
            tab.keys.type(PROSE)
            tab.wait_for_next(None)
            assert tab.slot == slot
        elif step in ("back", "skip"):
            tab.press(step[0] * tab[step].is_enabled())
        else:
            tab.keys.type(key if auditing else "r")
            tab.keys.press("Control+a")
            tab.keys.type(rationale := f"step {number}, b or s")
            tab.keys.press("Escape")
            answer = tab.meaning(key), rationale
            tab.page.evaluate(LISTEN)
            with disturbances[step]():
                tab.keys.press("Control+Enter" if auditing else key)
            said = " ".join(tab.page.evaluate("said"))
            assert ("Saved: " in said) != ("was not saved" in said), said
            if "Saved: " in said:
                told[slot] = answer
            else:
                assert (tab.slot, tab["box"].input_value()) == (slot, rationale)
                tab["box"].fill(told.get(slot, (None, ""))[1])
                tab.keys.press("Escape")
        assert stored(root, resolutions=auditing) == told, (number, step)


@contextmanager
def stalled_with_more_keys(lab, keys):
    with lab.tab.moving_on(), lab.stalled():
        yield
        lab.tab.keys.type("".join(keys))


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
