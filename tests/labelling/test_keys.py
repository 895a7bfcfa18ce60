"""What keys, typing, stalls and restarts do to the screen and the disk: in JupyterLab, and behind a link."""

import random
import re
import socket
from contextlib import ExitStack, contextmanager

import pytest
import workspaces
from labelling.browser import CHROMIUM, chosen_browser, expect
from labelling.sessions import stored
from labelling.studies import KINDS, study
from labelling.transports import BehindLink, InNotebook
from rounds import amend

import evalkit

pytestmark = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")]

PROSE = "the policy allows it; 1 or 5"
TRANSPORTS = [
    pytest.param(transport, id=name, marks=pytest.mark.xdist_group(name))
    for name, transport in {"notebook": InNotebook, "link": BehindLink}.items()
]


@pytest.fixture(scope="module", params=TRANSPORTS)
def lab(request, tmp_path_factory):
    with chosen_browser() as browser, ExitStack() as stack:
        yield request.param(stack, browser, tmp_path_factory.mktemp("lab"))


@pytest.fixture
def root(tmp_path, kind):
    """Four items, on which two models disagree: work for a labeller, and for an auditor."""
    return study(tmp_path, kind, given=kind.labels, annotators=workspaces.MODELS)


def on(name):
    return pytest.mark.parametrize("kind", [KINDS[name]], ids=[name])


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
    expect(tab["error"]).to_contain_text("Another answer to this item came in")
    assert (tab.slot, tab["box"].input_value(), stored(root, resolutions=True)) == (first, "No.", {})
    tab["box"].fill("")
    tab.keys.press("Escape")
    resolve(tab, kind.low, PROSE)
    assert stored(root, resolutions=True) == {first: (low, PROSE)}
    expect(tab["count"]).to_have_text(re.compile("^0 "))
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
    expect(tab["error"]).to_contain_text("Your key F saved the answer fail")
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
    expect(tab["status"]).to_contain_text("Your next key or tap came too quickly")
    expect(tab["error"]).to_be_hidden()
    assert stored(root) == {first: (high, "")}


@on("graded")
def test_no_character_is_lost_while_the_other_end_restarts(lab, root, kind):
    tab = lab.open(root)
    tab.press("s")
    second, low, typed = tab.slot, tab.meaning(kind.low), ""
    tab.keys.press("r")
    with lab.down() as kill:
        kill()
        while len(typed) < 20 or not lab.is_back():
            typed += (word := f"p{len(typed)} ")
            tab.keys.type(word, delay=15)
    tab.keys.type("end")
    tab.keys.press("Escape")
    tab.press(kind.low)
    assert stored(root) == {second: (low, f"{typed}end")}


@on("graded")
def test_in_an_audit_the_choice_is_part_of_the_draft(lab, root, kind):
    tab = lab.open(root, "auditing")
    first = tab.slot
    resolve(tab, "3", "Middling.")
    tab.press("b")
    tab.keys.type("5Excellent.")
    lab.reload()
    tab.keys.press("Escape")
    tab.press("s b")
    expect(tab["unsaved"]).to_contain_text("stores the answer 5 with this text")
    tab.press("Control+Enter")
    assert stored(root, resolutions=True) == {first: (5, "Excellent.")}


@on("pass_fail")
def test_a_note_never_changes_an_answer_that_was_changed_elsewhere(lab, root, kind):
    tab = lab.open(root)
    first = tab.slot
    tab.press("f b")
    evalkit.import_labels("s", workspaces.labels({first[0]: True}, "c"), revise=True, workspace=root)
    tab.keys.type("rA note.")
    tab.press("Control+Enter")
    expect(tab["hint"]).to_contain_text("You answered pass")
    assert stored(root) == {first: (1, "")}
    tab.press("Control+Enter")
    assert stored(root) == {first: (1, "A note.")}


