"""Each reason of a gate is brought about, and the remedy that the gate prints for it is followed."""

import re
import shlex
import shutil
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
import rounds
import workspaces as w
from loopback import Error, Say, verdict
from suites import publish

import evalkit
from evalkit._study.calibration.judge_result import PostHoc
from evalkit._study.calibration.rules import Reason
from evalkit._study.study import Study
from evalkit._suite.gating.rules import GateReason
from evalkit._workspace import Workspace

CASES = {}
JUDGED = {"scorer": "llm_judge", "judge": "judge", "study": "s"}
N = 20


def case(*codes):
    def add(function):
        CASES.update({(code, function.__name__): function for code in codes})

    return add


class User:
    """Someone who knows only what the gate has printed. `files` are what they put for words in capitals."""

    def __init__(self, root, server, monkeypatch, code):
        self.root, self.server, self.monkeypatch, self.code = root, server, monkeypatch, code
        self.options, self.files = [], {"NEW_NAME": "next", "WHY": "Meant."}
        self.give(OUTPUTS=w.outputs(N), TRUSTED_OUTPUTS=w.outputs(N), CASES=w.cases(N))
        self.give(POOL=rounds.week("pool", 120))

    def give(self, **tables):
        self.files |= {name: w.write_rows(self.root / f"{name}.jsonl", rows) for name, rows in tables.items()}

    def gate(self):
        arguments = [self.files.get(word, word) for word in ["OUTPUTS", "--subject", "agent", *self.options]]
        self.printed = w.cli(self.root, "gate", "q", *arguments, "--no-notebook").out
        self.result = evalkit.check(re.search("Record: (.*)", self.printed)[1], workspace=self.root)
        return self.result

    def reads(self, cause, remedy=""):
        """The gate gives the reason, with these words in its cause and in its remedy."""
        assert cause in self.gate().explanations[self.code]
        assert cause in " ".join(self.printed.replace("│", "").split())
        steps = re.split(r"\n(?! )", self.printed.partition("What next\n")[2].partition("\n\n")[0])
        own = [step for step in steps if not step.startswith("[") or self.code in re.findall(r"\w+", step)]
        self.text = "\n".join(own)
        self.commands = [shlex.split(line) for line in re.findall("^  evalkit (.*)", self.text, re.MULTILINE)]
        assert remedy in self.text

    def runs(self, *names, code=0):
        """The printed commands of these names, in their printed order."""
        chosen = [words for words in self.commands if words[0] in names]
        assert [words[0] for words in chosen] == [*names]
        for words in chosen:
            words = [self.files.get(word, word) for word in words]
            if is_screen := words[0] in ("label", "audit"):
                self.labels(words[1])
            done = w.cli(
                self.root, *words, *["--help"] * is_screen, *["--no-notebook"] * ("calibrate" in words)
            )
            assert done.code == code, done
            self.files["RUN_ID"] = "".join(re.findall("Record: (.*)", done.out))
        return done

    def labels(self, study):
        """In place of the screens, which tests/labelling drives: the annotators label every item rightly."""
        found = Study(Workspace(self.root), study)
        gold = rounds.truth([dict(found.items[key]) for key in found.latest.items])
        evalkit.import_labels(study, w.labels(gold, self.annotators), revise=True, workspace=self.root)

    annotators = "ab"

    def sets(self):
        """The key and value that the remedy names, in the file that it names."""
        key, value, file = re.search(r'(\w+) = ("\w+"|[\w.]+).*? in (protocols/\S+toml)', self.text).groups()
        others = re.sub(f"(?m)^{key} = .*\n", "", (self.root / file).read_text())
        (self.root / file).write_text(f"{key} = {value.replace('NAME', 's')}\n{others}")

    def is_rid_of_it(self):
        assert self.code not in self.gate().reasons
        assert self.result.verdict == "pass", self.result.explanations

    def judge(self, **keys):
        (self.root / "protocols/judges.toml").write_text(self.server.toml("judge", retries=0, **keys))

    def has_a_judge(self, *, judge=None, study=None, **settings):
        w.study(self.root, judges_toml=self.server.toml("judge", retries=0, **judge or {}), **study or {})
        w.calibrate(self.root, [])
        w.suite(self.root, w.cases(N), **JUDGED | settings)

    def has_a_recorded_judge(self, wrong=0, **settings):
        w.calibrate(w.study(self.root), rounds.said(w.truth(), wrong))
        w.suite(self.root, w.cases(N), **JUDGED | settings)
        self.give(SAID=[row | {"label": "pass"} for row in w.outputs(N)])
        self.options = ["--verdicts", "SAID"]

    def starts_a_study(self, verdicts=False, **fields):
        """As the remedy says: a copy of the protocol, and then each step that `status` gives."""
        source = re.search(r"copy (\S+) to protocols/NEW_STUDY.toml", self.text)[1]
        (self.root / "protocols/new.toml").write_text((self.root / source).read_text().replace(NO_ALPHA, ""))
        self.files["NEW_STUDY"] = "new"
        self.runs("register")
        evalkit.pack("new", items := rounds.week("new", 40, **fields), workspace=self.root)
        self.labels("new")
        w.calibrate(self.root, rounds.said(rounds.truth(items)) if verdicts else [], "new")
        w.edit(self.root / "protocols/suites/q.toml", 'study = "s"', 'study = "new"')
        evalkit.publish("q", workspace=self.root)

    def merges(self, change):
        """Two branches each make a change, and are merged."""
        branch = shutil.copytree(self.root, self.root.parent / "branch")
        for number, place in enumerate((self.root, branch)):
            change(place, number)
        shutil.copytree(branch / "reports", self.root / "reports", dirs_exist_ok=True)


