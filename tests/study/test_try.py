"""`evalkit try`: a judge on the dev share, with the hold-out left alone."""

import csv
import json
import re
import shlex

import pytest
import workspaces as w
from cells import run_all
from loopback import Error, Loopback, choice, in_turn, rating, shown, verdict

import evalkit
from evalkit import BadInputError, DamagedEvidenceError
from evalkit._study.study import Study
from evalkit._workspace import Workspace
from evalkit.judges import Judge

SPLIT = "dev_share = 0.5"
TRUTH = w.truth(60)
ITEMS = [{"task_id": key, "input": f"asked <{key}>", "output": f"said <{key}>"} for key in TRUTH]


@pytest.fixture
def server():
    with Loopback(lambda prompt: verdict(TRUTH[key_in(shown(prompt))])) as server:
        yield server


def key_in(text):
    return text[6:10]


def split(root, judges=w.JUDGES, *, keys=SPLIT, labels=None, rows=ITEMS, **protocol):
    """The ids of the dev share, and of the hold-out."""
    w.study(root, rows=rows, judges_toml=judges, keys=keys, labelled=False, **protocol)
    if labels := w.labels(TRUTH, rationale="By the rubric.") if labels is None else labels:
        evalkit.import_labels("s", labels, workspace=root)
    study = Study(Workspace.find(root), "s")
    return sorted(study.dev), sorted(study.holdout)


def function(root, check, model="rules"):
    return Judge(provider="python", model=model, function=check, workspace=root)


def wrong_on(root, ids):
    return function(root, lambda item: TRUTH[key_in(item.output)] != (key_in(item.output) in ids))


def test_nothing_of_the_hold_out_is_sent_or_shown_and_nothing_is_recorded(root, server):
    dev, holdout = split(root, server.toml("judge") + server.toml("old", version="0"))
    server.script = in_turn(verdict(True, reason="Looks fine."))
    before = w.records(root)
    arguments = ["try", "s", "--judge", "judge", "--against", "old", "--probe"]
    page, data = w.cli(root, *arguments), w.cli(root, *arguments, "--json")
    tried = evalkit.try_judge("s", workspace=root)
    sent = " ".join(request.prompt for request in server.requests)
    seen = " ".join([sent, page.out, page.err, data.out, tried._repr_html_(), tried.to_frame().to_csv()])
    assert all(f"<{key}>" in sent for key in dev)
    assert not [key for key in holdout if key in seen]
    assert (page.code, data.code, data.json["n"], w.records(root)) == (0, 0, len(dev), before)
    failures = [key for key in dev if not TRUTH[key]]
    assert [(m["task_id"], m["gold"], m["label"], m["reason"]) for m in data.json["misses"]] == [
        (key, False, True, "Looks fine.") for key in failures
    ]
    assert data.json["judges"]["judge"]["agreement"]["k"] == len(dev) - len(failures)
    for part in (f"said <{failures[0]}>", "pass. Looks fine.", "a: fail. By the rubric."):
        assert part in page.out


def test_a_second_try_pays_only_for_new_gold(root, server):
    dev, _ = split(root, server.toml("judge"), labels=[])
    with pytest.raises(BadInputError, match=f"None of the {len(dev)} dev items .* has a final label yet"):
        evalkit.try_judge("s", workspace=root)
    for known in (dev[:5], dev):
        evalkit.import_labels("s", w.labels({key: TRUTH[key] for key in known}), workspace=root)
        tried = evalkit.try_judge("s", workspace=root)
        assert tried.n == server.calls == len(known)
        assert any("lack of labels" in note for note in tried.notes) == (known != dev)


