"""The report notebooks under plain papermill and nbval."""

import json
import subprocess
import sys

import pytest
import workspaces as w
from cells import run_all

import evalkit


def papermill(root, name, *arguments):
    command = [sys.executable, "-m", "papermill", f"notebooks/{name}.ipynb", f"{name}.ipynb", *arguments]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


@pytest.fixture
def gate(root):
    w.pinned(w.suite(root))
    w.write_rows(root / "good.jsonl", w.outputs())
    w.write_rows(root / "worse.jsonl", w.outputs(wrong=range(5)))
    return lambda *arguments: papermill(root, "gate", "-p", "suite", "q", *arguments)


@pytest.mark.parametrize(("outputs", "code", "verdict"), [("good", 0, "pass"), ("worse", 1, "fail")])
def test_plain_papermill_records_the_commands_verdict_once(root, gate, outputs, code, verdict):
    done = gate("-p", "outputs", f"{outputs}.jsonl", "-p", "subject", "agent", "-p", "strict", "false")
    (record,) = w.records(root, "gate")
    by_notebook = evalkit.show(record.name, workspace=root)
    by_command = w.gate(root, root / f"{outputs}.jsonl")
    assert (done.returncode, by_notebook.verdict) == (code, verdict)
    assert (by_notebook.reasons, by_notebook.cases) == (by_command.reasons, by_command.cases)
    assert "wrong 3" not in (root / "gate.ipynb").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-p", "subject", "agent", "-p", "stirct", "true"], "Unknown parameter"),
        (["-p", "subject", "007"], "-r"),
    ],
)
def test_parameter_that_is_unknown_or_was_retyped_fails_the_notebook(root, gate, arguments, cause):
    done = gate("-p", "outputs", "good.jsonl", *arguments)
    assert (done.returncode, cause in done.stderr.splitlines()[-2]) == (1, True)
    assert not w.records(root, "gate")


def test_showing_an_old_record_cannot_stand_in_for_gating_new_outputs(root, gate):
    old = w.gate(root)
    done = gate("-p", "outputs", "worse.jsonl", "-p", "subject", "agent", "-p", "record", old.id)
    assert done.returncode == 1


@pytest.mark.usefixtures("gate")
def test_gate_notebook_that_was_filled_in_and_saved_still_makes_reports(root):
    for name, value in {
        "suite": "q",
        "outputs": "worse.jsonl",
        "subject": "agent",
        "workspace": "..",
    }.items():
        w.edit(root / "notebooks/gate.ipynb", f'"{name} = None', f'"{name} = {value!r}')
    result = w.gate(root, notebook=True)
    assert "The gate passed" in (root / result.report).read_text(encoding="utf-8")
    assert len(w.records(root, "gate")) == 1


@pytest.mark.usefixtures("gate")
def test_paths_of_the_manual_work_from_the_notebooks_folder_and_a_wrong_one_is_one_message(root, monkeypatch):
    monkeypatch.chdir(root / "notebooks")
    assert evalkit.notebook.gate(suite="q", outputs="good.jsonl", subject="agent").verdict == "pass"
    with pytest.raises(evalkit.BadInputError) as raised:
        evalkit.notebook.gate(suite="q", outputs="god.jsonl", subject="agent")
    (shown,) = raised.value._render_traceback_()
    assert f"{root / 'notebooks/god.jsonl'} or {root / 'god.jsonl'}" in shown


@pytest.fixture
def developed(root):
    """A study with a dev share, whose registered judge has been bettered by another."""
    rule = "def old(item): return True\ndef new(item): return int(item.output.split()[1]) % 2 == 0"
    (root / "rules.py").write_text(rule)
    table = '[{}]\nprovider = "python"\nmodel = "rules"\nfunction = "rules:{}"\n'
    w.study(
        root, keys="dev_share = 0.3", judges_toml=table.format("judge", "old") + table.format("new", "new")
    )
    return root / "notebooks/calibrate.ipynb"


def test_run_all_records_nothing_until_a_judge_is_named(root, developed):
    with pytest.raises(evalkit.BadInputError, match=r"Nothing was measured.*judge, new"):
        run_all(developed)
    by_hand = json.loads(developed.read_bytes())
    by_hand["cells"][1]["source"].append('\nstudy = "s"')
    developed.write_text(json.dumps(by_hand))
    assert "Nothing was measured" in papermill(root, "calibrate").stderr
    assert not w.records(root, "calibration")
    judge = run_all(developed, judges=["new"])["result"].judges["new"]
    assert (judge.outcome, judge.post_hoc) == ("graduated", False)


def test_agreeing_or_giving_papermill_the_study_measures_the_protocols_judge(root, developed):
    assert papermill(root, "calibrate", "-p", "study", "s").returncode == 0
    (record,) = w.records(root, "calibration")
    again = run_all(developed, agreed=True)["result"], evalkit.notebook.calibration(study="s", workspace=root)
    assert [(one.id, *one.judges) for one in again] == [(record.name, "judge")] * 2


def test_calibrating_twice_by_hand_records_once(root):
    given = w.write_rows(w.study(root) / "verdicts.jsonl", w.verdicts(w.truth()))
    first, again = (evalkit.notebook.calibration(verdicts=given, workspace=root) for _ in range(2))
    assert [folder.name for folder in w.records(root, "calibration")] == [first.id] == [again.id]
    assert "Nothing has changed" in again._repr_html_()


@pytest.mark.usefixtures("gate")
def test_notebooks_hold_no_output_and_pass_under_nbval(root):
    w.study(root)
    w.write_rows(root / "verdicts.jsonl", w.verdicts(w.truth()))
    parameters = {
        "calibrate": {"verdicts": "verdicts.jsonl"},
        "gate": {"suite": "q", "outputs": "good.jsonl", "subject": "agent"},
        "scorecard": {},
    }
    for name, values in parameters.items():
        cells = json.loads((root / f"notebooks/{name}.ipynb").read_bytes())["cells"]
        assert not any(cell.get("outputs") for cell in cells)
        assert papermill(root, name, "--prepare-only", "-y", json.dumps(values)).returncode == 0
    nbval = [sys.executable, "-m", "pytest", "-q", "--nbval-lax", "--nbval-current-env"]
    done = subprocess.run([*nbval, *root.glob("*.ipynb")], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert (len(w.records(root, "calibration")), len(w.records(root, "gate"))) == (1, 1)
