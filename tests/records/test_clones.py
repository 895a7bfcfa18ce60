"""Random commands on two clones: wrong clocks change no verdict, and verify's advice mends any merge."""

import json
import random
import re
import shlex
import shutil

import pytest
import workspaces as w
from records.clones import clock, merge

import evalkit
from evalkit._values.digest import sha256

N = 20


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """Studies s and t share a verifier. The suite's first case goes to the judge, and the rest to a rule."""
    root = tmp_path_factory.mktemp("origin")
    for name in "st":
        w.study(root, name, rows=w.items(input=name), keys='verifier = "check"')
    w.write_suite(root, judge="judge", study="s")
    publish(root, 0)
    w.pinned(root, w.outputs(N, wrong=range(1, 7)), verdicts=judged(True))
    return root


def judged(passed):
    return [{"case_id": "c000", "judge": "judge", "label": passed, "output_sha256": sha256("right 0")}]


def pack_of(root):
    return [json.loads(line) for line in (root / "labels/s/pack.jsonl").read_text().splitlines()]


def cases(choice):
    first, *rest = w.cases(N)
    return [
        first | {"scorer": "llm_judge"},
        *rest[:-1],
        rest[-1] | {"expected": f"right {N - 1 + choice % 2}"},
    ]


def publish(root, choice):
    evalkit.publish("q", cases(choice), workspace=root)


def calibrate(root, choice):
    gold = w.truth(len({item["task_id"] for item in pack_of(root)}))
    given = w.verdicts(gold, wrong=list(gold)[: 12 * (choice == 2)]) + w.verdicts(gold, "check")
    return w.calibrate(root, given).outcome


def stop(root, choice):
    w.calibrate(root, w.verdicts(w.truth()) + w.verdicts(w.truth(), "check", wrong=list(w.truth())[:9]), "t")


def pin(root, choice):
    w.pinned(root, w.outputs(N, wrong=range(1, 1 + 3 * choice)), verdicts=judged(True))


def pack(root, choice):
    evalkit.pack("s", [{"task_id": "t040", "output": f"text {choice}"}], workspace=root)
    if choice:
        evalkit.import_labels("s", w.labels({"t040": True}), workspace=root)


def pull(root, choice):
    merge(root.with_name("b" if root.name == "a" else "a"), root)


def gate(root, choice):
    result = w.gate(root, w.outputs(N, wrong=range(1, 4)), verdicts=judged(choice != 2))
    return result.verdict, result.reasons, result.judge.standing


def play(origin, folder, seed, hours):
    """What each command answered, and the clone that has merged the other."""
    draw, answers = random.Random(seed), []
    clones = [shutil.copytree(origin, folder / name) for name in "ab"]
    script = [(calibrate, 0, 0), (calibrate, 1, draw.choice([0, 0, 0, 2]))]
    for _ in range(4):
        # Mostly both clones do the same thing, each in its own way, since that is what forks.
        command = draw.choice([calibrate, stop, pin, pin, publish, pack, gate, pull])
        script += [
            (command, who, draw.randrange(3)) for who in draw.choice([[0], [1], [0, 1], [1, 0], [1, 0, 1]])
        ]
    for command, who, choice in [*script, (pull, 0, 0), (gate, 0, 0)]:
        with clock(hours[who]):
            try:
                answer = command(clones[who], choice)
            except evalkit.EvalkitError as error:
                answer = error.exit_code
        answers.append(("ab"[who], command.__name__, choice, answer))
    return answers, clones[0]


def follow_advice(root, keep):
    if any("t040" in problem for problem in evalkit.verify(workspace=root).problems):
        items = {item["task_id"]: item for item in pack_of(root)[::keep]}
        w.write_rows(root / "labels/s/pack.jsonl", items.values())
    files = {"CASES": w.write_rows(root / "cases.jsonl", cases(0)), "ITEMS": root / "labels/s/pack.jsonl"}
    for note in evalkit.verify(workspace=root).notes:
        for line in re.findall(r"`evalkit (.*?)`", note)[::keep][:1]:
            done = w.cli(root, *(files.get(word, word) for word in shlex.split(line)))
            assert done.code == 0, done.err
    evalkit.import_labels("s", w.labels(w.truth(len(pack_of(root)))), workspace=root)


@pytest.mark.parametrize("seed", range(8))
def test_wrong_clocks_change_no_answer_and_the_advice_mends_the_merge(origin, tmp_path, seed):
    right, _ = play(origin, tmp_path / "right", seed, hours=(0, 0))
    skewed, root = play(origin, tmp_path / "skewed", seed, hours=(5, -3) if seed % 2 else (-3, 5))
    assert skewed == right
    follow_advice(root, keep=1 if seed % 4 < 2 else -1)
    found = evalkit.verify(workspace=root)
    assert (found.problems, [note for note in found.notes if "future" not in note]) == ((), [])
    outcome = calibrate(root, 0)
    assert outcome in ("graduated", "not_graduated")
    w.pinned(root, w.outputs(N), verdicts=judged(True))
    last = w.gate(root, w.outputs(N), verdicts=judged(True))
    assert last.judge.standing == outcome
    assert all(reason.startswith(("judge_", "post_hoc")) for reason in last.reasons), last.reasons
