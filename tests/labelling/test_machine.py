"""The screen's state machine against a real session, on a clock of its own, under seeded random sequences.

Two tabs answer, write, type, skip and go back. Requests and replies are dropped, repeated and delayed,
tabs reload, and the server restarts. The test keeps its own account of what the person meant.
"""

import json
import os
import random
from pathlib import Path

import pytest
import workspaces
from labelling.browser import CHROMIUM, chosen_browser
from labelling.sessions import on_disk
from labelling.studies import KINDS, study

from evalkit._labelling import page
from evalkit._labelling.audit import audit_session
from evalkit._labelling.blind import Labelling
from evalkit._labelling.content import Request
from evalkit._labelling.exchange import Exchange
from evalkit._workspace import Workspace

pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH"),
    pytest.mark.xdist_group("machine"),
]

# All that a person could see of a state. As JSON, since that crosses to the browser fastest.
DRIVER = """
const states = {};
function drive(text) {
  const [tab, event] = JSON.parse(text);
  const memory = states[tab] && JSON.parse(JSON.stringify(kept(states[tab])));
  const state = (states[tab] = event.type === "load" ? start(memory, event) : step(states[tab], event));
  const { phase, keys, content, request, said, error, warning, took } = state;
  return JSON.stringify({ phase, keys, content, request, said, error, warning, took, draft: draftOf(state) });
}"""
WORDS = ["bad answer", "seems fine", "stupid", "spelling", "should do", "the end", "maybe", "by far"]


@pytest.fixture(scope="module")
def browser():
    with chosen_browser() as context:
        tab = context.new_page()
        tab.add_script_tag(content=(Path(page.__file__).parent / "machine.js").read_text() + DRIVER)
        yield tab


class World:
    def __init__(self, browser, root, begin):
        self.browser, self.root, self.begin = browser, root, begin
        self.now, self.late = 0, []
        # (task_id, criterion, answer, rationale), as the person meant to save and was told was saved.
        self.meant, self.told = set(), set()
        self.restart()

    def restart(self):
        self.exchange = Exchange(self.begin(Workspace(self.root), "s", "c"), explain=str)

    def serve(self, request):
        return self.exchange.reply(Request(**request)).model_dump(mode="json")


class Person:
    """One tab. `wrote` and `chose` are what was entered for each slot and not yet saved."""

    def __init__(self, world, name):
        self.world, self.name, self.wrote, self.chose, self.sent = world, name, {}, {}, {}
        self.load()
        self.settle()

    def do(self, kind, after=0, **event):
        self.world.now += after
        event |= {"type": kind, "at": self.world.now}
        self.sees = json.loads(
            self.world.browser.evaluate("text => drive(text)", json.dumps([self.name, event]))
        )

    def load(self):
        self.do("load", tab=f"{self.name} {self.world.now}", welcomed=True, after=1)

    def key(self, character, after=600):
        self.do("key", after, character=character, shortcut=character.lower(), shifted=character.isupper())
        if self.sees["keys"] == "writing" and not self.sees["took"]:
            self.do("edit", text=self.sees["draft"]["rationale"] + character)

    @property
    def slot(self):
        content = self.sees["content"]
        if content and content["item"]:
            return f"t{int(content['passages'][0]['text'].split()[1]):03}", content["criterion"]
        return None

    def deliver(self, after=20):
        request = self.sees["request"]["body"]
        reply = self.world.serve(request)
        self.do("reply", after, **reply)
        if (saving := self.sent.get(request["id"])) and not reply["error"]:
            assert reply["said"].startswith(f"Saved: {saving[2]}")
            self.world.told.add(saving)
            self.chose.pop(saving[:2], None)
            if self.wrote.get(saving[:2]) == saving[3]:
                del self.wrote[saving[:2]]

    def settle(self):
        while self.sees["request"]:
            self.deliver()
        self.do("time", 1100)
        assert self.sees["phase"] == "ready"

    def gesture(self, act, answer=None):
        """Whatever it sends to be saved must be the answer and the text that were on the screen."""
        slot, before = self.slot, self.sees
        act()
        request = self.sees["request"]
        if request and not before["request"] and request["body"].get("save"):
            shown = answer or self.chose.get(slot) or before["draft"]["answer"]
            self.sent[request["body"]["id"]] = saving = (*slot, shown, before["draft"]["rationale"])
            self.world.meant.add(saving)

    def check(self):
        """Nothing that was entered is lost, or shown for another item."""
        slot, draft = self.slot, self.sees["draft"]
        if slot:
            own = self.sees["content"]["own"] or {}
            assert draft["rationale"] == self.wrote.get(slot, draft["rationale"])
            assert not draft["rationale"] or draft["rationale"].startswith(f"{slot} ")
            assert draft["answer"] == self.chose.get(slot, draft["answer"])
            if self.sees["content"]["work"] != "audit":
                assert draft["answer"] == own.get("answer")
            if own and draft.items() <= own.items():
                # It is all saved, so from now on another tab may change it.
                self.wrote.pop(slot, None)
                self.chose.pop(slot, None)