NO_ALPHA = "[thresholds]\nalpha = false"


@case("below_pass_threshold", "check_below_threshold", "family_below_threshold")
def low_pass_rate(user):
    tables = '[checks.right]\nscorer = "exact"\npass_threshold = 0.9\n[families.refund]\npass_threshold = 0.9'
    rows = [row | {"family": "refund"} for row in w.cases(N)]
    w.pinned(publish(user.root, rows, tables, pass_threshold=0.9), w.outputs(N))
    user.give(OUTPUTS=w.outputs(N, wrong=range(5)))
    user.reads("is 75.0%, under the required 90%")
    assert ("regression" in user.result.reasons, "evalkit baseline" in user.printed) == (True, False)
    assert re.findall(r"case (c\d+)", user.runs("run").err) == [f"c00{i}" for i in range(5)]
    user.give(OUTPUTS=w.outputs(N))
    user.is_rid_of_it()


@case("regression", "inconclusive_regression")
def drop_that_was_meant(user):
    test = "threshold" if user.code == "regression" else "paired"
    w.pinned(w.suite(user.root, w.cases(N), regression_test=test), w.outputs(N))
    user.give(OUTPUTS=w.outputs(N, wrong=[3, 4]))
    user.reads("The mean score fell by 0.100 from the baseline")
    assert 'expected to be exactly "right 3", got "wrong 3"' in user.runs("run").err
    user.runs("baseline")
    user.is_rid_of_it()


@case("pass_rate_fell")
def scores_that_are_confidences(user):
    (user.root / "sure.py").write_text(
        "import evalkit\nscore = lambda case, output: evalkit.Score(0.9, output == case.expected)"
    )
    w.pinned(w.suite(user.root, w.cases(N), scorer="sure:score"), w.outputs(N))
    user.give(OUTPUTS=w.outputs(N, wrong=range(6)))
    user.reads("6 cases broke")
    user.runs("run", "baseline")
    user.is_rid_of_it()


@case("scoring_errors", "tolerated_errors")
def missing_output(user):
    w.suite(user.root, w.cases(N), max_error_rate=0.1 if user.code == "tolerated_errors" else 0.0)
    user.give(OUTPUTS=w.outputs(N - 1))
    user.reads("1 of 20 cases could not be scored")
    assert "Not scored (no output): c019." in user.printed
    assert "case c019: error: no output" in user.runs("run").err
    user.give(OUTPUTS=w.outputs(N))
    user.is_rid_of_it()


@case("baseline_unusable")
def baseline_of_another_subject(user):
    w.pinned(w.suite(user.root, w.cases(N)), w.outputs(N), subject="chatbot")
    user.reads('a baseline for the agent "chatbot"')
    assert "chatbot" in user.runs("status").out
    user.runs("run", "baseline")
    user.is_rid_of_it()


@case("baseline_unusable")
def baseline_of_another_judge(user):
    user.has_a_judge()
    w.pinned(user.root, w.outputs(N))
    user.judge(model="judge-2")
    w.calibrate(user.root, [])
    user.reads("The judge has changed since the baseline was scored (by judge-1)")
    user.runs("run", "baseline")
    user.is_rid_of_it()


@case("baseline_outdated")
def edited_case(user):
    w.pinned(w.suite(user.root, w.cases(N)), w.outputs(N))
    w.suite(user.root, [*w.cases(N - 1), w.cases(N)[-1] | {"input": "reworded"}])
    user.reads("1 case has been changed or removed")
    user.runs("run", "baseline")
    user.is_rid_of_it()