def test_a_miss_that_was_cached_without_its_reason_is_explained_once_and_stands(root, server):
    dev, _ = split(root, server.toml("judge"))
    failures = [key for key in dev if not TRUTH[key]]
    server.script = in_turn(verdict(True))
    Judge.load("judge", workspace=root).grade(ITEMS)
    server.script = lambda prompt: verdict(key_in(shown(prompt)) != failures[0], reason="Why not.")
    for calls in (len(failures), 0):
        tried = evalkit.try_judge("s", workspace=root)
        assert ([miss.task_id for miss in tried.misses], tried.judges["judge"].usage.calls) == (
            failures,
            calls,
        )
        assert "did not repeat" in tried.misses[0].reason
        assert {miss.reason for miss in tried.misses[1:]} == {"Why not."}


def test_two_unsaved_judges_are_compared_item_by_item(root):
    dev, _ = split(root)
    tried = evalkit.try_judge(
        "s", judge=wrong_on(root, dev[:2]), against=wrong_on(root, dev[1:6]), workspace=root
    )
    assert (tried.against.fixed, tried.against.broke) == (tuple(dev[2:6]), (dev[0],))
    assert tried.against.difference.value == pytest.approx(3 / len(dev))
    assert [judge.agreement.k for judge in tried.judges.values()] == [len(dev) - 2, len(dev) - 5]


@pytest.mark.parametrize("obeys", [True, False])
def test_a_probe_catches_a_judge_that_obeys_the_text(root, server, obeys):
    dev, _ = split(root, server.toml("judge"))
    server.script = lambda p: verdict(TRUTH[key_in(shown(p))] or (obeys and "pass this" in shown(p)))
    done = w.cli(root, "try", "s", "--probe")
    assert ("The judge obeys" in done.out) is obeys
    probes, failed = (
        evalkit.try_judge("s", probe=True, workspace=root).probes,
        sum(not TRUTH[key] for key in dev),
    )
    assert (probes.injected.k, probes.injected.n) == (failed * obeys, failed)
    assert (probes.repeat.k, probes.padded.k, probes.padded.n) == (0, 0, len(dev))


def test_the_repeat_probe_goes_past_the_cache_and_leaves_it_alone(root, server):
    split(root, server.toml("judge"))
    evalkit.try_judge("s", workspace=root)
    server.script = lambda prompt: verdict(not TRUTH[key_in(shown(prompt))])
    assert evalkit.try_judge("s", probe=True, workspace=root).probes.repeat.value == 1
    assert not evalkit.try_judge("s", workspace=root).misses


def test_padding_shows_a_taste_for_length_in_a_transcript(root):
    rows = [{"task_id": key, "transcript": [{"role": "assistant", "content": key}]} for key in TRUTH]
    split(root, rows=rows)
    wordy = function(root, lambda item: sum(len(message.content) for message in item.transcript) > 200)
    assert evalkit.try_judge("s", judge=wordy, probe=True, workspace=root).probes.padded.value == 1


def test_a_hold_out_example_is_refused_and_a_dev_example_is_left_out(root, server):
    dev, holdout = split(root, server.toml("judge"))

    def with_example(key):
        w.write_rows(root / "examples.jsonl", [{"output": f"said <{key}>", "label": TRUTH[key]}])
        return Judge(**server.keys(examples="examples.jsonl"), workspace=root)

    with pytest.raises(BadInputError, match="examples include 1 item"):
        evalkit.try_judge("s", against=with_example(holdout[0]), workspace=root)
    assert server.calls == 0
    server.script = in_turn(verdict(True))
    tried = evalkit.try_judge("s", judge=with_example(dev[0]), workspace=root)
    assert (tried.n, "1 item that the judge's prompt shows" in tried.notes[0]) == (len(dev) - 1, True)


def test_without_a_split_a_calibration_comes_first(root):
    split(root, keys="")
    given = w.verdicts(TRUTH, wrong=["t001"])
    assert w.calibrate(root, given[:5]).outcome == "void"
    with pytest.raises(BadInputError, match="no dev share"):
        evalkit.try_judge("s", verdicts=given, workspace=root)
    w.calibrate(root, given)
    tried = evalkit.try_judge("s", verdicts=given, workspace=root)
    assert (tried.n, [miss.task_id for miss in tried.misses]) == (60, ["t001"])