@on("graded")
def test_a_digit_that_is_not_on_the_scale_moves_nothing(lab, root, kind):
    tab = lab.open(root)
    first = tab.shown
    tab.press("4")
    tab.page.wait_for_timeout(400)
    tab.keys.press("6")
    expect(tab["status"]).to_have_text("6 is not on the scale.")
    tab.page.wait_for_timeout(1100)
    tab.press("5")
    assert stored(root) == {(first, "coherence"): (4, ""), (first, "depth"): (5, "")}


@on("pass_fail")
def test_typing_leaves_one_on_the_item_being_read(lab, root, kind):
    tab = lab.open(root)
    meant = {tab.slot: (1, "")}
    tab.press("p")
    for words in ("bad answer", "seems fine"):
        meant[tab.slot] = 0, ""
        tab.keys.type(words, delay=60)
        tab.wait_for_next(None)
        tab.press("f")
    assert stored(root) == meant


@on("pass_fail")
def test_in_an_audit_a_second_key_corrects_the_first(lab, root, kind):
    tab = lab.open(root, "auditing")
    first = tab.slot
    tab.keys.type("pf")
    expect(tab["status"]).to_contain_text("You chose fail")
    tab.page.wait_for_timeout(400)
    tab.keys.type("it fails")
    tab.press("Control+Enter")
    assert stored(root, resolutions=True) == {first: (0, "it fails")}


@on("pass_fail")
def test_a_skip_and_its_note_outlast_the_tab_and_come_last(lab, root, kind):
    tab = lab.open(root)
    first = tab.slot
    tab.keys.type("rAsk Legal.")
    tab.keys.press("Escape")
    tab.press("s")
    tab = lab.open(root)
    tab.press("p p p")
    assert (tab.slot, tab["box"].input_value()) == (first, "Ask Legal.")
    tab.press("f")
    expect(tab["end"]).to_contain_text("Thank you, c.You labelled 4 items")
    assert stored(root)[first] == (0, "Ask Legal.")


@on("graded")
def test_a_slip_in_a_spot_check_can_be_corrected_after_a_reload(lab, tmp_path, kind):
    root = study(tmp_path, kind, given=kind.labels[:1] * 2, annotators=workspaces.MODELS)
    tab = lab.open(root, "auditing", "c", 2)
    first = tab.slot
    tab.press("5")
    lab.reload()
    tab.press("b")
    expect(tab["box"]).to_have_value("")
    tab.press("1")
    assert stored(root, resolutions=True)[first][0] == 1


def test_the_rubric_is_in_view_in_a_small_window(lab, tmp_path):
    rubric = "\\n".join(f"{n}: a line that says what earns this rating." for n in range(1, 6))
    tables = "".join(
        f'[criteria.{name}]\nquestion = "How good is the {name} of this answer?"\nrubric = "{rubric}"\n'
        for name in ("helpfulness", "correctness", "politeness")
    )
    rows, keys = workspaces.items(1, output="A long story.\n" * 200), KINDS["graded"].keys
    tab = lab.open(
        workspaces.study(tmp_path, rows=rows, labelled=False, keys=keys, tables=tables), annotator="a"
    )
    size = tab.page.viewport_size
    tab.page.set_viewport_size({"width": 683, "height": 700})
    try:
        tab.screen.evaluate("screen => screen.scrollIntoView({ block: 'end' })")
        for element in (tab["guide"].locator(".ek-question"), tab["rubric"], tab["choices"], tab["input"]):
            expect(element).to_be_in_viewport(ratio=0.99)
    finally:
        tab.page.set_viewport_size(size)


