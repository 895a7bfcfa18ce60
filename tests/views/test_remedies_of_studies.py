"""Each code that a calibration or a try can give is made, and the steps that are printed cure it."""

import json
import re
import shlex

import pytest
import rounds
import workspaces as w
from labelling.sessions import act
from loopback import Error, Loopback, shown, verdict
from openpyxl import Workbook

import evalkit
from evalkit._labelling import opening
from evalkit._rendering.blocks import Banner, Command
from evalkit._rendering.markdown import as_markdown
from evalkit._study.calibration import run as calibrating
from evalkit._study.calibration.judge_result import PostHoc
from evalkit._study.calibration.rules import Outcome, Reason
from evalkit._study.views.evidence import SECTIONS

CASES = {}
THREE = w.PEOPLE + '\ncarol = { kind = "human" }'
VERIFIED = {"keys": 'verifier = "check"', "tables": "[thresholds]\nverifier_kappa = 1"}
STRICT = "[thresholds]\nsensitivity = 0.9\nspecificity = 0.9"


def number(text):
    return int(text.split()[-1])


class User:
    """Types what is printed. Even items deserve to pass, and the judge is wrong on the numbers in `wrong`."""

    def __init__(self, root, server):
        self.root, self.server = root, server
        self.wrong, self.verifier_errs, self.people, self.version = (), None, "ab", 1
        self.pool = rounds.week("new", 100)
        server.script = self.reply

    def says(self, n):
        return (n % 2 == 0) != (n in self.wrong)

    def reply(self, prompt):
        return verdict(self.says(number(shown(prompt))))

    def study(self, *, live=False, **protocol):
        judges = self.server.toml("judge", retries=0) if live else w.JUDGES + 'version = "1"\n'
        return w.study(self.root, judges_toml=judges, **protocol)

    def edit(self, file, old, new):
        return lambda: w.edit(self.root / file, old, new)

    def new_version(self):
        self.wrong, self.version, path = (), self.version + 1, self.root / "protocols/judges.toml"
        path.write_text(
            re.sub(r"(?m)^version = .*\n", "", path.read_text()) + f'version = "{self.version}"\n'
        )

    def verdicts(self, rows):
        given = [
            {"task_id": x["task_id"], "judge": "judge", "label": self.says(number(x["output"]))} for x in rows
        ]
        if self.verifier_errs is not None:
            given += w.verdicts(rounds.truth(rows), "check", wrong=self.verifier_errs)
        return w.write_rows(self.root / "verdicts.jsonl", given)

    def type(self, command, name="a"):
        program, *words = shlex.split(command)
        assert program == "evalkit"
        pack = self.root / "labels/s/pack.jsonl"
        rows = self.pool if "POOL" in words else [*map(json.loads, pack.read_text().splitlines())]
        items = w.write_rows(self.root / "new.jsonl", self.pool)
        mine = {"POOL": items, "ITEMS": items, "NAME": name, "WHY": "Clearer.", "SUITE": "q"}
        mine["VERDICTS"] = self.verdicts(rows)
        mine["--verdicts=FILE"] = f"--verdicts={mine['VERDICTS']}"
        mine["CASES"] = w.write_rows(self.root / "cases.jsonl", w.cases(10))
        mine |= {"OUTPUTS": w.write_rows(self.root / "outputs.jsonl", w.outputs(10)), "SUBJECT": "agent"}
        mine["RUN"] = max((run.name for run in w.records(self.root, "run")), default=None)
        quick = ["--no-notebook"] * (words[0] == "calibrate")
        return w.cli(self.root, *(mine.get(word, word) for word in words), *quick)

    def calibrate(self, *options, live=False):
        return self.type(
            shlex.join(["evalkit", "calibrate", "s", *options, *["--verdicts", "VERDICTS"] * (not live)])
        )

    def follow(self, done, by_hand, until="calibrate"):
        """`by_hand` has what to do on reading each phrase. Returns the last command's result."""
        by_hand = dict(by_hand)
        for text, command in re.findall(r"(?m)^(.*)\n  (evalkit .*)$", done.out.partition("What next")[2]):
            for phrase in [phrase for phrase in by_hand if phrase in text]:
                by_hand.pop(phrase)()
            for name in self.people if "each annotator" in text else "a":
                done = self.type(command, name)
                assert done.code == 0, command + done.out + done.err
            if command.split()[1] == until:
                assert not by_hand, "The steps never said to do this."
                return done
        raise AssertionError(f"No step runs {until}.")

    @property
    def latest(self):
        return evalkit.show(w.records(self.root, "calibration")[-1].name, workspace=self.root)