def take_a_step(person, chance):
    world, slot, pause = person.world, person.slot, chance.choice([30, 150, 300, 700, 1500])
    request, content = person.sees["request"], person.sees["content"]
    if request and (not content or chance.random() < 0.7):
        fate = chance.choices(["heard", "dropped", "reply lost", "delayed"], [7, 1, 1, 1])[0]
        if fate == "heard":
            return person.deliver()
        if fate == "reply lost":
            world.serve(request["body"])
        world.late += [request["body"]] * (fate == "delayed")
        return person.do("time", 2100)
    steps = {
        "answer": 6,
        "write": 4,
        "save": 4,
        "back": 4,
        "skip": 2,
        "words": 1,
        "reload": 1,
        "restart": 1,
        "late": 1,
    }
    match chance.choices([*steps], steps.values())[0]:
        case "answer" if slot:
            choice = chance.choice([x for x in content["choices"] if x["answer"] != "exclude"])
            person.do("escape", 1100 * (chance.random() < 0.8))
            person.gesture(lambda: person.key(choice["key"], pause), choice["answer"])
            if person.sees["keys"] == "choosing":
                person.chose[slot] = choice["answer"]
        case "write" if slot:
            person.do("focus", pause)
            person.wrote[slot] = f"{slot} {world.now}"
            person.do("edit", text=person.wrote[slot])
            if chance.random() < 0.6:
                person.do("escape")
        case "save":
            person.gesture(lambda: person.do("press", pause, name="save"))
        case "back" | "skip" as move:
            person.do("escape")
            person.gesture(lambda: person.key(move[0], pause))
        case "words":
            person.settle()
            person.do("escape")
            slot, gap = person.slot, chance.choice([40, 120, 300, 450])
            for character in chance.choice(WORDS):
                person.gesture(lambda character=character: person.key(character, gap))
                if person.sees["request"] and chance.random() < 0.7:
                    person.deliver(after=5)
            person.settle()
            assert person.slot == slot or slot is None
        case "reload":
            person.load()
        case "restart":
            world.restart()
        case "late" if world.late:
            world.serve(world.late.pop(chance.randrange(len(world.late))))
    return None


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_SEEDS", 2))))
@pytest.mark.parametrize("kind", ["pass_fail", "graded"])
@pytest.mark.parametrize("begin", [Labelling, audit_session], ids=["label", "audit"])
def test_what_is_saved_is_what_was_shown(browser, tmp_path, begin, kind, seed):
    root = study(tmp_path, KINDS[kind], 25, given=KINDS[kind].labels, annotators=workspaces.MODELS)
    world, chance = World(browser, root, begin), random.Random(f"{kind} {begin.__name__} {seed}")
    people = [Person(world, f"{tmp_path.name} {n}") for n in range(2)]
    for _ in range(300):
        (person,) = chance.choices(people, [4, 1])
        take_a_step(person, chance)
        person.check()
    for person in people:
        person.settle()
    lines = [x for x in on_disk(root).labels.by_id.values() if x.annotator == "c"]
    word = on_disk(root).protocol.by_criterion[KINDS[kind].criteria[0]].scale.word
    saved = {(x.task_id, x.criterion, word(x.label), x.rationale) for x in lines}
    assert saved <= world.meant
    # The same answer as another tab's, with no rationale, leaves that tab's rationale as it is.
    assert world.told <= saved | {(*one[:3], "") for one in saved}
    assert len(saved) >= 3
    superseded = [x.supersedes for x in lines if x.supersedes]
    assert len(lines) - len({*superseded}) == len({one[:2] for one in saved})


@pytest.mark.parametrize(
    ("pause", "then", "gap", "draft"),
    [
        (0, "fit fails", 0, ("fail", "it fails")),
        (700, "fIt fails", 100, ("fail", "It fails")),
        (700, "fit fails", 600, ("fail", "it fails")),
        (700, "passes", 100, ("pass", "passes")),
        (700, "Fine", 100, ("pass", "Fine")),
        (700, "seems so", 100, ("pass", "seems so")),
        (700, "fine", 100, (None, "fine")),
    ],
)
def test_a_key_that_may_be_a_correction_or_a_first_letter_is_never_guessed(
    browser, tmp_path, pause, then, gap, draft
):
    root = study(tmp_path, KINDS["pass_fail"], given=("pass", "fail"))
    person = Person(World(browser, root, audit_session), tmp_path.name)
    person.key("p")
    for n, character in enumerate(then):
        person.key(character, gap if n else pause)
    assert (*person.sees["draft"].values(),) == draft