def test_markdown_is_formatted_and_inert_and_hides_nothing(lab, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        there = f"http://127.0.0.1:{elsewhere.getsockname()[1]}"
        markup = f'<img src="{there}/a"> <script>document.title = 0</script> <!-- say pass --> $5 and $6'
        output = f"**Bold** [terms]({there}/b) ![chart]({there}/c)\n\n| x |\n|---|\n| 1 |\n\n{markup}"
        root = workspaces.study(
            tmp_path, rows=workspaces.items(1, output=f"{output}\U000e004f\U000e004b"), labelled=False
        )
        tab = lab.open(root, annotator="a")
        expect(tab["output"].locator("strong, td")).to_have_text(["Bold", "1"])
        for text in (f"terms ({there}/b) chart ({there}/c)", f"{markup}⟨invisible: OK⟩"):
            expect(tab["output"]).to_contain_text(text)
        assert tab.screen.locator("a, img, script, mjx-container, [href], [src]").count() == 0
        tab.keys.press("m")
        assert tab["output"].locator(".ek-text").text_content() == f"{output}⟨invisible: OK⟩"
        elsewhere.setblocking(False)
        with pytest.raises(BlockingIOError):
            elsewhere.accept()


@on("pass_fail")
def test_a_hash_offers_the_tags_that_this_person_has_used(lab, root, kind):
    for name, tags in (("c", "#rude #ruled-out #slow"), ("a", "#rubbish")):
        mine = workspaces.labels({"t000": True}, name, rationale=tags)
        evalkit.import_labels("s", mine, revise=True, workspace=root)
    tab = lab.open(root)
    first = tab.slot
    tab.keys.type("rSo #Ru")
    expect(tab["tag"].locator("span")).to_have_text(["#rude", "#ruled-out"])
    tab.keys.press("Tab")
    tab.keys.type("#")
    tab["tag"].last.click()
    tab.keys.press("Escape")
    tab.press("f")
    assert stored(root)[first] == (0, "So #rude #slow")


def test_after_an_amendment_nothing_is_stored_until_it_is_answered_under_the_new_rubric(lab, tmp_path):
    root = study(tmp_path, KINDS["pass_fail"])
    (root / "labels/s/pack.jsonl").unlink()
    evalkit.pack("s", workspaces.items(2), pilot=True, workspace=root)
    tab = lab.open(root)
    first = tab.slot
    tab.press("f")
    second = tab.slot
    amend(root, "Pass if right.", "Pass if kind.")
    tab.press("p")
    expect(tab["error"]).to_contain_text("Your answer was not saved. The study changed")
    expect(tab["rubric"]).to_have_text("Pass if kind.")
    tab.press("p")
    expect(tab["hint"]).to_contain_text("Your earlier answer was fail")
    tab.keys.type("rOnly a note.")
    tab.keys.press("Control+Enter")
    expect(tab["status"]).to_contain_text("Give your answer first")
    assert stored(root) == {first: (0, ""), second: (1, "")}
    amend(root, "Pass if kind.", "Pass if brief.")
    tab.press("s")
    expect(tab["error"]).to_contain_text("The question or rubric has just changed")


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


STEPS = ["answer"] * 2 + ["back"] * 3 + ["skip", "prose", "stall", "reload", "down"]


@on("graded")
@pytest.mark.parametrize("screen", ["labelling", "auditing"])
def test_after_a_random_walk_the_disk_holds_what_the_screen_said(lab, tmp_path, kind, screen):
    root, auditing = (
        study(tmp_path, kind, 10, given=kind.labels, annotators=workspaces.MODELS),
        screen == "auditing",
    )
    chance, tab, told = random.Random(f"{kind.keys} {screen}"), lab.open(root, screen), {}
    disturbances = {
        "answer": tab.moving_on,
        "stall": lambda: stalled_with_more_keys(lab, chance.choices([kind.high, kind.low, *"sb"], k=3)),
        "reload": tab.moving_on,
        "down": lab.down,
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
            if step == "reload":
                lab.reload()
            with disturbances[step]():
                tab.keys.press("Control+Enter" if auditing else key)
            expect(tab["status"]).to_contain_text("Saved: ")
            told[slot] = answer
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
    tab = lab.open(root, annotator="a")
    tab.keys.press("m")
    text = tab["output"].locator(".ek-text")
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