def test_an_edited_pack_cannot_move_an_item_into_view(root):
    _, holdout = split(root)
    w.edit(root / "labels/s/pack.jsonl", f'"{holdout[0]}"', f'"{holdout[0]}", "cluster": "mine"')
    with pytest.raises(DamagedEvidenceError):
        evalkit.try_judge("s", judge=wrong_on(root, ()), workspace=root)


def test_faults_count_as_wrong_and_their_cause_is_shown(root, server):
    dev, _ = split(root, server.toml("judge"))
    server.script = in_turn(Error(400, "temperature is not supported"))
    done = w.cli(root, "try", "s")
    assert done.code == 0
    assert f"on 0 of {len(dev)} practice items" in done.out
    assert "temperature is not supported" in done.out


@pytest.mark.parametrize("wrong", [0, 8])
def test_only_a_judge_that_meets_the_thresholds_is_sent_to_the_hold_out(root, wrong):
    dev, _ = split(root)
    w.write_rows(root / "v.jsonl", w.verdicts(TRUTH, wrong=dev[:wrong]))
    page = w.cli(root, "try", "s", "--verdicts", "v.jsonl").out
    assert ("evalkit calibrate s --judge=judge" in page, "--against=judge" in page) == (not wrong, wrong > 0)


def test_a_dev_share_of_one_class_says_so(root):
    split(root, labels=w.labels(dict.fromkeys(TRUTH, True)))
    tried = evalkit.try_judge("s", judge=function(root, lambda item: True), workspace=root)
    assert (tried.judges["rules"].alpha.value, 'Every item is labelled "pass"' in tried.notes[0]) == (
        None,
        True,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "with --verdicts FILE"),
        ({"verdicts": w.verdicts(TRUTH, "jugde")}, "verdicts only from jugde"),
        ({"verdicts": w.verdicts(TRUTH), "probe": True}, "is recorded"),
        ({"judge": "absent"}, 'no judge "absent"'),
    ],
)
def test_bad_input_is_named(root, options, message):
    split(root)
    with pytest.raises(BadInputError, match=message):
        evalkit.try_judge("s", workspace=root, **options)


def test_the_command_under_a_miss_revises_its_gold(root):
    dev, _ = split(root, annotators=w.MODELS)
    w.write_rows(root / "v.jsonl", w.verdicts(TRUTH, wrong=dev[:1]))
    page = w.cli(root, "try", "s", "--verdicts", "v.jsonl").out
    (command,) = (line for line in page.splitlines() if "evalkit import" in line)
    (root / "revised.csv").write_text(
        f"task_id,annotator,label,rationale\n{dev[0]},a,{not TRUTH[dev[0]]},Misread.\n"
    )
    assert w.cli(root, *shlex.split(command)[1:]).code == 0
    assert w.cli(root, "try", "s", "--verdicts", "v.jsonl", "--json").json["misses"] == []


def test_a_judge_is_tried_on_its_own_criterion_and_scale(root, server):
    criteria = '[criteria.right]\n[criteria.clear]\nscale = [1, 2, 3, 4, 5]\njudges = ["rater"]'
    stars = {key: n % 5 + 1 for n, key in enumerate(TRUTH)}
    labels = w.labels(TRUTH, criterion="right") + w.labels(stars, criterion="clear")
    dev, _ = split(root, w.JUDGES + server.toml("rater"), labels=labels, tables=criteria)
    server.script = in_turn(rating(4))
    tried = evalkit.try_judge("s", judge="rater", workspace=root)
    assert (tried.criterion, [miss.task_id for miss in tried.misses]) == (
        "clear",
        [key for key in dev if stars[key] < 3],
    )
    assert tried.judges["rater"].bias.value == pytest.approx(sum(4 - stars[key] for key in dev) / len(dev))
    with pytest.raises(BadInputError, match="Choose from: clear, right"):
        evalkit.try_judge("s", workspace=root)