@pytest.fixture
def user(root, monkeypatch):
    def at_the_screen(session, *_, **__):
        """A long queue gets a few answers on the screen, and the rest from a file."""
        for _ in range(3):
            if passages := session.content.passages:
                act(session, "fail" if number(passages[0].text) % 2 else "pass", "Read it again.")
        if session.content.passages:
            rows = [*map(json.loads, (root / "labels/s/pack.jsonl").read_text().splitlines())]
            fresh = [row for row in rows if row["task_id"].startswith("new")]
            rounds.label(root, rounds.truth(fresh), [session.annotator])
        return evalkit.findings(workspace=root)

    monkeypatch.setattr(opening, "open_lab", at_the_screen)
    with Loopback() as server:
        yield User(root, server)


def case(*codes, says):
    """A case returns what the command printed, and what its steps ask the user to do by hand."""

    def register(make):
        CASES[make.__name__] = make, {*codes}, says
        return make

    return register


@case("void", "protocol_changed", says="protocol was edited after it was registered")
def edited_protocol(user):
    user.study()
    user.edit("protocols/s.toml", "Pass if right.", "Pass.")()
    return user.calibrate(), {"Undo the edit": user.edit("protocols/s.toml", "Pass.", "Pass if right.")}


@case("evidence_changed", says="labels were edited or removed")
def edited_item(user):
    w.commit(user.study())
    user.edit("labels/s/pack.jsonl", "question 3", "query 3")()
    return user.calibrate(), {"from git": lambda: w.git(user.root, "restore", "labels")}


@case("labels_incomplete", says="2 of the 40 items fall short")
def missing_labels(user):
    rounds.label(user.study(labelled=False), dict([*w.truth().items()][2:]))
    return user.calibrate(), {}


@case("labels_incomplete", says="amended after the latest round")
def amended_rubric(user):
    user.wrong = range(12)
    user.study()
    user.calibrate()
    rounds.amend(user.root, "Pass if right.", "Pass.")
    user.new_version()
    return user.calibrate(), {}


@case("disagreements_unresolved", says="disagree on 1 of the 40 items")
def disagreement(user):
    rounds.label(user.study(labelled=False), w.truth(), "a")
    rounds.label(user.root, w.truth() | {"t000": False}, "b")
    return user.calibrate(), {}


@case("single_class_gold", says="every item has the same label")
def one_label(user):
    user.study(rows=w.items()[::2], gold={key: True for key, passes in w.truth().items() if passes})
    user.pool = user.pool[:30]
    return user.calibrate(), {}


@case("grading_failed", says="judge has no verdict for 40 items")
def verdicts_left_out(user):
    user.study()
    return user.calibrate(live=True), {}


@case("grading_failed", says="temperature is not supported")
def judge_that_errs(user):
    user.study(live=True)
    user.server.script = lambda _: Error(400, "temperature is not supported")
    return user.calibrate(live=True), {"Fix what kept": lambda: setattr(user.server, "script", user.reply)}


@case("stop_the_line", "verifier_kappa", says="contradicts the labels on 1 item")
def wrong_verifier(user):
    user.study(**VERIFIED)
    user.verifier_errs = ["t000"]
    return user.calibrate(), {"fix it": lambda: setattr(user, "verifier_errs", ())}


@case("undecided", says="Add about")
def too_few_to_tell(user):
    user.study(tables='[thresholds]\ndecide_on = "sequential"\nmax_items = 300')
    user.wrong, user.pool = (1, 2, 3), user.pool[4:]
    return user.calibrate(), {}


@case("undecided", says="more items from the same pool")
def too_few_drawn(user):
    evalkit.init(user.root)
    (user.root / "protocols/judges.toml").write_text(w.JUDGES)
    w.write_protocol(user.root, tables='[thresholds]\ndecide_on = "sequential"\nmax_items = 100')
    evalkit.register("s", workspace=user.root)
    evalkit.pack("s", user.pool, sample=14, verdicts=user.verdicts(user.pool), workspace=user.root)
    user.type("evalkit label s --annotator a"), user.type("evalkit label s --annotator b")
    done = user.calibrate()
    assert (user.latest.pool.n, user.latest.pool.groups) == (100, ())
    return done, {}


@case(
    *("not_graduated", "agreement", "kappa", "alpha", "family_alpha", "sensitivity", "specificity"),
    says="It passed 6 of the 20 items labelled fail, and failed 6 of the 20 labelled pass.",
)
def poor_judge(user):
    user.study(rows=w.items(family="refunds"), tables=STRICT)
    user.wrong = range(12)
    return user.calibrate(), {"Raise its `version`": user.new_version}


