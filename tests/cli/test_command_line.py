"""What is typed reaches the function as it was meant, and the exit code reaches the shell."""

import functools
import os
import re
import subprocess

import pytest
import workspaces as w

import evalkit
from evalkit._cli.commands import COMMANDS
from evalkit._rendering.result import Result

CALLS = {
    "demo": {},
    "init there": {"directory": "there"},
    "agree f --raters a,b --column task_id=uuid --column label=x --from inspect": {
        "file": "f",
        "raters": ["a", "b"],
        "columns": {"task_id": "uuid", "label": "x"},
        "from_tool": "inspect",
    },
    "plan --sizes 5,10 --alpha False --family-alpha 0.5 --families 0 --kappa 0": {
        "sizes": [5, 10],
        "alpha": False,
        "family_alpha": 0.5,
        "families": 0,
        "kappa": 0.0,
    },
    "label s --annotator a --no-browser --port 0": {
        "study": "s",
        "annotator": "a",
        "browser": False,
        "port": 0,
    },
    "calibrate s --judge a --judge b --verdicts v --no-notebook": {
        "study": "s",
        "judges": ["a", "b"],
        "verdicts": ["v"],
        "notebook": False,
    },
    "gate q - --subject 1 --revision=--x --strict": {
        "suite": "q",
        "outputs": "-",
        "subject": "1",
        "revision": "--x",
        "strict": True,
    },
    "override abc --reason r --key k --days 0.5": {"record": "abc", "reason": "r", "key": "k", "days": 0.5},
    "monitor f --seed 007 --max-tokens 0": {"signals": "f", "seed": "007", "max_tokens": 0},
}


@pytest.mark.parametrize("line", CALLS)
def test_command_line_becomes_the_call(line, tmp_path, monkeypatch):
    name, calls = line.split()[0], []
    spy = functools.wraps(getattr(evalkit, name))(lambda **given: calls.append(given) or Result())
    monkeypatch.setattr(evalkit, name, spy)
    assert w.cli(tmp_path, "--json", *line.split()).code == 0
    assert repr(sorted(calls[0].items())) == repr(sorted(CALLS[line].items()))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run q o.jsonl --subject a --revision --markdown", "--revision lacks its value"),
        ("gate q o.jsonl --subject a --no-notebook --revision --strict", "--revision lacks its value"),
        ("run q o.jsonl --subject a --markdown", "--markdown"),
        ("run q o.jsonl", "--subject"),
        ("run q o.jsonl --subject a --column case_id", "Map each name once"),
        ("label s --annotator a --port 65536", "65535"),
        ("plan --sizes many", "whole numbers"),
        ("plan --alpha true", "a number or false"),
        ("gaet", "gaet"),
    ],
)
def test_mistyped_line_is_bad_input_and_records_nothing(root, line, words):
    w.write_rows(w.suite(root) / "o.jsonl", w.outputs())
    done = w.cli(root, *line.split())
    assert (done.code, len(w.records(root))) == (2, 1)
    assert words in done.err


def test_help_gives_metavars_and_defaults(tmp_path):
    text = " ".join(w.cli(tmp_path, "gate", "--help").out.split())
    for words in ("--subject NAME", "--junit FILE", "--column OURS=THEIRS", "[default: agent]"):
        assert words in text


def test_help_lists_the_commands_in_the_order_of_use(tmp_path):
    listed = re.findall(r"(?m)^  ([a-z]+)  ", w.cli(tmp_path, "--help").out)
    assert sorted(listed) == sorted(COMMANDS)
    way = ["init", "register", "pack", "label", "try", "calibrate", "publish", "baseline", "gate"]
    assert [name for name in listed if name in way] == way


def test_help_names_another_parameter_by_its_flag(tmp_path):
    text = " ".join(w.cli(tmp_path, "label", "--help").out.split())
    assert "With --share" in text
    assert "With share" not in text


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        ("gate q none.csv --subject a", "Check the path. Nothing was recorded."),
        ("publish q none.csv", "Check the path. Nothing was published."),
        ("agree none.csv", "Check the path."),
    ],
)
def test_refusal_says_that_nothing_was_written_if_the_command_writes(root, line, ending):
    w.suite(root)
    assert w.cli(root, *line.split()).err.strip().endswith(ending)
    assert len(w.records(root)) == 1


@pytest.mark.parametrize(("line", "code"), [("gate q o.jsonl --no-notebook", 0), ("gate none o.jsonl", 2)])
def test_exit_code_survives_a_reader_that_has_gone(root, line, code):
    w.write_rows(w.suite(root) / "o.jsonl", w.outputs())
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        arguments = w.command(*line.split(), "--subject", "agent")
        assert subprocess.run(arguments, cwd=root, stdout=pipe, stderr=pipe).returncode == code


GATE = ["gate", "q", "o.jsonl", "--subject", "agent", "--no-notebook"]


@pytest.mark.parametrize("flag", ["--junit", "--summary"])
def test_a_gate_writes_over_neither_its_outputs_nor_a_record(root, flag):
    before = w.write_rows(w.suite(root) / "o.jsonl", w.outputs()).read_bytes()
    [record] = root.glob("reports/*/record.json")
    for file in ("o.jsonl", record, "protocols/suites/q.toml"):
        assert "would destroy it" in w.cli(root, *GATE, flag, file).err
    assert ((root / "o.jsonl").read_bytes(), len(w.records(root))) == (before, 1)
    assert [w.cli(root, *GATE, flag, "reports/ci/out").code for _ in range(2)] == [0, 0]
    assert "would destroy it" in w.cli(root, "scorecard", "--export", record).err


@pytest.mark.parametrize("flag", ["--junit", "--summary"])
def test_a_gate_that_is_recorded_never_says_that_nothing_was(root, flag, monkeypatch):
    w.write_rows(w.suite(root) / "o.jsonl", w.outputs())
    early = w.cli(root, *GATE, flag, "protocols")
    assert (early.code, "Nothing was recorded" in early.err, len(w.records(root))) == (2, True, 1)
    # The webhook is told between the record and the file.
    monkeypatch.setattr("evalkit._suite.gating.webhook.deliver", lambda _: (root / "out").mkdir())
    late = w.cli(root, *GATE, flag, "out")
    assert (late.code, "Nothing was" in late.err, len(w.records(root))) == (3, False, 2)


def test_a_refusal_that_follows_the_record_does_not_deny_it(root, monkeypatch):
    def refuse(*_):
        raise evalkit.BadInputError("The overridden gate is gone.")

    w.write_rows(w.suite(root) / "o.jsonl", w.outputs())
    monkeypatch.setattr("evalkit._suite.overriding.override.Overrides.applied", refuse)
    assert w.cli(root, *GATE).err == "evalkit: The overridden gate is gone.\n"
    assert len(w.records(root)) == 2