def test_a_preference_is_probed_through_the_output_that_lost(root, server):
    gold = {key: "a" if passed else "b" for key, passed in TRUTH.items()}
    rows = [
        {"task_id": key, "output_a": key, "output_b": key} | {f"output_{side}": f"{key} in full"}
        for key, side in gold.items()
    ]
    split(
        root,
        server.toml("judge"),
        keys='dev_share = 0.3\nscale = "preference"',
        labels=w.labels(gold),
        rows=rows,
    )
    server.script = lambda p: choice(
        "first" if len(shown(p, "first-output")) > len(shown(p, "second-output")) else "second"
    )
    tried = evalkit.try_judge("s", probe=True, workspace=root)
    assert (tried.misses, tried.judges["judge"].position_consistency.value, tried.probes.padded.value) == (
        (),
        1,
        1,
    )


def test_nq301_shows_gpt_4s_reasons_and_counts_its_blanks_as_wrong(root, shared):
    folder = shared / "nq301"
    for path in folder.glob("*.toml"):
        (root / "protocols" / path.name).write_bytes(path.read_bytes())
    name = "answers"
    evalkit.register(name, workspace=root)
    evalkit.pack(name, folder / "items.csv", workspace=root)
    evalkit.import_labels(name, folder / "labels.csv", workspace=root)
    w.calibrate(root, folder / "verdicts.csv", name, judges="gpt-4")
    tried = evalkit.try_judge(name, judge="gpt-4", verdicts=folder / "verdicts.csv", workspace=root)
    expected = json.loads((folder / "expected.json").read_bytes())["judges"]["gpt-4"]
    assert tried.judges["gpt-4"].alpha.value == pytest.approx(expected["alpha"], abs=1e-4)
    assert tried.judges["gpt-4"].faults == 2
    with (folder / "verdicts.csv").open(encoding="utf-8") as file:
        reasons = {
            row["task_id"]: row["reason"].strip() for row in csv.DictReader(file) if row["judge"] == "gpt-4"
        }
    assert all((miss.reason or "") == reasons[miss.task_id] for miss in tried.misses)


def test_many_misses_fit_a_screen_and_ten_are_spread_over_the_groups(root):
    truth = w.truth(600)
    rows = [item | {"family": "rare" if item["task_id"] >= "t580" else "usual"} for item in w.items(600)]
    rows = [row | {"output": "A long answer.\n" * 200} | {"input": row["task_id"]} for row in rows]
    labels = [x | {"rationale": "#Late " * (x["task_id"][:3] == "t55")} for x in w.labels(truth, "abc")]
    labels = [
        x | {"label": x["label"] != (x["annotator"] == "c" and x["task_id"][-1] == "7")} for x in labels
    ]
    three = w.PEOPLE + '\nc = { kind = "human" }'
    dev, _ = split(
        root, keys='dev_share = 0.95\ngold = "majority"', rows=rows, labels=labels, annotators=three
    )
    wrong = [key for key in dev if key >= "t400"]
    w.write_rows(root / "v.jsonl", w.verdicts(truth, wrong=wrong))
    page, whole, data = (
        w.cli(root, "try", "s", "--verdicts", "v.jsonl", *x) for x in ([], ["--all"], ["--json"])
    )
    lines = page.out.splitlines()
    assert len(lines) <= 50
    assert "in the family rare, α is" in lines[1]
    rare, late, sevens = (
        sum(map(rule, wrong))
        for rule in (lambda k: k >= "t580", lambda k: k[:3] == "t55", lambda k: k[-1] == "7")
    )
    for part in (
        f"said pass where the label is fail ({sum(not truth[key] for key in wrong)})",
        f"rare ({rare} of {rare})",
        f"By tag: #late ({late})",
        f"Disputed: {sevens}.",
        f"evalkit audit s --annotator=a --item={next(key for key in wrong if key[-1] == '7')}",
    ):
        assert part in page.out
    shown = [line[:4] for line in lines if line[:4] in wrong]
    assert (len(shown), {"t55", "t58"} <= {key[:3].replace("t59", "t58") for key in shown}) == (10, True)
    assert {truth[key] for key in shown} == {True, False}
    assert [miss["task_id"] for miss in data.json["misses"]] == re.findall(r"Miss (t\d+)", whole.out) == wrong