@case("baseline_forked")
def two_baselines(user):
    w.suite(user.root, w.cases(N))
    user.merges(lambda place, number: w.pinned(place, w.outputs(N, wrong=range(number))))
    user.reads("each set a baseline", "one of these commands")
    assert len(user.commands) == 2
    user.commands.pop()
    user.runs("baseline")
    user.is_rid_of_it()


@case("suite_forked")
def two_versions(user):
    w.suite(user.root, w.cases(N - 2))
    user.merges(lambda place, number: w.suite(place, w.cases(N - number)))
    user.reads("each published a version")
    user.runs("publish")
    user.is_rid_of_it()


@case("no_baseline")
def first_gate(user):
    w.suite(user.root, w.cases(N))
    user.reads("has no baseline")
    user.runs("baseline")
    user.is_rid_of_it()


@case("rules_weakened")
def lowered_threshold(user):
    user.files["KEY"] = w.admin_key(w.suite(user.root, w.cases(N), pass_threshold=0.9))
    user.options = ["--base", w.commit(user.root)[:7]]
    w.suite(user.root, w.cases(N), pass_threshold=0.6)
    user.reads("pass_threshold went from 0.9 to 0.6", "undo them")
    user.runs("override")
    assert user.gate().exit_code == 0
    w.write_suite(user.root, pass_threshold=0.9)
    user.runs("publish")
    user.is_rid_of_it()


@case("judge_uncalibrated")
def new_model(user):
    user.has_a_judge()
    user.judge(model="judge-2")
    user.reads("has not measured this version of the judge")
    user.runs("calibrate")
    user.is_rid_of_it()


@case("judge_uncalibrated")
def no_study(user):
    user.has_a_judge()
    w.suite(user.root, w.cases(N), scorer="llm_judge", judge="judge")
    user.reads("names no study")
    user.sets()
    user.runs("publish")
    user.is_rid_of_it()


@case("judge_uncalibrated")
def no_criterion(user):
    user.judge()
    w.suite(user.root, w.cases(N), **JUDGED)
    tables = '[criteria.facts]\n[criteria.tone]\njudges = ["tone"]'
    judges = user.server.toml("judge") + user.server.toml("tone", rubric="Pass if polite.")
    w.study(user.root, tables=tables, labelled=False, judges_toml=judges)
    for name in ("facts", "tone"):
        evalkit.import_labels("s", w.labels(w.truth(), criterion=name), workspace=user.root)
    w.calibrate(user.root, [])
    user.reads("several criteria (facts, tone)")
    user.sets()
    user.runs("publish")
    user.is_rid_of_it()


def improves_the_judge(user, cause):
    user.reads(cause, 'Improve the judge "judge"')
    assert user.commands[0][0] != "override"
    user.judge(rubric="A better rubric.")
    user.runs("pack", "label", "calibrate")
    user.is_rid_of_it()


@case("judge_below_target")
def failed_calibration_of_a_recorded_judge(user):
    user.has_a_recorded_judge(wrong=15)
    user.reads("failed its calibration", "save its verdicts as VERDICTS")
    w.edit(user.root / "protocols/judges.toml", "judge-model", "better-model")
    user.give(VERDICTS=rounds.said(rounds.truth(rounds.week("pool", 120))))
    user.runs("pack", "label", "calibrate")
    user.is_rid_of_it()


@case("judge_below_target")
def corrected_labels(user):
    user.has_a_judge()
    rounds.label(user.root, {key: not label for key, label in [*w.truth().items()][:16]}, revise=True)
    improves_the_judge(user, "Labels were corrected on 16 of the 40 items")


@case("judge_below_target")
def fall_in_a_later_round(user):
    user.has_a_judge()
    rounds.add_round(user.root, "w12", gold={k: not v for k, v in rounds.truth(rounds.week("w12")).items()})
    w.calibrate(user.root, [])
    improves_the_judge(user, "On newer labels the judge has fallen")


@case("judge_below_target")
def too_few_labels_so_far(user):
    w.study(user.root, tables='[thresholds]\ndecide_on = "sequential"\nmax_items = 300')
    w.calibrate(user.root, rounds.said(w.truth(), 4))
    w.suite(user.root, w.cases(N), **JUDGED)
    user.reads("too few labels so far", "says how many")
    assert re.search(r"evalkit pack s", user.runs("status").out)


@case("judge_below_target")
def labels_that_a_verifier_disputes(user):
    w.study(user.root, keys='verifier = "tests"')
    w.calibrate(user.root, [*rounds.said(w.truth()), *rounds.said(w.truth(), 16, "tests")])
    w.suite(user.root, w.cases(N), **JUDGED)
    user.reads("disagree with its verifier")
    assert "verifier" in user.runs("show").out