@case("agreement", says="The people who labelled the items disagree with each other")
def unclear_rubric(user):
    user.study(labelled=False, annotators=THREE, keys='gold = "majority"')
    for place, name in enumerate(["a", "b", "carol"]):
        dissent = {key: gold != (n % 3 == place) for n, (key, gold) in enumerate(w.truth().items())}
        rounds.label(user.root, dissent, [name])
    user.wrong = range(12)
    by_hand = {"Make the rubric": user.edit("protocols/s.toml", "Pass if right.", "Pass if even.")}
    return user.calibrate(), by_hand | {"under the new rubric": user.new_version}


@case("agreement", says="from the registered 85% to 99%")
def raised_threshold(user):
    user.study()
    user.wrong = [3]
    return user.calibrate("--agreement", "0.99"), {}


@case("fell_below_floor", says="judge got worse, and may no longer be used")
def fall(user):
    user.study()
    user.calibrate()
    rounds.add_round(user.root, "w1")
    given = w.write_rows(user.root / "w1.jsonl", rounds.said(rounds.truth(rounds.week("w1")), 15))
    return user.calibrate("--verdicts", str(given), live=True), {"Raise its `version`": user.new_version}


@case("judge_drifted", says="got 15 of 40 items wrong, against 0 when it graduated")
def drift(user):
    user.study(live=True)
    user.calibrate(live=True)
    user.wrong = range(15)
    return user.calibrate("--recheck", live=True), {"raise its `version`": user.new_version}


@case("agreement", says="did not graduate with the new model worse")
def poor_successor(user):
    user.study(live=True)
    user.calibrate(live=True)
    user.edit("protocols/judges.toml", "judge-1", "worse")()
    user.wrong = range(15)

    def another_model():
        user.wrong = ()
        user.edit("protocols/judges.toml", "worse", "better")()

    return user.calibrate(live=True), {"another model": another_model}


@case("identity_not_registered", says="was not registered before the items were labelled")
def unregistered_judge(user):
    user.study()
    user.new_version()
    return user.calibrate(), {"raise its `version`": user.new_version}


@case("gold_changed", says="labels or items changed after")
def corrected_label(user):
    user.study(
        gold=w.truth() | dict.fromkeys(["t000", "t002", "t004", "t006", "t008", "t010", "t012"], False)
    )
    user.calibrate()
    rounds.label(user.root, w.truth(), revise=True)
    return user.calibrate(), {"raise its `version`": user.new_version}


@case("items_used_before", says="these items had been used before")
def items_of_another_study(user):
    w.calibrate(user.study(name="earlier"), name="earlier")
    user.study()
    return user.calibrate(), {"raise its `version`": user.new_version}


@case("verdicts_read_again", says="an earlier release of evalkit misread")
def misread_verdicts(user):
    with pytest.MonkeyPatch.context() as first_release:
        first_release.setattr(calibrating, "READERS", 1)
        w.calibrate(user.study(), w.verdicts(w.truth(), wrong=["t001"]))
    # That release read only the first of some merged cells.
    book = Workbook()
    for row in [["task_id", "judge", "label"], *([*row.values()] for row in w.verdicts(w.truth()))]:
        book.active.append(row)
    book.active.merge_cells("B2:B41")
    book.save(user.root / "merged.xlsx")
    return user.calibrate("--verdicts", "merged.xlsx", live=True), {"raise its `version`": user.new_version}


@case("annotator_withdrawn", says="only because an annotator was withdrawn")
def withdrawal(user):
    user.study(annotators=THREE, keys="labels_per_item = 1")
    user.calibrate()
    gold = rounds.add_round(user.root, "w1", labelled=False)
    rounds.label(user.root, {key: n % 4 < 2 for n, key in enumerate(gold)}, ["carol"])
    user.calibrate()
    rounds.amend(user.root, 'carol = { kind = "human"', 'carol = { withdrawn = "Careless.", kind = "human"')
    rounds.label(user.root, gold, "a")
    user.people = "a"
    return user.calibrate(), {"raise its `version`": user.new_version}


@case("too_many_successors", says="more than three new models")
def fourth_model(user):
    user.study(live=True, rows=w.items(30), gold=w.truth(30))
    user.calibrate(live=True)
    for old, new in zip(["judge-1", "m1", "m2", "m3"], ["m1", "m2", "m3", "m4"], strict=True):
        user.wrong = () if new == "m4" else range(15)
        user.edit("protocols/judges.toml", f'"{old}"', f'"{new}"')()
        done = user.calibrate(live=True)
    return done, {"change its `rubric`": user.edit("protocols/judges.toml", "a correct", "a right")}