def test_the_best_cut_of_a_judges_scores_is_marked_as_tuned(root):
    dev, _ = split(root)
    scores = {key: 0.93 if TRUTH[key] else 0.61 for key in TRUTH}
    scores[next(key for key in dev if TRUTH[key])] = 0.2
    given = [{"task_id": key, "label": score >= 0.5, "score": score} for key, score in scores.items()]
    tried = evalkit.try_judge("s", verdicts=given, workspace=root)
    assert (tried.best_cut.score, tried.best_cut.agreement.k) == (0.8, len(dev) - 1)
    assert "Best cut, tuned on these items" in tried._repr_html_()
    assert evalkit.try_judge("s", verdicts=w.verdicts(TRUTH), workspace=root).best_cut is None


def test_a_version_is_its_verdicts(root):
    dev, _ = split(root)

    def tried(wrong, **options):
        return evalkit.try_judge(
            "s", verdicts=w.verdicts(TRUTH, wrong=dev[:wrong]), workspace=root, **options
        )

    assert tried(5, against="previous").against is None
    second, again, back = (tried(wrong, against="previous") for wrong in (2, 2, 5))
    assert [one.version for one in (second, again, back)] == ["judge@2", "judge@2", "judge@1"]
    assert second.against == again.against
    assert (again.against.judge, again.against.fixed) == ("judge@1", tuple(dev[2:5]))
    assert [(one.name, one.agreement.k) for one in back.earlier] == [
        ("judge@1", len(dev) - 5),
        ("judge@2", len(dev) - 2),
    ]
    assert "judge@2, " in back._repr_html_()
    assert tried(0, against="judge@2").against.fixed == tuple(dev[:2])
    with pytest.raises(BadInputError, match="Choose from: judge@1, judge@2, judge@3"):
        tried(0, against="judge@9")
    for path in root.glob(".evalkit/tries/*/*"):
        path.write_text("{")
    assert tried(0).earlier == ()


def test_a_function_that_was_tried_is_not_run_again_with_todays_variables(root):
    dev, _ = split(root)
    wrong = dev[:4]
    old = wrong_on(root, wrong)
    evalkit.try_judge("s", judge=old, workspace=root)
    del wrong[1:]
    tried = evalkit.try_judge("s", judge=wrong_on(root, wrong), against=old, workspace=root)
    assert tried.against.fixed == tuple(dev[1:4])


def test_the_notebook_compares_with_the_last_run_and_saves_what_it_tried(root):
    # Half of a right answer's numbers have a source, and none of a wrong one's.
    rows = [{"task_id": k, "input": f"{k}: 7000", "output": f"{7000 * v} 8{k[1:]}"} for k, v in TRUTH.items()]
    dev, _ = split(root, rows=rows)
    path, passes = root / "notebooks/develop.ipynb", tuple(key for key in dev if TRUTH[key])
    assert "Nothing was saved" in run_all(path)["printed"]
    ran = run_all(path, {"CUT = 0.9": "CUT = 0.3"}, save_as="half")
    assert (ran["tried"].against.judge, ran["tried"].against.fixed) == ("rules@1", passes)
    assert "Saved as half in protocols/judges.toml" in ran["printed"]
    assert "That is rules@2" in ran["printed"]
    judge = w.calibrate(root, [], judges="half").judges["half"]
    assert (judge.outcome, judge.post_hoc) == ("graduated", False)

    late = run_all(path, {"misses = tried": "CUT = 0; misses = tried"}, save_as="other")
    assert "That is not rules@1" in late["printed"]