@case("judge_drifted")
def judge_that_turned_lenient(user):
    user.has_a_judge(drift_items=20)
    fair, user.server.script = user.server.script, lambda prompt: verdict(True)
    user.reads("it got 10 wrong", "a new version of the judge must be calibrated")
    user.runs("calibrate", code=1)
    user.code, user.server.script = "judge_below_target", fair
    improves_the_judge(user, "A recheck found")


@case("drift_unchecked")
def too_few_drift_items(user):
    user.has_a_judge(drift_items=2)
    user.reads("Too few of them")
    user.sets()
    user.runs("publish")
    user.is_rid_of_it()


@case("drift_unchecked")
def outage(user):
    user.has_a_judge(drift_items=20)
    fair, user.server.script = user.server.script, lambda prompt: Error(400)
    user.reads("no verdict on 20 of them", "run the gate again")
    user.server.script = fair
    user.is_rid_of_it()


def waits_30_days(user):
    """The gate's clock stops a moment after the calibration expires, so any later check is in time."""
    then = user.gate().judge.checked_at + timedelta(days=30, milliseconds=1)
    user.monkeypatch.setattr("evalkit._suite.scoring.judge.datetime", SimpleNamespace(now=lambda zone: then))


@case("calibration_expired")
def old_calibration(user):
    user.has_a_judge(max_calibration_days=30)
    waits_30_days(user)
    user.reads("over 30 days ago")
    user.runs("calibrate")
    user.is_rid_of_it()


@case("calibration_expired")
def old_calibration_of_a_recorded_judge(user):
    user.has_a_recorded_judge(max_calibration_days=30)
    waits_30_days(user)
    user.reads("over 30 days ago", "cannot ask it again")
    user.starts_a_study(verdicts=True)
    user.is_rid_of_it()


@case("ai_gold_not_accepted", "ai_gold")
def labels_by_models(user):
    annotators = w.MODELS + '\nc = { kind = "human" }'
    user.has_a_judge(study={"annotators": annotators}, accept_ai_gold=user.code == "ai_gold")
    user.reads("labels that models made", "audit s --spot-check 40")
    user.annotators = "c"
    user.runs("audit")
    user.is_rid_of_it()


@case("ai_gold_not_accepted")
def labels_by_models_that_are_accepted(user):
    user.has_a_judge(study={"annotators": w.MODELS})
    user.reads("accepts only labels that people gave", "Or, to rely on")
    user.sets()
    user.runs("publish")
    user.is_rid_of_it()


@case("budget_blocked")
def small_budget(user):
    user.has_a_judge(judge={"input_price": 0.0, "output_price": 10.0, "max_tokens": 1000}, budget_usd=0.05)
    user.reads("could cost up to $0.2000")
    user.sets()
    user.runs("publish")
    user.is_rid_of_it()


@case("no_judge_credential")
def missing_key(user):
    user.monkeypatch.setenv("JUDGE_API_KEY", "key")
    user.has_a_judge(judge={"api_key_env": "JUDGE_API_KEY"})
    user.monkeypatch.delenv("JUDGE_API_KEY")
    user.reads("needs an API key", "Set that variable")
    user.monkeypatch.setenv(re.search(r"(\w+) is not set", user.printed)[1], "key")
    user.is_rid_of_it()


@case("judge_view_differs")
def no_transcripts(user):
    transcript = [{"role": "tool", "content": "Shipped."}]
    user.has_a_judge(study={"rows": w.items(transcript=transcript)})
    user.reads("saw each item's transcript")
    column = re.search(r"`(\w+)` to the outputs", user.text)[1]
    user.give(OUTPUTS=[row | {column: transcript} for row in w.outputs(N)])
    user.is_rid_of_it()


@case("judge_view_differs")
def no_inputs(user):
    user.has_a_judge()
    w.suite(user.root, [row | {"input": None} for row in w.cases(N)], **JUDGED)
    user.reads("saw each item's input", "`input` to the cases")
    user.runs("publish")
    user.is_rid_of_it()


@case("post_hoc_calibration")
def second_try_on_the_same_labels(user):
    user.has_a_judge()
    user.judge(rubric="A second try.")
    w.calibrate(user.root, [])
    user.reads("not in a blind test")
    user.starts_a_study()
    user.is_rid_of_it()


@case("thin_calibration")
def twelve_items(user):
    user.has_a_judge(study={"rows": w.items(12), "gold": w.truth(12)})
    user.reads("only 12 distinct items")
    user.starts_a_study()
    user.is_rid_of_it()