def codes_of(result):
    found = ([j.outcome, *j.reasons, *j.post_hoc_reasons] for j in result.judges.values())
    return {result.outcome, *result.reasons}.union(*found)


def test_every_code_has_a_case():
    made = {"graduated"}.union(*(codes for _, codes, _ in CASES.values()))
    assert made == {*Outcome, *Reason, *PostHoc}


@pytest.mark.parametrize("name", CASES)
def test_the_printed_steps_lead_to_a_judge_that_graduates_with_no_mark(user, name):
    make, codes, says = CASES[name]
    done, by_hand = make(user)
    assert codes <= codes_of(user.latest), done.out + done.err
    first_screen = SECTIONS["headline"](user.latest)
    text, command = as_markdown(first_screen), next(b.text for b in first_screen if isinstance(b, Command))
    assert isinstance(first_screen[0], Banner)
    assert (says in done.out, "| Labels |" in text) == (True, True), done.out
    assert says in text.replace("\\", "") or user.latest.outcome == "void"
    assert command == re.search(r"(?m)^  (evalkit .*)$", done.out)[1]
    user.follow(done, by_hand)
    assert codes_of(user.latest) == {"graduated"}


def test_a_label_that_the_verifier_contradicts_is_corrected_at_the_price_that_is_printed(user):
    user.study(gold=w.truth() | {"t000": False}, **VERIFIED)
    user.verifier_errs = ()
    done = user.calibrate()
    assert ("--item=t000" in done.out, "gates will warn" in done.out) == (True, True)
    user.follow(done, {})
    assert codes_of(user.latest) == {"graduated", "gold_changed"}


def test_the_printed_keys_make_a_suite_that_the_graduate_gates(user):
    user.study(annotators=w.MODELS)
    done = user.calibrate()
    keys = {key: json.loads(value) for key, value in re.findall(r'(\w+) = ("\w+"|true)', done.out)}
    user.follow(done, {"protocols/suites/": lambda: w.write_suite(user.root, **keys)}, until="publish")
    assert (codes_of(user.latest), rounds.reasons(rounds.gate(user.root))) == ({"graduated"}, ["ai_gold"])


def test_the_steps_after_a_change_of_model_give_the_suite_a_usable_baseline(user):
    user.study(live=True)
    user.calibrate(live=True)
    w.pinned(rounds.judged(user.root), w.outputs(10))
    user.edit("protocols/judges.toml", "judge-1", "judge-2")()
    done = user.calibrate(live=True)
    assert (
        "The result is settled" in done.out,
        "baseline_unusable" in w.gate(user.root, w.outputs(10)).reasons,
    ) == (True, True)
    user.follow(done, {}, until="baseline")
    assert w.gate(user.root, w.outputs(10), strict=True).exit_code == 0


def test_a_try_prints_the_command_that_compares_and_then_the_one_that_calibrates(user):
    user.study(rows=w.items(100, family="refunds"), gold=w.truth(100), keys="dev_share = 0.4", tables=STRICT)
    user.wrong = range(100)
    done = user.type("evalkit try s --verdicts VERDICTS")
    tried = evalkit.try_judge("s", verdicts=user.root / "verdicts.jsonl", workspace=user.root)
    assert {*tried.judges["judge"].reasons} == CASES["poor_judge"][1] - {"not_graduated"}
    better = user.follow(done, {"Improve it": user.new_version}, until="try")
    assert f"Now right ({len(tried.misses)})" in better.out
    user.follow(better, {})
    assert codes_of(user.latest) == {"graduated"}


def test_a_try_with_no_verdicts_from_the_judge_says_to_fix_that_and_try_again(user):
    user.study(live=True, rows=w.items(60), gold=w.truth(60), keys="dev_share = 0.4")
    user.server.script = lambda _: Error(400, "temperature is not supported")
    done = user.type("evalkit try s")
    assert "grading_failed" in done.out
    fixed = user.follow(done, {"Fix what kept": lambda: setattr(user.server, "script", user.reply)}, "try")
    assert "reaches every threshold" in fixed.out


def test_a_try_on_items_with_one_label_says_to_add_others(user):
    passes = {key: True for key, passes in w.truth(60).items() if passes}
    user.study(rows=w.items(60)[::2], gold=passes, keys="dev_share = 0.4")
    done = user.type("evalkit try s --verdicts VERDICTS")
    assert "single_class_gold" in done.out
    user.pool = user.pool[:20]
    user.follow(done, {}, until="pack")
    rounds.label(user.root, rounds.truth(user.pool))
    assert "reaches every threshold" in user.type("evalkit try s --verdicts VERDICTS").out