@case("family_not_calibrated")
def new_family(user):
    user.has_a_judge(study={"rows": w.items(family="billing")})
    w.suite(user.root, [row | {"family": "legal"} for row in w.cases(N)], **JUDGED)
    user.reads("never tested it: legal")
    user.starts_a_study(family="legal")
    user.is_rid_of_it()


@case("alpha_not_gated")
def no_threshold_for_alpha(user):
    user.has_a_judge(study={"tables": NO_ALPHA})
    user.reads("switched off a threshold")
    user.starts_a_study()
    user.is_rid_of_it()


@case("judge_model_changed")
def new_model_behind_the_name(user):
    user.has_a_judge()
    fair = user.server.script
    user.server.script = lambda prompt: Say(fair(prompt), model="judge-1-next")
    user.reads("now answers with the model judge-1-next", "a new `version`")
    user.judge(version="2")
    user.runs("calibrate")
    user.is_rid_of_it()


@case("judge_data_changed")
def edited_word_list(user):
    (user.root / "endings.txt").write_text("0 2 4 6 8")
    (user.root / "by_ending.py").write_text(
        "from pathlib import Path\n"
        "def judge(item):\n"
        "    endings = Path(__file__).with_name('endings.txt').read_text()\n"
        "    return item.output.startswith('right') or item.output[-1] in endings\n"
    )
    toml = '[judge]\nprovider = "python"\nmodel = "rules"\nfunction = "by_ending:judge"\n'
    w.calibrate(w.study(user.root, judges_toml=toml), [])
    w.suite(user.root, w.cases(N), **JUDGED)
    (user.root / "endings.txt").write_text("0, 2, 4, 6, 8")
    user.reads("reads endings.txt")
    user.runs("calibrate")
    user.is_rid_of_it()


@case("gold_incomplete")
def new_disagreements(user):
    user.has_a_judge()
    rounds.label(user.root, {key: not label for key, label in w.truth(4).items()}, "a", revise=True)
    user.reads("4 of the 40 items")
    user.runs("audit", "label")
    user.is_rid_of_it()


@case("judge_failed_elsewhere")
def failure_in_another_study(user):
    user.has_a_judge()
    rows = rounds.week("other", 40)
    gold = {key: label != (n < 16) for n, (key, label) in enumerate(rounds.truth(rows).items())}
    w.study(user.root, "other", rows=rows, gold=gold, judges_toml=user.server.toml("judge"))
    w.calibrate(user.root, [], "other")
    user.reads('has since failed in the study "other"')
    user.runs("pack", "label", "calibrate")
    user.is_rid_of_it()


@case("rubric_amended")
def new_rubric(user):
    user.has_a_judge()
    rounds.amend(user.root, "Pass if right.", "Pass if right and complete.")
    user.reads("was amended after the judge graduated")
    user.runs("pack", "label", "calibrate")
    user.is_rid_of_it()


@case("judge_unwatched", "round_in_progress")
def later_round(user):
    user.has_a_judge()
    rounds.add_round(user.root, "w12", labelled=(labelled := user.code == "judge_unwatched"))
    user.reads("w12")
    user.runs(*["label"] * (not labelled), "calibrate")
    user.is_rid_of_it()


@case("verdicts_unbound")
def verdicts_without_outputs(user):
    user.has_a_recorded_judge()
    user.give(SAID=[{"case_id": row["case_id"], "label": "pass"} for row in w.outputs(N)])
    user.reads("does not say which outputs")
    column = re.search(r"column `(\w+)`", user.text)[1]
    user.give(SAID=[{"case_id": x["case_id"], "label": "pass", column: x["output"]} for x in w.outputs(N)])
    user.is_rid_of_it()


@pytest.mark.parametrize(("code", "name"), CASES)
def test_printed_remedy_does_what_it_says(root, server, monkeypatch, code, name):
    CASES[code, name](User(root, server, monkeypatch, code))


def test_every_reason_has_a_case():
    assert {code for code, _ in CASES} == {*GateReason}


def test_reference_lists_every_code_with_its_effect_cause_and_remedy():
    page = (Path(__file__).parents[2] / "docs/reasons.md").read_text(encoding="utf-8")
    effects = dict(re.findall(r"^\| `(\w+)` \| .+? \| (\w+) \| .+ \| .+ \|$", page, re.MULTILINE))
    assert effects.keys() == {*GateReason, *Reason, *PostHoc}
    assert all(effects[reason] == reason.verdict.replace("pass", "note") for reason in GateReason)
